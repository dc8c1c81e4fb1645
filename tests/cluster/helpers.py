import socket
import time
from contextlib import contextmanager

import numpy as np
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastknn as fk


@contextmanager
def start_cluster(n_workers, **settings):
    distributed = pytest.importorskip("distributed")
    settings = {"threads_per_worker": 1, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, **settings}
    with (
        # Each process would sample its own stack a hundred times a second.
        pytest.importorskip("dask").config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(
            n_workers=n_workers, host="127.0.0.1", dashboard_address=None, **settings
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def dead_address(listening=False):
    """Hold a loopback port that refuses connections, or that accepts them and says nothing."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def some_ratings(n_users=900, n_items=60, text=False, seed=0):
    """Return whole stars, with users of very different activity."""
    rng = np.random.default_rng(seed)
    rated = rng.random((n_users, n_items)) < 0.05 + 0.4 * rng.random((n_users, 1)) ** 3
    matrix = sparse.csr_array(rated * rng.integers(1, 6, rated.shape).astype(float))
    users, items = 10 + 3 * np.arange(n_users), 1 + np.arange(n_items)
    if text:
        users, items = [f"u{user:05}" for user in users], [f"é{item:03}" for item in items]
    return fk.Ratings.from_matrix(matrix, users, items)


def read_folder(path):
    table = pyarrow.parquet.read_table(path)
    return fk.Table({name: table[name].to_numpy() for name in table.column_names})


def assert_same_table(actual, expected):
    assert list(actual.columns) == list(expected.columns)
    for name, column in expected.columns.items():
        assert_array_equal(actual[name], column, strict=True)


def snapshot(path):
    """Return all that would show if a file in a folder were touched."""
    return {
        file.name: (file.stat().st_ino, file.stat().st_mtime_ns, file.read_bytes()) for file in path.iterdir()
    }
