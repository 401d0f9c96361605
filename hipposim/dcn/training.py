"""Training by Adadelta, with dropout."""

import math
from typing import Any

import numpy as np
from numba import njit
from scipy import sparse

from hipposim.dcn.contexts import degrade
from hipposim.dcn.network import HIDDEN_UNITS, Features, Head
from hipposim.native.mathlib import GOLDEN, mix

BATCH_SIZE = 128
DROPOUT = 0.5
EPOCHS = 20
MIN_UPDATES = 3000  # tuned: Adadelta's first steps are tiny, so small data sets need many epochs
ROBUST_NOISE = 0.05  # tuned on held-out training images
RHO, EPSILON = 0.95, 1e-8

_SPARSE_BELOW = 0.2


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def adadelta(parameters: Any, gradient: Any, squared_gradient: Any, squared_step: Any) -> None:
    """One step of Zeiler's rule, with a learning rate of 1."""
    real = parameters.dtype.type
    rho, rest, epsilon = real(RHO), real(1 - RHO), real(EPSILON)
    floor = real(1e-30)  # keeps the averages of unused weights from becoming denormal
    for k in range(len(parameters)):
        squared_gradient[k] = rho * squared_gradient[k] + (rest * gradient[k] * gradient[k] + floor)
        step = np.sqrt((squared_step[k] + epsilon) / (squared_gradient[k] + epsilon)) * gradient[k]
        squared_step[k] = rho * squared_step[k] + (rest * step * step + floor)
        parameters[k] -= step


@njit(cache=True, nogil=True)
def _fill_mask(mask: Any, key: Any, dropout: float) -> None:
    threshold, kept = np.uint32(dropout * 2**32), mask.dtype.type(1 / (1 - dropout))
    for k in range(len(mask)):
        mask[k] = kept * (mix(np.uint32(key + k * GOLDEN)) >= threshold)


class Trainer:
    """Holds the optimiser's state for one head. Arrays must have the head's dtype."""

    def __init__(
        self,
        head: Head,
        rng: np.random.Generator,
        *,
        batch_size: int = BATCH_SIZE,
        dropout: float = DROPOUT,
    ) -> None:
        self.head, self._rng, self._batch_size, self._dropout = head, rng, batch_size, dropout
        self._state = [(w.ravel(), *np.zeros((2, w.size), w.dtype)) for w in head.weights]

    def epoch(self, x: Features, context: np.ndarray, labels: np.ndarray) -> None:
        """Present every example once, in random order."""
        order, hidden = self._rng.permutation(len(labels)), self.head.feature_weights.shape[1]
        starts = range(0, len(order), self._batch_size)
        for start, key in zip(starts, self._rng.integers(2**32, size=len(starts)), strict=True):
            rows = order[start : start + self._batch_size]
            mask = np.empty(len(rows) * hidden, x.dtype)
            _fill_mask(mask, key, self._dropout)
            self.step(x[rows], context[rows], labels[rows], mask)

    def step(self, x: Features, context: np.ndarray, labels: np.ndarray, mask: np.ndarray) -> None:
        gradients = self.head.gradients(x, context, labels, mask)
        for gradient, (weights, *averages) in zip(gradients, self._state, strict=True):
            adadelta(weights, gradient.ravel(), *averages)


def compact(x: np.ndarray) -> Features:
    """A sparse matrix if that is faster, as it is for VGG16's features, of which 85% are zero."""
    return sparse.csr_array(x) if np.count_nonzero(x) < _SPARSE_BELOW * x.size else x


def default_epochs(examples: int, batch_size: int = BATCH_SIZE) -> int:
    return max(EPOCHS, math.ceil(MIN_UPDATES / math.ceil(examples / batch_size)))


def train(
    x: Features,
    codes: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    *,
    hidden: int = HIDDEN_UNITS,
    epochs: int | None = None,
    batch_size: int = BATCH_SIZE,
    dropout: float = DROPOUT,
    context_noise: float = 0,
) -> Head:
    """Train a new head. In each epoch, a fresh share `context_noise` of the contexts is wrong.

    Equal generators give equal starting weights, batches and dropout, whatever the contexts.
    """
    noise_rng = rng.spawn(1)[0]
    head = Head(x.shape[1], codes.shape[1], classes, rng=rng, hidden=hidden)
    trainer = Trainer(head, rng, batch_size=batch_size, dropout=dropout)
    for _ in range(epochs or default_epochs(len(labels), batch_size)):
        trainer.epoch(x, degrade(codes, 1 - context_noise, noise_rng), labels)
    return head
