"""Where results go: a file, a pipe or the terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ...io import quoted
from ..messages import say

if TYPE_CHECKING:
    import numpy as np

    from ...data.table import Table
    from ...scoring.job import Job
    from ..flags import JobOutput, Output

_LONG_SEARCH = 3_000_000
_NEXT_STEPS = {
    "user": 'Now try: fastknn recommend --rate "Up=9" --rate "Cars=3"',
    "item": 'Now try: fastknn similar --item "Up"',
}


class OutputClosedError(Exception):
    """Standard output takes no more: its reader has left, or its disk is full."""

    def __init__(self, cause: OSError) -> None:
        self.cause = cause


def deliver(job: "Job", tables: Iterable["Table"], output: "JobOutput") -> None:
    """Send a job's rows on as they are finished."""
    if on_terminal(output):
        from .terminal import show_first_rows

        show_first_rows(_tracked(job, tables, output), job.preview)
        if job.preview:
            say(_NEXT_STEPS[job.unit])
    else:
        write(_tracked(job, tables, output), output.path, output.exact_labels)


def on_terminal(output: "Output") -> bool:
    return output.path is None and sys.stdout.isatty()


def write(tables: Iterable["Table"], path: Path | None, exact_labels: bool = False) -> None:
    """Write tables to a file, in the format of its ending, or else as CSV to standard output."""
    from ...io import write_csv, write_parquet

    if path is None:
        try:
            write_csv(tables, sys.stdout.buffer, exact_labels)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise OutputClosedError(error) from error
        return
    with new_file(path) as file:
        is_csv = path.suffix.lower() == ".csv"
        rows = write_csv(tables, file, exact_labels) if is_csv else write_parquet(tables, file)
    say(f"Wrote {rows:,} rows to {path}.")


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears whole or not at all, and name it in any error."""
    from ...io import whole_or_absent

    try:
        with whole_or_absent(path) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror or error}. Nothing was written.", str(path)) from error


def search_progress(output: "JobOutput", n_ratings: int) -> bool:
    """Tell whether the neighbour search, which precedes a block of results, is long enough for its own bar."""
    return output.shows_progress and n_ratings >= _LONG_SEARCH and output.folder is None


def note_absent(job: "Job", listed: Iterable["np.ndarray"]) -> None:
    """Name the users or items that got no rows, given runs of those that did."""
    found = {str(key) for keys in listed for key in keys.tolist()}
    if absent := [key for key in job.keys[job.unit].tolist() if str(key) not in found]:
        count = f"{len(absent):,} {job.unit}{'s' * (len(absent) > 1)}"
        say(f"Note: there is nothing to list for {count}: {quoted(absent, 5)}. {job.why_absent}")


def _tracked(job: "Job", tables: Iterable["Table"], output: "Output") -> Iterator["Table"]:
    """Yield a job's tables that have rows. If none has, fail before even a header is written."""
    from ...runtime import progress_bar

    any_rows, listed = bool(job.opening), []
    if job.opening:
        yield job.finish(job.opening)
    if len(job.keys):
        with progress_bar(len(job.keys), output.shows_progress) as advance:
            for table in filter(len, tables):
                if job.unit == "pair":
                    advance(len(table))
                else:
                    keys = table[job.unit]
                    listed.append(keys[[0, *(keys[1:] != keys[:-1]).nonzero()[0] + 1]])
                    advance(len(listed[-1]))
                any_rows = True
                yield table
    if not any_rows:
        raise ValueError(job.nothing_to_list)
    if job.unit != "pair" and sum(map(len, listed)) < len(job.keys):
        note_absent(job, listed)
