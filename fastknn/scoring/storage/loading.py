"""From a file to a model. Kernels check no bounds, so every index is checked here first."""

import math
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Compressed
from ...metrics import check_options
from ...ratings.feedback import KINDS, Feedback
from ...ratings.labels import Lookup, check_distinct
from ...runtime import check_choice, spans, thread_count, tuning
from ..history import History
from ..links import ItemLinks
from ..lists import Reading
from ..popularity import Popularity
from ..predictor import Predictor
from ..recency import Trend
from ..recommender import Recommender
from ..similar_table import SimilarTable
from .archive import as_damage, read_archive

_UNSIGNED = "uint8 uint16 uint32 uint64"


def load(path: str | PathLike, *, n_jobs: int | None = None) -> Any:
    """Open a model that `save` or ``fastknn fit`` wrote, in this release or an earlier one.

    The file is mapped into memory, so processes that open it share one copy. It holds no code. Replace it only by
    `save` or by renaming another file over it: writing into it would pull it from under the models that use it.

    Parameters
    ----------
    path : str or path
    n_jobs : int, optional
        The model's threads, which are not saved. By default all cores.

    Returns
    -------
    Recommender or Predictor
        It gives the same results as the saved one, bit for bit.

    Raises
    ------
    ModelFileError
        A ``ValueError``, if the file is not a model, is damaged, or has a newer format.
    """
    path, n_threads = Path(path).expanduser(), thread_count(check_options(n_jobs=n_jobs).n_jobs)
    header, found = read_archive(path, n_threads)
    with as_damage(path):
        arrays, settings = _Arrays(found), header["settings"] | {"n_jobs": n_jobs}
        history = _history(header, arrays)
        if check_choice(header["model"], "the model", ("Recommender", "Predictor")) == "Predictor":
            return Predictor(**settings).fit(history.ratings)
        model = Recommender(**settings)
        n_items, popularity = (
            len(history.items.labels),
            _popularity(header, arrays, len(history.items.labels)),
        )
        links = _links(arrays, n_items) if model.by == "item" else None
        return model.assemble(history, popularity, _reading(header["feedback"], model), links)


class _Arrays:
    """A file's arrays, each of which is handed out only if it is what the format says."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays

    def get(self, name: str, dtypes: str, length: int | None = None) -> np.ndarray:
        array = self._arrays[name]
        _require(array.dtype.name in dtypes.split() and length in (None, len(array)), name)
        return array

    def finite(self, name: str, dtypes: str, length: int) -> np.ndarray:
        array = self.get(name, dtypes, length)
        _require(np.isfinite([array.min(initial=0), array.max(initial=0)]).all(), name)
        return array

    def positions(self, name: str, dtypes: str, count: int, length: int | None = None) -> np.ndarray:
        array = self.get(name, dtypes, length)
        _require(array.min(initial=0) >= 0 and array.max(initial=0) < count, name)
        return array

    def starts(self, name: str, total: int, n_runs: int | None = None) -> np.ndarray:
        starts = self.get(name, "int64", None if n_runs is None else n_runs + 1)
        _require(starts[0] == 0 and starts[-1] == total and (starts[1:] >= starts[:-1]).all(), name)
        return starts

    def labels(self, noun: str) -> Lookup:
        if f"{noun}s.text" in self._arrays:
            text = self.get(f"{noun}s.text", "uint8").tobytes()
            bounds = self.starts(f"{noun}s.text_starts", len(text)).data
            texts = (text[start:stop].decode(errors="surrogatepass") for start, stop in pairwise(bounds))
            labels = np.fromiter(texts, object, len(bounds) - 1)
        else:
            labels = self.get(f"{noun}s.labels", "int64 uint64")
        _require(0 < len(labels) < 2**31, f"{noun}s")
        lookup = Lookup(labels, noun)
        if not lookup.is_sorted:
            check_distinct(labels, f"the {noun}s")
        return lookup

    def sorted_rows(
        self, name: str, shape: tuple[int, int], item_dtypes: str, value_dtypes: str
    ) -> Compressed:
        """Return rows whose items rise. One that came twice in a row would overrun a kernel's workspace."""
        items = self.positions(f"{name}.items", item_dtypes, shape[1])
        starts = self.starts(f"{name}.starts", len(items), shape[0])
        firsts = starts[:-1][(starts[:-1] > 0) & (starts[1:] > starts[:-1])]
        before, after = items[:-1], items[1:]
        # In pieces, since a process may keep the memory of a large temporary array.
        pieces = spans(len(before), tuning.CELLS_PER_BATCH)
        n_falls = sum(np.count_nonzero(after[span] <= before[span]) for span in pieces)
        _require(n_falls == np.count_nonzero(items[firsts] <= items[firsts - 1]), f"{name}.items")
        return Compressed(shape, self.finite(f"{name}.values", value_dtypes, len(items)), starts, items)


def _history(header: dict, arrays: _Arrays) -> History:
    users, items = arrays.labels("user"), arrays.labels("item")
    shape = len(users.labels), len(items.labels)
    rows = arrays.sorted_rows("ratings", shape, "uint16 int32", "uint8 float16 float32 float64")
    dtype = np.dtype(check_choice(header["ratings"]["dtype"], "the ratings' dtype", ("float32", "float64")))
    stated, recency = header["ratings"]["stated"], header.get("recency")
    _require(len(rows.values) and rows.values.itemsize <= dtype.itemsize, "ratings.values")
    _require(stated in (None, "ratings", "counts"), "stated")
    if recency is None:
        return History(users, items, rows, dtype, stated)
    unit = recency["time_unit"]
    _require(unit in (None, "s", "us"), "time_unit")
    times = arrays.finite(
        "ratings.times", "uint32 int64" if unit else "uint32 int64 float64", len(rows.values)
    )
    ages = arrays.get("ratings.double_ages", "uint8 uint16 uint32", len(rows.values))
    return History(users, items, rows, dtype, stated, times, unit, ages)


def _popularity(header: dict, arrays: _Arrays, n_items: int) -> Popularity:
    order = arrays.positions("items.by_popularity", "int32", n_items, n_items)
    _require(np.bincount(order).max() == 1, "items.by_popularity")
    if header["recency"] is None:
        return Popularity(order)
    factors, recent = (
        arrays.finite(f"items.{name}", "float64", n_items) for name in ("trend", "recent_popularity")
    )
    return Popularity(order, Trend(factors, recent, _number(header["recency"], "popularity_weight")))


def _links(arrays: _Arrays, n_items: int) -> ItemLinks:
    shape = n_items, n_items
    weights = arrays.sorted_rows("weights", shape, "uint16 uint32", "float32 float64")
    items = arrays.positions("similar.items", "uint16 uint32", n_items)
    values = arrays.get("similar.values", "float16 float32", len(items))
    similarities = Compressed(shape, values, arrays.starts("similar.starts", len(items), n_items), items)
    return ItemLinks(
        weights, SimilarTable(similarities, arrays.get("similar.overlap", _UNSIGNED, len(items)))
    )


def _reading(feedback: dict, model: Recommender) -> Reading:
    top = None if feedback["top"] is None else _number(feedback, "top")
    # Only `evaluate` asks what is relevant, and it fits models of its own.
    meaning = Feedback(
        check_choice(feedback["kind"], "feedback", KINDS), _number(feedback, "neutral"), math.nan, top
    )
    return Reading.of(meaning, _number(feedback, "in_basket"), model.checked_options)


def _number(section: dict, name: str) -> float:
    _require(type(section[name]) in (int, float) and math.isfinite(section[name]), name)
    return float(section[name])


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"{name!r} is not as the format requires")
