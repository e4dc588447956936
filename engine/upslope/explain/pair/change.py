"""From a pinned experiment to the present one: the choices that differ, and how each prediction moves."""

from typing import NamedTuple

import pandas as pd

from upslope.experiment.opening import cutoff
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.recipe import Recipe
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.pair.history import setting_name, setting_text
from upslope.explain.rules import check_sign
from upslope.explain.words import claim_text, link_of, named

_UNUSED, _FREE = "Not used", "No rule"


class Edit(NamedTuple):
    """One choice that differs, in words. The change `does` something `to` it, such as "leaves out" "age"."""

    what: str
    pinned: str
    present: str
    does: str = "sets up"
    to: str = "the model differently"


def rule_edits(pair: Pair) -> list[Edit]:
    """The features whose rule differs or that only one model uses, and the order of an SVM's weights."""
    present, pinned = pair.sides
    edits = [
        Edit(quantity.label, _rule(pinned, name), _rule(present, name), _deed(pair, name), named(quantity))
        for name, quantity in pair.dataset.quantities.items()
        if _stated(pinned, name) != _stated(present, name)
    ]
    if pinned.experiment.active_order != present.experiment.active_order:
        edits.append(Edit("Order of the weights", _order(pinned), _order(present), "reorders", "the weights"))
    return edits


def setting_edits(pair: Pair) -> list[Edit]:
    """The kind of model and the target's form. Within one kind, also each setting in effect."""
    now, then = (side.experiment for side in pair.sides)
    is_signed = bool(now.active_signs and then.active_signs)
    present, pinned = (
        dict(Recipe.of(each, is_signed).parameters if now.model == then.model else ())
        | {
            "kind_of_model": each.kind.title,
            "logged_target": each.logs_target,
            "loss": each.loss.replace("_", " "),
        }
        for each in (now, then)
    )
    return [
        Edit(setting_name(name), *(setting_text(each.get(name, "default")) for each in (pinned, present)))
        for name in present | pinned
        if pinned.get(name) != present.get(name)
    ]


def lost_rules(pair: Pair, call: Call = directly) -> dict[str, float]:
    """For each dropped rule that the present model now breaks: the share of the checked rows that it does."""
    now, then = (side.experiment.active_signs for side in pair.sides)
    shares = {
        name: call(check_sign, pair.constrained, pair.test, name, sign.unbent).share
        for name, sign in then.items()
        if sign.unbent and name not in now
    }
    return {name: share for name, share in shares.items() if share}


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


def _deed(pair: Pair, feature: str) -> str:
    now, then = (side.experiment for side in pair.sides)
    if (feature in now.features) != (feature in then.features):
        return "takes in" if feature in now.features else "leaves out"
    if feature not in then.active_signs:
        return "adds a rule for"
    return "alters the rule for" if feature in now.active_signs else "drops the rule for"


def _rule(side: Pair, feature: str) -> str:
    if feature not in side.experiment.features:
        return _UNUSED
    if not (sign := side.sign(feature)):
        return _FREE
    return f"{sign.mark} {claim_text(side.dataset.quantities[feature], sign, link_of(side))}"


def _order(side: Pair) -> str:
    return " ≤ ".join(side.dataset.quantities[name].label for name in side.experiment.active_order) or _FREE
