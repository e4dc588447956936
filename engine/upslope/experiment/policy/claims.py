"""A policy's rules as claims about a fitted model, where there is no experiment."""

from collections.abc import Mapping
from typing import NamedTuple

from upslope.data.columns.values import folded
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.policy.cells import read_list
from upslope.experiment.policy.reading import Policy, hint
from upslope.model.schema import Schema
from upslope.model.signs import Sign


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


def _require_order(order: str, quantity: Quantity) -> None:
    """Under another order of the levels, the rule would be another rule."""
    if not order:
        return
    known, wanted = folded(quantity.levels), folded(read_list(order, quantity.levels))
    if not len(known) or list(wanted[wanted.isin(known)]) != list(known):
        raise InputError("The model does not have its levels in the policy's order.")
