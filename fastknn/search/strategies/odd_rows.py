"""Keep a few odd rows from slowing all the others.

One rating off the grid, one gap or one tiny value takes a fast path from a whole search. So the usual rows
meet each other under an arithmetic of their own, which gives their pairs the same bits, and the odd ones apart.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ...data import summarize
from ...kernels.rows import GRID_STEPS, scan_rows
from ...metrics import choose_arithmetic
from ...runtime import for_kernels, tuning
from ..calls import call_in_ranges
from ..collectors import Collector
from ..operand import Operand, packed, rows_of
from ..request import Search
from .base import Strategy

_MOST_ODD = 1 / 8
_SAMPLE = 61

Test = Callable[[np.ndarray, int], np.ndarray]
"""Marks the odd rows, given `_summaries_of` all rows and the number of columns."""


class OddRows(Strategy):
    name = "odd rows"
    rewrites, takes_slabs = True, False

    @staticmethod
    def applies(search: Search) -> bool:
        is_long = min(search.queries.n_rows, search.rows.n_rows) >= tuning.FEWEST_ROWS_TO_SORT_OUT
        return is_long and not search.as_is and any(each.any() for each in find_odd(search))

    def run(self, collector: Collector) -> Iterator[Search]:
        search, marks = self.search, find_odd(self.search)
        (odd_queries, queries), (odd_rows, rows) = (
            (np.flatnonzero(is_odd), np.flatnonzero(~is_odd)) for is_odd in (marks[0], marks[-1])
        )
        collector.expect_pieces()
        yield self._usual(queries, rows)
        if len(odd_queries):
            yield search.of_queries(odd_queries)
        if len(odd_rows):
            yield search.of_queries(queries).among(odd_rows)

    def _usual(self, queries: np.ndarray, rows: np.ndarray) -> Search:
        whole, search = self.search, self.search.among(rows)
        asking = search.rows if whole.queries is whole.rows else whole.queries.take(queries)
        search = search._replace(queries=asking, self_join=whole.self_join)
        for side in search.sides:  # Each is a new copy.
            side.summary = summarize(side.matrix, "Y", search.n_threads)._replace(
                is_float32=side.summary.is_float32
            )
        options, is_dense = whole.arithmetic.options, whole.arithmetic.is_dense
        return search._replace(
            arithmetic=choose_arithmetic(
                options, asking.n_columns, asking.summary, search.rows.summary, is_dense
            )
        )


def find_odd(search: Search) -> list[np.ndarray]:
    """Mark the odd rows of each side, for each reason that leaves them few."""
    odd = [np.zeros(side.n_rows, bool) for side in search.sides]
    for test in _tests(search):
        more = [
            is_odd | test(_summaries_of(side, n_threads=search.n_threads), side.n_columns)
            for side, is_odd in zip(search.sides, odd, strict=True)
        ]
        if all(each.mean() <= _MOST_ODD for each in more):
            odd = more
    return odd


def _tests(search: Search) -> Iterator[Test]:
    """Yield a test for each fast path that the search has lost, and might get back."""
    arithmetic, metric, values = search.arithmetic, search.arithmetic.metric, search.rows.matrix.values
    if metric.exact_on_grid and not arithmetic.largest_term:
        sample = values.flat[:: values.size // _SAMPLE or 1].astype(float).clip(-1e9, 1e9) * GRID_STEPS
        if np.count_nonzero(sample % 1 > 0) <= _MOST_ODD * len(sample):
            yield _is_off_grid
    if (
        search.has_gaps
        and search.rows.summary.density > 1 - _MOST_ODD
        and metric.n_cross_sums < metric.n_sums
    ):
        yield _has_gap
    if arithmetic.checked_dense and not arithmetic.centered:
        yield _is_extreme
    if search.wants_all and arithmetic.fills and not arithmetic.is_dense and metric.disjoint_are_unrelated:
        yield _is_zero


@packed
def _summaries_of(side: Operand, *, n_threads: int) -> np.ndarray:
    """Return what `scan` finds in each row, with the shape (5, rows)."""
    summaries, values = np.empty((side.n_rows, 5)), for_kernels(side.matrix.values.reshape(-1))
    call_in_ranges(scan_rows, (values, rows_of(side).starts, summaries), side.n_rows, len(values), n_threads)
    return summaries.T


def _is_off_grid(summaries: np.ndarray, n_columns: int) -> np.ndarray:
    """Mark the rows that are off the grid of the others, or beyond a byte's range on it."""
    steps = summaries[4]
    step = np.quantile(steps, _MOST_ODD / 2, method="lower")
    return (steps < step) | (summaries[1] > 127 * step)


def _is_zero(summaries: np.ndarray, n_columns: int) -> np.ndarray:
    return summaries[1] == 0


def _has_gap(summaries: np.ndarray, n_columns: int) -> np.ndarray:
    return summaries[0] < n_columns


def _is_extreme(summaries: np.ndarray, n_columns: int) -> np.ndarray:
    largest, smallest = summaries[1:3]
    usual = np.median(largest[largest > 0]) if largest.any() else 1
    return (largest / 2.0**24 > usual) | (smallest < usual * 2.0**-28)
