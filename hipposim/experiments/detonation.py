"""Paired recordings of the mossy synapse: does one granule cell fire its CA3 pyramid?"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim.analysis import potential_shape
from hipposim.circuit import Circuit, units
from hipposim.circuit.pairs import AXONS, STATIC_CELLS, paired_recordings
from hipposim.circuit.units import nearest_step
from hipposim.engines import Simulator
from hipposim.errors import HipposimError, unknown
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.memory_task import lasting
from hipposim.experiments.requirements import frozen, require_spikes
from hipposim.figures import detonation
from hipposim.protocol import Phase
from hipposim.results.recording import Recording
from hipposim.results.result import Result
from hipposim.settings import Settings

SETTLING, SINGLE_RESPONSE, TRAIN_RESPONSE = 0.5, 0.6, 0.1  # seconds; tuned
TRACES_KEPT = 10


class DetonationSettings(Settings):
    pulses: int = Field(3, ge=1, le=200, description="In the train")
    frequency_hz: float = Field(50, ge=1, le=200, description="Of the train")
    pairs: int = Field(200, ge=1, le=10_000, description="Synapses, each on a cell of its own")
    projection: str = Field("mossy", description="The synapse to test")
    strength: float = Field(
        0, alias="context.strength", ge=0, description="The context current, if the cells have one"
    )


class Detonation(Experiment):
    """Stimulate single mossy synapses: EPSP size, facilitation, and spikes at each pulse."""

    name = "detonation"
    model = "slice"
    settings = DetonationSettings
    measuring_keys = ("pulses", "frequency_hz", "context.strength")

    def check(self, circuit: Circuit, settings: DetonationSettings) -> None:
        if settings.projection not in circuit.projections:
            raise unknown("projection", settings.projection, circuit.projections)
        projection = circuit.projections[settings.projection]
        cells = projection.target
        if cells.variables.get("v") is not units.VOLT or not cells.fires or not projection.effects:
            raise HipposimError(
                f"{self.name} needs synapses that change cells with a voltage 'v' and a threshold"
            )
        if settings.strength and "context" not in cells.parameters.texts:
            raise HipposimError(
                f"context.strength needs '{cells.name}' to have a parameter 'context'"
            )

    def adapt(self, circuit: Circuit, settings: DetonationSettings) -> Circuit:
        return paired_recordings(circuit, settings.projection, settings.pairs)

    def measure(
        self,
        simulator: Simulator,
        settings: DetonationSettings,
        prepared: None,
        record: Sequence[str],
    ) -> Outcome:
        require_spikes(self.name, simulator)
        circuit, interval = simulator.circuit, 1 / settings.frequency_hz
        projection = circuit.projections[settings.projection]
        cells, voltage = projection.target.name, f"{projection.target.name}.v"
        held = frozen(simulator)
        if settings.strength:
            held |= {f"{name}.context": settings.strength for name in (cells, STATIC_CELLS)}

        def wait(seconds: float, **changes: object) -> Phase:
            return lasting(seconds, held | changes)

        pulse = wait(circuit.dt, **{f"{AXONS}.stimulus": 1})
        simulator.run(wait(SETTLING))
        rested = simulator.checkpoint()
        single = simulator.run([pulse, wait(SINGLE_RESPONSE)], record=voltage)
        simulator.restore(rested)
        effect = f"{cells}.{projection.effects[0]}"
        phases = [pulse, wait(interval - circuit.dt)] * settings.pulses + [wait(TRAIN_RESPONSE)]
        train = simulator.run(
            phases, record=[f"{voltage}[:{min(TRACES_KEPT, settings.pairs)}]", effect, *record]
        )

        # As in an experiment, a pair that fires has no EPSP to measure.
        is_quiet = single.counts(cells, (single.start_s, single.start_s + single.duration))[0] == 0
        traces = 1e3 * single[voltage].values[:, is_quiet].astype(float)
        mean = traces.mean(axis=1) if is_quiet.any() else np.full(len(traces), np.nan)
        times = 1e3 * (single[voltage].time.values - single.start_s)
        arrivals = (
            train.start_s
            + projection.delay_steps * circuit.dt
            + interval * np.arange(settings.pulses)
        )
        windows = np.column_stack([arrivals, arrivals + min(interval, TRAIN_RESPONSE)])
        fired, static = (
            (train.counts(name, windows) > 0).mean(axis=1) for name in (cells, STATIC_CELLS)
        )
        ratios = _relative_jumps(train, effect, arrivals)
        metrics = dict(
            zip(("epsp_mv", "rise_ms", "decay_ms"), potential_shape(times, mean), strict=True)
        )
        by_pulse = {"ratio": ratios, "spike_probability": fired, "static_spike_probability": static}
        for name, values in by_pulse.items():
            metrics |= {f"{name}.{number + 1}": float(value) for number, value in enumerate(values)}
        data = xr.Dataset(
            {name: ("pulse", values) for name, values in by_pulse.items()}
            | {"epsp_mv": ("time_ms", mean - mean[0])},
            {"pulse": np.arange(1, settings.pulses + 1), "time_ms": times},
            {"voltage": voltage},
        )
        return Outcome(metrics, data, train)

    def plot(self, result: Result) -> Figure:
        return detonation.overview(result)


def _relative_jumps(train: Recording, key: str, arrivals: np.ndarray) -> np.ndarray:
    """Each pulse's mean effect, beyond the course that the variable was on, over the first's."""
    values = train[key].values.mean(axis=1, dtype=float)
    steps = nearest_step(arrivals - train.start_s, train.dt)
    jumps = values[steps + 1] - 2 * values[steps] + values[steps - 1]
    return np.asarray(jumps / (jumps[0] or np.nan))
