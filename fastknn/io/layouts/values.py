"""Cells to the values of ratings. Each distinct cell is examined once."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...ratings.ratings import Ratings
from ...ratings.wide import zeros_stand_out
from ...spelling import option
from ..formats import Grid, encode
from ..options import FileError, ReadOptions
from ..words import MISSING_MARKS, rough_number
from .labels import cast, cleaned, matches

_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
# Customary marks for a missing value, each with the largest rating beside which it stands out.
_SENTINELS = {99: 20, -99: 20, 999: 100, -999: 100, 9999: 100, -9999: 100}

# Makes the error for the cell with this position among the distinct ones.
Refuse = Callable[[int, str], FileError]


def ratings_in(grid: Grid, columns: list[int], options: ReadOptions) -> np.ndarray:
    """Return the ratings in some columns, with shape (len(columns), len(grid)) and NaN where missing."""
    values = np.empty((len(columns), len(grid)))
    written = []
    for place, column in enumerate(columns):
        if grid.is_numeric(column):
            values[place] = grid.columns[column].cast(pa.float64(), safe=False).to_numpy()
        elif (
            len(columns) == 1
            and options.decimal != ","
            and (numbers := cast(grid.stacked(columns), pa.float64()))
        ):
            values[place] = numbers.to_numpy()
        else:
            written.append(place)

    def refuse(found: np.ndarray, places: Sequence[int], problem: str) -> FileError:
        row, place = np.argwhere(found.T)[0]
        return grid.refuse_cell(row, columns[places[place]], problem)

    if written:
        distinct, codes = encode(grid.stacked([columns[place] for place in written]))
        codes = codes.reshape(len(written), len(grid))
        numbers = _parse(
            distinct, grid, options.decimal, lambda code, why: refuse(codes == code, written, why)
        )
        for place, column_codes in zip(written, codes, strict=True):
            numbers.take(column_codes, out=values[place], mode="clip")
    blank_out(values, options.na_values or ())
    if np.isinf(values).any():
        problem = f"is infinite. Correct it, or add it to {option('na_values')}."
        raise refuse(np.isinf(values), range(len(columns)), problem)
    return values


def blank_out(values: np.ndarray, marks: Iterable[str]) -> None:
    """Set to NaN the values that equal a mark, so that the mark 99 also covers 99.00."""
    for number in map(rough_number, marks):
        if not np.isnan(number):
            values[values == number] = np.nan


def check_marks(ratings: Ratings) -> None:
    """Refuse a number that may well stand for "not rated"."""
    values = ratings.rows.values
    if (mark := _likely_mark(values, full=len(values) == math.prod(ratings.shape))) is not None:
        raise FileError(
            f'{mark} does not fit the scale of the other ratings. If it means "not rated", '
            f"pass {option('na_values', mark)}. If it is a rating, pass {option('na_values', '')}."
        )


def _likely_mark(values: np.ndarray, full: bool) -> int | None:
    low, high = float(values.min()), float(values.max())
    for mark, usual in _SENTINELS.items():
        # A few other large numbers, such as a column of counts, do not make it a rating.
        large = values[np.abs(values) > usual] if abs(mark) <= max(high, -low) else values
        if 0 < len(large) < len(values) and (large == mark).mean() > 0.8:
            return mark
    if low in (-1, -9) and high > 0 and high != -low and (values[values < 0] == low).all():
        return int(low)
    return 0 if low <= 0 and zeros_stand_out(values, full) else None


def _parse(texts: pa.Array, grid: Grid, decimal: str | None, refuse: Refuse) -> np.ndarray:
    """Return the number in each text, of which there may be millions."""
    texts = cleaned(texts)
    missing = pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_MARKS | grid.marks))
    texts = pc.replace_substring(pc.utf8_normalize(pc.if_else(missing, None, texts), "NFKC"), "−", "-")
    decimal = decimal or _guess_decimal(texts, refuse)
    group = "[, ']" if decimal == "." else "[. ']"
    grouped = matches(texts, rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?")
    if grouped.any():
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, group, ""), texts)
    texts = pc.replace_substring(texts, decimal, ".")
    unreadable = ~matches(texts, _PLAIN_NUMBER) & ~missing.to_numpy(zero_copy_only=False)
    if unreadable.any():
        problem = (
            f"""is not a number. Correct it or, if it means "not rated", add it to {option("na_values")}."""
        )
        if not matches(texts, _PLAIN_NUMBER).any():
            problem += (
                f" If the column holds words for events, say what each is worth with {option('values')}."
            )
        raise refuse(int(unreadable.argmax()), problem)
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _guess_decimal(texts: pa.Array, refuse: Refuse) -> str:
    commas = matches(texts, r"[-+]?[\d. ]*,[\d.,]+([eE][-+]?\d+)?")
    if not commas.any():
        return "."
    doubtful = matches(texts, r"[-+]?[1-9]\d{0,2}([,.]\d{3})+([,.]\d*)?")
    points = matches(texts, r".*\..*")
    # 4,5 beside 3.5 is two people's habits, and 4,5 settles 3,125. But 1,234 or 1.234 may group thousands.
    if doubtful[commas].all() or (doubtful.any() and points.any()):
        problem = (
            f"may have a mark for decimals or for thousands. "
            f"Pass {option('decimal', ',')} or {option('decimal', '.')} to say."
        )
        raise refuse(int(doubtful.argmax()), problem)
    return ","
