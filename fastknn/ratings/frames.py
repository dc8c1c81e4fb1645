"""A pandas, Polars or Arrow frame as a `Grid`, so that it is read by the rules for files.

Unlike a file's cells, a frame's have types. Its labels therefore come back as they were given: "7" stays text.
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any
from warnings import catch_warnings

import numpy as np

from ..data import Compressed, as_floats, as_matrix, decoded, frame_library
from ..data.codes import factorize
from ..data.compressed import transposed
from ..runtime import offsets
from ..spelling import as_keyword, option, quoted, spelled_by
from .errors import TableError
from .events import Contents
from .labels import as_array, as_labels, is_single
from .options import ReadOptions
from .tables.cells import clean, float_text
from .tables.grid import Encoded, Grid
from .tables.layout import choose_layout
from .tables.long import read_long
from .tables.wide import read_wide

_CONSTRUCTORS = {"long": "Ratings.from_frame", "wide": "Ratings.from_matrix"}


def is_frame(X: Any) -> bool:
    """Tell whether X is a pandas, Polars or Arrow table that is in memory."""
    return frame_library(X) is not None and len(getattr(X, "shape", ())) == 2


def column_names(frame: Any) -> list:
    return list(frame.column_names if frame_library(frame) == "pyarrow" else frame.columns)


def read_frame(grid: "FrameGrid", options: ReadOptions) -> Contents:
    """Read a frame as a file is read. An error says which constructor takes the options that it names."""
    with spelled_by(partial(_spell, "long")):
        layout = choose_layout(grid, options)
    read = read_long if layout == "long" else read_wide
    try:
        with spelled_by(partial(_spell, layout)):
            return read(replace(grid, marks=options.marks), options)[0]
    except TableError as error:
        if options.layout or "=" not in str(error):
            raise
        link = " Such options go to" if str(error).endswith(".") else " to"
        raise TableError(f"{error}{link} {_CONSTRUCTORS[layout]}") from None


def _spell(layout: str, name: str, value: Any) -> str:
    if name == "layout":
        return f"the frame to {_CONSTRUCTORS[value]}"
    name = "users" if (layout, name) == ("wide", "user") else name
    return as_keyword(name, None if (name, value) == ("rating", "none") else value)


@dataclass(frozen=True, eq=False)
class FrameGrid(Grid):
    """A frame's columns. `keys` are their names as the frame has them, which need not be text."""

    frame: Any
    keys: list
    names: list[str]
    lines: np.ndarray | range
    marks: frozenset[str] = frozenset()
    has_index: bool = False

    @staticmethod
    def of(frame: Any) -> "FrameGrid":
        """A pandas index counts as the first columns, as in Parquet, if it says more than 0, 1, 2 and so on."""
        has_index = False
        if frame_library(frame) == "pandas":
            import pandas as pd

            index = frame.index
            counts_up = index.names == [None] and index.equals(pd.RangeIndex(len(index)))
            if not counts_up and not set(index.names) <= set(frame.columns):
                has_index = index.name is not None or (index.nlevels == 1 and index.dtype.kind != "i")
                with catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
                    frame = frame.reset_index(allow_duplicates=True)
        keys = column_names(frame)
        names = [clean(str(key)) for key in keys]
        return FrameGrid(decoded(frame), keys, names, range(len(frame)), has_index=has_index)

    @property
    def width(self) -> int:
        return len(self.keys)

    def series(self, column: int) -> Any:
        if frame_library(self.frame) == "pyarrow":
            return self.frame.column(column)
        return getattr(self.frame, "iloc", self.frame)[:, column]

    def part(self, columns: list[int]) -> Any:
        """Return some of the columns, in their order, as a frame."""
        if frame_library(self.frame) == "pyarrow":
            return self.frame.select(columns)
        first = self.width - len(columns)
        # A slice saves a copy.
        places = slice(first, None) if columns == list(range(first, self.width)) else columns
        return getattr(self.frame, "iloc", self.frame)[:, places]

    def where(self, kept: np.ndarray) -> "FrameGrid":
        rows = np.flatnonzero(kept)
        return replace(self, frame=_take(self.frame, rows), lines=np.asarray(self.lines)[rows])

    @cached_property
    def storage(self) -> list[str]:
        types = list(self.frame.schema.types if frame_library(self.frame) == "pyarrow" else self.frame.dtypes)
        known = {each: _storage_of(str(each).lower()) for each in set(types)}
        return [known[each] for each in types]

    def sample(self, columns: int | list[int]) -> np.ndarray:
        if isinstance(columns, list):
            cells = np.array([self.sample(column) for column in columns], object)
            return cells.reshape(-1, len(self.sample_rows)).T
        if columns not in self._samples:
            self._samples[columns] = _texts(as_array(_take(self.series(columns), self.sample_rows)))
        return self._samples[columns]

    @cached_property
    def _samples(self) -> dict[int, np.ndarray]:
        return {}

    def distinct_share(self, column: int) -> float:
        return len(self.series(column).unique()) / max(len(self), 1)

    def words(self, columns: list[int]) -> Encoded:
        each = [factorize(_hashable(as_array(self.series(column))), sort=False) for column in columns]
        starts = np.cumsum([0, *(len(distinct) for distinct, _ in each)])
        codes = np.concatenate([codes + start for (_, codes), start in zip(each, starts, strict=False)])
        return Encoded([text for distinct, _ in each for text in _texts(distinct)], codes)

    def floats(self, columns: list[int], decimal: str) -> np.ndarray | None:
        try:
            if len(columns) > 1:
                return as_matrix(self.part(columns), "the frame").values
            return as_floats(as_array(self.series(columns[0])), "the frame")[:, None].copy()
        except TypeError:
            return None

    def labels(self, column: int, sort: bool = True) -> Encoded:
        series, key = self.series(column), self.keys[column]
        if hasattr(series, "factorize") and series.dtype != object and self.storage[column] == "text":
            # pandas numbers its own text and categories without making an object of each cell.
            codes, distinct = series.factorize()
            distinct, ranks = factorize(_as_labels(as_array(distinct), key), sort=sort)
            return Encoded(distinct, np.append(ranks, np.int32(-1))[codes])
        # Gaps go first, or NumPy would turn integers into floats and round the large ones.
        gaps = np.asarray(series.isna() if hasattr(series, "isna") else series.is_null())
        if not gaps.any():
            return Encoded(*factorize(_as_labels(as_array(series), key), sort=sort))
        codes = np.full(len(self), -1, np.int32)
        distinct, codes[~gaps] = factorize(_as_labels(as_array(_take(series, np.flatnonzero(~gaps))), key))
        return Encoded(distinct, codes)

    def heading_labels(self, columns: list[int]) -> np.ndarray:
        return _as_labels(np.fromiter((self.keys[column] for column in columns), object), "names")

    def time_column(self, columns: list[int]) -> "FrameGrid":
        frame, key = self.part(columns[:1]), self.keys[columns[0]]
        if len(columns) > 1:
            days, clocks = (_texts(as_array(self.series(column))) for column in columns)
            frame = getattr(frame, "from_pydict", type(frame))({key: (days + " " + clocks).tolist()})
        # A later change to a pandas frame must not reach it. The other libraries' columns never change.
        return FrameGrid(frame.copy() if hasattr(frame, "iloc") else frame, [key], [str(key)], self.lines)

    def moments(self, time_format: str | None) -> np.ndarray | None:
        times = as_array(self.series(0))
        return times if times.dtype.kind in ("Mm" if time_format else "Mmiuf") else None

    def find(self, role: str, chosen: Any) -> int:
        if self.keys.count(chosen) != 1:
            problem = "more than one column" if chosen in self.keys else "no column"
            raise TableError(
                f"the frame has {problem} {chosen!r}; set {option(role)} to one of {quoted(self.keys, 12)}"
            )
        return self.keys.index(chosen)

    def choice(self, column: int) -> Any:
        return self.keys[column]

    def place(self, row: int) -> str:
        return f"position {self.lines[row]:,}"

    def refuse_cell(self, row: int, column: int, problem: str) -> TableError:
        cell = quoted(as_array(_take(self.series(column), np.array([row]))).tolist())
        return TableError(f"{cell}, at {self.place(row)} of column {self.keys[column]!r}, {problem}")


def _take(table: Any, rows: np.ndarray) -> Any:
    return table[rows] if frame_library(table) == "polars" else table.take(rows)


def _storage_of(type_name: str) -> str:
    if re.match(r"(sparse\[)?(u?int\d|float|double)", type_name):
        return "number"
    return "boolean" if re.match(r"(sparse\[)?bool", type_name) else "text"


def _hashable(cells: np.ndarray) -> np.ndarray:
    return _texts(cells) if _holds_collections(cells) else cells


def _holds_collections(cells: np.ndarray) -> bool:
    return cells.dtype == object and not all(map(is_single, cells[:: len(cells) // 100 + 1]))


def _texts(cells: np.ndarray) -> np.ndarray:
    """Return cells as a file would hold them."""
    if cells.dtype.kind == "M":
        cells = np.where(np.isnat(cells), "", np.datetime_as_string(cells, "auto"))
    return np.array([_text(cell) for cell in (cells if cells.dtype.kind == "f" else cells.tolist())], object)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return clean(cell)
    if isinstance(cell, bytes):
        return cell.decode() if cell.isascii() else cell.hex()
    if isinstance(cell, float | np.floating):
        return float_text(cell)
    if isinstance(cell, Decimal):
        return f"{cell.to_integral_value() if cell == cell.to_integral_value() else cell:f}"
    if isinstance(cell, bool | np.bool_):
        return str(int(cell))
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _as_labels(cells: np.ndarray, name: Any) -> np.ndarray:
    """Do as `as_labels`, but take a mix of types, or floats that are not all exact integers, as text."""
    try:
        return as_labels(cells, f"column {name!r}")
    except (TypeError, ValueError):
        if cells.dtype.kind not in "fO" or cells.ndim > 1 or _holds_collections(cells):
            raise
    distinct, codes = factorize(cells, sort=False)
    return _texts(distinct)[codes]


def is_sparse_frame(X: Any) -> bool:
    return (
        frame_library(X) == "pandas" and is_frame(X) and any(hasattr(d, "fill_value") for d in set(X.dtypes))
    )


def stored_cells(frame: Any) -> Compressed:
    """Return a pandas frame with sparse columns as compressed rows, in which unstored zeros are gaps."""
    rows, values = [], []
    for _, column in frame.items():
        array = column.array
        if hasattr(array, "sp_index") and str(array.fill_value) in ("0", "0.0", "False", "nan", "<NA>"):
            places, stored = array.sp_index.to_int_index().indices, array.sp_values
        else:
            places, stored = np.arange(len(column)), column.to_numpy(float, na_value=np.nan)
        present = stored == stored
        rows.append(places[present].astype(np.int32))
        values.append(stored[present])
    joined = np.concatenate(values)
    joined = joined if joined.dtype == np.float32 else joined.astype(np.float64)
    starts = offsets(np.array([len(each) for each in rows]))
    return transposed(Compressed(frame.shape[::-1], joined, starts, np.concatenate(rows)))
