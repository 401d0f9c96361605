"""The shape of a postsynaptic potential."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Shape(NamedTuple):
    """In the units of the trace and of its times. What the trace is too short to show is NaN."""

    amplitude: float
    rise: float  # from 20 to 80% of the peak
    decay: float  # the time constant of the fall from 80 to 20%


def potential_shape(times: ArrayLike, trace: ArrayLike) -> Shape:
    """The trace starts at rest, before the potential."""
    t, change = np.asarray(times), np.asarray(trace) - np.asarray(trace)[0]
    top = int(abs(change).argmax())
    if not change[top]:
        return Shape(0, np.nan, np.nan)
    share = change / change[top]
    rising, falling = np.maximum.accumulate(share[: top + 1]), np.minimum.accumulate(share[top:])
    rise = np.ptp(np.interp([0.2, 0.8], rising, t[: top + 1]))
    fall = np.ptp(np.interp([-0.8, -0.2], -falling, t[top:], right=np.nan))
    return Shape(float(change[top]), float(rise), float(fall / np.log(4)))
