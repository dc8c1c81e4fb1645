"""Draw a `Job` at random, from one query of a small table to all rows of a large one."""

import math
from typing import Any

import numpy as np

from . import data
from .job import Job
from .workload import Size

# A job keeps within these, so that it takes a few seconds with all its rivals.
_MOST_TERMS, _MOST_VALUES, _MOST_RESULTS = 3e10, 4e7, 2e7
_MOST_SPARSE_PAIRS = 1e9


def draw(seed: int, number: int, size: Size) -> tuple[str, Job]:
    """Return one job of a seed, and its description."""
    rng = np.random.default_rng([seed, number])
    is_sparse, result = rng.random() < 0.2, rng.choice(["top-k", "radius", "matrix"], p=[0.6, 0.15, 0.25])
    n_queries, n_rows, n_columns, k = _shape(rng, result, is_sparse, size)
    make = _sparse_rows if is_sparse else _dense_rows
    words, metric, rows = make(rng, n_rows + (n_queries or 0), n_columns)
    Y = rows[:n_rows]
    if not is_sparse and rng.random() < 0.2:
        words, Y = f"{words}, F order", np.asfortranarray(Y)
    job = Job(rows[n_rows:] if n_queries else Y, Y, metric, k, built=rng.random() < 0.35)
    if result == "radius":
        job = job._replace(k=None, radius=_radius_for(job))
    goal = {"top-k": f"top-{k}", "radius": f"radius (about {k})", "matrix": "matrix"}[result]
    shape = f"{f'{n_queries:,}' if n_queries else 'all'} × {n_rows:,} × {n_columns:,}"
    return f"{metric} {goal}, {shape} {words}{', built' * job.built}", job._replace(
        k=k if result == "top-k" else None
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def _shape(rng: np.random.Generator, result: str, is_sparse: bool, size: Size) -> tuple[Any, int, int, int]:
    """Return the queries (None for the rows themselves), rows, columns and k."""
    share = rng.random()
    while True:
        n_rows = size.of(_log_uniform(rng, 100, 1e6), least=100)
        n_columns = _log_uniform(rng, 100, 5000) if is_sparse else _log_uniform(rng, 2, 5000)
        n_queries = 1 if share < 0.2 else n_rows if share > 0.75 else _log_uniform(rng, 2, n_rows)
        k, n_pairs = _log_uniform(rng, 1, min(200, n_rows / 2)), n_queries * n_rows
        n_values = n_rows * (60 if is_sparse else n_columns)
        is_quick = n_pairs <= _MOST_SPARSE_PAIRS if is_sparse else n_pairs * max(n_columns, 8) <= _MOST_TERMS
        n_results = n_pairs if result == "matrix" else 4 * n_queries * k
        if is_quick and n_values <= _MOST_VALUES and n_results <= _MOST_RESULTS:
            return None if share > 0.75 else n_queries, n_rows, n_columns, k


def _dense_rows(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[str, str, np.ndarray]:
    # Angles of a few columns mean little, and the rivals lose their digits there.
    metrics = ["euclidean", "euclidean", "manhattan", "dot", *["cosine", "pearson"] * (n_columns >= 16)]
    metric, structure = str(rng.choice(metrics)), str(rng.choice(list(data.STRUCTURES)))
    rows = data.STRUCTURES[structure](n_rows, n_columns, seed=int(rng.integers(2**31)))
    # No rival computes the other metrics with gaps.
    gaps = rng.choice([0, 0, 0.01, 0.1, 0.3]) if metric in ("euclidean", "cosine", "pearson") else 0
    dtype = str(rng.choice(["float32", "float32", "float64", "float64", *["uint8"] * (not gaps)]))
    if dtype == "uint8":
        rows = np.clip(rows * 40 / rows.std() + 128, 0, 255)
    rows = rows.astype(dtype)
    if gaps:
        rows[rng.random(rows.shape, np.float32) < gaps] = np.nan
    return f"{dtype} {structure}" + f", {gaps:.0%} gaps" * bool(gaps), metric, rows


def _sparse_rows(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[str, str, Any]:
    length, skew = _log_uniform(rng, 3, min(60, n_columns / 4)), rng.uniform(0.3, 2.5)
    rows = data.ratings(n_rows, n_columns, per_user=length, item_skew=skew, seed=int(rng.integers(2**31)))
    kind, dtype = rng.choice(["stars", "clicks", "word weights"]), str(rng.choice(["float32", "float64"]))
    rows = rows.astype(dtype)
    if kind == "clicks":
        rows.data[:] = 1
    elif kind == "word weights":
        rows.data[:] = np.log(1 + n_rows / np.bincount(rows.indices)[rows.indices])
    return f"sparse {dtype} {kind}, {length} a row", str(rng.choice(["cosine", "cosine", "dot"])), rows


def _radius_for(job: Job) -> float:
    """Return a radius that takes in about k rows for the queries with the nearest rows, and few that tie."""
    distances = job._replace(k=job.k + 1, built=False).searcher()(job.X[:50]).distances[:, -1]
    radius = float(np.quantile(distances, 0.25, method="lower"))
    if job.is_sparse:  # Short of the rows that share nothing.
        radius = min(radius, (job.metric == "cosine") - 0.05)
    return max(radius - 1e-3 * abs(radius), 1e-3 if job.metric != "dot" else -math.inf)
