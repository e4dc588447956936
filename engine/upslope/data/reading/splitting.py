"""Text split into cells: by Arrow, and by the csv module where rows are irregular."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from upslope.data import limits
from upslope.data.reading.cells import TEXT, excerpt
from upslope.data.reading.decoding import Dialect
from upslope.errors import InputError

Rows = dict[int, list[str]]
"""The cells of some rows, by the row's number in the file."""

_TOO_LONG = "A line is too long to be a row of a table: the limit is 1 MB. Shorten it."


def split(data: bytes, dialect: Dialect, width: int, padded: bool) -> tuple[pa.Table, Rows]:
    """The rows that have `width` cells or none at all, and the other rows."""
    if padded:  # Arrow skips no spaces.
        csv.writer(plain := io.StringIO()).writerows(records(data, dialect))
        data, dialect = plain.getvalue().encode(), Dialect(",")
    others: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        others[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    # Only one thread knows the rows' numbers.
    read = pyarrow.csv.ReadOptions(use_threads=False, block_size=2 * limits.MAX_ROW_BYTES, column_names=names)
    parse = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char=dialect.quote,
        escape_char=dialect.escape or False,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    convert = pyarrow.csv.ConvertOptions(
        check_utf8=False, column_types=dict.fromkeys(names, TEXT), null_values=[""], strings_can_be_null=True
    )
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(data), read, parse, convert)
    except pa.ArrowInvalid as error:
        raise InputError(_TOO_LONG) from error
    return table, dict(zip(others, _cells(others.values(), dialect), strict=False))


def records(data: bytes, dialect: Dialect) -> Iterator[list[str]]:
    def lines() -> Iterator[str]:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
        while line := text.readline(limits.MAX_ROW_BYTES + 1):
            if len(line) > limits.MAX_ROW_BYTES:
                limits.check_shape(0, line.count(dialect.delimiter))
                raise InputError(_TOO_LONG)
            yield line.strip(" \r\n") + "\n" if dialect.delimiter == " " else line

    return _cells(lines(), dialect)


def has_padding(data: bytes, dialect: Dialect) -> bool:
    """Raises for a quote that is never closed, which both libraries would let swallow the rows below it."""
    q, ends = dialect.quote, rf"\x{ord(dialect.delimiter):02x}\r\n"
    own = rf"{q}{q}|\\.|[^\\{q}" if dialect.escape else f"{q}{q}|[^{q}"
    quoted = rf"(?:{q}(?:{own}])*{q}|{q}(?:{own}\r\n])*{q}[^{q}{ends}][^{ends}]*)"
    bare = f" *(?:[^{q} {ends}][^{ends}]*)?"
    unpadded, padded = (f"(?s)^(?:(?:{pad}{quoted}|{bare})(?:[{ends}]|$))*" for pad in ("", " *"))
    text = pa.scalar(data, pa.large_binary()) if q.encode() in data else None
    is_plain = text is None or pc.match_substring_regex(text, unpadded + "$").as_py()
    if not is_plain and (rest := pc.replace_substring_regex(text, padded, "").as_py()):
        above = (data[: -len(rest)] + rest[:100].splitlines()[0]).splitlines()
        raise InputError(
            f"Line {len(above):,} opens a quote that is not closed where the cell ends: "
            f"{excerpt([above[-1].decode(errors='ignore')])}. Correct it, or save the whole file again."
        )
    return not is_plain or bool(dialect.delimiter == " " and re.search(rb" (?:[ \r\n]|(?<![^\r\n] ))", data))


def _cells(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    # The module's own limit on a cell is lower than ours on a row. It is shared, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_BYTES))
    form = {"delimiter": dialect.delimiter, "quotechar": dialect.quote, "escapechar": dialect.escape}
    return csv.reader(lines, skipinitialspace=True, **form)  # type: ignore[arg-type]
