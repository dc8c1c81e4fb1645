"""What one cell or column name says: a number, a date, a missing rating, or the role of a column."""

import re
import unicodedata
from enum import Enum
from functools import lru_cache

# In lower case. The long dashes are what word processors make of "-".
MISSING_MARKS = frozenset(["", "-", "–", "—", "?", "na", "n/a", "nan", "null"])
# Names, made `plain`, of numbers that describe a user or an item.
DETAILS = frozenset(["year", "releaseyear", "age", "runtime", "zip", "zipcode", "phone"])

# Loose enough for any decimal mark and grouping; `cells.ratings_in` is the strict judge.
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

# For each role, names that settle it, and then names that only suggest it.
_ROLES = {
    "user": (
        "user uid customer reviewer rater critic member person viewer reader listener respondent participant "
        "visitor client student nutzer benutzer utilisateur usuario utente gebruiker",
        "name your email emailaddress id who account profile player session u nom nombre",
    ),
    "item": (
        "item iid movie film product book song track artist joke game anime show business restaurant recipe "
        "article video album asin isbn sku artikel produkt produit producto pelicula",
        "title i titel titre titulo",
    ),
    "rating": (
        "rating bookrating movierating userrating myrating yourrating stars bewertung calificacion",
        "score rate value overall grade vote weight count plays playcount clicks quantity preference "
        "r note nota",
    ),
}
_TIME = re.compile(
    r"\w*timestamp|\w*datetime|ts|t|datum|zeitstempel|fecha"
    r"|(start|end|completion|lastmodified|review|unixreview|rating|watched)?(time|date)"
    r"|date(rated|added|watched)|(created|updated|rated|submitted)(at|on)"
)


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


def plain(text: str) -> str:
    """Return only the letters and digits of a name, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def kind_of(text: str) -> Kind:
    if text.casefold() in MISSING_MARKS:
        return Kind.MISSING
    if _DATE.fullmatch(text):
        return Kind.DATE
    return Kind.NUMBER if _NUMBER.fullmatch(text) else Kind.TEXT


@lru_cache(maxsize=2**16)
def role_of(name: str) -> tuple[str, int] | None:
    """Return the role that a column's name suggests, and a rank that is lower for a surer name."""
    return _NAMES.get(plain(name))


def names_time(name: str) -> bool:
    return bool(_TIME.fullmatch(plain(name)))


def names_remarks(name: str) -> bool:
    return plain(name).removesuffix("s") in ("comment", "remark", "note", "review", "tag", "genre", "url")


def names_row_numbers(name: str) -> bool:
    """Tell whether this is how pandas or R would head the row numbers that they add to a table."""
    return plain(name) in ("", "unnamed0", "index", "indexlevel0", "row")


def _spellings() -> dict[str, tuple[str, int]]:
    names: dict[str, tuple[str, int]] = {}
    for role, tiers in _ROLES.items():
        for tier, words in enumerate(tiers):
            for word in words.split():
                # An id beats a name, which two films or people may share.
                forms = {
                    f"{word}id": 0,
                    f"id{word}": 0,
                    word: 1,
                    f"{word}s": 1,
                    f"{word}name": 2,
                    f"{word}title": 2,
                }
                if len(word) == 1 or role == "rating":
                    forms = {word: 1, f"{word}s": 1} if len(word) > 1 else {word: 1}
                for form, rank in forms.items():
                    names.setdefault(form, (role, SUGGESTIVE * tier + rank))
    return names


# Ranks from here on belong to names that only suggest their role.
SUGGESTIVE = 3
_NAMES: dict[str, tuple[str, int]] = _spellings()
