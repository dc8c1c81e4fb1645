"""The usual names of the columns that hold users, items and ratings, in files and frames alike."""

import re
import unicodedata
from functools import lru_cache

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
    r"|(event|order|invoice|purchase|transaction|visit|click|view|created|unix)(time|date|ts)"
    r"|date(rated|added|watched)|(created|updated|rated|submitted|ordered|purchased|occurred|viewed|played)(at|on)"
)


def plain(text: str) -> str:
    """Return only the letters and digits of a name, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


@lru_cache(maxsize=2**16)
def role_of(name: str) -> tuple[str, int] | None:
    """Return the role that a column's name suggests, and a rank that is lower for a surer name."""
    return _NAMES.get(plain(name))


def names_time(name: str) -> bool:
    return bool(_TIME.fullmatch(plain(name)))


def time_columns(names: list) -> list:
    """Return the names that may say when a row happened. A timestamp is preferred to a date."""
    found = [name for name in names if names_time(str(name))]
    return [name for name in found if re.search("stamp|unix", plain(str(name)))] or found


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
