"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24, 31 Jan 2024, each with or without a time."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import Cells, Parsed
from upslope.data.reading.options import AmbiguousFile, DateOrder

TIMESTAMP = pa.timestamp("us")
UTC_NOTE = "Converted the times in {columns} to UTC."

_NOTE = "Read {columns} as dates."
_FIRST_SHORT_YEAR = 1950
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)
}
_NAME = r"(?P<m>[a-z]{3,9})\.?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_CLEAR = (
    r"(?P<y>\d{4})(?P<gap>[-/.])(?P<m>\d\d?)(?P=gap)(?P<d>\d\d?)",
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)t",
    r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
    r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
    rf"{_DAY}\.?[- /]?{_NAME},?[- /]?{_YEAR}",
    rf"(?:[a-z]+day, )?{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
    rf"{_NAME}[- ](?P<y>\d{{4}})",
)
_BY_ORDER = {
    "day-first": (rf"(?P<d>\d\d?)(?P<gap>[-/])(?P<m>\d\d?)(?P=gap){_YEAR}",),
    "month-first": (
        rf"(?P<m>\d\d?)(?P<gap>[-/])(?P<d>\d\d?)(?P=gap){_YEAR}",
        r"(?P<m>\d\d?)\.(?P<d>\d\d?)\.(?P<y>\d{4})",
    ),
    "year-first": (r"(?P<y>\d\d)(?P<gap>[-/])(?P<m>\d\d)(?P=gap)(?P<d>\d\d)",),
}
_PATTERNS = {order: [re.compile(form) for form in (*_CLEAR, *own)] for order, own in _BY_ORDER.items()}
_DAY_AND_TIME = r"^(?P<day>[0-9]{8}t|.{5,30}?)(?:(?:t|,? )?(?P<time>[0-9]{1,2}:[0-9]{2}.*|[0-9]{6}z?))?$"
_TIME = re.compile(
    r"(?P<h>[01]?\d|2[0-3]):?(?P<m>[0-5]\d)(?::?(?P<s>[0-5]\d(?:\.\d+)?))?\s?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_m>\d\d)?)?"
)


def is_date(text: str) -> bool:
    match = re.match(_DAY_AND_TIME, text.lower())
    return bool(match and any(_day(match["day"], order) for order in _PATTERNS))


def written_dates(column: Cells, date_order: str | None) -> Parsed | None:
    """Read every cell that is a date. `date_order` settles the likes of 01/02/2024."""
    cells = column.levels
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(TIMESTAMP)  # A cast that fails is slow, so try a few cells first.
        return Parsed(cells.cast(TIMESTAMP), [_NOTE])
    distinct = cells.dictionary_encode()
    parts = pc.extract_regex(pc.ascii_lower(distinct.dictionary), _DAY_AND_TIME)
    days, times = pc.struct_field(parts, "day"), pc.struct_field(parts, "time")
    readings = {order: _map(partial(_day, order=order), days, TIMESTAMP) for order in get_args(DateOrder)}
    fewest = min(reading.null_count for reading in readings.values())
    fitting = {order: reading for order, reading in readings.items() if reading.null_count == fewest}
    order = date_order if date_order and date_order in fitting else next(iter(fitting))
    values = pc.add(fitting[order], _map(_time, times, pa.duration("us"))).take(distinct.indices)

    parsed = Parsed(values, [_NOTE])
    if not all(reading.equals(fitting[order]) for reading in readings.values()):
        parsed.notes = [f"Read {{columns}} as dates, {order.replace('-', ' ')}."]
        if len(fitting) == 1:
            parsed.shows = {"date_order": order}
        elif date_order not in fitting:
            parsed.question = _ask_order(distinct.dictionary, fitting)
    if not pc.any(pc.match_substring_regex(days, "[0-9]{4}")).as_py():
        span = f"{_FIRST_SHORT_YEAR} to {_FIRST_SHORT_YEAR + 99}"
        parsed.notes.append(f"Read two-digit years as {span} in {{columns}}.")
    if pc.any(pc.match_substring_regex(times, "[-+]")).as_py():
        parsed.notes.append(UTC_NOTE)
    return parsed


def _map(read: Callable[[str], Any], texts: pa.Array, kind: pa.DataType) -> pa.Array:
    distinct = texts.dictionary_encode()
    return pa.array([read(text) for text in distinct.dictionary.to_pylist()], kind).take(distinct.indices)


def _day(text: str, order: str) -> datetime | None:
    for pattern in _PATTERNS[order]:
        if match := pattern.fullmatch(text):
            year = int(match["y"])
            if len(match["y"]) == 2:
                year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
            with suppress(ValueError):
                month = _MONTHS.get(match["m"]) or int(match["m"])
                return datetime(year, month, int(match.groupdict().get("d", 1)))
    return None


def _time(text: str) -> timedelta | None:
    """The time from midnight in UTC."""
    match = _TIME.fullmatch(text or "0:00")
    if not match:
        return None
    hours = int(match["h"])
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"] == "pm")
    zone = match["zone"] or "+0"
    minutes = int(match["m"]) - int(zone[0] + (match["zone_m"] or "0"))
    return timedelta(hours=hours - int(zone), minutes=minutes, seconds=float(match["s"] or 0))


def _ask_order(texts: pa.Array, readings: dict[str, pa.Array]) -> AmbiguousFile | None:
    first, *others = readings.values()
    rows = [row for other in others if (row := pc.index(pc.not_equal(first, other), True).as_py()) >= 0]
    if not rows:
        return None
    choices = {
        order: f"it is {day.day} {day:%B %Y}"
        for order, reading in readings.items()
        if (day := reading[rows[0]].as_py())
    }
    cause = f"In {{columns}}, the date {texts[rows[0]].as_py()!r} can be read in more than one order."
    return AmbiguousFile(cause, "date_order", choices)
