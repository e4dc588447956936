"""What do an experiment's signs cost? The held-out differences, and the plain sentences that state them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly, fit_model
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import MODEL_NAMES, BoostingSettings, Experiment
from upslope.explain.cost import LEVEL, Difference, compare
from upslope.explain.metrics import RMSE, Output, metrics_of, output_of
from upslope.explain.pair.comparison import Responses, responses
from upslope.explain.phrases import apart, counted, joined, percent
from upslope.model.estimator import Model

# Up to here, cross-validation stops the boosted twins. Left to overfit, they too would gain from any sign.
CROSS_VALIDATED_CELLS = 1_000_000
BOOSTED = "Like-for-like boosting"

Finding = Literal["cost", "hidden cost", "forest's cost", "none", "gain"]
HEADLINES: dict[Finding, str] = {
    "cost": "A measurable cost",
    "hidden cost": "A cost that the forest hides",
    "forest's cost": "A cost to this forest, but not to boosting",
    "none": "No measurable cost",
    "gain": "No measurable cost",
}
_MEANINGS: dict[Finding, str] = {
    "cost": "That is more than the luck of which rows were held out can explain.",
    "hidden cost": "Signs also smooth a forest, which here hides what they take away. Boosting shows it.",
    "forest's cost": "Boosting shows no measurable cost, so the loss may come from how this forest keeps the "
    "rules rather than from the rules themselves.",
    "gain": "On these rows the constrained model is the more accurate one, by more than luck can explain.",
}
_OWNERS = {"forest": "forest", "boosting": "boosted model", "svm": "SVM"}


@dataclass(frozen=True)
class Cost:
    """A forest's rule also regularises, which can hide a real cost, so `boosted` stands beside its own."""

    model: str
    own: Difference
    boosted: Difference | None = None

    @property
    def differences(self) -> dict[str, Difference]:
        return {self.model: self.own} | ({} if self.boosted is None else {BOOSTED: self.boosted})

    @property
    def dearest(self) -> Difference:
        """The largest measurable cost or, if there is none, the largest difference."""
        return max(self.differences.values(), key=lambda difference: (difference.is_cost, difference.cost))

    @property
    def finding(self) -> Finding:
        """A forest never yields "gain"."""
        if self.boosted is None:
            return "cost" if self.own.is_cost else "gain" if self.own.is_gain else "none"
        if self.boosted.is_cost:
            return "cost" if self.own.is_cost else "hidden cost"
        return "forest's cost" if self.own.is_cost else "none"

    @property
    def headline(self) -> str:
        return HEADLINES[self.finding]


def total_cost(pair: Pair, call: Call = directly) -> Cost:
    """The constrained model against the unconstrained one."""
    return _cost(pair, None, call)


def sign_cost(pair: Pair, feature: str, call: Call = directly) -> Cost:
    """The constrained model against one with this feature's sign alone lifted."""
    return _cost(pair, feature, call)


def held_out_difference(pair: Pair, constrained: Model, baseline: Model, call: Call = directly) -> Difference:
    """Two models on the pair's held-out rows. A `call` that caches predicts each model only once."""
    both = (call(responses, model, pair.test) for model in (constrained, baseline))
    return call(_compared, output_of(constrained), *both, pair.test, pair.experiment.holdout)


def _compared(
    output: Output, first: Responses, second: Responses, test: Dataset, holdout: Holdout
) -> Difference:
    return compare(
        metrics_of(output)[0], test.y, first.values, second.values, test.weights, holdout.groups(test)
    )


def _cost(pair: Pair, lifted: str | None, call: Call) -> Cost:
    def difference(experiment: Experiment) -> Difference:
        def fitted(recipe: Recipe) -> Model:
            if recipe == Recipe.of(pair.experiment):
                return pair.constrained
            if recipe == Recipe.of(pair.experiment, constrained=False):
                return pair.reference
            return call(fit_model, recipe, pair.train.unlabelled).model

        if lifted is None:
            baseline = Recipe.of(experiment, constrained=False)
        else:
            baseline = Recipe.of(experiment.with_signs({lifted: 0}))
        return held_out_difference(pair, fitted(Recipe.of(experiment)), fitted(baseline), call)

    experiment = pair.experiment
    name, own = MODEL_NAMES[experiment.model], difference(experiment)
    if experiment.model != "forest":
        return Cost(name, own)
    settings = BoostingSettings(cross_validate=pair.train.X.size <= CROSS_VALIDATED_CELLS)
    return Cost(name, own, difference(experiment.edit(model="boosting", boosting=settings)))


def cost_text(pair: Pair, cost: Cost) -> list[str]:
    """The sentences under `cost.headline`: each difference with its interval, then what to make of them."""
    rows = counted(len(pair.test), "held-out row")
    sentences = [f"On {rows}, the {_OWNERS[pair.experiment.model]}'s {_stated(pair, cost.own)}."]
    if cost.boosted is not None:
        sentences.append(f"In like-for-like boosting, {_stated(pair, cost.boosted)}.")
    if cost.finding != "none":
        return [*sentences, _MEANINGS[cost.finding]]
    most = max(cost.differences.values(), key=lambda difference: difference.high)
    if most.high > 0:
        sentences.append(f"These rows cannot rule out a cost of {amount(most, most.high)} in {most.metric}.")
    if cost.boosted is not None and cost.own.cost < 0:
        sentences.append("Signs also smooth a forest, so its better score does not show that they are right.")
    return sentences


def how_to_read(pair: Pair) -> str:
    """The caption of `cost_figure`."""
    caption = (
        f"The dot is the difference on the held-out rows, and the bar is its {LEVEL:.0%} interval from "
        "resampling those rows for both models alike (a paired bootstrap). A bar that lies wholly to the "
        "right of the line is a measurable cost."
    )
    if pair.experiment.model == "forest":
        caption += (
            " A constrained forest is grown differently from an unconstrained one, so two boosted models, "
            "which differ in nothing but the signs, give a second opinion."
        )
    return caption


def sign_costs_text(pair: Pair, costs: Mapping[str, Cost]) -> str:
    def described(name: str, cost: Cost) -> str:
        where = " in the forest" if cost.dearest is cost.own else " in boosting"
        change = f"{cost.dearest.metric} {change_text(cost.dearest)}{where if cost.boosted else ''}"
        return f"{pair.dataset.quantities[name].label} ({change})"

    ranked = sorted(costs.items(), key=lambda item: -item[1].dearest.cost)
    dear = [described(name, cost) for name, cost in ranked if cost.dearest.is_cost]
    if not dear:
        return "No single sign has a measurable cost of its own."
    rest = " The others show none." if len(dear) < len(costs) else ""
    return f"There is a measurable cost to the sign of {joined(dear)}.{rest}"


def amount(difference: Difference, size: float) -> str:
    """The size of a cost or of an end of its interval: "1.2%", or "0.004" of AUC."""
    if difference.relative:
        return percent(abs(size))
    return "under 0.0001" if 0 < abs(size) < 1e-4 else f"{abs(size):.{4 if 0 < abs(size) < 0.01 else 3}f}"


def change_text(difference: Difference, cost: float | None = None) -> str:
    """How the metric moves, such as "1.2% higher", for the cost or for an end of its interval."""
    cost = difference.cost if cost is None else cost
    way = "lower" if (cost > 0) == difference.higher_is_better else "higher"
    return f"{amount(difference, cost)} {way}" if cost else "unchanged"


def interval_text(difference: Difference) -> str:
    low, high = (change_text(difference, end) for end in (difference.low, difference.high))
    return f"{LEVEL:.0%} interval: {low} to {high}"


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
