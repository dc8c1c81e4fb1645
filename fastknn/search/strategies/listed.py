"""Pairs measured straight from the rows as they are stored: for a query or two, and for lists of candidates."""

import math
from collections.abc import Iterator

import numpy as np

from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.listed import Candidates, ListedWorkspace, Stored, listed_pairs
from ...kernels.engines.storage import lanes_of
from ...runtime import aligned_empty, for_kernels, padded, spans
from ..calls import call
from ..engine import Engine
from ..operand import Operand, centers_of, ids_of
from ..request import Search
from . import costs
from .base import EngineStrategy
from .panels import Layout
from .tiled import FEW_QUERIES, TilePlan


class _ListedEngine(Engine):
    candidates: Candidates

    def read_as_stored(self, search: Search) -> None:
        arithmetic = search.arithmetic
        self.dtype, self.checked = arithmetic.float_sums, arithmetic.checked_dense
        self.broadcast = self.vector = Side(ids_of(search.queries), None)
        self.chunk = TilePlan.of(search, Layout.of(arithmetic, search.rows.n_columns, self.dtype)).chunk
        self.queries, self.rows = _stored(search, search.queries), _stored(search, search.rows)

    def run_kernel(self, args: KernelArgs) -> None:
        search, n_lanes = self.search, lanes_of(self.dtype)
        query = aligned_empty((2, padded(search.rows.n_columns, n_lanes)), self.dtype)
        gaps = not search.is_complete or search.arithmetic.centered or None
        scanned = None if self.row_summaries is None else np.array([0, 0, math.inf])
        workspace = ListedWorkspace(query, np.empty(2 * n_lanes, np.int32), gaps, scanned)
        call(listed_pairs, args, self.queries, self.rows, self.candidates, self.chunk, workspace)
        if self.row_summaries is not None and scanned is not None:
            count, largest, smallest = scanned.tolist()
            cells = (args.task.right - args.task.left) * search.rows.n_columns
            found = {
                "cells": cells,
                "count": int(count) // search.queries.n_rows,
                "largest": largest,
                "smallest": smallest,
            }
            self.row_summaries.append(search.rows.summary._replace(**found))


def _stored(search: Search, operand: Operand) -> Stored:
    arithmetic = search.arithmetic
    centers = (
        centers_of(operand, arithmetic.fills, n_threads=search.n_threads) if arithmetic.centered else None
    )
    return Stored(for_kernels(operand.matrix.values), centers)


class Listed(EngineStrategy, _ListedEngine):
    """It packs nothing, and reads only the rows that are allowed. A task is all queries with a range of those."""

    name = "listed"
    shares_queries = True

    @staticmethod
    def applies(search: Search) -> bool:
        return search.is_dense and search.rows.n_columns >= lanes_of(search.arithmetic.float_sums)

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        rows = search.rows
        if search.queries.n_rows > FEW_QUERIES:
            return math.inf
        n_rows = rows.n_rows if search.allowed is None else int(np.count_nonzero(search.allowed))
        reading = costs.reading(rows.matrix.values.nbytes) * n_rows / rows.n_rows
        centers = (
            costs.packing(search, lambda side: costs.CENTER * side.n_values) * search.arithmetic.centered
        )
        measuring = search.queries.n_rows * n_rows * costs.listed_pair(search, in_order=True)
        return max(measuring, reading) + centers + costs.selection(search, 1)

    @staticmethod
    def reads_rows_once(search: Search) -> bool:
        # It cannot prove that the values lie on a grid, but one that is off it settles that.
        return not (search.arithmetic.centered or search.rows.summary.grid_step)

    @staticmethod
    def is_replayable(search: Search) -> bool:
        return True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.read_as_stored(search)
        rows = np.arange(search.rows.n_rows) if search.allowed is None else np.flatnonzero(search.allowed)
        self.candidates = Candidates(rows[None], None)
        self.cycles = max(search.queries.n_rows * len(rows) * costs.listed_pair(search, in_order=True), 1)

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        n_rows = self.candidates.rows.size
        size = padded(int(n_rows * task_cycles / self.cycles) + 1)
        return (Task(0, self.search.queries.n_rows, span.start, span.stop) for span in spans(n_rows, size))


class Reranking(_ListedEngine):
    """Measures each query's candidates: the rows of least lower bound, among those with one of at most its `reach`."""

    def __init__(self, search: Search, candidates: Candidates, reach: np.ndarray) -> None:
        self.search, self.candidates, self.reach = search._replace(self_join=False), candidates, reach
        self.read_as_stored(search)
        self.cycles = costs.listed_pair(search) * candidates.rows.size
        self.n_needed = np.empty(0)
        """After the run, how many candidates each query needed: infinity if its list was too short."""

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        return (task._replace(right=self.candidates.rows.shape[1]) for task in super().tasks(task_cycles))

    def unsettled(self, worst: np.ndarray) -> np.ndarray:
        rows, bounds = self.candidates
        n_needed, depth = ((bounds <= worst[:, None]) & (rows >= 0)).sum(axis=1), rows.shape[1]
        is_too_short = (n_needed == depth) & (depth < self.search.rows.n_rows)
        self.n_needed = np.where(is_too_short, math.inf, n_needed)[worst <= self.reach]
        return np.flatnonzero(is_too_short | (worst > self.reach))
