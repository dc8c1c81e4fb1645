"""What every engine does with a vector of sums: test them, finish them, and offer the survivors to the reducer.

Each function takes the position of one broadcast row, `x_row`, and the `first` position of a vector of rows.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..fallback import recompute
from ..jit import inline
from ..reducers.protocol import Pair, keep
from ..simd.lanes import Lanes, constant, folded, lane_numbers, larger, lowest_one, smaller, where
from ..simd.memory import see_published
from ..simd.tracing import traced
from ..summing import Counts, Sums
from .arguments import KernelArgs


@traced
def any_in_reach(args: KernelArgs, x_row: Lanes, first: Lanes, sums: Sums, overlap: Lanes) -> Lanes:
    """Tell whether any of these pairs is worth finishing. Seldom is one."""
    return in_reach(args, x_row, first, sums, overlap).bits() != 0


def in_reach(args: KernelArgs, x_row: Lanes, first: Lanes, sums: Sums, overlap: Lanes) -> Lanes:
    """Tell which are, in the precision of the thresholds. That is float32 where it cannot lose a pair."""
    task, limits = args.task, args.reducer.limits
    if limits is None:
        return constant(True, bool)
    dtype = limits.thresholds.dtype
    metric = _in_precision(args.metric, dtype)
    x_threshold, y_thresholds = _at_query(args, limits.thresholds, x_row, first, overlap.count)
    threshold = larger(
        where(task.broadcast_is_query, x_threshold, -math.inf),
        where(task.vector_is_query, y_thresholds, -math.inf),
    )
    if hasattr(metric, "may_reach_before_join"):
        totals = _totals(args, x_row, first, overlap.count, dtype)
        return metric.may_reach_before_join([each.to(dtype) for each in sums], *totals, threshold)
    sums, counts = _complete(args, x_row, first, sums, overlap, dtype)
    reached = metric.may_reach(sums, counts, threshold)
    if args.fallback is not None:
        reached = reached | metric.is_ill_conditioned(sums, counts)
    return reached & _has_enough(args, overlap)


@inline
def offer(args: KernelArgs, fallback: Any, x_row: int, first: int, sums: Any, overlap: Any) -> None:
    """Finish those pairs, and hand the reducer each one that it wants.

    `fallback` is that of `args`. Numba drops a branch on None only where it tests an argument.
    """
    distances, ill_conditioned = _finish(args, x_row, first, sums, overlap)
    if fallback is not None:
        while ill_conditioned:
            lane, x, y, shared = _ill_conditioned_pair(args, x_row, first, overlap, ill_conditioned)
            distance = recompute(args.metric, fallback, x, y, args.filled_width, shared)
            distances = _replace(distances, lane, distance)
            ill_conditioned &= ill_conditioned - 1
    distances = as_result(args, distances)
    wanted = _wanted(args, x_row, first, distances)
    if _is_run(args, first, distances, wanted):
        wanted = _keep_run(args, x_row, first, distances, wanted)
    if wanted & wanted - 1 and _keeps_one(args):
        wanted = _only_nearest(distances, wanted)
    while wanted:
        pair = _pair(args, x_row, first, distances, overlap, wanted)
        if _is_allowed(args.reducer.limits, pair.row):
            keep(args.reducer, args.metric, pair)
        wanted &= wanted - 1


@inline
def _is_allowed(limits: Any, row: int) -> bool:
    if limits is None:
        return True
    return limits.allowed.size == 0 or limits.allowed[row]


def _in_precision(metric: Any, dtype: DTypeLike) -> Any:
    if hasattr(metric, "_make"):
        return metric._make(_in_precision(field, dtype) for field in metric)
    return metric.to(dtype) if isinstance(metric, Lanes) and metric.is_float else metric


def _complete(
    args: KernelArgs, x_row: Lanes, first: Lanes, sums: Sums, overlap: Lanes, dtype: DTypeLike
) -> tuple[Sums, Counts]:
    """Turn what an engine carried into the metric's full sums and counts, as floats."""
    count = overlap.count
    shared, filled_width = overlap.to(dtype), args.filled_width.to(dtype)
    sums = tuple(each.to(dtype) for each in sums)
    if args.vector.totals is not None:
        sums = _in_precision(args.metric, dtype).join(
            sums, *_totals(args, x_row, first, count, dtype), shared
        )
    if args.unit is not None:
        sums = tuple(each * args.unit.to(dtype) for each in sums)
    return sums, Counts(where(filled_width > 0, filled_width, shared), shared)


def _totals(args: KernelArgs, x_row: Lanes, first: Lanes, count: int, dtype: DTypeLike) -> tuple[Sums, Sums]:
    def load(totals: Any, position: Lanes, n_rows: int) -> Sums:
        fields = (
            totals.load(field * totals.shape[1] + position, n_rows) for field in range(args.metric.n_totals)
        )
        return tuple(field.to(dtype).repeated(count) for field in fields)

    return load(args.broadcast.totals, x_row, 1), load(args.vector.totals, first, count)


def _at_query(args: KernelArgs, array: Any, x_row: Lanes, first: Lanes, count: int) -> tuple[Lanes, Lanes]:
    """Read a query's state for both sides. A side without queries reads position 0."""
    task = args.task
    return array.load(where(task.broadcast_is_query, x_row, 0)), array.load(
        where(task.vector_is_query, first, 0), count
    )


def _has_enough(args: KernelArgs, overlap: Lanes) -> Lanes:
    return overlap >= args.min_overlap.to(overlap.dtype)


@traced
def _finish(args: KernelArgs, x_row: Lanes, first: Lanes, sums: Sums, overlap: Lanes) -> tuple:
    """Return the distances, and a bit for each that is ill-conditioned."""
    metric, has_enough = args.metric, _has_enough(args, overlap)
    sums, counts = _complete(args, x_row, first, sums, overlap, np.float64)
    distances = where(has_enough, metric.finish(sums, counts), math.nan)
    if args.fallback is None:
        return distances, 0
    is_real = args.vector.ids.load(first, overlap.count) >= 0
    return distances, (metric.is_ill_conditioned(sums, counts) & is_real & has_enough).bits()


def distances_of(args: KernelArgs, sums: Sums, overlap: Lanes) -> Lanes:
    """Return the float64 distances of whole sums, or 0 for those that are ill-conditioned."""
    sums, counts = _complete(args, overlap, overlap, sums, overlap, np.float64)
    distances = args.metric.finish(sums, counts)
    if args.fallback is not None:
        distances = where(args.metric.is_ill_conditioned(sums, counts), 0, distances)
    return where(_has_enough(args, overlap), distances, math.nan)


@traced
def as_result(args: KernelArgs, distances: Lanes) -> Lanes:
    # Selection sees the distance that the caller will: two that round to one value are a tie.
    return where(args.to_float32, distances.to(np.float32), distances)


@traced
def _ill_conditioned_pair(
    args: KernelArgs, x_row: Lanes, first: Lanes, overlap: Lanes, ill_conditioned: Lanes
) -> tuple:
    lane = lowest_one(ill_conditioned)
    ids = args.broadcast.ids.load(x_row), args.vector.ids.load(first + lane)
    return lane, *(each.to(np.int64) for each in (*ids, overlap.lane(lane)))


@traced
def _replace(distances: Lanes, lane: Lanes, distance: Lanes) -> Lanes:
    return where(lane_numbers(distances.count) == lane, distance, distances)


@traced
def _wanted(args: KernelArgs, x_row: Lanes, first: Lanes, distances: Lanes) -> Lanes:
    """Return a bit for each lane that the broadcast row wants and, 32 places up, for each that wants that row."""
    task, limits, count = args.task, args.reducer.limits, distances.count
    x_id, y_ids = args.broadcast.ids.load(x_row), args.vector.ids.load(first, count)
    diagonal = where(task.broadcast_is_query & task.vector_is_query, x_row - first, -1).to(np.int32)
    by_x = (y_ids >= 0) & (lane_numbers(count) >= diagonal)
    by_y = (y_ids >= 0) & (lane_numbers(count) > diagonal)
    if limits is not None:
        worst = _at_query(args, limits.worst, x_row, first, count)
        see_published()
        worst_ids = _at_query(args, limits.worst_ids, x_row, first, count)
        excluded = _at_query(args, limits.excluded, x_row, first, count)
        by_x, by_y = (
            mask
            & (ids != excluded[end])
            & ((distances < worst[end]) | (distances == worst[end]) & (ids < worst_ids[end]))
            for end, (mask, ids) in enumerate([(by_x, y_ids), (by_y, x_id)])
        )
    return where(task.broadcast_is_query, by_x.bits(), 0) | where(task.vector_is_query, by_y.bits() << 32, 0)


@traced
def _keeps_one(args: KernelArgs) -> Lanes | bool:
    return hasattr(args.reducer, "k") and (args.reducer.k == 1) & (args.reducer.limits.allowed.size == 0)


@traced
def _only_nearest(distances: Lanes, wanted: Lanes) -> Lanes:
    """Drop the lanes that the broadcast row wants, but that would only displace each other."""
    is_wanted = (wanted.to(np.int32) >> lane_numbers(distances.count)) & 1 != 0
    least = folded(smaller, where(is_wanted, distances, math.inf)) if distances.count > 1 else distances
    return wanted & ((distances == least).bits() | -(2**32))


@traced
def _is_run(args: KernelArgs, first: Lanes, distances: Lanes, wanted: Lanes) -> Lanes | bool:
    """Tell whether the reducer takes runs, the broadcast row wants every lane, and those are consecutive rows."""
    if args.reducer.limits is not None:
        return False
    ids = args.vector.ids.load(first, distances.count)
    is_run = (ids - ids.lane(0) == lane_numbers(ids.count)).bits() & wanted == 2**ids.count - 1
    ends = (where(is_run, ids.lane(lane), 0) for lane in (0, ids.count - 1))
    return is_run & args.reducer.are_adjacent(*ends)


@traced
def _keep_run(args: KernelArgs, x_row: Lanes, first: Lanes, distances: Lanes, wanted: Lanes) -> Lanes:
    """Hand over such a run at once, and return the bits of the lanes that want the broadcast row."""
    if args.reducer.limits is None:
        args.reducer.keep_run(args.broadcast.ids.load(x_row), args.vector.ids.load(first), distances)
    return wanted >> 32 << 32


@traced
def _pair(
    args: KernelArgs, x_row: Lanes, first: Lanes, distances: Lanes, overlap: Lanes, wanted: Lanes
) -> Pair:
    bit = lowest_one(wanted)
    lane, for_x = bit & 31, bit < 32
    x_id, y_id = args.broadcast.ids.load(x_row), args.vector.ids.load(first + lane)
    return Pair(
        position=where(for_x, x_row, first + lane),
        query=where(for_x, x_id, y_id),
        row=where(for_x, y_id, x_id),
        distance=distances.lane(lane),
        overlap=overlap.lane(lane),
    )
