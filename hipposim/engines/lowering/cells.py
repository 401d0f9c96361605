"""One time step of a population, as graphs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from hipposim.circuit import Part, Population, expressions
from hipposim.circuit.equations import HELD, SAMPLED, SUBEXPRESSION, update_step
from hipposim.engines.lowering.graph import DT, ONE, ZERO, Level, Node, Scope, apply, leaf, number

AWAKE = "not_refractory"
STEPS_SINCE_SPIKE = leaf("cell", "#steps_since_spike", Level.STATE)


@dataclass(frozen=True)
class CellProgram:
    """Each mapping gives new values by variable, in terms of the values before it.

    `may_fire` is also in terms of the values before `update`; `threshold` of those after it.
    """

    update: dict[str, Node]
    may_fire: Node
    threshold: Node | None
    reset: dict[str, Node]


def cell(name: str) -> Node:
    return leaf("cell", name, Level.STATE)


def parameter_leaves(part: Part, per_cell: Collection[str] = ()) -> dict[str, Node]:
    def level(name: str) -> Level:
        return Level.PER_CELL if name in per_cell or name == "i" else Level.CONSTANT

    counts = ("i", "N") if isinstance(part, Population) else ("N_pre", "N_post")
    return {
        name: leaf("parameter", f"{part.name}.{name}", level(name))
        for name in (*part.parameters.texts, *counts)
    }


def subexpressions(part: Part) -> dict[str, Callable[[Scope], Node]]:
    def reader(text: str) -> Callable[[Scope], Node]:
        return lambda scope: scope.read(text)

    return {e.name: reader(e.expression) for e in part.equations if e.kind == SUBEXPRESSION}


def stored_variables(cells: Population) -> list[str]:
    return [*cells.variables, *(line.name for line in cells.equations if SAMPLED in line.flags)]


def held_variables(cells: Population) -> list[str]:
    return [line.name for line in cells.equations if HELD in line.flags]


def changed(
    before: Mapping[str, Node], after: Mapping[str, Node], names: Iterable[str]
) -> dict[str, Node]:
    return {name: after[name] for name in names if after[name] is not before[name]}


def lower_cells(cells: Population, per_cell: Collection[str], keep_awake: bool) -> CellProgram:
    """`keep_awake` stores whether each cell is past its refractory period, for synapses."""
    stored = stored_variables(cells)
    before = parameter_leaves(cells, per_cell) | {name: cell(name) for name in stored}

    def scope(label: str, names: Mapping[str, Node]) -> Scope:
        return Scope(f"{cells.name}/{label}", names, subexpressions(cells))

    sampling = scope("sample", before)
    for line in cells.equations:
        if SAMPLED in line.flags:
            sampling.names[line.name] = sampling.read(line.expression)
    awake = _awake(cells, scope("refractory", sampling.names))

    # Brian2 multiplies held equations by int(not_refractory), inside exponents and divisors too.
    # Taking both cases apart keeps those constant, and keeps 0/0 out of them.
    step = update_step(cells.equations, cells.method)
    running, resting = (
        scope("update", {**sampling.names, AWAKE: flag}).run(step).names for flag in (ONE, ZERO)
    )
    resting |= {name: before[name] for name in held_variables(cells)}
    after = {name: apply("select", awake, running[name], resting[name]) for name in stored}
    update = changed(before, after, stored)
    if cells.refractory and (keep_awake or _depends_on_state(awake)):
        update[AWAKE] = awake

    threshold = scope("threshold", before).read(cells.threshold) if cells.threshold else None
    reset = changed(before, scope("reset", before).run(cells.reset).names, stored)
    return CellProgram(update, awake, threshold, reset)


def _awake(cells: Population, scope: Scope) -> Node:
    if cells.refractory is None:
        return ONE
    refractory = scope.read(cells.refractory)
    if expressions.is_condition(cells.refractory):
        return apply("or", cell(AWAKE), apply("not", refractory))
    steps = apply("floor", apply("+", apply("/", refractory, DT), number(1e-3)))  # as Brian2 does
    return apply(">=", STEPS_SINCE_SPIKE, steps)


def _depends_on_state(awake: Node) -> bool:
    return any(found.scope == "cell" for found in awake.leaves() - STEPS_SINCE_SPIKE.leaves())
