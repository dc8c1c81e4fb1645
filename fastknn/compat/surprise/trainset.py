"""Read a Surprise `Trainset` into arrays, and fit its baselines."""

from collections.abc import Callable, Mapping
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...data import Compressed
from ...data.compressed import entries_of, entry_rows, transposed
from ...kernels.scoring.biases import descend_once
from ...runtime import offsets
from ...scoring.centers import alternating_biases
from ..inputs import check_values, known_number
from ..routing import HandOver


def read_lists(lists: Mapping[int, list], shape: tuple[int, int]) -> Compressed:
    """Return `ur` or `ir` compressed. Against the rule for a `Matrix`, each row keeps its training order."""
    rows = [lists.get(row, ()) for row in range(shape[0])]
    starts = offsets(np.fromiter(map(len, rows), np.int64, len(rows)))
    flat = np.fromiter(chain.from_iterable(chain.from_iterable(rows)), np.float64, 2 * starts[-1])
    columns, values = flat[0::2], flat[1::2].copy()
    check_values(values)
    if not 0 <= columns.min() <= columns.max() < shape[1]:
        raise HandOver("an inner id is out of range")
    return Compressed(shape, values, starts, columns.astype(np.int32))


def read_ratings(trainset: Any, user_based: bool) -> tuple[Compressed, Compressed]:
    """Return the rows to compare and, for each of their columns, the rows that have it, in training order."""
    shape = trainset.n_users, trainset.n_items
    postings = read_lists(trainset.ir, shape[::-1]) if user_based else read_lists(trainset.ur, shape)
    rows = transposed(postings)
    columns, owners = rows.columns, entry_rows(rows)
    if ((columns[1:] == columns[:-1]) & (owners[1:] == owners[:-1])).any():
        raise HandOver("a pair is rated twice")
    return rows, postings


def inner_ids(raw_ids: list, to_inner: Callable[[Any], int]) -> np.ndarray:
    """Return the inner id of each raw one, or -1 if the trainset lacks it."""
    known = dict.fromkeys(raw_ids, -1)
    for raw in known:
        try:
            known[raw] = to_inner(raw)
        except ValueError:
            continue
    return np.fromiter(map(known.__getitem__, raw_ids), np.int32, len(raw_ids))


def fit_biases(
    trainset: Any, options: Mapping[str, Any], users: Compressed, items: Compressed
) -> tuple[np.ndarray, np.ndarray]:
    """Return the users' and the items' biases, for Surprise's `bsl_options`."""
    method, mean = options.get("method", "als"), float(trainset.global_mean)
    if method not in ("als", "sgd"):
        raise HandOver("fastknn lacks this kind of baseline")
    epochs = known_number(options.get("n_epochs", 10 if method == "als" else 20), Integral)

    def amount(name: str, default: float) -> float:
        return float(known_number(options.get(name, default), Real))

    if method == "als":
        return alternating_biases(users, items, mean, epochs, (amount("reg_u", 15), amount("reg_i", 10)))
    rate, decay = amount("learning_rate", 0.005), amount("reg", 0.02)
    in_order = entries_of(read_lists(trainset.ur, users.shape))
    biases = np.zeros(len(users)), np.zeros(len(items))
    for _ in range(epochs):
        descend_once(in_order, mean, rate, decay, *biases)
    return biases
