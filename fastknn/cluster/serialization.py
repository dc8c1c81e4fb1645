"""What travels to a worker: pickled here, so that the scheduler passes it on without looking inside."""

import io
import pickle
from dataclasses import replace
from typing import Any

from .. import __version__
from ..metrics import Options
from ..runtime import tuning
from ..scoring.lists import Lists


class _WorkerPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A worker runs one task on each of its threads, so a task must start none of its own.
        if type(value) is Options:
            return object.__new__, (Options,), vars(replace(value, n_jobs=1, progress=False))
        # Lists by item read ratings of any type, and only the ages of their times. Sending can take as long as ranking.
        if type(value) is Lists and value.links is not None:
            history = replace(value.history, rows=value.history.narrow_rows(), times=None)
            parts = value.popularity, value.reading, value.links, value.is_learned, value.options, value.k
            return Lists, (history, *parts)
        return NotImplemented


def serialize(value: Any) -> tuple[str, list[bytes]]:
    """Pickle a value, with every index and model in it set to one thread and no progress bar."""
    file = io.BytesIO()
    _WorkerPickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    file.seek(0)
    return __version__, list(iter(lambda: file.read(tuning.MESSAGE_BYTES), b""))


def deserialize(release: str, *pieces: bytes) -> Any:
    if release != __version__:
        raise ValueError(
            f"a worker runs fastknn {__version__}, but the caller runs {release}; install one release on all"
        )
    return pickle.loads(b"".join(pieces))
