"""A table as the readers see it, whatever holds its cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from ...runtime import warn_caller
from ...spelling import quoted
from ..column_names import SUGGESTIVE, role_of, topic_of
from ..errors import TableError, TableWarning
from .cells import Kind, is_timestamp, kind_of, rough_number

Result = TypeVar("Result")
# Choices rest on a sample of rows, which is smaller for a table of very many columns.
_SAMPLE_ROWS = (20, 200)
_SAMPLE_CELLS = 200_000


class Encoded(NamedTuple):
    """Cells as ``distinct[codes]``."""

    distinct: Any
    codes: np.ndarray


class Grid(ABC):
    """Columns of cells, counted from 0. A source fills in the abstract methods, and the rest follows from them.

    Attributes
    ----------
    names : list of str, or None
        The header.
    lines : range, or ndarray of shape (rows,)
        Where each row stands in its source.
    marks : frozenset of str
        The caller's own marks for a missing value.
    separator : str
        What stood between the cells of delimited text. Other sources have none.
    has_index : bool
        Whether the first column was a pandas index with a name or with text, and so labels the rows.
    """

    names: list[str] | None
    lines: np.ndarray | range
    marks: frozenset[str]
    separator: str = ""
    has_index: bool = False
    warning: ClassVar[type[TableWarning]] = TableWarning

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def where(self, kept: np.ndarray) -> Self:
        """Return the rows of a mask."""

    @property
    @abstractmethod
    def storage(self) -> list[str]:
        """For each column "number" or "boolean" if its type says so, and otherwise "text"."""

    @abstractmethod
    def sample(self, columns: int | list[int]) -> np.ndarray:
        """Return the text of the `sample_rows`, with shape (rows,) for one column or (rows, columns)."""

    @abstractmethod
    def distinct_share(self, column: int) -> float:
        """Return the number of different cells in a column, as a share of its rows."""

    @abstractmethod
    def words(self, columns: list[int]) -> Encoded:
        """Return the text of some columns, one after another, as a list and codes. A blank is ""."""

    @abstractmethod
    def floats(self, columns: list[int], decimal: str) -> np.ndarray | None:
        """Return plain numbers quickly, with shape (rows, columns), or None if they must be parsed as `words`."""

    @abstractmethod
    def labels(self, column: int, sort: bool = True) -> Encoded:
        """Return a column's labels, sorted if asked, as integers or as text. A gap is "", or has the code -1."""

    @abstractmethod
    def heading_labels(self, columns: list[int]) -> np.ndarray:
        """Return the names of some columns as labels."""

    @abstractmethod
    def time_column(self, columns: list[int]) -> Self:
        """Return one column, or the text of two joined by a space, as a grid that outlives its source."""

    @abstractmethod
    def moments(self, time_format: str | None) -> np.ndarray | None:
        """Return a `time_column` quickly as numbers or datetime64, or None if it must be parsed as `words`."""

    @abstractmethod
    def find(self, role: str, chosen: Any) -> int:
        """Return the column that a caller chose for a role."""

    @abstractmethod
    def choice(self, column: int) -> Any:
        """Return what a caller would pass to choose a column."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Return where a row stands, for a message."""

    @abstractmethod
    def refuse_cell(self, row: int, column: int, problem: str) -> TableError:
        """Return the error for one cell, given the rest of a sentence about it."""

    def check_fields(self, last_needed: int) -> None:  # noqa: B027
        """Refuse a row whose cells may stand under the wrong headings, as only lines of text can."""

    def if_lists(self) -> str:
        """Return the advice for rows that may be lists of items, if the source can hold those."""
        return ""

    def start(self, job: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Return a function for a job's result. A source that gains by threads runs the job meanwhile."""
        return partial(job, *arguments)

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def headings(self, columns: Sequence[int]) -> str:
        """Return the names of some columns for a message, or their positions if they have none."""
        return quoted(self.name(column) or column + 1 for column in columns)

    def refuse(self, row: int, problem: str, advice: str = "") -> TableError:
        return TableError(f"{self.place(row)}: {problem}", advice)

    def note(self, message: str) -> None:
        """Tell the caller of a choice that the reader made."""
        warn_caller(message, self.warning)

    def topic(self, column: int) -> str | None:
        """Return what a column's name says that it holds, such as "time" or "id"."""
        return topic_of(self.names[column]) if self.names else None

    def named(self, role: str) -> list[int]:
        """Return the columns whose names suggest a role, surest first."""
        return [column for (name, _), column in self._roles if name == role]

    def rank(self, column: int) -> int:
        """Return how sure a column's name is of its role. Lower is surer."""
        role = role_of(self.name(column))
        return role.rank if role else 3 * SUGGESTIVE

    @cached_property
    def _roles(self) -> list[tuple[tuple[str, int], int]]:
        return sorted((role, column) for column, role in enumerate(map(role_of, self.names or ())) if role)

    @cached_property
    def sample_rows(self) -> np.ndarray:
        """Rows that are spread evenly through the table."""
        size = min(len(self), int(np.clip(_SAMPLE_CELLS // self.width, *_SAMPLE_ROWS)))
        return np.linspace(0, len(self) - 1, size).astype(np.int64)

    def kind(self, text: str) -> Kind:
        return Kind.MISSING if text.casefold() in self.marks else kind_of(text)

    @cached_property
    def kinds(self) -> list[Kind]:
        """What most of each column's sampled cells hold, missing ones aside. The earlier `Kind` wins a tie."""
        kinds, order = [Kind.NUMBER] * self.width, list(Kind)
        if written := [column for column, stored in enumerate(self.storage) if stored == "text"]:
            cells = self.sample(written)
            known = {text: order.index(self.kind(text)) for text in set(cells.ravel())}
            found = np.frompyfunc(known.get, 1, 1)(cells).astype(np.int8)
            votes = [(found == kind).sum(axis=0) for kind in range(3)] + [np.full(len(written), 0.5)]
            for column, winner in zip(written, np.argmax(votes, axis=0).tolist(), strict=True):
                kinds[column] = order[winner]
        return kinds

    def sampled_numbers(self, columns: int | list[int]) -> np.ndarray:
        """Return the distinct numbers among the sampled cells of some columns."""
        numbers = np.array([rough_number(cell) for cell in set(self.sample(columns).ravel()) - self.marks])
        return numbers[np.isfinite(numbers)]

    def on_scale(self, column: int, others: list[int]) -> bool:
        """Tell whether a column's numbers could be ratings of the same kind as those in the others."""
        own, rest = self.sampled_numbers(column), self.sampled_numbers(others[: _SAMPLE_ROWS[1]])
        return not len(own) or not len(rest) or np.abs(own).max() <= 2 * np.abs(rest).max()

    def is_time(self, column: int) -> bool:
        """Tell whether a column says when: by its dates, by its name, or by timestamps after two other columns."""
        kind = self.kinds[column]
        if kind is Kind.DATE:
            return True
        if self.topic(column) == "time":
            # "Time" is also a film.
            return kind is Kind.TEXT or bool((self.sampled_numbers(column) > 1000).any())
        if kind is not Kind.NUMBER or column < 2 or role_of(self.name(column)):
            return False
        # A last row may hold a total.
        cells = list(filter(None, self.sample(column)))
        return bool(cells) and all(map(is_timestamp, cells[:-1] or cells))

    def counts_up(self, column: int) -> bool:
        """Tell whether a column's sample shows the numbers from 0 or from 1 on."""
        cells = self.sample(column).tolist()
        return any(cells == list(map(str, self.sample_rows + start)) for start in (0, 1))
