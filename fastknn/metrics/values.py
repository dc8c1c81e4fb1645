"""What a metric may know of the values that it is fitted to."""

import math
from typing import NamedTuple

import numpy as np

from ..runtime import FLOAT32, FLOAT64

_SQUARE_RANGE = {FLOAT32: (-110, 120), FLOAT64: (-400, 390)}
"""The powers of two between which a sum of squares survives a product."""


class Values(NamedTuple):
    """What a metric may know of the values: a summary, coarsened so that similar batches share one answer."""

    n_columns: int
    step: float
    """The step of the grid on which all lie within a byte's range, or 0."""
    widest: int
    """On such a grid, the largest difference between two values, in steps."""
    log_smallest: int
    log_largest: int
    complete: bool
    """Whether no value is missing."""
    are_pixels: bool = False
    """Whether all are whole numbers from 0 to 255."""
    sums: np.dtype = FLOAT64
    exact: bool = False

    @property
    def noise(self) -> float:
        return 2.0**-23 / 1e-5 if self.sums == FLOAT32 else 2.0**-52 / 1e-10

    @property
    def log_gap(self) -> float:
        """Two values that differ at all differ by a grid step, or by the last place of the smaller."""
        return math.log2(self.step) if self.step else self.log_smallest - np.finfo(self.sums).nmant - 1

    @property
    def least_square(self) -> float:
        return 2.0 ** _SQUARE_RANGE[self.sums][0]

    @property
    def squares_in_range(self) -> bool:
        low, high = _SQUARE_RANGE[self.sums]
        return low < 2 * self.log_smallest and 2 * self.log_largest + self.n_columns.bit_length() < high
