"""Rank the items that a user has not rated."""

import copy
from functools import partial
from os import PathLike
from typing import Any, Literal, Self, TypedDict, Unpack

from ..data.table import Table
from ..metrics import MetricOptions
from ..ratings.feedback import Kind, check_feedback
from ..ratings.labels import as_labels, is_single
from ..ratings.ratings import Ratings
from ..runtime import check_amount, check_choice, check_count, check_flag, spans, thread_count, tuning
from ..spelling import option
from .base import Model, check_comparable, likings_of
from .explanations import explanation
from .filters import allowed_items
from .history import History, with_times
from .job import Blocks, Job, user_keys
from .links import Fitter, ItemLinks, learned_links, similar_links
from .lists import Lists, Reading, history_and_popularity
from .popularity import Popularity
from .storage.saving import save_recommender

DEFAULT_RIDGE = 50
DEFAULT_K = {"learned": 100, "similarity": 40}


class ListOptions(TypedDict, total=False):
    """The keywords that `Recommender.recommend` describes, for the methods that pass them on."""

    n: int
    candidates: Any
    exclude: Any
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
    recency : bool, optional
        Whether a user's later items, and items that are rising, count more. By default if the ratings have times.
    **options
        As for `kneighbors`, but `missing` defaults to "zero" for cosine, and `shrinkage` to 50 where
        values are skipped and the metric allows it.

    Attributes
    ----------
    ratings_ : Ratings
        What the model was fitted on, without the times.
    feedback_ : str
        What the values were taken to mean.
    neutral_ : float
        The value of `neutral` in use, which is 0 for counts and signed values.
    recency_ : bool
        Whether times are in use.
    """

    def __init__(
        self,
        by: Literal["item", "user"] = "item",
        k: int | None = None,
        metric: str = "cosine",
        *,
        weights: Literal["learned", "similarity"] | None = None,
        ridge: float = DEFAULT_RIDGE,
        feedback: Kind | None = None,
        neutral: float | None = None,
        recency: bool | None = None,
        **options: Unpack[MetricOptions],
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
        self.recency = None if recency is None else check_flag(recency, "recency")

    def fit(self, ratings: Any) -> Self:
        """Learn from a `Ratings`, a long frame, or anything that `Ratings.from_matrix` takes."""
        return self.fit_with(ratings, Fitter())

    def fit_with(self, ratings: Any, fitter: Fitter, *, drops_log: bool = False) -> Self:
        """Do as `fit`, and leave the long steps to a fitter, such as a cluster's.

        With `drops_log`, the ratings lose their log once its times are read. It takes more memory than they do.
        """
        ratings, times = with_times(ratings, self.recency)
        if drops_log:
            ratings.events = None
        check_comparable(ratings, self.checked_options)
        if times is not None and not self.recency and times.min() == times.max():
            times = None  # Such as the date of an export.
        # Let go first, so that a refit does not need the memory of two models.
        vars(self).pop("_lists", None)
        meaning = ratings.meaning(self.feedback, self.neutral)
        options = self._search_options(needs_similarity=True)
        reading = Reading.of(meaning, meaning.in_basket(ratings.rows.values), options)
        n_threads, links = thread_count(options.n_jobs), None
        # Nothing here holds the likings, so that the fit can free them.
        likings = partial(likings_of, ratings, meaning, in_units=reading.unit != 1, n_threads=n_threads)
        if self.weights == "learned":
            links = learned_links(likings(), options, self.k, self.ridge, fitter)
        elif self.by == "item":
            links = similar_links(likings(), options, self.k, fitter)
        else:
            likings()  # Refuses ratings that all are neutral.
        history, popularity = history_and_popularity(ratings, times, meaning, n_threads)
        return self.assemble(history, popularity, reading, links)

    def assemble(
        self, history: History, popularity: Popularity, reading: Reading, links: ItemLinks | None
    ) -> Self:
        """Become the fitted model that has these parts, as at the end of `fit` or of `load`."""
        options = self._search_options(needs_similarity=True)
        self._lists = Lists(history, popularity, reading, links, self.weights == "learned", options, self.k)
        self.feedback_, self.neutral_ = reading.meaning.kind, reading.meaning.neutral
        self.recency_ = popularity.trend is not None
        return self

    @property
    def fitted(self) -> Lists:
        """The fitted parts, for files and clusters. Their layout may change in any release."""
        return self._require_fitted("_lists")

    @property
    def ratings_(self) -> Ratings:
        return self._lists.history.ratings

    def recommend(
        self,
        users: Any = None,
        *,
        n: int = 10,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool = False,
        because: bool = False,
        recent: Any = None,
    ) -> Table:
        """List the n best items that each user has not rated.

        Ties go to the more popular item. An item needs no votes to be listed, so popular items fill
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
        recent : list of items, or dict from item to rating, optional
            What one user has done since the fit, from the earliest to the latest. The model does not change.

        Returns
        -------
        Table
            Columns user, rank (from 1), item, score and n_neighbors (how many voted on the item).
        """
        lists = self.fitted
        users = None if users is None else as_labels(users, "users", mixed=True)
        if recent is not None and (users is None or len(users) != 1):
            raise ValueError(
                "recent holds the events of one user, so name exactly one; for many, use updated"
            )
        if users is not None and len(users) == 1:
            # One list needs no job, whose making would take as long as the list.
            positions = lists.history.users.find(users)
            person = lists.with_recent(lists.history.people(positions), recent)
            request = lists.request(users, n, candidates, exclude, include_seen, because)
            return lists.table(users, person, request, positions)
        blocks = self.recommend_blocks(
            users, n=n, candidates=candidates, exclude=exclude, include_seen=include_seen, because=because
        )
        rows = lists.history.rows
        if users is None and len(rows.values) == rows.shape[0] * rows.shape[1] and not include_seen:
            raise ValueError(
                "every user has rated every item, so there is nothing to recommend; if a value such as 0 means "
                '"not rated", name it as na_values in Ratings.from_matrix or read_ratings'
            )
        return blocks.joined("the table of recommendations", "use recommend_blocks")

    def recommend_blocks(
        self, users: Any = None, *, block_rows: int = tuning.ROWS_PER_BLOCK, **choices: Unpack[ListOptions]
    ) -> Blocks:
        """Return the rows of `recommend`, with its options, in tables of whole users and about `block_rows` rows."""
        lists = self.fitted
        keys = user_keys(users, lists.history.users)
        request = lists.request(keys.user, **choices)
        size = lists.people_per_block(request.n, check_count(block_rows, "block_rows"))
        most = min(request.n, len(request.filters.catalog.by_popularity))
        return Blocks(Job(keys, partial(lists.blocks, request, size), most))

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
        lists = self.fitted
        names, people = lists.new_people(ratings)
        request = lists.request(names, n, candidates, exclude, include_seen, because)
        if len(names) == 1:
            return lists.table(names, people, request)
        size = lists.people_per_block(request.n, tuning.ROWS_PER_BLOCK)
        return Table.concatenate(
            lists.table(names[span], people.slice(span), request) for span in spans(len(names), size)
        )

    def explain(self, user: Any, item: Any, *, recent: Any = None) -> Table:
        """List the votes behind one score: learned ones by their contribution, and others nearest first.

        Parameters
        ----------
        user : label, or one new person as for `recommend_for`
        item : label
        recent
            As for `recommend`.

        Returns
        -------
        Table
            Columns neighbor, distance, overlap, weight, rating, liking and contribution, which is
            weight × liking and sums to the score. The rating is the user's of the neighbouring item,
            or the neighbouring user's of the item. With recency, a last row has the item's recent popularity as
            its liking, and the column source tells that "trend" from each "vote".
        """
        lists, items, positions = self.fitted, as_labels(item, "item"), None
        if is_single(user) and not isinstance(user, Ratings):
            known, labels = lists.history.users, as_labels(user, "user")
            positions = known.require(labels) if recent is None else known.find(labels)
            person = lists.history.people(positions)
        else:
            person = lists.new_people(user)[1]
        if len(person.rated) != 1 or len(items) != 1:
            raise ValueError("explain takes one user and one item")
        (column,) = lists.history.items.require(items).tolist()
        return explanation(lists, lists.with_recent(person, recent), positions, column)

    def similar_items(
        self, items: Any = None, n: int = 10, *, candidates: Any = None, exclude: Any = None
    ) -> Table:
        """List the items most like each of some items, from the 50 neighbours that the fit kept for each.

        Parameters
        ----------
        items : label or sequence of labels, optional
            By default all. An unknown one gets no rows, and a warning.
        n : int
        candidates, exclude : items, optional
            List only these items, and never those.

        Returns
        -------
        Table
            Columns item, rank (from 1), neighbor, similarity and overlap (how many users rated both).
        """
        known = self.fitted.history.items
        labels = known.labels if items is None else as_labels(items, "items", mixed=True)
        return self.fitted.similar_items(
            labels, check_count(n, "n"), allowed_items(known, candidates, exclude)
        )

    def updated(self, ratings: Any) -> Self:
        """Return a model that also knows some more events, without learning the weights again.

        Counts add to those of their pair, and any other value replaces an earlier one. New items have no weights
        until the next fit, so they get into lists only by their popularity. This model stays as it is.

        Parameters
        ----------
        ratings : Ratings, or what `fit` takes
            Only the new events, of any users and items. Without times, they count as the latest.
        """
        lists = self.fitted
        events, times = with_times(ratings, None if self.recency_ else False)
        both, times = lists.history.with_events(events, times, self.feedback_ == "counts")
        links = None if lists.links is None else lists.links.with_items(len(both.items))
        n_threads = thread_count(lists.options.n_jobs)
        history, popularity = history_and_popularity(both, times, lists.reading.meaning, n_threads)
        return copy.copy(self).assemble(history, popularity, lists.reading, links)

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model to one file, whole or not at all, for `fastknn.load` in this or any later release."""
        save_recommender(path, self, self.fitted)
