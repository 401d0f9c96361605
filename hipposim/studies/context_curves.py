"""Accuracy against context strength and context accuracy, for the circuit and other learners."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from hipposim import machine
from hipposim.circuit import Model
from hipposim.errors import HipposimError
from hipposim.experiments import Experiment
from hipposim.experiments.running import provenance, resolve, split_keys
from hipposim.progress import progress_bar
from hipposim.results.result import Result
from hipposim.seeds import replicates
from hipposim.sweeps.dispatch import run_batches
from hipposim.sweeps.points import Batch, Job, label

VARIED_KEYS = ("context.strength", "context.accuracy")


@dataclass(frozen=True)
class RunOptions:
    """The arguments that `compare` and `demo` share with `sweep`."""

    seed: int
    model: Model | None
    engine: str
    jobs: int | None
    threads: int | None
    progress: bool


class ContextCurves:
    """The validated points of both curves. Strength varies at context accuracy 1, and vice versa.

    Parameters
    ----------
    values : mapping
        The user's overrides.
    reserved : mapping
        Overrides that the comparison sets itself, and that `values` must not contain.
    """

    def __init__(
        self,
        experiment: Experiment,
        options: RunOptions,
        seeds: int | Sequence[int] | None,
        strengths: Sequence[float],
        context_accuracies: Sequence[float],
        values: Mapping[str, object],
        reserved: Mapping[str, object],
    ) -> None:
        self._start_time, self._timing = time.perf_counter(), Counter[str]()
        self._experiment, self._options = experiment, options
        reserved_keys = (*VARIED_KEYS, *reserved)
        for key in reserved_keys:
            if key in values:
                raise HipposimError(f"compare sets '{key}' itself; leave it out, or use sweep")
        values = {**values, **reserved}
        circuit, self.settings = resolve(experiment, options.model, values)
        assert circuit is not None
        self.circuit, self.seeds = circuit, replicates(options.seed, seeds)
        self._strengths, self._context_accuracies = list(strengths), list(context_accuracies)
        self._curves = [(s, 1) for s in strengths], [(1, a) for a in context_accuracies]
        self._pairs = list(dict.fromkeys([*self._curves[0], *self._curves[1]]))
        self._points = [dict(zip(VARIED_KEYS, pair, strict=True)) for pair in self._pairs]
        experiment_values = split_keys(experiment, circuit, values)[0]
        self._point_values = [experiment_values | point for point in self._points]
        self.point_settings: list[Any] = [
            resolve(experiment, circuit, point)[1] for point in self._point_values
        ]
        machine.workers(options.jobs, "jobs")
        parameters = self.settings.by_key()
        self.request = {
            "command": "compare",
            "task": experiment.name,
            "strengths": self._strengths,
            "context_accuracies": self._context_accuracies,
            "parameters": {k: v for k, v in parameters.items() if k not in reserved_keys},
            "seed": options.seed,
            "seeds": self.seeds,
            **provenance(circuit, options.engine),
        }

    def run_circuit(self) -> np.ndarray:
        """Return the circuit's accuracy, as points by seeds."""
        options, point_count = self._options, len(self._points)
        batches = [
            Batch({}, seed, dict(enumerate(self._point_values, index * point_count)))
            for index, seed in enumerate(self.seeds)
        ]
        job = Job(self._experiment, self.circuit, options.engine)
        runs = run_batches(job, batches, len(batches), jobs=options.jobs, threads=options.threads)
        accuracy = np.empty((len(batches), point_count))
        title = f"{self._experiment.name}, {accuracy.size} runs"
        with progress_bar(title, accuracy.size, options.progress) as advance, closing(runs):
            for run in runs:
                seed_index, point_index = divmod(run.number, point_count)
                if run.error:
                    raise HipposimError(f"seed={self.seeds[seed_index]}: {run.error}")
                accuracy[seed_index, point_index] = run.metrics["accuracy"]
                self._timing.update(run.timing)
                advance(1)
        return accuracy.T

    def create_result(
        self,
        accuracies: Mapping[str, np.ndarray],
        presentations: Mapping[str, float],
        extra_data: xr.Dataset,
        extra_timing: Mapping[str, float],
        draw: Callable[[Result], Figure],
    ) -> Result:
        """Assemble a result from each learner's accuracy, as points by seeds."""
        accuracy = np.array(list(accuracies.values()))
        by_strength, by_context = (
            accuracy[:, [self._pairs.index(pair) for pair in curve]] for curve in self._curves
        )
        data = xr.Dataset(
            {
                "accuracy_by_strength": (("learner", "strength", "seed"), by_strength),
                "accuracy_by_context": (("learner", "context_accuracy", "seed"), by_context),
            },
            {
                "learner": list(accuracies),
                "strength": self._strengths,
                "seed": self.seeds,
                "context_accuracy": self._context_accuracies,
            },
        )
        metrics = {
            f"accuracy.{learner}[{label(point)}]": float(scores.mean())
            for learner, values in accuracies.items()
            for point, scores in zip(self._points, values, strict=True)
        } | {f"presentations.{learner}": count for learner, count in presentations.items()}
        rows = [
            point
            | {"seed": seed}
            | {f"accuracy.{learner}": values[row, column] for learner, values in accuracies.items()}
            for row, point in enumerate(self._points)
            for column, seed in enumerate(self.seeds)
        ]
        timing = self._timing.copy()
        timing.update(extra_timing)
        return Result(
            request=self.request,
            metrics=metrics,
            data=data.merge(extra_data),
            draw=draw,
            table=pd.DataFrame(rows),
            timing=dict(timing) | {"wall_s": time.perf_counter() - self._start_time},
        )
