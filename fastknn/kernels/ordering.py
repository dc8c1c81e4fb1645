"""Binary search and quickselect, whose inner loops have no branch to mispredict."""

from typing import Any

import numpy as np

from .jit import inline


@inline
def last_at_most(rising: np.ndarray, value: int) -> int:
    """Binary search: return the last place whose number is at most `value`, or else 0."""
    low, size = 0, len(rising)
    while size > 1:
        half = size >> 1
        low, size = low + half * (rising[low + half] <= value), size - half
    return low


@inline
def quickselect(keys: np.ndarray, ties: np.ndarray, position: int) -> None:
    """Reorder both arrays until `position` holds the pair (key, tie) that sorting would put there.

    Smaller pairs end up before it, and larger ones after. No two pairs may be equal, and no key NaN.
    """
    start, stop, state = 0, len(keys), 1
    while stop - start > 1:
        # The pivot is the sampled key that ranks in its sample as the position does in the range.
        n_samples = 1 if stop - start < 16 else 3 if stop - start < 256 else 15
        for slot in range(start, start + n_samples):
            state = (state * 48271 + 11) & 0x7FFFFFFF
            _swap(keys, ties, slot, slot + (state * (stop - slot) >> 31))
            while slot > start and keys[slot] < keys[slot - 1]:
                _swap(keys, ties, slot, slot - 1)
                slot -= 1
        _swap(keys, ties, start + (position - start) * n_samples // (stop - start), stop - 1)
        pivot, pivot_tie, boundary = keys[stop - 1], ties[stop - 1], np.uint64(start)
        for slot in range(np.uint64(start), np.uint64(stop - 1)):
            key, tie = keys[slot], ties[slot]
            keys[slot], ties[slot] = keys[boundary], ties[boundary]
            keys[boundary], ties[boundary] = key, tie
            boundary += np.uint64((key < pivot) | (key == pivot) & (tie < pivot_tie))
        middle: Any = np.int64(boundary)
        _swap(keys, ties, middle, stop - 1)
        if middle == position:
            break
        start, stop = (middle + 1, stop) if middle < position else (start, middle)


@inline
def _swap(keys: np.ndarray, ties: np.ndarray, a: int, b: int) -> None:
    keys[a], keys[b], ties[a], ties[b] = keys[b], keys[a], ties[b], ties[a]
