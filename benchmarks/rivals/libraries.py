"""Installed rivals. Each takes fastknn's result first, and imports its library only when it is called."""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module, util
from importlib.machinery import PathFinder
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import sparse

from fastknn.kernels.simd import cpu
from fastknn.runtime.machine import thread_count

from ..agreement import best_of_rows, largest_error, scaled_error, spread
from ..workload import Rival, Step, Unavailable, steps_after_setup
from . import products

# Sorting all of a rival's lists would take longer than the race.
_COMPARED_ROWS = 2000
_NUMKONG_UP_TO_AVX2 = ("serial", "haswell")


def same_values(ours: Any, run: Callable[[], Any], tidy: Callable = np.asarray) -> Rival:
    """Return a rival whose result, after an untimed `tidy`, must be fastknn's matrix or sorted distances."""
    expected = getattr(ours, "distances", ours)
    return Rival([Step(run)], lambda theirs: scaled_error(expected, tidy(theirs)), 1e-4)


def import_faiss() -> Any:
    # Its own OpenBLAS takes a CPU that is newer than itself for a very old one, and runs at a third of the speed.
    kernel = {64: "SkylakeX", 32: "Haswell"}.get(cpu.VECTOR_BYTES)
    with patch.dict(os.environ, {"OPENBLAS_CORETYPE": kernel} if kernel else {}):
        return import_module("faiss")


def faiss_euclidean(ours: Any, X: np.ndarray, Y: np.ndarray, k: int) -> Rival:
    faiss = import_faiss()
    return same_values(ours, lambda: faiss.knn(X, Y, k)[0], np.sqrt)


def faiss_cosine(ours: Any, X: np.ndarray, Y: np.ndarray, k: int) -> Rival:
    faiss = import_faiss()

    def search() -> np.ndarray:
        return 1 - faiss.knn(products.unit(X), products.unit(Y), k, metric=faiss.METRIC_INNER_PRODUCT)[0]

    return same_values(ours, search)


def faiss_index(ours: Any, batches: list[np.ndarray], Y: np.ndarray, k: int, *, recipe: str) -> Rival:
    """Return the searches of an index whose building is not timed."""
    index = import_faiss().index_factory(Y.shape[1], recipe)
    index.train(Y[:5000])
    index.add(Y)
    return same_values(ours, lambda: np.concatenate([index.search(X, k)[0] for X in batches]), np.sqrt)


def faiss_bits(ours: Any, X: np.ndarray, Y: np.ndarray, k: int) -> Rival:
    faiss = import_faiss()
    return same_values(ours, lambda: faiss.knn_hamming(np.packbits(X, axis=1), np.packbits(Y, axis=1), k)[0])


def numkong(ours: Any, X: np.ndarray, Y: np.ndarray, k: int) -> Rival:
    """Return NumKong's packed kernels on tiles: Euclidean for bytes, and Hamming for booleans."""
    import numkong as nk

    products.prepare()
    if cpu.VECTOR_BYTES == 32 and not cpu.HAS_VNNI:
        for name, is_on in nk.get_capabilities().items():
            if is_on and name not in _NUMKONG_UP_TO_AVX2:
                nk.disable_capability(name)
    narrow, pack, meet, width = (
        (partial(np.packbits, axis=1), nk.hammings_pack, nk.hammings_packed, 1024)
        if X.dtype == bool
        else (np.asarray, partial(nk.dots_pack, dtype="uint8"), nk.euclideans_packed, 2048)
    )

    def search() -> np.ndarray:
        x, y = narrow(X), narrow(Y)
        packs = {first: pack(y[first : first + width]) for first in range(0, len(y), width)}
        return products.nearest(
            lambda rows, columns: np.asarray(meet(x[rows], packs[columns.start])), len(x), len(y), k, width
        )[0]

    return same_values(ours, search)


def scipy_tree(ours: Any, X: np.ndarray, Y: np.ndarray, k: int, *, queries: int) -> Rival:
    from scipy.spatial import cKDTree

    def search(count: int) -> np.ndarray:
        return cKDTree(Y, balanced_tree=False).query(X[:count], k, workers=thread_count(None))[0]

    return _tree(ours, search, queries)


def pykdtree(ours: Any, X: np.ndarray, Y: np.ndarray, k: int, *, queries: int) -> Rival:
    from pykdtree.kdtree import KDTree

    return _tree(ours, lambda count: KDTree(Y).query(X[:count], k)[0], queries)


def _tree(ours: Any, search: Callable[[int], np.ndarray], queries: int) -> Rival:
    scale, sample = len(ours.distances) / queries, partial(search, queries)
    steps = [Step(sample)] if scale == 1 else steps_after_setup(partial(search, 1), sample, scale)
    return Rival(steps, partial(largest_error, ours.distances[:queries]), 1e-9)


def unit_rows(R: Any) -> sparse.csr_matrix:
    lengths = np.sqrt(R.power(2).sum(axis=1))
    return sparse.csr_matrix((R.data / lengths.repeat(np.diff(R.indptr)), R.indices, R.indptr), R.shape)


def _same_cosines(
    ours: Any, run: Callable[[], Any], tidy: Callable = sparse.csr_array, *, skip: int
) -> Rival:
    """Return a rival that gives sparse similarities, of which the first `skip` of each row are its own."""
    k, rows = ours.distances.shape[1], spread(len(ours.distances), _COMPARED_ROWS)

    def difference(theirs: Any) -> float:
        best = best_of_rows(tidy(theirs)[rows], k + skip)[:, skip:]
        return largest_error(np.maximum(1 - ours.distances[rows], 0), best)

    return Rival([Step(run)], difference, 1e-5)


def similaripy_cosine(ours: Any, R: Any, k: int) -> Rival:
    import similaripy

    # A copy, because similaripy deletes stored zeros in place.
    search = partial(similaripy.cosine, R.copy(), k=k + 1, verbose=False, format_output="csr")
    return _same_cosines(ours, search, skip=1)


def sparse_dot_topn(ours: Any, R: Any, k: int) -> Rival:
    from sparse_dot_topn import sp_matmul_topn

    def search() -> Any:
        rows = unit_rows(R)
        return sp_matmul_topn(rows, rows.T.tocsr(), k + 1, n_threads=thread_count(None))

    return _same_cosines(ours, search, skip=1)


@cache
def _lenskit_kernel() -> Any:
    """Return the compiled function that LensKit's item kNN trains with. Importing the package needs PyTorch."""
    package = util.find_spec("lenskit")
    spec = package and PathFinder.find_spec("_accel", package.submodule_search_locations)
    if not spec:
        raise Unavailable("it is not installed (pip install --no-deps lenskit)")
    return util.module_from_spec(spec).knn.compute_similarities


def lenskit(ours: Any, R: Any, k: int) -> Rival:
    import pyarrow as pa

    kernel = _lenskit_kernel()

    def as_arrow(matrix: Any) -> Any:
        tag = {
            "ARROW:extension:name": "lenskit.sparse_index",
            "ARROW:extension:metadata": json.dumps({"dimension": matrix.shape[1]}),
        }
        fields = [pa.field("index", pa.int32(), metadata=tag), pa.field("value", pa.float32())]
        entries = pa.StructArray.from_arrays([matrix.indices, matrix.data], fields=fields)
        return pa.ListArray.from_arrays(matrix.indptr, entries)

    def search() -> Any:
        rows = unit_rows(R)
        return kernel(as_arrow(rows.T.tocsr()), as_arrow(rows), rows.shape[::-1], 1e-9, k, None)

    def as_sparse(chunks: Any) -> Any:
        lists = pa.chunked_array(chunks).combine_chunks()
        parts = lists.values.field("value"), lists.values.field("index"), lists.offsets
        return sparse.csr_array(tuple(part.to_numpy() for part in parts))

    return _same_cosines(ours, search, as_sparse, skip=0)


def similaripy_item_lists(_: Any, R: Any, k: int, n: int, *, recommend: Callable[[Any], Any]) -> Rival:
    """Return similaripy's item neighbours and top-n lists, which `recommend` makes with fastknn."""
    import similaripy

    def theirs(R: Any) -> Any:
        similar = similaripy.cosine(R.T.tocsr(), k=k + 1, verbose=False, format_output="csr")
        return similaripy.dot_product(R, similar, k=n, filter_cols=R, verbose=False, format_output="csr")

    def difference_without_ties(_: Any) -> float:
        # Clicks often tie for the last neighbour, so the two are compared on a part with untied values.
        part = R[:, np.argsort(-R.sum(axis=0))[:400]][:3000]
        part.data = np.random.default_rng(0).uniform(1, 2, part.nnz).astype(np.float32)
        part.sort_indices()
        table, scores = recommend(part), np.zeros((part.shape[0], n))
        scores[table.user, table.rank - 1] = table.score
        expected = best_of_rows(theirs(part), n)
        return float(np.abs(scores - expected).sum() / expected.sum())

    return Rival([Step(partial(theirs, R))], difference_without_ties, 1e-3)
