"""The decision that a prediction feeds: which side of which cut-off is good news."""

import re

import numpy as np

from upslope.data.columns.kinds import words_of
from upslope.data.roles import Roles
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.pair import Pair
from upslope.experiment.settings import Experiment

_BAD_NEWS = re.compile(
    r"(?<![a-z])(bad|default|delinq|dlq|charge.?off|fraud|churn|attrition|claim|loss|risk|fail|reject|denied"
    r"|death|died|disease|malignant|drop.?out|readmi)"
)
_NEGATIONS = {"0", "no", "n", "false", "good", "none", "low", "paid"}


def guess_high_is_good(roles: Roles) -> bool:
    """False for a target named like a default or a claim, and for a rate on exposure."""
    positive = (roles.positive or "").casefold()
    words = words_of(roles.target)
    negated = positive in _NEGATIONS or any(word in ("no", "non", "not") for word in words)
    named_bad = bool(_BAD_NEWS.search(" ".join(words))) and not negated
    return not (named_bad or _BAD_NEWS.match(positive) or roles.exposure)


def cutoff(pair: Pair) -> float:
    """In real units. Until the user sets it: 50%, an SVM score of 0, or about the median training target."""
    decision = pair.experiment.decision
    if pair.experiment.model == "svm":
        return decision.score_cutoff
    if decision.cutoff is not None:
        return decision.cutoff
    if pair.train.classes is not None:
        return 0.5
    y = pair.train.y.to_numpy()
    # Most policies have no claim, and every prediction would be above a cut-off of zero.
    middle = median if (median := np.median(y)) > y.min() else np.average(y, weights=pair.train.weights)
    low, real, high = pair.real(np.array([y.min(), middle, y.max()]))
    return float(round(real, 2 - int(np.floor(np.log10(min(abs(real) or high - low, high - low) or 1)))))


def with_cutoff(experiment: Experiment, response: Quantity, real: float | None) -> Experiment:
    """None is the default."""
    require_possible(response, real)
    change = {"score_cutoff": real or 0.0} if experiment.model == "svm" else {"cutoff": real}
    return experiment.edit(decision=experiment.decision.edit(**change))


def chosen_tolerance(experiment: Experiment) -> float | None:
    return experiment.decision.score_tolerance if experiment.model == "svm" else experiment.decision.tolerance


def with_tolerance(experiment: Experiment, real: float | None) -> Experiment:
    """None is the default."""
    if real is not None and real < 0:
        raise InputError("The tolerance is the size of a move, so it cannot be negative. Give zero or more.")
    name = "score_tolerance" if experiment.model == "svm" else "tolerance"
    return experiment.edit(decision=experiment.decision.edit(**{name: real}))


def require_possible(response: Quantity, real: float | None) -> None:
    if real is not None and response.kind == "share" and not 0 <= real <= 1:
        raise InputError("A chance lies between 0% and 100%. Give a number in that range.")
    if real is not None and response.logged and real <= 0:
        raise InputError(
            "This model works in logarithms, so it only predicts above zero. Give such a number."
        )
