"""`cluster.recommend` and `cluster.predict`, and their folders of parts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastknn as fk
from fastknn import cluster
from fastknn.cluster import parts, scoring
from fastknn.cluster.serialization import deserialize, serialize
from fastknn.runtime import threads, tuning
from fastknn.runtime.tuning import forced
from fastknn.scoring.job import Job
from fastknn.scoring.links import Fitter

from .helpers import assert_same_table, read_folder, snapshot, some_ratings, wait_until


@pytest.fixture(scope="module")
def model():
    return fk.Recommender().fit(some_ratings())


def some_pairs(ratings, count=3000):
    rng = np.random.default_rng(1)
    return rng.choice(ratings.users, count), rng.choice(ratings.items, count)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("text", [False, True])
def test_recommend(client, by, text):
    ratings = some_ratings(text=text)
    model = fk.Recommender(by).fit(ratings)
    assert_same_table(cluster.recommend(model, client=client), model.recommend())
    users = [*ratings.users[::-2], "nobody" if text else -1, ratings.users[0]]
    lists = {"n": 3, "candidates": ratings.items[:30], "exclude": ratings.items[4]}
    assert_same_table(
        cluster.recommend(model, users, client=client, **lists), model.recommend(users, **lists)
    )
    assert_same_table(cluster.recommend(model, [], client=client), model.recommend([]))


@pytest.mark.parametrize(
    "settings", [{}, {"weights": "similarity"}, {"metric": "euclidean"}, {"by": "user"}], ids=str
)
def test_a_fit_on_the_cluster_has_the_same_bits(client, monkeypatch, settings):
    ratings = some_ratings()
    expected = fk.Recommender(k=9, **settings).fit(ratings).recommend()
    for step in "nearest", "solve":
        monkeypatch.delattr(Fitter, step)
    assert_same_table(
        cluster.fit(fk.Recommender(k=9, **settings), ratings, client=client).recommend(), expected
    )


def test_times_and_a_loaded_model_reach_the_workers(client, tmp_path):
    cells = some_ratings().matrix.tocoo()
    log = fk.Ratings.from_triples(cells.row, cells.col, cells.data, time=np.arange(cells.nnz) % 101)
    cluster.fit(fk.Recommender(), log, client=client).save(tmp_path / "model.fastknn")
    found = cluster.recommend(fk.load(tmp_path / "model.fastknn"), client=client)
    assert_same_table(found, fk.Recommender(recency=True).fit(log).recommend())


def test_reasons_and_seen_items_reach_workers_and_folders(client, model, tmp_path):
    choices = {"because": True, "include_seen": True}
    expected = model.recommend(**choices)
    assert_same_table(cluster.recommend(model, client=client, **choices), expected)
    cluster.recommend(model, client=client, out=tmp_path, **choices)
    assert pl.read_parquet(tmp_path)["because"].to_list() == expected.because.tolist()


def test_each_users_filters_reach_workers_and_folders(client, model, tmp_path):
    users, items = model.ratings_.users, model.ratings_.items
    only, shown = {users[-1]: items[:9], users[2]: items[5:30]}, model.recommend(n=2)
    expected = model.recommend(candidates=only, exclude=shown)
    for asked in None, users:
        assert_same_table(
            cluster.recommend(model, asked, candidates=only, exclude=shown, client=client), expected
        )
    # The same filters in another order are the same job, and other filters are not.
    for pairs in shown, shown[::-1]:
        cluster.recommend(model, candidates=only, exclude=pairs, client=client, out=tmp_path)
        assert_same_table(read_folder(tmp_path), expected)
    with pytest.raises((ValueError, FileExistsError), match="other"):
        cluster.recommend(model, candidates=only, exclude=shown[1:], client=client, out=tmp_path)


@pytest.mark.parametrize("options", [{}, {"metric": "euclidean"}])
def test_recommend_to_all_measures_each_pair_of_users_once(client, monkeypatch, options):
    monkeypatch.delattr(scoring, "scored_parts")
    model = fk.Recommender("user", k=3, **options).fit(some_ratings())
    assert_same_table(cluster.recommend(model, exclude=[1], client=client), model.recommend(exclude=[1]))


@pytest.mark.parametrize("by", ["user", "item", None])
def test_predict(client, monkeypatch, tmp_path, by):
    monkeypatch.setattr(tuning, "MOST_PART_PAIRS", 1300)
    model = fk.Predictor(by).fit(some_ratings())
    users, items = some_pairs(model.ratings_)
    users[5], items[7] = -1, -1
    expected = model.predict(users, items)
    assert_same_table(cluster.predict(model, (users, items), client=client), expected)
    assert_same_table(
        read_folder(cluster.predict(model, (users, items), client=client, out=tmp_path)), expected
    )
    assert len(list(tmp_path.glob("*.parquet"))) == 3


def test_the_forms_of_pairs(client):
    model = fk.Predictor().fit(some_ratings())
    users, items = some_pairs(model.ratings_, 9)
    named = {"rating": np.ones(9), "item": items, "user": users}
    frames = pd.DataFrame(named), pl.DataFrame(named), pd.DataFrame({"userId": users, "movieId": items})
    for pairs in named, fk.Table(named), *frames, np.c_[users, items], list(zip(users, items, strict=True)):
        assert_same_table(cluster.predict(model, pairs, client=client), model.predict(users, items))
    assert_same_table(cluster.predict(model, (10, items), client=client), model.predict(10, items))
    assert_same_table(cluster.predict(model, [], client=client), model.predict([], []))
    for pairs, message in [
        ((users, items[:1]), "of one length"),
        ([[1, 2, 3]], r"one \(user, item\) in each row"),
        ({"a": users, "b": items, "c": items}, "columns called 'user' and 'item'"),
    ]:
        with pytest.raises(ValueError, match=message):
            cluster.predict(model, pairs, client=client)


def test_a_task_may_get_only_labels_of_the_wrong_type(client, model, tmp_path):
    users = [*model.ratings_.users[:300].tolist(), *map(str, range(300))]
    assert_same_table(cluster.recommend(model, users, client=client), model.recommend(users))
    written = read_folder(cluster.recommend(model, users, client=client, out=tmp_path))
    assert written.user.tolist() == list(map(str, model.recommend(users).user))


def test_bad_input_needs_no_cluster(model):
    with pytest.raises(TypeError, match="must be a Recommender"):
        cluster.fit(fk.Predictor(), model.ratings_, client=0)
    with pytest.raises(TypeError, match="fitted Recommender, not Predictor"):
        cluster.recommend(fk.Predictor(), client=0)
    with pytest.raises(ValueError, match="not fitted"):
        cluster.predict(fk.Predictor(), [], client=0)
    with pytest.raises(TypeError, match="labels of the ratings are integers"):
        cluster.recommend(model, ["10"], client=0)
    with pytest.raises(ValueError, match="n must be at least 1"):
        cluster.recommend(model, n=0, client=0)


def test_the_model_reaches_each_worker_once_and_is_then_released(client, model):
    def fetched(dask_worker):
        return [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]

    before = client.run(fetched)
    cluster.recommend(model, client=client)
    assert sum(len(keys) - len(before[worker]) for worker, keys in client.run(fetched).items()) <= 1
    wait_until(lambda: not client.cluster.scheduler.tasks, 30)


def test_a_sent_model_starts_no_threads(monkeypatch):
    ratings = some_ratings()
    models = fk.Recommender(n_jobs=4).fit(ratings), fk.Predictor(n_jobs=4).fit(ratings)
    release, pieces = serialize(models)
    recommender, predictor = deserialize(release, *pieces)
    monkeypatch.delattr(threads, "_Batch")
    with forced(task_cycles=1e5):
        recommender.recommend()
        predictor.predict_missing()
        with pytest.raises(NameError, match="_Batch"):
            models[0].recommend()


def test_another_release_on_a_worker_is_refused():
    with pytest.raises(ValueError, match=r"the caller runs 0\.0\.1"):
        deserialize("0.0.1", *serialize(None)[1])


def test_a_folder_reads_as_one_data_set(client, model, tmp_path):
    folder, expected = cluster.recommend(model, client=client, out=str(tmp_path / "out")), model.recommend()
    assert (folder / "_SUCCESS").exists()
    assert len(list(folder.glob("*.parquet"))) == 4
    assert_same_table(read_folder(folder), expected)
    assert pd.read_parquet(folder).equals(expected.to_pandas())
    assert pl.read_parquet(folder).equals(expected.to_polars())


def test_a_rerun_computes_only_what_is_missing(client, model, tmp_path):
    cluster.recommend(model, client=client, out=tmp_path)
    whole = snapshot(tmp_path)
    refitted = fk.Recommender(n_jobs=1, missing="zero").fit(some_ratings())
    cluster.recommend(refitted, client="not even an address", out=tmp_path)
    assert snapshot(tmp_path) == whole

    (tmp_path / "part-00001.parquet").unlink()
    (tmp_path / "part-00003.parquet").write_bytes(whole["part-00003.parquet"][2][:100])
    (tmp_path / ".part-00001.parquet.0123abcd.tmp").write_text("half a part")
    cluster.recommend(model, client=client, out=tmp_path)
    mended = snapshot(tmp_path)
    assert {name: file[2] for name, file in mended.items()} == {name: file[2] for name, file in whole.items()}
    assert [mended[f"part-0000{part}.parquet"] == whole[f"part-0000{part}.parquet"] for part in range(4)] == [
        1,
        0,
        1,
        0,
    ]


def test_a_folder_of_another_job_is_refused_untouched(client, model, tmp_path):
    cluster.recommend(model, client=client, out=tmp_path)
    before, changed = snapshot(tmp_path), some_ratings()
    changed.rows.values[-1] += 0.5
    relabelled = fk.Ratings.from_matrix(model.ratings_.matrix, model.ratings_.users, model.ratings_.items + 1)
    others = [
        fk.Recommender(**one).fit(model.ratings_)
        for one in ({"k": 39}, {"ridge": 9}, {"neutral": 2}, {"min_overlap": 2})
    ]
    calls = [
        (other, {}) for other in (*others, fk.Recommender().fit(changed), fk.Recommender().fit(relabelled))
    ]
    calls += [
        (model, one)
        for one in (
            {"n": 9},
            {"because": True},
            {"include_seen": True},
            {"exclude": [1]},
            {"users": model.ratings_.users[::-1]},
        )
    ]
    for other, options in calls:
        with pytest.raises(ValueError, match="other input or options"):
            cluster.recommend(other, client=client, out=tmp_path, **options)
    assert snapshot(tmp_path) == before


def test_a_folder_of_the_same_ratings_at_other_times_is_refused(client, tmp_path):
    cells = some_ratings(50).matrix.tocoo()
    first, second = (
        fk.Recommender(by="user").fit(fk.Ratings.from_triples(*cells.coords, cells.data, time=times))
        for times in (cells.col, 100 - cells.col)
    )
    cluster.recommend(first, client=client, out=tmp_path)
    with pytest.raises(ValueError, match="other input or options"):
        cluster.recommend(second, client=client, out=tmp_path)


@pytest.mark.parametrize("name", ["notes.txt", "part-00000.parquet", "_SUCCESS"])
def test_someone_elses_files_are_refused_untouched(model, tmp_path, name):
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match=f"did not write: '{name}'"):
        cluster.recommend(model, client=0, out=tmp_path)
    with pytest.raises(ValueError, match="is a file, not a folder"):
        cluster.recommend(model, client=0, out=tmp_path / name)
    assert snapshot(tmp_path) == before


def test_of_two_jobs_that_find_a_folder_empty_only_one_gets_it(tmp_path):
    first, second = (parts.folder_for(Job(fk.Table(user=[user]), some_pairs), tmp_path) for user in (1, 2))
    first.write(0, fk.Table(user=[1]))
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match="other input or options"):
        second.write(0, fk.Table(user=[2]))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("strategy", ["full_scatter", "scatter"])
def test_a_fit_in_shares_of_the_whole_ratings(client, monkeypatch, model, strategy):
    monkeypatch.setattr(scoring, "pays_to_pair", lambda *_: True)
    monkeypatch.delattr(scoring, "_all_neighbors")
    with forced(strategy=strategy):
        fitted = cluster.fit(fk.Recommender(), some_ratings(), client=client)
    assert_same_table(fitted.recommend(), model.recommend())
