"""The inner loops of fitting user and item biases, in alternating rounds or by stochastic gradient descent."""

import numpy as np

from ..compressed import Entries
from ..jit import kernel


@kernel
def sum_column_biases(rows: Entries, biases: np.ndarray, first: int, stop: int, out: np.ndarray) -> None:
    """Add up, for each of some rows, the biases of its columns."""
    for row in range(first, stop):
        total = 0.0
        for column in rows.columns[rows.starts[row] : rows.starts[row + 1]]:
            total += biases[column]
        out[row] = total


@kernel
def descend_once(
    users: Entries, mean: float, rate: float, decay: float, user_biases: np.ndarray, item_biases: np.ndarray
) -> None:
    """Take one step for each rating, in the order stored."""
    for user in range(len(user_biases)):
        for entry in range(users.starts[user], users.starts[user + 1]):
            item = users.columns[entry]
            miss = users.values[entry] - (mean + user_biases[user] + item_biases[item])
            user_biases[user] += rate * (miss - decay * user_biases[user])
            item_biases[item] += rate * (miss - decay * item_biases[item])
