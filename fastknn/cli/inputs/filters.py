"""The users to serve and the items that their lists may hold, from flags and from files."""

from typing import Any

import numpy as np

from ...io import FileError, quoted, read_filter
from ...ratings.ratings import Ratings
from ...scoring.filters import Layers
from ..flags import Listing
from ..messages import say
from .data import Data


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
    """Return some users and then those in any files, each once."""
    if not paths:
        return users
    places = np.concatenate([_places(data, path, "user", "--users-file").get("user", []) for path in paths])
    found = data.ratings.users[places[places >= 0].astype(np.int64)]
    if not len(found) and users is None:
        raise FileError(
            f"{paths[0]}: it names no user of the ratings, such as {quoted(data.ratings.users[:3].tolist())}, "
            "so there is nothing to list."
        )
    asked = found if users is None else np.concatenate([users, found])
    return np.array(list(dict.fromkeys(asked.tolist())), asked.dtype)


def _items(data: Data, typed: list[str] | None, paths: list[str] | None, flag: str) -> Layers:
    """Return the items that are named for everyone, and those for each user. Either may be None."""
    ratings, files = data.ratings, [_places(data, path, "item", flag) for path in paths or ()]
    named = [data.items.find_all(typed)] if typed else []
    named += [ratings.items[one["item"][one["item"] >= 0]] for one in files if set(one) == {"item"}]
    personal = None
    if pairs := [one for one in files if "user" in one]:
        users, items = (np.concatenate([one[noun] for one in pairs]) for noun in ("user", "item"))
        users, items = users[users >= 0], items[users >= 0]
        # A user whose candidates are all unknown stays in the table, and so gets none.
        marks = np.where(items >= 0, 1.0, np.nan)
        personal = Ratings.from_codes(ratings.users, ratings.items, users, items.clip(0), marks)
    return Layers((np.concatenate(named) if named else None, personal))


def _places(data: Data, path: str, noun: str, flag: str) -> dict[str, np.ndarray]:
    """Return where a file's users or items, or both, stand among those of the ratings: -1 if they do not."""
    names = {"user": data.users, "item": data.items}
    known = {role: lambda texts, each=each: each.places(texts) >= 0 for role, each in names.items()}
    columns, places = read_filter(path, noun, data.source.read_options(), known), {}
    for role, (labels, codes) in columns.items():
        found = names[role].places(labels)
        places[role] = found[codes]
        used = np.flatnonzero(np.bincount(codes))
        if len(unknown := labels[used[found[used] < 0]].tolist()):
            say(
                f"Note: left out {len(unknown):,} of {len(used):,} {role}s in {path}, which the ratings do not "
                f"have: {quoted(unknown, 5)}."
            )
    if len(columns) == 2 and (places["user"] < 0).all() and known["user"](columns["item"].distinct).all():
        raise FileError(f"{path}: its items seem to come first. If so, head the columns item and user.")
    what = "pairs of a user and an item" if len(columns) == 2 else f"{noun}s"
    say(f"Read {path} as {len(places.get(noun, ())):,} {what} ({flag}).")
    return places
