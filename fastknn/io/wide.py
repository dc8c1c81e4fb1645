"""Wide tables: a row for each user and a column for each item, or the other way round."""

from collections import Counter
from itertools import compress

import numpy as np
import pyarrow as pa

from ..scoring.ratings import Ratings
from .cells import as_labels, labels_in, ratings_in
from .columns import find_column, is_time, named, on_scale, rank_of, sampled_numbers
from .extras import counts_ratings, note_off_scale, without_footnotes, without_summaries
from .grid import Grid
from .options import FileError, ReadOptions, note, quoted
from .words import DETAILS, SUGGESTIVE, Kind, names_remarks, names_row_numbers, names_time, plain, role_of

# So many different words in a column are marks for a gap, and not remarks.
_MOST_MARKS = 2


def read_wide(grid: Grid, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, and a few words on how they were read."""
    if options.rating is not None:
        raise FileError(
            'a wide table has no single column of ratings. Leave out rating=, or pass layout="long".'
        )
    label = _label_column(grid, options)
    flipped = options.items_in_rows
    if flipped is None:
        flipped = label is not None and options.user is None and label in named(grid, "item")
        flipped = flipped or (options.item is not None and options.user is None)
    row_noun, column_noun = ("item", "user") if flipped else ("user", "item")
    columns = _rating_columns(grid, label)
    values = ratings_in(grid, columns, options).T
    if label is None and counts_ratings(values):
        columns, values = columns[1:], values[:, 1:]
    if not (kept := without_footnotes(grid, values)).all():
        grid, values = grid.where(kept), values[kept]
    kept, kept_columns = without_summaries(grid, label, columns, values)
    if not (kept.all() and kept_columns.all()):
        grid, values = grid.where(kept), values[np.ix_(kept, kept_columns)]
        columns = list(compress(columns, kept_columns))
    note_off_scale(grid, columns, values)
    rows = np.arange(len(grid)) if label is None else np.take(*labels_in(grid, label, row_noun))
    headings = _headings(grid, columns, column_noun)
    users, items, values = (headings, rows, values.T) if flipped else (rows, headings, values)
    return _collect(users, items, values, options.duplicates), f"a wide table (a row per {row_noun})"


def _label_column(grid: Grid, options: ReadOptions) -> int | None:
    """Return the column that names the rows, if there is one."""
    if len(options.columns) > 1:
        raise FileError("a wide table has one column of labels. Pass user= or item=, not both.")
    for role, chosen in options.columns.items():
        return find_column(grid, role, chosen)
    columns = [place for place in range(grid.width) if not is_time(grid, place)] or [0]
    texts = [place for place in columns if grid.kinds[place] is Kind.TEXT]
    by_name = [place for place in named(grid, "user") + named(grid, "item") if place in [columns[0], *texts]]
    # A name serves better than a form's running "ID", and anything better than a film's "Title" or "Name".
    by_name.sort(key=lambda place: (rank_of(grid, place) >= SUGGESTIVE, place not in texts))
    filled = [place for place in by_name if all(grid.sample[:, place])]
    if telling := [place for place in filled if grid.distinct_share(place) > 0.5 or len(texts) < 2]:
        return telling[0]
    if _holds_ids(grid, columns) and (columns[0] not in texts or grid.distinct_share(columns[0]) > 0.5):
        return columns[0]
    if len(texts) > 1 and grid.names:
        raise FileError(f"several columns could name the rows. Set user= to one of {grid.headings(texts)}.")
    return texts[0] if len(texts) == 1 else None


def _holds_ids(grid: Grid, columns: list[int]) -> bool:
    """Tell whether the first of these columns labels the rows, and is not an item's ratings."""
    first, *others = columns
    if grid.kinds[first] is Kind.TEXT or (grid.names and names_row_numbers(grid.name(first))):
        return True
    ids, ratings = sampled_numbers(grid, first), sampled_numbers(grid, others)
    if grid.distinct_share(first) < 1 or len(ids) < len(grid.sample) or (ids != np.floor(ids)).any():
        return False
    rising = list(grid.sample[:, first]) == [str(int(number)) for number in np.sort(ids)]
    if not on_scale(grid, first, others) or len(ids) > 11 >= len(ratings) or (rising and len(ids) > 5):
        return True
    if rising and len(ids) > 2:
        note(
            f"Column {grid.headings([first])} was read as ratings. If it names the rows, pass user={first + 1}."
        )
    return False


def _rating_columns(grid: Grid, label: int | None) -> list[int]:
    others = [place for place in range(grid.width) if place != label]
    if grid.names is None:
        return [place for place in others if not is_time(grid, place)] or others
    if names_row_numbers(grid.name(others[0])) and others[0] == 0:
        others = others[1:]
    others = [place for place in others if not (names_time(grid.name(place)) and is_time(grid, place))]
    suspects = {place for place in others if _describes_rows(grid, place)}
    plain_columns = [place for place in others if place not in suspects and grid.kinds[place] is Kind.NUMBER]
    left_out = [
        place
        for place in others
        if (grid.kinds[place] in (Kind.TEXT, Kind.DATE) and not _has_marks(grid, place))
        or _numbers_rows(grid, place, label, plain_columns)
        or (place in suspects and (place < (label or 0) or not on_scale(grid, place, plain_columns)))
    ]
    columns = sorted(set(others) - set(left_out))
    if not others:
        raise FileError("it has no columns of ratings.")
    if not columns:
        # Reading them after all gives the error that shows a cell which is no rating.
        return others
    if left_out:
        example = next(filter(None, grid.sample[:, left_out[0]]), "")
        note(
            f"These columns hold no ratings and were left out: {grid.headings(left_out)}. "
            f"The first has cells like {quoted([example])}."
        )
    return columns


def _has_marks(grid: Grid, column: int) -> bool:
    """Tell whether a column that is mostly text holds ratings among words for a gap, such as "x"."""
    if _describes_rows(grid, column) or names_remarks(grid.name(column)):
        return False
    kinds = Counter(map(grid.kind, set(grid.sample[:, column])))
    return kinds[Kind.NUMBER] > 0 and 0 < kinds[Kind.TEXT] <= _MOST_MARKS


def _numbers_rows(grid: Grid, column: int, label: int | None, others: list[int]) -> bool:
    """Tell whether a column holds running numbers or ids, beside the column that names the rows."""
    cells = grid.sample[:, column]
    if label is None or column > label + 1 or len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    numbers = list(map(int, cells))
    rising = numbers == sorted(set(numbers)) and numbers[0] <= 1
    if column > label:
        return rising and len(numbers) > 5
    others = [place for place in others if place != column]
    return bool(others) and (
        rising or (len(set(numbers)) == len(numbers) and not on_scale(grid, column, others))
    )


def _describes_rows(grid: Grid, column: int) -> bool:
    role = role_of(grid.name(column))
    return plain(grid.name(column)) in DETAILS or (role is not None and role[0] != "rating")


def _headings(grid: Grid, columns: list[int], noun: str) -> np.ndarray:
    if grid.names is None:
        return np.arange(len(columns))
    for column in columns:
        if not grid.name(column):
            raise FileError(
                f"column {column + 1} has ratings but no name. Name it in the header, or delete it."
            )
    return as_labels(pa.array([grid.name(column) for column in columns]), noun)


def _collect(users: np.ndarray, items: np.ndarray, values: np.ndarray, duplicates: str) -> Ratings:
    """Keep the file's order. Namesakes stay apart, unless the caller said how to merge their ratings."""
    if duplicates == "error" or all(len(set(labels.tolist())) == len(labels) for labels in (users, items)):
        return Ratings.from_matrix(values, _told_apart(users, "user"), _told_apart(items, "item"))
    rows, columns = np.nonzero(~np.isnan(values))
    return Ratings.from_codes(users, items, rows, columns, values[rows, columns], duplicates=duplicates)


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
        'To merge them, pass duplicates="last" or duplicates="mean".'
    )
    return np.array(texts, object)
