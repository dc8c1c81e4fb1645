"""What the values mean is told rightly for every ordinary kind, and a few slips move nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn import reference
from fastknn.ratings.feedback import Feedback

from .samples import F, N, assert_same, sample
from .test_recommender import COSINE, assert_as_oracle


def drawn(levels, shares=None):
    return lambda rng, n: rng.choice(levels, n, p=shares and np.divide(shares, sum(shares)))


def plays(rng, n):
    return np.ceil(rng.lognormal(5.5, 1.5, n))


FIVE = [1, 2, 3, 4, 5]
COUNTS = {
    "ones": drawn([1]),
    "a few twos": drawn([1, 2], [30, 1]),
    "mostly twos": drawn([1, 2], [1, 2]),
    "clicks": drawn([0, 1], [4, 1]),
    "mostly clicked": drawn([0, 1], [1, 4]),
    "1 2 3": drawn([1, 2, 3], [7, 2, 1]),
    "1 2 3 evenly": drawn([1, 2, 3]),
    "1 3 5": drawn([1, 3, 5], [7, 2, 1]),
    "1 3 5 evenly": drawn([1, 3, 5]),
    "1 2 5 10": drawn([1, 2, 5, 10], [4, 3, 2, 1]),
    "five events": drawn(FIVE, [70, 12, 8, 5, 5]),
    "fractions": drawn([0.1, 0.5, 1], [5, 3, 2]),
    "plays": plays,
    "log plays": lambda rng, n: np.log1p(plays(rng, n)),
    "rounded log plays": lambda rng, n: np.log1p(plays(rng, n)).round(2),
    "visits": lambda rng, n: rng.geometric(0.4, n),
    "poisson": lambda rng, n: 1 + rng.poisson(2, n),
    "large poisson": lambda rng, n: rng.poisson(25, n),
    "faded": lambda rng, n: 0.5 ** rng.uniform(0, 3, n),
    "slowly faded": lambda rng, n: 0.5 ** rng.uniform(0, 0.5, n),
    "faded and rounded": lambda rng, n: (0.5 ** rng.uniform(0, 2, n)).round(1),
    "faded purchases": lambda rng, n: 5 * 0.5 ** rng.uniform(0, 3, n),
    "hours": lambda rng, n: rng.lognormal(1.5, 2, n).round(1),
    "with returns": lambda rng, n: np.ceil(rng.lognormal(1, 1.3, n)) * rng.choice([1, -1], n, p=[0.93, 0.07]),
}
# How to draw each scale, its top, and its lowest relevant step.
STARS = {
    "usual": (drawn(FIVE, [6, 11, 27, 34, 22]), 5, 4),
    "even": (drawn(FIVE), 5, 4),
    "high": (drawn(FIVE, [2, 2, 6, 20, 70]), 5, 4),
    "low": (drawn(FIVE, [35, 28, 18, 11, 8]), 5, 4),
    "love or hate": (drawn(FIVE, [35, 8, 7, 10, 40]), 5, 4),
    "halves": (drawn(np.arange(1, 11) / 2, [1, 3, 2, 7, 6, 20, 13, 27, 8, 13]), 5, 4),
    "0 to 10": (drawn(range(11), [1, 1, 1, 2, 3, 7, 13, 22, 24, 14, 12]), 10, 8),
    "1 to 7": (drawn(range(1, 8), [1, 2, 3, 5, 6, 5, 3]), 7, 6),
    "0 to 100": (lambda rng, n: rng.choice(101, n), 100, 75),
}


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("name", COUNTS)
def test_events_are_counts_and_all_are_relevant(name, n):
    values = COUNTS[name](np.random.default_rng(0), n).astype(np.float32)
    for stray in values[0], 2, 10_000:
        values[0] = stray
        meaning = Feedback.of(values)
        assert meaning.kind == "counts"
        np.testing.assert_array_equal(values >= meaning.threshold, values > 0)


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("name", STARS)
def test_slips_do_not_move_a_scale(name, n):
    draw, top, relevant = STARS[name]
    values = draw(np.random.default_rng(0), n).astype(float)
    for slip in values[0], 1.6 * top, 2 * top, 11 * top, -top:
        values[:2] = slip
        meaning = Feedback.of(values)
        assert (meaning.kind, meaning.neutral) == ("stars", top / 2)
        assert values[values >= meaning.threshold].min() == relevant


@pytest.mark.parametrize(
    "counts",
    [{1: 9, 3: 11, 5: 10}, {1: 13, 2: 7, 3: 4, 4: 2, 5: 2, 7: 1, 9: 1}, dict.fromkeys(range(15, 35), 2)],
)
def test_a_small_table_of_events_is_counts(counts):
    assert Feedback.of(np.repeat(list(counts), list(counts.values())) * 1.0).kind == "counts"


def log_of(values, name):
    return pd.DataFrame(
        {"user": np.arange(len(values)) // 10, "item": np.arange(len(values)) % 23, name: values}
    )


@pytest.mark.parametrize("name", ["rating", "Stars", "star_rating", "Book-Rating"])
@pytest.mark.parametrize("shares", [[1, 1, 1], [5, 3, 1], [4, 2, 2, 2], [62, 5, 3, 7, 23], [70, 15, 8, 5, 2]])
def test_a_column_that_is_called_ratings_holds_stars(name, shares, tmp_path):
    frame = log_of(drawn(FIVE[: len(shares)], shares)(np.random.default_rng(0), 1000), name)
    frame.to_csv(tmp_path / "log.csv", index=False)
    for ratings in (
        fk.Ratings.from_frame(frame, "user", "item", name),
        fk.Ratings.from_triples(frame.user, frame["item"], frame[name], time=frame.index).without_times(),
        pickle.loads(pickle.dumps(fk.read_ratings(tmp_path / "log.csv", rating=name))),
    ):
        assert (ratings.meaning().kind, ratings.meaning().neutral) == ("stars", len(shares) / 2)
        assert ratings.meaning("counts").kind == "counts"


@pytest.mark.parametrize("name", ["ones", "plays", "visits", "hours", "faded", "slowly faded"])
def test_values_that_can_be_no_scale_are_counts_under_any_name(name):
    frame = log_of(COUNTS[name](np.random.default_rng(0), 5000), "rating")
    assert fk.Ratings.from_frame(frame, "user", "item").meaning().kind == "counts"


def test_sums_events_and_named_counts_are_counts_whatever_their_shape(tmp_path):
    values = STARS["usual"][0](np.random.default_rng(0), 200)
    words = {f"event {value}": value for value in FIVE}
    for frame, options, kind in [
        (log_of(values, "value"), {}, "stars"),
        (log_of(values, "quantity"), {}, "counts"),
        (log_of(values, "rating_count"), {}, "counts"),
        (log_of(values, "rating"), {"duplicates": "sum"}, "counts"),
        (log_of([f"event {value}" for value in values], "event"), {"values": words}, "counts"),
        (log_of([f"event {value}" for value in values], "rating"), {"values": words}, "stars"),
        (log_of(np.where(values > 3, "up", "down"), "event"), {"values": {"up": 1, "down": -1}}, "signed"),
    ]:
        frame.to_csv(tmp_path / "log.csv", index=False)
        name = frame.columns[2]
        assert fk.Ratings.from_frame(frame, "user", "item", name, **options).meaning().kind == kind
        assert fk.read_ratings(tmp_path / "log.csv", rating=name, **options).meaning().kind == kind


@pytest.mark.parametrize("slip", [7, 8, 10, 55])
@pytest.mark.parametrize("n", [12, 30, 150])
def test_a_slip_in_a_small_table_counts_as_the_top(n, slip):
    values = np.resize([5.0, 4, 3, 1, 4, 2], n)
    users, items = np.arange(n) // 3, np.arange(n) % 7
    clean = fk.Ratings.from_triples(users, items, values)
    slipped = fk.Ratings.from_triples(users, items, [slip, *values[1:]])
    assert_same(fk.Recommender().fit(slipped).recommend(), fk.Recommender().fit(clean).recommend())
    assert_same(fk.similar_items(slipped, metric="cosine"), fk.similar_items(clean, metric="cosine"))
    assert Feedback.of(slipped.rows.values) == Feedback.of(clean.rows.values)


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        (np.linspace(-10, 10, 2001), 5),
        ([*np.linspace(-10, 10, 2001), 99], 5),
        ([1] * 70 + [-1] * 30, 0.5),
        ([1] * 970 + [-1] * 30, 0.5),
        ([-2, -1, 0, 1, 2, 2], 1),
    ],
)
def test_opinions_on_both_sides_of_zero_are_signed(values, threshold):
    assert Feedback.of(np.array(values, float)) == Feedback("signed", 0, threshold)


@pytest.mark.parametrize("by", ["user", "item"])
@pytest.mark.parametrize("options", [COSINE, {"metric": "euclidean", "shrinkage": 50, "prior": 1}], ids=str)
@pytest.mark.parametrize("feedback", ["stars", "counts", "signed"])
def test_lists_and_explanations_agree_with_the_oracle(by, options, feedback):
    X, new = (sample(rows, 20, stars=False, seed=rows).clip(max=5) for rows in (16, 5))
    X[0, 0] = new[0, 1] = 55
    settings = {"by": by, "weights": "similarity", "k": 4, "feedback": feedback, **options}
    model = fk.Recommender(**settings).fit(X)
    assert_as_oracle(model.recommend(), X, len(X), top=5, **settings)
    assert_as_oracle(model.recommend_for(fk.Ratings.from_matrix(new)), X, 5, new=new, top=5, **settings)
    best = model.recommend(1)[0]
    votes = model.explain(1, best["item"])
    assert votes.weight @ votes.liking == pytest.approx(best["score"])


def test_cosine_compares_likings_and_other_metrics_the_values():
    X = np.exp(sample(stars=False) * 2)
    expected = reference.kneighbors(
        reference.likings(X, "counts"), k=3, min_overlap=1, shrinkage=10, **COSINE
    )
    found = fk.similar_users(X, k=3, metric="cosine")
    np.testing.assert_allclose(found.distance, expected.distances[expected.indices >= 0], atol=1e-12)
    assert_same(*(fk.similar_users(X, metric="pearson", feedback=kind) for kind in ("counts", "signed")))


def test_the_choice_shows():
    model = fk.Recommender().fit([[1, N], [1, 2]])
    assert (model.feedback, model.feedback_, model.neutral_) == (None, "counts", 0)
    assert "feedback='counts'" in repr(model)
    assert model.fit(F).feedback_ == "stars"


def test_evaluate_says_whom_it_judged_and_refuses_hardly_anyone():
    X = np.round(np.exp(sample(120) * 2))
    lists = fk.evaluate(X, fk.Recommender(), folds=2)[1]
    assert (lists["threshold"], lists["n_users"]) == (np.nanmin(X), 119)
    X[:3, 0] = 10**6
    with pytest.raises(ValueError, match=r"only 3 of 119 users.*threshold"):
        fk.evaluate(X, fk.Recommender(), threshold=10**6)


def test_evaluate_hands_its_feedback_to_the_models_and_takes_theirs():
    X = sample()
    told = fk.evaluate(X, fk.Recommender(), folds=2, feedback="counts")
    assert told.threshold[-1] == 1
    assert_same(fk.evaluate(X, fk.Recommender(feedback="counts"), folds=2), told)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fk.Recommender(feedback="clicks"), "feedback must be"),
        (lambda: fk.Recommender(feedback="counts", neutral=1), "belongs to stars"),
        (lambda: fk.Recommender(neutral=1).fit([[1, N], [1, 1]]), "neither for nor against"),
        (lambda: fk.Recommender(feedback="stars").fit(-F), "rise above 0"),
        (
            lambda: fk.similar_items(np.r_[2, np.ones(399)].reshape(20, 20), metric="pearson"),
            "nearly every rating is 1",
        ),
    ],
)
def test_values_that_can_say_nothing_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
