"""What the plans of all engines share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...kernels.engines.meeting import Meeting, Side, Task
from ...kernels.engines.storage import SPILL_VECTORS
from ...kernels.rescue import Originals
from ...kernels.simd import cpu
from .. import tuning
from ..arithmetic import BYTE, FLOAT32, FLOAT64, Arithmetic
from ..operand import Operand, aligned_zeros
from ..threads import Advance, run_tasks
from . import costs

_GOLDEN = (math.sqrt(5) - 1) / 2


class Search(NamedTuple):
    """One question for an engine."""

    queries: Operand
    rows: Operand
    arithmetic: Arithmetic
    n_threads: int
    allowed: np.ndarray | None = None
    keeps_all: bool = False
    """Whether the reducer takes every pair."""
    k: int = 0
    """How many neighbours it keeps, if it is a top-k."""
    may_mirror: bool = True

    @property
    def mirrored(self) -> bool:
        """Whether each pair can be computed once and serve both its ends."""
        return self.queries is self.rows and self.allowed is None and self.may_mirror

    @property
    def n_pairs(self) -> float:
        return self.queries.n_rows * self.rows.n_rows / (2 if self.mirrored else 1)

    @property
    def fits_bytes(self) -> bool:
        return bool(self.arithmetic.byte_step) and cpu.HAS_BYTE_PRODUCTS and tuning.current().use_bytes

    def packing_cycles(self, per_row: Callable[[Operand], float]) -> float:
        """Add up the cost of packing each side, but for rows that stay packed."""
        return sum(per_row(side) for side in {self.queries, self.rows} if not side.lasting)

    def selection_cycles(self, n_at_once: int) -> float:
        """Return the cost of keeping the top k, for an engine that serves so many queries at a time."""
        return costs.selection(self.queries.n_rows, self.rows.n_rows, self.k, n_at_once)


class Plan(ABC):
    """Both sides packed for one engine, ready to run."""

    query_ids: np.ndarray
    """The query at each of the reducer's positions."""
    singles: Side
    lanes: Side
    cycles: float
    careful: bool
    dtype: np.dtype
    """The dtype of the packed values."""
    singles_are_queries = True
    mirrors = True
    """Whether one pass serves both ends of a pair, when rows meet each other."""
    offers_all_pairs = True
    """False if pairs that share nothing may be passed over."""
    shares_queries = True
    """Whether two tasks may serve one query."""

    def __init__(self, search: Search) -> None:
        self.search = search

    @staticmethod
    @abstractmethod
    def estimate(search: Search, to_beat: float) -> float:
        """Return the CPU cycles needed, or anything from `to_beat` up if there are more, or inf if unfit."""

    @abstractmethod
    def tasks(self, task_cycles: float) -> Iterator[Task]:
        """Cover all pairs."""

    @abstractmethod
    def meet(self, meeting: Meeting) -> None:
        """Run the engine's kernel."""

    @property
    def n_threads(self) -> int:
        shares = self.cycles / tuning.task_cycles(self.cycles, self.search.n_threads)
        return max(1, min(self.search.n_threads, int(shares)))

    def run(self, work: Callable[[Task], None], advance: Advance) -> None:
        """Call `work` for every task, on threads, and report the queries' worth of pairs done."""
        n_threads, per_pair = self.n_threads, self.search.queries.n_rows / self.search.n_pairs

        def counted(task: Task) -> None:
            work(task)
            advance((task.stop_single - task.first_single) * (task.stop_lane - task.first_lane) * per_pair)

        if n_threads > 1:
            work(Task(0, 0, 0, 0, True, False))  # Compiles here, where Ctrl-C can reach it.
        run_tasks(counted, self.tasks(tuning.task_cycles(self.cycles, n_threads)), n_threads)

    def offer(self, reducer: Any, task: Task) -> None:
        """Give the reducer one task's pairs."""
        arithmetic, originals = self.search.arithmetic, self._originals() if self.careful else None
        unit = unsigned = None
        if self.dtype == BYTE and arithmetic.degree:
            unit = arithmetic.byte_step**arithmetic.degree
        elif self.dtype == BYTE and not (
            self.search.queries.summary.has_negative or self.search.rows.summary.has_negative
        ):
            unsigned = True
        self.meet(
            Meeting(arithmetic.measure, self.singles, self.lanes, reducer, originals, unit, unsigned, task)
        )

    @property
    def cut_dtype(self) -> np.dtype:
        narrow = self.search.arithmetic.screens_narrow and self.dtype != FLOAT64 and not self.careful
        return FLOAT32 if narrow else FLOAT64

    def _originals(self) -> Originals:
        sides = self.search.queries, self.search.rows
        singles, lanes = sides if self.singles_are_queries else sides[::-1]
        room = min(singles.n_columns, 2 * (_longest(singles) + _longest(lanes))) + 1
        return Originals(singles.rows(), lanes.rows(), np.empty(room), np.empty(room))

    def restricted(self, side: Side) -> Side:
        """Return Y's side without the rows that are not allowed."""
        if self.search.allowed is None:
            return side
        return side._replace(ids=np.where(self.search.allowed[side.ids], side.ids, np.int32(-1)))


def spill_room() -> np.ndarray:
    return aligned_zeros((SPILL_VECTORS * cpu.VECTOR_BYTES // 4,), np.dtype(np.int32))


def _longest(operand: Operand) -> int:
    return operand.n_columns if operand.matrix.starts is None else longest_row(operand)


def longest_row(operand: Operand) -> int:
    return operand.packed("longest", lambda: int(operand.lengths().max(initial=0)))


def scattered_stride(count: int) -> int:
    """Return a stride that visits `count` places once each, and spreads every run of visits evenly."""
    stride = max(1, int(count * _GOLDEN))
    while count and math.gcd(stride, count) > 1:
        stride += 1
    return stride


def scattered(count: int) -> Iterator[int]:
    stride = scattered_stride(count)
    return (visit * stride % count for visit in range(count))


def split_by_cost(running: np.ndarray, stop: int, share: float) -> list[tuple[int, int]]:
    """Cut positions up to `stop` into ranges that each cost about `share`. `running` is cumulative, from 0."""
    n_parts = min(math.ceil(running[stop] / share), stop)
    if n_parts <= 1:
        return [(0, stop)]
    inner = np.searchsorted(running[:stop], np.arange(1, n_parts) * (running[stop] / n_parts))
    edges = sorted({0, *inner.tolist(), stop})
    return list(pairwise(edges))
