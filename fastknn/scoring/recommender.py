"""Rank the items that a user has not rated."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..data import Compressed
from ..data.compressed import joined, take_rows
from ..data.table import Table
from ..donors.weighting import similarity_scale
from ..ratings.feedback import Feedback, check_feedback
from ..ratings.labels import as_labels, is_single
from ..ratings.ratings import Ratings
from ..runtime import check_amount, check_choice, check_count, check_flag, spans, tuning
from ..search import Neighbors
from ..spelling import option
from .base import Model, likings_of
from .explanations import votes_of_items, votes_of_users
from .filters import Filters, resolve
from .job import Blocks, Job, user_keys
from .links import Fitter, learned_links, similar_links, similarity_rows
from .people import new_people
from .ranking import catalog_of, hub_of, rank, strongest
from .similar import FindAll, neighbor_blocks

DEFAULT_RIDGE = 50
DEFAULT_K = {"learned": 100, "similarity": 40}


class _Request(NamedTuple):
    """What each person's list is to hold."""

    n: int
    filters: Filters
    include_seen: bool
    because: bool


class Recommender(Model):
    """Score items by the votes of the items that a user rated, or of similar users.

    An item's score is ``Σ weight × liking``. By default the sum is over those of its k nearest items that the
    user rated, and a small ridge regression for each item learns their weights.

    Parameters
    ----------
    by : {"item", "user"}
        What is compared. Items are compared during `fit`, and users when a list is asked for.
    k : int, optional
        The number of neighbours: 100 with learned weights, and otherwise 40.
    metric : str
    weights : {"learned", "similarity"}, optional
        With "similarity", each item that the user rated votes for its own k nearest items, or the user's k
        nearest users vote for theirs. It is the default, and the only choice, by user.
    ridge : float
        How strongly learned weights are pulled to 0, in ratings of the usual size.
    feedback : {"stars", "counts", "signed"}, optional
        What the values mean. A liking is the rating minus `neutral`, log(1 + count), or the value itself.
        By default it follows from the name of their column, or from their being sums, or else from their shape.
    neutral : float, optional
        The rating that counts neither for nor against an item. By default half the top of the scale.
        Giving it makes the values stars.
    **options
        As for `kneighbors`, but `missing` defaults to "zero" for cosine, and `shrinkage` to 50 where
        values are skipped and the metric allows it.

    Attributes
    ----------
    ratings_ : Ratings
        What the model was fitted on.
    feedback_ : str
        What the values were taken to mean.
    neutral_ : float
        The value of `neutral` in use, which is 0 for counts and signed values.
    """

    # `evaluate` tells what the values mean once, so that no fold reads them in another way.
    _settled: Feedback | None = None

    def __init__(
        self,
        by: str = "item",
        k: int | None = None,
        metric: str = "cosine",
        *,
        weights: str | None = None,
        ridge: float = DEFAULT_RIDGE,
        feedback: str | None = None,
        neutral: float | None = None,
        **options: Any,
    ) -> None:
        if weights is None:
            weights = "similarity" if by == "user" else "learned"
        check_choice(weights, "weights", tuple(DEFAULT_K))
        super().__init__(
            by, DEFAULT_K[weights] if k is None else k, {"metric": metric, **options}, for_lists=True
        )
        self.weights, self.ridge = weights, check_amount(ridge, "ridge")
        if weights == "learned" and by == "user":
            raise ValueError(
                f"{option('weights', weights)} needs {option('by', 'item')}; users are weighed by similarity"
            )
        if weights != "learned" and ridge != DEFAULT_RIDGE:
            raise ValueError(
                f"{option('ridge')} belongs to {option('weights', 'learned')} and {option('by', 'item')}; "
                "leave it out, or use those"
            )
        check_feedback(feedback, neutral)
        self.feedback, self.neutral = feedback, neutral

    def fit(self, ratings: Any) -> Self:
        """Learn from a `Ratings`, a long frame, or anything that `Ratings.from_matrix` takes."""
        return self.fit_with(ratings, Fitter())

    def fit_with(self, ratings: Any, fitter: Fitter) -> Self:
        """Do as `fit`, and leave the long steps to a fitter, such as a cluster's."""
        ratings = self._accept(ratings)
        self._meaning = self._settled or ratings.meaning(self.feedback, self.neutral)
        self.feedback_, self.neutral_ = self._meaning.kind, self._meaning.neutral
        # A metric of degree 0 is the same in any unit.
        self._unit = self._meaning.unit if self.checked_options.definition.degree == 0 else 1.0
        self._liking = likings_of(ratings, self._meaning, in_units=self._unit != 1)
        self._catalog, options = catalog_of(ratings.rows), self._search_options(needs_similarity=True)
        if self.by == "user":
            self._index = self._indexed(self._liking, needs_similarity=True)
            self._scale = similarity_scale(self._index, self._liking)
        elif self.weights == "learned":
            self._links = learned_links(self._liking, self._catalog, options, self.k, self.ridge, fitter)
        else:
            self._links = similar_links(self._liking, options, self.k, fitter)
        self._hub = hub_of(self._liking if self.by == "user" else self._links.weights, self._catalog)
        self.ratings_ = ratings
        return self

    def recommend(
        self,
        users: Any = None,
        *,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool = False,
        because: bool = False,
    ) -> Table:
        """List the n best items that each user has not rated.

        Ties go to the more rated item. An item without votes scores 0, so the most rated items fill
        a short list, or that of an unknown user, ahead of any that the neighbours dislike.

        Parameters
        ----------
        users : label or sequence of labels, optional
            By default all.
        n : int
        candidates, exclude : items, mapping from user to items, or table of users and items, optional
            List only these items, and never those. A user who is not in a mapping or table is
            unrestricted. Unknown labels are ignored with a warning.
        include_seen : bool
            Let the user's own items compete too. None votes for itself.
        because : bool
            Add the column because: of the items that the user likes, the one that adds most to the score,
            or None if none adds to it. It needs ``by="item"``.

        Returns
        -------
        Table
            Columns user, rank (from 1), item, score and n_neighbors (how many voted on the item).
        """
        blocks = self.recommend_blocks(
            users, n=n, candidates=candidates, exclude=exclude, include_seen=include_seen, because=because
        )
        is_full = len(self._ratings) == len(blocks.job.keys) * len(self._ratings.items)
        if users is None and is_full and not include_seen:
            raise ValueError(
                "every user has rated every item, so there is nothing to recommend; if a value such as 0 means "
                '"not rated", name it as na_values in Ratings.from_matrix or read_ratings'
            )
        return blocks.joined("the table of recommendations", "use recommend_blocks")

    def recommend_blocks(
        self, users: Any = None, *, n: int = 10, block_rows: int = tuning.ROWS_PER_BLOCK, **choices: Any
    ) -> Blocks:
        """Return the rows of `recommend`, with its options, in tables of whole users and about `block_rows` rows."""
        keys = user_keys(users, self._ratings.user_lookup)
        request = self._request(keys.user, n, **choices)
        size = self._people_per_block(request.n, check_count(block_rows, "block_rows"))
        most = min(request.n, len(request.filters.catalog.in_order))
        return Blocks(Job(keys, partial(self._blocks, request, size), most))

    def recommend_for(
        self,
        ratings: Any,
        *,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool = False,
        because: bool = False,
    ) -> Table:
        """Do as `recommend` for people that the model was not fitted on.

        Parameters
        ----------
        ratings : dict from item to rating, list of items, Ratings or frame
            One person, who is labelled "new", or many. A list, or a frame's column of items, is a basket, in
            which each item counts as one event or as the best rating. Unknown items are ignored with a warning.
        """
        names, rated = self._people_or_basket(ratings)
        request = self._request(names, n, candidates, exclude, include_seen, because)

        def block(span: slice) -> Table:
            liking = self._likings(rated.slice(span.start, span.stop))
            neighbors = self._nearest_users(liking) if self.by == "user" else None
            return self._table(names[span], liking, neighbors, request)

        size = self._people_per_block(request.n, tuning.ROWS_PER_BLOCK)
        return Table.concatenate(map(block, spans(len(names), size)))

    def explain(self, user: Any, item: Any) -> Table:
        """List the votes behind one score: learned ones by their contribution, and others nearest first.

        Parameters
        ----------
        user : label, or one new person as for `recommend_for`
        item : label

        Returns
        -------
        Table
            Columns neighbor, distance, overlap, weight, rating, liking and contribution, which is
            weight × liking and sums to the score. The rating is the user's of the neighbouring item,
            or the neighbouring user's of the item.
        """
        ratings, items = self._ratings, as_labels(item, "item")
        is_label = is_single(user) and not isinstance(user, Ratings)
        row = ratings.user_lookup.require(as_labels(user, "user")) if is_label else None
        own = self._people_or_basket(user)[1] if row is None else take_rows(ratings.rows, row)
        if len(own) != 1 or len(items) != 1:
            raise ValueError("explain takes one user and one item")
        (column,) = ratings.item_lookup.require(items)
        if self.by == "user":
            neighbors = self._nearest_users(self._likings(own), row)
            return votes_of_users(ratings, self._meaning, neighbors, self._scale, column)
        return votes_of_items(ratings, self._meaning, own, self._links, column)

    def _people_or_basket(self, people: Any) -> tuple[np.ndarray, Compressed]:
        return new_people(people, self._ratings, self._meaning.in_basket(self._ratings.rows.values))

    def _likings(self, rated: Compressed) -> Compressed:
        return self._meaning.likings(rated, in_units=self._unit != 1)

    def _nearest_users(self, liking: Compressed, own: np.ndarray | None = None) -> Neighbors:
        return self._index.kneighbors(liking, k=min(self.k, len(self._liking)), exclude=own)

    def _request(
        self,
        users: np.ndarray,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool = False,
        because: bool = False,
    ) -> _Request:
        if check_flag(because, "because") and self.by == "user":
            raise ValueError(
                f"{option('because')} names one of the user's own items, so it needs {option('by', 'item')}; "
                f"with {option('by', 'user')} the votes come from other users"
            )
        n, filters = check_count(n, "n"), resolve(self._ratings, self._catalog, users, candidates, exclude)
        return _Request(n, filters, check_flag(include_seen, "include_seen"), bool(because))

    def _people_per_block(self, n: int, block_rows: int) -> int:
        n_users, n_items = self._liking.shape
        n_neighbors = min(self.k, n_users) if self.by == "user" else 1
        return min(block_rows // min(n, n_items), tuning.ROWS_PER_BLOCK // n_neighbors)

    def _blocks(
        self,
        request: _Request,
        size: int,
        keys: Table,
        find_all: FindAll | None = None,
    ) -> Iterator[Table]:
        labels, users = keys.columns.values()
        blocks: Iterator[tuple[slice, Neighbors | None]] = ((span, None) for span in spans(len(users), size))
        if self.by == "user":
            blocks = neighbor_blocks(self._index, self._liking, users, self.k, size, find_all)
        for span, neighbors in blocks:
            yield self._table(labels[span], take_rows(self._liking, users[span]), neighbors, request)

    def _table(
        self, labels: np.ndarray, liking: Compressed, neighbors: Neighbors | None, request: _Request
    ) -> Table:
        if neighbors is None:
            voters, ballots = liking, self._links.weights
        else:
            voters, ballots = similarity_rows(neighbors, self._scale, len(self._liking)), self._liking
        (catalog, only, never), n_jobs = request.filters, self.checked_options.n_jobs
        barred = take_rows(liking, np.full(len(liking), -1)) if request.include_seen else liking
        if never is not None:
            barred = joined(barred, take_rows(never.items, never.rows(labels)))
        candidates = None if only is None else (only.rows(labels), only.items)
        best = rank(voters, ballots, barred, catalog, request.n, n_jobs, candidates, self._hub)
        found = best.items >= 0
        (rows, slots), items = found.nonzero(), best.items[found]
        columns = {
            "user": labels[rows],
            "rank": slots + 1,
            "item": self._ratings.items[items],
            "score": best.scores[found] if self._unit == 1 else best.scores[found] * self._unit,
            "n_neighbors": best.votes[found].astype(np.int64),
        }
        if request.because:
            reasons = strongest(voters, ballots, self._hub, best.items, n_jobs)[found]
            columns["because"] = np.where(reasons >= 0, self._ratings.items[reasons], np.array(None))
        return Table(columns)
