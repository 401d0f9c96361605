"""Everything that changes as the rate engine runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hipposim.engines.lowering.calculus import depends_on
from hipposim.engines.lowering.graph import ONE, evaluate
from hipposim.engines.lowering.synapses import SOURCE, TARGET
from hipposim.engines.rate.averaged import MeanCircuit
from hipposim.engines.rate.synapses import MeanSynapses
from hipposim.wiring import Edges

Arrays = dict[str, np.ndarray]


@dataclass
class State:
    """`rows` is by population and by projection. A row that is not there holds zeros."""

    rows: dict[str, Arrays] = field(default_factory=dict)
    synapses: dict[str, Arrays] = field(default_factory=dict)
    rings: Arrays = field(default_factory=dict)


def initial_state(mean: MeanCircuit, seed: int, edges: Callable[[str], Edges]) -> State:
    circuit, state = mean.circuit, State()
    for name, cells in circuit.populations.items():
        state.rows[name] = cells.initial_state(seed)
    for name, projection in circuit.projections.items():
        own, state.rows[name] = list(projection.variables), {}
        if name in mean.spiking:
            lowered = mean.spiking[name]
            own, shared = (
                lowered.synapse_variables,
                [*lowered.terminal_variables, *lowered.target_rows],
            )
            uniform = projection.initial_state(seed, np.zeros(1), np.zeros(1), shared)
            state.rows[name] = {v: uniform[v] for v in lowered.terminal_variables}
            state.rows[projection.target.name] |= {
                r: uniform[v] for v, r in lowered.target_rows.items()
            }
            if lag := mean.lag(projection):
                state.rings[name] = np.zeros((lag + 1, projection.source.size), circuit.precision)
        values = projection.initial_state(seed, *edges(name), own) if own else {}
        state.synapses[name] = {v: array.astype(circuit.precision) for v, array in values.items()}
    return state


def start_sums(state: State, synapses: MeanSynapses, edges: Edges, real: str) -> None:
    """Forget what has been sent, so that it is all sent again through the present weights."""
    projection = synapses.projection
    own, terminals = state.synapses[projection.name], state.rows[projection.name]
    cells = state.rows[projection.target.name]
    for channel in synapses.channels:
        weights = None
        if channel.weight is not ONE:
            indices = {SOURCE: edges.sources, TARGET: edges.targets}
            indices = {
                n: a.astype(float) for n, a in indices.items() if depends_on(channel.weight, n)
            }
            weights = np.asarray(evaluate(channel.weight, dict(indices), own), real)
            own[channel.weight_key] = weights
        for power in channel.powers:
            terminals[channel.row("error", power)] = np.array(np.inf)
            terms = None if weights is None else weights**power
            cells[channel.row("weights", power)] = np.bincount(
                edges.targets, terms, projection.target.size
            )
            cells.pop(channel.row("received", power), None)
            terminals.pop(channel.row("sent", power), None)


def at_synapses(
    state: State, mean: MeanCircuit, name: str, variable: str, edges: Edges
) -> np.ndarray:
    """A variable's value at each synapse, wherever it is kept."""
    if variable in state.synapses[name]:
        return state.synapses[name][variable].copy()
    lowered = mean.spiking[name]
    if variable in lowered.terminal_variables:
        return np.asarray(state.rows[name][variable][edges.sources])
    return np.asarray(
        state.rows[lowered.projection.target.name][lowered.target_rows[variable]][edges.targets]
    )
