"""Values as SQL: literals, and the cells of the table `input` in whichever type the database stores them."""

import json
import math
import re
import string
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from upslope.data.values import SPACES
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


def identifier(value: str, dialect: str | None) -> str:
    """Snowflake stores a name that needs no quotes in upper case, and matches a quoted one exactly."""
    if dialect == "snowflake" and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", value):
        value = value.upper()
    return '"' + value.replace('"', '""') + '"'


def double(sql: str) -> str:
    return f"CAST({sql} AS {DOUBLE})"


_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def read_number(column: Input, dialect: str | None, folded: str = "") -> str:
    """`folded` is the cell without case and spaces, which only a column with absent words needs."""
    cell, text = _cell(column, dialect), as_text(column, dialect)
    value = double(_castable_flag(column, dialect) if column.is_flag else cell)
    cases = [(_is_among(folded, ("", *column.absent_words)), "NULL")] if column.absent_words else []
    if column.is_flag:
        cases += [(f"{cell} IS NULL", "NULL")]
        cases += [(f"LOWER({text}) IN ('true', '1')", "1e0"), (f"LOWER({text}) IN ('false', '0')", "0e0")]
    if dialect is None:  # SQLite casts any word to zero.
        cases.append((f"{value} = 0 AND {text} NOT LIKE '%0%'", "NULL"))
    # DuckDB and PostgreSQL rank NaN above infinity.
    cases.append((f"{value} <= {literal(FAR)}", value))
    if not column.finite:
        cases.append((f"1 / {value} < 1", value))
    return _case(cases)


def read_level_number(column: Input, dialect: str | None, folded: str) -> str:
    """The number that names a level, or NULL. The cell comes first, since its text may lack digits."""

    def is_number(text: str) -> str:
        return f"LTRIM({text}, '0123456789.+-e') = '' AND LTRIM({text}, '.+-e') <> ''"

    own = is_number(as_text(column, dialect)), double(_cell(column, dialect))
    return _case([own, (is_number(folded), double(folded))])


def position_by_number(column: Input, number: str) -> str:
    known = [(literal(value), str(place)) for value, place in column.numbers.items()]
    return _case([(f"{number} IS NOT NULL", _case(known, number, column.other))])


def position_by_word(column: Input, text: str) -> str:
    places: dict[str, int] = {}
    for word, place in column.words.items():
        places |= dict.fromkeys(_spellings([word]) if column.loose else [word], place)
    return _case([(quoted(word), str(place)) for word, place in places.items()], text)


def read_date_text(column: Input, dialect: str | None, folded: str = "") -> str:
    """A date or a timestamp in ISO 8601, NULL for an empty cell, and the month 0 for any other text."""
    iso = f"TRIM({as_text(column, dialect)})"
    absent = _is_among(folded or f"LOWER({iso})", ("", "NaT", *column.absent_words))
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


def _cell(column: Input, dialect: str | None) -> str:
    """The table is named too, since SQLite would read an unknown quoted name alone as a string."""
    return f"input.{identifier(column.name, dialect)}"


def as_text(column: Input, dialect: str | None) -> str:
    """Redshift cannot cast a boolean to text, but it can compare one with '1', and cast one to SUPER."""
    cell = _cell(column, dialect)
    if dialect == "redshift" and column.is_flag:
        other = f"CAST({_castable_flag(column, dialect)} AS TEXT)"
        return f"CASE WHEN {cell} = '1' THEN '1' WHEN {cell} = '0' THEN '0' ELSE {other} END"
    return f"CAST({cell} AS TEXT)"


def _castable_flag(column: Input, dialect: str | None) -> str:
    """The cell in a type that can be cast to a double. Most databases refuse that for a boolean."""
    cell = _cell(column, dialect)
    if dialect == "redshift":
        return f"CAST({cell} AS SUPER)"
    if dialect is None:  # SQLite's cast to text drops digits. It is recognised by its case-blind LIKE.
        return f"CASE WHEN 'a' LIKE 'A' THEN FORMAT('%!.20g', {cell}) ELSE {as_text(column, dialect)} END"
    return as_text(column, dialect)


def folding_steps(dialect: str | None) -> list[str]:
    """Templates that in turn take letter case and all white space from text, as `values.folded` does.

    Control characters are written by their codes, since editors and line-end conversions change them.
    """
    if dialect is not None:
        codes = [f"CHR({ord(space)})" for space in SPACES if space < " "]
        others = quoted("".join(space for space in SPACES if space >= " "))
        return [f"LOWER(TRANSLATE({{}}, {' || '.join([*codes, others])}, ''))"]
    # SQLite has no TRANSLATE, and limits the depth of an expression. All three read JSON's escapes.
    steps = ["LOWER({})", "{}"]
    for place, space in enumerate(SPACES):
        steps[place % 2] = f"REPLACE({steps[place % 2]}, JSON('{json.dumps([space])}') ->> 0, '')"
    return steps


def _is_among(folded: str, words: Iterable[str]) -> str:
    return f"{folded} IN ({', '.join(map(quoted, _spellings(words)))})"


def _spellings(words: Iterable[str]) -> list[str]:
    """What folding makes of the words in their usual letter cases. Some databases lower only A to Z."""
    cases = (case for word in words for case in (word, word.lower(), word.upper(), word.title()))
    return list(dict.fromkeys("".join(case.split()).translate(_ASCII_LOWER) for case in cases))


def _case(cases: list[tuple[str, str]], subject: str = "", other: float = np.nan) -> str:
    if not cases:
        return double("NULL")
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in cases)
    otherwise = "" if np.isnan(other) else f"ELSE {other:.0f}"
    return " ".join(filter(None, ("CASE", subject, whens, otherwise, "END")))
