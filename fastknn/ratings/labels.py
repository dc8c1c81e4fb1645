"""User and item labels: checking them, numbering them and finding them again."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any
from uuid import UUID

import numpy as np

from ..spelling import listed

# Integers are found through a direct table when it needs at most this many slots for each of them.
_SLOTS_PER_LABEL = 64


def is_single(labels: Any) -> bool:
    """Tell one label from a sequence of them."""
    if hasattr(labels, "__array__"):
        return np.ndim(labels) == 0
    return isinstance(labels, str | bytes) or not isinstance(labels, Collection | Iterator)


def as_array(column: Any) -> np.ndarray:
    """Return a sequence as an array. Arrow's own conversion turns a dictionary's nulls into values."""
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        column = column.array.__arrow_array__()
    if getattr(getattr(column, "dtype", None), "tz", None):
        return column.to_numpy("datetime64[us]")  # In UTC, where NumPy's own way would make objects.
    if type(column).__module__.startswith("pyarrow"):
        if hasattr(column.type, "index_type"):
            column = column.cast(column.type.value_type)
        if hasattr(column.type, "storage_type"):
            return np.fromiter(column.to_pylist(), object, len(column))
    return np.asanyarray(column)


def as_labels(labels: Any, name: str, *, mixed: bool = False) -> np.ndarray:
    """Return one label or many as a 1-D array: of integers, or of Python strings with dtype object.

    Labels that are only looked up may be `mixed`: integers and text together, with dtype object.
    """
    # A request for one list takes so little time that the general checks would show.
    plain = [labels] if type(labels) in (int, str) else labels
    if type(plain) in (list, tuple, set) and (types := set(map(type, plain))) in ({int}, {str}):
        try:
            return np.fromiter(plain, object if str in types else np.int64, len(plain))
        except OverflowError:
            pass
    if not hasattr(labels, "__array__"):
        # NumPy's own guess would turn a mix of numbers and text into text.
        labels = np.fromiter([labels] if is_single(labels) else labels, object)
    array = np.atleast_1d(labels if type(labels) is np.ndarray else np.asarray(as_array(labels)))
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat sequence of labels, but its shape is {array.shape}")
    if array.dtype.kind in "UT":
        return array.astype(object)
    if array.dtype == object:
        return _from_objects(array, name, mixed)
    if array.dtype.kind == "f":
        return _from_floats(array, name)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers or text, not {array.dtype}; convert them with str")
    too_large = array.dtype == np.uint64 and array.max(initial=0) >= 2**63
    return array if too_large else array.astype(np.int64, copy=False)


def _from_objects(array: np.ndarray, name: str, mixed: bool) -> np.ndarray:
    types = set(map(type, array))
    if types and all(issubclass(kind, str) for kind in types):
        return array if types == {str} else np.fromiter(map(str.__str__, array), object, len(array))
    if any(issubclass(kind, UUID | Decimal) for kind in types):
        return _from_objects(_as_plain(array), name, mixed)
    if bool not in types and all(issubclass(kind, int | np.integer) for kind in types):
        numbers = list(map(int, array))
        low, high = min(numbers, default=0), max(numbers, default=0)
        if low >= -(2**63) and high < 2**63:
            return np.array(numbers, np.int64)
        if low >= 0 and high < 2**64:
            return np.array(numbers, np.uint64)
        raise ValueError(f"{name} holds integers of more than 64 bits; give them as text")
    if bool not in types and all(issubclass(kind, int | float | np.integer | np.floating) for kind in types):
        return _from_floats(array.astype(np.float64), name)
    if mixed and bool not in types and all(issubclass(kind, str | int | np.integer) for kind in types):
        return array
    found = ", ".join(sorted(kind.__name__ for kind in types))
    raise TypeError(f"{name} must be all integers or all text, with none missing, but holds {found}")


def _as_plain(array: np.ndarray) -> np.ndarray:
    """Turn database ids into labels: decimals into integers if all fit, and otherwise text, as UUIDs."""
    decimals = [label for label in array if isinstance(label, Decimal) and label.is_finite()]
    whole = all(label == int(label) and abs(label) < 2**63 for label in decimals)

    def plain(label: Any) -> Any:
        if isinstance(label, Decimal):
            return None if not label.is_finite() else int(label) if whole else f"{label:f}"
        return str(label) if isinstance(label, UUID) else label

    return np.fromiter(map(plain, array), object, len(array))


def _from_floats(array: np.ndarray, name: str) -> np.ndarray:
    """Return whole numbers as integers: `numpy.loadtxt`, for one, gives labels as floats."""
    whole = (np.abs(array) <= 2.0 ** (np.finfo(array.dtype).nmant + 1)) & (array == np.floor(array))
    if not whole.all():
        place = int(np.argmin(whole))
        raise ValueError(
            f"{name} must be integers or text, with none missing, but {name}[{place}] is {array[place]}"
        )
    return array.astype(np.int64)


def check_distinct(labels: np.ndarray, name: str) -> None:
    """Refuse labels that would merge two rows or two columns."""
    if len(set(labels.tolist())) < len(labels):
        repeated = [label for label, count in Counter(labels.tolist()).items() if count > 1]
        raise ValueError(f"{name} must be distinct, but these are repeated: {listed(repeated)}; rename them")


class Lookup:
    """Finds the positions of labels among distinct ones, which are users or items as `noun` says."""

    def __init__(self, labels: np.ndarray, noun: str) -> None:
        self.labels = labels
        self.noun = noun

    def __reduce__(self) -> tuple:
        return Lookup, (self.labels, self.noun)

    def find(self, asked: np.ndarray) -> np.ndarray:
        """Return the int32 position of each label that `as_labels` gave, or -1 for an unknown one."""
        known = self.labels
        if not len(asked) or not len(known):
            return np.full(len(asked), -1, np.int32)
        is_text = known.dtype == object
        if len(asked) < 16 and asked.dtype == known.dtype and self.is_sorted:
            # A service asks for one user at a time, and a dict of all users would cost each process its memory.
            labels = asked.tolist()
            if not is_text or all(type(label) is str for label in labels):
                ordered, last = self._sequence, len(known) - 1
                found = [bisect_left(ordered, label, 0, last) for label in labels]
                return np.array(
                    [at if ordered[at] == one else -1 for at, one in zip(found, labels, strict=True)],
                    np.int32,
                )
        if not any(isinstance(label, str) == is_text for label in (asked if asked.dtype == object else [0])):
            raise TypeError(
                f"the {self.noun} labels of the ratings are {_described(known)}, but those asked for are "
                f"{_described(asked)}; convert one to match the other"
            )
        if known.dtype != np.int64 or asked.dtype != np.int64 or len(asked) < 16:
            return np.fromiter(map(self._positions.get, asked.tolist(), repeat(-1)), np.int32, len(asked))
        order, low, table = self._integers
        if table is None:
            nearest = order[np.minimum(np.searchsorted(known[order], asked), len(known) - 1)]
        else:
            nearest = table.take(asked - low, mode="clip")
        nearest[known[nearest] != asked] = -1
        return nearest

    def require(self, asked: np.ndarray) -> np.ndarray:
        """Return the positions of labels that must all be known."""
        positions = self.find(asked)
        if (positions < 0).any():
            raise ValueError(f"the ratings have no {self.noun} {listed(asked[positions < 0])}")
        return positions

    @cached_property
    def is_sorted(self) -> bool:
        return bool((self.labels[1:] > self.labels[:-1]).all())

    @cached_property
    def _sequence(self) -> Any:
        """The labels, in the form that hands them to Python most quickly."""
        labels = self.labels
        return (
            labels
            if labels.dtype == object
            else np.require(labels.view(labels.dtype.type), requirements="A").data
        )

    @cached_property
    def _positions(self) -> dict:
        return dict(zip(self.labels.tolist(), range(len(self.labels)), strict=True))

    @cached_property
    def _integers(self) -> tuple[np.ndarray, int, np.ndarray | None]:
        """The labels' sorted order, the lowest, and a table of positions from there on if it is small."""
        order = np.argsort(self.labels, kind="stable").astype(np.int32)
        low, high = int(self.labels[order[0]]), int(self.labels[order[-1]])
        if high - low > _SLOTS_PER_LABEL * len(order):
            return order, low, None
        table = np.zeros(high - low + 1, np.int32)
        table[self.labels[order] - low] = order
        return order, low, table


def _described(labels: np.ndarray) -> str:
    return f"{'text (str)' if labels.dtype == object else 'integers (int)'}, such as {listed(labels[:1])}"
