"""Rank items with the bits of `votes.py`, where a few voters have most of the votes.

Those voters' rows are held densely, so that rough float32 scores of all items come a vector at a time. Only the
items that are within the rounding error of the best then get exact sums, from the short list of their own voters.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd import cpu
from ..simd.lanes import Lanes, constant, larger, lowest_one, mul_add
from ..simd.tracing import traced
from .best import LIKED, Accumulator, Catalog, floor_of, keep_best, n_votes_of, reaching
from .runs import RUN, pad_run
from .votes import GROUP, Ranking, prefetch_votes

_LANES, _VECTORS = cpu.VECTOR_BYTES // 4, 8
TILE = _LANES * _VECTORS
"""The items whose rough sums stay in registers."""
UNSETTLED = -2
# With a person's weights in this range, float32 neither overflows nor loses more than the bound allows.
LEAST, MOST = 1e-15, 1e15
# Where far more items than are wanted pass the screen, as in a tie, the plain way is quicker.
_SPARE_CANDIDATES = 256


class Table(NamedTuple):
    """The votes of the voters that have most, with 0 for none."""

    rows: np.ndarray  # int32 (voters,): each voter's row here, or -1
    tiles: np.ndarray  # float32 (tiles, rows, TILE)
    error: float  # The most that a rough score is off, if no weight passes 1
    trend: np.ndarray  # float32 (2, items or 0): the factors and the bonuses
    bonus_error: float


class Workspace(NamedTuple):
    """Scratch for a group of people, who read each tile in turn while it is in cache."""

    rough: np.ndarray  # float32 (people, tiles × TILE)
    tops: np.ndarray  # float64, as long as a row of those and a RUN
    rows: np.ndarray  # int32 (people, rows + 1): how many of the table's rows each has, and then which
    weights: np.ndarray  # float32, along those
    spread: np.ndarray  # float64 (voters,): one person's weights. It starts and ends as NaN.


@kernel
def screen_items(
    voters: Entries,
    votes: Entries,
    by_item: Entries,
    table: Table,
    excluded: Entries,
    catalog: Catalog,
    trend: np.ndarray,
    people: tuple[int, int],
    accumulator: Accumulator,
    out: Ranking,
    work: Workspace,
) -> None:
    """Do as `rank_items`, but give some people the first item UNSETTLED. Each person's voters must rise."""
    for top in range(people[0], people[1], len(work.rough)):
        count = min(len(work.rough), people[1] - top)
        _add_table(voters, table, top, count, work)
        for person in range(top, top + count):
            rough, items, scores = work.rough[person - top], out.items[person], out.scores[person]
            largest = _add_others(voters, votes, table, person, rough)
            _hide(rough, excluded, person, catalog)
            tops = work.tops[: _find_tops(rough, table.trend, work.tops)]
            floor, slack = floor_of(tops, len(items)), largest * table.error + table.bonus_error
            n_touched = _touch_from(rough, tops, floor - 2 * slack, accumulator.touched)
            if not (
                LEAST < largest < MOST and floor > -np.inf and n_touched < 2 * len(items) + _SPARE_CANDIDATES
            ):
                items[0] = UNSETTLED
                continue
            _spread(voters, person, work.spread, True)
            for item in accumulator.touched[:n_touched]:
                accumulator.sums[item, 0], accumulator.sums[item, 1] = _exact(by_item, item, work.spread)
            _spread(voters, person, work.spread, False)
            keep_best(accumulator, n_touched, catalog, trend, items, scores)
            for slot in range(len(items)):
                out.n_votes[person, slot] = n_votes_of(accumulator.sums, items[slot])
            for item in accumulator.touched[:n_touched]:
                accumulator.sums[item, 0] = accumulator.sums[item, 1] = 0.0
            # An item that dislikes alone had raised is now at 0, and may have made room for one that did not pass.
            if not scores[-1] >= floor - slack:
                items[0] = UNSETTLED


@kernel
def strongest_by_item(
    voters: Entries,
    by_item: Entries,
    people: tuple[int, int],
    items: np.ndarray,
    spread: np.ndarray,
    out: np.ndarray,
) -> None:
    """Do as `strongest_voters`, from each listed item's own voters."""
    for person in range(people[0], people[1]):
        _spread(voters, person, spread, True)
        for slot in range(items.shape[1]):
            item, strongest, most = items[person, slot], -1, 0.0
            for entry in range(by_item.starts[max(item, 0)], by_item.starts[item + 1]):
                weight = spread[by_item.columns[entry]]
                if (weight > 0) & (weight * by_item.values[entry] > most):
                    strongest, most = int(by_item.columns[entry]), weight * by_item.values[entry]
            out[person, slot] = strongest
        _spread(voters, person, spread, False)


@inline
def _spread(voters: Entries, person: int, spread: np.ndarray, shows: bool) -> None:
    for choice in range(voters.starts[person], voters.starts[person + 1]):
        spread[voters.columns[choice]] = voters.values[choice] if shows else np.nan


@inline
def _exact(by_item: Entries, item: int, spread: np.ndarray) -> tuple[float, float]:
    """Return the sum and the count of an item's votes, as an `Accumulator` holds them."""
    total = count = 0.0
    for entry in range(np.uint64(by_item.starts[item]), np.uint64(by_item.starts[item + 1])):
        weight = spread[by_item.columns[entry]]
        if not np.isnan(weight):
            total += weight * by_item.values[entry]
            count += 1 + LIKED * (weight > 0)
    return total, count


@inline
def _add_table(voters: Entries, table: Table, top: int, count: int, work: Workspace) -> None:
    """Start the rough sums of a group of people with the votes that are in the table."""
    for member in range(count):
        n_rows = 0
        for choice in range(voters.starts[top + member], voters.starts[top + member + 1]):
            row = table.rows[voters.columns[choice]]
            if row >= 0:
                n_rows += 1
                work.rows[member, n_rows], work.weights[member, n_rows] = row, voters.values[choice]
        work.rows[member, 0] = n_rows
    for tile in range(len(table.tiles)):
        for member in range(count):
            rows, weights = work.rows[member], work.weights[member]
            sums = _no_sums()
            for place in range(1, rows[0] + 1):
                sums = _add_row(sums, table.tiles[tile], rows, weights, place)
            _store_sums(work.rough[member], tile, sums)


@traced
def _no_sums() -> list:
    return [constant(0, np.float32, _LANES)] * _VECTORS


@traced
def _add_row(sums: tuple, tile: Any, rows: Any, weights: Any, place: Lanes) -> list:
    row, weight = tile.starting_at(rows.load(place).to(np.int64) * TILE), weights.load(place)
    return [mul_add(weight, row.load(each * _LANES, _LANES), total) for each, total in enumerate(sums)]


@traced
def _store_sums(rough: Any, tile: Lanes, sums: tuple) -> None:
    for each, total in enumerate(sums):
        rough.store(tile * TILE + each * _LANES, total)


@inline
def _add_others(voters: Entries, votes: Entries, table: Table, person: int, rough: np.ndarray) -> float:
    """Add the votes that the table lacks. Return the size of the person's largest weight."""
    largest = 0.0
    for choice in range(voters.starts[person], voters.starts[person + 1]):
        prefetch_votes(voters, votes, choice)
        voter, weight = voters.columns[choice], np.float32(voters.values[choice])
        largest = max(largest, abs(voters.values[choice]))
        if table.rows[voter] < 0:
            first, last = votes.starts[voter], votes.starts[voter + 1]
            while first + GROUP <= last:
                _add_group(rough, votes, first, weight)
                first += GROUP
            for entry in range(np.uint64(first), np.uint64(last)):
                rough[votes.columns[entry]] += weight * np.float32(votes.values[entry])
    return largest


@traced
def _add_group(rough: Any, votes: Any, entry: Lanes, weight: Lanes) -> None:
    items = [votes.columns.load(entry + each).to(np.int64) for each in range(GROUP)]
    values = [votes.values.load(entry + each).to(np.float32) for each in range(GROUP)]
    sums = [mul_add(weight, value, rough.load(item)) for item, value in zip(items, values, strict=True)]
    for item, total in zip(items, sums, strict=True):
        rough.store(item, total)


@inline
def _hide(rough: np.ndarray, excluded: Entries, person: int, catalog: Catalog) -> None:
    """Give NaN to the items that are not to be listed, and to the padding."""
    n_items = len(catalog.popularity_rank)
    for item in range(n_items if catalog.is_whole else 0, len(rough)):
        if item >= n_items or catalog.popularity_rank[item] < 0:
            rough[item] = np.nan
    for entry in range(excluded.starts[person], excluded.starts[person + 1]):
        rough[excluded.columns[entry]] = np.nan


@inline
def _find_tops(rough: np.ndarray, trend: np.ndarray, tops: np.ndarray) -> int:
    """Turn the sums into scores, and note the highest in each lane of each tile. Return how many, with padding."""
    for item in range(trend.shape[1]):
        rough[item] = rough[item] * trend[0, item] + trend[1, item]
    for tile in range(len(rough) // TILE):
        _store_tops(rough, tile, tops)
    return pad_run(tops, len(rough) // _VECTORS)


@traced
def _store_tops(rough: Any, tile: Lanes, tops: Any) -> None:
    highest = constant(-np.inf, np.float32, _LANES)
    for each in range(_VECTORS):
        highest = larger(rough.load(tile * TILE + each * _LANES, _LANES), highest)
    tops.store(tile * _LANES, highest)


@inline
def _touch_from(rough: np.ndarray, tops: np.ndarray, least: float, touched: np.ndarray) -> int:
    n_touched = 0
    for start in range(0, len(tops), RUN):
        passed = reaching(tops, start, least)
        while passed:
            place, passed = start + lowest_one(passed), passed & (passed - 1)
            first = place // _LANES * TILE + place % _LANES
            for item in range(first, min(first + TILE, len(rough)), _LANES):
                touched[n_touched] = item
                n_touched += rough[item] >= least
    return n_touched
