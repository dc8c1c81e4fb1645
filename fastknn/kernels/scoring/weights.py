"""Weigh the neighbours that were picked, and average their values."""

from typing import NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import kernel
from .selection import Selection


class SimilarityScale(NamedTuple):
    """similarity = top − (distance / unit)^p / columns, or 0 where that is at most `noise`."""

    unit: float
    p: float
    columns: float  # 0 stands for each pair's own overlap.
    noise: float
    top: float = 1.0


@kernel
def to_similarities(
    distances: np.ndarray, overlap: np.ndarray, scale: SimilarityScale, out: np.ndarray
) -> None:
    """Convert flat float64 distances. `overlap` is read only if the scale asks for it."""
    # A loop for each step, so that the usual powers become vector code.
    for pair in range(len(out)):
        out[pair] = distances[pair]
    if scale.unit != 1:
        for pair in range(len(out)):
            out[pair] /= scale.unit
    if scale.p == 2:
        for pair in range(len(out)):
            out[pair] *= out[pair]
    elif scale.p != 1:
        for pair in range(len(out)):
            out[pair] **= scale.p
    if scale.columns == 0:
        for pair in range(len(out)):
            out[pair] /= overlap[pair]
    elif scale.columns != 1:
        for pair in range(len(out)):
            out[pair] /= scale.columns
    for pair in range(len(out)):
        out[pair] = scale.top - out[pair] if scale.top - out[pair] > scale.noise else 0.0


@kernel
def to_inverse_distances(picks: Selection, out: np.ndarray) -> None:
    """Weigh by 1 / distance. Neighbours at distance 0, if a cell has any, weigh 1 and the rest 0."""
    for cell in range(len(picks.counts)):
        exact = False
        for slot in range(picks.counts[cell]):
            out[cell, slot] = 1 / abs(picks.distances[cell, slot])
            exact |= out[cell, slot] == np.inf
        if exact:
            for slot in range(picks.counts[cell]):
                out[cell, slot] = out[cell, slot] == np.inf


@kernel
def average(
    picks: Selection,
    weights: np.ndarray,
    values: np.ndarray,
    damping: float,
    out: np.ndarray,
    used: np.ndarray,
) -> None:
    """Write Σ weight × value / (Σ weight + damping), or 0 without weight, and count the positive weights."""
    for cell in range(len(picks.counts)):
        total, weight, positive = 0.0, 0.0, 0
        for slot in range(picks.counts[cell]):
            total += weights[cell, slot] * values[np.uint64(picks.entries[cell, slot])]
            weight += weights[cell, slot]
            positive += weights[cell, slot] > 0
        out[cell] = total / (weight + damping) if positive else 0.0
        used[cell] = positive


@kernel
def count_overlap(
    queries: Entries, rows: Entries, postings: Entries, asking: np.ndarray, picks: Selection, out: np.ndarray
) -> None:
    """Count the columns that each cell's query, `asking[cell]`, shares with each of its picks."""
    for cell in range(len(picks.counts)):
        query = asking[cell]
        ours = queries.columns[queries.starts[query] : queries.starts[query + 1]]
        for slot in range(picks.counts[cell]):
            row = postings.columns[picks.entries[cell, slot]]
            theirs = rows.columns[rows.starts[row] : rows.starts[row + 1]]
            shared = a = b = 0
            while a < len(ours) and b < len(theirs):
                x, y = ours[a], theirs[b]
                shared, a, b = shared + (x == y), a + (x <= y), b + (y <= x)
            out[cell, slot] = shared
