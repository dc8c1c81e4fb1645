"""`candidates` and `exclude` for each user."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.runtime import tuning
from fastknn.scoring.filters import UnknownUserWarning
from fastknn.scoring.people import UnknownItemWarning

from .samples import assert_same, sample

X = sample(12, 70, 0.3)
SETTINGS = {"weights": "similarity", "k": 2, "neutral": 3, "metric": "cosine", "missing": "zero"}


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("fill", [0.05, 0.3])
@pytest.mark.parametrize("shared", [None, "candidates", "exclude"])
def test_each_users_filters_agree_with_the_oracle(by, fill, shared, monkeypatch):
    monkeypatch.setattr(tuning, "PEOPLE_PER_TASK", 5)
    X, rng = sample(12, 70, fill, stars=False), np.random.default_rng(0)
    filters = {
        "candidates": {
            user: rng.choice(70, size) for user, size in {9: 40, 0: 3, 1: 0, 3: 20, 4: 90}.items()
        },
        "exclude": {user: rng.choice(70, 30) for user in (2, 4, 9, 11)},
    }
    each = dict(filters)
    if shared:
        filters[shared] = range(10, 45)
        each[shared] = dict.fromkeys(range(12), filters[shared])
    model = fk.Recommender(by, **SETTINGS).fit(X)
    table = model.recommend(n=8, **filters)
    assert_same(fk.Table.concatenate(model.recommend_blocks(n=8, block_rows=30, **filters)), table)
    for user in range(12):
        allowed = set(each["candidates"].get(user, range(70))) - set(each["exclude"].get(user, ()))
        items, scores, _ = reference.recommend(X, user, n=8, allowed=allowed, by=by, **SETTINGS)
        np.testing.assert_array_equal(table.item[table.user == user], items)
        np.testing.assert_allclose(table.score[table.user == user], scores, atol=1e-9)


@pytest.mark.parametrize("name", ["candidates", "exclude"])
def test_every_form_of_pairs_means_the_same(name):
    model = fk.Recommender().fit(X)
    shown = model.recommend([4, 1], n=2)
    users, items = shown.user, shown.item
    expected = model.recommend(**{name: {4: items[:2], 1: set(items[2:])}})
    assert (expected.item[expected.user == 4][0] == items[0]) == (name == "candidates")
    for pairs in (
        shown,
        {"user": users, "item": items},
        pd.DataFrame({"movieId": items, "userId": users, "rating": 1}),
        pl.DataFrame({"a": users, "b": items}),
        pa.table({"sku": items, "b": users}),
        pd.Series(items).groupby(users).apply(list),
        fk.Ratings.from_triples(users, items, np.ones(4)),
        list(zip(users, items, strict=True)),
        np.c_[users, items],
    ):
        assert_same(model.recommend(**{name: pairs}), expected)
    for everyones in pd.Series(items), pd.DataFrame({"item": items}), iter(items):
        assert_same(model.recommend(**{name: everyones}), model.recommend(**{name: items}))


@pytest.mark.parametrize("name", ["candidates", "exclude"])
def test_a_filter_does_not_outlast_its_call(name):
    model = fk.Recommender(**SETTINGS).fit(X)
    before = model.recommend()
    model.recommend(**{name: range(35)})
    assert_same(model.recommend(), before)


def test_new_and_unknown_people_have_filters_too():
    model = fk.Recommender().fit(X)
    first, second = model.recommend_for({0: 5}, n=2).item
    assert model.recommend_for({0: 5}, n=1, exclude={"new": first, 2: [second]}).item.tolist() == [second]
    assert model.recommend(99, candidates={99: [7]}).item.tolist() == [7]


def test_unknown_labels_are_named():
    model = fk.Recommender().fit(fk.Ratings.from_triples(list("AABB"), ["Up", "Coco", "Up", "Heat"], [1] * 4))
    for exclude in ["coco"], {"B": ["coco"]}:
        with pytest.warns(UnknownItemWarning, match="'coco'") as caught:
            assert model.recommend("B", exclude=exclude).item.tolist() == ["Coco"]
        assert caught[0].filename == __file__
    with pytest.warns(UnknownUserWarning, match="'b'") as caught:
        model.recommend("B", exclude={"b": ["Coco"]})
    assert caught[0].filename == __file__
    for candidates in ["coco"], {"B": ["coco"]}:
        with pytest.warns(UnknownItemWarning, match="'coco'"):
            assert len(model.recommend("B", candidates=candidates)) == 0
    with pytest.raises(TypeError, match=r"text.*integers"):
        model.recommend(exclude={1: ["Coco"]})
    with pytest.raises(ValueError, match="a column of users and one of items"):
        model.recommend(exclude=pd.DataFrame({"a": ["A"], "b": ["Up"], "c": [1]}))
