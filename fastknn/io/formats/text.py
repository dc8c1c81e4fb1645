"""Delimited text to cells.

Python's strict `csv` reader defines what a file holds. Arrow's is many times faster but lets broken quoting
pass, so it gets only the files on which the two agree: a row to a line, nearly all equally long, and
cleanly quoted.
"""

import csv
import io
import json
import math
import re
from array import array
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...ratings.options import ReadOptions
from ...runtime import tuning
from ...spelling import option
from .. import limits
from ..errors import EmptyError, FileError, if_lists, parsing
from ..grid import FileGrid, RaggedRows, Stack

_SEPARATORS = ["::", "\t", ";", "|", ","]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTES = {"double": '"', "single": "'", "backslash": '"', "none": ""}
_SAMPLE_LINES = 100
# Arrow sets aside some kilobytes for each column.
_ARROW_COLUMNS = 20_000
_MOST_SHORT_LINES = 1000
_LINE = re.compile(rb"(?!\Z)([^\r\n]*)\r?\n?")
_PREAMBLE = re.compile(rb'(?:(?:[#%]+(?: [^\r\n]*)?|```\w*|"?sep=(.)"?[,;]*|[ \t]*)(?:\r\n?|\n)){0,9999}')
# Blank lines, the end of a code fence, or the end-of-file mark of DOS.
_CLOSING = re.compile(rb"(?<=\n)(?:```)?[\r\n]+\Z|(?<=\n)```\Z|\x1a\Z")


class _Text(NamedTuple):
    """UTF-8 from the line `start` on, with a separator of one character, and no `quote` unless it occurs."""

    data: bytes
    separator: str
    quote: str
    start: int


def read_text(data: bytes, options: ReadOptions) -> FileGrid:
    """Split a file's bytes into columns of text."""
    text = _prepare(data, options, share=0.5)
    if (table := _split_regular(text)) is not None:
        columns, lines = table.columns, range(text.start, text.start + len(table))
        return FileGrid(columns, lines, "line", separator=text.separator)
    rows = _split(text, options)
    return FileGrid(_as_columns(rows), rows.lines, "line", separator=text.separator)


def read_text_rows(data: bytes, options: ReadOptions) -> RaggedRows:
    """Split a file's bytes into rows, of which many may be a single cell."""
    return _split(_prepare(data, options, share=0), options)


def _prepare(data: bytes, options: ReadOptions, share: float) -> _Text:
    """Find the separator, which stands in at least this share of lines, and bring the text to plain CSV."""
    data = as_utf8(data, options.encoding)
    opening = _PREAMBLE.match(data)
    assert opening
    preamble, data = opening[0].splitlines(), data[opening.end() :]
    if closing := _CLOSING.search(data, max(0, len(data) - 1000)):
        data = data[: closing.start()]
    if not data or data.isspace():
        raise EmptyError("the file is empty.")
    if options.quote == "backslash":
        data = re.sub(rb'\\(["\\])', lambda escape: escape[1].replace(b'"', b'""'), data)
    quote = _QUOTES[options.quote or "double"]
    sample = [line for line in _first_lines(data, quote) if line.strip()]
    separator = options.separator or (opening[1] or b"").decode() or _guess_separator(sample, share)
    separator = _SEPARATOR_NAMES.get(separator, separator)
    if separator != "::" and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
        raise ValueError(f'separator must be one ASCII character, "::", "tab" or "space", not {separator!r}.')
    # A last comment may name the columns, as `numpy.savetxt` writes them.
    if preamble and sample and re.fullmatch(rb"[#%] (?!.*: ).*", preamble[-1]):
        names = _first_lines(preamble[-1], quote)[0][2:]
        if names.count(separator) == sample[0].count(separator):
            data = preamble.pop()[2:] + b"\n" + data
    if separator == "::":
        # Such files do not quote their fields, and do have titles that open with a quotation mark.
        quote *= bool(options.quote) or data.startswith(b'"')
        data, separator = data.replace(b"::", b"\x1f"), "\x1f"
    quote *= quote.encode() in data
    return _Text(_without_padding(data, separator, quote), separator, quote, len(preamble) + 1)


def as_utf8(data: bytes, encoding: str | None) -> bytes:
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
            f'{option("encoding")}, such as "cp1252" for a Western European file from Excel on Windows.'
        ) from None


def _first_lines(data: bytes, quote: str) -> list[str]:
    """Return some lines with their quoted text blotted out, which is enough to count their fields."""
    text = "\n".join(line[1].decode() for line in islice(_LINE.finditer(data), _SAMPLE_LINES))
    return (re.sub(rf"(?<![^\W_])(?:{quote}[^{quote}]*{quote})+", "_", text) if quote else text).split("\n")


def _guess_separator(lines: list[str], share: float) -> str:
    """Return the separator that splits the most lines into equally many fields, or else a space."""
    merits = {}
    for separator in _SEPARATORS:
        counts = [line.count(separator) for line in lines if separator in line]
        if counts and len(counts) >= share * len(lines):
            count, steady = Counter(counts).most_common(1)[0]
            # Commas and pipes also stand inside fields, as decimal marks and in lists of genres.
            merits[separator] = (len(counts) + steady, count if separator in ",|" else math.inf)
    return max(merits, key=merits.__getitem__, default=" ")


def _without_padding(data: bytes, separator: str, quote: str) -> bytes:
    """Remove the spaces that align columns: between fields that spaces separate, or around quoted ones."""
    mark, edge = quote.encode(), re.escape(separator).encode() + rb"\r\n"
    if separator == " ":
        parts = data.strip(b" \t").split(mark) if quote else [data.strip(b" \t")]
        outside = mark.join(parts[::2]).replace(b"\t", b" ")
        for padded in b"  ", b"\n ", b"\r ", b" \n", b" \r":
            while padded in outside:
                outside = outside.replace(padded, padded.strip(b" ") or b" ")
        parts[::2] = outside.split(mark) if quote else [outside]
        return mark.join(parts)
    if (
        quote
        and b" " in data
        and _holds(data, f"(^|[{edge.decode()}]) +{quote}|{quote} +([{edge.decode()}]|$)")
    ):
        cell = rb"((?:%b[^%b]*%b)+)" % (mark, mark, mark)
        return re.sub(rb"(?<![^%b]) *%b *(?![^%b])" % (edge, cell, edge), rb"\1", data)
    return data


def _holds(data: bytes, pattern: str) -> bool:
    # Arrow's regular expressions take one quick pass, where Python's would take longer than the parsing.
    return pc.match_substring_regex(pa.scalar(data, pa.large_binary()), pattern).as_py()


def _split_regular(text: _Text) -> pa.Table | None:
    """Return the table, if but for a few short lines it is one for Arrow."""
    data, separator, quote, _ = text
    edge = rf"\x{ord(separator):02x}\r\n"
    field = rf"(({quote}[^{quote}\r\n]*{quote})+|[^{quote}{edge}][^{edge}]*|)"
    widths = [line.count(separator) + 1 for line in _first_lines(data, quote)]
    width = Counter(widths).most_common(1)[0][0]
    if not 1 < width == max(widths) <= _ARROW_COLUMNS:
        return None
    if quote and not _holds(data, f"^{field}([{edge}]{field})*$"):
        return None
    start = sum(len(line[0]) for line in islice(_LINE.finditer(data), widths.index(width)))
    names = list(map(str, range(width)))
    short = dict(enumerate(line.decode() for line in data[:start].splitlines()))
    first = len(short)

    def set_aside(row: Any) -> str:
        short[first + row.number - 1] = row.text
        return "skip" if row.actual_columns < width and len(short) < _MOST_SHORT_LINES else "error"

    def parse(handler: Any) -> pa.Table | None:
        threads = not handler and pa.cpu_count() > 1
        options = (
            # Every block costs a little for every column. Only one thread knows the numbers of its lines.
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=max(2**20, width * 2**14), use_threads=threads
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char=quote or False,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        with parsing("delimited text"), suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(pa.BufferReader(pa.py_buffer(data).slice(start)), *options)
        return None

    table = parse(None) or parse(set_aside)
    if table is None or not short:
        return table
    lines = "".join(f"{line}\n" for line in short.values()).encode()
    columns = _as_columns(_split(text._replace(data=lines), ReadOptions()), width)
    return _inserted(table, pa.table(columns, names), list(short)) if len(columns) == width else None


def _inserted(table: pa.Table, rows: pa.Table, places: list[int]) -> pa.Table:
    """Return a table with more rows, at these rising places of the result."""
    cuts = [0, *(place - count for count, place in enumerate(places)), len(table)]
    pieces = (
        piece
        for row, span in enumerate(pairwise(cuts))
        for piece in (table[slice(*span)], rows[row : row + 1])
    )
    return pa.concat_tables(filter(len, pieces))


def _split(text: _Text, options: ReadOptions) -> RaggedRows:
    file = io.TextIOWrapper(io.BytesIO(text.data), "utf-8", newline="")
    reader = csv.reader(file, delimiter=text.separator, quotechar=text.quote or None, strict=True)
    chunks, cells, lengths, ends = [], [], array("q"), array("q", [0])
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        for row in reader:
            cells += row
            lengths.append(len(row))
            ends.append(reader.line_num)
            if len(cells) > tuning.CELLS_PER_BATCH:
                chunks.append(pa.array(cells, pa.string()))
                cells = []
    except csv.Error:
        raise FileError(
            f"line {text.start + ends[-1]}: a quotation mark is not closed, or does not enclose a whole cell. "
            f"If such marks are just text, pass {option('quote', 'none')}; "
            f'if they are written \\" inside quoted cells, {option("quote", "backslash")}.'
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
    if options.quote is None and ends[-1] > len(lengths):
        _check_line_breaks(text, np.array(ends), lengths)
    whole = pa.chunked_array([*chunks, pa.array(cells, pa.string())]).cast(pa.large_string())
    return RaggedRows(whole.combine_chunks(), np.array(lengths), np.array(ends[:-1]) + text.start)


def _check_line_breaks(text: _Text, ends: np.ndarray, lengths: Sequence[int]) -> None:
    """Refuse quoted line breaks between what look like whole rows: two stray marks would swallow those."""
    lines, rows = text.data.splitlines(), np.flatnonzero(np.diff(ends) > 1)
    usual = Counter(filter(None, lengths)).most_common(1)[0][0]
    doubtful = [
        row
        for row in rows.tolist()
        if min(lines[line].count(text.separator.encode()) for line in (ends[row], ends[row + 1] - 1))
        >= min(usual, lengths[row]) - 1
    ]
    if 2 * len(doubtful) >= len(rows):
        first, last = ends[doubtful[0] : doubtful[0] + 2] + text.start
        raise FileError(
            f"lines {first} to {last - 1} look like rows, but quotation marks join them into one. If the marks "
            f"are just text, pass {option('quote', 'none')}; if a cell spans lines, {option('quote', 'double')}."
        )


def _as_columns(rows: RaggedRows, width: int = 0) -> Sequence[pa.ChunkedArray]:
    """Return rows as columns, with null where a row has ended."""
    height, width = len(rows.lengths), max(width, int(rows.lengths.max()))
    remedy = f"Save the ratings as a long table, with a line per rating. {if_lists()}"
    limits.COLUMNS.check(width, 0, "it has {} columns", remedy)
    present = len(rows.cells)
    limits.PADDED_CELLS.add(height * width - present, present, "its short lines omit {} cells", remedy)
    places, starts = np.arange(width)[:, None], np.cumsum(rows.lengths) - rows.lengths
    columns = Stack(rows.cells, np.where(places < rows.lengths, starts + places, -1))
    return columns if width > _ARROW_COLUMNS else list(columns)
