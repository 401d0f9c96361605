"""Items, contexts and cues, and the trials that present them to a circuit.

A memory is one item in one context, numbered ``context * items + item``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from hipposim import analysis, seeds
from hipposim.circuit import Circuit, units
from hipposim.engines import Simulator
from hipposim.experiments.context_input import (
    LEAD,
    Carrier,
    ContextSettings,
    Course,
    draw_given_contexts,
)
from hipposim.experiments.requirements import cut, frozen, require_cells, require_pathways, storing
from hipposim.protocol import Phase
from hipposim.results.recording import Recording
from hipposim.settings import Settings

# Seconds; all tuned. A trial is context alone, then context with the item, then rest.
ENCODING, CUE, REST = 0.4, 0.3, 0.2
RESPONSE = 0.2  # the end of the cue, by when recurrence has acted
ENCODING_TRIAL, RECALL_TRIAL = LEAD + ENCODING + REST, LEAD + CUE + REST
MAX_MEMORIES = 1000
REGIONS = ("ec", "dg", "ca3", "ca1")
CA3_OUTPUTS = ("recurrent", "schaffer")  # they learn, and are turned down while they do


class RecallSettings(ContextSettings):
    onset_ms: float = Field(
        -1e3 * LEAD,
        alias="context.onset_ms",
        ge=-5000,
        le=1e3 * CUE,
        description="When it starts at recall, from the cue's onset",
    )
    ramp_ms: float = Field(
        0, alias="context.ramp_ms", ge=0, le=5000, description="How long it takes to rise"
    )
    switch_ms: float | None = Field(
        None,
        alias="context.switch_ms",
        ge=0,
        le=1e3 * CUE,
        description="Another context stands in for it until then",
    )
    context_accuracy: float = Field(
        1,
        alias="context.accuracy",
        ge=0,
        le=1,
        description="The share of recall trials that get the right context",
    )
    cue_fraction: float = Field(
        0.6, alias="cue.fraction", ge=0, le=1, description="The share of an item's cells in its cue"
    )
    lesion: str = Field("none", description="Projections cut at recall, as in mossy+perforant")
    control: Literal[
        "none", "no_learning", "uniform", "unfamiliar", "shuffled", "shuffled_schaffer"
    ] = Field(
        "none", description="Turn learning off, bias every cell or a new pool, or shuffle weights"
    )
    measure_recruitment: bool = Field(
        True,
        alias="measure.recruitment",
        description="Repeat recall without recurrence, for memory_accuracy and recruitment",
    )
    encoding_strength: float = Field(
        1, alias="encoding.context.strength", ge=0, description="The same, at encoding"
    )
    encoding_lesion: str = Field(
        "none", alias="encoding.lesion", description="Projections cut at encoding"
    )
    encoding_gain: float = Field(
        0.1, alias="encoding.recurrent_gain", ge=0, description="Recurrent and Schaffer gain then"
    )
    items: int = Field(
        6, ge=1, le=MAX_MEMORIES, description="Items, each stored once in every context"
    )
    contexts: int = Field(4, ge=1, le=MAX_MEMORIES, description="Contexts")
    item_fraction: float = Field(
        0.1, alias="item.fraction", gt=0, le=1, description="The share of EC cells in an item"
    )
    item_rate_hz: float = Field(
        50, alias="item.rate_hz", ge=0, description="The rate that an item adds to its cells"
    )

    @property
    def memories(self) -> int:
        return self.items * self.contexts

    @property
    def course(self) -> Course:
        switch = None if self.switch_ms is None else self.switch_ms / 1e3
        return Course(self.onset_ms / 1e3, self.ramp_ms / 1e3, switch)

    @field_validator("switch_ms", mode="before")
    @classmethod
    def _none_as_text(cls, value: object) -> object:
        return None if str(value).lower() == "none" else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.contexts == 1 and self.context_accuracy < 1:
            raise ValueError("context.accuracy below 1 needs a wrong context; set contexts >= 2")
        if self.contexts == 1 and self.switch_ms is not None:
            raise ValueError("context.switch_ms needs another context; set contexts >= 2")
        if self.switch_ms is not None and self.switch_ms < self.onset_ms:
            raise ValueError("context.switch_ms is before context.onset_ms; make it later")
        return self


@dataclass(frozen=True)
class Trials:
    """In the order presented: the memory, the EC cells that are driven, and the context given."""

    memories: np.ndarray
    patterns: np.ndarray
    contexts: np.ndarray


class MemoryTask:
    """Every draw has its own stream, so two settings differ only where they must."""

    def __init__(self, settings: RecallSettings, circuit: Circuit, seed: int) -> None:
        self.settings, self._seed = settings, seed
        self.carrier = Carrier(settings, circuit)
        require_cells(circuit, "ec", "item.fraction", settings.item_fraction)
        require_cells(circuit, self.carrier.population, "pool.fraction", settings.pool_fraction)
        require_pathways(circuit, settings.lesion, settings.encoding_lesion)
        ec_cells = circuit.populations["ec"].size
        self.items = self._subsets("items", settings.items, ec_cells, settings.item_fraction)
        self.pools, self.unfamiliar_pools = (
            self._subsets(name, settings.contexts, self.carrier.size, settings.pool_fraction)
            for name in ("pools", "unfamiliar pools")
        )

    @classmethod
    def like(
        cls, settings: Settings, circuit: Circuit, seed: int, values: Mapping[str, object] = {}
    ) -> Self:
        """For another experiment: with the keys that it shares with recall, and `values`."""
        shared = {k: v for k, v in settings.by_key().items() if k in RecallSettings.names()}
        return cls(RecallSettings.checked({**shared, **values}), circuit, seed)

    def _stream(self, name: str) -> np.random.Generator:
        return seeds.stream(self._seed, "memory task", name)

    def _subsets(self, name: str, count: int, size: int, fraction: float) -> np.ndarray:
        rng = self._stream(name)
        return np.array([rng.permutation(size) < round(fraction * size) for _ in range(count)])

    def encoding_trials(self) -> Trials:
        memories = self._stream("encoding order").permutation(self.settings.memories)
        contexts, items = np.divmod(memories, self.settings.items)
        return Trials(memories, self.items[items], contexts)

    def recall_trials(self) -> Trials:
        settings, rng = self.settings, self._stream("recall")
        memories = rng.permutation(settings.memories)
        contexts, items = np.divmod(memories, settings.items)
        cues = partial(self.items[items], settings.cue_fraction, rng)
        given = draw_given_contexts(contexts, settings.contexts, settings.context_accuracy, rng)
        return Trials(memories, cues, given)

    def recall_biases(self) -> np.ndarray:
        """The context's strength on each of its carrier's cells, by context."""
        controls = {
            "uniform": np.full(self.pools.shape, self.carrier.uniform_level),
            "unfamiliar": self.unfamiliar_pools,
        }
        return self.settings.strength * controls.get(self.settings.control, self.pools)

    def encoding_switches(self, simulator: Simulator) -> dict[str, object]:
        gains = get_output_gain_overrides(simulator, self.settings.encoding_gain)
        control = frozen(simulator) if self.settings.control == "no_learning" else {}
        return gains | storing(simulator) | cut(self.settings.encoding_lesion) | control

    def recall_switches(self, simulator: Simulator, *also_cut: str) -> dict[str, object]:
        return frozen(simulator) | cut(self.settings.lesion, *also_cut)

    def encoding_phases(self, simulator: Simulator, trials: Trials) -> list[Phase]:
        biases = self.settings.encoding_strength * self.pools
        return self.phases(simulator, trials, biases, ENCODING, self.encoding_switches(simulator))

    def recall_phases(self, simulator: Simulator, trials: Trials) -> list[Phase]:
        switches, course = self.recall_switches(simulator), self.settings.course
        return self.phases(simulator, trials, self.recall_biases(), CUE, switches, course)

    def driven(self, simulator: Simulator, pattern: np.ndarray) -> dict[str, object]:
        """The change that presents an item. It adds to the model's own rate."""
        rates = simulator.defaults["ec"]["rate"] + self.settings.item_rate_hz * pattern
        return {"ec.rate": units.with_unit(rates, units.HERTZ)}

    def phases(
        self,
        simulator: Simulator,
        trials: Trials,
        biases: np.ndarray,
        item_s: float,
        switches: Mapping[str, object],
        course: Course = Course(),  # noqa: B008
    ) -> list[Phase]:
        phases, pieces = [], course.pieces(item_s, simulator.circuit.dt)
        for pattern, context in zip(trials.patterns, trials.contexts, strict=True):
            item = self.driven(simulator, pattern)
            for seconds, has_item, former, given in pieces:
                strengths = former * biases[context - 1] + given * biases[context]
                values = {**switches, **self.carrier.values(simulator, strengths)}
                phases.append(lasting(seconds, values | item if has_item else values))
            phases.append(lasting(REST, switches))
        return phases


def get_output_gain_overrides(simulator: Simulator, factor: float) -> dict[str, object]:
    """Return the overrides that scale the model's own gain of `CA3_OUTPUTS` by `factor`."""
    return {
        f"{name}.gain": simulator.defaults[name]["gain"] * factor
        for name in CA3_OUTPUTS
        if name in simulator.circuit.projections
    }


def lasting(seconds: float, values: Mapping[str, object]) -> Phase:
    return Phase(units.with_unit(seconds, units.SECOND), values)


def injected(simulator: Simulator, population: str, amperes: np.ndarray) -> dict[str, object]:
    """The change that gives each cell a current. It adds to the model's own."""
    current = simulator.defaults[population]["i_inject"] + amperes
    return {f"{population}.i_inject": units.with_unit(current, units.AMP)}


def partial(patterns: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A random share of each pattern's cells."""
    cues = np.zeros_like(patterns)
    for cue, pattern in zip(cues, patterns, strict=True):
        cells = rng.permutation(np.flatnonzero(pattern))
        cue[cells[: round(fraction * len(cells))]] = True
    return cues


def trial_counts(
    recording: Recording, population: str, trials: int, trial_s: float, start: float, stop: float
) -> np.ndarray:
    """Spikes by trial and cell, in the same stretch of each of a recording's first trials."""
    onsets = recording.start_s + trial_s * np.arange(trials)
    return recording.counts(population, onsets[:, None] + np.array([start, stop]))


def responses(recording: Recording, population: str, trials: int, lead: float = LEAD) -> np.ndarray:
    """By recall trial, each cell's spikes at the end of the cue."""
    end = lead + CUE
    return trial_counts(recording, population, trials, end + REST, end - RESPONSE, end)


def run_without_recurrence(simulator: Simulator, phases: Sequence[Phase]) -> Recording:
    """Run `phases` with `recurrent` cut, then restore the state.

    The next run therefore receives the same input spikes.
    """
    checkpoint, lesion = simulator.checkpoint(), cut("recurrent")
    recording = simulator.run([replace(phase, set={**phase.set, **lesion}) for phase in phases])
    simulator.restore(checkpoint)
    return recording


def score_memory(
    intact: Recording,
    lesioned: Recording,
    assemblies: np.ndarray,
    trial_count: int,
    lead: float = LEAD,
) -> analysis.MemoryRecall:
    """Score recall trials on the CA3 cells that `lesioned` leaves silent until the cue ends."""
    trial_s = lead + CUE + REST
    driven = trial_counts(lesioned, "ca3", trial_count, trial_s, 0, lead + CUE)
    # The whole cue counts: with depressing synapses, recall is a transient that can come early.
    counts = trial_counts(intact, "ca3", trial_count, trial_s, lead, lead + CUE)
    return analysis.identify_memory(counts, driven, assemblies)


def matches(responses: np.ndarray, assemblies: np.ndarray) -> np.ndarray:
    """Correlations by trial and memory. A response of under half a spike is silence."""
    is_heard = responses.sum(axis=1, keepdims=True) >= analysis.HALF_A_SPIKE
    return analysis.correlations(responses * is_heard, assemblies)
