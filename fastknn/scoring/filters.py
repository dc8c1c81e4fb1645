"""`candidates` and `exclude`: which items may be listed, for everyone or for each user."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..data import Compressed
from ..data.codes import factorize
from ..data.compressed import entry_rows, from_cells
from ..data.table import Table
from ..kernels.scoring.best import Catalog
from ..ratings.column_names import named_roles
from ..ratings.frames import column_names, is_frame
from ..ratings.labels import Lookup, as_labels, is_single
from ..ratings.pairs import as_pairs
from ..ratings.ratings import Ratings
from ..runtime import warn_caller
from ..spelling import listed
from .history import History
from .people import warn_unknown
from .ranking import narrowed


class UnknownUserWarning(UserWarning):
    """Some users' filters were ignored, because they are neither fitted nor asked about."""


@dataclass(frozen=True)
class PerUser:
    """Items for some users: row i of `items` belongs to ``users[i]``."""

    users: np.ndarray
    items: Compressed

    @staticmethod
    def of(users: np.ndarray, owners: np.ndarray, items: np.ndarray, n_items: int) -> "PerUser":
        """Give ``users[owners[i]]`` the item at the position ``items[i]``, or nothing for -1.

        All is sorted, so that a job's fingerprint does not depend on the order that it came in.
        """
        distinct, rows = factorize(users)
        cells = (rows[owners].astype(np.int64) * n_items + items)[items >= 0]
        rows, columns = np.divmod(np.unique(cells), n_items)
        marks = np.ones(len(rows), np.float32)
        return PerUser(distinct, from_cells((len(distinct), n_items), rows, columns, marks))

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's row, or -1."""
        return np.array([self._row_of.get(label, -1) for label in labels.tolist()], np.int64)

    @cached_property
    def _row_of(self) -> dict:
        return {label: row for row, label in enumerate(self.users.tolist())}


class Filters(NamedTuple):
    """The items open to everyone, and what narrows them for some users."""

    catalog: Catalog
    candidates: PerUser | None = None
    exclude: PerUser | None = None


class Layers(tuple):
    """A filter for everyone and one for each user, which both hold."""


def resolve(history: History, catalog: Catalog, asked: np.ndarray, candidates: Any, exclude: Any) -> Filters:
    """Find the labels of both filters, with a warning of unknown ones. `asked` are the users to be served."""
    if candidates is None and exclude is None:
        return Filters(catalog)
    personal, ranks = {}, catalog.popularity_rank
    for name, given in _layers(candidates, exclude):
        if isinstance(given, PerUser):
            personal[name] = given
            continue
        users, owners, labels = _read(given, name)
        items = positions_of(labels, history.items)
        if users is not None:
            personal[name] = PerUser.of(users, owners, items, len(ranks))
            _check_users(personal[name].users, history.users, asked, name)
        elif name == "candidates":
            catalog = narrowed(catalog, np.unique(items[items >= 0]), np.full_like(ranks, -1))
        else:
            catalog = _without(catalog, items[items >= 0], len(asked))
    return Filters(catalog, **personal)


def allowed_items(known: Lookup, candidates: Any, exclude: Any) -> np.ndarray | None:
    """Mark the items that filters for everyone allow, or return None if there are no filters."""
    allowed = None
    for name, given in _layers(candidates, exclude):
        users, _, labels = _read(given, name)
        if users is not None:
            raise ValueError(
                f"{name} must be a list of items here, since similar items are the same for all users"
            )
        # The last flag is that of unknown items.
        passes = np.full(len(known.labels) + 1, name == "exclude")
        passes[positions_of(labels, known)] = name == "candidates"
        allowed = passes if allowed is None else allowed & passes
    return allowed


def _layers(candidates: Any, exclude: Any) -> Iterator[tuple[str, Any]]:
    for name, given in ("candidates", candidates), ("exclude", exclude):
        for layer in given if isinstance(given, Layers) else [given]:
            if layer is not None:
                yield name, layer


def positions_of(labels: np.ndarray, known: Lookup) -> np.ndarray:
    """Return the positions of items, with -1 and a warning for unknown ones."""
    positions = known.find(labels)
    if positions.min(initial=0) < 0:
        warn_unknown(labels[positions < 0])
    return positions


def _without(catalog: Catalog, items: np.ndarray, n_people: int) -> Catalog:
    ranks, order = catalog.popularity_rank.copy(), catalog.by_popularity
    ranks[items] = -1
    # For a few people, it is quicker to step over these items than to take them out of the order.
    return Catalog(
        ranks, order if n_people * len(items) < len(order) else order[ranks[order] >= 0], is_whole=False
    )


def _read(given: Any, name: str) -> tuple[np.ndarray | None, Any, np.ndarray]:
    """Return users (None for a plain list), each item's position among those users, and the items."""
    if isinstance(given, Ratings):
        return given.users, entry_rows(given.rows), given.items[given.rows.columns]
    if isinstance(given, Table) or is_frame(given) or _holds_columns(given):
        users, items = _columns(given, name)
    elif isinstance(given, Mapping) or (
        hasattr(given, "iloc") and len(given) and not is_single(given.iloc[0])
    ):
        lists = [as_labels(items, name, mixed=True).tolist() for _, items in given.items()]
        owners = np.repeat(np.arange(len(lists)), [len(each) for each in lists])
        users = as_labels(list(given.keys()), f"the users of {name}", mixed=True)
        return users, owners, as_labels(list(chain.from_iterable(lists)), name, mixed=True)
    elif isinstance(given, list | tuple | set | np.ndarray) and not is_single(given) and _holds_pairs(given):
        users, items = given.T if isinstance(given, np.ndarray) else zip(*given, strict=True)
    else:
        users, items = None, given
    items = as_labels(items, name, mixed=True)
    if users is None:
        return None, None, items
    users = as_labels(users, f"the users of {name}", mixed=True)
    if len(users) != len(items):
        raise ValueError(
            f"{name} has {len(users):,} users but {len(items):,} items; give a user for each item"
        )
    return users, np.arange(len(users)), items


def _holds_columns(given: Any) -> bool:
    return isinstance(given, Mapping) and len(given) == 2 and set(given) == {"user", "item"}


def _holds_pairs(given: Any) -> bool:
    return len(given) > 0 and all(not is_single(row) and len(row) == 2 for row in given)


def _columns(table: Any, name: str) -> tuple[Any, Any]:
    """Return a table's users, or None if it has only items, and its items."""
    names = column_names(table) if is_frame(table) else list(getattr(table, "columns", table))
    if len(names) == 1 and "user" not in named_roles(names):
        return None, table[names[0]]
    pairs = as_pairs(table, name)
    return pairs["user"], pairs["item"]


def _check_users(users: np.ndarray, known: Lookup, asked: np.ndarray, name: str) -> None:
    served = set(asked.tolist())
    others = np.array([label not in served for label in users.tolist()], bool)
    if not others.any():
        return
    # With one fitted user among them, labels of the wrong type are merely unknown. Without, they are an error.
    fitted = [] if others.all() else known.labels[:1].tolist()
    labels = as_labels([*users[others].tolist(), *fitted], name, mixed=True)
    if len(unknown := labels[known.find(labels) < 0]):
        message = f"ignoring users in {name} that the model does not know: {listed(unknown)}"
        warn_caller(message, UnknownUserWarning)
