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
    spaced : bool
        Whether spaces stood between the cells, so that a blank one left no trace.
    """

    columns: list[pa.ChunkedArray]
    lines: np.ndarray | range
    unit: str
    names: list[str] | None = None
    marks: frozenset[str] = frozenset()
    spaced: bool = False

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
        # A wide table has very many columns, so they are taken, and their distinct cells cleaned, together.
        table = pa.Table.from_arrays(self.columns, [""] * self.width)
        if len(self) < 1000 * len(rows):
            table = table.take(rows)
        else:
            # Arrow's own way would first copy each whole column into one piece.
            table = pa.concat_tables(table.slice(row, 1) for row in rows.tolist()).combine_chunks()
        chunks = [chunk for column in table.columns for chunk in as_text(column).chunks]
        cells = pa.concat_arrays(chunks).fill_null("").dictionary_encode()
        distinct = np.array([clean(text) for text in cells.dictionary.to_pylist()], object)
        return distinct[cells.indices.to_numpy()].reshape(self.width, len(rows)).T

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

    def kind(self, text: str) -> Kind:
        return Kind.MISSING if text.casefold() in self.marks else kind_of(text)

    def distinct_share(self, column: int) -> float:
        """Return the number of different cells in a column, as a share of its rows."""
        return len(self.columns[column].unique()) / len(self)

    def is_counted(self, column: int, start: int) -> bool:
        """Tell whether a column holds just the numbers from `start` on."""
        if self.cell(len(self) - 1, column) != str(start + len(self) - 1):
            return False
        return as_text(self.columns[column]).equals(
            pa.chunked_array([np.arange(len(self)) + start]).cast(pa.string())
        )

    def holds(self, column: int, text: str) -> bool:
        return pc.index(pc.utf8_trim_whitespace(as_text(self.columns[column])), text).as_py() >= 0

    def refuse(self, row: int, problem: str) -> FileError:
        return FileError(f"{self.place(row)}: {problem}")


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
