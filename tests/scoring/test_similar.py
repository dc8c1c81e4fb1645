import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fastknn as fk
from fastknn import reference
from fastknn.reference.distances import default_prior
from fastknn.scoring.similar import similar_blocks

from .samples import F, assert_same, sample


@pytest.mark.parametrize(("function", "by"), [(fk.similar_users, "user"), (fk.similar_items, "item")])
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"metric": "pearson"}, {"metric": "pearson", "shrinkage": 50}),
        ({}, {"metric": "cosine", "missing": "zero", "min_overlap": 1, "shrinkage": 10}),
        ({"metric": "manhattan", "rescale": False}, {"metric": "manhattan", "rescale": False}),
    ],
)
def test_lists_and_defaults_agree_with_the_oracle(function, by, given, meant):
    X = sample(fill=0.25)
    values = X - 2.5 if meant["metric"] == "cosine" else X
    expected = reference.kneighbors(values if by == "user" else values.T, k=10, **meant)
    rows, slots = np.nonzero(expected.indices >= 0)
    table = function(fk.Ratings.from_matrix(X, np.arange(30) + 100, np.arange(24) + 100), **given)
    assert list(table.columns) == [by, "rank", "neighbor", "distance", "overlap", "similarity"]
    np.testing.assert_array_equal(table[by], rows + 100)
    np.testing.assert_array_equal(table.rank, slots + 1)
    np.testing.assert_array_equal(table.neighbor, expected.indices[rows, slots] + 100)
    np.testing.assert_allclose(table.distance, expected.distances[rows, slots], atol=1e-10)
    np.testing.assert_array_equal(table.overlap, expected.overlap[rows, slots])
    if meant["metric"] == "manhattan":
        similarity = 1 - table.distance / table.overlap / default_prior(X if by == "user" else X.T, 1)
    else:
        similarity = 1 - table.distance
    np.testing.assert_allclose(table.similarity, similarity, atol=1e-12)


def test_similarity_is_negative_for_opposites_and_missing_without_a_scale():
    assert fk.similar_users([[5, 1], [0, 4]], 0, feedback="stars").similarity == pytest.approx([-1])
    clicks = fk.similar_users([[1, None, 1], [1, 1, None]], metric="manhattan", missing="zero")
    assert clicks.distance.tolist() == [2, 2]
    assert np.isnan(clicks.similarity).all()


def test_one_shared_rater_does_not_make_the_nearest_item():
    X = np.full((30, 3), np.nan)
    X[:6, 0], X[0, 1], X[3:, 2] = 5, 5, 5
    assert fk.similar_items(X, 0).neighbor.tolist() == [2, 1]
    assert fk.similar_items(X, 0, shrinkage=0).neighbor.tolist() == [1, 2]


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "correlation", "cityblock"])
@pytest.mark.parametrize("shift", [0, -1])
def test_a_table_of_factors_is_compared_as_it_is(metric, shift):
    factors = np.random.default_rng(0).gamma(0.7, 1, (40, 8)) + shift
    expected = np.sort(cdist(factors[:1], factors, metric)[0])[1:6]
    with_empty_row = np.vstack([factors, np.full(8, np.nan)])
    for function, X in (fk.similar_users, with_empty_row), (fk.similar_items, factors.T):
        np.testing.assert_allclose(function(X, 0, k=5, metric=metric).distance, expected)


def test_some_labels_and_blocks_are_parts_of_the_whole():
    X = sample(stars=False)
    whole = fk.similar_users(X, k=4)
    assert_same(fk.Table.concatenate(similar_blocks(X, by="user", k=4, block_rows=30)), whole)
    assert_same(
        fk.similar_users(X, [9, 2], k=4), fk.Table.concatenate(whole[whole.user == u] for u in (9, 2))
    )
    assert_same(fk.similar_users(X, [], k=4), whole[:0])


def test_a_duplicate_is_a_neighbour_but_the_row_itself_is_not():
    table = fk.similar_users(F, [0, 1], k=10**9, metric="manhattan", shrinkage=0)
    assert table.neighbor.tolist() == [1, 2, 3, 0, 2, 3]


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="no item 7"):
        fk.similar_items(F, [0, 7])
    with pytest.raises(ValueError, match="no two items"):
        fk.similar_items([[1, 2, None], [None, 4, 5]], metric="pearson")
    with pytest.raises(ValueError, match="cosine"):
        fk.similar_items(np.ones((3, 3)), metric="pearson")


@pytest.mark.parametrize("settings", [{}, {"weights": "similarity"}, {"metric": "pearson"}], ids=str)
def test_a_model_lists_its_fitted_neighbours_by_shrunk_similarity(settings):
    X = sample(60, 90, 0.2, stars=False)
    model, liking = fk.Recommender(k=70, neutral=3, **settings).fit(X), X - 3
    options = {"metric": "cosine", "missing": "zero"}
    if not settings:
        liking /= np.maximum((~np.isnan(X)).sum(axis=1, keepdims=True), 1) ** 0.25
    if "metric" in settings:
        options = {"metric": "pearson", "shrinkage": 50}
    overlap = reference.pairwise_overlap(X.T)
    similarity = np.nan_to_num(1 - reference.pairwise_distances(liking.T, **options)) * (1 - np.eye(90))
    if "metric" not in settings:
        similarity *= (overlap - 0.9) / (overlap + 9.1)
    table = model.similar_items(n=99)
    assert list(table.columns) == ["item", "rank", "neighbor", "similarity", "overlap"]
    np.testing.assert_array_equal(table.overlap, overlap[table.item, table.neighbor])
    np.testing.assert_allclose(table.similarity, similarity[table.item, table.neighbor], rtol=1e-3, atol=1e-6)
    best = -np.sort(-similarity)[:, :50]
    np.testing.assert_allclose(table.similarity, best[best > 1e-12], rtol=1e-3, atol=1e-6)


def test_a_model_filters_similar_items_before_it_counts_them():
    model = fk.Recommender().fit(
        fk.Ratings.from_matrix(sample(), items=[f"film {each}" for each in range(24)])
    )
    whole = model.similar_items("film 2", n=99).neighbor.tolist()
    with pytest.warns(fk.UnknownItemWarning, match="'gone'"):
        table = model.similar_items(["film 2", "gone", "film 2"], 2, candidates=whole[:4], exclude=whole[0])
    assert (table.neighbor.tolist(), table.rank.tolist()) == (whole[1:3] * 2, [1, 2, 1, 2])
    assert len(model.similar_items([])) == len(model.similar_items("film 2", candidates=[])) == 0
    with pytest.raises(ValueError, match="same for all users"):
        model.similar_items("film 2", exclude={0: ["film 1"]})
    with pytest.raises(ValueError, match="compared no items"):
        fk.Recommender(by="user").fit(F).similar_items(0)
