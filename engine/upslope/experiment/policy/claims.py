"""A policy's rules as claims about a fitted model, where there is no experiment."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from upslope.data.columns.values import as_text, folded, loose_name, matched
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.policy.cells import TARGET, read_list
from upslope.experiment.policy.reading import Policy, hint
from upslope.experiment.review.guesses import CLEAR_AUC
from upslope.model.estimator import Model
from upslope.model.schema import Schema
from upslope.model.signs import Sign

Evidence = Callable[[str], dict[str, float]]  # how well the model ranks each class of a column


class Claims(NamedTuple):
    signs: dict[str, Sign]
    codes: dict[str, list[float]]  # of the signed features
    unchecked: list[str]  # a sentence for each rule that does not suit the model


def claims_of(
    policy: Policy, schema: Schema, quantities: Mapping[str, Quantity], high_is_good: bool | None
) -> Claims:
    lines, strays = policy.matched({name: each.label for name, each in quantities.items()})
    claims = Claims({}, {}, [])
    claims.unchecked.extend(
        f"The model has no column {line.column!r}.{hint(line.column, schema.names)}"
        for line in strays
        if line.is_signed
    )
    for name, line in lines.items():
        if not line.is_signed:
            continue
        column = schema.columns[schema.index(name)]
        codes = [*{*column.codes, *policy.shared.codes, *line.codes}] if column.kind == "number" else []
        try:
            sign = line.sign(quantities[name], high_is_good)
            Schema((column,)).with_codes(codes).rules([sign])
            _require_order(line.order, quantities[name])
        except InputError as error:
            claims.unchecked.append(f"The rule for {name!r} cannot be checked. {error}")
        else:
            claims.signs[name], claims.codes[name] = sign, codes
    return claims


def check_outcome(policy: Policy, model: Model, names: Sequence[str], evidence: Evidence) -> list[str]:
    """Notes on what the rules are about. Raises if it is the other class, for which they mean the opposite.

    `names` are those of the model's target, if it knows one.
    """
    line = next((line for line in policy.lines if line.rule == TARGET), None)
    if line is None:
        return []
    if names and loose_name(line.column) not in map(loose_name, names):
        return [f"The policy is about {line.column}, but {names[0]} is predicted. Check that it applies."]
    if not line.turn or not hasattr(model, "classes_"):
        return []
    about, classes = f"“{line.column} is {line.turn}”", as_text(pd.Index(model.classes_)).tolist()
    place, cause = _place(line.turn, classes), f"the model predicts the class {classes[1]!r}"
    if not names and (place < 0 or classes == ["0", "1"]):  # A file has only those, whatever they stood for.
        aucs = evidence(line.column)
        auc = [*aucs.values(), 0.5][_place(line.turn, list(aucs))]
        if max(auc, 1 - auc) >= CLEAR_AUC:
            place, cause = int(auc > 0.5), f"the model's predictions are lowest there (AUC {auc:.2f})"
        elif place < 0:
            return [f"The model does not name that class, so it is taken to predict the chance that {about}."]
    if place == 1:
        return []
    raise InputError(
        f"The policy's rules are about {about}, but {cause}. "
        "They could mean the opposite. Change one of the two."
    )


def _place(name: str, classes: list[str]) -> int:
    """-1 if it is none of them."""
    return int(matched(pd.Categorical([name]), classes, ordered=False).codes[0]) if classes else -1


def _require_order(order: str, quantity: Quantity) -> None:
    """Under another order of the levels, the rule would be another rule."""
    if not order:
        return
    known, wanted = folded(quantity.levels), folded(read_list(order, quantity.levels))
    if not len(known) or list(wanted[wanted.isin(known)]) != list(known):
        raise InputError("The model does not have its levels in the policy's order.")
