"""The usual names of columns, in files and frames alike. Letter case, accents and punctuation do not count."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

# For each role: names that settle it, names that only suggest it, and words that suggest it only as in "place_id".
_USERS = (
    "user uid customer reviewer rater critic member person viewer reader listener respondent participant "
    "visitor client student nutzer benutzer utilisateur usuario utente gebruiker",
    "name your email emailaddress id who account profile player session u nom nombre",
    "buyer shopper household subscriber guest cust usr",
)
_ITEMS = (
    "item iid movie film product book song track artist joke game anime show business restaurant recipe "
    "article video album asin isbn sku artikel produkt produit producto pelicula",
    "title i titel titre titulo wine beer sid parentasin itemdescription",
    "stock place venue location hotel course app page post news content listing episode podcast prod",
)
_RATINGS = (
    "rating bookrating movierating userrating myrating yourrating starrating stars overall bewertung calificacion",
    "score myscore rate value grade vote weight count plays playcount listencount click quantity qty preference "
    "hours playtime r note nota",
)
_CODES = ("code", "no", "nr", "num", "number", "key", "idx")
# Numbers that describe a user or an item.
DETAILS = ("year", "releaseyear", "age", "runtime", "zip", "zipcode", "phone")
# What else a column may be known to hold.
_TOPICS = {
    "time": r".*(timestamp|datetime)|ts|t|tdat|datum|zeitstempel|fecha"
    r"|(start|end|completion|lastmodified|review|unixreview|rating|watched)?(time|date)"
    r"|(event|order|invoice|purchase|transaction|visit|click|view|created|unix)(time|date|ts)"
    r"|date(rated|added|watched)|(created|updated|rated|submitted|ordered|purchased|occurred|viewed|played)(at|on)",
    "row_numbers": r"|unnamed0|index|indexlevel0|level0|row",  # As pandas and R head them.
    "remarks": r"(comment|remark|note|review|tag|genre|url)s?",
    "events": r"(event|action|behaviou?r|interaction|activity)(type|name|kind)?s?",
    "details": "|".join(DETAILS),
    "id": r".*(?<!pa)id",
    "money": r".*(price|cost|amount|total|revenue|preis|prix|precio).*",
    "code": rf".*({'|'.join(_CODES)}|order|invoice|transaction)",
}
_TOPIC = re.compile("|".join(f"(?P<{topic}>{pattern})" for topic, pattern in _TOPICS.items()))
# Ranks from here on belong to names that only suggest their role.
SUGGESTIVE = 3


class Role(NamedTuple):
    """What a name says of its column: "user", "item" or "rating". A lower rank is surer."""

    name: str
    rank: int


@lru_cache(maxsize=2**16)
def plain(text: str) -> str:
    """Return only the letters and digits of a name, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def role_of(name: str) -> Role | None:
    return _ROLES.get(plain(name))


def named_roles(names: Iterable[Any]) -> dict[str, list]:
    """Return, for each role that some names suggest, the surest of them."""
    found: dict[str, dict[int, list]] = {}
    for name in names:
        if isinstance(name, str) and (role := role_of(name)):
            found.setdefault(role.name, {}).setdefault(role.rank, []).append(name)
    return {role: by_rank[min(by_rank)] for role, by_rank in found.items()}


@lru_cache(maxsize=2**16)
def topic_of(name: str) -> str | None:
    """Return which of the `_TOPICS` a name speaks of, if any. That is apart from its role: "user id" is an "id"."""
    found = _TOPIC.fullmatch(plain(name))
    return found.lastgroup if found else "id" if re.match(r"(?i:id)[\W_A-Z]", name) else None


def names_predictions(name: str) -> bool:
    return bool(re.fullmatch(r".*pred.*|est|estimate.*|(y|r|rating)hat", plain(name)))


def _spellings() -> dict[str, Role]:
    roles: dict[str, Role] = {}
    for role, tiers in {"user": _USERS, "item": _ITEMS, "rating": _RATINGS}.items():
        for tier, words in enumerate(tiers):
            for word in words.split():
                for name, rank in _forms(word, role, tier).items():
                    roles.setdefault(name, Role(role, rank))
    return roles


def _forms(word: str, role: str, tier: int) -> dict[str, int]:
    """Return the names that are made of a word, with their ranks. An id beats a name, which two may share."""
    surest = SUGGESTIVE * min(tier, 1)
    if len(word) == 1:
        return {word: surest + 1}
    alone = dict.fromkeys([word, f"{word}s"], surest + 1)
    if role == "rating":
        return alone
    ids = dict.fromkeys([f"{word}id", f"id{word}"], surest) | {word + code: SUGGESTIVE + 1 for code in _CODES}
    return ids if tier == 2 else ids | alone | dict.fromkeys([f"{word}name", f"{word}title"], surest + 2)


_ROLES = _spellings()
