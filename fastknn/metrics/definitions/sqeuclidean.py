"""The squared Euclidean distance: Σ (x − y)², scaled up from the shared columns to all."""

from collections.abc import Callable
from typing import Self

from ...kernels.simd.lanes import Lanes, where
from ..settings import Settings
from .base import Metric
from .minkowski import WholePower


class SquaredEuclidean(WholePower):
    """No root is taken, so whole numbers give whole numbers."""

    name = "sqeuclidean"
    takes_p = False

    @classmethod
    def with_power(cls, p: float | None) -> Metric:
        return cls(2.0, factors=(True, True))

    def similarity_unit(
        self, options: Settings, prior: Callable[[], float], spread: Callable[[], float]
    ) -> tuple:
        return prior() ** 2, 1.0, True

    def under_weights(self, total: float, mean: float, unit: float) -> tuple[Self, float]:
        return super().under_weights(total, mean, unit)[0], unit

    def threshold(self, distance: Lanes) -> Lanes:
        return distance / where(self.rescale, self.n_columns, 1)

    def rooted(self, total: Lanes) -> Lanes:
        return total

    def from_unit(self, distance: Lanes, unit: Lanes) -> Lanes:
        return distance * unit * unit
