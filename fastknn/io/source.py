"""Opening a file and telling its format, by its content where that shows."""

import gzip
import io
import sys
import zlib
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from . import limits
from .grid import Grid
from .options import FileError, ReadOptions

_SIGNATURES = {
    b"PAR1": "parquet",
    b"\x93NUMPY": "npy",
    b"%%MatrixMarket": "mtx",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_PROMISED = {
    ".parquet": "a Parquet file",
    ".npy": "a NumPy array",
    ".npz": "a SciPy sparse matrix",
    ".xlsx": "an Excel workbook",
    ".xlsm": "an Excel workbook",
}
_UNREADABLE = {
    (
        b"<!doctype",
        b"<html",
        b"<?xml",
        b"<table",
    ): "a web page or XML. Was it a download that needed a sign-in?",
    (b'{"', b'[{"', b"{\n", b"[\n", b"{\r", b"[\r"): "JSON. Save the ratings as CSV or Parquet.",
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "a pickle, which could run code. Save it as Parquet.",
    (
        b"bzh91ay",
        b"\xfd7zxz",
        b"(\xb5/\xfd",
        b"7z\xbc\xaf",
    ): "compressed, but not with gzip. Unpack it first.",
    (b"%pdf-",): "a PDF. Save the ratings as CSV or Excel.",
}


class Source(NamedTuple):
    """A file's unpacked bytes and their format: text, parquet, excel, npy, npz or mtx."""

    data: bytes
    format: str
    folder: Path | None = None


def open_source(path: str | PathLike) -> Source:
    """Read a file once, from start to end, so that a pipe serves as well."""
    file = Path(path).expanduser()
    if file.is_dir():
        return Source(b"", "parquet", file)
    data = sys.stdin.buffer.read() if path == "-" else file.read_bytes()
    if not data:
        raise FileError("the file is empty.")
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data)
    for signature, format in _SIGNATURES.items():
        if data.startswith(signature):
            # A zip archive opens with the name of its first member.
            return Source(data, "npz" if format == "excel" and b".npy" in data[30:80] else format)
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    found = next((what for openings, what in _UNREADABLE.items() if start.startswith(openings)), None)
    if promised := _PROMISED.get(file.suffix.lower()):
        raise FileError(
            f"it is not {promised}" + (f", but {found}" if found else ". If it is text, rename it .csv.")
        )
    if found:
        raise FileError(f"it is not a table, but {found}")
    return Source(data, "text")


def read_grid(source: Source, options: ReadOptions) -> Grid:
    """Return the cells of a table in any format."""
    if source.format == "parquet":
        from .parquet import read_parquet

        return read_parquet(source.folder or source.data)
    if source.format == "excel":
        from .workbook import read_workbook

        return read_workbook(source.data, options.sheet)
    if source.format == "text":
        from .text import read_text

        return read_text(source.data, options)
    raise FileError("it holds a matrix, but a table is needed here. Use CSV, Parquet or Excel.")


def _unpack(data: bytes) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while chunk := file.read(2**22):
                unpacked.write(chunk)
                # The ratio so far, so that a file of nothing but repeats is refused early.
                limit = min(max(limits.GZIP_ALWAYS, limits.GZIP_RATIO * packed.tell()), limits.GZIP_BYTES)
                limits.check_limit(
                    unpacked.tell(), limit, "it unpacks to {} bytes or more", "Unpack it first."
                )
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"its gzip data is damaged or cut short ({error}).") from error
    return unpacked.getvalue()
