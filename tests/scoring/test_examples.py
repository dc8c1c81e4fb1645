"""The figures that the scripts under examples/ print."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from .samples import real_data


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        script = str(Path(__file__).parents[2] / "examples" / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        return runpy.run_path(script, run_name="__main__")

    return run


def test_john_and_cars_2(run):
    found = run("john_and_cars_2")
    assert found["distances"] == pytest.approx([6.373382, 6.091798, 6.311101, 6.374167, 6.615134], abs=1e-6)
    assert found["from_two"] == pytest.approx(6.15)
    distances = np.sqrt(np.nansum((found["simulated"] - found["JOHN"]) ** 2, axis=1))
    nearest = np.argsort(distances)[:10]
    ratings = found["simulated"][nearest, 3]
    assert found["mean"] == pytest.approx(ratings.mean())
    assert found["weighted"] == pytest.approx(np.average(ratings, weights=1 / distances[nearest]))


def test_who_rates_like_me(run):
    found = run("who_rates_like_me")
    assert found["by_p"][1].tolist() == [9, 6]
    assert found["by_p"][2] == pytest.approx(np.sqrt([53, 18]))
    assert found["by_p"][np.inf].tolist() == [7, 3]
    assert (found["plain"].tolist(), found["rescaled"].tolist()) == ([2, 5], [10, 5])
    assert found["r"] == 1
    assert found["recommended"].item.tolist() == ["Coco", "Ratatouille"]


def test_cosine_or_euclidean_for_students(run):
    found = run("cosine_or_euclidean")
    assert found["cosines"].tolist() == [1, 1]
    assert found["distances"] == pytest.approx([86.60, 51.96], abs=0.005)


def test_cosine_or_euclidean_for_films(run):
    pytest.importorskip("implicit")
    counts = run("cosine_or_euclidean", real_data("ml-latest-small"))["same_series"]
    # ALS rounds differently from one machine to the next, so the exact counts may too.
    assert len(counts) == 4
    assert min(counts.values()) >= 4


def test_six_critics(run):
    found = run("six_critics")
    np.testing.assert_allclose(found["squared"], [[49, 2, 13, 10, 40, 5], [27, 21, 21, 5, 14, 6]])
    assert found["filled"].item.tolist() == [1, 2, 3, 5, 1, 4, 5]
    assert found["filled"].rating == pytest.approx([7, 6, 6.5, 7.5, 6, 4.5, 8])


def test_two_cities(run):
    matrix = run("two_cities")["matrix"]
    assert matrix[0, 1] == matrix[1, 0] == pytest.approx(13.389818565611703, rel=1e-15)
    assert matrix[0, 0] == matrix[1, 1] == 0


def test_cities_are_classified_as_scikit_learn_does(run):
    found = run("two_cities", real_data("cities/canada_usa_cities.csv"))
    np.testing.assert_array_equal(found["guesses"], found["theirs"])
    assert np.mean(found["guesses"] == found["truth"]) > 0.7
