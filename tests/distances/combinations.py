"""Parametrise a test over several axes without taking their product, as each combination compiles its own kernels.

`test_engines.py` takes every pair of values of any two axes. The other tests take each metric in a combination that
depends on the metric alone, so that they share their kernels. FASTKNN_TEST_PRODUCT=1 takes the whole product.
"""

import os
from itertools import combinations, product

import numpy as np
import pytest

from .helpers import ENGINES, METRICS, floats, stars

AXES = {
    "engine": ENGINES,
    "dtype": (np.float64, np.float32),
    "make": (floats, stars),
    "missing": ("skip", "zero"),
}
# Between them these take every path of the kernels, so they meet every engine.
_MAIN = ("euclidean", "pearson")


def over(*axes, metrics=tuple(METRICS)):
    """Parametrise `metric` and the named axes. Every value of each occurs, unless there is only one metric."""
    rows = []
    for name in metrics:
        shift = 0 if name in _MAIN else list(METRICS).index(name)
        n_rows = max((len(AXES[axis]) for axis in axes), default=1) if name in _MAIN else 1
        for row in range(shift, shift + n_rows):
            # Each axis turns at its own pace, so that no two move in step.
            places = {
                "engine": row,
                "dtype": row,
                "make": (row + 1) // 2,
                "missing": row // 2 + row % 2 * (row < 2),
            }
            rows.append((name, *(AXES[axis][places[axis] % len(AXES[axis])] for axis in axes)))
    return _parametrize({"metric": metrics} | {axis: AXES[axis] for axis in axes}, rows)


def every_pair(**axes):
    """Parametrise with few combinations, in which each value of any axis meets each value of every other."""
    candidates = list(product(*axes.values()))
    pairs_of = {row: set(combinations(enumerate(row), 2)) for row in candidates}
    uncovered, rows = set().union(*pairs_of.values()), []
    while uncovered:
        rows.append(max(candidates, key=lambda row: len(pairs_of[row] & uncovered)))
        uncovered -= pairs_of[rows[-1]]
    return _parametrize(axes, rows)


def _parametrize(axes, rows):
    if os.environ.get("FASTKNN_TEST_PRODUCT"):
        rows = product(*axes.values())
    cases = [
        pytest.param(
            *(METRICS[value] if axis == "metric" else value for axis, value in zip(axes, row, strict=True)),
            id="-".join(getattr(value, "__name__", str(value)) for value in row),
        )
        for row in rows
    ]
    return pytest.mark.parametrize(tuple(axes), cases, indirect=[axis for axis in axes if axis == "engine"])
