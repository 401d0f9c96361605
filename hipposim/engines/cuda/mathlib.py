"""The functions of model files that CUDA's own library lacks."""

import math
from typing import Any

from numba import njit

_inline = njit(forceinline=True, error_model="numpy")


@_inline
def exprel(x: Any) -> Any:
    return math.expm1(x) / x if x != 0 else math.exp(x)


@_inline
def sign(x: Any) -> Any:
    return math.copysign(1, x) if abs(x) > 0 else x


@_inline
def truncated(x: Any) -> Any:
    return x - math.copysign(abs(x) % 1, x)
