"""The pin: another experiment on the same table, which takes the unconstrained twin's place.

A pin holds choices and no rows, so its model is always trained on the present training rows. While it cannot
be compared with the present experiment it is set aside, and it comes back when it can.
"""

from upslope.data.roles import SINGLE_ROLES, Roles
from upslope.errors import InputError, listed
from upslope.experiment.settings import Experiment, Pin

UNPINNING = "To drop the pin, open History on the Explore page."
_CHOICES = tuple(name for name in Pin.model_fields if name not in ("roles", "features"))


def pin_of(experiment: Experiment) -> Pin:
    """All that the experiment's constrained model depends on, but for its rows."""
    plain = experiment.edit(
        signs=experiment.active_signs, svm=experiment.svm.edit(order=experiment.active_order)
    )
    return Pin.parse({name: getattr(plain, name) for name in Pin.model_fields})


def with_pin(experiment: Experiment, other: Experiment | None) -> Experiment:
    """The experiment with another pinned, or with none. Raises `InputError` if the two cannot be compared."""
    if other is None:
        return experiment.edit(pinned=None)
    if _rows(other) != _rows(experiment):
        raise InputError(
            "The experiment to pin has another table or other held-out rows, so its scores do not compare. "
            "Give both the same table and hold out the same rows."
        )
    new = experiment.edit(pinned=pin_of(other))
    _comparable(new)
    return new


def pinned_of(experiment: Experiment) -> Experiment | None:
    """The pinned experiment on the present rows. None if nothing is pinned, or if the pin is set aside."""
    try:
        return _comparable(experiment)
    except InputError:
        return None


def set_aside_note(experiment: Experiment) -> str:
    """Why the pin is not in effect, and what brings it back. Empty if it is, or if there is none."""
    try:
        _comparable(experiment)
    except InputError as refusal:
        return f"The pin is set aside. {refusal} {UNPINNING}"
    return ""


def pin_notes(old: Experiment, new: Experiment) -> list[str]:
    """What a step from `old` to `new` has done to a pin that both have."""
    if new.pinned is None or new.pinned != old.pinned:
        return []
    before, now = set_aside_note(old), set_aside_note(new)
    if before != now:
        return [now or "The pinned model is the reference again."]
    if not now and _rows(old) != _rows(new):
        return ["The pinned model is retrained too, so that both are still tested on the same rows."]
    return []


def _rows(experiment: Experiment) -> object:
    test_file = experiment.test_file if experiment.holdout.by == "file" else None
    return experiment.source.digest, experiment.holdout, test_file and test_file.digest


def _comparable(experiment: Experiment) -> Experiment | None:
    if (pin := experiment.pinned) is None:
        return None
    if experiment.reference or experiment.predictions:
        raise InputError(
            "Your own model is the reference, so no pinned one can be. Remove it under “Your model” on the "
            "Data page."
        )
    _require_same_roles(pin, experiment.roles)
    left_out = [name for name in experiment.roles.features if name not in pin.features]
    choices = {name: getattr(pin, name) for name in _CHOICES}
    other = experiment.edit(**choices, left_out=left_out, pinned=None)
    if barred := [name for name in pin.features if name not in other.features]:
        raise InputError(
            f"The pinned model learns from {listed(barred)}, which is now protected. Lift that on the Data "
            "page."
        )
    if other.kind.gives_score != experiment.kind.gives_score:
        raise InputError(
            "An SVM's score has no units, so it cannot be set beside another kind of model. Choose "
            f"{other.kind.title} as the model."
        )
    if other.cuts_target and other.svm.threshold != experiment.svm.threshold:
        raise InputError(
            "The two SVMs have different thresholds for yes, so they answer different questions. Set the "
            f"threshold to {other.svm.threshold}."
        )
    return other


def _require_same_roles(pin: Pin, roles: Roles) -> None:
    """Only the columns that the pinned model uses matter. Any one of the ordered classes may be chosen."""
    then = pin.roles
    if (then.target, then.order or then.positive) != (roles.target, roles.order or roles.positive):
        what = then.target if then.order or not then.positive else f"“{then.target} is {then.positive}”"
        raise InputError(
            f"The pinned model predicts {what} as it was set up then. Predict that again on the Data page."
        )
    used = dict.fromkeys([*pin.features, *then.named(*SINGLE_ROLES), *roles.named(*SINGLE_ROLES)])
    before, now = ({each.name: each for each in side.columns} for side in (then, roles))
    if changed := [name for name in used if before.get(name) != now.get(name)]:
        raise InputError(
            f"The pinned model has another role, order or codes for {listed(changed)}. Put that back on the "
            "Data page."
        )
