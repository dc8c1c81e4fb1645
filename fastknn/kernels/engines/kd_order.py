"""Put rows in k-d order, and find the box around each run of them."""

import math
from typing import Any

import numpy as np

from ..jit import inline, kernel
from ..ordering import quickselect
from ..rows import load_floats
from ..simd.lanes import Lanes, larger, smaller, where
from ..simd.tracing import traced

_SAMPLE = 24


@kernel
def split_runs(
    points: np.ndarray,
    patterns: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """For each size, split each run of twice as many positions at its middle, by its most spread column.

    Rows arrive sorted by their pattern of gaps, which `patterns` gives by position unless it is empty. Only rows of
    the pattern at the middle move. `keys` is a workspace, and so is `columns` but for its first row of scales.
    """
    for size in sizes:
        for middle in range(first + size, stop, 2 * size):
            start, end = middle - size, min(middle + size, stop)
            while patterns.size and patterns[start] != patterns[middle]:
                start += 1
            while patterns.size and patterns[end - 1] != patterns[middle]:
                end -= 1
            column = _most_spread(points, order, start, end, columns)
            for position in range(start, end):
                key = points[np.uint32(order[position]), column]
                keys[position] = key if key == key else 0
            # Equal points are split by their rows.
            quickselect(keys[start:end], order[start:end], middle - start)


@inline
def _most_spread(points: np.ndarray, order: np.ndarray, start: int, end: int, columns: np.ndarray) -> int:
    """Judge by the mean deviation of a sample, which favours two clusters over a long tail."""
    scales, means, spreads, stride = columns[0], columns[1], columns[2], (end - start) // _SAMPLE | 1
    share = columns.dtype.type(1 / ((end - start + stride - 1) // stride))
    for column in range(scales.size):
        means[column] = spreads[column] = 0
    for position in range(start, end, stride):
        point = points[order[position]]
        for column in range(scales.size):
            means[column] += point[column] * share
    for position in range(start, end, stride):
        point = points[order[position]]
        for column in range(scales.size):
            spreads[column] += abs(point[column] - means[column])
    best, most = 0, -1.0
    for column in range(scales.size):
        if spreads[column] * scales[column] > most:
            best, most = column, spreads[column] * scales[column]
    return best


@kernel
def enclose(
    points: np.ndarray, leaves: np.ndarray, lows: np.ndarray, highs: np.ndarray, first: int, stop: int
) -> None:
    """Write the box around each leaf's rows, of which −1 is none. A gap leaves its column unbounded."""
    for leaf in range(first, stop):
        low, high = lows[leaf], highs[leaf]
        for column in range(low.size):
            low[column], high[column] = math.inf, -math.inf
        for row in leaves[leaf]:
            if row >= 0:
                for column in range(low.size):
                    _stretch(points, row, column, low, high)


@traced
def _stretch(points: Any, row: Lanes, column: Lanes, low: Any, high: Any) -> None:
    value = points.load(row.to(np.int64) * points.shape[1] + column)
    low.store(column, smaller(where(value == value, value, -math.inf), low.load(column)))
    high.store(column, larger(where(value == value, value, math.inf), high.load(column)))


@kernel
def scale_to_unit(
    values: np.ndarray, scales: np.ndarray, takes_level: bool, units: np.ndarray, first: int, stop: int
) -> None:
    """Write rows, with gaps as 0, and their columns scaled, at length 1. One without a direction is all 0."""
    n_columns = values.shape[1]
    for row in range(first, stop):
        # From one of the row's own values, so that a constant row becomes exactly 0.
        origin = _filled(values, row * n_columns) if takes_level else 0.0
        level = weight = square = 0.0
        for column in range(n_columns if takes_level else 0):
            level += (_filled(values, row * n_columns + column) - origin) * scales[column] ** 2
            weight += scales[column] ** 2
        level = level / weight if takes_level else 0.0
        for column in range(n_columns):
            square += ((_filled(values, row * n_columns + column) - origin - level) * scales[column]) ** 2
        gain = 1 / math.sqrt(square) if square else 0.0
        for column in range(n_columns):
            units[row, column] = (
                (_filled(values, row * n_columns + column) - origin - level) * scales[column] * gain
            )


@traced
def _filled(values: Any, offset: Lanes) -> Lanes:
    value = load_floats(values, offset).to(np.float64)
    return where(value == value, value, 0)
