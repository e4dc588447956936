"""The checks that `upslope verify` makes of a model."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from upslope.data.reading import Reading
from upslope.data.units import Quantity
from upslope.data.values import loose_name
from upslope.errors import InputError, listed
from upslope.experiment.policy import check_outcome, claims_of
from upslope.experiment.policy.reading import Policy
from upslope.experiment.review.guesses import class_aucs
from upslope.explain.proof import BUDGET, Verdict, verify
from upslope.explain.violations.falls import Severity, severity
from upslope.export.scoring import rows_for
from upslope.interchange.declaring import with_codes_of, with_declared_codes
from upslope.interchange.matching import guess_columns, matched, renamed
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign


class Check(NamedTuple):
    verdict: Verdict
    severity: Severity | None  # if real rows break the sign
    feature: Quantity
    response: Quantity


class Audit:
    """A model, and the rows that it is checked on if there are any."""

    def __init__(self, model: Model, columns: list[str] | None) -> None:
        if columns is not None:
            if not model.form_.is_import:
                raise InputError("--columns names the columns of another library's model. Leave it out.")
            model = renamed(model, columns)
        self.model = self._whole = model
        self.rows: pd.DataFrame | None = None
        self._cells = pd.DataFrame()  # the whole table, which may have the target
        self.notes: list[str] = list(model.form_.notes)
        self.unchecked: list[str] = []  # why each of a policy's rules was not checked

    def take_table(self, table: Reading) -> None:
        self._cells = table.frame
        if not self.model.form_.is_import:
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
        self.notes = [*self.model.form_.notes, *table.notes]

    def claims(self, asked: list[tuple[str, str]] | None, policy: Policy | None) -> list[tuple[int, Sign]]:
        claims = [(self._index(name), Sign.of(shape)) for name, shape in asked or ()]
        claims = [*self._claims_of(policy), *claims] if policy else claims
        if claims or self.unchecked:
            return list(dict.fromkeys(claims))
        if policy:
            raise InputError("The policy has no rule. Write up, down, peak or valley under the heading rule.")
        if not self.model.signs_:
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
        if self.rows is None or not verdict.share > 0:
            return Check(verdict, None, feature, response)
        cutoff = usual_cutoff if cutoff is None else cutoff
        found = severity(model, column.name, sign, self.rows, tolerance=tolerance, cutoff=cutoff)
        return Check(verdict, found, feature, response)

    def _claims_of(self, policy: Policy) -> list[tuple[int, Sign]]:
        schema, table, output = self.model.schema_, self.model.form_.inputs.table, self.model.form_.output
        quantities = {column.name: self._quantity(column) for column in schema.columns}
        found = claims_of(policy, schema, quantities, output.high_is_good)
        self.model = with_declared_codes(self.model, found.codes, self.rows)
        self.unchecked += found.unchecked
        target = (table.roles.target, output.unit.label) if table and output.unit else ()
        self.notes += [*policy.notes, *check_outcome(policy, self.model, target, self._class_aucs)]
        return [(schema.index(name), sign) for name, sign in found.signs.items()]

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
