"""Workers that die, schedulers that are absent, and clusters that start from nothing."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import fastknn as fk
from fastknn import cluster
from fastknn.cluster import workers
from tests.distances.helpers import assert_same, floats, run_python, stars

from .helpers import assert_same_table, dead_address, some_ratings, start_cluster, wait_until

distributed = pytest.importorskip("distributed")


def after_first_result(monkeypatch, act):
    """Call `act` once a job has its first result, while it has further tasks both running and to come."""
    run = workers.Workers.run

    def interrupted(self, *arguments, **options):
        results = run(self, *arguments, **options)
        yield next(results)
        act()
        yield from results

    monkeypatch.setattr(workers.Workers, "run", interrupted)


@pytest.mark.parametrize(("job", "n_killed"), [("search", 1), ("recommend", 2)])
def test_killing_workers_changes_nothing(client, monkeypatch, job, n_killed):
    da = pytest.importorskip("dask.array")
    victims = list(client.run(os.getpid).values())[:n_killed]
    after_first_result(monkeypatch, lambda: [os.kill(victim, signal.SIGKILL) for victim in victims])
    if job == "search":
        X, Y = floats(2000, 9), floats(500, 9)
        assert_same(cluster.kneighbors(X, da.from_array(Y, (100, 9)), client=client), fk.kneighbors(X, Y))
    else:
        model = fk.Recommender().fit(some_ratings(3000))
        assert_same_table(cluster.recommend(model, model.ratings_.users, client=client), model.recommend())
    client.wait_for_workers(2)
    assert not set(victims) & set(client.run(os.getpid).values())


def test_workers_keep_the_model_while_the_caller_is_busy(client, monkeypatch):
    model, scheduler, copies = fk.Recommender().fit(some_ratings(3000)), client.cluster.scheduler, []

    def stall():
        wait_until(lambda: not any(worker.processing for worker in scheduler.workers.values()))
        (held,) = (task for key, task in list(scheduler.tasks.items()) if str(key).startswith("deserialize"))
        copies.append(len(held.who_has))
        client.amm.run_once()
        time.sleep(0.3)
        copies.append(len(held.who_has))

    wait_until(lambda: not scheduler.tasks)
    after_first_result(monkeypatch, stall)
    cluster.recommend(model, model.ratings_.users, client=client)
    assert copies[1] >= copies[0]


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler(monkeypatch, listening):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with dead_address(listening) as address, pytest.raises(ConnectionError, match=f"answered at {address}"):
        cluster.kneighbors([[1]], client=address)


def test_a_scheduler_that_stops_in_mid_run(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    with start_cluster(1, processes=False, protocol="tcp://") as client:
        after_first_result(monkeypatch, client.cluster.close)
        with pytest.raises(workers.ClusterError, match="is its scheduler still running"):
            cluster.kneighbors(floats(2000, 9), floats(9, 9), client=client.scheduler.address)


def test_fresh_workers_compile_at_once_into_one_cache(tmp_path):
    X, Y = stars(64, 9), stars(100, 9)

    def search(metric):
        return fk.kneighbors(X, Y, metric=metric, n_jobs=1)

    def compiled(metrics):
        return {metric: search(metric) for metric in metrics}

    def use_only(folder):
        from fastknn.kernels import jit

        jit.cache_folders = lambda **_: [folder]

    metrics = ["euclidean", "manhattan"]
    with start_cluster(2) as client:
        client.run(use_only, tmp_path)
        # Each compiles one metric beside the other, and then finds the other's kernel in the cache.
        orders = zip(client.scheduler_info()["workers"], (metrics, metrics[::-1]), strict=True)
        results = client.gather(
            [client.submit(compiled, order, workers=[worker]) for worker, order in orders]
        )
        assert list(tmp_path.rglob("*dense*.kernel"))
        with ThreadPoolExecutor() as threads:
            found = threads.map(
                lambda metric: cluster.kneighbors(X, Y, metric=metric, client=client), metrics
            )
            results.append(dict(zip(metrics, found, strict=True)))
    for result in results:
        for metric in metrics:
            assert_same(result[metric], search(metric))


def test_no_client_means_the_current_one(client, monkeypatch):
    monkeypatch.delattr(workers, "_local")
    with client.as_current():
        assert cluster.kneighbors([[1.5], [2.5]], k=1).indices.tolist() == [[1], [0]]


def test_a_local_cluster_listens_on_loopback_for_one_call(monkeypatch):
    def listening():
        return {one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN}

    before, during = listening(), set()
    after_first_result(monkeypatch, lambda: during.update(listening() - before))
    model = fk.Recommender(n_jobs=2).fit(some_ratings())
    assert_same_table(cluster.recommend(model), model.recommend())
    assert {address.ip for address in during} == {"127.0.0.1"}
    assert listening() == before


def test_a_local_cluster_does_not_pause_for_the_memory_of_its_caller(tmp_path):
    # The process is past this limit from the start, as it would be once it had read a large map.
    code = """
        import sys
        import distributed.system
        distributed.system.MEMORY_LIMIT = 50 * 2**20
        import numpy as np
        import fastknn as fk
        from fastknn import cluster

        np.save(sys.argv[1], np.random.default_rng(0).random((200_000, 32)))
        Y = np.load(sys.argv[1], mmap_mode="r")
        print((cluster.kneighbors(Y[:5], Y, n_jobs=2).indices == fk.kneighbors(Y[:5], Y).indices).all())
    """
    assert run_python(code, tmp_path / "rows.npy") == "True"


def test_a_script_without_a_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from fastknn import cluster\nprint(cluster.kneighbors([[1.5], [2.5]], k=1).indices[0, 0])"
    )
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run_python(code) == "1"


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"\.\[cluster\]"):
        cluster.kneighbors(np.ones((2, 2)))
