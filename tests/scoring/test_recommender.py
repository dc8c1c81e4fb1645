import pickle

import numpy as np
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.scoring import ranking, similar
from fastknn.scoring.model import UnknownItemWarning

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
    settings = {"by": by, "k": 4, "neutral": 2.5, **settings}
    model = fk.Recommender(**settings).fit(X)
    assert_as_oracle(model.recommend(n=6), X, len(X), n=6, **settings)
    assert_as_oracle(model.recommend_for(fk.Ratings.from_matrix(new)), X, len(new), new=new, **settings)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("fill", [0.05, 0.3])
@pytest.mark.parametrize("n", [1, 7, 1000])
def test_ties_zeros_dislikes_and_filters_fall_as_in_the_oracle(by, fill, n):
    # With one neighbour and a neutral of 3, whole stars give many equal, zero and negative scores.
    X, allowed = sample(12, 70, fill), set(range(5, 60)) - {9, 30}
    settings = {"by": by, "k": 1, "neutral": 3, **COSINE}
    model = fk.Recommender(**settings).fit(X)
    assert_as_oracle(model.recommend(n=n), X, 6, n=n, **settings)
    filtered = model.recommend(n=n, candidates=range(5, 60), exclude=[9, 30, 2, 999])
    assert_as_oracle(filtered, X, 6, n=n, allowed=allowed, **settings)


@pytest.mark.parametrize("by", ["user", "item"])
def test_no_bit_depends_on_the_batch_the_threads_or_pickling(by, monkeypatch):
    X = sample(70, 50, 0.2, stars=False)
    alone = pickle.loads(pickle.dumps(fk.Recommender(by=by, k=5, n_jobs=1).fit(X)))
    whole = alone.recommend()
    monkeypatch.setattr(ranking, "PEOPLE_PER_TASK", 4)
    model = fk.Recommender(by=by, k=5, n_jobs=3).fit(X)
    blocks = list(model.recommend_blocks(block_rows=130))
    assert max(map(len, blocks)) == 130
    assert_same(fk.Table.concatenate(blocks), whole)
    monkeypatch.setattr(similar, "SLOTS_AT_ONCE", 0)
    assert_same(fk.Table.concatenate(model.recommend_blocks(block_rows=130)), whole)
    users = [41, 2, 2, 69]
    expected = fk.Table.concatenate(whole[whole.user == user] for user in users)
    assert_same(model.recommend(users), expected)
    assert_same(fk.Table.concatenate(model.recommend(user) for user in users), expected)


def test_a_dislike_counts():
    model = fk.Recommender().fit(fk.Ratings.from_triples(list("AABB"), list("xyxz"), [5, 5, 1, 5]))
    assert model.neutral_ == 2.5
    assert model.recommend_for({"x": 5}).item.tolist() == ["y", "z"]
    assert model.recommend_for({"x": 1}).item.tolist() == ["z", "y"]


def test_counts_are_not_stars():
    model = fk.Recommender().fit(fk.Ratings.from_triples(list("AAABB"), list("xyzxw"), [3, 2, 1, 2, 900]))
    table = model.recommend("B")
    assert model.neutral_ == 0
    assert table.item.tolist() == ["y", "z"]
    assert (table.score > 0).all()


@pytest.mark.parametrize(
    ("values", "neutral"), [([-1, 9, 10, 10], 0), ([1, 1, 1, 10], 5), ([1, 1, 1, 1], 0.5)]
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
    model = fk.Recommender(by=by, k=6).fit(X)
    for row in model.recommend(1, n=24):
        table = model.explain(1, row["item"])
        assert len(table) == row["n_neighbors"]
        assert table.weight @ (table.rating - model.neutral_) == pytest.approx(row["score"])
        assert (np.diff(table.distance) >= 0).all()
        np.testing.assert_array_equal(
            table.rating, X[table.neighbor, row["item"]] if by == "user" else X[1, table.neighbor]
        )


def test_repr_shows_the_settings_in_use():
    assert repr(fk.Recommender(metric="pearson", min_overlap=3).fit(F)) == (
        "Recommender(by='user', k=40, neutral=None, metric='pearson', min_overlap=3, shrinkage=50)"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fk.Recommender(metric="pearson").fit(np.ones((3, 3))), "cosine.*missing='zero'"),
        (lambda: fk.Recommender(missing="skip").fit(np.ones((3, 3))), "cosine.*missing='zero'"),
        (lambda: fk.Recommender().fit(F).recommend(["1", "2"]), "integers.*text"),
        (lambda: fk.Recommender().fit(F).recommend(exclude=["1"]), "integers.*text"),
        (lambda: fk.Recommender().fit(F).recommend_blocks(n=0), "n must be"),
        (lambda: fk.Recommender().fit(F).explain(9, 0), "no user 9"),
        (lambda: fk.Recommender().fit(F).explain([0, 1], 0), "one user"),
        (lambda: fk.Recommender().recommend(), "not fitted"),
        (lambda: fk.Recommender(neutral=N), "neutral must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
