"""`corr`, in place of `pandas.DataFrame.corr`."""

from copy import deepcopy
from typing import Any

import numpy as np

from ..search.functions import pairwise_similarities
from ..search.options import check_count, check_flag
from .extras import require_peer

require_peer("pandas")

import pandas as pd  # noqa: E402 - only once it is known to be there

__all__ = ["corr"]


def corr(
    frame: pd.DataFrame,
    min_periods: int | None = 1,
    *,
    method: Any = "pearson",
    numeric_only: bool = False,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Return the Pearson correlation of each two columns, over the rows that both have.

    Parameters
    ----------
    frame : DataFrame of shape (rows, columns)
        As in pandas, an infinite value counts as missing.
    min_periods : int
        Two columns that share fewer rows get NaN.
    method : {"pearson"}
    numeric_only : bool
        Whether to leave out the columns that hold neither numbers nor booleans.
    n_jobs : int, optional
        Threads, as for `fastknn.pairwise_distances`.

    Returns
    -------
    float64 DataFrame of shape (columns, columns)
        Labelled by the frame's columns on both axes.
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"frame must be a pandas DataFrame, not {type(frame).__name__}; for the rows of anything else, "
            "use fastknn.pairwise_similarities"
        )
    if isinstance(min_periods, str) or callable(min_periods):
        raise TypeError(f"the second argument is min_periods, not the method; write method={min_periods!r}")
    if method != "pearson":
        raise ValueError(f"fastknn computes only method='pearson'; for {method!r} use frame.corr")
    min_overlap = 1 if min_periods is None else max(1, check_count(min_periods, "min_periods", least=0))
    if check_flag(numeric_only, "numeric_only"):
        frame = frame.iloc[:, [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]]
    correlations = pairwise_similarities(_columns_as_rows(frame), min_overlap=min_overlap, n_jobs=n_jobs)
    result = pd.DataFrame(correlations, index=frame.columns.copy(), columns=frame.columns, copy=False)
    result.attrs = deepcopy(frame.attrs)
    return result


def _columns_as_rows(frame: pd.DataFrame) -> np.ndarray:
    try:
        values = frame.to_numpy(np.float64, na_value=np.nan).T
    except ValueError as error:
        raise ValueError(f"frame holds more than numbers ({error}); pass numeric_only=True") from error
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
