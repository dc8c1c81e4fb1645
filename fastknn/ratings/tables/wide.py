"""Wide tables: a row for each user and a column for each item, or the other way round."""

import re
from collections import Counter
from itertools import compress

import numpy as np

from ...data import as_matrix
from ...data.codes import factorize
from ...spelling import option, quoted
from ..column_names import SUGGESTIVE, role_of
from ..errors import TableError
from ..events import Contents, Events
from ..feedback import stated_by
from ..marks import check_marks, without_marks
from ..options import ReadOptions
from .cells import Kind
from .extras import check_sizes, doubt, rated_cells, without_counts
from .grid import Grid
from .labels import check_spelling, unlabelled, without_unlabelled
from .layout import MOST_STARS, could_be_triples, unclear_layout
from .values import checked_counts, numbers_in

_LIKE_A_RATING = re.compile(r"(?i)[-+−]?\d{1,3}([.,]\d+)?\s*(/\s*\d+|stars?|[*★%])?|[★☆⭐]+")


def read_wide(grid: Grid, options: ReadOptions) -> tuple[Contents, str]:
    """Return the ratings, and a few words on how they were read."""
    if options.rating is not None or len(options.columns) > 1:
        raise TableError(
            f"a wide table has only its column of labels to choose. Is it {option('layout', 'long')}?"
        )
    label = label_column(grid, options)
    flipped = options.items_in_rows
    if flipped is None:
        flipped = options.user is None and (options.item is not None or label in grid.named("item"))
    row_noun, column_noun = ("item", "user") if flipped else ("user", "item")
    columns = _rating_columns(grid, label)
    down = np.arange(len(grid))
    if label is not None:
        if (lacking := unlabelled(grid, labels := grid.labels(label, sort=False))).any():
            grid = without_unlabelled(grid, lacking, row_noun, "")
            labels = grid.labels(label, sort=False)
        down = np.take(*labels)
    values = numbers_in(grid, columns, options.decimal)
    if options.na_values is None and all(grid.storage[column] == "boolean" for column in columns):
        values = without_marks(values, [0])
    if label is None:
        values = without_counts(grid, values)
        columns = columns[-values.shape[1] :]
    rows, kept = rated_cells(grid, values, down, list(map(grid.name, columns)), options)
    if not (rows.all() and kept.all()):
        grid, columns, values = grid.where(rows), list(compress(columns, kept)), values[np.ix_(rows, kept)]
        # Without a row such as "Total", the labels may be integers.
        down = down[rows] if label is None else np.take(*grid.labels(label, sort=False))
    is_unnamed = label is None or (down.dtype != object and not role_of(grid.name(label)))
    if options.implied_layout is None and is_unnamed and could_be_triples(values):
        raise unclear_layout()
    check_sizes(grid, columns, values, options)
    values = checked_counts(grid, columns, values, options)
    if flipped and len(columns) == 1 and options.layout is None:
        raise TableError(
            f"it has only one user, {grid.headings(columns)}. If so meant, pass {option('layout', 'wide')}."
        )
    across = _column_labels(grid, columns)
    check_spelling(down, row_noun, grid.note)
    check_spelling(across, column_noun, grid.note)
    users, items, values = (across, down, values.T) if flipped else (down, across, values)
    contents = _collect(grid, users, items, values, options.duplicates)
    if options.na_values is None and not options.adds_up:
        check_marks(contents.rows)
    return contents, f"a wide table (a row per {row_noun})"


def label_column(grid: Grid, options: ReadOptions) -> int | None:
    """Return the column that names the rows, if there is one."""
    for role, chosen in options.columns.items():
        return grid.find(role, chosen)
    if grid.has_index and not any(grid.rank(column) == 0 for column in grid.named("user")):
        return 0
    first = next((column for column in range(grid.width) if not grid.is_time(column)), 0)
    texts = [
        column for column, kind in enumerate(grid.kinds) if kind is Kind.TEXT and not grid.is_time(column)
    ]
    named = grid.named("user") + grid.named("item")
    named = [column for column in named if column == first or column in texts or grid.rank(column) == 0]
    # A name serves better than a form's running "ID", and anything better than a film's "Title" or "Name".
    named.sort(
        key=lambda each: (not all(grid.sample(each)), grid.rank(each) >= SUGGESTIVE, each not in texts)
    )
    # pandas puts its row numbers before the names, too.
    is_numbered = first not in texts and grid.topic(first) == "row_numbers"
    if (
        is_numbered
        and first + 1 in texts
        and not grid.topic(first + 1)
        and grid.distinct_share(first + 1) == 1
    ):
        first += 1
    for column in [*named, *[first] * (first in texts)]:
        if len(texts) < 2 or grid.distinct_share(column) > 0.5:
            return column
    if first not in texts and holds_ids(grid, first):
        return first
    if (
        Kind.TEXT not in grid.kinds
        and not grid.name(first).isdecimal()
        and len(grid) > 2
        and _rises(grid, first)
    ):
        remedy = f"Pass {option('user', grid.choice(first))}"
        doubt(grid, options, f"column {grid.headings([first])} may name the rows", remedy)
    if len(texts) > 1 and grid.names:
        raise TableError(
            f"several columns could name the rows. Set {option('user')} to one of {grid.headings(texts)}."
        )
    return texts[0] if len(texts) == 1 else None


def holds_ids(grid: Grid, first: int) -> bool:
    """Tell whether a first column of numbers labels the rows, and is not an item's ratings."""
    if grid.topic(first) == "row_numbers" or grid.name(first).isdecimal():
        return not grid.name(first).isdecimal()
    ids = grid.sampled_numbers(first)
    if len(ids) < len(grid.sample_rows) or (ids % 1).any() or grid.distinct_share(first) < 1:
        return False
    others = [column for column in range(first + 1, grid.width)[:200] if not grid.is_time(column)]
    more_varied = len(ids) > MOST_STARS >= len(grid.sampled_numbers(others))
    return not grid.on_scale(first, others) or more_varied or (len(ids) > 5 and _rises(grid, first))


def _rises(grid: Grid, column: int) -> bool:
    return grid.sample(column).tolist() == [
        str(int(number)) for number in np.sort(grid.sampled_numbers(column))
    ]


def _rating_columns(grid: Grid, label: int | None) -> list[int]:
    """Return the columns that may hold ratings, by their names and a sample."""
    others = [column for column in range(grid.width) if column != label]
    if grid.names is None:
        return [column for column in others if not grid.is_time(column)] or others
    if others[:1] == [0] and grid.topic(0) == "row_numbers":
        del others[0]
    # Most headings of a very wide table are ids, which say nothing.
    topics = {column: grid.topic(column) for column in others if not grid.names[column].isdecimal()}
    if not (
        others := [column for column in others if topics.get(column) != "time" or not grid.is_time(column)]
    ):
        raise TableError("it has no columns of ratings.")
    suspects = {column for column, topic in topics.items() if topic == "details"}
    suspects |= {*grid.named("user"), *grid.named("item")} - {label}
    usual = [column for column in others if column not in suspects and grid.kinds[column] is Kind.NUMBER]
    worded = [column for column in others if grid.kinds[column] in (Kind.TEXT, Kind.DATE)]
    left_out = {column for column in worded if column in suspects or _is_remarks(grid, column)}
    left_out |= {column for column in suspects if column < (label or 0) or not grid.on_scale(column, usual)}
    if label is not None:
        left_out |= {each for each in others[: label + 1] if _numbers_rows(grid, each, each < label, usual)}
    # If none would be left, reading them after all gives the error that shows a cell which is no rating.
    if not 0 < len(left_out) < len(others):
        return others
    example = quoted([next(filter(None, grid.sample(min(left_out))), "")])
    grid.note(
        f"These columns hold no ratings and were left out: {grid.headings(sorted(left_out))}. The first has {example}."
    )
    return [column for column in others if column not in left_out]


def _is_remarks(grid: Grid, column: int) -> bool:
    """Tell a column of text from one of ratings among words for a gap, such as "not seen"."""
    return grid.topic(column) == "remarks" or not any(
        map(_LIKE_A_RATING.fullmatch, grid.words([column]).distinct)
    )


def _numbers_rows(grid: Grid, column: int, before_label: bool, others: list[int]) -> bool:
    """Tell whether a column holds running numbers or ids, beside the column that names the rows."""
    cells = grid.sample(column)
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    numbers, others = list(map(int, cells)), [other for other in others if other != column]
    if numbers == sorted(set(numbers)) and numbers[0] <= 1:
        return bool(others) and (before_label or len(numbers) > 5)
    return before_label and len(set(numbers)) == len(numbers) and not grid.on_scale(column, others)


def _column_labels(grid: Grid, columns: list[int]) -> np.ndarray:
    if grid.names is None:
        return np.arange(len(columns))
    for column in columns:
        if not grid.names[column]:
            raise TableError(
                f"column {column + 1} has ratings but no name. Name it in the header, or delete it."
            )
    return grid.heading_labels(columns)


def _collect(
    grid: Grid, users: np.ndarray, items: np.ndarray, values: np.ndarray, duplicates: str
) -> Contents:
    """Keep the table's order. Namesakes stay apart, unless the caller said how to merge their ratings."""
    stated = stated_by(None, duplicates)
    if duplicates == "count":
        values = np.where(np.isnan(values), np.nan, 1)
    if duplicates == "error" or (_are_distinct(users) and _are_distinct(items)):
        users, items = _told_apart(grid, users, "user"), _told_apart(grid, items, "item")
        return Contents(users, items, as_matrix(values, "the table").compressed(), None, stated)
    rows, columns = np.nonzero(~np.isnan(values))
    (users, user_codes), (items, item_codes) = factorize(users), factorize(items)
    events = Events(
        (len(users), len(items)), user_codes[rows], item_codes[columns], values[rows, columns], duplicates
    )
    return Contents(users, items, events.merged(), None, stated)


def _are_distinct(labels: np.ndarray) -> bool:
    return len(set(labels.tolist())) == len(labels)


def _told_apart(grid: Grid, labels: np.ndarray, noun: str) -> np.ndarray:
    if _are_distinct(labels):
        return labels
    counts = Counter(labels.tolist())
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
    grid.note(
        f"More than one {noun} is called {repeated}. They were kept apart, as {quoted(renamed)}. "
        f"To merge them in a file, pass {option('duplicates', 'last')} or {option('duplicates', 'mean')}."
    )
    return np.array(texts, object)
