"""One sheet of an Excel or OpenDocument workbook, as CSV."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

from upslope.data import limits
from upslope.data.reading.options import AmbiguousFile
from upslope.errors import InputError, listed, suggestion

_SCRIPT = Path(__file__).with_name("workbook_process.py")
_SECONDS = 180
_DAMAGED = (
    "The file is not a whole Excel workbook: it is cut short, damaged or of another kind, such as a zip "
    "archive of several files. Save the table again as .xlsx or CSV."
)
_ERRORS = {"damaged": _DAMAGED, "password": "The workbook has a password. Save a copy without it."}


def sheet_as_csv(data: bytes, sheet: str | None, notes: list[str]) -> tuple[bytes, str]:
    """The text and the sheet's name. Rows keep their numbers, and cells give their stored values."""
    output = _convert(data, sheet)
    start = output.index(b"\n") + 1
    answer = json.loads(output[:start])
    if "error" in answer:
        raise InputError(_ERRORS[answer["error"]])
    sheets, names = answer["sheets"], answer["names"]
    if sheet is not None and sheet not in names:
        raise InputError(f"The workbook has no sheet {sheet!r}. {suggestion(sheet, names)}")
    if not sheets:
        what = "The workbook" if sheet is None else f"The sheet {sheet!r}"
        raise InputError(f"{what} is empty. Choose one that holds a table.")
    if len(sheets) > 1:
        choices = {
            name: f"{name}: {rows:,} rows, {columns} columns" for name, (rows, columns) in sheets.items()
        }
        raise AmbiguousFile(f"Several sheets hold data: {listed(sheets)}.", "sheet", choices)
    limits.check_shape(0, max(columns for _, columns in sheets.values()) // 2)
    if others := [name for name in names if name not in sheets]:
        notes.append(f"Read the sheet {listed(sheets)}, and not {listed(others)}.")
    return output[start:], next(iter(sheets))


def _convert(data: bytes, sheet: str | None) -> bytes:
    try:
        files = zipfile.ZipFile(io.BytesIO(data)).infolist() if data.startswith(b"PK") else []
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(_DAMAGED) from error
    unpacked = sum(file.file_size for file in files) or len(data)
    limits.check_unpacked(unpacked)
    memory = min(512 * limits.MEGABYTE + 16 * unpacked, 4 * limits.MAX_UNPACKED_BYTES)
    output = min(memory // 2, limits.MAX_UNPACKED_BYTES)
    request = {"sheet": sheet, "memory": memory, "output": output, "width": 2 * limits.MAX_COLUMNS + 1}
    try:
        return subprocess.run(
            [sys.executable, "-P", _SCRIPT],
            input=json.dumps(request).encode() + b"\n" + data,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except subprocess.SubprocessError as error:
        raise InputError(
            "The workbook is damaged, or too large once unpacked: a sheet counts up to its farthest filled "
            "cell. Delete any cells far from the table, or save the sheet as CSV."
        ) from error
