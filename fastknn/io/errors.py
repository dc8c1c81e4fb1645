"""What the reader of files says back, and the advice that several of its messages share."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from ..ratings.errors import TableError, TableWarning
from ..spelling import option

# How libraries word a lack of memory when they raise something other than MemoryError.
_NO_MEMORY = re.compile(r"(?i)bad_alloc|out of memory|(cannot|unable to) allocate|launch worker thread")


class FileError(TableError):
    """A file cannot be read as it stands."""


class EmptyError(FileError):
    """A file has no rows, which is no fault in one of several, or in a list of things to leave out."""


class FileWarning(TableWarning):
    """Something in a file was left out, renamed or assumed."""


def note(message: str) -> None:
    """Tell the caller of a choice that the reader made."""
    warnings.warn(message, FileWarning, stacklevel=2)


def if_header() -> str:
    """Return the advice for a first row that may or may not name the columns."""
    return f"Pass {option('header', True)} or {option('header', False)}."


def if_lists() -> str:
    """Return the advice for lines that do not make a table."""
    return (
        f"If each line is a user and then their items, pass {option('layout', 'lists')}; "
        f"if it is only items, {option('layout', 'baskets')}."
    )


@contextmanager
def naming(path: str | PathLike | None, *, advise: bool = True) -> Iterator[None]:
    """Make any error about a table a `FileError`, with the file's name in front if there is one."""
    try:
        yield
    except TableError as error:
        kind = EmptyError if isinstance(error, EmptyError) else FileError
        problem = error.problem if path is None else f"{path}: {error.problem}"
        raise kind(problem, error.advice if advise else "") from error.__cause__


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Blame the file for whatever a library raises on it, unless the machine is at fault."""
    try:
        yield
    except (FileError, MemoryError, Warning):
        raise
    except Exception as error:
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        if isinstance(error, OSError) and error.errno:
            raise
        raise FileError(f"it is not {what}, or it is damaged or cut short ({error}).") from error
