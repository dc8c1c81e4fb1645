"""Predictions, recommendations and imputation, one cell or one user at a time.

Ratings are a matrix with a row per user and NaN for a gap; users and items are positions. No default
depends on another argument here: `options` go to `pairwise_distances` as they are.
"""

import math
from typing import Any

import numpy as np

from .distances import NAMED_P, UNRELATED, as_dense, default_prior, pairwise_distances, pairwise_overlap

# A similarity this small is a zero with rounding error.
_NOISE = 1e-13


def predict(
    ratings: Any,
    users: Any,
    items: Any,
    *,
    new: Any = None,
    by: str = "item",
    k: int = 40,
    center: str = "baseline",
    weights: str = "similarity",
    damping: float = 0.5,
    min_neighbors: int = 1,
    clip: bool | tuple[float, float] = True,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimate and the number of neighbours for each pair. `users` are rows of `new`, if given."""
    fitted = as_dense(ratings)
    people = fitted if new is None else as_dense(new)
    fitted_base, fitted_unit = _bases(fitted, fitted, by, center)
    base, unit = _bases(people, fitted, by, center)
    estimates, counts = [], []
    for user, item in zip(users, items, strict=True):
        if by == "user":
            distances, similarity = _compare(people[user], fitted, user if new is None else None, options)
            residuals = _z(fitted[:, item] - fitted_base[:, item], fitted_unit[:, item])
        else:
            distances, similarity = _compare(fitted[:, item], fitted.T, item, options)
            residuals = _z(people[user] - base[user], unit[user])
        shift, count = _weighted_mean(distances, similarity, residuals, k, weights, damping)
        estimates.append(base[user, item] + (unit[user, item] * shift if count >= min_neighbors else 0))
        counts.append(count)
    low, high = (np.nanmin(fitted), np.nanmax(fitted)) if clip is True else clip or (-np.inf, np.inf)
    return np.clip(estimates, low, high), np.array(counts)


def likings(
    values: Any, feedback: str = "stars", *, neutral: float | None = None, top: float | None = None
) -> np.ndarray:
    """Return how much each value counts for its item. Stars need their `neutral`, or the `top` of their scale."""
    values = as_dense(values)
    if feedback == "counts":
        return np.sign(values) * np.log(1 + np.abs(values))
    if feedback == "signed":
        return values
    if neutral is not None:
        return values - neutral
    if top is None:
        raise ValueError("stars need neutral or top")
    return np.clip(values, 0, top) - top / 2


def learned_weights(
    liking: Any, *, k: int = 100, ridge: float = 50, items: Any = None, **options: Any
) -> np.ndarray:
    """Return the weight of each voting item (a row) for all items or some (a column), or NaN if it has no vote."""
    liking = as_dense(liking)
    rated = ~np.isnan(liking)
    say = 1 / np.sqrt(np.maximum(rated.sum(axis=1, keepdims=True), 1))
    X = (
        liking
        / np.sqrt(np.nanmean(liking**2))
        * np.sqrt(say / np.average(say[:, 0], weights=rated.sum(axis=1)))
    )
    compared, X = (X if options.get("metric") == "cosine" else liking).T, np.nan_to_num(X)
    # Of equally near items, the more rated one is the neighbour.
    order = np.argsort(-rated.sum(axis=0), kind="stable")
    items = range(len(order)) if items is None else items
    weights = np.full((len(order), len(items)), np.nan)
    for column, item in enumerate(items):
        distances, similarity = _compare(compared[item], compared, item, options)
        near = order[_nearest(distances[order], k)]
        near = near[similarity[near] > 0]
        gram = X[:, near].T @ X[:, near]
        system = gram + np.diag(np.diag(gram) + ridge)
        weights[near, column] = np.linalg.lstsq(system, X[:, near].T @ X[:, item])[0]
    return weights


def scores(
    ratings: Any,
    user: int,
    *,
    new: Any = None,
    by: str = "user",
    k: int = 40,
    weights: str = "similarity",
    ridge: float = 50,
    feedback: str = "stars",
    neutral: float | None = None,
    top: float | None = None,
    times: Any = None,
    new_times: Any = None,
    **options: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """Return every item's score and number of votes for one user, who is a row of `new` if that is given.

    `times` has the shape of the ratings, and turns recency on. Without `new_times`, a new person's are all equal.
    """
    liking = likings(ratings, feedback, neutral=neutral, top=top)
    own = (liking if new is None else likings(new, feedback, neutral=neutral, top=top))[user]
    own_times = times if new is None else new_times
    if own_times is not None and (by == "item" or weights == "learned"):
        own = own / np.sqrt(1 + ages(np.where(np.isnan(own), np.nan, as_dense(own_times)[user])) / 2)
    total, votes = _summed_votes(liking, own, user if new is None else None, by, k, weights, ridge, options)
    if times is None:
        return total, votes
    factors, popularity = trends(liking, times)
    return factors * total + 5 * popularity, votes


def ages(times: np.ndarray) -> np.ndarray:
    """Return how many ranks each of one user's times lies behind their latest. Equal times share their mean rank."""
    ranks = np.array([np.sum(times < time) + np.sum(times == time) / 2 for time in times])
    return ranks.max(initial=0) - ranks


def trends(liking: Any, times: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's trend, which multiplies its votes, and its recent popularity."""
    liking = as_dense(liking)
    rated, times = ~np.isnan(liking), as_dense(times)
    later = np.full(liking.shape, np.inf)
    later[rated] = [np.mean(times[rated] > time) for time in times[rated]]
    slow, quick = 0.5 ** (later / 0.05), 0.5 ** (later / 0.01)
    expected = rated.sum(axis=0) * slow[rated].mean()
    return np.cbrt((slow.sum(axis=0) + 1) / (expected + 1)), np.nansum(quick * liking, axis=0) / (
        quick.sum() + 300
    )


def _summed_votes(
    liking: np.ndarray,
    own: np.ndarray,
    row: int | None,
    by: str,
    k: int,
    weights: str,
    ridge: float,
    options: dict,
) -> tuple[np.ndarray, np.ndarray]:
    if weights == "learned":
        terms = own[:, None] * learned_weights(liking, k=k, ridge=ridge, **options)
        # Dislikes alone never speak for an item.
        terms[:, np.isnan(terms[own > 0]).all(axis=0) & (np.nansum(terms, axis=0) > 0)] = np.nan
        return np.nansum(terms, axis=0), (~np.isnan(terms)).sum(axis=0)
    total, votes = np.zeros(len(own)), np.zeros(len(own), np.int64)
    if by == "user":
        distances, similarity = _compare(own, liking, row, options)
        for neighbor in _nearest(distances, k):
            if similarity[neighbor] > 0:
                total += similarity[neighbor] * np.nan_to_num(liking[neighbor])
                votes += ~np.isnan(liking[neighbor])
        return total, votes
    for item in np.flatnonzero(~np.isnan(own)):
        distances, similarity = _compare(liking[:, item], liking.T, item, options)
        for neighbor in _nearest(distances, k):
            if similarity[neighbor] > 0:
                total[neighbor] += similarity[neighbor] * own[item]
                votes[neighbor] += 1
    return total, votes


def recommend(
    ratings: Any, user: int, *, n: int = 10, new: Any = None, allowed: Any = None, **settings: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return one user's n best unrated items among the `allowed` ones, with their scores and votes."""
    total, votes = scores(ratings, user, new=new, **settings)
    unrated = np.flatnonzero(np.isnan(as_dense(ratings if new is None else new)[user]))
    popularity = (~np.isnan(as_dense(ratings))).sum(axis=0)
    recent = np.zeros(len(total))
    if settings.get("times") is not None:
        meaning = {name: settings[name] for name in ("feedback", "neutral", "top") if name in settings}
        recent = trends(likings(ratings, **meaning), settings["times"])[1]
    items = [item for item in unrated if allowed is None or item in allowed]
    items.sort(key=lambda item: (-total[item], -recent[item], -popularity[item], item))
    best = np.array(items[:n], np.int64)
    return best, total[best], votes[best]


def impute(X: Any, *, k: int = 5, weights: str = "uniform", **options: Any) -> np.ndarray:
    """Fill each gap from the k nearest rows that have its column, or else with the column's mean."""
    X = as_dense(X)
    filled = X.copy()
    for row in np.flatnonzero(np.isnan(X).any(axis=1)):
        distances, similarity = _compare(X[row], X, row, options)
        for column in np.flatnonzero(np.isnan(X[row]) & ~np.isnan(X).all(axis=0)):
            mean, count = _weighted_mean(distances, similarity, X[:, column], k, weights, 0)
            filled[row, column] = mean if count else np.nanmean(X[:, column])
    return filled


def _compare(x: np.ndarray, Y: np.ndarray, own: Any, options: dict) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance and the similarity of x to each row of Y, with NaN for its own row."""
    distances = pairwise_distances(x, Y, **options)[0]
    if own is not None:
        distances[own] = np.nan
    metric = options.get("metric", "euclidean")
    p = options.get("p") or NAMED_P.get(metric, 2 if metric == "minkowski" else None)
    with np.errstate(all="ignore"):
        if metric in UNRELATED:
            similarity = UNRELATED[metric] - distances
        elif metric == "sqeuclidean":
            similarity = _compare(x, Y, own, {**options, "metric": "euclidean"})[1]
        elif p == math.inf:
            similarity = 1 - distances / (options.get("prior") or np.nanmax(Y) - np.nanmin(Y) or 1)
        else:
            over_all_columns = options.get("rescale", True) or options.get("missing") == "zero"
            whole = len(x) if options.get("w") is None else np.sum(options["w"])
            mean_power = distances ** (p or 1) / (whole if over_all_columns else pairwise_overlap(x, Y)[0])
            similarity = 1 - mean_power / ((options.get("prior") or default_prior(Y, p)) ** p if p else 1)
    return distances, np.where(similarity > _NOISE, similarity, 0)


def _nearest(distances: np.ndarray, k: int) -> np.ndarray:
    defined = np.flatnonzero(~np.isnan(distances))
    return defined[np.argsort(distances[defined], kind="stable")[:k]]


def _weighted_mean(
    distances: np.ndarray, similarity: np.ndarray, values: np.ndarray, k: int, weights: str, damping: float
) -> tuple[float, int]:
    # Equally near donors go by a fixed scramble, and not by their place in the table.
    order = np.array(sorted(range(len(values)), key=lambda row: (row + 1) * 0x9E3779B9 % 2**32), np.int64)
    nearest = order[_nearest(np.where(np.isnan(values), np.nan, distances)[order], k)]
    if weights == "similarity":
        nearest = nearest[similarity[nearest] > 0]
        w = similarity[nearest]
    elif weights == "distance":
        exact = distances[nearest] == 0
        w = exact * 1.0 if exact.any() else 1 / distances[nearest]
    else:
        w = np.ones(len(nearest))
    return (w @ values[nearest] / (w.sum() + damping), len(nearest)) if w.any() else (0.0, 0)


def _z(differences: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return differences / np.where(unit > 0, unit, np.inf)


def _bases(people: np.ndarray, fitted: np.ndarray, by: str, center: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the base of each of the people's cells, and the unit of a difference from it."""
    mean = np.nanmean(fitted)
    base, unit = np.full(people.shape, mean), np.ones(people.shape)
    if center == "baseline":
        user_bias = np.zeros(len(fitted))
        for _ in range(10):
            item_bias = _damped_means((fitted - mean - user_bias[:, None]).T, 10)
            user_bias = _damped_means(fitted - mean - item_bias, 15)
        base += _damped_means(people - mean - item_bias, 15)[:, None] + item_bias
    elif center != "global":
        rows, bases, units = (people, base, unit) if by == "user" else (fitted.T, base.T, unit.T)
        for position, row in enumerate(rows):
            values = row[~np.isnan(row)] if not np.isnan(row).all() else np.array([mean])
            bases[position] = values.mean()
            if center == "zscore":
                units[position] = np.std(values - values[0])
    return base, unit


def _damped_means(rows: np.ndarray, regularization: float) -> np.ndarray:
    return np.nansum(rows, axis=1) / ((~np.isnan(rows)).sum(axis=1) + regularization)
