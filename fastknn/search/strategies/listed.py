"""The listed engine: each query meets only its candidates, read from the rows as they are stored."""

import math
from collections.abc import Iterator

import numpy as np

from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.listed import Candidates, ListedWorkspace, Stored, listed_pairs
from ...runtime import aligned_empty, for_kernels, padded
from ..calls import call
from ..engine import Engine
from ..operand import Operand, centers_of, ids_of
from ..request import Search
from . import costs
from .panels import Layout
from .tiled import TilePlan


class Reranking(Engine):
    """Measures each query's candidates: the rows of least lower bound, among those with one of at most its `reach`."""

    def __init__(self, search: Search, candidates: Candidates, reach: np.ndarray) -> None:
        self.search, self.candidates, self.reach = search._replace(self_join=False), candidates, reach
        self.dtype, self.checked = search.arithmetic.float_sums, search.arithmetic.checked_dense
        self.cycles = costs.listed_pair(search) * candidates.rows.size
        self.broadcast = self.vector = Side(ids_of(search.queries), None)
        self.plan = TilePlan.of(search, Layout.of(search.arithmetic, search.rows.n_columns, self.dtype))
        self.queries, self.rows = self._stored(search.queries), self._stored(search.rows)
        self.n_needed = np.empty(0)
        """After the run, how many candidates each query needed: infinity if its list was too short."""

    def _stored(self, operand: Operand) -> Stored:
        arithmetic, n_threads = self.search.arithmetic, self.search.n_threads
        centers = centers_of(operand, arithmetic.fills, n_threads=n_threads) if arithmetic.centered else None
        return Stored(for_kernels(operand.matrix.values), centers)

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        # They cover no pairs that the search for candidates has not reported.
        return (task._replace(right=1) for task in super().tasks(task_cycles))

    def run_kernel(self, args: KernelArgs) -> None:
        n_lanes = self.plan.layout.n_lanes
        query = aligned_empty((2, padded(self.search.rows.n_columns, n_lanes)), self.dtype)
        workspace = ListedWorkspace(query, np.empty(n_lanes, np.int32))
        call(listed_pairs, args, self.queries, self.rows, self.candidates, self.plan.chunk, workspace)

    def unsettled(self, worst: np.ndarray) -> np.ndarray:
        rows, bounds = self.candidates
        n_needed, depth = ((bounds <= worst[:, None]) & (rows >= 0)).sum(axis=1), rows.shape[1]
        is_too_short = (n_needed == depth) & (depth < self.search.rows.n_rows)
        self.n_needed = np.where(is_too_short, math.inf, n_needed)[worst <= self.reach]
        return np.flatnonzero(is_too_short | (worst > self.reach))
