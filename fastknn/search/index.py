"""`Index`: rows that are checked and packed once, and searched many times."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ..data import Dense, Matrix, summarize_rows
from ..metrics import DistanceOptions, Options, check_options
from ..runtime import check_count, progress_bar, thread_count, tuning
from .asking import as_queries, as_searched, collector_for, fill_matrix, progress_for, search_for, within
from .fitting import default_prior, fit_options
from .neighbors import Neighbors, may_be_thin, warn_if_thin
from .operand import Operand
from .outputs import condensed_output, matrix_output
from .parts.blocks import fill_condensed, map_blocks
from .parts.mapped import run_anywhere
from .replay import Recordings
from .request import AllPairs, Goal, Nearest, Search

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Index:
    """Rows to search among, checked and packed once.

    It keeps its own copy of them, may be searched from many threads at once, and pickles. A large
    memory-mapped Y is the exception: each search reads it anew, a part at a time, so it must not change.

    Parameters
    ----------
    Y : array-like, sparse matrix or frame of shape (rows, columns)
        NaN, None, masked and absent entries are missing. Zero is a value.
    **options
        `metric`, `p`, `w`, `missing`, `rescale`, `min_overlap`, `shrinkage`, `prior`, `n_jobs` and
        `progress`, as for `pairwise_distances`.

    Attributes
    ----------
    shape : (int, int)
        Y's rows and columns.
    options : Options
        The checked options, with `prior` filled in if shrinkage needs it.

    Examples
    --------
    >>> index = Index([[1, 2], [4, 6], [1, None]], metric="manhattan")
    >>> index.kneighbors([4, 5], k=2).indices
    array([[1, 0]])
    """

    def __init__(self, Y: Any, **options: Unpack[DistanceOptions]) -> None:
        checked = check_options(**options)
        rows = as_searched(Y, checked, "Y")
        self._hold(rows if rows is Y else rows.copy(), checked, "Y", reused=True)

    @classmethod
    def over(cls, rows: Matrix, options: Options, name: str = "Y", reused: bool = False) -> "Index":
        """Return an index that shares the memory of `rows`, for one search unless it is `reused`."""
        index = cls.__new__(cls)
        index._hold(rows, options, name, reused)
        return index

    def _hold(self, rows: Matrix, options: Options, name: str, reused: bool) -> None:
        self.shape = rows.shape
        self._rows = Operand(rows, summarize_rows(rows, name, thread_count(options.n_jobs)), reused)
        self.options = fit_options(options, rows, self._rows.summary, self._each_part)
        self._prior: float | None = None
        self._recordings = Recordings()
        self._replays = reused and not options.progress and not self._rows.is_mapped

    def _each_part(self, measure: Callable[[Matrix], Any]) -> list:
        return [measure(self._rows.matrix)]

    def __repr__(self) -> str:
        return (
            f"<Index of {self.shape[0]:,} rows and {self.shape[1]:,} columns, metric={self.options.metric!r}>"
        )

    def prior(self) -> float:
        """Return the typical difference between unrelated values: the option, or else an estimate from Y."""
        if self._prior is None:
            self._prior = default_prior(self.options, self._each_part)
        return self._prior

    def kneighbors(
        self, X: Any = None, *, k: int = 10, allowed: Any = None, exclude: Any = None
    ) -> Neighbors:
        """Find each query's k nearest rows of Y.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (queries, columns) or (columns,), optional
            Without it, Y's rows are the queries, and none is its own neighbour.
        k : int
        allowed : bool array-like of shape (rows,), optional
            Only these rows of Y may be neighbours.
        exclude : int array-like of shape (queries,), optional
            For each row of X, one row of Y that is never its neighbour, or -1 for none.

        Returns
        -------
        Neighbors
            `distances`, `indices` and `overlap`, each of shape (queries, k).
        """
        goal = Nearest(check_count(k, "k"))
        neighbors = self._find(X, goal, allowed, exclude)
        if self.options.warns_if_thin and may_be_thin(neighbors, self.shape[1]):
            warn_if_thin(neighbors, as_queries(X, self._rows.matrix, self.options).lengths)
        return neighbors

    def radius_neighbors(
        self, X: Any = None, *, radius: float, allowed: Any = None, exclude: Any = None
    ) -> "csr_array":
        """Find all rows of Y within a distance of each query.

        Parameters
        ----------
        X, allowed, exclude
            As for `kneighbors`.
        radius : float
            Rows at exactly this distance are included.

        Returns
        -------
        csr_array of shape (queries, rows)
            The distances found. A distance of 0 is stored.
        """
        return self._find(X, within(radius, self.options), allowed, exclude)

    def distances(self, X: Any = None, *, out: np.ndarray | None = None) -> np.ndarray:
        """Return the distance from each query to every row of Y.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (queries, columns) or (columns,), optional
            Y itself by default.
        out : ndarray of shape (queries, rows), optional
            Where to write the result, such as a memory-mapped file. It must have the result's dtype.

        Returns
        -------
        ndarray of shape (queries, rows)
            NaN where the distance is undefined.
        """
        if out is None:
            return self._find(X, AllPairs())
        search = self._search(X, AllPairs())
        return fill_matrix(search, matrix_output(out, search))

    def map_distances(self, X: Any, consume: Callable[[int, np.ndarray], object]) -> None:
        """Pass the rows of `distances(X)` to a function, a bounded block at a time.

        Parameters
        ----------
        X : array-like, sparse matrix, frame or None
            As for `distances`.
        consume : callable
            Called as ``consume(first_query, block)``, from several threads and in any order. The block
            is C-ordered, of shape (some queries, rows), and the function's own to change or keep.
        """
        search = self._search(X, AllPairs())
        with progress_for(search) as advance:
            map_blocks(search, consume, advance)

    def condensed(self, out: np.ndarray | None = None) -> np.ndarray:
        """Return the distances between Y's rows, of shape (rows · (rows − 1) / 2,), in SciPy's order."""
        search = self._search(None, AllPairs())
        out = condensed_output(out, search)
        with progress_bar(search.n_pairs, self.options.progress) as advance:
            fill_condensed(search, out, advance)
        return out

    def _find(self, X: Any, goal: Goal, allowed: Any = None, exclude: Any = None) -> Any:
        """Return the result of a search, by replaying an earlier one of its kind if there is one."""
        if X is not None and (type(X) is not np.ndarray or self._rows.matrix.categories):
            X = as_queries(X, self._rows.matrix, self.options)
        values, kind = X.values if type(X) is Dense else X, None
        is_plain = type(values) is np.ndarray and values.dtype.kind in "fiu"
        if is_plain and allowed is None and exclude is None and self._replays:
            kind = type(goal), goal, values.shape, values.dtype, tuning.current()
            if (result := self._recordings.replay(kind, values)) is not None:
                return result

        search = self._search(X, goal, allowed)
        excluded = self._excluded(search, exclude, excludes_self=X is None)
        with progress_for(search) as advance:
            collector = collector_for(search, excluded, advance)
            choice = run_anywhere(search, collector)
        if kind and search.queries is not search.rows:
            self._recordings.note(kind, choice, None)
        return collector.result()

    def _search(self, X: Any, goal: Goal, allowed: Any = None) -> Search:
        queries = as_queries(X, self._rows.matrix, self.options)
        return search_for(
            queries, self._rows, self.options, goal, None if allowed is None else self._check_allowed(allowed)
        )

    def _check_allowed(self, allowed: Any) -> np.ndarray:
        mask = np.asarray(allowed)
        if mask.dtype != bool and mask.size:
            raise TypeError(
                f"allowed must be a boolean mask of Y's rows, not {mask.dtype} values; see np.isin"
            )
        if mask.shape != self.shape[:1]:
            raise ValueError(
                f"allowed must have the shape ({self.shape[0]},), one flag for each row of Y, not {mask.shape}"
            )
        return np.ascontiguousarray(mask, bool)

    def _excluded(self, search: Search, exclude: Any, excludes_self: bool) -> np.ndarray | None:
        if excludes_self:
            if exclude is not None:
                raise ValueError("exclude needs an X; without one, each row already excludes itself")
            return np.arange(self.shape[0])
        if exclude is None:
            return None
        rows = np.asarray(exclude)
        if rows.dtype.kind not in "iu" and rows.size:
            raise TypeError(f"exclude must hold row numbers of Y, not {rows.dtype} values")
        if rows.shape != (search.queries.n_rows,) or np.count_nonzero((rows < -1) | (rows >= self.shape[0])):
            raise ValueError(
                f"exclude must hold, for each row of X, one row number below {self.shape[0]:,} or -1"
            )
        return rows
