"""Is a simpler model as good? Four models under the same signs, from straight lines to tuned boosting."""

from dataclasses import replace
from functools import cached_property

from upslope.charts.audit import interval_figure
from upslope.experiment.pair import fitted
from upslope.experiment.recipe import Recipe, as_tuned_boosting, tuned
from upslope.experiment.settings import Experiment
from upslope.explain.cost import LEVEL, Difference
from upslope.explain.pricing import held_out_difference
from upslope.explain.words import TextTable, amount, change_text, range_text
from upslope.findings.finding import Block, Chart, Finding, Text

LINES, CURVES, SMOOTH = "Straight lines", "Curves alone", "Smooth with trees"
_SUBJECTS = {LINES: "A model of straight lines", CURVES: "A model of curves alone", SMOOTH: SMOOTH}
_HOW_TO_READ = (
    "All these models learned from the same rows with the same signs. Straight lines give each feature one "
    "slope, and curves let it bend. Smooth can also hand the free features to boosted trees. A bar is a "
    f"{LEVEL:.0%} interval, and one wholly to the right of the line is measurably worse than tuned boosting."
)


class Simpler(Finding):
    name = "simpler"
    question = "Is a simpler model as good?"
    tab = "cost", "What does it cost?"
    working = "Training simpler models to compare"
    is_main = False
    takes_pin = False

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        """Not for a quantile, which curves cannot predict, or for an amount that the SVM has cut in two."""
        return experiment.quantile is None and not experiment.cuts_target

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """Each simpler model against tuned boosting, the simplest first."""
        pair, call = self.pair, self.call
        boosting = as_tuned_boosting(pair.experiment)
        curves, with_trees = (
            Recipe.of(boosting.edit(model="smooth", smooth=boosting.smooth.edit(trees=trees, choose=False)))
            for trees in (False, True)
        )
        recipes = {LINES: replace(curves, parameters=(*curves.parameters, ("max_knots", 2))), CURVES: curves}
        if set(pair.dataset.features) - set(pair.signs):
            recipes[SMOOTH] = with_trees
        best = fitted(Recipe.of(tuned(boosting, pair.train, call)), pair.train, call).model
        return {
            name: held_out_difference(pair, fitted(recipe, pair.train, call).model, best, call)
            for name, recipe in recipes.items()
        }

    @property
    def contender(self) -> tuple[str, Difference]:
        """The simplest model that shows no loss, or failing that the one that comes closest."""
        found = self.differences.items()
        level = (item for item in found if not item[1].is_cost and not item[1].is_unclear)
        return next(level, min(found, key=lambda item: (item[1].is_cost, item[1].cost)))

    @property
    def verdict(self) -> str:
        name, found = self.contender
        if found.is_cost:
            return "Every simpler model is measurably worse than tuned boosting."
        if found.is_unclear:
            return "These rows cannot tell whether a simpler model is as good as tuned boosting."
        how = "measurably better" if found.is_gain else "not measurably worse"
        return f"{_SUBJECTS[name]} is {how} than tuned boosting."

    @property
    def sentences(self) -> list[str]:
        name, found = self.contender
        said = [f"{_SUBJECTS[name]} comes closest."] if found.is_cost or found.is_unclear else []
        said.append(f"On {self.measured_on}, its {found.metric} is {change_text(found)}.")
        if not found.is_cost and found.high > 0:
            said.append(f"They cannot rule out a loss of {amount(found, found.high)}.")
        return said

    @property
    def evidence(self) -> list[Block]:
        found = self.differences
        figure = interval_figure(list(found), {"": list(found.values())}, what="Gap")
        table = TextTable.of(
            ["Against tuned boosting", found[LINES].metric, f"{LEVEL:.0%} interval"],
            ([name, change_text(each), range_text(each)] for name, each in found.items()),
        )
        return [Chart(figure, self.verdict), table, Text(_HOW_TO_READ, "note")]
