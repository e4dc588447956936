"""Two lessons on how constraints work: making a tree monotone, and an SVM's signs against an order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upslope.charts import style
from upslope.charts.audit import interval_figure
from upslope.charts.svm import weights_figure
from upslope.data.dataset import Dataset
from upslope.data.presets import SIMULATED
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair, directly, fit_pair
from upslope.experiment.recipe import Recipe
from upslope.explain.cost import Difference
from upslope.explain.curves import wrong_way_share
from upslope.explain.metrics import SCORE_ACCURACY
from upslope.explain.pair import svm
from upslope.explain.pair.comparison import both_dependences, held_out_responses
from upslope.explain.words import change_text, counted, joined, percent
from upslope.lessons.rejecting import RejectingForest
from upslope.lessons.scene import Aside, Fact, Guess, Lesson, Scene, difference, dollars, forest_on_houses
from upslope.lessons.small_tree import PRICES, SmallTree, grow, predictions_figure, tree_figure
from upslope.model.estimator import Model

MONOTONE_TREE = Lesson(
    "Making a tree monotone",
    "How a tree is made monotone",
    "A larger house must never be worth less. In these made-up sales, the few large houses by the lake "
    "happened to sell for less than the small ones. Try three ways to keep the rule.",
    Guess(
        "Which way keeps the rule at the least cost in accuracy?",
        ("Rejecting splits", "Bounds", "Steps"),
        "Steps",
        {"lesson-rule": "steps"},
    ),
    "Rejecting splits guarantees nothing. Bounds do, by comparing houses that have nothing else in common. "
    "Steps compare each house only with itself, which is all that a sign asks.",
)
RULES = {"reject": "Reject wrong-way splits", "bounds": "Midpoint bounds", "steps": "Steps"}


class Measured(NamedTuple):
    cost: Difference
    wrong_way: float  # the share of the signed features' curves


def tree_scene(rule: str, call: Call = directly) -> Scene:
    opening, table = forest_on_houses(call)
    pairs = {
        name: fit_pair(opening.edit(forest={"monotone_rule": name}), table, call)
        for name in ("bounds", "steps")
    }
    steps = pairs["steps"]
    rejecting = call(_rejecting_forest, Recipe.of(opening), steps.train)
    forests = {"reject": replace(steps, constrained=rejecting), **pairs}
    measured = {name: _measured(pair, call) for name, pair in forests.items()}
    tree, (cost, wrong_way) = call(grow, rule), measured[rule]
    facts = [
        Fact(
            percent(wrong_way),
            "of curves go the wrong way in a King County forest with this rule",
            CONSTRAINED,
        ),
        Fact(change_text(cost).capitalize(), f"held-out {cost.metric} than without signs", CONSTRAINED),
    ]
    about = (
        f"What each rule costs a forest of {opening.forest.n_estimators} trees on King County, with "
        f"{counted(len(steps.signs), 'sign')}. Steps also smooth a forest, so a gain would not show that the "
        "signs are right."
    )
    labels = [f"{RULES[name]} (broken)" if each.wrong_way else RULES[name] for name, each in measured.items()]
    costs = interval_figure(labels, {"": [found.cost for found in measured.values()]}, spacing=1.5)
    return Scene(
        pairs.get(rule, steps).experiment,
        table,
        "sqft_living",
        tree_figure(tree, bounded=rule == "bounds"),
        "The tree, and its four predictions with the sales in grey. Red goes the wrong way.",
        facts,
        explained(rule, tree),
        Aside(about, costs),
        ""
        if rule in pairs
        else "Explore has only rules with a guarantee, so this opens the forest with steps.",
        beside=predictions_figure(tree),
    )


def explained(rule: str, tree: SmallTree) -> str:
    small, large = (dollars(price) for price in tree.predicted[1])
    first, second = (child.sold for child in tree.root.children)
    if rule == "reject":
        return (
            f"The split on size points the right way, from {dollars(first)} to {dollars(second)}, so nothing "
            f"is rejected. The next splits undo it: by the lake, {small} becomes {large}."
        )
    if rule == "bounds":
        return (
            f"Every small house must stay under the midpoint, {dollars((first + second) / 2)}, and every "
            f"large one above it. So a small lake house that sells for {dollars(PRICES[1, 0])} gets {small}."
        )
    return (
        "The tree never splits on size. It adds a step for being large, which cannot be negative, and splits "
        f"on the place. By the lake, {small} becomes {large}."
    )


def _rejecting_forest(recipe: Recipe, train: Dataset) -> Model:
    return RejectingForest(**recipe.arguments(len(train))).fit(train.X, train.y.to_numpy())


def _measured(pair: Pair, call: Call) -> Measured:
    return Measured(
        difference(pair, call), wrong_way_share(both_dependences(pair, call)[0], pair.signs) or 0.0
    )


SIGNS_AGAINST_ORDER = Lesson(
    "Signs against order",
    "A sign is not an order",
    "A linear SVM adds up its features, each times a weight. “Monotonic” can mean two things here: that no "
    "weight is negative, or that the weights fall in a given order.",
    Guess(
        "With the weights in decreasing order, can more of a feature lower the score?",
        ("Yes", "No"),
        "Yes",
        {"lesson-constraint": "order"},
    ),
    "Only a sign promises that more of a feature never lowers the score. An order ranks the weights and says "
    "nothing about direction, and a wrong one drags useful and useless features together.",
)
CONSTRAINTS = {"signs": "Signs: every weight ↑", "order": "Order: decreasing", "both": "Both"}


def svm_scene(constraint: str, call: Call = directly) -> Scene:
    opening, table = call(open_named, SIMULATED.name)
    features = opening.features
    experiment = opening.edit(
        model="svm",
        signs={} if constraint == "order" else dict.fromkeys(features, 1),
        svm=opening.svm.edit(order=() if constraint == "signs" else features[::-1]),
    )
    pair = fit_pair(experiment, table, call)
    weights, y = svm.both_weights(pair), np.asarray(pair.test.y)
    facts = [
        Fact(f"{SCORE_ACCURACY(y, scores):.1%}", f"held-out accuracy, {model.word}", model)
        for model, scores in reversed(held_out_responses(pair, call).items())
    ]
    negative = [weight.label for weight in weights[CONSTRAINED] if weight.standardised < 0]
    finding = (
        f"The constrained score still falls as {joined(negative)} {'rise' if negative[1:] else 'rises'}."
        if negative
        else "No constrained weight is negative, so the score never falls as a feature rises."
    )
    caption = "A bar to the right raises the score. At ◆ the data push against a constraint."
    if negative:
        caption += " Red rows have a negative weight."
    if experiment.active_order:
        caption += f" The order is {svm.order_in_words(pair)}."
    feature = negative[0] if negative else SIMULATED.feature
    figure = weights_figure(weights).update_xaxes(title_text="Weight, per standard deviation")
    for row, weight in enumerate(weights[CONSTRAINED]):
        if weight.label in negative:
            shade = style.faded(style.WRONG_WAY, 0.18)
            figure.add_hrect(row - 0.5, row + 0.5, fillcolor=shade, line={"width": 0}, layer="below")
    return Scene(experiment, table, feature, figure, caption, facts, f"{svm.verdict(pair)} {finding}")
