"""A table of plain text, which a page and the report show alike."""

from typing import Literal, NamedTuple


class Cell(NamedTuple):
    text: str
    small: str = ""  # a quieter second line
    tone: Literal["", "constrained", "reference", "doubt", "bad"] = ""


class TextTable(NamedTuple):
    """Each line begins with its name. The first `text_columns` hold words, and the others figures."""

    header: list[Cell]
    lines: list[list[Cell]]
    text_columns: int = 1
