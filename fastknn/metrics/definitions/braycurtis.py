"""The Bray–Curtis distance: Σ |x − y| / Σ |x + y|."""

import math
from typing import Self

import numpy as np

from ...kernels.simd.lanes import Lanes
from ...kernels.summing import Counts, Sums
from ..settings import Settings
from ..values import Values
from .ratio import Ratio

_LOG_LARGEST = 500
"""The fallback scales a pair's largest value to this power of two, far from both ends of the range."""


class BrayCurtis(Ratio):
    """As in SciPy, it is undefined for two rows of zeros, and infinite for a row and its negative."""

    name = "braycurtis"
    is_unitless = exact_on_grid = True
    step_cycles = 2.5

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        metric = self._replace(floor=values.least_square, noise=0.0 if values.exact else values.noise)
        return metric, not values.exact and not values.squares_in_range

    def fits_bytes(self, values: Values) -> bool:
        return 2 * values.widest <= 127

    def tests_in_float32(self, values: Values) -> bool:
        return True

    def join_may_cancel(self, values: Values) -> bool:
        return not values.exact

    def terms(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        return abs(x - y), abs(x + y)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        above, below = ((total >= self.floor) & (total < math.inf) for total in sums)
        return ~(above & below)

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        largest = 0.0
        for column in range(len(xs)):
            largest = max(largest, abs(xs[column]), abs(ys[column]))
        factor = math.ldexp(1.0, min(_LOG_LARGEST - math.frexp(largest)[1], 1000))
        for column in range(len(xs)):
            xs[column], ys[column] = xs[column] * factor, ys[column] * factor
        return 1.0
