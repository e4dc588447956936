"""Users' text in a chart or a table: escaped, and cut or wrapped to its place.

Widths are in average letters, each about half as wide as the type is high.
"""

import html
import re
import unicodedata
from html import escape
from itertools import accumulate

from upslope.explain.words import Cell, TextTable

_BREAK = re.compile(r"(?<=[ _/-])(?=\w)|(?<=[a-z])(?=[A-Z])|(?<= )(?=[(“$€£−])")
_LONG_WORD = 14


def plain(value: object) -> str:
    """Text that plotly shows as typed: no tag, and no `%{...}` field if it is put in a hover template."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def pieces(word: str) -> list[str]:
    """The words that a long name such as `lot_size_in_square_feet` is made of. A short one stays whole."""
    return _BREAK.split(word) if width(word) > _LONG_WORD else [word]


def width(text: str) -> float:
    return sum(map(_letter_width, text))


def shortened(text: str, most: float) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    if width(text) <= most:
        return text
    start, end = _fitting(text, 0.6 * (most - 1)), _fitting(text[::-1], 0.4 * (most - 1))
    return f"{text[:start].rstrip()}…{text[len(text) - end :].lstrip()}"


def wrapped(text: str, most: float, n_lines: int = 2) -> list[str]:
    """Lines of about equal length, broken between words where that fits. What does not fit is cut."""
    text = shortened(text, n_lines * (most - 1) + 1)
    lines: list[str] = []
    while (whole := width(text)) > most and len(lines) < n_lines - 1:
        needed = min(-(-whole // most), n_lines - len(lines))
        earliest = len(text) - _fitting(text[::-1], most * (n_lines - len(lines) - 1))
        latest = _fitting(text, most + 0.5)
        even = max(_fitting(text, whole / needed), 1)
        breaks = (found.start() for found in _BREAK.finditer(text) if earliest <= found.start() <= latest)
        end = min(breaks, key=lambda place: abs(place - even), default=even)
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*lines, text]


def rewrapped(escaped: str, most: float, n_lines: int = 2) -> str:
    """`wrapped` for each line of what `plain` gave. A line with tags of our own stays as it is."""
    return "<br>".join(
        line if "<" in line else "<br>".join(map(plain, wrapped(html.unescape(line), most, n_lines)))
        for line in escaped.split("<br>")
    )


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 2.0
    return 0.6 if letter in " iljtfrI.,:'" else 1.6 if letter in "MWmw" else 1.3 if letter.isupper() else 1.1


def _fitting(text: str, most: float) -> int:
    """How many of the first letters fit."""
    return sum(reach <= most for reach in accumulate(map(_letter_width, text)))


def table_html(table: TextTable) -> str:
    """It needs `charts.css`. A table too wide for its place scrolls sideways, under its lines' names."""

    def line(cells: list[Cell], is_header: bool) -> str:
        tags = ["th scope=col"] * len(cells) if is_header else ["th scope=row", *["td"] * (len(cells) - 1)]
        kinds = ("words" if place < table.text_columns else "figure" for place in range(len(cells)))
        return f"<tr>{''.join(map(_cell, cells, tags, kinds))}</tr>"

    body = "".join(line(cells, False) for cells in table.lines)
    return (
        f'<div class="text-table" tabindex="0"><table><thead>{line(table.header, True)}</thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _cell(cell: Cell, tag: str, kind: str) -> str:
    small = f" <small>{escape(cell.small)}</small>" if cell.small else ""
    words = " ".join("<wbr>".join(map(escape, pieces(word))) for word in cell.text.split(" "))
    return f'<{tag} class="{kind} {cell.tone}">{words}{small}</{tag[:2]}>'
