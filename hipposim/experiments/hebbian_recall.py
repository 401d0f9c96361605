"""Ponce-Morado et al.'s second model: a Hebbian network that completes partial cues."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from hipposim import seeds
from hipposim.associative import HebbianNetwork, HebbianOptions
from hipposim.experiments.base import Bench, Experiment, Outcome
from hipposim.experiments.pattern_task import PatternSettings, PatternTask
from hipposim.figures import associative
from hipposim.results.result import Result


class HebbianSettings(HebbianOptions, PatternSettings):
    pass


class HebbianRecall(Experiment):
    """Train a Hebbian EC-DG-CA3 network on binary patterns, then give it partial cues."""

    name = "hebbian-recall"
    model = None
    settings = HebbianSettings

    def measure(
        self, bench: Bench, settings: HebbianSettings, prepared: None, record: Sequence[str]
    ) -> Outcome:
        task, rng = PatternTask(settings, bench.seed), seeds.stream(bench.seed, "hebbian")
        network = HebbianNetwork(task.inputs.shape[1], task.outputs.shape[1], rng, settings)
        converged = network.train(task.inputs, task.outputs, bench.on_progress)
        recall, epochs = network.recall(task.cues), len(network.errors)
        has_output = task.gives_right(recall.outputs, task.outputs)
        has_closest = (recall.closest == task.right).all(axis=1)
        success = has_closest & (has_output | ~task.right.any(axis=1))
        metrics = {
            "epochs": epochs,
            "converged": converged,
            "accuracy": task.accuracy(network.respond(task.inputs)[0]),
            "cue_output": task.share_of_familiar(has_output),
            "cue_closest": has_closest.mean(),
            "success": success.all(),
            **task.by_cue("success", success),
        }
        data = task.dataset(recall.outputs).assign(
            closest=(("trial", "pattern"), recall.closest.astype(np.int8)),
            error=("epoch", network.errors),
        )
        if recall.completed is not None:
            metrics["ca1_completion"] = task.share_of_familiar(
                task.gives_right(recall.completed, task.inputs)
            )
            data["completed"] = (("trial", "ec_cell"), recall.completed.astype(np.int8))
        verdict = f"Learned {len(task.inputs)} patterns in {epochs} epoch(s)."
        if not converged and not network.errors[-1]:
            verdict = (
                "Training did not converge: CA3 learned, but CA1 cannot tell its outputs apart."
            )
        elif not converged:
            verdict = (
                f"Training did not converge, and stopped after {epochs} epochs with "
                f"{network.errors[-1]:.0%} of the patterns wrong."
            )
        return Outcome(
            {name: float(value) for name, value in metrics.items()},
            data.assign_coords(epoch=np.arange(1, epochs + 1)),
            report=[verdict, *task.report(recall.outputs, recall.closest)],
        )

    def plot(self, result: Result) -> Figure:
        return associative.cue_answers(result)
