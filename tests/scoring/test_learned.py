"""Learned weights agree with the oracle, and have the same bits however the work is cut."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastknn as fk
from fastknn import reference
from fastknn.runtime import tuning

from .samples import N, assert_same, sample

COSINE = {"metric": "cosine", "missing": "zero"}
# The systems are solved in float32.
ERROR = 1e-5


def weights_of(model):
    """Read the weights off the lists of people who each like one item by 1. NaN is no vote."""
    size = len(model.ratings_.items)
    people = fk.Ratings.from_matrix(np.where(np.eye(size), model.neutral_ + 1, N))
    table, weights = model.recommend_for(people, n=size, include_seen=True), np.empty((size, size))
    weights[table.user, table.item] = np.where(table.n_neighbors, table.score, N)
    return weights


def assert_as_oracle(X, **settings):
    found = weights_of(fk.Recommender(neutral=2.5, **settings).fit(X))
    np.testing.assert_allclose(found, reference.learned_weights(X - 2.5, **settings), atol=ERROR)


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 2, 3, 4, 15, 16, 17, 33, 10**9])
@pytest.mark.parametrize("long_share", [0, tuning.LONG_USER_SHARE, 1e9])
def test_weights_agree_with_the_oracle_across_tiles(k, long_share, monkeypatch):
    monkeypatch.setattr(tuning, "LONG_USER_SHARE", long_share)
    assert_as_oracle(sample(70, 41, 0.4, stars=False), k=k, ridge=5, **COSINE)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "pearson", "shrinkage": 50, "min_overlap": 3},
        {"metric": "euclidean", "shrinkage": 50},
        {"metric": "cosine", "missing": "skip", "shrinkage": 5, "min_overlap": 2},
        {"metric": "dot", "missing": "zero"},
    ],
    ids=str,
)
def test_any_metric_may_choose_the_neighbours(options):
    assert_as_oracle(sample(stars=False), k=5, **options)


@given(
    st.integers(5, 40), st.integers(7, 40), st.floats(0.2, 1), st.sampled_from([0, 1, 50]), st.integers(0, 99)
)
def test_any_shape_agrees_with_the_oracle(users, items, fill, ridge, seed):
    assert_as_oracle(sample(users, items, fill, stars=False, seed=seed), ridge=ridge, **COSINE)


@pytest.mark.kernels
def test_rare_items_of_a_long_catalogue_agree_with_the_oracle():
    """Their rows of the Gram matrix are cleared entry by entry."""
    assert_as_oracle(sample(150, 400, 0.012, stars=False), **COSINE)


@pytest.mark.parametrize("feedback", ["stars", "counts", "signed"])
def test_lists_agree_with_the_oracle(feedback):
    X, new = (sample(rows, 20, stars=False, seed=rows).clip(max=5) for rows in (16, 5))
    settings = {"by": "item", "weights": "learned", "k": 6, "feedback": feedback, **COSINE}
    model = fk.Recommender(**settings).fit(X)
    for table, people in (model.recommend(), None), (model.recommend_for(fk.Ratings.from_matrix(new)), new):
        for user in range(5):
            items, scores, votes = reference.recommend(X, user, new=people, top=5, **settings)
            mine = table[table.user == user]
            np.testing.assert_array_equal(mine.item, items)
            np.testing.assert_allclose(mine.score, scores, atol=ERROR)
            np.testing.assert_array_equal(mine.n_neighbors, votes)


def test_an_explanation_has_the_distances_that_chose_the_neighbours():
    X = sample(stars=False)
    votes = fk.Recommender(metric="pearson", shrinkage=0, k=8, neutral=3).fit(X).explain(1, 7)
    assert len(votes) > 1
    assert (np.diff(votes.contribution) <= 0).all()
    expected = fk.pairwise_distances(X.T[7], X.T[votes.neighbor], metric="pearson")[0]
    np.testing.assert_allclose(votes.distance, expected, atol=1e-9)
    np.testing.assert_array_equal(votes.overlap, fk.pairwise_overlap(X.T[7], X.T[votes.neighbor])[0])


def test_copies_of_an_item_share_one_weight():
    X = sample(200, 8, 0.8, stars=False)
    once, thrice = (weights_of(fk.Recommender().fit(X[:, [0, *[1] * copies]])) for copies in (1, 3))
    assert thrice[1, 0] == pytest.approx(thrice[3, 0], rel=ERROR)
    assert 0 < thrice[1:, 0].sum() < 2 * once[1, 0]


def test_no_bit_depends_on_batches_threads_or_dtype():
    X = sample(300, 90, 0.15)
    X[0] = 4
    whole = fk.Recommender(k=20, n_jobs=1).fit(X).recommend(because=True)
    for task_cycles in 1, 1e5:
        with tuning.forced(task_cycles=task_cycles):
            assert_same(fk.Recommender(k=20, n_jobs=3).fit(X).recommend(because=True), whole)
    assert_same(fk.Recommender(k=20).fit(X.astype(np.float32)).recommend(because=True), whole)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_unit_of_the_values_does_not_matter(scale):
    X = sample(stars=False) - 3
    plain, scaled = (fk.Recommender(neutral=0).fit(X * each).recommend() for each in (1, scale))
    np.testing.assert_allclose(scaled.score / scale, plain.score, atol=ERROR)


@pytest.mark.parametrize("X", [[[5]], [[5], [4]], [[5, N], [N, 4]]])
def test_items_without_neighbours_fall_back_on_popularity(X):
    table = fk.Recommender().fit(X).recommend_for([], because=True)
    assert (table.item[0], table.score[0], table.because[0]) == (0, 0, None)


def test_the_systems_are_never_all_held(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_SYSTEMS_BYTES", 2**22)
    rng, size = np.random.default_rng(0), 6000
    X = sparse.random_array((size // 2, size), density=0.006, format="csr", rng=rng)
    X.data[:] = 1
    model = fk.Recommender(n_jobs=2).fit(X)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # They would take 124 MB, and a float32 matrix of all pairs 144 MB.
    assert peak < 60e6


def test_a_catalogue_past_16_bits_gives_the_same_lists():
    X = sample(stars=False)
    narrow, wide = (
        fk.Recommender(k=5, neutral=3).fit(
            sparse.hstack([sparse.csr_array((30, gap)), fk.Ratings.from_matrix(X).matrix])
        )
        for gap in (1, 2**16)
    )
    np.testing.assert_array_equal(narrow.recommend(1, n=3).item - 1, wide.recommend(1, n=3).item - 2**16)
    np.testing.assert_array_equal(
        narrow.similar_items(1).neighbor - 1, wide.similar_items(2**16).neighbor - 2**16
    )
