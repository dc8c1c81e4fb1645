"""`--scheduler` and `-o FOLDER/`: a command's job on a cluster, or in parts that outlast the command."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from .flags import JobOutput
from .messages import say
from .output import check_target, deliver, progress_bar

if TYPE_CHECKING:
    from ..cluster.batch import Batch, Score
    from ..cluster.workers import Workers
    from .jobs import Job


def check_job_output(output: JobOutput, inputs: list[str | None]) -> None:
    """Refuse, before any work is done, a place that cannot be written or a scheduler that does not answer."""
    if output.folder is None:
        check_target(output.path, inputs)
    else:
        from ..cluster.folder import check_folder

        check_folder(output.folder)
    if output.scheduler is not None:
        from ..cluster.workers import connect

        connect(output.scheduler).close()
        # Dask would log a traceback for each fault that the command reports in a line.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)


def run_job(job: "Job", output: JobOutput) -> None:
    """Run a job where the flags say, and send its rows where they say."""
    if output.folder is not None:
        _fill_folder(job, output)
        return
    with _workers(output.scheduler) as workers:
        if workers is not None:
            batch = _batch(job, job.score)
            job = replace(job, score=lambda _: batch.parts(workers, lambda count: None))
        deliver(job, output)


def _fill_folder(job: "Job", output: JobOutput) -> None:
    assert output.folder is not None
    finishing = replace(job, keys=job.keys[:0], newcomer=None, preview=None, why_absent=None)
    opening = None if job.newcomer is None else job.finish(job.newcomer)
    batch = replace(_batch(job, finishing.tables), opening=opening)
    folder = batch.folder(output.folder)
    if kept := folder.n_parts - len(folder.missing):
        say(f"Kept {kept:,} of {folder.n_parts:,} parts from an earlier run.")
    with (
        _workers(output.scheduler if folder.missing else None) as workers,
        progress_bar(output, total=len(job.keys), unit=f" {job.unit}s") as bar,
    ):
        batch.fill(folder, workers, bar.update)
    parts = f"{folder.n_parts:,} part{'s' * (folder.n_parts > 1)}"
    say(f"Finished {output.folder}{os.sep}: {folder.n_rows:,} rows in {parts}.")


def _batch(job: "Job", score: "Score") -> "Batch":
    from ..cluster.batch import Batch, lists_per_part
    from ..cluster.scoring import pairs_batch
    from ..scoring.predictor import Predictor
    from ..scoring.recommender import Recommender

    assert isinstance(job.score, partial)
    model = job.score.args[0]
    if job.unit == "pair":
        return pairs_batch(model, job.keys, score)
    if isinstance(model, Predictor):
        rows_per_key = len(model.ratings_.items)
    elif isinstance(model, Recommender):
        rows_per_key = min(job.score.args[-1]["n"], len(model.ratings_.items))
    else:
        rows_per_key = min(model.k, len(model.rows))
    return Batch(job.keys, score, lists_per_part(len(job.keys), rows_per_key))


@contextmanager
def _workers(scheduler: str | None) -> Iterator["Workers | None"]:
    if scheduler is None:
        yield None
        return
    from ..cluster.workers import ClusterError, connected

    try:
        with connected(scheduler) as workers:
            yield workers
    except ClusterError as error:
        raise OSError(errno.EIO, str(error)) from error  # A failure, and not bad input.
