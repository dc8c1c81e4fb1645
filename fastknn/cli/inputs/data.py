"""The ratings that a command works on."""

import math
import unicodedata
from dataclasses import astuple, dataclass, replace

from ...data.compressed import column_lengths
from ...io import load_ratings, read_titles
from ...ratings.ratings import Ratings
from ...ratings.tables.cells import rough_number
from ...scoring.predictor import Predictor
from ...scoring.recommender import Recommender
from ...scoring.storage import loading
from ...spelling import quoted, spelled_by
from ..flags import Input, TitlesFile
from ..messages import as_flag, say
from .example import USERS, example_ratings
from .names import Names, UnratedError


@dataclass(frozen=True)
class Data:
    """Ratings, where they came from, and the names by which their users and items can be asked for."""

    source: Input
    ratings: Ratings
    users: Names
    items: Names
    feedback: str | None
    """What the values mean, if a flag or the model says."""
    model: Recommender | Predictor | None = None
    """The saved model that the ratings came from, if they did."""

    @property
    def is_example(self) -> bool:
        return self.source.ratings is None and self.model is None

    def new_person(self, rates: list[str], basket: list[str]) -> dict[int | str, float]:
        """Return the ratings in some texts like ``Up=9``, and those that a basket stands for, by item."""
        values = self.ratings.rows.values
        low, high = values.min(), values.max()
        person: dict[int | str, float] = {}
        unrated = []
        meaning = self.ratings.meaning(self.feedback)
        for place, rate in enumerate([*rates, *basket]):
            # Among counts, naming the item is one event.
            is_bare = place >= len(rates) or (meaning.kind == "counts" and "=" not in rate)
            name, value = (rate, meaning.in_basket(values)) if is_bare else _split_rate(rate)
            try:
                item = self.ratings.items.item(self.items.position(name))
            except UnratedError as error:
                unrated.append(str(error))
                continue
            if person.setdefault(item, value) != value:
                raise ValueError(
                    f"--rate gives {name!r} two ratings, {person[item]:g} and {value:g}. Keep one."
                )
            if not (is_bare or low <= value <= high):
                say(f"Note: {rate!r} is outside the range of the other ratings, {low:g} to {high:g}.")
        if not person:
            raise ValueError(f"{'; '.join(unrated)}. Rate an item that others have rated.")
        for reason in unrated:
            say(f"Note: {reason}, so it was ignored.")
        return person


def read(
    paths: list[str], source: Input, feedback: str | None = None, timed: bool = False
) -> tuple[Ratings, str]:
    """Return the ratings in some files, with their times if the job is `timed`, and how they were read."""
    options = source.read_options()
    if feedback == "counts" and options.negatives is None and options.values is None:
        options = replace(options, negatives="error")
    ratings, layout = load_ratings(paths, options)
    name = (
        "standard input" if paths == ["-"] else paths[0] + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
    )
    return ratings if timed else ratings.without_times(), f"Read {name} as {layout}"


def load(
    source: Input,
    catalog: TitlesFile | None = None,
    feedback: str | None = None,
    *,
    timed: bool = False,
    example_users: int = USERS,
) -> Data:
    """Read the files or make the example, and say in one line what they hold."""
    if source.ratings is None:
        if source != Input():
            raise ValueError("options for reading a file were given, but no RATINGS file.")
        ratings, how = example_ratings(example_users), "Using the built-in example (simulated)"
    else:
        ratings, how = read(source.ratings, source, feedback, timed)
    return _described(ratings, how, source, catalog, feedback)


def load_saved(path: str, source: Input, catalog: TitlesFile, n_jobs: int | None) -> Data:
    """Open a model's file, and say in one line what it holds."""
    model = loading.load(path, n_jobs=n_jobs)
    how = f"Read {path} as a {type(model).__name__.lower()}"
    return replace(
        _described(model.ratings_, how, source, catalog, getattr(model, "feedback_", None)), model=model
    )


def _described(
    ratings: Ratings, how: str, source: Input, catalog: TitlesFile | None, feedback: str | None
) -> Data:
    with spelled_by(lambda name, value: as_flag(f"titles_{name}", value)):
        path, encoding, quote = astuple(catalog or TitlesFile())
        catalogue = None if path is None else read_titles(path, ratings.items, encoding, quote)
    values, (n_users, n_items) = ratings.rows.values, ratings.shape
    say(
        f"{how}: {len(ratings):,} ratings from {values.min():g} to {values.max():g}, "
        f"{n_users:,} users (first {quoted([ratings.users.item(0)])}), "
        f"{n_items:,} items (first {quoted([ratings.items.item(0)])})."
    )
    counts = column_lengths(ratings.rows)
    users = Names(ratings.users, ratings.rows.lengths(), "user", others=ratings.items)
    return Data(
        source, ratings, users, Names(ratings.items, counts, "item", catalogue, ratings.users), feedback
    )


def _split_rate(rate: str) -> tuple[str, float]:
    name, _, text = rate.rpartition("=")
    value = rough_number(unicodedata.normalize("NFKC", text))
    if not name.strip() or not math.isfinite(value):
        raise ValueError(f'--rate needs an item, "=" and a number, such as "Up=9", not {rate!r}.')
    return name, value
