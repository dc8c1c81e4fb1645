"""The rivals for any `Job`: whichever of NumPy, BLAS tiles, faiss, SciPy and the trees apply to it.

Each is a function of the job that indexes the rows, and returns a search of some queries. That gives sorted
distances, all distances, or the queries, rows and distances within the radius.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from fastknn.runtime.machine import thread_count

from ..agreement import largest_error, scaled_error
from ..job import Job
from ..measure import timed
from ..workload import Rival, Step, Trial, steps_after_setup
from . import products
from .libraries import import_faiss, unit_rows

Searcher = Callable[[Any], Any]

_LONGEST_SECONDS = 1
"""A slower rival is given a sample of the queries."""
_MOST_CELLS = 2**22
"""Plain NumPy and SciPy hold so many distances at a time."""
_MOST_TREE_COLUMNS = 32


def trial_of(job: Job) -> Trial:
    """Return a job's trial, with the rivals that apply to it."""
    job = job._replace(has_gaps=not job.is_sparse and any(np.isnan(side).any() for side in (job.X, job.Y)))
    is_complete = not (job.is_sparse or job.has_gaps)
    is_search = bool(job.k) or job.radius is not None
    has_products = not job.is_sparse and job.metric != "manhattan"
    suits_trees = is_complete and is_search and job.Y.shape[1] <= _MOST_TREE_COLUMNS
    applicable = {
        ("NumPy", _numpy): has_products,
        ("BLAS products on tiles", _tiles): has_products and job.X.shape[0] >= 16,
        ("faiss", _faiss): is_complete and is_search and job.Y.dtype != np.float64,
        ("SciPy cdist", _cdist): is_complete and job.metric in ("euclidean", "manhattan"),
        ("SciPy cKDTree", _scipy_tree): suits_trees and job.metric in ("euclidean", "manhattan"),
        ("pykdtree", _pykdtree): suits_trees and job.metric == "euclidean" and bool(job.k),
        ("SciPy's sparse product", _sparse_product): job.is_sparse,
        ("sparse_dot_topn", _sparse_dot_topn): job.is_sparse and is_search,
    }
    rivals = {name: partial(_rival, job, index) for (name, index), applies in applicable.items() if applies}
    return Trial(partial(job.searcher(), job.X), rivals=rivals)


def _rival(job: Job, index: Callable[[Job], Searcher], ours: Any) -> Rival:
    products.prepare()
    if job.radius is not None:
        job = job._replace(most_within=int(np.diff(ours.indptr).max()) + 1)
    n_queries, built = job.X.shape[0], index(job) if job.built else None

    def search_of(count: int) -> Callable[[], Any]:
        X = job.X if count == n_queries else job.X[:count]
        return partial(built, X) if built else lambda: index(job)(X)

    count = min(n_queries, 256)
    while count < n_queries and timed(search_of(count))[0] < _LONGEST_SECONDS / 4:
        count = min(n_queries, 4 * count)
    if count == n_queries:
        steps = [Step(search_of(count))]
    else:
        steps = steps_after_setup(search_of(1), search_of(count), n_queries / count)
    return Rival(steps, partial(_difference, job, ours, count), 1e-3)


def _difference(job: Job, ours: Any, count: int, theirs: Any) -> float:
    # The rivals expand squares and products, so their errors are shares of the rows' squared lengths.
    sample = job.Y[:1000].toarray() if job.is_sparse else job.Y[:1000].astype(float)
    scale = np.nanmean(sample**2) * sample.shape[1] if job.metric in ("euclidean", "dot") else 1
    power = 2 if job.metric == "euclidean" else 1
    if job.radius is not None:
        # Only rows at about the radius may be missing on one side.
        inner = job.radius**power - 1e-4 * max(scale, abs(job.radius))
        mine, others = (np.count_nonzero(each**power < inner) for each in (ours[:count].data, theirs[2]))
        return max(mine - len(theirs[2]), others - ours[:count].nnz, 0)
    mine = getattr(ours, "distances", ours)[:count]
    if job.metric == "manhattan":
        return scaled_error(mine, theirs)
    return largest_error(
        *(
            np.nan_to_num(each.astype(float), nan=np.inf, posinf=np.inf) ** power / scale
            for each in (mine, theirs)
        )
    )


def _floats(rows: np.ndarray) -> np.ndarray:
    return rows if rows.dtype.kind == "f" else rows.astype(np.float32)


def _directions(job: Job, rows: np.ndarray) -> np.ndarray:
    """Return complete rows whose products give the job's metric."""
    rows = _floats(rows)
    if job.metric == "pearson":
        rows = rows - rows.mean(axis=1, keepdims=True)
    return products.unit(rows) if job.metric in ("cosine", "pearson") else rows


def _by_products(job: Job) -> tuple[Callable[[np.ndarray], products.Tile], Callable]:
    """Return what makes tiles that order as the distances do, and what turns them into those, in place."""
    if job.metric == "euclidean":
        tiles = products.masked_squares if job.has_gaps else products.complete_squares
        tiles_for = tiles(_floats(job.Y))
        return lambda X: tiles_for(_floats(X)), lambda S: np.sqrt(np.maximum(S, 0, out=S), out=S)
    offset = 0 if job.metric == "dot" else 1
    if job.has_gaps:
        return products.masked_angles(job.Y, job.metric), lambda S: np.add(S, offset, out=S)
    right = _directions(job, job.Y)

    def tile_for(X: np.ndarray) -> products.Tile:
        left = -_directions(job, X)
        return lambda rows, columns: left[rows] @ right[columns].T

    return tile_for, lambda S: np.add(S, offset, out=S) if offset else S


def _selected(job: Job, distances: np.ndarray, top: int = 0) -> tuple:
    """Return what the job wants of some queries' distances."""
    if job.k:
        return products.smallest(distances, job.k)
    queries, rows = np.nonzero(distances <= job.radius)
    return queries + top, rows, distances[queries, rows]


def _in_strips(job: Job, distances: Callable[[slice], np.ndarray], n_queries: int) -> Any:
    if not job.k and job.radius is None:
        return distances(slice(None))
    step = max(1, _MOST_CELLS // job.Y.shape[0])
    parts = [_selected(job, distances(slice(top, top + step)), top) for top in range(0, n_queries, step)]
    found = parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
    return found[0] if job.k else found


def _numpy(job: Job) -> Searcher:
    tile_for, finish = _by_products(job)

    def search(X: np.ndarray) -> Any:
        tile = tile_for(X)
        return _in_strips(job, lambda rows: finish(tile(rows, slice(None))), len(X))

    return search


def _tiles(job: Job) -> Searcher:
    (tile_for, finish), n_rows = _by_products(job), len(job.Y)

    def search(X: np.ndarray) -> Any:
        tile, step = tile_for(X), max(16, _MOST_CELLS // 8 // n_rows)
        if job.k:
            return finish(products.nearest(tile, len(X), n_rows, job.k)[0])
        if job.radius is not None:
            return products.in_blocks(
                lambda rows: _selected(job, finish(tile(rows, slice(None))), rows.start), len(X), step
            )
        out = np.empty((len(X), n_rows), _floats(X[:1]).dtype)
        products.in_blocks(lambda rows: np.copyto(out[rows], finish(tile(rows, slice(None)))), len(X), step)
        return out

    return search


def _faiss(job: Job) -> Searcher:
    faiss, offset = import_faiss(), 0 if job.metric == "dot" else 1
    code, finish, inverse = {
        "euclidean": (faiss.METRIC_L2, lambda S: np.sqrt(np.maximum(S, 0)), np.square),
        "manhattan": (faiss.METRIC_L1, np.asarray, float),
    }.get(job.metric, (faiss.METRIC_INNER_PRODUCT, lambda S: offset - S, lambda radius: offset - radius))
    Y = _directions(job, job.Y)
    if job.k and not job.built:
        return lambda X: finish(faiss.knn(_directions(job, X), Y, job.k, code)[0])
    index = faiss.IndexFlat(Y.shape[1], code)
    index.add(Y)

    def search(X: np.ndarray) -> Any:
        if job.k:
            return finish(index.search(_directions(job, X), job.k)[0])
        starts, values, rows = index.range_search(_directions(job, X), float(inverse(job.radius)))
        return starts, rows, finish(values)

    return search


def _cdist(job: Job) -> Searcher:
    name, Y = "cityblock" if job.metric == "manhattan" else job.metric, np.ascontiguousarray(job.Y, float)
    return lambda X: _in_strips(job, lambda rows: cdist(X[rows], Y, name), len(X))


def _scipy_tree(job: Job) -> Searcher:
    tree, p = cKDTree(job.Y, balanced_tree=job.built), 1 if job.metric == "manhattan" else 2

    def search(X: np.ndarray) -> Any:
        if job.k:
            workers = thread_count(None) if len(X) > 100 else 1
            return tree.query(X, job.k, p=p, workers=workers)[0].reshape(len(X), job.k)
        found = cKDTree(X).sparse_distance_matrix(tree, job.radius, p, output_type="ndarray")
        return found["i"], found["j"], found["v"]

    return search


def _pykdtree(job: Job) -> Searcher:
    from pykdtree.kdtree import KDTree

    tree = KDTree(np.ascontiguousarray(_floats(job.Y)))
    return lambda X: tree.query(np.ascontiguousarray(_floats(X)), job.k)[0].reshape(len(X), job.k)


def _sparse_sides(job: Job) -> tuple[Callable[[Any], Any], Any, int]:
    """Return what prepares the queries, the transposed rows, and the distance of a product of 0."""
    prepared = unit_rows if job.metric == "cosine" else sparse.csr_matrix
    return prepared, prepared(job.Y).T.tocsr(), int(job.metric == "cosine")


def _sparse_product(job: Job) -> Searcher:
    prepared, right, offset = _sparse_sides(job)

    def search(X: Any) -> Any:
        left = prepared(X)

        def distances(rows: slice) -> np.ndarray:
            dense = (left[rows] @ right).toarray()
            return np.subtract(offset, dense, out=dense)

        return _in_strips(job, distances, X.shape[0])

    return search


def _sparse_dot_topn(job: Job) -> Searcher:
    from sparse_dot_topn import sp_matmul_topn

    prepared, right, offset = _sparse_sides(job)
    multiply = partial(sp_matmul_topn, B=right, n_threads=thread_count(None))

    def search(X: Any) -> Any:
        if not job.k:
            # It needs a limit, and the lowest that loses no row is its best case.
            found = multiply(prepared(X), top_n=job.most_within, threshold=offset - job.radius)
            return found.indptr, found.indices, offset - found.data
        found = multiply(prepared(X), top_n=job.k, sort=True)
        distances = np.full((X.shape[0], job.k), offset, found.dtype)
        distances[np.arange(job.k) < np.diff(found.indptr)[:, None]] -= found.data
        return distances

    return search
