"""The tree engine: queries descend a tree of bounding boxes, and pass over those out of their reach.

A box is measured by the metric's own step, from the query to the box's nearest point. Rounding keeps the order of
numbers, so no row in the box can come out nearer.

A block of neighbouring queries descends together, and each box is visited only by those that have it in reach. So
boxes and leaves are read once for many queries, and are measured in register tiles as the dense engine's rows are.
Each query first goes to its nearest child of every node, down to a leaf, which gives it a tight bound for the rest.
"""

import math
from typing import Any, NamedTuple

from ..jit import inline, kernel
from ..reducers.protocol import NO_ROW
from ..simd.lanes import Lanes, folded, lowest_one, smaller, where
from ..simd.tracing import traced
from .arguments import KernelArgs, Side, with_vector_side
from .interleaved import Panels, load_panel
from .offering import as_result, distances_of
from .storage import lanes_of
from .tile import Tiling, offer_tile, sum_tile

MOST_CHILDREN = 16


class Boxes(NamedTuple):
    """The boxes of all levels, interleaved as rows are. A node is a tile's width of them: those of its children."""

    lows: Any
    highs: Any
    """Shape (panels, columns, lanes). A column in which any row has a gap is unbounded."""
    presence: Any
    """Shape (panels, words, lanes): a bit for each column that any row in the box has."""
    first_ids: Any
    """Shape (boxes,): the lowest row in each box, or `NO_ROW` for an empty one."""
    starts: Any
    """The first box of each level, from the leaves' up. The last level is one node."""
    leaf_rows: Any

    def facing(self, metric: Any, x: Lanes, first: Lanes, column: Lanes) -> Lanes:
        return metric.nearest_within(
            x, load_panel(self.lows, first, column), load_panel(self.highs, first, column)
        )


class Bounding(NamedTuple):
    """How boxes are measured: for an angle, by another metric and between rows of length 1."""

    metric: Any
    tiling: Tiling
    queries: Panels
    discount: Any
    """1, or a little less where the arithmetic is not exact enough to keep the order of numbers."""


class Descent(NamedTuple):
    """One thread's workspace. Its first axis is the level, of which the leaves' boxes are 1."""

    queries: Any
    """Shape (levels, block): those at the node, or for level 0 at the leaf. A place in this is a slot."""
    counts: Any
    distances: Any
    """Shape (levels, block, children), from the query in each slot. NaN once it has been to that child."""
    waiting: Any
    """Shape (levels, children, block): the slots that wait for each child."""
    n_waiting: Any
    """Shape (levels, `MOST_CHILDREN`). All 0 between blocks."""
    is_first_descent: Any
    n_visits: Any
    """How often a query has come to a leaf, and to a node."""
    spilled: Any


@kernel
def descend(
    args: KernelArgs,
    tiling: Tiling,
    queries: Panels,
    rows: Panels,
    boxes: Boxes,
    bounding: Bounding,
    descent: Descent,
    most_visits: int,
) -> int:
    """Offer each query of the task the leaves within its reach, until `most_visits`. Return the next query."""
    one_way, to_boxes = with_vector_side(args, args.vector), _for_boxes(args, bounding)
    limits, root, n_children = args.reducer.limits, boxes.starts.size, descent.distances.shape[2]
    top, last_visit = args.task.top, descent.n_visits[0] + most_visits
    while top < args.task.bottom and descent.n_visits[0] < last_visit:
        descent.counts[root] = min(descent.queries.shape[1], args.task.bottom - top)
        for slot in range(descent.counts[root]):
            descent.queries[root, slot] = top + slot
        top += descent.counts[root]
        level, node, is_new, descent.is_first_descent[root] = root, 0, True, True
        while level <= root:
            first_box = boxes.starts[level - 1] + node * n_children
            child = -1 if is_new else _next_child(descent, level)
            if child >= 0:
                _gather(limits, boxes, descent, level, first_box, child)
                if descent.counts[level - 1] and level > 1:
                    descent.is_first_descent[level - 1] = descent.is_first_descent[level]
                    level, node, is_new = level - 1, node * n_children + child, True
                elif descent.counts[level - 1]:
                    left = (node * n_children + child) * boxes.leaf_rows
                    _offer_leaf(one_way, tiling, queries, rows, left, left + boxes.leaf_rows, descent)
            elif is_new or descent.is_first_descent[level]:
                if is_new:
                    _measure_children(to_boxes, bounding, boxes, descent, level, first_box)
                descent.is_first_descent[level] &= is_new
                _line_up(limits, bounding, boxes, descent, level, first_box)
                is_new = False
            else:
                level, node = level + 1, _parent(bounding, node)
    return top


@inline
def _measure_children(
    args: KernelArgs, bounding: Bounding, boxes: Boxes, descent: Descent, level: int, first_box: int
) -> None:
    tiling, slot = bounding.tiling, 0
    descent.n_visits[1] += descent.counts[level]
    while slot < descent.counts[level]:
        places = _places(tiling, descent, level, slot)
        sums, overlaps = sum_tile(args, tiling, bounding.queries, places, boxes, first_box, descent.spilled)
        _store_distances(args, bounding, descent, level, slot, sums, overlaps)
        slot += len(tiling.rows)


@inline
def _line_up(
    limits: Any, bounding: Bounding, boxes: Boxes, descent: Descent, level: int, first_box: int
) -> None:
    """Let each query at a node wait for the children in its reach: on the first descent, only for the nearest."""
    for slot in range(descent.counts[level]):
        children, distances = _children_in_reach(limits, bounding, boxes, descent, level, first_box, slot)
        if descent.is_first_descent[level]:
            children = _nearest(children, distances)
        while children:
            child = lowest_one(children)
            descent.waiting[level, child, descent.n_waiting[level, child]] = slot
            descent.n_waiting[level, child] += 1
            children &= children - 1


@inline
def _next_child(descent: Descent, level: int) -> int:
    """Return the child that is nearest to the first query that waits for it, or −1."""
    nearest: Any = -1
    least, children = math.inf, _awaited(descent, level)
    while children:
        child = lowest_one(children)
        distance = descent.distances[level, descent.waiting[level, child, 0], child]
        nearest, least = (child, distance) if distance <= least else (nearest, least)
        children &= children - 1
    return nearest


@inline
def _gather(limits: Any, boxes: Boxes, descent: Descent, level: int, first_box: int, child: int) -> None:
    """Move the queries that wait for a child, and still have it in reach, to the level below."""
    count: Any = 0
    for place in range(descent.n_waiting[level, child]):
        count = _move_down(
            limits, boxes, descent, level, first_box, child, descent.waiting[level, child, place], count
        )
    descent.n_waiting[level, child], descent.counts[level - 1] = 0, count


@inline
def _offer_leaf(
    args: KernelArgs, tiling: Tiling, queries: Panels, rows: Panels, left: int, right: int, descent: Descent
) -> None:
    count = descent.counts[0]
    descent.n_visits[0] += count
    while left < right:
        slot = 0
        while slot < count:
            places = _places(tiling, descent, 0, slot)
            offer_tile(args, tiling, queries, places, count - slot, rows, left, descent.spilled)
            slot += len(tiling.rows)
        left += len(tiling.panels) * rows.presence.shape[2]


def _n_children(bounding: Bounding) -> int:
    return len(bounding.tiling.panels) * lanes_of(bounding.queries.values.dtype)


_parent = traced(lambda bounding, node: node // _n_children(bounding))


@traced
def _for_boxes(args: KernelArgs, bounding: Bounding) -> KernelArgs:
    return args._replace(metric=bounding.metric, vector=Side(args.vector.ids, None))


@traced
def _places(tiling: Tiling, descent: Descent, level: Lanes, slot: Lanes) -> list:
    """Return the places of a tile's queries. The last query fills any rows that are left."""
    start, last = level * descent.queries.shape[1], descent.counts.load(level) - 1
    return [(descent.queries.load(start + smaller(slot + row, last)), 0) for row in range(len(tiling.rows))]


def _distances_offset(descent: Descent, level: Lanes, slot: Lanes) -> Lanes:
    return (level * descent.distances.shape[1] + slot) * descent.distances.shape[2]


@traced
def _store_distances(
    args: KernelArgs,
    bounding: Bounding,
    descent: Descent,
    level: Lanes,
    slot: Lanes,
    sums: tuple,
    overlaps: tuple,
) -> None:
    # A box's overlap is all the columns that it has anywhere, which would scale a sum up least.
    for cell, overlap in enumerate(overlaps):
        distances = as_result(args, distances_of(args, sums[cell], overlap) * bounding.discount)
        descent.distances.store(_distances_offset(descent, level, slot) + cell * overlap.count, distances)


def _is_in_reach(limits: Any, query: Lanes, distances: Lanes, first_ids: Lanes) -> Lanes:
    """A box that only ties is in reach only if it holds a lower row, so that many equal points cost little."""
    worst = limits.worst.load(query)
    return (distances < worst) & (first_ids != NO_ROW) | (distances == worst) & (
        first_ids < limits.worst_ids.load(query)
    )


@traced
def _children_in_reach(
    limits: Any,
    bounding: Bounding,
    boxes: Boxes,
    descent: Descent,
    level: Lanes,
    first_box: Lanes,
    slot: Lanes,
) -> tuple:
    """Return a bit for each child in reach, and the distances, which are infinite for the others."""
    query, count = descent.queries.load(level * descent.queries.shape[1] + slot), _n_children(bounding)
    distances = descent.distances.load(_distances_offset(descent, level, slot), count)
    in_reach = _is_in_reach(limits, query, distances, boxes.first_ids.load(first_box, count))
    return in_reach.bits(), where(in_reach, distances, math.inf)


@traced
def _nearest(children: Lanes, distances: Lanes) -> Lanes:
    nearest = children & (distances == folded(smaller, distances)).bits()
    return nearest & -nearest


@traced
def _awaited(descent: Descent, level: Lanes) -> Lanes:
    return (descent.n_waiting.load(level * descent.n_waiting.shape[1], MOST_CHILDREN) > 0).bits()


@traced
def _move_down(
    limits: Any,
    boxes: Boxes,
    descent: Descent,
    level: Lanes,
    first_box: Lanes,
    child: Lanes,
    slot: Lanes,
    count: Lanes,
) -> Lanes:
    block, at = descent.queries.shape[1], _distances_offset(descent, level, slot) + child
    query, distance = descent.queries.load(level * block + slot), descent.distances.load(at)
    descent.distances.store(at, distance.like(math.nan))
    descent.queries.store((level - 1) * block + count, query)
    return count + _is_in_reach(limits, query, distance, boxes.first_ids.load(first_box + child))
