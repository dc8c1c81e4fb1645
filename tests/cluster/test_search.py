"""`cluster.kneighbors` on worker processes equals one process, bit for bit.

The expected result comes first, so that its kernels are compiled once and not by every worker.
"""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastknn as fk
from fastknn import cluster
from fastknn.cluster import search, workers
from fastknn.runtime import tuning
from tests.distances.helpers import assert_same, awkward, floats, stars, to_sparse

from .test_out_of_core import CASES, long_k

da = pytest.importorskip("dask.array")


def chunked(X, rows=(1, 70, 0, 3), columns=-1):
    """Return a Dask array with uneven chunks, one of them empty."""
    return da.from_array(X, chunks=((*rows, X.shape[0] - sum(rows)), columns), asarray=False)


@pytest.fixture
def small_workers(monkeypatch):
    """Workers that take only 64 rows of Y at a time. Fails the test unless the tiles were that small."""
    monkeypatch.setattr(tuning, "WORKER_PART_BYTES", 1)
    heights, run = [], workers.Workers.run

    def watched(*arguments):
        for tile, answer in run(*arguments):
            heights.append(tile.shape[1])
            yield tile, answer

    monkeypatch.setattr(workers.Workers, "run", watched)
    yield
    assert max(heights) == 64


@pytest.mark.parametrize(("case", "kind"), list(zip(CASES, cycle([chunked, lambda X: X]))))
def test_a_split_y_gives_the_bits_of_one_process(client, small_workers, case, kind):
    make, options = CASES[case]
    X, Y = make(140)[::-1], make(270)
    expected = fk.kneighbors(X, Y, k=long_k(case), **options)
    found = cluster.kneighbors(kind(X), kind(Y), k=long_k(case), client=client, **options)
    assert isinstance(found, fk.Neighbors)
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("case", "paired"),
    [*((case, True) for case in CASES), ("floats", False), ("ties", False), ("sparse", False)],
)
def test_rows_meet_each_other(client, monkeypatch, small_workers, case, paired):
    monkeypatch.setattr(search, "pays_to_pair", lambda *_: paired)
    make, options = CASES[case]
    X = make(270)
    given, k = (X, 4) if list(CASES).index(case) % 3 == paired else (chunked(X), long_k(case))
    expected = fk.kneighbors(X, k=k, **options)
    assert_same(cluster.kneighbors(given, k=k, client=client, **options), expected)


def test_long_and_short_sparse_rows_are_paired_by_length(client):
    X = to_sparse(awkward(stars(3000, 200, gaps=0.6)))
    assert search.pays_to_pair(workers.Workers(client), 3000, 5)
    options = {"k": 5, "metric": "cosine", "missing": "zero"}
    expected = fk.kneighbors(X, **options)
    assert_same(cluster.kneighbors(X, client=client, **options), expected)


def test_y_is_split_by_the_memory_of_a_worker(client):
    limit = min(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    assert 0 < workers.Workers(client).part_bytes <= limit / 8


def test_other_kinds_of_input(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "MESSAGE_BYTES", 1000)  # So that parts travel in pieces.
    X, Y = floats(80, 4), floats(200, 4)
    keep = ~np.isnan(Y[:, 0])
    masked = np.ma.masked_invalid(Y)
    np.save(tmp_path / "Y.npy", whole := stars(200, 4, gaps=0, dtype="u1"))
    frames = pd.DataFrame(X[:, :2], columns=list("ca")), pd.DataFrame(Y, columns=list("abcd"))
    for given, plain in [
        ((chunked(X, columns=3), Y), (X, Y)),
        ((X, chunked(Y)[chunked(keep[:, None])[:, 0]]), (X, Y[keep])),
        ((da.from_array(X[0]), chunked(masked)), (X[0], Y)),
        ((X.astype("f4"), chunked(Y)), (X.astype("f4"), Y)),
        ((chunked(whole), np.load(tmp_path / "Y.npy", mmap_mode="r")), (whole, whole)),
        ((sparse.coo_array(to_sparse(X)), chunked(to_sparse(Y), columns=3)), (X, Y)),
        (frames, frames),
        ((X[:0], Y), (X[:0], Y)),
        ((X, Y[:0]), (X, Y[:0])),
        ((X, Y[:3]), (X, Y[:3])),
    ]:
        assert_same(cluster.kneighbors(*given, k=5, client=client), fk.kneighbors(*plain, k=5))


def test_thin_overlap_warns_the_caller_once(client):
    with pytest.warns(fk.ThinOverlapWarning) as caught:
        cluster.kneighbors(chunked(floats(200, 600, gaps=0.97)), k=1, client=client)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("inputs", "options", "kind", "message"),
    [
        ((chunked(np.full((80, 2), np.inf)),), {}, ValueError, "X holds an infinite value"),
        ((chunked(np.ones((80, 2))), np.ones((5, 3))), {}, ValueError, "X has 2 columns but Y has 3"),
        ((da.ones(5),), {}, ValueError, "X must be 2-D"),
        (([1], da.ones((5, 1), dtype=complex)), {}, TypeError, "Y holds complex"),
        ((chunked(np.ones((80, 2))),), {"shrinkage": 1}, ValueError, "the default prior is 0"),
        (([[1]],), {"k": 0}, ValueError, "k must be at least 1"),
        (([[1]],), {"metirc": "cosine"}, TypeError, "did you mean 'metric'"),
        (([[1]],), {"client": 8786}, TypeError, "client must be"),
    ],
)
def test_bad_input(client, inputs, options, kind, message):
    with pytest.raises(kind, match=message):
        cluster.kneighbors(*inputs, **{"client": client, **options})
