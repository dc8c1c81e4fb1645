"""Sparse rows through an inverted index, which leads each query to just the rows that share a column with it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...data import Compressed
from ...data.compressed import column_lengths, row_totals, transposed
from ...kernels.compressed import Entries
from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.scatter import BATCH, CommonColumn, ScatterWorkspace, record_size, sparse_scatter
from ...metrics import Arithmetic
from ...runtime import aligned_zeros, offsets, tuning, with_scratch
from ..engine import split_by_cost
from ..operand import Operand, compressed_of, packed
from ..request import Search
from . import costs, entries
from .base import EngineStrategy
from .entries import Columns, EntryLayout


def _renumbered(operand: Operand, columns: Columns) -> Compressed:
    matrix, shape = compressed_of(operand), (operand.n_rows, columns.width)
    return Compressed(shape, matrix.values, matrix.starts, entries.columns_of(operand, columns))


@packed
def posting_lengths(rows: Operand, columns: Columns, *, n_threads: int) -> np.ndarray:
    """Return how many rows have each column."""
    return column_lengths(_renumbered(rows, columns), n_threads)


def both_posting_lengths(search: Search) -> list[np.ndarray]:
    """Return those of the rows, and those of the queries."""
    columns, sides = entries.columns_for(search), (search.rows, search.queries)
    return [posting_lengths(side, columns, n_threads=search.n_threads) for side in sides]


@packed
def postings_of(rows: Operand, layout: EntryLayout, by_length: bool, *, n_threads: int) -> Entries:
    """Return the positions that have each column, with their values."""
    starts, columns, values = entries.entries_of(rows, layout, by_length, n_threads=n_threads)
    by_column = transposed(
        Compressed((rows.n_rows, layout.columns.width), values, starts[: rows.n_rows + 1], columns), n_threads
    )
    return Entries(by_column.starts, by_column.columns, by_column.values)


@packed
def _disjoint_order(
    rows: Operand, layout: EntryLayout, by_length: bool, arithmetic: Arithmetic
) -> np.ndarray:
    """Return the positions by their distance from a query with which they share nothing, if the metric knows it."""
    side = entries.side_of(rows, layout, by_length, arithmetic, n_threads=1)
    keys = side.totals[0] if arithmetic.metric.disjoint_order == "total" else side.ids
    return np.argsort(keys[: 0 if arithmetic.min_overlap else rows.n_rows]).astype(np.int32)


@packed
def _workspaces(
    rows: Operand, layout: EntryLayout, by_length: bool, arithmetic: Arithmetic
) -> list[ScatterWorkspace]:
    """Return the idle workspaces. Each takes a pass over the rows to make, so an index keeps them."""
    return []


def _n_updates(search: Search, common: int | None) -> np.ndarray:
    """Return, for each query, how many records it updates."""
    columns = entries.columns_for(search)
    lengths = posting_lengths(search.rows, columns, n_threads=search.n_threads)
    if common is not None:
        lengths = np.where(np.arange(len(lengths)) == common, 0, lengths + lengths // 2)
    return row_totals(_renumbered(search.queries, columns), search.n_threads, lengths)


def count_updates(search: Search) -> tuple[int, int | None]:
    """Return how many updates the search takes, and the column to treat as a `CommonColumn` if that halves them."""
    lengths, asked = both_posting_lengths(search)
    n_plain, common = int(lengths @ asked), int(lengths.argmax())
    n_narrowed = 3 * (n_plain - int(lengths[common] * asked[common])) // 2
    return (
        (n_narrowed, common)
        if search.arithmetic.min_overlap > 1 and 2 * n_narrowed < n_plain
        else (n_plain, None)
    )


def _disjoint_distance(search: Search) -> float | None:
    """Return the distance of all pairs in a matrix that share no column, if they have the same."""
    arithmetic = search.arithmetic
    if not arithmetic.fills or arithmetic.min_overlap:
        return math.nan if arithmetic.result.kind == "f" else 0.0
    is_same = search.wants_all and arithmetic.metric.disjoint_are_unrelated and not arithmetic.checked_sparse
    # A row of zeros is neither related nor unrelated to any.
    return arithmetic.metric.unrelated if is_same and not any(map(_has_zero_row, search.sides)) else None


@packed
def _has_zero_row(operand: Operand) -> bool:
    matrix = compressed_of(operand)
    return not np.diff(offsets(matrix.values != 0)[matrix.starts]).all()


def _cycles(search: Search, n_updates: float) -> float:
    arithmetic, metric = search.arithmetic, search.arithmetic.metric
    n_pairs = search.queries.n_rows * search.rows.n_rows
    n_touched = -n_pairs * math.expm1(-n_updates / n_pairs)
    visits_all = (
        _disjoint_distance(search) is None
        if search.wants_all
        else arithmetic.fills and not metric.disjoint_order
    )
    updating = n_updates * (costs.SCATTER_UPDATE + costs.step(metric, arithmetic.fills))
    per_row = costs.SCATTER_COLLECT + entries.n_sums(search) + costs.offering(metric, 16, False) / 16
    n_offered = n_pairs if visits_all else n_touched
    offering = (n_offered - n_touched) * costs.SCATTER_DISJOINT + (
        n_offered * 10 + n_pairs if search.wants_all else 0
    )
    caching = costs.CACHED_DISCOUNT if search.rows.n_rows < costs.CACHED_RECORDS else 1
    walking = (
        caching * (updating + min(n_updates, n_pairs) * per_row)
        + search.queries.n_values * costs.SCATTER_LIST
    )
    return walking + offering + costs.selection(search, 1)


class Scatter(EngineStrategy):
    """But for a matrix, the rows are sorted by length: the long ones are touched most, and share cache lines."""

    name = "scatter"
    query_bytes = staticmethod(entries.query_bytes)

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.sparse_agrees

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if entries.is_one_sparse_query(search):
            return 0
        packing = 3 * costs.packing(search, entries.packing_cycles)
        # As if all columns were equally common, which needs no pass over the values and is seldom too high.
        even = search.queries.n_values * search.rows.n_values / max(search.rows.n_columns, 1)
        if packing + _cycles(search, even) >= to_beat:
            return math.inf
        return packing + _cycles(search, count_updates(search)[0])

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.cycles, self.common = 1.0, None  # One query is one task.
        if search.queries.n_rows > 1:
            n_updates, self.common = count_updates(search)
            self.cycles = _cycles(search, n_updates)
        rows, arithmetic, n_threads = search.rows, search.arithmetic, search.n_threads
        self.dtype, self.checked = entries.sum_dtype(search), arithmetic.checked_sparse
        layout, by_length = EntryLayout.of(search, self.dtype), not search.wants_all
        self.broadcast, self.queries = entries.as_stored(search, search.queries, layout)
        self.vector = entries.side_of(rows, layout, by_length, arithmetic, n_threads=n_threads)
        self.postings = postings_of(rows, layout, by_length, n_threads=n_threads)
        self.disjoint = (
            _disjoint_order(rows, layout, by_length, arithmetic)
            if arithmetic.fills and not search.wants_all
            else None
        )
        self.passed_over = _disjoint_distance(search)
        self.workspaces = _workspaces(rows, layout, by_length, arithmetic)
        self.common_columns: list[CommonColumn] = []

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        n_queries, spans = self.search.queries.n_rows, [(0, self.search.queries.n_rows)]
        if self.cycles > task_cycles:
            updates = offsets(_n_updates(self.search, self.common).astype(np.int64))
            # Half by updates and half by queries, which cost something even where they touch nothing.
            shares = updates / max(updates[-1], 1) + np.arange(n_queries + 1) / n_queries
            spans = split_by_cost(shares * (self.cycles / 2), n_queries, task_cycles)
        return (Task(first, stop, 0, self.search.rows.n_rows) for first, stop in spans)

    def run_kernel(self, args: KernelArgs) -> None:
        def run(workspace: ScatterWorkspace) -> None:
            workspace = workspace._replace(offers_all=self.search.wants_all and self.passed_over is None)
            scatter = partial(sparse_scatter, args, self.queries, self.postings, self.disjoint, workspace)
            if self.common is None:
                scatter(None)
            else:
                with_scratch(self.common_columns, partial(self._new_common_column, self.common), scatter)

        with_scratch(self.workspaces, self._new_workspace, run)

    def _new_common_column(self, column: int) -> CommonColumn:
        starts, rows, values = self.postings
        first, stop = starts[column : column + 2]
        by_row = np.full(self.search.rows.n_rows, np.nan, self.dtype)
        by_row[rows[first:stop]] = values[first:stop]
        buffers = (np.empty(stop - first + 1, each.dtype) for each in (rows, values))
        return CommonColumn(column, by_row, Entries(starts, *buffers))

    def _new_workspace(self) -> ScatterWorkspace:
        (ids, totals), n_rows, n_sums = self.vector, self.search.rows.n_rows, entries.n_sums(self.search)
        fixed = [ids] if totals is None else [ids, *totals]
        records = aligned_zeros((n_rows, record_size(n_sums, len(fixed) - 1)), self.dtype)
        for field, values in enumerate(fixed, n_sums + 1):
            records[:, field] = values[:n_rows]
        batch_totals = None if totals is None else aligned_zeros((len(totals), BATCH), self.dtype)
        batch_side = Side(np.empty(BATCH + tuning.PADDING, np.int32), batch_totals)
        every_row = np.arange(n_rows, dtype=np.int32)
        return ScatterWorkspace(
            records, aligned_zeros((n_sums + 1, BATCH), self.dtype), batch_side, every_row, False
        )
