"""How good a pair's models are, for a reader who knows no metric by name."""

import math

import numpy as np

from upslope.arrays import Floats
from upslope.data.spread import as_typed, power_of_ten
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.quality import calibration
from upslope.explain.stability.measures import Measures
from upslope.explain.words.phrases import named, percent


def accuracy_in_words(pair: Pair, call: Call = directly) -> list[str]:
    """A sentence on the pair's subject and, if there are two models, one on the other."""
    measures = Measures.of(pair)
    # Where most outcomes are zero, a typical miss says nothing.
    tell = _by_rank if measures.is_yes_no or measures.kind == "count" else _by_miss
    found, (_, other) = held_out_responses(pair, call), pair.subject_first
    (sentence, _), (_, figures) = (tell(pair, measures, found[model]) for model in pair.subject_first)
    if pair.reference is pair.constrained or not figures:
        return [sentence]
    return [sentence, f"For {other.phrase}, those figures are {figures}."]


def _by_miss(pair: Pair, measures: Measures, response: Floats) -> tuple[str, str]:
    target, actual = pair.dataset.target, pair.real(np.asarray(pair.test.y, np.float64))
    misses = np.abs(pair.real(response) - actual) / (actual if measures.is_amount else 1)
    bounds = np.quantile(misses, [0.5, 0.9], weights=pair.test.weights, method="inverted_cdf")
    half, most = (
        f"{_rounded_up(100 * bound):g}%" if measures.is_amount else target.format(_rounded_up(bound))
        for bound in bounds
    )
    verb = "valued" if target.prefix and measures.is_amount else "predicted"
    return (
        f"Half of the {pair.experiment.rows_called} are {verb} within {half} of their actual "
        f"{named(target)}, and nine in ten within {most}.",
        f"{half} and {most}",
    )


def _by_rank(pair: Pair, measures: Measures, response: Floats) -> tuple[str, str]:
    dataset, rows = pair.dataset, pair.experiment.rows_called
    _, observed, shares = calibration(
        np.asarray(pair.test.y, np.float64), response, pair.test.weights, groups=5
    )
    if len(shares) < 2:
        return f"The model rates nearly all the {rows} alike.", ""
    high, low = (percent(each) if dataset.classes else measures.mean(each) for each in observed[[-1, 0]])
    top, bottom = (f"{'fifth' if abs(share - 0.2) < 0.025 else percent(share)}" for share in shares[[-1, 0]])
    if dataset.classes:
        outcome = (
            f"{named(dataset.quantity(dataset.roles.target))} turned out to be “{dataset.classes[1]}” for"
        )
    else:
        outcome = f"{named(dataset.target)} turned out to average"
    return (
        f"In the {top} of {rows} that the model rates highest, {outcome} {high}. "
        f"In the lowest {bottom}, {low}.",
        f"{high} and {low}",
    )


def _rounded_up(bound: float) -> float:
    """To two digits, so that "within" stays true."""
    step = power_of_ten(bound) / 10 if bound else 1.0
    return as_typed(math.ceil(as_typed(bound / step)) * step)
