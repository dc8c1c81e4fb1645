"""The Jaccard distance: of the columns in which either row is not 0, the share in which only one is."""

from dataclasses import replace
from typing import Self

import numpy as np

from ...kernels.simd.lanes import Lanes, larger, where
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .base import Metric
from .ratio import Ratio


class Jaccard(Ratio):
    """Its sums are counts, so that a single one, of the columns in both sets, gives the two without an error."""

    name = "jaccard"
    is_normalized = is_unitless = exact_on_grid = True
    missing_in_lists = "zero"
    n_cross_sums = prefix_norm = 1
    step_cycles = 2.0

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        return self, False

    def as_compared(self, values: np.ndarray) -> np.ndarray:
        return values != 0

    def under_weights(self, total: float, mean: float, unit: float) -> tuple[Metric, float]:
        return WeightedJaccard(*self), 1.0

    def fits_bytes(self, values: Values) -> bool:
        return True

    def tests_in_float32(self, values: Values) -> bool:
        return True

    def terms(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        return abs(_member(x) - _member(y)), larger(_member(x), _member(y))

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return where(sums[1] == 0, 0, sums[0] / sums[1])

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (replace(shared, unsigned=True).add(cross[0], _member(y), _member(x)),)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        apart = (x_totals[0] - cross[0]) + (y_totals[0] - cross[0])
        return apart, apart + cross[0]

    def ends_disjoint(self, in_reach: Lanes, worst: Lanes, loses_ties: Lanes, own_total: Lanes) -> Lanes:
        nearest = _member(own_total)  # Two empty sets are equal.
        return (worst < nearest) | ((worst == nearest) & loses_ties)


class WeightedJaccard(Jaccard):
    """Sums of weights are rounded, and the difference of two could lose the smallest."""

    n_cross_sums, cross_step, join = Ratio.n_cross_sums, Ratio.cross_step, Ratio.join


def _member(values: Lanes) -> Lanes:
    return where(values != 0, values.like(1), 0)
