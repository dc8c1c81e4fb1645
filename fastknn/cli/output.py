"""Where results go: a file, a pipe or the terminal."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ..io.options import quoted
from .messages import say

if TYPE_CHECKING:
    import numpy as np

    from ..scoring.table import Table
    from .flags import JobOutput, Output
    from .jobs import Job

TABLE_ENDINGS = (".csv", ".parquet")
PLOT_ENDINGS = (".png", ".svg", ".pdf")
_LONG_SEARCH = 3_000_000
_NEXT_STEPS = {
    "user": 'Now try: fastknn recommend --rate "Up=9" --rate "Cars=3"',
    "item": 'Now try: fastknn similar --item "Up"',
}


class OutputClosedError(Exception):
    """Standard output takes no more: its reader has left, or its disk is full."""

    def __init__(self, cause: OSError) -> None:
        self.cause = cause


def check_target(
    path: Path | None, inputs: list[str | None], endings: Collection[str] = TABLE_ENDINGS
) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path is None:
        if sys.stdout is None and endings == TABLE_ENDINGS:
            raise ValueError("standard output is closed. Name a file with -o.")
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file that ends in {' or '.join(endings)}.")
    if path.suffix.lower() not in endings:
        raise ValueError(f"{path}: the name must end in {' or '.join(endings)}, which picks the format.")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}. Make it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"{path}: you are not allowed to write there. Choose another place.")
    files = ["/dev/stdin" if name == "-" else name for name in inputs]
    if path.exists() and any(name and os.path.exists(name) and path.samefile(name) for name in files):
        raise ValueError(f"{path} is also an input, and would be overwritten. Choose another name.")


def deliver(job: "Job", output: "Output") -> None:
    """Run a job, and send its rows on as they are finished."""
    if on_terminal(output):
        from .terminal import show_first_rows

        show_first_rows(_tracked(job, output), job.preview)
        if job.preview:
            say(_NEXT_STEPS[job.unit])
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

    layout = "{percentage:3.0f}%|{bar}| {n:,}/{total:,}{unit}, {elapsed} (a first run also compiles)"
    return tqdm(bar_format=layout, disable=not _shows_progress(output), leave=False, **options)


def search_progress(output: "JobOutput", n_ratings: int) -> bool:
    """Tell whether the neighbour search, which precedes a block of results, is long enough for its own bar."""
    return _shows_progress(output) and n_ratings >= _LONG_SEARCH and output.folder is None


def _shows_progress(output: "Output") -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() if output.progress is None else output.progress)


def _tracked(job: "Job", output: "Output") -> Iterator["Table"]:
    if job.newcomer is not None:
        yield job.finish(job.newcomer)
        if not len(job.keys):
            return
    listed = []
    with progress_bar(output, total=len(job.keys), unit=f" {job.unit}s") as bar:
        for table in job.tables(job.keys):
            if job.unit == "pair":
                bar.update(len(table))
            else:
                listed.append(_run_starts(table[job.unit]))
                bar.update(len(listed[-1]))
            yield table
    if job.why_absent and sum(map(len, listed)) < len(job.keys):
        found = {key for keys in listed for key in keys.tolist()}
        absent = [key for key in job.keys[job.unit].tolist() if key not in found]
        say(f"Note: no neighbour was found for {job.unit} {quoted(absent, 5)}. {job.why_absent}")


def _run_starts(keys: "np.ndarray") -> "np.ndarray":
    import numpy as np

    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
