"""The gap-skipping engine: cosine and Pearson with gaps, without a mask.

All their sums but Σxy add one row's values where the other row has a value. So gaps are packed as 0, and a broadcast
row steps through just its own columns, which gives Σxy and the vector side's totals. Then the sides change places,
which gives the broadcast side's totals. A 0 changes no sum, so the bits are those of the dense engine.
"""

from typing import Any

import numpy as np

from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, count_ones, joined, lowest_one, smaller, where
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, bottom_before
from .dense import Visits
from .interleaved import Panels, load_panel, load_row, offset_of
from .offering import any_in_reach, offer
from .storage import lanes_of, zero_sum

N_PANELS = 4
"""A square of pairs has so many panels on each side."""
WORD = 64


@kernel
def skip_gaps(
    args: KernelArgs, x_rows: Panels, y_rows: Panels, visits: Visits, chunk_words: int, sums: np.ndarray
) -> None:
    """Offer every pair of the task. `sums` is a float64 workspace of shape (2, side, 1 + totals, side)."""
    task, side, n_lanes = args.task, sums.shape[1], x_rows.presence.shape[2]
    n_words, n_squares = -(-x_rows.values.shape[1] // WORD), (task.right - task.left) // side
    for visit in range(n_squares):
        left = task.left + visit * visits.stride % n_squares * side
        bottom = bottom_before(args, left + side)
        for top in range(task.top, bottom, side):
            # A few columns at a time, so that both sides stay in the level 1 cache.
            for first in range(0, n_words, chunk_words):
                stop = min(first + chunk_words, n_words)
                _add_chunk(args.metric, True, x_rows, top, y_rows, left, first, stop, sums[0])
                _add_chunk(args.metric, None, y_rows, left, x_rows, top, first, stop, sums[1])
            for x_row in range(top, min(top + side, bottom)):
                for y_row in range(left, left + side, n_lanes):
                    whole, overlap = _joined_sums(args.metric, x_rows, sums, x_row - top, y_row - left)
                    for word in range(x_rows.presence.shape[1]):
                        overlap = _count_shared(overlap, x_rows, x_row, y_rows, y_row, word)
                    if any_in_reach(args, x_row, y_row, whole, overlap):
                        offer(args, args.fallback, x_row, y_row, whole, overlap)


@inline
def _add_chunk(
    metric: Any,
    with_cross: Any,
    own: Panels,
    top: int,
    others: Panels,
    left: int,
    first: int,
    stop: int,
    sums: np.ndarray,
) -> None:
    """For each of a square's own rows, add its columns within some words to the sums of all the other rows."""
    for row in range(len(sums)):
        partial = _resumed(metric, with_cross, own, sums, row, first)
        for word in range(first, stop):
            columns = _present(own, top + row, word)
            while columns:
                partial = _step(
                    metric,
                    with_cross,
                    partial,
                    own,
                    top + row,
                    others,
                    left,
                    word * WORD + lowest_one(columns),
                )
                columns &= columns - 1
        _save(partial, sums, row, first)


def _offset(sums: Any, row: Lanes, field: int, lane: Lanes | int) -> Lanes:
    return (row * sums.shape[-2] + field) * sums.shape[-1] + lane


@traced
def _resumed(metric: Any, with_cross: Any, own: Panels, sums: Any, row: Lanes, first: Lanes) -> list:
    """Sums in float64 go on from where they were. Those in float32 start anew, and `_save` adds them up."""
    zero, n_sums = zero_sum(own.values.dtype), metric.n_totals + (with_cross is not None)
    if zero.dtype != np.float64:
        return [[zero] * n_sums] * N_PANELS
    return [
        [
            where(first > 0, sums.load(_offset(sums, row, field, panel * zero.count), zero.count), 0)
            for field in range(n_sums)
        ]
        for panel in range(N_PANELS)
    ]


@traced
def _save(partial: tuple, sums: Any, row: Lanes, first: Lanes) -> None:
    for panel, cell in enumerate(partial):
        for field, total in enumerate(cell):
            at = _offset(sums, row, field, panel * total.count)
            if total.dtype != np.float64:
                total = total.to(np.float64) + where(first > 0, sums.load(at, total.count), 0)
            sums.store(at, total)


@traced
def _present(rows: Panels, row: Lanes, word: Lanes) -> Lanes:
    """Return a bit for each of 64 columns that a row has."""
    if rows.presence.dtype == np.int64:
        return load_row(rows.presence, row, 0, word).lane(0)
    last = rows.presence.shape[1] - 1
    low, high = (load_row(rows.presence, row, 0, smaller(2 * word + half, last)).lane(0) for half in (0, 1))
    return joined([low, where(2 * word < last, high, 0)]).view(np.int64)


@traced
def _step(
    metric: Any,
    with_cross: Any,
    partial: tuple,
    own: Panels,
    row: Lanes,
    others: Panels,
    left: Lanes,
    column: Lanes,
) -> list:
    n_lanes, stepped = lanes_of(own.values.dtype), []
    x = (
        own.values.starting_at(offset_of(own.values, row, 0, n_lanes))
        .load(column * n_lanes)
        .repeated(n_lanes)
    )
    for panel, cell in enumerate(partial):
        start = offset_of(others.values, left + panel * n_lanes, 0, n_lanes)
        y = others.values.starting_at(start).load(column * n_lanes, n_lanes)
        totals = metric.own_step(cell[: metric.n_totals], y, Shared())
        cross = () if with_cross is None else metric.cross_step(cell[metric.n_totals :], x, y, Shared())
        stepped.append([*totals, *cross])
    return stepped


@traced
def _joined_sums(metric: Any, rows: Panels, sums: Any, row: Lanes, lane: Lanes) -> tuple:
    """Return the whole sums of a square's row with a vector of its other rows, and an overlap to count from."""
    n_lanes, side = lanes_of(rows.values.dtype), sums.shape[1]
    *y_totals, cross = (
        sums.load(_offset(sums, row, field, lane), n_lanes) for field in range(metric.n_totals + 1)
    )
    x_totals = [
        joined([sums.load(_offset(sums, side + lane + each, field, row)) for each in range(n_lanes)])
        for field in range(metric.n_totals)
    ]
    overlap = constant(0, rows.presence.dtype, n_lanes)
    return metric.join((cross,), x_totals, y_totals, overlap), overlap


@traced
def _count_shared(
    overlap: Lanes, x_rows: Panels, x_row: Lanes, y_rows: Panels, first: Lanes, word: Lanes
) -> Lanes:
    return overlap + count_ones(
        load_row(x_rows.presence, x_row, 0, word) & load_panel(y_rows.presence, first, word)
    )
