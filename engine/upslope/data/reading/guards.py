"""The apostrophe that keeps a spreadsheet from running a user's text as a formula."""

import re

GUARD = "'"
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, quoted or not.
_CELL_START, _RUNS = "(^|;)", r'([\s"]*[=+\-@＝＋－＠]|[\t\r])'
FORMULA = _CELL_START + _RUNS


def unguarded(text: str) -> str:
    return re.sub(_CELL_START + GUARD + _RUNS, r"\1\2", text)
