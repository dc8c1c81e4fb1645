"""`--scheduler` and `-o FOLDER/`: a command's job on a cluster, or in parts that outlast the command."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..flags import JobOutput
from ..messages import say
from .delivery import Report, deliver, note_absent
from .places import check_apart, check_target

if TYPE_CHECKING:
    from ...cluster.workers import Workers
    from ...ratings.ratings import Ratings
    from ...scoring.recommender import Recommender


def check_job_output(output: JobOutput, inputs: list[str | None]) -> None:
    """Refuse, before any work is done, a place that cannot be written or a scheduler that does not answer."""
    if output.folder is None:
        check_target(output.path, inputs)
    else:
        from ...cluster.folder import check_folder

        check_folder(output.folder)
        check_apart(output.folder, inputs)
    check_scheduler(output.scheduler)


def check_scheduler(address: str | None) -> None:
    if address is not None:
        from ...cluster.workers import connect

        connect(address).close()
        # Dask would log a traceback for each fault that the command reports in a line.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)


def fitted(model: "Recommender", ratings: "Ratings", scheduler: str | None) -> "Recommender":
    """Fit a model where the flags say. The ratings lose their log."""
    from ...scoring.links import Fitter

    with _workers(scheduler if model.by == "item" else None) as workers:
        fitter = Fitter()
        if workers is not None:
            from ...cluster.scoring import ClusterFitter

            fitter = ClusterFitter(workers, model.options.get("progress", False))
        return model.fit_with(ratings, fitter, drops_log=True)


def run_job(report: Report, output: JobOutput) -> None:
    """Run a job where the flags say, and send its rows where they say."""
    if output.folder is not None:
        _fill_folder(report, output, output.folder)
    elif output.scheduler is None:
        deliver(report, report.job.tables(), output)
    else:
        from ...cluster.parts import scored_parts

        with _workers(output.scheduler) as workers:
            deliver(report, scored_parts(report.job, workers), output)


def _fill_folder(report: Report, output: JobOutput, path: Path) -> None:
    from ...cluster.parts import fill, folder_for
    from ...runtime import progress_bar

    job = report.job
    folder = folder_for(job, path)
    if kept := folder.n_parts - len(folder.missing):
        say(f"Kept {kept:,} of {folder.n_parts:,} parts from an earlier run.")
    with (
        _workers(output.scheduler if folder.missing else None) as workers,
        progress_bar(len(job.keys), output.shows_progress, "Results") as advance,
    ):
        fill(job, folder, workers, advance, if_empty=report.nothing_to_list)
    if report.unit != "pair":
        note_absent(report, folder.distinct(report.unit))
    parts = f"{folder.n_parts:,} part{'s' * (folder.n_parts > 1)}"
    say(f"Finished {output.folder}{os.sep}: {folder.n_rows:,} rows in {parts}.")


@contextmanager
def _workers(scheduler: str | None) -> Iterator["Workers | None"]:
    if scheduler is None:
        yield None
        return
    from ...cluster.workers import ClusterError, connected

    try:
        with connected(scheduler) as workers:
            yield workers
    except ClusterError as error:
        raise OSError(errno.EIO, str(error)) from error  # A failure, and not bad input.
