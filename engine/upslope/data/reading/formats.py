"""Unpacking a file, telling its format by its first bytes, and turning a workbook's sheet into CSV."""

import bz2
import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

from upslope.data import limits
from upslope.data.reading.decoding import NO_DELIMITER, Dialect, sniff, to_utf8
from upslope.data.reading.delimited import read_delimited
from upslope.data.reading.layout import Grid
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.data.reading.stored import frame_grid, is_arff, read_arff, read_parquet, read_stata
from upslope.errors import InputError, listed, suggestion

_SCRIPT = Path(__file__).with_name("workbook_process.py")
_SECONDS = 180
_DAMAGED = (
    "The file is not a whole Excel workbook: it is cut short, damaged or of another kind, such as a zip "
    "archive of several files. Save the table again as .xlsx or CSV."
)
_ERRORS = {"damaged": _DAMAGED, "password": "The workbook has a password. Save a copy without it."}


def read_grid(data: bytes, options: ReadOptions, literal: bool, every_row: bool) -> Grid:
    data = _unpacked(data)
    notes: list[str] = []
    if data.startswith(b"PAR1\x15") or data[:4] == data[-4:] == b"PAR1":
        return read_parquet(data, literal)
    if re.match(rb"<stata_dta>|[f-s][\x01\x02]\x01", data):
        return frame_grid(read_stata(data), notes)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        data, sheet = _sheet_as_csv(data, options.sheet, notes)
        grid = read_delimited(data, Dialect(","), options, notes, literal, every_row)
        grid.resolved["sheet"] = sheet
        return grid
    data, encoding = to_utf8(data, options.encoding, notes)
    if is_arff(data):
        grid = frame_grid(read_arff(data), notes)
    else:
        dialect = sniff(data, options.delimiter)
        grid = read_delimited(data, dialect, options, notes, literal, every_row)
        grid.resolved["delimiter"] = dialect.delimiter.strip(NO_DELIMITER) or None
        # Programs that write a decimal comma separate their cells with something else.
        grid.usual_decimal = "." if dialect.delimiter == "," else None
    grid.resolved["encoding"] = encoding
    return grid


def _unpacked(data: bytes) -> bytes:
    """The one file inside a gzip, bzip2 or zip archive. A workbook is a zip archive of several."""
    most = limits.MAX_BYTES + 1
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)
        elif re.match(rb"BZh\d1AY&SY", data):
            data = bz2.BZ2File(io.BytesIO(data)).read(most)
        elif data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            files = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$|\.DS_Store$", name)]
            data = archive.open(files[0]).read(most) if len(files) == 1 else data
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            "The workbook or archive is cut short, damaged or locked with a password. Save it again."
        ) from error
    limits.check_unpacked(len(data), limits.MAX_BYTES)
    return data


def _sheet_as_csv(data: bytes, sheet: str | None, notes: list[str]) -> tuple[bytes, str]:
    """The sheet as CSV, and its name. Rows keep their numbers, and cells give their stored values."""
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
    """Run `workbook_process`, with limits on its memory, output and time."""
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
