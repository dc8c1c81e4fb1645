"""The distance functions, for rows that are searched just once."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..data import Dense, Matrix, Summary, align_columns, as_rows, summarize_rows
from ..metrics import METRIC_NAMES, DistanceOptions, Options, check_options, counting, metric_named
from ..runtime import check_count, thread_count, tuning
from .asking import as_queries, as_searched, collector_for, fill_matrix, progress_for, search_for, within
from .fitting import fit_options, needs_fitting
from .neighbors import Neighbors, may_be_thin, warn_if_thin
from .operand import Operand
from .outputs import matrix_output
from .parts.mapped import run_anywhere
from .replay import Recordings
from .request import AllPairs, Goal, Nearest, Search
from .single_pass import guess_summary, run_checking

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def pairwise_distances(
    X: Any, Y: Any = None, *, out: np.ndarray | None = None, **options: Unpack[DistanceOptions]
) -> np.ndarray:
    """Return the distance from each row of X to each row of Y, over the columns that both have.

    Parameters
    ----------
    X : array-like, sparse matrix or frame of shape (queries, columns)
        NaN, None, masked and absent entries are missing. Zero is a value. With a Y, it may be one 1-D row.
    Y : array-like, sparse matrix or frame of shape (rows, columns), optional
        X by default. If both have column labels, columns are matched by label.
    out : ndarray of shape (queries, rows), optional
        Where to write the result, such as a memory-mapped file. It must have the result's dtype.
    metric : str, default "euclidean"
        Such as "manhattan", "pearson" or "cosine". docs/distances.md defines them all.
    p : float, optional
        The power of "minkowski", above 0. It defaults to 2.
    w : array-like of shape (columns,) or mapping from column label to weight, optional
        How many times each column counts, as in SciPy. No weight may be negative.
    missing : {"skip", "zero"}, default "skip"
        Whether to compare only the shared columns, or to read every missing value as 0.
    rescale : bool, default True
        Scale a Minkowski sum up from the shared columns to all, so that sharing few is no advantage.
    min_overlap : int, optional
        Pairs that share fewer columns are undefined. It defaults to 1, or to 0 with ``missing="zero"``.
    shrinkage : float, default 0
        Count this many more columns on which the two rows are unrelated.
    prior : float, optional
        The difference on each of those columns, for Minkowski. By default it is estimated from Y.
    n_jobs : int, optional
        Threads. By default `NUMBA_NUM_THREADS`, `OMP_NUM_THREADS` or all usable cores; -2 is all but one.
    progress : bool, default False
        Show a bar on standard error.

    Returns
    -------
    ndarray of shape (queries, rows)
        NaN where undefined. float32 if all input is float32, otherwise float64.

    Examples
    --------
    >>> pairwise_distances([[1, 2, None]], [[4, 6, 9]], rescale=False)
    array([[5.]])
    """
    return _Call(X, Y, options).matrix(AllPairs(), out)


def pairwise_similarities(
    X: Any, Y: Any = None, *, out: np.ndarray | None = None, **options: Unpack[DistanceOptions]
) -> np.ndarray:
    """Return the similarity of each row of X to each row of Y.

    Parameters
    ----------
    X, Y, out, **options
        As for `pairwise_distances`.
    metric : str, default "pearson"
        A metric that is a similarity, such as "cosine" or "dot".

    Returns
    -------
    ndarray of shape (queries, rows)
        NaN where undefined. Correlations and cosines run from -1 to 1.
    """
    metric = options.setdefault("metric", "pearson")
    if (unrelated := _checked({"metric": metric})[0].definition.unrelated) is None:
        names = " or ".join(repr(name) for name in METRIC_NAMES if metric_named(name).unrelated is not None)
        raise ValueError(f"metric must be {names} for similarities; for {metric!r} use pairwise_distances")
    return _Call(X, Y, options).matrix(AllPairs(unrelated), out)


def pairwise_overlap(
    X: Any, Y: Any = None, *, n_jobs: int | None = None, progress: bool = False
) -> np.ndarray:
    """Return how many columns each row of X shares with each row of Y.

    Parameters
    ----------
    X, Y, n_jobs, progress
        As for `pairwise_distances`.

    Returns
    -------
    int64 ndarray of shape (queries, rows)
    """
    options = check_options(n_jobs=n_jobs, progress=progress)
    n_threads, name = thread_count(options.n_jobs), "X" if Y is None else "Y"
    matrix = as_rows(X if Y is None else Y, name)
    queries = rows = Operand(matrix, summarize_rows(matrix, name, n_threads))
    if Y is not None:
        matrix = align_columns(as_rows(X, "X", allow_1d=True), matrix)
        queries = Operand(matrix, summarize_rows(matrix, "X", n_threads))
    search = Search(queries, rows, counting(options), AllPairs(), n_threads, self_join=Y is None)
    remedy = "pass fewer rows of X at a time, or take the overlap that kneighbors returns"
    return fill_matrix(search, matrix_output(None, search, remedy))


def kneighbors(X: Any, Y: Any = None, *, k: int = 10, **options: Unpack[DistanceOptions]) -> Neighbors:
    """Find the k nearest rows of Y for each row of X, without ever holding all distances.

    Parameters
    ----------
    X, Y, **options
        As for `pairwise_distances`. Without Y, X is searched, and no row is its own neighbour.
    k : int, default 10

    Returns
    -------
    Neighbors
        `distances`, `indices` and `overlap`, each of shape (queries, k) and sorted by (distance, index).
        A slot that no row fills holds (inf, -1, 0).

    Warns
    -----
    ThinOverlapWarning
        If the neighbours share very few columns, and neither `min_overlap` nor `shrinkage` was given.

    Examples
    --------
    >>> kneighbors([[1, 1], [5, None], [4, 2]], k=1).indices
    array([[2],
           [2],
           [1]])
    """
    call = _Call(X, Y, options)
    neighbors = call.find(Nearest(check_count(k, "k")))
    if call.options.warns_if_thin and may_be_thin(neighbors, call.rows.shape[1]):
        warn_if_thin(neighbors, call.queries.lengths)
    return neighbors


def radius_neighbors(
    X: Any, Y: Any = None, *, radius: float, **options: Unpack[DistanceOptions]
) -> "csr_array":
    """Find all rows of Y within a distance of each row of X.

    Parameters
    ----------
    X, Y, **options
        As for `kneighbors`.
    radius : float
        Rows at exactly this distance are included.

    Returns
    -------
    csr_array of shape (queries, rows)
        The distances found. A distance of 0 is stored.
    """
    call = _Call(X, Y, options)
    return call.find(within(radius, call.options))


def _checked(options: DistanceOptions) -> tuple[Options, Recordings | None]:
    """Return the checked options, and the recordings of small calls with them, unless they depend on Y."""
    if all(type(value) in (str, int, float, bool, type(None)) for value in options.values()):
        return _remembered(**options)
    return check_options(**options), None


@lru_cache(maxsize=8, typed=True)
def _remembered(**options: Any) -> tuple[Options, Recordings | None]:
    checked = check_options(**options)
    return checked, None if checked.progress or needs_fitting(checked) else Recordings()


class _Call:
    """The checked arguments of one call."""

    def __init__(self, X: Any, Y: Any, options: DistanceOptions) -> None:
        if X is None:
            raise TypeError("X is None; pass the rows to compare, as an array, a sparse matrix or a frame")
        self.options, self.recordings = _checked(options)
        self.has_y, self.name = Y is not None, "X" if Y is None else "Y"
        self.rows = as_searched(X if Y is None else Y, self.options, self.name)
        self.queries = self.rows if Y is None or X is Y else as_queries(X, self.rows, self.options)

    def matrix(self, goal: AllPairs, out: np.ndarray | None) -> np.ndarray:
        if out is None:
            return self.find(goal)
        search = self._search(goal, None)
        return fill_matrix(search, matrix_output(out, search))

    def find(self, goal: Goal) -> Any:
        """Return the result: replayed if the search is small, or else in a single pass if the queries are few."""
        queries, rows, kind, summary = self.queries, self.rows, None, None
        if self.recordings and _is_plain(queries) and _is_plain(rows):
            X, Y = queries.values, rows.values
            kind = type(goal), goal, self.has_y, X is Y, X.shape, X.dtype, Y.shape, Y.dtype, tuning.current()
            if (result := self.recordings.replay(kind, X, Y)) is not None:
                return result
            if guess := guess_summary(queries, rows, self.name):
                search = self._search(goal, guess)
                summary, stands = run_checking(search, collector := collector_for(search, None), self.name)
                if stands:
                    return collector.result()

        search, excluded = self._search(goal, summary), None if self.has_y else np.arange(len(rows))
        with progress_for(search) as advance:
            collector = collector_for(search, excluded, advance)
            choice = run_anywhere(search, collector)
        if self.recordings and kind:
            self.recordings.note(kind, choice, excluded)
        return collector.result()

    def _search(self, goal: Goal, summary: Summary | None) -> Search:
        rows = self.rows
        summary = summary or summarize_rows(rows, self.name, thread_count(self.options.n_jobs))
        options = fit_options(self.options, rows, summary, lambda measure: [measure(rows)])
        return search_for(self.queries, Operand(rows, summary), options, goal)


def _is_plain(matrix: Matrix) -> bool:
    return type(matrix) is Dense and matrix.values.dtype != bool
