"""Sizes past which a file is refused, because a few bytes could otherwise claim all memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from .errors import FileError

# For each limit, the sizes and the contents of the files that are being read together.
_TOTALS: ContextVar[tuple[Counter, Counter]] = ContextVar("totals")


@contextmanager
def together() -> Iterator[None]:
    """Count the files that are read in this context as one, or many small ones would each stay within a limit."""
    token = _TOTALS.set((Counter(), Counter()))
    try:
        yield
    finally:
        _TOTALS.reset(token)


@dataclass(frozen=True, eq=False)
class Limit:
    """A size may always reach `free`, and beyond that `ratio` times the content behind it, up to `most`."""

    free: int
    ratio: int = 0
    most: int = 2**63

    def check(self, size: int, content: int, what: str, remedy: str) -> None:
        """Refuse a size past the limit. `what` describes it, with braces where the size goes."""
        limit = min(max(self.free, self.ratio * content), self.most)
        if size > limit:
            raise FileError(f"{what.format(f'{size:,}')}, and the limit is {limit:,} for this file. {remedy}")

    def add(self, size: int, content: int, what: str, remedy: str) -> None:
        """Check the total of these amounts and of all that were added before."""
        sizes, contents = _TOTALS.get((Counter(), Counter()))
        sizes[self] += size
        contents[self] += content
        self.check(sizes[self], contents[self], what, remedy)


# Against the packed bytes.
GZIP_BYTES = Limit(2**26, 200, 4 * 2**30)
WORKBOOK_BYTES = Limit(2**26, 200, 2**30)
NPZ_BYTES = Limit(2**26, 200, 16 * 2**30)
PARQUET_BYTES = Limit(2**28, 1000)
PARQUET_CELLS = Limit(10_000_000, 20, 4_000_000_000)
JSON_CELLS = Limit(10_000_000, 2)
# Against the cells or entries that are really there.
WORKBOOK_CELLS = Limit(1_000_000, 100, 50_000_000)
MATRIX_SIDE = Limit(2_000_000, 20, 100_000_000)
PADDED_CELLS = Limit(5_000_000, 4)
COLUMNS = Limit(200_000)
