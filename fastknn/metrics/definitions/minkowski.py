"""Minkowski distances: (Σ |x − y|^p)^(1/p), scaled up from the shared columns to all."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...kernels.simd import cpu
from ...kernels.simd.lanes import Lanes, larger, root, where
from ...kernels.simd.power import power, quick_power
from ...kernels.summing import Counts, Shared, Sums
from ...spelling import option, option_name
from ..settings import Settings
from ..values import Values
from .additive import Additive
from .base import Metric

_SAFE_LOG2 = 660
_POWER_RANGE = {4: (-110, 120), 8: (-860, 950)}
"""By the bytes of a sum, the powers of two between which it is safe."""
_WHOLE_POWER_CYCLES = (1.5, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 3.0)


class Minkowski(Additive):
    """Any p > 0. The subclasses replace only the power and the root."""

    name = "minkowski"
    takes_p = has_prior = has_box_bound = True
    step_cycles = 36.0
    power = degree = property(lambda self: self.p)

    @classmethod
    def with_power(cls, p: float | None) -> Metric:
        p = 2.0 if p is None else p
        if p.is_integer() and p <= len(_WHOLE_POWER_CYCLES):
            return WholePower(p, factors=(True,) * int(p))
        return Chebyshev(p) if p == math.inf else Minkowski(p)

    def why_no_shrinkage(self, options: Settings) -> str | None:
        if options.missing == "zero":
            return (
                f"with a Minkowski metric needs {option('missing', 'skip')}; with {option('missing', 'zero')} "
                f"use {option_name('min_overlap')}, or Pearson or cosine"
            )
        if not options.rescale:
            return (
                f"needs {option('rescale', True)}; with {option('rescale', False)} "
                f"use {option_name('min_overlap')} instead"
            )
        return None

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        # Below p = 1, the differences leave their range before their powers do.
        p, (low, high) = self.p, (end * min(self.p, 1) for end in _POWER_RANGE[values.sums.itemsize])
        prior, log_width = (options.prior or 0.0) if options.shrinkage else 0.0, values.n_columns.bit_length()
        with np.errstate(over="ignore", under="ignore"):
            prior_total = float(options.shrinkage * np.float64(prior) ** p) if prior else 0.0
        metric = self.sized(options, values)._replace(
            shrinkage=options.shrinkage,
            prior=prior,
            prior_total=prior_total,
            floor=2.0**low,
            ceiling=2.0**high,
            noise=0.0 if values.exact else values.noise,
        )
        in_range = (
            low + max(0, log_width - 16) < p * values.log_gap
            and p * (values.log_largest + 1) + log_width < high
        )
        return metric, self.is_summed and not (in_range and (not prior or 2.0**low < prior_total < 2.0**high))

    def tests_in_float32(self, values: Values) -> bool:
        return True

    def join_may_cancel(self, values: Values) -> bool:
        return not (values.exact and self.is_summed)

    def raised(self, value: Lanes) -> Lanes:
        return power(value, self.p)

    def rooted(self, total: Lanes) -> Lanes:
        return power(total, 1 / self.p)

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (shared.add_gap(sums[0], quick_power(abs(shared.gap(x, y)), self.p)),)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        total = sums[0] + self.prior_total
        return ~((total >= self.floor) & (total <= self.ceiling))

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        largest = self.prior
        for column in range(len(xs)):
            largest = max(largest, abs(xs[column] - ys[column]))
        if largest == 0 or abs(max(self.p, 1.0) * math.log2(largest)) < _SAFE_LOG2:
            return 1.0
        unit = min(largest, 1.7e308)
        for column in range(len(xs)):
            gap = xs[column] - ys[column]
            xs[column] = xs[column] / unit - ys[column] / unit if math.isinf(gap) else gap / unit
            ys[column] = 0
        return unit

    def in_unit(self, unit: Lanes) -> Self:
        scaled = self.shrinkage * self.raised(self.prior / unit)
        return self._replace(prior_total=where(unit == 1, self.prior_total, scaled))


class WholePower(Minkowski):
    """A small whole p, by repeated multiplication."""

    sums_in_float32 = property(lambda self: self.p <= 4)
    bounded_as = property(lambda self: {1: "differences", 2: "squares"}.get(self.p))
    exact_on_grid = property(lambda self: self.p <= 2)
    step_cycles = property(lambda self: _WHOLE_POWER_CYCLES[int(self.p) - 1])

    def fits_bytes(self, values: Values) -> bool:
        return values.widest <= 127

    def raised(self, value: Lanes) -> Lanes:
        a, b = _factors(value, len(self.factors))
        return a if b is None else a * b

    def rooted(self, total: Lanes) -> Lanes:
        p = len(self.factors)
        return total if p == 1 else root(total) if p == 2 else super().rooted(total)

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        p, gap = len(self.factors), shared.gap(x, y)
        if p == 1 and gap.is_float and cpu.HAS_FMA and shared.weight is None:
            # A multiplication by p = 1 moves this addition to the multipliers, as AMD's adders are busy subtracting.
            return (shared.add_gap(sums[0], abs(gap), gap.like(self.p)),)
        return (shared.add_gap(sums[0], *_factors(gap if p % 2 == 0 else abs(gap), p)),)


class Chebyshev(Minkowski):
    """The limit of Minkowski as p grows. Nothing is summed, so nothing overflows, and it is never rescaled."""

    name = "chebyshev"
    has_prior = is_summed = False
    exact_on_grid = True
    step_cycles = 2.0
    raised, rooted, condition = Additive.raised, Additive.rooted, Metric.condition

    def why_no_shrinkage(self, options: Settings) -> str | None:
        return f"needs a finite p, and Chebyshev's is infinite; use {option_name('min_overlap')} instead"

    def similarity_unit(
        self, options: Settings, prior: Callable[[], float], spread: Callable[[], float]
    ) -> tuple:
        return options.prior or spread() or 1.0, 1.0, False

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        return (larger(abs(x - y), sums[0]),)

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        return ~(sums[0] >= 0)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        both, x_part, y_part = cross
        # A row's largest value counts in full if it lies outside the overlap. If it lies inside, all we
        # know of the values outside is that they are no larger.
        known = larger(
            where(x_part < x_totals[0], x_totals[0], 0), where(y_part < y_totals[0], y_totals[0], 0)
        )
        known = larger(known, both)
        return (where(known >= larger(x_totals[0], y_totals[0]), known, math.nan),)


def _factors(value: Lanes, p: int) -> tuple[Lanes, Lanes | None]:
    """Return two factors of value^p, so that the last multiplication can fuse with an addition."""
    if p == 1:
        return value, None
    a, b = _factors(value, p - 1 if p % 2 else p // 2)
    lower = a if b is None else a * b
    return lower, value if p % 2 else lower
