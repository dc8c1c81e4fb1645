"""The originals' names for metrics, and the `nan_*` names that they lack, as options of the search."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..metrics import METRIC_NAMES, check_options, takes_p
from .routing import HandOver

MASKED = {f"nan_{name}": name for name in METRIC_NAMES}
_MASKED_PARAMETERS = ("w", "rescale", "min_overlap", "shrinkage", "prior")
# The metrics that mean the same in fastknn, each with its other spellings in SciPy and scikit-learn.
_SHARED = {
    "euclidean": ("e", "eu", "euclid", "l2"),
    "sqeuclidean": ("sqe", "sqeuclid"),
    "manhattan": ("c", "cb", "cblock", "cityblock", "l1"),
    "minkowski": ("m", "mi", "pnorm", "p"),
    "chebyshev": ("ch", "cheb", "cheby", "chebychev", "infinity"),
    "cosine": ("cos",),
    "correlation": ("co",),
    "canberra": (),
    "braycurtis": (),
    "hamming": ("h", "ha", "hamm"),
    "jaccard": ("j", "ja", "jacc"),
}
_SPELLINGS = {spelling: name for name, others in _SHARED.items() for spelling in (name, *others)}
_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
# Beyond these powers the originals overflow, or warn, where the kernels do not.
_LEAST_POWER, _GREATEST_POWER = 1, 10


class PeerMetric(NamedTuple):
    """A metric as the caller of a drop-in asked for it, under fastknn's name."""

    name: str
    parameters: Mapping[str, Any]
    masked: bool
    """Whether NaN and absent entries are missing values."""

    def options(self) -> dict[str, Any]:
        """Return checked keyword arguments for the search."""
        if not self.masked:
            return {"metric": self.name, "missing": "zero", **self.parameters}
        allowed = ["p"] * takes_p(self.name) + list(_MASKED_PARAMETERS)
        if unknown := [key for key in self.parameters if key not in allowed]:
            raise TypeError(
                f"metric='nan_{self.name}' has no parameter {unknown[0]!r}; it takes {', '.join(allowed)}"
            )
        # A stated min_overlap also turns off the warning of thin overlap, which no original gives.
        options = {"metric": self.name, "missing": "skip", "min_overlap": 1, **self.parameters}
        check_options(**options)
        return options


def is_masked(name: Any) -> bool:
    return isinstance(name, str) and name in MASKED


def sklearn_lacks(name: Any, parameters: Any = None, is_sparse: bool = False) -> bool:
    """Tell whether only fastknn has this metric. scikit-learn has "nan_euclidean", for dense input alone."""
    return is_masked(name) and (
        name != "nan_euclidean" or is_sparse or any(key in _MASKED_PARAMETERS for key in parameters or ())
    )


def translate(name: Any, parameters: Mapping[str, Any]) -> PeerMetric:
    """Return what the kernels should compute, or hand over a metric or a parameter that is not known."""
    known = {key: value for key, value in parameters.items() if key != "w" or value is not None}
    if is_masked(name):
        return PeerMetric(MASKED[name], known, masked=True)
    if not (isinstance(name, str) and name in _SPELLINGS):
        raise HandOver("fastknn lacks this metric")
    name = _SPELLINGS[name]
    if known.keys() - ({"p", "w"} if name == "minkowski" else {"w"}):
        raise HandOver("fastknn lacks a parameter of this metric")
    if "w" in known:
        known["w"] = np.asarray(known["w"], np.float64)
        if not ((known["w"] > 0) & (known["w"] < np.inf)).all():
            raise HandOver("a weight is not a positive number")
    if name == "minkowski":
        p = known.pop("p", 2)
        if p in _NAMED_POWERS:
            name = _NAMED_POWERS[p]
        elif isinstance(p, Real) and _LEAST_POWER < float(p) <= _GREATEST_POWER:
            known["p"] = float(p)
        else:
            raise HandOver(f"p is not between {_LEAST_POWER} and {_GREATEST_POWER}")
    return PeerMetric(name, known, masked=False)
