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
    "archive. Save the table again as .xlsx or CSV."
)
_ERRORS = {"damaged": _DAMAGED, "password": "The workbook has a password. Save a copy without it."}


def sheet_as_csv(data: memoryview, sheet: str | None, notes: list[str]) -> memoryview:
    """Rows keep their numbers, and each cell gives its stored value rather than its displayed one."""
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
    return memoryview(output)[start:]


def _convert(data: memoryview, sheet: str | None) -> bytes:
    unpacked = _unpacked_size(data)
    limits.check_unpacked(unpacked)
    memory = min(512 * limits.MEGABYTE + 16 * unpacked, 4 * limits.MAX_UNPACKED_BYTES)
    output = min(memory // 2, limits.MAX_UNPACKED_BYTES)
    request = json.dumps(
        {"sheet": sheet, "memory": memory, "output": output, "width": 2 * limits.MAX_COLUMNS + 1}
    )
    try:
        return subprocess.run(
            [sys.executable, "-P", _SCRIPT],
            input=request.encode() + b"\n" + data,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except subprocess.SubprocessError as error:
        raise InputError(
            "The workbook is damaged, or too large once unpacked: a sheet counts up to its farthest filled "
            "cell. Delete any cells far from the table, or save the sheet as CSV."
        ) from error


def _unpacked_size(data: memoryview) -> int:
    if bytes(data[:2]) != b"PK":
        return len(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return sum(member.file_size for member in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(_DAMAGED) from error
