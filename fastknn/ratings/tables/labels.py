"""Whole columns as the labels of users and items: which rows have none, and which labels look wrong."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ...spelling import quoted
from ..errors import TableError
from .cells import MISSING_MARKS, Kind, kind_of
from .grid import Encoded, Grid

AnyGrid = TypeVar("AnyGrid", bound=Grid)

# Names that people type are few. Beyond this many, labels are ids.
_MOST_COMPARED = 10_000
_ID = re.compile(r"[\w.-]*\d[\w.-]*")
_ROUNDED_ID = re.compile(r"^-?\d([.,]\d+)?[eE]\+\d\d$", re.MULTILINE)
_NULLS = MISSING_MARKS | {"none", "<na>", "#n/a"}


def unlabelled(grid: Grid, labels: Encoded) -> np.ndarray:
    """Return a mask of the rows without a label.

    NA may be someone's name, so the usual marks for a missing value count only among ids. The caller's own marks
    count unless they are numbers, since 0 for "not rated" says nothing about user 0.
    """
    distinct, codes = labels
    gaps = []
    if distinct.dtype == object and len(distinct):
        marks = {"", "\\n", *(mark for mark in grid.marks if kind_of(mark) is not Kind.NUMBER)}
        others = [
            text for text in distinct[:: len(distinct) // 100 + 1] if text.casefold() not in _NULLS | marks
        ]
        if sum(map(bool, map(_ID.fullmatch, others))) > 0.9 * len(others):
            marks |= _NULLS
        forms = (str.lower, str.upper, str.title, str.capitalize)
        texts = distinct.tolist()
        found = {"NaN", *(form(mark) for mark in marks for form in forms)}.intersection(texts)
        gaps = [texts.index(text) for text in found if text.casefold() in marks]
    return np.isin(codes, [-1, *gaps]) if gaps else codes < 0


def without_unlabelled(grid: AnyGrid, lacking: np.ndarray, what: str, advice: str | None) -> AnyGrid:
    """Leave out the rows of a mask. If they are most rows, refuse with the `advice`, unless that is None."""
    count, first = int(lacking.sum()), int(lacking.argmax())
    unit = "line" if grid.place(first).startswith("line") else "row"
    if count == len(grid) or (advice is not None and 2 * count > len(grid)):
        problem = f"the {what} is blank, as in {count:,} of {len(grid):,} {unit}s. Fill them in."
        raise grid.refuse(first, problem, (advice or "") * (count < len(grid)))
    grid.note(
        f"Left out {count:,} {unit}{'s' * (count > 1)} with no {what}; the first is {grid.place(first)}."
    )
    return grid.where(~lacking)


def check_spelling(labels: np.ndarray, noun: str, note: Callable[[str], None]) -> None:
    """Refuse ids that were rounded, and report labels that are probably one name typed in two ways."""
    if labels.dtype != object:
        return
    # As one text, since a loop over the labels would take longer than reading them.
    text = "\n".join(labels.tolist())
    if "+" in text and (rounded := _ROUNDED_ID.search(text)):
        raise TableError(
            f"the {noun} {rounded[0]!r} is an id that was rounded, by a spreadsheet or as a float, so different "
            f"{noun}s may share it. Export the ids as text or as integers."
        )
    some = list(dict.fromkeys(labels[:_MOST_COMPARED]))
    text = unicodedata.normalize("NFKD", "\1".join(some) + "\1").lower()
    keys = re.sub("  +", " ", text).replace(".0\1", "\1").replace(".\1", "\1").split("\1")[:-1]
    if len(set(keys)) < len(keys) == len(some):
        firsts = dict(zip(keys[::-1], some[::-1], strict=True))
        pair = next(
            [firsts[key], label] for key, label in zip(keys, some, strict=True) if firsts[key] != label
        )
        # Merging them is not ours to do.
        note(f"These {noun}s are spelled differently, so they count as two: {quoted(pair)}.")
