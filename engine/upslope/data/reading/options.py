"""The options that settle how a file is read, the error that asks for one, and the formula guard."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from upslope.errors import InputError, listed

Decimal = Literal[".", ","]
DateOrder = Literal["day-first", "month-first", "year-first"]
StrayText = Literal["missing", "keep"]
UnevenRows = Literal["skip", "pad"]

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}

_CHOICES = {"decimal": Decimal, "date_order": DateOrder, "stray_text": StrayText, "uneven_rows": UnevenRows}

GUARD = "'"  # In front of a cell, it keeps a spreadsheet from running the text as a formula.
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, quoted or not.
_CELL_START, _RUNS = "(^|;)", r'([\s"]*[=+\-@＝＋－＠]|[\t\r])'
FORMULA = _CELL_START + _RUNS


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left at None is worked out, or asked for with `AmbiguousFile`."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None  # the row that holds the column names, counted from 1; 0 if there is none
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    stray_text: StrayText | None = None  # what to make of a few words in a column of numbers or dates
    uneven_rows: UnevenRows | None = None  # for rows with too few cells; those with too many are skipped
    text_columns: tuple[str, ...] = ()  # columns to leave as text, whatever they look like
    kept_levels: tuple[str, ...] = ()  # words such as NA that are levels, not gaps, in columns of text

    def __post_init__(self) -> None:
        for option, kind in _CHOICES.items():
            self._require(option, getattr(self, option) in get_args(kind), f"one of {listed(get_args(kind))}")
        self._require("sheet", isinstance(self.sheet, str), "a sheet's name")
        self._require("encoding", _is_encoding(self.encoding), "a name such as 'utf-8' or 'cp1250'")
        is_mark = self.delimiter in tuple(",;\t|:~^ ")
        self._require("delimiter", is_mark, "one of , ; | : ~ ^, a tab or a space")
        is_row = type(self.header_row) is int and self.header_row >= 0
        self._require("header_row", is_row, "a row's number, counted from 1, or 0 for none")
        for option in ("text_columns", "kept_levels"):
            names = getattr(self, option)
            are_names = isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)
            self._require(option, are_names, "a list of names")
            object.__setattr__(self, option, tuple(names or ()))  # JSON gives a list.

    def _require(self, option: str, valid: bool, wanted: str) -> None:
        if not valid and (value := getattr(self, option)) is not None:
            raise InputError(f"The option {option} cannot be {value!r}. Give {wanted}.")


class AmbiguousFile(InputError):
    """The file can be read in several ways.

    `choices` maps each value that the `ReadOptions` field `option` can take to a plain label, so the answer
    is `dataclasses.replace(options, **{error.option: value})`. `cause` is the message without the choices.
    """

    def __init__(self, cause: str, option: str, choices: Mapping[Any, str]) -> None:
        super().__init__(cause, option, choices)
        self.cause, self.option, self.choices = cause, option, dict(choices)

    def __str__(self) -> str:
        offers = (f"{self.option}={value!r} ({label})" for value, label in self.choices.items())
        return f"{self.cause} Choose {' or '.join(offers)}."


def _is_encoding(name: Any) -> bool:
    try:
        # Punycode and its kin are not encodings of files, and take quadratic time.
        return "a\n".encode(name).endswith((b"\n", b"\0")) and "é".encode(name, "replace") != b""
    except (LookupError, TypeError, ValueError):
        return False


def unguarded(text: str) -> str:
    """The text without the apostrophes that were put in front of what looks like a formula."""
    return re.sub(_CELL_START + GUARD + _RUNS, r"\1\2", text)
