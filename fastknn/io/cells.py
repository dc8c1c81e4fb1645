"""Whole columns of cells to labels and to ratings. Each distinct cell is examined once."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .grid import Grid, as_text
from .options import FileError, ReadOptions, note, quoted
from .words import MISSING_MARKS, Kind, clean, kind_of

_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_FORMATTED_NUMBER = re.compile(r"\d+\.0+|[\d.]+[Ee]\+\d+|\d{1,3}([,. ]\d{3})+|[０-９]+")
# Names that people type are few. Beyond this many, labels are ids.
_MOST_COMPARED = 20_000

# Makes the error for the cell with this position among the distinct ones.
Refuse = Callable[[int, str], FileError]


class Encoded(NamedTuple):
    """Cells as ``distinct[codes]``, with the distinct ones in order of appearance."""

    distinct: pa.Array
    codes: np.ndarray


def encode(cells: pa.ChunkedArray) -> Encoded:
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    return Encoded(chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks]))


def labels_in(
    grid: Grid, column: int, noun: str, cells: Encoded | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's labels, which may repeat, and each row's position among them."""
    distinct, codes = cells or encode(grid.columns[column])
    if pa.types.is_floating(distinct.type):
        # pandas stores ids as floats once any is missing.
        numbers = distinct.to_numpy(zero_copy_only=False)
        whole = ((numbers == np.floor(numbers)) & (np.abs(numbers) <= 2**53)).all()
        distinct = pa.array(numbers.astype(np.int64) if whole else numbers, from_pandas=True)
    texts = _cleaned(as_text(distinct).fill_null(""))
    if (first_blank := pc.index(texts, "").as_py()) >= 0:
        problem = (
            f"the {noun} in column {grid.headings([column])} is blank. Fill it in or delete the {grid.unit}."
        )
        raise grid.refuse(int(np.argmax(codes == first_blank)), problem)
    return as_labels(texts, noun), codes


def _cleaned(texts: pa.Array) -> pa.Array:
    if pc.all(pc.ascii_is_printable(texts)).as_py():
        return pc.ascii_trim_whitespace(texts)
    return pa.array(map(clean, texts.to_pylist()), pa.string())


def as_labels(texts: pa.Array, noun: str) -> np.ndarray:
    """Return integers if they would be written back just as these texts are, and otherwise the texts."""
    integers = _cast(texts, pa.int64())
    if integers is not None and integers.cast(pa.string()).equals(texts):
        return integers.to_numpy()
    _note_lookalikes(texts, noun)
    return texts.to_numpy(zero_copy_only=False)


def _cast(texts: pa.Array, type: pa.DataType) -> pa.Array | None:
    try:
        # A cast that fails is slow over many cells, and the first few nearly always tell.
        texts[:100].cast(type)
        return texts.cast(type)
    except pa.ArrowInvalid:
        return None


def _note_lookalikes(texts: pa.Array, noun: str) -> None:
    """Point out labels that are probably one name typed in two ways. Merging them is not ours to do."""
    texts = texts[:_MOST_COMPARED].unique()
    keys = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(texts, "NFKD")), r"\.0?$|( ) +", r"\1")
    codes = keys.dictionary_encode().indices.to_numpy()
    if len(repeats := np.flatnonzero(codes != np.arange(len(codes)))):
        pair = texts.take([codes[repeats[0]], repeats[0]]).to_pylist()
        note(f"These {noun}s are spelled differently, so they count as two: {quoted(pair)}.")
    first = texts[:100].to_pylist()
    odd = next(filter(_FORMATTED_NUMBER.fullmatch, first), None)
    if odd and all(kind_of(text) is Kind.NUMBER for text in first):
        note(
            f"The {noun}s are kept as text, spelled like {odd!r}. If they are ids that a spreadsheet formatted "
            "as numbers, it may have rounded them too: export them as text."
        )


def ratings_in(grid: Grid, columns: list[int], options: ReadOptions) -> np.ndarray:
    """Return the ratings in some columns, with shape (len(columns), len(grid)) and NaN where missing."""
    values = np.empty((len(columns), len(grid)))
    written = []
    for place, column in enumerate(columns):
        cells = grid.columns[column]
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            values[place] = cells.cast(pa.float64(), safe=False).to_numpy()
        elif (
            len(columns) == 1 and options.decimal != "," and (numbers := _cast(as_text(cells), pa.float64()))
        ):
            values[place] = numbers.to_numpy()
        else:
            written.append(place)
    if written:
        numbers, codes = _read_written(grid, [columns[place] for place in written], options.decimal)
        for place, column_codes in zip(written, codes, strict=True):
            numbers.take(column_codes, out=values[place], mode="clip")
    blank_out(values, options.na_values or ())
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values.T))[0]
        raise _refuse_cell(grid, row, columns[place], "is infinite. Correct it, or add it to na_values=.")
    return values


def _read_written(grid: Grid, columns: list[int], decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers in columns of text, as ``numbers[codes]`` with a row of codes for each column."""
    chunks = [chunk for column in columns for chunk in as_text(grid.columns[column]).chunks]
    distinct, codes = encode(pa.chunked_array(chunks, pa.string()))
    codes = codes.reshape(len(columns), len(grid))

    def refuse(code: int, problem: str) -> FileError:
        row, place = np.argwhere(code == codes.T)[0]
        return _refuse_cell(grid, row, columns[place], problem)

    return _parse(distinct.fill_null(""), grid, decimal, refuse), codes


def _refuse_cell(grid: Grid, row: int, column: int, problem: str) -> FileError:
    return grid.refuse(
        row, f"{quoted([grid.cell(row, column)])} in column {grid.headings([column])} {problem}"
    )


def blank_out(values: np.ndarray, marks: Iterable[str]) -> None:
    """Set to NaN the values that equal a mark, so that the mark 99 also covers 99.00."""
    for mark in marks:
        if kind_of(mark) is Kind.NUMBER and not np.isnan(number := rough_number(mark)):
            values[values == number] = np.nan


def rough_number(text: str) -> float:
    """Read a number well enough to guess a layout from it. Anything else is NaN."""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def _parse(texts: pa.Array, grid: Grid, decimal: str | None, refuse: Refuse) -> np.ndarray:
    """Return the number in each text, of which there may be millions."""
    texts = _cleaned(texts)
    missing = pc.is_in(pc.utf8_lower(texts), pa.array(MISSING_MARKS | grid.marks))
    texts = pc.replace_substring(pc.utf8_normalize(pc.if_else(missing, None, texts), "NFKC"), "−", "-")
    decimal = decimal or _guess_decimal(texts, refuse)
    group = "[, ']" if decimal == "." else "[. ']"
    grouped = _matches(texts, rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?")
    if grouped.any():
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, group, ""), texts)
    texts = pc.replace_substring(texts, decimal, ".")
    unreadable = ~_matches(texts, _PLAIN_NUMBER) & ~missing.to_numpy(zero_copy_only=False)
    if unreadable.any():
        problem = 'is not a number. Correct it or, if it means "not rated", add it to na_values=.'
        raise refuse(int(unreadable.argmax()), problem)
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _guess_decimal(texts: pa.Array, refuse: Refuse) -> str:
    commas = _matches(texts, r"[-+]?[\d. ]*,[\d.,]+([eE][-+]?\d+)?")
    if not commas.any():
        return "."
    doubtful = _matches(texts, r"[-+]?[1-9]\d{0,2}([,.]\d{3})+([,.]\d*)?")
    points = _matches(texts, r".*\..*")
    # 4,5 beside 3.5 is two people's habits, and 4,5 settles 3,125. But 1,234 or 1.234 may group thousands.
    if doubtful[commas].all() or (doubtful.any() and points.any()):
        problem = 'may have a mark for decimals or for thousands. Pass decimal="," or decimal="." to say.'
        raise refuse(int(doubtful.argmax()), problem)
    return ","


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, f"^({pattern})$").fill_null(False).to_numpy(zero_copy_only=False)
