"""The votes behind one score of a `Recommender`, as a table."""

import numpy as np

from ..data import Compressed
from ..data.compressed import entry_rows, take_rows
from ..data.table import Table
from ..donors.weighting import similarities
from .history import People
from .lists import Lists
from .recency import Trend, age_divisors


def explanation(lists: Lists, person: People, own: np.ndarray | None, item: int) -> Table:
    """Return what makes up one person's score of an item. `own` has their position, if they were fitted."""
    table = (
        _votes_of_users(lists, person, own, item)
        if lists.links is None
        else _votes_of_items(lists, person, item)
    )
    return table if lists.popularity.trend is None else _with_trend(table, lists.popularity.trend, item)


def _votes_of_users(lists: Lists, person: People, own: np.ndarray | None, item: int) -> Table:
    """Return the votes of those of the person's nearest users who rated the item, nearest first."""
    distances, users, overlap = (field[0] for field in lists.nearest_users(person, own))
    rated = lists.history.people(users).rated
    entries = np.flatnonzero(rated.columns == item)
    slots = entry_rows(rated)[entries]
    weights = similarities(distances[slots], overlap[slots], lists.user_scale)
    voters = Table(
        neighbor=lists.history.users.labels[users[slots]], distance=distances[slots], overlap=overlap[slots]
    )
    return _with_votes(voters, weights, lists, rated, entries)[weights > 0]


def _votes_of_items(lists: Lists, person: People, item: int) -> Table:
    """Return the votes of the person's own items: learned ones by their contribution, and others nearest first."""
    assert lists.links is not None
    votes = lists.links.weights.take(person.rated.columns)
    cast = np.flatnonzero(votes.columns == item)
    entries, weights = entry_rows(votes)[cast], votes.values[cast].astype(np.float64)
    if person.double_ages is not None:
        weights /= age_divisors(person.double_ages[entries])
    table = _with_votes(
        _nearness(lists, person.rated.columns[entries], item), weights, lists, person.rated, entries
    )
    if not (table.liking > 0).any() and table.contribution.sum() > 0:
        return table[:0]  # Dislikes alone never speak for an item.
    return table[np.argsort(-table.contribution if lists.is_learned else table.distance, kind="stable")]


def _nearness(lists: Lists, voters: np.ndarray, item: int) -> Table:
    """Measure again how near some items are to one. Keeping that for every link would double a model's size."""
    allowed = np.zeros(len(lists.compared), bool)
    allowed[voters] = True
    query = take_rows(lists.compared, np.array([item]))
    found = lists.index.kneighbors(query, k=max(len(voters), 1), allowed=allowed)
    # A voter without a distance, which only later events can cause, gets the last slot: an unfilled one.
    slots = np.full(len(allowed) + 1, -1)
    slots[found.indices[0]] = np.arange(found.indices.shape[1])
    distances, _, overlap = (field[0, slots[voters]] for field in found)
    return Table(neighbor=lists.history.items.labels[voters], distance=distances, overlap=overlap)


def _with_votes(
    voters: Table, weights: np.ndarray, lists: Lists, rated: Compressed, entries: np.ndarray
) -> Table:
    likings = lists.reading.meaning.liking_of(rated.values[entries])
    return Table(
        voters.columns,
        weight=weights,
        rating=rated.values[entries],
        liking=likings,
        contribution=weights * likings,
    )


def _with_trend(votes: Table, trend: Trend, item: int) -> Table:
    """Return the votes times the item's trend, and a last row for its recent popularity."""
    weights, popularity = votes.weight * trend.factors[item], trend.recent_popularity[item]
    votes = Table(
        votes.columns, weight=weights, contribution=weights * votes.liking, source=np.full(len(votes), "vote")
    )
    last = Table(
        neighbor=[None],
        distance=[np.nan],
        overlap=[0],
        weight=[trend.weight],
        rating=[np.nan],
        liking=[popularity],
        contribution=[trend.weight * popularity],
        source=["trend"],
    )
    return Table.concatenate([votes, last])
