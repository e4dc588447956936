"""The `upslope` command."""

import sys
from importlib import import_module

from upslope.errors import InputError

_COMMANDS = ("export", "fetch", "predict", "report", "verify")


def main(argv: list[str] | None = None) -> None:
    """Run a subcommand, or serve the dashboard if the first word names none."""
    words = sys.argv[1:] if argv is None else argv
    command, rest = (words[0], words[1:]) if words and words[0] in _COMMANDS else ("serve", words)
    try:
        import_module(f"upslope.cli.{command}").main(rest)
    except InputError as error:
        sys.exit(f"upslope: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
