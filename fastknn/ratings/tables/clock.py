"""The times of a long table. Few jobs use them, so they are read only when one asks."""

import re
from dataclasses import dataclass

import numpy as np

from ...spelling import option
from ..column_names import plain
from ..errors import TableError
from ..options import ReadOptions
from ..times import as_times
from .cells import Kind
from .grid import Grid


@dataclass(frozen=True, eq=False)
class Clock:
    """Returns the times of some rows. `rivals` names the columns if several could hold them."""

    column: Grid
    time_format: str | None
    rivals: str = ""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self.rivals:
            raise TableError(
                f"it is unclear which of the columns {self.rivals} holds the times. "
                f"Pass {option('time')} with one of them, or with none."
            )
        if (times := self.column.moments(self.time_format)) is not None:
            return as_times(times[rows], lambda place, problem: self._refuse(rows[place], problem))
        texts, codes = self.column.words([0])
        asked = np.zeros(len(texts), bool)
        asked[codes[rows]] = True
        if not asked.all():
            # Any other row may show whether days or months come first.
            asked |= [self.column.kind(text) is Kind.DATE for text in texts]
        used = np.flatnonzero(asked)

        def refuse(place: int, problem: str) -> TableError:
            return self._refuse(int((codes == used[place]).argmax()), problem)

        times = as_times(np.array(texts, object)[used], refuse, self.time_format)
        return times[np.cumsum(asked)[codes[rows]] - 1]

    def _refuse(self, row: int, problem: str) -> TableError:
        return self.column.refuse_cell(
            row, 0, f"{problem}. To do without times, pass {option('time', 'none')}."
        )


def find_clock(grid: Grid, taken: list[int], options: ReadOptions) -> Clock | None:
    """Return the times in the column that the caller chose, or else in one that has no other role."""
    if options.time is not None:
        found = [] if options.time == "none" else [grid.find("time", options.time)]
    else:
        found = _time_columns(grid, taken)
        if not found and options.time_format is not None:
            raise TableError(f"it has no column of times under a usual name. Name it with {option('time')}.")
    if not found:
        return None
    names = {plain(grid.name(column)): column for column in found}
    if set(names) == {"date", "time"} and all(grid.kinds[column] is not Kind.NUMBER for column in found):
        return Clock(grid.time_column([names["date"], names["time"]]), options.time_format)
    return Clock(grid.time_column(found[:1]), options.time_format, grid.headings(found) * (len(found) > 1))


def _time_columns(grid: Grid, taken: list[int]) -> list[int]:
    spare = [column for column in range(grid.width) if column not in taken]
    named = [column for column in spare if grid.topic(column) == "time"]
    if not (named or grid.named("user") or grid.named("item")):
        return list(filter(grid.is_time, spare))
    named = [column for column in named if any(grid.sample(column))]
    # A timestamp is finer than a date.
    return [column for column in named if re.search("stamp|unix", plain(grid.name(column)))] or named
