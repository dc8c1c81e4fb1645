"""Seeded synthetic inputs, and public rating sets found through FASTKNN_DATA."""

import gzip
import os
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .workload import FULL, Size, Unavailable

_USERS_AT_ONCE = 4096
_TASTES = 6


def normal(rows: int, columns: int, dtype: type, *, gaps: float = 0, seed: int = 0) -> np.ndarray:
    """Return standard normal values, a share `gaps` of them NaN."""
    rng = np.random.default_rng(seed)
    X: np.ndarray = rng.standard_normal((rows, columns)).astype(dtype)
    X[rng.random(X.shape) < gaps] = np.nan
    return X


def stars(rows: int, columns: int, *, gaps: float = 0, seed: int = 0) -> np.ndarray:
    """Return float32 whole stars from 1 to 5, a share `gaps` of them NaN."""
    return np.clip(np.round(3.5 + normal(rows, columns, np.float32, gaps=gaps, seed=seed)), 1, 5)


def embeddings(rows: int, columns: int, *, seed: int = 0) -> np.ndarray:
    """Return float32 unit rows whose variance falls as 1 / rank along hidden axes, roughly as in text embeddings."""
    axes = np.linalg.qr(np.random.default_rng(9).standard_normal((columns, columns)))[0]
    axes /= np.sqrt(np.arange(1, columns + 1))[:, None]
    X = np.random.default_rng(seed).standard_normal((rows, columns), np.float32) @ axes.astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def curved(rows: int, columns: int, *, gaps: float = 0, seed: int = 0) -> np.ndarray:
    """Return float64 columns that depend, far from linearly, on four hidden ones, a share `gaps` of them NaN."""
    angles = normal(rows, 4, np.float64, seed=seed + 1) @ normal(4, columns, np.float64, seed=seed + 2)
    return np.sin(angles) + 0.1 * normal(rows, columns, np.float64, gaps=gaps, seed=seed)


def low_rank(rows: int, columns: int, *, seed: int = 0) -> np.ndarray:
    """Return float64 rows near a space of four dimensions."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns)) + rng.normal(0, 0.02, (rows, columns))


def clusters(rows: int, columns: int, *, size_skew: float = 0, seed: int = 0) -> np.ndarray:
    """Return float64 rows in 200 clusters that each spread along eight axes. Their sizes are log-normal."""
    rng = np.random.default_rng(seed)
    centres = 3 * rng.normal(size=(200, columns))[rng.choice(200, rows, p=_long_tail(200, size_skew, rng))]
    spread = rng.normal(size=(rows, 8)) @ rng.normal(0, 0.35, (8, columns))
    return centres + spread + rng.normal(0, 0.05, (rows, columns))


def _falling_variance(rows: int, columns: int, *, seed: int) -> np.ndarray:
    return normal(rows, columns, np.float32, seed=seed) / np.sqrt(np.arange(1, columns + 1, dtype=np.float32))


STRUCTURES = {
    "noise": partial(normal, dtype=np.float32),
    "stars": stars,
    "factors": _falling_variance,
    "curved": curved,
    "low rank": low_rank,
    "clusters": clusters,
    "uneven clusters": partial(clusters, size_skew=2.5),
}
"""Each makes rows of any shape from a `seed`."""


def flights(size: Size) -> Any:
    """Return an even sample of the 336,776 flights as a pandas frame, with its text and its real gaps."""
    import pandas

    frame = pandas.read_parquet(real_file("flights/flights.parquet"))
    return frame.iloc[np.linspace(0, len(frame) - 1, size.of(len(frame))).astype(int)]


def flight_numbers(size: Size) -> np.ndarray:
    """Return the 21 numeric columns of 280,000 flights in standard units, with their real gaps."""
    table = flights(FULL).select_dtypes("number").sample(size.of(280_000), random_state=0).sort_index()
    return ((table - table.mean()) / table.std()).to_numpy()


def place_factors(size: Size) -> np.ndarray:
    """Return 64 ALS factors of each of Gowalla's places, at length 1."""
    from implicit.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(64, alpha=20, iterations=6, random_state=0)
    model.fit(sparse.csr_matrix(gowalla(size)), show_progress=False)
    return model.item_factors / np.linalg.norm(model.item_factors, axis=1, keepdims=True)


def title_trigrams(size: Size) -> sparse.csr_array:
    """Return the TF-IDF weights of the trigrams in 20,000 film titles."""
    import pandas
    from sklearn.feature_extraction.text import TfidfVectorizer

    tweeted = pandas.read_csv(real_file("movietweetings/movies.dat"), sep="::", engine="python", header=None)
    titles = [*pandas.read_csv(real_file("ml-latest-small/movies.csv")).title, *tweeted[1]]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    return sparse.csr_array(vectorizer.fit_transform(titles[: size.of(len(titles))]))


def movielens_1m(size: Size) -> sparse.csr_array:
    """Return ratings shaped like MovieLens 1M: 6,040 × 3,706, a million ratings, Σ count² near 8e8."""
    return ratings(size.of(6040), 3706, per_user=165.6, fewest=20, most=2314, item_skew=1.35)


def very_sparse(size: Size) -> sparse.csr_array:
    """Return 2M ratings of 200,000 × 100,000, where most pairs of users share nothing."""
    return ratings(size.of(200_000), size.of(100_000), per_user=10, fewest=1, most=1000, item_skew=1.5)


def movielens_25m(size: Size) -> sparse.csr_array:
    """Return 25M long-tailed ratings of 160,000 × 60,000."""
    shape = size.of(160_000), size.of(60_000, least=2000)
    return ratings(*shape, per_user=156.25, fewest=20, most=20_000, item_skew=2.3)


@lru_cache(maxsize=2)
def ratings(
    users: int,
    items: int,
    *,
    per_user: float,
    fewest: int = 1,
    most: int | None = None,
    user_skew: float = 1.14,
    item_skew: float = 1.35,
    seed: int = 0,
) -> sparse.csr_array:
    """Return float32 whole stars with biases and low-rank taste. The result is cached: leave it unchanged.

    Users' activity and items' popularity are log-normal, and each skew is the σ of that distribution.
    """
    rng = np.random.default_rng(seed)
    lengths = fewest + (per_user - fewest) * users * _long_tail(users, user_skew, rng)
    popularity = _long_tail(items, item_skew, rng)
    draws = _draws_for(np.minimum(lengths, most or items), popularity)
    item_traits = _traits(items, rng)
    # The first trait of each side is its bias, which the other side's constant 1 lets through.
    item_traits[:, [0, 1]] = item_traits[:, [1, 0]]
    parts = []
    for start in range(0, users, _USERS_AT_ONCE):
        chunk = draws[start : start + _USERS_AT_ONCE]
        rows, columns = _choose_items(chunk, popularity, min(fewest, items), rng)
        liking = np.einsum("ij,ij->i", _traits(len(chunk), rng)[rows], item_traits[columns])
        values = np.clip(np.round(3.6 + liking + rng.normal(0, 0.8, len(rows))), 1, 5).astype(np.float32)
        parts.append(sparse.csr_array((values, (rows, columns)), shape=(len(chunk), items)))
    return sparse.vstack(parts, format="csr")


def real(name: str, size: Size) -> sparse.csr_array | np.ndarray:
    """Return the first rows of "ml-latest-small" or "movietweetings" as CSR, or of "jester" with NaN."""
    if name == "jester":
        X = np.loadtxt(real_file("jester/jester-data-1.csv.gz"), delimiter=",", max_rows=size.of(24_983))
        return np.where(X == 99, np.nan, X)[:, 1:].copy()
    if name == "ml-latest-small":
        table = np.loadtxt(real_file(f"{name}/ratings.csv"), delimiter=",", skiprows=1, usecols=(0, 1, 2))
    else:
        table = np.loadtxt(real_file(f"{name}/ratings.dat"), delimiter=":", usecols=(0, 2, 4))
    rows, columns = (np.unique(labels, return_inverse=True)[1].astype(np.int32) for labels in table.T[:2])
    X = sparse.csr_array((table[:, 2], (rows, columns)))
    return X[: size.of(X.shape[0])]


def gowalla(size: Size) -> sparse.csr_array:
    """Return the first users of Gowalla's training part, with a 1 for each place at which they checked in."""
    with gzip.open(real_file("gowalla/train.txt.gz")) as file:
        visits = [np.array(line.split()[1:], np.int32) for line in islice(file, size.of(29_858))]
    users = np.repeat(np.arange(len(visits), dtype=np.int32), [len(each) for each in visits])
    places = np.unique(np.concatenate(visits), return_inverse=True)[1].astype(np.int32)
    return sparse.csr_array((np.ones(len(users), np.float32), (users, places)))


def real_file(name: str) -> Path:
    path = Path(os.environ.get("FASTKNN_DATA", ""), name)
    if "FASTKNN_DATA" not in os.environ or not path.exists():
        raise Unavailable(f"set FASTKNN_DATA to a folder that holds {name}")
    return path


def _long_tail(n: int, skew: float, rng: np.random.Generator) -> np.ndarray:
    """Return log-normal shares that add up to 1, at even quantiles so that no seed draws an outlier."""
    weights = np.exp(skew * ndtri((rng.permutation(n) + 0.5) / n))
    return weights / weights.sum()


def _draws_for(lengths: np.ndarray, popularity: np.ndarray) -> np.ndarray:
    """Return how many draws with replacement give each number of distinct items, on average."""
    draws = np.geomspace(0.5, 20 * len(popularity), 200)
    distinct = [-np.expm1(-count * popularity).sum() for count in draws]
    return np.maximum(np.round(np.interp(lengths, distinct, draws)), 1).astype(np.int64)


def _choose_items(
    draws: np.ndarray, popularity: np.ndarray, fewest: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    users, items = len(draws), len(popularity)
    cells = np.empty(0, np.int64)
    while draws.any():
        columns = rng.permutation(np.repeat(np.arange(items), rng.multinomial(draws.sum(), popularity)))
        cells = np.sort(np.concatenate([cells, np.repeat(np.arange(users), draws) * items + columns]))
        cells = cells[np.diff(cells, prepend=-1) > 0]
        draws = np.maximum(fewest - np.bincount(cells // items, minlength=users), 0)
    return (cells // items).astype(np.int32), (cells % items).astype(np.int32)


def _traits(n: int, rng: np.random.Generator) -> np.ndarray:
    traits = rng.normal(0, 0.45, (n, 2 + _TASTES)).astype(np.float32)
    traits[:, 1] = 1
    return traits
