"""The pool of threads, and the locks with which they share a query's list."""

import threading
import time

import numpy as np
import pytest

import fastknn as fk
from fastknn.runtime import run_tasks, threads
from fastknn.runtime.tuning import forced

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
