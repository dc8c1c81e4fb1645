"""Bad input gets an error that names the argument and the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastknn as fk

from .helpers import N, check_neighbors, floats, read_only, stars, to_sparse

GOOD = np.array([[1.0, 2, N], [N, 3, 4]])


def tampered(format, **arrays):
    """Return a valid matrix of shape (2, 3) with four entries, after assigning to its arrays."""
    X = to_sparse(GOOD).tobsr((1, 1)) if format == "bsr" else to_sparse(GOOD).asformat(format)
    for name, value in arrays.items():
        setattr(X, name, tuple(map(np.array, value)) if name == "coords" else np.array(value))
    return X


def tampered_lists(rows, data):
    X = to_sparse(GOOD).tolil()
    X.rows[0], X.data[0] = rows, data
    return X


def one_row(indices):
    X = to_sparse([1, 2, N])
    X.indices = np.array(indices)
    return X


BAD_TABLES = {
    "infinity": ([[1, np.inf, 2]], ValueError, "infinit"),
    "float32 infinity": (np.float32([[1, 2, 3], [N, 2, -np.inf]]), ValueError, "infinit"),
    "sparse infinity": (to_sparse([[1, N, -np.inf]]), ValueError, "infinit"),
    "huge integer": ([[1, 2, 10**400]], ValueError, "too large"),
    "complex": (GOOD + 1j, TypeError, "complex"),
    "sparse complex": (to_sparse(GOOD) * 1j, TypeError, "complex"),
    "complex among objects": ([[1, None, 1j]], TypeError, "complex"),
    "text": ([["1", "2", "3"]], TypeError, "text"),
    "text among objects": ([[1, None, "3"]], TypeError, "text.*'3'"),
    "pandas text": (pd.DataFrame({"who": ["Ann"], "a": [1], "b": [2]}), TypeError, "'who'.*text"),
    "polars text": (pl.DataFrame({"who": ["Ann"], "a": [1], "b": [2]}), TypeError, "'who'.*text"),
    "dates": (np.zeros((1, 3), "datetime64[D]"), TypeError, "datetime"),
    "durations": (np.zeros((1, 3), "timedelta64[D]"), TypeError, "timedelta"),
    "lazy frame": (pl.DataFrame(GOOD).lazy(), TypeError, "collect"),
    "ragged": ([[1, 2, 3], [1, 2]], ValueError, "differ in length"),
    "three dimensions": (np.zeros((2, 3, 3)), ValueError, "2-D"),
    "sparse three dimensions": (sparse.coo_array(np.ones((2, 3, 3))), ValueError, "2-D"),
    "a number": (3.0, TypeError, "float"),
    "a path": ("ratings.csv", TypeError, "str"),
    "a dict": ({"a": 1}, TypeError, "dict"),
    "too many rows": (sparse.coo_array((2**31, 3)), ValueError, "limit"),
    "too many columns": (sparse.csr_array((1, 2**31)), ValueError, "limit"),
}
MALFORMED = {
    "column too large": tampered("csr", indices=[0, 1, 1, 3]),
    "negative column": tampered("csr", indices=[-1, 1, 1, 2]),
    "column that wraps in 32 bits": tampered("csr", indices=[0, 1, 1, 2**32 + 2]),
    "fractional columns": tampered("csr", indices=[0, 1, 1, 1.5]),
    "short indices": tampered("csr", indices=[0, 1, 1]),
    "short data": tampered("csr", data=[1.0]),
    "2-D data": tampered("csr", data=np.ones((4, 2))),
    "short indptr": tampered("csr", indptr=[0, 4]),
    "indptr past the end": tampered("csr", indptr=[0, 2, 400]),
    "falling indptr": tampered("csr", indptr=[0, 400, 4]),
    "negative indptr": tampered("csr", indptr=[0, -2, 4]),
    "late indptr": tampered("csr", indptr=[1, 2, 4]),
    "one row, too large": one_row([0, 3]),
    "one row, negative": one_row([-1, 2]),
    "one row, unsorted": one_row([9, 0]),
    "csc row too large": tampered("csc", indices=[0, 0, 1, 2]),
    "csc indptr": tampered("csc", indptr=[0, 9, 3, 4]),
    "coo row too large": tampered("coo", coords=([0, 0, 1, 10**9], [0, 1, 1, 2])),
    "coo negative column": tampered("coo", coords=([0, 0, 1, 1], [0, 1, 1, -2])),
    "coo lengths": tampered("coo", coords=([0, 0, 1], [0, 1, 1, 2])),
    "bsr column": tampered("bsr", indices=[0, 1, 1, 3]),
    "bsr blocks": tampered("bsr", data=np.ones((4, 2, 2))),
    "dia offsets": tampered("dia", offsets=[0]),
    "lil column": tampered_lists([0, 7], [1.0, 2.0]),
    "lil lengths": tampered_lists([0, 1], [1.0]),
}
STORED_TWICE = {
    "csr": tampered("csr", indices=[0, 1, 1, 1]),
    "unsorted csr": tampered("csr", indices=[0, 1, 2, 1], indptr=[0, 1, 4]),
    "csc": tampered("csc", indices=[0, 1, 1, 1]),
    "coo": sparse.coo_array(([1, 2, -1], ([1, 0, 1], [1, 0, 1])), shape=(2, 3)),
    "bsr": tampered("bsr", indices=[0, 1, 1, 1]),
}
BAD_TABLES |= {name: (X, ValueError, "malformed") for name, X in MALFORMED.items()}
BAD_TABLES |= {
    f"twice in {name}": (X, ValueError, "row 1, column 1.*twice") for name, X in STORED_TWICE.items()
}


@pytest.mark.parametrize(("table", "error", "cause"), BAD_TABLES.values(), ids=BAD_TABLES)
def test_bad_table(table, error, cause):
    calls = [
        ("X", lambda: fk.kneighbors(table)),
        ("X", lambda: fk.pairwise_distances(table, GOOD)),
        ("X", lambda: fk.pairwise_overlap(table, GOOD)),
        ("X", lambda: fk.Index(GOOD).kneighbors(table)),
        ("Y", lambda: fk.radius_neighbors(GOOD, table, radius=1)),
        ("Y", lambda: fk.pairwise_overlap(GOOD, table)),
        ("Y", lambda: fk.Index(table)),
    ]
    for name, call in calls:
        with pytest.raises(error, match=cause) as caught:
            call()
        assert caught.match(rf"\b{name}\b")


@pytest.mark.parametrize("make", [floats, stars])
def test_infinity_in_the_last_cell_of_a_large_input(engine, make):
    X = make(5000, 33)
    X[-1, -1] = np.inf
    for inputs in ((X, X[:5]), (X[:5], X), (to_sparse(X), X[:5])):
        with pytest.raises(ValueError, match="infinit"):
            fk.kneighbors(*inputs)


BAD_OPTIONS = [
    ({"metric": "euclidian"}, ValueError, "metric.*did you mean 'euclidean'"),
    ({"metric": len}, TypeError, "metric"),
    ({"metric": "euclidean", "p": 2}, ValueError, "minkowski"),
    ({"p": 3}, ValueError, "minkowski"),
    *(({"metric": "minkowski", "p": p}, ValueError, "p must") for p in (0, -1, N, -np.inf)),
    ({"metric": "minkowski", "p": "3"}, TypeError, "p must"),
    ({"missing": "drop"}, ValueError, "missing.*'skip', 'zero'"),
    ({"rescale": "false"}, TypeError, "rescale"),
    ({"min_overlap": 0}, ValueError, 'min_overlap.*missing="zero"'),
    ({"min_overlap": -1, "missing": "zero"}, ValueError, "min_overlap"),
    ({"min_overlap": 2.5}, TypeError, "min_overlap"),
    *(({"shrinkage": value}, ValueError, "shrinkage") for value in (-1, N, np.inf)),
    ({"shrinkage": True}, TypeError, "shrinkage"),
    ({"shrinkage": 1, "metric": "chebyshev"}, ValueError, "finite p"),
    ({"shrinkage": 1, "metric": "minkowski", "p": np.inf}, ValueError, "finite p"),
    ({"shrinkage": 1, "rescale": False}, ValueError, "rescale=True"),
    ({"shrinkage": 1, "missing": "zero"}, ValueError, 'missing="skip"'),
    *(({"shrinkage": 1, "prior": value}, ValueError, "prior") for value in (0, -1, N, np.inf)),
    ({"n_jobs": 0}, ValueError, "n_jobs"),
    ({"n_jobs": 1.5}, TypeError, "n_jobs"),
    ({"progress": "yes"}, TypeError, "progress"),
    ({"min_overlaps": 2}, TypeError, "did you mean 'min_overlap'"),
    ({"n_neighbors": 2}, TypeError, "did you mean 'k'"),
]


@pytest.mark.parametrize(
    ("options", "error", "cause"), BAD_OPTIONS, ids=[str(case[0]) for case in BAD_OPTIONS]
)
def test_bad_option(options, error, cause):
    for function in (fk.pairwise_distances, fk.kneighbors, fk.Index):
        with pytest.raises(error, match=cause):
            function(GOOD, **options)


@pytest.mark.parametrize(
    ("k", "error"), [(0, ValueError), (-1, ValueError), (2.0, TypeError), (True, TypeError)]
)
def test_bad_k(k, error):
    with pytest.raises(error, match="k must"):
        fk.kneighbors(GOOD, k=k)


@pytest.mark.parametrize(("radius", "error"), [(-1, ValueError), (N, ValueError), ("1", TypeError)])
def test_bad_radius(radius, error):
    with pytest.raises(error, match="radius"):
        fk.radius_neighbors(GOOD, radius=radius)


@pytest.mark.parametrize("allowed", [[True], [0, 1], [[True, False]], "ab"])
def test_bad_allowed(allowed):
    with pytest.raises((ValueError, TypeError), match="allowed"):
        fk.Index(GOOD).kneighbors(allowed=allowed)


@pytest.mark.parametrize(
    "out",
    [np.zeros((2, 3)), np.zeros(4), np.zeros((2, 2), int), read_only(np.zeros((2, 2))), [[0.0, 0.0]] * 2],
)
def test_bad_out(out):
    with pytest.raises((ValueError, TypeError), match="out"):
        fk.pairwise_distances(GOOD, out=out)


def test_out_that_is_also_an_input_is_refused():
    X = floats(9, 9)
    with pytest.raises(ValueError, match="out"):
        fk.pairwise_distances(X, out=X)


def test_a_similarity_needs_pearson_or_cosine():
    with pytest.raises(ValueError, match=r"pearson.*cosine"):
        fk.pairwise_similarities(GOOD, metric="euclidean")


@pytest.mark.parametrize("value", [3, 0.1])
def test_equal_values_give_no_prior(value):
    X = np.full((7, 3), value)
    with pytest.raises(ValueError, match="prior"):
        fk.kneighbors(X, shrinkage=1)
    assert fk.kneighbors(X, k=1, shrinkage=1, prior=2).distances == pytest.approx(np.full((7, 1), 3**0.5))


def test_one_dimension_needs_a_y_and_cannot_be_one():
    with pytest.raises(ValueError, match=r"X must be 2-D.*Y"):
        fk.pairwise_distances([1, 2, 3])
    with pytest.raises(ValueError, match="Y must be 2-D"):
        fk.pairwise_distances(GOOD, [1, 2, 3])


@pytest.mark.parametrize("form", [np.asarray, to_sparse])
def test_differing_widths(form):
    with pytest.raises(ValueError, match="X has 2 columns but Y has 3"):
        fk.kneighbors(form(GOOD[:, :2]), form(GOOD))


@pytest.mark.parametrize(
    ("x_labels", "y_labels", "cause"),
    [
        ("abz", "abc", "Y lacks: 'z'"),
        ("aab", "abc", "X has repeated.*'a'"),
        ("ba", "aab", "Y has repeated.*'a'"),
    ],
)
def test_labels_that_cannot_be_matched(x_labels, y_labels, cause):
    X, Y = (pd.DataFrame(GOOD[:, : len(labels)], columns=list(labels)) for labels in (x_labels, y_labels))
    with pytest.raises(ValueError, match=cause):
        fk.kneighbors(X, Y)


@pytest.mark.parametrize("form", [to_sparse, np.asarray])
@pytest.mark.parametrize("stray", [1, 2])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_clicks_are_refused_until_missing_is_given(form, stray, metric):
    clicks = np.where(np.random.default_rng(0).random((60, 40)) < 0.2, 1.0, np.nan)
    clicks[0, 0] = stray
    for search in fk.kneighbors, fk.pairwise_distances, fk.Index:
        with pytest.raises(ValueError, match=r'every value of ., or nearly, is 1.*missing="zero"'):
            search(form(clicks), metric=metric)
    for missing in "zero", "skip":
        check_neighbors(form(clicks), k=3, metric=metric, missing=missing)


@pytest.mark.parametrize(
    "form", [np.array, list, pd.DataFrame, lambda rows: pd.DataFrame(rows, dtype="Int64")]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_codes_that_floats_would_merge_are_refused(form, sign):
    codes = [[sign * (2**60 + 1), 5], [sign * (2**60 + 2), 5]]
    for inputs in (form(codes),), (form(codes), [[1, 5]]):
        with pytest.raises(ValueError, match=r"X holds numbers beyond 2\*\*53.*category"):
            fk.pairwise_distances(*inputs, metric="hamming")
    assert fk.pairwise_distances(pd.DataFrame(codes, dtype="category"), metric="hamming")[0, 1] == 0.5


def test_sparse_counts_are_refused_under_jaccard_until_missing_is_given():
    counts = to_sparse([[1, 2, N, N, N], [N, 3, 1, 4, 2], [2, 1, N, N, N]])
    with pytest.raises(ValueError, match=r'counts as 1.*missing="zero"'):
        fk.pairwise_distances(counts, metric="jaccard")
    assert fk.pairwise_distances(counts, metric="jaccard", missing="zero")[0] == pytest.approx([0, 0.8, 0])
