import numpy as np
import pandas as pd
import pytest
from sklearn import impute

from fastknn import reference
from fastknn.compat.sklearn import KNNImputer
from fastknn.runtime import tuning

from .samples import assert_same, normal

N = np.nan


pytestmark = pytest.mark.usefixtures("on_kernels")


def with_empty_parts(rows, seed, marker=N):
    """Return tie-free values with gaps, an empty row, an empty column and a full one."""
    X = normal(rows, 8, gaps=0.25, seed=seed)
    X[:, 5] = normal(rows, 1, seed=seed + 9)[:, 0]
    X[2] = X[:, 3] = N
    return np.where(np.isnan(X), marker, X)


@pytest.mark.parametrize(
    ("weights", "missing_values", "add_indicator", "keep_empty_features"),
    [
        ("uniform", N, False, False),
        ("distance", -1, True, False),
        ("distance", N, False, True),
        (None, 0, True, True),
    ],
)
def test_equals_sklearn(weights, missing_values, add_indicator, keep_empty_features):
    options = {
        "weights": weights,
        "missing_values": missing_values,
        "add_indicator": add_indicator,
        "keep_empty_features": keep_empty_features,
    }
    Y, X = with_empty_parts(60, 0, missing_values), with_empty_parts(25, 1, missing_values)
    X[::2, 3] = 4.5
    ours, theirs = KNNImputer(**options), impute.KNNImputer(**options)
    assert_same(ours.fit_transform(Y), theirs.fit_transform(Y))
    assert_same(ours.transform(X), theirs.transform(X))
    assert_same(ours.transform(normal(3, 8)), theirs.transform(normal(3, 8)))
    names = theirs.get_feature_names_out().tolist()
    if keep_empty_features and "x3" not in names:
        names.insert(3, "x3")  # scikit-learn keeps this column but loses its name.
    assert ours.get_feature_names_out().tolist() == names


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_equals_sklearn_across_batches_and_shortlists(k, monkeypatch):
    monkeypatch.setattr(tuning, "GAPS_PER_BATCH", 200)
    Y, X = normal(500, 10, gaps=0.15), normal(200, 10, gaps=0.3, seed=1)
    ours, theirs = (kind(n_neighbors=k).fit(Y) for kind in (KNNImputer, impute.KNNImputer))
    for queries in (Y, X):
        assert_same(ours.transform(queries), theirs.transform(queries))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    "X",
    [
        [[2, 4], [N, 1], [3, N]],
        [[1], [N], [5]],
        [[1, 2, N], [1, 2, 7], [1, 3, 9], [5, 5, 5]],
    ],
)
def test_few_donors_none_and_an_exact_match(X, weights):
    options = {"n_neighbors": 2, "weights": weights}
    assert_same(KNNImputer(**options).fit_transform(X), impute.KNNImputer(**options).fit_transform(X))


def test_a_callable_sees_the_nearest_first():
    X = normal(50, 6, gaps=0.2)
    first_only = KNNImputer(
        metric="nan_minkowski", weights=lambda distances: np.ones_like(distances) * [1, 0, 0, 0, 0]
    )
    assert_same(first_only.fit_transform(X), impute.KNNImputer(n_neighbors=1).fit_transform(X))


@pytest.mark.parametrize("metric", ["manhattan", "pearson"])
def test_other_masked_metrics_equal_the_oracle(metric):
    X = normal(40, 20, gaps=0.2)
    assert_same(KNNImputer(metric=f"nan_{metric}").fit_transform(X), reference.impute(X, metric=metric))


def test_dtypes():
    X = normal(30, 6, gaps=0.2).astype(np.float32)
    assert_same(KNNImputer().fit_transform(X), impute.KNNImputer().fit_transform(X), 1e-5)
    counts = np.array([[1, -1], [2, 5], [9, 8], [4, 6]])
    options = {"missing_values": -1, "n_neighbors": 2, "add_indicator": True}
    assert_same(*(kind(**options).fit_transform(counts) for kind in (KNNImputer, impute.KNNImputer)))


@pytest.mark.parametrize("order", "CF")
def test_only_copy_false_fills_in_place(order, monkeypatch):
    monkeypatch.setattr(tuning, "GAPS_PER_BATCH", 10)
    X = np.array(normal(30, 6, gaps=0.2), order=order)
    expected = KNNImputer().fit_transform(X)
    assert np.isnan(X).any()
    assert KNNImputer(copy=False, keep_empty_features=True).fit(X.copy()).transform(X) is X
    assert_same(X, expected)


def test_frames_keep_their_labels():
    frame = pd.DataFrame(with_empty_parts(20, 0), columns=list("abcdefgh"), index=range(40, 0, -2))
    frame = frame.astype({"a": "Float64"})
    ours, theirs = (
        kind(add_indicator=True).set_output(transform="pandas").fit_transform(frame)
        for kind in (KNNImputer, impute.KNNImputer)
    )
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize(
    "weights",
    [lambda d: None, lambda d: np.exp(-d / d.mean(1)[:, None]), lambda d: -1 / d, lambda d: d.shape[1] + d],
)
def test_a_weights_callable_meets_a_column_with_fewer_donors_than_k(weights):
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[3:, 0] = X[10:15, 1] = np.nan
    expected = impute.KNNImputer(weights=weights).fit_transform(X)
    found = KNNImputer(metric="nan_minkowski", weights=weights).fit_transform(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)
