"""`recommend`, `predict` and `similar` as jobs: a fitted model turns any run of keys into tables."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...data.table import Table
from ...io import FileError, read_pairs
from ...ratings.feedback import usual_value
from ...ratings.labels import Lookup
from ...scoring.job import Job
from ...scoring.people import NEW_PERSON
from ...scoring.predictor import Predictor
from ...scoring.recommender import Recommender, with_estimates
from ...scoring.similar import SimilarRows
from ..flags import Listing, People
from ..inputs.data import Data
from ..inputs.filters import item_filters, with_filed_users
from ..inputs.names import Names
from ..messages import say
from ..outputs.large import fitted

# What a terminal shows when nobody in particular was asked for. The example's should fit one screen.
_ROWS_OF_EXAMPLE = 20


def recommend_job(
    data: Data,
    people: People,
    n: int,
    listing: Listing,
    options: dict[str, Any],
    scheduler: str | None = None,
) -> Job:
    only, never = item_filters(data, listing)
    users, person = _people(data, people, listing.basket)
    model = fitted(Recommender(**options), data.ratings, scheduler)
    choices = {"n": n, "candidates": only, "exclude": never, "include_seen": listing.include_seen}
    choices["because"] = model.by == "item" if listing.because is None else listing.because
    say(_reading(model.feedback_, model.neutral_))
    predictor, newcomer, values = None, None, data.ratings.rows.values
    # A neutral of 0 lets counts stand as they are, and they still are no ratings.
    kind = data.ratings.meaning().kind if model.neutral == 0 else model.feedback_
    if listing.predicted and kind != "counts" and usual_value(values) is None:
        predictor = Predictor(n_jobs=options.get("n_jobs")).fit(data.ratings)
    if person:
        newcomer = model.recommend_for(person, **choices)
        if predictor:
            newcomer = with_estimates(newcomer, predictor.predict_for(person, newcomer.item))
    return _for_people(data, model.recommend_job(users, predictor=predictor, **choices), newcomer)


def predict_job(data: Data, people: People, pairs: str | None, options: dict[str, Any]) -> Job:
    if pairs is not None:
        return _pairs_job(data, pairs, Predictor(**options))
    users, person = _people(data, people)
    model = Predictor(**options).fit(data.ratings)
    return _for_people(data, model.predict_missing_job(users), model.predict_for(person) if person else None)


def similar_job(data: Data, by: str, typed: list[str] | None, options: dict[str, Any]) -> Job:
    names = data.users if by == "user" else data.items
    asked = names.find_all(typed) if typed else None
    rows = SimilarRows(data.ratings, by=by, **options)
    if rows.meaning is not None:
        say(_reading(rows.meaning.kind, rows.meaning.neutral))
    job, why = rows.job(asked), f"They share too few ratings with any other {by} to have a neighbour."
    if rows.index.options.definition.ignores_level:
        why = "Pearson needs shared ratings that vary; --metric cosine does not."
    titles = _titles(data) if by == "item" else None
    return replace(job, titles=titles, preview=_preview(data, job.keys, names), why_absent=why)


def _reading(kind: str, neutral: float) -> str:
    """Say what the values were taken to mean."""
    if kind == "counts":
        return "The values are read as counts (--feedback): every event counts for its item."
    return (
        f"The values are read as {kind} (--feedback). "
        f"Ratings above {neutral:g} count for an item, and those below it against (--neutral)."
    )


def _people(data: Data, people: People, basket: list[str] | None = None) -> tuple[np.ndarray | None, dict]:
    """Return the known users who were asked for, or None for all, and any new person."""
    is_new = people.rates or basket
    labels = data.users.find_all(people.users or []) if people.users or is_new else None
    if is_new and labels is not None and NEW_PERSON in labels.tolist():
        flag = "--rate" if people.rates else "--basket"
        raise ValueError(f"the person of {flag} is called {NEW_PERSON!r} too. Ask for the two separately.")
    labels = with_filed_users(data, labels, people.users_file)
    return labels, data.new_person(people.rates or [], basket or []) if is_new else {}


def _for_people(data: Data, job: Job, newcomer: Table | None) -> Job:
    why = "They have rated every item, or all that were allowed."
    if len(data.ratings) == np.prod(data.ratings.shape):
        why = 'The table has no gaps. If a mark such as 0 means "not rated", name it with --na-values.'
    if newcomer is not None:
        job = replace(job, opening=newcomer, as_text=("user",))
    return replace(job, titles=_titles(data), preview=_preview(data, job.keys, data.users), why_absent=why)


def _pairs_job(data: Data, path: str, model: Predictor) -> Job:
    """Return the job for a file's pairs, in which unknown text may stand among integer labels."""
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
    job = model.fit(data.ratings).predict_job(*columns.values())
    keys, new_user, new_item = job.keys, job.keys.user_position < 0, job.keys.item_position < 0
    unknown = new_user | new_item
    if unknown.any():
        first = tuple(keys[int(unknown.argmax())].values())[:2]
        problem = f"{unknown.sum():,} of {len(keys):,} pairs have an unknown user or item, such as {first}."
        if unknown.all() and set(keys.user[:100].tolist()) <= set(data.ratings.items.tolist()):
            raise FileError(f"{path}: {problem} If items come first, head the columns item and user.")
        if new_user.all() and new_item.all():
            raise FileError(
                f"{path}: none of its users and items is in the ratings. Spell them as they are there."
            )
        say(f"Note: {problem}")
    return replace(job, titles=_titles(data), as_text=tuple(mixed))


def _titles(data: Data) -> tuple[Lookup, np.ndarray] | None:
    return None if data.items.titles is None else (data.ratings.item_lookup, data.items.title_column())


def _preview(data: Data, keys: Table, names: Names) -> int | None:
    return _ROWS_OF_EXAMPLE if data.source.ratings is None and len(keys) == len(names.labels) else None
