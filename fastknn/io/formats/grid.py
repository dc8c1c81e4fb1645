"""The cells of a table, whatever kind of file they came from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...ratings.column_names import role_of
from ..options import FileError, quoted
from ..words import Kind, clean, kind_of

# Guesses rest on a sample of rows, which is smaller for a table of very many columns.
_SAMPLE_ROWS = (20, 200)
_SAMPLE_CELLS = 200_000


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


class Encoded(NamedTuple):
    """Cells as ``distinct[codes]``."""

    distinct: Any
    codes: np.ndarray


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
class Grid:
    """Columns of cells, with what is needed to point a person at one of them.

    Attributes
    ----------
    columns : sequence of Arrow arrays
        Text, except from Parquet and JSON. In delimited text, null is a field that a short line left out.
    lines : range, or ndarray of shape (rows,)
        Where each row stands in the file, counted from 1.
    unit : {"line", "row"}
        What to call those places.
    names : list of str, or None
        The header, once it is known.
    marks : frozenset of str
        The caller's own marks for a missing rating.
    separator : str
        What stood between the cells of delimited text. Other formats have none.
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

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def is_text(self) -> bool:
        return bool(self.separator)

    def place(self, row: int) -> str:
        return place_of(self.lines[row], self.unit, self.parts)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def headings(self, columns: list[int]) -> str:
        """Return the names of some columns for a message, or their positions if they have none."""
        return quoted(self.name(column) or column + 1 for column in columns)

    def cell(self, row: int, column: int) -> str:
        return clean(as_text(self.columns[column].slice(row, 1))[0].as_py() or "")

    def below(self, row: int) -> "Grid":
        """Return the rows from this one on."""
        return self._rows(slice(row, None), self.lines[row:], lambda table: table.slice(row)) if row else self

    def where(self, kept: np.ndarray) -> "Grid":
        """Return the rows of a mask."""
        if kept.all():
            return self
        lines = np.arange(self.lines.start, self.lines.stop) if isinstance(self.lines, range) else self.lines
        return self._rows(kept, lines[kept], lambda table: table.filter(pa.array(kept)))

    def _rows(self, rows: Any, lines: Any, pick: Callable[[pa.Table], pa.Table]) -> "Grid":
        if isinstance(self.columns, Stack):
            return replace(self, columns=Stack(self.columns.cells, self.columns.at[:, rows]), lines=lines)
        return replace(self, columns=pick(pa.table(self.columns, [""] * self.width)).columns, lines=lines)

    def select(self, places: list[int]) -> "Grid":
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

    def is_numeric(self, column: int) -> bool:
        """Tell whether a column is stored as numbers."""
        stored = pa.string() if self.is_text else self.columns[column].type
        return pa.types.is_floating(stored) or pa.types.is_integer(stored)

    @property
    def sample_size(self) -> int:
        return min(len(self), int(np.clip(_SAMPLE_CELLS // self.width, *_SAMPLE_ROWS)))

    @cached_property
    def sample(self) -> np.ndarray:
        """The text of rows spread evenly through the table."""
        return self.texts(np.linspace(0, len(self) - 1, self.sample_size).astype(np.int64))

    @cached_property
    def kinds(self) -> list[Kind]:
        """What most of each column's sampled cells hold, missing ones aside."""
        # The first of these wins a tie.
        order = (Kind.NUMBER, Kind.TEXT, Kind.DATE, Kind.MISSING)
        known = {text: order.index(self.kind(text)) for text in set(self.sample.ravel())}
        found = np.frompyfunc(known.get, 1, 1)(self.sample).astype(np.int8)
        votes = [(found == place).sum(axis=0) for place in range(3)] + [np.full(self.width, 0.5)]
        return [order[place] for place in np.argmax(votes, axis=0).tolist()]

    @cached_property
    def roles(self) -> list[tuple[tuple[str, int], int]]:
        """The role and rank that a column's name suggests, and its place, for those that suggest one."""
        return sorted((role, place) for place, role in enumerate(map(role_of, self.names or ())) if role)

    def kind(self, text: str) -> Kind:
        return Kind.MISSING if text.casefold() in self.marks else kind_of(text)

    def distinct_share(self, column: int) -> float:
        """Return the number of different cells in a column, as a share of its rows."""
        return len(encode(self.columns[column]).distinct) / len(self)

    def is_counted(self, column: int) -> bool:
        """Tell whether a column holds just the numbers from 0 or from 1 on."""
        start = int(self.cell(0, column) == "1")
        if self.cell(len(self) - 1, column) != str(start + len(self) - 1):
            return False
        return as_text(self.columns[column]).equals(as_text(pa.chunked_array([np.arange(len(self)) + start])))

    def recurs(self, column: int) -> bool:
        """Tell whether a column's first cell comes again below."""
        cells = pc.utf8_trim_whitespace(as_text(self.columns[column]))
        return pc.index(cells.slice(1), cells[0]).as_py() >= 0

    def first_short(self, column: int = -1) -> int | None:
        """Return the first row whose line ends before a column, if any does."""
        cells = self.columns[column]
        return int(cells.is_null().to_numpy().argmax()) if self.is_text and cells.null_count else None

    def refuse(self, row: int, problem: str, advice: str = "") -> FileError:
        return FileError(f"{self.place(row)}: {problem}", advice)

    def refuse_cell(self, row: int, column: int, problem: str) -> FileError:
        cell = quoted([self.cell(row, column)])
        return self.refuse(row, f"{cell} in column {self.headings([column])} {problem}")


def encode(cells: pa.ChunkedArray) -> Encoded:
    """Number the distinct cells of a column that has rows, in order of appearance."""
    if pa.types.is_dictionary(cells.type):
        whole = cells.unify_dictionaries().combine_chunks()
        used, codes = encode(pa.chunked_array([whole.indices]))
        return Encoded(whole.dictionary.take(used), codes)
    cells = cells if pa.types.is_primitive(cells.type) else as_text(cells)
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    return Encoded(chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks]))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells of any type as text. Bytes that are no text are written in hexadecimal."""
    if column.type == pa.string():
        return column
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return (column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column).cast(pa.string())
    texts = [cell.hex() if isinstance(cell, bytes) else cell and str(cell) for cell in column.to_pylist()]
    return pa.chunked_array([texts], pa.string())


def blank(column: pa.ChunkedArray) -> np.ndarray:
    """Return a mask of the cells that hold nothing but white space."""
    if pa.types.is_dictionary(column.type):
        distinct, codes = encode(column)
        return blank(pa.chunked_array([distinct]))[codes]
    if column.type != pa.string():
        return column.is_null(nan_is_null=True).to_numpy()
    if not column.null_count and (pc.min(column).as_py() or "") > " \U0010ffff":
        return np.zeros(len(column), bool)
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True).to_numpy()
