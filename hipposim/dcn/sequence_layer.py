"""The layer f(Ax + Bx̂) as a next-position predictor, iterated from a cue."""

from functools import partial

import numpy as np
from scipy.special import softmax

from hipposim.dcn.network import context_layer

TARGET_PROBABILITY = 0.995  # of every stored transition, so that a whole route is seldom left
MAX_EPOCHS = 20_000
LEARNING_RATE = 1.0

_softmax_rows = partial(softmax, axis=1)


class SequenceLayer:
    """A softmax layer with one unit for each position, trained by gradient descent.

    Parameters
    ----------
    routes : ndarray of int, routes by steps
        The unit of each position along each route.
    contexts : ndarray of int
        The context of each route.

    Attributes
    ----------
    state_weights, context_weights : ndarray
        A (units by units) and B (contexts by units). Both start at zero.
    epoch_count : float
        Passes over all routes until every transition had `TARGET_PROBABILITY`; NaN if `MAX_EPOCHS`
        were not enough.
    """

    def __init__(self, routes: np.ndarray, contexts: np.ndarray) -> None:
        unit_count, context_count = routes.max() + 1, contexts.max() + 1
        self._states = np.eye(unit_count, dtype=np.float32)
        self._contexts = np.eye(context_count, dtype=np.float32)
        self.state_weights = np.zeros((unit_count, unit_count), np.float32)
        self.context_weights = np.zeros((context_count, unit_count), np.float32)
        x, targets = self._states[routes[:, :-1].ravel()], routes[:, 1:].ravel()
        context = self._contexts[np.repeat(contexts, routes.shape[1] - 1)]
        examples, self.epoch_count = np.arange(len(targets)), np.nan
        for epoch in range(MAX_EPOCHS):
            error = self._predict_next(x, context)
            if error[examples, targets].min() >= TARGET_PROBABILITY:
                self.epoch_count = epoch
                break
            error[examples, targets] -= 1  # the gradient of the cross-entropy at the logits
            self.state_weights -= LEARNING_RATE * x.T @ error
            self.context_weights -= LEARNING_RATE * context.T @ error

    def _predict_next(self, x: np.ndarray, context: np.ndarray) -> np.ndarray:
        return context_layer(x, context, self.state_weights, self.context_weights, _softmax_rows)

    def sample_routes(
        self,
        cues: np.ndarray,
        contexts: np.ndarray,
        strength: float,
        step_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw each next unit from the layer's output, with B scaled by `strength`.

        Returns the units that follow each of `cues`, as cues by steps.
        """
        context, states = strength * self._contexts[contexts], [cues]
        for _ in range(step_count):
            cumulative = self._predict_next(self._states[states[-1]], context).cumsum(axis=1)
            draws = rng.random((len(cues), 1)) * cumulative[:, -1:]
            states.append((cumulative < draws).sum(axis=1))
        return np.transpose(states[1:])
