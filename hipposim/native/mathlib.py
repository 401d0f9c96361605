"""Functions for kernels. They are short series, which the compiler can vectorise."""

import math
from typing import Any

from numba import njit
from numpy import float32, int32, uint32

from hipposim.native.intrinsics import (
    add32,
    bits_of_float,
    float_of_bits,
    multiply32,
    select,
    shift32,
    xor32,
)

_inline = njit(forceinline=True, error_model="numpy", fastmath={"contract"})

GOLDEN = 0x9E3779B9  # the step between counters that go into `mix`

_LN2_HIGH = float32(0.693359375)  # few bits, so that its multiples are exact
_LN2_LOW = float32(math.log(2) - 0.693359375)
_SQRT_HALF_BITS = int(float32(math.sqrt(0.5)).view(int32))
_ROUNDER = float32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
_EXPREL_SERIES = tuple(float32(1 / math.factorial(k)) for k in range(7, 0, -1))
_LONG_EXPREL_SERIES = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_LN2_HIGH_64, _LN2_LOW_64 = 0.6931471803691238, 1.9082149292705877e-10
_ATANH_SERIES = tuple(float32(2 / k) for k in (9, 7, 5, 3, 1))
_SINE_SERIES = tuple(float32((-1) ** k / math.factorial(2 * k + 1)) for k in range(5, -1, -1))


@_inline
def horner(x: Any, coefficients: Any) -> Any:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@_inline
def clip(x: Any, low: Any, high: Any) -> Any:
    """NaN passes through, so that it is noticed."""
    x = select(x < low, low, x)
    return select(x > high, high, x)


@_inline
def exp32(x: Any) -> Any:
    """Within two units in the last place. It is 0 below -88 and infinite above 88.4."""
    x = clip(x, float32(-88), float32(89))
    shifted = x * float32(1 / math.log(2)) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    scale = float_of_bits(int32(int32(bits_of_float(shifted) + int32(127)) << int32(23)))
    return (float32(1) + rest * horner(rest, _EXPREL_SERIES)) * scale


@_inline
def _exprel_near_zero(x: Any) -> Any:
    """Odd and even powers apart, so that the processor can work on both at once."""
    square, series = x * x, _LONG_EXPREL_SERIES
    odd, even = series[1], series[0]
    for k in range(1, 6):
        odd, even = odd * square + series[2 * k + 1], even * square + series[2 * k]
    return (even * x + odd) * x + 1


@_inline
def exp64(x: Any) -> Any:
    """As `exp32`. It is 0 below -709 and infinite above 709.4."""
    x = clip(x, -709.0, 710.0)
    shifted = x * (1 / math.log(2)) + 1.5 * 2**52
    power = shifted - 1.5 * 2**52
    rest = x - power * _LN2_HIGH_64 - power * _LN2_LOW_64
    return (1 + rest * _exprel_near_zero(rest)) * float_of_bits(bits_of_float(shifted) + 1023 << 52)


@_inline
def exp(x: Any) -> Any:
    """In the precision of its argument."""
    if isinstance(x, float32):  # type: ignore[misc]
        return exp32(x)
    return math.exp(x)


@_inline
def exprel32(x: Any) -> Any:
    return select(abs(x) < float32(0.35), horner(x, _EXPREL_SERIES), (exp32(x) - float32(1)) / x)


@_inline
def exprel64(x: Any) -> Any:
    return select(abs(x) < 0.35, _exprel_near_zero(x), (exp64(x) - 1) / x)


@_inline
def log32(x: Any) -> Any:
    """Of a positive number."""
    power = int32(int32(bits_of_float(x) - _SQRT_HALF_BITS) >> int32(23))
    mantissa = float_of_bits(int32(bits_of_float(x) - int32(power << int32(23))))
    ratio = (mantissa - float32(1)) / (mantissa + float32(1))
    return float32(power) * float32(math.log(2)) + ratio * horner(ratio * ratio, _ATANH_SERIES)


@_inline
def mix(x: Any) -> Any:
    """A bijection of 32-bit words that passes for random (the MurmurHash3 finaliser)."""
    x = multiply32(xor32(x, shift32(x, 16)), 0x85EBCA6B)
    x = multiply32(xor32(x, shift32(x, 13)), 0xC2B2AE35)
    return xor32(x, shift32(x, 16))


@_inline
def _bits(key: Any, counter: Any) -> Any:
    return mix(add32(mix(xor32(counter, key)), mix(key)))


@_inline
def rand(key: Any, counter: Any) -> Any:
    """Uniform on [0, 1), and a function of its arguments alone."""
    return float32(int32(_bits(key, counter) >> uint32(8))) * float32(2.0**-24)


@_inline
def randn(key: Any, counter: Any) -> Any:
    """Standard normal, by the Box-Muller transform. Its tails reach 6.6."""
    uniform = (float32(int32(_bits(key, counter) >> uint32(1))) + float32(0.5)) * float32(2.0**-31)
    angle = (rand(uint32(~key), counter) - float32(0.5)) * float32(math.pi)
    radius = math.sqrt(abs(float32(2) * log32(uniform)))
    return radius * angle * horner(angle * angle, _SINE_SERIES)
