import pickle

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.data import Dense
from fastknn.data.compressed import entries_of
from fastknn.runtime import tuning
from fastknn.scoring.people import UnknownItemWarning
from fastknn.scoring.popularity import Popularity
from fastknn.scoring.ranking import Ranker

from .samples import F, N, assert_same, sample

COSINE = {"metric": "cosine", "missing": "zero"}


def assert_as_oracle(table, X, people, **settings):
    for user in range(people):
        items, scores, votes = reference.recommend(X, user, **settings)
        mine = table[table.user == user]
        np.testing.assert_array_equal(mine.item, items)
        np.testing.assert_allclose(mine.score, scores, atol=1e-9)
        np.testing.assert_array_equal(mine.n_neighbors, votes)
        np.testing.assert_array_equal(mine.rank, np.arange(len(items)) + 1)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize(
    "settings",
    [
        COSINE,
        {"metric": "pearson", "shrinkage": 50, "min_overlap": 3},
        {"metric": "euclidean", "shrinkage": 50},
        {"metric": "manhattan", "rescale": False, "min_overlap": 1},
        {"metric": "chebyshev", "min_overlap": 2},
    ],
    ids=str,
)
def test_fitted_and_new_people_agree_with_the_oracle(by, settings):
    X, new = sample(16, 20, stars=False), sample(5, 20, stars=False, seed=1)
    settings = {"by": by, "weights": "similarity", "k": 4, "neutral": 2.5, **settings}
    model = fk.Recommender(**settings).fit(X)
    assert_as_oracle(model.recommend(n=6), X, len(X), n=6, **settings)
    assert_as_oracle(model.recommend_for(fk.Ratings.from_matrix(new)), X, len(new), new=new, **settings)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("fill", [0.05, 0.3])
@pytest.mark.parametrize("n", [1, 7, 1000])
def test_ties_zeros_dislikes_and_filters_fall_as_in_the_oracle(by, fill, n):
    # With one neighbour and a neutral of 3, whole stars give many equal, zero and negative scores.
    X, allowed = sample(12, 70, fill), set(range(5, 60)) - {9, 30}
    settings = {"by": by, "weights": "similarity", "k": 1, "neutral": 3, **COSINE}
    model = fk.Recommender(**settings).fit(X)
    assert_as_oracle(model.recommend(n=n), X, 6, n=n, **settings)
    filtered = model.recommend(n=n, candidates=range(5, 60), exclude=[9, 30, 2])
    assert_as_oracle(filtered, X, 6, n=n, allowed=allowed, **settings)


@pytest.mark.parametrize("by", ["user", "item"])
def test_no_bit_depends_on_the_batch_the_threads_or_pickling(by, monkeypatch):
    X = sample(70, 50, 0.2, stars=False)
    alone = pickle.loads(pickle.dumps(fk.Recommender(by=by, k=5, n_jobs=1).fit(X)))
    whole = alone.recommend()
    monkeypatch.setattr(tuning, "PEOPLE_PER_TASK", 4)
    model = fk.Recommender(by=by, k=5, n_jobs=3).fit(X)
    blocks = list(model.recommend_blocks(block_rows=130))
    assert max(map(len, blocks)) == 130
    assert_same(fk.Table.concatenate(blocks), whole)
    monkeypatch.setattr(tuning, "NEIGHBORS_AT_ONCE", 0)
    assert_same(fk.Table.concatenate(model.recommend_blocks(block_rows=130)), whole)
    users = [41, 2, 2, 69]
    expected = fk.Table.concatenate(whole[whole.user == user] for user in users)
    assert_same(model.recommend(users), expected)
    assert_same(fk.Table.concatenate(model.recommend(user) for user in users), expected)


@pytest.mark.parametrize("by", ["user", "item"])
def test_a_dislike_counts(by):
    model = fk.Recommender(by).fit(fk.Ratings.from_triples(list("AABB"), list("xyxz"), [5, 5, 1, 5]))
    assert model.neutral_ == 2.5
    assert model.recommend_for({"x": 5}).item.tolist() == ["y", "z"]
    assert model.recommend_for({"x": 1}).item.tolist() == ["z", "y"]


def test_dislikes_alone_never_speak_for_an_item():
    X = sample(60, 30, stars=False)
    model, disliked = fk.Recommender(neutral=3, ridge=1).fit(X), {0: 1.0}
    weights = reference.learned_weights(X - 3, ridge=1, **COSINE)[0]
    assert (weights < 0).any()
    table = model.recommend_for(disliked, n=30, because=True)
    unopposed = [item for item in model.recommend_for({}, n=30).item if item and not weights[item] > 0]
    assert table.item[: len(unopposed)].tolist() == unopposed
    assert (table.score.max(), set(table.because)) == (0, {None})
    for row in table:
        assert len(model.explain(disliked, row["item"])) == row["n_neighbors"]


@pytest.mark.parametrize("labels", [np.arange(24), np.array([f"film {number:02}" for number in range(24)])])
def test_a_column_of_items_is_a_basket_and_a_series_by_item_holds_ratings(labels):
    wide = pd.DataFrame(sample(), columns=labels)
    model = fk.Recommender().fit(wide)
    cart = pd.DataFrame({"item": labels[[9, 2, 7]], "rating": [1, 5, 2]})
    for basket in cart["item"], cart["item"][::-1], cart["item"].rename("StockCode"), cart[["item"]]:
        assert_same(model.recommend_for(basket), model.recommend_for(cart["item"].tolist()))
    rated = dict(zip(cart["item"], cart.rating, strict=True))
    for ratings in pd.Series(rated), cart.set_index("item").rating, cart:
        assert_same(model.recommend_for(ratings), model.recommend_for(rated))
    assert_same(model.recommend_for(wide.loc[0]), model.recommend_for(wide.loc[0].dropna().to_dict()))
    for unclear in cart.rating, pd.Series([9.0, 2.0]), pd.Series([9, 2], [4, 8], name="Description"):
        with pytest.raises(ValueError, match=r"tolist.*to_dict"):
            model.recommend_for(unclear)
    with pytest.raises(TypeError, match="has no ratings"):
        fk.Predictor().fit(wide).predict_for(cart["item"])


def test_counts_are_not_stars():
    model = fk.Recommender().fit(fk.Ratings.from_triples(list("AAABB"), list("xyzxw"), [3, 2, 1, 2, 900]))
    table = model.recommend("B")
    assert model.neutral_ == 0
    assert table.item.tolist() == ["y", "z"]
    assert (table.score > 0).all()


@pytest.mark.parametrize(
    ("values", "neutral"), [([-1, 9, 10, 10], 0), ([1, 1, 1, 10], 0), ([1, 1, 1, 1], 0), ([2, 7, 9, 10], 5)]
)
def test_the_default_neutral(values, neutral):
    assert fk.Recommender().fit(np.reshape(values, (2, 2))).neutral_ == neutral


@pytest.mark.parametrize("by", ["user", "item"])
def test_an_unknown_user_gets_the_most_rated_items(by):
    model = fk.Recommender(by=by).fit([[N, 1, 5, 2], [N, N, 4, 3], [3, N, 1, N]])
    for table in model.recommend([77]), model.recommend([0, 77, 1])[1:5], model.recommend_for({}):
        assert table.item.tolist() == [2, 3, 0, 1]
        assert not table.score.any()
        assert not table.n_neighbors.any()


def test_filters_apply_before_selection():
    X = sample()
    model = fk.Recommender().fit(X)
    best = model.recommend(0, n=3).item
    assert np.isnan(X[0, best]).all()
    assert model.recommend(0, n=2, exclude=best[0]).item.tolist() == best[1:].tolist()
    assert len(model.recommend(candidates=[])) == len(model.recommend([])) == 0
    with pytest.warns(UnknownItemWarning, match="99") as caught:
        assert model.recommend(0, candidates={99, best[2]}).item.tolist() == [best[2]]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("by", ["user", "item"])
def test_an_explanation_adds_up_to_the_score(by):
    X = sample()
    model = fk.Recommender(by=by, k=6, weights="similarity").fit(X)
    for row in model.recommend(1, n=24):
        table = model.explain(1, row["item"])
        assert len(table) == row["n_neighbors"]
        assert table.weight @ (table.rating - model.neutral_) == pytest.approx(row["score"])
        assert (np.diff(table.distance) >= 0).all()
        np.testing.assert_array_equal(
            table.rating, X[table.neighbor, row["item"]] if by == "user" else X[1, table.neighbor]
        )


MODELS = [{}, {"weights": "similarity"}, {"by": "user"}]


@pytest.mark.parametrize("n", [1, 20, 33, 64, 65, 200])
@pytest.mark.parametrize("rated", [2, 40])
@pytest.mark.parametrize("step", [0.5, 1e-9])
def test_long_catalogues_are_ranked_as_a_full_sort_would(n, rated, step):
    """Few votes and many, with ties and without, across the runs in which scores are tested against a threshold."""
    rng, shape = np.random.default_rng(n), (6, 1500)
    voters, votes = (
        np.where(rng.random(size) < fill, np.round(rng.normal(size=size) / step) * step, N)
        for size, fill in (((6, 50), rated / 50), ((50, 1500), 0.1))
    )
    excluded = np.where(rng.random(shape) < 0.2, 1.0, N)
    voting, voted, excluding = (Dense(X.shape, X).compressed() for X in (voters, votes, excluded))
    ranker = Ranker(voted, Popularity.of(voted))
    catalog = ranker.catalog
    best = ranker.best(entries_of(voting), excluding, n, catalog)
    for person in range(6):
        terms = voters[person, :, None] * votes
        scores = np.nansum(terms, axis=0)
        scores[np.isnan(terms[voters[person] > 0]).all(axis=0) & (scores > 0)] = 0
        order = np.lexsort((catalog.popularity_rank, -scores))
        expected = order[np.isnan(excluded[person, order])][:n]
        np.testing.assert_array_equal(best.items[person], expected)
        np.testing.assert_allclose(best.scores[person], scores[expected], atol=1e-12)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_contributions_add_up_for_fitted_and_new_people(settings):
    X, person = sample(), {0: 5, 2: 1, 7: 4, 9: 4, 11: 2}
    model = fk.Recommender(k=6, **settings).fit(X)
    for asked, table in [
        (1, model.recommend(1, n=24, include_seen=True)),
        (person, model.recommend_for(person, n=24)),
        ([2, 7], model.recommend_for([2, 7], n=24)),
    ]:
        assert table.score.any()
        for row in table:
            votes = model.explain(asked, row["item"])
            assert len(votes) == row["n_neighbors"]
            assert votes.contribution.sum() == pytest.approx(row["score"])
            np.testing.assert_array_equal(votes.contribution, votes.weight * votes.liking)


@pytest.mark.parametrize("settings", MODELS[:2], ids=str)
@pytest.mark.parametrize("labels", [np.arange(24) + 100, [f"film {number:02}" for number in range(24)]])
def test_because_is_the_own_item_that_adds_most(settings, labels, monkeypatch):
    monkeypatch.setattr(tuning, "PEOPLE_PER_TASK", 2)
    model = fk.Recommender(k=6, **settings).fit(fk.Ratings.from_matrix(sample(stars=False), items=labels))
    table = model.recommend(range(6), n=24, because=True)
    assert_same(fk.Table(dict(list(table.columns.items())[:-1])), model.recommend(range(6), n=24))
    for row in table:
        votes = model.explain(row["user"], row["item"])
        votes = votes[votes.liking > 0]
        adds = (votes.contribution > 0).any()
        assert row["because"] == (votes.neighbor[votes.contribution.argmax()] if adds else None)
    assert 0 < table.because.tolist().count(None) < len(table)


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_include_seen_lets_own_items_compete_and_filters_still_hold(settings):
    X = sample(stars=False)
    model = fk.Recommender(k=6, **settings).fit(X)
    everything = model.recommend(n=24, include_seen=True)
    assert len(everything) == X.size
    unseen = everything[np.isnan(X[everything.user, everything.item])]
    np.testing.assert_array_equal(unseen.item, model.recommend(n=24).item)
    best = everything.item[:3].tolist()
    assert model.recommend(0, n=2, include_seen=True, exclude={0: best[:1]}).item.tolist() == best[1:]
    assert len(fk.Recommender(**settings).fit([[5, 1], [4, 2]]).recommend(include_seen=True)) == 4


@pytest.mark.parametrize("settings", MODELS, ids=str)
@pytest.mark.parametrize(("feedback", "value"), [("stars", 5), ("counts", 1), ("signed", 5)])
def test_a_basket_holds_events_or_favourites(settings, feedback, value):
    model = fk.Recommender(feedback=feedback, **settings).fit(sample())
    expected = model.recommend_for({2: value, 7: value})
    for basket in [7, 2, 7], (2, 7), {2, 7}, np.array([2, 7]), range(2, 8, 5), {2: 0, 7: 0}.keys():
        assert_same(model.recommend_for(basket), expected)
    assert_same(model.recommend_for([]), model.recommend_for({}))
    with pytest.warns(UnknownItemWarning, match="99"):
        assert_same(model.recommend_for([2, 99, 7]), expected)


@pytest.mark.parametrize("settings", MODELS, ids=str)
@pytest.mark.parametrize("n", [1, 9, 1000])
def test_a_voter_for_nearly_everything_is_looked_up_with_the_same_lists(settings, n, monkeypatch):
    X, rng = sample(40, 150, 0.04), np.random.default_rng(0)
    X[:, 0] = rng.integers(1, 6, 40)
    X[1:3, 60:] = np.where(rng.random((2, 90)) < 0.3, X[1:3, :1], N)
    if "by" in settings:
        X[0, :140] = rng.integers(1, 6, 140)
    settings = {"neutral": 3, "k": 60, **settings}
    plain = fk.Recommender(**settings).fit(X)
    monkeypatch.setattr(tuning, "FEWEST_DENSE_VOTES", 1)
    model = fk.Recommender(**settings).fit(X)
    assert [each.fitted.ranker.dense_voter.row for each in (plain, model)] == [-1, 0]
    for choices in {}, {"include_seen": True}, {"exclude": range(20, 90), "candidates": {2: range(50)}}:
        expected, table = (
            each.recommend(n=n, because="by" not in settings, **choices) for each in (plain, model)
        )
        assert_same(table, expected)


def test_repr_shows_the_settings_in_use():
    assert repr(fk.Recommender(metric="pearson", min_overlap=3).fit(F)) == (
        "Recommender(by='item', k=100, weights='learned', ridge=50.0, feedback='stars', neutral=None, recency=None, "
        "metric='pearson', min_overlap=3, shrinkage=50)"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fk.Recommender(metric="pearson").fit(np.ones((3, 3))), "cosine.*missing=.zero"),
        (lambda: fk.Recommender(missing="skip").fit(np.ones((3, 3))), "cosine.*missing=.zero"),
        (lambda: fk.Recommender().fit(F).recommend(["1", "2"]), "integers.*text"),
        (lambda: fk.Recommender().fit(F).recommend(exclude=["1"]), "integers.*text"),
        (lambda: fk.Recommender().fit(F).recommend_blocks(n=0), "n must be"),
        (lambda: fk.Recommender().fit(F).explain(9, 0), "no user 9"),
        (lambda: fk.Recommender().fit(F).explain(0, [0, 1]), "one user"),
        (lambda: fk.Recommender().fit(F).explain(fk.Ratings.from_matrix(F), 0), "one user"),
        (lambda: fk.Recommender(by="user", weights="learned"), 'needs by="item"'),
        (lambda: fk.Recommender(weights="uniform"), "weights must be"),
        (lambda: fk.Recommender().fit(F).recommend_for(1), r"list of items such as \[1\]"),
        (lambda: fk.Recommender(ridge=-1), "ridge must be"),
        (lambda: fk.Recommender(by="user", ridge=5), "ridge= belongs"),
        (lambda: fk.Recommender(by="user").fit(F).recommend(because=True), 'needs by="item"'),
        (lambda: fk.Recommender().fit(F).recommend(include_seen="yes"), "include_seen must be"),
        (lambda: fk.Recommender().recommend(), "not fitted"),
        (lambda: fk.Recommender(neutral=N), "neutral must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
