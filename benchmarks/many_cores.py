"""An estimate, made on one core, of the most that each job could gain from many. It needs Linux or macOS.

    python -m benchmarks.many_cores [JOB ...]

fastknn is told that it has N threads, and cuts its tasks for them. The tasks then run one after another, timed in
CPU seconds. A batch of tasks takes at least until the last of N cores would finish, and at least as long as its
tasks hold the GIL, which is sampled. All that runs between batches counts in full. Memory bandwidth, locks and
handing the GIL over can only add to that.
"""

import argparse
import ctypes
import heapq
import os
import signal
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numba
import numpy as np

import fastknn as fk
from fastknn.runtime import threads

from . import data
from .workload import FULL, Unavailable

GOALS = {16: 10, 64: 18}
"""By number of cores, the gain that every job should reach."""
_WAKING_SECONDS, _SAMPLING_SECONDS = 50e-6, 5e-4
_PACKAGE, _RUN_TASKS = Path(fk.__file__).parent, threads.run_tasks
_SAMPLES = np.zeros(2, np.int64)
"""How often a task was found without the GIL, and with it."""


@cache
def _gil_sampler() -> Any:
    """Return a signal handler in machine code. One in Python would run only once it had the GIL."""
    holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
    # A move of no bytes turns an address into a pointer, which Numba cannot do by itself.
    pointer = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_int64), *[ctypes.c_size_t] * 3)(
        ("memmove", ctypes.CDLL(None))
    )
    address = _SAMPLES.ctypes.data

    @numba.cfunc("void(int32)")
    def sample(_: int) -> None:
        numba.carray(pointer(address, address, 0), 2, np.int64)[holds_gil()] += 1

    return sample


class Estimate:
    """Stands in for `run_tasks`, and adds up what the batches would take on as many cores as they ask for."""

    def __init__(self) -> None:
        self.in_tasks = self.on_cores = self.with_gil = 0.0
        self.serial_lines: Counter[str] = Counter()
        self._is_in_batch, self._sampled = False, time.thread_time()

    def __call__(self, work: Callable, tasks: Iterable, n_threads: int) -> None:
        if self._is_in_batch or n_threads == 1:
            _RUN_TASKS(work, tasks, 1)
            return
        cores = [0.0] * n_threads
        with self._batch():
            for task in tasks:
                start = time.thread_time()
                work(task)
                heapq.heapreplace(cores, cores[0] + time.thread_time() - start)
        with_gil = sum(cores) * _SAMPLES[1] / max(_SAMPLES.sum(), 1)
        self.in_tasks += sum(cores)
        self.with_gil += with_gil
        self.on_cores += max(*cores, with_gil) + _WAKING_SECONDS * max(np.count_nonzero(cores) - 1, 0)

    @contextmanager
    def _batch(self) -> Iterator[None]:
        self._is_in_batch, _SAMPLES[:] = True, 0
        ctypes.CDLL(None).signal(signal.SIGALRM, ctypes.c_void_p(_gil_sampler().address))
        try:
            yield
        finally:
            self._is_in_batch, self._sampled = False, time.thread_time()
            signal.signal(signal.SIGALRM, self._sample_line)

    def _sample_line(self, _: int, frame: Any) -> None:
        while frame and not frame.f_code.co_filename.startswith(str(_PACKAGE)):
            frame = frame.f_back
        before, self._sampled = self._sampled, time.thread_time()
        if frame:
            path = frame.f_code.co_filename[len(str(_PACKAGE)) + 1 :]
            self.serial_lines[f"{path}:{frame.f_lineno}"] += self._sampled - before

    def seconds(self, job: Callable[[], Any], n_cores: int) -> float:
        """Run a job, and return the least time that it could take on so many cores."""
        _gil_sampler()
        with ExitStack() as stack:
            stack.enter_context(patch.dict(os.environ, OMP_NUM_THREADS=str(n_cores)))
            os.environ.pop("NUMBA_NUM_THREADS", None)
            for name, module in list(sys.modules.items()):
                if name.startswith("fastknn") and "run_tasks" in vars(module):
                    stack.enter_context(patch.object(module, "run_tasks", self))
            stack.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, self._sample_line))
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, _SAMPLING_SECONDS, _SAMPLING_SECONDS)
            start = self._sampled = time.thread_time()
            job()
            return time.thread_time() - start - self.in_tasks + self.on_cores


def _ratings(users: int) -> Any:
    return data.ratings(users, 3706, per_user=165.6, fewest=20, most=2314)


def _lists(R: Any) -> Callable[[], Any]:
    return lambda: fk.Recommender().fit(R).recommend(n=10)


def _estimates(R: Any) -> Callable[[], Any]:
    users, items = (np.random.default_rng(0).integers(0, side, 200_000) for side in R.shape)
    return lambda: fk.Predictor().fit(R).predict(users, items)


JOBS: dict[str, Callable[[], Callable[[], Any]]] = {
    "masked-topk": lambda: partial(
        fk.kneighbors, *(data.normal(n, 64, np.float32, gaps=0.3, seed=n) for n in (12_000, 150_000))
    ),
    "masked-matrix": lambda: partial(
        fk.pairwise_distances, *(data.normal(5000, 512, np.float64, gaps=0.3, seed=seed) for seed in (0, 1))
    ),
    "impute": lambda: partial(fk.impute, data.normal(30_000, 100, np.float64, gaps=0.2)),
    "embeddings": lambda: partial(
        fk.kneighbors, *(data.embeddings(n, 384, seed=n) for n in (8000, 100_000)), metric="cosine"
    ),
    "map-points": lambda: partial(fk.kneighbors, data.normal(1_000_000, 3, np.float64)),
    "pearson-corated": lambda: partial(fk.kneighbors, _ratings(24_000), k=40, metric="pearson", shrinkage=50),
    "cosine-sparse": lambda: partial(
        fk.kneighbors, data.very_sparse(FULL), k=40, metric="cosine", missing="zero"
    ),
    "lists-gowalla": lambda: _lists(data.gowalla(FULL)),
    "lists-10m": lambda: _lists(_ratings(60_400)),
    "estimates-4m": lambda: _estimates(_ratings(24_000)),
}


def _row(name: str, repeats: int, n_lines: int) -> list[str]:
    job = JOBS[name]()
    job()
    one = min(Estimate().seconds(job, 1) for _ in range(repeats))
    cells = [name, f"{one:.2f} s"]
    for n_cores, goal in GOALS.items():
        runs = [(each.seconds(job, n_cores), each) for each in (Estimate() for _ in range(repeats))]
        seconds, estimate = min(runs, key=lambda run: run[0])
        cells.append(f"{one / seconds:.1f}×" + "!" * bool(one < goal * seconds))
    lines = (f"{line} {seconds / one:.1%}" for line, seconds in estimate.serial_lines.most_common(n_lines))
    shares = estimate.serial_lines.total() / one, estimate.with_gil / one
    return [*cells, *(f"{share:.1%}" for share in shares), ", ".join(lines)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all of {', '.join(JOBS)}")
    parser.add_argument("--repeats", type=int, default=2, help="runs of which the quickest counts")
    parser.add_argument("--lines", type=int, default=3, help="how many of the serial lines to name")
    asked = parser.parse_args()
    if unknown := set(asked.jobs) - set(JOBS):
        parser.error(f"no job is called {min(unknown)!r}; choose from {', '.join(JOBS)}")
    warnings.simplefilter("ignore")
    print(f"Estimates, not measurements. A ! marks a gain below its goal ({GOALS}).\n")
    gains = (f"{n_cores} cores, estimated" for n_cores in GOALS)
    print("| Job | One core |", " | ".join(gains), "| Serial | Tasks with the GIL | Serial lines |")
    print("|---" * (5 + len(GOALS)) + "|")
    for name in asked.jobs or JOBS:
        try:
            print("|", " | ".join(_row(name, asked.repeats, asked.lines)), "|", flush=True)
        except Unavailable as error:
            print(f"Skipped {name}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
