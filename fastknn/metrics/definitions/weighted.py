"""Any metric with a weight on each column: every term counts that many times, and so does the column itself."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...kernels.fallback import Fallback, condition
from ...kernels.jit import inline
from ...kernels.simd.lanes import Lanes, where
from ...kernels.summing import Counts, Shared, Sums
from ..settings import Settings
from ..values import Values
from .base import Metric

_MODERATE = 2.0**-20
"""With no weight smaller than this share of the largest, float32 sums and rounded rows keep their accuracy."""
# What weights leave true of a metric. Anything else that is asked of it must be answered here.
_UNCHANGED = {
    *("is_summed", "ignores_level", "least_overlap", "compares_ranks", "disjoint_order", "ends_disjoint"),
    *(
        "n_totals",
        "has_box_bound",
        "nearest_within",
        "may_be_negative",
        "shrinkage",
        "prior_total",
        "join",
        "from_unit",
        "tests_in_float32",
    ),
}


class _Fields(NamedTuple):
    metric: Any
    weights: Any
    """Scaled by a power of two so that the largest is about 1, and rounded as the sums are."""
    is_moderate: Any
    centers: Any
    """The metric's `ignores_level`, for the fallback."""
    total: Any = 0.0
    n_columns: Any = 0.0
    factor: Any = 1.0
    """What the scaling of the weights has taken from each distance."""


class Weighted(_Fields):
    """For pairs whose sums run over all columns, or a metric that does not ask how many they run over."""

    reads_columns = True
    exact_on_grid = multiplies_values = False
    prefix_norm, disjoint_are_unrelated = None, False
    n_own_sums = 0
    n_sums = property(lambda self: self.metric.n_sums + self.n_own_sums)
    n_cross_sums = property(lambda self: self.metric.n_cross_sums + self.n_own_sums)
    step_cycles = property(lambda self: self.metric.step_cycles + 0.5 * (1 + self.n_own_sums))
    sums_in_float32 = property(lambda self: self.is_moderate and self.metric.sums_in_float32)

    def __getattr__(self, name: str) -> Any:
        if name not in _UNCHANGED:
            raise AttributeError(name)
        return getattr(self.metric, name)

    @staticmethod
    def of(metric: Metric, weights: np.ndarray) -> "Weighted":
        """Return the weighted metric as it stands before it has met any data."""
        is_moderate = weights[weights > 0].min() >= _MODERATE * weights.max()
        return Weighted(metric, weights, bool(is_moderate), metric.ignores_level)

    @property
    def bounded_as(self) -> str | None:
        # A rounded row's level is counted from its first value, and cannot be taken anew for each overlap.
        is_sound = self.is_moderate and not (self.centers and (self.n_own_sums or not self.weights.all()))
        return self.metric.bounded_as if is_sound and not self.metric.reads_columns else None

    def fitted(self, options: Settings, values: Values) -> tuple["Weighted", bool]:
        # A power of four, so that its root rounds nothing either.
        unit = 4.0 ** min(math.ceil(math.log2(self.weights.max()) / 2), 511)
        weights = (self.weights / unit).astype(values.sums)
        total, least = float(weights.sum(dtype=np.float64)), float(weights[weights > 0].min())
        # A small weight makes a term as small as smaller values would.
        lowered = values.log_smallest + math.floor(math.log2(least) / min(options.p or 1, 1))
        metric, checked = self.metric.fitted(options, values._replace(step=0.0, log_smallest=lowered))
        metric, factor = metric.under_weights(total, total / len(weights), unit)
        has_gaps = options.missing == "skip" and not values.complete
        kind = WeightedOverlap if has_gaps and (metric.rescale or metric.ignores_level) else Weighted
        fields = metric._replace(noise=values.noise), weights, self.is_moderate, self.centers
        return kind(*fields, total, float(len(weights)), factor), checked

    def column_scales(self, n_columns: int) -> np.ndarray:
        weights = self.weights.astype(np.float64)
        return np.where(weights > 0, weights ** (1 / self.metric.p), 0) * self.metric.column_scales(n_columns)

    def fits_bytes(self, values: Values) -> bool:
        return False

    def join_may_cancel(self, values: Values) -> bool:
        return not self.metric.multiplies_values  # The others take a part of a row's total from the whole.

    def _weighing(self, shared: Shared, *values: Lanes) -> tuple:
        weight = shared.of_column(self.weights, values[0])
        if not self.metric.is_summed:
            return *(where(weight > 0, each, 0) for each in values), shared
        return *values, replace(shared, weight=weight)

    def _split(self, sums: Sums, counts: Counts) -> tuple[Sums, Counts]:
        """Return the metric's own sums, and counts whose `terms` is the weight of those terms."""
        return sums, counts._replace(terms=counts.terms.like(self.total))

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return self.metric.step(sums, *self._weighing(shared, x, y))

    def own_step(self, totals: Sums, x: Lanes, shared: Shared) -> Sums:
        return self.metric.own_step(totals, *self._weighing(shared, x))

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return self.metric.cross_step(cross, *self._weighing(shared, x, y))

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        return self.metric.finish(*self._split(sums, counts)) * self.factor

    def threshold(self, distance: Lanes) -> Lanes:
        return self.metric.threshold(distance / self.factor)

    def may_reach(self, sums: Sums, counts: Counts, threshold: Lanes) -> Lanes:
        return self.metric.may_reach(*self._split(sums, counts), threshold)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        sums, weighed = self._split(sums, counts)
        # Errors grow with the number of terms, whatever they weigh, and each term is rounded once more.
        noise = 2 * self.metric.noise * counts.terms / weighed.terms
        return self.metric._replace(noise=noise).is_ill_conditioned(sums, weighed)

    def in_unit(self, unit: Lanes) -> "Weighted":
        return self._replace(metric=self.metric.in_unit(unit))

    def prepare(self, pair: Fallback, count: int, filled_width: float) -> tuple[int, float]:
        held = 0.0
        for place in range(count):
            held += self.weights[pair.columns[place]]
            if self.weights[pair.columns[place]] == 0:
                pair.xs[place] = pair.ys[place] = 0
        unit = condition(self.metric, pair.xs[:count], pair.ys[:count], -1)
        # If the zeros that were left out weigh more than the rest, the mean is near 0 already.
        if self.centers and (not filled_width or 2 * held > self.total):
            if filled_width:
                count = _list_all(pair, count, len(self.weights))
            _center(pair.xs[:count], self.weights, pair.columns)
            _center(pair.ys[:count], self.weights, pair.columns)
        return count, unit


class WeightedOverlap(Weighted):
    """Its last sum is the weight of the shared columns."""

    n_own_sums = 1

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        weight = shared.of_column(self.weights, x)
        return *super().step(sums[:-1], x, y, shared), shared.add_constant(sums[-1], weight)

    def _split(self, sums: Sums, counts: Counts) -> tuple[Sums, Counts]:
        # Complete rows get the bits that they would in a batch without gaps.
        return sums[:-1], counts._replace(terms=where(counts.terms == self.n_columns, self.total, sums[-1]))


@inline
def _list_all(pair: Fallback, count: int, n_columns: int) -> int:
    """Put back the columns of two zeros."""
    for column in range(n_columns - 1, -1, -1):
        x = y = 0.0
        if count and pair.columns[count - 1] == column:
            count -= 1
            x, y = pair.xs[count], pair.ys[count]
        pair.xs[column], pair.ys[column], pair.columns[column] = x, y, column
    return n_columns


@inline
def _center(values: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> None:
    """Subtract the value nearest the weighted mean, which is within one weighted deviation of it."""
    origin, heaviest = 0.0, 0.0
    for place in range(len(values)):
        if weights[columns[place]] > heaviest:
            origin, heaviest = values[place], weights[columns[place]]
    total = weight = 0.0
    for place in range(len(values)):
        total += weights[columns[place]] * (values[place] - origin)
        weight += weights[columns[place]]
    nearest, least = 0.0, math.inf
    for value in values:
        gap = abs(value - origin - total / weight)
        if gap < least:
            nearest, least = value, gap
    for place in range(len(values)):
        values[place] -= nearest
