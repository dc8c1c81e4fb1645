"""Agreement with SciPy, scikit-learn and pandas, and with the oracle on real ratings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise
from sklearn.neighbors import NearestNeighbors

import fastknn as fk
from fastknn import reference

from .helpers import assert_close, assert_same, awkward, check_both, floats, metrics, stars, to_sparse


@pytest.mark.parametrize(
    "name", ["euclidean", "cityblock", "chebyshev", "correlation", "cosine", "minkowski", "canberra"]
)
def test_complete_data_matches_scipy(name):
    X, Y = floats(9, 14, gaps=0), floats(40, 14, gaps=0)
    options = {"metric": name, **({"p": 2.5} if name == "minkowski" else {})}
    for extra in ({}, {"rescale": False}, {"missing": "zero"}):
        assert_close(fk.pairwise_distances(X, Y, **options, **extra), cdist(X, Y, **options), options)


def test_gaps_match_scikit_learn():
    X, Y = floats(9, 5, gaps=0.5), floats(40, 5, gaps=0.5)
    assert_allclose(fk.pairwise_distances(X, Y), pairwise.nan_euclidean_distances(X, Y), rtol=1e-7)


def test_neighbours_match_scikit_learn():
    X = floats(120, 20)
    distances, indices = NearestNeighbors(metric="nan_euclidean").fit(X).kneighbors(n_neighbors=6)
    found = fk.kneighbors(X, k=6)
    assert_array_equal(found.indices, indices)
    assert_allclose(found.distances, distances, rtol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_missing_as_zero_matches_scikit_learn_on_sparse_input(metric):
    X, Y = (sparse.csr_array(np.nan_to_num(floats(rows, 60, gaps=0.8))) for rows in (9, 40))
    expected = pairwise.pairwise_distances(X, Y, metric=metric)
    assert_allclose(fk.pairwise_distances(X, Y, metric=metric, missing="zero"), expected, rtol=1e-10)


@pytest.mark.parametrize("min_overlap", [1, 6])
def test_pearson_matches_pandas(min_overlap):
    X = awkward(stars(40, 25))
    expected = pd.DataFrame(X.T).corr(min_periods=min_overlap).to_numpy()
    assert_allclose(fk.pairwise_similarities(X, min_overlap=min_overlap), expected, atol=1e-10)


@pytest.fixture(scope="module", params=["ml-latest-small", "movietweetings", "jester", "zacharski"])
def real_rows(request, real_data):
    """A sample of a public set's users, with NaN for a missing rating."""
    folder = real_data / request.param
    if request.param == "jester":
        return pd.read_csv(
            folder / "jester-data-1.csv.gz", header=None, na_values=[99], nrows=1500
        ).to_numpy()[:, 1:]
    if request.param == "zacharski":
        return pd.read_csv(folder / "Movie_Ratings.csv", index_col=0).to_numpy().T
    if request.param == "movietweetings":
        table = pd.read_csv(folder / "ratings.dat", sep=":", header=None, usecols=[0, 2, 4], nrows=4000)
    else:
        table = pd.read_csv(folder / "ratings.csv", nrows=12_000)
    user, item, rating = table.columns[:3]
    return table.pivot(index=user, columns=item, values=rating).to_numpy()


@metrics("euclidean", "pearson")
def test_real_ratings_match_the_oracle(real_rows, metric):
    queries = real_rows[:: len(real_rows) // 8]
    check_both(queries, real_rows, k=10, **metric)
    check_both(to_sparse(queries), to_sparse(real_rows), k=10, shrinkage=25, **metric)


def test_real_ratings_meet_each_other(real_rows):
    options = {"metric": "cosine", "missing": "zero"}
    found = fk.kneighbors(to_sparse(real_rows), k=5, **options)
    distances = reference.pairwise_distances(real_rows[:8], real_rows, **options)
    np.fill_diagonal(distances, np.nan)
    assert_close(found.distances[:8], np.sort(distances)[:, :5], options)
    assert_same(fk.Index(to_sparse(real_rows), n_jobs=1, **options).kneighbors(k=5), found)
