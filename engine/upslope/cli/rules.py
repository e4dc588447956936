"""The options that name a model's columns, and give them signs."""

import argparse
from functools import partial
from pathlib import Path

_SHAPES = {
    "up": "the prediction must never fall as this column rises",
    "down": "it must never rise",
    "peak": "it must rise and then fall",
    "valley": "it must fall and then rise",
}


def _rule(shape: str, name: str) -> tuple[str, str]:
    return name, shape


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
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a table of rules, codes and labels")
    parser.add_argument(
        "--columns",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B,...",
        help="the names of an imported model's columns, in its order",
    )
