"""Writes device functions, and the one kernel that shares them out among blocks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hipposim import wiring
from hipposim.engines.cuda import mathlib as device_mathlib
from hipposim.engines.cuda import pointers
from hipposim.engines.cuda.memory import DTYPES
from hipposim.engines.cuda.window_end import NOW, STEPS
from hipposim.engines.generation.writer import Writer, imports
from hipposim.native import intrinsics, mathlib

_MEMORY = ", ".join(f"as_{dtype}" for dtype in DTYPES)
_FUNCTION = f"""
@cuda.jit(device=True)
def NAME({_MEMORY}, table_address, tile, first_step, steps, inbox):
    table = starting_at(as_int64, table_address // 8)
    words = starting_at(inbox, 0)
    thread = int64(cuda.threadIdx.x)
"""
_HEADER = """import math

from numba import cuda
from numba.cuda import config
from numpy import float32, float64, int32, int64, uint32

"""
_KERNEL = f"""
# Two blocks then fit on a multiprocessor. The simulator knows no such option.
@cuda.jit(cache=True, **(dict() if config.ENABLE_CUDASIM else dict(max_registers=128)))
def kernel({_MEMORY}, work_address, clock_address):
    inbox = cuda.shared.array({{words}}, uint32)
    work = starting_at(as_int64, work_address // 8 + 3 * cuda.blockIdx.x)
    clock = starting_at(as_int64, clock_address // 8)
    first_step, steps = clock[{NOW}], clock[{STEPS}]
    if steps == 0:
        return
"""
_FUNCTIONS = {
    "arcsin": "math.asin", "arccos": "math.acos", "arctan": "math.atan", "abs": "abs",
    "int": "truncated", "sign": "sign", "clip": "clip", "exprel": "exprel",
}  # fmt: skip


class DeviceWriter(Writer):
    """Addresses are offsets into one block of device memory, which has a view for each type."""

    def __init__(self) -> None:
        super().__init__("tile", [])
        self._header = _FUNCTION

    def array(self, key: str, dtype: str, byte_offset: str = "0") -> str:
        start = f"({self.integer(key)} + {byte_offset}) // {np.dtype(dtype).itemsize}"
        return self.once(f"starting_at(as_{dtype}, {start})")

    def call(self, operation: str, real: str, operands: Sequence[str]) -> str:
        return f"{real}({_FUNCTIONS.get(operation, f'math.{operation}')}({', '.join(operands)}))"

    def select(self, condition: str, if_true: str, if_false: str, real: str) -> str:
        return f"{if_true} if {condition} else {if_false}"

    @contextmanager
    def section(self) -> Iterator[None]:
        """What is first needed here is computed here, and holds no register elsewhere."""
        outer, start = dict(self._prologue), len(self._lines)
        yield
        own = [f"{name} = {value}" for value, name in self._prologue.items() if value not in outer]
        self._lines[start:start] = ["    " * self._depth + line for line in own]
        self._prologue = outer

    def barrier(self) -> None:
        self.line("cuda.syncthreads()")


def kernel_source(writers: Sequence[DeviceWriter], words: int) -> str:
    """A block's row of `work` is a writer's number, the address of its table, and a tile."""
    parts = [_HEADER, imports(intrinsics, mathlib, device_mathlib, pointers, wiring)]
    parts += [writer.source().replace("NAME", f"part{k}", 1) for k, writer in enumerate(writers)]
    parts.append(_KERNEL.format(words=words))
    for k in range(len(writers)):
        call = f"part{k}({_MEMORY}, work[1], work[2], first_step, steps, inbox)"
        parts.append(f"    {'el' * (k > 0)}if work[0] == {k}:\n        {call}\n")
    return "".join(parts)
