"""Numbers, names and text as SQL, and the dialects that a query can be written in."""

import math
from decimal import Decimal

from upslope.errors import InputError, suggestion
from upslope.export.portable import DIALECTS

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
