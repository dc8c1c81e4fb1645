"""The oracle itself, against the definitions in 60-digit decimal arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastknn import reference

from .helpers import N, assert_close, awkward, floats, metrics, to_sparse


def by_definition(x, y, metric, p=None, missing="skip", rescale=True, shrinkage=0, prior=0):
    shared = ~np.isnan(x + y * 0)
    n, shrinkage = int(shared.sum()), Decimal(shrinkage)
    if missing == "skip" and n == 0:
        return N
    x, y = (
        [Decimal(v) for v in (row[shared] if missing == "skip" else np.nan_to_num(row))] for row in (x, y)
    )
    if metric in ("pearson", "cosine"):
        if metric == "pearson":
            x, y = ([sum(v - other for other in row) for v in row] for row in (x, y))
        norms = (sum(v * v for v in x) * sum(v * v for v in y)).sqrt()
        weight = n / (n + shrinkage) if shrinkage else 1
        return float(1 - weight * sum(a * b for a, b in zip(x, y, strict=True)) / norms) if norms else N
    differences = [abs(a - b) for a, b in zip(x, y, strict=True)]
    if metric == "chebyshev":
        return float(max(differences))
    p = Decimal(p or {"manhattan": 1, "euclidean": 2}[metric])
    total = sum(difference**p for difference in differences) + shrinkage * Decimal(prior) ** p
    if rescale and missing == "skip":
        total *= len(shared) / (n + shrinkage)
    return float(total ** (1 / p))


def check_definition(X, **options):
    with localcontext(prec=60):
        expected = np.array([[by_definition(x, y, **options) for y in X] for x in X])
    actual = reference.pairwise_distances(X, **options)
    limits = {"atol": 1e-14} if options["metric"] in ("pearson", "cosine") else {"rtol": 1e-13}
    assert_allclose(actual, expected, **limits)


@metrics()
@pytest.mark.parametrize("options", [{}, {"missing": "zero"}, {"rescale": False}], ids=str)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 1e14)])
def test_distances_follow_the_definitions(metric, options, scale, offset):
    check_definition(awkward(floats(7, 6, gaps=0.1)) * scale + offset, **metric, **options)


@metrics("manhattan", "p1.5", "pearson", "cosine")
def test_shrinkage_follows_the_definition(metric):
    check_definition(awkward(floats(7, 6)), **metric, shrinkage=2.5, prior=1.25)


@pytest.mark.parametrize("p", [0.5, 600, 20_000])
def test_extreme_powers_follow_the_definition(p):
    check_definition(floats(5, 6), metric="minkowski", p=p)


@pytest.mark.parametrize(("p", "factor"), [(1, 2 / np.sqrt(np.pi)), (2, np.sqrt(2)), (4, 12**0.25)])
def test_default_prior_is_the_typical_normal_difference(p, factor):
    X = floats(6, 5)
    options = {"metric": "minkowski", "p": p, "shrinkage": 3}
    expected = reference.pairwise_distances(X[:2], X, prior=factor * np.nanstd(X), **options)
    assert_close(reference.pairwise_distances(X[:2], X, **options), expected, options)


def test_neighbours_of_a_small_table():
    X = to_sparse([[0, N], [0, 2], [N, 5], [3, 6]])
    found = reference.kneighbors(X, k=3, metric="manhattan", rescale=False)
    assert_array_equal(found.indices, [[1, 3, -1], [0, 2, 3], [3, 1, -1], [2, 0, 1]])
    assert_array_equal(found.distances, [[0, 3, np.inf], [0, 3, 7], [1, 3, np.inf], [1, 3, 7]])
    assert_array_equal(found.overlap, [[1, 1, 0], [1, 1, 2], [1, 1, 0], [1, 1, 2]])
    near = reference.radius_neighbors(X, radius=1, metric="manhattan", rescale=False)
    assert (near.indices.tolist(), near.data.tolist()) == ([1, 0, 3, 2], [0, 0, 1, 1])
