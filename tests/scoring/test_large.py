"""Many rows that share almost nothing must not cost rows × rows."""

import tracemalloc

import numpy as np
import pytest

import fastknn as fk

USERS = np.arange(100_000)


@pytest.fixture(scope="module")
def pairs():
    """Users in pairs. Each pair alone rates one item, and its first member another besides."""
    firsts = USERS[::2]
    items = np.concatenate([USERS // 2 * 2, firsts + 1])
    return fk.Ratings.from_triples(np.concatenate([USERS, firsts]), items, np.where(items % 2, 4, 5))


@pytest.fixture(autouse=True)
def _no_full_rows(monkeypatch):
    monkeypatch.setattr(fk.Index, "map_distances", lambda *_: pytest.fail("asked for full rows of distances"))


def test_each_user_finds_their_partner(pairs):
    fk.similar_users(pairs, [0], metric="cosine")
    tracemalloc.start()
    table = fk.similar_users(pairs, metric="cosine")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(table.neighbor, USERS ^ 1)
    assert peak < 150e6


@pytest.mark.parametrize("by", ["user", "item"])
def test_each_is_recommended_their_partners_item(pairs, by):
    table = fk.Recommender(by=by).fit(pairs).recommend(n=1)[1::2]
    np.testing.assert_array_equal(table.item, USERS[1::2])


def test_each_is_predicted_their_partners_rating(pairs):
    model = fk.Predictor(by="user", metric="manhattan", center="global", damping=0).fit(pairs)
    table = model.predict(USERS[1::2], USERS[1::2])
    np.testing.assert_allclose(table.rating, 4)
    with pytest.raises(MemoryError, match="predict_missing_blocks"):
        model.predict_missing()
