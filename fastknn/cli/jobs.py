"""`recommend`, `predict` and `similar` as jobs: a fitted model turns any run of keys into tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..io.options import FileError
from ..io.pairs import read_pairs
from ..scoring.labels import Lookup
from ..scoring.model import NEW_PERSON
from ..scoring.predictor import Predictor
from ..scoring.recommender import Recommender
from ..scoring.similar import SimilarRows
from ..scoring.table import Table
from .data import Data
from .messages import say
from .names import Names

# What a terminal shows when nobody in particular was asked for. The example's should fit one screen.
_ROWS_OF_EXAMPLE = 20


@dataclass(frozen=True)
class Titles:
    """Puts a column of titles after each column of items."""

    lookup: Lookup
    titles: np.ndarray
    columns: dict[str, str]

    def added_to(self, table: Table) -> Table:
        columns = {}
        for name, column in table.columns.items():
            columns[name] = column
            if name in self.columns:
                # An unknown item, at position -1, finds the None at the end.
                columns[self.columns[name]] = self.titles[self.lookup.find(column)]
        return Table(columns)


@dataclass(frozen=True)
class Job:
    """The work of one command. It pickles, and runs of its keys can be scored apart and joined in order.

    Attributes
    ----------
    keys : Table
        What to work through: a column of users or of items, or both for pairs.
    score : callable
        Turns a run of keys into one or more tables.
    newcomer : Table or None
        A new person's rows, which are already computed. They come before those of the keys.
    titles : Titles or None
    as_text : tuple of str
        Columns that mix integer labels with text, and so are written as text.
    preview : int or None
        How many rows a terminal should show, if fewer than usual.
    why_absent : str or None
        What to say of keys that get no rows, if that needs explaining.
    """

    keys: Table
    score: Callable[[Table], Iterable[Table]]
    newcomer: Table | None = None
    titles: Titles | None = None
    as_text: tuple[str, ...] = ()
    preview: int | None = None
    why_absent: str | None = None

    @property
    def unit(self) -> str:
        """What a key is called."""
        return "pair" if len(self.keys.columns) > 1 else next(iter(self.keys.columns))

    def tables(self, keys: Table) -> Iterator[Table]:
        """Return the finished rows for a run of keys."""
        return map(self.finish, self.score(keys))

    def finish(self, table: Table) -> Table:
        """Return a model's table with the columns that are written."""
        table = table if self.titles is None else self.titles.added_to(table)
        return Table(table.columns | {name: table[name].astype(str) for name in self.as_text})


def recommend_job(
    data: Data,
    users: list[str] | None,
    rates: list[str] | None,
    options: dict[str, Any],
    n: int,
    candidates: list[str] | None,
    exclude: list[str] | None,
    predicted: bool,
) -> Job:
    filters = {"candidates": candidates, "exclude": exclude}
    lists: dict[str, Any] = {name: data.items.find_all(typed) for name, typed in filters.items() if typed}
    keys, person = _people(data, users, rates)
    model = Recommender(**options).fit(data.ratings)
    say(f"Ratings above {model.neutral_:g} count for an item, and those below it against (--neutral).")
    predictor = None
    if predicted and np.ptp(data.ratings.rows.values) > 0:
        predictor = Predictor(n_jobs=options.get("n_jobs")).fit(data.ratings)
    newcomer = None
    if person:
        newcomer = model.recommend_for(person, n=n, **lists)
        if predictor:
            newcomer = _with_estimates(newcomer, predictor.predict_for(person, newcomer.item))
    return _people_job(data, keys, partial(_recommend, model, predictor, {"n": n, **lists}), newcomer)


def predict_job(
    data: Data, users: list[str] | None, rates: list[str] | None, pairs: str | None, options: dict[str, Any]
) -> Job:
    if pairs is not None:
        keys, as_text = _pairs(data, pairs)
        score = partial(_predict_pairs, Predictor(**options).fit(data.ratings))
        return Job(keys, score, titles=_titles(data, item="title"), as_text=as_text)
    keys, person = _people(data, users, rates)
    model = Predictor(**options).fit(data.ratings)
    return _people_job(
        data, keys, partial(_predict_gaps, model), model.predict_for(person) if person else None
    )


def similar_job(data: Data, by: str, typed: list[str] | None, options: dict[str, Any]) -> Job:
    names = data.users if by == "user" else data.items
    keys = Table({by: names.find_all(typed) if typed else names.labels})
    titles = _titles(data, item="title", neighbor="neighbor_title") if by == "item" else None
    score = partial(_similar, SimilarRows(data.ratings, by=by, **options))
    why = "They share too few ratings with any other."
    if options.get("metric") in ("pearson", "correlation"):
        why = "Pearson needs shared ratings that vary; --metric cosine does not."
    return Job(keys, score, titles=titles, preview=_preview(data, keys, names), why_absent=why)


def _recommend(model: Recommender, predictor: Predictor | None, lists: dict, keys: Table) -> Iterator[Table]:
    for table in model.recommend_blocks(keys.user, **lists):
        yield _with_estimates(table, predictor.predict(table.user, table.item)) if predictor else table


def _with_estimates(table: Table, estimates: Table) -> Table:
    columns = dict(table.columns)
    n_neighbors = columns.pop("n_neighbors")
    return Table(columns, predicted_rating=estimates.rating, n_neighbors=n_neighbors)


def _predict_pairs(model: Predictor, keys: Table) -> Iterator[Table]:
    return model.predict_blocks(keys.user, keys.item)


def _predict_gaps(model: Predictor, keys: Table) -> Iterator[Table]:
    return model.predict_missing_blocks(keys.user)


def _similar(rows: SimilarRows, keys: Table) -> Iterator[Table]:
    return rows.blocks(keys[rows.by])


def _people(data: Data, users: list[str] | None, rates: list[str] | None) -> tuple[Table, dict]:
    """Return the known users who were asked for, which is all unless someone was, and any new person."""
    labels = data.users.find_all(users or []) if users or rates else data.ratings.users
    if rates and NEW_PERSON in labels.tolist():
        raise ValueError(f"the person of --rate is called {NEW_PERSON!r} too. Ask for the two separately.")
    return Table(user=labels), data.new_person(rates) if rates else {}


def _people_job(data: Data, keys: Table, score: Callable, newcomer: Table | None) -> Job:
    as_text = () if newcomer is None else ("user",)
    return Job(keys, score, newcomer, _titles(data, item="title"), as_text, _preview(data, keys, data.users))


def _pairs(data: Data, path: str) -> tuple[Table, tuple[str, ...]]:
    """Return a file's pairs, and the columns in which unknown text stands among integer labels."""
    columns, mixed = {}, []
    for names, cells in zip(
        (data.users, data.items), read_pairs(path, data.source.read_options()), strict=True
    ):
        labels = names.as_known(cells.distinct)
        if labels.dtype != names.labels.dtype:
            if not any(isinstance(label, int) for label in labels):
                raise FileError(
                    f"{path}: its {names.noun}s are text, such as {labels[0]!r}, but those of the ratings "
                    f"are integers, such as {names.labels[0]}."
                )
            mixed.append(names.noun)
        columns[names.noun] = labels[cells.codes]
    keys = Table(columns)
    unknown = (data.ratings.user_lookup.find(keys.user) < 0) | (data.ratings.item_lookup.find(keys.item) < 0)
    if unknown.any():
        first = tuple(keys[int(unknown.argmax())].values())
        problem = f"{unknown.sum():,} of {len(keys):,} pairs have an unknown user or item, such as {first}."
        if unknown.all() and set(keys.user[:100].tolist()) <= set(data.ratings.items.tolist()):
            raise FileError(f"{path}: {problem} If items come first, head the columns item and user.")
        say(f"Note: {problem}")
    return keys, tuple(mixed)


def _titles(data: Data, **columns: str) -> Titles | None:
    if data.items.titles is None:
        return None
    return Titles(data.ratings.item_lookup, np.append(data.items.title_column(), np.array([None])), columns)


def _preview(data: Data, keys: Table, names: Names) -> int | None:
    return _ROWS_OF_EXAMPLE if data.source.ratings is None and len(keys) == len(names.labels) else None
