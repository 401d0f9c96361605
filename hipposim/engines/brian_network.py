"""A circuit as ordinary Brian2 objects."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hipposim import wiring
from hipposim.circuit import Circuit, Model, Part, Population, Projection, load_model, units
from hipposim.circuit.brian import brian2
from hipposim.circuit.equations import (
    EVENT_DRIVEN,
    SUBEXPRESSION,
    VARIABLE,
    Equation,
    decay_step,
    to_brian,
    update_step,
)
from hipposim.circuit.expressions import Statement, rename
from hipposim.circuit.given_activity import RatePattern, SpikeTrains
from hipposim.circuit.units import Numbers
from hipposim.engines.base import Simulator
from hipposim.errors import at
from hipposim.protocol import Segment
from hipposim.results.spikes import Spikes


@dataclass(frozen=True)
class Brian2Circuit:
    """Add your own objects to `network`, then call ``network.run(duration)``."""

    network: Any
    groups: dict[str, Any]
    synapses: dict[str, Any]
    clock: Any


def to_brian2(
    model: Model | Simulator, *, set: Mapping[str, object] | None = None, seed: int = 0
) -> Brian2Circuit:
    """Build a circuit in Brian2, with the wiring and initial state that `seed` gives any engine.

    Inputs are ``PoissonGroup`` or ``SpikeGeneratorGroup`` objects. A parameter that differs between
    cells is a variable of its group; the others are in each object's ``namespace``. A simulator
    gives its own wiring, and what it has learned.
    """
    circuit = load_model(model.learned_circuit() if isinstance(model, Simulator) else model, set)
    builder = NetworkBuilder(circuit, seed, [], np.float64)
    return builder.build({}, lambda name: wiring.edges(circuit.projections[name], seed))


class NetworkBuilder:
    """Parameters that a protocol changes become variables, set from tables as each phase starts."""

    def __init__(
        self, circuit: Circuit, seed: int, segments: Sequence[Segment], dtype: Any
    ) -> None:
        self._circuit, self._seed, self._segments, self._dtype = circuit, seed, segments, dtype
        self._clock = brian2.Clock(circuit.dt * brian2.second, name="step_clock")
        self._bin_steps = math.gcd(*(segment.stop for segment in segments))

    def build(
        self, inputs: Mapping[str, Spikes], edges: Callable[[str], wiring.Edges]
    ) -> Brian2Circuit:
        groups, synapses = {}, {}
        for name, cells in self._circuit.populations.items():
            with at(name):
                groups[name] = (
                    self._input(cells, inputs.get(name)) if cells.is_input else self._group(cells)
                )
        for order, (name, projection) in enumerate(self._circuit.projections.items()):
            if len(edges(name).sources):
                with at(name):
                    synapses[name] = self._synapses(projection, groups, edges(name), order)
        network = brian2.Network(*groups.values(), *synapses.values())
        return Brian2Circuit(network, groups, synapses, self._clock)

    def _input(self, cells: Population, spikes: Spikes | None) -> Any:
        common = {"clock": self._clock, "name": f"cells_{cells.name}"}
        if spikes is None and isinstance(cells.given, RatePattern):
            starts, rates = cells.given
            bin_steps = math.gcd(*starts) or 1
            rows = np.repeat(np.arange(len(starts)), np.append(np.diff(starts) // bin_steps, 1))
            namespace = {
                "row_at": brian2.TimedArray(
                    (rows + 0.5) * brian2.second, bin_steps * self._clock.dt
                ),
                "rate_in": brian2.TimedArray(rates * brian2.Hz, brian2.second),
            }
            text = f"rate_in(row_at(t), {'i' if rates.shape[1] > 1 else 0})"
            return brian2.PoissonGroup(cells.size, text, namespace=namespace, **common)
        if spikes is None and isinstance(cells.given, SpikeTrains):
            spikes = Spikes(*cells.given)
        if spikes is None:
            return brian2.PoissonGroup(
                cells.size, cells.values(self._seed)["rate"] * brian2.Hz, **common
            )
        times = spikes.steps * self._clock.dt
        return brian2.SpikeGeneratorGroup(cells.size, spikes.cells, times, sorted=True, **common)

    def _group(self, cells: Population) -> Any:
        update_step(cells.equations, cells.method)  # for its clear error
        values, changing = cells.values(self._seed), self._changing(cells)
        stored = [p for p in cells.parameters.texts if np.ndim(values[p]) or p in changing]
        dimensions = cells.parameters.dimensions
        extra = [
            Equation(p, VARIABLE, dimensions[p], flags=() if p in changing else ("constant",))
            for p in stored
        ]
        group = brian2.NeuronGroup(
            cells.size,
            to_brian([*cells.equations, *extra]),
            method=cells.method,
            threshold=cells.threshold,
            reset=_code(cells.reset, cells) or None,
            refractory=cells.refractory or False,
            clock=self._clock,
            dtype=self._dtype,
            namespace=_namespace(cells, values, stored),
            name=f"cells_{cells.name}",
        )
        initial = cells.initial_state(self._seed) | {p: values[p] for p in stored}
        group.set_states(initial, units=False)
        self._follow_protocol(group, cells, values, {p: p for p in changing}, cells.size)
        return group

    def _synapses(
        self, projection: Projection, groups: Mapping[str, Any], edges: wiring.Edges, order: int
    ) -> Any:
        decay_step(projection.equations)  # for its clear error
        source, target = groups[projection.source.name], groups[projection.target.name]
        values, changing = projection.values(self._seed), self._changing(projection)
        # Brian2 would look for such a name in the cells before it looked in the namespace.
        taken = {"delay", *source.variables, *target.variables}
        names = {
            p: f"{p}_value" if p in taken or p.endswith(("_pre", "_post")) else p
            for p in projection.parameters.texts
        }
        equations = [
            replace(e, expression=rename(e.expression, names)) for e in projection.equations
        ]
        dimensions = projection.parameters.dimensions
        equations += [
            Equation(names[p], VARIABLE, dimensions[p], flags=("shared",)) for p in changing
        ]
        namespace = _namespace(projection, values, changing)
        synapses = brian2.Synapses(
            source,
            target,
            to_brian(equations),
            method=projection.method,
            on_pre=rename(_code(projection.on_pre, projection), names) or None,
            on_post=rename(_code(projection.on_post, projection), names) or None,
            delay=projection.delay_steps * self._clock.dt if projection.on_pre else None,
            clock=self._clock,
            dtype=self._dtype,
            namespace={names[p]: value for p, value in namespace.items()},
            name=f"synapses_{projection.name}",
        )
        if projection.on_pre:
            synapses.pre.order = order - len(self._circuit.projections)
        if projection.on_post:
            synapses.post.order = order + 1
        synapses.connect(i=edges.sources, j=edges.targets)
        initial: dict[str, Any] = projection.initial_state(self._seed, *edges, projection.variables)
        if any(EVENT_DRIVEN in line.flags for line in equations):
            initial["lastupdate"] = -self._circuit.dt  # cells, too, integrate once before step 0
        synapses.set_states(initial, units=False)
        self._follow_protocol(synapses, projection, values, {p: names[p] for p in changing}, None)
        return synapses

    def _changing(self, part: Part) -> list[str]:
        return sorted({p for segment in self._segments for p in segment.changes.get(part.name, ())})

    def _follow_protocol(
        self,
        group: Any,
        part: Part,
        defaults: Mapping[str, Numbers],
        variables: Mapping[str, str],
        size: int | None,
    ) -> None:
        if not variables:
            return
        interval = self._bin_steps * self._clock.dt
        bins = [(segment.stop - segment.start) // self._bin_steps for segment in self._segments]
        rows = np.repeat(np.arange(len(bins)) + 0.5, bins)
        group.namespace["phase_at"] = brian2.TimedArray(rows * brian2.second, dt=interval)
        lines = []
        for parameter, variable in variables.items():
            table = np.array(
                [
                    np.full(
                        size or (), s.changes.get(part.name, {}).get(parameter, defaults[parameter])
                    )
                    for s in self._segments
                ]
            )
            values = units.with_unit(table, part.parameters.dimensions[parameter])
            group.namespace[f"{variable}_table"] = brian2.TimedArray(values, dt=brian2.second)
            lines.append(f"{variable} = {variable}_table(phase_at(t){', i' if size else ''})")
        group.run_regularly("\n".join(lines), dt=interval, order=-10, name=f"{group.name}_phases")


def _code(statements: Iterable[Statement], part: Part) -> str:
    """Subexpressions are written out, as Brian2 may reuse one after its inputs have changed."""
    inlined = {
        line.name: f"({line.expression})"
        for line in part.equations
        if line.kind == SUBEXPRESSION and not line.flags
    }
    code = "\n".join(map(str, statements))
    for _ in inlined:
        code = rename(code, inlined)
    return code


def _namespace(part: Part, values: Mapping[str, Numbers], stored: Sequence[str]) -> dict[str, Any]:
    return {
        name: units.with_unit(values[name], part.parameters.dimensions[name])
        for name in part.parameters.texts
        if name not in stored
    }
