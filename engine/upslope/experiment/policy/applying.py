"""A policy on an experiment: all that suits its table, and a sentence for each thing that does not."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from upslope.data.assigning import (
    as_feature,
    classes_of,
    known_order,
    levels_to_order,
    with_missing,
    with_order,
    with_role,
)
from upslope.data.columns.codes import with_codes
from upslope.data.columns.labels import ColumnLabel
from upslope.data.columns.values import folded
from upslope.data.roles import FEATURE_ROLES, Roles
from upslope.data.table import Table
from upslope.errors import InputError, listed
from upslope.experiment.policy import cells
from upslope.experiment.policy.reading import Line, Policy, hint
from upslope.experiment.remembered import Remembered, outcome_name
from upslope.experiment.settings import Experiment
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
    remembered: Remembered | None = None,
    keep_target: bool = False,
) -> Applied:
    """What the policy leaves unsaid stays as it is."""
    lines, strays = _matched(policy, experiment, table)
    unmatched = [*policy.notes]
    unmatched += [
        f"The table has no column {line.column!r}.{hint(line.column, table.frame.columns)}" for line in strays
    ]
    if meant := roles_meant(policy, experiment, table):
        if keep_target or experiment.reference:
            unmatched += _other_outcome(meant, experiment.roles)
        else:
            experiment = (remembered or Remembered()).with_roles(experiment, meant, table)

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
    experiment = experiment.with_roles(with_codes(roles, codes))

    signs: dict[str, Sign] = {}
    for name, line in lines.items():
        with _noting(unmatched, name):
            if line.is_signed or (line.rule == "free" and name in roles.signable):
                signs[name] = _sign(experiment, table, name, line)
    experiment = _with_words(experiment, lines, signs).with_signs(signs)
    for name in (name for name, line in lines.items() if line.rule == cells.LEAVE_OUT):
        with _noting(unmatched, name):
            experiment = experiment.edit(left_out=(*experiment.left_out, *[name] * (name in roles.features)))
    said = len({*codes, *(name for name, line in lines.items() if not line.is_blank)})
    return Applied(experiment, said, sum(map(bool, signs.values())), tuple(unmatched))


def roles_meant(policy: Policy, experiment: Experiment, table: Table) -> Roles | None:
    """The experiment's roles with the policy's target, if it names one that the table has."""
    for name, line in _matched(policy, experiment, table)[0].items():
        if line.rule == cells.TARGET:
            return _with_target(table, experiment.roles, name, line.turn)
    return None


def _matched(policy: Policy, experiment: Experiment, table: Table) -> tuple[dict[str, Line], list[Line]]:
    return policy.matched({name: experiment.quantity(table, name).label for name in table.frame.columns})


@contextmanager
def _noting(unmatched: list[str], name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        unmatched.append(str(error) if repr(name) in str(error) else f"For {name!r}: {error}")


def _with_target(table: Table, roles: Roles, name: str, positive: str) -> Roles:
    roles = with_role(table, roles, name, "target")
    if not positive:
        return roles
    classes = classes_of(table, roles[name])
    (place,) = folded(classes).get_indexer(folded([positive]))
    if place < 0:
        raise InputError(
            f"The policy's rules are about the chance that {name} is {positive}, but that column has "
            f"{listed(classes) or 'no classes'}. Name the right class in the policy."
        )
    return roles.replacing(positive=classes[place])


def _other_outcome(meant: Roles, actual: Roles) -> list[str]:
    if (meant.target, meant.positive) == (actual.target, actual.positive):
        return []
    clash = f"The policy's rules are about {outcome_name(meant)}, but {outcome_name(actual)} is predicted."
    if meant.target == actual.target:
        raise InputError(f"{clash} They could mean the opposite. Change one of the two.")
    return [f"{clash} Check that they still apply."]


def _is_fixed(experiment: Experiment, name: str) -> bool:
    """A user's model must see a column as it did in training."""
    return experiment.reference is not None and name in experiment.reference.columns


def _with_column(table: Table, roles: Roles, name: str, line: Line, is_fixed: bool) -> Roles:
    """Its missing values and its order. A rule overrules a guess that it is no feature, or has no order."""
    if line.missing:
        roles = with_missing(table, roles, name, line.missing.split("|"))
    if line.order and roles[name].role in (*FEATURE_ROLES, "ignored"):
        levels = levels_to_order(table, roles[name])
        given = cells.read_list(line.order, levels)
        if unplaced := list(compress(levels, ~folded(levels).isin(folded(given)))):
            raise InputError(f"The order of {name!r} leaves out {listed(unplaced)}, so its line is not used.")
        return with_order(roles, name, known_order(table, roles, name, given) or given)
    if line.is_signed and not is_fixed:
        roles = as_feature(table, roles, name, signed=True)
    if line.is_signed and roles[name].role == "category" and (order := known_order(table, roles, name)):
        return with_order(roles, name, order)
    return roles


def _codes(roles: Roles, lines: Mapping[str, Line], shared: Line) -> dict[str, dict[float, str | None]]:
    """A column's own codes replace those that it had, and the shared ones add to either."""
    codes, declared = {}, roles.codes
    for name in roles.named("number"):
        own = lines[name].codes if name in lines else {}
        if own or shared.codes:
            every = [*(own or declared.get(name, ())), *shared.codes]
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
    """A feature with a rule is put to use. A reason for another sign does not stay."""
    labels, reasons, wording = (
        dict(experiment.labels),
        dict(experiment.reasons),
        dict(experiment.reason_wording),
    )
    features = set(experiment.roles.features)
    for name, line in lines.items():
        old = labels.get(name, ColumnLabel())
        labels[name] = ColumnLabel(line.label.text or old.text, line.label.unit or old.unit)
        if name in signs and signs[name].shape != experiment.sign(name).shape:
            reasons[name] = ""
        if name in features and line.reason and (name in signs or line.rule not in MARKS):
            reasons[name] = line.reason
        if name in features and line.wording:
            wording[name] = line.wording
    left_out = [name for name in experiment.left_out if not signs.get(name)]
    reasons = {name: reason for name, reason in reasons.items() if reason}
    return experiment.edit(labels=labels, reasons=reasons, reason_wording=wording, left_out=left_out)
