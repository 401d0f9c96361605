"""The hypothesis of Aimone and Severa: context decides which memory an ambiguous cue recalls."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from hipposim import analysis
from hipposim.circuit import Circuit
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import LEAD
from hipposim.experiments.memory_task import (
    CUE,
    ENCODING_TRIAL,
    MAX_MEMORIES,
    REST,
    MemoryTask,
    RecallSettings,
    Trials,
    matches,
    responses,
    run_without_recurrence,
    score_memory,
    trial_counts,
)
from hipposim.experiments.requirements import pathways, require_parts
from hipposim.experiments.storage import Stored, require_shuffle, store
from hipposim.figures import recall
from hipposim.results.result import Result

_SHUFFLED = {"shuffled": "recurrent", "shuffled_schaffer": "schaffer"}


class ContextRecall(Experiment):
    """Store each item once in every context, then recall each memory from a partial cue."""

    name = "context-recall"
    settings = RecallSettings
    measuring_keys = (
        "context.strength",
        "context.accuracy",
        "context.onset_ms",
        "context.ramp_ms",
        "context.switch_ms",
        "cue.fraction",
        "lesion",
        "control",
        "measure.recruitment",
    )

    def check(self, circuit: Circuit, settings: RecallSettings) -> None:
        shuffled = _SHUFFLED.get(settings.control)
        require_parts(self.name, circuit, "recurrent", shuffled or "recurrent")
        if settings.memories > MAX_MEMORIES:
            raise HipposimError(
                f"items x contexts is {settings.memories}; use at most {MAX_MEMORIES}"
            )
        MemoryTask(settings, circuit, 0)
        if shuffled:
            require_shuffle(circuit, shuffled, f"control={settings.control}")

    def biological_seconds(self, settings: RecallSettings) -> float:
        recalls = settings.memories * (1 + _repeats_recall(settings)) + settings.contexts
        return settings.memories * ENCODING_TRIAL + recalls * (settings.course.lead + CUE + REST)

    def get_preparation_key(self, settings: RecallSettings) -> bool:
        return settings.control == "no_learning"

    def prepare(self, simulator: Simulator, settings: RecallSettings) -> Stored:
        task = MemoryTask(settings, simulator.circuit, simulator.seed)
        return store(simulator, task, task.encoding_trials())

    def measure(
        self,
        simulator: Simulator,
        settings: RecallSettings,
        prepared: Stored,
        record: Sequence[str],
    ) -> Outcome:
        task = MemoryTask(settings, simulator.circuit, simulator.seed)
        trials, assemblies = task.recall_trials(), prepared.assemblies["ca3"]
        count, lead = settings.memories, settings.course.lead
        trial_s = lead + CUE + REST
        if settings.control in _SHUFFLED:
            prepared.shuffle(simulator, _SHUFFLED[settings.control])
        phases = task.recall_phases(simulator, trials)
        lesioned = run_without_recurrence(simulator, phases) if _repeats_recall(settings) else None
        contexts = np.arange(settings.contexts)
        uncued = Trials(contexts, np.zeros((len(contexts), task.items.shape[1])), contexts)
        recording = simulator.run([*phases, *task.recall_phases(simulator, uncued)], record=record)
        lesioned = recording if lesioned is None else lesioned

        heard = responses(recording, "ca3", count, lead)
        correlation = matches(heard, assemblies)
        answers, item = analysis.identify(correlation), trials.memories % settings.items
        counts = trial_counts(recording, "ca3", count + len(contexts), trial_s, 0, lead + CUE)
        given_memories = trials.contexts * settings.items + item
        metrics, memory_data = {}, {}
        if settings.measure_recruitment:
            memory = score_memory(recording, lesioned, assemblies, count, lead)
            metrics["memory_accuracy"] = np.mean(memory.answers == trials.memories)
            metrics["given_context_memory_accuracy"] = np.mean(memory.answers == given_memories)
            memory_data = {
                "memory_answer": (("trial",), memory.answers),
                "memory_correlation": (("trial", "memory"), memory.correlation),
            }
        metrics |= {
            "accuracy": np.mean(answers == trials.memories),
            "assembly_correlation": correlation[np.arange(count), trials.memories].mean(),
            "item_accuracy": np.mean((answers % settings.items == item) & (answers >= 0)),
            "given_context_accuracy": np.mean(answers == given_memories),
            "context_alone_rate_hz": counts[count:].mean() / (lead + CUE),
            "assembly_size": assemblies.sum(axis=1).mean(),
        }
        if "ca1" in prepared.assemblies:
            in_ca1 = matches(responses(recording, "ca1", count, lead), prepared.assemblies["ca1"])
            metrics["ca1_accuracy"] = np.mean(analysis.identify(in_ca1) == trials.memories)
        # Spikes assign CA3 no pool, so the cells that the context's memories use stand for it.
        used = assemblies.reshape(settings.contexts, settings.items, -1).max(axis=1)
        pools = used if task.carrier.is_spikes else task.pools
        if settings.measure_recruitment:
            driven = responses(lesioned, "ca3", count, lead)
            members = assemblies[trials.memories]
            others = pools[trials.memories // settings.items] & ~members
            metrics["recruitment"] = analysis.recruitment(heard, driven, members)
            metrics["false_recruitment"] = analysis.recruitment(heard, driven, others)
        starts = recording.start_s + lead - LEAD + trial_s * np.arange(count)
        data = xr.Dataset(
            {
                "assembly": (("memory", "cell"), assemblies.astype(np.int8)),
                "pool": (("context", "cell"), pools.astype(np.int8)),
                "response": (
                    ("trial", "cell"),
                    heard.astype(np.int32 if recording.has_spikes else np.float32),
                ),
                "correlation": (("trial", "memory"), correlation),
                "cued_memory": ("trial", trials.memories),
                "given_context": ("trial", trials.contexts),
                "answer": ("trial", answers),
                "trial_start": ("trial", starts, {"units": "second"}),
                **memory_data,
            }
        )
        return Outcome({name: float(value) for name, value in metrics.items()}, data, recording)

    def plot(self, result: Result) -> Figure:
        return recall.overview(result)


def _repeats_recall(settings: RecallSettings) -> bool:
    return settings.measure_recruitment and "recurrent" not in pathways(settings.lesion)
