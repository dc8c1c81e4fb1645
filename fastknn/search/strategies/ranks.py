"""Searches by ranks. Where all pairs rank the same columns, rows are ranked once and go to the other strategies."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...data import Compressed, Dense, Matrix
from ...kernels.compressed import Entries
from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.ranked import MOST_SHARED, Square, rank_rows, ranked_tiles
from ...kernels.engines.storage import lanes_of
from ...runtime import (
    FLOAT32,
    FLOAT64,
    aligned_empty,
    padded,
    read_only,
    require_memory,
    run_ranges,
    spans,
    tuning,
    with_scratch,
)
from ...spelling import option
from ..collectors import Collector
from ..engine import scattered
from ..operand import Operand, compressed_of, ids_of, longest_row, packed
from ..request import Search
from . import costs, entries
from .base import EngineStrategy, Strategy

_NARROW_SIDE = 4


class RankedOnce(Strategy):
    """For complete rows, and for gaps that read as 0."""

    name = "ranked once"
    rewrites, takes_slabs = True, False

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.on_ranks is not None

    def run(self, collector: Collector) -> Iterator[Search]:
        search, sides = self.search, []
        for side in search.sides:
            sides.append(
                _ranks_of(side, search.arithmetic.fills, n_threads=search.n_threads).for_reuse(side.reused)
            )
            sides[-1].numbers = side.numbers
        yield search._replace(queries=sides[0], rows=sides[-1], arithmetic=search.arithmetic.on_ranks)


@packed
def _ranks_of(operand: Operand, fills: bool, *, n_threads: int) -> Operand:
    matrix, n_columns = operand.matrix, operand.n_columns
    is_whole = operand.summary.density == 1
    if is_whole:
        values = matrix.values.reshape(-1).astype(f"f{matrix.outline.itemsize}", copy=False)
        rows = Entries(np.arange(len(matrix) + 1) * n_columns, None, read_only(values))
    else:
        matrix = matrix.compressed()
        rows = Entries(np.array(matrix.starts), None, read_only(matrix.values))
    order = _rising_order(rows, n_threads)
    ranks = np.empty(len(order), FLOAT32 if n_columns < 2**23 else FLOAT64)
    rank = partial(rank_rows, rows, order, n_columns * fills, ranks)
    run_ranges(rank, len(matrix), 8 * len(order), n_threads)
    ranked: Matrix = (
        Compressed(matrix.shape, ranks, matrix.starts, matrix.columns)
        if isinstance(matrix, Compressed) and not is_whole
        else Dense(matrix.shape, ranks.reshape(matrix.shape))
    )
    # What ranks can be, and not what these are, so that every part takes the same kernels.
    summary = operand.summary._replace(
        largest=2.0 * n_columns, smallest=1.0, has_negative=True, grid_step=1.0
    )
    return Operand(ranked, summary)


def _rising_order(rows: Entries, n_threads: int) -> np.ndarray:
    """Return all entries row by row, each row's by rising value."""
    starts, _, values = rows
    require_memory(24 * len(values), "the ranks of the rows", "pass them as a memory-mapped array")
    order = np.empty(len(values), np.int64)

    def sort(first: int, stop: int) -> None:
        lengths, own = np.diff(starts[first : stop + 1]), slice(starts[first], starts[stop])
        if len(lengths) and (lengths == lengths[0]).all():
            within = values[own].reshape(len(lengths), lengths[0]).argsort(axis=1)
            order[own] = (within + starts[first:stop, None]).ravel()
            return
        # Two quick sorts of plain numbers, by value and then by row, beat one that is stable.
        by_value = values[own].argsort()
        keys = np.repeat(np.arange(len(lengths)), lengths)[by_value] << 32 | np.arange(len(by_value))
        order[own] = by_value[np.sort(keys) & (2**32 - 1)] + own.start

    run_ranges(sort, len(starts) - 1, costs.SORT * len(values), n_threads)
    return order


@packed
def _sorted_entries(operand: Operand, columns: entries.Columns, *, n_threads: int) -> Entries:
    """Return each row's columns by rising value, with a flag on the last of each tie."""
    matrix = compressed_of(operand)
    order = _rising_order(Entries(matrix.starts, None, matrix.values), n_threads)
    values, ends_tie = matrix.values[order], np.ones(len(order) + 1, np.int8)
    ends_tie[1:-1] = values[:-1] != values[1:]
    ends_tie[matrix.starts] = 1
    starts = np.pad(matrix.starts, (0, operand.n_positions - operand.n_rows), "edge")
    return Entries(starts, entries.columns_of(operand, columns)[order], ends_tie[1:])


class RankedPairs(EngineStrategy):
    """With gaps, each pair is ranked within its shared columns. A task is a rectangle of square tiles."""

    name = "ranked pairs"
    symmetric = shares_queries = True
    dtype, checked = FLOAT64, False
    query_bytes = staticmethod(entries.query_bytes)

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.metric.compares_ranks

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        n_entries = sum(side.n_values / side.n_rows for side in (search.queries, search.rows))
        return search.n_pairs * (n_entries * costs.RANKED_ENTRY + costs.RANKED_ROW) / lanes_of(FLOAT32)

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        if min(longest_row(search.queries), longest_row(search.rows)) > MOST_SHARED:
            raise ValueError(
                f"{option('metric', 'spearman')} takes rows of up to {MOST_SHARED:,} values where there are gaps; "
                "leave out the columns that have gaps, or use a sample of the columns"
            )
        self.columns, self.side = entries.columns_for(search), lanes_of(FLOAT32)
        self.queries = _sorted_entries(search.queries, self.columns, n_threads=search.n_threads)
        self.rows = _sorted_entries(search.rows, self.columns, n_threads=search.n_threads)
        self.broadcast, self.vector = Side(ids_of(search.queries), None), Side(ids_of(search.rows), None)
        if 4 * self.side**2 * self._n_slots() > tuning.RANKS_BYTES:
            self.side = _NARROW_SIDE
        # A tile of a few queries costs as much as a full one.
        n_idle = max(1, self.side / search.queries.n_rows) * lanes_of(FLOAT32) / self.side
        self.cycles = self.cost(search, math.inf) * n_idle
        self.workspaces: list[Square] = []

    def _n_slots(self) -> int:
        most_entries = int(np.diff(self.rows.starts[:: self.side]).max())
        return min(self.columns.width, most_entries) + 1

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        search, side = self.search, self.side
        n_queries, n_positions = search.queries.n_rows, padded(search.rows.n_rows, side)
        n_tiles = max(1, int(task_cycles / self.cycles * search.n_pairs / side**2))
        height = min(n_tiles * side, padded(n_queries, side), tuning.MOST_BROADCAST_ROWS)
        parts = list(spans(n_positions, n_tiles * side // height * side))
        for part in map(parts.__getitem__, scattered(len(parts))):
            for block in spans(min(part.stop, n_queries) if search.self_join else n_queries, height):
                yield Task(block.start, block.stop, part.start, part.stop, True, search.self_join)

    def run_kernel(self, args: KernelArgs) -> None:
        with_scratch(
            self.workspaces, self._new_workspace, partial(ranked_tiles, args, self.queries, self.rows)
        )

    def _new_workspace(self) -> Square:
        n_slots, side = self._n_slots(), self.side
        return Square(
            (True,) * side,
            np.zeros(self.columns.width, np.int32),
            np.zeros(n_slots, np.int32),
            np.zeros(n_slots, np.int32),
            aligned_empty((n_slots, side, side), np.dtype(np.int32)),
            np.empty((side, side), np.int64),
        )
