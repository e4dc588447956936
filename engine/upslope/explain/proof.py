"""Does a fitted model obey a sign for every input? Decided from its structure, not from its settings."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from upslope import progress
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows
from upslope.explain.exact.certificate import doubts
from upslope.explain.violations.counterexamples import Counterexample, inspect_rows
from upslope.explain.violations.made_up_rows import along_line, among_trees
from upslope.explain.violations.rounding import coverage
from upslope.interchange.any_model import GridModel, as_model
from upslope.model.schema import Feature, Rows, Schema
from upslope.model.signs import Sign, SignLike
from upslope.svm.linear import Linear

BUDGET = 100_000_000  # Tree nodes that the search may visit: about a second's work.

Status = Literal["proved", "violated", "unknown"]


@dataclass(frozen=True, eq=False)
class Verdict:
    status: Status
    schema: Schema
    feature: str
    sign: Sign
    worst: tuple[Counterexample, ...] = ()  # worst first, and on real rows if any real row is affected
    n_rows: int = 0  # given
    share: float = np.nan  # of those rows' weight, whose curve goes the wrong way somewhere
    searched: bool = False  # whether the answer took a search over the sum of the trees
    covers: str = ""  # for an imported model that is proved: what that says of its source's rounded sums

    @property
    def example(self) -> Any:
        """The worst counterexample's two rows, lower value first, as `predict` takes them. None if none."""
        if not self.worst:
            return None
        rows = self.schema.decode(self.worst[0].inputs)
        return rows if self.schema.named else rows.to_numpy(copy=True)

    def __repr__(self) -> str:
        return f"Verdict({self.status!r}, feature={self.feature!r}, sign={self.sign}, share={self.share})"


def verify(
    model: Any,
    feature: Feature,
    sign: SignLike,
    X: Rows | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    n_worst: int = 10,
    budget: int = BUDGET,
) -> Verdict:
    """Prove that the response never falls (sign 1) or never rises (-1) with a feature, or show that it does.

    The claim covers every value of the other features, missing ones included, and says nothing about the
    feature's own missing value. With `X`, counterexamples come from its rows where possible: the verdict
    holds the `n_worst` of them and the share affected. The status is "unknown" only if the search has visited
    `budget` tree nodes without an answer.

    Another library's trees are decided as exactly. Any other fitted model is tried on the rows of `X`, and is
    "violated" or "unknown".
    """
    model = as_model(model, X)
    schema = model.schema_
    index = schema.index(feature)
    name = schema.names[index]
    if not schema.signs({name: sign}).any():
        raise InputError(f"A sign of 0 makes no claim about {name!r}. Use 1 (never down) or -1 (never up).")
    for option, value, least in (("n_worst", n_worst, 1), ("budget", budget, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{option} is {value!r}. Give a whole number of {least} or more.")
    sign = Sign.of(sign)
    direction = sign.direction
    matrix, weights = (None, None) if X is None else encoded_rows(model, X, sample_weight)
    verdict = Verdict("proved", schema, name, sign)
    if matrix is not None:
        verdict = replace(verdict, n_rows=len(matrix), share=0.0)

    if isinstance(model, GridModel):
        doubted = np.ones(1)
    elif isinstance(structure := model.structure(), Linear):
        varies = schema.columns[index].kind != "ordered" or len(schema.columns[index].levels) > 1
        doubted = np.array([max(-direction * structure.slopes[index], 0.0) * varies])
    else:
        doubted = doubts(structure, index, direction)
    if not doubted.any():
        return replace(verdict, covers=coverage(model, each_tree_obeys=True))

    if matrix is not None:
        with progress.stage(0, 0.5, "Following the rows' curves"):
            worst, affected = inspect_rows(model, matrix, index, direction, n_worst)
        if worst:
            share = float(np.average(affected, weights=weights))
            return replace(verdict, status="violated", worst=worst, share=share)
    if isinstance(model, GridModel):
        return replace(verdict, status="unknown")

    with progress.stage(0.5, 1, "Searching all inputs"):
        if isinstance(structure, Linear):
            found, complete, alone = along_line(model, structure, index)
        else:
            found, complete, alone = among_trees(model, structure, index, direction, doubted, matrix, budget)
    if found:
        return replace(verdict, status="violated", worst=(found,))
    if not complete:
        return replace(verdict, status="unknown", searched=True)
    return replace(verdict, searched=True, covers=coverage(model, alone))
