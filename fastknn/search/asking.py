"""From checked input to a result: the steps that the functions and `Index` share."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ..data import Matrix, align_columns, as_rows, summarize_rows, with_codes, with_codes_of
from ..data.values import check_codes_fit
from ..metrics import Options, choose_arithmetic
from ..runtime import Advance, check_amount, check_real, progress_bar, thread_count, unreported
from .collectors import Collector, MatrixCollector, NearestCollector, WithinCollector
from .neighbors import check_values_vary
from .operand import Operand
from .outputs import matrix_output
from .parts.blocks import fill_in_strips, is_written_in_place
from .parts.mapped import run_anywhere
from .request import AllPairs, Goal, Nearest, Search, Within


def as_searched(Y: Any, options: Options, name: str) -> Matrix:
    """Check the rows to search among."""
    given = with_codes(Y, name) if options.definition.takes_categories else Y
    rows = as_rows(given, name, n_jobs=options.n_jobs)
    if rows is not Y:
        check_values_vary(rows, options, name)
        if options.definition.compares_codes:
            check_codes_fit(Y, rows.values, name)
    return rows


def as_queries(X: Any, rows: Matrix, options: Options) -> Matrix:
    """Check X, and give it the columns of the rows. Without an X, those are the queries."""
    if X is None or X is rows:
        return rows
    given = with_codes_of(X, rows) if options.definition.takes_categories else X
    queries = as_rows(given, "X", allow_1d=True, n_jobs=options.n_jobs)
    if options.definition.compares_codes and queries is not X:
        check_codes_fit(X, queries.values, "X")
    return align_columns(queries, rows)


def within(radius: Any, options: Options) -> Within:
    """Check a radius."""
    if options.definition.may_be_negative and check_real(radius, "radius") < 0:
        return Within(float(radius))
    return Within(check_amount(radius, "radius", finite=False))


def search_for(
    queries: Matrix, rows: Operand, options: Options, goal: Goal, allowed: np.ndarray | None = None
) -> Search:
    n_threads, is_self_join = thread_count(options.n_jobs), queries is rows.matrix
    asking = rows if is_self_join else Operand(queries, summarize_rows(queries, "X", n_threads))
    arithmetic = choose_arithmetic(options, rows.n_columns, asking.summary, rows.summary)
    if isinstance(goal, Within):
        with np.errstate(over="ignore"):  # Rounded as `distances <= radius` would round it.
            goal = Within(float(arithmetic.result.type(goal.radius)))
    return Search(asking, rows, arithmetic, goal, n_threads, allowed, is_self_join)


def progress_for(search: Search) -> AbstractContextManager[Advance]:
    return progress_bar(
        search.queries.n_rows * search.rows.n_rows, search.arithmetic.options.progress, "Search"
    )


def collector_for(search: Search, excluded: np.ndarray | None, advance: Advance = unreported) -> Collector:
    n_queries, goal, dtype = search.queries.n_rows, search.goal, search.arithmetic.result
    if isinstance(goal, Nearest):
        return NearestCollector(n_queries, goal.k, dtype, excluded, advance)
    if isinstance(goal, Within):
        return WithinCollector((n_queries, search.rows.n_rows), goal.radius, dtype, excluded, advance)
    return MatrixCollector(matrix_output(None, search), goal.unrelated, advance)


def fill_matrix(search: Search, out: np.ndarray) -> np.ndarray:
    """Write all distances or similarities into `out`, and return it."""
    assert isinstance(search.goal, AllPairs)
    with progress_for(search) as advance:
        if is_written_in_place(out):
            run_anywhere(search, MatrixCollector(np.asarray(out), search.goal.unrelated, advance))
        else:
            fill_in_strips(search, np.asarray(out), search.goal.unrelated, advance)
    return out
