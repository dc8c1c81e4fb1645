"""For each cell (row, column), pick the k nearest rows among those that have the column.

Nearest means lowest (distance, tie key, row index). Every kernel here lists its picks by row index, so that
a sum over them has the same bits whichever kernel found them. The `postings` list the rows that have each column.
"""

from typing import NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..ordering import last_at_most, quickselect
from ..simd.lanes import Lanes, count_ones, lowest_one
from ..simd.memory import Memory
from ..simd.tracing import traced
from .runs import RUN, pad_run

# Among this many thresholds, only ties or wild outliers leave none that exactly k distances pass.
_STEPS = 2**18
# Looking one row up among a column's postings costs as much as passing this many of them.
_STEPS_PER_SEARCH = 32


class Cells(NamedTuple):
    """int32 arrays of shape (cells,). Cells of one query are adjacent."""

    queries: np.ndarray
    columns: np.ndarray
    excluded: np.ndarray  # A row that may not be picked, or -1.
    excluded_distance: float = np.nan  # A number lets that row be picked after all, at this distance.
    stride: int = 0  # A row's tie key is (row + 1) × stride mod 2³².


class Selection(NamedTuple):
    """The picks for each cell. Only the first `counts[cell]` slots of a row mean anything."""

    counts: np.ndarray  # int32 (cells,)
    entries: np.ndarray  # int64 (cells, k)
    distances: np.ndarray  # float64 (cells, k)


class Narrowed(NamedTuple):
    """Those of a query's listed rows that have some column, and their places among its postings."""

    rows: np.ndarray  # uint32
    places: np.ndarray  # int64


class Workspace(NamedTuple):
    """Arrays as long as the longest column's postings, with their padding."""

    distances: np.ndarray  # Of the distances' own dtype: float32 compares twice as fast.
    places: np.ndarray  # uint32: those that pass the threshold
    keys: np.ndarray  # float64
    ties: np.ndarray  # int64


@kernel
def select_from_block(
    block: np.ndarray, cells: Cells, postings: Entries, limit: float, work: Workspace, out: Selection
) -> None:
    """Pick from a writable (queries, rows) block of distances. NaN, or more than `limit`, is never picked."""
    for cell in range(len(cells.queries)):
        first, stop = postings.starts[cells.columns[cell]], postings.starts[cells.columns[cell] + 1]
        _select(block[cells.queries[cell]], cells, cell, postings.columns[first:stop], limit, work, out)
        for slot in range(out.counts[cell]):
            out.entries[cell, slot] += first


@kernel
def select_from_lists(
    lists: Entries,
    spread: np.ndarray,
    found: Narrowed,
    cells: Cells,
    postings: Entries,
    limit: float,
    work: Workspace,
    out: Selection,
) -> None:
    """Pick from each query's defined distances. `spread` has a NaN for each row, and is left that way.

    `found` can hold the longest list. It is empty unless the rows rise, both in each
    list and among each column's postings.
    """
    cell = 0
    while cell < len(cells.queries):
        query = cells.queries[cell]
        pairs = range(lists.starts[query], lists.starts[query + 1])
        for pair in pairs:
            spread[lists.columns[pair]] = lists.values[pair]
        while cell < len(cells.queries) and cells.queries[cell] == query:
            first, stop = postings.starts[cells.columns[cell]], postings.starts[cells.columns[cell] + 1]
            candidates = postings.columns[first:stop]
            narrows = len(found.rows) > 0 and _STEPS_PER_SEARCH * len(pairs) < len(candidates)
            if narrows:
                candidates = found.rows[: _narrow(lists.columns[pairs.start : pairs.stop], candidates, found)]
            _select(spread, cells, cell, candidates, limit, work, out)
            for slot in range(out.counts[cell]):
                place = out.entries[cell, slot]
                out.entries[cell, slot] = first + (found.places[place] if narrows else place)
            cell += 1
        for pair in pairs:
            spread[lists.columns[pair]] = np.nan


@kernel
def select_from_shortlists(
    nearest: np.ndarray,
    distances: np.ndarray,
    entry_of: np.ndarray,
    postings: Entries,
    cells: Cells,
    limit: float,
    out: Selection,
) -> None:
    """Pick from each query's nearest rows, which come sorted and without the excluded one.

    `entry_of[row, column]` is -1 for a gap. A cell gets a count of -1 if its shortlist ran out.
    """
    k = out.entries.shape[1]
    for cell in range(len(cells.queries)):
        query, column = cells.queries[cell], cells.columns[cell]
        count, settled, last = 0, False, np.inf
        for rank in range(nearest.shape[1]):
            row, distance = nearest[query, rank], distances[query, rank]
            if row < 0 or distance > limit or distance > last:
                settled = True
                break
            entry = entry_of[row, column]
            if entry < 0:
                continue
            if count == k:
                if not _drop_loser(out, cell, row, last, postings, cells.stride):
                    continue
                count -= 1
            slot = count
            while slot > 0 and out.entries[cell, slot - 1] > entry:
                out.entries[cell, slot] = out.entries[cell, slot - 1]
                out.distances[cell, slot] = out.distances[cell, slot - 1]
                slot -= 1
            out.entries[cell, slot], out.distances[cell, slot] = entry, distance
            count += 1
            if count == k:
                last = distance
                if cells.stride == 0:
                    settled = True
                    break
        out.counts[cell] = count if settled else -1


@inline
def _tie_key(row: int, stride: int) -> int:
    return (int(row) + 1) * stride & 0xFFFFFFFF


@inline
def _drop_loser(out: Selection, cell: int, row: int, distance: float, postings: Entries, stride: int) -> bool:
    """Free the last slot, if one of the picks at this distance loses its tie with `row`."""
    k, loser, highest = out.entries.shape[1], -1, _tie_key(row, stride)
    for slot in range(k):
        if out.distances[cell, slot] == distance:
            key = _tie_key(postings.columns[out.entries[cell, slot]], stride)
            if key > highest:
                loser, highest = slot, key
    if loser >= 0:
        for slot in range(loser, k - 1):
            out.entries[cell, slot] = out.entries[cell, slot + 1]
            out.distances[cell, slot] = out.distances[cell, slot + 1]
    return loser >= 0


@inline
def _narrow(rows: np.ndarray, postings: np.ndarray, out: Narrowed) -> int:
    """Find a few rows among a column's many postings, and return how many are there."""
    count = 0
    for row in rows:
        place = last_at_most(postings, row)
        out.places[count], out.rows[count] = place, row
        count += postings[place] == row
    return count


@inline
def _select(
    row: np.ndarray,
    cells: Cells,
    cell: int,
    candidates: np.ndarray,
    limit: float,
    work: Workspace,
    out: Selection,
) -> None:
    """Pick from some candidate rows. In place of each pick's entry, leave its place among them."""
    k = out.entries.shape[1]
    distances = work.distances[: _gather(row, candidates, cells, cell, work.distances)]
    threshold = _threshold(distances, k, limit) if len(candidates) > k else limit
    count = 0
    for start in range(0, len(distances), RUN):
        passed = _passed(distances, start, threshold)
        while passed:
            work.places[np.uint64(count)] = start + lowest_one(passed)
            count, passed = count + 1, passed & (passed - 1)
    if count > k:
        _keep_nearest(distances, candidates, count, k, cells.stride, work)
    out.counts[cell] = kept = min(count, k)
    for slot in range(kept):
        place = work.places[slot]
        out.entries[cell, slot], out.distances[cell, slot] = place, distances[place]


@inline
def _gather(row: np.ndarray, candidates: np.ndarray, cells: Cells, cell: int, out: np.ndarray) -> int:
    """Put the candidates' distances side by side, padded with NaN, and return the padded length."""
    excluded = cells.excluded[cell]
    saved = row[excluded]
    if excluded >= 0:
        row[excluded] = cells.excluded_distance
    for place in range(len(candidates)):
        out[place] = row[candidates[place]]
    if excluded >= 0:
        row[excluded] = saved
    return pad_run(out, len(candidates))


@inline
def _threshold(distances: np.ndarray, k: int, limit: float) -> float:
    """Return a value that the k nearest pass and, as a rule, no others.

    Counting is vector work without branches, so a few counts cost far less than a heap.
    """
    if _count_within(distances, limit) <= k:
        return limit
    top = limit if limit < np.inf else _largest_of_first(distances, k)
    # Bisecting whole steps, and not floats, lets the compiler choose a half without a branch.
    low, high, step = 0, _STEPS, top / _STEPS
    while high - low > 1:
        middle = (low + high) >> 1
        within = _count_within(distances, middle * step)
        if within == k:
            return middle * step
        low, high = (low if within > k else middle), (middle if within > k else high)
    return top if high == _STEPS else high * step


@inline
def _largest_of_first(distances: np.ndarray, k: int) -> float:
    """Return the largest of the first k defined distances, which at least k therefore pass."""
    largest, seen, place = 0.0, 0, np.uint64(0)
    while seen < k:
        distance = distances[place]
        largest = distance if distance > largest else largest
        seen, place = seen + (distance == distance), place + np.uint64(1)
    return largest


@inline
def _count_within(distances: np.ndarray, threshold: float) -> int:
    count = 0
    for start in range(0, len(distances), RUN):
        count += _count_passed(distances, start, threshold)
    return count


@traced
def _passed(distances: Memory, start: Lanes, threshold: Lanes) -> Lanes:
    """Return a bit for each of 64 distances, set if it is within the threshold."""
    lanes = distances.load(start, RUN)
    return (lanes <= lanes.like(threshold)).bits()


@traced
def _count_passed(distances: Memory, start: Lanes, threshold: Lanes) -> Lanes:
    return count_ones(_passed(distances, start, threshold))


@inline
def _keep_nearest(
    distances: np.ndarray, rows: np.ndarray, count: int, k: int, stride: int, work: Workspace
) -> None:
    """Move the k nearest of the first `count` places to the front, in the same order."""
    places, keys, ties = work.places, work.keys[:count], work.ties[:count]
    for slot in range(count):
        keys[slot], ties[slot] = distances[places[slot]], _tie_at(rows, places[slot], stride)
    quickselect(keys, ties, k - 1)
    last, last_tie, n_kept = keys[k - 1], ties[k - 1], 0
    for slot in range(count):
        place = places[n_kept] = places[slot]
        distance = distances[place]
        n_kept += (distance < last) | (distance == last) & (_tie_at(rows, place, stride) <= last_tie)


@inline
def _tie_at(rows: np.ndarray, place: int, stride: int) -> int:
    """Return what decides a tie: the scramble of the row at this place, or without a stride the place."""
    return _tie_key(rows[place], stride) if stride else place
