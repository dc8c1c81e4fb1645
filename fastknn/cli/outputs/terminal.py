"""Tables for people to read."""

import math
import sys
from collections.abc import Generator, Iterable
from typing import Any

import numpy as np
import rich.box
import rich.console
import rich.table
from rich.text import Text

from ...data.table import Table
from ..messages import printable, say

# Nobody scrolls further, and drawing more takes seconds.
MOST_ROWS = 2000
_NARROWEST_TEXT = 10
_HEADINGS = {"n_neighbors": "neighbors", "predicted_rating": "predicted"}
_FORMATS = {"rating": ".2f", "predicted_rating": ".2f", "score": ".2f"}


def show_first_rows(tables: Iterable[Table], most: int | None) -> None:
    """Draw a result, or as many whole lists from its start as fit in `most` rows. The rest is not computed."""
    most, blocks = most or MOST_ROWS, []
    for block in tables:
        blocks.append(block[: most + 1])
        if sum(map(len, blocks)) > most:
            break
    if isinstance(tables, Generator):
        tables.close()
    table = Table.concatenate(blocks)
    key = next(iter(table.columns))
    shown = len(table)
    if shown > most:
        starts = np.flatnonzero(table[key][1 : most + 1] != table[key][:most]) + 1
        shown = starts[-1] if len(starts) and "rank" in table.columns else most
    show(_reasons_by_title(table[:shown]))
    if shown < len(table):
        say(f"These are the first {shown:,} rows. For all, use -o FILE.csv or a pipe.")


def _reasons_by_title(table: Table) -> Table:
    """Save the width of a column, by giving each reason's id only if it has no title."""
    columns = dict(table.columns)
    if (titles := columns.pop("because_title", None)) is not None:
        columns["because"] = np.where(np.equal(titles, np.array(None)), table.because, titles)
    return Table(columns)


def show(table: Table, title: str | None = None, formats: dict[str, str] | None = None) -> None:
    """Draw a table. In ranked lists, whose list it is appears only on its first row."""
    names, formats = list(table.columns), _FORMATS | (formats or {})
    drawn = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False, collapse_padding=True
    )
    cells = [[_cell(value, formats.get(name, ".4f")) for value in table[name].tolist()] for name in names]
    least_width = 0
    for name, column in zip(names, cells, strict=True):
        heading, is_text = _HEADINGS.get(name, name.replace("_", " ")), table[name].dtype == object
        drawn.add_column(
            heading, justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text
        )
        width = max(map(len, [heading, *column]))
        least_width += 2 + (min(width, _NARROWEST_TEXT) if is_text else width)
    owners = names.index("rank") if "rank" in names else 0
    for place, row in enumerate(zip(*cells, strict=True)):
        continues = owners and table["rank"][place] > 1
        if owners and place and not continues:
            drawn.add_row()
        # Rich reads markup in a string, but not in a Text.
        drawn.add_row(
            *(Text("" if continues and column < owners else text) for column, text in enumerate(row))
        )
    console = rich.console.Console(highlight=False)
    # Text folds and numbers keep their width. Past that, lines that wrap are better than lost columns.
    console.width = max(console.width, least_width + 2)
    console.print(drawn)


def _cell(value: Any, format: str) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        tiny = format.endswith("f") and value != 0 and abs(value) < 1e-4 and format[0] != "+"
        return f"{value:.1e}" if tiny else f"{value:{format}}"
    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(value)).encode(encoding, "backslashreplace").decode(encoding)
