"""Does a fitted model obey a sign for every input? Decided from its structure, not from its settings."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows
from upslope.explain.violations.bends import inspect_bends
from upslope.explain.violations.counterexamples import Counterexample, claim_on, inspect_rows
from upslope.interchange.importing import as_model
from upslope.interchange.matching import with_declared_codes
from upslope.model.claim import Claim
from upslope.model.codes import Codes, code_text
from upslope.model.estimator import Model
from upslope.model.form import Form
from upslope.model.function import Inquiry
from upslope.model.schema import Feature, Rows, Schema
from upslope.model.signs import Sign, SignLike, Turn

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
    covers: str = ""  # for an imported model that is proved: the values, and its source's rounded sums
    # (A model that is known only by its predictions is never proved, and there `covers` says why.)
    # Of a peak or a valley. If none was given: one that suits every input, or else the least wrong one found.
    turn: Turn | None = None
    # For `plot`: the model as it was, and the encoded rows that were given or else its background.
    model: Model | None = None
    rows: Floats | None = None

    @property
    def example(self) -> Any:
        """The worst counterexample's rows, lowest value first, as `predict` takes them. None if none."""
        if not self.worst:
            return None
        rows = self.schema.decode(self.worst[0].all_inputs)
        return rows if self.schema.named else rows.to_numpy(copy=True)

    def __repr__(self) -> str:
        share = f", share={self.share:.3g}" if self.n_rows else ""
        why = f", covers={self.covers!r}" if self.status == "unknown" and self.covers else ""
        return f"Verdict({self.status!r}, feature={self.feature!r}, sign={self.sign}{share}{why})"


def verify(
    model: Any,
    feature: Feature,
    sign: SignLike,
    X: Rows | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    n_worst: int = 10,
    budget: int = BUDGET,
    codes: Codes = None,
) -> Verdict:
    """Prove that a model keeps a sign for every input, or show two inputs at which it does not.

    The claim covers every value of the other features, missing ones included. It says nothing about the
    feature's own missing value, nor about those of its special codes that the sign does not rank. A peak or a
    valley without a turn claims that one turn suits every input.

    Parameters
    ----------
    model : fitted model
        Upslope's, or another library's. Trees are read exactly. Any other model is tried at up to 100 of the
        values in `X`. It can be "violated" or "unknown", but never "proved".
    feature : str or int
        Its name or position.
    sign : 1, -1, "peak", "valley", "concave", "convex" or Sign
        1 means that the response never falls as the feature rises, and -1 that it never rises. A peak or a
        valley may name its turn, as in ("peak", 45). "concave" and "convex", alone or as in
        ``{"sign": 1, "shape": "concave"}``, are claims about the raw output, before any link.
    X : DataFrame or array-like of shape (rows, features), optional
        Counterexamples come from these rows where possible, and the verdict gives the share affected.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    n_worst : int, default=10
        The most counterexamples to keep.
    budget : int, default=100_000_000
        The tree nodes that a search may visit before the status is "unknown".
    codes : list or dict, optional
        Special codes that the model was not told of, for all numeric columns or by column. They need `X`.

    Returns
    -------
    Verdict
        Its `status` is "proved", "violated" or "unknown". `example` has the worst counterexample's two rows,
        or three if they bend the wrong way.

    Examples
    --------
    >>> from upslope import BoostedRegressor, verify
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> verdict = verify(model, 0, 1, area)
    >>> verdict.status, verdict.example.tolist()
    ('violated', [[60.0], [70.0]])
    """
    model = with_declared_codes(as_model(model, X), codes, X)
    schema = model.schema_
    index = schema.index(feature)
    name = schema.names[index]
    if not schema.rules({name: sign}):
        raise InputError(f"A sign of 0 makes no claim about {name!r}. Use 1 (never down) or -1 (never up).")
    for option, value, least in (("n_worst", n_worst, 1), ("budget", budget, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{option} is {value!r}. Give a whole number of {least} or more.")
    sign = Sign.of(sign)
    matrix, weights = (None, None) if X is None else encoded_rows(model, X, sample_weight)
    rows = model.background_ if matrix is None else matrix
    verdict = Verdict("proved", schema, name, sign, turn=sign.turn, model=copy(model), rows=rows)
    if matrix is not None:
        verdict = replace(verdict, n_rows=len(matrix), share=0.0)
    if sign.unbent:
        verdict = _directed(verdict, model, matrix, weights, n_worst, budget)
    if sign.bend and verdict.status != "violated":
        verdict = _bent(verdict, model.form_, matrix, weights)
    return verdict


def _bent(verdict: Verdict, form: Form, matrix: Floats | None, weights: Floats | None) -> Verdict:
    """The verdict, once its sign's bend has been checked too."""
    index, bend = verdict.schema.index(verdict.feature), verdict.sign.bend
    is_clipped = np.isfinite(form.output.raw_range[int(bend > 0)])  # A floor makes a convex bend.
    if form.function.keeps_bend(index, bend) and not is_clipped:
        return verdict
    rows = form.inputs.background if matrix is None else matrix
    worst, affected = inspect_bends(form, rows if len(rows) else np.zeros((1, rows.shape[1])), index, bend)
    if not worst:
        return replace(verdict, status="unknown")
    if matrix is None:
        return replace(verdict, status="violated", worst=(replace(worst[0], row=None),))
    return replace(
        verdict, status="violated", worst=worst, share=float(np.average(affected, weights=weights))
    )


def _directed(
    verdict: Verdict, model: Model, matrix: Floats | None, weights: Floats | None, n_worst: int, budget: int
) -> Verdict:
    """The verdict on its sign's direction, turn and ranks."""
    form, index, sign = model.form_, verdict.schema.index(verdict.feature), verdict.sign.unbent
    if form.function.plainly_holds(form.inputs, index, Claim.of(verdict.schema.columns[index], sign)):
        return replace(verdict, covers=_covers(form, index, by_parts=True))

    if matrix is not None:
        with progress.stage(0, 0.5, "Following the rows' curves"):
            claim = claim_on(model, matrix, index, sign)
            worst, affected = inspect_rows(model, matrix, index, claim, n_worst)
        if worst:
            share = float(np.average(affected, weights=weights))
            return replace(verdict, status="violated", worst=worst, share=share, turn=_turn(claim))

    def worst_of(rows: Floats, claim: Claim) -> Floats | None:
        worst = inspect_rows(model, rows, index, claim, 1).worst
        return worst[0].inputs if worst else None

    suited = partial(claim_on, model, feature=index, sign=sign)
    with progress.stage(0.5, 1, "Searching all inputs"):
        answer = form.function.search(Inquiry(form, index, sign, matrix, budget, suited, worst_of))
    if answer.found is not None:
        worst = (Counterexample(answer.found, form.response(answer.found)),)
        return replace(verdict, status="violated", worst=worst, turn=_turn(answer.claim))
    if not answer.complete:
        covers = "" if form.function.is_exact else form.function.coverage(form.output.link, False)
        return replace(verdict, status="unknown", searched=form.function.is_exact, covers=covers)
    covers = _covers(form, index, answer.by_parts)
    return replace(verdict, searched=not answer.by_parts, covers=covers, turn=_turn(answer.claim))


def _turn(claim: Claim) -> Turn | None:
    return claim.column.value(claim.turn) if claim.sign.turns and claim.sign.turn is None else claim.sign.turn


def _covers(form: Form, feature: int, by_parts: bool) -> str:
    span, column = form.inputs.ordinary_spans.get(feature, ()), form.inputs.schema.columns[feature]
    ends = [
        f"{word} {code_text(round(end, 12) + 0.0)}"
        for word, end in zip(("from", "up to"), span, strict=False)
        if np.isfinite(end)
    ]
    why = "as far as the table's go" if column.codes else "for which the model's steps are defined"
    values = f"It covers the ordinary values {' '.join(ends)}, {why}. " if ends else ""
    if ends and column.has_levels:
        values = "It covers the levels that the model has seen. "
    return (values + form.function.coverage(form.output.real_link, by_parts)).strip()
