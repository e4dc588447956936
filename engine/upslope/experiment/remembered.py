"""Edits that change what other choices mean, and the choices that they set aside.

A reason is for one sign, and a sign is about one column and one outcome. An edit takes out what no longer
applies, and the edit that undoes it finds that again in the `past`: the table's earlier experiments, newest
first.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from upslope.data.assigning import classes_of
from upslope.data.roles import SINGLE_ROLES, Roles
from upslope.data.split import Holdout
from upslope.data.table import Table
from upslope.experiment.opening import change_roles
from upslope.experiment.setting_groups import Settings
from upslope.experiment.settings import Experiment, Pin
from upslope.model.signs import Sign

Past = Sequence[Experiment]

_TEXTS = ("reasons", "reason_wording")  # The fields with a text for each feature, true of one sign only.
_OF_ANY_OUTCOME = (
    "source",
    "holdout",
    "test_file",
    "protected",
    "labels",
    "title",
    "row_name",
    "forest",
    "pinned",
)


def edited(old: Experiment, new: Experiment, past: Past) -> Experiment:
    """`new`, with the rule of each column that is back, and with each changed sign's own texts."""
    if new.roles.outcome != old.roles.outcome:
        return new
    for name in new.roles.signable if new.roles != old.roles else ():
        if name not in (*old.roles.signable, *new.signs):
            signable = (each for each in _about(old.roles, past) if name in each.roles.signable)
            if earlier := next(signable, None):
                new = _with_rule_of(new, earlier, name)
    known = set(old.roles.features)
    changed = [
        name
        for name in new.roles.features
        if name not in known
        or (old.sign(name).shape != new.sign(name).shape and not _reversed(old, new, name))
    ]
    for kind in _TEXTS:
        before, after = getattr(old, kind), getattr(new, kind)
        # A text that this edit sets is left alone, and so is that of a free feature which gets a sign.
        texts = {
            name: _earlier_text(kind, name, new, past)
            for name in changed
            if after.get(name) == before.get(name) and (name in old.signs or name not in before)
        }
        new = new.edit(**{kind: {**after, **texts}}) if texts else new
    return new


def with_roles(old: Experiment, roles: Roles, table: Table, past: Past = ()) -> Experiment:
    """The experiment under other roles. Each sign keeps its meaning, or is set aside."""
    before, roles = old.roles, _with_released(old.roles, roles, past)
    new, same = _following_orders(old, change_roles(old, roles)), roles.outcome == before.outcome
    if same and roles.exposure == before.exposure:
        return new
    if alike := next((each for each in _about(roles, past) if each.roles.exposure == roles.exposure), None):
        new = new.edit(
            log_target=alike.log_target,
            boosting=new.boosting.edit(loss=alike.boosting.loss),
            svm=new.svm.edit(threshold=alike.svm.threshold),
            decision=alike.decision,
        )
    if same:
        return new
    classes = classes_of(table, roles[roles.target]) if roles.target == before.target else ()
    is_yes_no = len(classes) == 2 and before.positive in (None, *classes)
    if is_yes_no and (before.positive or classes[1]) != (roles.positive or classes[1]):
        return _for_other_class(new, old)
    if is_yes_no or _ranked_alike(before, roles, classes):
        return new.edit(decision=new.decision.edit(high_is_good=old.decision.high_is_good))
    new = with_rules_of(new, next(_about(roles, past), None))
    if old.signs or old.svm.order:
        return new.edit(
            notes=[f"Your signs for {outcome_name(before)} are set aside until you predict it again."]
        )
    return new


def outcome_name(roles: Roles) -> str:
    if roles.order:
        return f"{roles.target} from {roles.order[0]} to {roles.order[-1]}"
    return roles.target if roles.positive is None else f"“{roles.target} is {roles.positive}”"


def for_other_outcome(experiment: Experiment, past: Past) -> Experiment | None:
    """The latest experiment that had rules about another outcome."""
    others = (each for each in past if each.roles.outcome != experiment.roles.outcome)
    return next((each for each in others if each.signs or each.svm.order), None)


def earlier_order(name: str, past: Past) -> tuple[str, ...]:
    """The latest order that a column's levels had, if they had one."""
    orders = (each.roles[name].order for each in past if name in each.roles.named("ordered", "target"))
    return next(filter(None, orders), ())


def with_rules_of(experiment: Experiment, other: Experiment | None) -> Experiment:
    """The experiment with another's signs, reasons and order of weights, or with none."""
    if other is None:
        return experiment.edit(signs={}, reasons={}, reason_wording={}, svm=experiment.svm.edit(order=()))
    other = _under(other, experiment.roles)
    svm = experiment.svm.edit(order=other.svm.order)
    return experiment.edit(
        signs=other.signs, reasons=other.reasons, reason_wording=other.reason_wording, svm=svm
    )


def with_changes(start: Experiment, end: Experiment, onto: Experiment) -> Experiment:
    """`onto`, with what was changed from `start` to `end`, but for what is about another outcome."""
    roles = _merged(start.roles, end.roles, onto.roles)
    names = _OF_ANY_OUTCOME if start.roles.outcome != onto.roles.outcome else Experiment.model_fields
    three = [_under(each, roles).model_copy(update={"holdout": each.holdout}) for each in (start, end, onto)]
    changes = {name: _merged(*(getattr(each, name) for each in three)) for name in names}
    was, now, base = (set(each.left_out) for each in three)
    marks = {changes["holdout"].column} & set(roles.features) if changes["holdout"].by == "mark" else set()
    left_out = ((base - (was - now)) | (now - was) | marks) - set(
        onto.reference.columns if onto.reference else ()
    )
    return three[-1].edit(
        **changes | {"reference": onto.reference, "notes": onto.notes, "left_out": left_out}
    )


def _merged(start: Any, end: Any, onto: Any) -> Any:
    """Each setting, and each column's choice, is merged on its own."""
    if start == end:
        return onto
    if isinstance(end, Roles):
        changed = set(end.columns) - set(start.columns)
        return onto.replacing(*(each for each in changed if onto[each.name] == start[each.name]))
    has_parts = isinstance(end, Mapping | Settings) and not isinstance(end, Pin)
    if has_parts and start is not None and onto is not None:
        start, end, onto = dict(start), dict(end), dict(onto)
        merged = {key: _merged(start.get(key), end.get(key), onto.get(key)) for key in onto | end}
        return {key: value for key, value in merged.items() if value is not None}
    return end


def _ranked_alike(old: Roles, new: Roles, classes: tuple[str, ...]) -> bool:
    """Whether both take the target's classes as numbers or in an order, and rank those they share alike."""
    first, second = (classes if each.positive is None else each.order for each in (old, new))
    shared = [name for name in first if name in second and name in classes]
    return len(shared) > 1 and shared == [name for name in second if name in shared]


def _about(roles: Roles, past: Past) -> Iterator[Experiment]:
    """The earlier experiments with the same outcome."""
    return (each for each in past if each.roles.outcome == roles.outcome)


def _under(earlier: Experiment, roles: Roles) -> Experiment:
    """An earlier experiment's rules under today's roles, whatever model and test rows it had."""
    plain = earlier.edit(reference=None, holdout=Holdout())
    return _following_orders(plain, plain.with_roles(roles))


def _earlier_text(kind: str, name: str, new: Experiment, past: Past) -> str:
    for each in _about(new.roles, past):
        if name in each.roles.features:
            sign = each.sign(name)
            if (_mirrored(sign) if _reversed(each, new, name) else sign).shape == new.sign(name).shape:
                return getattr(each, kind).get(name, "")
    return ""


def _with_released(old: Roles, new: Roles, past: Past) -> Roles:
    """A displaced target, weight or exposure gets back the role, order and codes that it had before."""
    for role in SINGLE_ROLES:
        for name in old.named(role) if new.named(role) not in ((), old.named(role)) else ():
            earlier = (column for each in past for column in each.roles.columns if column.name == name)
            column = next((column for column in earlier if column.role not in SINGLE_ROLES), None)
            if column and new[name].role not in SINGLE_ROLES:
                new = new.replacing(column)
    return new


def _reversed(old: Experiment, new: Experiment, name: str) -> bool:
    """Whether the levels that both orders have now run the other way."""
    before, after = old.roles[name].order, new.roles[name].order
    shared = [level for level in before if level in after]
    return len(shared) > 1 and shared[::-1] == [level for level in after if level in before]


def _mirrored(sign: Sign) -> Sign:
    """The same claim, with the feature's values taken from the other end. A peak is still a peak."""
    return sign if sign.turns else sign.flipped()


def _following_orders(old: Experiment, new: Experiment) -> Experiment:
    """A sign is reversed with its column's levels. Any other new order is another rule, so it gets a note."""
    for name, sign in new.signs.items():
        before, after = old.roles[name].order, new.roles[name].order
        if _reversed(old, new, name):
            note = f"The levels of {name} now run the other way, so its sign is reversed to mean what it did."
            if sign.direction:
                new = new.with_signs({name: _mirrored(sign)}).edit(notes=(*new.notes, note))
        elif [level for level in before if level in after] != [level for level in after if level in before]:
            note = (
                f"The sign of {name} now applies to the new order of its levels. Check that it still holds."
            )
            new = new.edit(notes=(*new.notes, note))
    return new


def _with_rule_of(experiment: Experiment, earlier: Experiment, name: str) -> Experiment:
    """Give one column its earlier sign, and its place among the weights if the others have kept theirs."""
    earlier, order = _under(earlier, experiment.roles), experiment.svm.order
    merged = tuple(each for each in earlier.svm.order if each == name or each in order)
    if tuple(each for each in merged if each != name) == order:
        experiment = experiment.edit(svm=experiment.svm.edit(order=merged))
    return experiment.with_signs({name: earlier.sign(name)}) if name in earlier.signs else experiment


def _for_other_class(new: Experiment, old: Experiment) -> Experiment:
    """What `old` says of one of two classes, said of the other."""
    decision = new.decision
    if None not in (old.roles.positive, new.roles.positive):
        cutoff, score = old.decision.cutoff, old.decision.score_cutoff
        cutoff = None if cutoff is None else round(1 - cutoff, 12)
        decision = old.decision.edit(cutoff=cutoff, score_cutoff=0 - score)
    note = f"The models now predict {outcome_name(new.roles)}."
    if new.signs or new.svm.order:
        note += (
            " Every sign, and whether a high prediction is good, has been reversed so as to mean what it did."
        )
    return new.edit(
        signs={name: sign.flipped() for name, sign in new.signs.items()},
        svm=new.svm.edit(order=new.svm.order[::-1]),
        decision=decision.edit(high_is_good=not old.decision.high_is_good),
        notes=[note],
    )
