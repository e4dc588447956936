"""Edits that change what other choices mean, and the choices that they set aside.

A reason is for one sign, and a sign is about one column and one outcome. An edit takes out what no longer
applies, and the edit that undoes it puts that back.
"""

from dataclasses import dataclass, field
from itertools import product

from upslope.data.assigning import classes_of
from upslope.data.roles import Role, Roles
from upslope.data.table import Table
from upslope.experiment.opening import change_roles
from upslope.experiment.settings import Experiment
from upslope.model.signs import Shape

_Outcome = tuple[str, str | None]  # the target and its positive class
_TEXTS = ("reasons", "reason_wording")  # The fields with a text for each feature, true of one sign only.


@dataclass
class Remembered:
    """What was chosen earlier on one table."""

    _texts: dict[tuple[str, _Outcome, str, Shape], str] = field(default_factory=dict)
    _by_column: dict[tuple[_Outcome, str, Role], Experiment] = field(default_factory=dict)
    _by_outcome: dict[_Outcome, Experiment] = field(default_factory=dict)
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of columns that were once ordered
    other_outcome: Experiment | None = None  # the latest whose signs were set aside

    def edited(self, old: Experiment, new: Experiment) -> Experiment:
        """`new`, with the rule of each column that is back, and with each changed sign's own texts."""
        outcome = _outcome(old.roles)
        for kind, name in product(_TEXTS, old.roles.features):
            self._texts[kind, outcome, name, old.sign(name).shape] = getattr(old, kind).get(name, "")
        if _outcome(new.roles) == outcome and new.roles != old.roles:
            for before, after in zip(old.roles.columns, new.roles.columns, strict=False):
                if before.role != after.role:
                    self._by_column[outcome, before.name, before.role] = old
                    earlier = self._by_column.get((outcome, after.name, after.role))
                    if earlier and before.name not in old.roles.signable:
                        new = _with_rule_of(new, earlier, after.name)
        if new.roles != old.roles:
            self.orders |= {column.name: column.order for column in old.roles.columns if column.order}
        if _outcome(new.roles) != outcome:
            return new
        for kind in _TEXTS:
            new = self._with_texts(kind, old, new)
        return new

    def _with_texts(self, kind: str, old: Experiment, new: Experiment) -> Experiment:
        """A text that this edit sets is left alone, and so is that of a free feature which gets a sign."""
        before, after = getattr(old, kind), getattr(new, kind)
        outcome, known = _outcome(old.roles), set(old.roles.features)
        texts = {
            name: self._texts.get((kind, outcome, name, new.sign(name).shape), "")
            for name in new.roles.features
            if (name not in known or old.sign(name).shape != new.sign(name).shape)
            and after.get(name) == before.get(name)
            and (name in old.signs or name not in before)
        }
        return new.edit(**{kind: {**after, **texts}}) if texts else new

    def with_roles(self, old: Experiment, roles: Roles, table: Table) -> Experiment:
        """The experiment under other roles. Each sign keeps its meaning, or is set aside."""
        new, before = change_roles(old, roles), old.roles
        same = _outcome(roles) == _outcome(before)
        if same and roles.exposure == before.exposure:
            return new
        earlier = self._by_outcome.get(_outcome(roles))
        self._by_outcome[_outcome(before)] = old
        if earlier and earlier.roles.exposure == roles.exposure:
            new = new.edit(
                log_target=earlier.log_target,
                boosting=new.boosting.edit(loss=earlier.boosting.loss),
                svm=new.svm.edit(threshold=earlier.svm.threshold),
                decision=earlier.decision,
            )
        if same:
            return new
        classes = classes_of(table, roles[roles.target]) if roles.target == before.target else ()
        if len(classes) == 2 and before.positive in (None, *classes):
            if (before.positive or classes[1]) != (roles.positive or classes[1]):
                return _for_other_class(new, old)
            return new.edit(decision=new.decision.edit(high_is_good=old.decision.high_is_good))
        new = with_rules_of(new, earlier)
        if old.signs or old.svm.order:
            self.other_outcome = old
            note = f"Your signs for {outcome_name(before)} are set aside until you predict it again."
            return new.edit(notes=[note])
        return new


def outcome_name(roles: Roles) -> str:
    return roles.target if roles.positive is None else f"“{roles.target} is {roles.positive}”"


def with_rules_of(experiment: Experiment, other: Experiment | None) -> Experiment:
    """The experiment with another's signs, reasons and order of weights, or with none."""
    if other is None:
        return experiment.edit(signs={}, reasons={}, reason_wording={}, svm=experiment.svm.edit(order=()))
    other = other.with_roles(experiment.roles)
    svm = experiment.svm.edit(order=other.svm.order)
    return experiment.edit(
        signs=other.signs, reasons=other.reasons, reason_wording=other.reason_wording, svm=svm
    )


def _outcome(roles: Roles) -> _Outcome:
    return roles.target, roles.positive


def _with_rule_of(experiment: Experiment, earlier: Experiment, name: str) -> Experiment:
    """Give one column its earlier sign, and its place among the weights if the others have kept theirs."""
    earlier, order = earlier.with_roles(experiment.roles), experiment.svm.order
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
