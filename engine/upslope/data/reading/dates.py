"""Dates as people write them: 2024-01-31, 31/01/2024, 1/31/24, 31 Jan 2024, each with or without a time."""

import re
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import Cells, Parsed
from upslope.data.reading.options import AmbiguousFile

TIMESTAMP = pa.timestamp("us")
UTC_NOTE = "Converted the times in {columns} to UTC."

_FIRST_SHORT_YEAR = 1950
_D, _M, _Y = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "(?:[0-9]{4}|[0-9]{2})"
_NAMES = "january february march april may june july august september october november december"
_MONTH = "(?:" + "|".join(name[:length] for name in _NAMES.split() for length in (None, 4, 3)) + r")\.?"
_NTH = f"{_D}(?:st|nd|rd|th)?"
_SHORT = "[0-9]{2}[-/][01][0-9][-/][0-3][0-9]"
# pandas would take 1.2.10, 2019-1 and Dec-15 for dates too.
_DAY = (
    rf"[0-9]{{4}}[-/.]{_M}[-/.]{_D}|[0-9]{{8}}t|(?:19|20)[0-9]{{2}}[-/](?:0[1-9]|1[0-2])|{_SHORT}"
    rf"|{_D}[-/]{_D}[-/]{_Y}|{_D}\.{_D}\.[0-9]{{4}}|[0-3][0-9]\.[01][0-9]\.[0-9]{{2}}|{_MONTH}[- ][0-9]{{4}}"
    rf"|{_NTH}\.?[- /]?{_MONTH},?[- /]?{_Y}|(?:[a-z]+day, )?{_MONTH}[- ]{_NTH},?[- ]{_Y}"
)
_DATE = rf"^(?P<day>{_DAY})(?:(?:t|,? )?(?P<time>[0-9]{{1,2}}:[0-9]{{2}}.*|[0-9]{{6}}z?))?$"
_PLAINER = {r"^[a-z]+day, |(\d)(?:st|nd|rd|th)": r"\1", r"\W*([a-z]{3})[a-z]*\W*": r" \1 ", ",?[-/ ]": " "}
_CLEAR = ("%Y %m %d", "%Y.%m.%d", "%Y%m%dt", "%Y %m", "%d.%m.%Y", "%d.%m.%y")
_NAMED = ("%d %b %Y", "%d %b %y", " %b %d %Y", " %b %d %y", " %b %Y")
_BY_ORDER = {
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y", "%m.%d.%Y"),
    "year-first": ("%y %m %d",),
}
_PLAINER_TIMES = {"^$": "0:00", r"\s|utc$|z$": "", r"([-+]\d\d)$": r"\1:00"}
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H%M%S")
_HALVES = [clock.replace("%H", hour) + "%p" for hour in ("%I", "%H") for clock in _CLOCKS]  # 1 PM, 13 PM
_TIMES = [clock + zone for zone in ("", "%z") for clock in (*_CLOCKS, *_HALVES)]


def is_date(text: str) -> bool:
    return bool(re.match(_DATE, text.lower()))


def written_dates(column: Cells, date_order: str | None) -> Parsed | None:
    """Read every cell that is a date. `date_order` settles the likes of 01/02/2024."""
    with suppress(pa.ArrowInvalid):  # Plain ISO dates need no study.
        column.levels[:100].cast(TIMESTAMP)  # A cast that fails is slow, so try a few cells first.
        return Parsed(column.levels.cast(TIMESTAMP), ["Read {columns} as dates."])
    codes, texts = pd.factorize(column.levels.to_pandas().str.lower(), use_na_sentinel=False)
    parts = pc.extract_regex(pa.array(texts), _DATE).flatten()
    (day_codes, days), (time_codes, times) = (pd.factorize(part.to_pandas().fillna("")) for part in parts)
    plain = pd.Series(days).replace(_PLAINER, regex=True)
    clear = _parsed(plain, [*_CLEAR, *_NAMED])
    readings = {order: clear.fillna(_parsed(plain[clear.isna()], own)) for order, own in _BY_ORDER.items()}
    readings["year-first"] = readings["year-first"].where(days.str.fullmatch(_SHORT), clear)
    counts = {order: reading.take(day_codes).count() for order, reading in readings.items()}
    fitting = {order: readings[order] for order, count in counts.items() if count == max(counts.values())}
    order = date_order if date_order and date_order in fitting else next(iter(fitting))
    clock = _parsed(pd.Series(times).replace(_PLAINER_TIMES, regex=True), _TIMES)
    since_midnight = clock - pd.Timestamp(1900, 1, 1)  # A time without a date is parsed as on that day.
    values = fitting[order].to_numpy()[day_codes] + since_midnight.to_numpy()[time_codes]

    parsed = Parsed(pa.array(values[codes], TIMESTAMP, from_pandas=True), ["Read {columns} as dates."])
    if not all(reading.equals(fitting[order]) for reading in readings.values()):
        parsed.notes = [f"Read {{columns}} as dates, {order.replace('-', ' ')}."]
        if len(fitting) == 1:
            parsed.shows = {"date_order": order}
        elif date_order not in fitting:
            parsed.question = _ask_order(days, pd.DataFrame(fitting))
    if not days.str.contains("[0-9]{4}").any():
        span = f"{_FIRST_SHORT_YEAR} to {_FIRST_SHORT_YEAR + 99}"
        parsed.notes.append(f"Read two-digit years as {span} in {{columns}}.")
    if times.str.contains("[-+]").any():
        parsed.notes.append(UTC_NOTE)
    return parsed


def _parsed(texts: "pd.Series[str]", forms: Iterable[str]) -> "pd.Series[pd.Timestamp]":
    """Parse each text by the first of the formats that fits it."""
    moments = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    for form in forms:
        if (left := texts[moments.isna() & (texts != "")]).empty:
            break
        read = pd.to_datetime(left, format=form, errors="coerce", utc=True).dt.tz_convert(None)
        if "%y" in form:
            read = read.mask(read.dt.year >= _FIRST_SHORT_YEAR + 100, read - pd.DateOffset(years=100))
        moments = moments.fillna(read.dt.as_unit("us"))
    return moments


def _ask_order(texts: "pd.Index[str]", readings: pd.DataFrame) -> AmbiguousFile | None:
    if not (differ := readings.max(axis=1) > readings.min(axis=1)).any():
        return None
    row = int(differ.argmax())
    choices = {order: f"it is {day.day} {day:%B %Y}" for order, day in readings.iloc[row].dropna().items()}
    cause = f"In {{columns}}, the date {texts[row]!r} can be read in more than one order."
    return AmbiguousFile(cause, "date_order", choices)
