"""Synapses between rate equations: sums, and weights that change at every step."""

from dataclasses import dataclass

from hipposim.circuit import Projection
from hipposim.circuit.equations import EVENT_DRIVEN, SUBEXPRESSION, SUMMED, update_step
from hipposim.engines.lowering.cells import cell, changed
from hipposim.engines.lowering.graph import Level, Node, leaf, walk
from hipposim.engines.lowering.synapses import SynapseCode
from hipposim.engines.rate.stages import STEP, Stage
from hipposim.engines.rate.synapses import of_source
from hipposim.errors import HipposimError


@dataclass(frozen=True)
class ContinuousSynapses:
    """`subexpressions` names those that the synapses read, by population."""

    projection: Projection
    sums: Stage  # by row of the target
    update: Stage  # by variable of the synapse
    subexpressions: list[tuple[str, str]]


def is_continuous(projection: Projection) -> bool:
    return not projection.on_pre and not projection.on_post


def continuous_synapses(projection: Projection) -> ContinuousSynapses:
    for line in (line for line in projection.equations if EVENT_DRIVEN in line.flags):
        raise HipposimError(f"no spike drives '{line.name}'; flag it as (clock-driven)")
    source, target = projection.source, projection.target
    names: dict[str, Node] = {n: leaf("synapse", n, Level.STATE) for n in projection.variables}
    names |= {f"{e.name}_pre": of_source(e.name) for e in source.equations}
    names |= {f"{e.name}_post": cell(e.name) for e in target.equations}
    code = SynapseCode(projection)
    sums = {row: code.scope("sum", names).read(text) for row, text in projection.sums.items()}
    equations = tuple(line for line in projection.equations if SUMMED not in line.flags)
    after = code.run("update", update_step(equations, projection.method), names | {"dt": STEP})
    update = changed(names, after, projection.variables)
    read = set(walk([*sums.values(), *update.values()]))
    subexpressions = [
        (cells.name, line.name)
        for cells, suffix in ((source, "_pre"), (target, "_post"))
        for line in cells.equations
        if line.kind == SUBEXPRESSION and not line.flags and names[line.name + suffix] in read
    ]
    return ContinuousSynapses(projection, sums, update, subexpressions)
