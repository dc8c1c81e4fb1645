"""Rows and columns of a wide table that hold numbers but no ratings: totals, years, counts and the like."""

import re

import numpy as np

from ...spelling import option, quoted
from ..column_names import DETAILS, plain
from ..errors import TableError
from ..marks import without_marks
from ..options import ReadOptions
from .grid import Grid

_SUMMARY = r"(grand ?)?totals?|summe|sum|gesamt|count|votes|all|(average|avg|mean|median)\W?(rating|score)?"
_DETAIL = "|".join(r"[\W_]?".join(name) for name in DETAILS)
# These find the lines of a text that are just such a name, and those like "Club average" or "Total Recall".
_SURE = re.compile(rf"\n[^\w\n]*({_SUMMARY}|{_DETAIL})[^\w\n]*(?=\n)")
_POSSIBLE = re.compile(r"\b(totals?|averages?|avg|mean)\b")
# A spreadsheet exports what it shows, which may be rounded to one decimal.
_ROUNDING = 0.051
_SAMPLE = 1000
_HIGHEST_STAR = 10


def doubt(grid: Grid, options: ReadOptions, problem: str, remedy: str = "Delete it") -> None:
    """Refuse numbers that may be no ratings, unless the caller has said that the table is a wide one."""
    if options.layout != "wide":
        raise TableError(f"{problem}. {remedy} or, if it holds ratings, pass {option('layout', 'wide')}.")
    grid.note(f"Although {problem}, it was read as ratings.")


def without_counts(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Return the values less a first column that counts each row's ratings, as in the Jester data.

    If it does so only when the largest value is left uncounted, that value marks a gap, and is blanked.
    """
    counts, rest = values[:_SAMPLE, 0], values[:_SAMPLE, 1:]
    if values.size < 50 or not rest.size or len(counts) < 2 or np.isnan(counts).mean() > 0.2:
        return values
    for mark in np.nan, np.fmax.reduce(rest, axis=None):
        agrees = np.count_nonzero(~np.isnan(rest) & (rest != mark), axis=1) == counts
        # A few rows may have been edited since, and a count that equals a caller's mark has been blanked.
        if agrees.mean() > 0.8 and len(np.unique(counts[agrees])) > 1:
            gaps = "" if np.isnan(mark) else f" It shows that {mark:g} marks a missing rating."
            grid.note(f"The first column counts each row's ratings, so it was left out.{gaps}")
            return without_marks(values[:, 1:], [mark])
    return values


def _without_footnotes(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Return a mask of the rows, less any last ones that have no ratings and stand apart from the table."""
    kept = np.ones(len(grid), bool)
    if np.isnan(values[-1]).all() and len(rated := np.flatnonzero(~np.isnan(values).all(axis=1))) > 1:
        usual = grid.lines[rated[-1]] - grid.lines[rated[-1] - 1]
        if len(apart := np.flatnonzero(np.diff(grid.lines[rated[-1] :]) > usual)):
            first = rated[-1] + apart[0] + 1
            kept[first:] = False
            grid.note(
                f"From {grid.place(first)} on there are no ratings, so that was left out as a footnote."
            )
    return kept


def rated_cells(
    grid: Grid, values: np.ndarray, row_labels: np.ndarray, headings: list[str], options: ReadOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the rows and of the columns, less those whose names and numbers show them to be no ratings."""
    rows, ordinary = _without_footnotes(grid, values), ~_matching(headings, _SURE)
    if row_labels.dtype == object:
        body = values[: rows.sum(), slice(None) if ordinary.all() or not ordinary.any() else ordinary]
        rows[: len(body)] = _ordinary_rows(grid, body, row_labels[rows].tolist(), "row", options)
    return rows, _ordinary_rows(grid, (values if rows.all() else values[rows]).T, headings, "column", options)


def _ordinary_rows(
    grid: Grid, values: np.ndarray, names: list[str], unit: str, options: ReadOptions
) -> np.ndarray:
    sure = _matching(names, _SURE)
    kept = ~(sure | _matching(names, _POSSIBLE))
    if kept.all() or not kept.any():
        return np.ones(len(kept), bool)
    # The doubtful names come first, since they may be films that the sure ones sum up.
    for place in sorted(np.flatnonzero(~kept), key=sure.__getitem__):
        name, row = names[place], values[place]
        others = values[kept] if sure[place] else np.delete(values, [place, *np.flatnonzero(sure)], axis=0)
        off_scale = 2 * (row > np.fmax.reduce(others, axis=None)).sum() > np.count_nonzero(~np.isnan(row))
        is_detail = plain(name) in DETAILS
        is_extra = (sure[place] and off_scale) or (not is_detail and _sums_up(row, others, sure[place]))
        if sure[place] and not (is_extra or is_detail):
            doubt(grid, options, f"the {unit} {quoted([name])} may sum up the others")
        if is_extra:
            reason = "holds no ratings" if is_detail else "sums up the others"
            grid.note(f"The {unit} {quoted([name])} {reason}, so it was left out.")
        kept[place] = not is_extra
    return kept


def _matching(names: list[str], pattern: re.Pattern) -> np.ndarray:
    """Return a mask of the names in which a pattern is found. Searching them as one text is many times faster."""
    text = "\n".join(["", *names, ""]).lower()
    if text.count("\n") > len(names) + 1:
        return _matching([name.replace("\n", " ") for name in names], pattern)
    found = np.zeros(len(names), bool)
    line, start = -1, 0
    for match in pattern.finditer(text):
        line, start = line + text.count("\n", start, match.end()), match.end()
        found[line] = True
    return found


def _sums_up(row: np.ndarray, others: np.ndarray, surely_named: bool) -> bool:
    counts, totals = np.count_nonzero(~np.isnan(others), axis=0), np.nansum(others, axis=0)
    shown = ~np.isnan(row) & (counts > 0)
    summaries = [totals[shown], totals[shown] / counts[shown]]
    if surely_named:
        summaries += [counts[shown], np.nanmedian(others[:, shown], axis=0)]
    elif shown.sum() < 2 or (shown != (counts > 0)).any():
        return False
    return any(np.allclose(row[shown], summary, atol=_ROUNDING) for summary in summaries)


def check_sizes(grid: Grid, columns: list[int], values: np.ndarray, options: ReadOptions) -> None:
    """Question a column or a row whose numbers dwarf all the others."""
    if not max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) > _HIGHEST_STAR:
        return
    if (place := _dwarfing(values)) is not None:
        doubt(
            grid, options, f"column {grid.headings([columns[place]])} has far larger numbers than the others"
        )
    elif (place := _dwarfing(values.T)) is not None:
        doubt(grid, options, f"{grid.place(place)} has far larger numbers than the others")


def _dwarfing(values: np.ndarray) -> int | None:
    """Return the column that is more than twice as large, in most rows, as any value of the others."""
    sample = values[:_SAMPLE]
    largest = np.nan_to_num(np.fmax(np.fmax.reduce(sample), -np.fmin.reduce(sample)))
    first, second = np.argsort(-largest)[[0, min(1, len(largest) - 1)]].tolist()
    typical = np.median(np.nan_to_num(np.abs(sample[:, first])))
    return first if typical > _HIGHEST_STAR and typical > 2 * largest[second] > 0 else None
