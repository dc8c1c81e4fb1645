"""Metrics that are the mean, over the shared columns, of a term from 0 to 1."""

from collections.abc import Callable
from typing import Self

from ...kernels.simd.lanes import Lanes, where
from ..settings import Settings
from ..values import Values
from .additive import Additive


class Mean(Additive):
    """The sum, rescaled to a single column."""

    unrelated = 1.0
    takes_categories = sums_in_float32 = True

    def similarity_unit(
        self, options: Settings, prior: Callable[[], float], spread: Callable[[], float]
    ) -> tuple:
        return 1.0, 1.0, False

    def sized(self, options: Settings, values: Values) -> Self:
        return self._replace(n_columns=1.0, rescale=True)

    def under_weights(self, total: float, mean: float, unit: float) -> tuple[Self, float]:
        return self, 1.0

    def tests_in_float32(self, values: Values) -> bool:
        return True

    def rooted(self, total: Lanes) -> Lanes:
        return where(total > 1, 1, total)  # Rounding can pass it.
