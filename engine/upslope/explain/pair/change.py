"""From a pinned experiment to the present one: the choices that differ, and how each prediction moves."""

from typing import NamedTuple

import pandas as pd

from upslope.experiment.opening import cutoff
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.recipe import Recipe
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.words import claim_text, link_of

_UNUSED, _FREE = "Not used", "No rule"


class Edit(NamedTuple):
    """One choice that differs, in words."""

    what: str
    pinned: str
    present: str


def rule_edits(pair: Pair) -> list[Edit]:
    """The features whose rule differs or that only one model uses, and the order of an SVM's weights."""
    present, pinned = pair.sides
    edits = [
        Edit(quantity.label, _rule(pinned, name), _rule(present, name))
        for name, quantity in pair.dataset.quantities.items()
        if _stated(pinned, name) != _stated(present, name)
    ]
    if pinned.experiment.active_order != present.experiment.active_order:
        edits.append(Edit("Order of the weights", _order(pinned), _order(present)))
    return edits


def setting_edits(pair: Pair) -> list[Edit]:
    """The kind of model and the target's form. Within one kind, also each setting in effect."""
    now, then = (side.experiment for side in pair.sides)
    present, pinned = (
        {
            "Kind of model": each.kind.title,
            "Target": "Logged" if each.logs_target else "As it is",
            "Loss": each.loss.replace("_", " ").capitalize(),
        }
        for each in (now, then)
    )
    if now.model == then.model:
        signed = bool(now.active_signs and then.active_signs)
        for settings, each in ((present, now), (pinned, then)):
            parameters = Recipe.of(each, signed).parameters
            settings |= {name: _setting(value) for name, value in parameters if name != "loss"}
    edits = (
        Edit(name, pinned.get(name, "Default"), present.get(name, "Default")) for name in present | pinned
    )
    return [edit for edit in edits if edit.pinned != edit.present]


def moves(pair: Pair, call: Call = directly) -> pd.DataFrame:
    """Each held-out row, by its number from 0, with the largest move first. All is in real units.

    With a cut-off, `flip` is 1 where the decision turns good, -1 where it turns bad, and otherwise 0.
    """
    present, pinned = map(pair.real, held_out_responses(pair, call).values())
    found = pd.DataFrame({"pinned": pinned, "constrained": present, "move": present - pinned})
    if (level := cutoff(pair)) is not None:
        good = 1 if pair.experiment.decision.high_is_good else -1
        found["flip"] = good * ((present >= level).astype(int) - (pinned >= level))
    found["weight"] = 1.0 if pair.test.weights is None else pair.test.weights
    return found.set_axis(pair.test.X.index).sort_values("move", key=abs, ascending=False, kind="stable")


def _stated(side: Pair, feature: str) -> object:
    """A turn that was learned is no choice of the user's, so it is left out."""
    return feature in side.experiment.features, side.experiment.active_signs.get(feature)


def _rule(side: Pair, feature: str) -> str:
    if feature not in side.experiment.features:
        return _UNUSED
    if not (sign := side.sign(feature)):
        return _FREE
    return f"{sign.mark} {claim_text(side.dataset.quantities[feature], sign, link_of(side))}"


def _order(side: Pair) -> str:
    return " ≤ ".join(side.dataset.quantities[name].label for name in side.experiment.active_order) or _FREE


def _setting(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
