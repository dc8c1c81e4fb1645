"""`corr`, in place of `pandas.DataFrame.corr`, and the rest of pandas as it is."""

from numbers import Integral
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..requirements import require
from . import savings
from .inputs import check_values, job_of_shapes, known_number
from .patching import public_name
from .routing import HandOver, require_saving, route

require("pandas", extra="pandas")

import pandas as pd  # noqa: E402 - only once it is known to be there

__all__ = ["corr"]

ORIGINALS = SimpleNamespace(corr=pd.DataFrame.corr)


def __getattr__(name: str) -> Any:
    return public_name(name, __name__, "pandas")


def corr(
    frame: pd.DataFrame,
    method: Any = "pearson",
    min_periods: int | None = 1,
    numeric_only: bool = False,
    *,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the correlations of a frame's columns, of shape (columns, columns), as `frame.corr` does.

    It also takes `n_jobs`, the number of threads.
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"frame must be a pandas DataFrame, not {type(frame).__name__}; for the rows of anything else, "
            "use fastknn.pairwise_similarities"
        )
    if isinstance(method, Integral):
        raise ValueError(f"the second argument is the method, as in pandas; write min_periods={method}")
    return route(
        "corr",
        lambda: _correlate(frame, method, min_periods, numeric_only, n_jobs),
        lambda: ORIGINALS.corr(frame, method, min_periods, numeric_only),
    )


def _correlate(frame: pd.DataFrame, method: Any, min_periods: Any, numeric_only: Any, n_jobs: Any) -> Any:
    columns = frame.shape[::-1]
    job = job_of_shapes(columns, columns)
    if method not in ("pearson", "spearman"):
        raise HandOver("fastknn lacks this method")
    slowest_way = "pearson" if method == "pearson" else "spearman with gaps"
    require_saving(savings.of_matrix(slowest_way, job))
    least = max(known_number(1 if min_periods is None and method == "pearson" else min_periods, Integral), 1)
    numbers = frame._get_numeric_data() if numeric_only else frame
    if not all(dtype.kind in "biuf" for dtype in set(numbers.dtypes)):
        raise HandOver("a column does not hold plain numbers")
    values = numbers.to_numpy(np.float64, na_value=np.nan).T
    way = slowest_way if method == "pearson" or np.isnan(values).any() else method
    require_saving(savings.of_matrix(way, job_of_shapes(values.shape, values.shape)))
    if method == "pearson" and (is_infinite := np.isinf(values)).any():
        values = np.where(is_infinite, np.nan, values)
    check_values(values, allow_nan=True)

    from ..search import pairwise_similarities

    found = pairwise_similarities(values, metric=method, missing="skip", min_overlap=least, n_jobs=n_jobs)
    result = frame._constructor(found, index=numbers.columns.copy(), columns=numbers.columns, copy=False)
    return result.__finalize__(frame, method="corr")
