"""What an engine may ask of a metric, and what it gives one to add with."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from ..simd import cpu
from ..simd.lanes import Lanes, add_byte_products, larger, mul_add, neither_nan, where

Sums = tuple[Lanes, ...]

MISSING_BYTE = -128


@dataclass(frozen=True)
class Shared:
    """The lanes in which both rows have this column: all of them, if `mask` is None."""

    mask: Lanes | None = None

    @classmethod
    def of(cls, x: Lanes, y: Lanes) -> "Shared":
        return cls(neither_nan(x, y) if x.is_float else (x | y) >= 0)

    def only(self, values: Lanes) -> Lanes:
        return values if self.mask is None else where(self.mask, values, 0)

    def add(self, total: Lanes, a: Lanes, b: Lanes | None = None) -> Lanes:
        """Add a, or a · b, in the shared lanes. Bytes come four columns to a lane."""
        if not a.is_float:
            return add_byte_products(total, self.only(a), a.like(1) if b is None else self.only(b))
        if self.mask is not None and cpu.HAS_MASKS:
            return where(self.mask, Shared().add(total, a, b), total)
        return total + self.only(a) if b is None else mul_add(self.only(a), self.only(b), total)

    def add_gap(self, total: Lanes, a: Lanes, b: Lanes | None = None) -> Lanes:
        """The same for a term made from x − y, which is never negative, and NaN where either is missing."""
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
