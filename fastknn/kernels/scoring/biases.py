"""User and item biases by stochastic gradient descent, whose steps depend on each other."""

import numpy as np

from ..jit import kernel
from .votes import Rows


@kernel
def descend_once(
    users: Rows, mean: float, rate: float, decay: float, user_biases: np.ndarray, item_biases: np.ndarray
) -> None:
    """Take one step for each rating, in the order stored."""
    for user in range(len(user_biases)):
        for entry in range(users.starts[user], users.starts[user + 1]):
            item = users.indices[entry]
            miss = users.values[entry] - (mean + user_biases[user] + item_biases[item])
            user_biases[user] += rate * (miss - decay * user_biases[user])
            item_biases[item] += rate * (miss - decay * item_biases[item])
