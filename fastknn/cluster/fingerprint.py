"""A digest of all that a job's result depends on, and of nothing else."""

from dataclasses import fields, is_dataclass, replace
from functools import partial
from hashlib import sha256
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .. import __version__
from ..data.table import Table
from ..metrics import Options, check_options
from ..ratings.labels import Lookup
from ..ratings.ratings import Ratings
from ..scoring.base import Model
from ..scoring.lists import Lists
from ..scoring.similar import SimilarRows


def fingerprint(value: Any) -> str:
    """Return 32 hexadecimal digits that change with any data or setting in `value`, and with the release."""
    digest = sha256(__version__.encode())
    _feed(digest, value)
    return digest.hexdigest()[:32]


def _feed(digest: Any, value: Any) -> None:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        digest.update(f"{value!a};".encode())
    elif isinstance(value, np.ndarray):
        digest.update(f"{value.dtype}{value.shape}".encode())
        digest.update(
            ascii(value.tolist()).encode() if value.dtype == object else np.ascontiguousarray(value)
        )
    else:
        contents = _contents(value)
        digest.update(f"{type(value).__name__}[{len(contents)}]".encode())
        for each in contents:
            _feed(digest, each)


def _contents(value: Any) -> list:
    """Return what defines an object. A pickle would not do: it holds caches and thread counts too."""
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return sorted(value.items())
        case Options():
            return [repr(replace(value, n_jobs=None, progress=False, overlap_chosen=False))]
        case Model():
            settings = {name: each for name, each in vars(value).items() if not name.startswith("_")}
            return [settings | {"options": check_options(**value.options)}]
        case Lists():
            # After `updated`, the weights no longer follow from the ratings. Trends and ages do, given the times.
            history, weights = value.history, value.links and value.links.weights
            return [history.ratings, history.times, value.reading, weights, value.options, value.k]
        case SimilarRows():
            return [value.by, value.k, value.index.options, value.lookup, value.rows]
        case Ratings():
            return [value.users, value.items, value.rows]
        case Lookup():
            return [value.labels]
        case Table():
            return list(value.columns.items())
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case FunctionType():
            return [value.__module__, value.__qualname__]
        case _ if is_dataclass(value):
            return [getattr(value, field.name) for field in fields(value)]
    raise TypeError(f"a job cannot hold a {type(value).__name__}")
