"""What a caller may say about a table. The command line loads this for its help, so it imports nothing heavy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from ..spelling import option

Layout = Literal["long", "wide", "lists", "baskets"]
Duplicates = Literal["error", "last", "mean", "sum", "count", "max"]
Negatives = Literal["error", "drop", "keep"]
DecimalMark = Literal[".", ","]
Quote = Literal["double", "single", "backslash", "none"]

_CHOICES = {
    "layout": Layout,
    "duplicates": Duplicates,
    "negatives": Negatives,
    "decimal": DecimalMark,
    "quote": Quote,
}
_QUOTE_NAMES = {'"': "double", "'": "single", "\\": "backslash", '\\"': "backslash", "": "none"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read_ratings`, which describes them. None leaves a choice to the reader."""

    layout: Layout | None = None
    items_in_rows: bool | None = None
    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    header: bool | None = None
    na_values: str | float | Iterable[str | float] | None = None
    duplicates: Duplicates = "error"
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    quote: Quote | None = None
    values: Mapping[str, float] | Mapping[int, float] | None = None
    negatives: Negatives | None = None
    time: str | int | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        vars(self).update(quote=_QUOTE_NAMES.get(str(self.quote), self.quote))
        if isinstance(self.na_values, Iterable) and not isinstance(self.na_values, str):
            vars(self).update(na_values=tuple(self.na_values))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (getattr(ReadOptions, name), *get_args(choices)):
                allowed = " or ".join(f'"{choice}"' for choice in get_args(choices))
                raise ValueError(f"{name} must be {allowed}, not {getattr(self, name)!r}.")
        if self.items_in_rows and self.layout not in (None, "wide"):
            raise ValueError(f"{option('items_in_rows', True)} is for wide tables only. Leave it out.")
        if self.columns and self.layout in ("lists", "baskets"):
            raise ValueError(f"{option('layout', self.layout)} has no columns to choose. Leave them out.")
        if self.is_log and (self.items_in_rows or self.layout not in (None, "long")):
            raise ValueError(
                f"{option('values')} and {option('time')} are for a table with a row for each event. "
                f"Leave them out, or pass {option('layout', 'long')}."
            )
        if self.values is not None and self.rating == "none":
            raise ValueError(
                f"{option('values')} needs a column of events. Leave out {option('rating', 'none')}."
            )

    @property
    def marks(self) -> frozenset[str]:
        """The caller's marks for a missing value, as text in lower case."""
        given = self.na_values if isinstance(self.na_values, tuple) else [self.na_values]
        return frozenset(str(mark).strip().casefold() for mark in given if mark is not None)

    @property
    def columns(self) -> dict[str, str | int]:
        """The columns that the caller chose, by role."""
        chosen = {"user": self.user, "item": self.item, "rating": self.rating}
        return {role: column for role, column in chosen.items() if column is not None}

    @property
    def is_log(self) -> bool:
        """Whether the caller has described events or their times."""
        return self.values is not None or self.time not in (None, "none")

    @property
    def adds_up(self) -> bool:
        """Whether the values are counts, by what becomes of repeats."""
        return self.duplicates in ("sum", "count")

    @property
    def implied_layout(self) -> str | None:
        """The layout that the caller named, or that only makes sense with the other options."""
        if self.layout or self.items_in_rows:
            return self.layout or "wide"
        return "long" if self.item is not None or self.rating is not None or self.is_log else None
