"""How many seconds the kernels would save on a job, judged from its size. A loss is negative.

The rates are CPU times on one AVX2 core, against scikit-learn 1.10, SciPy 1.18 and pandas 3.1. Where they are
in doubt they favour the original, since handing over at worst misses a gain.
"""

from typing import Any, NamedTuple

from ..runtime import thread_count
from .inputs import Job
from .metrics import PeerMetric


class Rate(NamedTuple):
    """Nanoseconds for a pair of rows, and more for each value in a row."""

    pair: float
    term: float


# By the way in which the original computes: its rate for a matrix, and that of the kernels.
_RATES = {
    "loop": (Rate(0.5, 0.3), Rate(3, 0.08)),
    "loop with ratios": (Rate(1, 0.6), Rate(3, 0.3)),
    "loop with powers": (Rate(10, 14), Rate(10, 3)),
    "product": (Rate(4, 0.05), Rate(4, 0.055)),
    "products with gaps": (Rate(10, 0.16), Rate(4, 0.08)),
    "sparse loop": (Rate(2, 9), Rate(8, 0.5)),
    "sparse product": (Rate(2, 0.8), Rate(8, 0.2)),
    "pearson": (Rate(10, 1.7), Rate(3, 0.1)),
    "spearman": (Rate(30, 0.75), Rate(10, 0.1)),
    "spearman with gaps": (Rate(1e4, 40), Rate(20, 1)),
    # These two are for a whole search.
    "euclidean search": (Rate(2.2, 0.047), Rate(0.5, 0.052)),
    "sparse search": (Rate(10, 0.8), Rate(1, 0.05)),
}
_MOST_TREE_COLUMNS = 8
_LEAF_ROWS = 40


def way_of(metric: PeerMetric, job: Job, in_sklearn: bool) -> str:
    is_product = in_sklearn and metric.name in ("euclidean", "cosine") and not metric.parameters
    if metric.masked:
        return "products with gaps"
    if job.density is not None:
        return "sparse product" if is_product else "sparse loop"
    if metric.name in ("canberra", "braycurtis"):
        return "loop with ratios"
    return "product" if is_product else "loop with powers" if metric.name == "minkowski" else "loop"


def of_matrix(way: str, job: Job, n_jobs: Any = None, found: float = 0) -> float:
    theirs, ours = _RATES[way]
    if way in ("sparse product", "sparse search") and job.density:
        theirs = theirs._replace(term=theirs.term * job.density)  # Only the shared columns meet.
    # Where scikit-learn takes all cores whatever `n_jobs`, the kernels may be left with fewer.
    handicap = max(thread_count(None) / thread_count(n_jobs), 1) if n_jobs and job.density is None else 1
    return _seconds(theirs, job) - (_seconds(ours, job) + _packing_and_listing(job, found)) * handicap


def of_brute_search(metric: PeerMetric, job: Job, found: float, n_jobs: Any) -> float:
    """Where each query finds `found` rows."""
    way = way_of(metric, job, in_sklearn=True)
    if way == "sparse product" or (way == "product" and metric.name == "euclidean"):
        return of_matrix("euclidean search" if way == "product" else "sparse search", job, n_jobs, found)
    # The original selects from its matrix, where the kernels store none.
    return of_matrix(way, job, n_jobs, found) + _seconds(Rate(6, 0), job)


def of_tree_search(metric: PeerMetric, job: Job, found: float, dimension: float) -> float:
    """Where scikit-learn has built a tree on rows that locally fill `dimension` dimensions."""
    # A query measures the leaves that touch the ball around what it finds.
    leaves = (1 + (found / _LEAF_ROWS) ** (1 / dimension)) ** min(dimension, 40)
    theirs = (
        _seconds(Rate(8, 1), job._replace(rows=min(job.rows, round(leaves * _LEAF_ROWS))))
        + 2e-6 * job.queries
    )
    if (
        metric.name in ("euclidean", "manhattan", "chebyshev", "minkowski")
        and job.width <= _MOST_TREE_COLUMNS
    ):
        ours = theirs / 3 + 2.5e-7 * job.rows  # The kernels build a tree of their own.
    else:
        way = "euclidean search" if metric.name == "euclidean" else way_of(metric, job, in_sklearn=False)
        ours = _seconds(_RATES[way][1], job)
    return theirs - ours - _packing_and_listing(job, found)


def of_imputing(job: Job, gaps: float) -> float:
    # For each gap, the original selects from a whole row of distances.
    return of_matrix("products with gaps", job) + 1e-9 * (
        gaps * (9 * job.rows - 300) - 30 * job.rows * job.width
    )


def of_surprise(n_rows: int, n_ratings: int, n_products: int) -> float:
    """To fit, and to predict a quarter as many pairs as there are ratings."""
    return 1e-9 * (8 * n_rows**2 + 120 * n_products + 1000 * n_ratings)


def _seconds(rate: Rate, job: Job) -> float:
    return 1e-9 * job.queries * job.rows * (rate.pair + rate.term * job.width)


def _packing_and_listing(job: Job, found: float) -> float:
    packing = (job.queries + job.rows) * job.width * (8 if job.density is None else 50)
    return 1e-9 * (packing + job.queries * found * (40 + job.width))
