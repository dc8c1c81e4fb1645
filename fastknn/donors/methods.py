"""The choice between a default method and the plain one, which `Predictor` and `impute` make alike."""

from typing import Any

from ..metrics import DistanceOptions, check_options
from ..runtime import check_choice
from ..spelling import option, option_name

PLAIN = "neighbors"
_OF_EVERY_METHOD = ("n_jobs", "progress")


def given(**options: Any) -> dict[str, Any]:
    """Return the options that are not None, which stands for the default."""
    return {name: value for name, value in options.items() if value is not None}


def chosen_method(method: Any, default: str, plain_options: dict[str, Any], options: dict[str, Any]) -> str:
    """Return the method that was named, or else the plain one if any of its options is given, or else the default.

    `options` are the distance options, nearly all of which belong to the plain method too.
    """
    # A misspelt option is reported as that, and not as one of the plain method.
    check_options(**{name: options[name] for name in options if name not in DistanceOptions.__annotations__})
    plain = [name for name in plain_options | options if name not in _OF_EVERY_METHOD]
    if method is None:
        return PLAIN if plain else default
    if check_choice(method, "method", (default, PLAIN)) == default and plain:
        raise ValueError(
            f"{option('method', default)} has no use for {option_name(plain[0])}; leave that out, "
            f"or use {option('method', PLAIN)}"
        )
    return str(method)
