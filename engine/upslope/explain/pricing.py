"""What do an experiment's signs cost? The held-out differences, and the plain sentences that state them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly, fitted
from upslope.experiment.recipe import Recipe, for_pricing
from upslope.experiment.settings import Experiment
from upslope.explain.cost import Difference, compare
from upslope.explain.metrics import (
    RMSE,
    RPS,
    Metric,
    metrics_for,
    ordered_errors,
)
from upslope.explain.pair.comparison import Responses, responses
from upslope.explain.rules import check_sign
from upslope.explain.words import amount, apart, change_text, counted, interval_text, joined
from upslope.model.estimator import Model

BOOSTED = "Tuned boosting"
SMALL = 0.01

Reading = Literal["cost", "small cost", "unclear", "method's cost", "kept anyway", "none", "gain"]
HEADLINES: dict[Reading, str] = {
    "cost": "A measurable cost",
    "small cost": f"A measurable cost, but under {SMALL:.0%}",
    "unclear": "The cost is unclear, and could be large",
}
_MEANINGS: dict[Reading, str] = {
    "cost": "That is more than the luck of which rows were held out can explain.",
    "small cost": "That is more than luck can explain, but little enough that few would notice it.",
    "method's cost": "So what the model on screen loses comes from how it is trained, not from the rules.",
    "kept anyway": "But the better model is proved to keep the rules too, so the difference comes from "
    "training, not from the rules.",
    "gain": "On these rows the constrained model is the more accurate one, by more than luck can explain.",
}


@dataclass(frozen=True)
class Cost:
    """How trees are trained can add to a cost or hide it, so tuned, `boosted` twins give the verdict."""

    model: str
    own: Difference
    boosted: Difference | None = None
    kept_anyway: bool = False  # The verdict's better model is proved to keep the signs that it was not given.

    @property
    def differences(self) -> dict[str, Difference]:
        return ({} if self.boosted is None else {BOOSTED: self.boosted}) | {self.model: self.own}

    @property
    def of_rules(self) -> Difference:
        return self.boosted or self.own

    @property
    def finding(self) -> Reading:
        found = self.of_rules
        if found.is_cost and self.kept_anyway:
            return "kept anyway"
        if found.is_cost:
            return "small cost" if found.share(found.cost) < SMALL else "cost"
        if found.is_unclear:
            return "unclear"
        return "method's cost" if self.own.is_cost else "gain" if found.is_gain else "none"

    @property
    def headline(self) -> str:
        return HEADLINES.get(self.finding, "No measurable cost")


def total_cost(pair: Pair, call: Call = directly) -> Cost:
    """The constrained model against the unconstrained one."""
    return _cost(pair, None, call)


def sign_cost(pair: Pair, feature: str, call: Call = directly) -> Cost:
    """The constrained model against one with this feature's sign alone lifted."""
    return _cost(pair, feature, call)


def held_out_difference(pair: Pair, constrained: Model, baseline: Model, call: Call = directly) -> Difference:
    """Two models on the pair's held-out rows. A `call` that caches predicts each model only once."""
    if pair.is_ordered:
        return call(_compared_by_rank, constrained, baseline, pair.test, pair.experiment.holdout)
    both = (call(responses, model, pair.test) for model in (constrained, baseline))
    return call(_compared, metrics_for(constrained)[0], *both, pair.test, pair.experiment.holdout)


def _compared(
    metric: Metric, first: Responses, second: Responses, test: Dataset, holdout: Holdout
) -> Difference:
    return compare(metric, test.y, first.values, second.values, test.weights, holdout.groups(test))


def _compared_by_rank(first: Model, second: Model, test: Dataset, holdout: Holdout) -> Difference:
    """On all the ordered classes, so that the verdict is the same whichever is chosen."""
    errors = ordered_errors(first, test), ordered_errors(second, test)
    return compare(RPS, test.ranks, *errors, test.weights, holdout.groups(test))


def _cost(pair: Pair, lifted: str | None, call: Call) -> Cost:
    pair = pair.unpinned  # Only a twin differs by nothing but the rules.

    def model_of(recipe: Recipe) -> Model:
        if recipe == Recipe.of(pair.experiment):
            return pair.constrained
        if recipe == Recipe.of(pair.experiment, constrained=False):
            return pair.reference
        return fitted(recipe, pair.train, call).model

    def baseline(experiment: Experiment) -> Model:
        if lifted is None:
            return model_of(Recipe.of(experiment, constrained=False))
        return model_of(Recipe.of(experiment.with_signs({lifted: 0})))

    def difference(experiment: Experiment) -> Difference:
        return held_out_difference(pair, model_of(Recipe.of(experiment)), baseline(experiment), call)

    experiment = pair.experiment
    name, own = f"{experiment.kind.title}, as on screen", difference(experiment)
    if experiment.kind.is_optimal or any(sign.bend for sign in pair.signs.values()):  # Trees keep no bend.
        return Cost(name, own)
    judge = for_pricing(experiment, pair.train, call)
    cost = Cost(name, own, None if Recipe.of(judge) == Recipe.of(experiment) else difference(judge))
    if not cost.of_rules.is_cost:
        return cost
    freer, freed = baseline(judge), pair.signs if lifted is None else {lifted: pair.signs[lifted]}
    verdicts = (call(check_sign, freer, pair.test, *rule) for rule in freed.items())
    return replace(cost, kept_anyway=all(verdict.status == "proved" for verdict in verdicts))


def cost_text(pair: Pair, cost: Cost) -> list[str]:
    """The sentences under `cost.headline`: the verdict's difference and interval, then the model's own."""
    rows, owner = counted(len(pair.test), "held-out row"), pair.experiment.kind.noun
    judged = f"the {owner}'s" if cost.boosted is None else "tuned boosting's"
    sentences, found = [f"On {rows}, {judged} {_stated(pair, cost.of_rules)}."], cost.of_rules
    if not found.is_cost and found.high > 0:
        sentences.append(
            f"These rows cannot rule out a cost of {amount(found, found.high)} in {found.metric}."
        )
    elif found.is_cost or found.is_gain:
        sentences.append(_MEANINGS["gain" if found.is_gain else cost.finding])
    if cost.boosted is None:
        return sentences
    sentences.append(f"For the {owner} on screen, {_stated(pair, cost.own)}.")
    if cost.finding == "method's cost":
        sentences.append(_MEANINGS[cost.finding])
    elif pair.experiment.kind.is_bagged and cost.own.cost < 0:
        sentences.append("Signs also smooth a forest, so its better score does not show that they are right.")
    return sentences


def sign_costs_text(pair: Pair, costs: Mapping[str, Cost]) -> str:
    ranked = sorted(((cost.of_rules, name) for name, cost in costs.items()), key=lambda item: -item[0].cost)
    dear = [
        f"{pair.dataset.quantities[name].label} ({found.metric} {change_text(found)})"
        for found, name in ranked
        if found.is_cost and not costs[name].kept_anyway
    ]
    # The chart also has a bar for the model on screen, whose loss need not be the rule's doing.
    apparent = [
        pair.dataset.quantities[name].label
        for name, cost in costs.items()
        if cost.finding not in ("cost", "small cost") and (cost.own.is_cost or cost.of_rules.is_cost)
    ]
    said = [f"There is a measurable cost to the sign of {joined(dear)}."] if dear else []
    if apparent:
        said.append(
            f"A bar shows a loss for {joined(apparent)}, but the best model that we could train does not "
            "clearly need to break that rule, so the loss may come from training."
        )
    if len(dear) + len(apparent) < len(costs):
        said.append(
            "The others show no cost." if said else "No single sign has a measurable cost of its own."
        )
    return " ".join(said)


def _stated(pair: Pair, difference: Difference) -> str:
    what = "signs" if len(pair.signs) > 1 else "sign"
    if pair.experiment.active_order:
        what = f"{what} and order" if pair.signs else "order"
    name, unit = difference.metric, Quantity("")
    if name == RMSE.name:
        name, unit = (f"{name} (log)", unit) if pair.response.logged else (name, pair.response)
    baseline, constrained = apart(unit, np.array([difference.baseline, difference.constrained]))
    if difference.low == difference.high == 0:
        return f"{name} is {baseline} with or without the {what}"
    return (
        f"{name} is {constrained} with the {what} and {baseline} without: "
        f"{change_text(difference)} ({interval_text(difference)})"
    )
