"""Whether a command may write where it was told to. Above all, no output may touch an input."""

import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

TABLE_ENDINGS = (".csv", ".parquet")
MODEL_ENDINGS = (".fastknn",)
PLOT_ENDINGS = (".png", ".svg", ".pdf")

Identity = tuple[int, int]


def expanded(name: str | Path) -> Path:
    """Return the path that a name stands for. A shell leaves the ~ in ``--titles=~/m.csv``."""
    return Path(os.path.expanduser(Path(name)))


def check_target(
    path: Path | None, inputs: list[str | None], endings: Collection[str] = TABLE_ENDINGS
) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path is None:
        if endings == TABLE_ENDINGS:
            _check_standard_output(inputs)
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file that ends in {' or '.join(endings)}.")
    if path.suffix.lower() not in endings:
        raise ValueError(f"{path}: the name must end in {' or '.join(endings)}, which picks the format.")
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise ValueError(
            f"{path}: there is no folder {(real if path.is_symlink() else path).parent}. Make it first."
        )
    check_apart(path, inputs)
    # A file is written beside its place and then renamed, unlike a pipe or a device.
    needed = [real, real.parent] if path.is_file() else [path] if path.exists() else [real.parent]
    if not all(os.access(place, os.W_OK) for place in needed):
        raise ValueError(f"{path}: you are not allowed to write there. Choose another place.")


def check_apart(path: Path, inputs: list[str | None]) -> None:
    """Refuse a file or folder that is an input, lies in one or holds one, by whatever names or links."""
    written = _within(path)
    around = {_identity(folder) for folder in Path(os.path.realpath(path)).parents} - {None}
    for name in filter(None, inputs):
        read = _read_from(name)
        if read & written:
            relation = "is also an input" if _identity(path) in read else f"holds the input {name}"
            raise ValueError(f"{path} {relation}, and would be overwritten. Choose another name.")
        if read & around:
            raise ValueError(
                f"{path} is inside the input folder {name}, and would be read as part of it. Choose another place."
            )


def check_plot(plot: Path | None, table: Path | None, inputs: list[str | None]) -> None:
    """Refuse a picture that could not be written, or that would replace the command's table."""
    check_target(plot, inputs, PLOT_ENDINGS)
    if plot is not None and (
        os.path.realpath(plot) == os.path.realpath(table) if table else _within(plot) & _behind(sys.stdout)
    ):
        raise ValueError(f"{plot} would get both the table and the picture. Choose another name.")


def _check_standard_output(inputs: list[str | None]) -> None:
    if sys.stdout is None:
        raise ValueError("standard output is closed. Name a file with -o.")
    for name in filter(None, inputs):
        if _behind(sys.stdout) and _behind(sys.stdout) & _read_from(name):
            raise ValueError(f"standard output goes into the input {name}. Send it to another file.")


def _read_from(name: str) -> set[Identity]:
    return _behind(sys.stdin) if name == "-" else _within(expanded(name))


def _behind(stream: object) -> set[Identity]:
    """Return the file that a shell has put behind a standard stream, if any."""
    with suppress(AttributeError, OSError, ValueError):
        found = os.fstat(stream.fileno())  # type: ignore[attr-defined]
        if stat.S_ISREG(found.st_mode):
            return {(found.st_dev, found.st_ino)}
    return set()


def _within(path: Path) -> set[Identity]:
    """Return a file, or a folder and all that can be reached through it."""
    seen: set[Identity] = set()
    waiting = [path]
    while waiting:
        place = waiting.pop()
        if (identity := _identity(place)) and identity not in seen:
            seen.add(identity)
            waiting += _entries(place)
    return seen


def _entries(place: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from place.iterdir()


def _identity(path: Path) -> Identity | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino
