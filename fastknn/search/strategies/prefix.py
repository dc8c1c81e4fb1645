"""Prefix filtering, for sparse cosine and Jaccard where a few columns are far commoner than the others, as in text."""

import math
from functools import partial

import numpy as np

from ...kernels.compressed import Entries
from ...kernels.engines.arguments import KernelArgs
from ...kernels.engines.prefix import N_BINS, Prefixes, PrefixWorkspace, filter_prefixes
from ...metrics import Arithmetic
from ...runtime import FLOAT32, tuning, with_scratch
from ..operand import Operand, lengths_of, longest_row, packed
from ..request import Search
from . import costs, entries
from .base import EngineStrategy, pilot_of
from .entries import EntryLayout
from .scatter import count_updates, postings_of


@packed
def _bounding_postings(
    rows: Operand, layout: EntryLayout, arithmetic: Arithmetic, *, n_threads: int
) -> Entries:
    """Return the postings with each value over its row's length, for a cosine, or as 1 unless it is 0."""
    postings = postings_of(rows, layout, True, n_threads=n_threads)
    if arithmetic.metric.prefix_norm == 1:
        return postings._replace(values=(postings.values != 0).astype(FLOAT32))
    lengths = np.sqrt(entries.side_of(rows, layout, True, arithmetic, n_threads=n_threads).totals[0])
    lengths[lengths == 0] = 1
    return postings._replace(values=(postings.values / lengths[postings.columns]).astype(FLOAT32))


class Prefix(EngineStrategy):
    name = "prefix"
    checked = False
    query_bytes = staticmethod(entries.query_bytes)

    @staticmethod
    def applies(search: Search) -> bool:
        arithmetic = search.arithmetic
        is_sparse = arithmetic.fills and arithmetic.sparse_agrees and not arithmetic.checked_sparse
        return search.may_prune and is_sparse and arithmetic.metric.prefix_norm is not None

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        rows, n_queries = search.rows, search.queries.n_rows
        if n_queries * search.k * costs.PREFIX_LEAST_PER_NEIGHBOR >= to_beat:
            return math.inf
        packing = 4 * entries.packing_cycles(rows)
        if n_queries >= 8 * tuning.PILOT_QUERIES:
            # The trial needs its packing, which only the scatter strategy shares.
            if packing + costs.PILOT_START > 3 * costs.PILOT_SHARE * to_beat:
                return math.inf
            # Long queries would make even the trial slower than the whole search.
            if _ordering_cycles(lengths_of(search.queries)) >= to_beat:
                return math.inf
            rows.history.prefix_work[search.kind] = _try_some_queries(search)
        cycles, unsettled_share = rows.history.prefix_work.get(search.kind, (math.inf, 0))
        # With a margin, as a few queries tell little of the others.
        return 1.2 * n_queries * cycles + unsettled_share * to_beat + (0 if rows.reused else packing)

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        rows, arithmetic, n_threads = search.rows, search.arithmetic, search.n_threads
        self.dtype = entries.sum_dtype(search)
        self.layout = layout = EntryLayout.of(search, self.dtype)
        self.broadcast, self.queries = entries.as_stored(search, search.queries, layout)
        self.vector = entries.side_of(rows, layout, True, arithmetic, n_threads=n_threads)
        self.prefixes = Prefixes(
            rows=entries.entries_of(rows, layout, True, n_threads=n_threads),
            postings=_bounding_postings(rows, layout, arithmetic, n_threads=n_threads),
            is_squared=arithmetic.metric.prefix_norm == 2,
            k=search.k,
        )
        # Queries may be far slower than those that were tried, and tasks must end soon even so.
        likely = search.queries.n_rows * rows.history.prefix_work.get(search.kind, (0, 0))[0]
        self.cycles = max(likely, count_updates(search)[0] * costs.PREFIX_POSTING / 16, 1)
        self.is_unsettled = np.zeros(search.queries.n_rows, bool)
        self.workspaces: list[PrefixWorkspace] = []

    def run_kernel(self, args: KernelArgs) -> None:
        with_scratch(
            self.workspaces, self._new_workspace, partial(filter_prefixes, args, self.queries, self.prefixes)
        )

    def unsettled(self, worst: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.is_unsettled)

    def _new_workspace(self) -> PrefixWorkspace:
        n_rows = self.search.rows.n_rows
        return PrefixWorkspace(
            scores=np.zeros(n_rows, FLOAT32),
            listed=np.empty(2 * n_rows, np.uint32),
            spread=np.zeros((self.layout.columns.width, 2), self.dtype),
            weights=np.empty((2, longest_row(self.search.queries))),
            bins=np.empty(N_BINS + 1, np.int32),
            work=np.zeros(3, np.int64),
            unsettled=self.is_unsettled,
        )


def _ordering_cycles(lengths: np.ndarray) -> float:
    """Return the cost of taking each query's columns from the cheapest on."""
    return float(lengths @ (lengths + float(costs.PREFIX_ENTRY)))


def _try_some_queries(search: Search) -> tuple[float, float]:
    """Return the cycles of one query, and the share of the queries that it leaves unsettled."""
    pilot, collector = pilot_of(search)
    collector.collect(prefix := Prefix(pilot))
    n_queries, lengths = pilot.queries.n_rows, np.diff(prefix.queries.starts)
    work = np.sum([workspace.work for workspace in prefix.workspaces], axis=0)
    cycles = work @ [costs.PREFIX_POSTING, costs.MEASURE_ROW, costs.MEASURE_ENTRY] + _ordering_cycles(lengths)
    return float(cycles) / n_queries + costs.PREFIX_QUERY + 300 * search.k, float(prefix.is_unsettled.mean())
