"""The weighted majority vote. Arrays have the shape (cells, slots), and each slot is one vote for a category's code."""

import numpy as np


def tally(codes: np.ndarray, weights: np.ndarray, n_codes: int) -> np.ndarray:
    """Return the weight behind each code, of shape (cells, n_codes)."""
    bins = codes + n_codes * np.arange(len(codes))[:, None]
    return np.bincount(bins.ravel(), weights.ravel(), len(codes) * n_codes).reshape(-1, n_codes)


def renumbered(codes: np.ndarray) -> np.ndarray:
    """Number each cell's distinct codes from 0, so that a tally needs no more codes than there are slots."""
    order = np.argsort(codes, axis=1)
    ordered, numbers = np.take_along_axis(codes, order, axis=1), np.empty(codes.shape, np.int64)
    np.put_along_axis(
        numbers, order, np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, axis=1), axis=1
    )
    return numbers


def winners(codes: np.ndarray, weights: np.ndarray, distances: np.ndarray | float = 0.0) -> np.ndarray:
    """Return each cell's code of most weight. A tie goes to the code with the nearest vote, and then the first."""
    numbers, is_cast = renumbered(codes), weights != 0

    def totals(amounts: np.ndarray) -> np.ndarray:
        return np.take_along_axis(tally(numbers, amounts, codes.shape[1]), numbers, axis=1)

    support = totals(weights)
    is_leading = is_cast & (support == support.max(axis=1, keepdims=True))
    nearest = np.where(is_leading, distances, np.inf).min(axis=1, keepdims=True)
    wins = is_cast & (totals(is_leading & (distances == nearest)) > 0)
    return codes[np.arange(len(codes)), wins.argmax(axis=1)]
