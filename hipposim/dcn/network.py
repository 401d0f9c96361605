"""The paper's head: a context layer of ELU units, dropout, and a softmax."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import DTypeLike
from scipy.special import softmax

from hipposim.native.intrinsics import select
from hipposim.native.mathlib import clip, exp

HIDDEN_UNITS = 256
Features = Any  # an array, or a scipy sparse matrix

# Exponents stop here, at 1e-13: products of much smaller numbers are denormal, and slow.
_FAINTEST = np.float32(-30)

_compile = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


def elu(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(x, 0) + np.expm1(np.minimum(x, 0)))


def _elu_slope(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(np.minimum(x, 0)))


def context_layer(
    x: np.ndarray,
    context: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    f: Callable[[np.ndarray], np.ndarray] = elu,
) -> np.ndarray:
    """The paper's f(Ax + Bx̂), with a row for each example: ``f(x @ a + context @ b)``."""
    return f(x @ a + context @ b)


class Head:
    """`weights` lists A, B and the output layer's weights and bias: all views of `parameters`.

    With a single context that is always 1, B is an ordinary bias: that is the baseline.

    Attributes
    ----------
    feature_weights, context_weights : ndarray
        A (features x hidden) and B (contexts x hidden). B starts at zero, as a bias does.
    """

    def __init__(
        self,
        features: int,
        contexts: int,
        classes: int,
        *,
        rng: np.random.Generator,
        hidden: int = HIDDEN_UNITS,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._shapes = [(features, hidden), (contexts, hidden), (hidden, classes), (1, classes)]
        self.parameters = np.zeros(sum(rows * columns for rows, columns in self._shapes), dtype)
        self.weights = self.views(self.parameters)
        self.feature_weights, self.context_weights, self.output_weights, self.output_bias = (
            self.weights
        )
        for weights in (self.feature_weights, self.output_weights):
            limit = np.sqrt(6 / sum(weights.shape))  # Glorot's uniform rule
            weights[:] = rng.uniform(-limit, limit, weights.shape)

    def views(self, vector: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        return [
            p.reshape(s) for p, s in zip(np.split(vector, ends[:-1]), self._shapes, strict=True)
        ]

    def logits(self, x: np.ndarray, context: np.ndarray) -> np.ndarray:
        hidden = context_layer(x, context, self.feature_weights, self.context_weights)
        return np.asarray(hidden @ self.output_weights + self.output_bias)

    def probabilities(self, x: np.ndarray, context: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(self.logits(x, context), axis=1))

    def input_gradients(
        self, x: np.ndarray, context: np.ndarray, logit_gradient: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Carry a gradient back from the logits to the features and to the context."""
        slope = context_layer(x, context, self.feature_weights, self.context_weights, _elu_slope)
        slope *= logit_gradient @ self.output_weights.T
        return slope @ self.feature_weights.T, slope @ self.context_weights.T

    def gradients(
        self, x: Features, context: np.ndarray, labels: np.ndarray, mask: np.ndarray
    ) -> list[np.ndarray]:
        """The gradient of the mean cross-entropy, for each of `weights`.

        `mask` multiplies the hidden units: 0 for a dropped one, 1 / (1 - dropout) for the rest.
        """
        hidden, slope = x @ self.feature_weights, np.dot(context, self.context_weights)
        _activate(hidden.ravel(), slope.ravel(), mask.ravel())
        error = hidden @ self.output_weights
        bias_gradient = _softmax_error(error, self.output_bias[0], labels)
        slope *= error @ self.output_weights.T
        return [x.T.dot(slope), context.T.dot(slope), hidden.T.dot(error), bias_gradient]


@_compile
def _activate(hidden: Any, slope: Any, mask: Any) -> None:
    """Turn Ax and Bx̂ into the masked ELU of their sum, and its masked derivative."""
    zero, one = hidden.dtype.type(0), hidden.dtype.type(1)
    for k in range(len(hidden)):
        total = hidden[k] + slope[k]
        derivative = exp(clip(total, _FAINTEST * one, zero))
        hidden[k] = (select(total > zero, total, zero) + (derivative - one)) * mask[k]
        slope[k] = derivative * mask[k]


@_compile
def _softmax_error(error: Any, bias: Any, labels: Any) -> Any:
    """Turn products into the loss's gradient at the logits, and return its sum over rows."""
    real, (rows, classes) = error.dtype.type, error.shape
    share, summed, flat = real(1 / rows), np.zeros((1, classes), error.dtype), error.ravel()
    for row in range(rows):
        highest = real(-np.inf)
        for k in range(classes):
            error[row, k] += bias[k]
            highest = select(error[row, k] > highest, error[row, k], highest)
        for k in range(classes):
            error[row, k] -= highest
    for k in range(len(flat)):
        flat[k] = exp(clip(flat[k], real(_FAINTEST), real(0)))
    for row in range(rows):
        total = error[row].sum()
        error[row, labels[row]] -= total
        for k in range(classes):
            error[row, k] *= share / total
            summed[0, k] += error[row, k]
    return summed
