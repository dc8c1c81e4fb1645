from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import surprise
from scipy import sparse

HOMES = [
    import_module(f"fastknn.compat.{name}")
    for name in (
        "pandas",
        "scipy",
        "sklearn.imputer",
        "sklearn.neighbors",
        "sklearn.pairwise",
        "surprise.algorithms",
    )
]
THEIRS = SimpleNamespace(**{name: value for home in HOMES for name, value in vars(home.ORIGINALS).items()})
OURS = SimpleNamespace(**{name: getattr(home, name) for home in HOMES for name in vars(home.ORIGINALS)})

MASKED = {"nan_minkowski": "minkowski", "nan_pearson": "pearson"}


def normal(rows, columns, gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    X[rng.random(X.shape) < gaps] = np.nan
    return X


def present_entries(X):
    """Return X as a sparse array that stores its zeros and leaves out its gaps."""
    where = np.nonzero(~np.isnan(X))
    return sparse.csr_array((X[where], where), shape=X.shape)


def dataset(triples, scale=(1, 5)):
    return surprise.Dataset.load_from_df(pd.DataFrame(triples), surprise.Reader(rating_scale=scale))


def assert_same(ours, theirs, tolerance=1e-10, zero=0):
    """Compare values, shapes, dtypes and types, through tuples, lists and arrays of arrays.

    Values below `zero` count as 0: scikit-learn leaves the root of a rounding error between equal rows.
    """
    assert type(ours) is type(theirs), (ours, theirs)
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, rtol=tolerance, atol=tolerance)
    elif sparse.issparse(ours):
        assert ours.shape == theirs.shape
        assert_same(*((m.data, m.indices.tolist(), m.indptr.tolist()) for m in (ours, theirs)), tolerance)
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        assert len(ours) == len(theirs), (ours, theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, tolerance, zero)
    elif np.asarray(ours).dtype.kind == "f":
        ours, theirs = np.array(ours), np.array(theirs)
        assert ours.shape == theirs.shape
        is_zero = (abs(ours) < zero) & (abs(theirs) < zero)
        ours[is_zero] = theirs[is_zero] = 0
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)
