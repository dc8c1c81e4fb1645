"""The two passes of a transposition, each for a range of rows, so that threads can share the work."""

from typing import Any

import numpy as np

from .compressed import Entries
from .jit import kernel
from .simd.lanes import Lanes, smaller
from .simd.tracing import traced

# The writes go all over memory, so their places are asked for this many entries early.
_AHEAD = 16


@kernel
def count_columns(columns: np.ndarray, counts: np.ndarray) -> None:
    for column in columns:
        counts[column] += 1


@kernel
def deal_entries(
    rows: Entries, first: int, stop: int, counts: np.ndarray, out: Entries, ranks: np.ndarray
) -> None:
    """Append each entry of these rows to its column's row of `out`, which has `counts` entries so far.

    Unless `ranks` is empty, it gets each entry's place within that row.
    """
    for row in range(first, stop):
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            _look_ahead(rows, np.int64(entry), counts, out)
            column = rows.columns[entry]
            rank = counts[column]
            place, counts[column] = np.uint64(out.starts[column] + rank), rank + 1
            out.columns[place], out.values[place] = row, rows.values[entry]
            if ranks.size:
                ranks[entry] = rank


@traced
def _look_ahead(rows: Any, entry: Lanes, counts: Any, out: Any) -> None:
    column = rows.columns.load(smaller(entry + _AHEAD, rows.columns.size - 1)).to(np.int64)
    place = out.starts.load(column) + counts.load(column)
    out.columns.prefetch(place)
    out.values.prefetch(place)
