"""An Excel sheet to a grid of cells."""

import io
import re
import zipfile
import zlib
from typing import Any

import pyarrow as pa

from . import limits, require_extra
from .grid import Grid
from .options import FileError, note, quoted
from .words import Kind, kind_of

# A cell that holds something; one that is only formatted closes its own tag.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>/]*>""")
# A formula that no spreadsheet has worked out. One that gave empty text has the type "str".
_UNSOLVED_CELL = re.compile(
    rb"""<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>"""
)
_REMEDY = "Delete any stray cells far from the table, or save it as CSV."


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    """Return one sheet's cells as text, without running or following anything in the workbook."""
    require_extra("python_calamine")
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        if data.startswith(b"PK"):
            _check_sheets(zipfile.ZipFile(io.BytesIO(data)))
        rows = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), sheet)
    except PasswordError:
        raise FileError("the workbook is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FileError(f"it is not an Excel workbook, or it is damaged ({error}).") from error
    columns = [
        pa.chunked_array([list(map(_text, column))], pa.string()) for column in zip(*rows, strict=True)
    ]
    return Grid(columns, range(1, len(rows) + 1), "row")


def _check_sheets(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook before calamine sets aside memory for the whole rectangle that its cells span.

    Also point out formulas without values, which calamine does not tell from blanks.
    """
    if "xl/workbook.xml" not in archive.namelist():
        raise FileError("it is a zip archive, not an .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
    limits.check_unpacked(archive, limits.WORKBOOK_BYTES, "Save the sheet as CSV.")
    unsolved = None
    for name in archive.namelist():
        if "worksheets/" in name and name.endswith(".xml"):
            rows = columns = 0
            with archive.open(name) as sheet:
                tail = b""
                while chunk := sheet.read(2**22):
                    cells = _FILLED_CELL.findall(tail + chunk)
                    rows = max([rows, *map(int, {row for _, row in cells})])
                    columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
                    unsolved = unsolved or (b"</f>" in chunk and _UNSOLVED_CELL.search(tail + chunk))
                    tail = chunk[-256:]
                    limits.check_limit(
                        rows * columns, limits.WORKBOOK_CELLS, "a sheet spans {} cells", _REMEDY
                    )
    if unsolved:
        note(
            f"The formula in {unsolved[1].decode()} has no saved value, so it and any like it count as blank. "
            "Open the workbook in a spreadsheet program and save it."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: Any, sheet: str | int | None) -> list[list]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = workbook.sheet_names
    if sheet is None:
        wanted = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        candidates = [
            about.name for about in workbook.sheets_metadata if (about.typ, about.visible) == wanted
        ]
    elif sheet in names:
        candidates = [sheet]
    elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        candidates = [names[int(sheet) - 1]]
    else:
        raise FileError(f"it has no sheet {sheet!r}. Set sheet= to one of {quoted(names)}.")
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
    filled = [cells for cells in loaded if cells.height]
    if not filled:
        raise FileError("the sheet is empty.")
    if len(filled) > 1:
        tables = list(filter(_could_hold_ratings, filled))
        if len(tables) != 1:
            raise FileError(
                f"it has several sheets. Set sheet= to one of {quoted(one.name for one in filled)}."
            )
        note(
            f"Only the sheet {tables[0].name!r} holds a table of numbers, so it was read. For another, pass sheet=."
        )
        filled = tables
    return filled[0].to_python(skip_empty_area=False, preserve_errors=True)


def _could_hold_ratings(sheet: Any) -> bool:
    """Tell a table from a page of notes, by a number in more than one of its first rows."""
    rows = sheet.to_python(nrows=50) if sheet.width > 1 else []
    return sum(any(kind_of(_text(cell)) is Kind.NUMBER for cell in row) for row in rows) > 1


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | int):
        # Excel stores every number as a float, ids too.
        return str(int(cell)) if float(cell).is_integer() else repr(cell)
    # An error such as #DIV/0! keeps its text, so that it is reported and not taken for a blank.
    return str(getattr(cell, "value", cell))
