"""What a table's columns hold, so that its rows, or new ones like them, can be read as numbers and written back."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..data import Matrix, as_floats, as_matrix, frame_library, summarize
from ..data.categories import coded, numbering_of
from ..data.columns import Column, columns_of
from ..data.dates import Clock
from ..data.refilling import Fill, refilled
from ..data.values import LARGEST_EXACT
from ..runtime import FLOAT32, FLOAT64, require_memory
from ..spelling import listed

# The last word of a name, once its capitals and its other marks are read as spaces.
_LIKE_AN_ID = re.compile(
    r"(.* )?(ids?|uid|uuid|guid|key|code|no|nr|number|sku|zip|(zip|post)code|phone"
    r"|(user|customer|client|member|patient|person|account|item|product|movie|order|session|row|record)id)"
    r"|id .*|index|unnamed 0"
)
_DISTINCT_SHARE, _FEWEST_IDENTIFIERS = 0.9, 3


@dataclass(frozen=True)
class Schema:
    n_columns: int
    labels: tuple | None
    """None unless the table is a frame."""
    categories: tuple | None = None
    """As for a `Matrix`. None if the table is read as plain numbers."""
    clocks: dict[int, Clock] = field(default_factory=dict)

    @property
    def identifiers(self) -> list[int]:
        """The columns of identifiers, and of categories without a value."""
        return [place for place, numbering in enumerate(self.categories or ()) if numbering == {}]

    @staticmethod
    def of(X: Any, *, is_mixed: bool, finds_identifiers: bool) -> tuple["Schema", Matrix]:
        """Return a table's schema and its rows. Unless it `is_mixed`, a frame must hold only numbers."""
        columns = columns_of(X) if is_mixed and not _is_plain(X) else None
        if not columns:
            rows = _numbers(X)
            return Schema(rows.shape[1], rows.labels), rows
        rows = _checked(
            coded(columns, tuple(map(_blend_numbering if finds_identifiers else numbering_of, columns)), "X")
        )
        clocks = {
            place: Clock.of(column.values, rows.values[:, place])
            for place, column in enumerate(columns)
            if column.kind == "dates"
        }
        return Schema(len(columns), rows.labels, rows.categories, clocks), rows

    def aligned(self, X: Any) -> Any:
        """Return new rows with the fitted columns in their order, or say how the columns differ."""
        labels = _labels_of(X)
        if labels is None or self.labels is None or labels == self.labels:
            return X
        fitted, found = Counter(self.labels), Counter(labels)
        if fitted != found or len(found) < len(labels):
            differences = {"lacks": list(fitted - found), "also has": list(found - fitted)}
            problem = " and ".join(
                f"{verb} {listed(names, 5)}" for verb, names in differences.items() if names
            )
            raise ValueError(
                f"X must have the columns that the Imputer was fitted on, but it {problem or 'repeats a name'}; "
                "rename or drop columns, add any that is missing as a column of gaps, or fit again"
            )
        return X[list(self.labels)] if frame_library(X) == "pandas" else X.select(list(self.labels))

    def read(self, X: Any) -> Matrix:
        """Return new rows, whose columns are aligned, in the fitted numbering."""
        columns = columns_of(X) if self.categories else None
        if columns is not None and self.categories:
            self._check_width(len(columns))
            rows = _checked(coded(columns, self.categories, "X"))
        elif self.clocks or any(each is not None for each in self.categories or ()):
            raise TypeError(
                "the Imputer was fitted on a frame that holds more than numbers; pass X as a frame too"
            )
        else:
            rows = _numbers(X)
            self._check_width(rows.shape[1])
        return replace(rows, labels=None)

    def _check_width(self, width: int) -> None:
        if width != self.n_columns:
            raise ValueError(
                f"X has {width:,} columns, but the Imputer was fitted on {self.n_columns:,}; give it the same "
                "columns, with NaN for a missing value, or fit again"
            )

    def written(self, X: Any, rows: Matrix, filled: np.ndarray, *, keeps_dtypes: bool) -> Any:
        """Return X, which was read as `rows`, with the values of `filled` in its gaps."""
        library = frame_library(X)
        if library is None:
            return filled
        keeps_dtypes = keeps_dtypes or _is_large(rows.values)
        if library == "pandas" and (
            not keeps_dtypes or (not self.categories and set(X.dtypes) == {filled.dtype})
        ):
            return type(X)(filled, index=X.index, columns=X.columns)
        if keeps_dtypes:
            return refilled(X, self._fills(rows.values, filled))
        columns = dict(zip(_labels_of(X) or (), np.ascontiguousarray(filled.T), strict=True))
        return type(X)(columns) if library == "polars" else type(X).from_pydict(columns)

    def _fills(self, before: np.ndarray, after: np.ndarray) -> Iterator[Fill]:
        is_new = np.isnan(before) & ~np.isnan(after)
        for place in np.flatnonzero(is_new.any(axis=0)).tolist():
            rows = np.flatnonzero(is_new[:, place])
            values = after[rows, place].astype(np.float64)
            if self.categories and (numbering := self.categories[place]) is not None:
                # The codes are consecutive.
                values = np.fromiter(numbering, object)[values.astype(np.int64) - min(numbering.values())]
            elif place in self.clocks:
                values = self.clocks[place].times(values)
            yield Fill(place, rows, values)


def _is_plain(X: Any) -> bool:
    """Tell whether X is a pandas frame that can be read in one piece: of floats, none of them named like an id."""
    if frame_library(X) != "pandas" or X.ndim != 2:
        return False
    return set(X.dtypes) <= {FLOAT32, FLOAT64} and not any(map(_is_named_like_an_id, X.columns))


def _labels_of(X: Any) -> tuple | None:
    library = frame_library(X)
    if library is None or len(getattr(X, "shape", ())) != 2:
        return None
    return tuple(X.column_names if library == "pyarrow" else X.columns)


def _numbers(X: Any) -> Matrix:
    rows = _checked(as_matrix(X, "X"))
    if (
        frame_library(X) is None
        and getattr(X, "dtype", object) not in (FLOAT32, FLOAT64)
        and _is_large(rows.values)
    ):
        cells: Any = X.tocoo().data.tolist() if hasattr(X, "tocoo") else np.ma.asarray(X, object).compressed()
        if inexact := [
            int(cell) for cell in cells if isinstance(cell, Integral) and int(cell) != float(cell)
        ]:
            raise ValueError(
                f"X holds the integer {inexact[0]}, which an array of floats would round; pass X as a frame, "
                "whose columns keep their dtypes, or leave that column out"
            )
    return rows


def _checked(rows: Matrix) -> Matrix:
    size = len(rows) * rows.shape[1] * rows.values.itemsize
    require_memory(size, "X with every gap filled", "use a Predictor for only the cells that you need")
    summarize(rows, "X")  # It refuses an infinite value.
    return rows


def _is_large(values: np.ndarray) -> bool:
    """Tell whether any of some floats may be a rounded integer."""
    return bool((np.abs(values) >= LARGEST_EXACT).any())


def _is_named_like_an_id(label: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(label)).strip().lower()
    return bool(_LIKE_AN_ID.fullmatch(words))


def _blend_numbering(column: Column) -> dict | None:
    """Return a column's numbering, which is empty for identifiers: their values may be personal, and are not kept.

    Whole numbers that are named like an id are no amounts, so they are identifiers or else categories.
    """
    if column.kind == "numbers" and _is_named_like_an_id(column.label):
        values = as_floats(column.values, f"column {column.label!r} of X")
        known = values[~np.isnan(values)]
        if not len(known) or not np.isfinite(known).all() or (known % 1).any():
            return None
        if _is_large(known):
            return {}
        numbering = {int(value): code for code, value in enumerate(dict.fromkeys(known.tolist()), 1)}
        n_known = len(known)
    elif column.kind == "categories" and column.order is None:
        numbering = numbering_of(column) or {}
        n_known = sum(map(numbering.__contains__, column.values.tolist()))
    else:
        return numbering_of(column)
    return {} if n_known >= _FEWEST_IDENTIFIERS and len(numbering) >= _DISTINCT_SHARE * n_known else numbering
