"""A real power in every lane, from a vector logarithm and exponential."""

import math
from functools import cache

import numpy as np

from .lanes import Lanes, Operand, larger, mul_add, smaller, where

_MANTISSA_BITS = 52
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # Adding it leaves the nearest integer in the low bits.
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LIFT = 64  # Enough to make any subnormal number normal.

# log₂ m = s · Σ c · s^2i, where s = (m − 1) / (m + 1); and 2^f = 1 + f · Σ c · f^i.
_LOG_SERIES = tuple(2 / math.log(2) / (2 * i + 1) for i in range(10))
_EXP_SERIES = tuple(math.log(2) ** i / math.factorial(i) for i in range(1, 14))
_LARGEST_S = 3 - 2 * math.sqrt(2)


def power(base: Lanes, exponent: Lanes) -> Lanes:
    """Return base ** exponent for float64 lanes, where base ≥ 0 or NaN and exponent > 0.

    The relative error is about 2e-16 · (1 + |log₂ result|).
    """
    subnormal = base < np.finfo(np.float64).tiny
    log = _log2(where(subnormal, base * 2.0**_LIFT, base), _LOG_SERIES) - where(
        subnormal, base.like(_LIFT), 0
    )
    log = log * exponent
    # In two factors, so that the result overflows and underflows as a product does.
    shift = where(log > 1000, base.like(100), where(log < -1000, base.like(-100), 0))
    result = _exp2(log - shift, _EXP_SERIES) * _exp2(shift, ())
    return where((base > 0) & (base < math.inf), result, base)


def quick_power(base: Lanes, exponent: Lanes) -> Lanes:
    """As `power` in two thirds of the time, with an error of 5e-14 · (1 + exponent).

    A base or result outside the range of normal numbers counts as that range's end, and NaN gives 0.
    """
    log = _log2(base, _economised(_LOG_SERIES, 0, _LARGEST_S**2, 6))
    return where(base > 0, _exp2(log * exponent, _economised(_EXP_SERIES, -0.5, 0.5, 9)), 0)


@cache
def _economised(series: tuple[float, ...], low: float, high: float, n_terms: int) -> tuple[float, ...]:
    """Return the shorter series that is nearly best on an interval."""
    from numpy.polynomial import Chebyshev, Polynomial

    shorter = Polynomial(series).convert(domain=(low, high), kind=Chebyshev).truncate(n_terms)
    return tuple(shorter.convert(kind=Polynomial).coef)


def _log2(x: Lanes, series: tuple[float, ...]) -> Lanes:
    bits = x.view(np.int64)
    whole = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = (bits - (whole << _MANTISSA_BITS)).view(np.float64)  # From √½ to √2.
    s = (mantissa - 1) / (mantissa + 1)
    # Through the rounder: only AVX-512 converts int64 to float64 in one instruction.
    scale = (whole + x.like(_ROUNDER).view(np.int64)).view(np.float64) - _ROUNDER
    return mul_add(s, _polynomial(s * s, series), scale)


def _exp2(x: Lanes, series: tuple[float, ...]) -> Lanes:
    x = smaller(larger(x, -1021), 1023)
    rounded = x + _ROUNDER
    fraction = _polynomial(x - (rounded - _ROUNDER), (1.0, *series))
    return (fraction.view(np.int64) + (rounded.view(np.int64) << _MANTISSA_BITS)).view(np.float64)


def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    total: Operand = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = mul_add(total, x, coefficient)
    return x.like(total)
