"""The plan for the sparse scatter engine."""

import math
from collections.abc import Iterator

import numpy as np

from ...kernels.engines.entries import Entries, transpose
from ...kernels.engines.meeting import Meeting, Task
from ...kernels.engines.scatter import Tallies, sparse_scatter
from ...kernels.metrics.minkowski import Minkowski
from ...kernels.metrics.pearson import Pearson
from ..matrix import offsets
from . import sparse
from .base import Plan, Search, split_by_cost
from .costs import offer_cycles, step_cycles


def _popularity(search: Search) -> np.ndarray:
    """Return, for each entry of the queries, how many rows have its column."""
    rows = search.rows
    counts = rows.packed(
        "counts", lambda: np.bincount(sparse.columns_of(rows, rows), minlength=sparse.width(rows))
    )
    return counts[sparse.columns_of(search.queries, rows)]


def _cycles(search: Search, n_updates: float) -> float:
    arithmetic, metric = search.arithmetic, search.arithmetic.measure.metric
    n_pairs = search.queries.n_rows * search.rows.n_rows
    n_touched = -n_pairs * math.expm1(-n_updates / n_pairs)
    visits_all = arithmetic.fills and (search.keeps_all or isinstance(metric, Pearson))
    update = 2 + sparse.n_sums(search) + step_cycles(metric, arithmetic.fills) / 2
    offering = (n_pairs if visits_all else n_touched) * (
        offer_cycles(metric, 1, search.keeps_all) + 2 * metric.n_sums
    )
    return n_updates * update + offering + search.queries.n_values * 20 + (n_pairs if search.keeps_all else 0)


def _exact_cycles(search: Search) -> float:
    return _cycles(search, search.queries.packed("updates", lambda: int(_popularity(search).sum())))


class ScatterPlan(Plan):
    """A task is a range of queries."""

    offers_all_pairs = False
    shares_queries = False

    @staticmethod
    def estimate(search: Search, to_beat: float) -> float:
        packing = 2 * search.packing_cycles(sparse.compressing_cycles)
        # As if all columns were equally popular, which needs no pass over the values and is seldom too high.
        even = search.queries.n_values * search.rows.n_values / max(search.rows.n_columns, 1)
        if not search.arithmetic.sparse_agrees or packing + _cycles(search, even) >= to_beat:
            return math.inf
        return packing + _exact_cycles(search)

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.cycles, self.careful = _exact_cycles(search), search.arithmetic.careful_sparse
        self.dtype = sparse.sum_dtype(search)
        self.singles, self.queries = sparse.pack(search, search.queries, self.dtype)
        side, entries = sparse.pack(search, search.rows, self.dtype)
        self.lanes, self.query_ids = self.restricted(side), self.singles.ids
        key = self.dtype, search.arithmetic.centered
        self.by_column = search.rows.packed(("inverted", *key), lambda: self._invert(entries))
        self.strangers = search.rows.packed(("strangers", *key), self._strangers)

    def _invert(self, entries: Entries) -> Entries:
        starts = np.zeros(sparse.width(self.search.rows) + 1, np.int64)
        by_column = Entries(starts, np.empty_like(entries.columns), np.empty_like(entries.values))
        transpose(entries, by_column)
        return by_column

    def _strangers(self) -> np.ndarray | None:
        measure, n_rows = self.search.arithmetic.measure, self.search.rows.n_rows
        if not self.search.arithmetic.fills:
            return None
        if isinstance(measure.metric, Minkowski) and not measure.min_overlap:
            return np.argsort(self.lanes.totals[0, :n_rows], kind="stable").astype(np.int32)
        return np.arange(0 if measure.min_overlap else n_rows, dtype=np.int32)

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        n_queries, spans = self.search.queries.n_rows, [(0, self.search.queries.n_rows)]
        if self.cycles > task_cycles:
            updates = offsets(_popularity(self.search))[self.queries.starts[: n_queries + 1]]
            # Half by updates and half by queries, which cost something even where they touch nothing.
            shares = updates / max(updates[-1], 1) + np.arange(n_queries + 1) / n_queries
            spans = split_by_cost(shares * (self.cycles / 2), n_queries, task_cycles)
        return (Task(first, stop, 0, self.search.rows.n_rows, True, False) for first, stop in spans)

    def meet(self, meeting: Meeting) -> None:
        with sparse.borrowed(self.search.rows, ("tallies", self.dtype), self._tallies) as tallies:
            sparse_scatter(meeting, self.queries, self.by_column, self.strangers, tallies)

    def _tallies(self) -> Tallies:
        n_rows = self.search.rows.n_rows
        return Tallies(
            np.zeros((n_rows, sparse.n_sums(self.search) + 1), self.dtype), np.empty(n_rows + 1, np.int32)
        )
