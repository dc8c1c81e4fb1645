"""The default of `Predictor`: all of a user's items vote, by their residual covariance and their overlap.

Fitting finds the biases and turns the ratings into z-scores, in a few passes. The costly step, comparing an item
with all others, waits until a pair asks about that item, and the costliest rows are then kept for later calls.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data import Compressed
from ..data.compressed import entries_of, row_sums, spans_by_cost, transposed
from ..data.table import Table
from ..data.ties import sorted_with_order
from ..kernels.compressed import Entries
from ..kernels.scoring.item_vote import DAMPING, GAIN, RowCache, Workspace, ZScores, vote
from ..metrics import Options
from ..ratings.ratings import Ratings
from ..runtime import progress_bar, read_only, run_tasks, thread_count, tuning, with_scratch
from .centers import Biases, Center, in_row_blocks

_REGULARIZATION = 3, 4
# A user's spread is measured as if they had this many more ratings of the usual spread.
_SPREAD_PRIOR = 10
_CYCLES_PER_PRODUCT = 4


class ItemSimilarities:
    """The similarities of items, computed a row at a time from the z-scores by user and by item.

    `costs` says, for each item, how many ratings its raters have, which is the work of its row.
    """

    def __init__(self, by_user: Compressed, by_item: Compressed, costs: np.ndarray) -> None:
        self.by_user, self.by_item, self.costs = by_user, by_item, costs
        scales = ((by_item.lengths() + 1) ** -0.5).astype(np.float32)
        self._fitted = ZScores(_read_only_entries(by_user), _read_only_entries(by_item), scales)
        self._cache = _empty_cache(costs, len(by_user.values))
        self._workspaces: list[Workspace] = []

    def __reduce__(self) -> tuple:
        return ItemSimilarities, (self.by_user, self.by_item, self.costs)

    def votes(
        self, people: Compressed, users: np.ndarray, items: np.ndarray, options: Options
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's vote and number of voters. `users` are rows of `people`, which holds z-scores."""
        items, order = sorted_with_order(items)
        users, voters = users[order].astype(np.int32), _read_only_entries(people)
        votes, counts = np.empty(len(items)), np.empty(len(items), np.int64)
        n_threads = thread_count(options.n_jobs)

        def count(span: slice, work: Workspace) -> None:
            found = np.empty_like(votes[span]), np.empty_like(counts[span])
            vote(self._fitted, self._cache, voters, users[span], items[span], work, *found)
            votes[order[span]], counts[order[span]] = found

        with progress_bar(len(items), options.progress) as advance:

            def run(span: slice) -> None:
                with_scratch(self._workspaces, self._new_workspace, lambda work: count(span, work))
                advance(span.stop - span.start)

            run_tasks(run, self._tasks(people, users, items, n_threads), n_threads)
        return votes, counts

    def to_items_of(self, person: Compressed, item: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an item's similarity to each item of one person, and how many users rated both."""
        # Without the cache, the row and its sums are left in the workspace.
        no_cache = self._cache._replace(slots=np.full_like(self._cache.slots, -1))
        pair, work = (np.zeros(1, np.int32), np.array([item], np.int32)), self._new_workspace()
        vote(
            self._fitted,
            no_cache,
            _read_only_entries(person),
            *pair,
            work,
            np.empty(1),
            np.empty(1, np.int64),
        )
        return work.row[person.columns].astype(np.float64), work.sums[person.columns, 1].astype(np.int64)

    def _tasks(self, people: Compressed, users: np.ndarray, items: np.ndarray, n_threads: int) -> list[slice]:
        """Cut pairs that are sorted by item into runs of about equal work, with each item's pairs in one run."""
        if not len(items) or items[0] == items[-1]:
            return [slice(0, len(items))]
        firsts = np.flatnonzero(np.diff(items, prepend=-1))
        asked = items[firsts]
        costs = self.costs[asked] * (self._cache.is_filled[self._cache.slots[asked]] == 0)
        costs += np.add.reduceat(people.starts[users + 1] - people.starts[users], firsts)
        cycles = _CYCLES_PER_PRODUCT * costs
        runs = spans_by_cost(cycles, int(tuning.task_cycles(float(cycles.sum()), n_threads)))
        edges = np.append(firsts, len(items))
        return [slice(edges[run.start], edges[run.stop]) for run in runs]

    def _new_workspace(self) -> Workspace:
        # float32 cannot count users past 2²⁴.
        n_items, dtype = len(self.by_item), np.float32 if len(self.by_user) <= 2**24 else np.float64
        return Workspace(np.zeros((n_items, 2), dtype), np.zeros(n_items, np.float32))


@dataclass(frozen=True)
class ItemVote:
    """The vote for some people, fitted or new, whose biases and spreads are in `center`."""

    center: Center
    z_scores: Compressed
    usual_spread: float
    similarities: ItemSimilarities
    options: Options

    @staticmethod
    def fit(users: Compressed, options: Options) -> "ItemVote":
        n_threads, items = thread_count(options.n_jobs), transposed(users)
        center = Center.fit("baseline", "item", users, items, n_threads, _REGULARIZATION)
        # Measuring in the ratings' own size keeps the squares in range.
        unit, count = float(users.values.max()) - float(users.values.min()), len(users.values)
        sums, squares = _residual_sums(center, users, unit, n_threads)
        usual_spread = unit * float(np.sqrt(squares.sum() / count - (sums.sum() / count) ** 2))
        center, by_user = _standardized(
            center, users, squares * (unit / usual_spread) ** 2, usual_spread, n_threads
        )
        by_item = replace(items, values=replace(center, by="user").residuals(items, n_threads, np.float32))
        similarities = ItemSimilarities(by_user, by_item, _row_costs(users, items, n_threads))
        return ItemVote(center, by_user, usual_spread, similarities, options)

    def for_people(self, rated: Compressed) -> Self:
        n_threads = thread_count(self.options.n_jobs)
        center = self.center.for_users(rated, n_threads)
        _, squares = _residual_sums(center, rated, self.usual_spread, n_threads)
        center, z_scores = _standardized(center, rated, squares, self.usual_spread, n_threads)
        return replace(self, center=center, z_scores=z_scores)

    def shifts(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many spreads each pair lies above its base, and how many items voted."""
        return self.similarities.votes(self.z_scores, users, items, self.options)

    def explain(self, ratings: Ratings, user: int, item: int) -> Table:
        own = self.z_scores.slice(user, user + 1)
        similarities, overlap = self.similarities.to_items_of(own, item)
        weights = GAIN * similarities * np.abs(similarities) / (np.sum(similarities**2) + DAMPING)
        table = Table(
            neighbor=ratings.items[own.columns],
            distance=1 - similarities,
            overlap=overlap,
            weight=weights,
            rating=ratings.rows.slice(user, user + 1).values,
            contribution=weights * own.values * self.center.users.spreads[user],
        )[similarities != 0]
        return table[np.argsort(table.distance, kind="stable")]


def _residual_sums(center: Center, users: Compressed, unit: float, n_threads: int) -> np.ndarray:
    """Return each user's sum of residuals, and of their squares, in some unit."""
    totals = np.zeros((2, len(users)))

    def measure(span: slice, rows: Compressed) -> None:
        residuals = rows.values - center.items.offsets[rows.columns]
        residuals -= np.repeat(center.mean + center.users.offsets[span], rows.lengths())
        residuals /= unit
        totals[:, span] = row_sums(rows, residuals), row_sums(rows, residuals**2)

    in_row_blocks(measure, users, n_threads)
    return totals


def _standardized(
    center: Center, users: Compressed, squares: np.ndarray, usual_spread: float, n_threads: int
) -> tuple[Center, Compressed]:
    """Return the center with the users' spreads, and their z-scores. `squares` are in usual spreads."""
    spreads = usual_spread * np.sqrt((squares + _SPREAD_PRIOR) / (users.lengths() + _SPREAD_PRIOR))
    center = replace(center, users=Biases.of(len(users), center.users.offsets[:-1], spreads))
    return center, replace(users, values=center.residuals(users, n_threads, np.float32))


def _row_costs(users: Compressed, items: Compressed, n_threads: int) -> np.ndarray:
    lengths, costs = users.lengths(), np.zeros(len(items), np.int64)

    def add_up(span: slice, rows: Compressed) -> None:
        costs[span] = row_sums(rows, lengths[rows.columns])

    in_row_blocks(add_up, items, n_threads)
    return costs


def _empty_cache(costs: np.ndarray, n_ratings: int) -> RowCache:
    """Reserve a slot for each of the costliest rows. Only those that get filled take up memory."""
    n_items = len(costs)
    costly = np.flatnonzero(costs >= tuning.CACHED_ROW_COST_PER_ITEM * n_items)
    kept = costly[
        np.argsort(-costs[costly], kind="stable")[: tuning.row_cache_bytes(n_ratings) // (4 * n_items)]
    ]
    slots = np.full(n_items, -1, np.int32)
    slots[kept] = np.arange(len(kept))
    # A last flag, which is never set, serves the slot -1.
    return RowCache(slots, np.empty((len(kept), n_items), np.float32), np.zeros(len(kept) + 1, np.int32))


def _read_only_entries(matrix: Compressed) -> Entries:
    """With these, a model that is mapped from a file needs no other kernel."""
    return Entries(*map(read_only, entries_of(matrix)))
