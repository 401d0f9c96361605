"""What spikes do at a projection's synapses, as graphs.

Brian2 keeps every variable at every synapse. Most need far fewer copies: one that only follows
presynaptic spikes is kept once for each source (a terminal), and one that only follows
postsynaptic spikes once for each target.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hipposim.circuit import Projection, expressions
from hipposim.circuit.equations import DIFFERENTIAL, EVENT_DRIVEN, SUBEXPRESSION, decay_step
from hipposim.circuit.expressions import Statement
from hipposim.engines.lowering.cells import (
    AWAKE,
    cell,
    changed,
    held_variables,
    parameter_leaves,
    stored_variables,
    subexpressions,
)
from hipposim.engines.lowering.graph import (
    DT,
    ONE,
    ZERO,
    Leaf,
    Level,
    Node,
    Scope,
    apply,
    leaf,
    walk,
)
from hipposim.errors import HipposimError

SOURCE = leaf("terminal", "#source", Level.TERMINAL)
TARGET = leaf("synapse", "#target", Level.STATE)
TERMINAL_STEPS = leaf("terminal", "#steps_since_update", Level.TERMINAL)
SYNAPSE_STEPS = leaf("synapse", "#steps_since_update", Level.STATE)


@dataclass(frozen=True)
class Effect:
    """New values at one synapse and in its target cell, in terms of the values before the event."""

    synapse: dict[str, Node]
    cell: dict[str, Node]

    @property
    def nodes(self) -> list[Node]:
        return [*self.synapse.values(), *self.cell.values()]


@dataclass(frozen=True)
class SynapseProgram:
    """`on_pre` and `on_post` hold the effect with learning off, then with learning on."""

    terminal_variables: list[str]
    target_rows: dict[str, str]  # from variable to its row in the target population
    synapse_variables: list[str]
    on_arrival: dict[str, Node]  # at the terminal
    target_update: dict[str, Node]  # at every step, by row
    target_on_spike: dict[str, Node]
    on_pre: tuple[Effect, Effect]
    on_post: tuple[Effect, Effect]

    def reads(self, wanted: Node) -> bool:
        effects = (*self.on_pre, *self.on_post)
        return wanted in set(walk(node for effect in effects for node in effect.nodes))

    @property
    def is_individual(self) -> bool:
        """Whether synapses have a state or are searched by target."""
        return bool(self.synapse_variables) or any(effect.nodes for effect in self.on_post)


class Storage(NamedTuple):
    """Where a projection's variables are kept, and the leaf that reads each."""

    terminal: list[str]
    target_rows: dict[str, str]
    synapse: list[str]
    leaves: dict[str, Node]


def lower_synapses(projection: Projection) -> SynapseProgram:
    refuse_unsupported(projection, "compiled")
    lowering = SynapseCode(projection)
    terminal, rows, own, stored = lowering.storage()
    now = dict(stored)
    for names, steps in ((terminal, TERMINAL_STEPS), (own, SYNAPSE_STEPS)):
        now |= changed(stored, lowering.decay(stored, apply("*", steps, DT)), names)

    def effect(label: str, statements: tuple[Statement, ...], learning: Node) -> Effect:
        after = lowering.run(label, statements, now | {"learning": learning})
        writes = {}
        for name in stored_variables(projection.target):
            if (value := after[f"{name}_post"]) is not cell(name):
                held = name in held_variables(projection.target)
                writes[name] = apply("select", cell(AWAKE), value, cell(name)) if held else value
        return Effect(changed(stored, after, own), writes)

    def by_row(after: Mapping[str, Node]) -> dict[str, Node]:
        return {rows[name]: node for name, node in changed(stored, after, rows).items()}

    pre, post = projection.on_pre, projection.on_post
    idle = Effect({}, {})
    return SynapseProgram(
        terminal_variables=terminal,
        target_rows=rows,
        synapse_variables=own,
        on_arrival=changed(stored, lowering.run("pre", pre, now), terminal),
        target_update=by_row(lowering.decay(stored, DT)),
        target_on_spike=by_row(lowering.run("post", post, now)),
        on_pre=(effect("pre", pre, ZERO), effect("pre", pre, ONE)),
        on_post=(effect("post", post, ZERO), effect("post", post, ONE)) if post else (idle, idle),
    )


class SynapseCode:
    """Runs a projection's statements on nodes."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        cells = {f"{name}_post": cell(name) for name in stored_variables(projection.target)}
        self._outside = parameter_leaves(projection) | cells | {"i": SOURCE, "j": TARGET}
        self._definitions: dict[str, Callable[[Scope], Node]] = subexpressions(projection)

    def scope(self, label: str, variables: Mapping[str, Node]) -> Scope:
        names = self._outside | dict(variables)
        return Scope(f"{self._projection.name}/{label}", names, self._definitions)

    def run(
        self, label: str, statements: tuple[Statement, ...], variables: Mapping[str, Node]
    ) -> dict[str, Node]:
        return self.scope(label, variables).run(statements).names

    def decay(self, variables: Mapping[str, Node], interval: Node) -> dict[str, Node]:
        """The exact solution of the event-driven equations after `interval`."""
        step = decay_step(self._projection.equations)
        return self.run("decay", step, {**variables, "dt": interval})

    def storage(self) -> Storage:
        projection, (terminal, target) = self._projection, self._classify()
        own = [name for name in projection.variables if name not in (*terminal, *target)]
        rows = {name: f"{projection.name}.{name}" for name in target}
        leaves = {
            **{name: leaf("terminal", name, Level.TERMINAL) for name in terminal},
            **{name: cell(row) for name, row in rows.items()},
            **{name: leaf("synapse", name, Level.STATE) for name in own},
        }
        return Storage(terminal, rows, own, leaves)

    def _classify(self) -> tuple[list[str], list[str]]:
        """The variables that need one copy for each source, and those with one for each target."""
        projection = self._projection
        start = {name: leaf("synapse", name, Level.STATE) for name in projection.variables}
        pre = self.run("pre", projection.on_pre, start)
        post = self.run("post", projection.on_post, start)
        coupled = {
            name: _inputs(node) for name, node in self.decay(start, DT).items() if name in start
        }
        for name in start:  # variables that decay together must be updated together
            coupled[name] |= {
                Leaf("synapse", o) for o in start if Leaf("synapse", name) in coupled[o]
            }
        uniform = [name for name in projection.uniform if name not in projection.learns]

        def closed(
            driver: Mapping[str, Node], other: Mapping[str, Node], taken: list[str]
        ) -> list[str]:
            names = [name for name in uniform if other[name] is start[name] and name not in taken]
            for _ in start:
                allowed = {Leaf("synapse", name) for name in names}
                names = [name for name in names if _inputs(driver[name]) | coupled[name] <= allowed]
            return names

        terminal = closed(pre, post, [])
        return terminal, closed(post, pre, terminal)


def _inputs(node: Node) -> set[Leaf]:
    return {found for found in node.leaves() if found.scope not in ("parameter", "time")}


def refuse_unsupported(projection: Projection, engine: str) -> None:
    """Refuse what synapses that act only at spikes cannot do."""

    def refuse(construct: str) -> HipposimError:
        other = "brian2" if projection.on_pre or projection.on_post else "rate"
        return HipposimError(f"the {engine} engine cannot run {construct}; use --engine {other}")

    for name in projection.sums:
        beside = " beside spikes" if engine == "rate" else ""
        raise refuse(f"the summed variable '{name}'{beside}")
    for line in projection.equations:
        if line.kind == DIFFERENTIAL and EVENT_DRIVEN not in line.flags:
            raise refuse(f"the clock-driven synaptic variable '{line.name}'")
    texts = [statement.new_value for statement in (*projection.on_pre, *projection.on_post)]
    texts += [line.expression for line in projection.equations if line.expression]
    used = {name for text in texts for name in expressions.names(text)}
    used -= projection.parameters.texts.keys()
    for line in projection.source.equations:
        if f"{line.name}_pre" in used:
            raise refuse(f"synapses that read the source cell's variable '{line.name}_pre'")
    for line in projection.target.equations:
        if line.kind == SUBEXPRESSION and f"{line.name}_post" in used:
            raise refuse(f"synapses that read the target cell's subexpression '{line.name}'")
