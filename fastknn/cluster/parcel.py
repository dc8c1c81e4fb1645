"""What travels to a worker: pickled here, so that the scheduler passes it on without looking inside."""

import io
import pickle
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from .. import __version__
from ..search.options import Options

MOST_BYTES = 8 * 2**20
"""Longer messages hold up the scheduler, and Dask warns of them."""


class Parcel(NamedTuple):
    release: str
    pieces: list[bytes]


class _WorkerPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A worker runs one task on each of its threads, so a task must start none of its own.
        if type(value) is Options:
            return Options, astuple(replace(value, n_jobs=1, progress=False))
        return NotImplemented


def wrap(value: Any) -> Parcel:
    """Pickle a value, with every index and model in it set to one thread and no progress bar."""
    file = io.BytesIO()
    _WorkerPickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    file.seek(0)
    return Parcel(__version__, list(iter(lambda: file.read(MOST_BYTES), b"")))


def unwrap(release: str, *pieces: bytes) -> Any:
    if release != __version__:
        raise ValueError(
            f"a worker runs fastknn {__version__}, but the caller runs {release}; install one release on all"
        )
    return pickle.loads(b"".join(pieces))
