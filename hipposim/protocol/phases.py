"""Phases, and their translation into whole steps and SI values."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from hipposim.circuit import Circuit, Population, Projection, expressions, units
from hipposim.circuit.loading import unknown_key
from hipposim.circuit.parameters import evaluate, random_draws
from hipposim.circuit.projections import check_switch
from hipposim.circuit.units import Numbers
from hipposim.errors import HipposimError, at

MAX_STEPS = 2**30

Values = Mapping[str, Mapping[str, Numbers]]  # by part, then by parameter


@dataclass(frozen=True)
class Phase:
    """A stretch of time in which some parameters differ from the model's.

    Parameters
    ----------
    duration
        Such as ``"400 ms"``, or a Brian2 quantity.
    set
        Values by ``"part.parameter"``, for this phase only. A population's parameter may be an
        array with a value for each cell. Every projection has ``gain`` and ``learning``.
    """

    duration: object
    set: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Segment:
    """A phase as an engine runs it: from step `start` up to step `stop`."""

    start: int
    stop: int
    changes: Values


def seconds(value: object, key: str) -> float:
    with at(key):
        return float(units.to_si(value, units.SECOND))


def schedule(
    circuit: Circuit, seed: int, defaults: Values, phases: Sequence[Phase], start: int
) -> list[Segment]:
    """Check phases against a circuit. Their edges fall on the nearest step."""
    if not phases:
        raise HipposimError("there is nothing to run; give a duration or at least one Phase")
    segments, elapsed = [], start * circuit.dt
    for phase in phases:
        duration = seconds(phase.duration, "duration")
        elapsed += duration
        if duration < circuit.dt * (1 - 1e-9) or elapsed > MAX_STEPS * circuit.dt:
            raise HipposimError(
                f"duration: '{phase.duration}' is outside one step ({circuit.dt * 1e3:g} ms) to "
                f"{MAX_STEPS * circuit.dt:,.0f} s in all"
            )
        changes: dict[str, dict[str, Numbers]] = {}
        for key, value in phase.set.items():
            part, parameter = find_parameter(circuit, key)
            with at(key):
                changes.setdefault(part.name, {})[parameter] = _value(part, parameter, value)
        for name, changed in changes.items():
            _refuse_fixed(name, circuit.part(name).start_parameters & changed.keys())
            _update_dependants(circuit.part(name), seed, defaults[name], changed)
            if name in circuit.projections:
                _refuse_fixed(
                    name, circuit.projections[name].structural_parameters & changed.keys()
                )
                for key, number in changed.items():
                    with at(f"{name}.{key}"):
                        check_switch(key, float(number), circuit.projections[name].only_adds)
        segments.append(Segment(start, int(units.nearest_step(elapsed, circuit.dt)), changes))
        start = segments[-1].stop
    return segments


def find_parameter(circuit: Circuit, key: str) -> tuple[Population | Projection, str]:
    name, _, parameter = key.partition(".")
    part = circuit.parts.get(name)
    if part is None or parameter not in part.parameters.texts:
        keys = [f"{n}.{p}" for n, other in circuit.parts.items() for p in other.parameters.texts]
        raise unknown_key(key, keys)
    return part, parameter


def _value(part: Population | Projection, parameter: str, value: object) -> Numbers:
    numbers = units.to_si(value, part.parameters.dimensions[parameter])
    if isinstance(part, Population):
        if np.shape(numbers) not in ((), (part.size,)):
            raise HipposimError(f"its shape is {np.shape(numbers)}; give 1 or {part.size} values")
    elif np.ndim(numbers):
        raise HipposimError("a projection's parameter takes one value, not an array")
    return numbers


def _refuse_fixed(part: str, parameters: Set[str]) -> None:
    for name in sorted(parameters):
        raise HipposimError(
            f"{part}.{name} cannot change between phases, as it sets an initial value, the "
            "wiring, the delay or an event-driven decay; set it for the whole model"
        )


def _update_dependants(
    part: Population | Projection,
    seed: int,
    defaults: Mapping[str, Numbers],
    changed: dict[str, Numbers],
) -> None:
    for name, text in part.parameters.texts.items():
        if name not in changed and not expressions.names(text).isdisjoint(changed):
            size = part.size if isinstance(part, Population) else 0
            draw = random_draws(part.built_by(seed), part.name, size)(name) if size else None
            with at(f"{part.name}.{name}"):
                shadowed = {k: v for k, v in part.parameters.outer.items() if k == name}
                changed[name] = evaluate(text, {**defaults, **changed, **shadowed}, draw)
