"""What an expert would write: a few BLAS products on tiles that stay in cache, and a compiled selection.

These expand the square, so they are less accurate than fastknn on data far from the origin.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import numpy as np

from fastknn.runtime.machine import thread_count

Tile = Callable[[slice, slice], np.ndarray]


@cache
def prepare() -> Any:
    """Compile the selection and find the BLAS libraries, so that no timed call has to."""
    from threadpoolctl import ThreadpoolController

    for dtype in (np.float32, np.float64, np.uint32):
        _offer(np.zeros((2, 2), dtype), 0, np.ones((2, 2), np.float32), np.zeros((2, 2), int))
    return ThreadpoolController()


def in_blocks(work: Callable[[slice], Any], n: int, step: int) -> Any:
    """Join the arrays that `work` returns for blocks of rows. Each core has a block, for NumPy's passes too."""
    threads = thread_count(None)
    step = min(step, -(-n // threads))
    with prepare().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(work, [slice(first, min(first + step, n)) for first in range(0, n, step)]))
    return None if parts[0] is None else tuple(map(np.concatenate, zip(*parts, strict=True)))


def nearest(tile: Tile, n_queries: int, n_rows: int, k: int, width: int = 512) -> tuple:
    """Return each query's k smallest values among all tiles, and their columns."""

    def work(rows: slice) -> tuple:
        shape = rows.stop - rows.start, k
        best, ids = np.full(shape, np.inf, np.float32), np.full(shape, -1)
        for first in range(0, n_rows, width):
            _offer(tile(rows, slice(first, first + width)), first, best, ids)
        return best, ids

    return in_blocks(work, n_queries, 256)


@numba.njit(nogil=True, error_model="numpy")
def _offer(tile: np.ndarray, first: int, best: np.ndarray, ids: np.ndarray) -> None:
    """Merge a tile into sorted lists. A vectorised test passes over runs of 64 that hold nothing better."""
    k = best.shape[1]
    for row in range(tile.shape[0]):
        bound = best[row, k - 1]
        for start in range(0, tile.shape[1], 64):
            run = tile[row, start : start + 64]
            hit = False
            for column in range(len(run)):
                hit |= run[column] < bound
            if not hit:
                continue
            for column in range(len(run)):
                if run[column] < bound:
                    slot = k - 1
                    while slot and best[row, slot - 1] > run[column]:
                        best[row, slot], ids[row, slot] = best[row, slot - 1], ids[row, slot - 1]
                        slot -= 1
                    best[row, slot], ids[row, slot] = run[column], first + start + column
                    bound = best[row, k - 1]


def smallest(block: np.ndarray, k: int) -> tuple:
    ids = np.argpartition(block, k - 1, axis=1)[:, :k]
    values = np.take_along_axis(block, ids, 1)
    order = np.argsort(values, axis=1)
    return np.take_along_axis(values, order, 1), np.take_along_axis(ids, order, 1)


def _squares(X: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", X, X)[:, None]


def unit(X: np.ndarray) -> np.ndarray:
    return X / np.sqrt(_squares(X))


def _values_and_mask(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = ~np.isnan(X)
    return np.where(present, X, 0), present.astype(X.dtype)


def complete_squares(Y: np.ndarray) -> Callable[[np.ndarray], Tile]:
    """Return what gives some queries' squared distances from Y."""
    y_squares = _squares(Y).T

    def tile_for(X: np.ndarray) -> Tile:
        if len(X) > 4 * X.shape[1]:  # Then a copy of Y costs less than two passes over the products.
            left = np.hstack([-2 * X, np.ones_like(X[:, :1]), _squares(X)])
            right = np.hstack([Y, y_squares.T, np.ones_like(Y[:, :1])])
            return lambda rows, columns: left[rows] @ right[columns].T
        doubled, x_squares = -2 * X, _squares(X)

        def tile(rows: slice, columns: slice) -> np.ndarray:
            sums = doubled[rows] @ Y[columns].T
            sums += x_squares[rows]
            sums += y_squares[:, columns]
            return sums

        return tile

    return tile_for


def masked_squares(Y: np.ndarray) -> Callable[[np.ndarray], Tile]:
    """The same over shared columns, scaled up to all: [x², m, x]·[m, y², −2y] over m·m."""
    y, y_mask = _values_and_mask(Y)
    right = np.hstack([y_mask, y * y, -2 * y])

    def tile_for(X: np.ndarray) -> Tile:
        x, x_mask = _values_and_mask(X)
        left = np.hstack([x * x, x_mask, x]) * X.shape[1]

        def tile(rows: slice, columns: slice) -> np.ndarray:
            sums = left[rows] @ right[columns].T
            with np.errstate(all="ignore"):
                sums /= x_mask[rows] @ y_mask[columns].T
            return sums

        return tile

    return tile_for


def masked_angles(Y: np.ndarray, metric: str) -> Callable[[np.ndarray], Tile]:
    """Return what gives some queries' negated cosines or correlations with Y, over shared columns."""
    y_parts, similarities = (
        _parts(Y),
        _cosines if metric == "cosine" else lambda *sides: _correlations(*sides)[0],
    )

    def tile_for(X: np.ndarray) -> Tile:
        x_parts = _parts(X)
        return lambda rows, columns: (
            -similarities([part[rows] for part in x_parts], [part[columns] for part in y_parts])
        )

    return tile_for


def _parts(X: np.ndarray) -> tuple:
    x, mask = _values_and_mask(X)
    return x, mask, x * x


def _cosines(a: tuple, b: tuple) -> np.ndarray:
    (x, x_mask, xx), (y, y_mask, yy) = a, b
    with np.errstate(all="ignore"):
        return x @ y.T / np.sqrt((xx @ y_mask.T) * (x_mask @ yy.T))


def masked_search(X: np.ndarray, Y: np.ndarray, k: int) -> np.ndarray:
    return np.sqrt(np.maximum(nearest(masked_squares(Y)(X), len(X), len(Y), k)[0], 0))


def masked_matrix(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    tile, out = masked_squares(Y)(X), np.empty((len(X), len(Y)))
    in_blocks(lambda rows: np.copyto(out[rows], np.sqrt(tile(rows, slice(None)))), len(X), 256)
    return out


def impute(X: np.ndarray, k: int, listed: int = 32) -> np.ndarray:
    """Fill each gap from a shortlist, which is right unless nearly all of it lacks that column."""
    ids = nearest(masked_squares(X)(X), len(X), len(X), listed)[1]

    def work(rows: slice) -> tuple:
        values = X[ids[rows]]
        taken = ~np.isnan(values)
        taken &= taken.cumsum(axis=1, dtype=np.int8) <= k
        return (np.where(np.isnan(X[rows]), np.where(taken, values, 0).sum(axis=1) / k, X[rows]),)

    return in_blocks(work, len(X), 64)[0]


def complete_search(X: np.ndarray, Y: np.ndarray, k: int) -> np.ndarray:
    left, right = np.hstack([-2 * X, np.ones((len(X), 1), X.dtype)]), np.hstack([Y, _squares(Y)])
    best = nearest(lambda rows, columns: left[rows] @ right[columns].T, len(X), len(Y), k)[0]
    return np.sqrt(np.maximum(best + _squares(X), 0))


def cosine_search(X: np.ndarray, Y: np.ndarray, k: int) -> np.ndarray:
    x, y = -unit(X), unit(Y)
    return 1 + nearest(lambda rows, columns: x[rows] @ y[columns].T, len(X), len(Y), k)[0]


def densified_cosine_search(R: Any, k: int) -> np.ndarray:
    """Return each row's distances from its nearest others. NumPy computes half of a symmetric product."""
    rows = unit(R.toarray())
    similarities = rows @ rows.T
    return 1 + in_blocks(lambda block: smallest(-similarities[block], k + 1), len(rows), 128)[0][:, 1:]


def _correlations(a: tuple, b: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlations of two sets of (values, mask, squares), and the products of their spreads."""
    (x, x_mask, xx), (y, y_mask, yy) = a, b
    count, x_sums, y_sums = x_mask @ y_mask.T, x @ y_mask.T, x_mask @ y.T
    spreads = (count * (xx @ y_mask.T) - x_sums * x_sums) * (count * (x_mask @ yy.T) - y_sums * y_sums)
    with np.errstate(all="ignore"):
        return (count * (x @ y.T) - x_sums * y_sums) / np.sqrt(spreads), spreads


def _pearson(x: np.ndarray, mask: np.ndarray, step: int, k: int | None = None) -> np.ndarray:
    """Return all distances, or each row's k least. Each two blocks meet once."""
    parts, n = (x, mask, x * x), len(x)
    out = np.empty((n, n), x.dtype)

    def work(rows: slice) -> None:
        for first in range(rows.start, n, step):
            columns = slice(first, first + step)
            tile, spreads = _correlations(*([part[side] for part in parts] for side in (rows, columns)))
            tile = 1 - tile
            if k:
                tile[~(spreads > 0)] = np.inf
            out[rows, columns], out[columns, rows] = tile, tile.T

    in_blocks(work, n, step)
    if not k:
        return out
    np.fill_diagonal(out, np.inf)
    return in_blocks(lambda rows: smallest(out[rows], k), n, 128)[0]


def pearson_matrix(X: np.ndarray) -> np.ndarray:
    return _pearson(*_values_and_mask(X), 256)


def pearson_search(X: np.ndarray, k: int) -> np.ndarray:
    return _pearson(*_values_and_mask(X), 512, k)


def densified_pearson_search(R: Any, k: int) -> np.ndarray:
    """The same for sparse stars. Less 3, their sums are exact in float32."""
    stars = R.toarray()
    mask = (stars != 0).astype(np.float32)
    return _pearson(stars - 3 * mask, mask, 512, k)


def correlations_with_few_gaps(X: np.ndarray) -> np.ndarray:
    """Correlate all rows as if complete, and then those with gaps again."""
    gappy, centred = np.flatnonzero(np.isnan(X).any(axis=1)), unit(X - X.mean(axis=1, keepdims=True))
    out = centred @ centred.T
    parts = _parts(X)
    out[gappy] = _correlations(tuple(part[gappy] for part in parts), parts)[0]
    out[:, gappy] = out[gappy].T
    return out
