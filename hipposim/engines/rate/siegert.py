"""Siegert's integral, which gives the mean time that a noisy leaky integrator takes to fire.

A table would keep loops from being vectorised. These rational fits are within 0.3%.
"""

import math
from typing import Any

from numba import njit
from numpy import float32

from hipposim.native.mathlib import clip, exp32, horner, log32

SILENT_BEYOND = 5  # standard deviations below threshold: under 1e-5 spikes in a time constant

_inline = njit(forceinline=True, error_model="numpy", fastmath={"contract"})
_DRIFT_ABOVE, _DRIFT_BELOW, _DAWSON_ABOVE, _DAWSON_BELOW = (
    tuple(map(float32, coefficients))
    for coefficients in (
        (0.28132113, 1),
        (0.30865501, 0.91262639, 1),
        (0.01062894, 0.02414863, 1),
        (0.0097225, 0.05542123, 0.36291016, 1),
    )
)


@_inline
def _drift(z: Any) -> Any:
    """The exponential of the time to climb from -|z| to 0."""
    x = abs(z)
    return float32(1.88736452) * x + horner(x, _DRIFT_ABOVE) / horner(x, _DRIFT_BELOW)


@_inline
def _barrier(z: Any) -> Any:
    """The further time to climb to a z above 0, by way of Dawson's function."""
    x = clip(z, float32(0), float32(SILENT_BEYOND))
    dawson = x * horner(x * x, _DAWSON_ABOVE) / horner(x * x, _DAWSON_BELOW)
    return float32(math.sqrt(2 * math.pi)) * exp32(float32(0.5) * x * x) * dawson


@_inline
def passage_time(start: Any, end: Any) -> Any:
    """In membrane time constants. Both ends are in standard deviations above the mean voltage."""
    low, high = float32(start), float32(end)
    return log32(_drift(low) / _drift(high)) + _barrier(high) - _barrier(low)
