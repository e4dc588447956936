"""A script that turns one sheet of a workbook into CSV, in a process of its own.

Calamine holds a sheet as a full rectangle, so a file of a few kilobytes can ask for gigabytes, and it aborts
when they are refused. Here that ends only this process. It imports little, to start quickly.

Input: a line of JSON (`sheet`, and the most `memory`, `output` and `width`), then the workbook.
Output: a line of JSON (`error`, or all `names` and the shapes of the `sheets` that hold data), then the rows
if just one sheet does.
"""

import csv
import io
import json
import sys
from contextlib import suppress
from typing import Any

import python_calamine as calamine

TOO_LARGE = 3


def _cap_memory(size: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # macOS may refuse, and so does a system with a lower cap.
            resource.setrlimit(resource.RLIMIT_AS, (size, size))


def _text(cell: Any) -> Any:
    if type(cell) is float:
        if cell.is_integer() and abs(cell) < 1e16:
            return int(cell)
        # A fourth decimal keeps 1.234 from looking like a thousand with a separator.
        text = repr(cell)
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return cell.value if type(cell) is calamine.CellError else cell


def _data_sheets(book: calamine.CalamineWorkbook, wanted: str | None) -> list[calamine.CalamineSheet]:
    """The wanted sheet, or the visible ones with the best claim to hold a table."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (sheet.visible == calamine.SheetVisibleEnum.Visible if wanted is None else sheet.name == wanted)
    ]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [sheet for sheet in sheets if sheet.height]
    # A sheet with one row, or with a few lines in one column, holds notes rather than a table.
    return [sheet for sheet in filled if sheet.height > (1 if sheet.width > 1 else 20)] or filled


def _write_rows(sheet: calamine.CalamineSheet, most_bytes: int) -> None:
    writer = csv.writer(sys.stdout)
    size = 0
    for row in sheet.iter_rows(preserve_errors=True):
        size += writer.writerow(map(_text, row))
        if size > most_bytes:
            sys.exit(TOO_LARGE)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    _cap_memory(request["memory"])
    sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False)  # noqa: SIM115
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        sheets = _data_sheets(book, request["sheet"])
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            sys.exit(TOO_LARGE)
        print(json.dumps({"error": "password" if isinstance(error, calamine.PasswordError) else "damaged"}))
        return
    shapes = {sheet.name: [sheet.height, sheet.width] for sheet in sheets}
    print(json.dumps({"sheets": shapes, "names": book.sheet_names}))
    if len(sheets) == 1 and sheets[0].width <= request["width"]:
        _write_rows(sheets[0], request["output"])


if __name__ == "__main__":
    main()
