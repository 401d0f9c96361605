"""The keys that set how much a spike does: ``epsp``, ``release_probability`` and ``size_cv``."""

import math
from collections.abc import Mapping

from hipposim.circuit import documents, expressions, units
from hipposim.circuit.calibration import calibrated_weight
from hipposim.circuit.model import SIZE, WEIGHT, Population, Projection
from hipposim.circuit.parameters import Parameters
from hipposim.circuit.projections import check_projection
from hipposim.circuit.schema import ProjectionTable
from hipposim.errors import HipposimError, at

RELEASED = "is_released"

_WEIGHT_UNITS = ("nS", "pA", "mV", "1")
_MAX_REMEMBERED = 1000
_weights: dict[str, float] = {}


def sized_projection(
    name: str,
    table: ProjectionTable,
    shared: Parameters,
    populations: Mapping[str, Population],
    dt: float,
) -> Projection:
    def check(each: ProjectionTable) -> Projection:
        return check_projection(name, each, shared, populations, dt)

    if table.epsp is not None:
        if WEIGHT in table.parameters:
            raise HipposimError(
                f"give epsp or {WEIGHT}, not both; remove an inherited one with '= false'"
            )
        if WEIGHT not in documents.words(table.model_dump()):
            raise HipposimError(f"epsp sets the parameter '{WEIGHT}'; use that in on_pre")
        with at("epsp"):
            size = shared.scalar(table.epsp, units.VOLT)
        failures = []
        for unit in _WEIGHT_UNITS:
            try:
                trial = check(_with_weight(table, f"0.01*{unit}"))
                break
            except HipposimError as error:
                failures.append(error)
        else:
            raise failures[0]
        with at("epsp"):
            weight = _remembered(trial, size, dt) / float(units.evaluate(unit))
        table = _with_weight(table, f"{weight:.6g}*{unit}")
    plain = check(table)
    sizes = plain.listed and plain.listed.sizes
    if sizes and sizes.dimension is not units.DIMENSIONLESS and WEIGHT in table.parameters:
        raise HipposimError(
            f"the weights in its edges have a unit, so they take the place of {WEIGHT} and epsp. "
            "Remove those (an inherited one with '= false'), and scale with gain"
        )
    is_uniform = table.release_probability is None and table.size_cv is None and not sizes
    return plain if is_uniform else check(_with_variation(table, plain, shared))


def _with_weight(table: ProjectionTable, text: str) -> ProjectionTable:
    return table.model_copy(update={"parameters": {**table.parameters, WEIGHT: text}})


def _remembered(trial: Projection, size: float, dt: float) -> float:
    """A sweep loads its model many times."""
    key = repr(
        (
            trial.target,
            trial.parameters,
            trial.equations,
            trial.initial,
            trial.on_pre,
            trial.learns,
            size,
            dt,
        )
    )
    if key not in _weights:
        if len(_weights) > _MAX_REMEMBERED:
            _weights.clear()
        _weights[key] = calibrated_weight(trial, size, dt)
    return _weights[key]


def _with_variation(
    table: ProjectionTable, plain: Projection, shared: Parameters
) -> ProjectionTable:
    """Write failures and sizes into the synapse's own code, so that every engine runs them."""
    if not plain.on_pre or not plain.only_adds:
        raise HipposimError(
            "release_probability, size_cv and weights in edges need an on_pre that changes its "
            "target by += or -="
        )
    equations, initial, parameters, lines, factor = (
        table.equations,
        table.initial,
        table.parameters,
        [],
        "",
    )
    if table.release_probability is not None:
        with at("release_probability"):
            if table.release_probability is False:
                raise HipposimError("there is none to remove; leave it out")
            chance = shared.scalar(table.release_probability, units.DIMENSIONLESS)
            if not 0 <= chance <= 1:
                raise HipposimError(f"{chance:g} is outside 0 to 1")
        parameters = {**parameters, "release_probability": chance}
        lines, factor = [f"{RELEASED} = int(rand() < release_probability)"], f"{RELEASED}*"
    if table.size_cv is not None or (plain.listed and plain.listed.sizes):
        with at("size_cv"):
            cv = shared.scalar(table.size_cv or 0, units.DIMENSIONLESS)
            if not 0 <= cv <= 10:
                raise HipposimError(f"{cv:g} is outside 0 to 10")
        variance = math.log1p(cv**2)
        equations, factor = f"{equations}\n{SIZE} : 1 (constant)", f"{factor}{SIZE}*"
        initial = {**initial, SIZE: f"exp({math.sqrt(variance)}*randn() - {variance / 2})"}
    on_target = {f"{name}{end}" for name in plain.target.variables for end in ("", "_post")}
    for line in expressions.parse_statements(table.on_pre):
        is_effect = line.target in on_target
        lines.append(
            f"{line.target} {line.operator}= {factor}({line.expression})"
            if is_effect
            else str(line)
        )
    changes = {"equations": equations, "initial": initial, "parameters": parameters}
    return table.model_copy(update=changes | {"on_pre": "\n".join(lines)})
