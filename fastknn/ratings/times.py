"""When things happened: numbers that only give an order, or dates as people and programs write them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from typing import Any

import numpy as np

from ..data.codes import factorize
from ..spelling import option
from .labels import as_array

# Makes the error for the cell at a position, given the rest of a sentence about it.
Refuse = Callable[[int, str], Exception]

_DAY_AND_CLOCK = re.compile(r"(.*?)(?:[ T,]+(\d\d?:\d\d.*))?")
_CLOCK = re.compile(r"(\d\d?)(:[\d:.,]+) ?([AP]M)? ?(?:UTC|GMT)?(.*)")
_PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
# A column is written in one of these ways, and its cells must show which.
_ORDERS = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))
# Seconds since 1970 have been above this since 1973.
_UNIX_TIME = 1e8


def as_times(column: Any, refuse: Refuse, time_format: str | None = None) -> np.ndarray:
    """Return a sequence of times as numbers, or as datetime64 in UTC if they have a zone. None may be missing."""
    times = np.asarray(as_array(column))
    if times.dtype.kind not in "iufMm" or (time_format and times.dtype.kind in "iu"):
        cells, codes = factorize(times, sort=False)
        texts = ["" if cell is None else str(cell).strip() for cell in cells.tolist()]
        times = _parse(texts, lambda code, why: refuse(int((codes == code).argmax()), why), time_format)[
            codes
        ]
    if not np.isfinite(times).all():
        raise refuse(int(np.isfinite(times).argmin()), "is no time. Fill it in")
    if times.dtype.kind in "iuf" and len(times) and _UNIX_TIME < times.min() < times.max() / 500:
        finer = times > 500 * times.min()
        row = int(finer.argmax() if finer.mean() < 0.5 else finer.argmin())
        raise refuse(row, "is in another unit than other times, such as milliseconds. Use one unit")
    return times


def _parse(texts: list[str], refuse: Refuse, time_format: str | None) -> np.ndarray:
    if time_format:
        moments = [_formatted(text, (time_format,)) for text in texts]
        problem = f"does not fit {option('time_format', time_format)}. Correct one of them"
    else:
        numbers = list(map(_number, texts))
        if 2 * numbers.count(None) < len(texts):
            if None in numbers:
                raise refuse(numbers.index(None), "is not a number, as the other times are. Correct it")
            return np.array(numbers)
        moments = _moments(texts, refuse)
        problem = (
            "is not a time like the others. Write it like 2024-01-31 18:30, or describe the column with "
            f"{option('time_format')}"
        )
    if None in moments:
        place = moments.index(None)
        raise refuse(place, problem if texts[place] else "is no time. Fill it in")
    known = list(filter(None, moments))
    zoned = [moment.tzinfo is not None for moment in known]
    if len(set(zoned)) > 1:
        raise refuse(zoned.index(False), "has no time zone, though other times have one. Add it")
    return np.array(
        [one.astimezone(UTC).replace(tzinfo=None) if one.tzinfo else one for one in known], "M8[us]"
    )


def _moments(texts: list[str], refuse: Refuse) -> list[datetime | None]:
    """Read dates in the one order of day and month that fits them all, or else in the one that fits most."""
    with suppress(ValueError):
        return list(map(datetime.fromisoformat, texts))
    days, clocks = zip(*map(_day_and_clock, texts), strict=True)
    readings = [{day: _formatted(day, _PLAIN_DAYS + order) for day in set(days)} for order in _ORDERS]
    best, *others = sorted(readings, key=lambda reading: list(reading.values()).count(None))
    for other in others:
        if all(other.values()) and other != best:
            raise refuse(
                next(place for place, day in enumerate(days) if other[day] != best[day]),
                f"could be more than one date. Give the order with {option('time_format')}, such as "
                f'"%d/%m/%Y" or "%m/%d/%y %H:%M"',
            )
    clock_of = cache(_clock)
    pairs: Any = zip(map(best.get, days), map(clock_of, clocks), strict=True)
    return [_combined(*pair) for pair in pairs]


def _day_and_clock(text: str) -> tuple[str, str]:
    found = _DAY_AND_CLOCK.fullmatch(text)
    return (re.sub(r"[-/., ]+", " ", found[1]).strip(), found[2] or "00:00") if found else ("", "")


def _combined(day: date | None, clock: time | None) -> datetime | None:
    return None if day is None or clock is None else datetime.combine(day, clock)


def _clock(text: str) -> time | None:
    if found := _CLOCK.fullmatch(text.upper()):
        hour = int(found[1]) % 12 + 12 * (found[3] == "PM") if found[3] else int(found[1])
        zone = found[4].strip() or "Z" * text.upper().endswith(("UTC", "GMT"))
        with suppress(ValueError):
            return time.fromisoformat(f"{hour:02}{found[2]}{zone}")
    return None


def _formatted(text: str, formats: tuple[str, ...]) -> datetime | None:
    for form in formats:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, form)
    return None


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return int(text) if text.isdecimal() and int(text) < 2**63 else float(text)
    return None
