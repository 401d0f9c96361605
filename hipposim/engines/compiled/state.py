"""Everything that changes as a circuit runs, in a form that does not depend on the tiling."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hipposim.circuit import Circuit
from hipposim.engines.compiled.layout import LAST_SPIKE
from hipposim.engines.compiled.pathways import RECORD_HEADER, Pathway
from hipposim.engines.lowering.cells import AWAKE, stored_variables
from hipposim.errors import HipposimError
from hipposim.protocol.phases import MAX_STEPS
from hipposim.results.spikes import Spikes
from hipposim.wiring import Edges


@dataclass
class State:
    """A read-only array of `synapses` is shared: with a checkpoint, or as one value for all."""

    cells: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    terminals: dict[str, np.ndarray] = field(default_factory=dict)
    synapses: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    in_flight: dict[str, Spikes] = field(default_factory=dict)

    def __deepcopy__(self, _: Any) -> "State":
        for variables in self.synapses.values():
            for values in variables.values():
                values.flags.writeable = False
        cells, terminals = copy.deepcopy((self.cells, self.terminals))
        synapses = {name: dict(variables) for name, variables in self.synapses.items()}
        return State(cells, terminals, synapses, dict(self.in_flight))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """By ``kind/part/variable``. One value for all synapses is stored once."""
        nested = {
            "cells": self.cells,
            "terminals": {name: {"records": each} for name, each in self.terminals.items()},
            "synapses": self.synapses,
            "in_flight": {name: spikes._asdict() for name, spikes in self.in_flight.items()},
        }
        return {
            f"{kind}/{part}/{variable}": values[:1].reshape(()) if is_one_value(values) else values
            for kind, parts in nested.items()
            for part, own in parts.items()
            for variable, values in own.items()
        }

    def like(self, arrays: Mapping[str, np.ndarray], step: int) -> "State":
        """The state in `arrays`. Kernels check no bounds, so it must have this one's shapes."""

        def require(is_met: object, key: str) -> None:
            if not is_met:
                raise HipposimError(f"the checkpoint's '{key}' does not fit this model")

        def taken(key: str, own: np.ndarray) -> np.ndarray:
            require(key in arrays and arrays[key].shape in ((), own.shape), key)
            values = (
                arrays[key]
                if key.startswith("cells")
                else arrays[key].astype(own.dtype, copy=False)
            )
            return values if values.ndim else np.broadcast_to(values, own.shape)

        state = State()
        for kind in ("cells", "synapses"):
            for part, own in getattr(self, kind).items():
                getattr(state, kind)[part] = {v: taken(f"{kind}/{part}/{v}", own[v]) for v in own}
        for part, records in self.terminals.items():
            state.terminals[part] = taken(f"terminals/{part}/records", records)
            require((state.terminals[part][:, 0] < step).all(), f"terminals/{part}")
        for part in self.in_flight:
            state.in_flight[part] = Spikes(
                *(arrays[f"in_flight/{part}/{k}"] for k in Spikes._fields)
            )
        return state


def is_one_value(values: np.ndarray) -> bool:
    return values.strides == (0,) and values.size > 0


def initial_state(
    circuit: Circuit, seed: int, pathways: Mapping[str, Pathway], edges: Callable[[str], Edges]
) -> State:
    state = State()
    for name, cells in circuit.populations.items():
        state.in_flight[name] = Spikes(*np.empty((2, 0), np.int32))
        if not cells.is_input:
            rows = {variable: np.zeros(cells.size) for variable in stored_variables(cells)}
            rows |= {AWAKE: np.ones(cells.size), LAST_SPIKE: np.full(cells.size, 1 - MAX_STEPS)}
            state.cells[name] = rows | cells.initial_state(seed)
    for name, pathway in pathways.items():
        projection, lowered = pathway.projection, pathway.program
        uniform = projection.initial_state(seed, np.zeros(1), np.zeros(1), projection.uniform)
        # Step -1 is the time of the initial values: cells, too, integrate once before step 0.
        record = [-1, 0, *(uniform[variable][0] for variable in lowered.terminal_variables)]
        if pathway.has_terminal_kernel:
            state.terminals[name] = np.tile(np.array(record, float), (projection.source.size, 1))
        for variable, row in lowered.target_rows.items():
            state.cells[projection.target.name][row] = uniform[variable].repeat(
                projection.target.size
            )
        own = state.synapses[name] = {}
        shared = {v: values.astype(circuit.precision) for v, values in uniform.items()}
        for variable, value in (shared | {LAST_SPIKE: np.array([-1], np.int32)}).items():
            if variable in pathway.stored and pathway.has_table:
                own[variable] = value.repeat(len(edges(name).sources))
            elif variable in pathway.stored:
                own[variable] = np.broadcast_to(value, projection.source.size * pathway.slots)
        if varied := [variable for variable in pathway.stored if variable not in own]:
            for variable, values in projection.initial_state(seed, *edges(name), varied).items():
                own[variable] = numbered(pathway, edges(name), values, circuit.precision)
    return state


def numbered(pathway: Pathway, edges: Edges, values: np.ndarray, real: str) -> np.ndarray:
    """Values in edge order, laid out as kernels read them."""
    if pathway.has_table:
        return values.astype(real)
    laid_out = np.zeros(pathway.projection.source.size * pathway.slots, real)
    laid_out[pathway.numbers(edges)] = values
    return laid_out


def at_synapses(state: State, pathway: Pathway, variable: str, edges: Edges) -> np.ndarray:
    """A variable's value at each synapse, wherever it is kept."""
    lowered = pathway.program
    if variable in lowered.terminal_variables:
        column = RECORD_HEADER + lowered.terminal_variables.index(variable)
        return np.asarray(state.terminals[pathway.name][edges.sources, column])
    if variable in lowered.target_rows:
        rows = state.cells[pathway.projection.target.name]
        return np.asarray(rows[lowered.target_rows[variable]][edges.targets])
    values = state.synapses[pathway.name][variable]
    return values.copy() if pathway.has_table else values[pathway.numbers(edges)]
