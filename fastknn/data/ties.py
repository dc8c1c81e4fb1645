"""The order in which equally near rows lend their values.

Tables are often sorted by date or site. If the earliest row won each tie, estimates would lean towards the
top of the table. So the lowest ``(row + 1) × STRIDE mod 2³²`` wins, which spreads the winners evenly.
"""

import numpy as np

# 2³² over the golden ratio.
STRIDE = 0x9E3779B9


def scramble(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in the order in which they win ties, and each row's place in that order."""
    order = np.argsort(np.arange(1, n_rows + 1, dtype=np.uint32) * np.uint32(STRIDE))
    return order, inverted(order)


def inverted(order: np.ndarray) -> np.ndarray:
    """Return where each number stands in a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def sorted_with_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys sorted, and the stable order that sorts them."""
    if (keys[1:] >= keys[:-1]).all():
        return keys, np.arange(len(keys))
    shift = len(keys).bit_length()
    if len(keys) < 1000 or keys.dtype.kind != "i" or max(int(keys.max()), -int(keys.min())) >> (63 - shift):
        order = keys.argsort(kind="stable")
        return keys[order], order
    # Where a key and its place fit in one number, sorting those is several times faster than an argsort.
    packed = np.left_shift(keys, shift, dtype=np.int64)
    packed |= np.arange(len(keys))
    packed.sort()
    order = packed & (2**shift - 1)
    packed >>= shift
    return packed.astype(keys.dtype, copy=False), order
