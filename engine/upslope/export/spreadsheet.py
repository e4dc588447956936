"""Tables as CSV that is safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

GUARD = "'"

# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, quoted or not.
_FORMULA = r'(^|;)([\s"]*[=+\-@＝＋－＠]|[\t\r])'
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def to_csv(frame: pd.DataFrame, delimiter: str = ",") -> bytes:
    """UTF-8 with every digit. Text that could start a formula, names included, gets an apostrophe first."""
    table = pa.table([_cells(values) for _, values in frame.items()], guarded(frame.columns))
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(delimiter=delimiter))
    content: bytes = sink.getvalue().to_pybytes()
    # Without the mark, Excel reads the file in the computer's own code page.
    return content if content.isascii() else codecs.BOM_UTF8 + content


def guarded(labels: Iterable[object]) -> list[str]:
    """Names or levels as `to_csv` writes them."""
    return _guarded(pa.array([str(label) for label in labels], pa.string())).to_pylist()


def _cells(values: "pd.Series[Any]") -> Any:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values)
    text = pa.array(values.astype("str"), pa.large_string())
    return text if pd.api.types.is_datetime64_any_dtype(values) else _guarded(text)


def _guarded(text: Any) -> Any:
    """Each distinct value is looked at once."""
    distinct = text.unique()
    replaced = pc.replace_substring_regex(distinct, _FORMULA, rf"\1{GUARD}\2")
    safe = pc.if_else(pc.match_substring_regex(distinct, _NUMBER), distinct, replaced)
    return text if safe.equals(distinct) else safe.take(pc.index_in(text, distinct))
