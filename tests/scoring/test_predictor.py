import pickle

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.scoring.people import UnknownItemWarning

from .samples import F, N, assert_same, every_cell, sample

PEARSON = {"metric": "pearson", "shrinkage": 50}
PLAIN_MEAN = {"center": "global", "weights": "uniform"}
STAR_SETTINGS = [
    PEARSON,
    {**PEARSON, "center": "mean", "min_neighbors": 3, "clip": (2, 4)},
    {**PEARSON, "center": "zscore", "damping": 0, "clip": False},
    {"metric": "pearson", "shrinkage": 0, "center": "global"},
    {"metric": "manhattan", "shrinkage": 0, "weights": "distance", "damping": 0, "min_neighbors": 2},
    {"metric": "manhattan", "shrinkage": 0, "prior": 1, "damping": 0},
    {"metric": "manhattan", "rescale": False},
    {"metric": "cosine", "missing": "zero"},
    {"metric": "cosine", "missing": "zero", "weights": "uniform", "damping": 0},
    {"metric": "chebyshev"},
]
REAL_SETTINGS = [
    {"metric": "euclidean", "shrinkage": 50},
    {"metric": "minkowski", "p": 1.5, "shrinkage": 2, "center": "zscore"},
    {"metric": "euclidean", "missing": "zero", "rescale": False},
]


def assert_as_oracle(table, X, users, items, tolerance=1e-9, **settings):
    estimates, counts = reference.predict(X, users, items, **settings)
    np.testing.assert_array_equal(table.n_neighbors, counts)
    np.testing.assert_allclose(table.rating, estimates, atol=tolerance, rtol=0)
    backed = counts >= settings.get("min_neighbors", 1)
    assert backed.any()
    np.testing.assert_array_equal(table.source, np.where(backed, "neighbors", "baseline"))


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("settings", STAR_SETTINGS + REAL_SETTINGS, ids=str)
def test_fitted_and_new_people_agree_with_the_oracle(by, settings):
    X, new = (sample(users, 14, 0.6, stars=settings in STAR_SETTINGS, seed=users) for users in (18, 5))
    settings = {"by": by, "k": 4, **settings}
    model = fk.Predictor(**settings).fit(X)
    assert_as_oracle(model.predict(*every_cell(X)), X, *every_cell(X), **settings)
    table = model.predict_for(fk.Ratings.from_matrix(new), items=range(14))
    assert_as_oracle(table, X, *every_cell(new), new=new, **settings)


def test_defaults_and_float32():
    X = sample()
    table = fk.Predictor(method="neighbors").fit(X.astype(np.float32)).predict_missing()
    assert_as_oracle(table, X, *np.nonzero(np.isnan(X)), 1e-5, by="item", k=40, damping=0.5, **PEARSON)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize(("users", "items", "fill"), [(300, 12, 0.8), (60, 90, 0.15), (150, 150, 0.03)])
def test_no_bit_depends_on_the_batch_the_threads_or_pickling(by, users, items, fill):
    X = sample(users, items, fill, stars=False)
    model = fk.Predictor(by=by, k=3, n_jobs=3).fit(X)
    whole = model.predict_missing()
    alone = pickle.loads(pickle.dumps(fk.Predictor(by=by, k=3, n_jobs=1).fit(X)))
    assert_same(fk.Table.concatenate(alone.predict_missing_blocks(block_rows=2000)), whole)
    assert_same(fk.Table.concatenate(alone.predict_blocks(whole.user, whole.item, block_rows=1999)), whole)
    for user in range(6):
        assert_same(alone.predict_missing(user), whole[whole.user == user])
    for row in np.flatnonzero(whole.n_neighbors)[::97][:15]:
        assert alone.predict(whole.user[row], whole.item[row])[0] == whole[row]
    many = model.predict_for(fk.Ratings.from_matrix(X))
    one = model.predict_for(pd.Series(X[1]))
    np.testing.assert_array_equal(one.rating, many.rating[many.user == 1])


def test_neighbours_are_sought_among_those_who_rated_the_item():
    model = fk.Predictor(by="user", k=1, metric="manhattan", shrinkage=0, **PLAIN_MEAN).fit(F)
    assert model.predict(0, 2).rating == pytest.approx([5])
    # A known rating does not predict itself.
    assert model.predict(2, 2).rating == pytest.approx([1])


def test_an_exact_zero_correlation_has_no_weight():
    table = fk.Predictor(by="user", shrinkage=0, damping=0).fit([[1, 2, 3, N], [2, 4, 2, 5]]).predict(0, 3)
    assert (table.n_neighbors[0], table.source[0]) == (0, "baseline")


def test_a_constant_row_has_no_spread():
    X = [[2.7, 2.7, 2.7, N], [1, 2, 4, 5], [0.1, 0.1, 0.1, 0.1], [1, 3, 2, N]]
    model = fk.Predictor(by="user", metric="manhattan", center="zscore", weights="uniform", clip=False).fit(X)
    z = (5 - 3) / np.std([1, 2, 4, 5])
    assert model.predict([0, 3], 3).rating == pytest.approx([2.7, 2 + np.std([1, 3, 2]) * z / 2])


def test_the_rating_scale_does_not_matter():
    X = sample(stars=False)
    small, large = (fk.Predictor(metric="euclidean").fit(scale * X).predict_missing() for scale in (1, 20))
    np.testing.assert_allclose(20 * small.rating, large.rating)


def test_unknown_labels_get_the_known_part_of_the_base():
    ratings = fk.Ratings.from_matrix([[5, 1], [4, N]], ["al", "bo"], ["x", "y"])
    pairs = ["zed", "al", "zed", 7], ["x", "zip", "zip", "y"]
    table = fk.Predictor(center="mean").fit(ratings).predict(*pairs)
    assert table.source.tolist() == ["unknown_user", "unknown_item", "unknown_user", "unknown_user"]
    assert table.rating == pytest.approx([4.5, 10 / 3, 10 / 3, 1])
    assert (table.user.tolist(), table.item.tolist()) == pairs
    assert fk.Predictor(by="user", center="mean").fit(ratings).predict(*pairs).rating[1] == pytest.approx(3)
    assert fk.Predictor().fit(ratings).predict_missing(["zed", "bo"]).item.tolist() == ["x", "y", "y"]


def test_a_new_persons_unknown_items_are_ignored_with_one_warning():
    model = fk.Predictor().fit(sample())
    with pytest.warns(UnknownItemWarning, match="98, 99") as caught:
        table = model.predict_for({2: 5, 98: 1, 0: 1, 99: 3, 7: None})
    assert [warning.filename for warning in caught] == [__file__]
    assert_same(table, model.predict_for({0: 1, 2: 5}))
    assert set(table.user) == {"new"}
    assert table.item.tolist() == [1, *range(3, 24)]
    assert model.predict_for({0: 1}, items=[99]).source.tolist() == ["unknown_item"]
    assert set(model.predict_for({}).source) == {"baseline"}


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("settings", [{}, {"metric": "manhattan", "rescale": False}, {"weights": "uniform"}])
def test_an_explanation_adds_up_to_the_estimate(by, settings):
    X = sample()
    model = fk.Predictor(by=by, k=5, center="global", clip=False, **settings).fit(X)
    table, estimate, mean = model.explain(1, 2), model.predict(1, 2)[0], np.nanmean(X)
    assert list(table.columns) == ["neighbor", "distance", "overlap", "weight", "rating"]
    assert len(table) == estimate["n_neighbors"] > 1
    shift = table.weight @ (table.rating - mean) / (table.weight.sum() + model.damping)
    assert mean + shift == pytest.approx(estimate["rating"])
    assert (np.diff(table.distance) >= 0).all()
    rows, row, column = (X, 1, 2) if by == "user" else (X.T, 2, 1)
    np.testing.assert_array_equal(table.rating, rows[table.neighbor, column])
    np.testing.assert_array_equal(table.overlap, reference.pairwise_overlap(rows)[row, table.neighbor])
    assert len(model.explain(3, 5)) == 0


def test_nothing_asked_gives_an_empty_table():
    model = fk.Predictor().fit(F)
    for table in model.predict([], []), model.predict_missing([]), model.predict_missing([2]):
        assert list(table.columns) == ["user", "item", "rating", "n_neighbors", "source"]
        assert len(table) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fk.Predictor().fit(np.ones((3, 3))), "cosine.*missing=.zero"),
        (lambda: fk.Predictor().fit([[N]]), "no ratings"),
        (lambda: fk.Predictor().fit(F).predict(["1", "2"], [0, 1]), "integers.*text"),
        (lambda: fk.Predictor().fit(F).predict_for({"1": 4}), "integers.*text"),
        (lambda: fk.Predictor().fit(F).predict([1], [0, 1]), "one length"),
        (lambda: fk.Predictor().fit(F).predict_for([4, 2, 1]), "dict"),
        (lambda: fk.Predictor().fit(F).predict_for({0: "good"}), "text"),
        (lambda: fk.Predictor().fit(F).explain(0, 9), "no item 9"),
        (lambda: fk.Predictor().predict(0, 0), "not fitted"),
        (lambda: fk.Predictor(by="film"), "by must be"),
        (lambda: fk.Predictor(k=0), "k must be"),
        (lambda: fk.Predictor(k=2, min_neighbors=3), "min_neighbors"),
        (lambda: fk.Predictor(center="median"), "center must be"),
        (lambda: fk.Predictor(damping=-1), "damping must be"),
        (lambda: fk.Predictor(clip=(5, 1)), "clip must be"),
        (lambda: fk.Predictor(metric="chebyshev", shrinkage=5), "shrinkage"),
        (lambda: fk.Predictor(shrinkge=5), "shrinkage"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_explain_when_none_of_the_nearest_rows_has_the_item():
    X = np.c_[np.arange(1000.0), np.ones(1000)]
    X[:200, 1] = np.nan
    model = fk.Predictor(by="user", k=5, metric="euclidean", weights="uniform").fit(X)
    assert model.explain(0, 1).neighbor.tolist() == [200, 201, 202, 203, 204]


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_z_scores_do_not_depend_on_the_scale(scale):
    X = np.array([[5, 3, 1, np.nan], [4, 3, 2, 5], [5, 1, 2, 2], [1, 2, np.nan, 4]])
    usual, scaled = (
        fk.Predictor(by="user", center="zscore").fit(Y).predict_missing() for Y in (X, X * scale)
    )
    np.testing.assert_allclose(scaled.rating / scale, usual.rating, rtol=1e-12)
