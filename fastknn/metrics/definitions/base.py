"""What a metric says about itself, and what the engines may ask of it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ...kernels.fallback import Fallback, condition
from ...kernels.simd.lanes import Lanes, constant, larger, smaller
from ...kernels.summing import Counts, Shared, Sums
from ...spelling import option, option_name
from ..settings import Settings
from ..values import Values


class _Parameters(NamedTuple):
    p: Any = 1.0
    n_columns: Any = 0.0
    rescale: Any = False
    shrinkage: Any = 0.0
    prior: Any = 0.0
    prior_total: Any = 0.0
    """shrinkage · prior^p."""
    floor: Any = 0.0
    ceiling: Any = math.inf
    """A sum outside these may have lost terms to underflow or overflow."""
    noise: Any = 0.0
    """The rounding error of one addition, over the error allowed in the result. 0 where sums are exact."""
    factors: Any = None
    """For a small whole p, a tuple that long: unlike a number's value, its length is known when compiling."""
    columns: Any = None
    """A table with numbers for each column, which `step` reads with `Shared.of_column`."""


class Metric(_Parameters):
    """A symmetric distance, as a few running sums that a column of two zeros does not change.

    Each default below is right for any metric. One that says more about itself gets faster paths.
    Numba knows a metric by its bare class name, so no two may share one.
    """

    name: str
    """What `Options.metric` calls it."""
    power: float | None = None
    """What `Options.p` is, for a metric of differences raised to a power."""
    takes_p = False
    has_prior = False
    """Whether it is on the scale of the typical difference between unrelated values."""
    unrelated: float | None = None
    """For a similarity, the distance of unrelated rows. The similarity is this less the distance."""
    may_be_negative = False
    ignores_level = False
    """Whether adding a number to a row changes nothing. Rows are then shifted toward their means."""
    is_normalized = False
    """Whether it divides by the sizes of the two rows, so that it suits rows which each have a unit of their own."""
    is_unitless = False
    """Whether multiplying all values by one positive number changes no distance."""
    least_overlap = 0
    missing_in_lists = "skip"
    """The default of `missing` when recommending."""
    takes_categories = False
    """Whether a frame may hold text and categories, which then arrive as whole numbers."""
    compares_codes = False
    """Whether it asks only if two values are equal, so that none may be rounded."""
    needs_bounds = False
    """Whether `Options.bounds` must be found from Y."""
    compares_ranks = False
    """Whether its sums are those of ranks within the shared columns. See `search/strategies/ranks.py`."""

    degree: float = 0
    """The power of the values' scale that `finish` needs to be given back in each sum."""
    is_summed = True
    sums_in_float32 = False
    """Whether short float32 sums are accurate enough for float32 results."""
    exact_on_grid = False
    """Whether a term is a whole number of squared grid steps, and at most the squared range of the values."""
    multiplies_values = False
    """Whether `step` multiplies only the values themselves, which is quicker for bytes without a sign."""
    disjoint_order: str | None = None
    """With gaps read as 0, what orders the rows that share no column with a query: "total" or "index"."""
    bounded_as: str | None = None
    """What its sums are, if int8 rows can bound them: "differences", "squares", "shares", "angle" or "product"."""
    prefix_norm: int | None = None
    """With gaps read as 0, p if some columns add to a similarity at most the query's share of its p-norm there."""
    has_box_bound = False
    """Whether the point that `nearest_within` gives, column by column, is as near as any in a box."""
    step_cycles: float = 3
    """What one `step` of a vector costs."""
    n_sums = n_cross_sums = n_totals = 1
    reads_columns = property(lambda self: self.columns is not None)
    disjoint_are_unrelated = property(lambda self: self.disjoint_order == "index")

    @classmethod
    def with_power(cls, p: float | None) -> "Metric":
        """Return the metric as it stands before it has met any data."""
        return cls()

    def why_no_shrinkage(self, options: Settings) -> str | None:
        """Finish the error that begins "shrinkage", or return None if it goes with these options."""
        return f"has no meaning for {option('metric', self.name)}; use {option_name('min_overlap')} instead"

    def as_compared(self, values: np.ndarray) -> np.ndarray | None:
        """Return what it sees of some shared values, or None if even equal ones tell rows apart."""
        return values

    def similarity_unit(
        self, options: Settings, prior: Callable[[], float], spread: Callable[[], float]
    ) -> tuple:
        """Return (unit, p, is_sum): the similarity is 1 − (distance / unit)^p, over the columns if it is a sum."""
        return 1.0, 1.0, False

    def fitted(self, options: Settings, values: Values) -> tuple[Self, bool]:
        """Return the metric with its parameters for these values, and whether any pair can be ill-conditioned."""
        return self._replace(noise=values.noise), True

    def under_weights(self, total: float, mean: float, unit: float) -> tuple["Metric", float]:
        """Refit it for weights that, once divided by `unit`, have this total and mean. See `weighted.py`.

        Return also the factor that gives the distances of the undivided weights.
        """
        return self, 1.0

    def column_scales(self, n_columns: int) -> np.ndarray:
        """Return how much a difference counts in each column, by which a tree chooses where to split."""
        return np.ones(n_columns)

    def fits_bytes(self, values: Values) -> bool:
        """Tell whether `step` can take exact values as bytes."""
        return False

    def tests_in_float32(self, values: Values) -> bool:
        """Tell whether `may_reach` loses no pair in float32, where no pair is ill-conditioned."""
        return False

    def join_may_cancel(self, values: Values) -> bool:
        """Tell whether `join` can cancel, or fail to know."""
        return False

    # The rest, but for `prepare` and `condition`, is traced. Each lane holds another pair of rows.

    def step(self, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        """Add one column, through `shared`, which applies its weight."""
        raise NotImplementedError

    def finish(self, sums: Sums, counts: Counts) -> Lanes:
        """Turn float64 sums into distances, NaN where undefined."""
        raise NotImplementedError

    def nearest_within(self, x: Lanes, low: Lanes, high: Lanes) -> Lanes:
        """Return the value from `low` to `high` that brings a row nearest to x."""
        return smaller(larger(x, low), high)

    def threshold(self, distance: Lanes) -> Lanes:
        """Restate a distance for `may_reach`. It grows with the distance, and −inf lets nothing pass."""
        return distance

    def may_reach(self, sums: Sums, counts: Counts, threshold: Lanes) -> Lanes:
        """Tell, without dividing if it can, where `finish` could give at most the distance behind `threshold`."""
        return self.finish(sums, counts) <= threshold

    def is_ill_conditioned(self, sums: Sums, counts: Counts) -> Lanes:
        """Tell where overflow, underflow or cancellation may have spoilt the sums."""
        return ~(abs(sums[0]) < math.inf)

    def prepare(self, pair: Fallback, count: int, filled_width: float) -> tuple[int, float]:
        """Make the fallback's `count` columns safe to sum. Return how many there now are, and the unit of distance."""
        n_terms = int(filled_width) if filled_width else count
        if 2 * count > filled_width:
            while count < filled_width:
                pair.xs[count] = pair.ys[count] = 0
                count += 1
        return count, condition(self, pair.xs[:count], pair.ys[:count], n_terms)

    def condition(self, xs: np.ndarray, ys: np.ndarray, n_terms: int) -> float:
        """Shift and scale one pair's values in place so that summing them is safe; return the unit of distance."""
        return 1.0

    def in_unit(self, unit: Lanes) -> Self:
        """Return the metric for values that `condition` has scaled."""
        return self

    def from_unit(self, distance: Lanes, unit: Lanes) -> Lanes:
        """Return the distance of the values themselves, given that of the scaled ones."""
        return distance * unit

    def own_step(self, totals: Sums, x: Lanes, shared: Shared) -> Sums:
        """Add one value to the totals of a single row."""
        return self.step(totals, x, x.like(0), shared)

    def cross_step(self, cross: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
        """Add one column to those sums that the two rows' own totals cannot give."""
        return self.step(cross, x, y, shared)

    def join(self, cross: Sums, x_totals: Sums, y_totals: Sums, overlap: Lanes) -> Sums:
        """Return the sums over all columns, with a missing value read as 0."""
        raise NotImplementedError

    def ends_disjoint(self, in_reach: Lanes, worst: Lanes, loses_ties: Lanes, own_total: Lanes) -> Lanes:
        """Tell, at a row that shares nothing with the query, whether neither it nor a later one can be kept."""
        if self.disjoint_order == "index":
            return (worst < self.unrelated) | ((worst == self.unrelated) & loses_ties)
        return ~in_reach if self.disjoint_order == "total" else constant(False, bool)
