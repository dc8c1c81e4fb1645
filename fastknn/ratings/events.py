"""From a log of events to one value for each pair: what words are worth, and how repeats merge."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, get_args

import numpy as np

from ..data import Compressed
from ..data.compressed import from_cells
from ..data.ties import sorted_with_order
from ..spelling import listed, option
from .feedback import Stated
from .options import Duplicates, Negatives
from .times import Refuse

DUPLICATES, NEGATIVES = get_args(Duplicates), get_args(Negatives)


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

    def labelled(self, users: np.ndarray, items: np.ndarray) -> "RatedTwiceError":
        """Return the error with labels where it has positions."""
        return RatedTwiceError(users.item(self.user), items.item(self.item), self.values, self.positions)

    def __str__(self) -> str:
        rules = [option("duplicates", rule) for rule in ("sum", "max", "last", "mean")]
        return (
            f"user {self.user!r} rated item {self.item!r} twice, as {self.values[0]:g} and "
            f"{self.values[1]:g}; remove one, or pass {', '.join(rules[:-1])} or {rules[-1]}"
        )


@dataclass(frozen=True, eq=False)
class Events:
    """The lines of a log, in its own order.

    Attributes
    ----------
    shape : (int, int)
    rows, columns, values : ndarray of shape (n_events,)
        The positions of the user and the item, and the value, which is NaN for a line that does not count.
    rule : str
        One of `DUPLICATES`.
    when : callable or None
        Returns the times of the events at some positions. Few jobs use times, so only those read them.
    """

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    rule: str
    when: Callable[[np.ndarray], np.ndarray] | None = None

    def merged(self) -> Compressed:
        """Return each pair's value. A `RatedTwiceError` from here has positions in place of labels."""
        present = ~np.isnan(self.values)
        kept = slice(None) if present.all() else present
        values = np.ones_like(self.values[kept]) if self.rule == "count" else self.values[kept]
        summed = self._summed(values, kept)
        adds_exactly = self.rule in ("sum", "count") and _add_exactly(values)
        if summed.nnz == len(values) or adds_exactly:
            indices = summed.indices.astype(np.int32, copy=False)
            return Compressed(self.shape, summed.data, summed.indptr.astype(np.int64), indices)
        # A sum taken in order of value does not depend on the order of the input.
        events, firsts = self._by_pair(by_value=self.rule not in ("error", "last"))
        pairs = events[firsts]
        return from_cells(self.shape, self.rows[pairs], self.columns[pairs], self._merge(events, firsts))

    def pair_times(self, *, latest: bool = False) -> np.ndarray:
        """Return the time of each merged value: of its latest event if asked or kept, or else of its first."""
        assert self.when is not None
        counted = np.flatnonzero(~np.isnan(self.values))
        known, is_whole = self.when(counted), len(counted) == len(self.values)
        del counted
        if is_whole:
            # Where no pair repeats, this takes a fraction of the time and memory of a sort.
            by_pair = self._summed(known.view(f"u{known.itemsize}"), slice(None))
            if by_pair.nnz == len(known):
                return by_pair.data.view(known.dtype)
        events, firsts = self._by_pair()
        times = known[events if is_whole else np.cumsum(~np.isnan(self.values))[events] - 1]
        if len(firsts) == len(times):
            return times
        return (np.maximum if latest or self.rule == "last" else np.minimum).reduceat(times, firsts)

    def until(self, moments: np.ndarray, is_cut: np.ndarray) -> "Events":
        """Return the log as it stood at some moment for each user, but whole for those whom a mask leaves out."""
        assert self.when is not None
        events, values = np.flatnonzero(~np.isnan(self.values)), self.values.copy()
        users = self.rows[events]
        values[events[is_cut[users] & (self.when(events) > moments[users])]] = np.nan
        return replace(self, values=values)

    def _summed(self, numbers: np.ndarray, kept: slice | np.ndarray) -> Any:
        """Return SciPy's compressed rows of a number for each of some events, summed by pair."""
        from scipy.sparse import coo_array

        return coo_array((numbers, (self.rows[kept], self.columns[kept])), shape=self.shape).tocsr()

    def _by_pair(self, by_value: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the events that count, sorted by pair, and where each pair starts among them."""
        events = np.flatnonzero(~np.isnan(self.values))
        pairs = self.rows[events].astype(np.int64) * self.shape[1] + self.columns[events]
        order = np.lexsort((self.values[events], pairs)) if by_value else sorted_with_order(pairs)[1]
        return events[order], np.flatnonzero(np.diff(pairs[order], prepend=-1))

    def _merge(self, events: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        values, counts = self.values[events], np.diff(firsts, append=len(events))
        lasts = firsts + counts - 1
        if self.rule in ("sum", "mean"):
            sums = np.add.reduceat(values, firsts, dtype=np.float64)
            means = np.where(values[firsts] == values[lasts], values[lasts], sums / counts)
            return (sums if self.rule == "sum" else means).astype(values.dtype)
        if self.rule == "count":
            return counts.astype(values.dtype)
        pair_of = np.repeat(np.arange(len(firsts)), counts)
        clashes = np.flatnonzero((pair_of[1:] == pair_of[:-1]) & (values[1:] != values[:-1]))
        if self.rule == "error" and len(clashes):
            clash = clashes[np.argmin(events[clashes + 1])]
            first, second = events[clash : clash + 2].tolist()
            pair = self.rows.item(first), self.columns.item(first)
            raise RatedTwiceError(*pair, (self.values.item(first), self.values.item(second)), (first, second))
        if self.rule == "last" and self.when is not None and len(clashes):
            # Only these times matter, and of equal ones the later line wins.
            torn = np.flatnonzero(np.isin(pair_of, pair_of[clashes]))
            values[torn] = values[torn][np.lexsort((self.when(events[torn]), pair_of[torn]))]
        return values[lasts]


class Contents(NamedTuple):
    """What a reader found in a table: the arguments of `Ratings`."""

    users: np.ndarray
    items: np.ndarray
    rows: Compressed
    events: Events | None
    stated: Stated


def _add_exactly(values: np.ndarray) -> bool:
    largest = 2.0 ** np.finfo(values.dtype).nmant
    return bool((values == np.floor(values)).all() and np.abs(values).sum(dtype=np.float64) < largest)


def check_words(values: Any) -> dict[str, float]:
    """Return what each word for an event is worth, by its text."""
    if not isinstance(values, Mapping) or not values:
        raise TypeError(f'values must be a dict such as {{"view": 1, "purchase": 5}}, not {values!r}')
    for word, value in values.items():
        if not isinstance(value, Real) or math.isinf(value):
            raise ValueError(f"the value of {word!r} must be a number, not {value!r}")
    return {_word(word): float(value) for word, value in values.items()}


def worth(words: list[str], values: dict[str, float], refuse: Refuse) -> np.ndarray:
    """Return the value of each of some distinct words, and NaN for "". Letter case may differ."""
    known = {"": math.nan} | {word.casefold(): value for word, value in values.items()} | values
    found = [known.get(word, known.get(word.casefold())) for word in words]
    if None in found:
        lacking = list(dict.fromkeys(word for word, value in zip(words, found, strict=True) if value is None))
        others = f", nor {'have' if len(lacking) > 2 else 'has'} {listed(lacking[1:])}" * (len(lacking) > 1)
        raise refuse(
            found.index(None),
            f"has no value{others}. Add {option('values', {lacking[0]: 1})}, or with the value nan leave "
            "such events out",
        )
    return np.array(found)


def _word(word: Any) -> str:
    if isinstance(word, bool) or (isinstance(word, float) and word.is_integer()):
        word = int(word)
    return str(word).strip()


def without_negatives(
    values: np.ndarray, negatives: str | None, are_counts: bool, refuse: Refuse
) -> np.ndarray:
    """Treat values below 0 as the option says. By default they are an error among counts."""
    negatives = negatives or ("error" if are_counts else "keep")
    if negatives == "keep" or not (below := values < 0).any():
        return values
    if negatives == "drop":
        return np.where(below, np.nan, values).astype(values.dtype)
    raise refuse(
        int(below.argmax()),
        f"is a negative count. If such lines are returns, {option('negatives', 'drop')} leaves them out, and "
        f"{option('negatives', 'keep')} lets them count against the item",
    )
