"""Delimited text to a grid of cells."""

import csv
import io
import json
import math
import re
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from . import limits
from .grid import Grid
from .options import FileError, ReadOptions

_SEPARATORS = ["::", "\t", ";", "|", ","]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Arrow splits on one character, so this one stands in for "::".
_UNIT_SEPARATOR = "\x1f"
_SAMPLE_LINES = 100
_MOST_PREAMBLE = 10_000
# Filling in the short lines of a table this narrow cannot take much memory.
_NARROW = 8
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|$)")
_PREAMBLE = re.compile(rb'(?:[#%]+(?: .*)?|```\w*|"?sep=(.)"?[,;]*|\s*)')
# Blank lines, the end of a code fence, or the end-of-file mark of DOS.
_CLOSING = re.compile(rb"(?<=\n)(?:```)?[\r\n]+\Z|(?<=\n)```\Z|\x1a\Z")


def read_text(data: bytes, options: ReadOptions) -> Grid:
    """Split a file's bytes into cells, all of them text."""
    data, preamble = _split_preamble(_as_utf8(data, options.encoding))
    if closing := _CLOSING.search(data, max(0, len(data) - 1000)):
        data = data[: closing.start()]
    if not data:
        raise FileError("the file is empty.")
    sample = _first_lines(data)
    separator = _stated_separator(options, preamble) or _guess_separator(sample)
    if preamble and _is_commented_header(preamble[-1], sample[0], separator):
        data = preamble.pop().lstrip(b"#% ") + b"\n" + data
    # Files with "::" do not quote their fields, and do have titles that open with a quotation mark.
    quoting = separator != "::" or data.startswith(b'"')
    data, separator = _regularise(data, separator)
    width = max(map(len, _split(_first_lines(data), separator, quoting)))
    return replace(_parse(data, separator, quoting, width, len(preamble)), spaced=separator == " ")


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    # Only the Unicode encodings are recognised. A table's few accents cannot tell the older ones apart.
    encoding = encoding or json.detect_encoding(data)
    if encoding == "utf-8" and data.isascii():
        return data  # Two copies of a large file would take as long as parsing it.
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise FileError(f"there is no text encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(
            f"line {line} is not {error.encoding} text. Save the file as CSV UTF-8, or pass its "
            'encoding=, such as "cp1252" for a Western European file from Excel on Windows.'
        ) from None


def _split_preamble(data: bytes) -> tuple[bytes, list[bytes]]:
    """Set apart the opening lines that are blank, comments, a code fence or Excel's ``sep=;``."""
    preamble: list[bytes] = []
    for line in _LINE.finditer(data):
        if not _PREAMBLE.fullmatch(line[1]) or len(preamble) == _MOST_PREAMBLE:
            return data[line.start() :], preamble
        preamble.append(line[1])
    return b"", preamble


def _is_commented_header(comment: bytes, first_line: str, separator: str) -> bool:
    """Tell whether a comment names the columns, as `numpy.savetxt` writes them."""
    if not comment.startswith((b"# ", b"% ")) or b": " in comment:
        return False
    names, cells = _split([comment[2:].decode(), first_line], separator)
    return len(names) == len(cells)


def _first_lines(data: bytes) -> list[str]:
    lines = islice(re.finditer(rb"[^\r\n]+", data), _SAMPLE_LINES)
    return [line[0].decode().strip(" ") for line in lines if line[0].strip()] or [""]


def _stated_separator(options: ReadOptions, preamble: list[bytes]) -> str | None:
    if options.separator is None:
        hints = (match[1] for line in preamble if (match := _PREAMBLE.fullmatch(line)))
        return next((hint.decode() for hint in hints if hint), None)
    separator = _SEPARATOR_NAMES.get(options.separator, options.separator)
    if separator != "::" and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
        raise ValueError(f'separator must be one ASCII character, "::", "tab" or "space", not {separator!r}.')
    return separator


def _guess_separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines into equally many fields, or else a space."""
    merits = {}
    for separator in _SEPARATORS:
        widths = [len(row) for row in _split(lines, separator) if len(row) > 1]
        if 2 * len(widths) >= len(lines):
            width, steady = Counter(widths).most_common(1)[0]
            # Commas and pipes also stand inside fields, as decimal marks and in lists of genres.
            merits[separator] = (len(widths) + steady, width if separator in ",|" else math.inf)
    return max(merits, key=merits.__getitem__, default=" ")


def _split(lines: list[str], separator: str, quoting: bool = True) -> list[list[str]]:
    """Split sampled lines well enough to count their fields."""
    lines = [re.sub(r'"[^"]*"', "_", line) for line in lines] if quoting else lines
    return [line.split(separator) for line in lines]


def _regularise(data: bytes, separator: str) -> tuple[bytes, str]:
    """Rewrite the ways of separating fields that Arrow does not know, leaving quoted text alone."""
    if separator == "::":
        return data.replace(b"::", _UNIT_SEPARATOR.encode()), _UNIT_SEPARATOR
    if separator == " ":
        rules = {b"\t": b" ", b"  ": b" ", b"\n ": b"\n", b"\r ": b"\r", b" \n": b"\n", b" \r": b"\r"}
        return _replace_outside_quotes(data.strip(b" \t"), rules), separator
    if re.search(rb'%b +"' % re.escape(separator.encode()), data[: 2**18] + data[-(2**18) :]):
        return _replace_outside_quotes(data, {b' "': b'"'}), separator
    return data, separator


def _replace_outside_quotes(data: bytes, rules: dict[bytes, bytes]) -> bytes:
    parts = data.split(b'"')
    outside = b'"'.join(parts[::2])
    for old, new in rules.items():
        while old in outside:
            outside = outside.replace(old, new)
    parts[::2] = outside.split(b'"')
    return b'"'.join(parts)


def _parse(data: bytes, separator: str, quoting: bool, width: int, skipped: int) -> Grid:
    quoting = quoting and b'"' in data
    try:
        table, widest = _parse_at_width(data, separator, quoting, width)
        if widest > width:
            table, _ = _parse_at_width(data, separator, quoting, widest)
    except pa.ArrowInvalid as error:
        _record_lines(data, separator, skipped)
        raise FileError(f"it cannot be split into rows ({error}).") from error
    if quoting and len(table) != _count_lines(data):
        return Grid(table.columns, _record_lines(data, separator, skipped)[: len(table)], "line")
    return Grid(table.columns, range(skipped + 1, skipped + 1 + len(table)), "line")


def _count_lines(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    newlines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    return newlines + lone_returns + (not data.endswith((b"\n", b"\r")))


def _parse_at_width(data: bytes, separator: str, quoting: bool, width: int) -> tuple[pa.Table, int]:
    """Return the rows of at most `width` fields, and the most fields that any row has."""
    remedy = "Save the ratings as a long table, with a line per rating."
    limits.check_limit(width, limits.COLUMNS, "it has {} columns", remedy)
    if width > _NARROW:
        omitted = width * _count_lines(data) - len(data)
        limits.check_limit(omitted, limits.PADDED_CELLS, "its short lines omit {} cells", remedy)
    widths = {width}

    def measure(row: pyarrow.csv.InvalidRow) -> str:
        widths.add(row.actual_columns)
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Every block costs a little for every column, and must hold the longest line.
        pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(2**20, width * 2**14), 2**30)),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            quote_char=quoting and '"',
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            pad_short_rows=True,
            invalid_row_handler=measure,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, max(widths)


def _record_lines(data: bytes, separator: str, skipped: int) -> np.ndarray:
    """Return the line on which each row starts, where quoted cells span lines.

    A stray quotation mark also makes a cell span lines, and swallows the ratings on them. Arrow lets that
    pass; Python's strict reader does not.
    """
    reader = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator, strict=True)
    ends = [0]
    try:
        for _ in reader:
            ends.append(reader.line_num)
    except csv.Error as error:
        raise FileError(
            f"line {ends[-1] + skipped + 1}: a quotation mark is not closed, or a cell is huge ({error}). "
            'Close it, or write it twice ("") inside a quoted cell.'
        ) from None
    return np.array(ends) + skipped + 1
