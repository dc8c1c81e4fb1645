"""Recommendations and predictions on a cluster, returned as one table or written as a folder of parts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..scoring.compressed import spans
from ..scoring.labels import as_labels, is_single
from ..scoring.predictor import Predictor
from ..scoring.recommender import Recommender
from ..scoring.table import BYTES_PER_ROW, ROWS_PER_BLOCK, Table
from ..search.frames import frame_library
from ..search.memory import require_memory
from ..search.neighbors import Neighbors
from ..search.options import check_flag, thread_count
from ..search.threads import progress_bar
from .batch import Batch, Score, lists_per_part, mixed_columns, pairs_per_part
from .search import find_nearest, pays_to_pair
from .sources import CallerRows
from .workers import Workers, connected

_MOST_HELD_NEIGHBORS = 2**25


def recommend(
    model: Recommender,
    users: Any = None,
    *,
    n: int = 10,
    candidates: Any = None,
    exclude: Any = None,
    client: Any = None,
    out: str | PathLike | None = None,
    progress: bool = False,
) -> Table | Path:
    """Do as `model.recommend` on a Dask cluster, with the same result bit for bit.

    Parameters
    ----------
    model : Recommender
        Fitted. It is sent to each worker once.
    users, n, candidates, exclude
        As for `Recommender.recommend`.
    client : distributed.Client or str, optional
        A client, or a scheduler's address. By default the current client, or else a local cluster
        on loopback that lasts for this call.
    out : path, optional
        A folder on the caller's disk to fill with Parquet parts. The same call again computes only
        those that are missing. A folder that holds anything else is refused.
    progress : bool, default False
        Show a bar on standard error.

    Returns
    -------
    Table or Path
        The recommendations, or with `out` that folder.
    """
    ratings = _fitted(model, Recommender).ratings_
    labels = ratings.users if users is None else as_labels(users, "users", mixed=True)
    filters = {"candidates": candidates, "exclude": exclude}
    filters = {
        name: as_labels(items, name, mixed=True) for name, items in filters.items() if items is not None
    }
    model.recommend_blocks(labels, n=n, **filters)  # For its errors and warnings: nothing is computed yet.
    known = {name: ratings.item_lookup.find(items) for name, items in filters.items()}
    lists = {name: ratings.items[np.unique(places[places >= 0])] for name, places in known.items()} | {"n": n}
    length = min(n, len(lists.get("candidates", ratings.items)))
    batch = Batch(Table(user=labels), partial(_recommend, model, lists), lists_per_part(len(labels), length))
    if out is not None:
        return _write(batch, model, client, Path(out), progress)
    require_memory(
        len(labels) * length * BYTES_PER_ROW, "the table of recommendations", "pass a folder as out="
    )
    with connected(client, model.options.get("n_jobs")) as workers:
        everyone = users is None and model.by == "user" and len(labels) * model.k <= _MOST_HELD_NEIGHBORS
        if everyone and pays_to_pair(workers, len(labels), model.k):
            return _recommend_to_all(workers, model, lists, progress)
        return _gather(batch, workers, progress)


def predict(
    model: Predictor,
    pairs: Any,
    *,
    client: Any = None,
    out: str | PathLike | None = None,
    progress: bool = False,
) -> Table | Path:
    """Do as `model.predict` on a Dask cluster, with the same result bit for bit.

    Parameters
    ----------
    model : Predictor
        Fitted. It is sent to each worker once.
    pairs : frame, Table, dict, tuple or array-like of shape (pairs, 2)
        Columns "user" and "item", or just two columns in that order; or a tuple ``(users, items)``
        as `Predictor.predict` takes them; or a list or array with one (user, item) in each row.
    client, out, progress
        As for `recommend`.

    Returns
    -------
    Table or Path
        The estimates in the order of the pairs, or with `out` that folder.
    """
    _fitted(model, Predictor)
    given = _users_and_items(pairs)
    users, items = (
        as_labels(labels, name, mixed=True) for labels, name in zip(given, ("users", "items"), strict=True)
    )
    if len(users) != len(items) and not any(map(is_single, given)):
        model.predict_blocks(users, items)  # For its error.
    users, items = np.broadcast_arrays(users, items)
    batch = pairs_batch(model, Table(user=users, item=items), partial(_predict, model))
    if out is not None:
        return _write(batch, model, client, Path(out), progress)
    require_memory(len(users) * BYTES_PER_ROW, "the table of estimates", "pass a folder as out=")
    with connected(client, model.options.get("n_jobs")) as workers:
        return _gather(batch, workers, progress)


def pairs_batch(model: Predictor, keys: Table, score: Score) -> Batch:
    """Return a batch that keeps each compared row's pairs together, so that its distances are measured once."""
    ratings = model.ratings_
    users, items = ratings.user_lookup.find(keys.user), ratings.item_lookup.find(keys.item)
    return Batch(
        keys, score, pairs_per_part(len(ratings.rows.values)), users if model.by == "user" else items
    )


def _fitted(model: Any, kind: type) -> Any:
    if not isinstance(model, kind):
        raise TypeError(f"model must be a fitted {kind.__name__}, not {type(model).__name__}")
    if not hasattr(model, "ratings_"):
        raise ValueError(f"this {kind.__name__} is not fitted yet; call fit(ratings) first")
    return model


def _users_and_items(pairs: Any) -> tuple[Any, Any]:
    if isinstance(pairs, Table | Mapping) or frame_library(pairs):
        names = list(pairs if isinstance(pairs, Mapping) else pairs.columns)
        if {"user", "item"} <= set(names):
            return pairs["user"], pairs["item"]
        if len(names) == 2 and names[0] != "item" and names[1] != "user":
            return pairs[names[0]], pairs[names[1]]
        raise ValueError(f"pairs must have columns called 'user' and 'item', but has {names}; rename them")
    if isinstance(pairs, tuple) and len(pairs) == 2:
        return pairs
    rows = pairs if isinstance(pairs, np.ndarray) else np.array(pairs, object)
    if rows.shape != (0,) and (rows.ndim != 2 or rows.shape[1] != 2):
        raise ValueError(
            f"pairs must hold one (user, item) in each row, but has shape {rows.shape}; "
            "or pass a tuple (users, items)"
        )
    users, items = rows.reshape(-1, 2).T
    return users, items


def _recommend(model: Recommender, lists: dict[str, Any], keys: Table) -> Iterator[Table]:
    return model.recommend_blocks(keys.user, **lists)


def _predict(model: Predictor, keys: Table) -> list[Table]:
    return [model.predict(keys.user, keys.item)]


def _recommend_to_all(workers: Workers, model: Recommender, lists: dict[str, Any], progress: bool) -> Table:
    """Find all users' neighbours on the cluster, each pair once. Counting their votes is little work."""
    liking, users, options = model._liking, model.ratings_.users, model._index.options
    rows = CallerRows(workers, liking, "the ratings", thread_count(options.n_jobs))
    options = replace(options, progress=check_flag(progress, "progress"))
    nearest = find_nearest(workers, rows, rows, options, min(model.k, len(users)))
    catalog = model._allowed(lists.get("candidates"), lists.get("exclude"))

    def block(span: slice) -> Table:
        neighbors = Neighbors(*(field[span] for field in nearest))
        return model._table(users[span], liking.slice(span.start, span.stop), neighbors, lists["n"], catalog)

    return Table.concatenate(
        map(block, spans(len(users), model._people_per_block(lists["n"], ROWS_PER_BLOCK)))
    )


def _gather(batch: Batch, workers: Workers, progress: bool) -> Table:
    with progress_bar(len(batch.keys), check_flag(progress, "progress")) as advance:
        return Table.concatenate(batch.parts(workers, advance))


def _write(batch: Batch, model: Recommender | Predictor, client: Any, path: Path, progress: bool) -> Path:
    if find_spec("pyarrow") is None:
        raise ImportError("out= needs pyarrow: pip install 'fastknn[cluster]'")
    batch = replace(batch, score=partial(_with_text, batch.score, mixed_columns(batch.keys)))
    folder = batch.folder(path)
    if not folder.missing:
        folder.finish()
        return path
    with (
        connected(client, model.options.get("n_jobs")) as workers,
        progress_bar(len(batch.keys), check_flag(progress, "progress")) as advance,
    ):
        batch.fill(folder, workers, advance)
    return path


def _with_text(score: Score, names: list[str], keys: Table) -> Iterator[Table]:
    """Turn columns that mix integers and text into text, since a Parquet column has one type."""
    return (Table(table.columns | {name: table[name].astype(str) for name in names}) for table in score(keys))
