"""Chosen cells: what to record from them, and what to inject into them."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hipposim.circuit import Circuit, Population, units
from hipposim.errors import HipposimError, at, unknown
from hipposim.protocol.phases import Phase, Segment, Values, find_parameter, seconds

_SELECTION = re.compile(r"\s*(\w+)(?:\.(\w+))?\s*(?:\[(.*)\])?\s*")


@dataclass(frozen=True)
class Probe:
    """A variable to record. `cells` is None for a projection's, which is taken in snapshots."""

    part: str
    variable: str
    cells: np.ndarray | None

    @property
    def key(self) -> str:
        return f"{self.part}.{self.variable}"


def parse_cells(text: str | None, size: int) -> np.ndarray:
    """Indices from ``3``, ``0,5,9`` or ``0:10``, as in Python. None means all."""
    chosen = []
    for piece in (":" if text is None else text).split(","):
        try:
            bounds = [int(bound) if bound.strip() else None for bound in piece.split(":")]
            cells = np.arange(size)[slice(*bounds) if len(bounds) > 1 else [int(piece)]]
        except (ValueError, TypeError, IndexError, OverflowError):
            cells = np.arange(0)
        if not cells.size or any(abs(b or 0) > size for b in bounds[:2]):
            raise HipposimError(
                f"cannot select the cells [{text}]; use indices from 0 to {size - 1}, "
                "as in [3], [0,5,9] or [0:10]"
            )
        chosen.append(cells)
    return np.unique(np.concatenate(chosen))


def parse_probes(circuit: Circuit, requests: str | Sequence[str]) -> list[Probe]:
    """Probes from texts such as ``ca3.v[0:5]`` and ``recurrent.w``."""
    probes: dict[str, Probe] = {}
    for request in requests if isinstance(requests, list | tuple) else [requests]:
        with at(f"record '{request}'"):
            parts = _SELECTION.fullmatch(str(request))
            if parts is None or parts[2] is None:
                raise HipposimError("write POPULATION.VARIABLE[CELLS] or PROJECTION.VARIABLE")
            part, variable, key = circuit.part(parts[1]), parts[2], f"{parts[1]}.{parts[2]}"
            if variable not in part.recordable and any(e.name == variable for e in part.equations):
                raise HipposimError(
                    "subexpressions and event-driven variables cannot "
                    "be recorded; record the cell's variables instead"
                )
            if variable not in part.recordable:
                raise unknown("variable to record", variable, part.recordable)
            cells = None
            if isinstance(part, Population):
                cells = parse_cells(parts[3], part.size)
                if key in probes:
                    cells = np.union1d(cells, np.asarray(probes[key].cells))
            elif parts[3] is not None:
                raise HipposimError("a snapshot holds all synapses; leave out the brackets")
            probes[key] = Probe(part.name, variable, cells)
    return list(probes.values())


@dataclass(frozen=True)
class CurrentStep:
    """Add `amplitude` to a parameter of chosen cells, from `start` to `stop`.

    `target` is such as ``"ca3[0:5]"``. The parameter is ``i_inject`` unless another is named,
    as in ``"ca3.context[7]"``. Without `stop`, the step lasts to the end.
    """

    target: str
    amplitude: object
    start: object = "0 ms"
    stop: object = None

    def __str__(self) -> str:
        """As `parse` reads it."""
        given = (value for value in (self.amplitude, self.start, self.stop) if value is not None)
        return (
            f"{self.target}={','.join(str(v) if np.ndim(v) else units.normalise(v) for v in given)}"  # type: ignore[arg-type]
        )

    @classmethod
    def parse(cls, text: str) -> "CurrentStep":
        """From ``ca3[0:5]=200pA,100ms,600ms``; the two times are optional."""
        target, _, values = text.partition("=")
        if not values or values.count(",") > 2:
            raise HipposimError(
                f"inject '{text}': write CELLS=AMPLITUDE,START,STOP, as in ca3[0]=200pA,100ms,600ms"
            )
        return cls(target, *values.split(","))


def with_current_steps(
    circuit: Circuit,
    defaults: Values,
    phases: Sequence[Phase],
    segments: Sequence[Segment],
    currents: Sequence[CurrentStep],
) -> list[Phase]:
    """Cut `phases` where currents start and stop, and add the currents to them."""
    ends = [segment.stop - segments[0].start for segment in segments]
    pulses = [_pulse(circuit, current, ends[-1]) for current in currents]
    edges = sorted({0, *ends, *(edge for *_, span in pulses for edge in (span.start, span.stop))})
    pieces = []
    for start, stop in pairwise(edges):
        number = bisect_right(ends, start)
        values, changes = dict(phases[number].set), segments[number].changes
        for part, parameter, added, span in pulses:
            if int(start) in span:
                key, dimension = f"{part.name}.{parameter}", part.parameters.dimensions[parameter]
                in_phase = {**defaults[part.name], **changes.get(part.name, {})}
                default = units.with_unit(in_phase[parameter], dimension)
                before = units.to_si(values.get(key, default), dimension)
                values[key] = units.with_unit(before + added, dimension)
        pieces.append(Phase(units.with_unit((stop - start) * circuit.dt, units.SECOND), values))
    return pieces


def _pulse(
    circuit: Circuit, current: CurrentStep, steps: int
) -> tuple[Population, str, np.ndarray, range]:
    with at(f"inject '{current.target}'"):
        parts = _SELECTION.fullmatch(current.target)
        if parts is None or parts[1] not in circuit.populations:
            raise unknown("population", parts[1] if parts else current.target, circuit.populations)
        cells, parameter = circuit.populations[parts[1]], parts[2] or "i_inject"
        if parts[2] is None and parameter not in cells.parameters.texts:
            raise HipposimError(
                f"these cells have no parameter i_inject. Add one to their equation, or name "
                f"another, as in {cells.name}.PARAMETER[CELLS]: {', '.join(cells.parameters.texts)}"
            )
        find_parameter(circuit, f"{cells.name}.{parameter}")
        added = np.zeros(cells.size)
        amplitude = units.to_si(current.amplitude, cells.parameters.dimensions[parameter])
        added[parse_cells(parts[3], cells.size)] = amplitude
        start = int(units.nearest_step(seconds(current.start, "start"), circuit.dt))
        stop = steps
        if current.stop is not None:
            stop = int(units.nearest_step(seconds(current.stop, "stop"), circuit.dt))
        if not 0 <= start < min(stop, steps):
            raise HipposimError(
                f"it must start before it stops, and within the run's {steps * circuit.dt:g} s"
            )
        return cells, parameter, added, range(start, min(stop, steps))
