"""The work of a sweep, wherever it runs: one preparation for all points that can share it."""

import traceback
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hipposim import machine
from hipposim.circuit import Circuit, load_model
from hipposim.errors import HipposimError
from hipposim.experiments import Experiment
from hipposim.experiments.running import start
from hipposim.settings import Settings

Point = Mapping[str, object]


class Batch(NamedTuple):
    """Runs of one seed that share a circuit and a preparation: their settings, by number."""

    model_values: Point
    seed: int
    runs: Mapping[int, Point]


class Finished(NamedTuple):
    number: int
    metrics: dict[str, float]
    timing: dict[str, float]
    error: str = ""


def label(point: Point) -> str:
    return ", ".join(f"{key}={value}" for key, value in point.items())


@dataclass
class Job:
    """What all runs share."""

    experiment: Experiment
    circuit: Circuit | None
    engine: str
    _latest: dict[str, Circuit | None] = field(default_factory=dict)

    def variant(self, values: Point) -> Circuit | None:
        if (key := repr(values)) not in self._latest:
            self._latest = {key: self.circuit and load_model(self.circuit, values)}
        return self._latest[key]

    def run(self, batches: Sequence[Batch], threads: int) -> Iterator[Finished]:
        """Yields each run as it ends. One that fails does not stop the rest."""
        with machine.one_blas_thread():
            for batch in batches:
                yield from self._run(batch, threads)

    def _run(self, batch: Batch, threads: int) -> Iterator[Finished]:
        groups: dict[Hashable, dict[int, Settings]] = defaultdict(dict)
        try:
            for run_index, values in batch.runs.items():
                settings = self.experiment.settings.checked(values)
                groups[self.experiment.get_preparation_key(settings)][run_index] = settings
        except Exception as error:
            yield from (Finished(run_index, {}, {}, reason(error)) for run_index in batch.runs)
            return
        for group in groups.values():
            yield from self._run_group(batch, group, threads)

    def _run_group(
        self, batch: Batch, settings: Mapping[int, Settings], threads: int
    ) -> Iterator[Finished]:
        """Run the points of `batch` that share a preparation key."""
        experiment = self.experiment
        try:
            circuit, first = self.variant(batch.model_values), next(iter(settings.values()))
            adapted = circuit and experiment.adapt(circuit, first)
            simulator = start(adapted, batch.seed, self.engine, threads)
            prepared = experiment.prepare(simulator, first)
            ready = simulator.checkpoint() if len(settings) > 1 else None
        except Exception as error:
            yield from (Finished(run_index, {}, {}, reason(error)) for run_index in settings)
            return
        before: dict[str, float] = {}
        for number, each in settings.items():
            metrics, fault = {}, ""
            try:
                if ready is not None:
                    simulator.restore(ready)
                found = experiment.measure(simulator, each, prepared, ()).metrics
                metrics = {str(name): float(value) for name, value in found.items()}
            except Exception as error:
                fault = reason(error)
            now = dict(simulator.timing)
            yield Finished(number, metrics, {k: now[k] - before.get(k, 0) for k in now}, fault)
            before = now


def reason(error: BaseException) -> str:
    if isinstance(error, HipposimError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
