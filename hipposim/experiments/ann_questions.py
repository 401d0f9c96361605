"""What the paper leaves open about its network: size, learned context, and attacks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hipposim import seeds
from hipposim.dcn import contexts
from hipposim.dcn.attacks import Classifier, Given, Inferred, attack
from hipposim.dcn.classification import HeadSettings
from hipposim.dcn.network import Head
from hipposim.dcn.task import Task, shared_task
from hipposim.experiments.base import Bench, Experiment, Outcome
from hipposim.settings import Settings


@dataclass(frozen=True)
class Trained:
    task: Task
    baseline: Head
    context: Head
    coarse: Head | None

    @property
    def no_context(self) -> np.ndarray:
        return contexts.constant(len(self.task.test.x))

    @property
    def true_context(self) -> np.ndarray:
        return contexts.one_hot(self.task.test.contexts, self.task.contexts)

    def classifiers(self) -> dict[str, Classifier]:
        """The baseline, the context network, and the baseline limited to the true superclass."""
        offset = contexts.log_likelihood(self.true_context, self.task.context_of_class, 1)
        return {
            "baseline": Given(self.baseline, self.no_context),
            "context": Given(self.context, self.true_context),
            "bayes": Given(self.baseline, self.no_context, offset),
        }

    def accuracies(self) -> dict[str, float]:
        test = self.task.test
        return {
            f"accuracy.{n}": test.accuracy(c.logits(test.x)) for n, c in self.classifiers().items()
        }


class _AnnExperiment(Experiment):
    model = None
    settings: ClassVar[type[Settings]] = HeadSettings
    learns_context = True

    def fetch(self, settings: HeadSettings, threads: int, progress: bool) -> str:
        return shared_task(settings, threads, progress).fingerprint()

    def prepare(self, bench: Bench, settings: HeadSettings) -> Trained:
        task = shared_task(settings, bench.threads, progress=False)
        codes, coarse = contexts.one_hot(task.train.contexts, task.contexts), None
        if self.learns_context:
            coarse = settings.fit(
                task, None, bench.seed, labels=task.train.contexts, classes=task.contexts
            )
        baseline, context = (settings.fit(task, given, bench.seed) for given in (None, codes))
        return Trained(task, baseline, context, coarse)


def _matched_baseline(
    trained: Trained, settings: HeadSettings, parameters: int, seed: int
) -> dict[str, float]:
    """A baseline that is widened until it has at least so many parameters."""
    task = trained.task
    hidden = math.ceil((parameters - task.classes) / (task.train.x.shape[1] + 1 + task.classes))
    head = settings.fit(task, None, seed, hidden=hidden)
    return {
        "accuracy.matched": task.test.accuracy(head.logits(task.test.x, trained.no_context)),
        "parameters.matched": len(head.parameters),
    }


class HeadSize(_AnnExperiment):
    """Accuracy for a size of the ANN's head, with and without context."""

    name = "dcn-size"
    learns_context = False

    def measure(
        self, bench: Bench, settings: HeadSettings, prepared: Trained, record: Sequence[str]
    ) -> Outcome:
        count = len(prepared.context.parameters)
        sizes = {
            "parameters.baseline": len(prepared.baseline.parameters),
            "parameters.context": count,
        }
        return Outcome(
            prepared.accuracies() | _matched_baseline(prepared, settings, count, bench.seed) | sizes
        )


class LearnedContext(_AnnExperiment):
    """The ANN's context comes from a learned coarse classifier, with no labels at test time."""

    name = "dcn-learned-context"

    def measure(
        self, bench: Bench, settings: HeadSettings, prepared: Trained, record: Sequence[str]
    ) -> Outcome:
        assert prepared.coarse is not None
        test, head, count = prepared.task.test, prepared.context, prepared.task.contexts
        soft = Inferred(head, prepared.coarse).context(test.x)
        hard = contexts.one_hot(soft.argmax(axis=1), count)
        averaged: Any = sum(
            soft[:, [k]]
            * head.probabilities(test.x, contexts.one_hot(np.full(len(soft), k), count))
            for k in range(count)
        )
        both = len(head.parameters) + len(prepared.coarse.parameters)
        learned = {
            "accuracy.hard": test.accuracy(head.logits(test.x, hard)),
            "accuracy.soft": test.accuracy(head.logits(test.x, soft)),
            "accuracy.averaged": test.accuracy(averaged),
            "accuracy.coarse": float(np.mean(soft.argmax(axis=1) == test.contexts)),
        }
        return Outcome(
            prepared.accuracies()
            | learned
            | _matched_baseline(prepared, settings, both, bench.seed)
        )


class AttackSettings(HeadSettings):
    epsilon: float = Field(
        0.05, ge=0, description="The most that a feature may change, in standard deviations"
    )
    steps: int = Field(20, ge=1, le=1000, description="Steps of the attack")


class Adversarial(_AnnExperiment):
    """The ANN's accuracy under small adversarial changes of its features."""

    name = "dcn-adversarial"
    settings = AttackSettings
    measuring_keys = ("epsilon", "steps")

    def measure(
        self, bench: Bench, settings: AttackSettings, prepared: Trained, record: Sequence[str]
    ) -> Outcome:
        assert prepared.coarse is not None
        test = prepared.task.test
        limit = settings.epsilon * math.sqrt(prepared.task.train.x.var(axis=0).mean())

        def attacked(classifier: Classifier, labels: np.ndarray) -> np.ndarray:
            return attack(classifier, test.x, labels, limit, settings.steps)

        metrics = {
            f"accuracy.{name}": test.accuracy(classifier.logits(attacked(classifier, test.labels)))
            for name, classifier in prepared.classifiers().items()
        }
        # The attacker may aim at the whole system or at its context, whichever works for an image.
        system, coarse = (
            Inferred(prepared.context, prepared.coarse),
            Given(prepared.coarse, prepared.no_context),
        )
        at_context = attacked(coarse, test.contexts)
        answers = [
            system.logits(x).argmax(axis=1) for x in (attacked(system, test.labels), at_context)
        ]
        signs = seeds.stream(bench.seed, "random change").choice([-1, 1], test.x.shape)
        noisy = prepared.baseline.logits(test.x + limit * signs, prepared.no_context)
        return Outcome(
            metrics
            | {
                "accuracy.learned": float(np.mean((np.array(answers) == test.labels).all(axis=0))),
                "accuracy.coarse": float(
                    np.mean(coarse.logits(at_context).argmax(axis=1) == test.contexts)
                ),
                "accuracy.random_change": test.accuracy(noisy),
            }
        )
