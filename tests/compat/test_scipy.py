import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

from fastknn import reference
from fastknn.compat import inputs, metrics
from fastknn.compat.scipy import cdist, pdist
from fastknn.runtime import tuning

from .samples import MASKED, assert_same, normal, present_entries

pytestmark = pytest.mark.usefixtures("on_kernels")


@pytest.fixture
def narrow_bands(monkeypatch):
    monkeypatch.setattr(tuning, "BAND_ROWS", 16)


@pytest.mark.parametrize("p", [1, 3, np.inf])
def test_minkowski_across_bands(p, narrow_bands):
    X = normal(70, 9)
    assert_same(pdist(X, "minkowski", p=p), distance.pdist(X, "minkowski", p=p))


def test_every_spelling_means_what_it_does_in_scipy():
    X = np.abs(normal(9, 4)).round(3)
    for spelling in [*metrics._SPELLINGS.keys() - {"l1", "l2", "manhattan", "p", "infinity"}, "Euclidean"]:
        assert_same(pdist(X, spelling), distance.pdist(X, spelling))


@pytest.mark.parametrize("metric", [*inputs._SAME_BITS, "euclidean", "sqeuclidean"])
def test_where_distances_may_tie_they_have_scipys_bits(metric):
    X = np.random.default_rng(0).integers(0, 9, (60, 37)) / (10 if metric in inputs._SAME_BITS else 4)
    metric = metric.replace("manhattan", "cityblock")
    assert_same(pdist(X, metric), distance.pdist(X, metric), tolerance=0)


def test_columns_are_weighted():
    X, w = normal(20, 4), [2, 1, 0.5, 3]
    assert_same(cdist(X[:9], X, w=w), distance.cdist(X[:9], X, w=w))


def test_frames_are_matched_by_position():
    X = pd.DataFrame(normal(4, 3), columns=list("abc"))
    for metric in ("euclidean", "nan_euclidean"):
        assert_same(cdist(X, X[["c", "b", "a"]], metric), distance.cdist(X, X[["c", "b", "a"]]))


@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (16, 2), (17, 2), (32, 2)])
def test_edge_shapes(shape, narrow_bands):
    X = normal(*shape)
    assert_same(pdist(X), distance.pdist(X))
    assert_same(cdist(X, X[:1]), distance.cdist(X, X[:1]))


@pytest.mark.parametrize("metric", MASKED)
def test_masked_metrics_equal_the_oracle(metric, narrow_bands):
    X, options = normal(40, 8, gaps=0.4), {"p": 3} if metric == "nan_minkowski" else {}
    X[3], X[5, 0] = np.nan, 0
    expected = reference.pairwise_distances(X, metric=MASKED[metric], **options)
    assert_same(cdist(X[:9], present_entries(X), metric, **options), expected[:9])
    assert_same(pdist(X, metric, **options), expected[np.triu_indices(40, 1)])


def test_pdist_takes_the_prior_and_the_rounding_from_all_rows(narrow_bands):
    X = normal(40, 30, gaps=0.3) * np.linspace(1, 50, 40)[:, None]
    X[24:, 3:] = np.nan
    options = {"shrinkage": 4, "min_overlap": 2}
    square = cdist(X, X, "nan_euclidean", **options)
    assert_same(square, reference.pairwise_distances(X, **options))
    assert_same(pdist(X, "nan_euclidean", **options), square[np.triu_indices(40, 1)], tolerance=0)


def test_pdist_never_holds_the_square(narrow_bands):
    X = normal(1000, 4)
    out = pdist(X)
    tracemalloc.start()
    pdist(X, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4


def test_out_is_filled_and_returned():
    X, square, condensed = normal(6, 3), np.empty((6, 6)), np.empty(15)
    assert cdist(X, X, "sqeuclidean", out=square) is square
    assert pdist(X, "sqeuclidean", out=condensed) is condensed
    assert_same(condensed, distance.pdist(X, "sqeuclidean"))
    assert_same(square, distance.squareform(condensed))


def test_a_result_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="use fastknn"):
        pdist(np.zeros((3_000_000, 1)), "nan_euclidean")
