"""The work of scoring, in the one form that memory, files, folders and clusters all take."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..data.table import Table
from ..ratings.labels import Lookup
from ..runtime import require_memory

# A model's five columns, twice over while its blocks are joined.
BYTES_PER_ROW = 80


@dataclass(frozen=True, eq=False)
class Job:
    """Keys, and how to score them. It pickles, and runs of its keys can be scored apart and joined in order."""

    keys: Table
    """Labels in a column "user", "item" or both, with their places in "user_position" and "item_position"."""
    score: Callable[..., Iterable[Table]]
    """Turns any run of keys into one or more tables. The fitted model is inside."""
    rows_per_key: int = 1
    """The most rows that one key gives."""
    shared_work: tuple[str, int] | None = None
    """For pairs: the column whose equal keys share their distances, and how many ratings those are from."""
    opening: Table | None = None
    """A new person's rows, which are already scored. They come before those of the keys."""
    titles: tuple[Lookup, np.ndarray] | None = None
    """The items, and their titles with a last None for an unknown item."""
    as_text: tuple[str, ...] = ()
    """Columns that mix integer labels with text, and so are written as text."""
    preview: int | None = None
    """How many rows a terminal should show, if fewer than usual."""
    why_absent: str = ""
    """What to say of keys that get no rows."""

    @property
    def unit(self) -> str:
        """What a key is called."""
        return "pair" if self.shared_work else next(iter(self.keys.columns))

    @property
    def nothing_to_list(self) -> str:
        """The error of a command that gives no rows at all."""
        return f"there is nothing to list for any {self.unit} that was asked for. {self.why_absent}"

    def require_room(self, what: str, remedy: str) -> None:
        require_memory(len(self.keys) * self.rows_per_key * BYTES_PER_ROW, what, remedy)

    def tables(self, keys: Table | None = None) -> Iterator[Table]:
        """Return the finished rows for a run of keys, or for all."""
        tables = self.score(self.keys if keys is None else keys)
        return map(self.finish, tables) if self.titles or self.as_text else iter(tables)

    def finish(self, table: Table) -> Table:
        """Return a model's table with the columns that are written."""
        columns = {}
        for name, column in table.columns.items():
            columns[name] = column.astype(str) if name in self.as_text else column
            if self.titles and name in ("item", "neighbor", "because"):
                columns["title" if name == "item" else f"{name}_title"] = _titles_of(column, *self.titles)
        return Table(columns)


def _titles_of(items: np.ndarray, lookup: Lookup, titles: np.ndarray) -> np.ndarray:
    """Return each item's title. None has none."""
    if items.dtype != object:
        return titles[lookup.find(items)]
    named, places = np.not_equal(items, np.array(None)), np.full(len(items), -1)
    places[named] = lookup.find(items[named])
    return titles[places]
