"""A sweep's numbers as they come in, in any order, and the table and Dataset that they make."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hipposim.analysis import mean_and_margin
from hipposim.results.result import ERROR
from hipposim.sweeps.grid import Grid
from hipposim.sweeps.points import label

MAX_NAMED_POINTS = 1000

_UNITS = {"hz": "Hz", "ms": "ms", "s": "s", "mv": "mV", "pa": "pA", "ns": "nS", "cm": "cm"}


class Collection:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.is_done = np.zeros(grid.shape, bool).ravel()
        self.errors: dict[int, str] = {}
        self.timing = Counter[str]({"build_s": 0, "simulate_s": 0})
        self._values: dict[str, np.ndarray] = {}
        self._first_seen: dict[str, tuple[int, int]] = {}

    def add(self, number: int, metrics: Mapping[str, Any], timing: Mapping[str, float]) -> None:
        self.is_done[number] = True
        self.timing.update(timing)
        for place, (name, value) in enumerate(metrics.items()):
            if name not in self._values:
                self._values[name] = np.full(self.is_done.size, np.nan)
            self._values[name][number] = float(value)
            self._first_seen[name] = min(
                self._first_seen.get(name, (number, place)), (number, place)
            )

    @property
    def _columns(self) -> dict[str, np.ndarray]:
        taken = {ERROR, "seed", *(axis.key for axis in self._grid.axes)}
        names = sorted(self._values, key=self._first_seen.__getitem__)
        return {
            f"{'measured.' * (name in taken)}{name.replace('/', '_per_')}": self._values[name]
            for name in names
        }

    def table(self) -> pd.DataFrame:
        labels = {axis.key: axis.labels for axis in self._grid.axes} | {"seed": self._grid.seeds}
        places = np.unravel_index(np.arange(self.is_done.size), self._grid.shape)
        keys = {
            key: np.array(own)[at] for (key, own), at in zip(labels.items(), places, strict=True)
        }
        errors = (
            {ERROR: [self.errors.get(n, "") for n in range(self.is_done.size)]}
            if self.errors
            else {}
        )
        return pd.DataFrame(keys | self._columns | errors)

    def data(self) -> xr.Dataset:
        coordinates = {axis.key: axis.coordinate for axis in self._grid.axes} | {
            "seed": self._grid.seeds
        }
        data = xr.Dataset(
            {
                name: (list(coordinates), v.reshape(self._grid.shape))
                for name, v in self._columns.items()
            },
            coordinates,
        )
        for name, values in data.variables.items():
            if unit := _unit_in(str(name)):
                values.attrs.setdefault("units", unit)
        return data

    def means(self) -> dict[str, float]:
        """Over the seeds that have a value: for each point, or for all, if they are many."""
        axes, seeds = self._grid.axes, len(self._grid.seeds)
        is_named = axes and self.is_done.size <= MAX_NAMED_POINTS * seeds
        points = product(*(axis.labels for axis in axes)) if is_named else ()
        ends = [f"[{label(dict(zip((a.key for a in axes), p, strict=True)))}]" for p in points] or [
            ""
        ]
        return {
            name + end: float(mean)
            for name, values in self._columns.items()
            for end, mean in zip(
                ends, mean_and_margin(values.reshape(len(ends), -1))[0], strict=True
            )
        }

    def grid_with_results(self) -> dict[str, list[Any]]:
        names = {axis.key: axis.identities for axis in self._grid.axes} | {"seed": self._grid.seeds}
        places = np.nonzero(self.is_done.reshape(self._grid.shape))
        return {
            key: [own[k] for k in np.unique(at)]
            for (key, own), at in zip(names.items(), places, strict=True)
        }


def _unit_in(name: str) -> str | None:
    """As in ``rate_hz.ca3`` and ``context.onset_ms``."""
    ends = (piece.rpartition("_") for piece in name.split("."))
    return next(
        (
            _UNITS[end]
            for stem, _, end in ends
            if stem and end in _UNITS and not stem.endswith("per")
        ),
        None,
    )
