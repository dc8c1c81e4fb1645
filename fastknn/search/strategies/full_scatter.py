"""Every pair of long sparse rows through an inverted index, at the cost of the columns that they share."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...kernels.engines.arguments import KernelArgs, Task
from ...kernels.engines.full_scatter import GROUP, full_scatter, record_size
from ...kernels.engines.storage import lanes_of
from ...runtime import FLOAT32, aligned_zeros, offsets, with_scratch
from ..engine import split_by_cost
from ..operand import compressed_of, lengths_of
from ..request import Search
from . import costs, entries
from .base import EngineStrategy
from .scatter import both_posting_lengths, postings_of


def _cycles(search: Search, n_updates: float) -> tuple[float, float, float]:
    """Return the cost of so many updates, that of finding their lists, and that of offering all pairs."""
    metric, dtype = search.arithmetic.metric, entries.sum_dtype(search)
    update = costs.FULL_SCATTER_UPDATE + costs.step(metric, search.arithmetic.fills)
    n_lanes, n_ends = lanes_of(dtype), 2 if search.self_join else 1
    vector = costs.FULL_SCATTER_VECTOR * entries.n_sums(search) + costs.offering(metric, n_lanes, False)
    return (
        n_updates / n_ends * update,
        search.queries.n_values * costs.FULL_SCATTER_LIST,
        search.queries.n_rows * search.rows.n_rows / n_ends / n_lanes * vector,
    )


def _n_updates(search: Search) -> float:
    lengths, asked = both_posting_lengths(search)
    return float(lengths @ asked)


def running_cycles(search: Search) -> np.ndarray:
    """Return the cost of the queries before each position."""
    lengths, (updating, finding, offering) = lengths_of(search.queries), _cycles(search, _n_updates(search))
    n_entries = n_rows = np.ones(len(lengths))
    if search.self_join:
        # A query meets only the entries and the rows that come after its own.
        lengths = np.sort(lengths)
        n_entries, n_rows = lengths[::-1].cumsum(dtype=np.float64)[::-1], n_rows.cumsum()[::-1]
    shares = (lengths * n_entries, updating), (lengths, finding), (n_rows, offering)
    cycles = sum(each * (total / max(each.sum(), 1)) for each, total in shares)
    return offsets(np.ceil(cycles).astype(np.int64))


class FullScatter(EngineStrategy):
    """The rows are sorted by length, so that a self-join adds to the longer of a pair, which is more often in cache."""

    name = "full_scatter"
    symmetric = shares_queries = True
    query_bytes = staticmethod(entries.query_bytes)

    @staticmethod
    def applies(search: Search) -> bool:
        return search.arithmetic.sparse_agrees and not search.wants_all

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        if to_beat < costs.WORTH_ANOTHER_KERNEL:
            return math.inf
        fixed = 3 * costs.packing(search, entries.packing_cycles)
        fixed += costs.selection(search, search.rows.n_rows if search.self_join else 1)
        if fixed + sum(_cycles(search, 0)) >= to_beat:
            return math.inf
        return fixed + sum(_cycles(search, _n_updates(search)))

    def __init__(self, search: Search, band: tuple[int, int] | None = None) -> None:
        """With a `band` of positions, only those queries are run. Positions are the same on every machine."""
        super().__init__(search)
        arithmetic, n_threads = search.arithmetic, search.n_threads
        self.dtype, self.checked = entries.sum_dtype(search), arithmetic.checked_sparse
        self.cycles, self.shares_queries = sum(_cycles(search, _n_updates(search))), search.self_join
        self.band = band or (0, search.queries.n_rows)
        layout = entries.EntryLayout.of(search, self.dtype)
        self.broadcast = entries.side_of(
            search.queries, layout, search.self_join, arithmetic, n_threads=n_threads
        )
        self.vector = entries.side_of(search.rows, layout, True, arithmetic, n_threads=n_threads)
        # Reading the lists from memory takes as long as the arithmetic, so values stay as narrow as they are.
        if not layout.centered and all(compressed_of(side).values.dtype == FLOAT32 for side in search.sides):
            layout = layout._replace(dtype=FLOAT32)
        self.queries = entries.entries_of(search.queries, layout, search.self_join, n_threads=n_threads)
        self.postings = postings_of(search.rows, layout, True, n_threads=n_threads)
        self.workspaces: list[np.ndarray] = []

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        (top, bottom), n_positions = self.band, self.search.rows.n_positions
        running = running_cycles(self.search)
        for first, stop in reversed(split_by_cost(running[top:] - running[top], bottom - top, task_cycles)):
            yield Task(top + first, top + stop, 0, n_positions, True, self.search.self_join)

    def run_kernel(self, args: KernelArgs) -> None:
        shape = self.search.rows.n_positions + GROUP, record_size(entries.n_sums(self.search))
        scatter = partial(full_scatter, args, self.queries, self.postings)
        with_scratch(self.workspaces, partial(aligned_zeros, shape, self.dtype), scatter)
