"""What else a table with a row for each user may hold: labels, marks for gaps, or a row for each rating."""

from typing import Any

import numpy as np

from ..data import Compressed
from . import frames
from .column_names import plain
from .labels import is_single


def zeros_stand_out(values: np.ndarray, full: bool) -> bool:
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


def check_zeros(rows: Compressed, as_gaps: str, as_values: str) -> None:
    """Refuse a table that has hardly any gaps because zeros fill them."""
    if len(rows.values) >= 0.9 * rows.shape[0] * rows.shape[1] and zeros_stand_out(rows.values, full=True):
        raise ValueError(
            f"{np.mean(rows.values == 0):.0%} of the values are 0, and hardly any is missing. If 0 means "
            f'"not rated", pass {as_gaps}; if it is a rating, pass {as_values}'
        )


def could_be_triples(rows: Compressed) -> bool:
    """Tell whether the first two of a few full columns vary as ids do, and pair up about once each."""
    n_rows, width = rows.shape
    if not 2 <= width <= 4 or len(rows.values) < n_rows * width:
        return False
    ids = rows.values.reshape(rows.shape)[:10_000, :2]
    if (ids != np.floor(ids)).any() or 2 * len(np.unique(ids, axis=0)) < len(ids):
        return False
    return bool(max(len(np.unique(column)) for column in ids.T) > 11)


def split_off_users(frame: Any, users: Any) -> tuple[Any, Any]:
    """Return the items' columns of a wide frame, and its users' labels if it has any."""
    names = frames.column_names(frame)
    if isinstance(users, str) and users in names:
        return frames.without_column(frame, users), frame[users]
    if users is not None:
        ids = [name for name in frames.named_roles(names).get("user", ()) if plain(name).endswith("id")]
        return (frames.without_column(frame, ids[0]) if ids else frame), users
    if frames.is_long(frame):
        raise ValueError(f"the columns {names[:6]} show a row for each rating; use Ratings.from_frame")
    if (name := frames.label_column(frame)) is not None:
        return frames.without_column(frame, name), frame[name]
    return frame, getattr(frame, "index", None)


def gap_marks(na_values: Any) -> np.ndarray:
    given = [] if na_values is None else [na_values] if is_single(na_values) else list(na_values)
    try:
        return np.array([float(mark) for mark in given if mark != ""])
    except (TypeError, ValueError):
        raise ValueError(f'na_values must be numbers, or "" for none, not {na_values!r}') from None
