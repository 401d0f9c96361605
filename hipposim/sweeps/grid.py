"""Every combination of a sweep's values and seeds. Runs are numbered in the order of the table."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from hipposim.circuit import Model, load_model
from hipposim.circuit.loading import as_stored, override_paths
from hipposim.errors import HipposimError
from hipposim.experiments import Experiment
from hipposim.experiments.running import model_for, split_keys
from hipposim.inputs.attachments import Attachment
from hipposim.sweeps.axes import MAX_RUNS, listed, resolved_axis
from hipposim.sweeps.points import Batch, Job, Point

_MAX_BATCH = 64  # so that one seed with many points still fills the workers


class Grid:
    def __init__(
        self,
        experiment: Experiment,
        model: Model | None,
        engine: str,
        vary: Mapping[str, Any],
        fixed: Mapping[str, object],
        seeds: Sequence[int],
    ) -> None:
        for key in vary.keys() & fixed.keys():
            raise HipposimError(f"'{key}' is both varied and set; choose one")
        given = {key: listed(key, values) for key, values in vary.items()}
        self.seeds, self.shape = seeds, (*map(len, given.values()), len(seeds))
        if (runs := math.prod(self.shape)) > MAX_RUNS:
            raise HipposimError(
                f"this sweep has {runs:,} runs; split it into sweeps of {MAX_RUNS:,}"
            )
        circuit = model_for(experiment, model)
        first = {key: next(iter(values.values())) for key, values in given.items()}
        self._own, for_model = split_keys(experiment, circuit, {**fixed, **first})
        self._experiment, self._paths = experiment, override_paths(circuit) if circuit else {}
        settings = experiment.settings.checked(self._own).by_key()
        self._own = {key: _portable(value, settings[key]) for key, value in self._own.items()}
        self.axes = [resolved_axis(key, given[key], partial(self._resolve, key)) for key in given]
        self._model_values = {k: self._resolve(k, v)[0] for k, v in for_model.items() if k in fixed}
        if circuit:
            load_model(circuit, for_model)  # a varied key must not replace one that was set
        try:
            circuit, self._model_values = circuit and load_model(circuit, self._model_values), {}
        except HipposimError:
            if for_model.keys().isdisjoint(vary):  # otherwise they may only fit together
                raise
        self.job = Job(experiment, circuit, engine)
        self.parameters = {k: v for k, v in settings.items() if k not in vary} | self._model_values
        self._places = [{name: k for k, name in enumerate(axis.identities)} for axis in self.axes]
        self._seed_places = {seed: place for place, seed in enumerate(seeds)}
        self._strides = [math.prod(self.shape[k + 1 :]) for k in range(len(self.axes))]

    def _resolve(self, key: str, value: object) -> tuple[Any, Any]:
        if key not in self._own:
            stored = as_stored(key, self._paths[key], value)
            return stored if isinstance(stored, Attachment) else value, stored
        checked = self._experiment.settings.checked(self._own | {key: value}).by_key()[key]
        return _portable(value, checked), checked

    def _indices(self, number: int) -> list[int]:
        return [number // s % n for s, n in zip(self._strides, self.shape, strict=False)]

    def labels(self, number: int) -> dict[str, Any]:
        point = {a.key: a.labels[k] for a, k in zip(self.axes, self._indices(number), strict=True)}
        return point | {"seed": self.seeds[number % len(self.seeds)]}

    def entry(self, number: int) -> dict[str, Any]:
        """What tells this run from any other of the same work."""
        point = {
            a.key: a.identities[k] for a, k in zip(self.axes, self._indices(number), strict=True)
        }
        return {"point": point, "seed": self.seeds[number % len(self.seeds)]}

    def number_of(self, entry: Mapping[str, Any]) -> int | None:
        try:
            places = (
                p[entry["point"][a.key]] for a, p in zip(self.axes, self._places, strict=True)
            )
            return sum(map(int.__mul__, places, self._strides)) + self._seed_places[entry["seed"]]
        except KeyError:
            return None

    def values(self, number: int) -> tuple[Point, Point]:
        """For the experiment, and for the model."""
        own, for_model = dict(self._own), dict(self._model_values)
        for axis, place in zip(self.axes, self._indices(number), strict=True):
            (own if axis.key in own else for_model)[axis.key] = axis.values[place]
        return own, for_model

    def groups(self, is_wanted: np.ndarray) -> Iterator[list[int]]:
        """The wanted runs, grouped by the preparation and seed that they share."""
        offsets: dict[bool, list[range]] = {True: [], False: []}
        for axis, stride in zip(self.axes, self._strides, strict=True):
            steps = range(0, stride * len(axis.labels), stride)
            offsets[axis.key in self._experiment.measuring_keys].append(steps)
        measured = list(map(sum, product(*offsets[True])))
        for first in map(sum, product(*offsets[False], range(len(self.seeds)))):
            numbers = [first + offset for offset in measured if is_wanted[first + offset]]
            yield from (numbers[k : k + _MAX_BATCH] for k in range(0, len(numbers), _MAX_BATCH))

    def batch(self, numbers: list[int]) -> Batch:
        values = {number: self.values(number) for number in numbers}
        seed = self.seeds[numbers[0] % len(self.seeds)]
        return Batch(values[numbers[0]][1], seed, {n: own for n, (own, _) in values.items()})

    def check(self, number: int) -> None:
        own, for_model = self.values(number)
        settings = self._experiment.settings.checked(own)
        if circuit := self.job.variant(for_model):
            self._experiment.check(circuit, settings)


def _portable(given: object, checked: object) -> object:
    """What a setting has read from a file or an array, so that workers need neither."""
    is_file = isinstance(given, str | Path) and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113
    return checked if is_file or isinstance(checked, Attachment) or np.ndim(given) else given  # type: ignore[arg-type]
