"""Interference between memories: overlapping lists, and sheer number, with and without context."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim import analysis, seeds
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import ContextSettings
from hipposim.experiments.memory_task import (
    CUE,
    ENCODING,
    ENCODING_TRIAL,
    MAX_MEMORIES,
    RECALL_TRIAL,
    MemoryTask,
    Trials,
    matches,
    partial,
    responses,
    run_without_recurrence,
    score_memory,
)
from hipposim.experiments.requirements import require_parts
from hipposim.experiments.storage import Stored, require_shuffle, store
from hipposim.figures import interference
from hipposim.results.recording import Recording
from hipposim.results.result import Result

TESTED_AFTER = (1, 5, 10, 20)  # trials of the second list, as in the human data
MOST_TESTED, FEWEST_STORED = 24, 12

_LEVELS, _LEVEL_ITEMS = 0.3 * np.arange(15), 12  # for matching assembly sizes


class InterferenceSettings(ContextSettings):
    test: Literal["both", "lists", "load"] = Field("both", description="Which tests to run")
    control: Literal["none", "no_learning", "shuffled"] = Field(
        "none", description="Turn learning off, or shuffle the recurrent weights for each test"
    )
    pairs: int = Field(10, ge=1, le=100, description="In each list")
    ab_trials: int = Field(5, alias="trials.ab", ge=1, le=100, description="Of the first list")
    ac_trials: int = Field(20, alias="trials.ac", ge=1, le=100, description="Of the second")
    memories: int = Field(96, ge=1, le=MAX_MEMORIES, description="The highest load")
    contexts: int = Field(4, ge=2, le=100, description="Among which the load is dealt out")
    cue_fraction: float = Field(
        0.6, alias="cue.fraction", ge=0, le=1, description="Of an item, in the test of load"
    )

    @property
    def tested_after(self) -> list[int]:
        return sorted({n for n in TESTED_AFTER if n < self.ac_trials} | {self.ac_trials})

    @property
    def cues(self) -> int:
        """At each load. Where there are fewer memories, each gets several cues."""
        return min(self.memories, MOST_TESTED)

    @property
    def loads(self) -> list[int]:
        halved = self.memories >> np.arange(10)
        return sorted({*halved[halved >= FEWEST_STORED].tolist(), self.memories})


@dataclass(frozen=True)
class _Learner:
    """A circuit under one kind of bias: each context's own, or the same on every cell."""

    simulator: Simulator
    task: MemoryTask
    biases: np.ndarray

    def store(self, trials: Trials) -> Stored:
        simulator, task = self.simulator, self.task
        switches = task.encoding_switches(simulator)
        phases = task.phases(simulator, trials, self.biases, ENCODING, switches)
        return store(simulator, task, trials, phases)

    def run_recall(
        self, trials: Trials, assemblies: np.ndarray, latest: Stored, record: Sequence[str]
    ) -> tuple[np.ndarray, Recording]:
        """Return whether `score_memory` finds each trial correct, and the recording.

        `latest` is the result of the last call of `store`.
        """
        simulator, task = self.simulator, self.task
        is_shuffled = task.settings.control == "shuffled"
        if is_shuffled:
            latest.shuffle(simulator, "recurrent")
        phases = task.phases(simulator, trials, self.biases, CUE, task.recall_switches(simulator))
        lesioned = run_without_recurrence(simulator, phases)
        recording = simulator.run(phases, record=record)
        if is_shuffled:  # learning continues from the unshuffled weights
            for name in simulator.circuit.projections["recurrent"].learns:
                simulator.set_weights(f"recurrent.{name}", latest.weights[f"recurrent.{name}"])
        memory = score_memory(recording, lesioned, assemblies, len(trials.memories))
        return memory.answers == trials.memories, recording


class Interference(Experiment):
    """Learn AB then AC lists, and ever more memories, with and without context."""

    name = "interference"
    model = "hippocampus"
    settings = InterferenceSettings

    def check(self, circuit: Circuit, settings: InterferenceSettings) -> None:
        require_parts(self.name, circuit, "recurrent")
        _task(settings, circuit, 0, settings.carrier)
        if settings.control == "shuffled":
            require_shuffle(circuit, "recurrent", "control=shuffled")

    def biological_seconds(self, settings: InterferenceSettings) -> float:
        stored, cued = 0, 0
        if settings.test != "load":
            stored += settings.pairs * (settings.ab_trials + settings.ac_trials)
            cued += settings.pairs * (1 + 2 * len(settings.tested_after))
        if settings.test != "lists":
            stored += settings.memories
            cued += settings.cues * len(settings.loads)
        matching = _LEVEL_ITEMS * 5  # as a rule
        return (2 * stored + matching) * ENCODING_TRIAL + 4 * cued * RECALL_TRIAL

    def measure(
        self,
        simulator: Simulator,
        settings: InterferenceSettings,
        prepared: None,
        record: Sequence[str],
    ) -> Outcome:
        naive, learners = simulator.checkpoint(), _learners(simulator, settings)
        tests = {"lists": _lists, "load": _load}
        found: dict[str, xr.Dataset] = {}
        for condition, learner in learners.items():
            for test in tests if settings.test == "both" else [settings.test]:
                simulator.restore(naive)
                part, recording = tests[test](learner, settings, record)
                found[condition] = found.get(condition, xr.Dataset()).merge(part)
        data = xr.concat(found.values(), "condition").assign_coords(condition=list(found))
        data = data[sorted(data, key=lambda name: "memory_accuracy" not in str(name))]
        metrics = {
            f"{name}.{condition}": float(values.sel(condition=condition)[-1].mean())
            for name, values in data.items()
            for condition in found
        }
        metrics["uniform_strength"] = float(learners["no_context"].biases[0, 0])
        return Outcome(metrics, data, recording)

    def plot(self, result: Result) -> Figure:
        return interference.overview(result)


def _task(settings: InterferenceSettings, circuit: Circuit, seed: int, carrier: str) -> MemoryTask:
    items = max(settings.memories, 3 * settings.pairs, _LEVEL_ITEMS)
    return MemoryTask.like(settings, circuit, seed, {"items": items, "context.carrier": carrier})


def _learners(simulator: Simulator, settings: InterferenceSettings) -> dict[str, _Learner]:
    """The control's bias is set so that its assemblies are as large as those with context."""
    own, current = (
        _task(settings, simulator.circuit, simulator.seed, carrier)
        for carrier in (settings.carrier, "current")
    )
    biased, naive = _Learner(simulator, own, own.recall_biases()), simulator.checkpoint()
    memories = np.arange(_LEVEL_ITEMS)
    trials = Trials(memories, own.items[memories], memories % settings.contexts)

    def uniform(level: float) -> _Learner:
        return _Learner(simulator, current, np.full(current.pools.shape, level))

    def size(learner: _Learner) -> float:
        simulator.restore(naive)
        return float(learner.store(trials).assemblies["ca3"].sum(axis=1).mean())

    wanted, sizes = size(biased), []
    for level in _LEVELS:
        sizes.append(size(uniform(level)))
        if sizes[-1] >= wanted:
            matched = np.interp(wanted, np.maximum.accumulate(sizes), _LEVELS[: len(sizes)])
            return {"no_context": uniform(float(matched)), "context": biased}
    raise HipposimError(
        f"context gives assemblies of {wanted:.0f} cells, and no uniform bias matches that, so "
        "there is no fair control; lower context.strength"
    )


def _lists(
    learner: _Learner, settings: InterferenceSettings, record: Sequence[str]
) -> tuple[xr.Dataset, Recording]:
    """A, B and C are each half an item. A list is a context, and A alone is the cue."""
    rng, count = seeds.stream(learner.simulator.seed, "lists"), settings.pairs
    a, b, c = partial(learner.task.items[: 3 * count], 0.5, rng).reshape(3, count, -1)
    pairs = np.vstack([a | b, a | c])

    def study(which: int, trials: int) -> Stored:
        order = which * count + np.concatenate([rng.permutation(count) for _ in range(trials)])
        return learner.store(Trials(order, pairs[order], order // count))

    def test(*lists: Stored) -> tuple[np.ndarray, Recording]:
        known = np.vstack([stored.assemblies["ca3"] for stored in lists])
        order = rng.permutation(len(known))
        trials = Trials(order, a[order % count], order // count)
        is_recalled, recording = learner.run_recall(trials, known, lists[-1], record)
        answers = analysis.identify(matches(responses(recording, "ca3", len(order)), known))
        right = np.zeros((2, 2 * count))  # a list that is yet to be studied scores 0
        right[:, order] = is_recalled, answers == order
        return right.reshape(4, count), recording

    first = study(0, settings.ab_trials)
    right, recording = test(first)
    scores, sizes = [right], [first.assemblies["ca3"].sum(axis=1)]
    for trials in np.diff([0, *settings.tested_after]):
        second = study(1, trials)
        right, recording = test(first, second)
        scores.append(right)
        sizes.append(second.assemblies["ca3"].sum(axis=1))
    names = ("ab_memory_accuracy", "ac_memory_accuracy", "ab", "ac")
    measures = dict(zip(names, np.swapaxes(scores, 0, 1), strict=True))
    measures["list_assembly_size"] = np.array(sizes)
    data = {name: (("ac_trials", "pair"), values) for name, values in measures.items()}
    return xr.Dataset(data, {"ac_trials": [0, *settings.tested_after]}), recording


def _load(
    learner: _Learner, settings: InterferenceSettings, record: Sequence[str]
) -> tuple[xr.Dataset, Recording]:
    """Every memory has an item of its own, so its cue is not ambiguous without context."""
    rng, items = seeds.stream(learner.simulator.seed, "load"), learner.task.items
    blocks, rows = [], []
    for new in np.split(np.arange(settings.memories), settings.loads[:-1]):
        stored = learner.store(Trials(new, items[new], new % settings.contexts))
        blocks.append(stored.assemblies["ca3"])
        tested = np.resize(rng.permutation(new[-1] + 1), settings.cues)
        cues = partial(items[tested], settings.cue_fraction, rng)
        trials, known = Trials(tested, cues, tested % settings.contexts), np.vstack(blocks)
        is_recalled, recording = learner.run_recall(trials, known, stored, record)
        match = matches(responses(recording, "ca3", len(tested)), known)
        measures = {
            "memory_accuracy": is_recalled,
            "accuracy": analysis.identify(match) == tested,
            "assembly_correlation": match[np.arange(len(tested)), tested],
            "assembly_size": known[tested].sum(axis=1),
        }
        cued = {name: ("cue", values.astype(float)) for name, values in measures.items()}
        rows.append(xr.Dataset(cued))
    return xr.concat(rows, "load").assign_coords(load=settings.loads), recording
