from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.impute import KNNImputer

import fastknn as fk
from fastknn import reference
from fastknn.runtime import tuning
from tests.scoring.samples import F, N, sample

plain = partial(fk.impute, method="neighbors")


@pytest.mark.parametrize(("rows", "columns", "fill"), [(30, 10, 0.6), (200, 8, 0.8), (100, 80, 0.03)])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"weights": "distance", "k": 2, "metric": "manhattan"},
        {"weights": "similarity", "metric": "manhattan", "rescale": False},
        {"weights": "similarity", "shrinkage": 3, "k": 1000},
    ],
    ids=str,
)
def test_agrees_with_the_oracle(rows, columns, fill, settings):
    X = sample(rows, columns, fill, stars=False)
    np.testing.assert_allclose(plain(X, **settings), reference.impute(X, **settings), atol=1e-9)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_agrees_with_scikit_learn(weights):
    X = np.delete(sample(200, 12, 0.8, stars=False), 5, axis=1)
    np.testing.assert_allclose(
        plain(X, weights=weights), KNNImputer(weights=weights).fit_transform(X), atol=1e-8
    )


def test_batches_and_threads_change_no_bit(monkeypatch):
    X = sample(300, 10, 0.8, stars=False)
    whole = plain(X, n_jobs=1)
    monkeypatch.setattr(tuning, "GAPS_PER_BATCH", 77)
    monkeypatch.setattr(tuning, "CELLS_PER_BLOCK", 1)
    monkeypatch.setattr(tuning, "ENTRIES_PER_BLOCK", 1)
    np.testing.assert_array_equal(plain(X, n_jobs=3), whole)


def test_donors_must_have_the_column_and_share_another():
    assert plain(F, k=1, metric="manhattan")[0, 2] == 5
    assert plain([[2, 4], [N, 1], [3, N]], k=2)[2, 1] == 4


def test_without_donors_the_column_mean_is_used_and_an_empty_column_stays():
    np.testing.assert_array_equal(plain([[1, N], [N, N], [5, N]]), [[1, N], [3, N], [5, N]])
    assert np.isnan(plain([[N, N]])).all()
    assert plain(np.zeros((0, 3))).shape == (0, 3)


def test_input_is_left_alone_and_its_kind_comes_back():
    expected, X = reference.impute(F, k=1), F.astype(np.float32)
    assert plain(X, k=1).dtype == np.float32
    np.testing.assert_array_equal(X, F)
    assert not np.shares_memory(plain(expected), expected)
    np.testing.assert_array_equal(plain(sparse.csr_array(np.nan_to_num(F)), k=1), expected)
    labels = {"index": list("wxyz"), "columns": list("abc")}
    pd.testing.assert_frame_equal(plain(pd.DataFrame(F, **labels), k=1), pd.DataFrame(expected, **labels))
    filled = plain(pl.DataFrame(F, schema=list("abc")).fill_nan(None), k=1)
    assert filled.equals(pl.DataFrame(expected, schema=list("abc")))


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="weights must be"):
        plain(F, weights="nearness")
    with pytest.raises(ValueError, match="infinite"):
        plain([[1, np.inf], [1, 2]])
    with pytest.raises(MemoryError, match="Predictor"):
        plain(sparse.csr_array((10**6, 10**7)))


def test_the_flights_gaps_come_from_their_nearest_rows(real_data):
    table = pd.read_parquet(real_data / "flights" / "flights.parquet").select_dtypes("number")[:6000]
    X = (table / table.std().replace(0, 1)).to_numpy()
    X += np.random.default_rng(0).normal(0, 1e-6, X.shape)  # So that no two donors tie.
    filled = plain(X, k=5)
    for row, column in np.argwhere(np.isnan(X))[::15]:
        donors = X[~np.isnan(X[:, column])]
        nearest = reference.kneighbors(X[row : row + 1], donors, k=5, min_overlap=1).indices[0]
        assert filled[row, column] == pytest.approx(donors[nearest, column].mean())
