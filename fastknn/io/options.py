"""What a caller may say about a file, and what a reader says back."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

_CHOICES = {
    "layout": (None, "long", "wide"),
    "duplicates": ("error", "last", "mean"),
    "decimal": (None, ".", ","),
}


class FileError(ValueError):
    """A file cannot be read as it stands."""


class FileWarning(UserWarning):
    """Something in a file was left out, renamed or guessed."""


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_ratings`."""

    layout: str | None = None
    items_in_rows: bool | None = None
    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    header: bool | None = None
    na_values: Any = None
    duplicates: str = "error"
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = " or ".join(f'"{choice}"' for choice in choices if choice)
                raise ValueError(f"{name} must be {allowed}, not {getattr(self, name)!r}.")
        if self.layout == "long" and self.items_in_rows:
            raise ValueError('items_in_rows=True describes a wide table. Leave it out, or layout="long".')
        if self.na_values is not None:
            many = isinstance(self.na_values, Iterable) and not isinstance(self.na_values, str)
            marks = self.na_values if many else [self.na_values]
            object.__setattr__(self, "na_values", tuple(str(mark).strip() for mark in marks))

    @property
    def columns(self) -> dict[str, str | int]:
        """The columns that the caller chose, by role."""
        chosen = {"user": self.user, "item": self.item, "rating": self.rating}
        return {role: column for role, column in chosen.items() if column is not None}


def note(message: str) -> None:
    """Tell the caller of a choice that the reader made."""
    warnings.warn(message, FileWarning, stacklevel=2)


def quoted(texts: Iterable[Any], most: int = 8) -> str:
    """Return some cells or names for a message: shortened, and with control codes spelled out."""
    texts = list(texts)
    shown = [
        repr(text[:57] + "..." if isinstance(text, str) and len(text) > 60 else text) for text in texts[:most]
    ]
    return ", ".join(shown) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


@contextmanager
def naming(path: str | PathLike) -> Iterator[None]:
    """Put the file's name in front of any `FileError`."""
    try:
        yield
    except FileError as error:
        raise FileError(f"{path}: {error}") from error.__cause__
