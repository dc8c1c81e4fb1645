"""Any metric of counts, on rows of zeros and ones that are packed as bits."""

from ...kernels.simd.lanes import Lanes, count_ones
from ...kernels.summing import Shared, Sums
from .wrapper import Wrapper


class OnBits(Wrapper):
    """A lane holds 32 columns. A row's total is its count of ones."""

    n_totals = 1
    step_cycles = 1.0

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (cross[0] + count_ones(x & y),)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        (both,), zero, one = cross, overlap.like(0), overlap.like(1)
        counts = both, x_totals[0] - both, y_totals[0] - both
        terms = [
            self.metric.step((zero,) * self.n_sums, *pair, Shared())
            for pair in [(one, one), (one, zero), (zero, one)]
        ]
        return tuple(counts[0] * a + counts[1] * b + counts[2] * c for a, b, c in zip(*terms, strict=True))
