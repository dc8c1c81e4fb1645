"""Metrics that add one term for each column, and scale the sum up from the shared columns to all."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...kernels.simd.lanes import Lanes, lazily, where
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .base import Metric


class Additive(Metric):
    """A subclass gives the `step`, whose term is never negative, and the root of the sum if it takes one."""

    n_cross_sums = 3
    disjoint_order = "total"

    def similarity_unit(
        self, options: Settings, prior: Callable[[], float], spread: Callable[[], float]
    ) -> tuple:
        return prior() if self.has_prior else 1.0, self.p, True

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        return self.sized(options, values)._replace(noise=values.noise), True

    def sized(self, options: Settings, values: Values) -> Self:
        rescale = options.rescale and options.missing == "skip" and self.is_summed
        return self._replace(n_columns=float(values.n_columns), rescale=rescale)

    def under_weights(self, total: float, mean: float, unit: float) -> tuple[Self, float]:
        # Each imagined column has the mean weight.
        metric = self._replace(
            n_columns=total, shrinkage=self.shrinkage * mean, prior_total=self.prior_total * mean
        )
        with np.errstate(over="ignore"):
            return metric, float(np.float64(unit) ** (1 / self.p))

    def raised(self, value: Lanes) -> Lanes:
        return value

    def rooted(self, total: Lanes) -> Lanes:
        return total

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        total, terms = sums[0] + self.prior_total, counts.terms + self.shrinkage
        # The product first: it is exact for ratings, so equal ratios give equal bits.
        is_short = self.rescale & (terms != self.n_columns)
        return self.rooted(
            lazily(is_short, lambda: where(is_short, total * self.n_columns / terms, total), total)
        )

    def threshold(self, distance: Lanes) -> Lanes:
        return self.raised(distance) / where(self.rescale, self.n_columns, 1)

    def may_reach(self, sums: Sums, counts: Counts, threshold: Lanes) -> Lanes:
        return sums[0] + self.prior_total <= threshold * where(self.rescale, counts.terms + self.shrinkage, 1)

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        both, x_part, y_part = cross
        return (
            *self.step((both,), x, y, shared),
            *self.own_step((x_part,), shared.only(x), shared.everywhere()),
            *self.own_step((y_part,), shared.only(y), shared.everywhere()),
        )

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        both, x_part, y_part = cross
        total = both + ((x_totals[0] - x_part) + (y_totals[0] - y_part))
        cancelled = total < (x_totals[0] + y_totals[0]) * self.noise * (overlap + 100)
        return (where(cancelled, math.nan, total),)
