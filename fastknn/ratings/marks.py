"""Numbers that may stand for "not rated": finding them, and blanking those that the caller has named."""

import math
from collections.abc import Iterable

import numpy as np

from ..data import Compressed
from ..spelling import option
from .errors import TableError

# Customary marks for a missing value, each with the largest rating beside which it stands out.
_SENTINELS = {99: 20, -99: 20, 999: 100, -999: 100, 9999: 100, -9999: 100}


def without_marks(values: np.ndarray, marks: Iterable[float]) -> np.ndarray:
    """Return values with NaN for each of some numbers. They are copied only if there are such numbers."""
    numbers = np.array([mark for mark in marks if not math.isnan(mark)], values.dtype)
    return np.where(np.isin(values, numbers), np.nan, values) if len(numbers) else values


def is_nearly_full(rows: Compressed) -> bool:
    return len(rows.values) >= 0.9 * math.prod(rows.shape)


def check_marks(rows: Compressed, trusted: tuple[int, ...] = ()) -> None:
    """Refuse a number that may well stand for "not rated", unless it is `trusted`."""
    if len(rows.values) and (mark := _likely_mark(rows.values, is_nearly_full(rows))) not in (None, *trusted):
        raise TableError(
            f'{mark} does not fit the scale of the other ratings. If it means "not rated", '
            f"pass {option('na_values', mark)}. If it is a rating, pass {option('na_values', '')}."
        )


def _likely_mark(values: np.ndarray, full: bool) -> int | None:
    low, high = float(values.min()), float(values.max())
    for mark, usual in _SENTINELS.items():
        # A few other large numbers, such as a column of counts, do not make it a rating.
        large = values[np.abs(values) > usual] if low <= mark <= high else values
        if 0 < len(large) < len(values) and (large == mark).mean() > 0.8:
            return mark
    if low in (-1, -9) and high > 0 and high != -low and (values[values < 0] == low).all():
        return int(low)
    return 0 if low <= 0 and _zeros_stand_out(values, full) else None


def _zeros_stand_out(values: np.ndarray, full: bool) -> bool:
    """Tell whether zeros are so many that they probably stand for gaps. A `full` table has no other gaps."""
    zeros = len(values) - int(np.count_nonzero(values))
    if zeros < 2:
        return False
    sizes = np.abs(values[values != 0])
    if (sizes == 1).all():
        return full and zeros > len(sizes)
    # Zeros that belong to a scale are not far more common than the ratings next to them.
    near = int(np.count_nonzero(sizes <= max(1, sizes.max() / 5)))
    return zeros > len(sizes) or zeros > 2 * near + 1
