"""What a model's file holds."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ...data import Compressed
from ...data.compressed import transposed
from ...ratings.ratings import Ratings
from ...runtime import offsets
from ..base import Model
from ..history import History, narrowest
from ..lists import Lists
from .archive import write_archive

# These belong to a machine, and not to a model.
_NOT_SAVED = ("n_jobs", "progress")


def save_predictor(path: str | PathLike, model: Model, ratings: Ratings) -> None:
    history = History.of(ratings)
    _write(path, "Predictor", model, history, {}, _rows("ratings", history.rows))


def save_recommender(path: str | PathLike, model: Model, lists: Lists) -> None:
    history, (order, trend), (meaning, _, in_basket) = lists.history, lists.popularity, lists.reading
    header: dict[str, Any] = {
        "feedback": {
            "kind": meaning.kind,
            "neutral": meaning.neutral,
            "top": meaning.top,
            "in_basket": in_basket,
        },
        "recency": None,
    }
    arrays = _rows("ratings", history.rows) | {"items.by_popularity": order}
    if lists.links is not None:
        weights, similar = lists.links
        if not lists.is_learned:  # These are held nearest first, but the format has them by item.
            rising = transposed(transposed(weights))
            weights = replace(rising, columns=rising.columns.astype(weights.columns.dtype))
        # A model by item reads only one user's ratings at a time, and widens those as it goes.
        arrays |= _rows("ratings", history.narrow_rows())
        arrays |= _rows("weights", weights) | _rows("similar", similar.similarities)
        arrays["similar.overlap"] = similar.overlap
    if trend is not None:
        assert history.times is not None
        assert history.double_ages is not None
        header["recency"] = {"time_unit": history.time_unit, "popularity_weight": trend.weight}
        arrays["ratings.times"] = narrowest(history.times, np.uint32)
        arrays["ratings.double_ages"] = narrowest(history.double_ages, np.uint8, np.uint16)
        arrays["items.trend"], arrays["items.recent_popularity"] = trend.factors, trend.recent_popularity
    _write(path, "Recommender", model, history, header, arrays)


def _write(
    path: str | PathLike, kind: str, model: Model, history: History, header: dict, arrays: dict
) -> None:
    settings = {name: value for name, value in model.settings().items() if name not in _NOT_SAVED}
    if model.checked_options.w is not None:
        settings["w"] = model.checked_options.w.values.tolist()
    common = {
        "written_by": __version__,
        "model": kind,
        "settings": settings,
        "ratings": {"dtype": history.dtype.name, "stated": history.stated},
    }
    labels = _labels("users", history.users.labels) | _labels("items", history.items.labels)
    write_archive(Path(path).expanduser(), common | header, labels | arrays)


def _labels(name: str, labels: np.ndarray) -> dict[str, np.ndarray]:
    if labels.dtype != object:
        return {f"{name}.labels": labels}
    texts = [label.encode(errors="surrogatepass") for label in labels]
    starts = offsets(np.fromiter(map(len, texts), np.int64, len(texts)))
    return {f"{name}.text": np.frombuffer(b"".join(texts), np.uint8), f"{name}.text_starts": starts}


def _rows(name: str, rows: Compressed) -> dict[str, np.ndarray]:
    return {f"{name}.starts": rows.starts, f"{name}.items": rows.columns, f"{name}.values": rows.values}
