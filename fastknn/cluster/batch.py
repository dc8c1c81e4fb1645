"""A scoring job cut into numbered parts, which are the same wherever and however often it runs."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from ..scoring.compressed import spans
from ..scoring.table import ROWS_PER_BLOCK, Table
from ..search.threads import Advance
from .fingerprint import fingerprint
from .folder import PartsFolder
from .workers import Workers

Score = Callable[[Table], Iterable[Table]]

_USUAL_PARTS = 16
_FEWEST_KEYS, _MOST_KEYS = 256, 2**14
_FEWEST_PAIRS, _MOST_PAIRS = 2**16, 2**23
_TASKS_PER_THREAD = 8
_FEWEST_KEYS_IN_TASK = 64


def lists_per_part(n_keys: int, rows_per_key: int) -> int:
    """Return how many users or items make a part: so few that a fault loses little work."""
    size = min(max(math.ceil(n_keys / _USUAL_PARTS), _FEWEST_KEYS), _MOST_KEYS)
    return max(1, min(size, ROWS_PER_BLOCK // max(rows_per_key, 1)))


def pairs_per_part(n_ratings: int) -> int:
    """Return how many pairs make a part: enough to repay measuring their rows' distances anew."""
    return min(max(n_ratings, _FEWEST_PAIRS), _MOST_PAIRS)


@dataclass(frozen=True)
class Batch:
    """Keys, and how to score them.

    Attributes
    ----------
    keys : Table
        Users, items or pairs.
    score : callable
        Turns any run of keys into one or more tables. It pickles, with the fitted model inside.
    part_size : int
        In keys.
    groups : int ndarray of shape (keys,), optional
        Where each key gives one row: keys with equal numbers share work, and so go to one worker.
    opening : Table, optional
        Rows that are computed already, and come first.
    """

    keys: Table
    score: Score
    part_size: int
    groups: np.ndarray | None = None
    opening: Table | None = None

    @property
    def spans(self) -> list[slice]:
        return list(spans(len(self.keys), self.part_size))

    def folder(self, path: Path) -> PartsFolder:
        """Return the folder for this job's parts, or refuse one that is not its own."""
        return PartsFolder(path, fingerprint(self), len(self.spans))

    def fill(self, folder: PartsFolder, workers: Workers | None, advance: Advance) -> None:
        """Write the parts that a folder lacks."""
        spans = self.spans
        advance(len(self.keys) - sum(spans[number].stop - spans[number].start for number in folder.missing))
        for number, table in zip(folder.missing, self.parts(workers, advance, folder.missing), strict=True):
            folder.write(number, table)
        folder.finish()

    def parts(
        self, workers: Workers | None, advance: Advance, numbers: list[int] | None = None
    ) -> Iterator[Table]:
        """Yield some parts or all in order, from a cluster or from this process. `advance` counts keys."""
        spans = self.spans
        spans = spans if numbers is None else [spans[number] for number in numbers]
        if not spans:
            return
        scorer = _Scorer(self.score, self.keys)
        if workers is None:
            tables: Iterator[Table] = (scorer(self.keys[span]) for span in spans)
        else:
            tables = self._from_workers(workers, scorer, spans)
        for span, table in zip(spans, tables, strict=True):
            advance(span.stop - span.start)
            yield table if span.start or self.opening is None else Table.concatenate([self.opening, table])

    def _from_workers(self, workers: Workers, scorer: "_Scorer", spans: list[slice]) -> Iterator[Table]:
        shared = (workers.keep(workers.place(scorer)),)
        n_tasks = math.ceil(_TASKS_PER_THREAD * workers.n_threads / len(spans))
        calls = (
            ((span.start, places), shared, self.keys[span][places])
            for span in spans
            for places in self._shares(span, n_tasks)
        )
        results = workers.run(_score_on_worker, calls, in_order=True)
        for _, of_part in groupby(results, key=lambda result: result[0][0]):
            tags, tables = zip(*of_part, strict=True)
            table = Table.concatenate(tables)
            if self.groups is not None:
                places = np.concatenate([places for _, places in tags])
                order = np.empty_like(places)
                order[places] = np.arange(len(places))
                table = table[order]
            yield table

    def _shares(self, span: slice, n_tasks: int) -> list[np.ndarray]:
        """Deal the places in a part out to tasks."""
        n_keys = span.stop - span.start
        n_tasks = min(max(n_keys // _FEWEST_KEYS_IN_TASK, 1), n_tasks, 2**16)
        if self.groups is None or n_tasks == 1:
            return np.array_split(np.arange(n_keys), n_tasks)
        tasks = (self.groups[span] % n_tasks).astype(np.uint16)
        shares = np.split(np.argsort(tasks, kind="stable"), np.cumsum(np.bincount(tasks))[:-1])
        return [places for places in shares if len(places)]


class _Scorer:
    """Scores any share of some keys as it would among all of them."""

    def __init__(self, score: Score, keys: Table) -> None:
        self.score, self.witnesses = score, keys[_witnesses(keys)]
        self.is_warm = False
        self.extra_rows = len(self._joined(self.witnesses)) if len(self.witnesses) else 0

    def _joined(self, keys: Table) -> Table:
        return Table.concatenate(self.score(keys))

    def __call__(self, keys: Table) -> Table:
        if not len(self.witnesses):
            return self._joined(keys)
        table = self._joined(Table.concatenate([keys, self.witnesses]))
        return table[: len(table) - self.extra_rows]


def mixed_columns(keys: Table) -> list[str]:
    """Return the names of the columns that hold both integers and text."""
    columns = keys.columns.items()
    return [name for name, column in columns if column.dtype == object and len(set(map(type, column))) > 1]


def _witnesses(keys: Table) -> np.ndarray:
    """Return the places of one integer and one text, for each column that mixes them.

    A model refuses labels that are all of the wrong type, which one share of mixed labels could be.
    """
    places: list[int] = []
    for name in mixed_columns(keys):
        is_text = [isinstance(label, str) for label in keys[name]]
        places += [is_text.index(kind) for kind in sorted(set(is_text))]
    return np.array(places, np.int64)


_WARMING = threading.Lock()


def _score_on_worker(scorer: _Scorer, keys: Table) -> Table:
    from distributed import get_worker

    # Threads that all start at once would each pack their own copy of the model's rows.
    if get_worker().state.nthreads > 1:
        with _WARMING:
            if not scorer.is_warm:
                scorer(keys[:_FEWEST_KEYS_IN_TASK])
                scorer.is_warm = True
    return scorer(keys)
