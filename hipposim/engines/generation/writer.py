"""Writes expression graphs as Python source for Numba.

No name or number from a model file reaches the source: variables become row offsets, and values
are read from a table. A sweep over values therefore never compiles again.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from types import ModuleType

import numpy as np

from hipposim import seeds
from hipposim.circuit.expressions import CONDITIONS
from hipposim.engines.lowering.graph import DT, MINUS_ONE, ONE, ZERO, Leaf, Level, Node
from hipposim.native import intrinsics, mathlib

_HEADER = """import numpy as np
from numba import cfunc
from numpy import float32, float64, int32, int64, uint16, uint32

{imports}

@cfunc(KERNEL, cache=True, error_model="numpy", fastmath={{"contract"}})
def kernel(table_address, {piece}, first_step, steps):
    table = pointer(table_address, int64)
"""
_FUNCTIONS = {
    "float32": {"exp": "exp32", "exprel": "exprel32"},
    "float64": {"exp": "exp64", "exprel": "exprel64"},
}
_COMMON_FUNCTIONS = {"int": "np.trunc", "clip": "clip", "passage_time": "passage_time"}
_LOGIC = {"and": "{} & {}", "or": "{} | {}", "not": "not {}"}


@cache
def imports(*modules: ModuleType) -> str:
    """The digests make a kernel compile again when a helper has changed."""
    digests = {m: hashlib.sha256(inspect.getsource(m).encode()).hexdigest()[:16] for m in modules}
    return "".join(f"from {m.__name__} import *  # {digest}\n" for m, digest in digests.items())


def host_address(array: np.ndarray) -> int:
    return array.ctypes.data


class Writer:
    """The source of one kernel, and the arguments and constants that it expects.

    The kernel may call the functions of `helpers`. `piece` names its second parameter.
    """

    def __init__(self, piece: str, helpers: Sequence[ModuleType]) -> None:
        self._header = _HEADER.format(imports=imports(intrinsics, mathlib, *helpers), piece=piece)
        self.arguments: list[str] = []
        self.constants: list[Node] = []
        self.single_precision: set[Node] = set()
        self._prologue: dict[str, str] = {}
        self._lines: list[str] = []
        self._depth, self._names = 1, 0

    def source(self) -> str:
        prologue = [f"    {name} = {value}" for value, name in self._prologue.items()]
        return self._header + "\n".join([*prologue, *self._lines, ""])

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        self.line(header + ":")
        self._depth, written = self._depth + 1, len(self._lines)
        yield
        self._depth -= 1
        if len(self._lines) == written:
            self._lines.pop()

    def let(self, value: str) -> str:
        self._names += 1
        self.line(f"x{self._names} = {value}")
        return f"x{self._names}"

    def once(self, value: str) -> str:
        """A value that is computed at the top of the kernel."""
        self._names += value not in self._prologue
        return self._prologue.setdefault(value, f"k{self._names}")

    def integer(self, key: str) -> str:
        if key not in self.arguments:
            self.arguments.append(key)
        return self.once(f"table[{self.arguments.index(key)}]")

    def array(self, key: str, dtype: str, byte_offset: str = "0") -> str:
        return self.once(f"pointer({self.integer(key)} + {byte_offset}, {dtype})")

    def call(self, operation: str, real: str, operands: Sequence[str]) -> str:
        function = (_FUNCTIONS[real] | _COMMON_FUNCTIONS).get(operation, f"np.{operation}")
        return f"{function}({', '.join(operands)})"

    def select(self, condition: str, if_true: str, if_false: str, real: str) -> str:
        # If LLVM sees an old value being kept, it uses masked stores, which are slow on AMD.
        zero = self.once(f"{real}({self.integer('zero')})")
        return f"select({condition}, {if_true}, {if_false} + {zero})"

    def time(self, step: str) -> str:
        return f"{step} * {self.constant(DT, 'float64')}"

    def table(
        self,
        known: Mapping[str, np.ndarray | int],
        seed: int,
        address: Callable[[np.ndarray], int] = host_address,
    ) -> np.ndarray:
        """The kernel's arguments. Arrays go in as addresses, so the caller must keep them alive."""
        values = [
            seeds.hash_key(seed, key) if key.startswith("random/") else known[key]
            for key in self.arguments
        ]
        return np.array([address(v) if isinstance(v, np.ndarray) else v for v in values], np.int64)

    def draw(self, leaf: Leaf, step: str, counter: str, source: str | None = None) -> str:
        """A random number that depends only on the seed, the leaf and these integers."""
        key = f"mix(mix({step}) + {self.integer(f'random/{leaf.name}')})"
        key = f"mix({key} + {source})" if source else key
        return f"{leaf.name.partition('/')[0]}({key}, {counter})"

    def constant(self, node: Node, real: str) -> str:
        if node in (ZERO, ONE, MINUS_ONE):
            return f"{real}({node.value})"
        if node not in self.constants:
            self.constants.append(node)
        if real == "float32":
            self.single_precision.add(node)
        table = self.array("constants", "float64")
        return self.once(f"{real}({table}[{self.constants.index(node)}])")


class Block:
    """Computes nodes at one place in a kernel, each once.

    `leaf` gives the source of a leaf. `outside` gives that of a node which is computed in an
    outer loop, or None.
    """

    def __init__(
        self,
        writer: Writer,
        real: str,
        leaf: Callable[[Leaf], str],
        outside: Callable[[Node], str | None] = lambda _: None,
    ) -> None:
        self._writer, self._real, self._leaf, self._outside = writer, real, leaf, outside
        self._done: dict[Node, tuple[str, bool]] = {}

    def number(self, node: Node) -> str:
        name, is_truth = self._compute(node)
        return f"{self._real}({name})" if is_truth else name

    def truth(self, node: Node) -> str:
        name, is_truth = self._compute(node)
        return name if is_truth else f"({name} != {self._real}(0))"

    def define(self, node: Node, condition: str) -> None:
        """Use a cheaper source for a node that is true or false."""
        self._done[node] = self._writer.let(condition), True

    def store(self, values: Mapping[str, Node]) -> None:
        """Compute all values before the first is stored, as each is in terms of the old state."""
        for place, name in [(place, self.number(node)) for place, node in values.items()]:
            self._writer.line(f"{place} = {name}")

    def _compute(self, node: Node) -> tuple[str, bool]:
        if node not in self._done:
            if node.level == Level.CONSTANT:
                self._done[node] = self._writer.constant(node, self._real), False
            elif (name := self._outside(node)) is not None:
                self._done[node] = self._writer.let(f"{self._real}({name})"), False
            else:
                self._done[node] = (
                    self._writer.let(self._source(node)),
                    node.operation in CONDITIONS,
                )
        return self._done[node]

    def _source(self, node: Node) -> str:
        operation = node.operation
        if isinstance(node.value, Leaf):
            return f"{self._real}({self._leaf(node.value)})"
        if operation in _LOGIC:
            return _LOGIC[operation].format(*map(self.truth, node.operands))
        if operation == "select":
            condition, if_true, if_false = node.operands
            choices = self.number(if_true), self.number(if_false)
            return self._writer.select(self.truth(condition), *choices, self._real)
        operands = [self.number(operand) for operand in node.operands]
        if not operation.isidentifier():
            return f" {operation} ".join(operands)
        return self._writer.call(operation, self._real, operands)
