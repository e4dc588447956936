"""Do the rules hold for a model that has no pair? This is what `upslope verify` gates a release on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from upslope.data.kinds import words_of
from upslope.data.reading import Reading
from upslope.data.units import Quantity
from upslope.data.values import loose_name
from upslope.errors import InputError, listed
from upslope.experiment.cautions import Caution, CautionKind
from upslope.experiment.policy import check_outcome, claims_of
from upslope.experiment.policy_cells import LEAVE_OUT, PROTECTED, read_list
from upslope.experiment.policy_table import Line, Policy, hint
from upslope.experiment.review.guesses import class_aucs
from upslope.explain.proof import BUDGET, Status, Verdict, verify
from upslope.explain.rules import verdict_text
from upslope.explain.violations.falls import Severity, severity
from upslope.explain.words import (
    apart,
    bend_text,
    claim_text,
    joined,
    severity_text,
    turn_text,
    uncapitalised,
)
from upslope.export.scoring import rows_for
from upslope.interchange.dummies import without_dummies
from upslope.interchange.from_ensemble import uses_column
from upslope.interchange.matching import (
    guess_columns,
    in_order,
    matched,
    renamed,
    with_codes_of,
    with_declared_codes,
)
from upslope.interchange.usage import may_be_sparse, require_usage, seems_sparse, sparse_question
from upslope.model.estimator import Model
from upslope.model.output import Link
from upslope.model.schema import Column
from upslope.model.signs import Sign
from upslope.questions import UnmatchedColumns

_TAKEN_AS_DENSE = (
    "The verdicts take zeros as numbers. If the model gets a sparse matrix, add --zero-is-missing, or give a "
    "table so that this can be checked."
)


class Check(NamedTuple):
    verdict: Verdict
    severity: Severity | None  # if real rows break the sign
    feature: Quantity
    response: Quantity
    link: Link

    @property
    def rule(self) -> str:
        return f"The prediction {claim_text(self.feature, self.verdict.sign, self.link)}."

    @property
    def sentences(self) -> list[str]:
        """What the verdict rests on."""
        verdict = self.verdict
        said = [self._found_turn(), verdict_text(verdict, "row")]
        outside = [str(code) for code in self.feature.codes if code.value not in verdict.sign.ranked]
        if verdict.status == "proved" and outside:
            said.append(f"The rule leaves out {joined(outside)}.")
        if self.severity:
            said.append(severity_text(self.severity, verdict.sign, self.response))
        if verdict.worst:
            said += self._example()
        return list(filter(None, said))

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """The worst counterexample's rows, in full precision."""
        rows = self.verdict.schema.decode(self.verdict.worst[0].all_inputs).to_dict("records")
        return [{str(name): value for name, value in row.items()} for row in rows]

    def _found_turn(self) -> str:
        verdict = self.verdict
        if verdict.turn is None or verdict.sign.turn is not None:
            return ""
        turn = turn_text(self.feature, replace(verdict.sign, turn=verdict.turn))
        if verdict.status == "proved":
            return f"A turn at {turn} suits every input."
        return f"No one turn suits every input. What follows is for the best one found, {turn}."

    def _example(self) -> list[str]:
        case, name = self.verdict.worst[0], self.verdict.feature
        ends = case.inputs[:, self.verdict.schema.index(name)]
        values, responses = apart(self.feature, ends), apart(self.response, case.responses)
        move = (
            f"{'changing' if any(map(self.feature.code, ends)) else 'raising'} {name!r} from {values[0]} to "
            f"{values[1]} takes the prediction from {responses[0]} to {responses[1]}."
        )
        if case.earlier:
            three = case.all_inputs[:, self.verdict.schema.index(name)]
            move = uncapitalised(
                bend_text(self.feature, three, self.response, case.all_responses, self.verdict.sign)
            )
        if case.row is not None and self.verdict.share > 0:
            return [f"In row {case.row + 1:,}, {move}"]
        cells = ((other, value) for other, value in self.inputs[0].items() if other != name)
        others = ", ".join(f"{other} = {'missing' if pd.isna(value) else value}" for other, value in cells)
        return [f"In a made-up row, {move}", f"That row has {others}." if others else ""]


class Gate:
    """A model, and the rows that it is checked on if there are any."""

    def __init__(self, model: Model, columns: list[str] | None) -> None:
        if columns is not None:
            if not model.form_.is_import:
                raise InputError("--columns names the columns of another library's model. Leave it out.")
            model = renamed(model, columns)
        require_usage(model.form_, None)
        self.model = self._whole = model
        self.rows: pd.DataFrame | None = None
        self._cells = pd.DataFrame()  # the whole table, which may have the target
        self.left_out: dict[str, Status] = {}  # for each column that a policy forbids
        self.cautions: list[Caution] = []
        self._caution("assumed", model.form_.notes)

    @property
    def unchecked(self) -> list[str]:
        """Why each of a policy's rules was not checked."""
        return [each.text for each in self.cautions if each.kind == "unchecked"]

    def status(self, checks: Iterable[Check]) -> Status:
        """Of all the rules together. One that was not checked is unknown."""
        statuses = {*(check.verdict.status for check in checks), *self.left_out.values()}
        if "violated" in statuses:
            return "violated"
        return "unknown" if "unknown" in statuses or self.unchecked else "proved"

    def take_table(self, table: Reading) -> None:
        self._cells = table.frame
        self._caution("reading", table.notes)
        if not self.model.form_.is_import:
            self.rows = rows_for(self.model, table.frame)
            return
        self.model = self._whole = without_dummies(self.model, table.frame)
        names = self.model.schema_.names
        if not self.model.schema_.named and not set(names) <= set(table.frame.columns):
            raise UnmatchedColumns.unnamed(len(names), list(table.frame.columns))
        columns = guess_columns(self.model, table.frame.columns) if self.model.schema_.named else names
        self.rows = table.frame.astype(dict.fromkeys(table.frame.select_dtypes("category"), object))
        self.model = matched(self.model, self.rows, columns)
        if may_be_sparse(self._whole.form_) and seems_sparse(self.model.form_, self.model.encode(self.rows)):
            raise sparse_question()
        self._caution("assumed", self.model.form_.notes)

    def claims(
        self, asked: list[tuple[str, str]] | None, policy: Policy | None, protected: Iterable[str] = ()
    ) -> list[tuple[int, Sign]]:
        if self.rows is None and may_be_sparse(self.model.form_):
            self._caution("assumed", [_TAKEN_AS_DENSE])
        claims = [(self._index(name), Sign.of(shape)) for name, shape in asked or ()]
        claims = [*self._claims_of(policy), *claims] if policy else claims
        has_rules = claims or self.unchecked or self.left_out
        if marks := tuple(Line(name, PROTECTED) for name in protected):
            self._check_left_out(Policy(marks))
        if has_rules:
            return list(dict.fromkeys(claims))
        if policy:
            raise InputError("The policy has no rule. Write up, down, peak or valley under the heading rule.")
        if not (self.model.signs_ or marks):
            raise InputError("The model records no signs. Name the rules to check with --up and --down.")
        return [(self.model.schema_.index(name), sign) for name, sign in self.model.signs_.items()]

    def check(
        self, index: int, sign: Sign, tolerance: float | None, cutoff: float | None, budget: int | None
    ) -> Check:
        model, budget = self.model, BUDGET if budget is None else budget
        column = model.schema_.columns[index]
        verdict = verify(model, column.name, sign, self.rows, n_worst=1, budget=budget)
        whole = self._whole
        if verdict.status == "proved" and model.form_.source is not whole.form_.source:
            # The table's levels stand in for codes, and the model may know more of those.
            verdict = verify(with_codes_of(whole, model), whole.schema_.names[index], sign, budget=budget)
        feature, output = self._quantity(column), model.form_.output
        response = Quantity("prediction", kind="share" if output.is_chance else "number")
        usual_cutoff = output.boundary if output.cutoff is None else output.cutoff
        if self.rows is None or not verdict.share > 0 or (verdict.worst and verdict.worst[0].earlier):
            return Check(verdict, None, feature, response, output.real_link)
        cutoff = usual_cutoff if cutoff is None else cutoff
        found = severity(model, column.name, sign, self.rows, tolerance=tolerance, cutoff=cutoff)
        return Check(verdict, found, feature, response, output.real_link)

    def _claims_of(self, policy: Policy) -> list[tuple[int, Sign]]:
        names = self.model.schema_.names
        for name, line in policy.matched({name: name for name in names})[0].items():
            if line.order:
                at = names.index(name)
                order = read_list(line.order, list(map(str, self.model.schema_.columns[at].levels)))
                self.model, self._whole = (in_order(each, at, order) for each in (self.model, self._whole))
        schema, table, output = self.model.schema_, self.model.form_.inputs.table, self.model.form_.output
        quantities = {column.name: self._quantity(column) for column in schema.columns}
        found = claims_of(policy, schema, quantities, output.high_is_good)
        self.model = with_declared_codes(self.model, found.codes, self.rows)
        self._caution("unchecked", found.unchecked)
        target = (table.roles.target, output.unit.label) if table and output.unit else ()
        self._check_left_out(policy)
        self._caution("unchecked", policy.misspelt)
        self._caution("reading", (note for note in policy.notes if note not in policy.misspelt))
        self._caution("unchecked", check_outcome(policy, self.model, target, self._class_aucs))
        return [(schema.index(name), sign) for name, sign in found.signs.items()]

    def _check_left_out(self, policy: Policy) -> None:
        schema = self.model.schema_
        lines, strays = policy.matched({each.name: self._quantity(each).label for each in schema.columns})
        for name in (name for name, line in lines.items() if line.rule in (LEAVE_OUT, PROTECTED)):
            self.left_out[name] = "violated" if uses_column(self.model.form_, name) else "proved"
        for name in (line.column for line in strays if line.rule in (LEAVE_OUT, PROTECTED)):
            why = f"Whether the model leaves out {name!r} cannot be checked"
            # A column may be there under a slip of the pen, or as one column for each of its levels.
            parts = [own for own in schema.names if set(words_of(own)) >= set(words_of(name) or [name])]
            if not schema.named:
                doubt = f"{why}: its columns have no names. Add --columns."
            elif parts:
                doubt = f"{why}: it takes {listed(parts, 3)}, which may be made from that column."
            elif (meant := hint(name, schema.names)) and name not in self._cells:
                doubt = f"{why}: it has no column of that name.{meant}"
            else:
                self.left_out[name] = "proved"
                continue
            self._caution("unchecked", [doubt])

    def _caution(self, kind: CautionKind, texts: Iterable[str]) -> None:
        found = (Caution.of(kind, text, self.model.schema_.names) for text in texts)
        self.cautions += [each for each in found if each not in self.cautions]

    def _class_aucs(self, target: str) -> dict[str, float]:
        names = [name for name in self._cells if loose_name(str(name)) == loose_name(target)]
        if self.rows is None or not names:
            return {}
        return class_aucs(self.model.response(self.model.encode(self.rows)), self._cells[names[0]])

    def _quantity(self, column: Column) -> Quantity:
        known = self.model.form_.inputs.quantities.get(column.name)
        return known or replace(Quantity.of_column(column), grouped=False)

    def _index(self, name: str) -> int:
        """By the model's own name for a column, or by the table's."""
        own = self._whole.schema_.names
        return own.index(name) if name in own else self.model.schema_.index(name)
