"""One table gives one outcome, whether a file of any format or a frame of any library holds it."""

import csv
import json
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastknn as fk
from fastknn.ratings.ratings import as_ratings

from .helpers import triples

NAMES = {
    "user": ["user", "userId", "Customer ID", "reviewer", "Name", "kunde", "id"],
    "item": ["item", "movieId", "product_code", "ISBN", "Title", "wein", "store"],
    "rating": ["rating", "Stars", "quantity", "score", "price", "urteil", "order_no", "year"],
}
ID_FORMS = [
    int,
    lambda number: 2**60 + number,
    "c{}".format,
    "Zoë {}".format,
    lambda number: 300_000_000 + number,
]
SCALES = [
    [1, 2, 3, 4, 5],
    [0.5, 2.5, 4.0, 5.0],
    [1, 3, 5, 99],
    [-1, 6, 8, 10],
    [0, 0, 0, 7, 9],
    [1, 2, 40, 700],
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def name_for(rng, role):
    return pick(rng, NAMES[role][: pick(rng, [4, None])])


def with_gaps(rng, cells, share):
    return [None if rng.random() < share else cell for cell in cells]


def long_table(rng):
    n_rows = pick(rng, [3, 12, 60])
    users, items = np.divmod(rng.choice(8 * 15, n_rows, replace=rng.random() < 0.1), 15)
    user_form, item_form, scale = pick(rng, ID_FORMS), pick(rng, ID_FORMS), pick(rng, SCALES)
    seconds = rng.integers(10**9, 15 * 10**8, n_rows).tolist()
    table = {
        name_for(rng, "user"): with_gaps(rng, map(user_form, users.tolist()), pick(rng, [0, 0, 0.1])),
        name_for(rng, "item"): list(map(item_form, items.tolist())),
    }
    if rng.random() < 0.8:
        table[name_for(rng, "rating")] = with_gaps(
            rng, (pick(rng, scale) for _ in users), pick(rng, [0, 0.2])
        )
    extras = {
        "timestamp": seconds,
        "date": [str(np.datetime64(second, "s")) for second in seconds],
        "Notes": with_gaps(rng, ["fine"] * n_rows, pick(rng, [0.5, 1])),
        "event": [pick(rng, ["view", pick(rng, ["view", "refund"])]) for _ in users],
        "order_id": list(range(700, 700 + n_rows)),
        "timeframe": rng.integers(9999, size=n_rows).tolist(),
    }
    table |= {name: cells for name, cells in extras.items() if rng.random() < 0.15}
    return dict(list(table.items())[:: pick(rng, [1, 1, -1])])


def wide_table(rng):
    n_rows, form, scale = pick(rng, [3, 20]), pick(rng, ID_FORMS), pick(rng, SCALES)
    films = ["Up", "Cars", "Total Recall", "Game", "Coco", "Soul"][: rng.integers(2, 7)]
    rated = {
        film: with_gaps(rng, (pick(rng, scale) for _ in range(n_rows)), pick(rng, [0, 0.3])) for film in films
    }
    extras = {
        "Total": [sum(filter(None, row)) for row in zip(*rated.values(), strict=True)],
        "Year": rng.integers(1950, 2020, n_rows).tolist(),
        "Remarks": with_gaps(rng, ["fun"] * n_rows, 0.3),
        "Shoe size": rng.integers(36, 47, n_rows).tolist(),
    }
    labels = {pick(rng, ["Name", "userId", "taster", "Film"]): list(map(form, range(1, n_rows + 1)))}
    return labels | rated | {name: cells for name, cells in extras.items() if rng.random() < 0.2}


def outcome(read):
    """All that a caller sees. Of a message that is its first clause, less what only a file or a frame has."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        try:
            ratings = read()
        except ValueError as error:
            return gist(error)
    times = None if ratings.times is None else ratings.times.tolist()
    labels = ratings.users.tolist(), ratings.items.tolist()
    return labels, triples(ratings), ratings.stated, times, [gist(note.message) for note in notes]


def gist(message):
    text = re.sub(r"^\S+table\.\w+: |(line|row|position)s?( \d+)?", "", str(message))
    return re.split(r"\. |; ", text)[0]


@pytest.mark.parametrize("make", [long_table, wide_table])
def test_files_and_frames_agree(tmp_path, make):
    n_read = 0
    for seed in range(60):
        table = make(np.random.default_rng(seed))
        arrow, rows = pa.table(table), list(zip(*table.values(), strict=True))
        with (tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([table, *rows])
        (tmp_path / "table.jsonl").write_text("\n".join(map(json.dumps, arrow.to_pylist())))
        pq.write_table(arrow, tmp_path / "table.parquet")
        frames = {
            "pandas": pd.DataFrame({name: pd.array(cells) for name, cells in table.items()}),
            "polars": pl.DataFrame(arrow.to_pydict()),
            "arrow": arrow,
        }
        found = {path.suffix: outcome(lambda path=path: fk.read_ratings(path)) for path in tmp_path.iterdir()}
        found |= {
            name: outcome(lambda frame=frame: as_ratings(frame, timed=True)) for name, frame in frames.items()
        }
        if "may be a header" in found[".csv"]:  # Only text leaves that open.
            found[".csv"] = outcome(lambda: fk.read_ratings(tmp_path / "table.csv", header=True))
        assert found == dict.fromkeys(found, found[".csv"]), f"seed {seed}: {table}"
        n_read += not isinstance(found[".csv"], str)
    assert 15 < n_read < 50
