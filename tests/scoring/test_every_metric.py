"""Each metric of the registry is right against the oracle in everything that is built on distances."""

import io

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.cli import main
from fastknn.compat import scipy as scipy_like
from fastknn.compat import sklearn as sklearn_like
from fastknn.data.ties import scramble
from fastknn.metrics import METRIC_NAMES, metric_named

from .samples import every_cell, sample
from .test_recommender import assert_as_oracle

# Without stars no distances tie, and values on both sides of 0 give products of both signs.
X = DISTINCT = sample(16, 12, fill=0.8, stars=False) - 3
# By Hamming's distance, rows without equal values are all unrelated.
ALIKE = np.where(X > 0, 1.3, X)
LIKINGS = reference.likings(X, "counts")
every_metric = pytest.mark.parametrize("metric", METRIC_NAMES)


def stated(metric):
    return {"metric": metric, "missing": "skip", "min_overlap": 3, "shrinkage": 0}


@every_metric
@pytest.mark.parametrize("by", ["user", "item"])
def test_models(metric, by):
    X = ALIKE if metric == "hamming" else DISTINCT
    settings = {"by": by, "k": 4, **stated(metric)}
    table = fk.Predictor(**settings).fit(X).predict(*every_cell(X))
    estimates, counts = reference.predict(X, *every_cell(X), **settings)
    np.testing.assert_allclose(table.rating, estimates, atol=1e-9)
    np.testing.assert_array_equal(table.n_neighbors, counts)
    assert counts.any()
    for feedback in "signed", "counts":
        lists = fk.Recommender(weights="similarity", feedback=feedback, **settings).fit(X).recommend()
        assert_as_oracle(lists, X, len(X), feedback=feedback, **settings)


@every_metric
def test_similar_items(metric):
    compared = LIKINGS if metric_named(metric).missing_in_lists == "zero" else X
    distances, neighbors, _ = reference.kneighbors(compared.T, k=3, **stated(metric))
    table = fk.similar_items(X, k=3, feedback="counts", **stated(metric))
    np.testing.assert_array_equal(table.neighbor, neighbors[neighbors >= 0])
    np.testing.assert_allclose(table.distance, distances[neighbors >= 0], atol=1e-9)


@every_metric
@pytest.mark.parametrize("weights", ["uniform", "similarity", "distance"])
def test_impute(metric, weights):
    settings = {"k": 3, "weights": weights, **stated(metric)}
    if weights == "distance" and metric_named(metric).may_be_negative:
        for refused in (
            lambda: fk.impute(X, **settings),
            lambda: fk.Predictor(**settings),
            lambda: sklearn_like.KNNImputer(weights=weights, metric=f"nan_{metric}").fit_transform(X),
            lambda: sklearn_like.KNeighborsRegressor(weights=weights, metric=f"nan_{metric}").fit(
                X, range(16)
            ),
        ):
            with pytest.raises(ValueError, match="gives negative distances"):
                refused()
    else:
        np.testing.assert_allclose(fk.impute(X, **settings), reference.impute(X, **settings), atol=1e-9)


@every_metric
def test_drop_ins(metric):
    rows, name = np.delete(X, [3], axis=0), f"nan_{metric}"
    expected = reference.pairwise_distances(rows, metric=metric)
    np.testing.assert_allclose(scipy_like.cdist(rows, rows, name), expected, atol=1e-9)
    np.testing.assert_allclose(scipy_like.pdist(rows, name), expected[np.triu_indices(15, 1)], atol=1e-9)
    targets, nearest = np.arange(15.0), reference.kneighbors(rows, k=3, metric=metric).indices
    model = sklearn_like.KNeighborsRegressor(3, metric=name).fit(rows, targets)
    np.testing.assert_array_equal(model.kneighbors()[1], nearest)
    order = scramble(15)[0]  # In which a prediction takes rows that tie.
    voters = order[reference.kneighbors(rows[order], k=3, metric=metric).indices]
    np.testing.assert_allclose(model.predict(None)[order], targets[voters].mean(axis=1))
    filled = sklearn_like.KNNImputer(n_neighbors=3, metric=name).fit_transform(rows)
    np.testing.assert_allclose(filled, np.delete(reference.impute(rows, k=3, metric=metric), 5, axis=1))


@every_metric
def test_commands(metric, tmp_path, capsys):
    np.save(path := tmp_path / "ratings.npy", X)
    flags = f"--metric {metric} --missing skip --min-overlap 3 --shrinkage 0 -k 4"

    def run(command):
        assert main([*f"{command} {flags}".split(), str(path)]) == 0
        return fk.Table(dict(pd.read_csv(io.StringIO(capsys.readouterr().out)).items()))

    settings = {"k": 4, **stated(metric)}
    assert_as_oracle(
        run("recommend --by user --feedback signed --no-predicted"), X, len(X), feedback="signed", **settings
    )
    table = run("predict")
    np.testing.assert_allclose(table.rating, reference.predict(X, table.user, table.item, **settings)[0])
    neighbors = reference.kneighbors(X, **settings).indices
    np.testing.assert_array_equal(
        run("similar --users --feedback signed").neighbor, neighbors[neighbors >= 0]
    )
