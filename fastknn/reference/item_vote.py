"""The default estimates of ratings, with whole matrices of item similarities."""

from typing import Any

import numpy as np

from .distances import as_dense


def vote(
    ratings: Any, users: Any, items: Any, *, new: Any = None, clip: bool | tuple[float, float] = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimate and the number of voting items for each pair. `users` are rows of `new`, if given."""
    fitted = as_dense(ratings)
    rated, mean, user_biases = ~np.isnan(fitted), np.nanmean(fitted), np.zeros((len(fitted), 1))
    for _ in range(10):
        item_biases = np.nansum(fitted - mean - user_biases, axis=0) / (rated.sum(axis=0) + 4)
        user_biases = _user_biases(fitted - mean - item_biases)
    residuals = fitted - mean - item_biases - user_biases
    squares = np.nansum(residuals**2, axis=1) + 10 * np.nanvar(residuals)
    z = np.nan_to_num(residuals) / np.sqrt(squares / (rated.sum(axis=1) + 10))[:, None]

    asked, places = np.unique(items, return_inverse=True)
    overlap, raters = rated[:, asked].T.astype(float) @ rated, rated.sum(axis=0) + 1
    overlap[np.arange(len(asked)), asked] = 0
    cosines = overlap / np.sqrt(np.outer(raters[asked], raters))
    similarities = np.where(overlap > 0, z[:, asked].T @ z / (overlap + 100) + 0.2 * cosines, 0)

    people = (fitted if new is None else as_dense(new))[users] - mean - item_biases
    biases, voting = _user_biases(people), ~np.isnan(people) & (overlap[places] > 0)
    s = similarities[places] * voting
    votes = 1.5 * np.nansum(s * np.abs(s) * (people - biases), axis=1) / ((s**2).sum(axis=1) + 0.05)
    low, high = (np.nanmin(fitted), np.nanmax(fitted)) if clip is True else clip or (-np.inf, np.inf)
    return np.clip(mean + item_biases[items] + biases[:, 0] + votes, low, high), voting.sum(axis=1)


def _user_biases(excess: np.ndarray) -> np.ndarray:
    return np.nansum(excess, axis=1, keepdims=True) / ((~np.isnan(excess)).sum(axis=1, keepdims=True) + 3)
