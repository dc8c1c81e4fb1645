"""Carry the nearest rows from one part of a search to the next."""

import numpy as np

from ..jit import inline, kernel


@kernel
def merge_lists(best: tuple, queries: np.ndarray, starts: np.ndarray, found: tuple) -> None:
    """Merge run i of the flat `found` into row `queries[i]` of `best`. Both are (distances, indices, overlap)."""
    distances, indices, overlap = best
    k = indices.shape[1]
    for run in range(queries.size):
        query, old, new = queries[run], k - 1, starts[run + 1] - 1
        # From the far end, so that nothing is overwritten before it has moved. Slots past k are dropped.
        while new >= starts[run]:
            slot = old + 1 + new - starts[run]
            if old >= 0 and _precedes(
                found[0][new], found[1][new], distances[query, old], indices[query, old]
            ):
                entry = distances[query, old], indices[query, old], overlap[query, old]
                old -= 1
            else:
                entry = found[0][new], found[1][new], found[2][new]
                new -= 1
            if slot < k:
                distances[query, slot], indices[query, slot], overlap[query, slot] = entry


@inline
def _precedes(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    # An unfilled slot follows even a row that is infinitely far.
    return (
        other_index < 0 or distance < other_distance or (distance == other_distance and index < other_index)
    )
