"""What do the rules cost? For a user's own model: would one that keeps them do as well?"""

from functools import cached_property

import numpy as np

from upslope.charts.audit import cost_figure, gap_figure
from upslope.experiment.cautions import Caution
from upslope.experiment.labels import ModelLabel
from upslope.experiment.settings import Experiment
from upslope.explain import pricing
from upslope.explain.cost import LEVEL, Difference
from upslope.explain.metrics import RMSE
from upslope.explain.pair.comparison import responses
from upslope.explain.pair.scores import metric_lines
from upslope.explain.words import amount, brief_text, change_text, interval_text
from upslope.findings.finding import Block, Chart, Finding, Text

NOT_A_COST = (
    "This is the gap between two different models, not what the signs cost: they also differ in their "
    "settings, and perhaps in their training rows."
)
_NO_SIGNS = "No feature has a sign, so the constrained model is under no rule yet."
HOW_TO_READ = (
    f"The dot is the constrained model's difference on the held-out rows, and the bar is its {LEVEL:.0%} "
    "interval from resampling those rows for both models alike (a paired bootstrap). A bar that lies wholly "
    "to the right of the line"
)
_BOOSTED_JUDGE = (
    "The verdict comes from two boosted models that are tuned alike and differ in nothing but the signs. So "
    "it measures the rules, not the method."
)


class Cost(Finding):
    name = "cost"
    question = "What do the rules cost in accuracy?"
    title = "What the rules cost"
    tab = "cost", "What does it cost?"
    working = "Tuning and training models to compare"
    takes_pin = False

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return experiment.reference is None

    @cached_property
    def cost(self) -> pricing.Cost | None:
        """None if there is no rule to price."""
        has_rules = self.pair.signs or self.pair.experiment.active_order
        return pricing.total_cost(self.pair, self.call) if has_rules else None

    @property
    def verdict(self) -> str:
        return f"{self.cost.headline}." if self.cost else ""

    @property
    def sentences(self) -> list[str]:
        return pricing.cost_text(self.pair, self.cost) if self.cost else []

    @property
    def in_brief(self) -> list[str]:
        if (cost := self.cost) is None:
            return []
        if cost.kept_anyway:
            return ["The best model that we could train without the rules is proved to keep them anyway."]
        if cost.boosted is None:
            return [f"With the rules, {_measure(cost.own)} is {brief_text(cost.own)}."]
        best = "for the best model that we could train"
        return [
            f"With the rules, {best}, {_measure(cost.own)} is {brief_text(cost.boosted)}.",
            f"For the model in this report, it is {brief_text(cost.own)}.",
        ]

    @property
    def evidence(self) -> list[Block]:
        if self.cost is None:
            return []
        note = f"{HOW_TO_READ} is a measurable loss."
        if not self.pair.experiment.kind.is_optimal:
            note += f" {_BOOSTED_JUDGE}"
        return [Chart(cost_figure(self.cost), self.verdict), Text(note, "note")]


class Gap(Finding):
    """A user's model and its challenger differ in more than the signs, so their gap is no cost."""

    name = "gap"
    question = "Would a model that keeps the rules do as well?"
    title = "The gap between the two models"
    tab = "cost", "Would a monotone model do as well?"
    working = "Measuring the gap"
    needs_model = False

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return bool(experiment.reference or experiment.predictions)

    @cached_property
    def difference(self) -> Difference:
        return pricing.held_out_difference(self.pair, self.pair.constrained, self.pair.reference, self.call)

    @property
    def meaning(self) -> str:
        return NOT_A_COST if self.pair.signs else _NO_SIGNS

    @property
    def verdict(self) -> str:
        found, other = self.difference, self.pair.reference_label
        if not np.isfinite(found.cost):
            return f"{found.metric} cannot score {other.phrase}."
        if found.is_cost:
            is_fair = self.pair.experiment.holdout.is_named or not self.pair.is_review
            claim = "is more accurate" if is_fair else "scores better, perhaps unfairly,"
            return f"{other.subject} {claim} than the constrained model."
        if found.is_gain:
            return f"The constrained model is more accurate than {other.phrase}."
        if found.is_unclear:
            return "The gap between the two models is unclear, and could be large."
        return "No measurable gap between the two models."

    @property
    def sentences(self) -> list[str]:
        found, score = self.difference, metric_lines(self.pair, self.call)[0]
        meaning = self.meaning
        if not np.isfinite(found.cost):
            return [
                "Some of its predictions lie outside what this loss allows. Choose another loss.",
                meaning,
            ]
        scores = (
            f"On {self.measured_on}, {score.name} is {score.constrained} for the constrained model and "
            f"{score.reference} for {self.pair.reference_label.phrase}: {change_text(found)} "
            f"({interval_text(found)})."
        )
        if found.is_cost or found.is_gain or not found.high:
            return [scores, meaning]
        doubt = f"These rows cannot rule out a gap of {amount(found, found.high)} in its favour."
        return [scores, doubt, meaning]

    @property
    def in_brief(self) -> list[str]:
        return [f"For the constrained model, {_measure(self.difference)} is {brief_text(self.difference)}."]

    @property
    def cautions(self) -> list[Caution]:
        pair, found = self.pair, []
        if not pair.is_review:
            return []
        if overlap := overlap_caution(pair.experiment):
            found.append(Caution("overlap", (), overlap))
        y, weights = pair.test.y.to_numpy(np.float64), pair.test.weights
        guesses = self.call(responses, pair.reference, pair.test).values, np.average(y, weights=weights)
        own, average = (np.average((y - guess) ** 2, weights=weights) for guess in guesses)
        if not own <= 1.5 * average:
            misfit = (
                f"{pair.reference_label.subject} misses by much more than a guess of the average would. "
                f"Check that it predicts {pair.response.label} in the table's units, and takes these columns "
                "as the table holds them."
            )
            found.append(Caution("fit", (pair.experiment.roles.target,), misfit))
        return found

    @property
    def evidence(self) -> list[Block]:
        note = f"{HOW_TO_READ} favours the model under review."
        return [Chart(gap_figure(self.difference), self.verdict), Text(note, "note")]


def overlap_caution(experiment: Experiment) -> str:
    """Empty if there is no model under review, or if its test rows are named."""
    label = experiment.reference.label if experiment.reference else experiment.predictions
    if label is None or experiment.holdout.is_named:
        return ""
    return (
        f"{ModelLabel.own(label).subject} may have been trained on the held-out rows, "
        "which would flatter its scores. Name test rows that it never saw, by a column or a second file."
    )


def _measure(difference: Difference) -> str:
    """A metric, for a reader who knows none by name."""
    if not difference.relative:
        return "the chance of rating a yes above a no"
    return "the typical miss" if difference.metric == RMSE.name else "the error"
