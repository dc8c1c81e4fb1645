"""The Canberra distance: Σ |x − y| / (|x| + |y|), scaled up from the shared columns to all."""

import math
from typing import Self

import numpy as np

from ...kernels.simd.lanes import Lanes, where
from ...kernels.summing import Shared, Sums
from ..settings import Settings
from ..values import Values
from .additive import Additive


class Canberra(Additive):
    """A term is 0 for two zeros and 1 for a single zero, so a row's own total is a count, and joins exactly."""

    name = "canberra"
    is_unitless = sums_in_float32 = True
    step_cycles = 5.0

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        return self.sized(options, values), values.log_largest >= np.finfo(values.sums).maxexp

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        size = abs(x) + abs(y)
        term = where(size == math.inf, size, abs(x - y) / size)
        # A gap's NaN is not above 0 either.
        return (shared.everywhere().add(sums[0], where(size > 0, term, 0)),)

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        for column in range(len(xs)):
            if abs(xs[column]) + abs(ys[column]) == math.inf:
                xs[column], ys[column] = xs[column] / 2, ys[column] / 2
        return 1.0
