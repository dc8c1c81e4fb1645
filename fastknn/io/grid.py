"""The cells of a table, whatever kind of file they came from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .options import FileError, quoted
from .words import Kind, clean, kind_of

# Guesses rest on a sample of rows, which is smaller for a table of very many columns.
_SAMPLE_ROWS = (20, 200)
_SAMPLE_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Columns of cells, with what is needed to point a person at one of them.

    Attributes
    ----------
    columns : list of Arrow arrays
        Text, except from Parquet. In delimited text, null is a field that a short line left out.
    lines : range, or ndarray of shape (rows,)
        Where each row stands in the file, counted from 1.
    unit : {"line", "row"}
        What to call those places. Only delimited text has lines.
    names : list of str, or None
        The header, once it is known.
    marks : frozenset of str
        The caller's own marks for a missing rating.
    """

    columns: list[pa.ChunkedArray]
    lines: np.ndarray | range
    unit: str
    names: list[str] | None = None
    marks: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def width(self) -> int:
        return len(self.columns)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def headings(self, columns: list[int]) -> str:
        """Return the names of some columns for a message, or their positions if they have none."""
        return quoted(self.name(column) or column + 1 for column in columns)

    def cell(self, row: int, column: int) -> str:
        return clean(as_text(self.columns[column].slice(row, 1))[0].as_py() or "")

    def below(self, row: int) -> "Grid":
        """Return the rows from this one on."""
        return replace(self, columns=[column.slice(row) for column in self.columns], lines=self.lines[row:])

    def where(self, kept: np.ndarray) -> "Grid":
        """Return the rows of a mask."""
        mask, lines = pa.array(kept), self.lines
        lines = np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=lines[kept])

    def select(self, columns: list[int]) -> "Grid":
        names = self.names and [self.names[column] for column in columns]
        return replace(self, columns=[self.columns[column] for column in columns], names=names)

    def texts(self, rows: np.ndarray) -> np.ndarray:
        """Return some rows as an array of strings, of shape (len(rows), width)."""
        cells = [as_text(_take(column, rows)).to_pylist() for column in self.columns]
        return np.array([[clean(cell or "") for cell in column] for column in cells], object).T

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
        known = {text: self.kind(text) for text in set(self.sample.ravel())}
        found = [[known[text] for text in column] for column in self.sample.T]
        order = (Kind.NUMBER, Kind.TEXT, Kind.DATE)
        return [
            max(order, key=kinds.count) if set(kinds) - {Kind.MISSING} else Kind.MISSING for kinds in found
        ]

    def kind(self, text: str) -> Kind:
        return Kind.MISSING if text.casefold() in self.marks else kind_of(text)

    def distinct_share(self, column: int) -> float:
        """Return the number of different cells in a column, as a share of its rows."""
        return len(self.columns[column].unique()) / len(self)

    def holds(self, column: int, text: str) -> bool:
        return pc.index(pc.utf8_trim_whitespace(as_text(self.columns[column])), text).as_py() >= 0

    def refuse(self, row: int, problem: str) -> FileError:
        return FileError(f"{self.place(row)}: {problem}")


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    if len(column) < 1000 * len(rows):
        return column.take(rows)
    # Arrow's own way would first copy the whole column into one piece.
    return pa.chunked_array([pa.array([column[row] for row in rows.tolist()], column.type)])


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return cells of any type as text."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    return column if column.type == pa.string() else column.cast(pa.string())


def blank(column: pa.ChunkedArray) -> np.ndarray:
    """Return a mask of the cells that hold nothing but white space."""
    if column.type != pa.string():
        return column.is_null(nan_is_null=True).to_numpy()
    if not column.null_count and (pc.min(column).as_py() or "") > " \U0010ffff":
        return np.zeros(len(column), bool)
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True).to_numpy()
