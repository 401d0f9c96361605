"""The checks that populations and projections share."""

from collections.abc import Iterable
from dataclasses import replace

from hipposim.circuit import expressions, units
from hipposim.circuit.equations import (
    SUBEXPRESSION,
    Equation,
)
from hipposim.circuit.parameters import Parameters
from hipposim.circuit.schema import PartTable
from hipposim.circuit.units import DIMENSIONLESS, SECOND, Dimension
from hipposim.errors import HipposimError, at, unknown

_TIME = {"t": SECOND, "dt": SECOND}


def whole_number(parameters: Parameters, value: object) -> int:
    """A typed count must be whole. A computed one, such as ``500*scale``, is rounded."""
    number = parameters.scalar(value, DIMENSIONLESS)
    if number != round(number) and not expressions.names(parameters.check(value, DIMENSIONLESS)):
        raise HipposimError(f"'{value}' must be a whole number")
    return round(number)


def own_parameters(
    table: PartTable,
    shared: Parameters,
    equations: tuple[Equation, ...],
    code: Iterable[str | None],
    indices: tuple[str, ...] = (),
) -> Parameters:
    """The part's own parameters, and the model-wide ones that its code uses."""
    defined = {line.name for line in equations}
    used = _names_in([*code, *(line.expression for line in equations)])
    borrowed = {name: name for name in shared.texts if name in used - defined}
    with at("parameters"):
        parameters = shared.nested(borrowed | table.parameters, indices)
        with at("initial"):
            initial = [units.normalise(v, parameters.dimensions) for v in table.initial.values()]
        used.update(*map(expressions.names, [*parameters.texts.values(), *initial]))
        missing = used - defined - parameters.dimensions.keys() - units.BUILT_IN_VALUES.keys()
        for name in table.parameters:
            if name in defined:
                raise HipposimError(
                    f"'{name}' is a variable; to start it there, set initial.{name}"
                )
            if name not in used:
                candidates = sorted(missing - {"t", "dt"} | used & parameters.texts.keys())
                raise HipposimError(
                    f"{unknown('parameter', name, candidates)}. No equation uses it; correct or "
                    f"remove it (an inherited one with {name} = false). Equations in a file "
                    "replace all of its parent's"
                )
    return parameters


def known_names(
    parameters: Parameters, equations: tuple[Equation, ...], counts: tuple[str, ...]
) -> dict[str, Dimension]:
    return {
        **{line.name: line.dimension for line in equations},
        **{name: parameters.dimensions[name] for name in parameters.texts},
        **dict.fromkeys(counts, DIMENSIONLESS),
        **_TIME,
    }


def writable_variables(equations: tuple[Equation, ...]) -> list[str]:
    return [e.name for e in equations if e.kind != SUBEXPRESSION and "constant" not in e.flags]


def start_parameters(
    parameters: Parameters, equations: tuple[Equation, ...], code: Iterable[str | None]
) -> frozenset[str]:
    """The parameters that have no say once the run has started."""
    used = _names_in([*code, *(line.expression for line in equations)])
    for name, text in reversed(list(parameters.texts.items())):
        used |= expressions.names(text) if name in used else set()
    return frozenset(parameters.texts.keys() - used)


def _names_in(texts: Iterable[str | None]) -> set[str]:
    return {name for text in texts if text for name in expressions.names(text)}


def initial_values(
    table: PartTable, parameters: Parameters, equations: tuple[Equation, ...], chained: bool = False
) -> dict[str, str]:
    """If `chained`, one initial value may use another, and they come in a workable order."""
    variables = {line.name: line.dimension for line in equations if line.kind != SUBEXPRESSION}
    given = {name: variables[name] for name in table.initial if chained and name in variables}
    scope, initial = replace(parameters, dimensions={**parameters.dimensions, **given}), {}
    for name, value in table.initial.items():
        with at(f"initial.{name}"):
            if name not in variables:
                raise unknown("variable", name, variables)
            is_zero = str(value) in ("0", "0.0")
            initial[name] = "0" if is_zero else scope.check(value, variables[name])
    with at("initial"):
        return expressions.in_order(initial)
