"""Tables that hold text, categories, booleans or dates beside their numbers, with each of those as a number."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime import FLOAT32, FLOAT64, require_memory
from .columns import Column, columns_of
from .dates import as_seconds
from .frames import frame_library
from .inputs import align_columns
from .matrix import Dense, Matrix
from .values import as_floats, gap_types

_TRUTHS = {False: 0, True: 1}
"""As numbers they are the same, and a gap that reads as 0 is False. Other categories are numbered from 1."""


class Ranks(dict):
    """The numbers of an ordered category's values, which are as far apart as those numbers."""


def has_categories(X: Any) -> bool:
    """Tell whether X is a frame that cannot be read as numbers alone."""
    return any(column.kind in ("categories", "dates") for column in columns_of(X) or ())


def with_codes(X: Any, name: str) -> Any:
    """Return a frame of more than numbers as a `Dense` that knows its categories, and anything else as it is."""
    columns = columns_of(X) or []
    if all(column.kind == "numbers" for column in columns):
        return X
    return coded(columns, tuple(map(numbering_of, columns)), name)


def with_codes_of(X: Any, rows: Matrix) -> Any:
    """Return queries in the numbering of `rows`. A category that those lack gets a number that is far from all."""
    if isinstance(X, Matrix) or (rows.categories is None and not has_categories(X)):
        return X
    if hasattr(X, "tocsr") or hasattr(X, "__dask_graph__"):
        if any(each not in (None, _TRUTHS) for each in rows.categories or ()):
            raise TypeError(
                "Y has categories, which a sparse or Dask array cannot hold; pass X as a frame too"
            )
        return X
    columns, labels = columns_of(X), None
    if columns is not None:
        labels = tuple(column.label for column in columns)
    elif frame_library(X) == "pandas":
        labels = tuple(X.index.tolist())
        columns = [Column(label, np.array([value], object)) for label, value in X.items()]
    else:
        masked: Any = np.ma.asarray(X, object)
        if masked.ndim not in (1, 2):
            return X
        cells = np.atleast_2d(np.where(np.ma.getmaskarray(masked), np.nan, masked.data))
        columns = [Column(place, values) for place, values in enumerate(cells.T)]
    # One row of the columns' own positions shows where each of them goes.
    places = align_columns(
        Dense((1, len(columns)), np.arange(float(len(columns)))[None], labels=labels), rows
    )
    categories: list[dict | None] = [None] * len(columns)
    for column, place in enumerate(places.values[0]):
        if place == place and rows.categories:
            categories[int(place)] = rows.categories[column]
    return replace(coded(columns, tuple(categories), "X"), labels=labels, categories=None)


def numbering_of(column: Column) -> dict | None:
    """Return the number that stands for each category of a column, or None if it holds numbers or dates."""
    if column.order is not None:
        return Ranks({value: rank for rank, value in enumerate(column.order, 1)})
    if column.kind == "categories":
        return {value: number for number, value in enumerate(_present(column.values.tolist()), 1)}
    return _TRUTHS if column.kind == "booleans" else None


def coded(columns: list[Column], categories: tuple, name: str) -> Dense:
    """Return columns as floats: categories by these numberings, and dates in seconds."""
    shape = len(columns[0].values), len(columns)
    dtypes = {column.values.dtype for column, each in zip(columns, categories, strict=True) if each is None}
    is_single = dtypes == {FLOAT32} and all(len(each or ()) < 2**23 for each in categories)
    require_memory(8 * shape[0] * shape[1], f"{name} as a dense array", "pass it in parts")
    values = np.empty(shape, FLOAT32 if is_single else FLOAT64)
    for place, (column, numbers) in enumerate(zip(columns, categories, strict=True)):
        if numbers is not None:
            cells = column.values.tolist()
            known = {value: numbers.get(value, 2 * len(numbers) + 1) for value in _present(cells)}
            values[:, place] = [known.get(value, np.nan) for value in cells]
        elif column.kind == "dates":
            values[:, place] = as_seconds(column.values)
        else:
            values[:, place] = as_floats(column.values, f"column {column.label!r} of {name}")
    return Dense(shape, values, labels=tuple(column.label for column in columns), categories=categories)


def _present(cells: list) -> list:
    gaps = gap_types()
    return [value for value in dict.fromkeys(cells) if type(value) not in gaps and value == value]
