"""Inputs, and comparisons with the oracle at exactly the promised tolerance."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastknn as fk
from fastknn import reference
from fastknn.metrics.options import check_options
from fastknn.metrics.registry import METRIC_NAMES
from fastknn.runtime.tuning import forced
from fastknn.search.request import Nearest
from fastknn.search.strategies import STRATEGIES

N = np.nan
SHORT_LIST = 32
"""Up to this k, lists are sorted on AVX2 and wider. A longer list is a buffer, which takes another kernel."""
ENGINES = ("dense", "panel", "scatter")
# Every metric of the registry, with Minkowski at a whole and at a fractional power.
METRICS = {name: {"metric": name} for name in METRIC_NAMES if name != "minkowski"}
METRICS |= {f"p{p}": {"metric": "minkowski", "p": p} for p in (3, 1.5)}
EXACT_METRICS = tuple(
    name for name, options in METRICS.items() if check_options(**options).definition.exact_on_grid
)
SIMILARITIES = tuple(
    name for name, options in METRICS.items() if check_options(**options).definition.unrelated is not None
)


def takes(options):
    """Tell whether these options go together."""
    try:
        return bool(check_options(**options))
    except ValueError:
        return False


def metrics(*names):
    """Parametrise a test's `metric` argument with the options of these metrics, or of all."""
    names = names or tuple(METRICS)
    return pytest.mark.parametrize("metric", [METRICS[name] for name in names], ids=names)


def floats(rows, columns, *, gaps=0.3, dtype=np.float64, seed=0):
    rng = np.random.default_rng([seed, rows, columns])
    X = rng.normal(0.5, 2, (rows, columns))
    return np.where(rng.random(X.shape) < gaps, N, X).astype(dtype)


def stars(rows, columns, *, gaps=0.3, step=1.0, dtype=np.float64, seed=0):
    """Return ratings from 0 to 5."""
    rng = np.random.default_rng([seed, rows, columns])
    X = step * rng.integers(0, round(5 / step) + 1, (rows, columns))
    return np.where(rng.random(X.shape) < gaps, N, X).astype(dtype)


def awkward(X):
    """Return X with rows of very different lengths, and an empty, a constant, a zero and a repeated row."""
    rng = np.random.default_rng(len(X))
    X = np.where(rng.random(X.shape) < rng.random((len(X), 1)) ** 2, N, X).astype(X.dtype)
    X[1], X[3], X[4], X[-1] = N, X[3] * 0 + 2, X[4] * 0, X[0]
    return X


def to_sparse(X):
    """Return the values that are not NaN as CSR, zeros included."""
    X = np.atleast_2d(np.asarray(X, getattr(X, "dtype", float)))
    present = ~np.isnan(X)
    return sparse.csr_array((X[present], np.nonzero(present)), shape=X.shape)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def tolerance(dtype, options):
    limit = 1e-5 if dtype == np.float32 else 1e-10
    if options.get("metric") in ("pearson", "correlation", "cosine", "spearman"):
        return {"rtol": 0, "atol": limit}
    return {"rtol": limit, "atol": float(np.finfo(dtype).smallest_subnormal)}


def sizes_of_products(X, Y, options):
    """Return Σ |xy| for each pair, to which an inner product's error is relative. Other metrics need none."""
    if options.get("metric") != "dot":
        return None
    X, Y = (np.abs(reference.distances.as_dense(each)) for each in (X, X if Y is None else Y))
    return -reference.pairwise_distances(X, Y, metric="dot", missing="zero")


def assert_close(actual, expected, options, sizes=None):
    with np.errstate(over="ignore"):
        expected = np.where(np.isinf(rounded := expected.astype(actual.dtype)), rounded, expected)
    assert actual.shape == expected.shape
    limits = tolerance(actual.dtype, options)
    if sizes is not None:
        with np.errstate(invalid="ignore", over="ignore"):
            near = np.abs(actual - expected) <= limits["rtol"] * sizes + 64 * limits["atol"]
        actual = np.where(near, expected, actual)
    assert_allclose(actual.astype(float), expected, **limits)


def assert_same(actual, expected):
    """Assert equal bits in two arrays, or in two tuples of arrays."""
    for first, second in zip(*(x if isinstance(x, tuple) else [x] for x in (actual, expected)), strict=True):
        assert_array_equal(first, second, strict=True)


def check_matrix(X, Y=None, **options):
    """Return `pairwise_distances`, checked against the oracle."""
    distances = fk.pairwise_distances(X, Y, **options)
    assert_close(
        distances, reference.pairwise_distances(X, Y, **options), options, sizes_of_products(X, Y, options)
    )
    return distances


def check_neighbors(X, Y=None, *, k, **options):
    """Return `kneighbors`, checked against the oracle. Indices may differ only among ties."""
    found = fk.kneighbors(X, Y, k=k, **options)
    _assert_nearest(found, X, Y, reference.pairwise_distances(X, Y, **options), options)
    return found


def _assert_nearest(found, X, Y, true_distances, options):
    nearest, order = _sorted(true_distances, found.indices.shape[1], meets_itself=Y is None)
    sizes = sizes_of_products(X, Y, options)
    of_either = (
        None
        if sizes is None
        else np.maximum(*(np.take_along_axis(sizes, each, 1) for each in (found.indices, order)))
    )
    assert_close(found.distances, nearest, options, of_either)
    assert_array_equal(found.indices == -1, order == -1)
    assert not found.overlap[found.indices == -1].any()

    rows, slots = np.nonzero(found.indices >= 0)
    pairs = rows, found.indices[rows, slots]
    assert len(set(zip(*pairs, strict=True))) == len(rows)
    assert Y is not None or not (pairs[0] == pairs[1]).any()
    assert_close(
        found.distances[rows, slots], true_distances[pairs], options, None if sizes is None else sizes[pairs]
    )
    assert_array_equal(found.overlap[rows, slots], reference.pairwise_overlap(X, Y)[pairs])
    assert_array_equal(np.lexsort((pairs[1], found.distances[rows, slots], rows)), np.arange(len(rows)))


def check_both(X, Y=None, *, k=5, **options):
    """Check the matrix and the neighbours against the oracle, and against each other bit for bit."""
    distances, found = fk.pairwise_distances(X, Y, **options), fk.kneighbors(X, Y, k=k, **options)
    true_distances = reference.pairwise_distances(X, Y, **options)
    assert_close(distances, true_distances, options, sizes_of_products(X, Y, options))
    _assert_nearest(found, X, Y, true_distances, options)
    assert_sorts(found, distances, meets_itself=Y is None)
    return distances


def check_lists(X, Y=None, *, k=5, **options):
    """Check what `check_both` does with one kernel, where there are so few rows that a short list holds them all."""
    assert (X if Y is None else Y).shape[0] <= SHORT_LIST
    whole = check_neighbors(X, Y, k=SHORT_LIST, **options)
    assert_same(fk.kneighbors(X, Y, k=k, **options), tuple(field[:, :k] for field in whole))
    return whole


def distances_from_lists(index, X):
    """Return `index.distances(X)` from short lists, which spares compiling the kernel for a matrix."""
    n_rows = index.shape[0]
    distances = np.full((len(X), n_rows + 1), N)
    for first in range(0, n_rows, SHORT_LIST):
        found = index.kneighbors(
            X, k=SHORT_LIST, allowed=np.arange(n_rows) // SHORT_LIST == first // SHORT_LIST
        )
        np.put_along_axis(distances, found.indices, found.distances, axis=1)
    return distances[:, :-1]


def _sorted(distances, k, *, meets_itself):
    """Return the first k of each row's defined distances, and their indices, in a stable sort."""
    distances = np.pad(distances, ((0, 0), (0, k)), constant_values=N)
    if meets_itself:
        np.fill_diagonal(distances, N)
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    nearest = np.take_along_axis(distances, order, axis=1)
    return np.where(np.isnan(nearest), np.inf, nearest), np.where(np.isnan(nearest), -1, order)


def assert_sorts(found, distances, *, meets_itself=False):
    """Assert that neighbours are the start of a stable sort of each row's defined distances."""
    nearest, order = _sorted(distances, found.indices.shape[1], meets_itself=meets_itself)
    assert_array_equal(found.indices, order)
    assert_array_equal(found.distances, nearest)


def is_offered(strategy, Y, **options):
    """Tell whether a strategy says that it applies to the top-k self-join of Y."""
    search = fk.Index(Y, **options)._search(None, Nearest(5))
    return next(each for each in STRATEGIES if each.name == strategy).applies(search)


def as_fields(csr):
    return csr.indptr, csr.indices, csr.data


def assert_changes_nothing(strategy, search):
    """Assert that a strategy which prunes gives the bits of measuring every pair, and return those."""
    with forced(pruning=False):
        expected = search()
    with forced(strategy=strategy):
        assert_same(search(), expected)
    return expected


def start_python(code, *arguments, **variables):
    """Start a new interpreter that imports the fastknn under test."""
    environment = {**os.environ, "PYTHONPATH": str(Path(fk.__file__).parents[1])}
    environment.update((name, str(value)) for name, value in variables.items())
    command = [sys.executable, "-P", "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output_of(process):
    try:
        output, errors = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_python(code, *arguments, **variables):
    return output_of(start_python(code, *arguments, **variables))
