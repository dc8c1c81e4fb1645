"""One small table of made-up ratings, which the samples hold in many forms."""

import csv
from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"
LONG = (SAMPLES / "long.csv").read_text(encoding="utf-8")
WIDE = (SAMPLES / "wide.csv").read_text(encoding="utf-8")
TRIPLES = {(user, item, float(value)) for user, item, value in list(csv.reader(LONG.splitlines()))[1:]}


def triples(ratings):
    entries = ratings.matrix.tocoo()
    users, items = ratings.users[entries.row].tolist(), ratings.items[entries.col].tolist()
    return set(zip(users, items, entries.data.tolist(), strict=True))


def rows_of(text):
    return list(csv.reader(text.splitlines()))
