"""Finding the user or item that someone typed, by its label or its title."""

import re
from collections import defaultdict
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from ...ratings.column_names import plain
from ...ratings.tables.cells import clean
from ...spelling import quoted
from ..messages import say

_SUGGESTIONS = 5
# Past this many names, looking for near misses takes longer than retyping.
_MOST_SEARCHED = 300_000
# Catalogues write "Matrix, The (1999)".
_ARTICLE = re.compile(r"^(the|an?) |, (the|an?)(?= \(|:|$)", re.IGNORECASE)


class UnratedError(ValueError):
    """A title is in the catalogue, but nobody rated it."""


class Names:
    """The users or the items of some ratings.

    Parameters
    ----------
    labels : ndarray of shape (n,)
    counts : ndarray of shape (n,)
        How many ratings each one has. Suggestions put the better known first.
    noun : {"user", "item"}
    titles : dict, optional
        Titles, by label as text.
    others : ndarray, optional
        The labels of the other side, where a name turns up if the file was read the wrong way round.
    """

    def __init__(
        self,
        labels: np.ndarray,
        counts: np.ndarray,
        noun: str,
        titles: dict[str, str] | None = None,
        others: np.ndarray | None = None,
    ) -> None:
        self.labels, self.counts, self.noun, self.titles = labels, counts, noun, titles
        self.others = others

    def find_all(self, typed: list[str]) -> np.ndarray:
        """Return the distinct labels that some texts name, in their order."""
        return self.labels[list(dict.fromkeys(map(self.position, typed)))]

    def position(self, typed: str) -> int:
        """Return the place of the one label that a text names, or raise an error with suggestions."""
        # Under an ASCII locale, accented arguments arrive as undecoded bytes.
        typed = clean(typed.encode(errors="surrogateescape").decode(errors="replace"))
        keys = self._exactly(typed) or self._loosely(typed)
        rated = [key for key in keys if key in self._positions]
        if len(rated) > 1:
            choices = ", ".join(
                f"{self._shown(key)} is {key!r}" for key in rated[:_SUGGESTIONS] if self.titles
            )
            raise ValueError(
                f"{typed!r} could be several {self.noun}s: {choices or quoted(rated)}. Name one."
            )
        if rated:
            if typed != self._name(rated[0]):
                say(f"Took {typed!r} to mean {self._shown(rated[0])}.")
            return self._positions[rated[0]]
        if keys:
            raise UnratedError(f"nobody has rated {self._shown(keys[0])}")
        raise ValueError(f"there is no {self.noun} {typed!r}. {self._advice(typed)}")

    def as_known(self, labels: np.ndarray) -> np.ndarray:
        """Spell another file's labels as the ratings do, and its exact titles as labels. Unknown ones stay."""
        if labels.dtype == self.labels.dtype == np.int64:
            return labels
        keys = [self._only_key(str(label)) for label in labels.tolist()]
        if self.labels.dtype == object:
            return np.array(keys, object)
        numbers = [re.fullmatch(r"(-?[1-9]\d{0,18}|0)(\.0+)?", key) for key in keys]
        known = [int(number[1]) if number else key for number, key in zip(numbers, keys, strict=True)]
        whole = all(isinstance(label, int) and abs(label) < 2**63 for label in known)
        return np.array(known, np.int64 if whole else object)

    def places(self, labels: np.ndarray) -> np.ndarray:
        """Return the place of each of another file's labels or exact titles, or -1."""
        return np.array(
            [self._positions.get(str(label), -1) for label in self.as_known(labels).tolist()], np.int64
        )

    def title_column(self) -> np.ndarray:
        """Return the title of each label, or None, and a last None for the position -1 of an unknown one."""
        return np.array([(self.titles or {}).get(key) for key in self._positions] + [None], object)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {str(label): place for place, label in enumerate(self.labels.tolist())}

    @cached_property
    def _by_title(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key, title in (self.titles or {}).items():
            keys[title].append(key)
        return dict(keys)

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str]]:
        """Each name without case, accents, punctuation or article: whole, and up to its first bracket."""
        if self.labels.dtype != object and not self.titles:
            return {}
        names = {key: self._name(key) for key in [*self._positions, *(self.titles or ())][:_MOST_SEARCHED]}
        return {key: (_spelling(name), _spelling(name.partition(" (")[0])) for key, name in names.items()}

    def _name(self, key: str) -> str:
        return (self.titles or {}).get(key, key)

    def _shown(self, key: str) -> str:
        return repr(self._name(key))

    def _exactly(self, typed: str) -> list[str]:
        return [typed] if typed in self._positions else self._by_title.get(typed, [])

    def _only_key(self, text: str) -> str:
        keys = self._exactly(text)
        return keys[0] if len(keys) == 1 else text

    def _loosely(self, typed: str) -> list[str]:
        if typed in (self.titles or ()):
            return [typed]
        wanted = _spelling(typed)
        # Digits alone are an id, and -1 or 1.5 must not find 1 or 15.
        if not wanted or (wanted.isdecimal() and not typed.isdecimal()):
            return []
        whole = [key for key, forms in self._spellings.items() if forms[0] == wanted]
        short = whole or [key for key, forms in self._spellings.items() if forms[1] == wanted]
        # Catalogues put other names before the year: "Seven (a.k.a. Se7en) (1995)".
        name, bracket, year = typed.rpartition(" (")
        undated = _spelling(name)
        dated = (key for key, forms in self._spellings.items() if forms[1] == undated)
        return short or [key for key in dated if bracket and self._name(key).endswith(bracket + year)]

    def _near_misses(self, typed: str) -> list[str]:
        """Return the rated names that contain a text, nearly equal it, or nearly open with it."""
        wanted = _spelling(typed)
        rated = [key for key in self._spellings if key in self._positions]
        rated.sort(key=lambda key: -self.counts[self._positions[key]])
        found = [key for key in rated if len(wanted) > 2 and wanted in self._spellings[key][0]]
        names, openings = defaultdict(list), defaultdict(list)
        for key in rated:
            whole, short = self._spellings[key]
            names[whole if "(" in typed else short].append(key)
            openings[whole[: len(wanted) + 1]].append(key)
        for forms, likeness in (names, 0.8), (openings, 0.85), (names, 0.6):
            if likeness >= 0.8 or not found:
                found += [
                    key for form in get_close_matches(wanted, forms, 3, likeness) for key in forms[form]
                ]
        return list(dict.fromkeys(found))[:_SUGGESTIONS]

    def _advice(self, typed: str) -> str:
        if self.others is not None and not self.titles and typed in self.others.tolist():
            other = "an item" if self.noun == "user" else "a user"
            remedy = "pass --items-in-rows or --no-items-in-rows"
            return f"It was read as {other}. If the table is the wrong way round, {remedy}."
        if keys := self._near_misses(typed):
            return f"Did you mean {' or '.join(map(self._shown, keys))}?"
        if self.titles:
            return "No title comes close."
        first = ", ".join(self._shown(str(label)) for label in self.labels[:3].tolist())
        if self.noun == "item" and not self.titles and not typed.isdecimal():
            return f"The first are {first}. To name items by title, pass --titles."
        return f"The first are {first}. If they come from the wrong column, pass --{self.noun}-column."


def _spelling(name: str) -> str:
    return plain(_ARTICLE.sub("", name))
