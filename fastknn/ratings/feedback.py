"""What the values mean: stars, counts or signed opinions. It is decided here, and nowhere else.

The caller's `feedback` decides first. Next comes what the source says: the name of the values' column, or that they
are sums of events. Only where neither says anything does the shape of the values decide.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from ..data import Compressed
from ..data.ties import STRIDE
from ..runtime import check_choice
from ..spelling import option
from .column_names import plain

Kind = Literal["stars", "counts", "signed"]
KINDS = ("stars", "counts", "signed")

_NAMES_OF_COUNTS = re.compile(
    r"(num|total).*|.*(count|play|playtime|click|(?<!re)view|visit|listen|purchase|quantity|qty|amount|weight"
    r"|hour|minute|second|duration)s?"
)
_NAMES_OF_RATINGS = re.compile(r".*(rating|stars|bewertung|calificacion).*|star|overall|grade|reviewscore")
_USUAL_TOPS = (5, 10, 100)
# A scale from 0 to 1 has at most this many steps, 0.05 apart.
_MOST_FRACTIONS = 21
# The liking of a count of 1, by the size of its float.
_ONE_EVENT = {4: np.log1p(np.float32(1)), 8: np.log1p(np.float64(1))}
_SAMPLE = 2**13
# In a table with fewer values, a step of the scale may go unused by chance.
_LARGE = 100


@dataclass(frozen=True)
class Feedback:
    """How values become likings, and which of them are relevant.

    Attributes
    ----------
    kind : {"stars", "counts", "signed"}
    neutral : float
        The value that counts neither for nor against an item.
    threshold : float
        The lowest relevant value.
    top : float or None
        Stars beyond 0 and this are slips, and count as the nearer end.
    """

    kind: str
    neutral: float
    threshold: float
    top: float | None = None

    @staticmethod
    def of(
        values: np.ndarray, kind: str | None = None, neutral: float | None = None, stated: "Stated" = None
    ) -> "Feedback":
        """Work out whatever is not given, from what the source has `stated` and from one or more values."""
        ordered = _ordered_sample(values)
        kind = kind or ("stars" if neutral is not None else _kind(ordered, stated))
        if kind == "counts":
            return Feedback(kind, 0.0, _least_positive(values))
        if kind == "signed":
            reach = 1.5 * _without_strays(np.sort(np.abs(ordered)))[-1] or math.inf
            low, high = -_largest(-values, reach), _largest(values, reach)
            return Feedback(kind, 0.0, _three_quarters(low, high, values))
        top = _largest(values, np.nextafter(_ceiling(ordered), np.inf))
        low = min(max(float(ordered[_strays(len(ordered))]), 0), top / 5)
        threshold = _three_quarters(low, top, values)
        if neutral is not None:
            return Feedback(kind, float(neutral), threshold)
        if top <= 0:
            raise ValueError(
                f"stars must rise above 0, but these end at {top:g}; pass {option('neutral')} with the "
                f"middle of their scale, or {option('feedback', 'signed')}"
            )
        return Feedback(kind, top / 2, threshold, top)

    @property
    def unit(self) -> float:
        """The liking of one event. In this unit clicks are whole numbers, whose sums are exact and fastest."""
        return math.log(2) if self.kind == "counts" else 1.0

    def in_basket(self, values: np.ndarray) -> float:
        """Return what an item stands for that is named without a value: one event, or the best rating."""
        return 1.0 if self.kind == "counts" else self.top or float(values.max())

    def likings(self, rows: Compressed, *, in_units: bool = False) -> Compressed:
        """Return compressed rows with each value replaced by its liking."""
        return replace(rows, values=self.liking_of(rows.values, in_units))

    def liking_of(self, values: np.ndarray, in_units: bool = False) -> np.ndarray:
        if self.kind == "counts":
            likings = np.abs(values)
            np.copysign(np.log1p(likings, out=likings), values, out=likings)
            if in_units:
                likings /= _ONE_EVENT[values.itemsize]
            return likings
        if self.top is not None:
            likings = np.maximum(values, 0)
            np.minimum(likings, self.top, out=likings)
            likings -= self.neutral
            return likings
        return values - self.neutral if self.neutral else values


Stated = Literal["ratings", "counts"] | Feedback | None
"""What a source says of its values. Ratings may be stars or signed. A fold has the `Feedback` of the whole data."""


def stated_by(column: Any, duplicates: str, worth: Mapping[Any, float] | None = None) -> Stated:
    """Return what a source says: by its column's name, its rule for repeats, and what its events are `worth`."""
    name = plain(column) if isinstance(column, str) else ""
    if duplicates in ("sum", "count") or _NAMES_OF_COUNTS.fullmatch(name):
        return "counts"
    if _NAMES_OF_RATINGS.fullmatch(name):
        return "ratings"
    # An event of negative worth, such as a thumb down, may be an opinion.
    return "counts" if worth and not any(value < 0 for value in worth.values()) else None


def check_feedback(feedback: Any, neutral: Any = None) -> None:
    """Refuse a `feedback` or a `neutral` that is wrong, alone or beside the other."""
    if feedback is not None:
        check_choice(feedback, "feedback", KINDS)
    if neutral is None:
        return
    if not (isinstance(neutral, Real) and math.isfinite(neutral)):
        raise ValueError(f"neutral must be a finite number or None, not {neutral!r}")
    if feedback not in (None, "stars"):
        raise ValueError(
            f"{option('neutral')} belongs to stars, not to {option('feedback', feedback)}; leave out one of them"
        )


def usual_value(values: np.ndarray) -> float | None:
    """Return the value that all have, or all but a stray one in 200. Return None if they vary more."""
    sample = _sample(values)
    # Such a value is the median of any few.
    few = np.sort(sample[:: len(sample) // 64 + 1])
    usual = few[len(few) // 2]
    return float(usual) if np.count_nonzero(sample != usual) <= len(sample) // 200 else None


def _sample(values: np.ndarray) -> np.ndarray:
    if len(values) <= _SAMPLE:
        return values
    # Steps of the golden ratio spread evenly, and never fall in with the width of a table.
    steps = np.arange(_SAMPLE, dtype=np.uint32) * np.uint32(STRIDE)
    return values[(steps * (len(values) / 2**32)).astype(np.int64)]


def _ordered_sample(values: np.ndarray) -> np.ndarray:
    return np.sort(_sample(values)).astype(np.float64, copy=False)


def _strays(count: int) -> int:
    """Return how many values at one end may be slips: one in 200, and up to three in a small table."""
    return max(count // 200, min(count // 4, 1 + count // 20, 3))


def _without_strays(ordered: np.ndarray) -> np.ndarray:
    return ordered[: len(ordered) - _strays(len(ordered))]


def _kind(ordered: np.ndarray, stated: Stated) -> str:
    if stated == "counts":
        return "counts"
    negative, positive = np.count_nonzero(ordered < 0), ordered[ordered > 0]
    if negative > _strays(len(ordered)) or 10 * negative >= len(ordered):
        sizes = np.sort(np.abs(ordered[ordered != 0]))
        largest = _without_strays(sizes)[-1]
        balanced = 20 * negative >= len(ordered) or ordered[negative // 20] <= -largest / 2
        # Quantities with some returns among them have a long tail, which opinions lack.
        if balanced and largest <= 10 * np.median(sizes):
            return "signed"
    if not len(positive):
        return "counts"
    is_scale = (stated == "ratings" and _could_be_stars(ordered)) or _look_like_stars(positive)
    return "stars" if is_scale else "counts"


def _could_be_stars(ordered: np.ndarray) -> bool:
    """Tell whether values vary and have a top, as any scale does. Many tools want clicks under the name "rating"."""
    values = ordered[ordered <= _ceiling(ordered)]
    top, n_beyond = values[-1], len(ordered) - len(values)
    if usual_value(ordered) is not None or (top <= 1 and len(np.unique(values)) > _MOST_FRACTIONS):
        return False
    is_usual_top = top <= 10 or top in (20, 100)
    return bool(is_usual_top and np.count_nonzero(values > 0.9 * top) > max(5 * n_beyond, len(ordered) / 200))


def _look_like_stars(positive: np.ndarray) -> bool:
    """Tell a scale, which has a firm top, from events, which are mostly small or thin out gradually."""
    values = positive[positive <= _ceiling(positive)]
    levels, counts = np.unique(values, return_counts=True)
    top, large = levels[-1], len(values) >= _LARGE
    if len(levels) == 1 or top <= 1 or set(levels[:4].tolist()) <= {1, 2, 3}:
        return False
    if levels[0] <= top / 2:
        # Weights of events are a few levels, of which the lowest, a mere view, is common.
        common = counts[0] > counts[1:].max() * (0.6 if len(values) >= 20 else 1)
        if 2 * counts[0] > len(values) or (common and len(levels) <= (4 if large else 3)):
            return False
    near_top = np.mean(values > 0.9 * top)
    reached = max((top / usual for usual in _USUAL_TOPS if top <= usual), default=0)
    typed = np.mean(np.abs(values * 20 - np.round(values * 20)) < 1e-3) >= 0.9
    if not typed and np.median(values) < 0.45 * top:
        return False  # Weights that fade with age start from a top too, but crowd towards 0.
    if typed and np.median(values) > top / 2:
        # Among few counts, the highest tenth of their range is well filled by chance.
        credible = top <= 10 or top % 10 == 0 or len(values) >= 10 * _LARGE
        return bool(reached >= 0.8 or (credible and near_top >= 0.05))
    # Low stars resemble small counts, which go on past the top.
    has_tail = len(positive) - len(values) > max(1, len(positive) // 200)
    return bool(reached >= 0.97 and near_top >= (0.03 if typed else 0.05) and not has_tail)


def _ceiling(ordered: np.ndarray) -> float:
    """Return a number that the scale does not pass, and that slips beyond it do."""
    last = float(_without_strays(ordered)[-1])
    at, above = int(np.count_nonzero(ordered == last)), int(np.count_nonzero(ordered > last))
    if at >= 20 * max(above, 1):
        return last
    # Few ratings may reach the very top.
    return float(next((usual for usual in (1, *_USUAL_TOPS) if 0.6 * usual <= last <= usual), last))


def _largest(values: np.ndarray, below: float) -> float:
    bound = np.float64(below)
    largest = values.max()
    return float(largest if largest < bound else values.max(where=values < bound, initial=values.min()))


def _least_positive(values: np.ndarray) -> float:
    least = values.min()
    return float(least if least > 0 else values.min(where=values > 0, initial=np.inf))


def _three_quarters(low: float, high: float, values: np.ndarray) -> float:
    return float(values.dtype.type(min(low + 0.75 * (high - low), high)))
