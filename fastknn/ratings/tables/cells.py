"""What the text of one cell says: a number, a date, a missing value or something else."""

import re
import unicodedata
from enum import Enum
from typing import Any

import numpy as np

# In lower case. The long dashes are what word processors make of "-", and \N is how databases export a null.
MISSING_MARKS = frozenset(["", "-", "–", "—", "?", "na", "n/a", "nan", "null", "\\n"])

# Loose enough for any decimal mark and grouping; values.py is the strict judge.
_NUMBER = re.compile(
    r"[-+−]?(\d[\d.,]*(\s\d{3}[\d.,]*)*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?"
    rf"|\d\d?[ -]{_MONTH}[ -]\d+|{_MONTH} \d\d?, \d{{4}})"
    r"([ T,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# Seconds since 1970 from 1989 to 2039, or finer units of them; or digits like 20240131 and 20240131183000.
_TIMESTAMP = re.compile(r"([6-9]|1\d|2[01])\d{8}(\d{3}){0,3}|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")


class Kind(Enum):
    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    MISSING = "missing"


def clean(text: str) -> str:
    """Remove what a person cannot see: padding, no-break spaces, accents as characters of their own."""
    if text.isascii():
        return text.strip().strip("\0")
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def kind_of(text: str) -> Kind:
    if text.casefold() in MISSING_MARKS:
        return Kind.MISSING
    if _DATE.fullmatch(text):
        return Kind.DATE
    return Kind.NUMBER if _NUMBER.fullmatch(text) else Kind.TEXT


def is_timestamp(text: str) -> bool:
    """Tell whether a number, perhaps with a fraction or in groups of digits, could be a time of our age."""
    number = rough_number(text)
    return bool(_TIMESTAMP.fullmatch(f"{number:.0f}" if number == number else re.sub(r"\W", "", text)))


def rough_number(text: str) -> float:
    """Read a number well enough to judge a layout by it. Anything else is NaN."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return float("nan")


def exact_limit(dtype: Any) -> float:
    """Return the size up to which floats hold every whole number."""
    return 2.0 ** (np.finfo(dtype).nmant + 1)


def float_text(number: Any) -> str:
    """Spell a float as a label. One that may be a rounded id gets an exponent, as in a spreadsheet."""
    if abs(number) > exact_limit(type(number)):
        return np.format_float_scientific(number, trim="0")
    return "" if number != number else np.format_float_positional(number, trim="-")
