"""How one cell of a policy is read and written: a rule, a turn, some codes or a list."""

import re
from collections.abc import Sequence

import numpy as np

from upslope.data.assigning import split_codes
from upslope.data.spread import as_typed
from upslope.data.units import Quantity
from upslope.data.values import folded, parse_dates, parse_numbers, position_of
from upslope.errors import InputError
from upslope.model.codes import Code, code_text
from upslope.model.signs import BEND_WORDS, Shape, Turn

TARGET, LEAVE_OUT, PROTECTED = "target", "leave out", "protected"

_WORDS: dict[Shape, str] = {
    "up": "up ↑ + +1 1 increasing increases rising rises positive",
    "down": "down ↓ - -1 decreasing decreases falling falls negative",
    "free": "free 0 none",
    "peak": "peak ∩",
    "valley": "valley ∪",
}
_SHAPES = {word: shape for shape, words in _WORDS.items() for word in words.split()}
_TURN = re.compile(r"(peak|valley)\s+(?:at\s+)?(.+)", re.IGNORECASE)
_BEND = re.compile(rf"(?:(.+?)(?:[,;]? with|[,;]? and|[,;])? )?({'|'.join(BEND_WORDS)})")
_TARGET = re.compile(r"target(?:\s*[=:]\s*(.+))?", re.IGNORECASE | re.DOTALL)
_NUMBER, _END = r"[-−–+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?", r"\s*(?:[|;,\n]\s*|$)"
_ENTRIES = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<code>{_NUMBER})(?P<label>)(?:{_END}|\s+(?={_NUMBER}))",
        rf"(?P<code>{_NUMBER})\s*[=:]\s*(?!{_NUMBER}{_END})(?P<label>.+?)\s*(?:[|;,\n]\s*(?={_NUMBER}(?:\s*[=:]|{_END}))|$)",
        rf"(?P<label>.+?)\s*[=:]\s*(?P<code>{_NUMBER}){_END}",
    )
]
_SEPARATORS = (" < ", " | ", "; ", "\n", "|", ";", "<", ",")


def read_bend(cell: str) -> tuple[str, int]:
    """The rest of a rule, and its bend. Up with diminishing returns is "up" and -1."""
    found = _BEND.fullmatch(" ".join(cell.casefold().split()))
    if found and read_rule(found[1] or "")[0] not in ("", "free", "up", "down"):
        raise InputError(f"{cell[:60]!r} is no rule. Only up or down can go with {found[2]}.")
    return (found[1] or "free", BEND_WORDS[found[2]]) if found else (cell, 0)


def read_rule(cell: str) -> tuple[str, str]:
    """A shape, `TARGET`, `LEAVE_OUT`, `PROTECTED` or nothing, and then its turn or its class."""
    word = " ".join(cell.casefold().split()).replace("−", "-").replace("–", "-").removesuffix(".0")
    if found := _TURN.fullmatch(cell):
        return found[1].casefold(), found[2]
    if found := _TARGET.fullmatch(cell):
        return TARGET, found[1] or ""
    if word in ("", LEAVE_OUT, PROTECTED) or word in _SHAPES:
        return _SHAPES.get(word, word), ""
    raise InputError(
        f"{cell[:60]!r} is no rule. Write up, down, free, peak, valley, leave out, protected or target. "
        "Diminishing returns or growing returns can stand alone, or follow up or down."
    )


def read_codes(cell: str) -> dict[float, str | None]:
    """Each code, and its label if it has one: "-7, -8", "-7 = never late; -9" or "never late = -7 | -9"."""
    if not re.search("[=:|\n]", cell):
        split_codes(cell)  # This refuses "1,500".
    codes, rest = {}, cell
    while rest:
        if not (found := next(filter(None, (entry.match(rest) for entry in _ENTRIES)), None)):
            raise InputError(
                f"{cell[:60]!r} is no list of codes. Write it like -7, -8 or never late = -7 | -8."
            )
        code = Code(float(re.sub("[−–]", "-", found["code"])), found["label"])
        codes[code.value], rest = code.label or None, rest[found.end() :]
    return codes


def write_codes(codes: Sequence[Code]) -> str:
    """A label goes first, since a spreadsheet takes a cell that starts with a minus for a formula."""
    return " | ".join(
        f"{code.label} = {code_text(code.value)}" if code.label else code_text(code.value) for code in codes
    )


def read_list(cell: str, known: Sequence[str] = ()) -> list[str]:
    """Levels can hold any separator, so the one that gives the most `known` levels is taken."""
    ways = [
        [part.strip() for part in cell.split(mark.strip(" ") if mark == "; " else mark)]
        for mark in _SEPARATORS
    ]
    ways = [[part for part in parts if part] for parts in ways]
    wanted = folded(known)
    return max(ways, key=lambda parts: (wanted.isin(folded(parts)).sum(), len(parts) > 1))


def write_list(items: Sequence[str]) -> str:
    free = (mark for mark in _SEPARATORS[:4] if not any(mark.strip(" ") in item for item in items))
    return next(free, "\n").join(items)


def read_turn(cell: str, quantity: Quantity) -> Turn:
    """From real units to the value as the column holds it."""
    if quantity.has_levels:
        place = position_of(cell, quantity.levels)
        return quantity.levels[place] if place >= 0 else cell
    if quantity.kind == "date":
        if np.isnat(parse_dates([cell])[0]):
            raise InputError(f"The turn {cell[:60]!r} is no date. Write it like 2024-12-31.")
        return cell.removesuffix(" 00:00:00")
    is_clear = not re.fullmatch(r"[-−]?[1-9]\d{0,2},\d{3}", cell)
    number = float(quantity.encoded(parse_numbers([cell.replace(",", ".")])[0]))
    if not (is_clear and np.isfinite(number)):
        raise InputError(f"The turn {cell[:60]!r} is no plain number. Write it like 1500 or 1.5.")
    return int(number) if number.is_integer() else number


def write_turn(turn: Turn | None, quantity: Quantity) -> str:
    if turn is None or isinstance(turn, str):
        return turn or ""
    is_plain = not quantity.logged and quantity.scale == 1
    return code_text(turn if is_plain else as_typed(quantity.real(turn)))
