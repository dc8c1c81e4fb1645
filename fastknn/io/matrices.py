"""Files that hold a bare matrix: NumPy's .npy, SciPy's .npz and Matrix Market."""

import io
import math
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from ..scoring.ratings import RatedTwiceError, Ratings
from . import limits
from .cells import blank_out
from .grid import Grid
from .long import read_long
from .options import FileError, ReadOptions
from .source import Source

_FORMATS = {"npy": "a NumPy array", "npz": "a SciPy sparse matrix", "mtx": "a Matrix Market matrix"}
_DAMAGE = (ValueError, TypeError, KeyError, IndexError, OverflowError, EOFError, RuntimeError, SyntaxError)


def read_matrix(source: Source, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, with users and items numbered from 0, and a few words on how they were read."""
    name = _FORMATS[source.format]
    try:
        matrix = {"npy": _load_npy, "npz": _load_npz, "mtx": _load_mtx}[source.format](source.data)
    except FileError:
        raise
    except (*_DAMAGE, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(f"it is not {name}, or it is damaged ({error}).") from error
    _check_type(matrix.dtype)
    dense = isinstance(matrix, np.ndarray)
    if options.layout == "long" or options.columns:
        if not dense or not matrix.size:
            raise FileError('it holds no rows of user, item and rating. Leave out layout="long" and columns.')
        limits.check_limit(matrix.shape[1], limits.COLUMNS, "it has {} columns", 'Is it layout="wide"?')
        columns = [pa.chunked_array([column]) for column in _as_floats(matrix).astype(np.float64).T]
        if matrix.dtype.kind in "iu":
            columns = [pa.chunked_array([column.astype(np.int64)]) for column in matrix.T]
        return read_long(Grid(columns, range(1, len(matrix) + 1), "row"), options)
    if dense and options.layout is None and _could_be_triples(matrix):
        raise FileError(
            'its rows look like user, item and rating. Pass layout="long" if so, or else layout="wide".'
        )
    matrix = matrix.T if options.items_in_rows else matrix
    values = _as_floats(matrix if dense else matrix.data)
    blank_out(values, options.na_values or ())
    if np.isinf(values).any():
        raise FileError('it holds an infinite rating. Correct it, or pass na_values="inf".')
    ratings = Ratings.from_matrix(values) if dense else _from_entries(matrix, values, options.duplicates)
    return ratings, f"{name} (a row per {'item' if options.items_in_rows else 'user'})"


def _load_npy(data: bytes) -> np.ndarray:
    file = io.BytesIO(data)
    shape, dtype = _declared(file, len(data))
    _check_type(dtype)
    _check_shape(shape)
    return np.load(io.BytesIO(data), allow_pickle=False)


def _load_npz(data: bytes) -> Any:
    from scipy.sparse import load_npz

    archive = zipfile.ZipFile(io.BytesIO(data))
    limits.check_unpacked(archive, limits.NPZ_BYTES, "Save the ratings as Parquet.")
    if not {"format.npy", "shape.npy"} <= set(archive.namelist()):
        raise FileError(
            "it is not a sparse matrix from scipy.sparse.save_npz. Save a dense one with numpy.save."
        )
    for member in archive.infolist():
        _declared(archive.open(member), member.file_size)
    _check_shape(tuple(np.load(archive.open("shape.npy"), allow_pickle=False).tolist()))
    matrix = load_npz(io.BytesIO(data))
    if hasattr(matrix, "check_format"):
        # SciPy's conversions trust the indices.
        matrix.check_format(full_check=True)
    return matrix.tocoo()


def _load_mtx(data: bytes) -> Any:
    from scipy.io import mminfo, mmread

    data = data if data.endswith(b"\n") else data + b"\n"
    rows, columns, entries, *_ = mminfo(io.BytesIO(data))
    _check_shape((rows, columns))
    if entries > len(data):
        raise FileError(
            f"it declares {entries:,} entries, but is only {len(data):,} bytes long. Is it cut short?"
        )
    return mmread(io.BytesIO(data), spmatrix=False)


def _declared(file: Any, size: int) -> tuple[tuple[int, ...], np.dtype]:
    """Return what an array's header declares, if the file is long enough to hold that."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise FileError("it holds pickled Python objects, which could run code. Save an array of floats.")
    if math.prod(shape) * dtype.itemsize > size:
        raise FileError(f"it declares the shape {shape}, but is only {size:,} bytes long. Is it cut short?")
    return shape, dtype


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise FileError(f"its shape is {shape}, but ratings need two dimensions: users and items.")
    remedy = "If the ids are large, save the ratings as a long table."
    limits.check_limit(max(shape), limits.MATRIX_SIDE, "it declares {} rows or columns", remedy)


def _check_type(dtype: np.dtype) -> None:
    if dtype.kind not in "biuf":
        raise FileError(f"it holds values of type {dtype}, but ratings are real numbers.")


def _as_floats(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32 if values.dtype == np.float32 else np.float64)


def _could_be_triples(matrix: np.ndarray) -> bool:
    """Tell whether a narrow array opens with two columns of ids, which outgrow the third."""
    if matrix.shape[1] not in (3, 4) or not len(matrix):
        return False
    ids, third = _as_floats(matrix[:, :2]), _as_floats(matrix[:, 2])
    return bool((ids == np.floor(ids)).all() and ids.max() > 2 * np.fmax.reduce(np.abs(third)))


def _from_entries(matrix: Any, values: np.ndarray, duplicates: str) -> Ratings:
    """Keep every row and column, and treat an entry that is stored twice as a pair rated twice."""
    from scipy.sparse import coo_array

    try:
        merged = Ratings.from_triples(matrix.row, matrix.col, values, duplicates=duplicates)
    except RatedTwiceError as error:
        raise FileError(str(error)) from None
    entries = merged.matrix.tocoo()
    places = merged.users[entries.row], merged.items[entries.col]
    return Ratings.from_matrix(coo_array((entries.data, places), shape=matrix.shape).tocsr())
