"""The tables that go with ratings: titles, pairs to predict, filters, and another tool's lists."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..data.table import Table
from ..ratings.column_names import names_predictions, plain, role_of
from ..ratings.errors import TableError
from ..ratings.options import ReadOptions
from ..ratings.pairs import pair_columns
from ..ratings.tables.grid import Encoded
from ..ratings.tables.labels import unlabelled
from ..ratings.tables.long import labelled_rows
from ..ratings.tables.roles import find_roles
from ..ratings.tables.values import numbers_in
from ..spelling import quoted
from .errors import EmptyError, FileError, naming
from .files import Files
from .grid import FileGrid
from .titles import titles_in

# For users and for items, a function that marks the texts which name one.
Known = Mapping[str, Callable[[np.ndarray], np.ndarray]]
# No file has this between its fields, so each line is one cell.
_WHOLE_LINES = "\x1e"


def read_pairs(path: str | PathLike, like: ReadOptions) -> tuple[Encoded, Encoded]:
    """Return the users and the items of a long table, in its order. `like` holds the options of the ratings."""
    with naming(path, advise=False):
        grid = _table(Files([path]), like)
        return labelled_rows(grid, _pair_columns(grid, like), "")[1:]


def read_lists(path: str | PathLike, like: ReadOptions) -> Table:
    """Return another tool's lists or predictions: their users and items, and any numbers that can be judged."""
    with naming(path, advise=False):
        grid = _table(Files([path]), like)
        if grid.width > 2 and grid.names is None:
            raise FileError("it needs a header that names the columns, such as 'user', 'item', 'rank'.")
        columns = _pair_columns(grid, like)
        kept, users, items = labelled_rows(grid, columns, "")
        if len(kept) < len(grid):
            raise FileError("every line needs a user and an item. Fill them in.")
        table = {"user": np.take(*users), "item": np.take(*items)}
        numbers: dict[str, int] = {
            role: columns[role] for role in ("rank", "score", "rating") if role in columns
        }
        numbers |= {name: column for column, name in enumerate(grid.names or ()) if names_predictions(name)}
        for name, column in numbers.items():
            table[name] = numbers_in(grid, [column]).ravel()
            # The first of these orders a list.
            if len(table) == 3 and name in ("rank", "score") and (gaps := np.isnan(table[name])).any():
                raise grid.refuse_cell(int(gaps.argmax()), column, "is no number. Fill it in.")
        return Table(table)


def read_filter(path: str | PathLike, noun: str, like: ReadOptions, known: Known) -> dict[str, Encoded]:
    """Return a file's users or items, as `noun` says. Items may each have a user. An empty file gives nothing."""
    with naming(path, advise=False), suppress(EmptyError):
        files = Files([path])
        grid = _labels_on_lines(deepcopy(files), like, known[noun]) or _table(files, like, least_width=1)
        return _filter_in(grid, noun, like, known)
    return {}


def _table(files: Files, like: ReadOptions, least_width: int = 2) -> FileGrid:
    """Return a table that goes with ratings, whose encoding, quoting and column names serve here too."""
    options = ReadOptions(encoding=like.encoding, quote=like.quote, user=like.user, item=like.item)
    return files.table(options, least_width)


def _usual_names(grid: FileGrid, like: ReadOptions) -> list[str]:
    """Return the header, with the usual name in place of one that the caller gave for the ratings."""
    chosen = {plain(str(name)): f"{role} id" for role, name in like.columns.items() if role != "rating"}
    return [chosen.get(plain(name), name) for name in grid.names or ()]


def _pair_columns(grid: FileGrid, like: ReadOptions) -> dict[str, int]:
    with suppress(TableError):
        if grid.names is None:
            return find_roles(grid, ReadOptions(rating="none"))
        if columns := pair_columns(_usual_names(grid, like)):
            return columns
    found = f", but has {quoted(grid.names)}" if grid.names else ""
    raise FileError(f'it needs a header with a column called "user" and one called "item"{found}.')


def _filter_in(grid: FileGrid, noun: str, like: ReadOptions, known: Known) -> dict[str, Encoded]:
    """Return the labels of a `noun` in a table, and for items their users too, if it has them."""
    renamed = replace(grid, names=_usual_names(grid, like))
    own, users = renamed.named(noun), renamed.named("user")
    vague = [column for column in users[:1] if plain(grid.name(column)) in ("id", "name")]
    if grid.width == 1:
        if role_of(renamed.name(0)) and not (own or vague or renamed.named("rating")):
            raise FileError(f"its column is headed {grid.headings([0])}, but {noun}s are needed here.")
        return {noun: _filled(grid, 0)}
    if own and (noun == "user" or not users):
        for column in range(grid.width) if noun == "item" else ():
            if not role_of(renamed.name(column)) and known["user"](grid.sample(column)).mean() > 0.5:
                raise FileError(
                    f'column {grid.headings([column])} may hold users. If so, call it "user", and otherwise '
                    "keep only the column of items."
                )
        grid.check_fields(own[0])
        return {noun: _filled(grid, own[0])}
    if noun == "item" and vague:
        raise FileError(
            f'it is unclear what column {grid.headings(vague)} holds. Call the columns "user" and "item", '
            "or keep only the column of items."
        )
    _, user, item = labelled_rows(grid, _pair_columns(grid, like), "")
    return {"user": user, "item": item} if noun == "item" else {"user": user}


def _filled(grid: FileGrid, column: int) -> Encoded:
    labels = grid.labels(column)
    return Encoded(labels.distinct, labels.codes[~unlabelled(grid, labels)])


def _labels_on_lines(
    files: Files, like: ReadOptions, known: Callable[[np.ndarray], np.ndarray]
) -> FileGrid | None:
    """Return a single column, if that is what the files hold. Its names may have spaces and commas."""
    options = ReadOptions(encoding=like.encoding, quote=like.quote, separator=_WHOLE_LINES, header=False)
    try:
        grid = files.table(options, 1)
    except EmptyError:
        raise
    except TableError:
        return None
    if grid.width > 1:
        return None
    lines = grid.sample(0)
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
    path: str | PathLike, items: np.ndarray, encoding: str | None = None, quote: Any = None
) -> dict[str, str]:
    """Return the titles in a table of ids and titles, by id as `items` spell it.

    Ids that `items` lack are kept, so that an unrated title can be told from a mistyped one.
    """
    with naming(path, advise=False):
        return titles_in(_table(Files([path]), ReadOptions(encoding=encoding, quote=quote)), items)
