"""Where results go: a file, a pipe or the terminal."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ...spelling import quoted
from ..messages import say

if TYPE_CHECKING:
    import numpy as np

    from ...data.table import Table
    from ...scoring.job import Job
    from ..flags import JobOutput, Output

_LONG_SEARCH, _LONG_READ_BYTES = 3_000_000, 50 * 2**20
_NEXT_STEPS = {
    "user": 'Now try: fastknn recommend --rate "Up=9" --rate "Cars=3"',
    "item": 'Now try: fastknn similar --item "Up"',
}


class OutputClosedError(Exception):
    """Standard output takes no more: its reader has left, or its disk is full."""

    def __init__(self, cause: OSError) -> None:
        self.cause = cause


@dataclass(frozen=True)
class Report:
    """A job, and what a command says around its rows."""

    job: "Job"
    why_absent: str = ""
    """What to say of keys that get no rows."""
    preview: int | None = None
    """How many rows a terminal should show, if fewer than usual."""

    @property
    def unit(self) -> str:
        """What a key is called."""
        return "pair" if self.job.shared_work else next(iter(self.job.keys.columns))

    @property
    def nothing_to_list(self) -> str:
        """The error of a command that gives no rows at all."""
        return f"there is nothing to list for any {self.unit} that was asked for. {self.why_absent}"


def deliver(report: Report, tables: Iterable["Table"], output: "JobOutput") -> None:
    """Send a job's rows on as they are finished."""
    if on_terminal(output):
        from .terminal import show_first_rows

        show_first_rows(_tracked(report, tables, output), report.preview)
        if report.preview:
            say(_NEXT_STEPS[report.unit])
    else:
        write(_tracked(report, tables, output), output.path, output.exact_labels)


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
    """Open a file that appears whole or not at all."""
    from ...runtime import whole_or_absent

    with writing(path), whole_or_absent(path) as file:
        yield file


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name a file in any error, which has left it as it was."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror or error}. Nothing was written.", str(path)) from error


def announce_reading(output: "JobOutput", paths: list[str] | None) -> None:
    """Break the silence before large files, whose readers cannot tell how far they are."""
    if (
        output.shows_progress
        and sum(map(os.path.getsize, filter(os.path.isfile, paths or []))) > _LONG_READ_BYTES
    ):
        say("Reading the ratings.")


def fit_progress(output: "JobOutput", n_ratings: int) -> bool:
    """Tell whether the phases before the first result are long enough to show their progress."""
    return output.shows_progress and n_ratings >= _LONG_SEARCH


def search_progress(output: "JobOutput", n_ratings: int) -> bool:
    """Likewise for a search that is part of the results. In a folder, each part would have a bar."""
    return fit_progress(output, n_ratings) and output.folder is None


def note_absent(report: Report, listed: Iterable["np.ndarray"]) -> None:
    """Name the users or items that got no rows, given runs of those that did."""
    found = {str(key) for keys in listed for key in keys.tolist()}
    if absent := [key for key in report.job.keys[report.unit].tolist() if str(key) not in found]:
        count = f"{len(absent):,} {report.unit}{'s' * (len(absent) > 1)}"
        say(f"Note: there is nothing to list for {count}: {quoted(absent, 5)}. {report.why_absent}")


def _tracked(report: Report, tables: Iterable["Table"], output: "Output") -> Iterator["Table"]:
    """Yield a job's tables that have rows. If none has, fail before even a header is written."""
    from ...runtime import progress_bar

    job = report.job
    any_rows, listed = bool(job.opening), []
    if job.opening:
        yield job.opening
    if len(job.keys):
        with progress_bar(len(job.keys), output.shows_progress, "Results") as advance:
            for table in filter(len, tables):
                if report.unit == "pair":
                    advance(len(table))
                else:
                    keys = table[report.unit]
                    listed.append(keys[[0, *(keys[1:] != keys[:-1]).nonzero()[0] + 1]])
                    advance(len(listed[-1]))
                any_rows = True
                yield table
    if not any_rows:
        raise ValueError(report.nothing_to_list)
    if report.unit != "pair" and sum(map(len, listed)) < len(job.keys):
        note_absent(report, listed)
