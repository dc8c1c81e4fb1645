"""Defaults give good answers on public ratings, and agree there with the oracle."""

import csv

import numpy as np
import pytest

import fastknn as fk
from benchmarks import recent_lists
from fastknn import reference

from .samples import real_data

HARRY_POTTER_SEQUELS = {5816, 8368, 40815, 54001, 69844, 81834, 88125}


@pytest.fixture(scope="module")
def movielens():
    path = real_data("ml-latest-small/ratings.csv")
    return fk.Ratings.from_triples(*np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2)).T)


@pytest.fixture(scope="module")
def gowalla():
    return [
        fk.read_ratings(real_data(f"gowalla/{part}.txt.gz"), layout="lists") for part in ("train", "test")
    ]


def test_similar_films_are_of_the_same_series(movielens):
    assert len(HARRY_POTTER_SEQUELS & set(fk.similar_items(movielens, 4896).neighbor)) >= 4
    iron_man = 59315
    assert iron_man in fk.similar_items(movielens, 89745).neighbor
    before_sunrise, before_sunset = 215, 8638
    assert fk.similar_items(movielens, before_sunrise).neighbor[0] == before_sunset


def test_toy_story_and_up_lead_to_more_of_pixar(movielens):
    wall_e, up, others = 60069, 68954, {3114, 78499, 4886, 6377}
    table = fk.Recommender().fit(movielens).recommend_for([1, up], because=True)
    assert (table.item[0], table.because[0]) == (wall_e, up)
    assert others <= set(table.item)


def test_default_lists_beat_popularity_with_six_ratings_a_user():
    _, lists, popularity = fk.evaluate(
        fk.read_ratings(real_data("movietweetings/ratings.dat")), fk.Recommender()
    )
    assert lists["ndcg"] > 0.12
    assert popularity["high"] < 0


def test_default_lists_on_gowallas_published_split(gowalla):
    train, test = gowalla
    table, held = fk.Recommender().fit(train).recommend(test.users, n=20), test.matrix.tocoo()
    pairs = test.users[held.row] << 20 | test.items[held.col]
    hits, counts = np.isin(table.user << 20 | table.item, pairs).reshape(-1, 20), np.bincount(held.row)
    gains = 1 / np.log2(np.arange(20) + 2)
    assert np.mean(hits.sum(axis=1) / counts) >= 0.181
    assert np.mean(hits @ gains / gains.cumsum()[counts.clip(max=20) - 1]) >= 0.150


def test_defaults_beat_the_baselines(movielens):
    predictor, biases, recommender, popularity = fk.evaluate(
        movielens, {"p": fk.Predictor(), "r": fk.Recommender()}
    )
    assert predictor["rmse"] <= 0.84
    assert biases["low"] > 0
    assert recommender["ndcg"] >= 0.305
    assert popularity["high"] < 0


def judged(ratings, values):
    """Return the lists' row of `evaluate`, for the same pairs with other values."""
    matrix = ratings.matrix.copy()
    matrix.data = np.asarray(values, float)
    return fk.evaluate(matrix, fk.Recommender(), folds=2)[1]


def test_one_mistyped_rating_changes_nothing(movielens):
    values = movielens.matrix.data
    clean, slipped = judged(movielens, values), judged(movielens, [10, *values[1:]])
    assert (
        (slipped["threshold"], slipped["n_users"]) == (clean["threshold"], clean["n_users"]) == (3.875, 609)
    )
    assert slipped["ndcg"] == pytest.approx(clean["ndcg"], rel=0.01)


def test_check_ins_give_as_good_lists_with_a_repeat_or_with_weights(gowalla):
    train, test = gowalla

    def judged_with(values):
        matrix = train.matrix.copy()
        matrix.data = np.asarray(values, float)
        return fk.evaluate(
            fk.Ratings.from_matrix(matrix, train.users, train.items), fk.Recommender(), test=test
        )[-2]

    ones = np.ones(len(train))
    plain = judged_with(ones)
    assert plain["ndcg"] > 0.1
    for values in [2, *ones[1:]], np.random.default_rng(0).choice([1, 2, 3], len(ones), p=[0.7, 0.2, 0.1]):
        found = judged_with(values)
        assert (found["threshold"], found["n_users"]) == (1, len(test.users))
        assert found["ndcg"] == pytest.approx(plain["ndcg"], rel=0.1)


def years_and_genres():
    """Return the films' years in order, and a yes-or-no column for each genre."""
    with open(real_data("ml-latest-small/movies.csv"), encoding="utf-8", newline="") as file:
        films = [(title.strip()[-5:-1], genres.split("|")) for _, title, genres in csv.reader(file)]
    films = sorted((film for film in films if film[0].isdecimal()), key=lambda film: film[0])
    names = sorted({name for _, genres in films for name in genres})
    return np.array([[year, *(name in genres for name in names)] for year, genres in films], object).astype(
        float
    )


def test_years_filled_in_from_genres_are_not_biased():
    X = years_and_genres()
    years, hidden = X[:, 0].copy(), np.random.default_rng(0).random(len(X)) < 0.1
    X[hidden, 0] = np.nan
    assert abs((fk.impute(X)[:, 0] - years)[hidden].mean()) < 3


def tweets():
    table = np.loadtxt(
        real_data("movietweetings/ratings.dat"), str, delimiter=":", usecols=(0, 2, 4), max_rows=5000
    )
    return fk.Ratings.from_triples(table[:, 0], table[:, 1], table[:, 2].astype(float))


def jokes():
    X = np.loadtxt(real_data("jester/jester-data-1.csv.gz"), delimiter=",", max_rows=2000)[:, 1:]
    ratings = fk.Ratings.from_matrix(np.where(X == 99, np.nan, X))
    assert np.count_nonzero(ratings.matrix.data == 0) == np.count_nonzero(X == 0) > 0
    return ratings


def classmates():
    with open(real_data("zacharski/Movie_Ratings.csv"), encoding="utf-8", newline="") as file:
        (_, *people), *films = csv.reader(file)
    X = np.transpose([[float(cell or "nan") for cell in film[1:]] for film in films])
    with pytest.raises(ValueError, match="repeated: 'Chris'"):
        fk.Ratings.from_matrix(X, people)
    return fk.Ratings.from_matrix(X)


@pytest.mark.parametrize("load", [tweets, jokes, classmates])
@pytest.mark.parametrize("by", ["user", "item"])
def test_a_sample_agrees_with_the_oracle(load, by):
    ratings = load()
    X, entries = ratings.matrix, ratings.matrix.tocoo()
    users, items = np.array(entries.coords)[:, :: X.nnz // 20]
    table = fk.Predictor(by, k=10).fit(ratings).predict(ratings.users[users], ratings.items[items])
    estimates, _ = reference.predict(X, users, items, by=by, k=10, metric="pearson", shrinkage=50)
    np.testing.assert_allclose(table.rating, estimates, atol=1e-9)
    model, user = fk.Recommender(by, weights="similarity").fit(ratings), users[7]
    scores = reference.recommend(X, user, by=by, neutral=model.neutral_, metric="cosine", missing="zero")[1]
    np.testing.assert_allclose(model.recommend(ratings.users[user]).score, scores, atol=1e-9)


@pytest.mark.parametrize("name", recent_lists.SETS)
def test_lists_that_know_the_time_reach_their_targets(name):
    file, threshold, targets = recent_lists.SETS[name]
    for kind, (default, untimed, *_) in recent_lists.ndcg_by_split(real_data(file), threshold).items():
        assert default >= targets[kind] > untimed
