"""Predict one missing rating, John's for Cars 2, from the users nearest to him."""

import numpy as np

import fastknn as fk

# Each film's public mean rating, and John's rating.
FILMS = {
    "A Bug's Life": (7.2, 9), "Brave": (7.2, 8), "Cars": (7.2, 5), "Cars 2": (6.3, np.nan), "Cars 3": (6.8, 5),
    "Coco": (8.4, 8), "Finding Dory": (7.8, 7), "Finding Nemo": (8.2, 8), "Incredibles 2": (8.1, 9),
    "Inside Out": (8.4, 10), "Monsters University": (7.3, 7), "Monsters, Inc.": (8.1, 8),
    "Ratatouille": (8.0, 9), "The Good Dinosaur": (8.3, 8), "The Incredibles": (8.0, 7), "Toy Story": (8.3, 8),
    "Toy Story 2": (7.9, 9), "Toy Story 3": (8.3, 7), "Up": (8.3, 7), "WALL-E": (8.4, 9),
}  # fmt: skip
MEANS, JOHN = np.transpose(list(FILMS.values()))
FIVE_USERS = [
    [6.9, 7.8, 8.4, 6.9, 6.6, 9.2, 5.3, 9.7, 9.5, 8.0, 8.0, 6.6, 8.2, 9.4, 8.1, 9.1, 9.4, 8.2, 8.0, 9.0],
    [8.5, 7.5, 7.8, 6.0, 5.4, 8.8, 7.6, 9.1, 8.1, 9.7, 5.0, 7.7, 8.5, 6.9, 7.8, 8.9, 6.0, 9.6, 8.5, 8.3],
    [7.5, 7.8, 7.5, 6.3, 6.7, 7.0, 8.8, 5.8, 7.2, 9.4, 8.6, 6.6, 7.1, 6.1, 7.1, 7.0, 8.6, 7.7, 8.4, 9.6],
    [8.1, 8.6, 6.1, 6.7, 6.4, 9.6, 9.0, 8.9, 7.2, 7.5, 6.3, 8.4, 7.7, 8.1, 7.6, 5.5, 7.1, 9.3, 7.6, 7.9],
    [7.1, 9.2, 7.3, 6.7, 6.2, 9.4, 9.5, 8.0, 9.3, 7.5, 6.8, 9.5, 8.4, 7.3, 9.2, 7.8, 7.5, 7.6, 9.6, 8.8],
]


def fit(users, k, weights="uniform"):
    """Return a plain mean over the k nearest of `users`, with John as one more user."""
    names = [*(f"user {number}" for number in range(len(users))), "John"]
    ratings = fk.Ratings.from_matrix([*users, JOHN], names, list(FILMS))
    return fk.Predictor("user", k, "euclidean", rescale=False, center="global", weights=weights).fit(ratings)


distances = fk.pairwise_distances(JOHN, FIVE_USERS, rescale=False)[0]
from_two = fit(FIVE_USERS, k=2).predict("John", "Cars 2").rating[0]
print("John's distances from five users:", distances.round(6))
print(f"Cars 2, from the 2 nearest: {from_two:.2f}")

simulated = np.random.default_rng(0).normal(MEANS, 1, (500, len(FILMS))).round(1).clip(max=10)
mean = fit(simulated, k=10).predict("John", "Cars 2").rating[0]
by_nearness = fit(simulated, k=10, weights="distance")
weighted = by_nearness.predict("John", "Cars 2").rating[0]
print("\nThe 10 nearest of 500 simulated users:", by_nearness.explain("John", "Cars 2"), sep="\n")
print(f"Cars 2, as their mean: {mean:.2f}; weighted by nearness: {weighted:.2f}")
