"""A real power in every lane, from a vector logarithm and exponential."""

import math

import numpy as np

from .lanes import Lanes, Operand, larger, mul_add, smaller, where

_MANTISSA_BITS = 52
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # Adding it leaves the nearest integer in the low bits.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LIFT = 64  # Enough to make any subnormal number normal.

# log2 m = s · Σ c · s^2i, where s = (m − 1) / (m + 1); and 2^f = Σ c · f^i.
_LOG_SERIES = [2 / math.log(2) / (2 * i + 1) for i in range(10)]
_EXP_SERIES = [math.log(2) ** i / math.factorial(i) for i in range(14)]


def power(base: Lanes, exponent: Lanes) -> Lanes:
    """Return base ** exponent for float64 lanes, where base ≥ 0 or NaN and exponent > 0.

    The relative error is about 2e-16 · (1 + |log₂ result|).
    """
    result = _exp2(_log2(base) * exponent)
    return where((base > 0) & (base < math.inf), result, base)


def _log2(x: Lanes) -> Lanes:
    subnormal = x < np.finfo(np.float64).tiny
    bits = where(subnormal, x * 2.0**_LIFT, x).view(np.int64)
    whole = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = (bits - (whole << _MANTISSA_BITS)).view(np.float64)  # From √½ to √2.
    s = (mantissa - 1) / (mantissa + 1)
    scale = whole.to(np.float64)
    return mul_add(s, _polynomial(s * s, _LOG_SERIES), where(subnormal, scale - _LIFT, scale))


def _exp2(x: Lanes) -> Lanes:
    x = smaller(larger(x, -1100), 1100)
    rounded = x + _ROUNDER
    fraction = _polynomial(x - (rounded - _ROUNDER), _EXP_SERIES)
    whole = rounded.view(np.int64) - x.like(_ROUNDER).view(np.int64)
    # In two halves, so that the result overflows and underflows as a product does.
    half = whole >> 1
    scaled = (fraction.view(np.int64) + (half << _MANTISSA_BITS)).view(np.float64)
    return scaled * ((whole - half + 1023) << _MANTISSA_BITS).view(np.float64)


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    total: Operand = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = mul_add(total, x, coefficient)
    return x.like(total)
