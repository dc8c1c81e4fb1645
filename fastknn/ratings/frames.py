"""A pandas, Polars or Arrow frame as a `Grid`, so that it is read by the rules for files.

Unlike a file's cells, a frame's have types. Its labels therefore come back as they were given: "7" stays text.
"""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from ..data import Compressed, as_floats, as_matrix, frame_library
from ..data.codes import factorize
from ..data.compressed import transposed
from ..runtime import offsets
from ..spelling import as_keyword, quoted
from .column_names import named_roles
from .errors import TableError
from .labels import as_array, as_labels
from .tables.cells import clean, float_text
from .tables.grid import Encoded, Grid


def is_frame(X: Any) -> bool:
    """Tell whether X is a pandas, Polars or Arrow table that is in memory."""
    return frame_library(X) is not None and len(getattr(X, "shape", ())) == 2


def column_names(frame: Any) -> list:
    return list(frame.column_names if frame_library(frame) == "pyarrow" else frame.columns)


def as_frame(X: Any) -> Any:
    """Return a pandas Series by user and item, as `groupby` and `stack` leave it, as a frame. Leave all else."""
    if frame_library(X) == "pandas" and X.ndim == 1 and {"user", "item"} <= set(named_roles(X.index.names)):
        return X.to_frame("value" if X.name is None else X.name)
    return X


def spell_for_frames(name: str, value: Any) -> str:
    """Word a reader's option as the constructors of `Ratings` take it."""
    if name == "layout":
        return "the frame to Ratings.from_frame" if value == "long" else "the frame to Ratings.from_matrix"
    return as_keyword(name, None if (name, value) == ("rating", "none") else value)


@dataclass(frozen=True, eq=False)
class FrameGrid(Grid):
    """The levels of any pandas `index` that says more than 0, 1, 2 and so on, and then the columns of a frame.

    `keys` are their names as the frame has them, and `lines` are the positions of the rows in use.
    """

    frame: Any
    index: list
    keys: list
    lines: np.ndarray | range
    marks: frozenset[str] = frozenset()
    names: list[str] = field(default_factory=list)

    @staticmethod
    def of(frame: Any, marks: frozenset[str] = frozenset()) -> "FrameGrid":
        index, keys = [], column_names(frame)
        if frame_library(frame) == "pandas":
            index = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
            index = [level for level in index if _says_more(level, keys)]
        keys = [level.name for level in index] + keys
        names = ["" if key is None else clean(str(key)) for key in keys]
        return FrameGrid(frame, index, keys, range(len(frame)), marks, names)

    @property
    def width(self) -> int:
        return len(self.keys)

    def where(self, kept: np.ndarray) -> "FrameGrid":
        return self if kept.all() else replace(self, lines=np.asarray(self.lines)[kept])

    def stored_as(self, column: int) -> str:
        return self._storage[column]

    def sample(self, columns: int | list[int]) -> np.ndarray:
        if isinstance(columns, list):
            return np.array([self.sample(column) for column in columns], object).reshape(len(columns), -1).T
        if columns not in self._samples:
            self._samples[columns] = _texts(self._cells(columns, self.sample_rows))
        return self._samples[columns]

    def words(self, columns: list[int]) -> Encoded:
        texts: list[str] = []
        codes = []
        for column in columns:
            distinct, own = factorize(self._cells(column), sort=False)
            codes.append(own + len(texts))
            texts += _texts(distinct).tolist()
        distinct, merged = factorize(np.array(texts, object), sort=False)
        return Encoded(distinct.tolist(), merged[np.concatenate(codes)])

    def floats(self, columns: list[int]) -> np.ndarray | None:
        try:
            if len(columns) == 1 or min(columns) < len(self.index):
                return np.column_stack([as_floats(self._cells(column), "the frame") for column in columns])
            values = as_matrix(self.part(columns), "the frame").values
        except TypeError:
            return None
        return values if isinstance(self.lines, range) else values[self.lines]

    def labels(self, column: int) -> Encoded:
        series = self.series(column)
        # Gaps go first, or NumPy would turn integers into floats and round the large ones.
        gaps = np.asarray(series.isna() if hasattr(series, "isna") else series.is_null())
        if not gaps.any() and isinstance(self.lines, range):
            return Encoded(*factorize(_as_labels(as_array(series), self.keys[column])))
        present, codes = np.flatnonzero(~gaps[self.lines]), np.full(len(self), -1, np.int32)
        distinct, codes[present] = factorize(_as_labels(self._cells(column, present), self.keys[column]))
        return Encoded(distinct, codes)

    def heading_labels(self, columns: list[int]) -> np.ndarray:
        return _as_labels(
            np.fromiter((self.keys[column] for column in columns), object), "the columns' names"
        )

    def time_column(self, columns: list[int]) -> "FrameGrid":
        series = self.series(columns[0])
        if len(columns) > 1:
            days, clocks = (_texts(as_array(self.series(column))) for column in columns)
            series = np.array(
                [f"{day.removesuffix('T00:00:00')} {clock}" for day, clock in zip(days, clocks, strict=True)],
                object,
            )
        # A later change to a pandas frame must not reach it. The other libraries' columns never change.
        series = series.copy() if hasattr(series, "copy") else series
        return replace(
            self, frame=None, index=[series], keys=[self.keys[columns[0]]], names=[self.names[columns[0]]]
        )

    def moments(self, time_format: str | None) -> np.ndarray | None:
        series = self.series(0)
        if getattr(getattr(series, "dtype", None), "tz", None):
            series = series.to_numpy("datetime64[us]")
        times = as_array(series)
        return times[self.lines] if times.dtype.kind in ("Mm" if time_format else "Mmiuf") else None

    def find(self, role: str, chosen: Any) -> int:
        if self.keys.count(chosen) != 1:
            problem = "more than one column" if chosen in self.keys else "no column"
            raise TableError(
                f"the frame has {problem} {chosen!r}; set {role}= to one of {quoted(self.keys, 12)}"
            )
        return self.keys.index(chosen)

    def choice(self, column: int) -> Any:
        return self.keys[column]

    def place(self, row: int) -> str:
        return f"position {self.lines[row]:,}"

    def refuse_cell(self, row: int, column: int, problem: str) -> TableError:
        cell = quoted(self._cells(column, np.array([row])).tolist())
        return TableError(f"{cell}, at {self.place(row)} of column {self.keys[column]!r}, {problem}")

    def part(self, columns: list[int]) -> Any:
        """Return some of the frame's own columns, which follow the index, as a frame."""
        places = [column - len(self.index) for column in columns]
        if len(places) == self.frame.shape[1]:
            return self.frame
        if frame_library(self.frame) == "pyarrow":
            return self.frame.select(places)
        return getattr(self.frame, "iloc", self.frame)[:, places]

    @cached_property
    def _samples(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _storage(self) -> list[str]:
        own = (
            []
            if self.frame is None
            else self.frame.schema.types
            if hasattr(self.frame, "num_rows")
            else self.frame.dtypes
        )
        types = [*(getattr(level, "dtype", "") for level in self.index), *own]
        storage = {each: _storage_of(str(each).lower()) for each in set(types)}
        return [storage[each] for each in types]

    def series(self, column: int) -> Any:
        place = column - len(self.index)
        if place < 0:
            return self.index[column]
        if frame_library(self.frame) == "pyarrow":
            return self.frame.column(place)
        return getattr(self.frame, "iloc", self.frame)[:, place]

    def _cells(self, column: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a column's cells in some of the rows in use, or in all."""
        series = self.series(column)
        if not isinstance(self.lines, range):
            rows = self.lines if rows is None else self.lines[rows]
        if rows is not None:
            series = series.gather(rows) if hasattr(series, "gather") else series.take(rows)
        return as_array(series)


def _says_more(level: Any, keys: list) -> bool:
    if level.name is not None:
        return level.name not in keys
    return level.dtype.kind != "i" or not np.array_equal(level, np.arange(len(level)))


def _storage_of(type_name: str) -> str:
    type_name = type_name.removeprefix("sparse[")
    is_number = type_name.startswith(("int", "uint", "float", "double")) and not type_name.startswith(
        "interval"
    )
    return "number" if is_number else "boolean" if type_name.startswith("bool") else "text"


def _texts(cells: np.ndarray) -> np.ndarray:
    """Return cells as a file would hold them."""
    if cells.dtype.kind == "M":
        cells = np.where(np.isnat(cells), "", np.datetime_as_string(cells, "s"))
    return np.array([_text(cell) for cell in (cells if cells.dtype.kind == "f" else cells.tolist())], object)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return clean(cell)
    if isinstance(cell, float | np.floating):
        return float_text(cell)
    if isinstance(cell, bool | np.bool_ | Decimal):
        return str(int(cell)) if cell % 1 == 0 else f"{cell:f}"
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _as_labels(cells: np.ndarray, name: Any) -> np.ndarray:
    """Do as `as_labels`, but take a mix of types, or floats that are not all exact integers, as text."""
    try:
        return as_labels(cells, f"column {name!r}")
    except (TypeError, ValueError):
        if cells.dtype.kind not in "fO":
            raise
    distinct, codes = factorize(cells, sort=False)
    return _texts(distinct)[codes]


def is_boolean(X: Any) -> bool:
    """Tell whether a table of any kind holds only truth values."""
    if is_frame(X):
        dtypes = X.schema.types if frame_library(X) == "pyarrow" else X.dtypes
        return all("bool" in str(dtype).lower() for dtype in set(dtypes))
    if isinstance(X, list | tuple):
        return bool(X) and np.asarray(X[0]).dtype == bool and np.asarray(X).dtype == bool
    return getattr(X, "dtype", None) == np.dtype(bool)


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
