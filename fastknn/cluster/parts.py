"""A job cut into numbered parts, which are the same wherever and however often it runs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from ..data.table import Table
from ..data.ties import inverted
from ..runtime import Advance, spans, tuning, unreported
from ..scoring.job import Job
from .fingerprint import fingerprint
from .folder import PartsFolder
from .workers import Workers, prepare_once


def part_spans(job: Job) -> list[slice]:
    """Cut the keys so that a fault loses little work, and yet pairs repay measuring their distances anew."""
    if job.shared_work:
        size = min(max(job.shared_work[1], tuning.FEWEST_PART_PAIRS), tuning.MOST_PART_PAIRS)
    else:
        size = max(math.ceil(len(job.keys) / tuning.PARTS_PER_JOB), tuning.FEWEST_PART_KEYS)
        size = min(size, tuning.MOST_PART_KEYS, tuning.ROWS_PER_BLOCK // max(job.rows_per_key, 1))
    return list(spans(len(job.keys), size))


def folder_for(job: Job, path: Path) -> PartsFolder:
    """Return the folder for a job's parts, or refuse one that is not its own."""
    return PartsFolder(path, fingerprint(job), len(part_spans(job)))


def fill(
    job: Job, folder: PartsFolder, workers: Workers | None, advance: Advance, if_empty: str | None = None
) -> None:
    """Write the parts that a folder lacks. With `if_empty`, a job without rows raises that and writes none."""
    every = part_spans(job)
    missing, waiting = [every[number] for number in folder.missing], {}
    advance(len(job.keys) - sum(span.stop - span.start for span in missing))
    for number, table in zip(folder.missing, scored_parts(job, workers, advance, missing), strict=True):
        if number == 0 and job.opening is not None:
            table = Table.concatenate([job.opening, table])
        waiting[number] = table
        while waiting and (len(table) or folder.n_rows or not if_empty):
            folder.write(*waiting.popitem())
    if if_empty and not folder.n_rows:
        raise ValueError(if_empty)
    folder.finish()


def scored_parts(
    job: Job, workers: Workers | None, advance: Advance = unreported, parts: list[slice] | None = None
) -> Iterator[Table]:
    """Yield some parts or all in order, from a cluster or from this process. `advance` counts keys."""
    parts = part_spans(job) if parts is None else parts
    here = (Table.concatenate(job.tables(job.keys[span])) for span in parts)
    for span, table in zip(
        parts, _from_workers(job, workers, parts) if workers and parts else here, strict=True
    ):
        advance(span.stop - span.start)
        yield table


def _from_workers(job: Job, workers: Workers, parts: list[slice]) -> Iterator[Table]:
    shared = (workers.keep(workers.place(replace(job, keys=job.keys[:0], opening=None))),)
    n_tasks = math.ceil(tuning.TASKS_PER_THREAD * workers.n_threads / len(parts))
    calls = (
        ((span.start, places), shared, job.keys[span][places])
        for span in parts
        for places in _shares(job, span, n_tasks)
    )
    results = workers.run(_score_on_worker, calls, in_order=True)
    for _, of_part in groupby(results, key=lambda result: result[0][0]):
        tags, tables = zip(*of_part, strict=True)
        table = Table.concatenate(tables)
        yield table[inverted(np.concatenate([places for _, places in tags]))] if job.shared_work else table


def _shares(job: Job, span: slice, n_tasks: int) -> list[np.ndarray]:
    """Deal the places in a part out to tasks, so that pairs which share their distances go to one."""
    n_keys = span.stop - span.start
    n_tasks = min(max(n_keys // tuning.FEWEST_TASK_KEYS, 1), n_tasks, 2**16)
    if job.shared_work is None or n_tasks == 1:
        return np.array_split(np.arange(n_keys), n_tasks)
    tasks = (job.keys[job.shared_work[0]][span] % n_tasks).astype(np.uint16)
    shares = np.split(np.argsort(tasks, kind="stable"), np.cumsum(np.bincount(tasks))[:-1])
    return [places for places in shares if len(places)]


def _score_on_worker(job: Job, keys: Table) -> Table:
    prepare_once(job, lambda: list(job.score(keys[: tuning.FEWEST_TASK_KEYS])))
    return Table.concatenate(job.tables(keys))
