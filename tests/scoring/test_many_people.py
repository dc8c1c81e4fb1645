"""The ways that only large jobs take give the bits of the plain ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.data import as_matrix
from fastknn.data.compressed import column_lengths, compressed_rows, transposed
from fastknn.runtime import tuning
from fastknn.scoring import ranking
from fastknn.scoring.recency import time_order

from .samples import assert_same, sample


def fitted(n_items, seed, timed=False, scale=1.0, **options):
    """Half of the likings are dislikes, which alone may not raise an item."""
    rng = np.random.default_rng(seed)
    users, items = np.nonzero(rng.random((70, n_items)) < rng.random((70, 1)) * rng.random(n_items))
    values = scale * rng.choice([-2, -1, 0, 1, 2], len(users))
    times = rng.integers(50, size=len(users)) if timed else None
    ratings = fk.Ratings.from_triples(users, items, values, time=times)
    return fk.Recommender(feedback="signed", **options).fit(ratings)


def assert_screen_changes_nothing(model, **choices):
    expected = model.recommend(because=True, **choices)
    with tuning.forced(strategy="screen"):
        assert_same(model.recommend(because=True, **choices), expected)


@pytest.mark.kernels
@given(st.sampled_from([9, 63, 64, 65, 200]), st.integers(0, 99), st.booleans(), st.sampled_from([1, 3, 40]))
def test_screened_lists_and_reasons(n_items, seed, timed, n):
    model = fitted(n_items, seed, timed, k=4 + seed % 30)
    assert_screen_changes_nothing(model, n=n, include_seen=seed % 2 == 0)
    assert_screen_changes_nothing(model, n=n, exclude=model.ratings_.items[::3])


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_likings_that_float32_cannot_hold(scale):
    assert_screen_changes_nothing(fitted(70, 0, scale=scale))


def test_scores_that_differ_only_past_float32():
    # Twin items, and people whose ratings of them differ in the ninth digit.
    model = fk.Recommender(neutral=0, k=79).fit(np.tile(sample(60, 20, stars=False), 4))
    people = np.tile(sample(40, 20, stars=False), 4) + 1e-8 * np.random.default_rng(0).random((40, 80))
    expected = model.recommend_for(fk.Ratings.from_matrix(people), n=1)
    with tuning.forced(strategy="screen"):
        assert_same(model.recommend_for(fk.Ratings.from_matrix(people), n=1), expected)


def test_the_screen_settles_most_people(monkeypatch):
    model, plain = fitted(200, 0), []
    monkeypatch.setattr(ranking, "specialized", lambda *_: lambda *arguments: plain.append(arguments[6]))
    lists = model.fitted
    people = lists.history.people(np.arange(60))
    with tuning.forced(strategy="screen"):
        lists.ranker.best(lists._voters(people, None), people.rated, 3, lists.ranker.catalog)
    assert len(plain) < 10


@pytest.mark.parametrize("n_threads", [1, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transposing_on_threads(monkeypatch, dtype, n_threads):
    rows = fk.Ratings.from_matrix(sample(90, 30, stars=False).astype(dtype)).rows
    expected = rows.to_csr().tocsc()
    monkeypatch.setattr(tuning, "FEWEST_ENTRIES_FOR_KERNELS", 0)
    found = transposed(rows, n_threads)
    assert_array_equal(found.values, expected.data, strict=True)
    assert_array_equal(found.columns, expected.indices)
    assert_array_equal(found.starts, expected.indptr)
    assert_array_equal(column_lengths(rows, n_threads), np.diff(expected.indptr))


def test_compressing_on_threads(monkeypatch):
    values = sample(90, 30, stars=False)
    values[[0, 40, -1]] = np.nan
    matrix = as_matrix(values, "X")
    monkeypatch.setattr(tuning, "FEWEST_ENTRIES_FOR_KERNELS", 0)
    monkeypatch.setattr(tuning, "ENTRIES_PER_BLOCK", 100)
    for name in "starts", "columns", "values":
        found, expected = (getattr(each, name) for each in (compressed_rows(matrix, 3), matrix.compressed()))
        assert_array_equal(found, expected, strict=True)


def test_a_fit_in_small_blocks_on_threads(monkeypatch):
    expected = fitted(90, 1, timed=True).recommend(because=True)
    monkeypatch.setattr(tuning, "FEWEST_ENTRIES_FOR_KERNELS", 0)
    monkeypatch.setattr(tuning, "ENTRIES_PER_BLOCK", 50)
    assert_same(fitted(90, 1, timed=True, n_jobs=3).recommend(because=True), expected)


def test_equal_times_across_blocks(monkeypatch):
    rows = fk.Ratings.from_matrix(sample(20, 9)).rows
    times = np.random.default_rng(0).integers(4, size=len(rows.values))
    monkeypatch.setattr(tuning, "ENTRIES_PER_BLOCK", 7)
    assert_array_equal(time_order(rows, times, 2).n_later, (times[:, None] < times).sum(axis=1))
