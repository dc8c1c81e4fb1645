"""The Pearson distance: the cosine distance of two rows, each less its mean over the shared columns."""

import math

import numpy as np

from ..jit import inline
from ..simd.lanes import Lanes, constant, smaller
from .cosine import Cosine, scale_to_one
from .protocol import Counts, Shared, Sums


class Pearson(Cosine):
    """Its sums are cosine's, then Σx and Σy. Unless they are exact, rows arrive shifted toward their means."""

    n_sums = 5
    n_totals = 2

    def products(self, sums: Sums, counts: Counts) -> tuple[Lanes, Lanes, Lanes]:
        (xy, xx, yy, x, y), n = sums, counts.terms
        return n * xy - x * y, n * xx - x * x, n * yy - y * y

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return *super().step(sums, x, y, shared), shared.add(sums[3], x), shared.add(sums[4], y)

    def is_doubtful(self, sums: Sums, counts: Counts) -> Lanes:
        _, x_variance, y_variance = self.products(sums, counts)
        least_share = smaller(self.noise * counts.terms, 0.25) * counts.terms
        cancelled = (x_variance <= least_share * sums[1]) | (y_variance <= least_share * sums[2])
        return super().is_doubtful(sums, counts) | cancelled

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        for values in (xs, ys):
            scale_to_one(values)
            # Terms that were left out are zeros, and so many that the mean is near 0 already.
            if len(values) == n_terms:
                _center(values)
        return 1.0

    def own_step(self, totals: Sums, x: Lanes) -> Sums:
        return *super().own_step(totals, x), Shared().add(totals[1], x)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return *super().join(cross, x_totals, y_totals, overlap), x_totals[1], y_totals[1]

    def ends_strangers(self, in_reach: Lanes, worst: Lanes, loses_ties: Lanes) -> Lanes:
        return constant(False, bool)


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
