"""Defaults give good answers on public ratings, and agree there with the oracle."""

import csv

import numpy as np
import pytest

import fastknn as fk
from fastknn import reference

from .samples import real_data

HARRY_POTTER_SEQUELS = {5816, 8368, 40815, 54001, 69844, 81834, 88125}


@pytest.fixture(scope="module")
def movielens():
    path = real_data("ml-latest-small/ratings.csv")
    return fk.Ratings.from_triples(*np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2)).T)


def test_similar_films_are_of_the_same_series(movielens):
    assert len(HARRY_POTTER_SEQUELS & set(fk.similar_items(movielens, 4896).neighbor)) >= 4
    iron_man = 59315
    assert iron_man in fk.similar_items(movielens, 89745).neighbor


def test_defaults_beat_the_baselines(movielens):
    predictor, biases, recommender, popularity = fk.evaluate(
        movielens, {"p": fk.Predictor(), "r": fk.Recommender()}
    )
    assert predictor["rmse"] <= 0.855
    assert biases["low"] > 0
    assert recommender["ndcg"] >= 0.26
    assert popularity["high"] < 0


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
    model, user = fk.Recommender(by).fit(ratings), users[7]
    scores = reference.recommend(X, user, by=by, neutral=model.neutral_, metric="cosine", missing="zero")[1]
    np.testing.assert_allclose(model.recommend(ratings.users[user]).score, scores, atol=1e-9)
