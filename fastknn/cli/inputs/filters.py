"""The users to serve and the items that their lists may hold, from flags and from files."""

from typing import Any, NamedTuple

import numpy as np

from ...io import FileError, read_filter
from ...ratings.labels import as_labels
from ...scoring.filters import Layers, PerUser
from ...spelling import quoted
from ..flags import Listing
from ..messages import say
from .data import Data
from .names import Names


class _Column(NamedTuple):
    """A file's distinct labels as the ratings spell them, their positions there or -1, and each line's label."""

    labels: np.ndarray
    positions: np.ndarray
    codes: np.ndarray


def item_filters(data: Data, listing: Listing) -> tuple[Any, Any]:
    """Return `candidates` and `exclude`, without the labels that the ratings lack."""
    only = _items(data, listing.candidates, listing.candidates_file, "--candidates-file")
    if listing.candidates_file and (only[1] is None if only[0] is None else not len(only[0])):
        raise FileError(
            f"{listing.candidates_file[0]}: it names no item of the ratings, such as "
            f"{quoted(data.ratings.items[:3].tolist())}, so there is nothing to list."
        )
    return only, _items(data, listing.exclude, listing.exclude_file, "--exclude-file")


def with_filed_users(data: Data, users: np.ndarray | None, paths: list[str] | None) -> np.ndarray | None:
    """Return some users and then those in any files, each once. Unknown ones are served too."""
    if not paths:
        return users
    asked = [] if users is None else users.tolist()
    for path in paths:
        if column := _read(data, path, "user", "--users-file").get("user"):
            check_same_type(path, column.labels, data.users)
            asked += column.labels[column.codes].tolist()
    if not asked and users is None:
        raise FileError(f"{paths[0]}: it names no user, so there is nothing to list.")
    return as_labels(list(dict.fromkeys(asked)), "the users", mixed=True) if asked else users


def check_same_type(path: str, labels: np.ndarray, names: Names) -> None:
    """Refuse a file that has only text where the ratings have integers."""
    if names.labels.dtype != object and len(labels) and all(isinstance(label, str) for label in labels):
        raise FileError(
            f"{path}: its {names.noun}s are text, such as {labels[0]!r}, but those of the ratings "
            f"are integers, such as {names.labels[0]}."
        )


def _items(data: Data, typed: list[str] | None, paths: list[str] | None, flag: str) -> Layers:
    """Return the items that are named for everyone, and those for each user. Either may be None."""
    items, files = data.ratings.items, [_read(data, path, "item", flag) for path in paths or ()]
    named = [data.items.find_all(typed)] if typed else []
    for column in (one["item"] for one in files if set(one) == {"item"}):
        positions = column.positions[column.codes]
        named.append(items[positions[positions >= 0]])
    personal = None
    if pairs := [(one["user"], one["item"]) for one in files if "user" in one]:
        firsts = np.cumsum([0, *(len(users.labels) for users, _ in pairs)])
        personal = PerUser.of(
            as_labels(
                [label for users, _ in pairs for label in users.labels.tolist()], "the users", mixed=True
            ),
            np.concatenate([users.codes + first for (users, _), first in zip(pairs, firsts, strict=False)]),
            np.concatenate([column.positions[column.codes] for _, column in pairs]),
            len(items),
        )
    return Layers((np.concatenate(named) if named else None, personal))


def _read(data: Data, path: str, noun: str, flag: str) -> dict[str, _Column]:
    """Return a file's users or items, or both, with a note on those that the ratings lack."""
    names = {"user": data.users, "item": data.items}
    known = {role: lambda texts, each=each: each.places(texts) >= 0 for role, each in names.items()}
    columns = {}
    for role, (distinct, codes) in read_filter(path, noun, data.source.read_options(), known).items():
        is_used = np.bincount(codes, minlength=len(distinct)) > 0
        labels = names[role].as_known(distinct[is_used])
        columns[role] = _Column(labels, names[role].places(labels), np.cumsum(is_used)[codes] - 1)
        if unknown := labels[columns[role].positions < 0].tolist():
            count = f"{len(unknown):,} of {len(labels):,} {role}s in {path}"
            if role == "item":
                say(f"Note: left out {count}, which the ratings do not have: {quoted(unknown, 5)}.")
            else:
                say(f"Note: {count} have no ratings, and so count as new: {quoted(unknown, 5)}.")
    if (
        len(columns) == 2
        and (columns["user"].positions < 0).all()
        and known["user"](columns["item"].labels).all()
    ):
        raise FileError(f"{path}: its items seem to come first. If so, head the columns item and user.")
    what = "pairs of a user and an item" if len(columns) == 2 else f"{noun}s"
    say(f"Read {path} as {len(columns[noun].codes) if noun in columns else 0:,} {what} ({flag}).")
    return columns
