"""How well lists foresee what people do next, beside the targets: python -m benchmarks.recent_lists [LOG]..."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import fastknn as fk

from .data import real_file

# Each set's file, its lowest relevant rating, and the nDCG@10 to reach on each kind of split.
SETS = {
    "ml-latest-small": ("ml-latest-small/ratings.csv", 4, {"cuts in time": 0.185, "latest fifth": 0.140}),
    "MovieTweetings": ("movietweetings/ratings.dat", 7.5, {"cuts in time": 0.150, "latest fifth": 0.098}),
}
COLUMNS = ("default", "recency=False", "popularity", "recent popularity")


def splits(users: np.ndarray, times: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the kind of each split, and masks of its training and its test part."""
    cuts = np.quantile(times, [0.6, 0.7, 0.8, 0.9, 1])
    for now, end in pairwise(cuts):
        is_known = np.isin(users, users[times <= now])
        yield "cuts in time", times <= now, is_known & (times > now) & (times <= end)
    # Equal times fall in a random order.
    order, counts = (
        np.lexsort((np.random.default_rng(0).random(len(times)), times, users)),
        np.bincount(users),
    )
    ranks = np.empty(len(times))
    ranks[order] = np.arange(1, len(times) + 1) - (np.cumsum(counts) - counts)[users[order]]
    is_late = (ranks / counts[users] > 0.8) & (counts[users] > 1)
    yield "latest fifth", ~is_late, is_late


def ndcg_by_split(path: Path, threshold: float | None) -> dict[str, np.ndarray]:
    """Return the nDCG@10 of the `COLUMNS` on each kind of split, over all its lists."""
    log = fk.read_ratings(path)
    cells, times = log.matrix.tocoo(), log.times.astype(np.int64)

    def part(mask: np.ndarray) -> fk.Ratings:
        return fk.Ratings.from_triples(cells.row[mask], cells.col[mask], cells.data[mask], time=times[mask])

    models = dict(zip(COLUMNS, (fk.Recommender(), fk.Recommender(recency=False)), strict=False))
    totals: dict[str, np.ndarray] = {}
    for kind, train, test in splits(cells.row, times):
        result = fk.evaluate(part(train), models, test=part(test), threshold=threshold)[1:]
        totals[kind] = totals.get(kind, 0) + np.array([result.ndcg * result.n_users, result.n_users])
    return {kind: gains / counts for kind, (gains, counts) in totals.items()}


def main(paths: list[str]) -> None:
    sets = {name: (real_file(file), threshold, targets) for name, (file, threshold, targets) in SETS.items()}
    print("| Data | Split |", " | ".join(COLUMNS), "| Target |")
    for name, (path, threshold, targets) in (sets | {path: (Path(path), None, {}) for path in paths}).items():
        for kind, figures in ndcg_by_split(path, threshold).items():
            print(
                f"| {name} | {kind} |", *(f"{figure:.3f} |" for figure in figures), targets.get(kind, ""), "|"
            )


if __name__ == "__main__":
    main(sys.argv[1:])
