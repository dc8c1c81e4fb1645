"""The cells of a file's table, in Arrow columns, whatever its format was."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ratings.column_names import plain
from ..ratings.errors import TableError
from ..ratings.tables.cells import MISSING_MARKS, clean
from ..ratings.tables.grid import Encoded, Grid, Result
from ..ratings.times import as_times
from ..runtime import spans, tuning
from ..spelling import option, quoted
from .errors import FileError, FileWarning, if_lists
from .labels import as_text, blank, cast, encode, labels_in, spellings

_TIME_TYPES = (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_DAY_AND_CLOCK = r"^(?P<day>[^:]*\d)[ ,]+(?P<clock>\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)$"


class Part(NamedTuple):
    """One of several files, whose lines are numbered on: its own line n is ``n + shift``, from `first` on."""

    first: int
    shift: int
    name: str


def place_of(line: int, unit: str, parts: Sequence[Part]) -> str:
    """Return where a row stands, for a message."""
    if not parts:
        return f"{unit} {line}"
    part = [part for part in parts if part.first <= line][-1]
    return f"{unit} {line - part.shift} of {part.name}"


class RaggedRows(NamedTuple):
    """Rows of any length: all their cells in order, how many each row has, and the line where it starts."""

    cells: pa.Array
    lengths: np.ndarray
    lines: np.ndarray
    is_text: bool = True
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True, eq=False)
class Stack(Sequence):
    """Columns of text that are too many to keep an array each: `at[column, row]` is a place in `cells`, or -1."""

    cells: pa.Array
    at: np.ndarray

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, columns: Any) -> pa.ChunkedArray:
        at = self.at[columns].ravel()
        return as_text(pa.chunked_array([self.cells.take(pa.array(at, mask=at < 0))]))


@dataclass(frozen=True, eq=False)
class FileGrid(Grid):
    """Columns of cells, with what is needed to point a person at one of them.

    Attributes
    ----------
    columns : sequence of Arrow arrays
        Text, except from Parquet and JSON. In delimited text, null is a field that a short line left out.
    lines : range, or ndarray of shape (rows,)
        Where each row stands in the file, counted from 1.
    unit : {"line", "row"}
        What to call those places.
    parts : tuple of Part
        The files that the rows came from, if there were several.
    names_line : int or None
        Where the header stood, in a format that has one.
    """

    columns: Sequence[pa.ChunkedArray]
    lines: np.ndarray | range
    unit: str
    names: list[str] | None = None
    marks: frozenset[str] = frozenset()
    separator: str = ""
    parts: tuple[Part, ...] = ()
    names_line: int | None = None
    has_index: bool = False
    warning = FileWarning

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def is_text(self) -> bool:
        return bool(self.separator)

    def place(self, row: int) -> str:
        return place_of(self.lines[row], self.unit, self.parts)

    def cell(self, row: int, column: int) -> str:
        return clean(as_text(self.columns[column].slice(row, 1))[0].as_py() or "")

    def below(self, row: int) -> "FileGrid":
        """Return the rows from this one on."""
        return self._rows(slice(row, None), self.lines[row:], lambda table: table.slice(row)) if row else self

    def where(self, kept: np.ndarray) -> "FileGrid":
        """Return the rows of a mask."""
        if kept.all():
            return self
        lines = np.arange(self.lines.start, self.lines.stop) if isinstance(self.lines, range) else self.lines
        return self._rows(kept, lines[kept], lambda table: table.filter(pa.array(kept)))

    def _rows(self, rows: Any, lines: Any, pick: Callable[[pa.Table], pa.Table]) -> "FileGrid":
        if isinstance(self.columns, Stack):
            return replace(self, columns=Stack(self.columns.cells, self.columns.at[:, rows]), lines=lines)
        return replace(self, columns=pick(pa.table(self.columns, [""] * self.width)).columns, lines=lines)

    def select(self, places: list[int]) -> "FileGrid":
        names = self.names and [self.names[place] for place in places]
        if isinstance(self.columns, Stack):
            return replace(self, columns=Stack(self.columns.cells, self.columns.at[places]), names=names)
        return replace(self, columns=[self.columns[place] for place in places], names=names)

    def texts(self, rows: np.ndarray) -> np.ndarray:
        """Return some rows as an array of strings, of shape (len(rows), width)."""

        def pick(table: pa.Table) -> pa.Table:
            if len(self) < 1000 * len(rows):
                return table.take(rows)
            # Arrow's own way would first copy each whole column into one piece.
            return pa.concat_tables(table.slice(row, 1) for row in rows.tolist())

        # A wide table has very many columns, so their distinct cells are cleaned together.
        distinct, codes = encode(self._rows(rows, rows, pick).stacked(range(self.width)))
        texts = np.array([clean(text or "") for text in distinct.to_pylist()], object)
        return texts[codes].reshape(self.width, len(rows)).T

    def stacked(self, columns: Sequence[int]) -> pa.ChunkedArray:
        """Return the text of some columns, one after another."""
        if isinstance(self.columns, Stack):
            return self.columns[columns]
        chunks = [chunk for column in columns for chunk in as_text(self.columns[column]).chunks]
        return pa.chunked_array(chunks, pa.string())

    @cached_property
    def storage(self) -> list[str]:
        return ["text"] * self.width if self.is_text else [_storage_of(cells.type) for cells in self.columns]

    def sample(self, columns: int | list[int]) -> np.ndarray:
        return self._sample[:, columns]

    @cached_property
    def _sample(self) -> np.ndarray:
        return self.texts(self.sample_rows)

    def words(self, columns: list[int]) -> Encoded:
        distinct, codes = encode(self.columns[columns[0]] if len(columns) == 1 else self.stacked(columns))
        return Encoded(spellings(distinct).to_pylist(), codes)

    def distinct_share(self, column: int) -> float:
        return len(encode(self.columns[column]).distinct) / len(self)

    def floats(self, columns: list[int], decimal: str) -> np.ndarray | None:
        if all(self.storage[column] != "text" for column in columns):
            # A piece at a time, since whole copies of a long column would be the peak of a job's memory.
            values = np.empty((len(columns), len(self)))
            for row, column in zip(values, columns, strict=True):
                for span in spans(len(self), tuning.ROWS_PER_BLOCK):
                    row[span] = self.columns[column][span].cast(pa.float64(), safe=False).to_numpy()
            return values.T
        cells = self.stacked(columns)
        if len(columns) == 1 and decimal == "." and (numbers := cast(cells, pa.float64())):
            return numbers.to_numpy()[:, None]
        texts, codes = encode(cells)
        texts = pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_MARKS | self.marks)), None, texts)
        if decimal == ",":
            # A point may group thousands, so it must make the cast fail.
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
        numbers = cast(texts, pa.float64())
        return numbers and numbers.to_numpy(zero_copy_only=False)[codes].reshape(len(columns), -1).T

    def labels(self, column: int, sort: bool = True) -> Encoded:
        return labels_in(self.columns[column], self.is_text)

    def heading_labels(self, columns: list[int]) -> np.ndarray:
        return np.take(*labels_in(pa.chunked_array([list(map(self.name, columns))]), self.is_text))

    def time_column(self, columns: list[int]) -> "FileGrid":
        cells = [self.columns[column] for column in columns]
        joined = cells[0] if len(cells) == 1 else pc.binary_join_element_wise(*map(as_text, cells), " ")
        name = " and ".join(self.name(column) or str(column + 1) for column in columns)
        return replace(self, columns=[joined], names=[name])

    def moments(self, time_format: str | None) -> np.ndarray | None:
        (cells,) = self.columns
        if cells.null_count or (time_format and not pa.types.is_temporal(cells.type)):
            return None
        return cells.to_numpy() if pa.types.is_primitive(cells.type) else _usual_times(as_text(cells))

    def find(self, role: str, chosen: Any) -> int:
        """Return the column that a caller gave by name, or by position from 1."""
        names = self.names or []
        for spell in (clean, plain) if isinstance(chosen, str) else ():
            found = [place for place, name in enumerate(names) if spell(name) == spell(chosen)]
            if len(found) == 1:
                return found[0]
        if str(chosen).isdecimal() and 1 <= int(chosen) <= self.width:
            return int(chosen) - 1
        choices = f"one of {quoted(names, 12)}, or " * bool(names) + f"a position from 1 to {self.width}"
        raise FileError(f"it has no single column {chosen!r}. Set {option(role)} to {choices}.")

    def choice(self, column: int) -> str | int:
        name = self.name(column)
        # Any other name would need escaping in some shell, or could be taken for something else.
        is_safe = (
            re.fullmatch(r"\w[\w .()/#-]*", name) and name != "none" and (self.names or []).count(name) == 1
        )
        return name if is_safe else column + 1

    def recurs(self, column: int) -> bool:
        """Tell whether a column's first cell comes again below."""
        cells = pc.utf8_trim_whitespace(as_text(self.columns[column]))
        return pc.index(cells.slice(1), cells[0]).as_py() >= 0

    def first_short(self, column: int = -1) -> int | None:
        """Return the first row whose line ends before a column, if any does."""
        cells = self.columns[column]
        return int(cells.is_null().to_numpy().argmax()) if self.is_text and cells.null_count else None

    def check_fields(self, last_needed: int) -> None:
        for place, cells in enumerate(self.columns) if self.names is None and self.is_text else ():
            if 2 * cells.null_count > len(self) and not (empty := blank(cells)).all():
                raise self.too_many_fields(int(empty.argmin()), place)
        if (row := self.first_short(last_needed)) is not None:
            cells = quoted(filter(None, self.texts(np.array([row]))[0]))
            raise self.refuse(
                row, f"it has too few fields: only {cells}. Complete it or delete it.", if_lists()
            )

    def too_many_fields(self, row: int, width: int) -> TableError:
        remedy = "Put quotation marks around any name or number that contains the separator."
        return self.refuse(row, f"it has more than the table's {width} fields. {remedy}", if_lists())

    def start(self, job: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        if pa.cpu_count() == 1:
            return super().start(job, *arguments)
        # Arrow releases the interpreter while it works.
        pool = ThreadPoolExecutor(1)
        future = pool.submit(copy_context().run, job, *arguments)
        pool.shutdown(wait=False)
        return future.result

    def if_lists(self) -> str:
        return if_lists()

    def refuse_cell(self, row: int, column: int, problem: str) -> TableError:
        return self.refuse(
            row, f"{quoted([self.cell(row, column)])} in column {self.headings([column])} {problem}"
        )


def _storage_of(kind: pa.DataType) -> str:
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
    return "number" if is_number else "boolean" if pa.types.is_boolean(kind) else "text"


def _usual_times(texts: pa.ChunkedArray) -> np.ndarray | None:
    """Return a faultless column in one of the common forms, many times faster than cell by cell."""
    if texts[0].as_py().endswith(" UTC"):
        texts = pc.replace_substring(texts, " UTC", "Z")
    for kind in _TIME_TYPES:
        if (typed := cast(texts, kind)) is not None:
            return typed.to_numpy()
    # Moments are many, but their days and their times of day are few.
    halves = pc.extract_regex(texts, _DAY_AND_CLOCK)
    if halves.null_count:
        return None
    days, clocks = map(encode, halves.flatten())
    with suppress(FileError):
        day, clock = (
            as_times(np.array([form.format(text) for text in half.distinct.to_pylist()], object), _give_up)
            for half, form in ((days, "{} 00:00"), (clocks, "1970-01-01 {}"))
        )
        return day[days.codes] + (clock - np.datetime64("1970-01-01"))[clocks.codes]
    return None


def _give_up(place: int, problem: str) -> FileError:
    return FileError(problem)
