"""Every metric, by name. All lists of metrics derive from this one, which loads none until it is used."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .definitions.base import Metric

# The class in `definitions/`, and the p that the name stands for. A repeated entry is another spelling.
_REGISTRY: dict[str, tuple[str, float | None]] = {
    "euclidean": ("minkowski.Minkowski", 2.0),
    "manhattan": ("minkowski.Minkowski", 1.0),
    "cityblock": ("minkowski.Minkowski", 1.0),
    "minkowski": ("minkowski.Minkowski", None),
    "chebyshev": ("minkowski.Minkowski", float("inf")),
    "pearson": ("pearson.Pearson", None),
    "correlation": ("pearson.Pearson", None),
    "cosine": ("cosine.Cosine", None),
    "sqeuclidean": ("sqeuclidean.SquaredEuclidean", None),
    "canberra": ("canberra.Canberra", None),
    "dot": ("dot.Dot", None),
    "hamming": ("hamming.Hamming", None),
    "jaccard": ("jaccard.Jaccard", None),
    "braycurtis": ("braycurtis.BrayCurtis", None),
    "spearman": ("pearson.Spearman", None),
    "gower": ("gower.Gower", None),
}
METRIC_SPELLINGS = tuple(_REGISTRY)
METRIC_NAMES = tuple({entry: name for name, entry in reversed(_REGISTRY.items())}.values())[::-1]
"""One name for each metric."""


@cache
def _load(home: str) -> "type[Metric]":
    module, name = home.rsplit(".", 1)
    return getattr(import_module(f".definitions.{module}", __package__), name)


def metric_named(name: str, p: float | None = None) -> "Metric":
    home, own_p = _REGISTRY[name]
    return _load(home).with_power(own_p or p)


def takes_p(name: str) -> bool:
    home, own_p = _REGISTRY[name]
    return own_p is None and _load(home).takes_p
