"""Values as SQL: literals, and the cells of the table `input` in whichever type the database stores them."""

import math
import string
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from upslope.errors import InputError, suggestion
from upslope.export.portable import DIALECTS
from upslope.export.portable.inputs import Input
from upslope.export.portable.prediction import Moment
from upslope.interchange.from_ensemble import FAR

DOUBLE = "DOUBLE PRECISION"

_COMMON = ("sqlite", "duckdb", "postgres", "postgresql")


def known_dialect(dialect: str | None) -> str | None:
    name = str(dialect).lower()
    if dialect is None or name in _COMMON:
        return None
    if name not in DIALECTS:
        known = [*_COMMON, *filter(None, DIALECTS)]
        raise InputError(f"There is no SQL dialect {dialect!r} here. {suggestion(name, known)}")
    return name


def translated(sql: str, dialect: str | None) -> str:
    """An expression or a statement, from DuckDB's SQL into the dialect."""
    if dialect is None:
        return sql
    if dialect in ("spark", "databricks") and "${" in sql:
        raise InputError(
            f"{DIALECTS[dialect]} replaces ${{...}} even inside quotes, and a column's name or a level has "
            "that. Rename it and refit, or export the model as ONNX."
        )
    import sqlglot

    return sqlglot.transpile(sql, "duckdb", dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]


def literal(value: float) -> str:
    """A literal that every database reads as this very float64.

    Without an exponent it would be a decimal, which DuckDB converts inexactly. SQLite may misread digits that
    lie nearly halfway between two floats, so such a number gets more of them.
    """
    if math.isnan(value):
        return "NULL"
    text = repr(float(value))
    if abs(Decimal(text) - Decimal(value)) > Decimal(math.ulp(value)) / 3:
        text = f"{value:.18g}"
    return text if "e" in text else text.removesuffix(".0") + "e0"


def quoted(value: str) -> str:
    if "\0" in value:
        raise InputError(f"SQL cannot hold the level {value!r}. Remove its NUL character, and refit.")
    return "'" + value.replace("'", "''") + "'"


def identifier(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def double(sql: str) -> str:
    return f"CAST({sql} AS {DOUBLE})"


_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def read_number(column: Input, common: bool) -> str:
    """`common` is true for the query that SQLite, DuckDB and PostgreSQL share."""
    # PostgreSQL cannot cast a boolean to a number, and SQLite casts any word to zero.
    value = double(_every_digit(column) if column.is_flag and common else _cell(column))
    cases = [(_is_among(column, ("", *column.absent_words)), "NULL")] if column.absent_words else []
    if column.is_flag:
        cases += [(f"{_cell(column)} IS NULL", "NULL")]
        cases += [(_is_among(column, ["true"]), "1e0"), (_is_among(column, ["false"]), "0e0")]
    cases.append(
        (f"{value} = 0 AND {_as_text(column)} NOT LIKE '%0%' AND {_as_text(column)} <> 'false'", "NULL")
    )
    # DuckDB and PostgreSQL rank NaN above infinity.
    cases.append((f"{value} <= {literal(FAR)}", value))
    if not column.finite:
        cases.append((f"1 / {value} < 1", value))
    return _case(cases)


def read_level(column: Input) -> str:
    """The position of the cell's level, or NULL. Levels that are numbers match by value."""
    # The levels 0 and 1 also match words such as yes and no, so they are compared as text.
    if column.numbers and len(column.words) <= len(column.numbers):
        cell = _as_text(column)
        is_number = f"LTRIM({cell}, '0123456789.+-e ') = '' AND LTRIM({cell}, '.+-e ') <> ''"
        known = [(literal(value), str(place)) for value, place in column.numbers.items()]
        return _case([(is_number, _case(known, double(_cell(column)), column.other))])
    places: dict[str, int] = {}
    for word, place in column.words.items():
        places |= dict.fromkeys(_spellings([word]) if column.loose else [word], place)
    cases = [(quoted(word), str(place)) for word, place in places.items()]
    return _case(cases, _folded(column) if column.loose else _as_text(column))


def read_date_text(column: Input) -> str:
    """A date or a timestamp in ISO 8601, NULL for an empty cell, and the month 0 for any other text."""
    absent, iso = _is_among(column, ("", "NaT", *column.absent_words)), f"TRIM({_as_text(column)})"
    digits = f"LENGTH({_day(iso)}) - LENGTH(LTRIM({_day(iso)}, '0123456789'))"
    is_other = f"{digits} <> 8 OR SUBSTR({iso}, 1, 4) LIKE '%-%'"
    return f"CASE WHEN {absent} THEN NULL WHEN {is_other} THEN '00000000' ELSE {iso} END"


def read_moment(iso: str) -> Moment[str]:
    """The parts of a date such as 2024-12-31, 2024-12-31 23:59:59.5+01:00 or 20241231T235959."""

    def part(digits: str, start: int, length: str = ", 2") -> str:
        return double(f"'0' || SUBSTR({digits}, {start}{length})")

    day = _day(iso)
    rest = f"REPLACE(SUBSTR({iso}, CASE WHEN SUBSTR({iso}, 5, 1) = '-' THEN 12 ELSE 10 END), ':', '')"
    zone = f"LTRIM({rest}, '0123456789. ')"
    clock = f"TRIM(SUBSTR({rest}, 1, LENGTH({rest}) - LENGTH({zone})))"
    offset = f"({part(zone, 2)} * 60 + {part(zone, 4)})"
    east = f"CASE SUBSTR({zone}, 1, 1) WHEN '+' THEN {offset} WHEN '-' THEN -{offset} ELSE 0 END"
    return Moment(
        part(day, 1, ", 4"),
        part(day, 5),
        part(day, 7),
        f"({part(clock, 1)} * 60 + {part(clock, 3)} - {east})",
        part(clock, 5, ""),
    )


def _day(iso: str) -> str:
    return f"REPLACE(SUBSTR({iso}, 1, 10), '-', '')"


def _cell(column: Input) -> str:
    """The table is named too, since SQLite would read an unknown quoted name alone as a string."""
    return f"input.{identifier(column.name)}"


def _as_text(column: Input) -> str:
    return f"CAST({_cell(column)} AS TEXT)"


def _every_digit(column: Input) -> str:
    """The cell as text. SQLite's cast drops digits, so SQLite is recognised by its case-blind LIKE."""
    return f"CASE WHEN 'a' LIKE 'A' THEN FORMAT('%!.20g', {_cell(column)}) ELSE {_as_text(column)} END"


def _folded(column: Input) -> str:
    return f"LOWER(REPLACE({_as_text(column)}, ' ', ''))"


def _is_among(column: Input, words: Iterable[str]) -> str:
    return f"{_folded(column)} IN ({', '.join(map(quoted, _spellings(words)))})"


def _spellings(words: Iterable[str]) -> list[str]:
    """What `_folded` makes of the words in their usual letter cases. Some databases lower only A to Z."""
    cases = (case for word in words for case in (word, word.lower(), word.upper(), word.title()))
    return list(dict.fromkeys(case.replace(" ", "").translate(_ASCII_LOWER) for case in cases))


def _case(cases: list[tuple[str, str]], subject: str = "", other: float = np.nan) -> str:
    if not cases:
        return double("NULL")
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in cases)
    otherwise = "" if np.isnan(other) else f"ELSE {other:.0f}"
    return " ".join(filter(None, ("CASE", subject, whens, otherwise, "END")))
