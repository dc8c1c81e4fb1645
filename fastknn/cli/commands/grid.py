"""The models that `evaluate` compares: one for each combination of the values of its flags."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any, NamedTuple

from ...scoring.predictor import Predictor
from ...scoring.recommender import Recommender
from ..messages import as_flag, say

# The default of each kind comes first, since the others are measured against the first.
_USUAL_METRICS = {
    "predictor": ["pearson", "cosine", "euclidean", "manhattan"],
    "recommender": ["cosine", "pearson", "euclidean", "manhattan"],
}
_WEIGHTS = {"predictor": ("similarity", "uniform", "distance"), "recommender": ("learned", "similarity")}
# These mean something only beside some values of other options, as -p does beside --metric minkowski.
_DEPENDENT = ("p", "ridge", "prior", "rescale", "shrinkage", "neutral")
_OF_THE_VOTE = {"method", "clip", "n_jobs"}
_MOST_COMBINATIONS = 1000


class _Counted:
    """Makes a model report each fold that it starts on."""

    on_fit: Callable[[], object]

    def fit(self, ratings: Any) -> Any:
        self.on_fit()
        return super().fit(ratings)  # type: ignore[misc]


class _CountedPredictor(_Counted, Predictor): ...


class _CountedRecommender(_Counted, Recommender): ...


_MODELS = {"predictor": _CountedPredictor, "recommender": _CountedRecommender}


class Candidate(NamedTuple):
    """A model, its name among those of its kind, and the flags that make it."""

    kind: str
    name: str
    flags: str
    model: Any


def usual_values(kind: str, values: dict[str, list], only_default: bool) -> dict[str, list]:
    """Add to one kind's values the methods and metrics that no flag settles: the usual ones, or only the default."""
    most = 1 if only_default else None
    if kind == "predictor" and values.keys() <= _OF_THE_VOTE:
        values = {"method": ["vote", "neighbors"][:most]} | values
    return values if values.get("method") == ["vote"] else {"metric": _USUAL_METRICS[kind][:most]} | values


def candidates(values: dict[str, dict[str, list]]) -> list[Candidate]:
    """Return the models for the values of each kind's options. Every value must serve in some model."""
    found: list[Candidate] = []
    used: set[tuple[str, Any]] = set()
    refused: list[tuple[dict[str, Any], ValueError]] = []
    impossible = []
    for kind, own in _grids(values):
        varied = [name for name, each in own.items() if len(each) > 1]
        models: dict[str, Candidate] = {}
        for options in _combinations(own):
            if fitting := _fitting(kind, options, refused):
                options, model = fitting
                if getattr(model, "weights", "") != "learned" and "ridge" in options:
                    # A model accepts the default ridge even where it has no use for one.
                    del options["ridge"]
                    used.add(("ridge", model.ridge))
                used.update(options.items())
                name = _name(options, varied)
                models.setdefault(name, Candidate(kind, name, _flags(options), model))
            else:
                impossible.append(str(refused[-1][1]))
        found += models.values()
    for options, error in refused:
        if not found or not used.issuperset(options.items()):
            raise error
    for name in {name for own in values.values() for name in own.get("weights", ())}:
        if ("weights", name) not in used:
            raise ValueError(
                f"--weights {name} is not for a {' or a '.join(values)}, and only that is judged here."
            )
    for reason in dict.fromkeys(impossible):
        say(f"Note: some combinations were left out: {reason}.")
    return found


def _grids(values: dict[str, dict[str, list]]) -> Iterator[tuple[str, dict[str, list]]]:
    """Yield each kind with its distinct values. Beside the plain method, the vote has a grid of its own."""
    for kind, own in values.items():
        own = own | {"weights": [name for name in own.get("weights", ()) if name in _WEIGHTS[kind]]}
        own = {name: list(dict.fromkeys(each)) for name, each in own.items() if each}
        if len(own.get("method", ())) > 1:
            yield kind, {name: own[name] for name in own if name in _OF_THE_VOTE} | {"method": ["vote"]}
            del own["method"]
        yield kind, own


def _name(options: dict[str, Any], varied: list[str]) -> str:
    settings = [f"{key}={_short(options[key])}" for key in varied if key in options]
    if options.get("method") == "vote":
        return " ".join(["vote", *settings])
    return options["metric"] if varied in ([], ["metric"]) else " ".join(settings) or "defaults"


def _combinations(values: dict[str, list]) -> Iterator[dict[str, Any]]:
    for count, chosen in enumerate(product(*values.values())):
        if count == _MOST_COMBINATIONS:
            raise ValueError(f"the flags make more than {count:,} combinations. Repeat fewer of them.")
        yield dict(zip(values, chosen, strict=True))


def _fitting(kind: str, options: dict[str, Any], refused: list) -> tuple[dict[str, Any], Any] | None:
    """Return the most options that make a model, and that model. Add any that do not to `refused`."""
    dependent = [name for name in _DEPENDENT if name in options]
    for count in range(len(dependent) + 1):
        for dropped in combinations(dependent, count):
            kept = {name: value for name, value in options.items() if name not in dropped}
            try:
                return kept, _MODELS[kind](**kept)
            except ValueError as error:
                if not dropped:
                    refused.append((options, error))
    return None


def _flags(options: dict[str, Any]) -> str:
    return " ".join(as_flag(name, _short(value)) for name, value in options.items() if name != "n_jobs")


def _short(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
