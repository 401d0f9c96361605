"""What an engine returns: spikes, traces and snapshots of synapses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, NamedTuple

import h5netcdf
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hipposim import markup
from hipposim.errors import HipposimError, unknown
from hipposim.results.spikes import Spikes, Spool


class ExpectedSpikes(NamedTuple):
    """The rate engine's mean spike counts, by bin and cell. `edges` is in steps."""

    edges: np.ndarray
    binned: np.ndarray

    @property
    def total(self) -> float:
        return float(self.binned.sum(dtype=float))

    def counts(self, windows: np.ndarray, size: int) -> np.ndarray:
        """A window takes a share of each bin that it covers in part."""
        places = np.interp(windows, self.edges, np.arange(len(self.edges)))
        counts = np.zeros((len(windows), size))
        for row, (start, stop) in zip(counts, places, strict=True):
            bins = np.arange(int(start), int(np.ceil(stop)))
            shares = np.minimum(bins + 1, stop) - np.maximum(bins, start)
            if 0 < shares.sum() < 0.5:
                raise HipposimError(
                    "a window is under half as long as the rate engine's bins; lengthen it, make "
                    "it a phase of its own, or shorten rate_dt"
                )
            row += np.einsum("b,bc->c", shares, self.binned[int(start) : int(np.ceil(stop))])
        return counts


Activity = Spikes | Spool | ExpectedSpikes


@dataclass(frozen=True, repr=False)
class Recording:
    """The outcome of one run. Times are in seconds, and all values in SI units.

    Attributes
    ----------
    start, stop : int
        The run's first step, and the step after its last.
    variables : dict of DataArray
        By key, such as ``"ca3.v"`` (time x cell) or ``"recurrent.w"`` (time x synapse).
    """

    dt: float
    start: int
    stop: int
    sizes: Mapping[str, int]
    events: Mapping[str, Activity]
    variables: Mapping[str, xr.DataArray]

    @property
    def start_s(self) -> float:
        return self.start * self.dt

    @property
    def duration(self) -> float:
        return (self.stop - self.start) * self.dt

    def __getitem__(self, key: str) -> xr.DataArray:
        if key not in self.variables:
            raise unknown("recorded variable", key, self.variables)
        return self.variables[key]

    def _events(self, population: str) -> Activity:
        if population not in self.events:
            raise unknown("population that fires", population, self.events)
        return self.events[population]

    def fired(self, population: str) -> Spikes | Spool:
        """Its spikes as steps and cells. ``pieces()`` yields them without loading all at once."""
        found = self._events(population)
        if isinstance(found, ExpectedSpikes):
            raise HipposimError("the rate engine has no spikes; use counts() or binned_rates()")
        return found

    def spikes(self, population: str) -> xr.Dataset:
        """The ``time`` and ``cell`` of each spike."""
        steps, cells = self.fired(population).between(self.start, self.stop)
        time = ("spike", steps * self.dt, {"units": "second"})
        return xr.Dataset({"time": time, "cell": ("spike", cells)})

    @property
    def has_spikes(self) -> bool:
        return not any(isinstance(found, ExpectedSpikes) for found in self.events.values())

    def binned_rates(self, population: str) -> xr.DataArray:
        """From the rate engine: each cell's rate in Hz, in bins that begin at ``time``."""
        found = self._events(population)
        if not isinstance(found, ExpectedSpikes):
            raise HipposimError("only the rate engine has binned rates; use counts() or spikes()")
        edges, seconds = found.edges * self.dt, {"units": "second"}
        coordinates = {"time": ("time", edges[:-1], seconds), "end": ("time", edges[1:], seconds)}
        rates = found.binned / np.diff(edges).astype(np.float32)[:, None]
        return xr.DataArray(rates, coordinates, ("time", "cell"), "rate", {"units": "hertz"})

    def rates(self) -> dict[str, float]:
        """The mean rate of each population, in Hz."""
        return {
            name: spikes.total / self.sizes[name] / self.duration
            for name, spikes in self.events.items()
        }

    def counts(self, population: str, windows: ArrayLike) -> np.ndarray:
        """Spikes by window and cell. A window is (from, to), on the clock of `spikes`.

        The rate engine gives mean counts, which are not whole numbers.
        """
        found = self._events(population)
        try:
            edges = np.rint(np.asarray(windows, float).reshape(-1, 2) / self.dt)
        except (TypeError, ValueError):
            raise HipposimError("give each window as two numbers, in seconds") from None
        if (
            not edges.size
            or not (self.start - 1 <= edges.min() <= edges.max() <= self.stop + 1)
            or (np.diff(edges) < 0).any()
        ):
            raise HipposimError(
                f"each window must run forward within this recording, which lasts from "
                f"{self.start_s:g} to {self.stop * self.dt:g} s"
            )
        return found.counts(edges, self.sizes[population])

    def append_spikes(self, target: IO[bytes]) -> None:
        """Fill the groups ``spikes/POPULATION`` in a file made from `to_tree`, piece by piece."""
        with h5netcdf.File(target, "a") as file:
            for name in self.events if self.has_spikes else ():
                group, done = file[f"spikes/{name}"], 0
                group.dimensions["spike"] = self.fired(name).total
                time = group.create_variable("time", ("spike",), np.float64)
                cell = group.create_variable("cell", ("spike",), np.int32)
                time.attrs["units"] = "second"
                for piece in self.fired(name).pieces():
                    rows, done = slice(done, done + piece.total), done + piece.total
                    time[rows], cell[rows] = piece.steps * self.dt, piece.cells

    def to_tree(self) -> xr.DataTree:
        """``variables/KEY``, and ``rates/POPULATION`` or groups for `append_spikes`."""
        if self.has_spikes:
            nodes = {f"spikes/{n}": xr.Dataset(attrs={"size": self.sizes[n]}) for n in self.events}
        else:
            nodes = {f"rates/{name}": self.binned_rates(name).to_dataset() for name in self.events}
        nodes |= {f"variables/{k}": v.to_dataset(name="value") for k, v in self.variables.items()}
        span = {"start_s": self.start_s, "stop_s": self.stop * self.dt, "dt_s": self.dt}
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=span), **nodes})

    def _repr_html_(self) -> str:
        rows = (
            {"population": n, "cells": self.sizes[n], "rate (Hz)": r}
            for n, r in self.rates().items()
        )
        lines = [f"Recorded: {', '.join(self.variables)}"] if self.variables else []
        return markup.card(f"Recording of {self.duration:g} s", lines, markup.table(rows))

    def __repr__(self) -> str:
        rates = ", ".join(f"{name} {rate:.3g} Hz" for name, rate in self.rates().items())
        return f"<Recording of {self.duration:g} s: {rates}>"
