"""Predict the rating that a user would give an item."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import Any, Literal, Self, Unpack

import numpy as np

from ..data.compressed import gaps, take_rows
from ..data.table import Table
from ..donors.methods import PLAIN, chosen_method, given
from ..donors.weighting import WeightsName, check_weights
from ..metrics import MetricOptions, check_options
from ..ratings.labels import as_labels, is_single
from ..ratings.ratings import Ratings, as_ratings
from ..runtime import check_amount, check_choice, check_count, require_memory, spans, tuning
from ..spelling import option
from .base import Model, check_comparable
from .centers import CENTERS, CenterName
from .history import History
from .item_vote import ItemVote
from .job import BYTES_PER_ROW, Blocks, Job, user_keys
from .neighbor_mean import NeighborMean
from .people import new_people
from .storage.saving import save_predictor

SOURCES = np.array(["neighbors", "baseline", "unknown_item", "unknown_user"], object)


class Predictor(Model):
    """Estimate the rating that a user would give an item.

    By default, all the items that the user rated vote: each by how far the user's rating lies from its base, and
    by how much the two items' raters agree and overlap. That has one setting for all data. Giving any option but
    `clip`, `n_jobs` and `progress` chooses the plain method, whose estimate from the k nearest users or items is
    ``base + Σ w · (rating − base of that rating) / (Σ w + damping)``.

    Parameters
    ----------
    by : {"item", "user"}, default "item"
        What is compared.
    k : int, default 40
    metric : str, default "pearson"
    method : {"vote", "neighbors"}, optional
        The vote, or the plain method.
    center : {"baseline", "mean", "zscore", "global"}, default "baseline"
        The base: the global mean plus a user and an item bias; the mean of the compared user or item;
        that mean, with differences in units of its standard deviation; or the global mean.
    weights : {"similarity", "uniform", "distance"}, default "similarity"
        "similarity" keeps only neighbours whose similarity is positive. "distance" weighs 1 / distance.
    damping : float, optional
        Pulls estimates with little weight behind them to the base. 0.5 with "similarity", otherwise 0.
    min_neighbors : int, default 1
        With fewer neighbours the estimate is the base alone.
    clip : bool or (low, high)
        Limit estimates to the range of the fitted ratings, or to the given one.
    **options
        As for `kneighbors`, but `shrinkage` defaults to 50 where values are skipped and the metric allows it.

    Attributes
    ----------
    method : str
        The method in use.
    ratings_ : Ratings
        What the model was fitted on.
    """

    ratings_: Ratings
    _fitted: ItemVote | NeighborMean
    # The vote compares items, and one voter is enough for it.
    by, min_neighbors = "item", 1

    def __init__(
        self,
        by: Literal["item", "user"] | None = None,
        k: int | None = None,
        metric: str | None = None,
        *,
        method: Literal["vote", "neighbors"] | None = None,
        center: CenterName | None = None,
        weights: WeightsName | None = None,
        damping: float | None = None,
        min_neighbors: int | None = None,
        clip: bool | tuple[float, float] = True,
        **options: Unpack[MetricOptions],
    ) -> None:
        plain = given(
            by=by,
            k=k,
            metric=metric,
            center=center,
            weights=weights,
            damping=damping,
            min_neighbors=min_neighbors,
        )
        self.options = given(**options)
        self.method = chosen_method(method, "vote", plain, self.options)
        if self.method == PLAIN:
            self._set_up_plain(**plain)
        else:
            self.checked_options = check_options(**self.options)
        self.clip = _check_clip(clip)

    def _set_up_plain(
        self,
        by: str = "item",
        k: int = 40,
        metric: str = "pearson",
        center: str = "baseline",
        weights: str = "similarity",
        damping: float | None = None,
        min_neighbors: int = 1,
    ) -> None:
        super().__init__(by, k, {"metric": metric, **self.options}, for_lists=False)
        self.center = check_choice(center, "center", CENTERS)
        self.weights = check_weights(weights, self.checked_options)
        usual_damping = 0.5 if weights == "similarity" else 0.0
        self.damping = usual_damping if damping is None else check_amount(damping, "damping")
        self.min_neighbors = check_count(min_neighbors, "min_neighbors")
        if self.min_neighbors > self.k:
            raise ValueError(
                f"{option('min_neighbors', min_neighbors)} is more than the {option('k', k)} neighbours that "
                "are sought; lower the one or raise the other"
            )

    def fit(self, ratings: Any) -> Self:
        """Learn from a `Ratings`, a long frame, or anything that `Ratings.from_matrix` takes."""
        ratings = as_ratings(ratings).without_times()
        check_comparable(ratings, self.checked_options)
        # A refit that fails halfway must not leave parts of two models in use.
        vars(self).pop("ratings_", None)
        users = ratings.rows
        if self.method == PLAIN:
            options = self._search_options(needs_similarity=self.weights == "similarity")
            self._fitted = NeighborMean.fit(
                users, options, self.by, self.k, self.center, self.weights, self.damping
            )
        else:
            self._fitted = ItemVote.fit(users, self.checked_options)
        if self.clip is True:
            self._range = float(users.values.min()), float(users.values.max())
        else:
            self._range = self.clip or (-math.inf, math.inf)
        self.ratings_ = ratings
        return self

    def predict(self, users: Any, items: Any) -> Table:
        """Estimate the rating of each (user, item) pair. A known rating is not its own neighbour.

        Parameters
        ----------
        users, items : sequence of labels of shape (pairs,), or one label for all pairs

        Returns
        -------
        Table
            Columns user, item, rating, n_neighbors and source, with a row for each pair in order. `source`
            is "neighbors", or says why the base stands alone: "baseline", "unknown_user" or "unknown_item".
        """
        return Table.concatenate(self.predict_blocks(users, items, block_rows=tuning.ROWS_PER_LARGE_BLOCK))

    def predict_blocks(self, users: Any, items: Any, *, block_rows: int = tuning.ROWS_PER_BLOCK) -> Blocks:
        """Return the rows of `predict` in tables of at most `block_rows`."""
        ratings = self._ratings
        labels = as_labels(users, "users", mixed=True), as_labels(items, "items", mixed=True)
        if len(labels[0]) != len(labels[1]) and not (is_single(users) or is_single(items)):
            raise ValueError(
                f"users and items must be of one length, not {len(labels[0]):,} and {len(labels[1]):,}; "
                "give one of each for every pair"
            )
        positions = ratings.user_lookup.find(labels[0]), ratings.item_lookup.find(labels[1])
        keys = np.broadcast_arrays(*labels, *positions)
        columns = dict(zip(("user", "item", "user_position", "item_position"), keys, strict=True))
        score = partial(self._pair_blocks, check_count(block_rows, "block_rows"))
        return Blocks(Job(Table(columns), score, 1, (f"{self.by}_position", len(ratings))))

    def predict_missing(self, users: Any = None) -> Table:
        """Estimate every rating that these users, or all users, have not given. Columns as for `predict`."""
        blocks = self.predict_missing_blocks(users, block_rows=tuning.ROWS_PER_LARGE_BLOCK)
        return blocks.joined("the table of estimates", "use predict_missing_blocks")

    def predict_missing_blocks(self, users: Any = None, *, block_rows: int = tuning.ROWS_PER_BLOCK) -> Blocks:
        """Return the rows of `predict_missing` in tables of whole users, with about `block_rows` rows."""
        keys, n_items = user_keys(users, self._ratings.user_lookup), len(self._ratings.items)
        score = partial(self._gap_blocks, check_count(block_rows, "block_rows") // n_items)
        return Blocks(Job(keys, score, n_items))

    def predict_for(self, ratings: Any, items: Any = None) -> Table:
        """Estimate ratings for people that the model was not fitted on.

        Parameters
        ----------
        ratings : dict from item to rating, or Ratings
            One person, who is labelled "new", or many. Unknown items are ignored with a warning.
        items : label or sequence of labels, optional
            What to estimate for each person. By default every item that they have not rated.

        Returns
        -------
        Table
            Columns as for `predict`.
        """
        names, (rated, _) = new_people(ratings, self._ratings.item_lookup, self._ratings.rows.values.dtype)
        labels = self._ratings.items if items is None else as_labels(items, "items", mixed=True)
        positions = self._ratings.item_lookup.find(labels)
        n_rows = len(names) * len(labels)
        require_memory(
            n_rows * BYTES_PER_ROW, f"a table of up to {n_rows:,} estimates", "use fewer people at a time"
        )

        def block(span: slice) -> Table:
            people = rated.slice(span.start, span.stop)
            rows, columns = (
                gaps(people) if items is None else np.indices((len(people), len(labels))).reshape(2, -1)
            )
            return self._table(
                self._fitted.for_people(people), names[span][rows], labels[columns], rows, positions[columns]
            )

        return Table.concatenate(map(block, spans(len(names), tuning.ROWS_PER_BLOCK // max(len(labels), 1))))

    def explain(self, user: Any, item: Any) -> Table:
        """List the neighbours behind one estimate, nearest first.

        Returns
        -------
        Table
            Columns neighbor, distance, overlap, weight and rating: the neighbouring user's rating of
            the item, or the user's rating of the neighbouring item. The vote adds contribution, which
            sums to the estimate minus its base, before clipping.
        """
        users, items, ratings = as_labels(user, "user"), as_labels(item, "item"), self._ratings
        if len(users) != 1 or len(items) != 1:
            raise ValueError("explain takes one user and one item")
        (row,), (column,) = ratings.user_lookup.require(users), ratings.item_lookup.require(items)
        return self._fitted.explain(ratings, int(row), int(column))

    def updated(self, ratings: Any) -> Self:
        """Return a model that also knows these ratings, each of which replaces any earlier one of its pair.

        A predictor has no long fit to save, so this is a new fit on both. This model stays as it is.
        """
        both, _ = History.of(self._ratings).with_events(as_ratings(ratings), None, adds=False)
        return copy.copy(self).fit(both)

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model to one file, whole or not at all, for `fastknn.load` in this or any later release."""
        save_predictor(path, self, self._ratings)

    @property
    def _ratings(self) -> Ratings:
        return self._require_fitted("ratings_")

    def _pair_blocks(self, size: int, keys: Table) -> Iterator[Table]:
        for span in spans(len(keys), size):
            yield self._table(self._fitted, *(column[span].copy() for column in keys.columns.values()))

    def _gap_blocks(self, size: int, keys: Table) -> Iterator[Table]:
        for span in spans(len(keys), size):
            labels, users = keys.user[span], keys.user_position[span]
            rows, items = gaps(take_rows(self._ratings.rows, users))
            yield self._table(self._fitted, labels[rows], self._ratings.items[items], users[rows], items)

    def _table(
        self,
        people: ItemVote | NeighborMean,
        user_labels: np.ndarray,
        item_labels: np.ndarray,
        users: np.ndarray,
        items: np.ndarray,
    ) -> Table:
        known = (users >= 0) & (items >= 0)
        shifts, counts = np.zeros(len(users)), np.zeros(len(users), np.int64)
        shifts[known], counts[known] = people.shifts(users[known], items[known])
        too_few = counts < self.min_neighbors
        shifts[too_few] = 0
        estimates = people.center.base(users, items) + shifts * people.center.spread(users, items)
        return Table(
            user=user_labels,
            item=item_labels,
            rating=np.clip(estimates, *self._range),
            n_neighbors=counts,
            source=SOURCES[np.where(users < 0, 3, np.where(items < 0, 2, too_few))],
        )


def _check_clip(clip: Any) -> bool | tuple[float, float]:
    if isinstance(clip, bool | np.bool_):
        return bool(clip)
    bounds = np.asarray(clip)
    if bounds.shape != (2,) or bounds.dtype.kind not in "iuf" or not bounds[0] <= bounds[1]:
        raise ValueError(f"clip must be True, False or two numbers (low, high), not {clip!r}")
    return float(bounds[0]), float(bounds[1])
