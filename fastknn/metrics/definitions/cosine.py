"""The cosine distance: 1 − Σxy / √(Σx² · Σy²)."""

import math
from typing import Self

import numpy as np

from ...kernels.jit import inline
from ...kernels.simd.lanes import Lanes, lazily, root, where, with_sign
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .base import Metric


class Cosine(Metric):
    """Its sums are Σxy, Σx² and Σy²."""

    name = "cosine"
    unrelated = 1.0
    is_normalized = is_unitless = True
    missing_in_lists = "zero"
    sums_in_float32 = exact_on_grid = multiplies_values = True
    disjoint_order: str | None = "index"
    bounded_as: str | None = "angle"
    prefix_norm: int | None = 2
    n_sums = 3

    def why_no_shrinkage(self, options: Settings) -> str | None:
        return None

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        metric = self._replace(shrinkage=options.shrinkage, floor=values.least_square, noise=values.noise)
        return metric, not values.exact and (self.ignores_level or not values.squares_in_range)

    def fits_bytes(self, values: Values) -> bool:
        return True

    def tests_in_float32(self, values: Values) -> bool:
        # Pearson's products cancel, and a product of inexact squares can leave float32's range.
        return values.exact and not self.ignores_level

    def products(self, sums: Sums, counts: Counts) -> tuple[Lanes, Lanes, Lanes]:
        """Return the inner product and the two squared norms."""
        return sums[0], sums[1], sums[2]

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return shared.add(sums[0], y, x), shared.add(sums[1], x, x), shared.add(sums[2], y, y)

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        xy, xx, yy = self.products(sums, counts)
        # One division, so that equal ratios give equal bits. A row without a direction gives 0 / 0.
        square = xy * xy / (xx * yy)
        return self.shrunk(with_sign(root(where(square > 1, 1, square)), xy), counts)

    def shrunk(self, similarity: Lanes, counts: Counts) -> Lanes:
        """Return the distance of a similarity, once shrinkage has pulled that toward 0."""
        evidence = self._evidence(counts)
        return 1 - similarity * lazily(
            self.shrinkage > 0, lambda: evidence / (evidence + self.shrinkage), similarity.like(1)
        )

    def _evidence(self, counts: Counts) -> Lanes:
        return where(self.shrinkage > 0, counts.overlap, 1)

    def threshold(self, distance: Lanes) -> Lanes:
        excess = distance - (1 - 2.0**-19)
        return excess * abs(excess)

    def may_reach(self, sums: Sums, counts: Counts, threshold: Lanes) -> Lanes:
        xy, xx, yy = self.products(sums, counts)
        evidence = self._evidence(counts)
        kept, whole = xy * evidence, evidence + self.shrinkage
        return -kept * abs(kept) < threshold * (xx * yy) * (whole * whole)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        xx, yy = sums[1:3]
        return ~((xx >= self.floor) & (yy >= self.floor) & (xx + yy <= 1e120))

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        scale_to_one(xs)
        scale_to_one(ys)
        return 1.0

    def own_step(self, totals: Sums, x: Lanes, shared: Shared) -> Sums:
        return (shared.add(totals[0], x, x),)

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (shared.add(cross[0], y, x),)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        return cross[0], x_totals[0], y_totals[0]


@inline
def scale_to_one(values: np.ndarray) -> None:
    """Scale by the power of two, which rounds nothing, that brings the largest value near 1."""
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    factor = math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))
    for position in range(len(values)):
        values[position] *= factor
