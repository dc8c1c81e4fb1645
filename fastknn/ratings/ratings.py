"""Ratings with labelled users and items."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import Compressed, as_matrix
from ..data.codes import factorize
from ..data.compressed import keep_entries
from ..runtime import check_choice
from . import frames
from .column_names import named_roles, role_of
from .errors import TableError
from .events import DUPLICATES, NEGATIVES, Events, RatedTwiceError, without_negatives
from .feedback import Feedback, Stated, stated_by
from .frames import FrameGrid
from .labels import Lookup, as_array, as_labels, check_distinct
from .marks import check_marks, is_nearly_full
from .options import DecimalMark, Duplicates, Negatives, ReadOptions
from .tables.layout import could_be_triples, is_named_long
from .tables.wide import holds_ids, label_column
from .times import as_times

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DEFAULT_NAMES = {"user": "userId", "item": "movieId", "rating": "rating"}


class Ratings:
    """What some users think of some items. Build one with a ``from_`` method or `read_ratings`.

    Attributes
    ----------
    users : ndarray of shape (n_users,)
    items : ndarray of shape (n_items,)
        Labels: integers, or Python strings with dtype object.
    matrix : scipy.sparse.csr_array of shape (n_users, n_items)
        A new copy of the ratings each time. A stored zero is a rating; an absent entry is not.
    rows : Compressed
        The ratings in checked form, which any search function takes at no cost.
    times : ndarray of shape (n_ratings,), or None
        When each rating was given, in the order of ``matrix.data``: numbers, or datetime64. A pair with
        several events has the time of the first, or with ``duplicates="last"`` of the latest.
    """

    def __init__(
        self,
        users: np.ndarray,
        items: np.ndarray,
        rows: Compressed,
        events: Events | None = None,
        stated: Stated = None,
    ) -> None:
        self.users, self.items, self.rows, self.stated = users, items, rows, stated
        # The log is kept only for its times.
        self.events = events if events is not None and events.when is not None else None
        self.user_lookup, self.item_lookup = Lookup(users, "user"), Lookup(items, "item")

    @classmethod
    def from_triples(
        cls,
        users: Any,
        items: Any,
        values: Any,
        *,
        duplicates: Duplicates = "error",
        time: Any = None,
        negatives: Negatives | None = None,
    ) -> "Ratings":
        """Collect ratings from three sequences, ordering users and items by sorted label.

        Parameters
        ----------
        users, items : array_like of shape (n_ratings,)
            Integers or text.
        values : array_like of shape (n_ratings,)
            NaN and None are not ratings, though their user and item are kept.
        duplicates : {"error", "last", "mean", "sum", "count", "max"}
            What a pair with several values gets. "error" allows only equal ones, and "last" takes the
            latest by `time`, or else by position.
        time : array_like of shape (n_ratings,), optional
            When each was given: numbers, datetimes, or dates as text.
        negatives : {"error", "drop", "keep"}, optional
            What to do with values below 0. By default they are an error with "sum" and "count".
        """
        sides = factorize(as_labels(users, "users")), factorize(as_labels(items, "items"))
        return cls._collect(sides, values, duplicates, time, negatives)

    @classmethod
    def from_codes(
        cls,
        user_labels: Any,
        item_labels: Any,
        user_codes: Any,
        item_codes: Any,
        values: Any,
        *,
        duplicates: Duplicates = "error",
        time: Any = None,
        negatives: Negatives | None = None,
    ) -> "Ratings":
        """Do as ``from_triples(user_labels[user_codes], item_labels[item_codes], values)``, but faster.

        This suits dictionary-encoded columns. Labels may come in any order, be repeated or go unused.
        """
        sides = _recode(user_labels, user_codes, "user"), _recode(item_labels, item_codes, "item")
        return cls._collect(sides, values, duplicates, time, negatives)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        user: Any = "userId",
        item: Any = "movieId",
        rating: Any = "rating",
        *,
        duplicates: Duplicates = "error",
        values: Any = None,
        time: Any = None,
        negatives: Negatives | None = None,
        na_values: Any = None,
        time_format: str | None = None,
        decimal: DecimalMark | None = None,
    ) -> "Ratings":
        """Collect ratings from a long pandas, Polars or Arrow frame, as `read_ratings` does from a file.

        Parameters
        ----------
        frame : frame of shape (n_ratings, n_columns)
        user, item, rating : column name
            If the frame lacks a default name, that column is found as in a file. With ``rating=None`` every row
            counts as a rating of 1.
        duplicates, values, time, negatives, na_values, time_format, decimal
            As for `read_ratings`, but `time` is a name and never a position.
        """
        if not frames.is_frame(frame):
            import narwhals

            frame = narwhals.from_native(frame, eager_only=True).to_arrow()
        grid, chosen = (
            FrameGrid.of(frame),
            {"user": user, "item": item, "rating": "none" if rating is None else rating},
        )
        chosen = {
            role: key for role, key in chosen.items() if key in grid.keys or key != _DEFAULT_NAMES[role]
        }
        log = {"duplicates": duplicates, "values": values, "time": time, "negatives": negatives}
        forms = {"na_values": na_values, "time_format": time_format, "decimal": decimal}
        return cls(*frames.read_frame(grid, ReadOptions(layout="long", **chosen, **log, **forms)))

    @classmethod
    def from_matrix(cls, X: Any, users: Any = None, items: Any = None, *, na_values: Any = None) -> "Ratings":
        """Take ratings from a matrix with a row per user and a column per item, keeping their order.

        Parameters
        ----------
        X : array_like, sparse matrix or frame of shape (n_users, n_items)
            False, and the unstored cells of a sparse matrix or frame, are gaps. A frame is read as a wide file is,
            so totals and remarks are left out with a warning, unless labels are given as arrays.
        users : array_like of shape (n_users,), or the name of a frame's column, optional
            By default a frame's column of users, a pandas frame's index, or else 0, 1, 2 and so on.
        items : array_like of shape (n_items,), optional
            By default a frame's column names, or else 0, 1, 2 and so on.
        na_values : number, sequence of numbers or "", optional
            What else stands for a gap, or "" for nothing. A table whose gaps seem to be filled with
            a number such as 0 or 99 is an error without it.
        """
        name = users if isinstance(users, str) else None
        options = ReadOptions(layout="wide", items_in_rows=False, user=name, na_values=na_values)
        if frames.is_frame(X):
            grid = FrameGrid.of(X)
            if users is None and len(grid):
                _check_wide(grid, X.shape[1])
            if users is name and items is None and len(grid) and not frames.is_sparse_frame(X):
                return cls(*frames.read_frame(grid, options))
            X, users = _without_labels(grid, X.shape[1], users, options)
        matrix = frames.stored_cells(X) if frames.is_sparse_frame(X) else as_matrix(X, "X")
        users = _axis_labels(users, matrix.shape[0], "users")
        items = _axis_labels(
            frames.column_names(X) if items is None and frames.is_frame(X) else items,
            matrix.shape[1],
            "items",
        )
        rows = matrix.compressed()
        _finite(rows.values, "X")
        if marks := _as_numbers(options.marks) or [0] * (na_values is None and _is_boolean(X)):
            rows = keep_entries(rows, ~np.isin(rows.values, np.array(marks, rows.values.dtype)))
        elif na_values is None and is_nearly_full(rows):
            check_marks(rows, trusted=(-1, -9))
        # A later change to X must not reach a fitted model.
        return cls(users, items, replace(rows.copy() if rows is matrix else rows, labels=None))

    @classmethod
    def _collect(
        cls, sides: tuple, values: Any, duplicates: str, time: Any, negatives: str | None
    ) -> "Ratings":
        (users, rows), (items, columns) = sides
        check_choice(duplicates, "duplicates", DUPLICATES)
        check_choice(negatives or "keep", "negatives", NEGATIVES)
        stated = stated_by(getattr(values, "name", None), duplicates)
        values = as_values(values, "values")
        if not len(rows) == len(columns) == len(values):
            raise ValueError(
                "users, items and values must be of one length, "
                f"not {len(rows):,}, {len(columns):,} and {len(values):,}"
            )
        are_counts = duplicates in ("sum", "count")
        values = without_negatives(values, negatives, are_counts, partial(_refusal, values, "the values"))
        when = None
        if time is not None:
            if np.shape(time) != values.shape:
                raise ValueError(f"time must hold one time for each of the {len(values):,} values")
            # Copies, since a later change to the caller's arrays must not reach these.
            when = partial(np.take, as_times(time, partial(_refusal, time, "the times")).copy())
            values = values.copy()
        events = Events((len(users), len(items)), rows, columns, values, duplicates, when)
        try:
            return cls(users, items, events.merged(), events, stated)
        except RatedTwiceError as error:
            raise error.labelled(users, items) from None

    @cached_property
    def times(self) -> np.ndarray | None:
        return None if self.events is None else self.events.pair_times()

    def without_times(self) -> "Ratings":
        """Return the same ratings without the log behind their times, which takes more memory than they do."""
        return self if self.events is None else Ratings(self.users, self.items, self.rows, None, self.stated)

    def meaning(self, feedback: str | None = None, neutral: float | None = None) -> Feedback:
        """Return what the values mean to a model with these options."""
        if isinstance(self.stated, Feedback):
            return self.stated
        return Feedback.of(self.rows.values, feedback, neutral, self.stated)

    @property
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
        return Ratings, (self.users, self.items, self.rows, self.events, self.stated)

    def __repr__(self) -> str:
        values = self.rows.values
        scale = f" from {values.min():g} to {values.max():g}" if len(values) else ""
        return (
            f"<Ratings: {len(self.users):,} users, {len(self.items):,} items, {len(self):,} ratings{scale}>"
        )


def as_ratings(ratings: Any, *, timed: bool = False) -> Ratings:
    """Return a `Ratings` as it is, and make one from a long frame or from what `Ratings.from_matrix` takes.

    A frame is read as the same table is from a file. Its times are kept only if `timed`.
    """
    if isinstance(ratings, Ratings):
        return ratings
    if hasattr(ratings, "iloc") and ratings.ndim == 1 and len(named_roles(ratings.index.names)) > 1:
        # A pandas Series by user and item, as `groupby` and `stack` leave it.
        ratings = ratings.to_frame("value" if ratings.name is None else ratings.name)
    if frames.is_frame(ratings) and not frames.is_sparse_frame(ratings):
        grid = FrameGrid.of(ratings)
        if len(grid) or is_named_long(grid):
            return Ratings(*frames.read_frame(grid, ReadOptions(time=None if timed else "none")))
    try:
        made = Ratings.from_matrix(ratings)
    except TableError as error:
        raise TableError(f"{error} Such options go to Ratings.from_matrix") from None
    if len(made) == made.shape[0] * made.shape[1] and could_be_triples(made.rows.values.reshape(made.shape)):
        raise ValueError(
            f"this table of {made.shape[1]} columns has no gaps, and seems to hold a user and an item in each "
            "row; if so, pass it through Ratings.from_triples, and if each column is an item, through "
            "Ratings.from_matrix"
        )
    return made


def _check_wide(grid: FrameGrid, n_own: int) -> None:
    """Refuse a frame that has a row for each rating, or a first column of numbers that may or may not be labels."""
    users = grid.named("user")
    repeats = users and is_named_long(grid) and grid.distinct_share(users[0]) < 1
    if repeats or all(map(grid.named, ("user", "item", "rating"))):
        raise ValueError(f"the columns {grid.keys[:6]} show a row for each rating; use Ratings.from_frame")
    is_unnamed = grid.storage[:1] == ["number"] and not role_of(grid.name(0))
    if (
        is_unnamed
        and grid.width == n_own
        and grid.topic(0) not in ("id", "row_numbers")
        and holds_ids(grid, 0)
    ):
        raise ValueError(
            f"the column {grid.keys[0]!r} looks like labels, not ratings; if it holds the users, pass "
            f"Ratings.from_matrix(frame, users={grid.keys[0]!r}), and otherwise give their labels as users="
        )


def _without_labels(grid: FrameGrid, n_own: int, users: Any, options: ReadOptions) -> tuple[Any, Any]:
    """Return a wide frame's last `n_own` columns less any of labels, and its users unless those are given."""
    if users is options.user and len(grid):
        label = label_column(grid, options)
        users = None if label is None else grid.series(label)
    else:
        label = next((column for column in grid.named("user") if grid.rank(column) == 0), None)
    return grid.part([column for column in range(grid.width - n_own, grid.width) if column != label]), users


def _is_boolean(X: Any) -> bool:
    if frames.is_frame(X):
        return set(FrameGrid.of(X).storage[-X.shape[1] :]) == {"boolean"}
    if isinstance(X, list | tuple):
        return bool(X) and np.asarray(X[0]).dtype == bool and np.asarray(X).dtype == bool
    return getattr(X, "dtype", None) == np.dtype(bool)


def _as_numbers(marks: frozenset[str]) -> list[float]:
    try:
        return [float(mark) for mark in marks if mark]
    except ValueError:
        raise ValueError(f'na_values must be numbers, or "" for none, not {sorted(marks)}') from None


def as_values(values: Any, name: str) -> np.ndarray:
    """Return a sequence of ratings as float32 or float64, with NaN for a missing one."""
    array = as_array(values)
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
    distinct, renumbered[used] = factorize(labels[used])
    return distinct, renumbered.take(codes)


def _refusal(cells: Any, name: str, row: int, problem: str) -> ValueError:
    return ValueError(
        f"{as_array(cells)[row : row + 1].tolist()[0]!r}, at position {row:,} of {name}, {problem}"
    )
