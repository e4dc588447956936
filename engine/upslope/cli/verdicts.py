"""What `upslope verify` finds out about a model, as text and as JSON."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.cli.audit import Audit, Check
from upslope.explain.proof import Verdict
from upslope.explain.words.phrases import apart, counted, joined, ranks_text, severity_text, turn_text

_CLAIMS = {
    "up": "never falls as {} rises",
    "down": "never rises as {} rises",
    "peak": "rises and then falls as {} rises",
    "valley": "falls and then rises as {} rises",
}


def as_text(name: str, checks: list[Check], unchecked: list[str]) -> str:
    lines = []
    for check in checks:
        verdict = check.verdict
        claim = _CLAIMS[verdict.sign.shape].format(repr(verdict.feature))
        if verdict.sign.turn is not None:
            claim += f", turning at {turn_text(check.feature, verdict.sign)}"
        lines += [
            f"{verdict.status.upper():<9}The prediction {claim}{ranks_text(check.feature, verdict.sign)}."
        ]
        lines += [f"{'':<9}{sentence}" for sentence in (_found_turn(check), *_grounds(check)) if sentence]
    lines += [f"{'UNKNOWN':<9}{sentence}" for sentence in unchecked]
    statuses = pd.Series(
        [check.verdict.status for check in checks] + ["unknown"] * len(unchecked)
    ).value_counts()
    tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
    return "\n".join([*lines, "", f"{name}: {counted(len(checks) + len(unchecked), 'rule')}, {tally}."])


def _found_turn(check: Check) -> str:
    verdict = check.verdict
    if verdict.turn is None or verdict.sign.turn is not None:
        return ""
    turn = turn_text(check.feature, replace(verdict.sign, turn=verdict.turn))
    if verdict.status == "proved":
        return f"A turn at {turn} suits every input."
    return f"No one turn suits every input. What follows is for the best one found, {turn}."


def _grounds(check: Check) -> list[str]:
    verdict = check.verdict
    if verdict.status == "proved":
        outside = [str(code) for code in check.feature.codes if code.value not in verdict.sign.ranked]
        return [f"The rule leaves out {joined(outside)}." * bool(outside), verdict.covers]
    if verdict.status == "unknown":
        return [
            "The search found neither a proof nor a violation that it could confirm. Try a larger --budget."
        ]
    case, index = verdict.worst[0], verdict.schema.index(verdict.feature)
    values, responses = apart(check.feature, case.inputs[:, index]), apart(check.response, case.responses)
    verb = "changing" if any(map(check.feature.code, case.inputs[:, index])) else "raising"
    move = (
        f"{verb} {verdict.feature!r} from {values[0]} to {values[1]} takes the prediction from "
        f"{responses[0]} to {responses[1]}."
    )
    if case.row is not None and check.severity is not None:
        return [
            severity_text(check.severity, verdict.sign, check.response),
            f"In row {case.row + 1:,}, {move}",
        ]
    others = [
        f"{name} = {'missing' if value is None else value}"
        for name, value in _inputs(verdict)[0].items()
        if name != verdict.feature
    ]
    checked = f"None of the {counted(verdict.n_rows, 'row')} breaks the rule." * bool(verdict.n_rows)
    return [checked, f"In a made-up row, {move}", f"That row has {', '.join(others)}." * bool(others)]


def as_record(name: str, status: str, checks: list[Check], audit: Audit) -> dict[str, Any]:
    rules = list(map(_rule_record, checks))
    return {
        "model": name,
        "status": status,
        "rules": rules,
        "unchecked": audit.unchecked,
        "notes": audit.notes,
    }


def _rule_record(check: Check) -> dict[str, Any]:
    verdict, example = check.verdict, None
    if verdict.worst:
        case = verdict.worst[0]
        row = None if case.row is None else case.row + 1
        example = {
            "row": row,
            "inputs": _inputs(verdict),
            "predictions": list(map(_plain, case.responses.tolist())),
        }
    sizes = (
        None
        if check.severity is None
        else {key: _plain(value) for key, value in asdict(check.severity).items()}
    )
    return {
        "feature": verdict.feature,
        "sign": verdict.sign.shape,
        "turn": verdict.turn,
        "lowest": verdict.sign.lowest,
        "highest": verdict.sign.highest,
        "status": verdict.status,
        "covers": verdict.covers or None,
        "rows": verdict.n_rows,
        "share": _plain(verdict.share),
        "severity": sizes,
        "example": example,
    }


def _inputs(verdict: Verdict) -> list[dict[str, Any]]:
    """The worst counterexample's two rows, in full precision."""
    rows = verdict.schema.decode(verdict.worst[0].inputs).to_dict("records")
    return [{str(name): _plain(value) for name, value in row.items()} for row in rows]


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if pd.isna(value):
        return None
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)
