"""All spikes of an input population: Poisson ones at its rate, and those that a user gave."""

import numpy as np

from hipposim import seeds
from hipposim.circuit import Population
from hipposim.circuit.given_activity import RatePattern
from hipposim.circuit.units import Numbers
from hipposim.protocol.poisson import BLOCK_STEPS, PoissonSource, draw


class InputSource:
    def __init__(self, cells: Population, seed: int, dt: float) -> None:
        self._cells, self._seed, self._dt = cells, seed, dt
        self._poisson = PoissonSource(cells, seed, dt)
        self._latest = -1, np.empty(0, int)

    def check(self, rate: Numbers) -> None:
        self._poisson.check(rate)
        if isinstance(self._cells.given, RatePattern):
            self._poisson.check(self._cells.given.rates.mean(axis=1).max())

    def spikes(self, rate: Numbers, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Steps and cells, sorted by step and then by cell."""
        size = self._cells.size
        events = self._poisson.events(rate, start, stop) if np.any(rate) else np.empty(0, int)
        if self._cells.given is not None:
            events = np.union1d(events, self._given(start, stop))
        return np.divmod(events, size)

    def expected(self, start: int, stop: int) -> np.ndarray:
        """The mean number of given spikes of each cell."""
        given, size = self._cells.given, self._cells.size
        if isinstance(given, RatePattern):
            rows, edges = _rows(given, start, stop)
            return np.broadcast_to(self._dt * np.diff(edges) @ given.rates[rows], size)
        return np.bincount(self._given(start, stop) % size, minlength=size)

    def _given(self, start: int, stop: int) -> np.ndarray:
        """Events, as step x size + cell."""
        given, size = self._cells.given, self._cells.size
        assert given is not None
        if isinstance(given, RatePattern):
            blocks = range(start // BLOCK_STEPS, (stop - 1) // BLOCK_STEPS + 1)
            events = np.concatenate([self._drawn(given, block) for block in blocks])
            return events[(events >= start * size) & (events < stop * size)]
        span = slice(*np.searchsorted(given.steps, (start, stop)))
        return np.asarray(given.steps[span] * size + given.cells[span])

    def _drawn(self, pattern: RatePattern, block: int) -> np.ndarray:
        if self._latest[0] != block:
            rows, edges = _rows(pattern, block * BLOCK_STEPS, (block + 1) * BLOCK_STEPS)
            rng = seeds.stream(self._seed, "rate pattern", self._cells.name, block)
            events = [
                draw(rng, np.broadcast_to(rates * self._dt, self._cells.size), start, steps)
                for rates, start, steps in zip(
                    pattern.rates[rows], edges, np.diff(edges), strict=False
                )
            ]
            self._latest = block, np.concatenate(events)
        return self._latest[1]


def _rows(pattern: RatePattern, start: int, stop: int) -> tuple[slice, np.ndarray]:
    """The rows that hold in these steps, and the steps between them."""
    first, last = np.searchsorted(pattern.starts, (start + 1, stop))
    return slice(first - 1, last), np.concatenate([[start], pattern.starts[first:last], [stop]])
