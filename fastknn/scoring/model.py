"""What `Predictor`, `Recommender` and the lists of similar rows have in common."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..search.matrix import Matrix, offsets
from ..search.options import Options, check_choice, check_count, check_options
from .compressed import entry_rows
from .labels import as_labels, check_distinct, listed
from .ratings import Ratings, as_ratings, as_values

DEFAULT_SHRINKAGE = 50
NEW_PERSON = "new"


class UnknownItemWarning(UserWarning):
    """Some items were ignored, because the model was not fitted on them."""


def with_defaults(options: dict[str, Any], *, zero_for_cosine: bool) -> dict[str, Any]:
    """Return distance options with the defaults that suit ratings. None stands for the default."""
    options = {name: value for name, value in options.items() if value is not None}
    if zero_for_cosine and options.get("metric") == "cosine":
        options.setdefault("missing", "zero")
    checked = check_options(**options)
    can_shrink = checked.p is None or (checked.metric == "minkowski" and checked.rescale)
    if can_shrink and checked.missing == "skip":
        options.setdefault("shrinkage", DEFAULT_SHRINKAGE)
    return options


def check_comparable(ratings: Ratings, options: Options) -> None:
    """Refuse ratings from which these options can learn nothing."""
    values = ratings.rows.values
    if not len(values):
        raise ValueError("there are no ratings: every value is missing")
    if (options.metric == "pearson" or options.missing == "skip") and values.min() == values.max():
        raise ValueError(
            f"every rating is {values[0]:g}, so comparing values cannot tell users or items apart; "
            "for clicks or purchases, recommend or compare with metric='cosine' and missing='zero'"
        )


class Model:
    """A model that compares users or items. Attributes that end in an underscore exist after `fit`."""

    ratings_: Ratings

    def __init__(self, by: str, k: int, options: dict[str, Any]) -> None:
        self.by = check_choice(by, "by", ("user", "item"))
        self.k = check_count(k, "k")
        self.options = options
        self._checked = check_options(**options)

    def __repr__(self) -> str:
        settings = {name: value for name, value in vars(self).items() if "_" not in (name[0], name[-1])}
        settings |= settings.pop("options")
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    @property
    def _ratings(self) -> Ratings:
        if "ratings_" not in vars(self):
            raise ValueError(f"this {type(self).__name__} is not fitted yet; call fit(ratings) first")
        return self.ratings_

    def _accept(self, ratings: Any) -> Ratings:
        ratings = as_ratings(ratings)
        check_comparable(ratings, self._checked)
        # A refit that fails halfway must not leave parts of two models in use.
        vars(self).pop("ratings_", None)
        return ratings

    def _index_options(self, needs_similarity: bool) -> dict[str, Any]:
        """Return the options for the index, which can skip pairs that will get no weight."""
        if needs_similarity and self._checked.metric == "cosine" and self._checked.min_overlap == 0:
            return {**self.options, "min_overlap": 1}
        return self.options

    def _users(self, users: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and positions of some users, or of all."""
        if users is None:
            return self._ratings.users, np.arange(len(self._ratings.users), dtype=np.int32)
        labels = as_labels(users, "users", mixed=True)
        return labels, self._ratings.user_lookup.find(labels)

    def _pair(self, user: Any, item: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions, each in an array of one, of a user and an item that must be known."""
        users, items = as_labels(user, "user"), as_labels(item, "item")
        if len(users) != 1 or len(items) != 1:
            raise ValueError("explain takes one user and one item")
        return self._ratings.user_lookup.require(users), self._ratings.item_lookup.require(items)

    def _new_people(self, people: Any) -> tuple[np.ndarray, Matrix]:
        """Return the labels of new people, and their ratings of the fitted items."""
        fitted = self._ratings
        if not isinstance(people, Ratings):
            people = _one_person(people)
        positions = fitted.item_lookup.find(people.items)
        columns = positions[people.rows.columns]
        known = columns >= 0
        if not known.all():
            assert people.rows.columns is not None
            warn_unknown(people.items[np.unique(people.rows.columns[~known])], stacklevel=4)
        rows, columns = entry_rows(people.rows)[known], columns[known]
        order = np.lexsort((columns, rows))
        values = people.rows.values[known][order].astype(fitted.rows.values.dtype)
        starts = offsets(np.bincount(rows, minlength=len(people.users)))
        return people.users, Matrix((len(people.users), len(fitted.items)), values, starts, columns[order])


def warn_unknown(items: np.ndarray, stacklevel: int) -> None:
    message = f"ignoring items that the model does not know: {listed(items)}"
    warnings.warn(message, UnknownItemWarning, stacklevel=stacklevel)


def _one_person(ratings: Any) -> Ratings:
    # A pandas Series is not a Mapping, but reads like one.
    if not isinstance(ratings, Mapping) and not (hasattr(ratings, "keys") and np.ndim(ratings) == 1):
        raise TypeError(
            f"ratings must be a dict from item to rating, or a Ratings, not {type(ratings).__name__}"
        )
    items = as_labels(list(ratings.keys()), "the rated items", mixed=True)
    values = as_values([value for _, value in ratings.items()], "the ratings")
    check_distinct(items, "the rated items")
    return Ratings(np.array([NEW_PERSON], object), items, Matrix((1, len(items)), values[None]).compressed())
