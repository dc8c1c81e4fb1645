"""Large jobs against the same work in one process: from a memory-mapped file, and on two Dask workers."""

import atexit
import os
from functools import cache, partial
from tempfile import TemporaryFile
from typing import Any
from unittest.mock import patch

import numpy as np

import fastknn as fk
from fastknn import cluster

from .. import data
from ..workload import Rival, Size, Step, Target, Trial, Workload


def _same_bits(run: Any) -> Any:
    """Return a peer that must give exactly fastknn's arrays."""

    def arrays(result: Any) -> Any:
        return result.columns.values() if isinstance(result, fk.Table) else result

    def peer(ours: Any) -> Rival:
        return Rival([Step(run)], lambda theirs: not all(map(np.array_equal, arrays(ours), arrays(theirs))))

    return peer


def _mapped(array: np.ndarray) -> np.memmap:
    with TemporaryFile() as file:
        array.tofile(file)
        file.flush()
        return np.memmap(file, array.dtype, "r", shape=array.shape)


def out_of_core(size: Size, *, queries: int, stars: bool = False) -> Trial:
    # The file's pages are resident after the warm-up, so any growth in memory is private.
    if stars:
        X, Y = (data.stars(rows, 256, seed=rows).astype(np.uint8) for rows in (queries, size.of(500_000)))
    else:
        X, Y = (
            data.normal(rows, 64, np.float32, gaps=0.3, seed=rows) for rows in (queries, size.of(2_000_000))
        )
    return Trial(partial(fk.kneighbors, X, _mapped(Y)), _same_bits(partial(fk.kneighbors, X, Y)))


def out_of_core_self(size: Size) -> Trial:
    X = data.normal(size.of(16_000), 2000, np.float32, gaps=0.3)
    return Trial(partial(fk.kneighbors, _mapped(X)), _same_bits(partial(fk.kneighbors, X)))


@cache
@patch.dict(os.environ)  # Dask sets OMP_NUM_THREADS=1 in this process too, which would slow all that follows.
def _two_workers() -> Any:
    from distributed import Client, LocalCluster

    local = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    client = Client(local, set_as_default=False)
    atexit.register(local.close)
    atexit.register(client.close)
    return client


def cluster_search(size: Size) -> Trial:
    X, Y = (data.normal(size.of(rows), 64, np.float32, gaps=0.3, seed=rows) for rows in (100_000, 400_000))
    fk.kneighbors(X[:500], Y[:500])
    return Trial(
        partial(cluster.kneighbors, X, Y, client=_two_workers()),
        _same_bits(partial(fk.kneighbors, X, Y, n_jobs=2)),
    )


def cluster_recommend(size: Size, *, all_at_once: bool) -> Trial:
    model = fk.Recommender(by="user", n_jobs=2).fit(data.movielens_25m(size))
    # A list of users is scored a part at a time, as is any job that writes a folder.
    users = None if all_at_once else model.ratings_.users[1::2]
    model.recommend(model.ratings_.users[:500])
    return Trial(
        partial(cluster.recommend, model, users, client=_two_workers()),
        _same_bits(partial(model.recommend, users)),
    )


def cluster_fit(size: Size) -> Trial:
    R = data.movielens_25m(size)

    def peer(ours: fk.Recommender) -> Rival:
        users = ours.ratings_.users[:500]
        return Rival(
            [Step(partial(fk.Recommender(n_jobs=2).fit, R))],
            lambda theirs: not np.array_equal(ours.recommend(users).score, theirs.recommend(users).score),
        )

    return Trial(partial(cluster.fit, fk.Recommender(), R, client=_two_workers()), peer)


def cluster_lists(size: Size) -> Trial:
    model = fk.Recommender(n_jobs=2).fit(data.movielens_25m(size))
    return Trial(partial(cluster.recommend, model, client=_two_workers()), _same_bits(model.recommend))


_from_disk = partial(Workload, peer="the same array in memory", target=Target(0.7), overhead=True)
_on_workers = partial(Workload, peer="two threads", target=Target(0.8), long=True, overhead=True)
_QUARTER_OF_512_MB, _QUARTER_OF_128_MB = Target(128, at_most=True), Target(32, at_most=True)

WORKLOADS = [
    _from_disk(
        "Mapped-search",
        "Top-10 of 1,000 queries in a mapped 2M × 64 float32 file, gaps",
        build=partial(out_of_core, queries=1000),
        memory=_QUARTER_OF_512_MB,
    ),
    _from_disk(
        "Mapped-few",
        "The same for 4 queries",
        build=partial(out_of_core, queries=4),
        memory=_QUARTER_OF_512_MB,
    ),
    _from_disk(
        "Mapped-bytes",
        "Top-10 of 1,000 queries in a mapped 500,000 × 256 uint8 file",
        build=partial(out_of_core, queries=1000, stars=True),
        memory=_QUARTER_OF_128_MB,
    ),
    _from_disk(
        "Mapped-self",
        "Top-10 of every row of a mapped 16,000 × 2,000 float32 file, gaps",
        build=out_of_core_self,
        memory=_QUARTER_OF_128_MB,
    ),
    _on_workers(
        "Cluster-search",
        "Top-10 of 100,000 × 400,000 × 64 float32, gaps, on two workers",
        build=cluster_search,
    ),
    _on_workers("Cluster-fit", "Learn weights from 25M ratings on two workers", build=cluster_fit),
    _on_workers(
        "Cluster-lists", "Recommend 10 from them to all 160,000 users on two workers", build=cluster_lists
    ),
    _on_workers(
        "Cluster-recommend",
        "Recommend 10 by user to every user of 25M ratings on two workers",
        build=partial(cluster_recommend, all_at_once=True),
    ),
    _on_workers(
        "Cluster-parts",
        "The same for a list of half the users",
        build=partial(cluster_recommend, all_at_once=False),
    ),
]
