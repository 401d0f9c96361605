"""From a table of a model file to a checked projection."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hipposim.circuit import expressions, units
from hipposim.circuit.checking import (
    initial_values,
    known_names,
    own_parameters,
    start_parameters,
    whole_number,
    writable_variables,
)
from hipposim.circuit.equations import (
    CLOCK_DRIVEN,
    DIFFERENTIAL,
    EVENT_DRIVEN,
    SUBEXPRESSION,
    SUMMED,
    SYNAPSE_FLAGS,
    VARIABLE,
    Equation,
    check_equations,
    check_statements,
    parse_equations,
)
from hipposim.circuit.expressions import Statement
from hipposim.circuit.listed import with_lists_read
from hipposim.circuit.model import Population, Projection
from hipposim.circuit.parameters import Parameters
from hipposim.circuit.schema import ProjectionTable
from hipposim.circuit.units import DIMENSIONLESS, SECOND
from hipposim.errors import HipposimError, at, unknown

SWITCHES = ("gain", "learning")
ENCODING_SWITCH = "encoding"  # an optional parameter, which experiments set to 1 while they store
MAX_DELAY_STEPS = 100_000


def check_projection(
    name: str,
    table: ProjectionTable,
    shared: Parameters,
    populations: Mapping[str, Population],
    dt: float,
) -> Projection:
    for key, end in (("source", table.source), ("target", table.target)):
        if end not in populations:
            raise unknown(key, end, populations)
    source, target = populations[table.source], populations[table.target]
    if target.is_input:
        raise HipposimError(f"the target '{target.name}' is an input; choose cells with equations")
    for cells, text in ((source, table.on_pre), (target, table.on_post)):
        if text.strip() and not cells.fires:
            raise HipposimError(
                f"'{cells.name}' never spikes; give it a threshold, or a variable r in Hz"
            )
    shared = shared.with_counts(N_pre=source.size, N_post=target.size)
    equations, on_pre, on_post = _synaptic_code(table, source, target)

    table, listed, listed_initial = with_lists_read(table, equations, (source.size, target.size))

    code = [statement.new_value for statement in (*on_pre, *on_post)]
    switched = table.model_copy(
        update={"parameters": dict.fromkeys(SWITCHES, 1) | table.parameters}
    )
    with at("fan_in or delay"):
        given = [value for value in (table.fan_in, table.delay) if value is not None]
        anatomy = [units.normalise(value, table.parameters) for value in given]
    parameters = own_parameters(
        switched, shared, equations, [*code, *anatomy, *SWITCHES, ENCODING_SWITCH]
    )
    on_target = [line for line in (*on_pre, *on_post) if _changes(line, target)]
    only_adds = all(line.operator in ("+", "-") for line in on_target)
    for switch in SWITCHES:
        with at(switch):
            written = switched.parameters[switch]
            units.require_dimension(written, parameters.dimensions[switch], DIMENSIONLESS)
            check_switch(switch, float(parameters.values()[switch]), only_adds)

    known = known_names(parameters, equations, ("i", "j", "N_pre", "N_post"))
    for suffix, cells in (("_pre", source), ("_post", target)):
        known = {line.name + suffix: line.dimension for line in cells.equations} | known
    writable = [
        *writable_variables(equations),
        *(f"{v}_post" for v in writable_variables(target.equations)),
    ]
    with at("equations"):
        check_equations(equations, known, parameters.texts)
    for key, statements in (("on_pre", on_pre), ("on_post", on_post)):
        with at(key):
            check_statements(statements, known, writable, parameters.texts)
    with at("learns"):
        _check_learns(table, equations, (*on_pre, *on_post))
    with at("fan_in"):
        fan_in = len(listed.sources) / target.size if listed else _fan_in(table, parameters, source)
    with at("delay"):
        delay_steps = _delay_steps(table, parameters, dt)
    decays = [line.expression for line in equations if EVENT_DRIVEN in line.flags]
    defined = {line.name: line.expression for line in equations if line.kind == SUBEXPRESSION}
    for own, text in reversed(expressions.in_order(defined).items()):
        decays += [text] * any(own in expressions.names(each) for each in decays)
    return Projection(
        name=name,
        description=table.description,
        source=source,
        target=target,
        fan_in=fan_in,
        rule="listed" if listed else table.rule,
        listed=listed,
        listed_initial=listed_initial,
        delay_steps=delay_steps,
        parameters=parameters,
        equations=tuple(_switched_equation(line, table.learns) for line in equations),
        method=table.method,
        learns=table.learns,
        only_adds=only_adds,
        start_parameters=start_parameters(parameters, equations, [*code, *SWITCHES]),
        structural_parameters=frozenset().union(*map(expressions.names, [*anatomy, *decays])),
        initial=initial_values(table, parameters.with_counts(i=0, j=0), equations),
        on_pre=tuple(_with_switches(line, table.learns, target) for line in on_pre),
        on_post=tuple(_with_switches(line, table.learns, target) for line in on_post),
    )


def check_sums(projections: Iterable[Projection]) -> None:
    """As in Brian2, a sum replaces its variable, so two sums cannot share one."""
    owners: dict[str, str] = {}
    for projection in projections:
        for key in (f"{projection.target.name}.{name}" for name in projection.sums):
            if owners.setdefault(key, projection.name) != projection.name:
                raise HipposimError(
                    f"the projections '{owners[key]}' and '{projection.name}' both sum into {key}; "
                    "give each a variable of its own"
                )


def check_switch(name: str, value: float, only_adds: bool) -> None:
    if name == "gain" and value not in (0, 1) and not only_adds:
        raise HipposimError(
            f"{value:g} cannot scale a synapse that changes its target by other means than += "
            "or -=; use 0 or 1, and scale its weight instead"
        )
    if name == "learning" and value not in (0, 1):
        raise HipposimError(f"{value:g} is not allowed; use 1 (on) or 0 (off)")
    if name == "gain" and value < 0:
        raise HipposimError(f"{value:g} is negative; use 0 (a lesion) or more")


def _synaptic_code(
    table: ProjectionTable, source: Population, target: Population
) -> tuple[tuple[Equation, ...], tuple[Statement, ...], tuple[Statement, ...]]:
    """Parse the code. As in Brian2, a bare name of the target's means the target's variable."""
    with at("equations"):
        equations = parse_equations(table.equations, SYNAPSE_FLAGS)
        for line in equations:
            for cells in (source, target):
                if line.name in (*cells.parameters.texts, *(own.name for own in cells.equations)):
                    raise HipposimError(f"'{line.name}' is also a name in {cells.name}; rename one")
            if SUMMED in line.flags:
                _check_sum(line, target)
            elif line.name.endswith(("_pre", "_post")) or line.name == "delay":
                raise HipposimError(f"'{line.name}' means something else in Brian2; rename it")
            if line.kind == DIFFERENTIAL and not line.flags:
                raise HipposimError(f"flag '{line.name}' as ({EVENT_DRIVEN}) or (clock-driven)")
    own = {*table.parameters, *SWITCHES}
    suffixed = {line.name: f"{line.name}_post" for line in target.equations if line.name not in own}
    equations = tuple(
        replace(line, expression=expressions.rename(line.expression, suffixed))
        for line in equations
    )
    with at("on_pre"):
        on_pre = expressions.parse_statements(expressions.rename(table.on_pre, suffixed))
        if not on_pre and not any(SUMMED in line.flags for line in equations):
            raise HipposimError(
                "it is missing; say what a spike does, as in 'g_post += weight'. Between rates, "
                f"write an equation such as 'drive_post = weight*r_pre : Hz ({SUMMED})'"
            )
    with at("on_post"):
        on_post = expressions.parse_statements(expressions.rename(table.on_post, suffixed))
    return equations, on_pre, on_post


def _check_sum(line: Equation, target: Population) -> None:
    plain = {f"{e.name}_post": e.dimension for e in target.equations if e.kind == VARIABLE}
    if line.name not in plain:
        raise HipposimError(
            f"{unknown('variable to sum into', line.name, plain)}. Declare one in the equations "
            f"of '{target.name}', as in 'drive : Hz', and sum into drive_post"
        )
    if line.dimension is not plain[line.name]:
        raise HipposimError(
            f"{line.name}: its unit is {units.unit_name(plain[line.name])} in '{target.name}'"
        )


def _switched_equation(line: Equation, learns: tuple[str, ...]) -> Equation:
    if SUMMED in line.flags:
        return replace(line, expression=f"gain*({line.expression})")
    if CLOCK_DRIVEN in line.flags and line.name in learns:
        return replace(line, expression=f"learning*({line.expression})")
    return line


def _changes(statement: Statement, target: Population) -> bool:
    return statement.target in (f"{name}_post" for name in target.variables)


def _with_switches(statement: Statement, learns: tuple[str, ...], target: Population) -> Statement:
    name, value = statement.target, statement.new_value
    if name in learns:
        return Statement(name, "", f"learning*({value}) + (1 - learning)*{name}")
    if not _changes(statement, target):
        return statement
    if statement.operator in ("+", "-"):
        return replace(statement, expression=f"gain*({statement.expression})")
    return Statement(name, "", f"gain*({value}) + (1 - gain)*{name}")


def _check_learns(
    table: ProjectionTable, equations: tuple[Equation, ...], statements: tuple[Statement, ...]
) -> None:
    lasting = [line.name for line in equations if line.kind == VARIABLE]
    drifting = [line.name for line in equations if CLOCK_DRIVEN in line.flags]
    for name in table.learns:
        if name not in (*lasting, *drifting):
            raise unknown("variable that is not event-driven", name, [*lasting, *drifting])
    changed = [name for name in lasting if any(line.target == name for line in statements)]
    changed = changed if statements else drifting
    if changed and "learns" not in table.model_fields_set:
        raise HipposimError(
            f"{'spikes' if statements else 'equations'} change {', '.join(changed)}. List the "
            "weights among these, which stay fixed while learning is off, as in "
            'learns = ["w"]; or write learns = []'
        )


def _fan_in(table: ProjectionTable, parameters: Parameters, source: Population) -> float:
    is_mean = table.rule == "probability"
    fan_in = (
        parameters.scalar(table.fan_in, DIMENSIONLESS)
        if is_mean
        else whole_number(parameters, table.fan_in)
    )
    if not 0 <= fan_in <= source.size:
        raise HipposimError(
            f"{fan_in:g} is outside 0 to {source.size}, the size of '{source.name}'. "
            f"Change it, or raise {source.name}.size"
        )
    return fan_in


def _delay_steps(table: ProjectionTable, parameters: Parameters, dt: float) -> int:
    if not table.on_pre.strip():
        if table.delay is not None:
            raise HipposimError("as in Brian2, only spikes are delayed, and no sum is; remove it")
        return 0
    if table.delay is None:
        raise HipposimError('it is missing; add one, such as delay = "1 ms"')
    steps = parameters.scalar(table.delay, SECOND) / dt
    if steps < 1 - 1e-9:
        raise HipposimError(
            f"'{table.delay}' is below dt ({dt * 1e3:g} ms); lengthen the delay or shorten dt"
        )
    if steps > MAX_DELAY_STEPS:
        raise HipposimError(f"'{table.delay}' is over {MAX_DELAY_STEPS:,} steps; shorten it")
    return int(steps + 0.5 + 1e-9)
