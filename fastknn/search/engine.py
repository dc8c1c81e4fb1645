"""An engine's kernel with both sides packed for it: ready to offer pairs to any reducer, a task at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ..data import Summary
from ..kernels.engines.arguments import KernelArgs, Side, Task
from ..kernels.fallback import Fallback
from ..runtime import BYTE, FLOAT32, FLOAT64, Advance, run_tasks, spans, tuning
from .operand import longest_row, rows_of
from .request import Search

_GOLDEN = (math.sqrt(5) - 1) / 2


class Engine(ABC):
    """A subclass packs in its `__init__`, where it sets the attributes that have no default here."""

    search: Search
    broadcast: Side
    vector: Side
    dtype: np.dtype
    """The dtype of the packed values."""
    checked: bool
    """Whether a sum may be ill-conditioned."""
    cycles: float
    broadcasts_queries = True
    """Which side holds the queries."""
    shares_queries = False
    """Whether two tasks may serve one query."""
    passed_over: float | None = None
    """For a matrix, the distance of the pairs that it does not offer, if there are any."""
    seam = 0
    """If it is above 0, a self-join pairs only the positions before it with those from it on."""
    row_summaries: list[Summary] | None = None
    """If this is a list, an engine that reads the rows just once adds the summary of each task's."""

    @abstractmethod
    def run_kernel(self, args: KernelArgs) -> None:
        """Offer the pairs of `args.task`."""

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        """Cover all pairs. By default each task is some queries with all rows, as if every query cost the same."""
        n_queries, n_rows = self.search.queries.n_rows, self.search.rows.n_rows
        size = int(n_queries * task_cycles / self.cycles)
        return (Task(span.start, span.stop, 0, n_rows) for span in spans(n_queries, size))

    def unsettled(self, worst: np.ndarray) -> np.ndarray | None:
        """Return the queries that may want a row which was not offered, given the worst distance that each wants."""
        return None

    @property
    def query_ids(self) -> np.ndarray:
        """The query at each of the reducer's positions."""
        return (self.broadcast if self.broadcasts_queries else self.vector).ids

    @property
    def threshold_dtype(self) -> np.dtype:
        is_narrow = self.search.arithmetic.float32_thresholds and self.dtype != FLOAT64 and not self.checked
        return FLOAT32 if is_narrow else FLOAT64

    @property
    def n_threads(self) -> int:
        shares = self.cycles / tuning.task_cycles(self.cycles, self.search.n_threads)
        return max(1, min(self.search.n_threads, int(shares)))

    def each_task(self, work: Callable[[Task], None], advance: Advance) -> None:
        """Call `work` for every task, on threads, and report the number of pairs done."""
        n_threads, n_ends = self.n_threads, 2 if self.search.self_join else 1

        def run(task: Task) -> None:
            if self.seam:
                task = task._replace(bottom=min(task.bottom, self.seam), left=max(task.left, self.seam))
            if task.top < task.bottom and task.left < task.right:
                work(task)
                advance((task.bottom - task.top) * (task.right - task.left) * n_ends)

        if n_threads > 1:
            work(Task(0, 0, 0, 0))  # Compiles here, where Ctrl-C can reach it.
        run_tasks(run, self.tasks(tuning.task_cycles(self.cycles, n_threads)), n_threads)

    def offer(self, reducer: Any, task: Task) -> None:
        """Give the reducer one task's pairs."""
        search, arithmetic, metric = self.search, self.search.arithmetic, self.search.arithmetic.metric
        unit = unsigned = None
        if self.dtype == BYTE:
            unit = arithmetic.byte_step**metric.degree if metric.degree else None
            has_negative = search.queries.summary.has_negative or search.rows.summary.has_negative
            unsigned = (metric.multiplies_values and not has_negative) or None
        args = KernelArgs(
            metric=metric,
            min_overlap=arithmetic.min_overlap,
            filled_width=arithmetic.filled_width,
            to_float32=arithmetic.result == FLOAT32,
            broadcast=self.broadcast,
            vector=self.vector,
            reducer=reducer,
            fallback=self._fallback() if self.checked else None,
            unit=unit,
            unsigned=unsigned,
            task=task,
        )
        self.run_kernel(args)

    def _fallback(self) -> Fallback:
        sides = self.search.queries, self.search.rows
        x_side, y_side = sides if self.broadcasts_queries else sides[::-1]
        longest = sum(longest_row(side) if side.is_compressed else side.n_columns for side in sides)
        size, columns = min(x_side.n_columns, 2 * longest) + 1, None
        if self.search.arithmetic.metric.reads_columns:
            size = x_side.n_columns + 1
            columns = np.zeros(size, np.int32)
        return Fallback(rows_of(x_side), rows_of(y_side), np.empty(size), np.empty(size), columns)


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
