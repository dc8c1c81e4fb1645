"""Long tables: a row for each rating."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..scoring.ratings import RatedTwiceError, Ratings
from .cells import encode, labels_in, ratings_in
from .columns import long_columns
from .grid import Grid, blank
from .header import too_many_fields
from .options import FileError, ReadOptions, note, quoted


def read_long(grid: Grid, options: ReadOptions) -> tuple[Ratings, str]:
    """Return the ratings, and a few words on how they were read."""
    columns = long_columns(grid, options, ("user", "item", "rating"))
    check_fields(grid, max(columns.values()))
    # Arrow releases the interpreter while it hashes, so the three columns are worked on at once.
    with ThreadPoolExecutor(2) as pool:
        encoded = pool.map(encode, [grid.columns[columns["user"]], grid.columns[columns["item"]]])
        rated = "rating" in columns
        values = ratings_in(grid, [columns["rating"]], options)[0] if rated else np.ones(len(grid))
        users, user_codes = labels_in(grid, columns["user"], "user", next(encoded))
        items, item_codes = labels_in(grid, columns["item"], "item", next(encoded))
    if grid.names is None and options.header is None and not rated:
        _note_possible_header(grid, users, user_codes)
    ratings = _collect(grid, (users, items), (user_codes, item_codes), values, options.duplicates)
    headings = grid.headings([columns[role] for role in ("user", "item", "rating") if role in columns])
    return ratings, f"a long table (columns {headings})"


def _collect(
    grid: Grid, labels: Sequence[np.ndarray], codes: Sequence[np.ndarray], values: np.ndarray, duplicates: str
) -> Ratings:
    # Arrow sorts text several times faster than Python, so labels travel as their ranks.
    ranks = [pc.rank(pa.array(side), tiebreaker="dense").to_numpy().astype(np.int64) - 1 for side in labels]
    try:
        ranked = Ratings.from_codes(ranks[0], ranks[1], codes[0], codes[1], values, duplicates=duplicates)
    except RatedTwiceError as error:
        first, second = error.positions
        user, item = (side.item(code[first]) for side, code in zip(labels, codes, strict=True))
        clash = RatedTwiceError(user, item, error.values, error.positions)
        raise FileError(f"{grid.place(first)} and {grid.place(second)}: {clash}") from None
    users, items = (
        side[np.unique(rank, return_index=True)[1]] for side, rank in zip(labels, ranks, strict=True)
    )
    return Ratings(users, items, ranked.rows)


def _note_possible_header(grid: Grid, users: np.ndarray, codes: np.ndarray) -> None:
    """Among nothing but text, unfamiliar column names look like one more user and item."""
    if users.dtype == object and np.count_nonzero(codes == codes[0]) == 1:
        note(f"{grid.place(0).capitalize()} was read as data. If it names the columns, pass header=True.")


def check_fields(grid: Grid, last_needed: int) -> None:
    """Refuse a line with too few or too many fields, whose cells may stand under the wrong headings."""
    if grid.unit != "line":
        return
    if grid.columns[last_needed].null_count and not _is_rare(grid, last_needed):
        row = int(grid.columns[last_needed].is_null().to_numpy().argmax())
        cells = [cell for cell in grid.texts(np.array([row]))[0] if cell]
        raise grid.refuse(row, f"it has too few fields: only {quoted(cells)}. Complete it or delete it.")
    for place in range(grid.width) if grid.names is None else ():
        if _is_rare(grid, place) and not (empty := blank(grid.columns[place])).all():
            raise too_many_fields(grid, int(empty.argmin()), place)


def _is_rare(grid: Grid, column: int) -> bool:
    return grid.names is None and 2 * grid.columns[column].null_count > len(grid)
