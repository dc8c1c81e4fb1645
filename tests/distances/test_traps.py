"""Small inputs with known answers, on which other libraries have gone wrong."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn import reference
from fastknn.runtime.tuning import forced

from .combinations import MAIN
from .helpers import ENGINES, N, to_sparse

PLAIN, PEARSON, COSINE = {"rescale": False}, {"metric": "pearson"}, {"metric": "cosine"}


@pytest.fixture(params=[*ENGINES, "reference"])
def library(request):
    """fastknn on each engine, and then its oracle."""
    if request.param == "reference":
        yield reference
    else:
        with forced(strategy=request.param):
            yield fk


def power(p):
    return {"metric": "minkowski", "p": p}


CLOSE = {
    "a value outside the overlap": ([1e9, 1, 2], [N, 4, 6], {}, math.sqrt(37.5)),
    "large p": ([1, 1], [5, 4], power(600), 4),
    "large p of small values": ([0, 0], [0.01, 0.005], power(200), 0.01),
    "p below 1": ([1, 1], [5, 4], power(0.5), (2 + math.sqrt(3)) ** 2),
    "offset": ([1e9 + 1, 1e9 + 2, 1e9 + 4], [1, 3, 2], PEARSON, 1 - math.sqrt(3 / 28)),
    "means of the overlap": ([5, 3, 4, 1, N], [4, 2, 5, N, 2], PEARSON, 1 - math.sqrt(3 / 7)),
    "tiny values": ([3e-200, 4e-200], [4, 3], COSINE, 1 - 0.96),
    "two cities": ([-66.9843, 44.8607], [-80.2632, 43.1408], {}, 13.389818565611703),
}
EXACT = {
    "cancellation": ([3e9, 3e9], [3e9 + 3, 3e9 + 4], {}, 5),
    "a value outside the overlap": ([1e9, 1, 2], [N, 4, 6], PLAIN, 5),
    "cosine with itself": ([1, 2], [1, 2], COSINE, 0),
    "a shifted row": ([1, 1, 2], [2, 2, 3], PEARSON, 0),
    "a generous rater": ([4, 4.25, 4.5, 4.75, 5], [1, 2, 3, 4, 5], PEARSON, 0),
    "no correlation": ([1, 2, 3], [2, 4, 2], PEARSON, 1),
    "a constant row": ([2.7, 2.7, 2.7], [1, 2, 4], PEARSON, N),
    "constant on the overlap": ([3, 3, 1], [1, 5, N], PEARSON, N),
    "one shared column": ([3, N], [1, 5], PEARSON, N),
    "zero is a rating": ([0, N], [3, 2], PLAIN, 3),
    "zero has no direction": ([0, N], [3, 2], COSINE, N),
    "infinite p": ([0, 0, N], [3, 4, 9], power(math.inf), 4),
    "manhattan": ([3, 10], [10, 8], {"metric": "manhattan"}, 9),
}


def in_libraries(cases):
    """Parametrise with each case in the dense engine and the oracle, and with the main metrics in every engine."""
    rows = [
        pytest.param(library, *case, id=f"{library}-{name}")
        for name, case in cases.items()
        for library in (*(ENGINES if case[2].get("metric", "euclidean") in MAIN else ["dense"]), "reference")
    ]
    return pytest.mark.parametrize(("library", "x", "y", "options", "expected"), rows, indirect=["library"])


@pytest.mark.parametrize("form", [np.atleast_2d, to_sparse])
@in_libraries(CLOSE)
def test_known_distance(library, form, x, y, options, expected):
    distance = library.pairwise_distances(form(x), form(y), **options).item()
    assert distance == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("form", [np.atleast_2d, to_sparse])
@in_libraries(EXACT)
def test_exact_distance(library, form, x, y, options, expected):
    assert_array_equal(library.pairwise_distances(form(x), form(y), **options), [[expected]])


def test_symmetry(library):
    distances = library.pairwise_distances([[N, 3.2, 2.6], [1.4, 1.6, N]])
    assert distances[0, 1] == distances[1, 0] == pytest.approx(1.6 * math.sqrt(3), rel=1e-10)


def test_unsigned_input_does_not_wrap(library):
    assert library.pairwise_distances(np.uint8([[1]]), np.uint8([[5]])).item() == 4


def test_a_stored_zero_counts_in_the_overlap(library):
    assert library.pairwise_overlap(to_sparse([0, N]), to_sparse([3, 2])).item() == 1


def test_an_empty_row_is_undefined_even_with_itself(library):
    assert_array_equal(library.pairwise_distances([[N, N], [2, 3]]), [[N, N], [N, 0]])


def test_ties(library):
    found = library.kneighbors([0, 0], [[1, 0], [0, 1], [-1, 0], [0, -1], [0.5, 0]], k=3)
    assert_array_equal(found.indices, [[4, 0, 1]])


def test_too_few_rows(library):
    distances, indices, overlap = library.kneighbors([1, 2], [[1, 5]], k=2)
    assert (distances.tolist(), indices.tolist(), overlap.tolist()) == ([[3, np.inf]], [[0, -1]], [[2, 0]])


def test_a_row_on_the_radius_is_included(library):
    assert library.radius_neighbors([0, 0, 0], [[1, 1, 1]], radius=math.sqrt(3)).nnz == 1


def test_a_duplicate_is_a_neighbour_and_the_row_itself_is_not(library):
    found = library.kneighbors([[4, 2, N], [4, 2, N], [4, 4, 5], [1, 5, 1]], k=1)
    assert (found.indices[:2].tolist(), found.distances[:2].tolist()) == ([[1], [0]], [[0], [0]])


def test_nullable_integers():
    frame = pd.DataFrame([[1, pd.NA, 3], [2, 5, 7]], dtype="Int64")
    found = fk.kneighbors(frame, k=1, metric="manhattan", rescale=False)
    assert (found.distances.tolist(), found.overlap.tolist()) == ([[5], [5]], [[2], [2]])
