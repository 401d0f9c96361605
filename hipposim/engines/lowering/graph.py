"""Expression graphs, arranged so that each part is computed as seldom as possible.

A node's `Level` says what it varies with. Sums and products are sorted by level, which gathers
everything that is the same for all cells, or for all synapses of one spike, into single nodes.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import NamedTuple
from weakref import WeakValueDictionary

from hipposim.circuit import expressions, units
from hipposim.circuit.expressions import Statement
from hipposim.circuit.units import Numbers

_MAX_UNROLLED_POWER = 8


class Level(IntEnum):
    CONSTANT = 0
    PER_CELL = 1  # constant, but different for each cell
    TIME = 2
    TERMINAL = 3  # the same for all synapses that one spike reaches
    STATE = 4


class Leaf(NamedTuple):
    """A value from outside the graph."""

    scope: str  # parameter, time, cell, terminal, synapse or random
    name: str


@dataclass(frozen=True, eq=False)
class Node:
    """Equal nodes are one object, so a repeated expression is computed once."""

    operation: str
    operands: tuple["Node", ...]
    level: Level
    value: float | Leaf | None

    def leaves(self) -> set[Leaf]:
        return {node.value for node in walk([self]) if isinstance(node.value, Leaf)}


_nodes: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()


def _intern(
    operation: str, operands: tuple[Node, ...], level: Level, value: float | Leaf | None = None
) -> Node:
    key = (operation, operands, level, value)
    return _nodes.setdefault(key, Node(*key))


def number(value: float) -> Node:
    return _intern("number", (), Level.CONSTANT, float(value))


def leaf(scope: str, name: str, level: Level) -> Node:
    return _intern("leaf", (), level, Leaf(scope, name))


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)
TIME = leaf("time", "t", Level.TIME)
DT = leaf("parameter", "dt", Level.CONSTANT)


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node below `roots` once."""
    seen, waiting = set(), list(roots)
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            waiting.extend(node.operands)
            yield node


def frontier(roots: Sequence[Node], level: Level) -> list[Node]:
    """The largest nodes of `level` that nodes of a higher level use."""
    below = [o for node in walk(roots) if node.level > level for o in node.operands]
    return [node for node in dict.fromkeys([*roots, *below]) if node.level == level]


def _level(operands: Iterable[Node]) -> Level:
    levels = {operand.level for operand in operands}
    return Level.STATE if Level.PER_CELL in levels and max(levels) > Level.PER_CELL else max(levels)


def _plain(operation: str, *operands: Node) -> Node:
    if all(operand.operation == "number" for operand in operands):
        return number(expressions.calculate(operation, *(operand.value for operand in operands)))
    return _intern(operation, operands, _level(operands))


def apply(operation: str, *operands: Node) -> Node:
    """The node for an operation, simplified."""
    first, last = operands[0], operands[-1]
    if operation == "*" and ZERO in operands:
        return ZERO
    if operation == "select" and (first.operation == "number" or operands[1] is last):
        return operands[1] if first.value else last
    if operation == "**" and first.operation == "exp":
        # Brian2 writes exp(v/(18*mV)) as exp(v/mV)**(1/18), which overflows in float32.
        return apply("exp", apply("*", first.operands[0], last))
    if _level(operands) <= Level.TIME:  # computed in float64, exactly as written
        return _plain(operation, *operands)
    match operation:
        case "+":
            return _sum(operands)
        case "-":
            return _sum([first, _product([MINUS_ONE, last])])
        case "negative":
            return _product([MINUS_ONE, first])
        case "positive":
            return first
        case "*":
            return _product(operands)
        case "/" if last.level < Level.STATE:
            return _product([first, _plain("/", ONE, last)])
        case "**" if last.value == 0.5:
            return _plain("sqrt", first)
        case "**" if isinstance(last.value, float) and last.value % 1 == 0:
            if abs(last.value) <= _MAX_UNROLLED_POWER:
                power = _product([first] * int(abs(last.value)))
                return power if last.value >= 0 else _plain("/", ONE, power)
    return _plain(operation, *operands)


def flatten(operation: str, nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        if node.operation == operation and node.level > Level.TIME:
            yield from flatten(operation, node.operands)
        else:
            yield node


def _chain(operation: str, nodes: Iterable[Node], neutral: Node) -> Node:
    ordered = sorted((node for node in nodes if node is not neutral), key=lambda node: node.level)
    return reduce(lambda a, b: _plain(operation, a, b), ordered) if ordered else neutral


def _split(term: Node) -> tuple[Node, tuple[Node, ...]]:
    """A product's constant coefficient, and its other factors."""
    factors = list(flatten("*", [term]))
    coefficient = _chain("*", (f for f in factors if f.level <= Level.PER_CELL), ONE)
    return coefficient, tuple(f for f in factors if f.level > Level.PER_CELL)


def _product(nodes: Iterable[Node]) -> Node:
    factors = list(flatten("*", nodes))
    if ZERO in factors:
        return ZERO
    product = _chain("*", factors, ONE)
    coefficient, rest = _split(product)
    if coefficient is not ONE and len(rest) == 1 and rest[0].operation == "+":
        terms = list(flatten("+", rest))
        if len(terms) > 1 and all(_is_linear(term) for term in terms):
            return _sum(_product([coefficient, term]) for term in terms)
    return product


def _is_linear(term: Node) -> bool:
    return [factor.operation for factor in _split(term)[1]] in ([], ["leaf"])


def _sum(nodes: Iterable[Node]) -> Node:
    """Like terms are collected, so their coefficients are added once, and in float64."""
    coefficients: dict[tuple[Node, ...], list[Node]] = {}
    for term in flatten("+", nodes):
        coefficient, rest = _split(term)
        coefficients.setdefault(rest, []).append(coefficient)
    totals = {rest: _chain("+", parts, ZERO) for rest, parts in coefficients.items()}
    terms = [
        _chain("*", [total, *rest], ONE) for rest, total in totals.items() if total is not ZERO
    ]
    return _chain("+", terms, ZERO)


def evaluate(node: Node, values: dict[Node, Numbers], parameters: Mapping[str, Numbers]) -> Numbers:
    """The float64 value of a constant node. `values` remembers the nodes done so far."""
    if node not in values:
        if isinstance(node.value, Leaf):
            values[node] = parameters[node.value.name]
        elif node.value is not None:
            values[node] = node.value
        else:
            operands = [evaluate(operand, values, parameters) for operand in node.operands]
            values[node] = expressions.calculate(node.operation, *operands)
    return values[node]


class Scope:
    """Runs statements on nodes instead of numbers.

    A name in `definitions` is a subexpression: it is worked out afresh wherever it is read.
    """

    def __init__(
        self,
        label: str,
        names: Mapping[str, Node],
        definitions: Mapping[str, Callable[["Scope"], Node]],
    ) -> None:
        self.names = {"t": TIME, "dt": DT, **names}
        self._label, self._definitions, self._draws = label, definitions, 0

    def read(self, text: str) -> Node:
        return expressions.fold(ast.parse(text, mode="eval").body, self._lookup, self._apply)

    def run(self, statements: Iterable[Statement]) -> "Scope":
        for statement in statements:
            self.names[statement.target] = self.read(statement.new_value)
        return self

    def _lookup(self, name: str | float) -> Node:
        if not isinstance(name, str):
            return number(name)
        if name in self.names:
            return self.names[name]
        if name in self._definitions:
            return self._definitions[name](self)
        return number(units.BUILT_IN_VALUES[name])

    def _apply(self, operation: str, *operands: Node) -> Node:
        if operation not in expressions.RANDOM:
            return apply(operation, *operands)
        self._draws += 1
        return leaf("random", f"{operation}/{self._label}/{self._draws}", Level.STATE)
