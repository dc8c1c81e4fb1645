import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import fastknn as fk
from fastknn import reference
from fastknn.data.compressed import entry_rows
from fastknn.evaluation.comparison import _differences
from fastknn.evaluation.splits import deal_folds

from .samples import F, N, assert_same, sample

X = sample(25, 30, stars=False)
PREDICTOR = {"k": 5, "metric": "euclidean", "shrinkage": 50}
RECOMMENDER = {"by": "user", "k": 5, "metric": "cosine", "missing": "zero", "neutral": 2}


@pytest.fixture(scope="module")
def result():
    models = {
        "r": fk.Recommender(**RECOMMENDER),
        "p": fk.Predictor(**PREDICTOR),
        "twin": fk.Predictor(**PREDICTOR),
    }
    return {row["model"]: row for row in fk.evaluate(X, models, folds=3, rng=4, threshold=4)}


def splits():
    folds = np.full(X.shape, -1)
    folds[~np.isnan(X)] = deal_folds(fk.Ratings.from_matrix(X).rows, 3, np.random.default_rng(4))
    return [(np.where(folds == fold, N, X), folds == fold) for fold in range(3)]


@pytest.mark.parametrize(("name", "fewest"), [("p", 1), ("biases", 99)])
def test_errors_agree_with_the_oracle(result, name, fewest):
    errors, backed = [], []
    for train, test in splits():
        estimates, counts = reference.predict(train, *np.nonzero(test), min_neighbors=fewest, **PREDICTOR)
        errors += list(estimates - X[test])
        backed += list(counts >= fewest)
    expected = np.sqrt(np.mean(np.square(errors))), np.mean(np.abs(errors)), np.mean(backed)
    assert [result[name][measure] for measure in ("rmse", "mae", "coverage")] == pytest.approx(expected)
    assert np.isnan(result[name]["ndcg"])


@pytest.mark.parametrize(("name", "k"), [("r", 5), ("popularity", 0)])
def test_list_measures_agree_with_the_oracle(result, name, k):
    threshold, judged, shown, known = 4, [], [], []
    for train, test in splits():
        lists = [reference.recommend(train, user, **{**RECOMMENDER, "k": k})[0] for user in range(len(X))]
        shown.append(len(np.unique(lists)) / X.shape[1])
        rated = ~np.isnan(train)
        known += list(rated.sum(axis=0)[np.concatenate(lists)] / rated.any(axis=1).sum())
        for items, relevant in zip(lists, test & (threshold <= X), strict=True):
            if relevant.any():
                order, hits = np.zeros(X.shape[1]), relevant[items].sum()
                order[items] = np.arange(10, 0, -1)
                reciprocal = max(relevant[items] / np.arange(1, len(items) + 1))
                judged.append(
                    [ndcg_score([relevant], [order], k=10), hits / relevant.sum(), hits / 10, reciprocal]
                )
    found = [
        result[name][measure]
        for measure in ("ndcg", "recall", "precision", "mrr", "catalog_coverage", "popularity")
    ]
    assert found == pytest.approx([*np.mean(judged, axis=0), np.mean(shown), np.mean(known)])


def test_differences_are_from_the_first_of_each_kind(result):
    assert list(result) == ["p", "twin", "biases", "r", "popularity"]
    for name in "p", "twin", "r":
        assert [result[name][column] for column in ("difference", "low", "high")] == [0, 0, 0]
    for name, first, measure in ("biases", "p", "rmse"), ("popularity", "r", "ndcg"):
        row = result[name]
        assert row["difference"] == pytest.approx(row[measure] - result[first][measure])
        assert row["low"] < row["difference"] < row["high"]


def test_the_interval_is_paired_and_as_wide_as_theory_says():
    rng, ones = np.random.default_rng(0), np.ones(400)
    level, gain = rng.normal(0, 50, 400), rng.normal(1, 2, 400)
    _, low, high = _differences("ndcg", np.array([[level, ones], [level + gain, ones]]), rng)[:, 1]
    margin = 1.96 * gain.std() / np.sqrt(400)
    assert [low, high] == pytest.approx([gain.mean() - margin, gain.mean() + margin], abs=0.15 * margin)


def test_each_users_ratings_are_spread_evenly():
    rows = fk.Ratings.from_matrix(sample(200, 12, 0.2)).rows
    sizes = np.zeros((200, 5))
    np.add.at(sizes, (entry_rows(rows), deal_folds(rows, 5, np.random.default_rng(0))), 1)
    assert np.ptp(sizes, axis=1).max() == 1
    assert np.ptp(sizes.sum(axis=0)) <= 1


def test_a_seed_repeats_and_the_given_model_is_left_alone():
    model = fk.Recommender().fit(F)
    before, first = model.recommend(), fk.evaluate(X, model)
    assert_same(fk.evaluate(X, model), first)
    assert fk.evaluate(X, model, rng=1).ndcg[1] != first.ndcg[1]
    assert_same(model.recommend(), before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 11}, "fewer folds"),
        ({"threshold": 6}, "highest rating, 5"),
        ({"models": {"a": fk.Predictor}}, "models must be"),
        ({"models": {"popularity": fk.Recommender()}}, "rename"),
        ({"ratings": [[N]]}, "no ratings"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fk.evaluate(**{"ratings": F, "models": fk.Predictor(), **arguments})


def test_a_threshold_is_rounded_as_the_ratings_were():
    X = np.random.default_rng(0).choice([0.1, 0.3, 0.7], (12, 6)).astype(np.float32)
    at_top, below = (fk.evaluate(X, fk.Recommender(), folds=2, threshold=each) for each in (0.7, 0.6))
    np.testing.assert_array_equal(at_top.ndcg, below.ndcg)
