"""Promise 6: threads, fork, Ctrl-C, global settings and pickling."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastknn as fk
from fastknn.runtime.tuning import forced

from .helpers import assert_same, floats, run_python, stars, to_sparse


def test_many_threads_share_one_index(engine):
    batches = [make(rows, 30, seed=rows) for rows in range(1, 25, 3) for make in (floats, stars)]
    expected = [fk.kneighbors(X, stars(500, 30), metric="pearson") for X in batches]
    index = fk.Index(stars(500, 30), metric="pearson", n_jobs=2)

    def search(X):
        with forced(strategy=engine, task_cycles=10_000):
            return index.kneighbors(X)

    with ThreadPoolExecutor(8) as pool:
        for found, wanted in zip(pool.map(search, batches * 3), expected * 3, strict=True):
            assert_same(found, wanted)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_children_forked_in_mid_search_can_search():
    code = """
        import os, signal, threading
        import numpy as np
        import fastknn as fk

        X = np.random.default_rng(0).random((1500, 40))
        X[X < 0.2] = np.nan
        index = fk.Index(X, n_jobs=2)
        expected = index.kneighbors().indices
        done = threading.Event()

        def keep_searching():
            while not done.is_set():
                index.kneighbors()

        threading.Thread(target=keep_searching).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(int((index.kneighbors().indices != expected).any()))
            print(os.waitpid(child, 0)[1])
        done.set()
    """
    assert run_python(code).split() == ["0"] * 5


@pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")
def test_ctrl_c_stops_every_engine_within_a_second():
    # In processor time, which a busy machine does not stretch. Each search would take many seconds.
    code = """
        import os, signal, time
        import numpy as np
        import fastknn as fk
        from fastknn.runtime.tuning import forced

        X = np.random.default_rng(0).random((150_000, 16))
        X[X < 0.2] = np.nan
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        for engine, n_jobs in [("dense", 1), ("dense", 2), ("panel", 2), ("scatter", 2), ("tree", 2)]:
            with forced(strategy=engine):
                expected = fk.kneighbors(X[:50]).indices
                index = fk.Index(X, n_jobs=n_jobs)
                due = time.process_time() + 0.5
                signal.setitimer(signal.ITIMER_PROF, 0.5)
                try:
                    index.kneighbors()
                except KeyboardInterrupt:
                    time.sleep(0.1)
                    print((time.process_time() - due) / n_jobs)
                assert (fk.kneighbors(X[:50]).indices == expected).all()
    """
    delays = [float(line) for line in run_python(code).split()]
    assert len(delays) == 5
    assert max(delays) < 1


def test_no_global_setting_changes():
    code = """
        import logging, os, signal, sys, warnings
        import numba, numpy as np, scipy.sparse

        def settings():
            config = {name: value for name, value in vars(numba.config).items() if name.isupper()}
            return (
                dict(os.environ), np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist(),
                list(warnings.filters), signal.getsignal(signal.SIGINT), sys.getswitchinterval(),
                sys.getrecursionlimit(), list(logging.root.handlers), repr(config), np.float32(1e-40) * 2 > 0,
            )

        before = settings()
        import fastknn as fk
        X = np.random.default_rng(0).random((2000, 40))
        X[X < 0.2] = np.nan
        fk.kneighbors(X, n_jobs=2)
        print([(old, new) for old, new in zip(before, settings()) if old != new])
    """
    assert run_python(code) == "[]"


@pytest.mark.parametrize("Y", [floats(60, 9), to_sparse(stars(60, 9))], ids=["dense", "sparse"])
def test_an_index_pickles_before_and_after_use(engine, Y):
    index, X = fk.Index(Y, shrinkage=2), stars(5, 9)
    unused = pickle.dumps(index)
    expected = (*index.kneighbors(X), *index.kneighbors())
    for copy in map(pickle.loads, (unused, pickle.dumps(index))):
        assert_same((*copy.kneighbors(X), *copy.kneighbors()), expected)


def test_a_pickled_index_works_in_another_process(tmp_path):
    index = fk.Index(to_sparse(stars(60, 9)), metric="pearson")
    expected = index.kneighbors(k=2).indices.tolist()
    (tmp_path / "index").write_bytes(pickle.dumps(index))
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).kneighbors(k=2).indices.tolist())"
    assert run_python(code, tmp_path / "index") == str(expected)
