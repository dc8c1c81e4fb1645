"""The work of scoring, in the one form that memory, files, folders and clusters all take."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..data.table import Table
from ..ratings.labels import Lookup, as_labels
from ..runtime import require_memory

# A model's five columns, twice over while its blocks are joined.
BYTES_PER_ROW = 80

Step = Callable[[Table], Table]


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
    """Finished rows that come before those of the keys, such as a new person's."""
    steps: tuple[Step, ...] = ()
    """What is done to each scored table in turn, such as adding a column."""

    def then(self, step: Step) -> "Job":
        """Return the job with one more step, which its opening rows take at once."""
        opening = None if self.opening is None else step(self.opening)
        return replace(self, steps=(*self.steps, step), opening=opening)

    def with_mixed_labels_as_text(self) -> "Job":
        """Return a job whose tables can be written to a file, in which a column has one type."""
        keys = self.keys.columns
        mixed = [name for name in keys if keys[name].dtype == object and len(set(map(type, keys[name]))) > 1]
        if self.opening is not None:
            mixed.append("user")
        return self.then(partial(_as_text, mixed)) if mixed else self

    def tables(self, keys: Table | None = None) -> Iterator[Table]:
        """Yield the finished rows for a run of keys, or for all."""
        for table in self.score(self.keys if keys is None else keys):
            for step in self.steps:
                table = step(table)
            yield table

    def require_memory(self, what: str, remedy: str) -> None:
        """Refuse a job whose rows cannot all be held at once."""
        require_memory(len(self.keys) * self.rows_per_key * BYTES_PER_ROW, what, remedy)


class Blocks(Iterator[Table]):
    """The tables of a job, one after another. Files and clusters take its `job`, and run that in parts."""

    def __init__(self, job: Job) -> None:
        self.job, self._tables = job, job.tables()

    def __next__(self) -> Table:
        return next(self._tables)

    def joined(self, what: str, remedy: str) -> Table:
        """Return all rows as one table, or refuse at once if they cannot fit in memory."""
        self.job.require_memory(what, remedy)
        return Table.concatenate(self._tables)


def user_keys(users: Any, lookup: Lookup) -> Table:
    """Return some users, or all, as the keys of a job. An unknown one has the position -1."""
    if users is None:
        return Table(user=lookup.labels, user_position=np.arange(len(lookup.labels), dtype=np.int32))
    labels = as_labels(users, "users", mixed=True)
    return Table(user=labels, user_position=lookup.find(labels))


def _as_text(names: list[str], table: Table) -> Table:
    return Table(table.columns | {name: table[name].astype(str) for name in names})
