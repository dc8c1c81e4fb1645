"""The prefix engine: sparse cosine and Jaccard that leave out a query's commonest columns.

A query walks the postings of its rare columns first, and adds up each row's share of the similarity. The columns
that are left can add at most the query's own norm there. Once that is less than the query wants, no row that has not
turned up can be kept, and those that have are measured exactly if they could still get there. This is prefix
filtering (Bayardo, Ma and Srikant, "Scaling up all pairs similarity search", 2007).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import inline, kernel
from ..simd.lanes import Lanes, constant, larger, smaller, where
from ..simd.tracing import traced
from ..summing import Shared
from .arguments import KernelArgs, step, with_vector_side
from .entries import span
from .offering import any_in_reach, offer

N_BINS = 128
_POSTINGS_PER_ROW = 20
"""Measuring a row exactly costs as much as walking so many postings."""


class Prefixes(NamedTuple):
    """The rows, and their postings with values whose products with a normalised query bound the similarity."""

    rows: Entries
    postings: Entries
    is_squared: Any
    """Whether a query is normalised by its Euclidean length, as for a cosine, or else by its count."""
    k: Any
    """0 for a radius."""


class PrefixWorkspace(NamedTuple):
    scores: Any
    """Shape (rows,): each row's similarity so far. 0 between queries, and −inf once it has been measured."""
    listed: Any
    """The rows that have turned up and may yet be kept. A query gives up before it overflows."""
    spread: Any
    """Shape (columns, 2): the query's values, and 1 where it has one. All 0 between queries."""
    weights: Any
    """Shape (2, longest query): each entry's normalised value, and the cost of its postings for what they tell."""
    bins: Any
    """A histogram of the scores from 0 to 1."""
    work: Any
    """How many postings were walked, and how many rows and entries measured."""
    unsettled: Any
    """By query: whether it gave up, or wants rows that share nothing with it."""


@kernel
def filter_prefixes(
    args: KernelArgs, queries: Entries, prefixes: Prefixes, workspace: PrefixWorkspace
) -> None:
    """Offer each query of the task all rows that it can want, or mark it as unsettled."""
    one_way, worst, scores = with_vector_side(args, args.vector), args.reducer.limits.worst, workspace.scores
    for query in range(args.task.top, args.task.bottom):
        first, stop = span(queries, query)
        left_over = _spread(queries, first, stop, prefixes, workspace)
        slack, n_listed, next_look, n_columns = 1e-5 + 3e-7 * (stop - first), 0, 2 * prefixes.k, stop - first
        while True:
            place = _cheapest(workspace.weights[1], n_columns)
            start, end = span(prefixes.postings, queries.columns[first + place]) if place >= 0 else (0, 0)
            # The least score so far from which a row can still get as far as the query wants.
            rest = math.sqrt(max(left_over, 0.0)) if prefixes.is_squared else left_over
            needed, least = 1 - worst[query] - rest - slack, math.inf
            if needed > 0:
                n_listed = _drop_below(workspace, n_listed, needed)
                if place < 0 or n_listed * _POSTINGS_PER_ROW < end - start + n_listed:
                    least = needed
            elif place < 0 or n_listed + end - start > workspace.listed.size:
                least = -2.0 if place < 0 else math.inf
                workspace.unsettled[query] = True
            elif prefixes.k and n_listed >= next_look:
                # The best so far are measured early, as they tighten what the query wants.
                least, next_look = _high_score(workspace, n_listed, prefixes.k), 3 * n_listed
            for slot in range(n_listed if least < math.inf else 0):
                row: Any = np.int64(workspace.listed[slot])
                if scores[row] >= least:
                    scores[row] = -math.inf
                    sums, overlap = _measure(args, prefixes.rows, row, workspace)
                    if any_in_reach(one_way, query, row, sums, overlap):
                        offer(one_way, None, query, row, sums, overlap)
            if workspace.unsettled[query] or 0 < needed == least:
                workspace.unsettled[query] &= place >= 0 or 1 - worst[query] - rest - slack <= 0
                break
            weight, workspace.weights[1, place] = workspace.weights[0, place], math.inf
            if 1 - worst[query] - rest - slack > 0:
                _walk_known(prefixes.postings, start, end, weight, workspace)
            else:
                n_listed = _walk(prefixes.postings, start, end, weight, workspace, n_listed)
            left_over -= weight * weight if prefixes.is_squared else weight
        for slot in range(n_listed):
            scores[workspace.listed[slot]] = 0
        for entry in range(first, stop):
            workspace.spread[queries.columns[entry], 0] = workspace.spread[queries.columns[entry], 1] = 0


@inline
def _spread(queries: Entries, first: int, stop: int, prefixes: Prefixes, workspace: PrefixWorkspace) -> float:
    """Spread a query out and normalise it. Return its whole norm, or a little more."""
    total = 0.0
    for entry in range(first, stop):
        value = np.float64(queries.values[entry])
        total += value * value if prefixes.is_squared else value != 0
    scale = 1 / math.sqrt(total) if prefixes.is_squared else 1 / total
    for entry in range(first, stop):
        column, value = queries.columns[entry], queries.values[entry]
        workspace.spread[column, 0], workspace.spread[column, 1] = value, 1
        start, end = span(prefixes.postings, column)
        weight = value * scale if prefixes.is_squared else scale
        workspace.weights[0, entry - first] = weight
        workspace.weights[1, entry - first] = (
            (end - start + 1) / (weight * weight) if value != 0 else math.inf
        )
    return 1 + 1e-15 * (stop - first)


@inline
def _cheapest(costs: np.ndarray, count: int) -> int:
    cheapest, least = -1, math.inf
    for place in range(count):
        cheapest, least = (place, costs[place]) if costs[place] < least else (cheapest, least)
    return cheapest


@inline
def _walk(
    postings: Entries, start: int, end: int, weight: float, workspace: PrefixWorkspace, n_listed: int
) -> int:
    """Add one column to the scores. A row whose score is back at 0 is listed again, which does no harm."""
    workspace.work[0] += end - start
    factor, count = np.float32(weight), np.uint64(n_listed)
    for entry in range(np.uint64(start), np.uint64(end)):
        row = np.uint32(postings.columns[entry])
        score, workspace.listed[count] = workspace.scores[row], row
        workspace.scores[row] = score + factor * postings.values[entry]
        count += np.uint64(score == 0)
    return np.int64(count)  # type: ignore[return-value]


@inline
def _walk_known(postings: Entries, start: int, end: int, weight: float, workspace: PrefixWorkspace) -> None:
    """Add one column to the scores of the listed rows alone."""
    workspace.work[0] += (end - start) // 2
    factor = np.float32(weight)
    for entry in range(np.uint64(start), np.uint64(end)):
        _add_if_listed(workspace.scores, np.uint32(postings.columns[entry]), factor * postings.values[entry])


@traced
def _add_if_listed(scores: Any, row: Lanes, term: Lanes) -> None:
    # In two lanes: LLVM would make a branch of a scalar choice, which cannot be predicted.
    score = scores.load(row.to(np.int64)).repeated(2)
    scores.store(row.to(np.int64), where(score == 0, 0, score + term).lane(0))


@inline
def _drop_below(workspace: PrefixWorkspace, n_listed: int, needed: float) -> int:
    """Keep the listed rows whose scores reach `needed`, and return how many they are."""
    workspace.work[0] += n_listed // 2
    n_kept, least = np.uint64(0), np.float32(needed)
    for slot in range(np.uint64(n_listed)):
        row = workspace.listed[slot]
        is_kept = workspace.scores[row] >= least
        workspace.scores.view(np.int32)[row] &= -np.int32(is_kept)
        workspace.listed[n_kept] = row
        n_kept += np.uint64(is_kept)
    return np.int64(n_kept)  # type: ignore[return-value]


@inline
def _high_score(workspace: PrefixWorkspace, n_listed: int, k: int) -> float:
    """Return a score that somewhat more than k unmeasured rows reach, judging by a sample."""
    bins, stride = workspace.bins, 1 + min(n_listed // 256, k // 3)
    for place in range(bins.size):
        bins[place] = 0
    for slot in range(0, n_listed, stride):
        bins[_bin_of(workspace.scores[workspace.listed[slot]])] += stride
    least, n_above = math.inf, 0
    for place in range(N_BINS, 0, -1):
        if n_above < k and n_above + bins[place] <= 8 * k:
            least = (place - 1) / N_BINS
        n_above += bins[place]
    return least


@traced
def _bin_of(score: Lanes) -> Lanes:
    """Bin 0 holds the rows that are measured, or have a negative score."""
    return smaller(larger(score * N_BINS + 1, 0), N_BINS).to(np.int32).to(np.int64)


@inline
def _measure(args: KernelArgs, rows: Entries, row: int, workspace: PrefixWorkspace) -> tuple:
    """Return one pair's sums and overlap, added in the order of the columns as every engine adds them."""
    (start, stop), (sums, overlap) = span(rows, row), _no_sums(workspace)
    workspace.work[1] += 1
    workspace.work[2] += stop - start
    for entry in range(start, stop):
        sums, overlap = _step_entry(args, rows, entry, workspace, sums, overlap)
    return sums, overlap


_no_sums = traced(
    lambda workspace: ((constant(0, workspace.spread.dtype),), constant(0, workspace.spread.dtype))
)


@traced
def _step_entry(
    args: KernelArgs, rows: Entries, entry: Lanes, workspace: PrefixWorkspace, sums: tuple, overlap: Lanes
) -> tuple:
    column = rows.columns.load(entry).to(np.int64)
    x, is_present = (workspace.spread.load(2 * column + field) for field in (0, 1))
    return step(args, sums, x, rows.values.load(entry), Shared(), column), overlap + is_present
