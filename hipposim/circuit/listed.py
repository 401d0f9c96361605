"""A projection whose wiring or initial values come from a user's list of synapses."""

from hipposim.circuit import units
from hipposim.circuit.equations import SUBEXPRESSION, Equation
from hipposim.circuit.given_values import Synapses, synapses
from hipposim.circuit.model import WEIGHT
from hipposim.circuit.schema import ProjectionTable
from hipposim.errors import HipposimError, at, unknown
from hipposim.inputs.attachments import Attachment


def with_lists_read(
    table: ProjectionTable, equations: tuple[Equation, ...], shape: tuple[int, int]
) -> tuple[ProjectionTable, Synapses | None, dict[str, Synapses]]:
    """The table without its files of initial values; its wiring; and those values by variable."""
    variables = {line.name: line.dimension for line in equations if line.kind != SUBEXPRESSION}
    wiring, initial = None, {}
    table = table.model_copy(update={"edges": table.edges or None})
    if (table.edges is None) == (table.fan_in is None):
        raise HipposimError(
            "the key 'fan_in' is missing; add it, or edges"
            if table.edges is None
            else "give fan_in or edges, not both; remove an inherited one with '= false'"
        )
    if table.edges is not None:
        if "rule" in table.model_fields_set:
            raise HipposimError("edges need no rule; remove it (an inherited one with '= false')")
        with at(f"edges: '{table.edges.name}'"):
            wiring = synapses(table.edges, shape, tuple(variables))
        initial = dict.fromkeys(wiring.columns, wiring)
        if wiring.sizes and wiring.sizes.dimension is not units.DIMENSIONLESS:
            mean = abs(wiring.sizes.numbers).mean() if len(wiring.sources) else 0
            default = {WEIGHT: units.with_unit(mean or 1, wiring.sizes.dimension)}
            table = table.model_copy(update={"parameters": default | table.parameters})
    for name, file in table.initial.items():
        if isinstance(file, Attachment):
            with at(f"initial.{name}: '{file.name}'"):
                if name not in variables:
                    raise unknown("variable", name, variables)
                initial[name] = synapses(file, shape, (name,), name)
                if name not in initial[name].columns:
                    raise HipposimError(f"it has no column '{name}'")
    for name, listed in initial.items():
        with at(f"initial.{name}"):
            units.require_dimension(
                listed.origin.name, listed.columns[name].dimension, variables[name]
            )
    plain = {name: value for name, value in table.initial.items() if name not in initial}
    return table.model_copy(update={"initial": plain}), wiring, initial
