"""Which ratings a model is fitted on, and which it is judged on."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..data import Compressed
from ..data.codes import factorize
from ..data.compressed import entry_rows, keep_entries
from ..ratings.events import Events
from ..ratings.labels import Lookup
from ..ratings.ratings import Ratings
from ..ratings.times import as_times
from ..runtime import check_choice, warn_caller
from ..spelling import listed, option

SPLITS = ("random", "latest", "time")
_PARTS = 5


class Fold(NamedTuple):
    """Ratings to fit on, labelled by position and with their times if those may be used, and the held-out ones.

    Users and items that only a given test set has are numbered on from the others, up to `shape`.
    """

    train: Ratings
    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]


def deal_folds(rows: Compressed, folds: int, generator: np.random.Generator) -> np.ndarray:
    """Return the fold of each rating: every user's are shuffled, and dealt out in turn like cards."""
    shuffled = generator.permutation(len(rows.values))
    order = shuffled[np.argsort(entry_rows(rows)[shuffled], kind="stable")]
    fold_of = np.empty(len(order), np.int32)
    # The deal carries on from one user to the next, so that users with few ratings fill all folds alike.
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of


def random_folds(rows: Compressed, folds: int, generator: np.random.Generator) -> Iterator[Fold]:
    if len(rows.values) < folds:
        raise ValueError(f"{len(rows.values):,} ratings cannot fill {folds:,} folds; use fewer folds")
    fold_of = deal_folds(rows, folds, generator)
    return (
        _fold(keep_entries(rows, fold_of != one), keep_entries(rows, fold_of == one)) for one in range(folds)
    )


def check_split(split: Any) -> Any:
    """Return the name of a split, or a moment as a number or a datetime64."""
    is_moment = isinstance(split, Real | date | np.datetime64) and not isinstance(split, bool)
    if not (is_moment or (isinstance(split, str) and any(map(str.isdecimal, split)))):
        return check_choice(split, "split", SPLITS)
    problem = (
        f"{option('split')} must be {', '.join(SPLITS)} or a moment such as 2024-01-31 18:30, not {split!r}"
    )
    return as_times(np.array([split], object), lambda *_: ValueError(problem))[0]


def why_not_by_time(ratings: Ratings, split: Any) -> str | None:
    """Return what keeps some ratings from being split by time, if anything does."""
    if ratings.times is None:
        return "the ratings have no times"
    if ratings.times.min() == ratings.times.max():
        return "all ratings have the same time"
    if str(split) == "latest" and ratings.rows.lengths().max() < _PARTS:
        return f"no user has {_PARTS} ratings"
    return None


def fold_by_time(ratings: Ratings, split: Any, generator: np.random.Generator) -> Fold:
    """Hold out the latest fifth: of each user's ratings, or with "time" of all. Or all after a moment."""
    if reason := why_not_by_time(ratings, split):
        remedy = f"name their column with {option('time')}, or " * (ratings.times is None)
        raise ValueError(
            f"{option('split', split)} cannot be used, since {reason}; {remedy}pass {option('split', 'random')}"
        )
    rows, times, events = ratings.rows, ratings.times, ratings.events
    assert times is not None
    assert events is not None
    users, lengths = entry_rows(rows), rows.lengths()
    if str(split) != "latest":
        moment = _last_before_fifth(times) if isinstance(split, str) else _moment_among(split, times)
        held_out, moments = times > moment, np.full(len(rows), moment)
        is_cut = np.ones(len(rows), bool)
    else:
        # Equal times fall in a random order, since that of the items would favour some.
        order = np.lexsort((generator.permutation(len(times)), times, users))
        cuts = rows.starts[1:] - lengths // _PARTS
        held_out = np.empty(len(times), bool)
        held_out[order] = np.arange(len(times)) >= cuts[users]
        moments, is_cut = times[order].take(cuts, mode="clip"), lengths >= _PARTS
    # Neither a sum nor the time of a pair's latest event may tell of events after the cut.
    earlier = events.until(moments, is_cut)
    train = earlier.merged()
    kept = np.isin(_pairs(train), _pairs(rows)[~held_out], assume_unique=True)
    return _fold(
        keep_entries(train, kept), keep_entries(rows, held_out), earlier.pair_times(latest=True)[kept]
    )


def _last_before_fifth(times: np.ndarray) -> Any:
    return min(np.sort(times)[len(times) - len(times) // _PARTS - 1], times[times < times.max()].max())


def _moment_among(moment: Any, times: np.ndarray) -> Any:
    """Return a moment in the terms of some times, which must lie on both sides of it."""
    first, last, readings = times.min(), times.max(), [moment]
    if moment.dtype.kind == "M" and times.dtype.kind in "iuf":
        # The times may count from 1970, and at most one unit puts the date among them.
        readings = [moment.astype(f"M8[{unit}]").astype(np.int64) for unit in ("s", "ms", "us", "ns")]
    for reading in readings:
        if (reading.dtype.kind in "iuf") == (times.dtype.kind in "iuf") and first <= reading < last:
            return reading
    raise ValueError(
        f"{option('split')} must be a moment among the times, which run from {first} to {last}, not {moment}"
    )


def given_fold(ratings: Ratings, times: np.ndarray | None, test: Ratings) -> tuple[Fold, list[Lookup]]:
    """Return the fold of a given test set, and the lookups of its users and its items."""
    if not len(test):
        raise ValueError(f"{option('test')} holds no ratings")
    users, items = _extended(ratings.user_lookup, test.users), _extended(ratings.item_lookup, test.items)
    rows = places(users, test.users)[entry_rows(test.rows)]
    columns = places(items, test.items)[test.rows.columns]
    known = (rows < len(ratings.users)) & (columns < len(ratings.items))
    pairs = rows[known].astype(np.int64) * len(ratings.items) + columns[known]
    if seen := np.count_nonzero(np.isin(pairs, _pairs(ratings.rows), assume_unique=True)):
        warn_caller(
            f"{seen:,} of {len(test):,} test ratings are of pairs that the ratings have too; a recommender never "
            "lists those, and a predictor has seen them",
            UserWarning,
        )
    shape = len(users.labels), len(items.labels)
    return Fold(_by_position(ratings.rows, times), rows, columns, test.rows.values, shape), [users, items]


def places(lookup: Lookup, labels: np.ndarray) -> np.ndarray:
    """Return the positions of labels, or -1. One file may hold as integers what another holds as text."""
    if labels.dtype == lookup.labels.dtype:
        return lookup.find(labels)
    distinct, codes = factorize(labels)
    return Lookup(_as_text(lookup.labels), lookup.noun).find(_as_text(distinct))[codes]


def _extended(lookup: Lookup, labels: np.ndarray) -> Lookup:
    known, new = lookup.labels, labels[places(lookup, labels) < 0]
    if len(new) == len(labels) and lookup.noun == "item":
        raise ValueError(
            f"the ratings have none of the test's items, such as {listed(labels[:3])}; spell them as the ratings "
            f"do, such as {listed(known[:3])}"
        )
    if len(new) == len(labels):
        warn_caller(
            "the ratings have none of the test's users, so every model treats them as unknown", UserWarning
        )
    both = [known, new] if known.dtype == new.dtype else [_as_text(known), _as_text(new)]
    return Lookup(np.concatenate(both), lookup.noun) if len(new) else lookup


def _as_text(labels: np.ndarray) -> np.ndarray:
    return labels if labels.dtype == object else labels.astype(str).astype(object)


def _pairs(rows: Compressed) -> np.ndarray:
    return entry_rows(rows).astype(np.int64) * rows.shape[1] + rows.columns


def _by_position(rows: Compressed, times: np.ndarray | None) -> Ratings:
    events = None
    if times is not None:
        events = Events(
            rows.shape, entry_rows(rows), rows.columns, rows.values, "error", partial(np.take, times)
        )
    return Ratings(np.arange(len(rows)), np.arange(rows.shape[1]), rows, events)


def _fold(train: Compressed, test: Compressed, times: np.ndarray | None = None) -> Fold:
    return Fold(_by_position(train, times), entry_rows(test), test.columns, test.values, train.shape)


def only_test(test: Ratings) -> Fold:
    """Return a fold with nothing to fit on, for lists that are already made."""
    return _fold(keep_entries(test.rows, np.zeros(len(test), bool)), test.rows)
