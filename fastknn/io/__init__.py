"""Rating files in, result tables out. Needs the extra ``cli``, which is imported on first use."""

from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING

from .options import FileError, FileWarning, ReadOptions

if TYPE_CHECKING:
    from ..scoring.ratings import Ratings

__all__ = ["FileError", "FileWarning", "read_ratings"]


def read_ratings(
    path: str | PathLike,
    *,
    layout: str | None = None,
    items_in_rows: bool | None = None,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    header: bool | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    duplicates: str = "error",
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> "Ratings":
    """Read ratings from delimited text, Parquet, Excel, ``.npy``, SciPy ``.npz`` or Matrix Market.

    An option left at None is worked out from the file. Where that could go wrong, the error names the
    option that settles it.

    Parameters
    ----------
    path : str or path
        The file, perhaps gzipped, or a folder of Parquet parts. ``"-"`` is standard input.
    layout : {"long", "wide"}, optional
        A long table has a row per rating. A wide one has a row per user and a column per item.
    items_in_rows : bool, optional
        Whether a wide table has a row per item and a column per user instead.
    user, item, rating : str or int, optional
        Columns, by name or by position from 1. With ``rating="none"`` every row is a rating of 1.
    header : bool, optional
        Whether the table's first row names its columns.
    na_values : str, float or a sequence of them, optional
        What marks a missing rating, besides a blank, ``-``, ``?``, ``NA``, ``N/A``, ``NaN`` and ``null``.
    duplicates : {"error", "last", "mean"}
        What to do when a pair is rated twice with different values.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    encoding : str, optional
        The text encoding, such as ``"cp1251"``.
    separator : str, optional
        What stands between fields: one character, or ``"::"``.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group thousands.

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
        When something was left out, renamed or guessed.
    """
    require_extra("pyarrow")
    from .ratings import load_ratings

    options = ReadOptions(
        layout=layout,
        items_in_rows=items_in_rows,
        user=user,
        item=item,
        rating=rating,
        header=header,
        na_values=na_values,
        duplicates=duplicates,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
    )
    return load_ratings(path, options).ratings


def require_extra(*modules: str) -> None:
    """Say how to install the libraries behind files and the command line, if one is absent."""
    for module in modules:
        if find_spec(module) is None:
            raise ImportError(f'This needs {module}, from the extra "cli": pip install "fastknn[cli]"')
