"""Contexts as inputs: one-hot, degraded, or combined with a baseline by Bayes' rule."""

import numpy as np


def one_hot(contexts: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(contexts[:, None] == np.arange(count), np.float32)


def constant(rows: int) -> np.ndarray:
    """The baseline's context, which makes B an ordinary bias."""
    return np.ones((rows, 1), np.float32)


def degrade(codes: np.ndarray, accuracy: float, rng: np.random.Generator) -> np.ndarray:
    """Move a share of the rows to another context, drawn uniformly.

    With equal generators, the rows that are wrong at one accuracy are wrong at all lower ones.
    """
    rows, count = codes.shape
    if accuracy >= 1 or count == 1:
        return codes
    wrong = (rng.permutation(rows) + rng.random()) / rows >= accuracy
    shift = wrong * rng.integers(1, count, rows)
    return np.take_along_axis(codes, (np.arange(count) - shift[:, None]) % count, axis=1)


def log_likelihood(codes: np.ndarray, context_of_class: np.ndarray, accuracy: float) -> np.ndarray:
    """log P(given context | class), by row and class. Add it to a baseline's logits."""
    matches = codes[:, context_of_class]
    chance = matches * accuracy + (1 - matches) * (1 - accuracy) / (codes.shape[1] - 1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(chance))
