"""Small seeded rating matrices, and comparisons of tables."""

import os
from pathlib import Path

import numpy as np
import pytest

N = np.nan
# Two equal rows with a gap, and two rows that could fill it.
F = np.array([[4, 2, N], [4, 2, N], [4, 4, 5], [1, 5, 1]])


def sample(users=30, items=24, fill=0.5, *, stars=True, seed=0):
    """Return ratings with two tastes, an empty user and an empty item. Without stars, no distances tie."""
    rng = np.random.default_rng(seed)
    X = (
        3
        + 0.7 * rng.normal(size=(users, 2)) @ rng.normal(size=(2, items))
        + rng.normal(0, 0.6, (users, items))
    )
    if stars:
        X = np.clip(np.round(X), 1, 5)
    X[rng.random(X.shape) >= fill] = N
    X[3], X[:, 5] = N, N
    return X


def real_data(name):
    path = Path(os.environ.get("FASTKNN_DATA", ""), name)
    if "FASTKNN_DATA" not in os.environ or not path.exists():
        pytest.skip(f"FASTKNN_DATA does not hold {name}")
    return path


def every_cell(X):
    return np.indices(X.shape).reshape(2, -1)


def assert_same(table, other):
    """Require the same columns, with the same bits."""
    assert list(table.columns) == list(other.columns)
    for name in table.columns:
        np.testing.assert_array_equal(table[name], other[name], err_msg=name)
