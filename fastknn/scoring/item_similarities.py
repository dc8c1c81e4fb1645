"""The vote's similarities of items, which are computed when asked for and never held whole.

Each asked item takes the cheaper of the kernels' two ways. The rows of the most rated items are cached, and
intersections cost the same in any batch, so a job costs little more in many parts than in one.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import entries_of, row_totals, spans_by_cost, transposed
from ..data.ties import sorted_with_order
from ..kernels.compressed import Entries
from ..kernels.scoring.item_vote import (
    ITEMS_AT_ONCE,
    Pairs,
    RowCache,
    Workspace,
    ZScores,
    vote_by_intersections,
    vote_by_rows,
)
from ..metrics import Options
from ..runtime import offsets, progress_bar, read_only, run_tasks, thread_count, tuning, with_scratch

# The cycles to add one product to a row, to look one rater up among the marks, and to add one that is marked.
_PRODUCT_CYCLES, _LOOKUP_CYCLES, _MATCH_CYCLES = 5, 2, 50
# The cycles to fetch what one pair needs from memory, and to plan the tasks of a small call.
_PAIR_CYCLES, _PLANNING_CYCLES = 1000, 200_000

# A kernel with all but its last two arguments, and the places of the pairs that it is to answer.
_Task = tuple[Callable[[Pairs, Workspace], None], np.ndarray]


class Voters(NamedTuple):
    """Some people's z-scores, and for each person how many raters their items have in all."""

    z_scores: Compressed
    reach: np.ndarray


class ItemSimilarities:
    """The fitted z-scores by user and by item, and for each item how many ratings its raters have in all."""

    def __init__(self, by_user: Compressed, by_item: Compressed, reach: np.ndarray) -> None:
        self.by_user, self.by_item, self.reach = by_user, by_item, reach
        self._n_raters = by_item.lengths()
        scales = ((self._n_raters + 1) ** -0.5).astype(np.float32)
        # Blocks pay only where the rows of a few items share many raters, and not in a very sparse table.
        n_blocks = 1 + min(
            len(by_user.values) // tuning.RATINGS_PER_USER_BLOCK, len(by_user.values) // len(by_item) // 8
        )
        self._fitted = ZScores(
            _read_only_entries(by_user), _read_only_entries(by_item), scales, -(-len(by_user) // n_blocks)
        )
        self._cache = _empty_cache(reach, len(by_user.values))
        self._workspaces: list[Workspace] = []

    @staticmethod
    def of(by_user: Compressed, n_threads: int) -> "ItemSimilarities":
        by_item = transposed(by_user, n_threads)
        return ItemSimilarities(by_user, by_item, row_totals(by_item, n_threads, by_user.lengths()))

    def __reduce__(self) -> tuple:
        return ItemSimilarities, (self.by_user, self.by_item, self.reach)

    def voters(self, z_scores: Compressed, n_threads: int) -> Voters:
        return Voters(z_scores, row_totals(z_scores, n_threads, self._n_raters))

    def votes(
        self, voters: Voters, users: np.ndarray, items: np.ndarray, options: Options
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's vote, as a z-score, and its number of voting items. `users` are rows of `voters`."""
        votes, counts = np.empty(len(items)), np.empty(len(items), np.int64)
        n_threads = thread_count(options.n_jobs)
        with progress_bar(len(items), options.progress) as advance:

            def run(task: _Task) -> None:
                vote, places = task
                pairs = _unanswered(users[places], items[places])
                with_scratch(self._workspaces, self._new_workspace, partial(vote, pairs))
                votes[places], counts[places] = pairs.votes, pairs.counts
                advance(len(places))

            run_tasks(run, list(self._tasks(voters, users, items, n_threads)), n_threads)
        return votes, counts

    def to_items_of(self, person: Compressed, item: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an item's similarity to each item of one person, and how many users rated both."""
        # Without the cache, the row and its sums are left in the workspace.
        no_cache, work = (
            self._cache._replace(slots=np.full_like(self._cache.slots, -1)),
            self._new_workspace(),
        )
        pair = _unanswered(np.array([0]), np.array([item]))
        vote_by_rows(self._fitted, no_cache, _read_only_entries(person), pair, work)
        return work.row[person.columns].astype(np.float64), work.sums[0, person.columns, 1].astype(np.int64)

    def _tasks(self, voters: Voters, users: np.ndarray, items: np.ndarray, n_threads: int) -> Iterator[_Task]:
        """Choose each asked item's way, and cut the work into runs that keep the pairs of one row together."""
        people = _read_only_entries(voters.z_scores)
        by_rows = partial(vote_by_rows, self._fitted, self._cache, people)
        if len(items) * _PAIR_CYCLES < _PLANNING_CYCLES and self._row_cycles(items).sum() < _PLANNING_CYCLES:
            yield by_rows, np.arange(len(items))
            return
        sorted_items, order = sorted_with_order(items.astype(np.int32, copy=False))
        firsts = np.flatnonzero(np.diff(sorted_items, prepend=-1))
        asked, sizes = sorted_items[firsts], np.diff(firsts, append=len(items))
        askers, row_cycles = users[order], self._row_cycles(asked)
        lengths, reach = people.starts[1:][askers] - people.starts[askers], voters.reach[askers]
        # Adjacent pairs of one user share their look-ups.
        together = min(len(users) / (np.count_nonzero(users[1:] != users[:-1]) + 1), ITEMS_AT_ONCE)
        intersection_cycles = self._intersection_cycles(
            asked, sizes, np.add.reduceat(reach, firsts), together
        )
        has_row = (self._cache.slots[asked] >= 0) | (row_cycles <= intersection_cycles)
        row_cycles += _PAIR_CYCLES * sizes + _PRODUCT_CYCLES * np.add.reduceat(lengths, firsts)

        in_row = np.repeat(has_row, sizes)
        places, edges = order[in_row], offsets(sizes[has_row])
        for run in _runs(row_cycles[has_row], n_threads):
            yield by_rows, places[edges[run.start] : edges[run.stop]]
        # The other pairs go back into the caller's order, which often keeps those of one user together.
        places, longest = np.sort(order[~in_row]), int(lengths[~in_row].max(initial=0))
        pair_cycles = self._intersection_cycles(items[places], 1, voters.reach[users[places]], together)
        for run in _runs(_PAIR_CYCLES + pair_cycles, n_threads):
            yield partial(self._intersect, people, longest), places[run]

    def _row_cycles(self, items: np.ndarray) -> np.ndarray:
        return _PRODUCT_CYCLES * self.reach[items] * (self._cache.is_filled[self._cache.slots[items]] == 0)

    def _intersection_cycles(
        self, items: np.ndarray, n_pairs: np.ndarray | int, reach: np.ndarray, together: float
    ) -> np.ndarray:
        """Estimate the cost of so many pairs of each item, whose users have this reach in all."""
        # If tastes were independent, the item's raters would own their share of the ratings that are looked up.
        matches = reach * (self.reach[items] / len(self.by_user.values))
        return (
            _LOOKUP_CYCLES * (reach / together + 2 * n_pairs * self._n_raters[items])
            + _MATCH_CYCLES * matches
        )

    def _intersect(self, people: Entries, longest: int, pairs: Pairs, work: Workspace) -> None:
        sums = np.empty((longest, ITEMS_AT_ONCE, 2), work.sums.dtype)
        vote_by_intersections(self._fitted, people, pairs, work, sums)

    def _new_workspace(self) -> Workspace:
        n_users, n_items = self.by_user.shape
        n_rows = int(np.clip(tuning.ROWS_AT_ONCE_BYTES // (8 * n_items), 1, 64))
        # float32 cannot count users past 2²⁴.
        sums = np.zeros((n_rows, n_items, 2), np.float32 if n_users <= 2**24 else np.float64)
        return Workspace(
            sums, np.zeros((n_rows, 3), np.int64), np.zeros(n_items, np.float32), np.zeros(n_users, np.uint16)
        )


def _runs(cycles: np.ndarray, n_threads: int) -> Iterator[slice]:
    # Tasks are longer than usual, since each reads the ratings once for as many rows as it has.
    size = tuning.task_cycles(float(cycles.sum()), n_threads, tuning.LONGEST_VOTE_TASK_CYCLES)
    return spans_by_cost(cycles.astype(np.int64), int(size))


def _unanswered(users: np.ndarray, items: np.ndarray) -> Pairs:
    return Pairs(
        users.astype(np.int32), items.astype(np.int32), np.empty(len(users)), np.empty(len(users), np.int64)
    )


def _empty_cache(reach: np.ndarray, n_ratings: int) -> RowCache:
    """Reserve a slot for each of the costliest rows. Only those that get filled take up memory."""
    n_items = len(reach)
    costly = np.flatnonzero(reach >= tuning.CACHED_ROW_COST_PER_ITEM * n_items)
    kept = costly[
        np.argsort(-reach[costly], kind="stable")[: tuning.row_cache_bytes(n_ratings) // (4 * n_items)]
    ]
    slots = np.full(n_items, -1, np.int32)
    slots[kept] = np.arange(len(kept))
    # A last flag, which is never set, serves the slot -1.
    return RowCache(slots, np.empty((len(kept), n_items), np.float32), np.zeros(len(kept) + 1, np.int32))


def _read_only_entries(matrix: Compressed) -> Entries:
    """With these, a model that is mapped from a file needs no other kernel."""
    return Entries(*map(read_only, entries_of(matrix)))
