"""A lower bound of a cosine or Pearson distance, from the Euclidean distance between rows of length 1."""

from ...kernels.simd.lanes import Lanes, constant, larger, smaller
from ...kernels.summing import Counts, Shared, Sums
from .wrapper import Wrapper

_SLACK = 1e-4
"""Covers float32 sums here, and the 1e-5 by which the true distance may be computed too low."""


class OnUnitRows(Wrapper):
    """Its `metric` is a plain cosine, and its one sum the squared distance, which is twice 1 less the cosine."""

    n_sums = 1

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        return constant(False, bool)

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (shared.add(sums[0], x - y, x - y),)

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        # Never below 0, where shrinkage would favour a smaller overlap than the largest.
        cosine = smaller(larger(1 + _SLACK - sums[0] * 0.5, 0), 1)
        return self.metric.shrunk(cosine, counts)
