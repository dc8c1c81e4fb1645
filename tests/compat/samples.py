import numpy as np
from scipy import sparse

MASKED = {
    "nan_euclidean": "euclidean",
    "nan_manhattan": "manhattan",
    "nan_minkowski": "minkowski",
    "nan_cosine": "cosine",
    "nan_pearson": "pearson",
}


def normal(rows, columns, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    X[rng.random(X.shape) < gaps] = np.nan
    return X


def present_entries(X):
    """Return X as a sparse array that stores its zeros and leaves out its gaps."""
    where = np.nonzero(~np.isnan(X))
    return sparse.csr_array((X[where], where), shape=X.shape)


def assert_same(ours, theirs, tolerance=1e-10):
    """Compare values, shapes, dtypes and types, through tuples, lists and arrays of arrays."""
    assert type(ours) is type(theirs)
    if sparse.issparse(ours):
        assert ours.shape == theirs.shape
        assert_same(*((m.data, m.indices.tolist(), m.indptr.tolist()) for m in (ours, theirs)), tolerance)
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance)
    elif np.asarray(ours).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)
