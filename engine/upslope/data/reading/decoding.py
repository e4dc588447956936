"""A text file's encoding and dialect, and its text split into cells.

chardet and CleverCSV detect the first two. Arrow splits the regular rows, and the csv module the others.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import chardet
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from upslope.data import limits
from upslope.data.reading.cells import TEXT, excerpt
from upslope.data.reading.options import DELIMITERS, AmbiguousFile
from upslope.errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949")
# A table holds too little prose to tell the Latin code pages apart, and the Western one is the commonest.
_LEAST_CONFIDENCE = 0.05
NO_DELIMITER = "\x1f"  # This stands in for the delimiter of a file with a single column.
_SNIFFED_LINES = 40
_SNIFFED_BYTES = 20_000

Rows = dict[int, list[str]]
"""The cells of some rows, by the row's number in the file."""

_TOO_LONG = "A line is too long to be a row of a table: the limit is 1 MB. Shorten it."


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None


def to_utf8(data: bytes, encoding: str | None, notes: list[str]) -> tuple[bytes, str]:
    """The text, and the encoding that it had."""
    if encoding is None:
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_UNICODE + _WINDOWS)
        if found["encoding"] is None:
            raise InputError("This is a binary file, not a table. Save the table as CSV, Excel or Parquet.")
        encoding = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else "Windows-1252"
    try:
        text = data.decode(encoding)
    except ValueError as error:
        raise InputError(
            f"The file is not valid {encoding} text throughout, so it may be cut short or damaged. "
            "Save it again as UTF-8, or give its encoding."
        ) from error
    if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        return data.removeprefix(codecs.BOM_UTF8), "utf-8"
    accented = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text[:_SNIFFED_BYTES])
    example = f", which gives {excerpt([accented[0]])}" if accented else ""
    notes.append(f"Read the text as {encoding}{example}.")
    return text.removeprefix("\ufeff").encode(errors="replace"), encoding


def sniff(data: bytes, delimiter: str | None) -> Dialect:
    """The dialect of UTF-8 text, judged by its first lines."""
    start = data.lstrip()[:_SNIFFED_BYTES].decode(errors="ignore").replace("\0", "")
    if re.match(r'<(\?xml|!doctype|html|table)|[{\[]\s*[{\["]|\{\\rtf', start, re.IGNORECASE):
        raise InputError(
            "The file holds a web page, XML, JSON or other markup, not rows of cells. "
            "Save the table as CSV, Excel or Parquet."
        )
    lines = [line for line in start.splitlines() if line.strip()]
    text = "\n".join(lines[: max(1, len(lines) - (len(data) > _SNIFFED_BYTES))][:_SNIFFED_LINES])
    declared = re.match(r'"?sep=([,;\t|])', text)
    if not (marks := delimiter or (declared[1] if declared else _possible_delimiters(text))):
        return Dialect(NO_DELIMITER)
    found = clevercsv.Detector().detect(text, delimiters=marks)
    if not found and len(marks) > 1:
        choices = {mark: f"the separator is the {DELIMITERS[mark]}" for mark in marks}
        raise AmbiguousFile("The cells could be separated in more than one way.", "delimiter", choices)
    if not found or not found.delimiter:
        usual = (mark for mark in marks if 2 * text.count(mark) > text.count("\n"))
        return Dialect(delimiter or next(usual, NO_DELIMITER))
    quote = "'" if found.quotechar == "'" and b'"' not in data else '"'
    return Dialect(found.delimiter, quote, "\\" if found.escapechar == "\\" and '\\"' in text else None)


def _possible_delimiters(text: str) -> str:
    """The delimiters that CleverCSV may choose from.

    Left to itself, it would split numbers at their decimal commas, and a column of names at its spaces.
    """
    lines = (text := re.sub(r'"[^"\n]*"', "x", text)).split("\n")
    if re.fullmatch(r"[^,;\t|\n]*(\n-?[\d.]+(,\d+)?)+", text):
        return ""
    marks = "".join(mark for mark in "\t;,|" if mark in text)
    is_grid = any(len({line.count(mark) for line in lines}) == 1 for mark in "\t;" if mark in marks)
    if is_grid and len(lines) > 1 and not re.search(r"(?<!\d),(?! )|,(?![\d ])", text):
        return marks.replace(",", "")  # As in "Price, EUR" above 1,5.
    names, *widths = (len(line.split()) for line in lines)
    is_spaced = names > 1 and set(widths) in ({names}, {names + 1})
    return " " if is_spaced and all(2 * text.count(mark) <= len(lines) for mark in marks) else marks


def split(data: bytes, dialect: Dialect, width: int, padded: bool) -> tuple[pa.Table, Rows]:
    """The rows that have `width` cells or none at all, and the other rows."""
    if padded:  # Arrow cannot skip the spaces before a cell, so the csv module rewrites the text first.
        csv.writer(plain := io.StringIO()).writerows(records(data, dialect))
        data, dialect = plain.getvalue().encode(), Dialect(",")
    others: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        others[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    # Arrow reports an invalid row's number only when it reads with one thread.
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
    """Whether spaces stand before a quoted cell, or several of them between the cells of a spaced file.

    Raises for a quote that is never closed, which both parsers would let swallow the rows below it.
    """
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
