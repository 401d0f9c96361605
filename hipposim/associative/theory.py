"""Closed forms and mean-field results for binary memories. Sources are in docs/capacity.md."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, ndtr, ndtri, owens_t

_SIGNAL_TO_NOISE = np.linspace(0.2, 4, 3801)


class Limit(NamedTuple):
    patterns_per_cell: float
    overlap: float  # of the retrieved state with its pattern, at that load


def gated_limit(contexts: int = 1, pool_fraction: float = 1) -> Limit:
    """A dense network of 1 and -1 cells, of which each context enables a random share.

    This is the largest load at which the zero-temperature mean-field equations have a retrieval
    state. The other contexts add noise to the weights. With no others it is Hopfield's limit.
    """
    y, others = _SIGNAL_TO_NOISE, contexts - 1
    overlap = erf(y / np.sqrt(2))
    noise = overlap / y
    susceptibility = np.sqrt(2 / np.pi) * np.exp(-(y**2) / 2) / noise
    fed_back, direct = 1 + others * pool_fraction**4, 1 + others * pool_fraction**2
    loads = noise**2 / (fed_back * (1 / (1 - susceptibility) ** 2 - 1) + direct)
    best = loads.argmax()
    return Limit(float(loads[best] * contexts * pool_fraction), float(overlap[best]))


@cache
def best_pool_fraction(contexts: int) -> float:
    fractions = np.arange(1, 101) / 100
    return float(max(fractions, key=lambda share: gated_limit(contexts, share).patterns_per_cell))


def treves_rolls_patterns(fan_in: float, activity: ArrayLike, k: float = 0.25) -> np.ndarray:
    """For sparse, diluted networks with the covariance rule. `k` is from 0.2 to 0.3."""
    share = np.asarray(activity)
    return np.asarray(k * fan_in / (share * np.log(1 / share)))


def clipped_patterns(connectivity: float, activity: ArrayLike) -> np.ndarray:
    """For sparse networks whose synapses are either potentiated or not."""
    return np.asarray(connectivity / np.square(activity))


def potentiated_share(activity: float, patterns: int) -> float:
    return 1 - (1 - activity**2) ** patterns


def separated_overlap(correlation: ArrayLike, activity: float) -> np.ndarray:
    """The share of active cells that two inputs have in common after a random projection.

    Their drives are normal with this `correlation`, and the most driven share `activity` fires.
    """
    r, threshold = np.asarray(correlation), ndtri(1 - activity)
    both = ndtr(-threshold) - 2 * owens_t(threshold, np.sqrt((1 - r) / (1 + r)))
    return np.asarray(both / activity)
