"""Which sums to take, in what precision, and whether any pair may need the fallback.

A pair's bits may depend on Y, the options and the query row, never on the rest of the batch. So Y
alone settles how inexact sums are rounded, and a batch picks among engines only where they agree.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..data import Summary
from ..runtime import FLOAT32, FLOAT64, is_affordable, tuning
from .definitions.overlap import Overlap
from .definitions.weighted import Weighted
from .options import Options
from .registry import metric_named
from .values import Values

DENSE_FROM = 0.25
"""From this density of Y on, inexact sums are rounded as the dense engine rounds them."""
_FORCED_DENSITY = {"dense": True, "bits": True, "panel": False, "scatter": False, "full_scatter": False}
_LARGEST_BYTE, _LARGEST_PIXEL = 127, 255


@dataclass(frozen=True)
class Arithmetic:
    """How one search adds up its pairs. All its parts share it, and so give the same bits."""

    options: Options
    metric: Any = field(compare=False)
    """The options' metric, fitted to the values."""
    is_dense: bool
    """Whether Y is so dense that inexact sums are rounded as the dense engine rounds them."""
    min_overlap: int
    filled_width: float
    """The number of columns if gaps read as 0, else 0."""
    result: np.dtype
    sums: np.dtype
    """The precision of sums that are not exact."""
    largest_term: float
    """Where sums are exact, the most that one column adds, in squared grid steps, or in steps; else 0."""
    byte_step: float = 0
    """The value of 1 in a byte, if all values fit in bytes; else 0."""
    is_exact_in_float32: bool = False
    """Whether short runs of float32 add without rounding, as they do for stars and for pixels."""
    centered: bool = False
    float32_thresholds: bool = False
    """Whether sums that are not float64 may be tested in float32, where no pair is ill-conditioned."""
    checked_dense: bool = False
    checked_sparse: bool = False
    """Whether those engines must look for ill-conditioned sums, and send those pairs to the fallback."""
    dense_agrees: bool = True
    sparse_agrees: bool = True
    """Whether those engines give the bits that Y's density calls for."""
    on_ranks: Any = None
    """For a metric of ranks, the arithmetic of rows that are ranked beforehand, if those give its distances."""

    @property
    def float_sums(self) -> np.dtype:
        """The floats in which dense rows are added."""
        return FLOAT32 if self.is_exact_in_float32 else self.sums

    @property
    def fills(self) -> bool:
        """Whether a missing value reads as 0."""
        return self.filled_width > 0


def choose_arithmetic(
    options: Options, n_columns: int, queries: Summary, rows: Summary, dense: bool | None = None
) -> Arithmetic:
    """Settle the arithmetic of a search, however it is cut into tiles.

    If the rows are only some of Y, `dense` says what all of it is.
    """
    both, strategy = rows.merged(queries), tuning.current().strategy
    step = both.grid_step if both.largest <= _LARGEST_BYTE * both.grid_step else 0.0
    widest = max(1, int(both.largest / step) * (2 if both.has_negative else 1)) if step else 1
    logs = math.frexp(both.smallest)[1] - 1, math.frexp(both.largest)[1]
    are_pixels = both.grid_step == 1 and both.largest <= _LARGEST_PIXEL and not both.has_negative
    values = Values(n_columns, step, widest, *logs, both.density == 1, are_pixels)
    if dense is None:
        dense = _FORCED_DENSITY.get(strategy or "", is_dense(rows, n_columns))
    # The class too, since metrics compare as the tuples that they are.
    return _choose(
        options, type(options.definition).__name__, values, FLOAT32 if both.is_float32 else FLOAT64, dense
    )


def is_dense(rows: Summary, n_columns: int) -> bool:
    """Tell whether Y suits the dense engine. A few long rows do not, as it pads them to a whole tile."""
    return rows.density >= DENSE_FROM and is_affordable(8 * tuning.PADDING * n_columns, rows.cells)


def counting(options: Options) -> Arithmetic:
    """Return the arithmetic of `pairwise_overlap`, which sums nothing."""
    return Arithmetic(
        options=options,
        metric=Overlap(),
        is_dense=True,
        min_overlap=0,
        filled_width=0.0,
        result=np.dtype(np.int64),
        sums=FLOAT32,
        largest_term=1,
        is_exact_in_float32=True,
    )


@lru_cache(maxsize=64)
def _choose(options: Options, _: str, values: Values, result: np.dtype, dense: bool) -> Arithmetic:
    metric: Any = options.definition
    fills = options.missing == "zero"
    if options.w is not None:
        metric = Weighted.of(metric, options.w.values)
    exact = values.step > 0 and metric.exact_on_grid
    sums = result if not metric.is_summed or (dense and metric.sums_in_float32) else FLOAT64
    values = values._replace(sums=sums, exact=exact)
    metric, checked = metric.fitted(options, values)
    all_agree = exact or not metric.is_summed or (sums == FLOAT64 and not fills)
    arithmetic = Arithmetic(
        options=options,
        metric=metric,
        is_dense=dense,
        min_overlap=max(options.min_overlap, 0 if fills else metric.least_overlap),
        # With no columns at all, one of zeros gives the same distances.
        filled_width=float(max(values.n_columns, 1) if fills else 0),
        result=result,
        sums=sums,
        largest_term=max(values.widest**2, 2) if exact else 0,
        byte_step=values.step if exact and metric.fits_bytes(values) else 0,
        is_exact_in_float32=exact
        or (values.are_pixels and metric.exact_on_grid and not metric.ignores_level),
        centered=metric.ignores_level and not exact,
        float32_thresholds=options.shrinkage < 1e6 and metric.tests_in_float32(values),
        checked_dense=checked,
        checked_sparse=checked or (fills and metric.join_may_cancel(values)),
        dense_agrees=all_agree or dense,
        sparse_agrees=all_agree or not dense,
    )
    if not metric.compares_ranks:
        return arithmetic
    on_ranks = (
        replace(_choose_for_ranks(options, values, dense), result=result)
        if fills or values.complete
        else None
    )
    return replace(arithmetic, dense_agrees=False, sparse_agrees=False, on_ranks=on_ranks)


def _choose_for_ranks(options: Options, values: Values, dense: bool) -> Arithmetic:
    """Ranks are doubled, to be whole. They have lost their mean or, if gaps read as 0, the rank of 0."""
    name, reach = ("pearson", 2) if options.missing == "zero" else ("cosine", 1)
    largest = reach * max(values.n_columns - 1, 1)
    step = float(largest <= _LARGEST_BYTE)
    ranks = Values(
        values.n_columns, step, 2 * largest if step else 1, 0, largest.bit_length(), values.complete
    )
    return _choose(replace(options, definition=metric_named(name)), name, ranks, FLOAT64, dense)
