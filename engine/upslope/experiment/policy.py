"""A policy's rules applied to an experiment, or taken as claims about a fitted model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from upslope.data.assigning import (
    as_feature,
    classes_of,
    known_order,
    levels_to_order,
    with_codes,
    with_missing,
    with_order,
    with_positive,
    with_role,
)
from upslope.data.roles import FEATURE_ROLES, Roles
from upslope.data.table import Table
from upslope.data.units import ColumnLabel, Quantity
from upslope.data.values import as_text, folded, left_out_of, loose_name, matched, position_of
from upslope.errors import InputError, listed
from upslope.experiment.cautions import Caution
from upslope.experiment.policy_cells import LEAVE_OUT, PROTECTED, TARGET, read_list
from upslope.experiment.policy_table import Line, Policy, hint
from upslope.experiment.protected import with_protected
from upslope.experiment.remembered import Past, outcome_name, with_roles
from upslope.experiment.review.guesses import CLEAR_AUC
from upslope.experiment.settings import Experiment
from upslope.interchange.derived import OTHER_LEVEL
from upslope.model.estimator import Model
from upslope.model.schema import Schema
from upslope.model.signs import MARKS, Sign


class Applied(NamedTuple):
    experiment: Experiment
    n_columns: int  # that the policy said something about
    n_rules: int
    unmatched: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"The policy was applied to {self.n_columns:,} column(s), with {self.n_rules:,} rule(s)."


def apply_policy(
    policy: Policy,
    experiment: Experiment,
    table: Table,
    past: Past = (),
    keep_target: bool = False,
) -> Applied:
    """What the policy leaves unsaid stays as it is."""
    lines, strays = _matched(policy, experiment, table)
    unmatched = [*policy.notes]
    unmatched += [
        f"The table has no column {line.column!r}.{hint(line.column, table.frame.columns)} "
        "The policy's line for it is not applied or checked."
        for line in strays
    ]
    if meant := roles_meant(policy, experiment, table):
        if keep_target or experiment.reference:
            unmatched += _other_outcome(meant, experiment.roles)
        else:
            experiment = with_roles(experiment, meant, table, past)

    marks = {name: line.bands or None for name, line in lines.items() if line.rule == PROTECTED}
    experiment = with_protected(experiment, table, marks)
    experiment.require_unprotected((name for name, line in lines.items() if line.is_signed), "have a rule")

    roles, suited = experiment.roles, {}
    for name, line in lines.items():
        with _noting(unmatched, name):
            roles = _with_column(table, roles, name, line, is_fixed=_is_fixed(experiment, name))
            suited[name] = line
    lines = suited  # Under another order of its levels, a rule would be another rule.
    codes = _codes(roles, lines, policy.shared)
    unmatched += [
        f"{name!r} is not a numeric feature, so it has no special codes."
        for name, line in lines.items()
        if line.codes and name not in codes
    ]
    experiment = with_roles(experiment, with_codes(roles, codes), table)

    signs: dict[str, Sign] = {}
    for name, line in lines.items():
        with _noting(unmatched, name):
            if line.is_signed or (line.rule == "free" and name in roles.signable):
                signs[name] = _sign(experiment, table, name, line)
    experiment = _with_words(experiment, lines, signs).with_signs(signs)
    for name in (name for name, line in lines.items() if line.rule == LEAVE_OUT):
        with _noting(unmatched, name):
            if _is_fixed(experiment, name):
                raise InputError(f"The policy says to leave out {name!r}, but your model takes that column.")
            if name in roles.features:
                experiment = experiment.edit(left_out=(*experiment.left_out, name))
    said = len({*codes, *(name for name, line in lines.items() if not line.is_blank)})
    # They go wherever the verdicts go, in place of those of an earlier policy.
    foreign = set(policy.notes) - set(policy.misspelt)
    unchecked = (
        Caution.of("unchecked", text, table.frame.columns) for text in unmatched if text not in foreign
    )
    experiment = experiment.edit(cautions=(*without_unchecked(experiment).cautions, *unchecked))
    return Applied(experiment, said, sum(map(bool, signs.values())), tuple(unmatched))


def without_unchecked(experiment: Experiment) -> Experiment:
    return experiment.edit(cautions=[each for each in experiment.cautions if each.kind != "unchecked"])


def roles_meant(policy: Policy, experiment: Experiment, table: Table) -> Roles | None:
    """The experiment's roles with the policy's target, if it names one that the table has."""
    for name, line in _matched(policy, experiment, table)[0].items():
        if line.rule == TARGET:
            return _with_target(table, experiment.roles, name, line)
    return None


def _matched(policy: Policy, experiment: Experiment, table: Table) -> tuple[dict[str, Line], list[Line]]:
    return policy.matched({name: experiment.quantity(table, name).label for name in table.frame.columns})


@contextmanager
def _noting(unmatched: list[str], name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        unmatched.append(str(error) if repr(name) in str(error) else f"For {name!r}: {error}")


def _with_target(table: Table, roles: Roles, name: str, line: Line) -> Roles:
    """A class that is named without an order is predicted against the rest."""
    roles, positive = with_role(table, roles, name, "target"), line.turn
    if line.order:
        roles = with_order(roles, name, _order(table, roles, name, line))
    if not positive:
        return roles
    classes = classes_of(table, roles[name])
    if (place := position_of(positive, classes)) < 0:
        raise InputError(
            f"The policy's rules are about the chance that {name} is {positive}, but that column has "
            f"{listed(classes) or 'no classes'}. Name the right class in the policy."
        )
    return with_positive(roles, classes[place], ordered=bool(line.order))


def _other_outcome(meant: Roles, actual: Roles) -> list[str]:
    if meant.outcome == actual.outcome:
        return []
    clash = f"The policy's rules are about {outcome_name(meant)}, but {outcome_name(actual)} is predicted."
    if meant.target == actual.target:
        raise InputError(f"{clash} They could mean the opposite. Change one of the two.")
    return [f"{clash} Check that they still apply."]


def _is_fixed(experiment: Experiment, name: str) -> bool:
    """A user's model must see a column as it did in training."""
    return experiment.reference is not None and name in experiment.reference.columns


def _with_column(table: Table, roles: Roles, name: str, line: Line, is_fixed: bool) -> Roles:
    """Set a column's missing values and order. A rule overrules a guess that it cannot take a sign."""
    if line.missing:
        roles = with_missing(table, roles, name, line.missing.split("|"))
    if line.order and roles[name].role in (*FEATURE_ROLES, "ignored"):
        return with_order(roles, name, _order(table, roles, name, line))
    if line.is_signed and not is_fixed:
        roles = as_feature(table, roles, name, signed=True)
    if line.is_signed and roles[name].role == "category" and (order := known_order(table, roles, name)):
        return with_order(roles, name, order)
    return roles


def _order(table: Table, roles: Roles, name: str, line: Line) -> Sequence[str]:
    levels = levels_to_order(table, roles[name])
    given = read_list(line.order, levels)
    if unplaced := left_out_of(given, levels):
        raise InputError(f"The order of {name!r} leaves out {listed(unplaced)}, so its line is not used.")
    return known_order(table, roles, name, given) or given


def _codes(roles: Roles, lines: Mapping[str, Line], shared: Line) -> dict[str, dict[float, str | None]]:
    """A column's own codes replace those that it had, unless it only ranks some. Shared ones are added."""
    codes, declared = {}, roles.codes
    for name in roles.named("number"):
        own = lines[name].codes if name in lines else {}
        if own or shared.codes:
            is_list = own and own.keys() > lines[name].ranks.keys()
            every = [*(() if is_list else declared.get(name, ())), *own, *shared.codes]
            codes[name] = {code: own.get(code) or shared.codes.get(code) for code in every}
    return codes


def _sign(experiment: Experiment, table: Table, name: str, line: Line) -> Sign:
    role, reference = experiment.roles[name], experiment.reference
    if role.role not in FEATURE_ROLES:
        raise InputError(f"{name!r} is not a feature here: its role is {role.role}. Its rule is not used.")
    if line.is_signed and role.role == "category":
        raise InputError(f"The levels of {name!r} have no order, so its rule is not used. Give their order.")
    if line.is_signed and reference and name not in reference.columns:
        raise InputError(f"Your model does not take {name!r}, so its rule is not used.")
    quantity = replace(table.quantity(name), kind=role.column.kind, levels=role.order)
    role.column.check(sign := line.sign(quantity, experiment.decision.high_is_good))
    return sign


def _with_words(experiment: Experiment, lines: Mapping[str, Line], signs: Mapping[str, Sign]) -> Experiment:
    """Set labels and reasons, drop the reason of a changed sign, and use each feature with a rule."""
    labels = dict(experiment.labels)
    reasons = dict(experiment.reasons)
    wording = dict(experiment.reason_wording)
    features = set(experiment.roles.features)
    for name, line in lines.items():
        old = labels.get(name, ColumnLabel())
        labels[name] = ColumnLabel(line.label.text or old.text, line.label.unit or old.unit)
        if name in signs and signs[name].words != experiment.sign(name).words:
            reasons[name] = ""
        if name in features and line.reason and (name in signs or line.rule not in MARKS):
            reasons[name] = line.reason
        if name in features and line.wording:
            wording[name] = line.wording
    left_out = [name for name in experiment.left_out if not signs.get(name)]
    reasons = {name: reason for name, reason in reasons.items() if reason}
    return experiment.edit(labels=labels, reasons=reasons, reason_wording=wording, left_out=left_out)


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
    table, ordered = model.form_.inputs.table, model.form_.output.ordered
    if order := as_text(pd.Index(ordered.classes)).tolist() if ordered else table and table.roles.order:
        _require_same_way(line, list(order))
    if order or not line.turn or model.form_.output.classes is None:
        return []
    about, classes = f"“{line.column} is {line.turn}”", as_text(pd.Index(model.form_.output.classes)).tolist()
    place, cause = _place(line.turn, classes), f"the model predicts the class {classes[1]!r}"
    if not names and (place < 0 or classes == ["0", "1"]):  # A file has only those, whatever they stood for.
        aucs = evidence(line.column)
        auc = [*aucs.values(), 0.5][_place(line.turn, list(aucs))]
        if max(auc, 1 - auc) >= CLEAR_AUC:
            place, cause = int(auc > 0.5), f"the model's predictions are lowest there (AUC {auc:.2f})"
        elif place < 0:
            return [
                f"The model does not name that class, so the rules could mean the opposite. Give a table "
                f"with the column {line.column!r}, to show that it predicts the chance that {about}."
            ]
    if place == 1:
        return []
    raise InputError(
        f"The policy's rules are about {about}, but {cause}. "
        "They could mean the opposite. Change one of the two."
    )


def _require_same_way(line: Line, classes: list[str]) -> None:
    """A sign on ordered classes is about their order, or about the highest one against the rest."""
    places = [place for name in read_list(line.order, classes) if (place := _place(name, classes)) >= 0]
    is_highest = not line.turn or _place(line.turn, classes) == len(classes) - 1
    if not (places == sorted(places) if places else is_highest):
        raise InputError(
            f"The model's signs are about the order {' < '.join(classes)}, and the policy's rules are not. "
            "They could mean the opposite. Give the policy's target that order, or change the model."
        )


def _place(name: str, classes: list[str]) -> int:
    """-1 if it is none of them."""
    return int(matched(pd.Categorical([name]), classes, ordered=False).codes[0]) if classes else -1


def _require_order(order: str, quantity: Quantity) -> None:
    """Under another order of the levels, the rule would be another rule."""
    if not order:
        return
    levels = [level for level in quantity.levels if level != OTHER_LEVEL]
    known, wanted = folded(levels), folded(read_list(order, levels))
    if not len(known) or list(wanted[wanted.isin(known)]) != list(known):
        raise InputError("The model does not have its levels in the policy's order.")
