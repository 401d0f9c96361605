"""The arithmetic that a model file may contain.

Brian2 calls ``eval`` on parts of its input, so it only ever sees text that was rebuilt from a
tree which passed `parse`.
"""

import ast
import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache, reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

import numpy as np
from scipy.special import exprel

from hipposim.errors import HipposimError, unknown

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_STATEMENTS = 100

T = TypeVar("T")

_SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
    ast.NotEq: "!=", ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative",
    ast.UAdd: "positive",
}  # fmt: skip
_NUMPY_FUNCTIONS = (
    "exp", "expm1", "log", "log10", "log1p", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh",
    "arcsin", "arccos", "arctan", "abs", "sign", "floor", "ceil",
)  # fmt: skip
ARGUMENT_COUNTS = dict.fromkeys((*_NUMPY_FUNCTIONS, "exprel", "int"), 1) | {
    "clip": 3, "rand": 0, "randn": 0,
}  # fmt: skip
RANDOM = frozenset({"rand", "randn"})
CONDITIONS = frozenset({"<", "<=", ">", ">=", "==", "!=", "and", "or", "not"})
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide,
    "%": np.mod, "**": np.power, "<": np.less, "<=": np.less_equal, ">": np.greater,
    ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal, "and": np.logical_and,
    "or": np.logical_or, "not": np.logical_not, "negative": np.negative, "positive": np.positive,
    "exprel": exprel, "int": np.trunc, "clip": np.clip, "select": np.where,
    **{name: getattr(np, name) for name in _NUMPY_FUNCTIONS},
}  # fmt: skip


@dataclass(frozen=True)
class Statement:
    """An assignment such as ``g += w``. `operator` is empty for a plain ``=``."""

    target: str
    operator: str
    expression: str

    @property
    def new_value(self) -> str:
        if not self.operator:
            return self.expression
        return f"{self.target} {self.operator} ({self.expression})"

    def __str__(self) -> str:
        return f"{self.target} {self.operator}= {self.expression}"


def calculate(operation: str, *operands: Any) -> Any:
    """One operation on numbers or arrays, in float64. Callers check that results are finite."""
    with np.errstate(all="ignore"):
        return np.asarray(OPERATIONS[operation](*operands), float)[()]


def fold(tree: ast.expr, leaf: Callable[[str | float], T], apply: Callable[..., T]) -> T:
    """Reduce a tree from its leaves up. Anything that is not plain arithmetic is refused."""

    def visit(node: ast.expr) -> T:
        match node:
            case ast.Constant(value=int() | float() as number):
                return leaf(float(number))
            case ast.Name(id=name):
                return leaf(name)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _SYMBOLS:
                return apply(_SYMBOLS[type(op)], visit(operand))
            case ast.BinOp(op=ast.BitXor()):
                raise HipposimError("write powers with **, not ^")
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                return apply(_SYMBOLS[type(op)], visit(left), visit(right))
            case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in _SYMBOLS:
                return apply(_SYMBOLS[type(test)], visit(left), visit(right))
            case ast.BoolOp(op=op, values=values):
                return reduce(lambda a, b: apply(_SYMBOLS[type(op)], a, b), map(visit, values))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in ARGUMENT_COUNTS:
                    raise unknown("function", name, ARGUMENT_COUNTS)
                if len(arguments) != ARGUMENT_COUNTS[name]:
                    raise HipposimError(f"{name}() takes {ARGUMENT_COUNTS[name]} argument(s)")
                return apply(name, *map(visit, arguments))
            case ast.Tuple():
                raise HipposimError("a comma is not allowed here; write decimals with a point")
        raise HipposimError(
            f"'{ast.unparse(node)}' is not allowed; use numbers, names, arithmetic, "
            "single comparisons and the built-in functions"
        )

    return visit(tree)


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level:
        depth, level = depth + 1, [child for n in level for child in ast.iter_child_nodes(n)]
    return depth


def _finite_if_numeric(operation: str, *operands: float | None) -> float | None:
    """Python would compute 9**9**9 exactly, and for ever."""
    if not operands or None in operands:
        return None
    result = calculate(operation, *operands)
    if not np.isfinite(result):
        raise HipposimError("its numbers give a result that is not finite")
    return float(result)


def require_short(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise HipposimError(f"an expression is longer than {MAX_LENGTH} characters; split it")


@lru_cache(maxsize=4096)
def parse(text: str) -> ast.expr:
    """The checked syntax tree of an expression."""
    require_short(text)
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
        if _depth(tree) > MAX_DEPTH:
            raise HipposimError(f"it is nested more than {MAX_DEPTH} deep; split it")
        fold(tree, lambda leaf: None if isinstance(leaf, str) else leaf, _finite_if_numeric)
    except HipposimError as error:
        raise HipposimError(f"cannot read '{text}': {error}") from None
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise HipposimError(
            f"cannot read '{text}'. Check its brackets and operators; a product needs a *, "
            "as in 10*ms, and decimals need a point"
        ) from None
    return tree


def canonical(text: str) -> str:
    return ast.unparse(parse(text))


@lru_cache(maxsize=4096)
def names(text: str) -> frozenset[str]:
    """The names that an expression reads. A random draw counts as the name of its function."""
    return fold(
        parse(text),
        lambda leaf: frozenset([leaf] if isinstance(leaf, str) else []),
        lambda operation, *parts: (RANDOM & {operation}).union(*parts),
    )


def in_order(texts: Mapping[str, str], outer: Set[str] = frozenset()) -> dict[str, str]:
    """Each after those that it uses. One that uses its own name means the `outer` one."""
    needs = {
        name: sorted(names(text) & (texts.keys() - (outer & {name})))
        for name, text in texts.items()
    }
    try:
        return {name: texts[name] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise HipposimError(f"{circle} is a circle; give one of them a value") from None


def is_condition(text: str) -> bool:
    return fold(parse(text), lambda _: False, lambda operation, *_: operation in CONDITIONS)


def rename(text: str, replacements: Mapping[str, str]) -> str:
    return re.sub(r"\b[A-Za-z_]\w*", lambda name: replacements.get(name[0], name[0]), text)


def parse_statements(text: str) -> tuple[Statement, ...]:
    """Assignments, one to a line or separated by semicolons."""
    statements: list[Statement] = []
    for line in re.split(r"[;\n]", re.sub(r"#.*", "", text)):
        if not line.strip():
            continue
        if len(statements) == MAX_STATEMENTS:
            raise HipposimError(f"there are more than {MAX_STATEMENTS} assignments")
        parts = re.fullmatch(r"\s*([A-Za-z]\w*)\s*([-+*/]?)=(?!=)(.*)", line, flags=re.ASCII)
        if parts is None:
            raise HipposimError(
                f"cannot read '{line.strip()}'; write an assignment with =, +=, -=, *= or /="
            )
        statements.append(Statement(parts[1], parts[2], canonical(parts[3].strip())))
    return tuple(statements)
