"""One or more files that hold a single table between them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TypeVar

from ..ratings.options import ReadOptions
from ..spelling import quoted
from . import limits
from .errors import EmptyError, FileError, naming, note
from .formats.matrices import MATRICES
from .formats.source import FileBytes, open_source
from .grid import FileGrid
from .header import find_table
from .parts import joined_grids, with_keys

Content = TypeVar("Content")
_FORMATS = {
    "text": "delimited text",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
    "excel": "Excel",
} | MATRICES
# Only these logs know which rows of a folder's parts are still current.
_LOGS = ("_delta_log", ".hoodie")


class Files:
    """One or more files of one format. An error names the one that it is about, if there are several."""

    def __init__(self, paths: list[str | PathLike]) -> None:
        self.folders = _files_in(paths)
        self.sources = self._each(open_source, list(self.folders))
        (first, source), *_ = self.sources.items()
        self.format = source.format
        for name, other in self.sources.items():
            if other.format != self.format:
                raise FileError(
                    f"{first} is {_FORMATS[self.format]}, but {name} is {_FORMATS[other.format]}. "
                    "Give only files of one format."
                )

    def read(self, read: Callable[[FileBytes], Content]) -> dict[str, Content]:
        """Return what each file holds, and let go of its bytes."""
        return self._each(lambda name: read(self.sources.pop(name)), list(self.sources))

    def table(self, options: ReadOptions, least_width: int = 2) -> FileGrid:
        def find(name: str) -> FileGrid:
            grid, folders = self.sources.pop(name).grid(options), self.folders[name]
            if grid.names is not None:
                return find_table(with_keys(grid, folders), options, least_width)
            return with_keys(find_table(grid, options, least_width), folders)

        return joined_grids(self._each(find, list(self.sources)))

    def _each(self, read: Callable[[str], Content], names: list[str]) -> dict[str, Content]:
        found = {}
        with limits.together():
            if len(self.folders) == 1:
                return {name: read(name) for name in names}
            for name in names:
                with suppress(EmptyError), naming(name):
                    found[name] = read(name)
        if not found:
            raise EmptyError("no file holds any rows.")
        # Spark and Dask leave empty parts as a matter of course.
        empty = [name for name in names if name not in found and not name.endswith(".parquet")]
        if empty:
            note(f"Left out {quoted(empty, 3)}, with no rows.")
        return found


def _files_in(paths: list[str | PathLike]) -> dict[str, tuple[str, ...]]:
    """Return the name of each file, with the folders between it and the path that it was found under."""
    files: dict[Path, tuple[str, tuple[str, ...]]] = {}
    for path in paths:
        place = Path(path).expanduser()
        with naming(path if len(paths) > 1 else None):
            within = _parts_in(place) if path != "-" and place.is_dir() else None
        found = {str(Path(path, part)): part.parts[:-1] for part in within or ()} or {str(path): ()}
        for name, folders in found.items():
            # Its events would otherwise count twice.
            if (real := Path(name).expanduser().resolve()) in files:
                note(f"{name} was given more than once, and is read once.")
            files.setdefault(real, (name, folders))
    return dict(files.values())


def _parts_in(folder: Path) -> list[Path]:
    for above in folder.resolve().parents:
        _check_logs(above)
    if parts := [path.relative_to(folder) for path in _walk(folder, set())]:
        return parts
    raise FileError("it is a folder without files.")


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the files in and below a folder, through links too. Numbers in names count by value: 9 before 11."""
    _check_logs(folder)
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (_natural(path.name), path.name)):
        # Excel keeps a ~$ file beside a workbook that is open.
        if path.name.startswith((".", "_", "~$")):
            continue
        if path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)
        elif path.is_file() or not path.exists():  # A broken link must not pass unseen.
            yield path


def _natural(name: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name))]


def _check_logs(folder: Path) -> None:
    for log in _LOGS:
        if (folder / log).exists():
            raise FileError(
                f"its table has a {log}, so the parts may hold rows that were since changed or deleted. "
                "Export the table as plain Parquet."
            )
