"""Cosine compares directions and Euclidean compares places: first for students, then for films.

Usage: python examples/cosine_or_euclidean.py [MOVIELENS_FOLDER]

The films need the `implicit` package, and a MovieLens folder with ratings.csv and movies.csv.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

import fastknn as fk

# A film's MovieLens id, and words that mark a title as one of its series.
SERIES = {
    4896: ("Harry Potter", "Fantastic Beasts"),
    89745: (
        "Avengers",
        "Iron Man",
        "Thor",
        "Captain America",
        "Guardians of the Galaxy",
        "Ant-Man",
        "Doctor Strange",
    ),
}


def film_factors(ratings):
    """Return a vector for each film, from alternating least squares."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # `implicit` runs threads of its own, and wants none from BLAS.
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(factors=50, regularization=0.1, iterations=15, random_state=0)
        als.fit(csr_matrix(ratings.matrix), show_progress=False)
    return als.item_factors


def compare_films(folder):
    """Print the 20 nearest films by each metric, and return how many belong to the same series."""
    users, films, values = np.loadtxt(folder / "ratings.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2)).T
    ratings = fk.Ratings.from_triples(users, films, values)
    with open(folder / "movies.csv", encoding="utf-8", newline="") as file:
        titles = {int(row["movieId"]): row["title"] for row in csv.DictReader(file)}
    factors = fk.Ratings.from_matrix(film_factors(ratings).T, items=ratings.items)
    counts = {}
    for film, words in SERIES.items():
        lists = {}
        for metric in "cosine", "euclidean":
            nearest = fk.similar_items(factors, film, k=20, metric=metric, shrinkage=0).neighbor
            lists[metric] = [titles[neighbor] for neighbor in nearest]
            counts[film, metric] = sum(title.startswith(words) for title in lists[metric])
        print(f"\nNearest to {titles[film]}", fk.Table(lists), sep="\n")
        print(
            f"Of the same series: {counts[film, 'cosine']} by cosine, {counts[film, 'euclidean']} by Euclidean"
        )
    return counts


first, others = [100, 100, 100], [[50, 50, 50], [70, 70, 70]]
cosines = fk.pairwise_similarities(first, others, metric="cosine")[0]
distances = fk.pairwise_distances(first, others)[0]
print("Two students against one with full marks")
print("  cosine similarities:", cosines)
print("  Euclidean distances:", distances.round(2))

if len(sys.argv) > 1:
    same_series = compare_films(Path(sys.argv[1]))
else:
    print("\nGive the path of a MovieLens folder to compare films as well.")
