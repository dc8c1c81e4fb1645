"""`recommend`, `predict` and `similar` as jobs: a fitted model turns any run of keys into tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...data.table import Table
from ...io import FileError, read_pairs
from ...ratings.feedback import usual_value
from ...runtime import spans, tuning
from ...scoring.job import Job
from ...scoring.lists import Lists
from ...scoring.people import NEW_PERSON
from ...scoring.predictor import Predictor
from ...scoring.recommender import Recommender
from ...scoring.similar import SimilarRows
from ...scoring.similar_table import MOST_KEPT
from ..flags import Listing, People
from ..inputs.data import Data
from ..inputs.filters import check_same_type, item_filters, with_filed_users
from ..inputs.names import Names
from ..messages import say
from ..outputs.delivery import Report
from .columns import add_predicted, add_titles, beside_scores
from .fitting import predictor_for, recommender_for, say_reading

# What a terminal shows when nobody in particular was asked for. The example's should fit one screen.
_ROWS_OF_EXAMPLE = 20


def recommend_job(
    data: Data,
    people: People,
    n: int,
    listing: Listing,
    options: dict[str, Any],
    scheduler: str | None = None,
) -> Report:
    only, never = item_filters(data, listing)
    users, person = _people(data, people, listing.basket)
    model = recommender_for(data, options, scheduler)
    choices = {"n": n, "candidates": only, "exclude": never, "include_seen": listing.include_seen}
    choices["because"] = model.by == "item" if listing.because is None else listing.because
    predictor, newcomer, values = None, None, data.ratings.rows.values
    # A neutral of 0 lets counts stand as they are, and they still are no ratings.
    kind = data.ratings.meaning().kind if model.neutral == 0 else model.feedback_
    if listing.predicted and kind != "counts" and usual_value(values) is None:
        if options.get("progress"):
            say("Preparing the predicted ratings (--no-predicted).")
        predictor = Predictor(n_jobs=options.get("n_jobs")).fit(data.ratings)
    job = model.recommend_blocks(users, **choices).job
    if predictor:
        job = job.then(partial(add_predicted, predictor))
    if person:
        newcomer = model.recommend_for(person, **choices)
        if predictor:
            newcomer = beside_scores(newcomer, predictor.predict_for(person, newcomer.item).rating)
    return _for_people(data, job, newcomer)


def predict_job(data: Data, people: People, pairs: str | None, options: dict[str, Any]) -> Report:
    if pairs is not None:
        return _pairs_job(data, pairs, options)
    users, person = _people(data, people)
    model = predictor_for(data, options)
    return _for_people(
        data, model.predict_missing_blocks(users).job, model.predict_for(person) if person else None
    )


def similar_job(data: Data, by: str, typed: list[str] | None, options: dict[str, Any]) -> Report:
    names = data.users if by == "user" else data.items
    asked = names.find_all(typed) if typed else None
    why = f"They share too few ratings with any other {by} to have a neighbour."
    if isinstance(data.model, Recommender):
        if by == "item" == data.model.by:
            return Report(_titled(_saved_neighbors(data.model, asked, options["k"]), data), why)
        options = options | {"feedback": data.model.feedback, "neutral": data.model.neutral}
    rows = SimilarRows(data.ratings, by=by, **options)
    if rows.meaning is not None:
        say_reading(rows.meaning.kind, rows.meaning.neutral)
    job = rows.job(asked)
    if rows.index.options.definition.ignores_level:
        why = "Pearson needs shared ratings that vary; --metric cosine does not."
    return Report(_titled(job, data) if by == "item" else job, why, _preview(data, job.keys, names))


def _saved_neighbors(model: Recommender, asked: np.ndarray | None, k: int) -> Job:
    if k > MOST_KEPT:
        say(
            f"Note: a model keeps at most {MOST_KEPT} neighbours of an item. For more, give RATINGS in its place."
        )
    keys = Table(item=model.ratings_.items if asked is None else asked)
    return Job(keys, partial(_similar_blocks, model.fitted, k), min(k, MOST_KEPT))


def _similar_blocks(lists: Lists, k: int, keys: Table) -> Iterator[Table]:
    for span in spans(len(keys), tuning.ROWS_PER_BLOCK // MOST_KEPT):
        yield lists.similar_items(keys.item[span], k, None)


def _people(data: Data, people: People, basket: list[str] | None = None) -> tuple[np.ndarray | None, dict]:
    """Return the known users who were asked for, or None for all, and any new person."""
    is_new = people.rates or basket
    labels = data.users.find_all(people.users or []) if people.users or is_new else None
    if is_new and labels is not None and NEW_PERSON in labels.tolist():
        flag = "--rate" if people.rates else "--basket"
        raise ValueError(f"the person of {flag} is called {NEW_PERSON!r} too. Ask for the two separately.")
    labels = with_filed_users(data, labels, people.users_file)
    return labels, data.new_person(people.rates or [], basket or []) if is_new else {}


def _for_people(data: Data, job: Job, newcomer: Table | None) -> Report:
    why = "They have rated every item, or all that were allowed."
    if len(data.ratings) == np.prod(data.ratings.shape):
        why = 'The table has no gaps. If a mark such as 0 means "not rated", name it with --na-values.'
    job = _titled(replace(job, opening=newcomer), data).with_mixed_labels_as_text()
    return Report(job, why, _preview(data, job.keys, data.users))


def _pairs_job(data: Data, path: str, options: dict[str, Any]) -> Report:
    """Return the job for a file's pairs, in which unknown text may stand among integer labels."""
    columns = {}
    for names, cells in zip(
        (data.users, data.items), read_pairs(path, data.source.read_options()), strict=True
    ):
        labels = names.as_known(cells.distinct)
        check_same_type(path, labels, names)
        columns[names.noun] = labels[cells.codes]
    job = predictor_for(data, options).predict_blocks(*columns.values()).job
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
    return Report(_titled(job, data).with_mixed_labels_as_text())


def _titled(job: Job, data: Data) -> Job:
    if data.items.titles is None:
        return job
    return job.then(partial(add_titles, data.ratings.item_lookup, data.items.title_column()))


def _preview(data: Data, keys: Table, names: Names) -> int | None:
    return _ROWS_OF_EXAMPLE if data.is_example and len(keys) == len(names.labels) else None
