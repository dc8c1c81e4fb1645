"""Two ways to weigh a cell's neighbours: by their nearness, and so that their mean is a local ridge regression.

With weights w that sum to 1, the neighbours' centre c and their covariance S, the regression's value at the query q
is Σ w (1 + (q − c)ᵀ (S + ridge)⁻¹ (x − c)) × value. Those factors do not depend on the values, so they serve a
vote as well as a mean.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inline, kernel
from ..simd.lanes import Lanes, mul_add
from ..simd.memory import Memory
from ..simd.tracing import traced
from .algebra import WIDTH, add_combination, clear, dot, invert, load, store, zeros

NEAREST_DISTANCE = 0.01
"""What is added to each squared distance, as a share of the furthest neighbour's."""
RIDGE = 0.03
"""As a share of the trace of the neighbours' covariance."""


class Workspace(NamedTuple):
    offsets: np.ndarray  # (k, WIDTH): x − c
    weighted: np.ndarray  # (k, WIDTH): w (x − c)
    system: np.ndarray  # (WIDTH, WIDTH)
    vectors: np.ndarray  # (2, WIDTH)


@kernel
def weigh_neighbors(
    queries: np.ndarray,
    points: np.ndarray,
    n_columns: int,
    neighbors: np.ndarray,
    distances: np.ndarray,
    work: Workspace,
    nearness: np.ndarray,
    regression: np.ndarray,
) -> None:
    """Write both kinds of weight, of shape (queries, k). Queries and points are padded to `WIDTH` columns."""
    k, slopes = neighbors.shape[1], work.vectors[1]
    for query in range(len(queries)):
        sharp, broad, near = nearness[query], regression[query], neighbors[query]
        scale = 1 / (distances[query, k - 1] + 1e-9)
        for slot in range(k):
            broad[slot] = 1 / (distances[query, slot] * scale + NEAREST_DISTANCE)
            sharp[slot] = broad[slot] * broad[slot] * broad[slot]
        _normalize(sharp)
        _normalize(broad)
        center = zeros()
        for slot in range(k):
            center = _add_point(center, broad[slot], points, near[slot])
        for slot in range(k):
            _store_offset(work.offsets, slot, 1.0, load(points, near[slot] * WIDTH), center)
            _store_offset(work.weighted, slot, broad[slot], load(points, near[slot] * WIDTH), center)
        _store_offset(work.vectors, 0, 1.0, load(queries, query * WIDTH), center)
        _solve(work, n_columns, slopes)
        for slot in range(k):
            broad[slot] += dot(slopes, work.weighted[slot])


@inline
def _normalize(weights: np.ndarray) -> None:
    total = 0.0
    for weight in weights:
        total += weight
    reciprocal = 1 / total
    for slot in range(len(weights)):
        weights[slot] *= reciprocal


@inline
def _solve(work: Workspace, size: int, slopes: np.ndarray) -> None:
    """Write (S + ridge)⁻¹ (q − c)."""
    system, trace = work.system, 0.0
    clear(system)
    for column in range(size):
        add_combination(system[column], work.weighted[:, column], work.offsets, WIDTH)
        trace += system[column, column]
    for column in range(size):
        system[column, column] += RIDGE * trace + 1e-9
    invert(system, size)
    clear(slopes)
    add_combination(slopes, work.vectors[0, :size], system, WIDTH)


@traced
def _add_point(total: Lanes, weight: Lanes, points: Memory, point: Lanes) -> Lanes:
    return mul_add(weight, load(points, point * WIDTH), total)


@traced
def _store_offset(out: Memory, row: Lanes, weight: Lanes, point: Lanes, center: Lanes) -> None:
    store(out, row * WIDTH, weight * (point - center))
