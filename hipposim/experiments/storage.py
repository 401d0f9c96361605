"""Storing memories, and what the circuit made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hipposim import analysis, seeds
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.context_input import LEAD
from hipposim.experiments.memory_task import (
    CA3_OUTPUTS,
    ENCODING,
    ENCODING_TRIAL,
    MemoryTask,
    Trials,
    trial_counts,
)
from hipposim.protocol import Phase

ASSEMBLY_SPIKES = 2  # tuned: a cell with this many spikes during encoding is a member
MAX_SHUFFLED = 50_000_000  # synapses: a shuffle lists them all

_REGIONS = ("dg", "ca3", "ca1")


@dataclass(frozen=True)
class Stored:
    assemblies: dict[str, np.ndarray]  # by region: memories, in rising order, by cells
    weights: dict[str, np.ndarray]  # by key, such as recurrent.w

    def shuffle(self, simulator: Simulator, projection: str) -> None:
        shuffle_weights(simulator, projection, self.weights)


def shuffle_weights(
    simulator: Simulator, projection: str, weights: Mapping[str, np.ndarray] | None = None
) -> None:
    """Permute each cell's incoming weights among its sources. `weights` defaults to the current."""
    keys = [f"{projection}.{name}" for name in simulator.circuit.projections[projection].learns]
    if weights is None:
        weights = {key: values.values[-1] for key, values in simulator.read_weights(keys).items()}
    targets = simulator.edges(projection).targets
    draws = seeds.stream(simulator.seed, "shuffled weights").random(len(targets))
    # NumPy uses a radix sort for 16-bit integers, which is several times faster.
    by_target = np.argsort(targets.astype(np.min_scalar_type(targets.max(initial=0))), stable=True)
    origin = np.empty(len(targets), int)
    origin[by_target] = np.argsort(targets + draws)
    for key in keys:
        simulator.set_weights(key, weights[key][origin])


def require_shuffle(circuit: Circuit, projection: str, asked: str) -> None:
    synapses = circuit.projections[projection]
    if not synapses.learns:
        raise HipposimError(f"{asked} needs '{projection}' to have a variable that learns")
    if synapses.expected_synapses > MAX_SHUFFLED:
        raise HipposimError(
            f"{asked} can shuffle {MAX_SHUFFLED:,} synapses, and '{projection}' has "
            f"{synapses.expected_synapses:,}. Use a smaller model, or a lesion as the control"
        )


def store(
    simulator: Simulator, task: MemoryTask, trials: Trials, phases: Sequence[Phase] = ()
) -> Stored:
    """Run encoding trials, or `phases` of the same timing in their place.

    A memory's assembly is the cells that reach `ASSEMBLY_SPIKES` on average over its trials.
    """
    keys = [
        f"{projection.name}.{name}"
        for projection in simulator.circuit.projections.values()
        if projection.name in CA3_OUTPUTS and projection.expected_synapses <= MAX_SHUFFLED
        for name in projection.learns
    ]
    recording = simulator.run(phases or task.encoding_phases(simulator, trials), record=keys)
    assemblies = {}
    for region in (name for name in _REGIONS if name in recording.sizes):
        counts = trial_counts(
            recording, region, len(trials.memories), ENCODING_TRIAL, LEAD, LEAD + ENCODING
        )
        means = [counts[trials.memories == each].mean(0) for each in np.unique(trials.memories)]
        assemblies[region] = np.array(means) >= ASSEMBLY_SPIKES - analysis.HALF_A_SPIKE
    return Stored(assemblies, {key: recording[key].values[-1] for key in keys})
