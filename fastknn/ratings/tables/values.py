"""Whole columns as the values of ratings: numbers as people write them, or words for events."""

import re
import unicodedata

import numpy as np

from ...spelling import option
from ..errors import TableError
from ..events import check_words, without_negatives, worth
from ..marks import without_marks
from ..options import ReadOptions
from ..times import Refuse
from .cells import MISSING_MARKS, Kind, clean, rough_number
from .grid import Grid

_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_WITH_COMMA = r"[-+]?[\d. ]*,[\d.,]+([eE][-+]?\d+)?"
# 1,234 or 1.234 may have a mark for decimals or for thousands.
_DOUBTFUL = r"[-+]?[1-9]\d{0,2}([,.]\d{3})+([,.]\d*)?"
_SURE_COMMA = f"(?!{_DOUBTFUL}$){_WITH_COMMA}"
_SURE_POINT = rf"(?!{_DOUBTFUL}$).*\..*"


def numbers_in(grid: Grid, columns: list[int], decimal: str | None = None) -> np.ndarray:
    """Return the numbers in some columns, with shape (rows, columns) and NaN where one is missing."""
    # Where semicolons part the cells, 1.500 is as likely to be fifteen hundred, so such cells need a closer look.
    points_group = decimal is None and grid.separator == ";"
    mark = decimal or _sampled_mark(grid, columns)
    values = None if points_group and not mark else grid.floats(columns, mark or ".")
    if values is None:
        texts, codes = grid.words(columns)
        codes = codes.reshape(len(columns), len(grid)).T

        def refuse(code: int, problem: str) -> TableError:
            return _refuse(grid, columns, int((codes == code).argmax()), problem)

        lines = _as_lines(texts, MISSING_MARKS | grid.marks)
        values = _parse(lines, decimal or _decimal_mark(lines, points_group, refuse), refuse)[codes]
    # As numbers too, so that the mark 99 also covers 99.00.
    values = without_marks(values, map(rough_number, grid.marks))
    if (infinite := np.isinf(values)).any():
        problem = f"is infinite. Correct it, or add it to {option('na_values')}"
        raise _refuse(grid, columns, int(infinite.argmax()), problem)
    return values


def worth_in(grid: Grid, column: int, options: ReadOptions) -> np.ndarray:
    """Return the value of each row's event, with shape (rows, 1) and NaN where it has none."""
    texts, codes = grid.words([column])
    values = {clean(word): value for word, value in check_words(options.values).items()}
    words = ["" if word not in values and grid.kind(word) is Kind.MISSING else word for word in texts]

    def refuse(code: int, problem: str) -> TableError:
        return _refuse(grid, [column], int((codes == code).argmax()), problem)

    return worth(words, values, refuse)[codes, None]


def checked_counts(grid: Grid, columns: list[int], values: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Return the values of some columns with the negative ones treated as the options say."""
    are_counts = options.adds_up and not options.values
    return without_negatives(
        values, options.negatives, are_counts, lambda place, problem: _refuse(grid, columns, place, problem)
    )


def _refuse(grid: Grid, columns: list[int], place: int, problem: str) -> TableError:
    row, column = divmod(place, len(columns))
    return grid.refuse_cell(row, columns[column], f"{problem}.")


def _as_lines(texts: list[str], marks: frozenset[str]) -> str:
    """Return cells as the lines of one text, which is quick to search, with an empty line for a missing value."""
    lines = "\n".join("" if text.casefold() in marks else text.replace("\n", "?") for text in texts)
    return unicodedata.normalize("NFKC", lines).replace("−", "-")


def _parse(lines: str, decimal: str, refuse: Refuse) -> np.ndarray:
    group = "[, ']" if decimal == "." else "[. ']"
    grouped = rf"(?m)^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$"
    lines = re.sub(grouped, lambda number: re.sub(group, "", number[0]), lines).replace(decimal, ".")
    if (wrong := _first_line(lines, f"(?!{_PLAIN}$).+")) is not None:
        problem = (
            f"""is not a number. Correct it or, if it means "not rated", add it to {option("na_values")}"""
        )
        if _first_line(lines, _PLAIN) is None:
            problem += (
                f". If the column holds words for events, say what each is worth with {option('values')}"
            )
        raise refuse(wrong, problem)
    return np.array([line or "nan" for line in lines.split("\n")], np.float64)


def _sampled_mark(grid: Grid, columns: list[int]) -> str:
    """Return the decimal mark that a sample shows, or "" if it shows none."""
    written = [column for column in columns[:100] if grid.storage[column] == "text"]
    lines = "\n".join(grid.sample(written).ravel()) if written else ""
    shown = (
        mark
        for mark, form in ((",", _SURE_COMMA), (".", _SURE_POINT))
        if _first_line(lines, form) is not None
    )
    return next(shown, "")


def _decimal_mark(lines: str, points_group: bool, refuse: Refuse) -> str:
    """Return the decimal mark. 4,5 beside 3.5 is two people's habits, and 4,5 settles 3,125."""
    if _first_line(lines, _WITH_COMMA) is None:
        mark, is_settled = ".", not points_group or _first_line(lines, _SURE_POINT) is not None
    else:
        mark, is_settled = ",", "." not in lines and _first_line(lines, _SURE_COMMA) is not None
    if not is_settled and (doubtful := _first_line(lines, _DOUBTFUL)) is not None:
        choices = f"{option('decimal', ',')} or {option('decimal', '.')}"
        raise refuse(doubtful, f"may have a mark for decimals or for thousands. Pass {choices} to say")
    return mark


def _first_line(lines: str, pattern: str) -> int | None:
    """Return the number, from 0, of the first line that fits a pattern from end to end."""
    found = re.search(f"(?m)^{pattern}$", lines)
    return found and lines.count("\n", 0, found.start())
