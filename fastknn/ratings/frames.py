"""What the columns of a data frame are: users, items and ratings, or a label and then an item each."""

from typing import Any

import numpy as np

from ..data import Compressed, Matrix, frame_library
from ..data.compressed import transposed
from ..runtime import offsets
from .column_names import SUGGESTIVE, names_time, plain, role_of
from .labels import as_array

ROLES = ("user", "item", "rating")
_ROW_NUMBERS = ("", "unnamed0", "index")


def is_frame(X: Any) -> bool:
    """Tell whether X is a pandas, Polars or Arrow table that is in memory."""
    return frame_library(X) is not None and len(getattr(X, "shape", ())) == 2


def column_names(frame: Any) -> list:
    return list(frame.column_names if frame_library(frame) == "pyarrow" else frame.columns)


def without_column(frame: Any, name: Any) -> Any:
    return frame.drop(columns=[name]) if frame_library(frame) == "pandas" else frame.drop([name])


def with_index_as_columns(X: Any) -> Any:
    """Move users and items out of a pandas index, where `groupby` and `stack` leave them."""
    if frame_library(X) == "pandas" and {"user", "item"} <= set(named_roles(list(X.index.names))):
        return X.reset_index()
    return X


def named_roles(names: list) -> dict[str, list]:
    """Return, for each role that some names suggest, the surest of them."""
    found: dict[str, dict[int, list]] = {}
    for name in names:
        if isinstance(name, str) and (role := role_of(name)):
            found.setdefault(role[0], {}).setdefault(role[1], []).append(name)
    return {role: by_rank[min(by_rank)] for role, by_rank in found.items()}


def is_long(frame: Any) -> bool:
    """Tell whether a frame's names say that it has a row for each rating."""
    names = column_names(frame)
    roles = {role: found[0] for role, found in named_roles(names).items()}
    if len(roles) == 3 or (len(roles) == 2 and len(names) <= 3):
        return True
    if "item" in roles and plain(roles["item"]).endswith("id") and len(roles) == 2:
        return True
    if "user" not in roles or not len(frame):
        return False
    # A wide table may have a film called "Reader", and it names each user once.
    name, users = plain(roles["user"]), frame[roles["user"]]
    sure = name.endswith("id") or name.startswith("user") or isinstance(as_array(users)[0], str)
    return sure and (len(roles) == 2 or _is_sure(name)) and _repeats(users)


def long_columns(frame: Any) -> tuple[Any, Any, Any]:
    """Return the names of a long frame's users, items and ratings. The last is None if it has none."""
    names = column_names(frame)
    found = named_roles(names)
    rest = [name for name in names if not _is_aside(str(name))]
    ids = [name for name in rest if plain(str(name)).endswith("id")]
    absent = [role for role in ROLES[:2] if role not in found]
    if len(absent) == 1:
        found[absent[0]] = ids or rest
        rest = [name for name in rest if name not in found[absent[0]]]
    if "rating" not in found:
        rest = [name for name in rest if name not in ids]
        numeric = [name for name in rest if as_array(frame[name]).dtype.kind in "biuf"]
        found["rating"] = numeric if rest else [None]
    if unclear := [role for role in ROLES if len(found.get(role, ())) != 1]:
        raise ValueError(
            f"the frame has a row for each rating, but it is unclear which of {names} holds the {unclear[0]}s; "
            "name the columns in Ratings.from_frame(frame, user=, item=, rating=), where rating=None "
            "counts every row as 1"
        )
    return found["user"][0], found["item"][0], found["rating"][0]


def label_column(frame: Any) -> Any:
    """Return the name of the column in which a wide frame keeps its users, or None."""
    names = column_names(frame)
    if len(names) < 2 or names.count(names[0]) > 1 or not len(frame):
        return None
    roles, first = named_roles(names), as_array(frame[names[0]])
    for name in roles.get("user", ()):
        # "The Reader" and "U" could be films, which would have gaps or repeats.
        if (plain(name).endswith("id") or name == names[0]) and not _repeats(frame[name]):
            return name
    # Only pandas has another place for labels.
    if frame_library(frame) == "pandas" and (frame.index.name or frame.index.dtype.kind != "i"):
        return None
    if isinstance(first[0], str) or (first.dtype.kind in "iu" and len(first) > 10 and not _repeats(first)):
        if names[0] in roles.get("item", ()):
            raise ValueError(
                f"the column {names[0]!r} shows a row for each item; pivot to a row for each user"
            )
        if isinstance(first[0], str):
            return names[0]
        if _repeats(frame[names[1]]) and _repeats(frame[names[-1]]):
            raise ValueError(
                f"the column {names[0]!r} looks like labels, not ratings; if it holds the users, pass "
                f"Ratings.from_matrix(frame, users={names[0]!r}), and otherwise give their labels as users="
            )
    return None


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


def stored_cells(frame: Any) -> Matrix:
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


def _is_sure(name: str) -> bool:
    return (role_of(name) or ("", SUGGESTIVE))[1] < SUGGESTIVE


def _is_aside(name: str) -> bool:
    return bool(role_of(name)) or names_time(name) or plain(name) in _ROW_NUMBERS


def _repeats(column: Any) -> bool:
    """Tell whether a column has a repeat or a gap among its first rows, as labels of rows cannot."""
    head = [str(value) for value in as_array(column)[:100_000].ravel().tolist()]
    return len(set(head)) < len(head) or not {"nan", "None", "<NA>"}.isdisjoint(head)
