"""Ratings with labelled users and items."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..search.inputs import as_matrix
from ..search.matrix import Matrix, offsets
from ..search.options import check_choice
from .labels import Lookup, as_labels, check_distinct, encode

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class RatedTwiceError(ValueError):
    """A user gave one item two different ratings.

    Attributes
    ----------
    user, item : int or str
    values : (float, float)
    positions : (int, int)
        Where the two ratings stand in the input, counted from 0.
    """

    def __init__(self, user: Any, item: Any, values: tuple[float, float], positions: tuple[int, int]) -> None:
        super().__init__(user, item, values, positions)
        self.user, self.item, self.values, self.positions = user, item, values, positions

    def __str__(self) -> str:
        return (
            f"user {self.user!r} rated item {self.item!r} twice, as {self.values[0]:g} and "
            f'{self.values[1]:g}; remove one, or pass duplicates="last" or duplicates="mean"'
        )


class Ratings:
    """What some users think of some items. Build one with a ``from_`` method or `read_ratings`.

    Attributes
    ----------
    users : ndarray of shape (n_users,)
    items : ndarray of shape (n_items,)
        Labels: integers, or Python strings with dtype object.
    matrix : scipy.sparse.csr_array of shape (n_users, n_items)
        A copy of the ratings, made on first use. A stored zero is a rating; an absent entry is not.
    rows : Matrix
        The ratings in checked form, which any search function takes at no cost.
    """

    def __init__(self, users: np.ndarray, items: np.ndarray, rows: Matrix) -> None:
        self.users, self.items, self.rows = users, items, rows
        self.user_lookup, self.item_lookup = Lookup(users, "user"), Lookup(items, "item")

    @classmethod
    def from_triples(cls, users: Any, items: Any, values: Any, *, duplicates: str = "error") -> "Ratings":
        """Collect ratings from three sequences, ordering users and items by sorted label.

        Parameters
        ----------
        users, items : array_like of shape (n_ratings,)
            Integers or text.
        values : array_like of shape (n_ratings,)
            NaN and None are not ratings, though their user and item are kept.
        duplicates : {"error", "last", "mean"}
            What to do when a pair is rated twice with different values.
        """
        user_labels, user_codes = encode(as_labels(users, "users"))
        item_labels, item_codes = encode(as_labels(items, "items"))
        return cls._collect(user_labels, item_labels, user_codes, item_codes, values, duplicates)

    @classmethod
    def from_codes(
        cls,
        user_labels: Any,
        item_labels: Any,
        user_codes: Any,
        item_codes: Any,
        values: Any,
        *,
        duplicates: str = "error",
    ) -> "Ratings":
        """Do as ``from_triples(user_labels[user_codes], item_labels[item_codes], values)``, but faster.

        This suits dictionary-encoded columns. Labels may come in any order, be repeated or go unused.
        """
        user_labels, user_codes = _recode(user_labels, user_codes, "user")
        item_labels, item_codes = _recode(item_labels, item_codes, "item")
        return cls._collect(user_labels, item_labels, user_codes, item_codes, values, duplicates)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        user: Any = "userId",
        item: Any = "movieId",
        rating: Any = "rating",
        *,
        duplicates: str = "error",
    ) -> "Ratings":
        """Collect ratings from the named columns of a long pandas or Polars frame.

        With ``rating=None`` every row counts as a rating of 1. Otherwise as `from_triples`.
        """
        import narwhals

        frame = narwhals.from_native(frame, eager_only=True)
        for argument, name in {"user": user, "item": item, "rating": rating}.items():
            if name not in frame.columns and (argument, name) != ("rating", None):
                raise ValueError(
                    f"the frame has no column {name!r}; set {argument}= to one of {frame.columns}"
                )
        users, items = frame.get_column(user).to_numpy(), frame.get_column(item).to_numpy()
        values = np.ones(len(frame)) if rating is None else frame.get_column(rating).to_numpy()
        return cls.from_triples(users, items, values, duplicates=duplicates)

    @classmethod
    def from_matrix(cls, X: Any, users: Any = None, items: Any = None) -> "Ratings":
        """Take ratings from a matrix with a row per user and a column per item, keeping their order.

        Parameters
        ----------
        X : array_like, sparse matrix or frame of shape (n_users, n_items)
        users : array_like of shape (n_users,), optional
            By default a pandas frame's index, or else 0, 1, 2 and so on.
        items : array_like of shape (n_items,), optional
            By default a frame's column names, or else 0, 1, 2 and so on.
        """
        matrix = as_matrix(X, "X")
        if users is None and matrix.labels is not None:
            users = getattr(X, "index", None)
        users = _axis_labels(users, matrix.shape[0], "users")
        items = _axis_labels(matrix.labels if items is None else items, matrix.shape[1], "items")
        rows = matrix.compressed()
        _finite(rows.values, "X")
        # A later change to X must not reach a fitted model.
        return cls(users, items, replace(rows.copy() if rows is matrix else rows, labels=None))

    @classmethod
    def _collect(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        values: Any,
        duplicates: str,
    ) -> "Ratings":
        from scipy.sparse import coo_array

        check_choice(duplicates, "duplicates", ("error", "last", "mean"))
        values = as_values(values, "values")
        if not len(rows) == len(columns) == len(values):
            raise ValueError(
                "users, items and values must be of one length, "
                f"not {len(rows):,}, {len(columns):,} and {len(values):,}"
            )
        shape = len(users), len(items)
        present = ~np.isnan(values)
        kept = slice(None) if present.all() else present
        summed = coo_array((values[kept], (rows[kept], columns[kept])), shape=shape).tocsr()
        if summed.nnz == np.count_nonzero(present):
            indices = summed.indices.astype(np.int32, copy=False)
            return cls(users, items, Matrix(shape, summed.data, summed.indptr.astype(np.int64), indices))
        entries, merged = _merge_repeats(users, items, rows, columns, values, duplicates)
        starts = offsets(np.bincount(rows[entries], minlength=len(users)))
        return cls(users, items, Matrix(shape, merged, starts, columns[entries]))

    @cached_property
    def matrix(self) -> "csr_array":
        # Some libraries edit sparse input in place, which must not reach the models that share `rows`.
        return self.rows.to_csr().copy()

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return self.rows.shape

    def __len__(self) -> int:
        """Return the number of ratings."""
        return len(self.rows.values)

    def __reduce__(self) -> tuple:
        return Ratings, (self.users, self.items, self.rows)

    def __repr__(self) -> str:
        values = self.rows.values
        scale = f" from {values.min():g} to {values.max():g}" if len(values) else ""
        return (
            f"<Ratings: {len(self.users):,} users, {len(self.items):,} items, {len(self):,} ratings{scale}>"
        )


def as_ratings(ratings: Any) -> Ratings:
    """Return a `Ratings` as it is, and make one from anything that `Ratings.from_matrix` takes."""
    return ratings if isinstance(ratings, Ratings) else Ratings.from_matrix(ratings)


def as_values(values: Any, name: str) -> np.ndarray:
    """Return a sequence of ratings as float32 or float64, with NaN for a missing one."""
    array = np.asanyarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat sequence of ratings, but its shape is {array.shape}")
    if type(array) is not np.ndarray or array.dtype.kind not in "biuf":
        array = as_matrix(array[None], name).values[0]
    return _finite(array if array.dtype == np.float32 else array.astype(np.float64, copy=False), name)


def _finite(values: np.ndarray, name: str) -> np.ndarray:
    if np.isinf(values).any():
        raise ValueError(f"{name} holds an infinite rating; use NaN for a missing one")
    return values


def _axis_labels(labels: Any, count: int, name: str) -> np.ndarray:
    if labels is None:
        return np.arange(count)
    labels = as_labels(labels, name).copy()
    if len(labels) != count:
        raise ValueError(f"X has {count:,} {name}, but {len(labels):,} labels were given for them")
    check_distinct(labels, name)
    return labels


def _recode(labels: Any, codes: Any, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels in use, sorted and distinct, and the codes renumbered to match."""
    labels, codes = as_labels(labels, f"{noun}_labels"), np.asarray(codes)
    if not codes.size:
        return labels[:0], np.zeros(0, np.int32)
    if codes.ndim != 1 or codes.dtype.kind not in "iu" or codes.min() < 0 or codes.max() >= len(labels):
        raise ValueError(f"{noun}_codes must be a flat sequence of positions in {noun}_labels")
    used = np.zeros(len(labels), bool)
    used[codes] = True
    renumbered = np.zeros(len(labels), np.int32)
    distinct, renumbered[used] = encode(labels[used])
    return distinct, renumbered.take(codes)


def _merge_repeats(
    users: np.ndarray, items: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, rule: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return one entry for each rated pair, in row order, and the pair's rating."""
    entries = np.flatnonzero(~np.isnan(values))
    pairs = rows[entries].astype(np.int64) * len(items) + columns[entries]
    # A sum taken in order of value does not depend on the order of the input.
    order = np.lexsort((values[entries], pairs)) if rule == "mean" else np.argsort(pairs, kind="stable")
    entries, pairs = entries[order], pairs[order]
    ordered, repeats = values[entries], pairs[1:] == pairs[:-1]
    clashes = np.flatnonzero(repeats & (ordered[1:] != ordered[:-1]))
    if rule == "error" and len(clashes):
        clash = clashes[np.argmin(entries[clashes + 1])]
        first, second = entries[clash : clash + 2].tolist()
        pair = users.item(rows[first]), items.item(columns[first])
        raise RatedTwiceError(*pair, (values.item(first), values.item(second)), (first, second))
    firsts = np.flatnonzero(np.append(True, ~repeats))
    counts = np.diff(firsts, append=len(entries))
    merged = ordered[firsts + counts - 1]
    if rule == "mean":
        means = np.add.reduceat(ordered, firsts, dtype=np.float64) / counts
        merged = np.where(ordered[firsts] == merged, merged, means).astype(values.dtype)
    return entries[firsts], merged
