"""Look for cliffs: time the chosen engine beside each forced one while one property of the input varies.

`cliffs` times awkward input beside ordinary input, and `pruning` times the tree and int8 beside neither.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_recorder
from scipy import sparse

import fastknn as fk
from fastknn.runtime.tuning import forced

from . import data
from .agreement import largest_error
from .cliffs import show_cliffs, show_pruning
from .measure import timed
from .report import duration, sweep_line, times
from .workload import TINY, Size

ENGINES = ("dense", "panel", "scatter")
WORST_RATIO = 1.5
# A first call may have to load its kernel from disk.
_LOADING_SECONDS = 0.05
# Steps a second that an engine cannot exceed on one core. They only spare the wait for a hopeless one.
_TOP_RATES = {"dense": 2e11, "panel": 5e10, "scatter": 1.5e9}


class Point(NamedTuple):
    """One search. Without `Y`, the rows of X meet each other."""

    label: str
    X: Any
    Y: Any = None
    k: int = 10


class Kind(NamedTuple):
    """Values, given as a function of standard normal ones, and the options to search them with."""

    values: Callable[[np.ndarray], np.ndarray]
    options: dict[str, Any]


def _stars(values: np.ndarray) -> np.ndarray:
    return np.clip(np.round(values + 3.5), 1, 5)


KINDS = {
    "floats": Kind(np.asarray, {"metric": "euclidean", "min_overlap": 1}),
    "stars": Kind(_stars, {"metric": "pearson", "min_overlap": 2}),
    "cosine": Kind(_stars, {"metric": "cosine", "missing": "zero"}),
}


def _dense(rows: int, columns: int, *, gaps: float = 0.3, seed: int = 0) -> np.ndarray:
    return data.normal(rows, columns, np.float32, gaps=gaps, seed=seed)


def _normal_values(pattern: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(
        (_dense(1, pattern.nnz, gaps=0)[0], pattern.indices, pattern.indptr), pattern.shape
    )


def _ratings(users: int, **shape: Any) -> sparse.csr_array:
    return _normal_values(data.ratings(users, 4000, per_user=100, **shape))


def columns(size: Size) -> Iterator[Point]:
    for width, rows in ((2, 8000), (10, 6000), (100, 3000), (1000, 1000), (10_000, 300), (100_000, 100)):
        yield Point(f"{width:,} × {rows:,} rows", _dense(size.of(rows, least=8), width))


def density(size: Size) -> Iterator[Point]:
    shapes = [(1e-4, 40_000, 50_000), (1e-3, 15_000, 15_000), (0.01, 5000, 4000), (0.03, 3000, 2000)]
    # Given a plain seed, SciPy would shuffle every cell of the matrix.
    rng = np.random.default_rng(0)
    for share, rows, width in [*shapes, *((share, 1500, 1000) for share in (0.1, 0.2, 0.4, 0.7, 1))]:
        pattern = sparse.random_array((size.of(rows), width), density=share, format="csr", random_state=rng)
        yield Point(f"{100 * share:g}% of {rows:,} × {width:,}", _normal_values(pattern))
    yield Point("3% of 3,000 × 2,000, as NaN", _dense(size.of(3000), 2000, gaps=0.97))


def neighbours(size: Size) -> Iterator[Point]:
    for name, X in (("dense", _dense(size.of(3000), 64)), ("sparse", _ratings(size.of(2500)))):
        yield from (Point(f"{name}, k = {k:,}", X, k=k) for k in (1, 30, 1000))


def queries(size: Size) -> Iterator[Point]:
    for name, Y in (("dense", _dense(size.of(4000), 128)), ("sparse", _ratings(size.of(4000)))):
        yield from (Point(f"{name}, {count:,}", Y[:count], Y) for count in (1, 16, 250))
        yield Point(f"{name}, all", Y)


def skew(size: Size) -> Iterator[Point]:
    for users, items in ((0.01, 0.01), (1, 0.01), (2.5, 0.01), (0.01, 2.5), (2, 2)):
        X = _ratings(size.of(3000), user_skew=users, item_skew=items)
        yield Point(f"σ = {users:.1f} for rows, {items:.1f} for columns", X)


def ties(size: Size) -> Iterator[Point]:
    for name, X in (("dense", _dense(size.of(3000), 64)), ("sparse", _ratings(size.of(2500), user_skew=0.3))):
        for distinct in (X.shape[0], 30, 1):
            yield Point(f"{name}, {distinct:,} distinct rows", X[np.arange(X.shape[0]) % distinct])


def order(size: Size) -> Iterator[Point]:
    # Every query is near one row, which the others approach as their noise fades.
    rows, centre = size.of(10_000), _dense(1, 64, gaps=0, seed=2)
    X = centre + 0.01 * _dense(size.of(500), 64, gaps=0, seed=1)
    Y = centre + np.geomspace(3, 0.3, rows, dtype=np.float32)[:, None] * _dense(rows, 64, gaps=0.1)
    Y = Y[np.argsort(-np.nanmean((Y - centre) ** 2, axis=1))]
    yield Point("shuffled", X, np.random.default_rng(0).permutation(Y))
    yield Point("best first", X, Y[::-1].copy())
    yield Point("worst first", X, Y)


def rows(size: Size) -> Iterator[Point]:
    for count in (5000, 50_000):
        yield Point(
            f"dense, 200 among {count:,}", _dense(size.of(200), 64, seed=1), _dense(size.of(count), 64)
        )
    for count in (800, 8000):
        yield Point(
            f"sparse, {count:,} (work × 100)" if count > 800 else "sparse, 800", _ratings(size.of(count))
        )


AXES = {axis.__name__: axis for axis in (columns, density, neighbours, queries, skew, ties, order, rows)}


def time_engines(point: Point, kind: Kind) -> dict[str | None, float]:
    """Return the best time of the chosen engine (None) and of each forced one that stands a chance."""
    X, Y = (_with_values(table, kind) for table in (point.X, point.Y))

    def search(engine: str | None) -> tuple[float, np.ndarray]:
        with forced(strategy=engine), install_recorder("numba:compile") as compilations:
            elapsed, found = timed(partial(fk.kneighbors, X, Y, k=point.k, **kind.options))
        return search(engine) if compilations.buffer else (elapsed, found.distances)

    chosen, expected = search(None)
    seconds: dict[str | None, float] = {None: chosen}
    tolerance = 2e-5 * expected[expected < np.inf].max(initial=1)
    for engine in ENGINES:
        if _least_seconds(engine, X, Y) < max(3 * chosen, 0.05):
            seconds[engine], distances = search(engine)
            if largest_error(distances, expected) > tolerance:
                sys.exit(f"The {engine} engine disagrees with the chosen one on {point.label}.")
    # The close ones take turns, so that a slow spell of the machine falls on all of them.
    close = [engine for engine, first in seconds.items() if first < 2 * chosen + _LOADING_SECONDS]
    for _ in range(3 if chosen > 0.01 else 10):
        for engine in close:
            seconds[engine] = min(seconds[engine], search(engine)[0])
    return seconds


def _with_values(table: Any, kind: Kind) -> Any:
    if sparse.issparse(table):
        return sparse.csr_array((kind.values(table.data), table.indices, table.indptr), table.shape)
    return None if table is None else kind.values(table)


def _least_seconds(engine: str, X: Any, Y: Any) -> float:
    share, Y = (0.5, X) if Y is None else (1, Y)
    steps = (
        X.shape[0] * Y.shape[0] * X.shape[1] if engine == "dense" else _column_counts(X) @ _column_counts(Y)
    )
    return share * steps / _TOP_RATES[engine] / (os.cpu_count() or 1)


def _column_counts(X: Any) -> np.ndarray:
    counts = (
        np.bincount(X.indices, minlength=X.shape[1]) if sparse.issparse(X) else (~np.isnan(X)).sum(axis=0)
    )
    return counts.astype(float)


def show_engines(axes: list[str], kinds: list[str], size: Size) -> None:
    """Print each point's time under each engine, and mark where the chosen one is too slow."""
    ratios = []
    for axis in axes:
        points = list(AXES[axis](size))
        for kind in kinds:
            print(f"\n{sweep_line(f'{axis}: {kind}', 'chosen', *ENGINES, 'over best', 'over above')}")
            above = None
            for point in points:
                seconds = time_engines(point, KINDS[kind])
                chosen = seconds.pop(None)
                ratios.append(chosen / min(seconds.values()))
                cells = [duration(seconds[engine]) if engine in seconds else "hopeless" for engine in ENGINES]
                line = sweep_line(
                    point.label, duration(chosen), *cells, times(ratios[-1]), times(above and chosen / above)
                )
                print(line + "  CLIFF" * (ratios[-1] > WORST_RATIO), flush=True)
                above = chosen
    failures = [ratio > WORST_RATIO for ratio in ratios]
    print(f"\nThe chosen engine takes at most {times(max(ratios))} the best forced one's time.")
    print(f"{sum(failures)} of {len(ratios)} points are above {WORST_RATIO}×.")


def main() -> None:
    pairs = {"cliffs": show_cliffs, "pruning": show_pruning}
    parts = [*AXES, *pairs]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--kind", action="append", choices=KINDS, help="values and metric; all by default")
    parser.add_argument(
        "--size", type=float, default=1, metavar="FACTOR", help="multiply the numbers of rows"
    )
    parser.add_argument(
        "--tiny", action="store_const", const=TINY.factor, dest="size", help="only show that it works"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()!r}")

    chosen, size = arguments.parts or parts, Size(arguments.size)
    if axes := [part for part in chosen if part in AXES]:
        show_engines(axes, arguments.kind or list(KINDS), size)
    for part in chosen:
        if part in pairs:
            pairs[part](size)


if __name__ == "__main__":
    main()
