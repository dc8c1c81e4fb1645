"""The `bench` command: every user's nearest neighbours, by fastknn and by the NumPy reference."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import reference
from ...data import Compressed
from ...data.compressed import densified
from ...data.table import Table
from ...metrics import METRIC_NAMES, check_options, takes_p
from ...ratings.ratings import Ratings
from ...runtime import progress_bar, thread_count
from ...search import Index, Neighbors
from ..flags import Output
from ..messages import say
from ..outputs.delivery import on_terminal, write

# The usual example is over too soon to be timed.
EXAMPLE_USERS = 5000
_METRICS: dict[str, dict[str, Any]] = {name: {"metric": name} for name in METRIC_NAMES if not takes_p(name)}
_METRICS |= {f"{name} p=3": {"metric": name, "p": 3} for name in METRIC_NAMES if takes_p(name)}
# The reference sees only some of the rows, from which Gower's distance would take other ranges.
del _METRICS["gower"]
# fastknn takes a second or two to compare this many queries and ratings.
_MOST_COMPARISONS = 10_000_000_000
# The reference holds its rows densely, and takes about a second for this many comparisons.
_REFERENCE_CELLS = 20_000_000
_REFERENCE_COMPARISONS = 10_000_000


def run_bench(ratings: Ratings, k: int, n_jobs: int | None, output: Output) -> None:
    rows, rng = ratings.rows, np.random.default_rng(0)
    if len(rows) < 2:
        raise ValueError("there is only one user, who can have no neighbours.")
    k, threads = min(k, len(rows) - 1), thread_count(check_options(n_jobs=n_jobs).n_jobs)
    queries = _sample(rng, np.arange(len(rows)), _MOST_COMPARISONS // len(ratings))
    others = _sample(rng, np.arange(len(rows)), _REFERENCE_CELLS // rows.shape[1])
    affordable = _REFERENCE_COMPARISONS * len(rows) // (len(ratings) * len(others))
    if len(others) < len(rows):
        # The neighbours found for the sampled queries join the reference's rows.
        affordable = min(affordable, len(others) // k)
    checked = _sample(rng, np.arange(len(queries)), min(affordable, 1000))
    say(f"Finding the {k} nearest users for {len(queries):,} of {len(rows):,} users, on {threads} threads.")
    if len(checked) < len(queries) or len(others) < len(rows):
        say(
            f"The reference is sampled: it compares {len(checked):,} users with {len(others):,}, and its time "
            "is scaled up. The error is measured on that sample."
        )
    results = []
    with progress_bar(len(_METRICS), output.shows_progress) as advance:
        for name, options in _METRICS.items():
            seconds, found = _time_fastknn(rows, queries, k, options | {"n_jobs": n_jobs})
            found = Neighbors(*(field[checked] for field in found))
            per_comparison, error = _check_by_reference(rows, queries[checked], others, found, options)
            slow = per_comparison * rows.lengths()[queries].sum() * len(rows)
            results.append((name, seconds, slow, slow / seconds, error))
            advance(1)
    names = ("metric", "seconds", "reference_seconds", "speedup", "largest_error")
    _report(Table(dict(zip(names, zip(*results, strict=True), strict=True))), output)


def _report(table: Table, output: Output) -> None:
    if on_terminal(output):
        from ..outputs.terminal import show

        show(table, formats={"reference_seconds": ".3f", "speedup": ",.1f", "largest_error": ".1e"})
    else:
        write([table], output.path)
    say("Times leave out compiling. Errors are absolute for 1 less a similarity, and otherwise relative.")


def _sample(rng: np.random.Generator, population: np.ndarray, most: int) -> np.ndarray:
    if len(population) <= most:
        return population
    return np.sort(rng.choice(population, max(most, 1), replace=False))


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _time_fastknn(rows: Compressed, queries: np.ndarray, k: int, options: dict) -> tuple[float, Neighbors]:
    """Return the best of three times, packing included. The first run may also compile."""

    def search() -> Neighbors:
        # Stating the default overlap spares a warning that is beside the point here.
        index = Index(rows, min_overlap=1, **options)
        if len(queries) == len(rows):
            return index.kneighbors(k=k)
        return index.kneighbors(rows.take(queries), k=k, exclude=queries)

    return min((_timed(search) for _ in range(3)), key=lambda run: run[0])


def _check_by_reference(
    rows: Compressed, queries: np.ndarray, others: np.ndarray, found: Neighbors, options: dict
) -> tuple[float, float]:
    """Return the reference's time for one query's rating against one row, and the largest error in `found`.

    Among any rows that include the true neighbours, the reference must find the same distances.
    """
    others = np.union1d(others, found.indices[found.indices >= 0])
    X, Y = (densified(rows.take(chosen)).astype(float) for chosen in (queries, others))
    k = found.indices.shape[1]
    # What the reference spends before its first query must not be scaled up with the rest.
    setup, _ = _timed(lambda: reference.kneighbors(X[:0], Y, k=k + 1, **options))
    seconds, expected = _timed(lambda: reference.kneighbors(X, Y, k=k + 1, **options))
    is_self = (expected.indices >= 0) & (others[expected.indices] == queries[:, None])
    without_self = np.argsort(is_self, axis=1, kind="stable")[:, :k]
    distances = np.take_along_axis(expected.distances, without_self, axis=1)
    differs = found.distances != distances
    errors = np.abs(found.distances[differs] - distances[differs])
    if check_options(**options).definition.unrelated != 1:
        errors /= np.maximum(np.abs(np.minimum(distances, found.distances)[differs]), np.finfo(float).tiny)
    comparisons = max(int(np.count_nonzero(~np.isnan(X))), 1) * len(Y)
    return (seconds - min(setup, seconds / 2)) / comparisons, float(errors.max(initial=0))
