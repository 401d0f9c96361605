"""Small changes to the features, chosen to make a classifier wrong."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from hipposim.dcn import contexts
from hipposim.dcn.network import Head


class Classifier(Protocol):
    def logits(self, x: np.ndarray) -> np.ndarray: ...

    def gradient(self, x: np.ndarray, logit_gradient: np.ndarray) -> np.ndarray:
        """Carry a gradient back from the logits to the features."""


@dataclass(frozen=True)
class Given:
    """A head whose context, and any offset to its logits, an attacker cannot touch."""

    head: Head
    codes: np.ndarray
    offset: np.ndarray | float = 0

    def logits(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.head.logits(x, self.codes) + self.offset)

    def gradient(self, x: np.ndarray, logit_gradient: np.ndarray) -> np.ndarray:
        return self.head.input_gradients(x, self.codes, logit_gradient)[0]


@dataclass(frozen=True)
class Inferred:
    """A head whose soft context comes from a coarse classifier of the same features."""

    head: Head
    coarse: Head

    def context(self, x: np.ndarray) -> np.ndarray:
        return self.coarse.probabilities(x, contexts.constant(len(x)))

    def logits(self, x: np.ndarray) -> np.ndarray:
        return self.head.logits(x, self.context(x))

    def gradient(self, x: np.ndarray, logit_gradient: np.ndarray) -> np.ndarray:
        codes = self.context(x)
        direct, by_code = self.head.input_gradients(x, codes, logit_gradient)
        by_coarse_logit = codes * (by_code - (by_code * codes).sum(axis=1, keepdims=True))
        indirect, _ = self.coarse.input_gradients(x, contexts.constant(len(x)), by_coarse_logit)
        return np.asarray(direct + indirect)


def attack(
    classifier: Classifier, x: np.ndarray, labels: np.ndarray, limit: float, steps: int
) -> np.ndarray:
    """Projected gradient ascent, which moves no feature by more than `limit`.

    It raises the log-odds against the true class, whose gradient, unlike the cross-entropy's,
    does not vanish for a confident classifier. A row is left alone once it is misclassified.
    """
    changed, rows = x.copy(), np.arange(len(x))
    for _ in range(steps if limit else 0):
        logits = classifier.logits(changed)
        still_right = logits.argmax(axis=1) == labels
        logits[rows, labels] = np.finfo(logits.dtype).min / 2
        direction = softmax(logits, axis=1)
        direction[rows, labels] -= 1
        step = np.sign(classifier.gradient(changed, direction * still_right[:, None]))
        changed = np.clip(changed + min(1, 2.5 / steps) * limit * step, x - limit, x + limit)
    return changed
