"""Measure between two cities, then tell Canadian from US cities by their neighbours.

Usage: python examples/two_cities.py [CITIES_CSV]

The file has a header line and the columns longitude, latitude and country. Comparing needs scikit-learn.
"""

import sys

import numpy as np

import fastknn as fk


def classify(path, k=3):
    """Guess the country of every fifth city from the others. Return the truth, our guesses and scikit-learn's."""
    from sklearn.neighbors import KNeighborsClassifier

    table = np.loadtxt(path, str, delimiter=",", skiprows=1, encoding="utf-8")
    places, countries = table[:, :2].astype(float), table[:, 2]
    test = np.arange(len(table)) % 5 == 0
    votes = countries[~test][fk.kneighbors(places[test], places[~test], k=k).indices]
    names = np.unique(countries)
    guesses = names[(votes[:, :, None] == names).sum(axis=1).argmax(axis=1)]
    theirs = KNeighborsClassifier(k).fit(places[~test], countries[~test]).predict(places[test])
    return countries[test], guesses, theirs


matrix = fk.pairwise_distances([[-66.9843, 44.8607], [-80.2632, 43.1408]])
print("Distances between two cities, in degrees:", matrix, sep="\n")

if len(sys.argv) > 1:
    truth, guesses, theirs = classify(sys.argv[1])
    print(f"\nRight about {(guesses == truth).sum()} of {len(truth)} cities;", end=" ")
    print(f"the same answer as scikit-learn for {(guesses == theirs).sum()}.")
else:
    print("\nGive the path of a CSV file of cities to classify them as well.")
