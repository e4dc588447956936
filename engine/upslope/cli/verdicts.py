"""What `upslope verify` finds out about a model, as text and as JSON."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope.data.reading import Reading
from upslope.data.units import Quantity
from upslope.errors import InputError, listed
from upslope.experiment.policy.claims import claims_of
from upslope.experiment.policy.reading import Policy
from upslope.explain.proof import BUDGET, Verdict, verify
from upslope.explain.violations.fall_words import severity_text
from upslope.explain.violations.falls import Severity, severity
from upslope.explain.words.phrases import apart, counted, joined
from upslope.explain.words.signs import ranks_text, turn_text
from upslope.export.scoring import rows_for
from upslope.export.table_model import TableModel
from upslope.interchange.declaring import with_codes_of, with_declared_codes
from upslope.interchange.matching import guess_columns, matched, renamed
from upslope.interchange.model import ImportedModel
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign

_CLAIMS = {
    "up": "never falls as {} rises",
    "down": "never rises as {} rises",
    "peak": "rises and then falls as {} rises",
    "valley": "falls and then rises as {} rises",
}


class Check(NamedTuple):
    verdict: Verdict
    severity: Severity | None  # if real rows break the sign
    feature: Quantity
    response: Quantity


class Audit:
    """A model, and the rows that it is checked on if there are any."""

    def __init__(self, model: Model, columns: list[str] | None) -> None:
        if columns is not None:
            if not isinstance(model, ImportedModel):
                raise InputError("--columns names the columns of another library's model. Leave it out.")
            model = renamed(model, columns)
        self.model = self._whole = model
        self.rows: pd.DataFrame | None = None
        self.notes: list[str] = list(getattr(model, "notes", ()))
        self.unchecked: list[str] = []  # why each of a policy's rules was not checked

    def take_table(self, table: Reading) -> None:
        if not isinstance(self.model, ImportedModel):
            self.rows = rows_for(self.model, table.frame)
            self.notes += table.notes
            return
        names = self.model.schema_.names
        if not self.model.schema_.named and not set(names) <= set(table.frame.columns):
            raise InputError(
                f"The model's {len(names)} columns have no names. Add --columns with the table's names for "
                f"them, in the model's order. The table has {listed(table.frame.columns)}."
            )
        columns = guess_columns(self.model, table.frame.columns) if self.model.schema_.named else names
        self.rows = table.frame.astype(dict.fromkeys(table.frame.select_dtypes("category"), object))
        self.model = matched(self.model, self.rows, columns)
        self.notes = [*self.model.notes, *table.notes]

    def claims(self, asked: list[tuple[str, str]] | None, policy: Policy | None) -> list[tuple[int, Sign]]:
        claims = [(self._index(name), Sign.of(shape)) for name, shape in asked or ()]
        claims = [*self._claims_of(policy), *claims] if policy else claims
        if claims or self.unchecked:
            return list(dict.fromkeys(claims))
        if policy:
            raise InputError("The policy has no rule. Write up, down, peak or valley under the heading rule.")
        fitted = self.model.estimator if isinstance(self.model, TableModel) else self.model
        if not fitted.signs_:
            raise InputError("The model records no signs. Name the rules to check with --up and --down.")
        return [(self.model.schema_.index(name), sign) for name, sign in fitted.signs_.items()]

    def check(
        self, index: int, sign: Sign, tolerance: float | None, cutoff: float | None, budget: int | None
    ) -> Check:
        model, budget = self.model, BUDGET if budget is None else budget
        column = model.schema_.columns[index]
        verdict = verify(model, column.name, sign, self.rows, n_worst=1, budget=budget)
        whole = self._whole
        if verdict.status == "proved" and getattr(model, "nodes", None) is not getattr(whole, "nodes", None):
            # The table's levels stand in for codes, and the model may know more of those.
            verdict = verify(with_codes_of(whole, model), whole.schema_.names[index], sign, budget=budget)
        has_chances = hasattr(model, "predict_proba")
        feature = self._quantity(column)
        response = Quantity("prediction", kind="share" if has_chances else "number")
        usual_cutoff = 0.5 if has_chances else 0.0 if hasattr(model, "classes_") else None
        if isinstance(model, TableModel):  # Its response is in real units already.
            usual_cutoff = usual_cutoff if model.handling.cutoff is None else model.handling.cutoff
        if self.rows is None or not verdict.share > 0:
            return Check(verdict, None, feature, response)
        cutoff = usual_cutoff if cutoff is None else cutoff
        found = severity(model, column.name, sign, self.rows, tolerance=tolerance, cutoff=cutoff)
        return Check(verdict, found, feature, response)

    def _claims_of(self, policy: Policy) -> list[tuple[int, Sign]]:
        schema, handling = self.model.schema_, getattr(self.model, "handling", None)
        quantities = {column.name: self._quantity(column) for column in schema.columns}
        found = claims_of(policy, schema, quantities, handling and handling.high_is_good)
        self.model = with_declared_codes(self.model, found.codes, self.rows)
        self.unchecked += found.unchecked
        self.notes += policy.notes
        return [(schema.index(name), sign) for name, sign in found.signs.items()]

    def _quantity(self, column: Column) -> Quantity:
        if isinstance(self.model, TableModel):
            return self.model.quantities[column.name]
        return replace(Quantity.of_column(column), grouped=False)

    def _index(self, name: str) -> int:
        """By the model's own name for a column, or by the table's."""
        own = self._whole.schema_.names
        return own.index(name) if name in own else self.model.schema_.index(name)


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
