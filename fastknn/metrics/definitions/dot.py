"""The inner product as a distance: −Σ xy, so that the largest product is nearest."""

import math
from typing import Self

import numpy as np

from ...kernels.simd.lanes import Lanes, larger, where
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .base import Metric

_LARGE = 2.0**540
"""Two values that are each divided by this have a product that cannot overflow."""


class Dot(Metric):
    """Its one sum is Σ xy."""

    name = "dot"
    unrelated = 0.0
    may_be_negative = has_box_bound = sums_in_float32 = exact_on_grid = multiplies_values = True
    missing_in_lists = "zero"
    bounded_as = "product"
    degree = 2
    disjoint_order = "index"
    step_cycles = 1.0

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        checked = not values.exact and not values.squares_in_range
        return self._replace(floor=values.least_square), checked

    def as_compared(self, values: np.ndarray) -> None:
        return None  # Rows that share more columns have a larger product.

    def under_weights(self, total: float, mean: float, unit: float) -> tuple[Self, float]:
        return self, unit

    def fits_bytes(self, values: Values) -> bool:
        return True

    def tests_in_float32(self, values: Values) -> bool:
        return True

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (shared.add(sums[0], y, x),)

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return 0 - sums[0]

    def nearest_within(self, x: Lanes, low: Lanes, high: Lanes) -> Lanes:
        return where(x < 0, low, high)

    def threshold(self, distance: Lanes) -> Lanes:
        return larger(distance, -3e38)  # Many sums round to a float32 of −inf, and tie there.

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        return ~((abs(sums[0]) >= self.floor) & (abs(sums[0]) < math.inf))

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        total = 0.0
        for column in range(len(xs)):
            total += abs(xs[column] * ys[column])
        if total < math.inf:
            return 1.0
        for column in range(len(xs)):
            xs[column], ys[column] = xs[column] / _LARGE, ys[column] / _LARGE
        return _LARGE

    def from_unit(self, distance: Lanes, unit: Lanes) -> Lanes:
        return distance * unit * unit

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return cross
