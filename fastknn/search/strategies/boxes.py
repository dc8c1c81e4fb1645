"""Building the tree: rows in k-d order, and the boxes around them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...kernels.engines.arguments import Side
from ...kernels.engines.interleaved import Panels
from ...kernels.engines.kd_order import enclose, scale_to_unit, split_runs
from ...kernels.engines.tree import Boxes
from ...kernels.reducers.protocol import NO_ROW
from ...metrics import Arithmetic
from ...metrics.definitions.weighted import Weighted
from ...runtime import (
    aligned_empty,
    for_kernels,
    offsets,
    padded,
    read_only,
    run_ranges,
    run_tasks,
    spans,
    tuning,
)
from ..calls import call_in_ranges
from ..operand import Operand, ids_in_order, lengths_of, packed
from . import costs
from .panels import Layout, add_up, interleave, packing_cycles

_NO_PATTERNS = np.empty(0, np.int64)


class BuiltTree(NamedTuple):
    side: Side
    panels: Panels
    boxes: Boxes


def n_children(layout: Layout) -> int:
    return max(tuning.TREE_CHILDREN, layout.n_lanes)


def compares_angles(arithmetic: Arithmetic) -> bool:
    return arithmetic.metric.bounded_as == "angle"


def ordering_cycles(n_rows: int, run: int, longest: int = 2**31) -> float:
    return n_rows * costs.TREE_SPLIT * (min(n_rows, longest) // run).bit_length()


def building_cycles(operand: Operand) -> float:
    return (
        costs.TREE_START
        + ordering_cycles(operand.n_rows, tuning.LEAF_ROWS)
        + costs.TREE_VALUE * operand.n_rows * operand.n_columns
    )


def points_of(operand: Operand, arithmetic: Arithmetic, n_threads: int) -> np.ndarray:
    """Return the rows in the space of the boxes: as they are added up or, for an angle, at length 1."""
    values, metric, dtype = operand.matrix.values, arithmetic.metric, arithmetic.float_sums
    if not compares_angles(arithmetic):
        points = values.astype(dtype, copy=False)
        return read_only(
            np.nan_to_num(points) if arithmetic.fills and operand.summary.density < 1 else points
        )
    points = np.empty(values.shape, dtype)
    scales = (
        np.sqrt(metric.weights, dtype=np.float64)
        if isinstance(metric, Weighted)
        else np.ones(operand.n_columns)
    )
    arguments = for_kernels(values), scales, metric.ignores_level, points
    call_in_ranges(scale_to_unit, arguments, operand.n_rows, 6 * values.size, n_threads)
    return read_only(points)


def kd_order(
    points: np.ndarray, arithmetic: Arithmetic, has_gaps: bool, run: int, n_threads: int, longest: int = 2**31
) -> np.ndarray:
    """Return an order of the rows in which each aligned run, from `run` to `longest` rows long, lies close together."""
    (n_rows, n_columns), patterns = points.shape, _NO_PATTERNS
    order, keys = np.arange(n_rows, dtype=np.int32), np.empty(n_rows, points.dtype)
    if has_gaps:
        patterns = _patterns_of_gaps(points, n_threads)
        order = np.argsort(patterns, kind="stable").astype(np.int32)
        patterns = patterns[order]
    scales = np.ones(n_columns) if compares_angles(arithmetic) else arithmetic.metric.column_scales(n_columns)

    scales = (scales / max(scales.max(), 1e-300)).astype(points.dtype)

    def split(sizes: np.ndarray, first: int, stop: int) -> None:
        split_runs(points, patterns, order, keys, np.tile(scales, (3, 1)), sizes, first, stop)

    sizes, cycles = (
        run << np.arange(((min(n_rows, longest) - 1) // run).bit_length())[::-1].copy(),
        ordering_cycles(n_rows, run, longest),
    )
    # Level by level while a run is too long for one task, and then each task goes all the way down.
    n_long = np.count_nonzero(2 * sizes * cycles > n_rows * tuning.task_cycles(cycles, n_threads))
    for group in filter(len, np.split(sizes, range(1, n_long + 1))):
        run_ranges(
            partial(split, group), n_rows, cycles * len(group) / len(sizes), n_threads, 2 * int(group[0])
        )
    return order


def _patterns_of_gaps(points: np.ndarray, n_threads: int) -> np.ndarray:
    """Return a number for each row that tells where its gaps are. Beyond 62 columns, some patterns share one."""
    patterns, bits = np.empty(len(points), np.int64), 1 << np.arange(points.shape[1]) % 62

    def number(span: slice) -> None:
        patterns[span] = np.isnan(points[span]) @ bits

    run_tasks(number, list(spans(len(points), tuning.BROADCAST_BYTES // points[:1].nbytes)), n_threads)
    return patterns


@packed
def tree_of(
    rows: Operand, arithmetic: Arithmetic, layout: Layout, has_totals: bool, chunk: int, *, n_threads: int
) -> BuiltTree:
    has_gaps, points = rows.summary.density < 1, points_of(rows, arithmetic, n_threads)
    ids = members = ids_in_order(
        kd_order(points, arithmetic, has_gaps and not arithmetic.fills, tuning.LEAF_ROWS, n_threads)
    )
    if has_gaps:  # Rows that cannot be neighbours would be visited in vain, by query after query.
        members = np.where(lengths_of(rows)[ids] >= arithmetic.min_overlap, ids, np.int32(-1))
    leaves = members.reshape(-1, tuning.LEAF_ROWS)
    lows, highs = np.empty((2, len(leaves), rows.n_columns), layout.dtype)
    call_in_ranges(enclose, (points, leaves, lows, highs), len(leaves), packing_cycles(rows), n_threads)
    del points  # Before the panels take as much.

    panels = _pack_in_order(rows, ids[: rows.n_rows], layout, n_threads)
    by_leaf = panels.presence.reshape(len(leaves), -1, *panels.presence.shape[1:])
    presence = (
        np.bitwise_or.reduce(np.bitwise_or.reduce(by_leaf, axis=1), axis=2)
        if has_gaps
        else panels.presence[:1, :, 0]
    )
    first_ids = np.where(leaves < 0, NO_ROW, leaves).min(axis=1, keepdims=True).astype(np.int64)
    boxes = _stack_levels(
        [lows, highs, np.broadcast_to(presence, (len(leaves), layout.n_words)), first_ids], layout
    )
    return BuiltTree(
        Side(ids, add_up(panels, arithmetic, chunk, n_threads) if has_totals else None), panels, boxes
    )


def without_barred(tree: BuiltTree, allowed: np.ndarray, n_children: int) -> Boxes:
    """Return the boxes, with those marked as empty that hold no allowed row."""
    ids, first_ids = tree.side.ids, tree.boxes.first_ids.copy()
    is_wanted = (allowed.take(ids) & (ids >= 0)).reshape(-1, tuning.LEAF_ROWS).any(axis=1)
    for level in np.split(first_ids, tree.boxes.starts[1:]):
        level[: len(is_wanted)][~is_wanted] = NO_ROW
        is_wanted = (level != NO_ROW).reshape(-1, n_children).any(axis=1)
    return tree.boxes._replace(first_ids=first_ids)


def _pack_in_order(rows: Operand, order: np.ndarray, layout: Layout, n_threads: int) -> Panels:
    panels = layout.allocate(rows.n_positions)

    def pack(span: slice) -> None:
        own = Panels(*(array[span.start // layout.n_lanes :] for array in panels))
        interleave(Operand(rows.matrix.take(order[span]), rows.summary), layout, own, 1)

    first, *others = spans(
        rows.n_rows, tuning.rows_within(tuning.PASSING_BYTES, layout.row_bytes + 32, tuning.PADDING)
    )
    pack(first)  # Compiles here, where Ctrl-C can reach it.
    run_tasks(pack, others, n_threads)
    return panels


def _stack_levels(level: list[np.ndarray], layout: Layout) -> Boxes:
    """Return all boxes, given the lows, highs, presence and first ids of the leaves', with a row for each."""
    width, levels = n_children(layout), list[list[np.ndarray]]()
    joins, empties = (np.minimum, np.maximum, np.bitwise_or, np.minimum), (np.inf, -np.inf, 0, NO_ROW)
    while not levels or len(level[0]) > 1:
        n_empty = padded(len(level[0]), width) - len(level[0])
        levels.append(
            [
                np.concatenate([field, np.full((n_empty, field.shape[1]), empty, field.dtype)])
                for field, empty in zip(level, empties, strict=True)
            ]
        )
        level = [
            join.reduce(field.reshape(-1, width, field.shape[1]), axis=1)
            for join, field in zip(joins, levels[-1], strict=True)
        ]
    lows, highs, presence, first_ids = map(np.concatenate, zip(*levels, strict=True))
    starts = offsets(np.array([len(each[0]) for each in levels]))[:-1]
    lows, highs, presence = (_interleaved(field, layout.n_lanes) for field in (lows, highs, presence))
    return Boxes(lows, highs, presence, first_ids.ravel(), starts, tuning.LEAF_ROWS)


def _interleaved(field: np.ndarray, n_lanes: int) -> np.ndarray:
    panels = aligned_empty((len(field) // n_lanes, field.shape[1], n_lanes), field.dtype)
    panels[:] = field.reshape(-1, n_lanes, field.shape[1]).swapaxes(1, 2)
    return panels
