"""The memory of a population's cells, or of a projection's terminals."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hipposim.engines.generation.writer import Writer
from hipposim.engines.lowering.graph import Node
from hipposim.machine import aligned_zeros

BLOCK = 64


class Rows:
    """A row for each variable, and for each constant that differs between cells.

    Rows are added as kernels are written. They are a fixed distance apart, so the compiler can see
    that they do not overlap; sizes within one power of two share their kernels.
    """

    def __init__(self, name: str, size: int, real: str) -> None:
        self.key, self.size, self.real = f"{name}/rows", size, real
        self._stride = 2 ** max(size - 1, 255).bit_length() + 16
        self._numbers: dict[str | Node, int] = {}

    def offset(self, row: str | Node) -> int:
        return self._numbers.setdefault(row, len(self._numbers)) * self._stride

    def place(self, writer: Writer, row: str | Node, index: str) -> str:
        return f"{writer.array(self.key, self.real)}[{index} + {self.offset(row)}]"

    def pointer(self, writer: Writer, row: str) -> str:
        return writer.array(
            self.key, self.real, str(self.offset(row) * np.dtype(self.real).itemsize)
        )

    def count(self, writer: Writer) -> str:
        return writer.integer(f"{self.key}/size")

    @cached_property
    def memory(self) -> np.ndarray:
        """Only to be asked for when all kernels are written."""
        return aligned_zeros((len(self._numbers), self._stride), np.dtype(self.real))

    def __getitem__(self, row: str | Node) -> np.ndarray:
        return self.memory[self._numbers[row], : self.size]

    def word_addresses(self, row: str, cells: np.ndarray) -> np.ndarray:
        """Where these cells' values lie, as 32-bit words."""
        size = self.memory.itemsize
        return np.ravel(self[row].ctypes.data + size * cells[:, None] + np.arange(0, size, 4))

    def load(self, state: Mapping[str, np.ndarray]) -> None:
        for row in (row for row in self._numbers if isinstance(row, str)):
            self.memory[self._numbers[row], self.size :] = 0  # no earlier run may wake a block
            self[row][:] = state.get(row, 0)

    def state(self) -> dict[str, np.ndarray]:
        return {row: self[row].copy() for row in self._numbers if isinstance(row, str)}
