"""How a population lies in memory.

Cells are cut into tiles that fit a cache. A tile holds one row for each variable.
Rows are a fixed distance apart, so the compiler can see that they do not overlap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipposim import machine
from hipposim.circuit import Projection

BLOCK = 32  # cells that are updated together before looking for spikes among them
LAST_SPIKE = "#last_spike"

_SPARE_CELLS = 16  # absorb synapses that lead nowhere, and keep rows off the same cache sets
_TILE_BYTES = 26_000  # for the first-level cache
_MAX_BLOCKS = 64
_MAX_DOUBLINGS = 3  # into the second-level cache
_ENOUGH_SYNAPSES = 100  # of one spike in one tile, to outweigh the cost of looking
_TILES_PER_CORE = 4
_MEETING_OPERATIONS = 25_000  # the cost that each thread adds to a window


def useful_threads(operations: float) -> float:
    """The number at which sharing out a window's work gains most over the cost of meeting."""
    return math.sqrt(operations / _MEETING_OPERATIONS)


def cached_layout(
    size: int, rows: int, dtype: np.dtype, inputs: Sequence[Projection], operations: float
) -> "Layout":
    """Every tile looks at every arriving spike, so sparse inputs call for larger tiles.

    There must still be enough for all cores, if a step's `operations` are worth sharing.
    """
    capacity = BLOCK * min(max(_TILE_BYTES // (rows * dtype.itemsize * BLOCK), 1), _MAX_BLOCKS)
    fan_in, sources = sum(p.fan_in for p in inputs), sum(p.source.size for p in inputs)
    window = min((p.delay_steps for p in inputs), default=1)
    tiles = _TILES_PER_CORE * machine.workers(None, "threads")
    largest = size // tiles if useful_threads(operations * window) >= 2 else 2 * size
    for _ in range(_MAX_DOUBLINGS):
        if capacity * fan_in < _ENOUGH_SYNAPSES * sources and 2 * capacity <= largest:
            capacity *= 2
    return Layout(size, rows, dtype, capacity)


@dataclass(frozen=True)
class Layout:
    size: int
    rows: int
    dtype: np.dtype
    capacity: int  # the most cells in a tile, which is also the index of its spare cell

    @property
    def stride(self) -> int:
        return self.capacity + _SPARE_CELLS

    @cached_property
    def tile_size(self) -> int:
        fewest = -(-self.size // self.capacity)
        return min(self.capacity, BLOCK * -(-self.size // (fewest * BLOCK)))

    @property
    def tiles(self) -> int:
        return -(-self.size // self.tile_size)

    @property
    def integer_dtype(self) -> np.dtype:
        return np.dtype(f"int{8 * self.dtype.itemsize}")

    def allocate(self) -> np.ndarray:
        return machine.aligned_zeros((self.tiles, self.rows, self.stride), self.dtype)

    def write(self, state: np.ndarray, row: int, values: np.ndarray) -> None:
        """Cells past the end copy the last one, so that they stay as quiet as real ones."""
        padded = np.empty(self.tiles * self.tile_size, state.dtype)
        padded[: self.size], padded[self.size :] = values, values[-1]
        state[:, row, : self.tile_size] = padded.reshape(self.tiles, -1)

    def read(self, state: np.ndarray, row: int) -> np.ndarray:
        return state[:, row, : self.tile_size].flatten()[: self.size]
