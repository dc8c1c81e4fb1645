"""Searching in arrays, without branches that would be mispredicted."""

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
