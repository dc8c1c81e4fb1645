"""Who rated what, and when: all that a recommender keeps of its ratings, and how later events join them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data import Compressed
from ..data.compressed import entry_rows, from_cells, take_rows
from ..data.ties import sorted_with_order
from ..ratings.feedback import Stated
from ..ratings.labels import Lookup, as_labels
from ..ratings.ratings import Ratings, as_ratings
from ..ratings.times import as_times
from ..runtime import warn_caller
from ..spelling import option
from .recency import time_order


class People(NamedTuple):
    """Some people's ratings of the fitted items."""

    rated: Compressed
    double_ages: np.ndarray | None = None
    """Along the values, as in `TimeOrder`. None if the order of the ratings is unknown, or does not count."""

    def slice(self, span: slice) -> "People":
        entries = slice(self.rated.starts[span.start], self.rated.starts[span.stop])
        ages = None if self.double_ages is None else self.double_ages[entries]
        return People(self.rated.slice(span.start, span.stop), ages)

    def followed_by(self, later: "People", adds: bool, timed: bool) -> "People":
        """Return the same people with more events, which come after all of theirs."""
        if not timed:
            return People(merged(self.rated, later.rated, adds)[0])
        rated, times = merged(self.rated, later.rated, adds, (self._times(), later._times() + 2**32))
        return People(rated, time_order(rated, times).double_ages)

    def _times(self) -> np.ndarray:
        """Return numbers that are in the order of the times."""
        ages = np.zeros(len(self.rated.values)) if self.double_ages is None else self.double_ages
        return -ages.astype(np.int64)


@dataclass(frozen=True, eq=False)
class History:
    """Ratings, perhaps with times. A loaded model's arrays stay in the file's narrow types until they are used."""

    users: Lookup
    items: Lookup
    rows: Compressed
    dtype: np.dtype
    """That of the values, once widened."""
    stated: Stated
    times: np.ndarray | None = None
    """Along the values: when each pair last had an event, as a number."""
    time_unit: str | None = None
    """For dates, the unit since 1970: "s" or "us"."""
    double_ages: np.ndarray | None = None

    @staticmethod
    def of(
        ratings: Ratings, times: np.ndarray | None = None, double_ages: np.ndarray | None = None
    ) -> "History":
        rows, unit = ratings.rows, None
        if times is not None and times.dtype.kind == "M":
            times, unit = times.view(np.int64), np.datetime_data(times.dtype)[0]
        lookups = ratings.user_lookup, ratings.item_lookup
        return History(*lookups, rows, rows.values.dtype, ratings.stated, times, unit, double_ages)

    @cached_property
    def ratings(self) -> Ratings:
        return Ratings(self.users.labels, self.items.labels, self._widened(self.rows), None, self.stated)

    def people(self, users: np.ndarray) -> People:
        """Return the ratings of the users at some positions, and none for -1."""
        if len(users) == 1 and (user := users.item()) >= 0:
            # As below, but in a third of the time.
            rows, entries = self.rows, slice(*self.rows.starts[user : user + 2].tolist())
            rated = one_row(rows.columns[entries], rows.values[entries], rows.shape[1], self.dtype)
            return People(rated, None if self.double_ages is None else self.double_ages[entries])
        rated = self._widened(take_rows(self.rows, users))
        return People(rated, None if self.double_ages is None else take_rows(self._ages, users).values)

    def narrow_rows(self) -> Compressed:
        """Return the rows in the narrowest types that hold them, for a file or a message."""
        values = narrowest(self.rows.values, np.uint8, np.float16, np.float32)
        return replace(self.rows, values=values, columns=narrowest(self.rows.columns, np.uint16))

    def with_events(self, events: Ratings, times: Any, adds: bool) -> tuple[Ratings, np.ndarray | None]:
        """Return all ratings, and their times. Items keep their positions. Events without times are the latest."""
        users, items = _extended(self.users, events.users), _extended(self.items, events.items)
        if self.users.is_sorted:
            users = Lookup(np.sort(users.labels, kind="stable"), "user")
        shape = len(users.labels), len(items.labels)
        own, _ = moved(
            self.ratings.rows, shape, users.find(self.users.labels), np.arange(len(self.items.labels))
        )
        new, order = moved(events.rows, shape, users.find(events.users), items.find(events.items))
        both = (
            None if self.times is None else self._beside(None if times is None else times[order], len(order))
        )
        rows, times = merged(own, new, adds, both)
        return Ratings(users.labels, items.labels, rows, None, self.stated), times

    @cached_property
    def _ages(self) -> Compressed:
        assert self.double_ages is not None
        return replace(self.rows, values=self.double_ages)

    def _widened(self, rows: Compressed) -> Compressed:
        if rows.values.dtype == self.dtype and rows.columns.dtype == np.int32:
            return rows
        values, columns = (
            rows.values.astype(self.dtype, copy=False),
            rows.columns.astype(np.int32, copy=False),
        )
        return Compressed(rows.shape, values, rows.starts, columns)

    def _beside(self, times: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return these times and those of so many more events, in one type."""
        assert self.times is not None
        own = self.times.astype(np.float64 if self.times.dtype.kind == "f" else np.int64)
        own = own.view(f"M8[{self.time_unit}]") if self.time_unit else own
        if times is None or not count:
            return own, np.full(count, own.max() + 1)
        if (times.dtype.kind == "M") != (own.dtype.kind == "M"):
            raise ValueError(
                f"the model's times are like {own[0]}, but the new ones are like {times[0]}; write them in one way"
            )
        both = np.concatenate([own, times])
        as_times(both, lambda place, problem: ValueError(f"the time {both[place]} {problem}"))
        return both[: len(own)], both[len(own) :]


def with_times(ratings: Any, recency: bool | None) -> tuple[Ratings, np.ndarray | None]:
    """Return ratings, and when each pair last had an event if that is known and wanted. True insists on it."""
    ratings, times = as_ratings(ratings, timed=recency is not False), None
    if recency is not False and ratings.events is not None and len(ratings):
        try:
            times = _in_usual_type(ratings.events.pair_times(latest=True))
        except ValueError as error:
            if recency:
                raise
            warn_caller(
                f"the times cannot be read, so lists will not favour what is recent: {str(error).rstrip('.')}. If "
                f"they are dates in another form, give their {option('time_format')}",
                UserWarning,
            )
    if recency and times is None:
        raise ValueError(f"{option('recency', True)} needs times; name their column with {option('time')}")
    return ratings, times


def _in_usual_type(times: np.ndarray) -> np.ndarray:
    """Return numbers in 64 bits, and dates in seconds or else microseconds, whichever library they came from."""
    if times.dtype.kind != "M":
        return times.astype(np.float64 if times.dtype.kind == "f" else np.int64, copy=False)
    seconds = times.astype("M8[s]")
    return seconds if (seconds == times).all() else times.astype("M8[us]")


def narrowest(array: np.ndarray, *dtypes: type) -> np.ndarray:
    """Return the array in the first of some types that holds every value exactly, or else as it is."""
    for dtype in dtypes:
        with np.errstate(all="ignore"):
            narrow: np.ndarray = array.astype(dtype, copy=False)
        if np.array_equal(narrow, array):
            return narrow
    return array


def one_row(columns: Any, values: Any, width: int, dtype: np.dtype) -> Compressed:
    starts = np.array([0, len(values)], np.int64)
    return Compressed((1, width), np.asarray(values, dtype), starts, np.asarray(columns, np.int32))


def moved(
    rows: Compressed, shape: tuple[int, int], new_rows: np.ndarray, new_columns: np.ndarray
) -> tuple[Compressed, np.ndarray]:
    """Return the values in other rows and columns, without those of column -1, and which entry each one was."""
    owners, columns = new_rows[entry_rows(rows)], new_columns[rows.columns]
    kept = np.flatnonzero(columns >= 0)
    order = kept[sorted_with_order((owners.astype(np.int64) * shape[1] + columns)[kept])[1]]
    return from_cells(shape, owners[order], columns[order], rows.values[order]), order


def merged(
    old: Compressed, new: Compressed, adds: bool, times: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[Compressed, Any]:
    """Return the cells of both, and their times if given. Values in one cell add up, or else the later one stands."""
    old_cells, cells = (
        entry_rows(each).astype(np.int64) * old.shape[1] + each.columns for each in (old, new)
    )
    places = old_cells.searchsorted(cells)
    is_fresh = old_cells.searchsorted(cells, "right") == places
    repeats, before = places[~is_fresh], places[is_fresh]

    def joined(of_old: np.ndarray, of_new: np.ndarray, of_repeats: np.ndarray) -> np.ndarray:
        of_old = of_old.copy()
        of_old[repeats] = of_repeats
        return np.insert(of_old, before, of_new[is_fresh])

    earlier, values, all_times = old.values[repeats], new.values[~is_fresh], None
    if times is not None:
        earlier_times, new_times = times[0][repeats], times[1][~is_fresh]
        all_times = joined(*times, np.maximum(earlier_times, new_times))
        values = values if adds else np.where(new_times >= earlier_times, values, earlier)
    rows, columns = np.divmod(np.insert(old_cells, before, cells[is_fresh]), old.shape[1])
    all_values = joined(old.values, new.values, earlier + values if adds else values)
    return from_cells(old.shape, rows, columns, all_values), all_times


def _extended(known: Lookup, labels: np.ndarray) -> Lookup:
    """Return the known labels, and after them any new ones."""
    new = labels[known.find(labels) < 0]
    if not len(new):
        return known
    if new.dtype == known.labels.dtype:
        return Lookup(np.concatenate([known.labels, new]), known.noun)
    return Lookup(as_labels([*known.labels.tolist(), *new.tolist()], f"the {known.noun}s"), known.noun)
