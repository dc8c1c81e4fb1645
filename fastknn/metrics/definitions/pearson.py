"""The Pearson distance: the cosine distance of two rows, each less its mean over the shared columns."""

import math
from typing import Self

import numpy as np

from ...kernels.jit import inline
from ...kernels.simd.lanes import Lanes, smaller
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .cosine import Cosine, scale_to_one


class Pearson(Cosine):
    """Its sums are cosine's, then Σx and Σy. Unless they are exact, rows arrive shifted toward their means."""

    name = "pearson"
    ignores_level = True
    least_overlap = 2
    is_normalized = False
    missing_in_lists = "skip"
    disjoint_order = prefix_norm = None
    n_sums = 5
    n_totals = 2

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        metric, checked = super().fitted(options, values)
        # Where no square can underflow, a sum of 0 is a constant row's, and needs no second look.
        return metric._replace(floor=0.0) if 2 * values.log_gap > math.log2(metric.floor) else metric, checked

    def products(self, sums: Sums, counts: Counts) -> tuple[Lanes, Lanes, Lanes]:
        (xy, xx, yy, x, y), n = sums, counts.terms
        return n * xy - x * y, n * xx - x * x, n * yy - y * y

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return *super().step(sums, x, y, shared), shared.add(sums[3], x), shared.add(sums[4], y)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        _, x_variance, y_variance = self.products(sums, counts)
        # Each variance errs by three roundings a column, and what cancels magnifies that.
        least_share = smaller(3 * self.noise * counts.terms, 1 / 3) * counts.terms
        cancelled = (x_variance <= least_share * sums[1]) | (y_variance <= least_share * sums[2])
        is_constant = (self.floor == 0) & ((sums[1] == 0) | (sums[2] == 0))
        return (super().is_ill_conditioned(sums, counts) | cancelled) & ~is_constant

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        for values in (xs, ys):
            scale_to_one(values)
            # Terms that were left out are zeros, and so many that the mean is near 0 already.
            if len(values) == n_terms:
                _center(values)
        return 1.0

    def own_step(self, totals: Sums, x: Lanes, shared: Shared) -> Sums:
        return *super().own_step(totals, x, shared), shared.add(totals[1], x)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return *super().join(cross, x_totals, y_totals, overlap), x_totals[1], y_totals[1]


class Spearman(Cosine):
    """Pearson's, of ranks. The engine takes the mean off those, and what is left to do is a cosine."""

    name = "spearman"
    compares_ranks = ignores_level = True
    least_overlap = 2
    is_normalized = False
    missing_in_lists = "skip"
    # None of these holds of the values themselves.
    sums_in_float32 = exact_on_grid = False
    disjoint_order = bounded_as = prefix_norm = None


@inline
def _center(values: np.ndarray) -> None:
    """Subtract the value nearest the mean. Unlike the mean, it leaves ratings exact and a constant row at 0."""
    total = 0.0
    for value in values:
        total += value - values[0]
    nearest, least = 0.0, math.inf
    for value in values:
        gap = abs(value - values[0] - total / len(values))
        if gap < least:
            nearest, least = value, gap
    for position in range(len(values)):
        values[position] -= nearest
