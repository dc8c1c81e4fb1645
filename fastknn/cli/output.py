"""Where results go: a file, a pipe or the terminal."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from .messages import say

if TYPE_CHECKING:
    from ..scoring.table import Table
    from .flags import Output
    from .jobs import Job

TABLE_ENDINGS = (".csv", ".parquet")
PLOT_ENDINGS = (".png", ".svg", ".pdf")


class OutputClosedError(Exception):
    """Standard output takes no more: its reader has left, or its disk is full."""

    def __init__(self, cause: OSError) -> None:
        self.cause = cause


def check_target(
    path: Path | None, inputs: list[str | None], endings: Collection[str] = TABLE_ENDINGS
) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file that ends in {' or '.join(endings)}.")
    if path.suffix.lower() not in endings:
        raise ValueError(f"{path}: the name must end in {' or '.join(endings)}, which picks the format.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}. Make it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path}: you are not allowed to write there. Choose another place.")
    if path.exists() and any(name and os.path.exists(name) and path.samefile(name) for name in inputs):
        raise ValueError(f"{path} is also an input, and would be overwritten. Choose another name.")


def deliver(job: "Job", output: "Output") -> None:
    """Run a job, and send its rows on as they are finished."""
    if on_terminal(output):
        from .terminal import show_first_rows

        show_first_rows(_tracked(job, output), job.preview)
    else:
        write(_tracked(job, output), output.path)


def on_terminal(output: "Output") -> bool:
    return output.path is None and sys.stdout.isatty()


def write(tables: Iterable["Table"], path: Path | None) -> None:
    """Write tables to a file, in the format of its ending, or else as CSV to standard output."""
    from ..io.write import WRITERS, write_csv

    if path is None:
        try:
            write_csv(tables, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise OutputClosedError(error) from error
        return
    with new_file(path) as file:
        rows = WRITERS[path.suffix.lower()](tables, file)
    say(f"Wrote {rows:,} rows to {path}.")


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears whole or not at all, and name it in any error."""
    from ..io.write import whole_or_absent

    try:
        with whole_or_absent(path) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror or error}. Nothing was written.", str(path)) from error


def progress_bar(output: "Output", **options: Any) -> Any:
    """Return a bar on standard error, which leaves no trace."""
    from tqdm import tqdm

    shown = sys.stderr.isatty() if output.progress is None else output.progress
    return tqdm(disable=not shown, leave=False, file=sys.stderr, **options)


def _tracked(job: "Job", output: "Output") -> Iterator["Table"]:
    if job.newcomer is not None:
        yield job.finish(job.newcomer)
        if not len(job.keys):
            return
    with progress_bar(output, total=len(job.keys), unit=f" {job.unit}s") as bar:
        for table in job.tables(job.keys):
            if job.unit == "pair" or not len(table):
                bar.update(len(table))
            else:
                keys = table[job.unit]
                bar.update(1 + int((keys[1:] != keys[:-1]).sum()))
            yield table
