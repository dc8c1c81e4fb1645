"""The Chebyshev distance: max |x − y|."""

import math

import numpy as np

from ..simd.lanes import Lanes, larger, where
from .minkowski import Minkowski
from .protocol import Counts, Shared, Sums


class Chebyshev(Minkowski):
    """The limit of Minkowski as p grows. Nothing is summed, so nothing overflows, and it is never rescaled."""

    tile_rows = 8

    def raised(self, value: Lanes) -> Lanes:
        return value

    def rooted(self, total: Lanes) -> Lanes:
        return total

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (larger(abs(x - y), sums[0]),)

    def is_doubtful(self, sums: Sums, counts: Counts) -> Lanes:
        return ~(sums[0] >= 0)

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        return 1.0

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        both, x_part, y_part = cross
        # A row's largest value counts in full if it lies outside the overlap. If it lies inside, all we
        # know of the values outside is that they are no larger.
        known = larger(
            where(x_part < x_totals[0], x_totals[0], 0), where(y_part < y_totals[0], y_totals[0], 0)
        )
        known = larger(known, both)
        return (where(known >= larger(x_totals[0], y_totals[0]), known, math.nan),)
