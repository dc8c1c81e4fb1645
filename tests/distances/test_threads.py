"""The pool of threads, and the locks with which they share a query's list."""

import sys
import threading
import time
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np
import pytest

import fastknn as fk
from fastknn.runtime import run_tasks, threads
from fastknn.runtime.tuning import forced
from fastknn.search.collectors import NearestCollector

from .helpers import assert_same, floats


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 4)


def test_tasks_run_at_once_on_no_more_threads_than_cores():
    meeting, used = threading.Barrier(4, timeout=60), set()
    run_tasks(lambda _: (used.add(threading.get_ident()), meeting.wait()), range(12), 64)
    assert len(used) == 4


def test_tasks_may_run_tasks():
    done = []
    run_tasks(lambda outer: run_tasks(done.append, range(10 * outer, 10 * outer + 10), 3), range(10), 3)
    assert sorted(done) == list(range(100))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_starts_no_new_task_and_waits_for_those_that_run(error):
    started, ended = [], []

    def work(task):
        started.append(task)
        if task == 2:
            raise error
        time.sleep(0.05)
        ended.append(task)

    with pytest.raises(error):
        run_tasks(work, range(1000), 3)
    assert len(ended) + 1 == len(started) < 1000


def test_ctrl_c_at_any_moment_leaves_no_lock_taken():
    def run_interrupted(n_steps):
        steps = count()

        def interrupt(frame, event, _):
            # These are the moments at which Python runs a signal's handler.
            if event in ("call", "c_return") and next(steps) == n_steps:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            run_tasks(lambda _: time.sleep(0.001), range(4), 2)
            sys.setprofile(None)

    run_tasks(time.sleep, [0.01] * 4, 4)  # Starts the helpers.
    for n_steps in range(80):
        caller = threading.Thread(target=run_interrupted, args=[n_steps], daemon=True)
        caller.start()
        caller.join(10)
        assert not caller.is_alive()


@pytest.mark.parametrize(("strategy", "k"), [("dense", 5), ("dense", 70), ("panel", 5), ("listed", 5)])
def test_a_list_is_not_touched_while_its_lock_is_taken(monkeypatch, strategy, k):
    """A race shows only on idle cores, so here the test itself takes the locks."""
    search = partial(fk.kneighbors, floats(3, 20), floats(200, 20), k=k, n_jobs=2)
    make_reducer, untouched = NearestCollector._reducer, []

    def locked(collector, engine):
        reducer = make_reducer(collector, engine)

        def release():
            untouched.append((reducer.limits.worst[:3] == np.inf).all())
            reducer.locks.fill(0)

        reducer.locks.fill(1)
        threading.Timer(0.1, release).start()
        return reducer

    with forced(strategy=strategy, task_cycles=1):
        expected = search()
        monkeypatch.setattr(NearestCollector, "_reducer", locked)
        assert_same(search(), expected)
    assert untouched == [True]


@pytest.mark.parametrize("k", [30, 200])
def test_threads_that_fill_one_list_lose_no_row(k):
    # Rows come nearer all the time, so that every thread keeps inserting into the same few lists.
    Y = (floats(200_000, 3, gaps=0) / 9 + np.arange(200_000.0, 0, -1)[:, None]).astype(np.float32)
    index, X = fk.Index(Y, n_jobs=4), Y[-2:]
    with forced(strategy="dense"):
        expected = fk.kneighbors(X, Y, k=k, n_jobs=1)
    with forced(strategy="dense", task_cycles=1e6):
        for _ in range(20):
            assert_same(index.kneighbors(X, k=k), expected)
