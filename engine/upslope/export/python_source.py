"""Values and calls as Python source. Users' text enters it only through `repr`, so it stays text."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

from upslope.model.signs import Sign

_WIDTH = 88


def signs_source(signs: Mapping[str, Sign], reasons: Mapping[str, str]) -> Iterator[str]:
    yield "# 1: the prediction never falls as the feature rises. -1: it never rises."
    yield "signs = {" if signs else "signs = {}"
    for name, sign in signs.items():
        yield f"    {name!r}: {sign.plain!r}," + (f"  # {reasons[name]!r}" if name in reasons else "")
    yield from ["}"] * bool(signs)


def changed(value: Any, positional: int = 0) -> list[str]:
    """The arguments that rebuild a dataclass: the first few, and the rest that are not at their defaults."""
    items = [(field, getattr(value, field.name)) for field in fields(value)] if value else []
    named = {field.name: item for field, item in items[positional:] if item != field.default}
    return [*(repr(item) for _, item in items[:positional]), *keywords(named)]


def keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{name}={value!r}" for name, value in values.items()]


def call(start: str, arguments: Iterable[str], brackets: str = "()") -> str:
    """On one line if it fits, else with a line for each argument."""
    arguments = list(arguments)
    line = f"{start}{brackets[0]}{', '.join(arguments)}{brackets[1]}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([start + brackets[0], *(f"    {argument}," for argument in arguments), brackets[1]])
