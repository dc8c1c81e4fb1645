"""Numbering the distinct cells of a column in sorted order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..ratings.tables.grid import Encoded


def encode_sorted(cells: pa.Array) -> Encoded:
    """Number integers or text without nulls. This takes a fraction of the time of Arrow's own sort of text."""
    if pc.all(pc.less(cells[:-1], cells[1:]), min_count=0).as_py():
        return Encoded(cells, np.arange(len(cells), dtype=np.int32))
    keys = _keys(cells) if cells.type == pa.string() else cells.to_numpy()
    order = np.argsort(keys)
    keys, ordered = keys[order], cells.take(order)
    differs = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy(zero_copy_only=False)
    if len(ties := keys[1:][differs & (keys[1:] == keys[:-1])]):
        tied = np.flatnonzero(np.isin(keys, ties))
        order[tied] = order[tied][pc.sort_indices(ordered.take(tied))]
        ordered = cells.take(order)
        differs = pc.not_equal(ordered[1:], ordered[:-1]).to_numpy(zero_copy_only=False)
    codes = np.zeros(len(order), np.int32)
    codes[order[1:]] = np.cumsum(differs, dtype=np.int32)
    return Encoded(ordered if differs.all() else ordered.filter(pa.array(np.append(True, differs))), codes)


def _keys(texts: pa.Array) -> np.ndarray:
    """Return the first eight bytes in which texts may differ, as integers: those sort many times faster."""
    low, high = (end.as_py().encode() for end in pc.min_max(texts).values())
    shared = next((place for place, byte in enumerate(low) if byte != high[place]), len(low))
    heads = pc.binary_slice(texts.view(pa.binary()), shared, shared + 8).view(pa.string())
    padded = pc.ascii_rpad(heads, 8, "\0")
    return np.frombuffer(padded.buffers()[2], ">u8", len(texts)).astype(np.uint64)
