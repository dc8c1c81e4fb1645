"""Opening a file and telling its format, by its content where that shows."""

import gzip
import io
import re
import sys
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...ratings.options import ReadOptions
from ...spelling import option
from .. import limits
from ..errors import EmptyError, FileError, parsing
from ..grid import FileGrid, RaggedRows
from .text import read_text, read_text_rows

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
    rb"<(!doctype|html|\?xml|table)": "a web page or XML. Was it a download that needed a sign-in?",
    rb'\[\s*\{\s*"|[{\[][\r\n]': "JSON. Save it as JSON Lines, with an object on each line, or as CSV.",
    rb"\x80[\x02-\x05]": "a pickle, which could run code. Save it as Parquet.",
    rb"bzh91ay|\xfd7zxz|\(\xb5/\xfd|7z\xbc\xaf": "compressed, but not with gzip. Unpack it first.",
    rb"%pdf-": "a PDF. Save the ratings as CSV or Excel.",
}


class FileBytes(NamedTuple):
    """A file's unpacked bytes and their format: text, jsonl, parquet, excel, npy, npz or mtx."""

    data: bytes
    format: str

    def grid(self, options: ReadOptions) -> FileGrid:
        """Return the cells of a table."""
        if self.format == "text":
            return read_text(self.data, options)
        if self.format == "parquet":
            from .parquet import read_parquet

            return read_parquet(self.data)
        if self.format == "jsonl":
            from .json_lines import read_json_lines

            return read_json_lines(self.data, options.encoding)
        if self.format == "excel":
            from .workbook import read_workbook

            return read_workbook(self.data, options.sheet)
        raise FileError("it holds a matrix, but a table is needed here. Use CSV, Parquet or Excel.")

    def rows(self, options: ReadOptions) -> RaggedRows:
        """Return the cells of rows that need not be equally long."""
        if self.format == "text":
            return read_text_rows(self.data, options)
        if self.format != "excel":
            raise FileError(f"{option('layout', options.layout)} is for text and Excel. Leave it out.")
        grid = self.grid(options)
        by_row = np.arange(grid.width * len(grid)).reshape(grid.width, -1).T.ravel()
        cells = grid.stacked(range(grid.width)).take(by_row).combine_chunks()
        return RaggedRows(cells, np.full(len(grid), grid.width), np.asarray(grid.lines), is_text=False)


def open_source(path: str | PathLike) -> FileBytes:
    """Read a file once, from start to end, so that a pipe serves as well."""
    file = Path(path).expanduser()
    data = sys.stdin.buffer.read() if path == "-" else file.read_bytes()
    if not data:
        raise EmptyError("the file is empty.")
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data)
    for signature, format in _SIGNATURES.items():
        if data.startswith(signature):
            # A zip archive opens with the name of its first member.
            return FileBytes(data, "npz" if format == "excel" and b".npy" in data[30:80] else format)
    start = data[:256].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_named = file.suffix.lower() in (".jsonl", ".ndjson") and b"{" in start and not start.startswith(b"[")
    # UTF-16 puts a zero beside each of these characters.
    if is_named or re.match(rb'(\xff\xfe|\xfe\xff)?\s*\{ *"', start.replace(b"\0", b"")):
        return FileBytes(data, "jsonl")
    found = next((what for opening, what in _UNREADABLE.items() if re.match(opening, start)), None)
    if promised := _PROMISED.get(file.suffix.lower()):
        raise FileError(
            f"it is not {promised}" + (f", but {found}" if found else ". If it is text, rename it .csv.")
        )
    if found:
        raise FileError(f"it is not a table, but {found}")
    return FileBytes(data, "text")


def _unpack(data: bytes) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    with parsing("gzip data"), gzip.GzipFile(fileobj=packed) as file:
        done = 0
        while chunk := file.read(2**22):
            # The ratio so far, so that a file of nothing but repeats is refused early.
            limits.GZIP_BYTES.add(
                len(chunk), packed.tell() - done, "it unpacks to {} bytes or more", "Unpack it first."
            )
            unpacked.write(chunk)
            done = packed.tell()
    return unpacked.getvalue()
