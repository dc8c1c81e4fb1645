"""Recommendations and predictions on a cluster, returned as one table or written as a folder of parts."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Compressed, summarize_rows
from ..data.table import Table
from ..metrics import Options
from ..ratings.pairs import as_pairs
from ..requirements import require
from ..runtime import check_flag, progress_bar, thread_count, tuning
from ..scoring.job import Job
from ..scoring.links import Fitter
from ..scoring.predictor import Predictor
from ..scoring.recommender import Recommender
from ..scoring.regression import Regressions
from ..search import Index, Neighbors, Operand, Share, SharedSelfJoin
from .parts import fill, folder_for, scored_parts
from .search import find_nearest, pays_to_pair
from .sources import CallerRows
from .workers import Workers, connected, prepare_once


class ClusterFitter(Fitter):
    """Has a cluster find the items' neighbours and solve their regressions."""

    def __init__(self, workers: Workers, progress: bool = False) -> None:
        self.workers, self.progress = workers, progress
        self._placed: tuple[Compressed, Any] | None = None

    def nearest(self, index: Index, rows: Compressed, k: int) -> Neighbors:
        workers, search = self.workers, SharedSelfJoin(rows, index.options, k)
        may_pair = pays_to_pair(workers, len(rows), k)
        if search.needs_tiles and may_pair:
            return _all_neighbors(workers, self.progress, rows, index.options, k)
        self._placed = rows, workers.keep(workers.place(search.rows))
        shared = self._placed[1:]
        calls = (
            ((share.tile, part), shared, share) for share, part in search.shares(workers.n_threads, may_pair)
        )
        with progress_bar(1, self.progress, "Search") as advance:
            for (tile, part), found in workers.run(_search_share, calls):
                search.nearest.add(tile, found)
                advance(part)
        return search.nearest.result()

    def solve(self, regressions: Regressions, options: Options) -> np.ndarray:
        workers, weights = self.workers, np.zeros(regressions.members.shape, np.float32)
        rows, placed = self._placed or (None, None)
        if rows is not regressions.items:
            placed = workers.keep(
                workers.place(Operand(regressions.items, summarize_rows(regressions.items, "the ratings", 1)))
            )
        shared = placed, workers.keep(workers.place(regressions.without_ratings()))
        batches = regressions.batches(np.arange(len(weights)), workers.n_threads, workers.scratch_bytes)
        with progress_bar(2, self.progress, "Weights") as advance:
            runs, head = regressions.head_spans(workers.n_threads), []
            for _, rows_of_run in workers.run(
                _sum_head, ((None, shared, run) for run in runs), in_order=True
            ):
                head.append(rows_of_run)
                advance(1 / len(runs))
            with_head = *shared, workers.keep(workers.place(np.concatenate(head)))
            for batch, solved in workers.run(_solve_batch, ((each, with_head, each) for each in batches)):
                weights[batch] = solved
                advance(1 / len(batches))
        return weights


def _search_share(rows: Operand, share: Share) -> Any:
    prepare_once(rows, partial(share.pack, rows))
    return share.answer(rows)


def _sum_head(rows: Operand, regressions: Regressions, run: slice) -> np.ndarray:
    return _prepared(regressions, rows).head(run)


def _solve_batch(rows: Operand, regressions: Regressions, head: np.ndarray, batch: np.ndarray) -> np.ndarray:
    # Dask may hand over a read-only array, for which the kernel would be compiled again.
    return _prepared(regressions, rows).solve(batch, head=np.require(head, requirements=["W", "A"]))


def _prepared(regressions: Regressions, rows: Operand) -> Regressions:
    rows.forms.clear()  # The search is over.
    regressions.items = rows.matrix.compressed()
    prepare_once(regressions, partial(regressions.prepare, 1))
    return regressions


def fit(model: Recommender, ratings: Any, *, client: Any = None, progress: bool = False) -> Recommender:
    """Do as `model.fit` on a Dask cluster, with the same result bit for bit.

    Parameters
    ----------
    model : Recommender
    ratings : Ratings, long frame, or anything that `Ratings.from_matrix` takes
        They must fit in the memory of the caller, and of each worker.
    client, progress
        As for `recommend`.

    Returns
    -------
    Recommender
        The model, fitted.
    """
    if not isinstance(model, Recommender):
        raise TypeError(
            f"model must be a Recommender, not {type(model).__name__}; a Predictor's own fit is quick, as it "
            "searches only when asked"
        )
    with connected(client, model.options.get("n_jobs")) as workers:
        return model.fit_with(ratings, ClusterFitter(workers, check_flag(progress, "progress")))


def recommend(
    model: Recommender,
    users: Any = None,
    *,
    n: int = 10,
    candidates: Any = None,
    exclude: Any = None,
    include_seen: bool = False,
    because: bool = False,
    client: Any = None,
    out: str | PathLike | None = None,
    progress: bool = False,
) -> Table | Path:
    """Do as `model.recommend` on a Dask cluster, with the same result bit for bit.

    Parameters
    ----------
    model : Recommender
        Fitted. It is sent to each worker once.
    users, n, candidates, exclude, include_seen, because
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
    job = (
        _checked(model, Recommender)
        .recommend_blocks(
            users, n=n, candidates=candidates, exclude=exclude, include_seen=include_seen, because=because
        )
        .job
    )
    everyone = (
        users is None and model.by == "user" and len(job.keys) * model.k <= tuning.CALLER_NEIGHBORS_AT_ONCE
    )
    return _run(job, model, "recommendations", client, out, progress, everyone)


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
        Columns named like "user" and "item", or just two in that order; or a tuple ``(users, items)``
        as `Predictor.predict` takes them; or a list or array with one (user, item) in each row.
    client, out, progress
        As for `recommend`.

    Returns
    -------
    Table or Path
        The estimates in the order of the pairs, or with `out` that folder.
    """
    asked = as_pairs(pairs, "pairs")
    blocks = _checked(model, Predictor).predict_blocks(
        asked["user"], asked["item"], block_rows=tuning.ROWS_PER_LARGE_BLOCK
    )
    return _run(blocks.job, model, "estimates", client, out, progress)


def _checked(model: Any, kind: type) -> Any:
    if not isinstance(model, kind):
        raise TypeError(f"model must be a fitted {kind.__name__}, not {type(model).__name__}")
    return model


def _all_neighbors(
    workers: Workers, progress: bool, likings: Compressed, options: Options, k: int
) -> Neighbors:
    rows = CallerRows(workers, likings, "the ratings", thread_count(options.n_jobs))
    return find_nearest(workers, rows, rows, replace(options, progress=progress), k)


def _run(
    job: Job, model: Any, rows: str, client: Any, out: Any, progress: bool, everyone: bool = False
) -> Table | Path:
    """Return a job's table, or fill a folder. `everyone` says that it needs the neighbours of all users."""
    cluster, progress = connected(client, model.options.get("n_jobs")), check_flag(progress, "progress")
    if out is not None:
        return _write(job, cluster, Path(out).expanduser(), progress)
    job.require_memory(f"the table of {rows}", "pass a folder as out=")
    with cluster as workers:
        if everyone and pays_to_pair(workers, len(job.keys), model.k):
            # The cluster measures each pair once. Counting the neighbours' votes is little work.
            return Table.concatenate(job.score(job.keys, find_all=partial(_all_neighbors, workers, progress)))
        with progress_bar(len(job.keys), progress) as advance:
            return Table.concatenate(scored_parts(job, workers, advance))


def _write(job: Job, cluster: AbstractContextManager[Workers], path: Path, progress: bool) -> Path:
    require("pyarrow", extra="cluster")
    job = job.with_mixed_labels_as_text()
    folder = folder_for(job, path)
    if not folder.missing:
        folder.finish()
        return path
    with cluster as workers, progress_bar(len(job.keys), progress) as advance:
        fill(job, folder, workers, advance)
    return path
