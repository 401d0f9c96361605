"""From a table of a model file to a checked population."""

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
    CELL_FLAGS,
    HELD,
    Equation,
    check_equations,
    check_statements,
    parse_equations,
)
from hipposim.circuit.given_activity import RatePattern, SpikeTrains, rate_pattern, spike_trains
from hipposim.circuit.model import Population
from hipposim.circuit.parameters import INITIAL, Parameters
from hipposim.circuit.schema import PopulationTable
from hipposim.circuit.units import DIMENSIONLESS, SECOND
from hipposim.errors import HipposimError, at
from hipposim.inputs.attachments import Attachment

POISSON = "poisson"
RATE_NAMES = ("rate", "r")
MAX_CELLS = 50_000_000


def check_population(
    name: str, table: PopulationTable, shared: Parameters, dt: float
) -> Population:
    size = None
    if table.size is not None:
        with at("size"):
            size = whole_number(shared, table.size)
    given = _given_activity(table, shared, size, dt)
    if size is None:
        if given is None:
            raise HipposimError("the key 'size' is missing; add it")
        size = given.size
    if not 1 <= size <= MAX_CELLS:
        raise HipposimError(
            f"size: '{table.size or size}' gives {size:,} cells; use 1 to {MAX_CELLS:,}"
        )
    shared = shared.with_counts(N=size)
    if table.type == POISSON or given is not None:
        return _input_population(name, table, shared, size, given)
    table = _with_initial_parameters(table)
    with at("equations"):
        equations = parse_equations(table.equations, CELL_FLAGS)
        if not equations:
            raise HipposimError(f"there are none; add some, or a type such as '{POISSON}'")
    with at("threshold"):
        threshold = expressions.canonical(table.threshold) if table.threshold else None
        if threshold and not expressions.is_condition(threshold):
            raise HipposimError(f"'{threshold}' must be a condition, such as 'v > -50*mV'")
    with at("reset"):
        reset = expressions.parse_statements(table.reset)
    with at("refractory"):
        taken = {*table.parameters, *shared.dimensions, *(line.name for line in equations)}
        refractory = None if table.refractory is None else units.normalise(table.refractory, taken)
        if refractory is None and any(HELD in line.flags for line in equations):
            raise HipposimError(f"it is missing, and a variable is flagged ({HELD}); add it")
    if threshold is None and (reset or refractory):
        raise HipposimError("a reset or a refractory period needs a threshold; add one")
    threshold = threshold or _rate_threshold(equations)

    code = [threshold, refractory, *(statement.new_value for statement in reset)]
    parameters = own_parameters(table, shared, equations, code, indices=("i",))
    known = known_names(parameters, equations, ("i", "N"))
    with at("equations"):
        check_equations(equations, known, parameters.texts)
    with at("threshold"):
        units.require_fit(threshold or "0", known, DIMENSIONLESS, parameters.texts)
    with at("reset"):
        check_statements(reset, known, writable_variables(equations), parameters.texts)
    if refractory and expressions.is_condition(refractory):
        with at("refractory"):
            units.dimension_of(refractory, known)
    elif refractory:
        with at("refractory"):
            units.require_dimension(table.refractory, units.dimension_of(refractory, known), SECOND)
            if refractory.startswith("-"):
                raise HipposimError(f"'{table.refractory}' is negative; use 0 ms or more")
    return Population(
        name=name,
        description=table.description,
        size=size,
        parameters=parameters,
        equations=equations,
        method=table.method,
        threshold=threshold,
        reset=reset,
        refractory=refractory,
        initial=initial_values(table, parameters, equations, chained=True),
        start_parameters=start_parameters(parameters, equations, code),
    )


def _rate_threshold(equations: tuple[Equation, ...]) -> str | None:
    """Cells that are written as a rate fire at that rate."""
    rates = {line.name for line in equations if line.dimension is units.HERTZ}
    return next((f"rand() < {name} * dt" for name in RATE_NAMES if name in rates), None)


def _with_initial_parameters(table: PopulationTable) -> PopulationTable:
    """Initial values for each cell become parameters, which can hold them."""
    files = {name: file for name, file in table.initial.items() if isinstance(file, Attachment)}
    parameters = table.parameters | {f"{INITIAL}{name}": file for name, file in files.items()}
    initial = table.initial | {name: f"{INITIAL}{name}" for name in files}
    return table.model_copy(update={"parameters": parameters, "initial": initial})


def _given_activity(
    table: PopulationTable, shared: Parameters, size: int | None, dt: float
) -> SpikeTrains | RatePattern | None:
    with at("offset"):
        offset = None if table.offset is None else shared.scalar(table.offset, SECOND)
        if offset is not None and not (table.spikes or table.rates):
            raise HipposimError("it shifts the times in a file of spikes or rates; give one")
    for key, read in (("spikes", spike_trains), ("rates", rate_pattern)):
        if file := getattr(table, key):
            if (table.spikes and table.rates) or "rate" in table.parameters:
                raise HipposimError(
                    "give one of spikes, rates and parameters.rate; remove an inherited one with "
                    "'= false'"
                )
            with at(f"{key}: '{file.name}'"):
                return read(file, size, dt, offset)
    return None


def _input_population(
    name: str,
    table: PopulationTable,
    shared: Parameters,
    size: int,
    given: SpikeTrains | RatePattern | None,
) -> Population:
    allowed = {"description", "type", "size", "parameters", "spikes", "rates", "offset"}
    for key in sorted(table.model_fields_set - allowed):
        if given is not None:
            raise HipposimError(f"only inputs take spikes or rates, and these cells have '{key}'")
        raise HipposimError(f"{POISSON} cells have no '{key}'; remove it, or remove the type")
    if given is not None:
        table = table.model_copy(update={"parameters": table.parameters | {"rate": "0 Hz"}})
    if "rate" not in table.parameters:
        raise HipposimError('it needs a rate, such as parameters.rate = "5 Hz"')
    parameters = own_parameters(table, shared, (), ["rate"], indices=("i",))
    with at("rate"):
        units.require_dimension(
            table.parameters["rate"], parameters.dimensions["rate"], units.HERTZ
        )
    return Population(
        name=name,
        description=table.description,
        size=size,
        parameters=parameters,
        is_input=True,
        given=given,
    )
