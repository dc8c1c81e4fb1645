"""Prefix filtering skips only what cannot be kept, and changes no bit of any result."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastknn as fk
from fastknn.runtime.tuning import forced

from .helpers import as_fields, assert_changes_nothing, check_neighbors, floats, metrics, to_sparse

FILTERED = metrics("cosine", "jaccard")


def titles(n_rows, n_words=400, length=6, seed=0):
    """Return the word weights of short texts, in which a few words are far commoner than the others."""
    rng = np.random.default_rng([seed, n_rows])
    words = (n_words ** rng.random(n_rows * length)).astype(int) - 1
    rows = rng.integers(n_rows, size=len(words))
    return sparse.csr_array((np.log(words + 2, dtype=np.float32), (rows, words)), shape=(n_rows, n_words))


def with_values(X, change):
    X = X.copy()
    X.data = change(X.data).astype(np.float32)
    return X


HARD_CASES = {
    "plain": lambda X: X,
    "ties": partial(with_values, change=lambda values: values * 0 + 0.3),
    "duplicates": lambda X: X[np.arange(X.shape[0]) % 9],
    "either sign": partial(with_values, change=lambda values: values * floats(1, len(values), gaps=0)[0]),
    "stored zeros": partial(with_values, change=lambda values: values * (np.arange(len(values)) % 3)),
    "outliers": partial(
        with_values, change=lambda values: values * 1e4 ** (np.arange(len(values)) % 17 == 0)
    ),
    "a full row": lambda X: sparse.vstack([X, to_sparse(floats(1, X.shape[1], gaps=0, dtype=np.float32))]),
}


@pytest.mark.kernels
@FILTERED
def test_it_agrees_with_the_oracle(metric, chosen):
    with forced(strategy="prefix", task_cycles=1):
        check_neighbors(titles(40), titles(300), k=5, missing="zero", n_jobs=2, **metric)
    assert chosen[0] == "prefix"


@FILTERED
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_cases(metric, case, chosen):
    index = fk.Index(HARD_CASES[case](titles(700)), missing="zero", **metric)
    for k in 1, 7:
        assert_changes_nothing("prefix", partial(index.kneighbors, k=k))
        assert_changes_nothing("prefix", partial(index.kneighbors, titles(50, length=40), k=k))
    assert "prefix" in chosen


@pytest.mark.parametrize("options", [{"shrinkage": 3}, {"min_overlap": 2}], ids=str)
def test_options_and_filters(options):
    index = fk.Index(titles(700), metric="cosine", missing="zero", **options)
    filters = {"allowed": np.arange(700) % 3 > 0, "exclude": np.arange(90)}
    assert_changes_nothing("prefix", partial(index.kneighbors, titles(700)[:90], k=4, **filters))


def test_rows_exactly_on_the_radius_are_found():
    index = fk.Index(HARD_CASES["ties"](titles(500)), metric="cosine", missing="zero")
    for radius in 0, *np.unique(index.kneighbors(k=3).distances)[::9].tolist(), 1, 2:
        assert_changes_nothing(
            "prefix", lambda radius=radius: as_fields(index.radius_neighbors(radius=radius))
        )


@FILTERED
@given(shape=st.tuples(st.integers(2, 400), st.integers(2, 300), st.integers(1, 30)), k=st.integers(1, 20))
def test_any_shape(metric, shape, k):
    assert_changes_nothing("prefix", partial(fk.kneighbors, titles(*shape), k=k, missing="zero", **metric))


def test_it_is_chosen_only_where_it_helps(chosen):
    evenly = sparse.random_array((5000, 300), density=0.1, dtype=np.float32, rng=0)
    for Y, radius, helps in (titles(20_000, 20_000, length=9), 0.1, True), (evenly, 0.7, False):
        chosen.clear()
        fk.radius_neighbors(Y, radius=radius, metric="cosine", missing="zero")
        assert (chosen[0] == "prefix") == helps
