"""Evaluation by time, on a given test set, and of lists that are already made."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn.evaluation.splits import fold_by_time

from .samples import assert_same

RNG = np.random.default_rng(0)
LOG = pd.DataFrame({"user": RNG.integers(30, size=600), "item": RNG.integers(25, size=600)})
LOG = LOG.assign(rating=RNG.integers(1, 6, 600), timestamp=RNG.permutation(600))
ONCE = LOG.drop_duplicates(["user", "item"])


def ratings_of(frame, **options):
    return fk.Ratings.from_frame(frame, "user", "item", time="timestamp", **options)


@pytest.mark.parametrize("split", ["latest", "time"])
def test_nothing_after_the_cut_reaches_the_model(split):
    fold = fold_by_time(ratings_of(LOG, duplicates="sum"), split, np.random.default_rng(0))
    pairs = LOG.groupby(["user", "item"], as_index=False).agg({"timestamp": "min", "rating": "sum"})
    groups = pairs.groupby("user" if split == "latest" else np.zeros(len(pairs))).timestamp
    held = pairs[groups.rank(ascending=False) <= groups.transform("size") // 5]
    assert list(zip(fold.users, fold.items, fold.values, strict=True)) == list(
        zip(held.user, held.item, held.rating, strict=True)
    )
    cut = LOG.user.map(held.groupby("user").timestamp.min()).fillna(np.inf)
    before = (
        LOG[LOG.timestamp < cut]
        if split == "latest"
        else LOG[LOG.timestamp <= pairs.drop(held.index).timestamp.max()]
    )
    assert fold.train.matrix.data.tolist() == before.groupby(["user", "item"]).rating.sum().tolist()
    assert fold.train.times.tolist() == before.groupby(["user", "item"]).timestamp.max().tolist()


def test_a_day_is_not_cut_in_two():
    days = ONCE.assign(timestamp=ONCE.timestamp // 300)
    assert len(fold_by_time(ratings_of(days), "time", RNG).users) == days.timestamp.sum()


def test_equal_times_favour_no_items():
    fold = fold_by_time(ratings_of(ONCE.assign(timestamp=ONCE.user)), "latest", np.random.default_rng(0))
    assert 9 < fold.items.mean() < 15


def test_a_split_by_time_equals_its_test_set():
    groups = ONCE.groupby("user").timestamp
    late = groups.rank(ascending=False) <= groups.transform("size") // 5
    models = {"r": fk.Recommender(), "p": fk.Predictor()}
    by_time, given = (
        fk.evaluate(ONCE, models, split="latest", n=3),
        fk.evaluate(ONCE[~late], models, test=ONCE[late], n=3),
    )
    assert_same(by_time[:1], given[:1])
    np.testing.assert_allclose(by_time.ndcg, given.ndcg)
    lists = fk.Recommender().fit(ONCE[~late]).recommend(n=7).to_pandas().sample(frac=1, random_state=0)
    assert fk.evaluate(ONCE[~late], lists, test=ONCE[late], n=3).ndcg[1] == pytest.approx(given.ndcg[2])


@pytest.mark.parametrize("unit", ["dates", "s", "ms"])
def test_a_split_at_a_moment_equals_its_test_set(unit):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(ONCE.timestamp, "h")
    log = ONCE.assign(timestamp=dates if unit == "dates" else dates.to_numpy(f"M8[{unit}]").astype(np.int64))
    late = dates > "2024-01-18"
    expected = fk.evaluate(log[~late], fk.Recommender(), test=log[late])
    assert expected.model.tolist() == ["biases", "Recommender", "popularity", "recent popularity"]
    for moment in (
        "2024-01-18",
        date(2024, 1, 18),
        pd.Timestamp("2024-01-18 01:00+01:00"),
        np.datetime64("2024-01-18"),
    ):
        np.testing.assert_allclose(fk.evaluate(log, fk.Recommender(), split=moment).ndcg, expected.ndcg)


def test_random_folds_hide_the_times():
    untimed = fk.evaluate(ONCE.drop(columns="timestamp"), fk.Recommender(), folds=2)
    assert_same(fk.evaluate(ratings_of(ONCE), fk.Recommender(recency=True), folds=2), untimed)


def test_recent_popularity_sees_a_new_hit_that_best_sellers_miss():
    train = fk.Ratings.from_triples(range(10), ["old"] * 7 + ["new"] * 3, [1] * 10, time=range(10))
    test = fk.Ratings.from_triples([10, 11], ["new", "new"], [1, 1])
    with pytest.warns(UserWarning, match="none of the test's users"):
        result = fk.evaluate(train, {}, test=test, n=2)
    assert result.mrr[1:].tolist() == [0.5, 1]


def test_predictions_are_judged_by_their_errors():
    train, test = ONCE[:300], ONCE[300:]
    theirs = test.assign(rating=3.0).sample(frac=1, random_state=0)
    surprises = theirs.rename(columns={"user": "uid", "item": "iid", "rating": "est"})
    for table in theirs, test.assign(prediction=3.0), surprises, pd.concat([theirs, theirs, train]):
        (row,) = fk.evaluate(None, table, test=test)
        assert (row["model"], row["kind"], row["coverage"]) == ("predictions", "predictor", 1)
        assert row["rmse"] == pytest.approx(np.sqrt(np.mean((test.rating - 3) ** 2)))
    with pytest.warns(UserWarning, match="5 of the .* have no prediction"):
        assert fk.evaluate(train, theirs[5:], test=test).coverage[0] == 1 - 5 / len(test)
    for table, ratings, message in [
        (theirs[5:], None, "training ratings"),
        (theirs[:9], train, "if these are lists"),
        (pd.concat([theirs, test]), None, "different predictions"),
        (theirs.rename(columns={"rating": "score"}), None, "seem to be predictions"),
        (theirs.assign(pred_a=1, pred_b=2), None, "which of"),
    ]:
        with pytest.raises(ValueError, match=message):
            fk.evaluate(ratings, table, test=test)


def test_users_and_items_that_only_the_test_has():
    train = fk.Ratings.from_triples([1, 1, 2, 3], [7, 8, 7, 9], [1, 1, 1, 1])
    test = fk.Ratings.from_triples(["2", "2", "new"], ["8", "fresh", "7"], [1, 1, 1])
    popularity = fk.evaluate(train, {}, test=test, n=1)[1]
    assert (popularity["recall"], popularity["precision"], popularity["n_users"]) == (0.75, 1, 2)
    with pytest.warns(UserWarning, match="4 of 4 test ratings are of pairs that the ratings have too"):
        assert fk.evaluate(train, {}, test=train).recall[1] == 0


def test_lists_are_judged_without_ratings():
    test = fk.Ratings.from_triples(["A", "A", "B"], ["x", "y", "x"], [1, 1, 1])
    # A's list is other, x, x, y, and B has none.
    lists = fk.Table(user=["A"] * 4 + ["C"], item=["x", "y", "other", "x", "x"], score=[3, 1, 4, 2, 1])
    (row,) = fk.evaluate(None, lists, test=test, n=3)
    gain = 1 / np.log2(3)
    assert [row["ndcg"], row["recall"], row["precision"]] == pytest.approx(
        [gain / (1 + gain) / 2, 1 / 4, 1 / 6]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ratings": ONCE.drop(columns="timestamp"), "split": "time"}, "no times; name their column"),
        ({"ratings": ONCE.assign(timestamp=1), "split": "time"}, "same time"),
        ({"ratings": ONCE.groupby("user").head(4), "split": "latest"}, "no user has 5"),
        ({"split": "latest", "test": ONCE}, "a split already"),
        ({"split": "newest"}, "split must be"),
        ({"split": "31 Foo 2024"}, "or a moment such as"),
        ({"split": 600}, "among the times"),
        ({"split": "2024-01-31"}, "among the times"),
        ({"n": 0}, "n must be"),
        ({"models": ONCE}, "lists need test="),
        ({"ratings": None, "test": ONCE}, "need ratings"),
        ({"test": ONCE.assign(item=ONCE.item + 100)}, "none of the test's items"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fk.evaluate(**{"ratings": ONCE, "models": fk.Recommender(), **arguments})
