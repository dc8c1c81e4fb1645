"""Rows and columns of a wide table that hold numbers but no ratings: totals, years, counts and the like."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from .grid import Grid, as_text
from .options import note, quoted
from .words import DETAILS, plain

_SUMMARIES = frozenset(
    ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "count", "votes", "all"]
    + [f"{word}{end}" for word in ("average", "avg", "mean", "median") for end in ("", "rating", "score")]
)
_SUMMARY_WORDS = frozenset(["total", "totals", "average", "averages", "avg", "mean"])
# Such as "Club average" counts only this near the table's edge. Elsewhere it is a title.
_EDGE = 3
# A spreadsheet exports what it shows, which may be rounded to one decimal.
_ROUNDING = 0.051
_SAMPLE = 1000
_MOST_STARS = 10


def without_footnotes(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Return a mask of the rows, less any last ones that have no ratings and stand apart from the table."""
    kept, rated = np.ones(len(grid), bool), np.flatnonzero(~np.isnan(values).all(axis=1))
    if len(rated) > 1:
        usual = grid.lines[rated[-1]] - grid.lines[rated[-1] - 1]
        apart = np.flatnonzero(np.diff(grid.lines[rated[-1] :]) > usual)
        if len(apart):
            first = rated[-1] + apart[0] + 1
            kept[first:] = False
            note(f"From {grid.place(first)} on there are no ratings, so that was left out as a footnote.")
    return kept


def without_summaries(
    grid: Grid, label: int | None, columns: list[int], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the rows and columns, less those whose names and numbers show that they sum up the rest."""
    rows = _suspects(_row_names(grid, label), len(grid))
    headings = _suspects({place: grid.name(column) for place, column in enumerate(columns)}, len(columns))
    kept_rows = _judge(np.delete(values, _exact(headings), axis=1) if rows else values, rows, "row")
    return kept_rows, _judge((values[kept_rows] if headings else values).T, headings, "column")


def _row_names(grid: Grid, label: int | None) -> dict[int, str]:
    """Return, by row, at least the labels that could name a summary. There may be millions of others."""
    if label is None:
        return {}
    words = "|".join(word[:3] for word in _SUMMARIES | DETAILS)
    pattern = rf"^\W*({words})[\w\W]{{0,12}}$|\b({'|'.join(_SUMMARY_WORDS)})\b"
    matches = pc.match_substring_regex(as_text(grid.columns[label]), pattern, ignore_case=True)
    return {
        row: grid.cell(row, label) for row in np.flatnonzero(matches.fill_null(False).to_numpy()).tolist()
    }


def _suspects(names: Mapping[int, str], count: int) -> dict[int, str]:
    return {
        place: name
        for place, name in names.items()
        if _is_exact(name)
        or (not _EDGE <= place < count - _EDGE and not _SUMMARY_WORDS.isdisjoint(map(plain, name.split())))
    }


def _is_exact(name: str) -> bool:
    return plain(name) in _SUMMARIES or plain(name) in DETAILS


def _exact(suspects: Mapping[int, str]) -> list[int]:
    return [place for place, name in suspects.items() if _is_exact(name)]


def _judge(values: np.ndarray, suspects: Mapping[int, str], unit: str) -> np.ndarray:
    """Return a mask of the rows that hold ratings. "Sum" is a name too, and "Total Recall" a film."""
    kept = np.ones(len(values), bool)
    if len(suspects) in (0, len(values)):
        return kept
    kept[list(suspects)] = False
    others, exact = values[kept], _exact(suspects)
    for place in suspects.keys() - exact:
        kept[place] = not _summarises(values[place], others, surely_named=False)
    others = values[kept]
    for place in exact:
        if plain(suspects[place]) in DETAILS:
            kept[place] = not _is_off_scale(values[place], others)
        elif not _summarises(values[place], others, surely_named=True):
            kept[place] = True
            note(
                f"The {unit} {quoted([suspects[place]])} was read as ratings. If it sums up the others, delete it."
            )
    for place, name in suspects.items():
        if not kept[place]:
            reason = "holds no ratings" if plain(name) in DETAILS else "sums up the others"
            note(f"The {unit} {quoted([name])} {reason}, so it was left out.")
    return kept


def _summarises(row: np.ndarray, others: np.ndarray, surely_named: bool) -> bool:
    counts, totals = np.count_nonzero(~np.isnan(others), axis=0), np.nansum(others, axis=0)
    shown = ~np.isnan(row) & (counts > 0)
    if not surely_named and (shown.sum() < 2 or (shown != (counts > 0)).any()):
        return False
    summaries = [totals[shown], totals[shown] / counts[shown]]
    if surely_named:
        summaries += [counts[shown], np.nanmedian(others[:, shown], axis=0)]
    agrees = any(np.allclose(row[shown], summary, atol=_ROUNDING) for summary in summaries)
    return agrees or (surely_named and _is_off_scale(row, others))


def _is_off_scale(row: np.ndarray, others: np.ndarray) -> bool:
    present = row[~np.isnan(row)]
    return bool(2 * (present > np.fmax.reduce(others, axis=None, initial=-np.inf)).sum() > len(present))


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


def note_off_scale(grid: Grid, columns: list[int], values: np.ndarray) -> None:
    """Point out a column or a row, such as ages or ids, that dwarfs all the others."""
    if (place := _dwarfing(values[:_SAMPLE])) is not None:
        note(
            f"Column {grid.headings([columns[place]])} was read as ratings, but its numbers are far larger than "
            "the others. If it names the rows, pass it as user=; if it is neither, delete it."
        )
    elif (place := _dwarfing(values[:_SAMPLE, :_SAMPLE].T)) is not None:
        note(
            f"{grid.place(place).capitalize()} was read as ratings, but its numbers are far larger than the "
            "others. If they are not ratings, delete it."
        )


def _dwarfing(values: np.ndarray) -> int | None:
    """Return the column that is more than twice as large, in most rows, as any value of the others."""
    sizes = np.nan_to_num(np.abs(values))
    largest = sizes.max(axis=0)
    first, second = np.argsort(-largest)[[0, min(1, len(largest) - 1)]].tolist()
    typical = np.median(sizes[:, first])
    return first if typical > _MOST_STARS and typical > 2 * largest[second] > 0 else None
