"""`upslope verify MODEL [TABLE] --up NAME --down NAME`: gate a release on a model's signs."""

import argparse
import json
import sys
from pathlib import Path

from upslope.cli.rules import add_rule_options
from upslope.cli.terminal import add_reading_options, read_rows, showing_progress
from upslope.errors import InputError
from upslope.files import model_file_bytes
from upslope.processes import uncollected

# 1 is bad input and 2 a bad command line, as for every command.
EXIT_CODES = {"proved": 0, "violated": 3, "unknown": 4}


def main(argv: list[str]) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    if arguments.table is None and (arguments.tolerance, arguments.cutoff) != (None, None):
        raise InputError("--tolerance and --cutoff measure real rows. Give a TABLE too.")
    with uncollected():
        from upslope.cli.audit import Audit
        from upslope.cli.verdicts import as_record, as_text
        from upslope.experiment.policy.reading import read_policy
        from upslope.export.model_file import open_model

        model = open_model(model_file_bytes(arguments.model), arguments.model.name)
    with showing_progress():
        audit = Audit(model, arguments.columns)
        if arguments.table is not None:
            audit.take_table(read_rows(audit.model, arguments))
        claims = audit.claims(arguments.rules, arguments.policy and read_policy(arguments.policy))
        checks = [
            audit.check(*claim, arguments.tolerance, arguments.cutoff, arguments.budget) for claim in claims
        ]
    statuses = {check.verdict.status for check in checks} | ({"unknown"} if audit.unchecked else set())
    status = next(status for status in ("violated", "unknown", "proved") if status in statuses)
    if arguments.json:
        print(json.dumps(as_record(arguments.model.name, status, checks, audit), indent=1, allow_nan=False))
    else:
        print(as_text(arguments.model.name, checks, audit.unchecked))
        for note in audit.notes:
            print(note, file=sys.stderr)
    if EXIT_CODES[status]:
        sys.exit(EXIT_CODES[status])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="upslope verify",
        description="Prove that a model keeps its signs for every input, or show where it breaks them. "
        "Without any, the signs that the model records are checked.",
        epilog="The exit code is 0 if all are proved, 3 if one is violated, and otherwise 4 (unknown). "
        "1 and 2 mean bad input.",
    )
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="a saved XGBoost, LightGBM or Upslope model"
    )
    parser.add_argument(
        "table", type=Path, nargs="?", metavar="TABLE", help="real rows, to measure a violation on"
    )
    add_rule_options(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--tolerance", type=float, metavar="SIZE", help="count the rows that fall by more")
    parser.add_argument("--cutoff", type=float, metavar="VALUE", help="count the decisions that flip here")
    parser.add_argument(
        "--budget", type=int, metavar="N", help="tree nodes that the search may visit for a sign"
    )
    add_reading_options(parser)
    return parser
