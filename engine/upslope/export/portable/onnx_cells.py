"""ONNX operators that read a column of levels or of dates."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from upslope.export.portable.inputs import Input
from upslope.export.portable.language import Moment
from upslope.export.portable.onnx_graph import ML, Graph

_MOST_LOOSE_LETTERS = 20_000  # Beyond them a pattern is too large, and only the levels' own spellings match.
_SPACE = r"[\s\x{a0}]*"
_EMPTY = ("", "NaT", "nan", "None", "<NA>")  # What pandas and NumPy make of a missing date, as text.
_DATE = (
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:\d\d)?)?)?"
    r"|\d{8}(T000000)?"
)


def level(graph: Graph, column: Input) -> str:
    if not column.is_text:
        position = _encoded(graph, column.name, column.numbers, np.float64, column.other)
        return graph.add("Where", graph.add("IsNaN", column.name), np.nan, position)
    if not column.loose or not 0 < sum(map(len, column.words)) <= _MOST_LOOSE_LETTERS:
        return _encoded(graph, column.name, column.words, object)
    # No operator drops spaces or case, so one pattern gives each bit of the position, counted from 1.
    distinct, places = _distinct(graph, column.name)
    patterns = [(_loose(word), place + 1) for word, place in column.words.items()]
    patterns += [(_any_spelling(value), place + 1) for value, place in column.numbers.items()]
    total = graph.constant(-1.0)
    for bit in (2**power for power in range(max(count for _, count in patterns).bit_length())):
        matches = _matches(graph, distinct, (pattern for pattern, count in patterns if count & bit))
        total = graph.add("Add", total, graph.add("Where", matches, float(bit), 0.0))
    return graph.add("Gather", graph.add("Where", graph.add("Less", total, 0.0), np.nan, total), places)


def moment(graph: Graph, column: Input) -> Moment[str]:
    def pieces(text: str, mark: str, count: int = 2, filler: str = "") -> list[str]:
        """Fillers make up for the pieces that a cell lacks."""
        padded = graph.add("StringConcat", text, graph.constant((mark + filler) * (count - 1) + mark + "."))
        split, _ = graph.add_several(2, "StringSplit", padded, delimiter=mark, maxsplit=count)
        return [graph.add("Gather", split, place, axis=1) for place in range(count)]

    def numbers(text: str, mark: str, count: int) -> list[str]:
        padded = graph.add("StringConcat", graph.constant("0"), text)
        return [graph.cast(piece, np.float64) for piece in pieces(padded, mark, count, "0")]

    def minutes(hours: str, rest: str) -> str:
        return graph.add("Add", graph.add("Mul", hours, 60.0), rest)

    def digits(value: str, unit: float) -> str:
        return graph.add("Floor", graph.add("Div", value, unit))

    distinct, places = _distinct(graph, column.name)
    is_empty = _matches(graph, distinct, map(_loose, (*_EMPTY, *column.absent_words)))
    text = graph.add("Where", _matches(graph, distinct, [_DATE]), distinct, graph.constant("0"))
    day, after_t = pieces(text, "T")
    day, after_space = pieces(day, " ")
    clock, _ = pieces(graph.add("StringConcat", after_t, after_space), "Z")
    clock, east = pieces(clock, "+")
    clock, west = pieces(clock, "-")
    *time, seconds = numbers(clock, ":", 3)
    offset = graph.add("Sub", minutes(*numbers(east, ":", 2)), minutes(*numbers(west, ":", 2)))
    year, month, date = numbers(day, "-", 3)
    joined = graph.add("Less", 9999.0, year)  # As in 20241231.
    hundreds, years = digits(year, 100.0), digits(year, 10_000.0)
    parts = (
        graph.add("Where", joined, years, year),
        graph.add("Where", joined, graph.add("Sub", hundreds, graph.add("Mul", years, 100.0)), month),
        graph.add("Where", joined, graph.add("Sub", year, graph.add("Mul", hundreds, 100.0)), date),
        graph.add("Sub", minutes(*time), offset),
        seconds,
    )
    return Moment._make(
        graph.add("Gather", graph.add("Where", is_empty, np.nan, part), places) for part in parts
    )


def _distinct(graph: Graph, column: str) -> tuple[str, str]:
    """The (n,) distinct cells, and each row's place among them."""
    distinct, _, places, _ = graph.add_several(4, "Unique", column)
    return distinct, graph.add("Unsqueeze", places, [1])


def _encoded(graph: Graph, column: str, places: Mapping[Any, int], dtype: type, other: float = np.nan) -> str:
    keys: Any = np.array(list(places) or [dtype() if dtype is np.float64 else ""], dtype)
    found = graph.add(
        "LabelEncoder",
        column,
        domain=ML,
        keys_tensor=keys,
        values_tensor=np.arange(len(keys)),
        default_tensor=np.array([-1]),
    )
    return graph.add("Gather", np.array([*places.values(), other], np.float64), found)


def _matches(graph: Graph, text: str, patterns: Iterable[str]) -> str:
    return graph.add("RegexFullMatch", text, pattern=f"(?i){_SPACE}(?:{'|'.join(patterns)}){_SPACE}")


def _loose(word: str) -> str:
    """Letters go by their code points, so that none has a meaning in the pattern."""
    return _SPACE.join(rf"\x{{{ord(letter):x}}}" for letter in word if not letter.isspace())


def _any_spelling(value: float) -> str:
    """With zeros before the number or after its decimals."""
    whole, _, decimals = np.format_float_positional(abs(value), trim="-").partition(".")
    after = re.escape(f".{decimals}") + "0*" if decimals else r"(\.0*)?"
    return f"{'-' * (value < 0)}0*{whole}{after}"
