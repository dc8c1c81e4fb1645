"""Gower's distance: the mean of min(1, |x − y| / the column's range in Y).

Categories arrive as whole numbers with a range of 1, so that any two differ in full.
"""

import numpy as np

from ...kernels.simd.lanes import Lanes, smaller, where
from ...kernels.summing import Shared, Sums
from ..settings import Settings
from ..values import Values
from .mean import Mean

_WIDEST = 2.0**100
"""Float32 holds a range up to this, or down to its reciprocal, and the reciprocal of that range."""


class Gower(Mean):
    """Its `columns` are the ranges and their reciprocals."""

    name = "gower"
    is_unitless = needs_bounds = has_box_bound = True
    bounded_as: str | None = "shares"
    step_cycles = 2.0

    def fitted(self, options: Settings, values: Values) -> tuple["Gower", bool]:
        assert options.bounds is not None
        lows, highs = options.bounds.values
        metric = self.sized(options, values)._replace(noise=values.noise)
        scales = np.where(highs / 2 - lows / 2 < _WIDEST / 2, 1, 0.5)
        ranges = highs * scales - lows * scales
        # Y alone decides, so that the other queries of a batch change no bit.
        if (scales == 1).all() and (ranges > 1 / _WIDEST).all():
            return metric._replace(columns=np.array([ranges, 1 / ranges], values.sums)), False
        return DividingGower(*metric._replace(columns=np.array([ranges, scales], values.sums))), False

    def column_scales(self, n_columns: int) -> np.ndarray:
        ranges = self.columns[0].astype(np.float64)
        return np.divide(1, ranges, out=np.zeros(n_columns), where=ranges > 1e-300)

    def join_may_cancel(self, values: Values) -> bool:
        return True

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        extent, reciprocal = (shared.of_column(self.columns, x, row) for row in (0, 1))
        return (shared.add_gap(sums[0], smaller(extent, abs(shared.gap(x, y))), reciprocal),)


class DividingGower(Gower):
    """For a Y with a constant column or an extreme range. Its `columns` are the ranges, and the scale they are in."""

    bounded_as = None
    step_cycles = 5.0

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        extent, scale = (shared.of_column(self.columns, x, row) for row in (0, 1))
        gap = abs(x * scale - y * scale)
        return (shared.everywhere().add(sums[0], where(gap > 0, smaller(gap / extent, 1), 0)),)
