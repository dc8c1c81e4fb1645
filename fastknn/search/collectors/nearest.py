"""The collector of each query's k nearest rows."""

import math
import threading
from functools import partial
from typing import NamedTuple

import numpy as np

from ...kernels.reducers import nearest
from ...kernels.reducers.merging import merge_lists
from ...kernels.reducers.protocol import set_thresholds
from ...runtime import Advance, aligned_empty, offsets, read_only, unreported
from ..calls import call_in_ranges
from ..engine import Engine
from ..neighbors import Neighbors, allocate
from ..operand import Operand
from .base import Collector

_NO_NUMBERS = np.empty(0, np.int64)
_FEW_LOCKS, _LOCKS_IN_A_LINE = 4096, 16


class Found(NamedTuple):
    """The filled slots of some queries' lists, query by query, and how many each query has."""

    lengths: np.ndarray
    distances: np.ndarray
    indices: np.ndarray
    overlap: np.ndarray

    @staticmethod
    def among(lists: Neighbors) -> "Found":
        filled = lists.indices >= 0
        distances, indices, overlap = (field[filled] for field in lists)
        return Found(filled.sum(axis=1), distances, indices.astype(np.int32), overlap.astype(np.int32))


class NearestCollector(Collector):
    """Each query's k-th distance so far bounds every later engine. The order of the engines changes nothing.

    `bounds` are the largest distances that the queries want to begin with.
    """

    def __init__(
        self,
        n_queries: int,
        k: int,
        dtype: np.dtype,
        excluded: np.ndarray | None = None,
        advance: Advance = unreported,
        bounds: np.ndarray | None = None,
    ) -> None:
        super().__init__(excluded, advance)
        self.best = allocate(n_queries, k, dtype)
        self.bounds = np.full(n_queries, math.inf) if bounds is None else bounds.astype(np.float64)
        self.merging: threading.Lock | None = None
        """None while each query's list comes whole from one engine, which then writes it in place."""

    def result(self) -> Neighbors:
        return self.best

    def replayed(self) -> Neighbors:
        distances, indices, overlap = self.best
        return Neighbors(distances.copy(), indices.copy(), overlap.copy())

    def expect_pieces(self) -> None:
        if self.merging is None:
            self.merging = threading.Lock()
            _clear(self.best, slice(None))

    def bounds_of(self, queries: Operand) -> np.ndarray:
        return self.bounds if queries.numbers is None else self.bounds[queries.numbers]

    def collect(self, engine: Engine) -> np.ndarray | None:
        search = engine.search
        n_queries, k, n_threads = search.queries.n_rows, search.k, search.n_threads
        ids, reducer = engine.query_ids[:n_queries], self._reducer(engine)
        lists, limits = reducer.lists, reducer.limits
        bounds = self.bounds_of(search.queries)[ids]
        call_in_ranges(
            nearest.start_lists, (lists, k, limits, bounds), n_queries, 20 * n_queries * k, n_threads
        )
        if bounds.min() < math.inf:
            call_in_ranges(
                set_thresholds, (limits, search.arithmetic.metric), n_queries, 30 * n_queries, n_threads
            )
        engine.each_task(partial(engine.offer, reducer), self.advance)
        if isinstance(reducer, nearest.BufferedNearest):
            call_in_ranges(
                nearest.sort_buffers, (lists, k, limits.worst), n_queries, 25 * n_queries * k, n_threads
            )

        queries, unsettled = search.queries.numbers_of(ids), engine.unsettled(limits.worst[:n_queries])
        if unsettled is not None:
            if k == self.best.indices.shape[1]:
                self.bounds[queries[unsettled]] = limits.worst[unsettled]
            queries[unsettled] = -1
        self._keep(engine, lists, queries)
        return unsettled

    def _reducer(self, engine: Engine) -> nearest.SortedNearest:
        n_queries, k = engine.search.queries.n_rows, engine.search.k
        lists = aligned_empty((n_queries, 2, nearest.list_length(k)), np.dtype(np.int64))
        # Threads often want the locks of a few queries at once, so each of those gets a cache line of its own.
        spacing = _LOCKS_IN_A_LINE if n_queries <= _FEW_LOCKS else 1
        locks = np.zeros(
            (n_queries if engine.shares_queries and engine.n_threads > 1 else 0, spacing), np.int32
        )
        kind = nearest.SortedNearest if k <= nearest.MOST_SORTED else nearest.BufferedNearest
        return kind(lists, k, locks, self.limits_for(engine))

    def _keep(self, engine: Engine, lists: np.ndarray, queries: np.ndarray) -> None:
        """Keep the list at each position for the query that `queries` names there, unless that is −1."""
        search, k = engine.search, engine.search.k
        rows = _NO_NUMBERS if search.rows.numbers is None else search.rows.numbers

        def unpack(places: np.ndarray, out: Neighbors) -> None:
            arguments = lists, k, places, rows, tuple(out)
            call_in_ranges(nearest.unpack, arguments, len(places), 8 * len(places) * k, search.n_threads)

        is_kept = queries >= 0
        if self.merging is not None:
            piece = allocate(int(is_kept.sum()), k, self.best.distances.dtype)
            unpack(np.where(is_kept, is_kept.cumsum() - 1, -1), piece)
            self.merge(Found.among(piece), queries[is_kept])
            return
        if k < self.best.indices.shape[1]:
            _clear(self.best, queries[is_kept])
        unpack(queries, self.best)

    def merge(self, found: Found, queries: np.ndarray) -> None:
        """Improve some queries' lists with rows that they have not met before."""
        assert self.merging is not None
        lists = found.distances, found.indices.astype(np.int64), found.overlap.astype(np.int64)
        with self.merging:
            merge_lists(
                tuple(self.best), read_only(queries), offsets(found.lengths), tuple(map(read_only, lists))
            )
            self.bounds[queries] = np.minimum(self.bounds[queries], self.best.distances[queries, -1])


def _clear(lists: Neighbors, queries: np.ndarray | slice) -> None:
    lists.distances[queries], lists.indices[queries], lists.overlap[queries] = np.inf, -1, 0
