"""What only the user can say. The dashboard asks it, and elsewhere it is an error that names the option."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from upslope.errors import InputError


class Choice(NamedTuple):
    value: Any
    words: str


class Question(InputError):
    """`option` is the keyword that answers it, and `choices` are its values, the likeliest first."""

    def __init__(self, option: str, cause: str, choices: Sequence[Choice], function: str = "") -> None:
        super().__init__(option, cause, choices, function)
        self.option, self.cause, self.choices, self.function = option, cause, choices, function

    def __str__(self) -> str:
        start = f"Call {self.function} with" if self.function else "Pass"
        return self._worded(start, lambda value: f"{self.option}={value!r}")

    def on_command_line(self) -> str:
        return self._worded("Add", self._flag)

    def _worded(self, start: str, spelled: Callable[[Any], str]) -> str:
        offers = (f"{spelled(value)} ({words[0].lower()}{words[1:]})" for value, words in self.choices)
        return f"{self.cause} {start} {' or '.join(offers)}."

    def _flag(self, value: Any) -> str:
        name = self.option.replace("_", "-")
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        if self.option == "logged":
            return f"--{value}"
        if isinstance(value, Mapping):
            value = json.dumps(value, ensure_ascii=False)
        return f"--{name} {shlex.quote(value if isinstance(value, str) else ','.join(value))}"


class UnmatchedColumns(Question):
    """`guess` has a column of the table, or None, for each that the model has `wanted`."""

    def __init__(
        self, cause: str, wanted: Sequence[str], guess: Sequence[str | None], function: str = ""
    ) -> None:
        words = "a name for each, in the model's order" if None in guess else "if that is the model's order"
        super().__init__("columns", cause, [Choice([name or "..." for name in guess], words)], function)
        self.args, self.wanted, self.guess = (cause, wanted, guess, function), wanted, guess

    @classmethod
    def unnamed(cls, count: int, candidates: Sequence[str], function: str = "") -> "UnmatchedColumns":
        """For a model that was trained on an array. The `candidates` are offered if there are as many."""
        cause = f"The model's {count} columns have no names. Say which of the table's they are, in order."
        guess: Sequence[str | None] = candidates if len(candidates) == count else [None] * count
        return cls(cause, [f"x{index}" for index in range(count)], guess, function)
