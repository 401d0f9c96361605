"""Values as people type them, and their physical dimensions. Inside hipposim, all is SI."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from hipposim.circuit import distributions, expressions
from hipposim.circuit.brian import brian2
from hipposim.errors import HipposimError, unknown

Dimension = Any  # Brian2's; equal dimensions are the same object
Numbers = float | np.ndarray

_fundamental = brian2.units.fundamentalunits
_namespace = brian2.core.namespace
DIMENSIONLESS: Dimension = _fundamental.DIMENSIONLESS
SECOND: Dimension = brian2.second.dim
HERTZ: Dimension = brian2.Hz.dim
VOLT: Dimension = brian2.volt.dim
AMP: Dimension = brian2.amp.dim
SIEMENS: Dimension = brian2.siemens.dim

_BUILT_IN = {**_namespace.DEFAULT_UNITS, "pi": np.pi, "e": np.e, "inf": np.inf}
BUILT_IN_VALUES = {name: float(value) for name, value in _BUILT_IN.items()}
_ALIASES = {
    "s": "second", "sec": "second", "seconds": "second", "msec": "ms", "V": "volt", "A": "amp",
    "S": "siemens", "F": "farad", "hz": "Hz", "pS": "psiemens", "Ohm": "ohm", "MOhm": "Mohm",
    "GOhm": "Gohm",
}  # fmt: skip
FAMILIAR = ("ms", "second", "mV", "nS", "pF", "pA", "Hz", "Mohm", "us", "volt", "nA", "uS", "nF")
_NUMBER_AND_UNIT = re.compile(
    r"(?<![\w.])((?>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))\s*"
    r"(?!(?:and|or)\b)([A-Za-z]\w*(?:\s*\*\*\s*-?\d+)?)"
)
_QUANTITY = re.compile(r"([-+−]?(?>\d+\.?\d*|\.\d+)(?>[eE][-+]?\d+)?)\s*\*?\s*([^\W\d]\w*)?")
_TYPOGRAPHY = str.maketrans({"µ": "u", "μ": "u", "Ω": "ohm", "−": "-", "^": "**"})


def normalise(value: object, taken: Collection[str] = ()) -> str:
    """Turn ``10 ms``, ``10ms``, ``0.01 s``, a number or a Brian2 quantity into an expression."""
    if isinstance(value, brian2.Quantity) and value.ndim == 0:
        value = f"{float(value)!r}*({_fundamental.get_unit(value.dim)!r})"
    text = str(int(value) if isinstance(value, bool | np.bool_) else value).translate(_TYPOGRAPHY)
    expressions.require_short(text)
    text = _NUMBER_AND_UNIT.sub(r"(\1*\2)", distributions.written_out(text))
    aliases = {alias: unit for alias, unit in _ALIASES.items() if alias not in taken}
    return expressions.canonical(expressions.rename(text, aliases))


@lru_cache(maxsize=256)
def parse_unit(text: str) -> tuple[float, Dimension] | None:
    """A unit's size in SI and its dimension. None if it is no unit."""
    try:
        expression = normalise(text)
        dimension = dimension_of(expression, {})
        is_unit = dimension is not DIMENSIONLESS or expression == "1"
        return (float(evaluate(expression)), dimension) if is_unit else None
    except HipposimError:
        return None


def parse_quantity(text: str) -> tuple[float, str] | None:
    """A number and the name of its unit, if any. None for other text."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or parse_unit(match[2] or "1") is None:
        return None
    return float(match[1].replace("−", "-")), match[2] or ""


def nearest_step(time_s: Numbers, dt: float) -> np.ndarray:
    """A half rounds up, whatever the error of the division."""
    return np.floor(np.asarray(time_s) / dt + 0.5 + 1e-6).astype(np.int64)


def unit_name(dimension: Dimension) -> str:
    if dimension is DIMENSIONLESS:
        return "1"
    name = repr(_fundamental.get_unit(dimension))
    rate_of = repr(_fundamental.get_unit(dimension * SECOND))
    return f"{rate_of}/second" if rate_of.isalpha() and not name.isalpha() else name


def with_unit(value: Numbers, dimension: Dimension) -> Any:
    return brian2.Quantity(value, dim=dimension)


def dimension_of(text: str, known: Mapping[str, Dimension]) -> Dimension:
    """The dimension of an expression, by Brian2's rules."""
    variables = dict(brian2.core.functions.DEFAULT_FUNCTIONS)
    for name in sorted(expressions.names(text) - expressions.RANDOM):
        if name in known:
            variables[name] = brian2.core.variables.Variable(name, dimensions=known[name])
        elif name in _BUILT_IN:
            dimension = brian2.get_dimensions(_BUILT_IN[name])
            variables[name] = brian2.core.variables.Constant(name, BUILT_IN_VALUES[name], dimension)
        else:
            raise unknown("name or unit", name, [*known, *FAMILIAR])
    try:
        return brian2.parsing.expressions.parse_expression_dimensions(text, variables)
    except (brian2.DimensionMismatchError, SyntaxError, TypeError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise HipposimError(f"the units in '{text}' do not fit. {reason}") from None


def require_dimension(what: object, found: Dimension, wanted: Dimension) -> None:
    if found is wanted:
        return
    has = "has no unit" if found is DIMENSIONLESS else f"is in {unit_name(found)}"
    if wanted is DIMENSIONLESS:
        raise HipposimError(f"'{what}' {has}, but must be a plain number")
    example = next((f", such as {u}" for u in FAMILIAR if _BUILT_IN[u].dim is wanted), "")
    raise HipposimError(f"'{what}' {has}, but needs a unit of {unit_name(wanted)}{example}")


def require_fit(
    text: str, known: Mapping[str, Dimension], wanted: Dimension, parameters: Collection[str]
) -> None:
    """Check an expression. If another unit for one of `parameters` would mend it, say so."""
    try:
        require_dimension(text, dimension_of(text, known), wanted)
    except HipposimError as error:
        candidates = {DIMENSIONLESS: "no unit"}
        candidates |= {_BUILT_IN[u].dim: f"a unit such as {u}" for u in reversed(FAMILIAR)}
        fixes = []
        for name in sorted(expressions.names(text).intersection(parameters)):
            for dimension, unit in candidates.items():
                with suppress(HipposimError):
                    if dimension_of(text, {**known, name: dimension}) is wanted:
                        fixes.append(f"'{name}' {unit}")
        advice = f" To mend it, give {', or '.join(fixes)}." if fixes else ""
        raise HipposimError(f"{str(error).rstrip('.')}.{advice}") from None


def evaluate(
    text: str,
    lookup: Callable[[str], Numbers] = BUILT_IN_VALUES.__getitem__,
    draw: Callable[[str], Numbers] | None = None,
) -> Numbers:
    """The SI value of an expression. `draw` supplies ``rand()`` and ``randn()``."""

    def apply(operation: str, *operands: Numbers) -> Numbers:
        if operation not in expressions.RANDOM:
            return expressions.calculate(operation, *operands)
        if draw is None:
            raise HipposimError(f"'{text}' must be one fixed value, so it cannot use {operation}()")
        return draw(operation)

    value = expressions.fold(
        expressions.parse(text), lambda leaf: lookup(leaf) if isinstance(leaf, str) else leaf, apply
    )
    if not np.isfinite(value).all():
        raise HipposimError(f"'{text}' is not finite; look for a division by zero")
    return value


def to_si(value: object, dimension: Dimension) -> Numbers:
    """Convert text with a unit, a Brian2 quantity or plain numbers, and check the dimension."""
    if isinstance(value, str):
        text = normalise(value)
        require_dimension(value, dimension_of(text, {}), dimension)
        return evaluate(text)
    try:
        numbers = np.array(value, dtype=float)
        if isinstance(value, list | tuple):
            value = brian2.Quantity(value)
    except (TypeError, ValueError, brian2.DimensionMismatchError):
        raise HipposimError(f"{value!r} is not a number, an array or a quantity") from None
    shown = "the array" if numbers.ndim else value
    require_dimension(shown, getattr(value, "dim", DIMENSIONLESS), dimension)
    if not np.isfinite(numbers).all():
        raise HipposimError(f"'{shown}' must be finite")
    return numbers if numbers.ndim else float(numbers)
