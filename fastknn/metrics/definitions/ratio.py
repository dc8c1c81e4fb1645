"""Metrics that are one sum over another."""

import math

from ...kernels.simd import cpu
from ...kernels.simd.lanes import Lanes, smaller, where
from ...kernels.summing import Counts, Shared, Sums
from .base import Metric


class Ratio(Metric):
    """A subclass gives the two `terms`. They are never negative, and are equal where one value is 0."""

    unrelated = 1.0
    sums_in_float32 = True
    disjoint_order = "index"
    n_sums = 2
    n_cross_sums = 4

    def terms(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        raise NotImplementedError

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        # A multiplication by p = 1 moves these additions to the multipliers, as AMD's adders are busy with the terms.
        one = x.like(self.p) if x.is_float and cpu.HAS_FMA and shared.weight is None else None
        return tuple(shared.add(total, term, one) for total, term in zip(sums, self.terms(x, y), strict=True))

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return sums[0] / sums[1]

    def may_reach(self, sums: Sums, counts: Counts, threshold: Lanes) -> Lanes:
        return ~(sums[0] > threshold * sums[1])  # Not `<=`, as an infinite threshold times 0 is NaN.

    def own_step(self, totals: Sums, x: Lanes, shared: Shared) -> Sums:
        return (shared.add(totals[0], self.terms(x, x.like(0))[0]),)

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (
            *self.step(cross[:2], x, y, shared),
            *self.own_step(cross[2:3], shared.only(x), shared.everywhere()),
            *self.own_step(cross[3:], shared.only(y), shared.everywhere()),
        )

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        apart = (x_totals[0] - cross[2]) + (y_totals[0] - cross[3])
        above, below = cross[0] + apart, cross[1] + apart
        cancelled = smaller(above, below) < (x_totals[0] + y_totals[0]) * self.noise * (overlap + 100)
        return where(cancelled, math.nan, above), below
