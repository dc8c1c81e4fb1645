"""Memory-mapped input gives the bits of an array, and is never held whole."""

import itertools
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastknn as fk
from fastknn.data.mapped import Mapped, as_rows
from fastknn.runtime import tuning
from fastknn.runtime.tuning import forced
from fastknn.search import TileRequest
from fastknn.search.collectors import Found, NearestCollector
from fastknn.search.parts import blocks
from fastknn.search.request import Nearest
from tests.distances.helpers import (
    assert_same,
    awkward,
    check_neighbors,
    floats,
    run_python,
    stars,
    to_sparse,
)

N = np.nan


@pytest.fixture
def mapped(tmp_path):
    """Save an array or a CSR matrix, and return it mapped."""
    numbers = itertools.count()

    def save(X):
        if sparse.issparse(X):
            X = X.copy()
            X.data, X.indices, X.indptr = map(save, (X.data, X.indices, X.indptr))
            return X
        np.save(path := tmp_path / f"{next(numbers)}.npy", X)
        return np.load(path, mmap_mode="r")

    return save


@pytest.fixture
def small_parts():
    """Parts of 64 rows."""
    with forced(task_cycles=1e5):
        yield


def fields(csr):
    return csr.indptr.tolist(), csr.indices.tolist(), csr.data


def mostly_empty_later(X):
    """Return X with parts that alone would count as sparse, and one with no value at all."""
    X = X.copy()
    X[128:, 2:], X[192:256] = N, N
    return X


CASES = {
    "gower, weighted": (lambda rows: awkward(floats(rows, 9)), {"metric": "gower", "w": np.arange(9) / 3}),
    "spearman": (lambda rows: awkward(stars(rows, 9)), {"metric": "spearman"}),
    "spearman, ranked once": (lambda rows: stars(rows, 9, gaps=0), {"metric": "spearman"}),
    "floats": (lambda n: awkward(floats(n, 9)), {}),
    "float32 of uneven density": (lambda n: mostly_empty_later(floats(n, 20, gaps=0.1, dtype="f4")), {}),
    "ties": (lambda n: stars(n, 3), {}),
    "stars and then floats": (
        lambda n: np.vstack([stars(130, 9), floats(n - 130, 9)]),
        {"metric": "pearson"},
    ),
    "negative distances": (lambda n: stars(n, 9) - 2, {"metric": "dot"}),
    "prior": (lambda n: floats(n, 9) + np.arange(n)[:, None], {"shrinkage": 3}),
    "sparse": (lambda n: to_sparse(awkward(stars(n, 40, gaps=0.8))), {"metric": "cosine", "missing": "zero"}),
}


def long_k(case):
    """Return more than a part has rows, in a few cases. In the others that would only be another kernel to compile."""
    return 70 if case in ("floats", "ties", "sparse") else 30


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("sides", ["X", "Y", "both", "self"])
def test_every_function_gives_the_bits_of_memory(mapped, case, sides):
    make, options = CASES[case]
    X, Y = (make(330), None) if sides == "self" else (make(140)[::-1], make(330))

    def everything(X, Y):
        neighbors = (*fk.kneighbors(X, Y, k=5, **options), *fk.kneighbors(X, Y, k=long_k(case), **options))
        if case not in ("floats", "sparse"):  # Each further reducer is another kernel to compile.
            return neighbors
        near = fk.radius_neighbors(X, Y, radius=1.0, **options)
        return *neighbors, fk.pairwise_distances(X, Y, **options), fk.pairwise_overlap(X, Y), *fields(near)

    expected = everything(X, Y)
    X, Y = X if sides == "Y" else mapped(X), mapped(Y) if sides in ("Y", "both") else Y
    with forced(task_cycles=1e5):
        assert isinstance(as_rows(Y if sides == "Y" else X, "X"), Mapped)
        assert_same(everything(X, Y), expected)


@pytest.mark.parametrize("engine", ["dense", "panel", "scatter"])
@pytest.mark.parametrize("lengths", ["mixed", "rising"])
def test_parts_meet_each_other_on_every_engine(mapped, engine, lengths):
    X = awkward(stars(300, 12))
    X = X[np.argsort(-np.isnan(X).sum(axis=1))] if lengths == "rising" else X
    expected = check_neighbors(X, k=7)
    with forced(strategy=engine, task_cycles=1e5):
        assert_same(fk.kneighbors(mapped(X), k=7), expected)


@pytest.mark.parametrize("k", [5, 200])  # Long lists are buffers.
def test_a_bound_keeps_ties_and_drops_all_beyond(k):
    X, Y = stars(20, 3, gaps=0), stars(400, 3, gaps=0)
    expected = fk.kneighbors(X, Y, k=k)
    bounds = expected.distances[:, k // 2]
    search = fk.Index(Y)._search(X, Nearest(k))
    found = TileRequest(search.arithmetic, k, bounds, None, len(X)).answer(search.queries, search.rows)
    assert found.indices.tolist() == expected.indices[expected.distances <= bounds[:, None]].tolist()


@pytest.mark.parametrize("n_queries", [3, 70])
def test_threads_change_nothing(mapped, small_parts, n_queries):
    X, Y = stars(n_queries, 3), stars(1000, 3)
    assert_same(fk.kneighbors(X, mapped(Y), n_jobs=4), fk.kneighbors(X, Y, n_jobs=1))


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i8", "f2", ">f4", "f4", "g"])
@pytest.mark.parametrize("layout", ["C", "F", "strided"])
def test_any_dtype_and_order(mapped, small_parts, dtype, layout):
    Y = np.asarray(stars(400, 12, gaps=0), dtype, "F" if layout == "F" else "C")
    view = np.s_[::2, ::-2] if layout == "strided" else np.s_[:]
    on_disk, X = np.asarray(mapped(Y)[view]), Y[view][:5]
    assert isinstance(as_rows(on_disk, "Y"), Mapped)
    assert_same(fk.kneighbors(X, on_disk), fk.kneighbors(X, Y[view]))
    assert_same(fk.kneighbors(on_disk, X), fk.kneighbors(Y[view], X))


def test_an_index_of_a_map(mapped, small_parts):
    X, Y = floats(150, 9), floats(300, 9)
    index, expected = fk.Index(mapped(Y), shrinkage=2), fk.Index(Y, shrinkage=2)
    filters = {"allowed": np.arange(300) % 3 > 0, "exclude": expected.kneighbors(X, k=1).indices[:, 0]}
    assert index.options == expected.options
    assert_same(index.kneighbors(X, **filters), expected.kneighbors(X, **filters))
    assert_same(index.kneighbors(allowed=filters["allowed"]), expected.kneighbors(allowed=filters["allowed"]))
    assert_same(index.kneighbors(X[0], k=400), expected.kneighbors(X[0], k=400))
    assert_same(index.kneighbors(X[:0]), expected.kneighbors(X[:0]))
    blocks = {}
    index.map_distances(mapped(X), blocks.__setitem__)
    assert_same(np.vstack([blocks[first] for first in sorted(blocks)]), expected.distances(X))


def test_an_index_of_a_map_pickles_with_its_values(tmp_path, small_parts):
    Y = np.lib.format.open_memmap(tmp_path / "Y.npy", "w+", np.int16, (200, 5), fortran_order=True)
    Y[:] = stars(200, 5, gaps=0)
    expected, pickled = fk.kneighbors(np.array(Y)), pickle.dumps(fk.Index(Y))
    Y[:] = 0
    assert_same(pickle.loads(pickled).kneighbors(), expected)


@pytest.mark.parametrize("fortran", [False, True])
def test_a_mapped_result_that_outgrows_memory_is_written_in_strips(tmp_path, monkeypatch, fortran):
    monkeypatch.setattr(blocks, "usable_memory", lambda: 1000)
    X = floats(tuning.STRIP_COLUMNS + 70, 4)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (70, len(X)), fortran_order=fortran)
    assert fk.pairwise_similarities(X[:70], X, out=out) is out
    assert_same(np.asarray(out), fk.pairwise_similarities(X[:70], X))


def test_faults_in_a_late_part_are_reported(mapped, small_parts):
    Y = floats(300, 4)
    broken = to_sparse(Y)
    broken.indices[-1] = 4
    with pytest.raises(ValueError, match="malformed"):
        fk.Index(mapped(broken))
    broken.indptr[200] = 0
    with pytest.raises(ValueError, match="indptr must rise"):
        fk.Index(mapped(broken))
    Y[-1, -1] = np.inf
    with pytest.raises(ValueError, match="Y holds an infinite value"):
        fk.kneighbors(Y[0], mapped(Y))
    with pytest.raises(TypeError, match="Y holds complex"):
        fk.Index(mapped(Y.astype(complex)))


def test_thin_overlap_is_judged_on_the_whole(mapped, small_parts):
    with pytest.warns(fk.ThinOverlapWarning):
        fk.kneighbors(mapped(floats(200, 600, gaps=0.97)), k=1)


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("i2", "F")])
def test_private_memory_is_a_small_share_of_the_file(tmp_path, dtype, order):
    shape = 2**27 // 64 // np.dtype(dtype).itemsize, 64
    Y = np.lib.format.open_memmap(tmp_path / "Y.npy", "w+", dtype, shape, fortran_order=order == "F")
    Y[-1] = X = np.arange(64, dtype=dtype)
    fk.kneighbors(X, Y, k=2)  # The compiler's memory is not the search's.
    tracemalloc.start()
    try:
        assert fk.kneighbors(X, Y, k=2, n_jobs=2).indices.tolist() == [[len(Y) - 1, 0]]
        assert tracemalloc.get_traced_memory()[1] < Y.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits private memory alone")
def test_a_search_finishes_under_a_memory_limit(tmp_path):
    code = f"""
        import re, resource
        import numpy as np
        import fastknn as fk

        def saved(name, rows):
            path = {str(tmp_path)!r} + name
            Y = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 64))
            Y[-1] = np.arange(64)
            return np.load(path, mmap_mode="r")

        small, Y = saved("/small.npy", 2**17), saved("/Y.npy", 2**21)
        fk.kneighbors(small[-1], small, k=1, n_jobs=1)
        used = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
        resource.setrlimit(resource.RLIMIT_DATA, (used + Y.nbytes // 4,) * 2)
        print(fk.kneighbors(Y[-1], Y, k=1, n_jobs=1).indices.item())
        try:
            np.array(Y)
        except MemoryError:
            print("a copy does not fit")
    """
    assert run_python(code).splitlines() == [str(2**21 - 1), "a copy does not fit"]


@given(
    st.lists(st.sampled_from([-1, 0, 1, 2, np.inf, N]), min_size=1, max_size=30),
    st.integers(1, 12),
    st.randoms(),
)
def test_merging_parts_in_any_order_is_a_stable_sort(distances, k, random):
    distances = np.array(distances, float)
    ranked = [row for row in np.argsort(distances, kind="stable").tolist() if not np.isnan(distances[row])]
    owners, best = np.array([random.randrange(4) for _ in distances]), NearestCollector(1, k, distances.dtype)
    best.expect_pieces()
    for part in random.sample(range(4), 4):
        rows = np.array([row for row in ranked if owners[row] == part][:k], np.int64)
        found = Found(np.array([len(rows)]), distances[rows], rows, rows + 1)
        best.merge(found, np.zeros(1, np.int64))
    expected = np.array([(ranked + [-1] * k)[:k]])
    assert_same(tuple(best.result()), (np.append(distances, np.inf)[expected], expected, expected + 1))
