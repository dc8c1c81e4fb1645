"""Fill in two new users' gaps from the two critics nearest to each."""

import numpy as np

import fastknn as fk

N = np.nan
FILMS = range(1, 7)
CRITICS = [
    [3, 7, 4, 9, 9, 7],
    [7, 5, 5, 3, 8, 8],
    [7, 5, 5, 0, 8, 4],
    [5, 6, 8, 5, 9, 8],
    [5, 8, 8, 8, 10, 9],
    [7, 7, 8, 4, 7, 8],
]
NEW_USERS = [[N, N, N, 2, N, 7], [N, 6, 9, N, N, 6]]

squared = fk.pairwise_distances(NEW_USERS, CRITICS, rescale=False) ** 2
print("Squared distances from each new user to each critic:", squared.round(), sep="\n")

model = fk.Predictor(by="user", k=2, metric="euclidean", rescale=False, center="global", weights="uniform")
model.fit(fk.Ratings.from_matrix(CRITICS, items=FILMS))
filled = model.predict_for(fk.Ratings.from_matrix(NEW_USERS, users=[1, 2], items=FILMS))
print("\nThe mean of the 2 nearest:", filled, sep="\n")
