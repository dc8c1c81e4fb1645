"""Lower bounds of distances, from rows that are quantized to int8.

Each takes sums of its own, and `join` turns them into sums that give at most the true distance. A bound allows for
the errors of its own float32 arithmetic, and for the 1e-5 by which the true distance may be computed too low: see
also `quantize_rows`.
"""

from typing import Any

import numpy as np

from ...kernels.simd import cpu
from ...kernels.simd.lanes import (
    Lanes,
    add_byte_products,
    add_int16_products,
    constant,
    mul_add,
    opaque,
    root,
    smaller,
    where,
)
from ...kernels.summing import MISSING_BYTE, Counts, Shared, Sums
from .cosine import Cosine
from .weighted import Weighted, WeightedOverlap
from .wrapper import Wrapper

_SLACK = 3e-5
_OFFSET = 128 if cpu.HAS_VNNI else 64
"""Added to one factor of a product of bytes, which must have no sign. Wider ones would overflow without VNNI."""

_add = add_int16_products if cpu.SUMS_BYTES_IN_INT16 else add_byte_products


class Bound(Wrapper):
    """For rows rounded to bytes. A row's totals are what `quantize_rows` found."""

    n_totals = 4
    levels = _OFFSET - 1
    """The largest byte."""
    sums_in_int16 = cpu.SUMS_BYTES_IN_INT16
    """Whether its sums are pairs of int16 until the end of a chunk. Each row's step keeps them from overflowing."""
    shares_step = False
    """Whether all rows must be rounded to one step. Otherwise each fills the range of bytes."""
    widest_step = np.inf
    error_norm = 2
    shifts_columns = True
    """Whether it is enough to know the rows less any one vector, so that their middle may be moved to 0."""
    unit_rows = False
    blank = 0
    """The byte that stands for a gap."""
    skips_zeros = False
    """Whether it must tell gaps from values, which then never round to 0."""

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        distances = self.metric.finish(sums, counts)
        return distances - abs(distances) * 2.0**-22  # The true one may be rounded down to float32.


def _add_products(total: Lanes, x: Lanes, y: Lanes) -> Lanes:
    # The offset goes to y: LLVM 22 never finishes a loop in which a repeated x is the factor without a sign.
    return _add(total, y + y.like(_OFFSET - 256 * (_OFFSET > 127)), x)


def _products(offset_sum: Lanes, x_totals: Sums) -> Lanes:
    return offset_sum - _OFFSET * x_totals[3]


def _not_negative(values: Lanes) -> Lanes:
    return where(values < 0, 0, values)  # A NaN stays.


def _least_square(square: Lanes, error: Lanes) -> Lanes:
    """Return at most (√square − error)², by the triangle inequality the least that the true square can be."""
    square = _not_negative(square)
    # Halving the exponent's bits gives the root's tangents, which lie above it by at most 6%. This is twice that.
    whole = np.dtype(f"i{square.dtype.itemsize}")
    twice_root = ((square.view(whole) >> 1) + int(np.array(4, square.dtype).view(whole)) // 2).view(
        square.dtype
    )
    return _not_negative(mul_add(-error, twice_root, square))


class SquaresBound(Bound):
    """Σ (x − y)² without gaps, from one product."""

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (_add_products(cross[0], x, y),)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return (_least_square(_square(cross, x_totals, y_totals), x_totals[1] + y_totals[1]),)


def _square(cross: Sums, x_totals: Sums, y_totals: Sums) -> Lanes:
    """Return at most the squared distance between two rounded rows."""
    (x_step, _, x_square, _), (y_step, _, y_square, _) = x_totals, y_totals
    return mul_add(_products(cross[0], x_totals) * y_step, -2 * x_step, x_square + y_square)


class AngleBound(SquaresBound):
    """A cosine without gaps. Between rows of length 1, it is 1 less half their squared distance."""

    unit_rows = True

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        (square,) = super().join(cross, x_totals, y_totals, overlap)
        return 1 + _SLACK - square * 0.5, square.like(1), square.like(1)


class CorrelationBound(AngleBound):
    """Pearson's without gaps: the cosine of rows that have lost their means."""

    ignores_level = True


class _ByRadius:
    """Without weights or shrinkage, a threshold can be a Euclidean distance, and its test takes half the work."""

    def may_reach_before_join(self, cross: Sums, x_totals: Sums, y_totals: Sums, threshold: Lanes) -> Lanes:
        reach = threshold + x_totals[1] + y_totals[1]
        return _square(cross, x_totals, y_totals) <= reach * abs(reach)


class PlainSquaresBound(SquaresBound, _ByRadius):
    def threshold(self, distance: Lanes) -> Lanes:
        return root(self.metric._replace(rescale=constant(False, bool)).threshold(distance))


class PlainAngleBound(AngleBound, _ByRadius):
    def threshold(self, distance: Lanes) -> Lanes:
        return root(_not_negative(2 * (distance + _SLACK)))


class PlainCorrelationBound(PlainAngleBound):
    ignores_level = True


class ProductBound(SquaresBound):
    """Σ xy, in which a gap counts as 0 does."""

    shifts_columns = False

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        (x_step, x_error, x_square, _), (y_step, y_error, y_square, _) = x_totals, y_totals
        x_length, y_length = root(x_square) * 1.001 + x_error, root(y_square) * 1.001 + y_error
        slack = x_error * y_length + (y_error + 2 * _SLACK * y_length) * x_length
        return (_products(cross[0], x_totals) * y_step * x_step + slack,)


class DifferencesBound(Bound):
    """Σ |x − y|, with or without gaps. Bytes have half the range, so that their differences fit."""

    levels = 63
    blank = MISSING_BYTE
    shares_step = True
    sums_in_int16 = False
    error_norm = 1
    step_cycles = 1.0

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        # Each mask is free on an instruction of its own. Joining the two would cost two more.
        gap = (
            abs(x - y) if shared.mask is None else where(x >= -63, abs(opaque(where(y >= -63, x - y, 0))), 0)
        )
        return (add_byte_products(cross[0], gap, gap if self.error_norm == 2 else gap.like(1)),)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        step, error = x_totals[0], x_totals[1] + y_totals[1]
        if self.error_norm == 2:
            return (_least_square(cross[0] * (step * step), error),)
        return (_not_negative(cross[0] * (step * (1 - _SLACK)) - error),)


class SharesBound(DifferencesBound):
    """Gower's Σ min(1, |x − y| / range), from columns divided by their ranges. No two bytes are more than 1 apart."""

    widest_step = 1 / (2 * DifferencesBound.levels)


class MaskedSquaresBound(DifferencesBound):
    """Σ (x − y)² with gaps."""

    error_norm = 2


class WeighedDifferencesBound(DifferencesBound):
    """With gaps and weights. Its second sum, which divides the first, is at least the weight of the overlap."""

    n_cross_sums = 2
    step_cycles = 1.3

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        weights = shared.of_column(self.byte_weights, cross[1]).view(np.int8)
        weight = add_byte_products(cross[1], where(y >= -63, weights, 0), where(x >= -63, x.like(1), 0))
        return *super().cross_step(cross, x, y, shared), weight

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return *super().join(cross, x_totals, y_totals, overlap), cross[1] * (self.weight_step * (1 + _SLACK))


class WeighedSquaresBound(WeighedDifferencesBound):
    error_norm = 2


class MaskedAngleBound(Bound):
    """A cosine with gaps. An error e moves the direction of a row of length l by at most e / (l − e / 2)."""

    n_cross_sums = 3
    skips_zeros = True
    step_cycles = 2.0
    shifts_columns = False
    unit_rows = True

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (
            _add_products(cross[0], x, y),
            _add(cross[1], abs(x), where(y != 0, abs(x), 0)),
            _add(cross[2], abs(y), where(x != 0, abs(y), 0)),
        )

    def moments(self, sums: Sums, overlap: Lanes) -> Sums:
        return sums

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        xy, xx, yy = self.moments((_products(cross[0], x_totals), *cross[1:]), overlap)
        x_inverse, y_inverse = 1 / root(xx), 1 / root(yy)
        x_turn, y_turn = x_totals[1] / x_totals[0] * x_inverse, y_totals[1] / y_totals[0] * y_inverse
        most = (
            (xy + abs(cross[0]) * 2.0**-22) * x_inverse * y_inverse
            + x_turn * (1 + x_turn)
            + y_turn * (1 + y_turn)
        )
        # Where the bytes give no direction anything is possible, unless a whole row has none: its error is NaN.
        return smaller(most + 8 * _SLACK, 1) + 0 * (x_totals[1] + y_totals[1]), xy.like(1), xy.like(1)


class MaskedCorrelationBound(MaskedAngleBound):
    """Pearson's, with gaps. Taking off the means makes no error longer."""

    n_cross_sums = 5
    ignores_level = True
    step_cycles = 3.0

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        x_present, y_present = (smaller(abs(each), 1) for each in (x, y))
        sums = _add(cross[3], y_present, x), _add(cross[4], x_present, y)
        return *super().cross_step(cross, x, y, shared), *sums

    def moments(self, sums: Sums, overlap: Lanes) -> Sums:
        xy, xx, yy, x, y = sums
        x_mean, y_mean = x * (1 / overlap), y * (1 / overlap)
        spreads = (xx - x * x_mean, xx), (yy - y * y_mean, yy)
        return xy - x * y_mean, *(where(64 * spread > whole, spread, 0) for spread, whole in spreads)


def bound_for(metric: Any, gaps: bool) -> Bound:
    """Return the lower bound of a fitted metric that has one."""
    plain, weights = metric[:2] if isinstance(metric, Weighted) else (metric, None)
    if isinstance(metric, WeightedOverlap) and metric.bounded_as:
        weights = metric.weights
        step = float(weights.max()) / 126.5
        steps = np.pad(np.ceil(weights.astype(np.float64) / step), (0, -len(weights) % 4))
        weighed = WeighedSquaresBound if metric.bounded_as == "squares" else WeighedDifferencesBound
        return weighed(metric, weights, steps.astype(np.int8).view(np.int32), step)
    if metric.bounded_as == "shares":
        return SharesBound(metric, metric.columns[1])
    if metric.bounded_as == "angle" and metric.ignores_level:
        kinds: tuple = MaskedCorrelationBound, CorrelationBound, PlainCorrelationBound
    elif metric.bounded_as == "angle":
        kinds = MaskedAngleBound, AngleBound, PlainAngleBound
    elif metric.bounded_as == "squares":
        kinds = MaskedSquaresBound, SquaresBound, PlainSquaresBound
    else:
        kinds = (DifferencesBound if metric.bounded_as == "differences" else ProductBound,) * 3
    masked, complete, unweighted = kinds
    kind = masked if gaps else complete if weights is not None or metric.shrinkage else unweighted
    return kind(Cosine(*plain) if metric.bounded_as == "angle" else metric, weights)
