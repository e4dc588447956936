"""`upslope verify MODEL [TABLE] --up NAME --down NAME`: gate a release on a model's signs."""

import argparse
import json
import math
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upslope.cli.terminal import (
    add_model_options,
    add_reading_options,
    add_rule_options,
    read_model,
    read_rows,
    showing_progress,
)
from upslope.errors import InputError
from upslope.processes import uncollected

if TYPE_CHECKING:
    from upslope.findings.gate import Check, Gate

# 1 is bad input and 2 a bad command line, as for every command.
EXIT_CODES = {"proved": 0, "violated": 3, "unknown": 4}


def main(argv: list[str]) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    if arguments.table is None and (arguments.tolerance, arguments.cutoff) != (None, None):
        raise InputError("--tolerance and --cutoff measure real rows. Give a TABLE too.")
    with uncollected():
        from upslope.experiment.policy_table import read_policy
        from upslope.findings.gate import Gate

        model = read_model(arguments)
    with showing_progress():
        gate = Gate(model, arguments.columns)
        if arguments.table is not None:
            gate.take_table(read_rows(gate.model, arguments))
        policy = arguments.policy and read_policy(arguments.policy)
        claims = gate.claims(arguments.rules, policy, dict(arguments.protected))
        limits = arguments.tolerance, arguments.cutoff, arguments.budget
        checks = [gate.check(*claim, *limits) for claim in claims]
    name, status = arguments.model.name, gate.status(checks)
    notes = [each.text for each in gate.cautions if each.kind != "unchecked"]
    if arguments.json:
        rules = list(map(_record, checks))
        record = {
            "model": name,
            "status": status,
            "rules": rules,
            "left_out": gate.left_out,
            "unchecked": gate.unchecked,
            "notes": notes,
        }
        print(json.dumps(record, indent=1, allow_nan=False))
    else:
        _print(name, checks, gate)
        for note in notes:
            print(note, file=sys.stderr)
    if EXIT_CODES[status]:
        sys.exit(EXIT_CODES[status])


def _print(name: str, checks: list["Check"], gate: "Gate") -> None:
    from upslope.explain.words import counted

    said: list[tuple[str, list[str]]] = [
        (each.verdict.status, [each.rule, *each.sentences]) for each in checks
    ]
    for column, outcome in gate.left_out.items():
        finding = "It uses that column." if outcome == "violated" else "It does not use that column."
        said.append((outcome, [f"The model leaves out {column!r}.", finding]))
    said += [("unknown", [why]) for why in gate.unchecked]
    for status, sentences in said:
        print(f"{status.upper():<9}" + f"\n{'':<9}".join(sentences))
    tally = ", ".join(f"{n} {status}" for status, n in Counter(status for status, _ in said).most_common())
    print(f"\n{name}: {counted(len(said), 'rule')}, {tally}.")
    if any(check.verdict.status == "unknown" for check in checks):
        print("A larger --budget may decide more.")


def _record(check: "Check") -> dict[str, Any]:
    verdict, example = check.verdict, None
    if verdict.worst:
        case = verdict.worst[0]
        row = None if case.row is None else case.row + 1
        example = {"row": row, "inputs": check.inputs, "predictions": case.all_responses.tolist()}
    return _plain(
        {
            "feature": verdict.feature,
            "sign": verdict.sign.shape,
            "bend": {-1: "concave", 1: "convex"}.get(verdict.sign.bend),
            "turn": verdict.turn,
            "lowest": verdict.sign.lowest,
            "highest": verdict.sign.highest,
            "status": verdict.status,
            "covers": verdict.covers or None,
            "rows": verdict.n_rows,
            "share": verdict.share,
            "severity": check.severity and asdict(check.severity),
            "example": example,
        }
    )


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    import pandas as pd

    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if pd.isna(value):
        return None
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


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
    add_model_options(parser)
    add_reading_options(parser)
    return parser
