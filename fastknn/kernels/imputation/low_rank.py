"""One half of a round of alternating least squares, and the estimates of the model that it fits."""

from typing import NamedTuple

import numpy as np

from ..compressed import Entries
from ..jit import kernel
from .algebra import WIDTH, add_combination, add_gram, clear, dot, invert, load, mirror, store

ENTRIES_AT_ONCE = 64


class Regression(NamedTuple):
    """What each row is regressed on. `width` is the rank, padded."""

    factors: np.ndarray  # (columns, width)
    ridge: np.ndarray  # (rank,)
    ridge_per_entry: np.ndarray  # (rank,): the factors' own uncertainty


class Workspace(NamedTuple):
    gathered: np.ndarray  # (ENTRIES_AT_ONCE, width)
    targets: np.ndarray  # (ENTRIES_AT_ONCE,)
    system: np.ndarray  # (width, width)
    products: np.ndarray  # (width,)


@kernel
def regress_rows(
    rows: Entries,
    regression: Regression,
    work: Workspace,
    coefficients: np.ndarray,
    variances: np.ndarray,
    misfits: np.ndarray,
) -> None:
    """Write each row's ridge coefficients, the diagonal of its system's inverse, and its penalised squared error."""
    factors, ridge, ridge_per_entry = regression
    rank, width = len(ridge), factors.shape[1]
    for row in range(len(misfits)):
        clear(work.system)
        clear(work.products)
        first, stop, squares = rows.starts[row], rows.starts[row + 1], 0.0
        for begin in range(first, stop, ENTRIES_AT_ONCE):
            count = min(stop - begin, ENTRIES_AT_ONCE)
            for slot in range(count):
                column = np.int64(rows.columns[begin + slot])
                for start in range(0, width, WIDTH):
                    store(work.gathered, slot * width + start, load(factors, column * width + start))
                work.targets[slot] = rows.values[begin + slot]
                squares += work.targets[slot] ** 2
            add_gram(work.system, work.gathered[:count], rank)
            add_combination(work.products, work.targets[:count], work.gathered, rank)
        mirror(work.system, rank)
        for factor in range(rank):
            work.system[factor, factor] += ridge[factor] + (stop - first) * ridge_per_entry[factor]
        invert(work.system, rank)
        clear(coefficients[row])
        add_combination(coefficients[row], work.products[:rank], work.system, rank)
        for factor in range(rank):
            variances[row, factor] = work.system[factor, factor]
        misfits[row] = squares - dot(coefficients[row], work.products)


@kernel
def multiply_at(
    scores: np.ndarray, loadings: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Write some cells of scores × loadingsᵀ."""
    for cell in range(len(out)):
        out[cell] = dot(scores[rows[cell]], loadings[columns[cell]])
