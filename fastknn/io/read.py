"""From paths to ratings: open the files, find their table, and read it by its layout."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from ..ratings.options import ReadOptions
from ..ratings.ratings import Ratings
from ..ratings.tables.layout import choose_layout
from ..ratings.tables.long import read_long
from ..ratings.tables.wide import read_wide
from ..spelling import option
from .errors import FileError, naming
from .files import Files
from .formats.matrices import MATRICES, load_matrix
from .header import check_lines
from .lists import read_lists, without_header
from .matrix import read_matrix
from .parts import joined_rows


def load_ratings(
    paths: str | PathLike | Iterable[str | PathLike], options: ReadOptions
) -> tuple[Ratings, str]:
    """Do as `read_ratings`, and also say how the files were read."""
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not given:
        raise ValueError("there are no paths to read. If they come from a pattern, it matches no file.")
    name = given[0] if len(given) == 1 else None
    with naming(name):
        files = Files(given)
        ratings, how = _ratings_in(files, options)
        if not len(ratings):
            raise FileError("it holds no ratings." if name else "the files hold no ratings.")
    # Arrow would keep the memory of the table, which is more than that of the ratings.
    pa.default_memory_pool().release_unused()
    if ratings.events is not None:
        ratings.events = replace(ratings.events, when=partial(_times_in, name, ratings.events.when))
    return ratings, how + f" in {len(files.folders):,} files" * (len(files.folders) > 1)


def _times_in(path: str | PathLike | None, when: Any, rows: np.ndarray) -> np.ndarray:
    with naming(path):
        return when(rows)


def _ratings_in(files: Files, options: ReadOptions) -> tuple[Ratings, str]:
    if options.sheet is not None and files.format != "excel":
        raise FileError(f"it is not a workbook, so it has no sheets. Leave out {option('sheet')}.")
    if options.layout in ("lists", "baskets"):
        rows = files.read(lambda source: without_header(source.rows(options), options))
        return read_lists(joined_rows(rows), options)
    if files.format in MATRICES:
        matrices = files.read(lambda source: load_matrix(source.data, source.format))
        return read_matrix(_one_matrix(matrices, options), MATRICES[files.format], options)
    grid = files.table(options)
    check_lines(grid, options)
    contents, how = (read_long if choose_layout(grid, options) == "long" else read_wide)(grid, options)
    return Ratings(*contents), how


def _one_matrix(matrices: dict[str, Any], options: ReadOptions) -> Any:
    (name, first), *others = matrices.items()
    if not others:
        return first
    if options.layout != "long" or not isinstance(first, np.ndarray):
        raise FileError(
            "matrices have no labels, so it is unclear how several belong together. Save them as one, or "
            f"as .npy rows of user, item and rating for {option('layout', 'long')}."
        )
    for other, matrix in others:
        if matrix.shape[1] != first.shape[1]:
            raise FileError(f"{name} and {other} differ in width. Give all files the same columns.")
    return np.concatenate(list(matrices.values()))
