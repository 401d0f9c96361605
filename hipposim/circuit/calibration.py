"""The weight that gives a postsynaptic potential of a wanted size, found on the target cell."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hipposim.circuit import expressions, units
from hipposim.circuit.equations import DIFFERENTIAL, SUBEXPRESSION, is_noise
from hipposim.circuit.model import WEIGHT, Part, Projection
from hipposim.circuit.parameters import evaluate
from hipposim.errors import HipposimError

_SETTLING_S, _RESPONSE_S = 10, 1
_MAX_TRIES = 40
_TYPICAL_DRAWS = {"rand": 0.5, "randn": 0.0}

Values = dict[str, Any]


def _function(text: str) -> Callable[[Values], Any]:
    """Many times faster to call than `evaluate`. A random draw takes its median."""

    def leaf(name: str | float) -> Callable[[Values], Any]:
        if not isinstance(name, str):
            return lambda _: name
        fixed = 0.0 if is_noise(name) else units.BUILT_IN_VALUES.get(name)
        return lambda values: values.get(name, fixed)

    def apply(operation: str, *operands: Callable[[Values], Any]) -> Callable[[Values], Any]:
        if operation in _TYPICAL_DRAWS:
            return leaf(_TYPICAL_DRAWS[operation])
        function = expressions.OPERATIONS[operation]
        return lambda values: np.float64(function(*[operand(values) for operand in operands]))

    return expressions.fold(expressions.parse(text), leaf, apply)


def _typical_start(part: Part, indices: Mapping[str, float]) -> Values:
    """Parameters and initial values, with each random draw at its median."""
    values = {"t": 0.0, **part.parameters.values(indices, lambda _: _TYPICAL_DRAWS.__getitem__)}
    values |= dict.fromkeys(part.variables, 0.0)
    for name, text in part.initial.items():
        values[name] = evaluate(text, values, _TYPICAL_DRAWS.__getitem__)
    return values


def _subexpressions(part: Part) -> dict[str, Callable[[Values], Any]]:
    texts = {line.name: line.expression for line in part.equations if line.kind == SUBEXPRESSION}
    return {name: _function(text) for name, text in expressions.in_order(texts).items()}


class _Preparation:
    """One rested synapse on the middle cell of its target, with no noise and no other input."""

    def __init__(self, projection: Projection, dt: float) -> None:
        cells, self._projection = projection.target, projection
        in_volts = [name for name, unit in cells.variables.items() if unit is units.VOLT]
        in_volts.sort(
            key=lambda name: (name not in expressions.names(cells.threshold or "v"), name != "v")
        )
        self._slopes = {
            e.name: _function(e.expression) for e in cells.equations if e.kind == DIFFERENTIAL
        }
        if not in_volts or in_volts[0] not in self._slopes:
            raise HipposimError(f"'{cells.name}' has no voltage with a differential equation")
        self._voltage, self._defined = in_volts[0], _subexpressions(cells)
        self._fires = _function(
            "0"
            if expressions.names(cells.threshold or "0") & expressions.RANDOM
            else cells.threshold or "0"
        )
        start = _typical_start(cells, {"i": (cells.size - 1) / 2}) | {"dt": dt}
        course, has_fired = self._follow(start, _SETTLING_S)
        if has_fired:
            raise HipposimError(
                f"'{cells.name}' fires with no input, so it has no rest; give a {WEIGHT}"
            )
        self._rest = start | dict(zip(self._slopes, course[:, -1], strict=True))
        self._synapse = _typical_start(projection, {"i": 0, "j": 0}) | {"dt": dt}
        self._synapse |= dict.fromkeys((*projection.learns, "gain"), 1.0) | {"learning": 0.0}

    def _with_definitions(self, values: Values) -> Values:
        for name, function in self._defined.items():
            values[name] = function(values)
        return values

    def _follow(self, start: Values, seconds: float) -> tuple[np.ndarray, bool]:
        """The differential variables over time, up to the threshold if the cell reaches it."""
        from scipy.integrate import solve_ivp

        def state(y: np.ndarray) -> Values:
            return self._with_definitions(start | dict(zip(self._slopes, y, strict=True)))

        def slopes(_: float, y: np.ndarray) -> list[float]:
            values = state(y)
            return [slope(values) for slope in self._slopes.values()]

        def crossing(_: float, y: np.ndarray) -> float:
            return float(self._fires(state(y))) - 0.5

        crossing.terminal = True  # type: ignore[attr-defined]
        first = np.array([start[name] for name in self._slopes], float)
        if crossing(0, first) > 0:
            return first[:, None], True
        with np.errstate(all="ignore"):
            found = solve_ivp(
                slopes,
                (0, seconds),
                first,
                "LSODA",
                events=crossing,
                dense_output=True,
                rtol=1e-6,
                atol=1e-16,
            )
        if not found.success or not np.isfinite(found.y).all():
            raise HipposimError("the target cell's equations could not be solved; give a weight")
        times = np.append(0, np.geomspace(1e-5, 1, 600) * found.t[-1]).clip(max=found.t[-1])
        return found.sol(times), found.status == 1

    def peak(self, weight: float) -> tuple[float, bool]:
        """The largest departure of the voltage from rest, and whether the cell fired."""
        projection = self._projection
        values = self._synapse | {
            f"{n}_post": v for n, v in self._with_definitions(self._rest).items()
        }
        values[WEIGHT] = weight
        for name, text in projection.parameters.texts.items():
            if name not in (WEIGHT, "gain", "learning") and name not in expressions.names(text):
                values[name] = _function(text)(values)
        defined = _subexpressions(projection)
        for statement in projection.on_pre:
            for name, function in defined.items():
                values[name] = function(values)
            values[statement.target] = _function(statement.new_value)(values)
        after = {name: values[f"{name}_post"] for name in projection.target.variables}
        course, has_fired = self._follow(self._rest | after, _RESPONSE_S)
        change = course[list(self._slopes).index(self._voltage)] - self._rest[self._voltage]
        return float(change[abs(change).argmax()]), has_fired


def calibrated_weight(projection: Projection, size: float, dt: float) -> float:
    """In SI units. `size` is in volts, and negative for inhibition."""
    preparation = _Preparation(projection, dt)
    if not size:
        return 0.0
    weight = float(projection.parameters.values()[WEIGHT])
    for _ in range(_MAX_TRIES):
        peak, has_fired = preparation.peak(weight)
        if abs(peak - size) < 1e-4 * abs(size) and not has_fired:
            return weight
        if abs(peak) < 1e-3 * min(abs(size), 1e-5):
            raise HipposimError("a spike does not move the resting cell's voltage; give a weight")
        if peak * size < 0 and projection.parameters.dimensions[WEIGHT] is units.SIEMENS:
            raise HipposimError(
                f"this synapse {'raises' if peak > 0 else 'lowers'} the voltage; change the sign"
            )
        weight *= min(size / peak, 0.7) if has_fired else size / peak
    raise HipposimError(
        f"no weight gives {size * 1e3:g} mV. It must be short of both the threshold and the "
        "synapse's reversal potential"
    )
