"""What a log has beside users and items: words for events, counts, and times."""

from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...ratings.column_names import plain, time_columns
from ...ratings.events import check_words, without_negatives, worth
from ...ratings.times import as_times
from ...spelling import option
from ..formats import Grid, as_text, encode
from ..options import FileError, ReadOptions, naming, quoted
from ..words import Kind, clean, names_events
from .columns import find_column, is_time, named
from .labels import cast, spelled

_TIME_TYPES = (pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_DAY_AND_CLOCK = r"^(?P<day>[^:]*\d)[ ,]+(?P<clock>\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)$"


def event_column(grid: Grid, options: ReadOptions) -> int:
    """Return the column that `values` speaks of: by its words and its name, or else by either."""
    words = {clean(word).casefold() for word in check_words(options.values)}
    holding = [place for place in range(grid.width) if words & set(map(str.casefold, grid.sample[:, place]))]
    by_name = [place for place in range(grid.width) if names_events(grid.name(place))]
    texts = [place for place in holding if grid.kinds[place] is Kind.TEXT]
    for found in [place for place in by_name if place in holding], texts, by_name, named(grid, "rating"):
        if len(found) == 1:
            return found[0]
    raise FileError(
        f"it is unclear which column holds the events, such as {quoted(sorted(words), 3)}. "
        f"Name it with {option('rating')}."
    )


def worth_in(grid: Grid, column: int, options: ReadOptions) -> np.ndarray:
    """Return the value of each row's event, or NaN if it has none."""
    distinct, codes = spelled(grid.columns[column], grid.is_text)
    values = {clean(word): value for word, value in check_words(options.values).items()}
    words = [
        None if word not in values and grid.kind(word) is Kind.MISSING else word
        for word in distinct.to_pylist()
    ]

    def refuse(code: int, problem: str) -> FileError:
        return grid.refuse_cell(int((codes == code).argmax()), column, f"{problem}.")

    return worth(words, values, refuse)[codes]


def checked_counts(grid: Grid, columns: list[int], values: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Return the values of some columns, row by row, with negative ones treated as the options say."""

    def refuse(place: int, problem: str) -> FileError:
        return grid.refuse_cell(place // len(columns), columns[place % len(columns)], f"{problem}.")

    return without_negatives(values, options.negatives, options.adds_up and not options.values, refuse)


@dataclass(frozen=True, eq=False)
class Clock:
    """The columns that may hold a table's times, unread until a job asks for the times of some rows."""

    grid: Grid
    time_format: str | None
    path: str | PathLike | None = None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        with naming(self.path):
            return self._read(rows)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        grid = self.grid
        if grid.width > 1:
            raise FileError(
                f"it is unclear which of the columns {grid.headings(list(range(grid.width)))} holds the times. "
                f"Pass {option('time')} with one of them, or with none."
            )
        cells = grid.columns[0]
        is_usual = self.time_format is None or pa.types.is_temporal(cells.type)
        if is_usual and (times := _all_at_once(cells)) is not None:
            return as_times(times[rows], lambda place, why: self._refuse(rows[place], why))
        distinct, codes = encode(as_text(cells))
        texts = np.array([clean(text or "") for text in distinct.to_pylist()], object)
        asked = np.zeros(len(texts), bool)
        asked[codes[rows]] = True
        # Any other row may show whether days or months come first.
        asked |= np.array([grid.kind(text) is Kind.DATE for text in texts]) if not asked.all() else False
        used = np.flatnonzero(asked)

        def refuse(place: int, problem: str) -> FileError:
            return self._refuse(int((codes == used[place]).argmax()), problem)

        return as_times(texts[used], refuse, self.time_format)[np.cumsum(asked)[codes[rows]] - 1]

    def _refuse(self, row: int, problem: str) -> FileError:
        return self.grid.refuse_cell(
            row, 0, f"{problem}. To do without times, pass {option('time', 'none')}."
        )


def _all_at_once(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Return a faultless column in one of the common forms, many times faster than cell by cell."""
    if cells.null_count:
        return None
    if pa.types.is_primitive(cells.type):
        return cells.to_numpy()
    texts = as_text(cells)
    if texts[0].as_py().endswith(" UTC"):
        texts = pc.replace_substring(texts, " UTC", "Z")
    for kind in _TIME_TYPES:
        if (typed := cast(texts, kind)) is not None:
            return typed.to_numpy()
    # Moments are many, but their days and their times of day are few.
    halves = pc.extract_regex(texts, _DAY_AND_CLOCK)
    if halves.null_count:
        return None
    days, clocks = map(encode, halves.flatten())
    with suppress(FileError):
        day, clock = (
            as_times(np.array([form.format(text) for text in half.distinct.to_pylist()], object), _give_up)
            for half, form in ((days, "{} 00:00"), (clocks, "1970-01-01 {}"))
        )
        return day[days.codes] + (clock - np.datetime64("1970-01-01"))[clocks.codes]
    return None


def _give_up(place: int, problem: str) -> FileError:
    return FileError(problem)


def find_clock(grid: Grid, taken: list[int], options: ReadOptions) -> Clock | None:
    """Return the table's times. A column that the caller named is checked at once."""
    spare = [place for place in range(grid.width) if place not in taken]
    if options.time is not None:
        found = [] if options.time == "none" else [find_column(grid, "time", options.time)]
    elif grid.names is None:
        found = [place for place in spare if is_time(grid, place)]
    else:
        names = time_columns([grid.name(place) for place in spare if any(grid.sample[:, place])])
        found = [place for place in spare if grid.name(place) in names]
    if not found:
        if options.time_format is not None and options.time is None:
            raise FileError(f"it has no column of times under a usual name. Name it with {option('time')}.")
        return None
    times = grid.select(found)
    if sorted(map(plain, times.names or ())) == ["date", "time"] and Kind.NUMBER not in times.kinds:
        day, hour = (
            as_text(times.columns[place]) for place in np.argsort(list(map(plain, times.names or ())))
        )
        times = replace(times, columns=[pc.binary_join_element_wise(day, hour, " ")], names=["date and time"])
    elif grid.names is None and len(found) == 1:
        times = replace(times, names=[str(found[0] + 1)])
    return Clock(times, options.time_format)
