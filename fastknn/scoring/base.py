"""What `Predictor`, `Recommender` and the lists of similar rows have in common."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..data import Compressed
from ..data.compressed import mapped_entries
from ..metrics import METRIC_SPELLINGS, Options, check_options, metric_named
from ..ratings.feedback import Feedback, usual_value
from ..ratings.ratings import Ratings
from ..runtime import check_choice, check_count
from ..spelling import option

DEFAULT_SHRINKAGE = 50


def with_defaults(options: dict[str, Any], *, for_lists: bool) -> tuple[dict[str, Any], Options]:
    """Return distance options with the defaults that suit ratings, and checked. None stands for the default."""
    options = {name: value for name, value in options.items() if value is not None}
    metric = metric_named(check_choice(options.get("metric", "euclidean"), "metric", METRIC_SPELLINGS))
    if for_lists and metric.missing_in_lists == "zero":
        options.setdefault("missing", "zero")
    checked = check_options(**options)
    if "shrinkage" in options or checked.missing == "zero" or checked.definition.why_no_shrinkage(checked):
        return options, checked
    options["shrinkage"] = DEFAULT_SHRINKAGE
    return options, check_options(**options)


def check_comparable(ratings: Ratings, options: Options) -> None:
    """Refuse ratings from which these options can learn nothing."""
    values = ratings.rows.values
    if not len(values):
        raise ValueError("there are no ratings: every value is missing")
    if (options.definition.ignores_level or options.missing == "skip") and (
        usual := usual_value(values)
    ) is not None:
        raise ValueError(
            f"{'every' if values.min() == values.max() else 'nearly every'} rating is {usual:g}, so comparing "
            "values cannot tell users or items apart; for clicks or purchases, recommend or compare with "
            f"{option('metric', 'cosine')} and {option('missing', 'zero')}"
        )


def likings_of(ratings: Ratings, feedback: Feedback, *, in_units: bool, n_threads: int = 1) -> Compressed:
    """Return the likings, unless they all are 0."""

    def liking_of(_: slice, rows: Compressed) -> np.ndarray:
        return feedback.liking_of(rows.values, in_units)

    values = mapped_entries(liking_of, ratings.rows, ratings.rows.values.dtype, n_threads)
    likings = replace(ratings.rows, values=values)
    if not (likings.values[:64].any() or likings.values.any()):
        raise ValueError(
            f"every rating is {feedback.neutral:g}, which counts neither for nor against an item; "
            f"pass a lower {option('neutral')}"
        )
    return likings


class Model:
    """A model that compares users or items. Attributes that end in an underscore exist after `fit`."""

    def __init__(self, by: str, k: int, options: dict[str, Any], *, for_lists: bool) -> None:
        self.options, self.checked_options = with_defaults(options, for_lists=for_lists)
        self.by = check_choice(by, "by", ("user", "item"))
        self.k = check_count(k, "k")

    def settings(self) -> dict[str, Any]:
        """Return the keywords that make an equal model, with their defaults filled in."""
        public = {name: value for name, value in vars(self).items() if "_" not in (name[0], name[-1])}
        del public["checked_options"]
        options = public.pop("options")
        return public | options

    def __repr__(self) -> str:
        settings = self.settings()
        if hasattr(self, "feedback_"):
            settings["feedback"] = self.feedback_
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    def _require_fitted(self, attribute: str) -> Any:
        try:
            return getattr(self, attribute)
        except AttributeError:
            raise ValueError(
                f"this {type(self).__name__} is not fitted yet; call fit(ratings) first"
            ) from None

    def _search_options(self, needs_similarity: bool) -> Options:
        """Return the options for a search, which can skip pairs that will get no weight."""
        options = self.checked_options
        if needs_similarity and options.definition.disjoint_are_unrelated and options.min_overlap == 0:
            options = replace(options, min_overlap=1)
        return options
