"""The order of a table's rows does not bias what is estimated from equally near ones."""

import numpy as np
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.compat.routing import without_thresholds
from fastknn.compat.sklearn import KNeighborsClassifier, KNeighborsRegressor, KNNImputer

from .samples import N, every_cell, sample

RNG = np.random.default_rng(0)
# Five yes-or-no columns that say nothing of the year, by which the table is sorted.
KINDS, YEARS, HIDDEN = (
    RNG.integers(2, size=(3000, 5)) * 1.0,
    np.linspace(1900, 2000, 3000),
    RNG.random(3000) < 0.2,
)
TABLE = np.c_[KINDS, np.where(HIDDEN, N, YEARS)]


def predicted(by):
    model = fk.Predictor(by, 5, "euclidean", center="global", weights="uniform", clip=False)
    cells = np.flatnonzero(HIDDEN), 5
    return (
        model.fit(TABLE).predict(*cells) if by == "user" else model.fit(TABLE.T).predict(*cells[::-1])
    ).rating


@pytest.mark.parametrize(
    "estimate",
    [
        lambda: fk.impute(TABLE, k=5)[HIDDEN, 5],
        lambda: KNNImputer().fit_transform(TABLE)[HIDDEN, 5],
        lambda: KNNImputer().fit(TABLE[~HIDDEN]).transform(TABLE[HIDDEN])[:, 5],
        lambda: predicted("user"),
        lambda: predicted("item"),
        lambda: KNeighborsRegressor().fit(KINDS, YEARS).predict(KINDS),
        lambda: KNeighborsRegressor().fit(KINDS, YEARS).predict(None),
        lambda: KNeighborsClassifier().fit(KINDS, YEARS > 1950).predict_proba(KINDS) @ [1925, 1975],
    ],
)
def test_estimates_do_not_lean_towards_the_first_rows(estimate):
    # The earliest rows would give 1903.
    with without_thresholds():
        assert estimate().mean() == pytest.approx(1950, abs=7)


def test_kneighbors_of_a_voting_estimator_keeps_its_order():
    with without_thresholds():
        found = KNeighborsRegressor().fit(KINDS, YEARS).kneighbors(return_distance=False)
    np.testing.assert_array_equal(found, fk.kneighbors(KINDS, k=5).indices)


@pytest.mark.parametrize(("rows", "fill"), [(40, 0.5), (250, 0.9)])
def test_ties_fall_as_in_the_oracle(rows, fill):
    X, options = sample(rows, 8, fill), {"k": 3, "metric": "manhattan", "rescale": False, "min_overlap": 1}
    np.testing.assert_allclose(fk.impute(X, **options), reference.impute(X, **options), atol=1e-12)
    cells, options = every_cell(X)[:, ::7], options | {"by": "user", "weights": "uniform", "damping": 0}
    found = fk.Predictor(**options).fit(X).predict(*cells).rating
    np.testing.assert_allclose(found, reference.predict(X, *cells, **options)[0], atol=1e-12)
