"""What an engine may ask of a metric, and what it gives one to add with."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from ..simd import cpu
from ..simd.lanes import Lanes, add_byte_products, larger, mul_add, neither_nan, smaller, where

Sums = tuple[Lanes, ...]

MISSING_BYTE = -128


@dataclass(frozen=True)
class Shared:
    """The lanes in which both rows have this column: all of them, if `mask` is None."""

    mask: Lanes | None = None
    halves: tuple[Lanes, Lanes] | None = None
    """Where x is present and where y is. A tile computes these once for a whole row or panel of its cells."""
    unsigned: bool = False
    """Whether the values are bytes of which none is negative, so that their products need no care for signs."""

    @classmethod
    def of(cls, y: Lanes, x: Lanes | None = None) -> "Shared":
        """Return where y is present, and x if it can be missing too."""
        if not y.is_float:
            return cls((y if x is None else smaller(x, y)) != MISSING_BYTE)
        if x is None or not cpu.HAS_MASKS:
            return cls(neither_nan(y, y if x is None else x))
        return cls(neither_nan(x, y), (neither_nan(x, x), neither_nan(y, y)))

    def only(self, values: Lanes) -> Lanes:
        return values if self.mask is None else where(self.mask, values, 0)

    def add(self, total: Lanes, a: Lanes, b: Lanes | None = None) -> Lanes:
        """Add a, or a · b, in the shared lanes. Bytes come four columns to a lane."""
        if not a.is_float:
            return add_byte_products(total, *self._byte_factors(a, b))
        if self.mask is not None and cpu.HAS_MASKS:
            return where(self.mask, Shared().add(total, a, b), total)
        return total + self.only(a) if b is None else mul_add(self.only(a), self.only(b), total)

    def _byte_factors(self, a: Lanes, b: Lanes | None) -> tuple[Lanes, Lanes]:
        """Return factors with the same product, of which one is masked, and the first is read without a sign."""
        if self.unsigned:
            return (a.like(1), self.only(a)) if b is None else (a, self.only(b))
        if b is None:
            return self.only(a.like(1)), a
        if b is a:
            return self.only(abs(a)), self.only(abs(a))
        return abs(b), where(b < 0, -self.only(a), self.only(a))

    def gap(self, x: Lanes, y: Lanes) -> Lanes:
        """Return x − y, for use in `add_gap` alone."""
        return x - y if self.halves is None else where(self.halves[1], x - y, 0)

    def add_gap(self, total: Lanes, a: Lanes, b: Lanes | None = None) -> Lanes:
        """As `add`, but cheaper, for a term made from `gap` that is never negative and is 0 or NaN where that is."""
        if self.halves is not None:
            return Shared(self.halves[0]).add(total, a, b)
        if self.mask is None or not a.is_float or cpu.HAS_MASKS:
            return self.add(total, a, b)
        return larger(Shared().add(total, a, b), total)


class Counts(NamedTuple):
    """How many columns a pair's sums run over, and how many both rows have. They differ if gaps read as 0."""

    terms: Lanes
    overlap: Lanes


class Metric(Protocol):
    """A symmetric distance, as a few running sums. Each lane holds another pair of rows.

    A metric is a `NamedTuple` of its parameters. Numba knows such a class by its bare name, so no
    two may share one. All methods but `condition` are traced. Sums are float64 once summed.
    """

    n_sums: ClassVar[int]
    n_cross_sums: ClassVar[int]
    n_totals: ClassVar[int]
    tile_rows: ClassVar[int]
    """The most queries that are worth stepping at once."""

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        """Add one column."""

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        """Turn sums into distances, NaN where undefined."""

    def cut(self, distance: Lanes) -> Lanes:
        """Restate a distance for `may_reach`. It grows with the distance, and −inf lets nothing pass."""

    def may_reach(self, sums: Sums, counts: Counts, cut: Lanes) -> Lanes:
        """Tell, without dividing, where `finish` could give at most the distance behind `cut`."""

    def is_doubtful(self, sums: Sums, counts: Counts) -> Lanes:
        """Tell where overflow, underflow or cancellation may have spoilt the sums."""

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        """Shift and scale one pair's values in place so that summing them is safe; return the unit of distance."""

    def in_unit(self, unit: Lanes) -> "Metric":
        """Return the metric for values that were divided by `unit`."""

    def own_step(self, totals: Sums, x: Lanes) -> Sums:
        """Add one value to the totals of a single row."""

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        """Add one column to those sums that the two rows' own totals cannot give."""

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        """Return the sums over all columns, with a missing value read as 0."""

    def ends_strangers(self, in_reach: Lanes, worst: Lanes, loses_ties: Lanes) -> Lanes:
        """Tell, at a row that shares nothing with the query, whether neither it nor a later one can be kept."""
