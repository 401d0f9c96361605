"""The two learners that the circuit is compared with. Both get its items, cues and contexts."""

import numpy as np

from hipposim import seeds
from hipposim.dcn.network import Head
from hipposim.dcn.training import Trainer
from hipposim.experiments.memory_task import MemoryTask, Trials

MAX_PRESENTATIONS = 1000


class Ann:
    """The paper's head, with a class for each memory. Like the circuit, it learns trial by trial.

    Attributes
    ----------
    presentations : float
        How often each memory was shown before every whole item, in each context, gave its
        memory a probability above one half. Training stops there. NaN if it never happened.
    """

    def __init__(self, task: MemoryTask, seed: int) -> None:
        settings, trials = task.settings, task.encoding_trials()
        rng = seeds.stream(seed, "ann")
        self._one_hot = np.eye(settings.contexts, dtype=np.float32)
        self._cells = task.items.any(axis=0)  # the rest of EC is always zero, and only costs time
        items = self._inputs(trials)
        contexts = settings.encoding_strength * self._one_hot[trials.contexts]
        self.head = Head(items.shape[1], settings.contexts, settings.memories, rng=rng)
        trainer, self.presentations = Trainer(self.head, rng, batch_size=1), np.nan
        for presentation in range(1, MAX_PRESENTATIONS + 1):
            trainer.epoch(items, contexts, trials.memories)
            probabilities = self.head.probabilities(items, contexts)
            if probabilities[np.arange(len(items)), trials.memories].min() > 0.5:
                self.presentations = presentation
                break

    def _inputs(self, trials: Trials) -> np.ndarray:
        return trials.patterns[:, self._cells].astype(np.float32)

    def accuracy(self, task: MemoryTask) -> float:
        """Context strength scales B."""
        trials = task.recall_trials()
        contexts = task.settings.strength * self._one_hot[trials.contexts]
        answers = self.head.logits(self._inputs(trials), contexts).argmax(axis=1)
        return float(np.mean(answers == trials.memories))


def template_accuracy(task: MemoryTask) -> float:
    """Choose the stored memory with the most cue overlap plus strength x context match.

    Tied memories share the credit.
    """
    settings, trials = task.settings, task.recall_trials()
    contexts, items = np.divmod(np.arange(settings.memories), settings.items)
    overlap = trials.patterns.astype(int) @ task.items[items].T / max(task.items[0].sum(), 1)
    scores = overlap + settings.strength * (trials.contexts[:, None] == contexts)
    best = np.isclose(scores, scores.max(axis=1, keepdims=True))
    return float(np.mean(best[np.arange(len(best)), trials.memories] / best.sum(axis=1)))
