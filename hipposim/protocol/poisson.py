"""Poisson spikes. They depend on the seed, the rates and the time, and never on the engine."""

import zlib

import numpy as np

from hipposim import machine, seeds
from hipposim.circuit import Population
from hipposim.circuit.given_activity import MAX_PROBABILITY
from hipposim.circuit.units import Numbers
from hipposim.errors import HipposimError

BLOCK_STEPS = 2048
_BYTES_PER_SPIKE = 40
_UNCHECKED_BYTES = 1e8  # asking the system takes longer than a short phase


def drawing_bytes(total_rate_hz: float, dt: float) -> float:
    """The peak memory of drawing one block."""
    return _BYTES_PER_SPIKE * total_rate_hz * dt * BLOCK_STEPS


class PoissonSource:
    """A cell fires in a step with probability rate x dt, so never twice in one step.

    Spikes are drawn in fixed blocks of time. Cutting a run into pieces therefore changes nothing.
    """

    def __init__(self, cells: Population, seed: int, dt: float) -> None:
        self._cells, self._seed, self._dt = cells, seed, dt
        self._latest: tuple[tuple[int, int], np.ndarray] | None = None

    def check(self, rate: Numbers) -> None:
        for extreme in (np.min(rate), np.max(rate)):
            if not 0 <= extreme * self._dt <= MAX_PROBABILITY:
                raise HipposimError(
                    f"{self._cells.name}.rate: {extreme:g} Hz is outside 0 to "
                    f"{MAX_PROBABILITY / self._dt:g} Hz, the most that this dt allows"
                )
        needed = drawing_bytes(np.mean(rate) * self._cells.size, self._dt)
        if needed > _UNCHECKED_BYTES:
            purpose = f"the input '{self._cells.name}'"
            machine.require_memory(needed, purpose, "Lower its rate or its size.")

    def events(self, rate: Numbers, start: int, stop: int) -> np.ndarray:
        """Spikes as step x size + cell, in rising order."""
        size = self._cells.size
        rates = np.full(size, rate)
        blocks = range(start // BLOCK_STEPS, (stop - 1) // BLOCK_STEPS + 1)
        events = np.concatenate([self._block(rates, block) for block in blocks])
        first, last = np.searchsorted(events, (start * size, stop * size))
        return events[first:last]

    def _block(self, rates: np.ndarray, block: int) -> np.ndarray:
        key = (block, zlib.crc32(rates.data))
        if self._latest is None or self._latest[0] != key:
            rng = seeds.stream(self._seed, "input", self._cells.name, *key)
            self._latest = key, draw(rng, rates * self._dt, block * BLOCK_STEPS, BLOCK_STEPS)
        return self._latest[1]


def draw(rng: np.random.Generator, chances: np.ndarray, start: int, steps: int) -> np.ndarray:
    """Events of cells with these chances of a spike in each step."""
    # Merging the events that share a step leaves exactly the wanted probability.
    cells = np.repeat(np.arange(len(chances)), rng.poisson(-np.log1p(-chances) * steps))
    events = np.sort((start + rng.integers(steps, size=len(cells))) * len(chances) + cells)
    return events[np.diff(events, prepend=-1) > 0]
