"""Rows and columns of a wide table that hold numbers but no ratings: totals, years, counts and the like."""

import numpy as np
import pyarrow as pa

from ...ratings.column_names import plain
from ...spelling import option
from ..formats import Grid
from ..options import FileError, ReadOptions, note, quoted
from ..words import DETAILS
from .labels import matches

_SUMMARY = r"(grand ?)?totals?|summe|sum|gesamt|count|votes|all|(average|avg|mean|median)\W?(rating|score)?"
# Such as "Club average", but also "Total Recall".
_SUMMARY_WORD = r"(?is).*\b(totals?|averages?|avg|mean)\b.*"
_DETAIL = "|".join(r"[\W_]?".join(name) for name in DETAILS)
# A spreadsheet exports what it shows, which may be rounded to one decimal.
_ROUNDING = 0.051
_SAMPLE = 1000
_MOST_STARS = 10


def doubt(options: ReadOptions, problem: str, remedy: str = "Delete it") -> None:
    """Refuse numbers that may be no ratings, unless the caller has said that the table is a wide one."""
    if options.layout != "wide":
        raise FileError(f"{problem}. {remedy} or, if it holds ratings, pass {option('layout', 'wide')}.")
    note(f"Although {problem}, it was read as ratings.")


def without_footnotes(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Return a mask of the rows, less any last ones that have no ratings and stand apart from the table."""
    kept, rated = np.ones(len(grid), bool), np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(rated) > 1:
        usual = grid.lines[rated[-1]] - grid.lines[rated[-1] - 1]
        if len(apart := np.flatnonzero(np.diff(grid.lines[rated[-1] :]) > usual)):
            first = rated[-1] + apart[0] + 1
            kept[first:] = False
            note(f"From {grid.place(first)} on there are no ratings, so that was left out as a footnote.")
    return kept


def named_extras(names: pa.Array) -> np.ndarray:
    """Return a mask of the names that are just those of a summary or a detail."""
    return matches(names, rf"(?i)\W*({_SUMMARY}|{_DETAIL})\W*")


def without_extras(values: np.ndarray, names: pa.Array, unit: str, options: ReadOptions) -> np.ndarray:
    """Return a mask of the rows, less those whose names and numbers both show that they are no ratings."""
    sure = named_extras(names)
    kept = ~(sure | matches(names, _SUMMARY_WORD))
    if kept.all() or not kept.any():
        return np.ones(len(kept), bool)
    # The doubtful names come first, since they may be films that the sure ones sum up.
    for place in sorted(np.flatnonzero(~kept), key=sure.__getitem__):
        name, row = names[place].as_py(), values[place]
        others = values[kept] if sure[place] else np.delete(values, [place, *np.flatnonzero(sure)], axis=0)
        off_scale = 2 * (row > np.fmax.reduce(others, axis=None)).sum() > np.count_nonzero(~np.isnan(row))
        if plain(name) in DETAILS:
            reason = "holds no ratings" * bool(off_scale)
        else:
            reason = "sums up the others" * bool(
                (sure[place] and off_scale) or _sums_up(row, others, sure[place])
            )
            if sure[place] and not reason:
                doubt(options, f"the {unit} {quoted([name])} may sum up the others")
        if reason:
            note(f"The {unit} {quoted([name])} {reason}, so it was left out.")
        kept[place] = not reason
    return kept


def _sums_up(row: np.ndarray, others: np.ndarray, surely_named: bool) -> bool:
    counts, totals = np.count_nonzero(~np.isnan(others), axis=0), np.nansum(others, axis=0)
    shown = ~np.isnan(row) & (counts > 0)
    summaries = [totals[shown], totals[shown] / counts[shown]]
    if surely_named:
        summaries += [counts[shown], np.nanmedian(others[:, shown], axis=0)]
    elif shown.sum() < 2 or (shown != (counts > 0)).any():
        return False
    return any(np.allclose(row[shown], summary, atol=_ROUNDING) for summary in summaries)


def counts_ratings(values: np.ndarray) -> bool:
    """Tell whether the first column counts each row's ratings, as in the Jester data.

    If it does so only when the largest value is left uncounted, that value marks a gap, and is blanked.
    """
    counts, rest = values[:, 0], values[:, 1:]
    if values.size < 50 or not rest.size or len(counts) < 2:
        return False
    for mark in np.nan, np.fmax.reduce(rest, axis=None):
        agrees = np.count_nonzero(~np.isnan(rest) & (rest != mark), axis=1) == counts
        # A few rows may have been edited since, and a count that equals a caller's mark has been blanked.
        if agrees.mean() > 0.8 and len(np.unique(counts[agrees])) > 1:
            rest[rest == mark] = np.nan
            gaps = "" if np.isnan(mark) else f" It shows that {mark:g} marks a missing rating."
            note(f"The first column counts each row's ratings, so it was left out.{gaps}")
            return True
    return False


def dwarfing(values: np.ndarray) -> int | None:
    """Return the column that is more than twice as large, in most rows, as any value of the others."""
    sizes = np.nan_to_num(np.abs(values[:_SAMPLE]))
    largest = sizes.max(axis=0)
    first, second = np.argsort(-largest)[[0, min(1, len(largest) - 1)]].tolist()
    typical = np.median(sizes[:, first])
    return first if typical > _MOST_STARS and typical > 2 * largest[second] > 0 else None
