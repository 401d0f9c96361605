"""Spike-driven synapses under Poisson spikes: each jump becomes a rate times that jump."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from hipposim.circuit import Projection
from hipposim.circuit.equations import DIFFERENTIAL
from hipposim.engines.lowering.calculus import formula
from hipposim.engines.lowering.cells import cell, changed, stored_variables
from hipposim.engines.lowering.graph import ONE, ZERO, Leaf, Level, Node, apply, flatten, leaf
from hipposim.engines.lowering.synapses import SOURCE, TARGET, SynapseCode, refuse_unsupported
from hipposim.engines.rate.stages import (
    RATE,
    RATE_ROW,
    STEP,
    VARIABILITY_ROW,
    Stage,
    is_uniform_draw,
    is_written_as_rates,
    refusal,
    refuse_random,
    relaxed,
)

ARRIVING_ROW, PENDING_ROW = "#arriving", "#pending"

_SMOOTHED_ROW = "#smoothed"
_DENSE_SHARE = 0.1
_VARIANCE_SLACK = 4  # a variance may be this much further behind than a mean


def terminal(name: str) -> Node:
    return leaf("terminal", name, Level.TERMINAL)


def of_source(row: str) -> Node:
    return leaf("source", row, Level.TERMINAL)


@dataclass(frozen=True)
class Channel:
    """A spike moves each variable of its target by `carried` x `weight` x that variable's jump.

    The three belong to the source, the synapse and the target. A target needs two sums over its
    synapses: of rate x (carried x weight) for the mean, and of its square for the variance.
    """

    name: str
    carried: Node
    weight: Node
    jumps: dict[str, Node]
    rate: Node
    variability: Node

    @property
    def powers(self) -> tuple[int, ...]:
        """Poisson spikes of one size have a variance that equals their mean."""
        return (1,) if self.carried is self.weight is self.variability is ONE else (1, 2)

    def flow(self, power: int) -> Stage:
        """What a source sends, and the size against which an error in that is weighed."""
        size = formula("abs(p)" if power == 1 else f"{_VARIANCE_SLACK}*p*p", p=self.carried)
        flow = "r*p" if power == 1 else "r*cv*p*p"
        return {
            self.row("size", power): size,
            self.row("flow", power): formula(
                flow, r=self.rate, p=self.carried, cv=self.variability
            ),
        }

    @property
    def weight_key(self) -> str:
        """Among the synapses' variables. A weight that is made of several has its own array."""
        found = self.weight.value
        return found.name if isinstance(found, Leaf) and found.name[0] != "#" else f"#{self.name}"

    def row(self, kind: str, power: int = 1) -> str:
        return f"#{self.name}/{kind}{min(power, self.powers[-1])}"

    def total(self, power: int) -> Node:
        """What has been sent to the target, and its share of the rest (see `transmission`)."""
        return formula(
            "sent + common*weights",
            sent=cell(self.row("received", power)),
            common=leaf("common", self.row("common", power), Level.TIME),
            weights=cell(self.row("weights", power)),
        )


@dataclass(frozen=True)
class MeanSynapses:
    """`on_pre` and `on_post` give the synapses' own variables after one whole spike."""

    projection: Projection
    terminal_variables: list[str]
    target_rows: dict[str, str]
    synapse_variables: list[str]
    channels: list[Channel]
    at_terminals: list[Stage]
    at_targets: Stage
    on_pre: Stage
    on_post: Stage

    @property
    def is_dense(self) -> bool:
        """Whether to go through all targets, in vectors, in place of a list of synapses."""
        is_unweighted = any(channel.weight is ONE for channel in self.channels)
        return (
            is_unweighted and self.projection.fan_in >= _DENSE_SHARE * self.projection.source.size
        )

    @property
    def changes_while_frozen(self) -> bool:
        return not {*self.on_pre, *self.on_post} <= set(self.projection.learns)


def mean_synapses(projection: Projection, is_delayed: bool, damping: float) -> MeanSynapses:
    refuse_unsupported(projection, "rate")
    code = SynapseCode(projection)
    by_source, rows, own, stored = code.storage()
    decays = {
        line.name: code.scope("decay", stored).read(line.expression)
        for line in projection.equations
        if line.kind == DIFFERENTIAL
    }
    for name in (name for name in own if name in decays):
        raise refusal(f"'{name}', which decays and has a value of its own at each synapse")
    pre = code.run("pre", projection.on_pre, stored)
    post = code.run("post", projection.on_post, stored)
    refuse_random(
        [each[name] for each in (pre, post) for name in stored], "a synapse's own variables"
    )
    cells = {f"{name}_post": cell(name) for name in stored_variables(projection.target)}
    for name in changed(cells, post, cells):
        raise refusal(f"an on_post that changes '{name}'")

    def advanced(name: str, rate: Node, after: Mapping[str, Node]) -> Node:
        y = stored[name]
        drift = formula("f + r*(z - y)", f=decays.get(name, ZERO), r=rate, z=after[name], y=y)
        return relaxed(y, drift)

    arriving = terminal(ARRIVING_ROW) if is_delayed else of_source(RATE_ROW)
    smoothing = {}
    if damping:
        smoothed = terminal(_SMOOTHED_ROW)
        smoothing[_SMOOTHED_ROW] = relaxed(
            smoothed, formula(f"(r - y)/{damping}", r=arriving, y=smoothed)
        )
        arriving = smoothed
    jumps = {
        name.removesuffix("_post"): apply("-", node, cells[name])
        for name, node in changed(cells, pre, cells).items()
    }
    variability = ONE if is_written_as_rates(projection.source) else of_source(VARIABILITY_ROW)
    channels = [
        Channel(
            f"{projection.name}/{number}",
            carried,
            weight,
            parts,
            apply("*", chance, arriving),
            _thinned(variability, chance),
        )
        for number, ((carried, weight, chance), parts) in enumerate(_factorised(jumps).items())
    ]
    on_pre, on_post = changed(stored, pre, own), changed(stored, post, own)
    at_terminals = {name: advanced(name, arriving, pre) for name in by_source}
    at_targets = {row: advanced(name, RATE, post) for name, row in rows.items()}
    if on_pre:
        at_terminals[PENDING_ROW] = formula("n + r*h", n=terminal(PENDING_ROW), r=arriving, h=STEP)
    if on_post:
        row = f"{projection.name}.{PENDING_ROW}"
        at_targets[row] = formula("n + r*h", n=cell(row), r=RATE, h=STEP)
    return MeanSynapses(
        projection=projection,
        terminal_variables=by_source,
        target_rows=rows,
        synapse_variables=own,
        channels=channels,
        at_terminals=[smoothing, at_terminals],
        at_targets=at_targets,
        on_pre=on_pre,
        on_post=on_post,
    )


def _factorised(jumps: Mapping[str, Node]) -> dict[tuple[Node, Node, Node], Stage]:
    """The target's factors of each jump, by the source's, the synapse's, and its chance."""
    found: dict[tuple[Node, Node, Node], Stage] = {}
    for variable, jump in jumps.items():
        for term in flatten("+", [jump]):
            factors: dict[str, list[Node]] = {
                "source": [],
                "synapse": [],
                "target": [],
                "chance": [],
            }
            for factor in flatten("*", [term]):
                if (chance := _chance(factor)) is not None:
                    factors["chance"].append(chance)
                else:
                    refuse_random([factor], "an effect, other than as a factor 'int(rand() < p)'")
                    factors[_owner(factor, variable)].append(factor)
            carried, weight, rest, chance = (
                reduce(lambda a, b: apply("*", a, b), each, ONE) for each in factors.values()
            )
            parts = found.setdefault((carried, weight, chance), {})
            parts[variable] = apply("+", parts.get(variable, ZERO), rest)
    return found


def _chance(factor: Node) -> Node | None:
    """The probability p of a factor ``int(rand() < p)``, if p does not belong to the target."""
    test = factor.operands[0] if factor.operation == "int" else factor
    if test.operation not in ("<", "<="):
        return None
    draw, limit = test.operands
    if not is_uniform_draw(draw) or limit.level not in (Level.CONSTANT, Level.TERMINAL):
        return None
    return formula("clip(p, 0, 1)", p=limit)


def _thinned(variability: Node, chance: Node) -> Node:
    """Failures make a regular train more like a Poisson one."""
    return (
        variability
        if ONE in (variability, chance)
        else formula("1 + p*(cv - 1)", cv=variability, p=chance)
    )


def _owner(factor: Node, variable: str) -> str:
    leaves = {found for found in factor.leaves() if found.scope != "parameter"}
    if all(found.scope in ("cell", "time") or found == TARGET.value for found in leaves):
        return "target"
    if all(found.scope in ("terminal", "time") for found in leaves):
        return "source"
    if all(found.scope == "synapse" or found == SOURCE.value for found in factor.leaves()):
        return "synapse"
    raise refusal(
        f"a change of '{variable}' that is not a product of terms of the source, the synapse and "
        "the target, or that has a parameter inside the synapse's term"
    )
