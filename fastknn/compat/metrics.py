"""The peers' names for metrics, and the `nan_*` names that they lack, as options of the core."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..search.options import check_options

MASKED = {f"nan_{name}": name for name in ("euclidean", "manhattan", "minkowski", "cosine", "pearson")}
_MASKED_PARAMETERS = ("rescale", "min_overlap", "shrinkage", "prior")


class PeerMetric(NamedTuple):
    """A metric as a peer's caller asked for it."""

    options: dict[str, Any]
    """Keyword arguments for the core, already checked."""
    masked: bool
    """Whether NaN and absent entries are missing values."""
    squared: bool


def translate(name: Any, parameters: Mapping[str, Any], plain: Mapping[str, str]) -> PeerMetric:
    """Return what the core should compute, or raise an error that says what it cannot.

    `plain` maps the peer's own names to the core's, or to "sqeuclidean".
    """
    if not isinstance(name, str) or name not in {*plain, *MASKED}:
        kind, what = (
            (ValueError, repr(name)) if isinstance(name, str) else (TypeError, "a callable or object")
        )
        raise kind(
            f"fastknn cannot compute {what} as a metric; use one of "
            f"{', '.join(map(repr, [*plain, *MASKED]))}, or the original library for this call"
        )
    masked = name in MASKED
    metric = MASKED[name] if masked else plain[name]
    given = {key: value for key, value in parameters.items() if not (key == "w" and value is None)}
    allowed = ("p",) * (metric == "minkowski") + _MASKED_PARAMETERS * masked
    for key in given:
        if key not in allowed:
            raise TypeError(
                f"fastknn cannot honour the parameter {key!r} of metric={name!r}, which takes "
                f"{', '.join(allowed) or 'none'}; drop it, or use the original library for this call"
            )
    squared = metric == "sqeuclidean"
    # A stated min_overlap also turns off the warning of thin overlap, which no peer gives.
    defaults = {"min_overlap": 1} if masked else {"missing": "zero"}
    options = {"metric": "euclidean" if squared else metric, **defaults, **given}
    check_options(**options)
    return PeerMetric(options, masked, squared)
