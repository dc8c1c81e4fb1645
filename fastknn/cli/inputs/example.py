"""The built-in example: simulated ratings of twenty Pixar films."""

import numpy as np

from ...ratings.ratings import Ratings

USERS = 500
# Each film's public mean rating out of 10, by the simulated group that favours it.
_GROUPS = (
    {"Toy Story": 8.3, "Toy Story 2": 7.9, "Toy Story 3": 8.3, "A Bug's Life": 7.2},
    {"Cars": 7.2, "Cars 2": 6.3, "Cars 3": 6.8, "The Good Dinosaur": 8.3},
    {"Finding Nemo": 8.2, "Finding Dory": 7.8, "Monsters, Inc.": 8.1, "Monsters University": 7.3},
    {"The Incredibles": 8.0, "Incredibles 2": 8.1, "Brave": 7.2},
    {"Up": 8.3, "WALL-E": 8.4, "Coco": 8.4, "Inside Out": 8.4, "Ratatouille": 8.0},
)


def example_ratings(users: int = USERS) -> Ratings:
    """Return whole ratings of 1 to 10. Each user loves one group of films, and dislikes another."""
    rng = np.random.default_rng(0)
    films = [film for group in _GROUPS for film in group]
    means = np.array([mean for group in _GROUPS for mean in group.values()])
    group_of = np.repeat(np.arange(len(_GROUPS)), [len(group) for group in _GROUPS])
    preferences = rng.random((users, len(_GROUPS))).argsort(axis=1)
    loved, disliked = (group_of == preferences[:, [place]] for place in (0, 1))
    generosity = rng.normal(0, 0.5, (users, 1))
    noise = rng.normal(0, 0.7, loved.shape)
    values = np.clip(np.round(means - 0.3 + 1.8 * loved - 3.5 * disliked + generosity + noise), 1, 10)
    # People have seen more of what they like.
    rows, columns = np.nonzero(rng.random(loved.shape) < np.where(loved, 0.7, 0.4))
    return Ratings.from_codes(np.arange(users) + 1, films, rows, columns, values[rows, columns])
