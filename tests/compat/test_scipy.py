import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

from fastknn import reference
from fastknn.compat import scipy as compat
from fastknn.compat.scipy import cdist, pdist

from .samples import MASKED, assert_same, normal, present_entries

PLAIN = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")),
    *(("minkowski", {"p": p}) for p in (0.5, 1, 1.5, 3, np.inf)),
    ("minkowski", {"w": None}),
]


@pytest.fixture
def narrow_bands(monkeypatch):
    monkeypatch.setattr(compat, "_BAND_ROWS", 16)


@pytest.mark.parametrize(("metric", "options"), PLAIN)
def test_equals_scipy(metric, options, narrow_bands):
    X, Y = normal(70, 9), normal(50, 9, seed=1)
    assert_same(cdist(X, Y, metric, **options), distance.cdist(X, Y, metric, **options))
    assert_same(cdist(X, X, metric, **options), distance.cdist(X, X, metric, **options))
    assert_same(pdist(X, metric, **options), distance.pdist(X, metric, **options))


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine", "correlation"])
def test_nan_and_zero_rows_give_what_scipy_gives(metric):
    X = normal(12, 5)
    X[1, 2] = X[4, 0] = np.nan
    X[7] = 0
    assert_same(cdist(X[:9], X, metric), distance.cdist(X[:9], X, metric))


def test_every_spelling_means_what_it_does_in_scipy():
    X = normal(5, 4)
    for spelling in [*compat._FULL_NAMES, "Euclidean"]:
        assert_same(pdist(X, spelling), distance.pdist(X, spelling))


@pytest.mark.parametrize("convert", [np.float32, np.uint8, np.bool_, np.asfortranarray, np.ndarray.tolist])
def test_any_input_is_measured_in_float64(convert):
    X = convert(np.abs(normal(9, 6)) * 20)
    assert_same(pdist(X), distance.pdist(X))


def test_frames_are_matched_by_position():
    X = pd.DataFrame(normal(4, 3), columns=list("abc"))
    for metric in ("euclidean", "nan_euclidean"):
        assert_same(cdist(X, X[["c", "b", "a"]], metric), distance.cdist(X, X[["c", "b", "a"]]))


@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (2, 3), (3, 0), (16, 2), (17, 2), (32, 2)])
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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "mahalanobis"}, "cannot compute 'mahalanobis'.*'nan_pearson'"),
        ({"metric": distance.euclidean}, "cannot compute a callable"),
        ({"w": np.ones(3)}, "cannot honour the parameter 'w'"),
        ({"p": 3}, "cannot honour the parameter 'p' of metric='euclidean'"),
        ({"shrinkage": 3}, "cannot honour the parameter 'shrinkage'"),
        ({"metric": "minkowski", "p": 0}, "p must be greater than 0"),
        ({"out": np.empty(2)}, "out must have the shape"),
        ({"out": np.empty(6, np.float32)}, "out must be a NumPy array"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(arguments, message):
    X = normal(4, 3)
    with pytest.raises((TypeError, ValueError), match=message):
        cdist(X, X, **arguments)
    with pytest.raises((TypeError, ValueError), match=message):
        pdist(X, **arguments)


def test_bad_input_is_named():
    X = normal(3, 3)
    with pytest.raises(ValueError, match="XA has 2 columns but XB has 3"):
        cdist(X[:, :2], X)
    with pytest.raises(ValueError, match="XA must be 2-D"):
        cdist(X[0], X)
    with pytest.raises(ValueError, match=r"XB is sparse.*nan_euclidean"):
        cdist(X, present_entries(X))
    with pytest.raises(ValueError, match="infinite"):
        pdist(X * np.inf)
    with pytest.raises(ValueError, match="shares memory"):
        pdist(X, out=X[0])
    with pytest.raises(MemoryError, match="use fastknn"):
        pdist(np.zeros((3_000_000, 1)))
