"""Minkowski distances: (Σ |x − y|^p)^(1/p), scaled up from the shared columns to all."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..simd import cpu
from ..simd.lanes import Lanes, root, where
from ..simd.power import power, quick_power
from .protocol import Counts, Shared, Sums

_SAFE_LOG2 = 660


class _Parameters(NamedTuple):
    p: Any
    n_columns: Any
    rescale: Any
    shrinkage: Any
    prior: Any
    prior_total: Any
    """shrinkage · prior^p."""
    floor: Any
    ceiling: Any
    """A total outside these may have lost terms to underflow or overflow."""
    noise: Any
    """The rounding error of one addition, over the error allowed in the result. 0 where sums are exact."""
    factors: Any = None
    """For `WholePower`, a tuple of length p: unlike a number's value, a tuple's length is known when compiling."""


class Minkowski(_Parameters):
    """Any p > 0. The subclasses replace only the power and the root."""

    n_sums = 1
    n_cross_sums = 3
    n_totals = 1
    tile_rows = 1

    def raised(self, value: Lanes) -> Lanes:
        return power(value, self.p)

    def rooted(self, total: Lanes) -> Lanes:
        return power(total, 1 / self.p)

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (shared.add_gap(sums[0], quick_power(abs(shared.gap(x, y)), self.p)),)

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        total, terms = sums[0] + self.prior_total, counts.terms + self.shrinkage
        # The product first: it is exact for ratings, so equal ratios give equal bits.
        scaled = total * self.n_columns / terms
        return self.rooted(where(self.rescale & (terms != self.n_columns), scaled, total))

    def cut(self, distance: Lanes) -> Lanes:
        return self.raised(distance) / where(self.rescale, self.n_columns, 1)

    def may_reach(self, sums: Sums, counts: Counts, cut: Lanes) -> Lanes:
        return sums[0] + self.prior_total <= cut * where(self.rescale, counts.terms + self.shrinkage, 1)

    def is_doubtful(self, sums: Sums, counts: Counts) -> Lanes:
        total = sums[0] + self.prior_total
        return ~((total >= self.floor) & (total <= self.ceiling))

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        largest = self.prior
        for column in range(len(xs)):
            largest = max(largest, abs(xs[column] - ys[column]))
        if largest == 0 or abs(max(self.p, 1.0) * math.log2(largest)) < _SAFE_LOG2:
            return 1.0
        unit = min(largest, 1.7e308)
        for column in range(len(xs)):
            gap = xs[column] - ys[column]
            xs[column] = xs[column] / unit - ys[column] / unit if math.isinf(gap) else gap / unit
            ys[column] = 0
        return unit

    def in_unit(self, unit: Lanes) -> "Minkowski":
        scaled = self.shrinkage * self.raised(self.prior / unit)
        return self._replace(prior_total=where(unit == 1, self.prior_total, scaled))

    def own_step(self, totals: Sums, x: Lanes) -> Sums:
        return self.step(totals, x, x.like(0), Shared())

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        both, x_part, y_part = cross
        return (
            *self.step((both,), x, y, shared),
            *self.own_step((x_part,), shared.only(x)),
            *self.own_step((y_part,), shared.only(y)),
        )

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        both, x_part, y_part = cross
        total = both + ((x_totals[0] - x_part) + (y_totals[0] - y_part))
        cancelled = total < (x_totals[0] + y_totals[0]) * self.noise * (overlap + 100)
        return (where(cancelled, math.nan, total),)

    def ends_strangers(self, in_reach: Lanes, worst: Lanes, loses_ties: Lanes) -> Lanes:
        return ~in_reach  # They come in the order of their own totals.


class WholePower(Minkowski):
    """A small whole p, by repeated multiplication."""

    tile_rows = 8

    def raised(self, value: Lanes) -> Lanes:
        a, b = _factors(value, len(self.factors))
        return a if b is None else a * b

    def rooted(self, total: Lanes) -> Lanes:
        p = len(self.factors)
        return total if p == 1 else root(total) if p == 2 else super().rooted(total)

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        p, gap = len(self.factors), shared.gap(x, y)
        if p == 1 and gap.is_float and cpu.HAS_FMA:
            # Times 1, which LLVM cannot see: on AMD the adders are busy subtracting, and the multipliers idle.
            return (shared.add_gap(sums[0], abs(gap), gap.like(self.p)),)
        return (shared.add_gap(sums[0], *_factors(gap if p % 2 == 0 else abs(gap), p)),)


def _factors(value: Lanes, p: int) -> tuple[Lanes, Lanes | None]:
    """Return two factors of value^p, so that the last multiplication can fuse with an addition."""
    if p == 1:
        return value, None
    a, b = _factors(value, p - 1 if p % 2 else p // 2)
    lower = a if b is None else a * b
    return lower, value if p % 2 else lower
