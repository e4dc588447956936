"""The `upslope` command."""

import sys
from pkgutil import resolve_name

from upslope.errors import InputError
from upslope.questions import Question

_COMMANDS = {
    "export": "upslope.cli.commands:export",
    "fetch": "upslope.cli.commands:fetch",
    "predict": "upslope.cli.commands:predict",
    "report": "upslope.cli.report:main",
    "verify": "upslope.cli.verify:main",
}


def main(argv: list[str] | None = None) -> None:
    """Run a subcommand, or serve the dashboard if the first word names none."""
    words = sys.argv[1:] if argv is None else argv
    command = _COMMANDS.get(words[0]) if words else None
    try:
        resolve_name(command or "upslope.cli.serve:main")(words[1:] if command else words)
    except Question as question:
        sys.exit(f"upslope: {question.on_command_line()}")
    except InputError as error:
        sys.exit(f"upslope: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
