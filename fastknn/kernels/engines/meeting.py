"""What every engine does with a vector of sums: test, finish, rescue, and hand the survivors to the reducer."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import inline
from ..metrics.protocol import Counts, Shared, Sums
from ..reducers import Pair, keep
from ..rescue import recompute
from ..simd.lanes import Lanes, constant, larger, lowest_one, where
from ..simd.memory import see_published
from ..simd.tracing import traced


class Measure(NamedTuple):
    """A metric, and the options that all metrics share."""

    metric: Any
    min_overlap: Any
    filled_width: Any
    """The number of columns if gaps read as 0, else 0."""
    to_float32: Any


class Side(NamedTuple):
    """What is known of the packed rows, by position."""

    ids: Any
    """Which of the caller's rows this is; −1 for padding and for rows that are not allowed."""
    totals: Any
    """Shape (sums, positions): the metric's `own_step` over each row. None if the engine takes whole steps."""


class Task(NamedTuple):
    """A rectangle of positions, and which of its sides are queries. If both are, it ends at the diagonal."""

    first_single: Any
    stop_single: Any
    first_lane: Any
    stop_lane: Any
    singles_ask: Any
    lanes_ask: Any


class Meeting(NamedTuple):
    """All that an engine passes on without looking at it."""

    measure: Measure
    singles: Side
    lanes: Side
    reducer: Any
    originals: Any
    """None where no sum can be in doubt, which spares compiling the rescue."""
    task: Task


def count_sums(metric: Any, has_totals: bool) -> int:
    """Return how many sums an engine carries for each pair."""
    return metric.n_cross_sums if has_totals else metric.n_sums


def carried(meeting: Meeting) -> int:
    return count_sums(meeting.measure.metric, meeting.lanes.totals is not None)


def step(meeting: Meeting, sums: Sums, x: Lanes, y: Lanes, shared: Shared) -> Sums:
    """Add one column to the sums that an engine carries."""
    metric = meeting.measure.metric
    return (metric.step if meeting.lanes.totals is None else metric.cross_step)(sums, x, y, shared)


@inline
def offer(meeting: Meeting, single: int, first: int, sums: Any, overlap: Any) -> None:
    """Pass on the pairs of position `single` with the positions from `first` on."""
    sums, reached = screen(meeting, single, first, sums, overlap)
    if reached:
        distances = _settle(meeting, meeting.originals, single, first, sums, overlap)
        wanted = _wanted(meeting, single, first, distances)
        while wanted:
            keep(
                meeting.reducer,
                meeting.measure.metric,
                _pair(meeting, single, first, distances, overlap, wanted),
            )
            wanted &= wanted - 1


def _counts(measure: Measure, overlap: Lanes) -> Counts:
    overlap = overlap.to(np.float64)
    return Counts(where(measure.filled_width > 0, measure.filled_width, overlap), overlap)


def _own_totals(side: Side, position: Lanes, count: int, n_totals: int) -> Sums:
    return tuple(side.totals.load(each * side.totals.shape[1] + position, count) for each in range(n_totals))


def _at_query(meeting: Meeting, array: Any, single: Lanes, first: Lanes, count: int) -> tuple[Lanes, Lanes]:
    """Read a query's state for the single and for the lanes. A side without queries reads position 0."""
    task = meeting.task
    return array.load(where(task.singles_ask, single, 0)), array.load(where(task.lanes_ask, first, 0), count)


@traced
def screen(meeting: Meeting, single: Lanes, first: Lanes, sums: Sums, overlap: Lanes) -> tuple:
    """Return the metric's full sums, and whether any lane is worth finishing. Nearly always, none is."""
    measure, task, metric = meeting.measure, meeting.task, meeting.measure.metric
    counts = _counts(measure, overlap)
    sums = tuple(each.to(np.float64) for each in sums)
    if meeting.lanes.totals is not None:
        x_totals = _own_totals(meeting.singles, single, 1, metric.n_totals)
        y_totals = _own_totals(meeting.lanes, first, overlap.count, metric.n_totals)
        sums = metric.join(sums, x_totals, y_totals, counts.overlap)
    sums = tuple(each.repeated(overlap.count) for each in sums)
    if meeting.reducer.limits is None:
        return sums, True
    single_cut, lane_cuts = _at_query(meeting, meeting.reducer.limits.cuts, single, first, overlap.count)
    cut = larger(where(task.singles_ask, single_cut, -math.inf), where(task.lanes_ask, lane_cuts, -math.inf))
    reached = metric.may_reach(sums, counts, cut)
    if meeting.originals is not None:
        reached = reached | metric.is_doubtful(sums, counts)
    return sums, (reached & _has_enough(measure, overlap)).bits() != 0


def _has_enough(measure: Measure, overlap: Lanes) -> Lanes:
    return overlap >= measure.min_overlap.to(overlap.dtype)


@inline
def _settle(meeting: Meeting, originals: Any, single: int, first: int, sums: Any, overlap: Any) -> Any:
    distances = _finish(meeting.measure, sums, overlap)
    if originals is not None:
        doubts = _doubts(meeting, first, sums, overlap)
        while doubts:
            lane, x, y, shared = _doubtful_pair(meeting, single, first, overlap, doubts)
            distance = recompute(
                meeting.measure.metric, originals, x, y, meeting.measure.filled_width, shared
            )
            distances = _replace(distances, lane, distance)
            doubts &= doubts - 1
    return _round(meeting.measure, distances)


@traced
def _finish(measure: Measure, sums: Sums, overlap: Lanes) -> Lanes:
    return where(
        _has_enough(measure, overlap), measure.metric.finish(sums, _counts(measure, overlap)), math.nan
    )


@traced
def _round(measure: Measure, distances: Lanes) -> Lanes:
    # Selection sees the distance that the caller will: two that round to one value are a tie.
    return where(measure.to_float32, distances.to(np.float32), distances)


@traced
def _doubts(meeting: Meeting, first: Lanes, sums: Sums, overlap: Lanes) -> Lanes:
    doubtful = meeting.measure.metric.is_doubtful(sums, _counts(meeting.measure, overlap))
    real = meeting.lanes.ids.load(first, overlap.count) >= 0
    return (doubtful & real & _has_enough(meeting.measure, overlap)).bits()


@traced
def _doubtful_pair(meeting: Meeting, single: Lanes, first: Lanes, overlap: Lanes, doubts: Lanes) -> tuple:
    lane = lowest_one(doubts)
    ids = meeting.singles.ids.load(single), meeting.lanes.ids.load(first + lane)
    return lane, *(each.to(np.int64) for each in (*ids, overlap.lane(lane)))


@traced
def _replace(distances: Lanes, lane: Lanes, distance: Lanes) -> Lanes:
    return where(_lane_numbers(distances.count) == lane, distance, distances)


def _lane_numbers(count: int) -> Lanes:
    return constant(list(range(count)), np.int32, count)


@traced
def _wanted(meeting: Meeting, single: Lanes, first: Lanes, distances: Lanes) -> Lanes:
    """Return a bit for each lane that the single wants and, 32 places up, for each that wants the single."""
    task, limits, count = meeting.task, meeting.reducer.limits, distances.count
    single_id, lane_ids = meeting.singles.ids.load(single), meeting.lanes.ids.load(first, count)
    diagonal = where(task.singles_ask & task.lanes_ask, single - first, -1).to(np.int32)
    by_single = (lane_ids >= 0) & (_lane_numbers(count) >= diagonal)
    by_lanes = (lane_ids >= 0) & (_lane_numbers(count) > diagonal)
    if limits is not None:
        worst = _at_query(meeting, limits.worst, single, first, count)
        see_published()
        worst_ids = _at_query(meeting, limits.worst_ids, single, first, count)
        excluded = _at_query(meeting, limits.excluded, single, first, count)
        by_single, by_lanes = (
            mask
            & (ids != excluded[end])
            & ((distances < worst[end]) | (distances == worst[end]) & (ids < worst_ids[end]))
            for end, (mask, ids) in enumerate([(by_single, lane_ids), (by_lanes, single_id)])
        )
    return where(task.singles_ask, by_single.bits(), 0) | where(task.lanes_ask, by_lanes.bits() << 32, 0)


@traced
def _pair(
    meeting: Meeting, single: Lanes, first: Lanes, distances: Lanes, overlap: Lanes, wanted: Lanes
) -> Pair:
    bit = lowest_one(wanted)
    lane, for_single = bit & 31, bit < 32
    single_id, lane_id = meeting.singles.ids.load(single), meeting.lanes.ids.load(first + lane)
    return Pair(
        position=where(for_single, single, first + lane),
        query=where(for_single, single_id, lane_id),
        row=where(for_single, lane_id, single_id),
        distance=distances.lane(lane),
        overlap=overlap.lane(lane),
    )
