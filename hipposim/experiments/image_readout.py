"""Real images drive the circuit, and a linear readout names their class from CA3's spikes."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from pydantic import Field

from hipposim import seeds
from hipposim.circuit import Circuit
from hipposim.dcn import contexts
from hipposim.dcn.task import DataSettings, Examples, shared_task
from hipposim.engines import Simulator
from hipposim.errors import HipposimError
from hipposim.experiments.base import Experiment, Outcome
from hipposim.experiments.context_input import LEAD
from hipposim.experiments.memory_task import (
    CUE,
    RECALL_TRIAL,
    MemoryTask,
    RecallSettings,
    Trials,
    trial_counts,
)
from hipposim.experiments.requirements import require_parts
from hipposim.figures import classification
from hipposim.results.result import Result

METHODS = ("circuit", "circuit_direct", "circuit_baseline", "ann", "ann_baseline")

_TRIALS_PER_RUN = 100
_PENALTIES = (0.01, 0.1, 1)  # scikit-learn's C, chosen on a fifth of the training images
_DIRECT_SCALE = 10  # makes the penalty on the direct context's weights negligible


class ReadoutSettings(DataSettings):
    training_images: int = Field(
        2000, alias="images.train", ge=50, description="Images to learn from"
    )
    test_images: int = Field(500, alias="images.test", ge=1, description="Images to score on")
    rate_hz: float = Field(
        5, alias="images.rate_hz", gt=0, le=50, description="The mean rate that an image adds to EC"
    )
    strength: float = Field(1, alias="context.strength", ge=0, description="The context current")
    context_accuracy: float = Field(
        1,
        alias="context.accuracy",
        ge=0,
        le=1,
        description="The share of test contexts that is right",
    )


class ImageReadout(Experiment):
    """Show images to the circuit and to the ANN, with their superclass as context."""

    name = "image-readout"
    settings = ReadoutSettings
    measuring_keys = ("context.accuracy",)

    def check(self, circuit: Circuit, settings: ReadoutSettings) -> None:
        require_parts(self.name, circuit)

    def fetch(self, settings: ReadoutSettings, threads: int, progress: bool) -> str:
        task = shared_task(settings, threads, progress)
        for key, wanted, split in (
            ("images.train", settings.training_images, task.train),
            ("images.test", settings.test_images, task.test),
        ):
            if wanted > len(split.x):
                raise HipposimError(f"{key} = {wanted}: there are only {len(split.x)}; lower it")
        return task.fingerprint()

    def biological_seconds(self, settings: ReadoutSettings) -> float:
        return RECALL_TRIAL * (2 * settings.training_images + 3 * settings.test_images)

    def prepare(self, simulator: Simulator, settings: ReadoutSettings) -> dict[str, np.ndarray]:
        """Which test images each method gets right: in their context, and in a wrong one."""
        from hipposim.dcn.estimator import ContextClassifier

        task = shared_task(settings, simulator.threads, progress=False)
        rng = seeds.stream(simulator.seed, "images")
        train = task.train.take(rng.permutation(len(task.train.x))[: settings.training_images])
        test = task.test.take(rng.permutation(len(task.test.x))[: settings.test_images])
        taught, right = (contexts.one_hot(s.contexts, task.contexts) for s in (train, test))
        given = (right, contexts.degrade(right, 0, rng))

        circuit = _Presenter(simulator, settings, train, task.contexts)
        biased = _readout(circuit.counts(train, taught), train.labels)
        # Without any bias CA3 is nearly silent, so the controls give every image the same one.
        plain_train, plain_test = (circuit.counts(split, None) for split in (train, test))
        plain = _readout(plain_train, train.labels)
        direct = _readout(np.hstack([plain_train, _DIRECT_SCALE * taught]), train.labels)
        options: dict[str, Any] = {
            "context_noise": 0,
            "standardise": False,
            "random_state": rng.integers(2**31),
        }
        ann = ContextClassifier(**options).fit(train.x, train.labels, taught)
        ann_baseline = ContextClassifier(**options).fit(train.x, train.labels)
        answers = {
            "circuit": [biased.predict(circuit.counts(test, codes)) for codes in given],
            "circuit_direct": [
                direct.predict(np.hstack([plain_test, _DIRECT_SCALE * c])) for c in given
            ],
            "circuit_baseline": [plain.predict(plain_test)] * 2,
            "ann": [ann.predict(test.x, codes) for codes in given],
            "ann_baseline": [ann_baseline.predict(test.x)] * 2,
        }
        return {method: np.array(answers[method]) == test.labels for method in METHODS}

    def measure(
        self,
        simulator: Simulator,
        settings: ReadoutSettings,
        prepared: dict[str, np.ndarray],
        record: Sequence[str],
    ) -> Outcome:
        if record:
            raise HipposimError(f"{self.name} records no variables; leave out --record")
        wrong = np.arange(settings.test_images) >= settings.context_accuracy * settings.test_images
        return Outcome(
            {
                f"accuracy.{method}": float(np.where(wrong, correct[1], correct[0]).mean())
                for method, correct in prepared.items()
            }
        )

    def plot_sweep(self, result: Result) -> Figure:
        if list(result.request["vary"]) == ["context.accuracy"]:
            return classification.readouts(result)
        return super().plot_sweep(result)


class _Presenter:
    """Presents images as context-recall presents cues. Nothing learns but the readout."""

    def __init__(
        self, simulator: Simulator, settings: ReadoutSettings, train: Examples, count: int
    ) -> None:
        values = {
            "contexts": count,
            "context.strength": settings.strength,
            "item.rate_hz": settings.rate_hz,
        }
        self._task = MemoryTask(RecallSettings.checked(values), simulator.circuit, simulator.seed)
        self._simulator, self._mean = simulator, train.x.mean(axis=0)
        cells, features = simulator.circuit.populations["ec"].size, train.x.shape[1]
        self._feature_of_cell = np.arange(cells) * features // cells

    def counts(self, examples: Examples, codes: np.ndarray | None) -> np.ndarray:
        """The square roots of CA3's spike counts during each image."""
        task, simulator, counts = self._task, self._simulator, []
        given = np.zeros(len(examples.x), int) if codes is None else codes.argmax(axis=1)
        for start in range(0, len(given), _TRIALS_PER_RUN):
            rows = slice(start, start + _TRIALS_PER_RUN)
            above_mean = np.maximum(examples.x[rows] - self._mean, 0)[:, self._feature_of_cell]
            patterns = above_mean / np.maximum(above_mean.mean(axis=1, keepdims=True), 1e-12)
            trials = Trials(examples.labels[rows], patterns, given[rows])
            recording = simulator.run(task.recall_phases(simulator, trials))
            counts.append(
                trial_counts(recording, "ca3", len(patterns), RECALL_TRIAL, LEAD, LEAD + CUE)
            )
        return np.asarray(np.sqrt(np.concatenate(counts), dtype=np.float32))


def _readout(x: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.linear_model import LogisticRegression

    def fit(penalty: float, rows: slice) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'C' was deprecated", FutureWarning)
            return LogisticRegression(C=penalty, max_iter=2000, tol=1e-3).fit(x[rows], labels[rows])

    held = len(x) // 5
    best = max(_PENALTIES, key=lambda c: fit(c, slice(held, None)).score(x[:held], labels[:held]))
    return fit(best, slice(None))
