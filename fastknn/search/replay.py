"""Repeat a small search for new queries, at the cost of a check and its kernels.

Choosing a strategy, allocating its arrays and finding the types of its kernels' arguments take ten times as long as
one query of a small index. So when an index is asked the same kind of question twice, the search runs on arrays that
are kept, and its kernel calls are recorded. Later queries are copied into those arrays, and the calls are repeated.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data import Summary
from ..kernels.jit import specialized
from ..kernels.rows import scan
from ..metrics import choose_arithmetic
from ..runtime import for_kernels, tuning
from .calls import recorded
from .collectors import Collector
from .operand import Operand
from .strategies import STRATEGIES, Choice, cheapest

_MOST_KINDS = 16


class Recording:
    """The kernel calls of one search, with the arrays that they read and write. One thread uses it at a time."""

    def __init__(self, choice: Choice, collector: Collector) -> None:
        search, queries = choice.search, choice.search.queries
        with recorded() as calls:
            list(choice.strategy(search).run(collector))
        self.calls = [_bound(kernel, arguments) for kernel, arguments in calls]
        self.values, self.collector, self.covered = queries.matrix.values, collector, queries.summary
        self.scan = _bound(scan, (for_kernels(self.values.reshape(-1)),))

    def replay(self, values: np.ndarray) -> Any:
        """Return the result for other queries, or None if their values call for other arithmetic."""
        self.values[...] = values
        count, largest, smallest, has_negative, grid_step = self.scan()
        covered = self.covered
        if (
            (count < covered.cells and covered.count == covered.cells)
            or largest > covered.largest
            or smallest < covered.smallest
            or has_negative > covered.has_negative
            or grid_step < covered.grid_step
        ):
            return None
        for each in self.calls:
            each()
        return self.collector.replayed()


class Recordings:
    """An index's idle recordings, by the kind of question that they answer."""

    def __init__(self) -> None:
        self.idle: dict[tuple, list[Recording]] = {}
        self.seen: dict[tuple, Summary] = {}
        """The values of all queries of each kind for which there was no recording."""

    def __reduce__(self) -> tuple:
        return Recordings, ()

    def replay(self, kind: tuple, values: np.ndarray) -> Any:
        """Return the result for some queries, or None if there is no recording that serves them."""
        try:
            idle = self.idle[kind]
            recording = idle.pop()
        except LookupError:
            return None
        result = recording.replay(values)
        if result is not None:
            idle.append(recording)
        return result

    def note(self, kind: tuple, choice: Choice, new_collector: Callable[[], Collector]) -> None:
        """Record a search that has just run, if it is small and its kind has been asked before."""
        if not _is_worth_recording(choice):
            return
        search, asked = choice.search, choice.search.queries
        if len(self.seen) >= _MOST_KINDS and kind not in self.seen:
            self.idle, self.seen = {}, {}
        earlier = self.seen.get(kind)
        covered = self.seen[kind] = _covering(
            asked.summary, earlier or search.rows.summary, earlier is not None
        )
        if earlier is None:
            return
        queries = Operand(replace(asked.matrix, values=asked.matrix.values.copy()), covered)
        arithmetic = choose_arithmetic(
            search.arithmetic.options, asked.n_columns, covered, search.rows.summary
        )
        search = search._replace(queries=queries, arithmetic=arithmetic, n_threads=1, self_join=False)
        if _is_worth_recording(choice := cheapest(search, STRATEGIES)):
            self.idle.setdefault(kind, []).append(Recording(choice, new_collector()))


def _bound(kernel: Callable, arguments: tuple) -> Callable[[], Any]:
    return partial(specialized(kernel, *arguments), *arguments)


def _is_worth_recording(choice: Choice) -> bool:
    return choice.cycles <= tuning.MOST_REPLAYED_CYCLES and choice.strategy.is_replayable(choice.search)


def _covering(queries: Summary, others: Summary, with_their_gaps: bool) -> Summary:
    """Return a summary of the queries that is widened to other values, and to all that need no other arithmetic."""
    both = queries.merged(others)
    if not both.grid_step and both.smallest < math.inf:
        # Off a grid, the arithmetic knows magnitudes only by their powers of two.
        low, high = (math.frexp(each)[1] for each in (both.smallest, both.largest))
        both = both._replace(smallest=math.ldexp(0.5, low), largest=math.ldexp(1 - 2.0**-53, high))
    count = min(queries.count, others.count) if with_their_gaps else queries.count
    return both._replace(cells=queries.cells, count=count, is_float32=queries.is_float32)
