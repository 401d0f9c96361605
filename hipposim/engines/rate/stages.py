"""What the rate engine's lowering steps share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hipposim.circuit import Population, expressions
from hipposim.engines.lowering.calculus import derivative, formula
from hipposim.engines.lowering.cells import cell
from hipposim.engines.lowering.graph import ZERO, Leaf, Level, Node, leaf
from hipposim.errors import HipposimError

Stage = dict[str, Node]  # new values by row, in terms of the values before the stage

STEP = leaf("step", "steps", Level.TIME)
NOISE_STEP = leaf("step", "noise_steps", Level.TIME)
RATE_ROW = "#rate"
VARIABILITY_ROW = "#variability"  # of the intervals between spikes: CV squared
RATE = cell(RATE_ROW)
TURN = leaf("turn", "#turn", Level.TIME)


@dataclass(frozen=True)
class Pass:
    """A loop over cells that does the stages in order.

    Attributes
    ----------
    turns
        It is repeated so often, with `TURN` counting.
    is_noise
        It works out fluctuations, which are not renewed at every step.
    wakes, if_awake
        Stages for those blocks of cells in which the condition holds for any.
    """

    stages: list[Stage]
    turns: int = 1
    is_noise: bool = False
    wakes: Node = ZERO
    if_awake: list[Stage] = field(default_factory=list)


def local(name: str) -> Node:
    """A row whose name starts with ~ holds one block of cells, for later stages of its pass."""
    return leaf("local", name, Level.STATE)


def formulas(names: Mapping[str, Node], texts: Mapping[str, str]) -> Stage:
    return {row: formula(text, **names) for row, text in texts.items()}


def relaxed(variable: Node, drift: Node) -> Node:
    """The variable after one step of the implicit Euler method, which damps at any step."""
    slope = derivative(drift, variable)
    return formula("y + h/(1 - h*s)*f", y=variable, h=STEP, s=slope, f=drift)


def is_written_as_rates(cells: Population) -> bool:
    """Such cells, and inputs, fire Poisson spikes if any. Others need a transfer function."""
    return cells.threshold is None or "rand" in expressions.names(cells.threshold)


def is_uniform_draw(node: Node) -> bool:
    return isinstance(node.value, Leaf) and node.value.name.startswith("rand/")


def refusal(construct: str) -> HipposimError:
    return HipposimError(f"the rate engine cannot run {construct}; use --engine compiled")


def refuse_random(nodes: list[Node], place: str) -> None:
    if any(found.scope == "random" for node in nodes for found in node.leaves()):
        raise refusal(f"rand() or randn() in {place}")
