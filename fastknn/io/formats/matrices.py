"""Files that hold a bare matrix: NumPy's .npy, SciPy's .npz and Matrix Market."""

import io
import math
import zipfile
from typing import Any

import numpy as np

from .. import limits
from ..errors import FileError, parsing

MATRICES = {"npy": "a NumPy array", "npz": "a SciPy sparse matrix", "mtx": "a Matrix Market matrix"}


def load_matrix(data: bytes, format: str) -> Any:
    """Return a NumPy array or a SciPy COO array of real numbers."""
    with parsing(MATRICES[format]):
        matrix = {"npy": _load_npy, "npz": _load_npz, "mtx": _load_mtx}[format](data)
    if matrix.dtype.kind not in "biuf":
        raise FileError(f"it holds values of type {matrix.dtype}, but ratings are real numbers.")
    return matrix


def _load_npy(data: bytes) -> np.ndarray:
    shape = _declared(io.BytesIO(data), len(data))
    _check_shape(shape, min(math.prod(shape), len(data)))
    return np.load(io.BytesIO(data), allow_pickle=False)


def _load_npz(data: bytes) -> Any:
    from scipy.sparse import load_npz

    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    limits.NPZ_BYTES.check(size, len(data), "it unpacks to {} bytes", "Save it with compressed=False.")
    if not {"format.npy", "shape.npy"} <= set(archive.namelist()):
        raise FileError("it is not a sparse matrix from scipy.sparse.save_npz. Save a dense one as .npy.")
    shapes = {one.filename: _declared(archive.open(one), one.file_size) for one in archive.infolist()}
    _check_shape(tuple(np.load(archive.open("shape.npy")).tolist()), math.prod(shapes["data.npy"]))
    matrix = load_npz(io.BytesIO(data))
    if hasattr(matrix, "check_format"):
        # SciPy's conversions trust the indices.
        matrix.check_format(full_check=True)
    return matrix.tocoo()


def _load_mtx(data: bytes) -> Any:
    from scipy.io import mminfo, mmread

    data = data if data.endswith(b"\n") else data + b"\n"
    rows, columns, entries, *_ = mminfo(io.BytesIO(data))
    if entries > len(data):
        raise FileError(f"it declares {entries:,} entries in only {len(data):,} bytes. Is it cut short?")
    _check_shape((rows, columns), entries)
    return mmread(io.BytesIO(data), spmatrix=False)


def _declared(file: Any, size: int) -> tuple[int, ...]:
    """Return the shape that an array's header declares, if the file is long enough to hold that."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise FileError("it holds pickled Python objects, which could run code. Save an array of floats.")
    if math.prod(shape) * dtype.itemsize > size:
        raise FileError(f"it declares the shape {shape} in only {size:,} bytes. Is it cut short?")
    return shape


def _check_shape(shape: tuple[int, ...], entries: int) -> None:
    if len(shape) != 2:
        raise FileError(f"its shape is {shape}, but ratings need two dimensions: users and items.")
    remedy = "If the ids are large, save the ratings as a long table."
    limits.MATRIX_SIDE.check(max(shape), entries, "it declares {} rows or columns", remedy)
