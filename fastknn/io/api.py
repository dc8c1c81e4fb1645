"""`read_ratings`, which checks for the extra before it loads the readers."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, Concatenate, ParamSpec

from ..ratings.options import ReadOptions
from ..ratings.ratings import Ratings
from ..requirements import require

Paths = str | PathLike | Iterable[str | PathLike]
Options = ParamSpec("Options")


def _takes(_: Callable[Options, Any]) -> Callable[[Callable], Callable[Concatenate[Paths, Options], Ratings]]:
    """Tell type checkers that a function's keywords are the fields of a class, which are then listed only there."""
    return lambda function: function


@_takes(ReadOptions)
def read_ratings(path: Paths, **options: Any) -> Ratings:
    r"""Read ratings from delimited text, JSON Lines, Parquet, Excel, ``.npy``, SciPy ``.npz`` or Matrix Market.

    An option left at None is worked out from the file. Where that could go wrong, the error names the
    option that settles it.

    Parameters
    ----------
    path : str or path, or a sequence of them
        Files, perhaps gzipped, or folders of files, all of one format and with the same columns.
        ``"-"`` is standard input.
    layout : {"long", "wide", "lists", "baskets"}, optional
        A long table has a row per rating. A wide one has a row per user and a column per item.
        Lists have a user and then their items on each line, and baskets only items; neither is ever guessed.
    items_in_rows : bool, optional
        Whether a wide table has a row per item and a column per user instead.
    user, item, rating : str or int, optional
        Columns, by name or by position from 1. With ``rating="none"`` every row is a rating of 1.
    header : bool, optional
        Whether the table's first row names its columns.
    na_values : str, float or a sequence of them, optional
        What marks a missing rating, besides a blank, ``-``, ``?``, ``NA``, ``N/A``, ``NaN``, ``null`` and ``\N``.
        A mark that is no number also stands for a missing user or item.
    duplicates : {"error", "last", "mean", "sum", "count", "max"}
        What a pair with several values gets. "error" allows only equal ones, and "last" takes the latest
        by `time`, or else the last line.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    encoding : str, optional
        The text encoding, such as ``"cp1251"``.
    separator : str, optional
        What stands between fields: one character, or ``"::"``.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group thousands.
    quote : {"double", "single", "backslash", "none"}, optional
        How text is quoted: as ``"a ""b"" c"``, as ``'a ''b'' c'``, as ``"a \"b\" c"``, or not at all.
    values : dict from word to number, optional
        What each kind of event is worth, such as ``{"view": 1, "purchase": 5}``. NaN leaves a kind out.
    negatives : {"error", "drop", "keep"}, optional
        What to do with values below 0. By default they are an error where repeats are summed or counted.
    time : str or int, optional
        The column of times, or ``"none"``. One that is found by its name is read only if a job uses it.
    time_format : str, optional
        How times are written, in the codes of `datetime.strptime`, such as ``"%d/%m/%Y"``.

    Returns
    -------
    Ratings
        Users and items are in sorted order for a long table, and in the file's order otherwise.

    Raises
    ------
    FileError
        A ``ValueError`` that names the file, the cause and, where there is one, the line.

    Warns
    -----
    FileWarning
        When something was left out, renamed or assumed.
    """
    require("pyarrow", extra="cli")
    from .read import load_ratings

    return load_ratings(path, ReadOptions(**options))[0]
