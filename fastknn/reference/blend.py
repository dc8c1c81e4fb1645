"""The default way of filling a table, one row and one column at a time.

A table is a matrix with NaN for a gap. A column of categories holds their codes, which are whole numbers from 0.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from .blend_by_column import by_column
from .blend_by_factors import by_factors
from .blend_parts import Column, column_of
from .distances import as_dense


def blend(
    X: Any,
    new: Any = None,
    *,
    categories: Collection[int] = (),
    ordered: Collection[int] = (),
    wide: bool = False,
) -> np.ndarray:
    """Fill the gaps of X, or those of `new` from X. `wide` chooses the model of low rank.

    Every column must vary, and the table must have four rows for each feature, so that no category is cut short.
    """
    X = as_dense(X).astype(float)
    new = X if new is None else as_dense(new).astype(float)
    columns: list[Column] = []
    for place, values in enumerate(X.T):
        kind = "ordered" if place in ordered else "category" if place in categories else "number"
        columns.append(column_of(values, kind, columns[-1].own.stop if columns else 0))
    estimates = (by_factors if wide else by_column)(columns, X, new)
    return np.where(np.isnan(new), estimates, new)
