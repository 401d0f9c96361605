"""The values of one varied key: from lists and ranges, to labels, coordinates and identities."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np

from hipposim.circuit import units
from hipposim.circuit.brian import brian2
from hipposim.circuit.distributions import split_at_commas
from hipposim.errors import HipposimError, at

MAX_RUNS = 1_000_000

_SPACED = re.compile(r"(?:np\.)?(linspace|geomspace|logspace)\((.*)\)")
_RANGES = "write START:STOP:STEP, linspace(FIRST, LAST, COUNT) or geomspace(FIRST, LAST, COUNT)"


@dataclass(frozen=True)
class Axis:
    """`labels` are numbers if all are, and otherwise text. `values` go to the runs."""

    key: str
    labels: list[Any]
    values: list[Any]
    identities: list[str]  # the same for 1 and 1.0, for 10ms and 0.01 s, and for equal files

    def request(self) -> Any:
        is_plain = all(a is b for a, b in zip(self.labels, self.values, strict=True))
        return (
            self.labels if is_plain else dict(zip(map(str, self.labels), self.values, strict=True))
        )

    @cached_property
    def coordinate(self) -> Any:
        """Values that share a dimension become numbers, in the smallest of their units."""
        found = [_in_si(str(label)) for label in self.labels]
        dimensions = {each and each[1] for each in found}
        if len(dimensions) > 1 or dimensions <= {None, units.DIMENSIONLESS}:
            return self.labels
        numbers = np.array([each[0] for each in found if each])
        typed = {each[1] for each in map(units.parse_quantity, self.labels) if each}
        size, unit = min((si[0], unit) for unit in typed if (si := units.parse_unit(unit)))
        return self.key, [float(f"{n:.12g}") for n in numbers / size], {"units": unit}


def listed(key: str, given: Any) -> dict[Any, Any]:
    """Values by label, from a list, a mapping, or text such as ``0,0.5,1`` or ``0:2:0.25``."""
    with at(f"vary {key}"):
        if isinstance(given, str):
            pieces, rest = split_at_commas(given)
            pieces[-1] += rest
            given = [value for piece in pieces for value in _expanded(piece.strip())]
        if not np.iterable(given):
            raise HipposimError(f"{given!r}: give a list of values")
        items = list(islice(given, MAX_RUNS + 1))
        if len(items) > MAX_RUNS:
            raise HipposimError(f"it has over {MAX_RUNS:,} values; split it")
        labels: list[Any] = [_as_text(item) for item in items]
        is_code = any(re.match(r"0\d", text) for text in labels)  # such as the pattern 011
        for kind in () if is_code else (int, float):
            try:
                labels = [kind(text) for text in labels]
                break
            except ValueError:
                continue
        if not labels or "" in labels or len(labels) != len({*labels}):
            raise HipposimError(f"{labels!s:.200}: give at least one value, each once, none empty")
        values = given.values() if isinstance(given, Mapping) else labels
        return dict(zip(labels, values, strict=True))


def resolved_axis(
    key: str, given: Mapping[Any, Any], resolve: Callable[[Any], tuple[Any, Any]]
) -> Axis:
    """`resolve` gives a value as the runs get it, and as it is understood."""
    values, meanings = zip(*map(resolve, given.values()), strict=True)
    first_label: dict[str, Any] = {}
    for label, meaning in zip(given, meanings, strict=True):
        if (other := first_label.setdefault(_identity(meaning), label)) != label:
            raise HipposimError(f"vary {key}: '{other}' and '{label}' are the same; give each once")
    return Axis(key, list(given), list(values), list(first_label))


def _identity(value: object) -> str:
    text = str(value)
    if isinstance(value, int) or re.fullmatch(r"0\d+|\d{13,}", text):
        return text
    if found := _in_si(text):
        if found[1] is units.DIMENSIONLESS:
            return repr(found[0]).removesuffix(".0")
        return f"{found[0]:.14g} {_unit_name(found[1])}"
    return text if len(text) <= 100 else hashlib.sha256(text.encode()).hexdigest()


_unit_name = cache(units.unit_name)


def _in_si(text: str) -> tuple[float, units.Dimension] | None:
    number, unit = units.parse_quantity(text) or (0, "?")
    found = units.parse_unit(unit or "1")
    return found and (number * found[0], found[1])


def _as_text(value: object) -> str:
    if np.ndim(value) or hasattr(value, "keys"):  # type: ignore[arg-type]
        raise HipposimError("give each array a name, as in {'weak': array, 'strong': other}")
    if isinstance(value, brian2.Quantity):
        unit = value.get_best_unit()
        return f"{float(value / unit):.12g}*{unit if str(unit).isalpha() else repr(unit)}"
    return str(value).strip()


def _expanded(text: str) -> list[str]:
    """A range includes both of its ends. Other text is one value."""
    spaced = _SPACED.fullmatch(text)
    parts = spaced[2].split(",") if spaced else text.split(":")
    quantities = [units.parse_quantity(part) for part in parts]
    if not spaced and (len(parts) == 1 or not any(quantities)):
        return [text]
    if (
        None in quantities
        or len(parts) not in (2, 3)
        or (spaced and (len(parts) != 3 or spaced[1] == "logspace"))
    ):
        raise HipposimError(f"cannot read '{text}'; {_RANGES}")
    typed = [each for each in quantities if each]
    unit, numbers = _in_one_unit(text, typed[:2] if spaced else typed)
    if spaced:
        count, count_unit = typed[2]
        if count_unit or count != int(min(count, 1e9)) or not 2 <= count <= MAX_RUNS:
            raise HipposimError(
                f"'{text}': the count must be a whole number from 2 to {MAX_RUNS:,}"
            )
        if spaced[1] == "geomspace" and not numbers[0] * numbers[1] > 0:
            raise HipposimError(f"'{text}': both ends must have one sign, and neither be 0")
        values = getattr(np, spaced[1])(numbers[0], numbers[1], int(count))
    else:
        values = _stepped(text, unit, *numbers)
    noise = 0 if spaced and spaced[1] == "geomspace" else 1e-12 * abs(values).max()
    return [f"{value if abs(value) > noise else 0:.12g}{unit}" for value in values]


def _in_one_unit(text: str, typed: list[tuple[float, str]]) -> tuple[str, list[float]]:
    unit = next((unit for _, unit in typed if unit), "")
    sizes = [
        units.parse_unit((own if number else unit) or "1") for number, own in [(1, unit), *typed]
    ]
    found = [each for each in sizes if each]
    if any(dimension is not found[0][1] for _, dimension in found):
        raise HipposimError(f"'{text}': give each number a unit of the same kind")
    numbers = [n * size / found[0][0] for (n, _), (size, _) in zip(typed, found[1:], strict=True)]
    if not all(abs(number) < 1e100 for number in numbers):
        raise HipposimError(f"'{text}': its numbers are too large")
    return unit, numbers


def _stepped(
    text: str, unit: str, start: float, stop: float, step: float | None = None
) -> np.ndarray:
    if step is None and (unit or start % 1 or stop % 1):
        raise HipposimError(f"'{text}' needs a step; {_RANGES}")
    step = 1 if step is None else step
    steps = (stop - start) / step if step else 0
    if not 1 - 1e-9 <= steps < MAX_RUNS:
        raise HipposimError(
            f"'{text}': the step must lead from start to stop, in under {MAX_RUNS:,} steps; "
            f"{_RANGES}"
        )
    return start + step * np.arange(math.floor(steps + 1e-9) + 1)
