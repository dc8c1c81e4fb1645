"""Shapes, dtypes, `Index`, `out=`, progress and the warning of thin overlap."""

import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastknn as fk
from fastknn.runtime.tuning import forced

from .helpers import (
    N,
    assert_same,
    assert_sorts,
    awkward,
    check_both,
    check_neighbors,
    floats,
    metrics,
    stars,
    to_sparse,
)

FORMS = pytest.mark.parametrize("form", [np.asarray, to_sparse])


def test_defaults():
    X = floats(30, 8)
    found = fk.kneighbors(X)
    assert isinstance(found, fk.Neighbors)
    assert found._fields == ("distances", "indices", "overlap")
    assert [field.dtype.kind for field in found] == ["f", "i", "i"]
    spelled_out = {"metric": "euclidean", "p": None, "missing": "skip", "rescale": True, "min_overlap": None}
    assert_same(found, fk.kneighbors(X, None, k=10, shrinkage=0, prior=None, n_jobs=None, **spelled_out))
    assert_same(fk.pairwise_similarities(X), fk.pairwise_similarities(X, metric="pearson"))


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ({"metric": "cityblock"}, "manhattan"),
        ({"metric": "correlation"}, "pearson"),
        ({"metric": "minkowski"}, "euclidean"),
        ({"metric": "minkowski", "p": 1}, "manhattan"),
        ({"metric": "minkowski", "p": np.inf}, "chebyshev"),
    ],
)
def test_other_names_of_a_metric(alias, name):
    X = floats(9, 8)
    assert_same(fk.pairwise_distances(X, **alias), fk.pairwise_distances(X, metric=name))


@pytest.mark.parametrize("y_dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize("x_dtype", [np.float32, np.float64, np.int8])
@pytest.mark.parametrize("make", [floats, stars])
def test_results_are_float32_only_when_all_inputs_are(x_dtype, y_dtype, make):
    X, Y = make(5, 9, gaps=0).astype(x_dtype), make(20, 9, gaps=0).astype(y_dtype)
    expected = np.float32 if x_dtype == y_dtype == np.float32 else np.float64
    assert check_both(X, Y).dtype == expected
    assert fk.Index(Y).kneighbors(X).distances.dtype == expected
    assert fk.radius_neighbors(X, Y, radius=9).dtype == expected


@FORMS
@pytest.mark.parametrize(("n_queries", "n_rows"), [(0, 5), (5, 0), (0, 0)])
@pytest.mark.parametrize("options", [{}, {"metric": "cosine", "missing": "zero"}], ids=str)
def test_no_rows(engine, form, n_queries, n_rows, options):
    X, Y = form(floats(n_queries, 4)), form(floats(n_rows, 4))
    for result in (fk.pairwise_distances(X, Y, **options), fk.radius_neighbors(X, Y, radius=1, **options)):
        assert result.shape == (n_queries, n_rows)
    assert fk.pairwise_overlap(X, Y).shape == (n_queries, n_rows)
    for field, blank in zip(fk.kneighbors(X, Y, k=3, **options), (np.inf, -1, 0), strict=True):
        assert_array_equal(field, np.full((n_queries, 3), blank))
    assert fk.kneighbors(Y, k=3, **options).indices.shape == (n_rows, 3)


@FORMS
@pytest.mark.parametrize("columns", [0, 3])
def test_no_values(engine, form, columns):
    X = form(np.full((4, columns), N))
    assert np.isnan(check_both(X)).all()
    assert not check_both(X, missing="zero").any()


@FORMS
@metrics("euclidean", "pearson")
def test_an_index_answers_as_the_functions_do(form, metric):
    X, Y = form(awkward(floats(9, 12))), form(awkward(floats(50, 12)))
    options = {**metric, "shrinkage": 2}
    index = fk.Index(Y, **options)
    for queries, inputs in ((X, (X, Y)), (None, (Y,)), (X, (X, Y))):
        assert_same(index.distances(queries), fk.pairwise_distances(*inputs, **options))
        assert_same(index.kneighbors(queries, k=4), fk.kneighbors(*inputs, k=4, **options))
        near, expected = (
            index.radius_neighbors(queries, radius=5),
            fk.radius_neighbors(*inputs, radius=5, **options),
        )
        assert_same(
            (near.data, near.indices, near.indptr), (expected.data, expected.indices, expected.indptr)
        )


@pytest.mark.parametrize("options", [{}, {"metric": "cosine", "missing": "zero"}], ids=str)
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 1])
def test_only_allowed_rows_are_neighbours(engine, options, share):
    Y = awkward(stars(90, 12, gaps=0.6))
    allowed = np.random.default_rng(0).random(90) < share
    index = fk.Index(Y, **options)
    for X in (Y[:7], None):
        distances = np.where(allowed, index.distances(X), N)
        assert_sorts(index.kneighbors(X, k=8, allowed=allowed), distances, meets_itself=X is None)
    assert_sorts(index.kneighbors(Y[:7], k=8), index.distances(Y[:7]))


def test_an_excluded_row_is_passed_over(engine):
    Y = awkward(stars(40, 12))
    index, exclude = fk.Index(Y), np.array([0, -1, 39, 3, 4])
    distances = np.where(np.arange(40) == exclude[:, None], N, index.distances(Y[:5]))
    assert_sorts(index.kneighbors(Y[:5], k=40, exclude=exclude), distances)


def test_mapped_blocks_cover_the_matrix_once(engine):
    index, X, blocks = fk.Index(floats(37, 5), n_jobs=2), floats(300, 5), []
    with forced(strategy=engine, task_cycles=1):
        index.map_distances(X, lambda first, block: blocks.append((first, block)))
    assert len(blocks) > 1
    assert_same(np.vstack([block for _, block in sorted(blocks)]), index.distances(X))


@FORMS
def test_an_index_is_unmoved_by_later_changes_to_its_input(engine, form):
    X, Y = floats(5, 9), form(floats(40, 9))
    index, expected = fk.Index(Y), fk.kneighbors(X, Y)
    (Y if form is np.asarray else Y.data)[:] = 0
    assert_same(index.kneighbors(X), expected)


def test_out_is_filled_and_returned(engine, tmp_path):
    X, Y = floats(9, 5), floats(37, 5)
    on_disk = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float64, (9, 37))
    for out in (np.full((9, 37), -1.0), np.full((9, 37), -1.0, order="F"), on_disk):
        assert fk.pairwise_distances(X, Y, out=out) is out
        assert_array_equal(out, fk.pairwise_distances(X, Y))


def test_nothing_is_written_beyond_out(engine):
    X, Y = floats(7, 5), floats(37, 5)
    buffer = np.full(7 * 37 + 128, -1.0)
    fk.pairwise_distances(X, Y, out=buffer[64:-64].reshape(7, 37))
    assert_array_equal(buffer[:64], -1)
    assert_array_equal(buffer[-64:], -1)


def test_progress_goes_to_standard_error_on_request(capsys):
    X = floats(60, 5)
    with forced(task_cycles=1):
        quiet = fk.kneighbors(X)
        assert capsys.readouterr() == ("", "")
        assert_same(fk.kneighbors(X, progress=True), quiet)
    output, errors = capsys.readouterr()
    assert not output
    assert "%" in errors


def warnings_of(X, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fk.kneighbors(X, k=3, **options)
    return caught


def test_thin_overlap_warns_once_at_the_caller():
    (warning,) = warnings_of(to_sparse(stars(200, 400, gaps=0.95)))
    assert warning.category is fk.ThinOverlapWarning
    assert warning.filename == __file__
    assert "min_overlap" in str(warning.message)
    assert "shrinkage" in str(warning.message)


@pytest.mark.parametrize(
    "options", [{"min_overlap": 1}, {"shrinkage": 0}, {"shrinkage": 5}, {"missing": "zero"}]
)
def test_no_warning_once_the_caller_has_chosen(options):
    assert not warnings_of(to_sparse(stars(200, 400, gaps=0.95)), **options)


@pytest.mark.parametrize(("length", "shared", "warns"), [(10, 2, True), (9, 2, False), (10, 3, False)])
def test_thresholds_of_the_warning(length, shared, warns):
    own_columns = np.kron(np.where(np.eye(6), 1, N), np.ones(length - shared))
    assert len(warnings_of(np.hstack([floats(6, shared, gaps=0), own_columns]))) == warns


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_few_very_long_rows_take_memory_in_proportion(dtype):
    X = floats(2, 1_000_000, gaps=0, dtype=dtype)
    expected = check_neighbors(X, k=1)
    tracemalloc.start()
    try:
        assert_same(fk.kneighbors(X, k=1), expected)
        assert (
            tracemalloc.get_traced_memory()[1] < 80 * X.size
        )  # Padding to 64 rows would take 256 bytes a value.
    finally:
        tracemalloc.stop()


def test_neighbours_as_a_table_leave_out_the_empty_slots():
    found = fk.kneighbors([[1, None], [4, 2], [None, 9]], k=2, rescale=False)
    table = found.to_table(["a", "b", "c"])
    assert {name: column.tolist() for name, column in table.columns.items()} == {
        "query": ["a", "b", "b", "c"],
        "rank": [1, 1, 2, 1],
        "neighbor": ["b", "a", "c", "b"],
        "distance": [3, 3, 7, 7],
        "overlap": [1, 1, 1, 1],
    }
    with pytest.raises(ValueError, match="one for each of the 3 queries"):
        found.to_table(["a"])
    with pytest.raises(ValueError, match="row 2 of Y has no label"):
        found.to_table(neighbor_labels=["a"])
