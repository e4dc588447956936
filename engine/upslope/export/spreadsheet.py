"""Tables as CSV that is safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from upslope.data.reading.options import FORMULA, GUARD
from upslope.kernels.parallel import run_tasks, spans

_CELLS_A_TASK = 500_000
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def to_csv(frame: pd.DataFrame, delimiter: str = ",") -> bytes:
    """UTF-8 with every digit. Text that could start a formula, names included, gets an apostrophe first."""
    table = pa.table(run_tasks(_cells, [values for _, values in frame.items()]), guarded(frame.columns))

    def lines(rows: slice) -> bytes:
        sink = pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=not rows.start, delimiter=delimiter)
        csv.write_csv(table[rows], sink, options)
        return sink.getvalue().to_pybytes()

    parts = run_tasks(lines, spans(len(frame), 1 + _CELLS_A_TASK // frame.shape[1]))
    # Without the mark, Excel reads the file in the computer's own code page.
    return b"".join([b"" if all(part.isascii() for part in parts) else codecs.BOM_UTF8, *parts])


def guarded(labels: Iterable[object]) -> list[str]:
    """Names or levels as `to_csv` writes them."""
    return _guarded(pa.array([str(label) for label in labels], pa.string())).to_pylist()


def _cells(values: "pd.Series[Any]") -> Any:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values)
    codes, distinct = pd.factorize(values)  # Each is spelled and looked at once.
    text = _guarded(pa.array(distinct.astype("str"), pa.large_string()))
    return text.take(pa.array(codes, mask=codes < 0))


def _guarded(text: Any) -> Any:
    replaced = pc.replace_substring_regex(text, FORMULA, rf"\1{GUARD}\2")
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, replaced)
