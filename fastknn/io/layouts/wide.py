"""Wide tables: a row for each user and a column for each item, or the other way round."""

from collections import Counter
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...ratings.column_names import SUGGESTIVE, names_time, plain, role_of
from ...ratings.ratings import Ratings
from ...spelling import option
from ..formats import Grid, as_text, blank
from ..options import FileError, ReadOptions, note, quoted
from ..words import DETAILS, Kind, names_remarks, names_row_numbers
from .columns import find_column, is_time, named, on_scale, rank_of, sampled_numbers
from .events import checked_counts
from .extras import counts_ratings, doubt, dwarfing, named_extras, without_extras, without_footnotes
from .labels import as_labels, labels_in, spellings, without_unlabelled
from .values import ratings_in

_LIKE_A_RATING = r"(?i)^\s*([-+−]?\d{1,3}([.,]\d+)?\s*(/\s*\d+|stars?|[*★%])?|[★☆⭐]+)\s*$"


def read_wide(grid: Grid, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, and a few words on how they were read."""
    if options.rating is not None or len(options.columns) > 1:
        raise FileError(
            f"a wide table has only its column of labels to choose. Is it {option('layout', 'long')}?"
        )
    label = _label_column(grid, options)
    flipped = options.items_in_rows
    if flipped is None:
        flipped = options.user is None and (options.item is not None or label in named(grid, "item"))
    row_noun, column_noun = ("item", "user") if flipped else ("user", "item")
    columns = _rating_columns(grid, label)
    if label is not None and (lacking := blank(grid.columns[label])).any():
        grid = without_unlabelled(grid, lacking, row_noun, "")
    values = ratings_in(grid, columns, options).T
    if label is None and counts_ratings(values):
        columns, values = columns[1:], values[:, 1:]
    if not (kept := without_footnotes(grid, values)).all():
        grid, values = grid.where(kept), values[kept]
    rows = spellings(pa.array(np.arange(len(grid)))) if label is None else labels_in(grid, label)
    headings = _headings(grid, columns)
    ordinary = ~named_extras(headings)
    kept = without_extras(
        values if ordinary.all() or not ordinary.any() else values[:, ordinary], rows, "row", options
    )
    if not kept.all():
        grid, values, rows = grid.where(kept), values[kept], rows.filter(kept)
    if not (kept := without_extras(values.T, headings, "column", options)).all():
        columns, values, headings = list(compress(columns, kept)), values[:, kept], headings.filter(kept)
    if (place := dwarfing(values)) is not None:
        doubt(options, f"column {grid.headings([columns[place]])} has far larger numbers than the others")
    elif (place := dwarfing(values.T)) is not None:
        doubt(options, f"{grid.place(place)} has far larger numbers than the others")
    if flipped and len(columns) == 1 and options.layout is None:
        raise FileError(
            f"it has only one user, {grid.headings(columns)}. If so meant, pass {option('layout', 'wide')}."
        )
    values = checked_counts(grid, columns, values, options)
    down = as_labels(rows, row_noun).to_numpy(zero_copy_only=False)
    across = as_labels(headings, column_noun).to_numpy(zero_copy_only=False)
    users, items, values = (across, down, values.T) if flipped else (down, across, values)
    return _collect(users, items, values, options.duplicates), f"a wide table (a row per {row_noun})"


def _label_column(grid: Grid, options: ReadOptions) -> int | None:
    """Return the column that names the rows, if there is one."""
    for role, chosen in options.columns.items():
        return find_column(grid, role, chosen)
    columns = [place for place in range(grid.width) if not is_time(grid, place)] or [0]
    first, texts = columns[0], [place for place in columns if grid.kinds[place] is Kind.TEXT]
    by_name = [place for place in named(grid, "user") + named(grid, "item") if place in [first, *texts]]
    # A name serves better than a form's running "ID", and anything better than a film's "Title" or "Name".
    gaps = {place: not all(grid.sample[:, place]) for place in by_name}
    by_name.sort(key=lambda place: (gaps[place], rank_of(grid, place) >= SUGGESTIVE, place not in texts))
    for place in [*by_name, *[first] * (first in texts)]:
        if grid.distinct_share(place) > 0.5 or len(texts) < 2:
            return place
    if first not in texts and _holds_ids(grid, first, columns[1:], options):
        return first
    if len(texts) > 1 and grid.names:
        raise FileError(
            f"several columns could name the rows. Set {option('user')} to one of {grid.headings(texts)}."
        )
    return texts[0] if len(texts) == 1 else None


def _holds_ids(grid: Grid, first: int, others: list[int], options: ReadOptions) -> bool:
    """Tell whether a first column of numbers labels the rows, and is not an item's ratings."""
    if grid.names and names_row_numbers(grid.name(first)):
        return True
    ids, ratings = sampled_numbers(grid, first), sampled_numbers(grid, others)
    if grid.distinct_share(first) < 1 or len(ids) < len(grid.sample) or (ids != np.floor(ids)).any():
        return False
    rising = list(grid.sample[:, first]) == [str(int(number)) for number in np.sort(ids)]
    if not on_scale(grid, first, others) or len(ids) > 11 >= len(ratings) or (rising and len(ids) > 5):
        return True
    if rising and len(ids) > 2 and Kind.TEXT not in grid.kinds:
        doubt(
            options, f"column {grid.headings([first])} may name the rows", f"Pass {option('user', first + 1)}"
        )
    return False


def _rating_columns(grid: Grid, label: int | None) -> list[int]:
    others = [place for place in range(grid.width) if place != label]
    if grid.names is None:
        return [place for place in others if not is_time(grid, place)] or others
    if names_row_numbers(grid.name(others[0])) and others[0] == 0:
        others = others[1:]
    others = [place for place in others if not (names_time(grid.name(place)) and is_time(grid, place))]
    if not others:
        raise FileError("it has no columns of ratings.")
    suspects = {place for place in others if _describes_rows(grid.name(place))}
    usual = [place for place in others if place not in suspects and grid.kinds[place] is Kind.NUMBER]
    left_out = [
        place
        for place in others
        if (grid.kinds[place] in (Kind.TEXT, Kind.DATE) and (place in suspects or _is_remarks(grid, place)))
        or (label is not None and place <= label + 1 and _numbers_rows(grid, place, place < label, usual))
        or (place in suspects and (place < (label or 0) or not on_scale(grid, place, usual)))
    ]
    # If none would be left, reading them after all gives the error that shows a cell which is no rating.
    if not 0 < len(left_out) < len(others):
        return others
    example = quoted([next(filter(None, grid.sample[:, left_out[0]]), "")])
    note(
        f"These columns hold no ratings and were left out: {grid.headings(left_out)}. The first has {example}."
    )
    return sorted(set(others) - set(left_out))


def _describes_rows(name: str) -> bool:
    role = role_of(name)
    return plain(name) in DETAILS or (role is not None and role[0] != "rating")


def _is_remarks(grid: Grid, column: int) -> bool:
    """Tell a column of text from one of ratings among words for a gap, such as "not seen"."""
    numbers = pc.match_substring_regex(as_text(grid.columns[column]), _LIKE_A_RATING)
    return names_remarks(grid.name(column)) or not pc.any(numbers).as_py()


def _numbers_rows(grid: Grid, column: int, before_label: bool, others: list[int]) -> bool:
    """Tell whether a column holds running numbers or ids, beside the column that names the rows."""
    cells = grid.sample[:, column]
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    numbers, others = list(map(int, cells)), [place for place in others if place != column]
    if numbers == sorted(set(numbers)) and numbers[0] <= 1:
        return bool(others) and (before_label or len(numbers) > 5)
    return before_label and len(set(numbers)) == len(numbers) and not on_scale(grid, column, others)


def _headings(grid: Grid, columns: list[int]) -> pa.Array:
    if grid.names is None:
        return spellings(pa.array(np.arange(len(columns))))
    for column in columns:
        if not grid.name(column):
            raise FileError(
                f"column {column + 1} has ratings but no name. Name it in the header, or delete it."
            )
    return spellings(pa.array([grid.name(column) for column in columns]), grid.is_text)


def _collect(users: np.ndarray, items: np.ndarray, values: np.ndarray, duplicates: str) -> Ratings:
    """Keep the file's order. Namesakes stay apart, unless the caller said how to merge their ratings."""
    if duplicates == "count":
        values = np.where(np.isnan(values), np.nan, 1)
    if duplicates == "error" or all(len(set(labels.tolist())) == len(labels) for labels in (users, items)):
        return Ratings.from_matrix(
            values, _told_apart(users, "user"), _told_apart(items, "item"), na_values=""
        )
    rows, columns = np.nonzero(~np.isnan(values))
    return Ratings.from_codes(
        users, items, rows, columns, values[rows, columns], duplicates=duplicates, negatives="keep"
    )


def _told_apart(labels: np.ndarray, noun: str) -> np.ndarray:
    counts = Counter(labels.tolist())
    if len(counts) == len(labels):
        return labels
    texts, taken = list(map(str, labels.tolist())), set(map(str, counts))
    copies: Counter[str] = Counter()
    renamed = []
    for place, text in enumerate(texts):
        copies[text] += 1
        if copies[text] > 1:
            while f"{text} ({copies[text]})" in taken:
                copies[text] += 1
            texts[place] = f"{text} ({copies[text]})"
            renamed.append(texts[place])
    repeated = quoted(label for label, count in counts.items() if count > 1)
    note(
        f"More than one {noun} is called {repeated}. They were kept apart, as {quoted(renamed)}. "
        f"To merge them, pass {option('duplicates', 'last')} or {option('duplicates', 'mean')}."
    )
    return np.array(texts, object)
