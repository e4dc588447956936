"""A user's model beside its challenger: the gap between them, and what could make that gap mislead.

The two differ in more than the signs, so the gap is never called their cost.
"""

from dataclasses import dataclass

import numpy as np

from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.settings import Experiment
from upslope.explain.cost import LEVEL, Difference
from upslope.explain.pair.comparison import responses
from upslope.explain.pair.scores import metric_lines
from upslope.explain.pricing import held_out_difference
from upslope.explain.words.phrases import amount, brief_text, change_text, counted, interval_text

TITLE = "The gap between the two models"
HOW_TO_READ = (
    f"The dot is the constrained model's difference on the held-out rows, and the bar is its {LEVEL:.0%} "
    "interval from resampling those rows for both models alike (a paired bootstrap). A bar that lies wholly "
    "to the right of the line favours the model under review."
)
NOT_A_COST = (
    "This is the gap between two different models, not what the signs cost: they also differ in their "
    "settings, and perhaps in their training rows."
)
NO_SIGNS = "No feature has a sign, so the constrained model is under no rule yet."
_UNCLEAR = "The gap between the two models is unclear, and could be large"


@dataclass(frozen=True)
class Gap:
    difference: Difference
    headline: str
    sentences: list[str]

    @property
    def in_brief(self) -> str:
        """For a reader who knows no metric by name."""
        found = self.difference
        measure = "typical miss" if found.relative else "mark for ranking, out of 1,"
        return f"The constrained model's {measure} is {brief_text(found)}."


def gap(pair: Pair, call: Call = directly) -> Gap:
    found, other = held_out_difference(pair, pair.constrained, pair.reference, call), pair.reference_label
    score, rows = metric_lines(pair, call)[0], counted(len(pair.test), "held-out row")
    sentences = [
        f"On {rows}, {score.name} is {score.constrained} for the constrained model and "
        f"{score.reference} for {other.phrase}: {change_text(found)} ({interval_text(found)})."
    ]
    if not np.isfinite(found.cost):
        headline = f"{score.name} cannot score {other.phrase}"
        sentences = ["Some of its predictions lie outside what this loss allows. Choose another loss."]
    elif found.is_cost:
        claim = "is more accurate" if pair.experiment.holdout.is_named else "scores better, perhaps unfairly,"
        headline = f"{other.subject} {claim} than the constrained model"
    elif found.is_gain:
        headline = f"The constrained model is more accurate than {other.phrase}"
    else:
        headline = _UNCLEAR if found.is_unclear else "No measurable gap between the two models"
        if found.high:
            sentences.append(
                f"These rows cannot rule out a gap of {amount(found, found.high)} in its favour."
            )
    return Gap(found, headline, [*sentences, NOT_A_COST if pair.signs else NO_SIGNS])


def overlap_caution(experiment: Experiment) -> str:
    if experiment.reference is None or experiment.holdout.is_named:
        return ""
    return (
        f"{ModelLabel.own(experiment.reference.label).subject} may have been trained on the held-out rows, "
        "which would flatter its scores. Name test rows that it never saw, by a column or a second file."
    )


def cautions(pair: Pair, call: Call = directly) -> list[str]:
    """What would make the scores of a user's model misleading if it went unsaid."""
    if pair.twins:
        return []
    found, subject = list(filter(None, [overlap_caution(pair.experiment)])), pair.reference_label.subject
    y, predicted = pair.test.y.to_numpy(np.float64), call(responses, pair.reference, pair.test).values
    guesses = predicted, np.average(y, weights=pair.test.weights)
    own, average = (np.average((y - guess) ** 2, weights=pair.test.weights) for guess in guesses)
    if not own <= 1.5 * average:
        found.append(
            f"{subject} misses by much more than a guess of the average would. Check that it predicts "
            f"{pair.response.label} in the table's units, and takes these columns as the table holds them."
        )
    return found


def model_notes(pair: Pair) -> tuple[str, ...]:
    """What had to be guessed in matching the model to the table. The sentences can quote cells."""
    return () if pair.twins else tuple(getattr(pair.reference, "notes", ()))
