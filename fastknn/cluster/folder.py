"""A folder of Parquet parts that a job fills over any number of runs.

Beside the parts it holds two empty files, which readers of Parquet pass over: one whose name is the
job's fingerprint, and `_SUCCESS` once every part is there.

Two runs of one job may fill a folder at once. They need no lock, since they write the same parts.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..data.table import Table
from ..spelling import listed

FINISHED = "_SUCCESS"
_JOB = re.compile(r"_fastknn-[0-9a-f]{32}")
_PART = re.compile(r"part-\d{5,}\.parquet")
_DRAFT = re.compile(r"\.part-\d{5,}\.parquet\.[0-9a-f]{8}\.tmp")
# A file manager leaves this in any folder that someone looks at.
_HARMLESS = ".DS_Store"
_REMEDY = "Nothing was changed. Name a new or empty folder"


def check_folder(path: Path) -> list[str]:
    """Refuse a place that no job may write to, and return the names in it."""
    if not path.exists():
        if not path.parent.is_dir():
            raise ValueError(f"{path}: there is no folder {path.parent}. Make it first.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"{path}: you are not allowed to write there. Choose another place.")
        return []
    if not path.is_dir():
        raise ValueError(f"{path} is a file, not a folder. {_REMEDY}.")
    names = sorted(name for name in os.listdir(path) if name != _HARMLESS)
    claimed = any(map(_JOB.fullmatch, names))
    foreign = [name for name in names if not (claimed and _is_ours(name))]
    if foreign:
        raise ValueError(f"{path} holds files that fastknn did not write: {listed(foreign, 3)}. {_REMEDY}.")
    return names


def _is_ours(name: str) -> bool:
    return name == FINISHED or any(kind.fullmatch(name) for kind in (_JOB, _PART, _DRAFT))


class PartsFolder:
    """The output of one job. Making one changes nothing on disk.

    Attributes
    ----------
    missing : list of int
        The parts that are yet to be written.
    n_rows : int
        In the parts that are written.
    """

    def __init__(self, path: Path, job: str, n_parts: int) -> None:
        self.path, self.n_parts, self._marker = path, n_parts, path / f"_fastknn-{job}"
        self._check()
        rows = [_rows_in(self._part(number)) for number in range(n_parts)]
        self.missing = [number for number, count in enumerate(rows) if count is None]
        self.n_rows = sum(filter(None, rows))

    def _part(self, number: int) -> Path:
        # Of one width, so that the names sort in the order of the rows.
        return self.path / f"part-{number:0{max(5, len(str(self.n_parts)))}}.parquet"

    def _check(self) -> None:
        names, parts = check_folder(self.path), {self._part(number).name for number in range(self.n_parts)}
        if any(_JOB.fullmatch(name) and name != self._marker.name for name in names):
            raise ValueError(
                f"{self.path} was made from other input or options, or by another release. {_REMEDY}, or "
                "delete this one."
            )
        if extra := [name for name in names if _PART.fullmatch(name) and name not in parts]:
            raise ValueError(
                f"{self.path} holds parts that are not this job's: {listed(extra, 3)}. {_REMEDY}."
            )

    def write(self, number: int, table: Table) -> None:
        """Add a part, whole or not at all."""
        from ..io import write_parquet
        from ..runtime import whole_or_absent

        if not self._marker.exists():
            self._claim()
        part, was_finished = self._part(number), (self.path / FINISHED).exists()
        if _rows_in(part) is None:
            if was_finished:
                (self.path / FINISHED).unlink(missing_ok=True)
            try:
                with whole_or_absent(part) as file:
                    write_parquet([table], file)
            except OSError:
                # Another run may have finished meanwhile, and cleared this one's draft away.
                if _rows_in(part) is None:
                    raise
        self.n_rows += len(table)

    def distinct(self, column: str) -> Iterator[np.ndarray]:
        """Yield the distinct values of a column, a part at a time."""
        from pyarrow import OSFile
        from pyarrow.parquet import ParquetFile

        for number in range(self.n_parts):
            # Arrow's own kind of file, and no threads: one that lets go of a Python file at exit aborts the process.
            with OSFile(os.fsencode(self._part(number))) as file:
                values = ParquetFile(file, pre_buffer=False).read([column], use_threads=False)[column]
            yield values.unique().to_numpy(zero_copy_only=False)

    def _claim(self) -> None:
        self.path.mkdir(exist_ok=True)
        self._marker.touch()
        try:
            self._check()  # Another job may have claimed it meanwhile.
        except ValueError:
            self._marker.unlink(missing_ok=True)
            raise

    def finish(self) -> None:
        """Mark the folder as whole, and clear away what killed runs left."""
        for name in os.listdir(self.path):
            if _DRAFT.fullmatch(name):
                with suppress(OSError):
                    (self.path / name).unlink()
        if not (self.path / FINISHED).exists():
            (self.path / FINISHED).touch()


def _rows_in(part: Path) -> int | None:
    """Return how many rows a part has, or None if it is absent or was cut short."""
    import pyarrow.parquet

    try:
        with part.open("rb") as file:
            return pyarrow.parquet.read_metadata(file).num_rows
    except (FileNotFoundError, pyarrow.ArrowInvalid):
        return None
