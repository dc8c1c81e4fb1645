"""From a path to titles, pairs, filters or lists."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from os import PathLike

import numpy as np

from ...data.table import Table
from ...ratings.column_names import plain, role_of
from .. import layouts
from ..files import Files
from ..formats import Encoded, Grid
from ..options import EmptyError, FileError, ReadOptions, naming
from .filters import Known, filter_in, lists_in
from .titles import titles_in

# No file has this between its fields, so each line is one cell.
_WHOLE_LINES = "\x1e"


def _table_beside(path: str | PathLike, like: ReadOptions, least_width: int = 2) -> Grid:
    """Return a table that goes with ratings, whose encoding, quoting and column names serve here too."""
    user, item = (name if isinstance(name, str) else None for name in (like.user, like.item))
    options = ReadOptions(encoding=like.encoding, quote=like.quote, user=user, item=item)
    return Files([path]).table(options, least_width)


def read_pairs(path: str | PathLike, like: ReadOptions) -> tuple[Encoded, Encoded]:
    """Return the users and the items of a long table, in its order. `like` holds the options of the ratings."""
    with naming(path, advise=False):
        return layouts.pairs_in(_table_beside(path, like), like)


def read_lists(path: str | PathLike, like: ReadOptions) -> Table:
    """Return another tool's lists or predictions: the columns user and item, and any of rank, score and rating."""
    with naming(path, advise=False):
        return lists_in(_table_beside(path, like), like)


def read_filter(path: str | PathLike, noun: str, like: ReadOptions, known: Known) -> dict[str, Encoded]:
    """Return a file's users or items, as `noun` says. Items may each have a user. An empty file gives nothing."""
    with naming(path, advise=False), suppress(EmptyError):
        files = Files([path])
        sources = dict(files.sources)
        grid = _labels_on_lines(files, like, known[noun])
        if grid is None:
            files.sources = sources
            names = {role: name for role, name in like.columns.items() if role != "rating"}
            grid = files.table(ReadOptions(encoding=like.encoding, quote=like.quote, **names), 1)  # type: ignore[arg-type]
        return filter_in(grid, noun, like, known)
    return {}


def _labels_on_lines(
    files: Files, like: ReadOptions, known: Callable[[np.ndarray], np.ndarray]
) -> Grid | None:
    """Return a single column, if that is what the files hold. Its names may have spaces and commas."""
    options = ReadOptions(encoding=like.encoding, quote=like.quote, separator=_WHOLE_LINES, header=False)
    try:
        grid = files.table(options, 1)
    except EmptyError:
        raise
    except FileError:
        return None
    if grid.width > 1:
        return None
    lines = grid.sample[:, 0]
    is_known = known(lines)
    if grid.is_text and not is_known.any() and all(set(line) & set(",;|\t:") for line in lines[-2:]):
        return None
    if grid.is_text and not is_known.any() and known(np.array([line.split(" ")[-1] for line in lines])).any():
        return None
    first = grid.cell(0, 0)
    is_header = role_of(first) or plain(first) in {plain(str(name)) for name in like.columns.values()}
    if grid.names is not None or is_known[0] or not is_header:
        return grid
    if len(grid) == 1:
        raise EmptyError("it has a header but no rows.")
    return replace(grid.below(1), names=[first])


def read_titles(
    path: str | PathLike, items: np.ndarray, encoding: str | None = None, quote: str | None = None
) -> dict[str, str]:
    """Return the titles in a table of ids and titles, by id as `items` spell it.

    Ids that `items` lack are kept, so that an unrated title can be told from a mistyped one.
    """
    with naming(path, advise=False):
        return titles_in(_table_beside(path, ReadOptions(encoding=encoding, quote=quote)), items)
