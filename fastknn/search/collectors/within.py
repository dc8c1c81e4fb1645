"""The collector of the pairs within a radius."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...kernels.engines.arguments import Task
from ...kernels.reducers.protocol import Limits, set_thresholds
from ...kernels.reducers.within import PairsWithin
from ...runtime import Advance, offsets, require_memory, tuning, unreported
from ..engine import Engine
from ..operand import Operand
from .base import Collector

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class _Pairs(NamedTuple):
    queries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray


class WithinCollector(Collector):
    """Each task fills arrays of its own, and is repeated with longer ones if they overflow."""

    def __init__(
        self,
        shape: tuple[int, int],
        radius: float,
        dtype: np.dtype,
        excluded: np.ndarray | None = None,
        advance: Advance = unreported,
    ) -> None:
        super().__init__(excluded, advance)
        self.shape, self.radius, self.dtype = shape, radius, dtype
        self.pieces = [_Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, dtype))]
        self.capacity, self.count = tuning.FIRST_PAIRS_PER_TASK, 0
        self.reducers: list[PairsWithin] | None = None
        """Those of all tasks, if they are to be replayed."""

    def result(self) -> "csr_array":
        return self._as_csr(self.pieces)

    def expect_replay(self) -> None:
        self.reducers = []

    def replayed(self) -> "csr_array | None":
        if not self.reducers or any(reducer.count[0] > reducer.rows.size for reducer in self.reducers):
            return None
        return self._as_csr([self._emptied(reducer) for reducer in self.reducers])

    def bounds_of(self, queries: Operand) -> np.ndarray:
        return np.full(queries.n_rows, self.radius)

    def collect(self, engine: Engine) -> np.ndarray | None:
        search, limits, pieces = engine.search, self.limits_for(engine), list[_Pairs]()
        limits.worst[: search.queries.n_rows] = self.radius
        set_thresholds(limits, search.arithmetic.metric, 0, search.queries.n_rows)
        engine.each_task(partial(self._run_task, engine, limits, pieces), self.advance)
        unsettled = engine.unsettled(limits.worst[: search.queries.n_rows])
        is_settled = np.ones(search.queries.n_rows, bool)
        is_settled[[] if unsettled is None else unsettled] = False
        while pieces:
            queries, rows, distances = pieces.pop()
            kept = slice(None) if unsettled is None else is_settled[queries]
            numbers = search.queries.numbers_of(queries[kept]), search.rows.numbers_of(rows[kept])
            self.pieces.append(
                _Pairs(numbers[0].astype(np.int32), numbers[1].astype(np.int32), distances[kept])
            )
        return unsettled

    def _run_task(self, engine: Engine, limits: Limits, pieces: list[_Pairs], task: Task) -> None:
        while True:
            capacity = self.capacity
            queries, rows = np.empty((2, capacity), np.int32)
            reducer = PairsWithin(queries, rows, np.empty(capacity), np.zeros(1, np.int64), limits)
            engine.offer(reducer, task)
            count = int(reducer.count[0])
            # Before longer arrays are made, as one task's pairs may be too many.
            total = self.count + count
            what = f"the {total:,} pairs found within the radius so far"
            require_memory(
                total * (16 + 2 * self.dtype.itemsize), what, "lower the radius, or use kneighbors"
            )
            if count <= capacity:
                break
            self.capacity = 2 * count
        self.count += count
        if self.reducers is not None:
            self.reducers.append(reducer)
        pieces.append(self._emptied(reducer))

    def _emptied(self, reducer: PairsWithin) -> _Pairs:
        count, reducer.count[0] = reducer.count[0], 0
        distances = reducer.distances[:count].astype(self.dtype)
        return _Pairs(reducer.queries[:count].copy(), reducer.rows[:count].copy(), distances)

    def _as_csr(self, pieces: list[_Pairs]) -> "csr_array":
        from scipy.sparse import csr_array

        pairs = pieces[0] if len(pieces) == 1 else _Pairs(*map(np.concatenate, zip(*pieces, strict=True)))
        pieces.clear()
        if len(pairs.rows) <= tuning.FEW_PAIRS:  # SciPy's conversion takes 100 µs to start.
            order = np.lexsort((pairs.rows, pairs.queries))
            starts = offsets(np.bincount(pairs.queries, minlength=self.shape[0])).astype(np.int32)
            return csr_array((pairs.distances[order], pairs.rows[order], starts), shape=self.shape)
        # No pair comes twice, so this only sorts.
        result = csr_array((pairs.distances, (pairs.queries, pairs.rows)), shape=self.shape)
        result.sort_indices()
        return result
