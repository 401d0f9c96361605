"""Paired recordings of a plastic synapse: its window of learning, and its strength once learned."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim.circuit import Circuit, units
from hipposim.circuit.pairs import AXONS, paired_recordings
from hipposim.engines import Simulator
from hipposim.errors import HipposimError, unknown
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.memory_task import lasting
from hipposim.experiments.requirements import frozen, require_injection, require_spikes, storing
from hipposim.figures import pairing
from hipposim.protocol import CurrentStep
from hipposim.results.result import Result
from hipposim.settings import Settings

LAGS_MS = (-100, -50, -20, -10, 0, 10, 20, 50, 100)  # from the axon's spike to the cell's
MOST_INPUTS = 30
SETTLING, PULSE, RECOVERY = 0.5, 0.001, 3.0  # seconds; tuned


class PairingSettings(Settings):
    projection: str = Field("recurrent", description="The synapse to test")
    start: float = Field(0.25, description="Its learned variable before the pairing")
    current_pa: float = Field(6000, gt=0, description="For 1 ms, to make the cell fire once")


class Pairing(Experiment):
    """Pair single spikes at several lags, and count the learned inputs that fire a cell."""

    name = "pairing"
    model = "hippocampus"
    settings = PairingSettings
    measuring_keys = ("start", "current_pa")

    def check(self, circuit: Circuit, settings: PairingSettings) -> None:
        plastic = [name for name, each in circuit.projections.items() if len(each.learns) == 1]
        if settings.projection not in plastic:
            raise unknown("projection with one learned variable", settings.projection, plastic)
        require_injection(self.name, circuit, circuit.projections[settings.projection].target.name)

    def adapt(self, circuit: Circuit, settings: PairingSettings) -> Circuit:
        return paired_recordings(circuit, settings.projection, len(LAGS_MS))

    def measure(
        self, simulator: Simulator, settings: PairingSettings, prepared: None, record: Sequence[str]
    ) -> Outcome:
        require_spikes(self.name, simulator)
        name, dt = settings.projection, simulator.circuit.dt
        projection, rested = simulator.circuit.projections[name], simulator.checkpoint()
        cells, key = projection.target.name, f"{name}.{projection.learns[0]}"
        calm: dict[str, object] = {
            f"{n}.theta_depth": 0
            for n in (name, cells)
            if "theta_depth" in simulator.circuit.part(n).parameters.texts
        }

        simulator.set_weights(key, np.ones(len(LAGS_MS)))
        held, phases = calm | frozen(simulator), []
        for inputs in range(1, MOST_INPUTS + 1):  # coincident inputs add, as a gain does
            scaled = held | {f"{name}.gain": inputs * simulator.defaults[name]["gain"]}
            phases += [
                lasting(dt, scaled | {f"{AXONS}.stimulus": 1}),
                lasting(RECOVERY - dt, scaled),
            ]
        volleys = simulator.run([lasting(SETTLING, held), *phases])
        starts = volleys.start_s + SETTLING + RECOVERY * np.arange(MOST_INPUTS)
        fired = (volleys.counts(cells, starts[:, None] + [0, RECOVERY]) > 0).mean(axis=1)

        simulator.restore(rested)
        simulator.set_weights(key, np.full(len(LAGS_MS), settings.start))
        amplitude = units.with_unit(1e-12 * settings.current_pa, units.AMP)
        pulses = [
            CurrentStep(f"{cells}[{cell}]", amplitude, f"{onset} s", f"{onset + PULSE} s")
            for cell, onset in enumerate(SETTLING + np.array(LAGS_MS) / 1e3 - PULSE / 2)
        ]
        calm |= storing(simulator)
        spike = lasting(dt, calm | {f"{AXONS}.stimulus": 1})
        phases = [lasting(SETTLING, calm), spike, lasting(SETTLING, calm)]
        recording = simulator.run(phases, record=[key, *record], inject=pulses)
        spikes = recording.counts(cells, (recording.start_s, recording.start_s + 2 * SETTLING))[0]
        if (spikes != 1).any():
            raise HipposimError(
                f"cells fired {spikes.min()} to {spikes.max()} times, not once; change current_pa"
            )
        change = recording[key][-1].sortby("target").values - settings.start
        metrics = {f"change.{lag}": float(each) for lag, each in zip(LAGS_MS, change, strict=True)}
        metrics["inputs_to_fire"] = 1.0 + np.argmax(fired >= 0.5) if fired.max() >= 0.5 else np.nan
        data = xr.Dataset(
            {"change": ("lag_ms", change), "fired": ("inputs", fired)},
            {"lag_ms": list(LAGS_MS), "inputs": np.arange(1, MOST_INPUTS + 1)},
        )
        return Outcome(metrics, data, recording)

    def plot(self, result: Result) -> Figure:
        return pairing.overview(result)
