"""Ways to make rows hard for a bound."""

import numpy as np

from .helpers import awkward, floats


def with_outliers(X):
    X[::37, 0], X[5] = 1e6, X[5] * 1e-9
    return X


def in_clusters(X):
    return floats(4, X.shape[1], gaps=0)[np.arange(len(X)) % 4] * 100 + X * 1e-3


def with_thin_overlap(X):
    return awkward(X) if np.isnan(X).any() else X * (floats(*X.shape, gaps=0) > 3)


HARD_CASES = {
    "plain": lambda X: X,
    "ties": lambda X: np.round(X / 3) * 0.7,
    "duplicates": lambda X: X[np.arange(len(X)) % 7],
    "outliers": with_outliers,
    "far from the origin": lambda X: X + 1e5,
    "clusters tighter than a step": in_clusters,
    "thin overlap": with_thin_overlap,
    "constant rows": lambda X: np.where(
        np.arange(len(X))[:, None] % 3 == 0, X * 0 + 0.1 * (np.arange(len(X))[:, None] % 2), X
    ),
    "groups of very different sizes": lambda X: (
        X * 0.01 + np.log2(np.arange(len(X)) + 1).astype(int)[:, None]
    ),
    "tiny": lambda X: X * 1e-12,
}
