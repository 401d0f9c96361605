"""Recall against the number of stored routes, with and without context."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.requirements import frozen, require_parts, require_spikes
from hipposim.experiments.sequence_task import (
    LAP_S,
    MAX_ROUTES,
    SETTLING_S,
    RouteSettings,
    SequenceTask,
)
from hipposim.figures import sequences
from hipposim.results.recording import Recording
from hipposim.results.result import Result

MIN_LOAD, SAMPLE_SIZE, OLDEST_COUNT = 12, 8, 4
# The best gain depends on the load and on the bias, so each condition gets its best of these.
RECURRENT_GAINS = (1.0, 1.6, 2.5)


class CapacitySettings(RouteSettings):
    contexts: int = Field(8, ge=1, le=MAX_ROUTES, description="Contexts, assigned in turn")
    memories: int = Field(
        96, ge=1, le=MAX_ROUTES, description="The highest load. Each route has its own stem"
    )

    @property
    def loads(self) -> list[int]:
        halved = self.memories >> np.arange(self.memories.bit_length())
        return sorted({*halved[halved >= MIN_LOAD].tolist(), self.memories})


class SequenceCapacity(Experiment):
    """Store ever more routes in one lap each, and test their recall with and without context."""

    name = "sequence-capacity"
    model = "dual-pathway"
    settings = CapacitySettings

    def check(self, circuit: Circuit, settings: CapacitySettings) -> None:
        require_parts(self.name, circuit, "recurrent", parent="dual-pathway")
        SequenceTask(settings, circuit, 0, np.arange(settings.memories))

    def biological_seconds(self, settings: CapacitySettings) -> float:
        trial_count = sum(len(np.union1d(*_select_routes(load))) for load in settings.loads)
        encoding_s = settings.memories * LAP_S + len(settings.loads) * SETTLING_S
        return 2 * (encoding_s + len(RECURRENT_GAINS) * trial_count * settings.trial_s)

    def measure(
        self,
        simulator: Simulator,
        settings: CapacitySettings,
        prepared: None,
        record: Sequence[str],
    ) -> Outcome:
        require_spikes(self.name, simulator)
        initial_state = simulator.checkpoint()
        control, _ = _measure_loads(simulator, settings, (), has_context=False)
        simulator.restore(initial_state)
        biased, recording = _measure_loads(simulator, settings, record, has_context=True)
        data = xr.concat([biased, control], "condition").assign_coords(
            condition=["context", "no_context"], load=settings.loads
        )
        metrics = {
            f"{name}.{condition}.{load}": float(values.sel(condition=condition, load=load))
            for name, values in data[["accuracy", "oldest_accuracy", "best_gain"]].items()
            for condition in data.condition.values
            for load in settings.loads
        } | {
            f"assembly_size.{condition}": float(data.assembly_size.sel(condition=condition)[-1])
            for condition in data.condition.values
        }
        return Outcome(metrics, data, recording)

    def plot(self, result: Result) -> Figure:
        return sequences.draw_capacity(result)

    def plot_sweep(self, result: Result) -> Figure:
        if result.request["vary"]:
            return super().plot_sweep(result)
        return sequences.draw_capacity(result)


def _select_routes(load: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an evenly spaced sample of the stored routes, and the oldest ones."""
    sample = np.linspace(0, load - 1, min(load, SAMPLE_SIZE)).round().astype(int)
    return sample, np.arange(min(load, OLDEST_COUNT))


def _measure_loads(
    simulator: Simulator, settings: CapacitySettings, record: Sequence[str], *, has_context: bool
) -> tuple[xr.Dataset, Recording]:
    """Return the scores by load, and the recording of the last test."""
    all_routes = np.arange(settings.memories)
    task = SequenceTask(settings, simulator.circuit, simulator.seed, all_routes)
    strength = settings.strength if has_context else 0
    strengths = strength * task.pools[all_routes % settings.contexts]
    arms = np.full((settings.memories, simulator.circuit.populations["ca3"].size), np.nan)
    rows = []
    for new_routes in np.split(all_routes, settings.loads[:-1]):
        encoding = task.run_laps(simulator, new_routes, strengths[new_routes], {})
        arms[new_routes] = task.find_fields(encoding, "ca3", new_routes).arms[new_routes]
        load, encoded_state = new_routes[-1] + 1, simulator.checkpoint()
        sample, oldest = _select_routes(load)
        routes, scores = np.union1d(sample, oldest), []
        for factor in RECURRENT_GAINS:
            gain = factor * simulator.defaults["recurrent"]["gain"]
            overrides = frozen(simulator) | {"recurrent.gain": gain}
            phases = [
                phase
                for route in routes
                for phase in task.make_trial_phases(simulator, route, strengths[route], overrides)
            ]
            recording = simulator.run(phases, record=record)
            simulator.restore(encoded_state)  # so that tests do not affect later encoding
            replays = task.score_trials(recording, "ca3", arms[:load], len(routes))
            recalled = routes[[replay.answer for replay in replays] == routes]
            scores.append([np.isin(subset, recalled).mean() for subset in (sample, oldest, routes)])
        best = int(np.argmax(np.array(scores)[:, -1]))
        assembly_size = np.isfinite(arms[:load]).sum() / load
        rows.append([*scores[best][:2], RECURRENT_GAINS[best], assembly_size])
    names = ("accuracy", "oldest_accuracy", "best_gain", "assembly_size")
    columns = zip(names, np.transpose(rows), strict=True)
    return xr.Dataset({name: ("load", values) for name, values in columns}), recording
