"""The sweep's pairs of jobs: awkward input beside ordinary input, and pruning beside none."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import fastknn as fk
from fastknn.runtime.tuning import forced

from . import data
from .measure import timed
from .report import duration, sweep_line, times
from .workload import Size

WORST_CLIFF, SLOWEST_STOP_SECONDS, WORST_PRUNING = 3, 1, 1.1
_TURNS, _PATIENCE_SECONDS = 5, 3
# Ctrl-C comes after these shares of a job's time.
_INTERRUPTIONS = (0.2, 0.6)


class Cliff(NamedTuple):
    """A job on awkward input, and the ordinary job nearest to it."""

    label: str
    awkward: Callable[[], Any]
    ordinary: Callable[[], Any]


def _searches(label: str, awkward: Any, ordinary: Any, **options: Any) -> Cliff:
    return Cliff(label, *(partial(fk.kneighbors, X, **options) for X in (awkward, ordinary)))


def constant_rows(size: Size) -> Iterator[Cliff]:
    for name, gaps in (("gaps", 0.3), ("complete", 0)):
        X = data.normal(size.of(8000), 200, np.float32, gaps=gaps)
        for share, step in (("a tenth", 10), ("half", 2)):
            flat = X.copy()
            flat[::step] = flat[::step] * 0 + 0.7
            yield _searches(f"Pearson, {name}, {share} constant", flat, X, metric="pearson", min_overlap=2)


def off_grid_rating(size: Size) -> Iterator[Cliff]:
    stars = data.movielens_1m(size)
    fives = stars.copy()
    fives.data[np.random.default_rng(0).random(fives.nnz) < 0.8] = 5
    for name, R in (("stars", stars), ("80% fives", fives)):
        changed = R.copy()
        changed.data[R.nnz // 2] = 4.3
        yield _searches(f"Pearson, {name}, one 4.3", changed, R, metric="pearson", k=40, min_overlap=2)


def tiny_value(size: Size) -> Iterator[Cliff]:
    X = data.normal(size.of(16_000), 64, np.float32)
    zeros = X.copy()
    zeros[::2], zeros[1, 0] = 0, 1e-12
    yield _searches("Euclidean, half 0, one 1e-12", zeros, X)


def text_ids(size: Size) -> Iterator[Cliff]:
    import pandas as pd

    rng, n_users, n_items = np.random.default_rng(0), size.of(300_000), size.of(50_000)
    users, items = (
        np.array([f"{letter}{number:013X}" for number in rng.integers(2**52, size=count)])
        for letter, count in (("A", n_users), ("B", n_items))
    )
    rows, columns = np.divmod(rng.choice(n_users * n_items, 4 * n_users, replace=False), n_items)
    ratings = {"user": users[rows], "item": items[columns], "rating": rng.integers(1, 6, len(rows))}
    with TemporaryDirectory() as folder:
        path = Path(folder, "ratings.csv")
        pd.DataFrame(ratings).to_csv(path, index=False)
        yield Cliff(
            f"{n_users:,} text ids, against pandas",
            partial(fk.read_ratings, path),
            partial(pd.read_csv, path),
        )


CLIFFS = [constant_rows, off_grid_rating, tiny_value, text_ids]


def show_cliffs(size: Size) -> None:
    """Print each awkward job's time beside its neighbour's, and mark the cliffs."""
    print(f"\n{sweep_line('cliffs', 'awkward', 'ordinary', 'ratio', 'Ctrl-C')}")
    failures = []
    for cliff in (cliff for family in CLIFFS for cliff in family(size)):
        (awkward, ordinary), _ = in_turns(cliff.awkward, cliff.ordinary)
        wait = max(seconds_to_stop(cliff.awkward, share * awkward) for share in _INTERRUPTIONS)
        failures.append(awkward > WORST_CLIFF * ordinary or wait > SLOWEST_STOP_SECONDS)
        cells = duration(awkward), duration(ordinary), times(awkward / ordinary), duration(wait)
        print(sweep_line(cliff.label, *cells) + "  CLIFF" * failures[-1], flush=True)
    print(
        f"{sum(failures)} of {len(failures)} are above {WORST_CLIFF}× or take over {SLOWEST_STOP_SECONDS} s to stop."
    )


def prunable(size: Size) -> Iterator[tuple[str, np.ndarray, dict[str, Any]]]:
    """Yield a label, rows and options: first where a bound helps, and then where none can."""
    rng, rows = np.random.default_rng(0), size.of(33_000, least=330)
    normal = partial(data.normal, rows, dtype=np.float32)
    yield "3 columns", normal(3), {}
    yield "128 columns", normal(128), {}
    yield "128 columns, gaps", normal(128, gaps=0.3), {}
    yield "128 columns, Pearson", normal(128, gaps=0.3), {"metric": "pearson"}
    for width in (12, 14, 16):
        yield f"{width} full dimensions", normal(width), {}
    centres = normal(128, seed=1)[rng.integers(8, size=rows)]
    for metric in ("euclidean", "cosine"):
        yield f"clusters within a byte's step, {metric}", centres + 1e-3 * normal(128), {"metric": metric}
    for width in (3, 128):
        yield f"{width} columns, 8 distinct rows", centres[:, :width].copy(), {}
    yield "128 columns, two values", np.where(normal(128) > 2.3, *np.float32([0.7, 0.1])), {}
    yield "128 columns, heavy tails", rng.standard_cauchy((rows, 128)).astype(np.float32), {}


def show_pruning(size: Size) -> None:
    """Print each search's time as chosen and with pruning on and off, and mark where the choice costs too much."""
    print(f"\n{sweep_line('pruning', 'chosen', 'off', 'on', 'over off', 'over best')}")
    failures = []
    for label, rows, options in prunable(size):
        X, Y = np.split(rows, [len(rows) // 11])
        searches = (partial(_search, pruning, X, Y, **options) for pruning in (None, False, True))
        seconds, found = in_turns(*searches)
        if not all(all(map(np.array_equal, found[0], other)) for other in found[1:]):
            sys.exit(f"Pruning changes the result for {label}.")
        chosen, off, _ = seconds
        failures.append(chosen > WORST_PRUNING * off)
        cells = *map(duration, seconds), times(chosen / off), times(chosen / min(seconds[1:]))
        print(sweep_line(label, *cells) + "  CLIFF" * failures[-1], flush=True)
    print(f"{sum(failures)} of {len(failures)} are above {WORST_PRUNING}× the time without pruning.")


def _search(pruning: bool | None, *inputs: np.ndarray, **options: Any) -> Any:
    strategy = "tree" if inputs[0].shape[1] <= 16 else "int8"
    with forced(strategy=strategy if pruning else None, pruning=pruning is not False):
        return fk.kneighbors(*inputs, **options)


def in_turns(*jobs: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    """Return each job's best warm time, and its result. They take turns, so that a slow spell falls on all."""
    results = [job() for job in jobs]
    turns: list[list[float]] = []
    while len(turns) < _TURNS and np.sum(turns) < _PATIENCE_SECONDS:
        turns.append([timed(job)[0] for job in jobs])
    return np.min(turns, axis=0).tolist(), results


def seconds_to_stop(job: Callable[[], Any], delay: float) -> float:
    """Return how long a job goes on after a Ctrl-C that comes `delay` seconds into it."""
    # The system's timer, because a thread of ours could not send the signal while the job holds the GIL.
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + delay
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        try:
            job()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        if time.perf_counter() < due:
            raise
    finally:
        signal.signal(signal.SIGALRM, earlier)
    return max(time.perf_counter() - due, 0)
