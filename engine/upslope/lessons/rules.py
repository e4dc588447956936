"""How a tree is made monotone: three rules on one small tree, and what each costs a forest."""

from dataclasses import replace
from typing import NamedTuple

from upslope.charts.audit import interval_figure
from upslope.data.dataset import Dataset
from upslope.data.presets import KING_COUNTY
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair, directly, fit_pair
from upslope.experiment.recipe import Recipe
from upslope.explain.cost import Difference
from upslope.explain.curves import wrong_way_share
from upslope.explain.pair.comparison import both_dependences
from upslope.explain.words.differences import change_text
from upslope.explain.words.phrases import counted, percent
from upslope.lessons import small_tree
from upslope.lessons.rejecting import RejectingForest
from upslope.lessons.scene import Aside, Fact, Lesson, Scene, difference, dollars
from upslope.lessons.small_tree import PRICES, SmallTree
from upslope.lessons.small_tree_chart import tree_figure
from upslope.model.estimator import Model

LESSON = Lesson(
    "Making a tree monotone",
    "How a tree is made monotone",
    "A larger house must never be worth less. In these made-up sales, the few large houses by the lake "
    "happened to sell for less than the small ones. Try three ways to keep the rule.",
    "Rejecting splits guarantees nothing. Bounds do, by comparing houses that have nothing else in common. "
    "Steps compare each house only with itself, which is all that a sign asks.",
)
RULES = {"reject": "Reject wrong-way splits", "bounds": "Midpoint bounds", "steps": "Steps"}


class Measured(NamedTuple):
    cost: Difference
    wrong_way: float  # the share of the signed features' curves


def scene(rule: str, call: Call = directly) -> Scene:
    opening, table = call(open_named, KING_COUNTY.name)
    pairs = {
        name: fit_pair(opening.edit(forest={"monotone_rule": name}), table, call)
        for name in ("bounds", "steps")
    }
    steps = pairs["steps"]
    rejecting = call(_rejecting_forest, Recipe.of(opening), steps.train)
    forests = {"reject": replace(steps, constrained=rejecting), **pairs}
    measured = {name: _measured(pair, call) for name, pair in forests.items()}
    tree, (cost, wrong_way) = call(small_tree.grow, rule), measured[rule]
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
    labels = [f"{RULES[name]}{' (broken)' * bool(found.wrong_way)}" for name, found in measured.items()]
    costs = interval_figure(labels, {"": [found.cost for found in measured.values()]}, spacing=1.5)
    return Scene(
        pairs.get(rule, steps).experiment,
        table,
        "sqft_living",
        tree_figure(tree, bounded=rule == "bounds"),
        "Left: the tree. Right: its four predictions, with the sales in grey. Red goes the wrong way.",
        facts,
        explained(rule, tree),
        Aside(about, costs),
        ""
        if rule in pairs
        else "Explore has only rules with a guarantee, so this opens the forest with steps.",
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
