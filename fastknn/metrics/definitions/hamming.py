"""The Hamming distance: the share of the columns in which two rows differ."""

from typing import Self

from ...kernels.simd.lanes import Lanes
from ...kernels.summing import Shared, Sums
from ..settings import Settings
from ..values import Values
from .mean import Mean


class Hamming(Mean):
    """Its one sum is a count."""

    name = "hamming"
    compares_codes = is_unitless = True
    exact_on_grid = True
    step_cycles = 1.0

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        return self.sized(options, values), False

    def fits_bytes(self, values: Values) -> bool:
        return True

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        lanes = shared.everywhere() if x.is_float else shared  # A gap's NaN differs from nothing.
        return (lanes.within(x != y).add(sums[0], x.like(1)),)
