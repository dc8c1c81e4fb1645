"""The ratings that a command works on."""

import math
import unicodedata
from dataclasses import dataclass

from ..io.cells import rough_number
from ..io.options import FileError, quoted
from ..io.ratings import load_ratings
from ..io.titles import read_titles
from ..scoring.compressed import column_lengths
from ..scoring.ratings import Ratings
from .example import USERS, example_ratings
from .flags import Input
from .messages import say
from .names import Names, UnratedError


@dataclass(frozen=True)
class Data:
    """Ratings, where they came from, and the names by which their users and items can be asked for."""

    source: Input
    ratings: Ratings
    users: Names
    items: Names

    def new_person(self, rates: list[str]) -> dict[int | str, float]:
        """Return the ratings in some texts like ``Up=9``, by item."""
        values = self.ratings.rows.values
        low, high = values.min(), values.max()
        person: dict[int | str, float] = {}
        unrated = []
        for rate in rates:
            # Where every rating is the same, naming the item says it all.
            name, value = (rate, float(low)) if low == high and "=" not in rate else _split_rate(rate)
            try:
                item = self.ratings.items.item(self.items.position(name))
            except UnratedError as error:
                unrated.append(str(error))
                continue
            if person.setdefault(item, value) != value:
                raise ValueError(
                    f"--rate gives {name!r} two ratings, {person[item]:g} and {value:g}. Keep one."
                )
            if not low <= value <= high:
                say(f"Note: {rate!r} is outside the range of the other ratings, {low:g} to {high:g}.")
        if not person:
            raise ValueError(f"{'; '.join(unrated)}. Rate an item that others have rated.")
        for reason in unrated:
            say(f"Note: {reason}, so it was ignored.")
        return person


def load(
    source: Input,
    titles: str | None = None,
    titles_encoding: str | None = None,
    *,
    example_users: int = USERS,
) -> Data:
    """Read the file or make the example, and say in one line what it holds."""
    if source.ratings is None:
        if source != Input():
            raise ValueError("options for reading a file were given, but no RATINGS file.")
        ratings, how = (
            example_ratings(example_users),
            "Using the built-in example (simulated)",
        )
    else:
        ratings, layout = load_ratings(source.ratings, source.read_options())
        how = f"Read {'standard input' if source.ratings == '-' else source.ratings} as {layout}"
    try:
        catalogue = None if titles is None else read_titles(titles, ratings.items, titles_encoding)
    except FileError as error:
        raise FileError(str(error).replace("encoding=", "--titles-encoding")) from error
    values, (n_users, n_items) = ratings.rows.values, ratings.shape
    say(
        f"{how}: {len(ratings):,} ratings from {values.min():g} to {values.max():g}, "
        f"{n_users:,} users (first {quoted([ratings.users.item(0)])}), "
        f"{n_items:,} items (first {quoted([ratings.items.item(0)])})."
    )
    counts = column_lengths(ratings.rows)
    users = Names(ratings.users, ratings.rows.lengths(), "user", others=ratings.items)
    return Data(source, ratings, users, Names(ratings.items, counts, "item", catalogue, ratings.users))


def _split_rate(rate: str) -> tuple[str, float]:
    name, _, text = rate.rpartition("=")
    value = rough_number(unicodedata.normalize("NFKC", text))
    if not name.strip() or not math.isfinite(value):
        raise ValueError(f'--rate needs an item, "=" and a number, such as "Up=9", not {rate!r}.')
    return name, value
