"""From paths to ratings: open the files, find their table, and read it by its layout."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ..ratings.ratings import Ratings
from ..spelling import option
from . import formats, layouts
from .files import Files
from .formats import MATRICES
from .options import FileError, ReadOptions, naming

Paths = str | PathLike | Iterable[str | PathLike]


def load_ratings(paths: Paths, options: ReadOptions) -> tuple[Ratings, str]:
    """Do as `read_ratings`, and also say how the files were read."""
    given = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not given:
        raise ValueError("there are no paths to read. If they come from a pattern, it matches no file.")
    name = given[0] if len(given) == 1 else None
    with naming(name):
        files = Files(given)
        ratings, layout = _ratings_in(files, options)
        if not len(ratings):
            raise FileError("it holds no ratings." if name else "the files hold no ratings.")
        if options.na_values is None and options.values is None and not options.adds_up:
            layouts.check_marks(ratings)
    if ratings.events is not None and isinstance(clock := ratings.events.when, layouts.Clock):
        ratings.events = replace(ratings.events, when=replace(clock, path=name))
        if options.time is not None or options.time_format is not None:
            ratings.times  # noqa: B018 (times that the caller described are checked at once)
    return ratings, layout + f" in {len(files.folders):,} files" * (len(files.folders) > 1)


def _ratings_in(files: Files, options: ReadOptions) -> tuple[Ratings, str]:
    if options.sheet is not None and files.format != "excel":
        raise FileError(f"it is not a workbook, so it has no sheets. Leave out {option('sheet')}.")
    if options.layout in ("lists", "baskets"):
        rows = files.read(lambda source: layouts.without_header(source.rows(options), options))
        return layouts.read_lists(formats.joined_rows(rows), options)
    if files.format in MATRICES:
        matrices = files.read(lambda source: formats.load_matrix(source.data, source.format))
        return layouts.read_matrix(_one_matrix(matrices, options), MATRICES[files.format], options)
    grid = files.table(options)
    read = layouts.read_long if layouts.choose_layout(grid, options) == "long" else layouts.read_wide
    return read(grid, options)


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
