"""Repeat a small search for new values, at the cost of a check and its kernels.

Choosing a strategy, allocating its arrays and finding the types of its kernels' arguments take ten times as long as
one query of a small index. So when the same kind of question comes twice, the search runs again on arrays that are
kept, and its kernel calls are recorded. Later values are copied into those arrays, and the calls are repeated.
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
from .asking import collector_for
from .calls import recorded
from .operand import Operand
from .request import Search
from .strategies import STRATEGIES, Choice, cheapest

_MOST_KINDS = 8


class _Input:
    """An array that a recording reads, and the values for which its arithmetic holds."""

    def __init__(self, operand: Operand, is_searched: bool) -> None:
        self.values, self.covered = operand.matrix.values, operand.summary
        self.scan = _bound(scan, (for_kernels(self.values.reshape(-1)),))
        # The density of the searched rows decides how sums are rounded.
        least_density = 1 if self.covered.density == 1 else 0.5 if is_searched else 0
        self.fewest = least_density * self.values.size

    def takes(self, values: np.ndarray) -> bool:
        self.values[...] = values
        (count, largest, smallest, has_negative, grid_step), covered = self.scan(), self.covered
        is_in_range = largest <= covered.largest and smallest >= covered.smallest
        return (
            is_in_range
            and count >= self.fewest
            and has_negative <= covered.has_negative
            and grid_step >= covered.grid_step
        )


class Recording:
    """The kernel calls of one search, with the arrays that they read and write. One thread uses it at a time."""

    def __init__(self, choice: Choice, excluded: np.ndarray | None) -> None:
        search, self.collector = choice.search, collector_for(choice.search, excluded)
        self.collector.expect_replay()
        with recorded() as calls:
            list(choice.strategy(search).run(self.collector))
        self.calls = [_bound(kernel, arguments) for kernel, arguments in calls]
        self.inputs = [_Input(side, side is search.rows) for side in _inputs_of(search)]

    def replay(self, arrays: tuple[np.ndarray, ...]) -> Any:
        """Return the result for other values, or None if they call for other arithmetic."""
        for place, each in enumerate(self.inputs):
            if not each.takes(arrays[place]):
                return None
        for kernel in self.calls:
            kernel()
        return self.collector.replayed()


class Recordings:
    """Idle recordings, by the kind of question that they answer: its goal, and its arrays' shapes and dtypes."""

    def __init__(self) -> None:
        self.idle: dict[tuple, list[Recording]] = {}
        self.seen: dict[tuple, Summary] = {}
        """The values of all searches of each kind for which there was no recording."""

    def __reduce__(self) -> tuple:
        return Recordings, ()

    def replay(self, kind: tuple, *arrays: np.ndarray) -> Any:
        """Return the result for the queries and, unless they are an index's, the rows; or None without a recording."""
        try:
            idle = self.idle[kind]
            recording = idle.pop()
        except LookupError:
            return None
        result = recording.replay(arrays)
        if result is not None:
            idle.append(recording)
        return result

    def note(self, kind: tuple, choice: Choice | None, excluded: np.ndarray | None) -> None:
        """Record a search that has just run, if it is small and its kind has come before."""
        if choice is None or not _is_worth_recording(choice):
            return
        search, earlier = choice.search, self.seen.get(kind)
        if earlier is None and len(self.seen) >= _MOST_KINDS:
            self.idle, self.seen = {}, {}
        # An index's own gaps say nothing of those that its queries will have.
        rows = search.rows.summary._replace(cells=0, count=0) if search.rows.reused else search.rows.summary
        seen = self.seen[kind] = search.queries.summary.merged(rows).merged(earlier or rows)
        if earlier is None:
            return
        copies = [_copy_for(side, seen) for side in _inputs_of(search)]
        queries, searched = copies[0], search.rows if search.rows.reused else copies[-1]
        arithmetic = choose_arithmetic(
            search.arithmetic.options, queries.n_columns, queries.summary, searched.summary
        )
        search = Search(
            queries,
            searched,
            arithmetic,
            search.goal,
            1,
            self_join=queries is searched,
            as_is=not searched.reused,
        )
        if _is_worth_recording(choice := cheapest(search, STRATEGIES)):
            self.idle.setdefault(kind, []).append(Recording(choice, excluded))


def _inputs_of(search: Search) -> list[Operand]:
    return [search.queries] if search.rows.reused else search.sides


def _bound(kernel: Callable, arguments: tuple) -> Callable[[], Any]:
    return partial(specialized(kernel, *arguments), *arguments)


def _is_worth_recording(choice: Choice) -> bool:
    strategy, search, cycles = choice
    is_small = cycles <= tuning.MOST_REPLAYED_CYCLES and all(
        side.n_values <= tuning.MOST_REPLAYED_VALUES for side in _inputs_of(search)
    )
    return (
        is_small
        and (search.rows.reused or search.rows.summary.density >= 0.5)
        and strategy.is_replayable(search)
    )


def _copy_for(side: Operand, seen: Summary) -> Operand:
    """Return a copy of some rows whose summary covers the values seen, and all that need no other arithmetic."""
    if not seen.grid_step and seen.smallest < math.inf:
        # Off a grid, the arithmetic knows magnitudes only by their powers of two.
        low, high = (math.frexp(each)[1] for each in (seen.smallest, seen.largest))
        seen = seen._replace(smallest=math.ldexp(0.5, low), largest=math.ldexp(1 - 2.0**-53, high))
    cells = side.summary.cells
    summary = seen._replace(cells=cells, count=cells - (seen.density < 1), is_float32=side.summary.is_float32)
    return Operand(replace(side.matrix, values=side.matrix.values.copy()), summary)
