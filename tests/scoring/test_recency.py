"""Lists that know the time, and a model that learns of later events: `recent=` and `updated`."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.runtime import tuning

from .samples import N, assert_same, sample
from .test_recommender import COSINE, MODELS


def log_of(X, times):
    users, items = np.nonzero(~np.isnan(X))
    return pd.DataFrame(
        {"user": users, "item": items, "rating": X[users, items], "time": times[users, items]}
    )


def timed(X, times):
    """Return ratings that keep every row and column, as the oracle does."""
    users, items = np.indices(X.shape).reshape(2, -1)
    return fk.Ratings.from_triples(users, items, X.ravel(), time=times.ravel())


def times_for(X, distinct=40, seed=0):
    return np.random.default_rng(seed).integers(distinct, size=X.shape)


def assert_as_oracle(table, X, users, **settings):
    for user in users:
        items, scores, votes = reference.recommend(X, user, top=5, **settings)
        mine = table[table.user == user]
        np.testing.assert_array_equal(mine.item, items)
        np.testing.assert_allclose(mine.score, scores, atol=1e-5)
        np.testing.assert_array_equal(mine.n_neighbors, votes)


@pytest.mark.parametrize(
    ("by", "weights"), [("item", "learned"), ("item", "similarity"), ("user", "similarity")]
)
@pytest.mark.parametrize(("feedback", "fill"), [("stars", 0.5), ("counts", 0.2)])
def test_fitted_and_new_people_agree_with_the_oracle(by, weights, feedback, fill):
    X, new = (sample(rows, 30, fill, stars=False, seed=rows).clip(0.1, 5) for rows in (40, 5))
    X[0, :3] = 5
    times, new_times = times_for(X), times_for(new, 4)
    settings = {"by": by, "weights": weights, "k": 3, "feedback": feedback, **COSINE}
    model = fk.Recommender(**settings).fit(timed(X, times))
    assert_as_oracle(model.recommend(), X, range(6), times=times, **settings)
    assert_as_oracle(
        model.recommend(1, exclude=range(9)), X, [1], allowed=range(9, 30), times=times, **settings
    )
    people = model.recommend_for(timed(new, new_times))
    assert_as_oracle(people, X, range(5), new=new, times=times, new_times=new_times, **settings)
    people = model.recommend_for(fk.Ratings.from_matrix(new))
    assert_as_oracle(people, X, range(5), new=new, times=times, **settings)


def test_a_long_log_agrees_with_the_oracle():
    """Past a thousand ratings, times are sorted in another way."""
    X = sample(80, 40, stars=False).clip(0.1, 5)
    settings = {"by": "item", "weights": "similarity", "k": 3, "feedback": "stars", **COSINE}
    model = fk.Recommender(**settings).fit(timed(X, times_for(X, 900)))
    assert_as_oracle(model.recommend(), X, range(3), times=times_for(X, 900), **settings)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_contributions_add_up_with_the_trend(settings):
    X = sample()
    model = fk.Recommender(k=6, **settings).fit(timed(X, times_for(X)))
    for recent in None, {0: 5, 7: 1}:
        for row in model.recommend(1, recent=recent, n=24):
            votes = model.explain(1, row["item"], recent=recent)
            assert votes.source.tolist() == ["vote"] * row["n_neighbors"] + ["trend"]
            assert votes.contribution.sum() == pytest.approx(row["score"])
            np.testing.assert_array_equal(votes.contribution, votes.weight * votes.liking)


def test_only_the_order_of_the_times_counts():
    X = sample(80, 40)
    log = log_of(X, times_for(X))
    expected = fk.Recommender().fit(log).recommend(because=True)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(log.time, "D")
    for times in log.time**3 / 7, log.time * 2**56, dates, dates.astype(str), dates + pd.Timedelta("1ms"):
        model = fk.Recommender().fit(log.assign(time=times)[::-1])
        assert_same(pickle.loads(pickle.dumps(model)).recommend(because=True), expected)


def test_without_usable_times_the_lists_are_the_plain_ones():
    X = sample()
    log = log_of(X, times_for(X))
    plain = fk.Recommender().fit(log.drop(columns="time"))
    with pytest.warns(UserWarning, match="time_format"):
        unread = fk.Recommender().fit(log.assign(time="01/02/2024"))
    for model in fk.Recommender(recency=False).fit(log), fk.Recommender().fit(log.assign(time=7)), unread:
        assert not model.recency_
        assert_same(model.recommend(), plain.recommend())
    for ratings, message in (X, "needs times"), (log.assign(time="soon"), "is not a time"):
        with pytest.raises(ValueError, match=message):
            fk.Recommender(recency=True).fit(ratings)


def test_the_last_few_events_of_a_small_log_do_not_drown_the_votes():
    rng = np.random.default_rng(0)
    users = rng.integers(100, size=800)
    log = fk.Ratings.from_triples(
        users, users % 4 * 20 + rng.integers(20, size=800), np.ones(800), time=range(800)
    )
    lists = fk.Recommender().fit(log).recommend(n=3)
    assert np.mean(lists.item // 20 == lists.user % 4) > 0.95


def test_unknown_users_get_what_is_popular_now_and_a_repeat_renews_a_pair():
    users, items = [0, 1, 2, 3, 4, 0], ["old"] * 3 + ["new"] * 2 + ["old"]

    def first(count):
        log = fk.Ratings.from_triples(users[:count], items[:count], [1] * count, time=range(count))
        return fk.Recommender().fit(log).recommend(99).item[0]

    assert (first(5), first(6)) == ("new", "old")


@pytest.mark.parametrize("settings", MODELS, ids=str)
@pytest.mark.parametrize("n", [1, 9, 1000])
def test_a_voter_for_nearly_everything_is_looked_up_with_the_same_lists(settings, n, monkeypatch):
    X, rng = sample(60, 300, 0.03), np.random.default_rng(0)
    X[:, 0] = rng.integers(1, 6, 60)
    X[1:3, 60:] = np.where(rng.random((2, 240)) < 0.5, X[1:3, :1], N)
    if "by" in settings:
        X[0, :290] = rng.integers(1, 6, 290)
    ratings = timed(X, times_for(X, 20))
    settings = {"neutral": 3, "k": 100, **settings}
    plain = fk.Recommender(**settings).fit(ratings)
    monkeypatch.setattr(tuning, "FEWEST_DENSE_VOTES", 1)
    model = fk.Recommender(**settings).fit(ratings)
    assert model.fitted.ranker.dense_voter.row >= 0
    for choices in {}, {"exclude": range(20, 90), "candidates": {2: range(50)}}:
        assert_same(model.recommend(n=n, **choices), plain.recommend(n=n, **choices))
    for person in {0: 5}, {0: 1}, {0: 3}, {0: 5, 70: 1}:
        assert_same(model.recommend_for(person, n=n), plain.recommend_for(person, n=n))


@pytest.mark.parametrize("recency", [True, False])
@pytest.mark.parametrize(("feedback", "again"), [("stars", 5), ("counts", 4 + 2)])
def test_recent_events_are_the_users_latest(recency, feedback, again):
    X = sample()
    X[1, [2, 7, 9]] = 4, N, N
    times = times_for(X)
    model = fk.Recommender(feedback=feedback, recency=recency).fit(timed(X, times))
    before, one = model.recommend(1), 5 if feedback == "stars" else 1
    X[1, [9, 2, 7]], times[1, [9, 2, 7]] = (one, again, one), (100, 101, 102)
    expected = model.recommend_for(timed(X, times), because=True)
    with pytest.warns(fk.UnknownItemWarning, match="99"):
        assert_same(model.recommend(1, recent=[2, 9, 99, 2, 7], because=True), expected[expected.user == 1])
    assert_same(model.recommend(1, recent=[]), before)
    assert_same(model.recommend(1), before)
    np.testing.assert_array_equal(model.recommend(77, recent={2, 7}).score, model.recommend_for([2, 7]).score)
    for users in None, [1, 2]:
        with pytest.raises(ValueError, match="one user"):
            model.recommend(users, recent=[2])


@pytest.mark.parametrize("feedback", ["stars", "counts"])
def test_an_update_keeps_the_weights_and_renews_all_else(feedback):
    X, more = (
        sample(rows, items, 0.3, stars=False, seed=rows).clip(0.1, 5) for rows, items in [(30, 24), (34, 26)]
    )
    X[0, :3] = 5
    times, more_times = times_for(X), times_for(more, seed=1) + 20
    model = fk.Recommender(k=5, feedback=feedback).fit(timed(X, times))
    before, updated = model.recommend(), model.updated(timed(more, more_times))
    assert_same(model.recommend(), before)

    old, times = (np.pad(each * 1.0, [(0, 4), (0, 2)], constant_values=N) for each in (X, times))
    is_later = ~np.isnan(more) & (np.isnan(old) | (more_times >= times))
    both = np.where(is_later, more, old)
    if feedback == "counts":
        both = np.where(np.isnan(old + more), both, old + more)
    times = np.where(np.isnan(both), N, np.where(is_later, more_times, times))
    liking = reference.likings(both, feedback, top=5)
    weights = reference.learned_weights(reference.likings(X, feedback, top=5), k=5, **COSINE)
    factors, popularity = reference.trends(liking, times)
    for user in 0, 1, 33:
        aged = liking[user] / np.sqrt(1 + reference.ages(times[user]) / 2)
        terms = aged[:, None] * np.pad(weights, (0, 2), constant_values=N)
        votes = np.nansum(terms, axis=0)
        votes[np.isnan(terms[aged > 0]).all(axis=0) & (votes > 0)] = 0
        table = updated.recommend(user, n=26)
        assert set(table.item) == set(np.flatnonzero(np.isnan(both[user])))
        np.testing.assert_allclose(table.score, (factors * votes + 5 * popularity)[table.item], atol=1e-5)
        assert updated.explain(user, table.item[0]).contribution.sum() == pytest.approx(table.score[0])


def test_updates_take_new_labels_and_events_without_times():
    log = fk.Ratings.from_triples(
        list("BBDD"), list("xyxz"), [1] * 4, time=["2024-01-01"] * 3 + ["2024-01-02"]
    )
    model = fk.Recommender().fit(log)
    later = model.updated(pd.DataFrame({"user": list("ACE"), "item": list("aax")}))
    assert later.ratings_.users.tolist() == list("ABCDE")
    assert later.recommend("nobody").item[0] == "a"
    assert len(later.similar_items("a")) == 0
    assert_same(model.updated(fk.Ratings.from_triples([], [], [])).recommend(), model.recommend())
    with pytest.raises(ValueError, match="in one way"):
        model.updated(fk.Ratings.from_triples(["A"], ["x"], [1], time=[5]))
    with pytest.raises(TypeError, match=r"text.*integers"):
        model.updated(fk.Ratings.from_triples([1], ["x"], [1]))


@pytest.mark.parametrize("model", [fk.Recommender(by="user"), fk.Predictor(), fk.Predictor(k=3)], ids=repr)
def test_a_model_without_weights_is_updated_as_if_fitted_on_all(model):
    X = sample()
    ask = getattr(type(model), "recommend", None) or fk.Predictor.predict_missing
    updated = model.fit(X[:20]).updated(fk.Ratings.from_matrix(X[15:], np.arange(15, 30)))
    assert_same(ask(updated), ask(model.fit(X)))
