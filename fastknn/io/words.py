"""What one cell or column name says: a number, a date, a missing rating or a remark."""

import re
import unicodedata
from enum import Enum

from ..ratings.column_names import plain

# In lower case. The long dashes are what word processors make of "-".
MISSING_MARKS = frozenset(["", "-", "–", "—", "?", "na", "n/a", "nan", "null"])
# Names, made `plain`, of numbers that describe a user or an item.
DETAILS = frozenset(["year", "releaseyear", "age", "runtime", "zip", "zipcode", "phone"])
# A spreadsheet runs a cell that opens like this, unless it is just a signed number. Text that already has
# apostrophes before such an opening gets one more, so that a reader can always take one off.
FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r])"
SIGNED_NUMBER = r"^'*[+\-]\d+(\.\d+)?$"

# Loose enough for any decimal mark and grouping; `ratings_in` is the strict judge.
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

_REMARKS = re.compile(r"(comment|remark|note|review|tag|genre|url|event|eventtype|eventname|action)s?")
_EVENTS = re.compile(r"(event|action|behaviou?r|interaction|activity)(type|name|kind)?s?")


class Kind(Enum):
    MISSING = "missing"
    NUMBER = "number"
    DATE = "date"
    TEXT = "text"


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


def rough_number(text: str) -> float:
    """Read a number well enough to judge a layout by it. Anything else is NaN."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return float("nan")


def names_remarks(name: str) -> bool:
    return bool(_REMARKS.fullmatch(plain(name)))


def names_events(name: str) -> bool:
    return bool(_EVENTS.fullmatch(plain(name)))


def names_id(name: str) -> bool:
    return plain(name).endswith("id") or bool(re.match(r"(?i:id)[\W_A-Z]", name))


def names_row_numbers(name: str) -> bool:
    """Tell whether this is how pandas or R would head the row numbers that they add to a table."""
    return plain(name) in ("", "unnamed0", "index", "indexlevel0", "row")
