"""Parametrise a test over several axes without taking their product, as each combination compiles its own kernels.

A kernel takes most of a second to compile, so the tests share a few `SETTINGS`. `test_engines.py` takes every pair of
values of any two axes. FASTKNN_TEST_PRODUCT=1 takes the whole product in every test.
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
SETTINGS = {
    name: dict(zip(AXES, values, strict=True))
    for name, values in {
        "usual": ("dense", np.float64, floats, "skip"),
        "float32": ("dense", np.float32, floats, "skip"),
        "bytes": ("dense", np.float64, stars, "skip"),
        "panel": ("panel", np.float32, stars, "skip"),
        "scatter": ("scatter", np.float64, floats, "zero"),
    }.items()
}
MAIN = ("euclidean", "pearson")
"""Between them these take every path of the kernels."""


def over(*axes, metrics=tuple(METRICS), main=MAIN, others="usual", also=()):
    """Parametrise `metric` and the named axes.

    The `main` metrics take all settings, and the other metrics the one that `others` names. `also` lists more rows.
    """
    rows = [
        (name, *(SETTINGS[setting][axis] for axis in axes))
        for name in metrics
        for setting in (SETTINGS if name in main else [others])
    ]
    return _parametrize({"metric": metrics} | {axis: AXES[axis] for axis in axes}, [*rows, *also])


def every_pair(first_rows=(), **axes):
    """Parametrise with few combinations, in which each value of any axis meets each value of every other."""
    candidates, rows = list(product(*axes.values())), list(first_rows)
    pairs_of = {row: set(combinations(enumerate(row), 2)) for row in candidates}
    uncovered = set().union(*pairs_of.values()).difference(*(pairs_of[row] for row in rows))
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
        for row in dict.fromkeys(rows)
    ]
    return pytest.mark.parametrize(tuple(axes), cases, indirect=[axis for axis in axes if axis == "engine"])
