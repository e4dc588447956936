"""A table of plain text, which a page and the report show alike."""

import math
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

    def divided(self, most: int) -> list["TextTable"]:
        """Tables of about equal width, each with the text columns and at most `most` of the others."""
        words, count = self.text_columns, len(self.header) - self.text_columns
        each = math.ceil(count / math.ceil(count / most))
        rows = [self.header, *self.lines]
        parts = ([row[:words] + row[words + at :][:each] for row in rows] for at in range(0, count, each))
        return [TextTable(header, lines, words) for header, *lines in parts]
