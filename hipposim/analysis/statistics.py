"""Intervals over seeds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def mean_and_margin(samples: ArrayLike, axis: int = -1) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the half-width of its 95% Student's t interval (NaN for one sample).

    Samples that are NaN are left out.
    """
    values = np.moveaxis(np.asarray(samples, float), axis, -1)
    is_there = ~np.isnan(values)
    count = is_there.sum(-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = values.sum(-1, where=is_there) / count
        variance = ((values - mean[..., None]) ** 2).sum(-1, where=is_there) / (count - 1)
        return mean, stdtrit(count - 1, 0.975) * np.sqrt(variance / count)
