"""A bare matrix, whose users and items are numbered from 0."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...ratings.events import RatedTwiceError, without_negatives
from ...ratings.ratings import Ratings
from ...spelling import option
from .. import limits
from ..formats import Grid
from ..options import FileError, ReadOptions
from .long import read_long
from .values import blank_out


def read_matrix(matrix: Any, name: str, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings in a NumPy array or a SciPy COO array, and a few words on how they were read."""
    dense, long, wide = isinstance(matrix, np.ndarray), option("layout", "long"), option("layout", "wide")
    if options.layout == "long" or options.columns or options.is_log:
        if not dense or not matrix.size:
            raise FileError(f"it holds no rows of user, item and rating. Leave out {long} and columns.")
        limits.COLUMNS.check(matrix.shape[1], 0, "it has {} columns", f"Is it {wide}?")
        kind = np.int64 if matrix.dtype.kind in "iu" else np.float64
        columns = [pa.chunked_array([column.astype(kind)]) for column in matrix.T]
        return read_long(Grid(columns, range(1, len(matrix) + 1), "row"), options)
    if dense and options.layout is None and _could_be_triples(matrix):
        raise FileError(f"its rows look like user, item and rating. Pass {long} if so, or else {wide}.")
    matrix = matrix.T if options.items_in_rows else matrix
    values = (matrix if dense else matrix.data).astype(
        np.float32 if matrix.dtype == np.float32 else np.float64
    )
    blank_out(values, options.na_values or ())
    if np.isinf(values).any():
        raise FileError(f"it holds an infinite rating. Correct it, or pass {option('na_values', 'inf')}.")

    def refuse(place: int, problem: str) -> FileError:
        return FileError(f"{values.flat[place]:g} {problem}.")

    values = without_negatives(values, options.negatives, options.adds_up, refuse)
    if options.duplicates == "count":
        values[~np.isnan(values)] = 1
    ratings = (
        Ratings.from_matrix(values, na_values="")
        if dense
        else _from_entries(matrix, values, options.duplicates)
    )
    return ratings, f"{name} (a row per {'item' if options.items_in_rows else 'user'})"


def _could_be_triples(matrix: np.ndarray) -> bool:
    """Tell whether a narrow array opens with two columns of ids, which outgrow the third."""
    if matrix.shape[1] not in (3, 4) or not len(matrix):
        return False
    ids, third = matrix[:, :2].astype(float), matrix[:, 2].astype(float)
    return bool((ids == np.floor(ids)).all() and ids.max() > 2 * np.fmax.reduce(np.abs(third)))


def _from_entries(matrix: Any, values: np.ndarray, duplicates: str) -> Ratings:
    """Keep every row and column, and treat an entry that is stored twice as a pair rated twice."""
    from scipy.sparse import coo_array

    try:
        merged = Ratings.from_triples(matrix.row, matrix.col, values, duplicates=duplicates, negatives="keep")
    except RatedTwiceError as error:
        raise FileError(str(error)) from None
    entries = merged.matrix.tocoo()
    places = merged.users[entries.row], merged.items[entries.col]
    return Ratings.from_matrix(coo_array((entries.data, places), shape=matrix.shape).tocsr(), na_values="")
