"""Turn weighted votes into each person's best items, on threads."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ..data import Compressed
from ..kernels.compressed import Entries
from ..kernels.jit import specialized
from ..kernels.scoring.best import Accumulator, Catalog
from ..kernels.scoring.runs import RUN
from ..kernels.scoring.screen import UNSETTLED, Workspace, screen_items, strongest_by_item
from ..kernels.scoring.votes import DenseVoter, Ranking, rank_items, strongest_voters
from ..runtime import run_tasks, spans, thread_count, tuning, with_scratch
from .popularity import Popularity
from .screening import Screen

_NO_DENSE_VOTER = DenseVoter(-1, np.zeros(0), np.zeros((2, 0), np.int32))


class Ranker:
    """Ranks items by ``voters @ votes``, for any people. It may be used from many threads at once.

    Parameters
    ----------
    votes : Compressed of shape (voters, items)
    popularity : Popularity
    unit : float
        What the scores will be multiplied by.
    voters_rise : bool
        Whether each person's voters will come in rising order, which opens quicker ways for many people.
    """

    def __init__(
        self, votes: Compressed, popularity: Popularity, unit: float = 1.0, voters_rise: bool = False
    ) -> None:
        self._arguments = votes, popularity, unit, voters_rise
        self.catalog, self._votes, trend = popularity.catalog(), _entries(votes), popularity.trend
        self._trend = np.zeros((0, 2))
        if trend is not None:
            self._trend = np.column_stack([trend.factors, trend.weight / unit * trend.recent_popularity])
        self.dense_voter = _dense_voter(votes, self.catalog, 1 if trend is None else trend.factors)
        # Workspaces as long as the catalogue are kept between calls: making one costs more than one person's list.
        self._accumulators: list[Accumulator] = []
        self._slots: list[np.ndarray] = []
        self._spreads: list[np.ndarray] = []
        self._screen_workspaces: list[Workspace] = []
        self._voters_rise = voters_rise
        self._rank_items: Callable | None = None

    def __reduce__(self) -> tuple:
        return Ranker, self._arguments

    def best(
        self,
        voters: Entries,
        excluded: Compressed,
        n: int,
        catalog: Catalog,
        candidates: tuple[np.ndarray, Compressed] | None = None,
        n_jobs: int | None = None,
    ) -> Ranking:
        """Return each person's n best items of a catalogue, apart from those in their row of `excluded`.

        `voters` has uint32 columns and float64 values. `candidates` holds each person's row, or -1, in a matrix
        of the only items for them.
        """
        shape = excluded.shape[0], max(1, min(n, len(catalog.by_popularity)))
        out = Ranking(np.empty(shape, np.int32), np.empty(shape), np.empty(shape, np.int64))
        own = Entries(excluded.starts, excluded.columns.view(np.uint32))

        def rank(catalog: Catalog, people: tuple[int, int], accumulator: Accumulator) -> None:
            arguments = (
                voters,
                self._votes,
                self.dense_voter,
                own,
                catalog,
                self._trend,
                people,
                accumulator,
                out,
            )
            # Only the types of the votes vary, and those are fixed for a model.
            self._rank_items = self._rank_items or specialized(rank_items, *arguments)
            self._rank_items(*arguments)

        def work(span: slice, accumulator: Accumulator) -> None:
            if candidates is None:
                rank(catalog, (span.start, span.stop), accumulator)
                return
            (rows, allowed), ranks = candidates, np.full_like(catalog.popularity_rank, -1)
            for person, row in enumerate(rows[span].tolist(), span.start):
                items = allowed.columns[allowed.starts[row] : allowed.starts[row + 1]]
                narrow = catalog if row < 0 else narrowed(catalog, items, ranks)
                rank(narrow, (person, person + 1), accumulator)
                ranks[items] = -1

        def screened(span: slice, accumulator: Accumulator) -> None:
            screen, people = self._screen, (span.start, span.stop)
            votes = self._votes, _entries(screen.by_item), screen.table
            run = partial(screen_items, voters, *votes, own, catalog, self._trend, people, accumulator, out)
            with_scratch(self._screen_workspaces, screen.new_workspace, run)
            for person in (span.start + np.flatnonzero(out.items[span, 0] == UNSETTLED)).tolist():
                rank(catalog, (person, person + 1), accumulator)

        chosen = work
        if candidates is None and self._are_many(shape[0]) and self._screen.pays_for_lists(voters, shape[1]):
            chosen = screened
            # Compiles here, where Ctrl-C can reach it, and makes the forms that the threads share.
            with_scratch(self._accumulators, self._new_accumulator, partial(screened, slice(0, 0)))
        _for_people(chosen, shape[0], self._accumulators, self._new_accumulator, n_jobs)
        return out

    def strongest(self, voters: Entries, items: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """Return the voter that adds most to the score of each listed item, or -1 if none adds anything."""
        out = np.empty(items.shape, np.int32), np.empty(items.shape)
        if self._are_many(len(items)) and self._screen.pays_for_reasons(voters, items.size):
            by_item = _entries(self._screen.by_item)

            def look_up(span: slice, spread: np.ndarray) -> None:
                strongest_by_item(voters, by_item, (span.start, span.stop), items, spread, out[0])

            _for_people(look_up, len(items), self._spreads, self._screen.new_spread, n_jobs)
            return out[0]
        find = partial(strongest_voters, voters, self._votes, self.dense_voter)
        new_slots = partial(np.full, len(self.catalog.popularity_rank), -1, np.int32)

        def work(span: slice, slots: np.ndarray) -> None:
            find((span.start, span.stop), items, slots, out)

        _for_people(work, len(items), self._slots, new_slots, n_jobs)
        return out[0]

    def _are_many(self, n_people: int) -> bool:
        return self._voters_rise and n_people >= tuning.FEWEST_SCREENED_PEOPLE

    @cached_property
    def _screen(self) -> Screen:
        votes = self._arguments[0]
        walked = np.where(np.arange(len(votes)) == self.dense_voter.row, 0, votes.lengths())
        return Screen(votes, walked, self._trend)

    def _new_accumulator(self) -> Accumulator:
        n_items = len(self.catalog.popularity_rank)
        return Accumulator(np.zeros((n_items, 2)), np.empty(n_items + 1, np.int32), np.empty(n_items + RUN))


def most_popular(order: np.ndarray, excluded: Compressed, n: int) -> np.ndarray:
    """Return the first n items of an order that are not in each person's row of `excluded`, or -1."""
    no_votes = Compressed(
        (1, len(order)), np.zeros(0, np.float32), np.zeros(2, np.int64), np.zeros(0, np.uint16)
    )
    no_voters = Entries(np.zeros(len(excluded) + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0))
    ranker = Ranker(no_votes, Popularity(order))
    return ranker.best(no_voters, excluded, n, ranker.catalog).items


def narrowed(catalog: Catalog, items: np.ndarray, ranks: np.ndarray) -> Catalog:
    """Return the catalogue with only some items. It fills `ranks`, which must hold -1 for every item."""
    ranks[items] = places = catalog.popularity_rank[items]
    return Catalog(ranks, items[np.argsort(places)[np.count_nonzero(places < 0) :]], is_whole=False)


def _entries(rows: Compressed) -> Entries:
    """Return rows for the kernels, with unsigned columns of 16 or 32 bits."""
    columns = rows.columns if rows.columns.dtype.kind == "u" else rows.columns.view(np.uint32)
    return Entries(rows.starts, columns, rows.values)


def _dense_voter(votes: Compressed, catalog: Catalog, factors: np.ndarray | float) -> DenseVoter:
    """Return the voter with the most votes, ready to be looked up, if it has enough to repay that."""
    lengths = votes.lengths()
    row = int(lengths.argmax())
    if lengths[row] < max(tuning.FEWEST_DENSE_VOTES, votes.shape[1] / 4):
        return _NO_DENSE_VOTER
    own, values = votes.slice(row, row + 1), np.full(votes.shape[1], np.nan)
    values[own.columns] = own.values
    # A dislike alone cannot raise a score, so under a negative weight only positive votes matter.
    losses = -np.nan_to_num(values), np.fmax(values, 0)
    orders = [np.lexsort((catalog.popularity_rank, loss * factors)) for loss in losses]
    return DenseVoter(row, values, np.array(orders, np.int32))


def _for_people(work: Callable, count: int, pool: list, new_workspace: Callable, n_jobs: int | None) -> None:
    """Call ``work(span, workspace)`` on runs of people."""
    if count <= tuning.PEOPLE_PER_TASK:
        with_scratch(pool, new_workspace, partial(work, slice(0, count)))
        return
    tasks = list(spans(count, tuning.PEOPLE_PER_TASK))
    run_tasks(
        lambda span: with_scratch(pool, new_workspace, partial(work, span)), tasks, thread_count(n_jobs)
    )
