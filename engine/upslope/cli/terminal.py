"""What commands share: a line of progress, and the options for reading a table."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from upslope import progress
from upslope.data.reading import AmbiguousFile, Reading, ReadOptions, read_bytes
from upslope.data.reading import options as reading
from upslope.errors import InputError
from upslope.files import model_file_bytes


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line that is rewritten in place and wiped at the end, in a terminal only."""
    try:
        with progress.watching(_show):
            yield
    finally:
        _show(1, "")


def _show(done: float, label: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{f'{done:4.0%} {label}' if label else '':<60}\r", end="", file=sys.stderr, flush=True)


if TYPE_CHECKING:
    from upslope.model.estimator import Model


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what an XGBoost file does not record")
    either = argparse.BooleanOptionalAction
    group.add_argument("--zero-is-missing", action=either, help="it takes a sparse matrix")
    group.add_argument("--best-round", action=either, help="it stops at its best round, as in R")


def read_model(arguments: argparse.Namespace) -> "Model":
    """Open `arguments.model`, as its owner runs it."""
    from upslope.export.model_file import open_model
    from upslope.interchange.usage import as_used

    model = open_model(model_file_bytes(arguments.model), arguments.model.name)
    usage = arguments.zero_is_missing, arguments.best_round
    return model if usage == (None, None) else as_used(model, *usage)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("only needed where TABLE is ambiguous")
    group.add_argument("--sheet", metavar="NAME")
    group.add_argument("--encoding", metavar="NAME")
    group.add_argument("--delimiter", type=lambda text: text.replace("\\t", "\t"), metavar="CHARACTER")
    group.add_argument("--header-row", type=int, metavar="N", help="counted from 1; 0 for none")
    group.add_argument("--decimal", choices=get_args(reading.Decimal), metavar="MARK", help=". or ,")
    group.add_argument("--date-order", choices=get_args(reading.DateOrder))
    group.add_argument("--stray-text", choices=get_args(reading.StrayText), help="words among numbers")
    group.add_argument("--uneven-rows", choices=get_args(reading.UnevenRows), help="rows with too few cells")


def read_rows(model: "Model", arguments: argparse.Namespace) -> Reading:
    """Read `arguments.table`."""
    from upslope.export.scoring import read_for

    with reading_options(arguments) as options:
        return read_for(model, read_bytes(arguments.table), arguments.table.name, options)


@contextmanager
def reading_options(arguments: argparse.Namespace) -> Iterator[ReadOptions]:
    """Within it, an ambiguous file's refusal names the options that would settle it."""
    given = vars(arguments)
    options = ReadOptions(
        **{field.name: given[field.name] for field in fields(ReadOptions) if field.name in given}
    )
    try:
        yield options
    except AmbiguousFile as question:
        flag = f"--{question.option.replace('_', '-')}"
        offers = (f"{flag} {value!r} ({label})" for value, label in question.choices.items())
        raise InputError(f"{question.cause} Add {' or '.join(offers)}.") from question


_SHAPES = {
    "up": "the prediction must never fall as this column rises",
    "down": "it must never rise",
    "peak": "it must rise and then fall",
    "valley": "it must fall and then rise",
}


def _rule(shape: str, name: str) -> tuple[str, str]:
    return name, shape


def _mark(text: str) -> tuple[str, str | None]:
    name, _, bands = text.rpartition("=")
    return (name.strip(), bands) if name else (text, None)


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    for shape, meaning in _SHAPES.items():
        parser.add_argument(
            f"--{shape}",
            dest="rules",
            action="append",
            type=partial(_rule, shape),
            metavar="NAME",
            help=meaning,
        )
    parser.add_argument(
        "--protected",
        action="append",
        type=_mark,
        default=[],
        metavar="NAME[=BANDS]",
        help="a column that no model may use, and where its bands start: sex, or age=62",
    )
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a table of rules, codes and labels")
    parser.add_argument(
        "--columns",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B,...",
        help="the names of an imported model's columns, in its order",
    )
