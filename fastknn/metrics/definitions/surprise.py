"""Surprise's similarities, each as the distance 1 − similarity. The sums are the core's; only the finish differs.

Two similarities that are equal on paper can differ in the last bit, and Surprise ranks neighbours by
that bit. To pick the same ones, these round at the same steps as it does.
"""

import math

from ...kernels.simd.lanes import Lanes, root, where
from ...kernels.summing import Counts, Sums
from .base import Metric
from .cosine import Cosine
from .minkowski import WholePower
from .pearson import Pearson


class SurpriseCosine(Cosine):
    """Shrinkage counts one shared column fewer than the core's does."""

    bounded_as = prefix_norm = None

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        xy, xx, yy = self.products(sums, counts)
        evidence = self._evidence(counts)
        return 1 - xy / root(xx * yy) * (evidence / (evidence + self.shrinkage))

    def _evidence(self, counts: Counts) -> Lanes:
        return where(self.shrinkage > 0, counts.overlap - 1, 1)


class SurprisePearson(SurpriseCosine, Pearson):  # type: ignore[misc]
    """Pearson's sums with that finish."""


class SurpriseMSD(WholePower):
    """The similarity is 1 / (1 + m), for the mean squared difference m."""

    bounded_as, has_box_bound = None, False

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return 1 - 1 / (sums[0] / counts.terms + 1)

    def threshold(self, distance: Lanes) -> Lanes:
        # Every pair with a shared column is of some use, so no threshold may drop one.
        return where(distance < 0, distance, math.inf)

    condition = Metric.condition  # This distance has no unit. Overflow gives 1 and underflow 0, rightly.
