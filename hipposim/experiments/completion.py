"""Pattern completion: how much of a memory comes back, against how much of its cue is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from hipposim import analysis, seeds
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import LEAD, ContextSettings
from hipposim.experiments.memory_task import (
    CUE,
    ENCODING,
    ENCODING_TRIAL,
    MAX_MEMORIES,
    RECALL_TRIAL,
    REST,
    MemoryTask,
    Trials,
    injected,
    lasting,
    matches,
    partial,
    responses,
)
from hipposim.experiments.requirements import cut, require_cells, require_injection, require_parts
from hipposim.experiments.storage import Stored, require_shuffle, store
from hipposim.figures import completion
from hipposim.protocol import Phase
from hipposim.results.recording import Recording
from hipposim.results.result import Result

LOSSES = (0, 0.25, 0.5, 0.75, 1)  # none to all of Gold and Kesner's four cues
MOST_TESTED = 30

_CUTS = {
    "no_recurrence": "recurrent",
    "intact": "none",
    "ca3_lesion": "recurrent+schaffer",
    "shuffled": "none",
}
_UNUSED = {
    "ec": ("assembly_fraction", "current_pa"),
    "ca3": ("contexts", "carrier", "context_rate_hz", "pool_fraction"),
}


class CompletionSettings(ContextSettings):
    source: Literal["ec", "ca3"] = Field(
        "ec", alias="cue.source", description="Items in EC, or currents into chosen CA3 cells"
    )
    loss: float = Field(
        0.5, alias="cue.loss", ge=0, le=1, description="The share of a pattern that its cue lacks"
    )
    control: Literal["none", "no_learning"] = Field("none", description="Turn learning off")
    curve: bool = Field(True, alias="measure.curve", description="Test other losses too")
    memories: int = Field(20, ge=1, le=MAX_MEMORIES, description="Patterns stored")
    contexts: int = Field(4, ge=1, le=100, description="Items are dealt out among these")
    presentations: int = Field(1, ge=1, le=100, description="Of each pattern")
    assembly_fraction: float = Field(
        0.03, alias="assembly.fraction", gt=0, le=0.5, description="The share of CA3 injected"
    )
    current_pa: float = Field(90, alias="cue.current_pa", ge=0, description="Into each of them")

    @model_validator(mode="after")
    def _all_in_use(self) -> Self:
        for name in _UNUSED[self.source]:
            field = CompletionSettings.model_fields[name]
            if getattr(self, name) != field.default:
                raise ValueError(
                    f"{field.alias or name} does nothing with cue.source={self.source}"
                )
        return self

    @property
    def losses(self) -> list[float]:
        return sorted({*(LOSSES if self.curve else ()), self.loss})


@dataclass(frozen=True)
class _Prepared:
    stored: Stored
    ca1_without_ca3: np.ndarray | None  # CA1's assemblies in an animal that stores with the lesion


class _Patterns:
    """One pattern for each memory, and the two ways to present it."""

    def __init__(self, simulator: Simulator, settings: CompletionSettings) -> None:
        self._simulator, self._settings = simulator, settings
        self.task = _task(settings, simulator.circuit, simulator.seed)
        self.whole, rng = self.task.items, seeds.stream(simulator.seed, "completion", "patterns")
        if settings.source == "ca3":
            cells = np.ones((settings.memories, simulator.circuit.populations["ca3"].size), bool)
            self.whole = partial(cells, settings.assembly_fraction, rng)
        rounds = [rng.permutation(settings.memories) for _ in range(settings.presentations)]
        self._order = np.concatenate(rounds)
        self.tested = rng.permutation(settings.memories)[:MOST_TESTED]

    def store(self, lesion: str) -> Stored:
        trials = self._trials(self._order, self.whole[self._order])
        switches = self.task.encoding_switches(self._simulator) | cut(lesion)
        return store(
            self._simulator, self.task, trials, self._phases(trials, 1, ENCODING, switches)
        )

    def cues(self, loss: float) -> np.ndarray:
        rng = seeds.stream(self._simulator.seed, "completion", "cues")
        return partial(self.whole[self.tested], 1 - loss, rng)

    def recall_phases(self, loss: float, lesion: str) -> list[Phase]:
        switches = self.task.recall_switches(self._simulator, lesion)
        return self._phases(
            self._trials(self.tested, self.cues(loss)), self._settings.strength, CUE, switches
        )

    def _trials(self, memories: np.ndarray, patterns: np.ndarray) -> Trials:
        return Trials(memories, patterns, memories % self._settings.contexts)

    def _phases(
        self, trials: Trials, strength: float, item_s: float, switches: dict[str, object]
    ) -> list[Phase]:
        simulator, biases = self._simulator, strength * self.task.pools
        if self._settings.source == "ec":
            return self.task.phases(simulator, trials, biases, item_s, switches)
        phases = []
        biased = switches | self.task.carrier.values(simulator, biases[0])
        for pattern in trials.patterns:
            current = injected(simulator, "ca3", 1e-12 * self._settings.current_pa * pattern)
            cue = lasting(item_s, biased | current)
            phases += [lasting(LEAD, biased), cue, lasting(REST, switches)]
        return phases


class Completion(Experiment):
    """Recall from less and less of a cue: intact, with shuffled weights, and with lesions."""

    name = "completion"
    model = "hippocampus"
    settings = CompletionSettings
    measuring_keys = ("cue.loss", "measure.curve", "context.strength")

    def check(self, circuit: Circuit, settings: CompletionSettings) -> None:
        require_parts(self.name, circuit, "recurrent")
        require_shuffle(circuit, "recurrent", self.name)
        _task(settings, circuit, 0)
        if settings.source == "ca3":
            require_injection(self.name, circuit, "ca3")
            require_cells(circuit, "ca3", "assembly.fraction", settings.assembly_fraction)

    def biological_seconds(self, settings: CompletionSettings) -> float:
        lesioned = settings.source == "ec"
        storing = (1 + lesioned) * settings.memories * settings.presentations * ENCODING_TRIAL
        cues = (3 + lesioned) * len(settings.losses) * min(settings.memories, MOST_TESTED)
        return storing + cues * RECALL_TRIAL

    def prepare(self, simulator: Simulator, settings: CompletionSettings) -> _Prepared:
        patterns, circuit, lesioned = _Patterns(simulator, settings), simulator.circuit, None
        if settings.source == "ec" and {"ca1", "schaffer"} <= circuit.parts.keys():
            naive = simulator.checkpoint()
            lesioned = patterns.store(_CUTS["ca3_lesion"]).assemblies["ca1"]
            simulator.restore(naive)
        return _Prepared(patterns.store("none"), lesioned)

    def measure(
        self,
        simulator: Simulator,
        settings: CompletionSettings,
        prepared: _Prepared,
        record: Sequence[str],
    ) -> Outcome:
        patterns, learned = _Patterns(simulator, settings), simulator.checkpoint()
        recordings = {}
        for condition, lesion in _CUTS.items():
            if condition == "ca3_lesion" and prepared.ca1_without_ca3 is None:
                continue
            simulator.restore(learned)  # so that every condition gets the very same input spikes
            if condition == "shuffled":
                prepared.stored.shuffle(simulator, "recurrent")
            phases = [
                phase for loss in settings.losses for phase in patterns.recall_phases(loss, lesion)
            ]
            probes = record if condition == "intact" else ()
            recordings[condition] = simulator.run(phases, record=probes)
        simulator.restore(learned)  # a saved network must not have the shuffled weights
        stored = prepared.stored.assemblies["ca3"]
        scores = _ca3_scores(recordings, patterns, stored, settings)
        if prepared.ca1_without_ca3 is not None:
            scores["choice"] = _choices(recordings, prepared, patterns.tested, len(settings.losses))
        data = xr.Dataset(
            {
                name: xr.DataArray(
                    list(values.values()), {"condition": list(values)}, ("condition", "loss", "cue")
                )
                for name, values in scores.items()
            },
            {"loss": settings.losses, "memory": ("cue", patterns.tested)},
        )
        means = data.sel(loss=settings.loss).mean("cue")
        metrics = {
            f"{name}.{condition}": float(means[name].sel(condition=condition))
            for name, values in scores.items()
            for condition in values
        }
        metrics["assembly_size"] = float(stored.sum(axis=1).mean())
        return Outcome(metrics, data, recordings["intact"])

    def plot(self, result: Result) -> Figure:
        return completion.overview(result)


def _task(settings: CompletionSettings, circuit: Circuit, seed: int) -> MemoryTask:
    values: dict[str, object] = {"items": settings.memories}
    if settings.source == "ca3":  # the same bias on every cell, which says nothing of the memory
        values |= {"context.carrier": "current", "pool.fraction": 1}
    return MemoryTask.like(settings, circuit, seed, values)


def _ca3_scores(
    recordings: Mapping[str, Recording],
    patterns: _Patterns,
    stored: np.ndarray,
    settings: CompletionSettings,
) -> dict[str, dict[str, np.ndarray]]:
    """By measure and condition, then loss and cue."""
    losses, conditions = len(settings.losses), ["intact", "shuffled"]
    if settings.source == "ca3":
        members = np.tile(patterns.whole[patterns.tested], (losses, 1))
        driven = np.vstack([patterns.cues(loss) for loss in settings.losses])
        conditions.append("no_recurrence")
    else:  # a cue in EC drives the cells that fire even without recurrence
        members = np.tile(stored[patterns.tested], (losses, 1))
        driven = responses(recordings["no_recurrence"], "ca3", len(members))
    scores: dict[str, dict[str, np.ndarray]] = {}
    for condition in conditions:
        heard = responses(recordings[condition], "ca3", len(members))
        for name, values in analysis.completion(heard, driven, members)._asdict().items():
            scores.setdefault(name, {})[condition] = values.reshape(losses, -1)
    return scores


def _choices(
    recordings: Mapping[str, Recording], prepared: _Prepared, tested: np.ndarray, losses: int
) -> dict[str, np.ndarray]:
    """Whether CA1 points to the cued memory. With no answer, the animal must guess."""
    right = {}
    for condition, recording in recordings.items():
        known = prepared.stored.assemblies["ca1"]
        if condition == "ca3_lesion" and prepared.ca1_without_ca3 is not None:
            known = prepared.ca1_without_ca3
        heard = responses(recording, "ca1", losses * len(tested))
        answers = analysis.identify(matches(heard, known)).reshape(losses, -1)
        right[condition] = np.where(answers < 0, 1 / len(known), answers == tested)
    return right
