"""A fitted recommender: from some people's ratings to the table of their lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import entries_of, joined, take_rows, transposed
from ..data.table import Table
from ..donors.weighting import similarities, similarity_scale
from ..kernels.compressed import Entries
from ..kernels.scoring.weights import SimilarityScale
from ..metrics import Options
from ..ratings.feedback import Feedback
from ..ratings.ratings import Ratings
from ..runtime import check_count, check_flag, spans, tuning
from ..search import Index, Neighbors
from ..spelling import option
from .filters import Filters, positions_of, resolve
from .history import History, People
from .links import ItemLinks, positive_rows
from .people import new_people, recent_events
from .popularity import Popularity
from .ranking import Ranker
from .recency import age_divisors, time_order, trend_of
from .regression import balanced
from .similar import FindAll, neighbor_blocks


class Request(NamedTuple):
    """What each person's list is to hold."""

    n: int
    filters: Filters
    include_seen: bool
    because: bool


class Reading(NamedTuple):
    """How a model reads values."""

    meaning: Feedback
    unit: float
    """Likings are divided by this, and scores multiplied. It makes clicks whole numbers, which search fastest."""
    in_basket: float
    """The value of an item that is named without one."""

    @staticmethod
    def of(meaning: Feedback, in_basket: float, options: Options) -> "Reading":
        return Reading(meaning, meaning.unit if options.definition.is_unitless else 1.0, in_basket)

    def likings(self, rated: Compressed) -> Compressed:
        return self.meaning.likings(rated, in_units=self.unit != 1)


def history_and_popularity(
    ratings: Ratings, times: np.ndarray | None, meaning: Feedback, n_threads: int = 1
) -> tuple[History, Popularity]:
    """Return the parts of a model that follow from its ratings without a search."""
    if times is None:
        return History.of(ratings), Popularity.of(ratings.rows, None, n_threads)
    n_later, double_ages = time_order(ratings.rows, times, n_threads)
    trend = trend_of(meaning.likings(ratings.rows), n_later)
    return History.of(ratings, times, double_ages), Popularity.of(ratings.rows, trend, n_threads)


@dataclass(eq=False)
class Lists:
    """The fitted state of a `Recommender`. With `links` the user's own items vote, and without them similar users."""

    history: History
    popularity: Popularity
    reading: Reading
    links: ItemLinks | None
    is_learned: bool
    options: Options
    k: int

    def __post_init__(self) -> None:
        votes = self.compared if self.links is None else self.links.weights
        self.ranker = Ranker(votes, self.popularity, self.reading.unit, voters_rise=self.links is not None)
        if self.links is None:
            self.user_scale: SimilarityScale = similarity_scale(self.index, votes)

    @cached_property
    def index(self) -> Index:
        """The users, or else the items. Of the items, only `explain` needs an index."""
        return Index.over(self.compared, self.options, reused=True)

    @cached_property
    def compared(self) -> Compressed:
        """The rows of the index."""
        likings = self.reading.likings(self.history.ratings.rows)
        if self.links is None:
            return likings
        return transposed(
            balanced(likings) if self.is_learned and self.options.definition.is_normalized else likings
        )

    def request(
        self,
        users: np.ndarray,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool = False,
        because: bool = False,
    ) -> Request:
        """Check the options of a call that serves these users."""
        if check_flag(because, "because") and self.links is None:
            raise ValueError(
                f"{option('because')} names one of the user's own items, so it needs {option('by', 'item')}; "
                f"with {option('by', 'user')} the votes come from other users"
            )
        n, filters = (
            check_count(n, "n"),
            resolve(self.history, self.ranker.catalog, users, candidates, exclude),
        )
        return Request(n, filters, check_flag(include_seen, "include_seen"), bool(because))

    def new_people(self, people: Any) -> tuple[np.ndarray, People]:
        history = self.history
        return new_people(
            people, history.items, history.dtype, self.reading.in_basket, history.times is not None
        )

    def with_recent(self, person: People, recent: Any) -> People:
        if recent is None:
            return person
        history, adds = self.history, self.reading.meaning.kind == "counts"
        events = recent_events(recent, history.items, history.dtype, self.reading.in_basket, adds)
        return person.followed_by(events, adds, history.times is not None)

    def people_per_block(self, n: int, block_rows: int) -> int:
        n_users, n_items = self.history.rows.shape
        n_neighbors = min(self.k, n_users) if self.links is None else 1
        return min(block_rows // min(n, n_items), tuning.ROWS_PER_BLOCK // n_neighbors)

    def blocks(
        self, request: Request, size: int, keys: Table, find_all: FindAll | None = None
    ) -> Iterator[Table]:
        """Yield the lists of `size` fitted users at a time."""
        labels, users = keys.columns.values()
        blocks: Iterator[tuple[slice, Neighbors | None]] = ((span, None) for span in spans(len(users), size))
        if self.links is None:
            blocks = neighbor_blocks(self.index, self.compared, users, self.k, size, find_all)
        for span, neighbors in blocks:
            yield self._table(labels[span], self.history.people(users[span]), neighbors, request)

    def table(
        self, labels: np.ndarray, people: People, request: Request, own: np.ndarray | None = None
    ) -> Table:
        """Return the lists of any people. `own` has their positions among the fitted users, if they have any."""
        neighbors = self.nearest_users(people, own) if self.links is None else None
        return self._table(labels, people, neighbors, request)

    def similar_items(self, labels: np.ndarray, n: int, allowed: np.ndarray | None) -> Table:
        if self.links is None:
            raise ValueError(
                f"a model with {option('by', 'user')} has compared no items; fit one with {option('by', 'item')}, "
                "or use fastknn.similar_items"
            )
        known = self.history.items
        items = positions_of(labels, known)
        return self.links.similar.lists(known.labels, items[items >= 0], n, allowed)

    def nearest_users(self, people: People, own: np.ndarray | None) -> Neighbors:
        k = min(self.k, len(self.compared))
        return self.index.kneighbors(self.reading.likings(people.rated), k=k, exclude=own)

    def _voters(self, people: People, neighbors: Neighbors | None) -> Entries:
        if neighbors is not None:
            weights = similarities(neighbors.distances, neighbors.overlap, self.user_scale)
            return entries_of(positive_rows(weights, neighbors.indices, len(self.compared)))
        rated, (meaning, unit, _) = people.rated, self.reading
        weights = meaning.liking_of(rated.values, unit != 1).astype(np.float64, copy=False)
        if people.double_ages is not None:
            weights = weights / age_divisors(people.double_ages)
        return Entries(rated.starts, rated.columns.view(np.uint32), weights)

    def _table(
        self, labels: np.ndarray, people: People, neighbors: Neighbors | None, request: Request
    ) -> Table:
        voters, (catalog, only, never) = self._voters(people, neighbors), request.filters
        excluded = take_rows(people.rated, np.full(len(labels), -1)) if request.include_seen else people.rated
        if never is not None:
            excluded = joined(excluded, take_rows(never.items, never.rows(labels)))
        candidates = None if only is None else (only.rows(labels), only.items)
        best = self.ranker.best(voters, excluded, request.n, catalog, candidates, self.options.n_jobs)
        items = self.history.items.labels
        found, users, ranks = _filled_slots(best.items, labels)
        columns = {
            "user": users,
            "rank": ranks,
            "item": items.take(best.items[found]),
            "score": best.scores[found] * self.reading.unit,
            "n_neighbors": best.n_votes[found],
        }
        if request.because:
            reasons = self.ranker.strongest(voters, best.items, self.options.n_jobs)[found]
            columns["because"] = np.where(reasons >= 0, items[reasons], np.array(None))
        return Table.unchecked(columns)


def _filled_slots(items: np.ndarray, labels: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return an index of the filled slots of some people's lists, and each one's person and rank."""
    if len(labels) == 1 and items.item(-1) >= 0:
        return (
            0,
            labels.repeat(items.size),
            np.arange(1, items.size + 1),
        )  # The usual request, without a mask.
    found = items >= 0
    rows, slots = found.nonzero()
    return found, labels[rows], slots + 1
