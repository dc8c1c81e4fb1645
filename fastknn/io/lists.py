"""A list of items on each line, with or without a user in front. Each item is a rating of 1."""

import numpy as np
import pyarrow as pa

from ..data.codes import factorize
from ..ratings.column_names import role_of
from ..ratings.options import ReadOptions
from ..ratings.ratings import Ratings
from ..ratings.tables.grid import Encoded
from ..ratings.tables.labels import check_spelling
from .errors import EmptyError, FileError, if_header, note
from .grid import RaggedRows, place_of
from .labels import as_text, blank, encode, labels_in, spellings


def without_header(rows: RaggedRows, options: ReadOptions) -> RaggedRows:
    """Return one file's rows from its first line of data on."""
    ends = np.cumsum(rows.lengths)
    filled = ~blank(as_text(pa.chunked_array([rows.cells])))
    if not filled.any():
        raise EmptyError("it holds no ratings.")
    top = int(np.searchsorted(ends, filled.argmax(), "right"))
    first = list(filter(None, spellings(rows.cells[ends[top] - rows.lengths[top] : ends[top]]).to_pylist()))
    if options.header is None and first and all(role_of(cell.rstrip("0123456789")) for cell in first[:2]):
        raise FileError(f"line {rows.lines[top]} may be a header.", if_header())
    if not options.header:
        return rows
    if not filled[ends[top] :].any():
        raise EmptyError("it holds no ratings.")
    return RaggedRows(rows.cells[ends[top] :], rows.lengths[top + 1 :], rows.lines[top + 1 :], rows.is_text)


def read_lists(rows: RaggedRows, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, and a few words on how they were read."""
    distinct, codes = encode(pa.chunked_array([rows.cells]))
    cells = Encoded(spellings(distinct, rows.is_text), codes)
    row_of = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
    filled = ~blank(pa.chunked_array([cells.distinct]))[codes]
    if not filled.any():
        raise FileError("it holds no ratings.")
    if options.layout == "baskets":
        users, user_codes = factorize(row_of[filled])
        ratings = _as_ones((np.arange(len(users)), user_codes), _labels(cells, filled, "item"), options)
        return ratings, "baskets (a line per user, numbered from 0)"
    starts = (np.cumsum(rows.lengths) - rows.lengths)[row_of]
    # An empty margin may stand before the users.
    owners = starts + (np.arange(len(starts)) - starts)[filled].min()
    is_item = filled & (np.arange(len(starts)) > owners)
    kept = is_item & filled.take(owners, mode="clip")
    if len(lacking := np.unique(row_of[is_item & ~kept])):
        first = place_of(rows.lines[lacking[0]], "line", rows.parts)
        note(f"Left out {len(lacking):,} of the lines, with no user; the first is {first}.")
    if not kept.any():
        raise FileError("it has no line with a user and then an item.")
    ratings = _as_ones(_labels(cells, owners[kept], "user"), _labels(cells, kept, "item"), options)
    return ratings, "lists (a line per user)"


def _as_ones(users: tuple[np.ndarray, ...], items: tuple[np.ndarray, ...], options: ReadOptions) -> Ratings:
    ones = np.ones(len(items[1]))
    return Ratings.from_codes(users[0], items[0], users[1], items[1], ones, duplicates=options.duplicates)


def _labels(cells: Encoded, at: np.ndarray, noun: str) -> tuple[np.ndarray, np.ndarray]:
    used, codes = factorize(cells.codes[at])
    labels, ranks = labels_in(pa.chunked_array([cells.distinct.take(used)]), from_text=False)
    check_spelling(labels, noun, note)
    return labels, ranks[codes]
