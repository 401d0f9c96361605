"""How fast the dentate gyrus sets CA3's state, and how slowly context steers it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from pydantic import Field

from hipposim import analysis
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import LEAD, ContextSettings
from hipposim.experiments.memory_task import (
    ENCODING_TRIAL,
    REST,
    MemoryTask,
    injected,
    lasting,
    run_without_recurrence,
    trial_counts,
)
from hipposim.experiments.requirements import require_injection, require_parts, require_spikes
from hipposim.experiments.storage import Stored, require_shuffle, store
from hipposim.figures import timescales
from hipposim.protocol import Phase
from hipposim.results.recording import Recording
from hipposim.results.result import Result

CHANGES = ("none", "context", "item", "volley")
BEFORE, AFTER, SHOWN_BEFORE, BIN = 0.3, 0.605, 0.1, 0.005  # seconds; trials drift through theta
TRIAL = LEAD + BEFORE + AFTER + REST
MIN_ACCURACY = 0.25  # below this memory_accuracy, a latency would time unspecific recruitment


class TimescaleSettings(ContextSettings):
    control: Literal["none", "no_learning", "shuffled"] = Field(
        "none", description="Turn learning off, or shuffle the recurrent weights"
    )
    items: int = Field(6, ge=2, le=50, description="Items, each stored once in every context")
    contexts: int = Field(4, ge=2, le=20, description="Contexts")
    volley_ms: float = Field(
        30, alias="volley.duration_ms", ge=1, le=500, description="Of the granule cells' burst"
    )
    volley_pa: float = Field(1000, alias="volley.current_pa", ge=0, description="Into each of them")


class Timescales(Experiment):
    """While one memory is recalled, call up another: by a mossy volley, an item or a context."""

    name = "timescales"
    model = "hippocampus"
    settings = TimescaleSettings
    measuring_keys = ("context.strength", "volley.duration_ms", "volley.current_pa")

    def check(self, circuit: Circuit, settings: TimescaleSettings) -> None:
        require_parts(self.name, circuit, "recurrent")
        require_injection(self.name, circuit, "dg")
        MemoryTask.like(settings, circuit, 0)
        if settings.control == "shuffled":
            require_shuffle(circuit, "recurrent", "control=shuffled")

    def biological_seconds(self, settings: TimescaleSettings) -> float:
        return settings.items * settings.contexts * (ENCODING_TRIAL + 2 * len(CHANGES) * TRIAL)

    def prepare(self, simulator: Simulator, settings: TimescaleSettings) -> Stored:
        require_spikes(self.name, simulator)
        task = MemoryTask.like(settings, simulator.circuit, simulator.seed)
        return store(simulator, task, task.encoding_trials())

    def measure(
        self,
        simulator: Simulator,
        settings: TimescaleSettings,
        prepared: Stored,
        record: Sequence[str],
    ) -> Outcome:
        task = MemoryTask.like(settings, simulator.circuit, simulator.seed)
        if settings.control == "shuffled":
            prepared.shuffle(simulator, "recurrent")
        trials, learned = task.recall_trials(), simulator.checkpoint()
        grid = np.arange(task.settings.memories).reshape(settings.contexts, settings.items)
        other_context, other_item = (np.roll(grid, 1, axis).ravel() for axis in (0, 1))
        cues = trials.patterns[np.argsort(trials.memories)]
        edges = BIN * np.arange(-round(SHOWN_BEFORE / BIN), round(AFTER / BIN))
        assemblies, trial_count = prepared.assemblies["ca3"], len(trials.memories)
        courses, memory_courses, is_recalled = [], [], []
        for change in CHANGES:
            simulator.restore(learned)  # so that every change starts from the very same state
            called = (other_context if change in ("none", "context") else other_item)[
                trials.memories
            ]
            phases = [
                phase
                for old, new in zip(trials.memories, called, strict=True)
                for phase in _trial(simulator, task, settings, prepared, cues, change, old, new)
            ]
            lesioned = run_without_recurrence(simulator, phases)
            recording = simulator.run(phases, record=record if change == CHANGES[-1] else ())
            driven = trial_counts(lesioned, "ca3", trial_count, TRIAL, 0, TRIAL - REST)
            response = trial_counts(
                recording, "ca3", trial_count, TRIAL, LEAD + BEFORE, TRIAL - REST
            )
            answers = analysis.identify_memory(response, driven, assemblies).answers
            is_recalled.append(answers == called)
            pairs = assemblies[np.column_stack([trials.memories, called])]
            courses.append(_own_rates(recording, pairs, edges))
            memory_courses.append(_own_rates(recording, pairs & (driven == 0)[:, None], edges))
        rates = xr.DataArray(
            courses,
            {"change": list(CHANGES), "memory": ["old", "new"], "time_ms": 1e3 * edges},
            ("change", "trial", "time_ms", "memory"),
            attrs={"units": "hertz"},
        )
        data = xr.Dataset(
            {
                "rate": rates,
                "memory_rate": rates.copy(data=memory_courses),
                "recalled": (("change", "trial"), np.array(is_recalled, np.int8)),
            }
        )
        return Outcome(_compute_memory_metrics(data) | _metrics(rates), data, recording)

    def plot(self, result: Result) -> Figure:
        return timescales.overview(result)


def _trial(
    simulator: Simulator,
    task: MemoryTask,
    settings: TimescaleSettings,
    stored: Stored,
    cues: np.ndarray,
    change: str,
    old: int,
    new: int,
) -> list[Phase]:
    switches, biases = task.recall_switches(simulator), task.recall_biases()
    context, next_context = (
        switches | task.carrier.values(simulator, biases[memory // settings.items])
        for memory in (old, new)
    )
    cue = task.driven(simulator, cues[old])
    after = {
        "none": context | cue,
        "context": next_context | cue,
        "item": context | task.driven(simulator, cues[new]),
    }
    if change == "volley":  # EC's cue ends, and the granule cells that stored the memory burst
        added = 1e-12 * settings.volley_pa * stored.assemblies["dg"][new]
        burst_s = settings.volley_ms / 1e3
        ending = [
            lasting(burst_s, context | injected(simulator, "dg", added)),
            lasting(AFTER - burst_s, context),
        ]
    else:
        ending = [lasting(AFTER, after[change])]
    return [
        lasting(LEAD, context),
        lasting(BEFORE, context | cue),
        *ending,
        lasting(REST, switches),
    ]


def _own_rates(recording: Recording, pairs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """By trial, bin and memory: the rate of the cells in its assembly and not in the other's."""
    changes = recording.start_s + LEAD + BEFORE + TRIAL * np.arange(len(pairs))
    own = pairs & ~pairs[:, ::-1]
    shares = own / np.maximum(own.sum(axis=2, keepdims=True), 1) / BIN
    return np.array(
        [
            recording.counts("ca3", time + edges[:, None] + [0, BIN]) @ pair.T
            for time, pair in zip(changes, shares, strict=True)
        ]
    )


def _compute_memory_metrics(data: xr.Dataset) -> dict[str, float]:
    """Score the cells that the input does not drive by itself."""
    accuracies, latencies = {}, {}
    for change in CHANGES:
        trials = data.sel(change=change)
        old, new = (trials.memory_rate.sel(memory=name) for name in ("old", "new"))
        accuracy = float(trials.recalled.mean())
        latency = analysis.takeover_time(data.time_ms, (new - old).mean("trial"))
        accuracies[f"memory_accuracy.{change}"] = accuracy
        latencies[f"memory_takeover_ms.{change}"] = latency if accuracy >= MIN_ACCURACY else np.nan
    return accuracies | latencies


def _metrics(rates: xr.DataArray) -> dict[str, float]:
    old, new = (rates.sel(memory=name).mean("trial") for name in ("old", "new"))
    delays, shares = {}, {}
    for change in CHANGES:
        lead, total = (each.sel(change=change) for each in (new - old, new + old))
        delays[f"takeover_ms.{change}"] = analysis.takeover_time(rates.time_ms, lead)
        after = [float(each[rates.time_ms >= 0].sum()) for each in (new.sel(change=change), total)]
        shares[f"new_share.{change}"] = after[0] / after[1] if after[1] else np.nan
    return delays | shares
