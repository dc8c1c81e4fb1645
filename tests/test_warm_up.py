import pytest

import fastknn as fk
from fastknn import warming
from tests.distances.helpers import run_python


def test_default_jobs_need_no_other_kernel_after_a_warm_up():
    code = """
        import numpy as np
        import fastknn as fk
        from fastknn import warming
        from fastknn.cli import main
        from fastknn.cli.inputs.example import example_ratings
        from fastknn.kernels.jit import KernelCache

        warming._TABLES = [(np.float32, 20, True)]  # The others differ only in taking longer.
        assert main(["warm-up"]) == 0
        late, load = [], KernelCache.load_overload
        KernelCache.load_overload = lambda cache, *rest: late.append(cache.function.__name__) or load(cache, *rest)

        rng = np.random.default_rng(1)
        users, items = np.nonzero(rng.random((300, 2000)) < 0.01 + 0.9 / np.arange(1, 2001))
        large = fk.Ratings.from_triples(users, items, rng.integers(1, 11, len(users)) / 2)
        for ratings in example_ratings(), large:
            lists = fk.Recommender().fit(ratings).recommend(because=True)
            fk.Predictor().fit(ratings).predict(lists.user, lists.item)
            fk.similar_items(ratings)
        X = np.where(rng.random((300, 12)) < 0.1, np.nan, rng.random((300, 12))).astype(np.float32)
        fk.kneighbors(X), fk.pairwise_distances(X), fk.impute(X)
        print(*late, "|")
        fk.pairwise_distances(X, metric="manhattan")
        print(len(late) > 0)
    """
    assert run_python(code).split() == ["|", "True"]


def test_it_warns_if_the_kernels_could_not_be_kept(monkeypatch, tmp_path):
    for step in "_recommend", "_predict":
        monkeypatch.setattr(warming, step, lambda ratings: None)
    monkeypatch.setattr(warming, "_TABLES", [])
    monkeypatch.setattr(warming, "cache_folders", lambda: [tmp_path / "absent"])
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        fk.warm_up()
