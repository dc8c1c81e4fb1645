"""Numbering the distinct values of a column: labels, words for events, times or categories."""

import numpy as np


def factorize(values: np.ndarray, *, sort: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of a 1-D array in sorted order, and the int32 position of each value among them.

    Integers come before text. Other objects may have no order, and without `sort` come in order of appearance.
    """
    if values.dtype == object:
        objects = values.tolist()
        found = _sorted(set(objects)) if sort else dict.fromkeys(objects)
        places = dict(zip(found, range(len(found)), strict=True))
        codes = np.fromiter(map(places.__getitem__, objects), np.int32, len(objects))
        return np.fromiter(found, object, len(found)), codes
    if values.dtype.kind in "iu" and len(values) and int(values.max()) - int(values.min()) <= 4 * len(values):
        # Ids lie close together as a rule, and then a table of their range saves sorting them.
        low = values.min()
        offsets = np.subtract(values, low, dtype=np.int64, casting="unsafe")
        seen = np.zeros(offsets.max() + 1, bool)
        seen[offsets] = True
        return np.flatnonzero(seen).astype(values.dtype) + low, (np.cumsum(seen, dtype=np.int32) - 1)[offsets]
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, inverse.astype(np.int32)


def _sorted(labels: set) -> list:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (isinstance(label, str), label))
