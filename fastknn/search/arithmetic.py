"""Which sums to take, in what precision, and whether any pair may need the slow path.

A pair's bits may depend on Y, the options and the query row, never on the rest of the batch. So Y
alone settles how inexact sums are rounded, and a batch picks among engines only where they agree.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..kernels.engines.meeting import Measure
from ..kernels.metrics.chebyshev import Chebyshev
from ..kernels.metrics.cosine import Cosine
from ..kernels.metrics.minkowski import Minkowski, WholePower
from ..kernels.metrics.overlap import Overlap
from ..kernels.metrics.pearson import Pearson
from .options import Options
from .summary import Summary

BYTE, FLOAT32, FLOAT64 = np.dtype(np.int8), np.dtype(np.float32), np.dtype(np.float64)
SIMILARITIES = {"cosine": Cosine, "pearson": Pearson}

DENSE_FROM = 0.25
"""From this density of Y on, inexact sums are rounded as the dense engine rounds them."""
_MOST_WHOLE_POWER = 8
_MOST_FLOAT32_POWER = 4
_LARGEST_BYTE = 127
_NOISE = {FLOAT32: 2.0**-23 / 1e-5, FLOAT64: 2.0**-52 / 1e-10}
# Sums of powers are safe between these powers of two. Sums of squares must survive a product as well.
_POWER_RANGE = {FLOAT32: (-110, 120), FLOAT64: (-860, 950)}
_SQUARE_RANGE = {FLOAT32: (-110, 120), FLOAT64: (-400, 390)}


class Arithmetic(NamedTuple):
    measure: Measure
    result: np.dtype
    sums: np.dtype
    """The precision of sums that are not exact."""
    largest_term: float
    """Where sums are exact, the most that one column adds, in squared grid steps; else 0."""
    byte_step: float
    """The value of 1 in a byte, if all values fit in bytes; else 0."""
    degree: float
    """How a sum scales with the values, unless the distance does not: then 0."""
    centered: bool
    screens_narrow: bool
    """Whether sums that are not float64 may be screened in float32, where no pair is in doubt."""
    careful_dense: bool
    careful_sparse: bool
    """Whether those engines must be ready to rescue a pair."""
    dense_agrees: bool
    sparse_agrees: bool
    """Whether those engines give the bits that Y's density calls for."""

    @property
    def fills(self) -> bool:
        """Whether a missing value reads as 0."""
        return self.measure.filled_width > 0


class _Values(NamedTuple):
    """A summary, coarsened to what matters here so that similar batches share one answer."""

    step: float
    most_steps: int
    has_negative: bool
    log_smallest: int
    log_largest: int


def choose_arithmetic(
    options: Options, n_columns: int, both: Summary, result: np.dtype, dense: bool
) -> Arithmetic:
    """Settle the arithmetic for values that `both` describes. `dense` tells whether Y counts as dense."""
    step = both.grid_step
    on_grid = step > 0 and both.largest <= _LARGEST_BYTE * step
    values = _Values(
        step if on_grid else 0.0,
        int(both.largest / step) if on_grid else 0,
        both.has_negative,
        math.frexp(both.smallest)[1] - 1,
        math.frexp(both.largest)[1],
    )
    return _choose(options, n_columns, values, result, dense)


def counting() -> Arithmetic:
    """Return the arithmetic of `pairwise_overlap`, which sums nothing."""
    measure = Measure(Overlap(), 0, 0.0, False)
    return Arithmetic(measure, np.dtype(np.int64), FLOAT32, 1, 0, 0, False, False, False, False, True, True)


@lru_cache(maxsize=64)
def _choose(options: Options, n_columns: int, values: _Values, result: np.dtype, dense: bool) -> Arithmetic:
    p, fills = options.p, options.missing == "zero"
    exact = values.step > 0 and p in (None, 1, 2, math.inf)
    narrow = p is None or (p.is_integer() and p <= _MOST_FLOAT32_POWER)
    sums = result if p == math.inf or (dense and narrow) else FLOAT64
    if p is None:
        metric, careful = _similarity(options, n_columns, values, sums, exact)
    else:
        metric, careful = _minkowski(options, n_columns, values, sums, exact)
    least = max(options.min_overlap, 2 if options.metric == "pearson" and not fills else 0)
    all_agree = exact or p == math.inf or (sums == FLOAT64 and not fills)
    widest = max(1, values.most_steps * (2 if values.has_negative else 1))
    return Arithmetic(
        # With no columns at all, one of zeros gives the same distances.
        measure=Measure(metric, least, float(max(n_columns, 1) if fills else 0), result == FLOAT32),
        result=result,
        sums=sums,
        largest_term=widest**2 if exact else 0,
        byte_step=values.step if exact and (p is None or (p != math.inf and widest <= _LARGEST_BYTE)) else 0,
        degree=p or 0,
        centered=options.metric == "pearson" and not exact,
        # Pearson's products cancel, and a product of inexact squares can leave float32's range.
        screens_narrow=options.shrinkage < 1e6 and (p is not None or (exact and options.metric == "cosine")),
        careful_dense=careful,
        # Sparse rows reach their unshared columns by subtraction, which can cancel, and says little of a maximum.
        careful_sparse=careful or (fills and p is not None and (p == math.inf or not exact)),
        dense_agrees=all_agree or dense,
        sparse_agrees=all_agree or not dense,
    )


def _similarity(
    options: Options, n_columns: int, values: _Values, sums: np.dtype, exact: bool
) -> tuple[Any, bool]:
    low, high = _SQUARE_RANGE[sums]
    in_range = low < 2 * values.log_smallest and 2 * values.log_largest + n_columns.bit_length() < high
    careful = not exact and (options.metric == "pearson" or not in_range)
    return SIMILARITIES[options.metric](options.shrinkage, 2.0**low, _NOISE[sums]), careful


def _minkowski(
    options: Options, n_columns: int, values: _Values, sums: np.dtype, exact: bool
) -> tuple[Any, bool]:
    assert options.p is not None
    # Below p = 1, the differences leave their range before their powers do.
    p, (low, high) = options.p, (end * min(options.p, 1) for end in _POWER_RANGE[sums])
    prior = (options.prior or 0.0) if options.shrinkage else 0.0
    with np.errstate(over="ignore", under="ignore"):
        prior_total = float(options.shrinkage * np.float64(prior) ** p) if prior else 0.0
    whole = p.is_integer() and p <= _MOST_WHOLE_POWER
    metric = (Chebyshev if p == math.inf else WholePower if whole else Minkowski)(
        p=p,
        n_columns=float(n_columns),
        rescale=options.rescale and options.missing == "skip" and p != math.inf,
        shrinkage=options.shrinkage,
        prior=prior,
        prior_total=prior_total,
        floor=2.0**low,
        ceiling=2.0**high,
        noise=0.0 if exact else _NOISE[sums],
        factors=(True,) * int(p) if whole else None,
    )
    # Two values that differ at all differ by the last place of the smaller, or by a grid step.
    log_gap = math.log2(values.step) if values.step else values.log_smallest - np.finfo(sums).nmant - 1
    log_widest = values.log_largest + 1
    in_range = (
        low + max(0, n_columns.bit_length() - 16) < p * log_gap
        and p * log_widest + n_columns.bit_length() < high
    )
    prior_in_range = not prior or 2.0**low < prior_total < 2.0**high
    return metric, p != math.inf and not (in_range and prior_in_range)
