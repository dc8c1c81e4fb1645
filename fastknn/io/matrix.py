"""A bare matrix, whose users and items are numbered from 0."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..ratings.events import Events, RatedTwiceError, without_negatives
from ..ratings.feedback import stated_by
from ..ratings.marks import check_marks, without_marks
from ..ratings.options import ReadOptions
from ..ratings.ratings import Ratings
from ..ratings.tables.cells import rough_number
from ..ratings.tables.layout import could_be_triples
from ..ratings.tables.long import read_long
from ..spelling import option
from . import limits
from .errors import FileError
from .grid import FileGrid


def read_matrix(matrix: Any, name: str, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings in a NumPy array or a SciPy COO array, and a few words on how they were read."""
    dense, long, wide = isinstance(matrix, np.ndarray), option("layout", "long"), option("layout", "wide")
    if options.layout == "long" or options.columns or options.is_log:
        if not dense or not matrix.size:
            raise FileError(f"it holds no rows of user, item and rating. Leave out {long} and columns.")
        limits.COLUMNS.check(matrix.shape[1], 0, "it has {} columns", f"Is it {wide}?")
        kind = np.int64 if matrix.dtype.kind in "iu" else np.float64
        columns = [pa.chunked_array([column.astype(kind)]) for column in matrix.T]
        contents, how = read_long(
            FileGrid(columns, range(1, len(matrix) + 1), "row", marks=options.marks), options
        )
        return Ratings(*contents), how
    if dense and options.layout is None and could_be_triples(matrix):
        raise FileError(f"its rows look like user, item and rating. Pass {long} if so, or else {wide}.")
    matrix = matrix.T if options.items_in_rows else matrix
    values = (matrix if dense else matrix.data).astype(
        np.float32 if matrix.dtype == np.float32 else np.float64
    )
    values = without_marks(values, map(rough_number, options.marks))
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
    ratings.stated = stated_by(None, options.duplicates)
    if options.na_values is None and not options.adds_up:
        check_marks(ratings.rows)
    return ratings, f"{name} (a row per {'item' if options.items_in_rows else 'user'})"


def _from_entries(matrix: Any, values: np.ndarray, duplicates: str) -> Ratings:
    """Keep every row and column, and treat an entry that is stored twice as a pair rated twice."""
    try:
        rows = Events(matrix.shape, matrix.row, matrix.col, values, duplicates).merged()
    except RatedTwiceError as error:
        raise FileError(str(error)) from None
    return Ratings(np.arange(matrix.shape[0]), np.arange(matrix.shape[1]), rows)
