"""From a path to ratings: open the file, find its table, and read it by its layout."""

from os import PathLike
from typing import NamedTuple

import numpy as np

from ..scoring.ratings import Ratings
from .columns import guess_layout
from .header import check_spacing, find_table
from .long import read_long
from .matrices import read_matrix
from .options import FileError, ReadOptions, naming, note
from .source import open_source, read_grid
from .wide import read_wide

# Customary marks for a missing value, each with the largest rating beside which it stands out.
_SENTINELS = {99: 20, -99: 20, 999: 100, -999: 100, 9999: 100, -9999: 100}


class Loaded(NamedTuple):
    """Ratings, and a few words on how their file was read."""

    ratings: Ratings
    layout: str


def load_ratings(path: str | PathLike, options: ReadOptions) -> Loaded:
    """Do as `read_ratings`, and also say how the file was read."""
    with naming(path):
        source = open_source(path)
        if options.sheet is not None and source.format != "excel":
            raise FileError("it is not a workbook, so it has no sheets. Leave out sheet=.")
        if source.format in ("npy", "npz", "mtx"):
            ratings, layout = read_matrix(source, options)
        else:
            grid = find_table(read_grid(source, options), options)
            del source
            check_spacing(grid)
            read = read_long if guess_layout(grid, options) == "long" else read_wide
            ratings, layout = read(grid, options)
        if not len(ratings):
            raise FileError("it holds no ratings.")
        if options.na_values is None:
            _check_for_unstated_marks(ratings)
    return Loaded(ratings, layout)


def _check_for_unstated_marks(ratings: Ratings) -> None:
    """Catch numbers that very likely stand for "not rated"."""
    values = ratings.rows.values
    largest = max(values.max(), -values.min())
    for mark, usual in _SENTINELS.items():
        if abs(mark) <= largest:
            is_large = np.abs(values) > usual
            # A few other large numbers, such as a column of counts, do not make it a rating.
            if not is_large.all() and (values[is_large] == mark).mean() > 0.8:
                raise FileError(
                    f'{mark} stands far from the other ratings. If it means "not rated", '
                    f'pass na_values={mark}. If it is a rating, pass na_values="".'
                )
    users, items = ratings.shape
    if len(values) == users * items and 2 * np.count_nonzero(values) < len(values):
        note('Most cells are 0, which counts as a rating. If it means "not rated", pass na_values=0.')
