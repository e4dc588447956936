"""The choices that settle what a file leaves open, and the error that asks for one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from upslope.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left at None is worked out, or asked for with `AmbiguousFile`."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    """The row that holds the column names, counted from 1; 0 if there is none."""
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    stray_text: Literal["missing", "keep"] | None = None
    """What to make of a few words in a column of numbers or dates: missing values, or a column of text."""
    uneven_rows: Literal["skip", "pad"] | None = None
    """What to do with lines that have too few or too many cells."""
    text_columns: tuple[str, ...] = ()
    """Columns to leave as text, whatever they look like."""


class AmbiguousFile(InputError):
    """The file can be read in several ways.

    `choices` maps each value that the `ReadOptions` field `option` can take to a plain label, so the answer
    is `dataclasses.replace(options, **{error.option: value})`. `cause` is the message without the choices.
    """

    def __init__(self, cause: str, option: str, choices: Mapping[str | int, str]) -> None:
        super().__init__(cause, option, choices)
        self.cause, self.option, self.choices = cause, option, dict(choices)

    def __str__(self) -> str:
        offers = (f"{self.option}={value!r} ({label})" for value, label in self.choices.items())
        return f"{self.cause} Choose {' or '.join(offers)}."
