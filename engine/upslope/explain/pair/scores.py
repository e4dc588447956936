"""Both models' held-out scores and wrong-way moves, as lines of plain text."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.metrics import RPS, Metric, metrics_for, ordered_errors
from upslope.explain.pair.comparison import (
    Responses,
    falls_against,
    responses,
    severity_of,
)
from upslope.explain.proof import verify
from upslope.explain.words import percent, severity_figures
from upslope.model.estimator import Model
from upslope.model.signs import Sign, without_bends

_PLAIN = Quantity("score")


class ScoreLine(NamedTuple):
    """One line of the table of scores. The difference is constrained minus reference."""

    name: str
    description: str
    constrained: str
    reference: str
    difference: str = ""
    heading: str = ""  # above the first of a group of lines


def score_lines(pair: Pair, call: Call = directly) -> list[ScoreLine]:
    """The held-out scores, headline first, then the curves that go the wrong way and what fitting took."""
    lines = metric_lines(pair, call)
    if without_bends(pair.signs):
        lines += _wrong_way_lines(pair, call)
    if not pair.twins:
        return lines
    if pair.experiment.kind.boosts and pair.experiment.boosting.cross_validate:
        counts = (f"{model.n_estimators_:,}" for model in pair.models.values())
        lines.append(ScoreLine("Trees", "The number that five-fold cross-validation chose.", *counts))
    times = (_seconds(pair.constrained_seconds), _seconds(pair.reference_seconds))
    return [*lines, ScoreLine("Fit time", "How long training took on this server.", *times)]


def metric_lines(pair: Pair, call: Call = directly) -> list[ScoreLine]:
    return [_score_line(pair, *found) for found in held_out_scores(pair, call)]


def held_out_scores(pair: Pair, call: Call = directly) -> list[tuple[Metric, float, float]]:
    """Each metric, headline first, with the constrained model's score and the reference's."""
    models = pair.models.values()
    first, second = (call(_scores, model, pair.test, call(responses, model, pair.test)) for model in models)
    found = list(zip(metrics_for(pair.constrained), first, second, strict=True))
    if pair.is_ordered:
        first, second = (call(_by_rank, model, pair.test) for model in models)
        found.append((RPS, first, second))
    return found


def _by_rank(model: Model, test: Dataset) -> float:
    return RPS(test.ranks, ordered_errors(model, test), test.weights)


def _scores(model: Model, test: Dataset, predicted: Responses) -> list[float]:
    y = np.asarray(test.y, np.float64)
    return [metric(y, predicted.values, test.weights) for metric in metrics_for(model)]


def _wrong_way_lines(pair: Pair, call: Call) -> list[ScoreLine]:
    """How badly each model breaks the signs, if either does, and the strict count."""
    # A sign that is proved needs no measuring. The reference's proofs are left to Audit, as they can be slow.
    doubted = call(unproved, pair.constrained, signs := without_bends(pair.signs))
    found, shares = [], []
    for model, names in ((pair.constrained, doubted), (pair.reference, list(signs))):
        found.append(severity_of(pair, model, names, call))
        broken = sum(falls_against(pair, model, name, call).judged(0).share for name in names)
        shares.append(percent(broken / len(signs)))
    about = "The rows whose curve breaks a sign at all, averaged over the signs."
    name = "Wrong-way curves" + (", per sign" if len(signs) > 1 else "")
    lines = [ScoreLine(name, about, *shares)]
    if any(each.worst for each in found):
        both = zip(*(severity_figures(each, pair.response, "wrong move") for each in found), strict=True)
        lines[:0] = (ScoreLine(ours.name, ours.about, ours.value, other.value) for ours, other in both)
    return [lines[0]._replace(heading=f"Against any sign, on {found[0].n_rows:,} held-out rows"), *lines[1:]]


def unproved(model: Model, signs: Mapping[str, Sign]) -> list[str]:
    """The features whose signs the model is not proved to keep."""
    return [name for name, sign in signs.items() if verify(model, name, sign).status != "proved"]


def _score_line(pair: Pair, metric: Metric, constrained: float, reference: float) -> ScoreLine:
    target, name, description = pair.dataset.target, metric.name, metric.description
    unit, scale = _PLAIN, 1.0
    if metric.in_target_units and target.logged:
        name, description = f"{name} (log)", f"{description} In logs, 0.1 is a miss of about 10%."
    elif metric.in_target_units:
        unit, scale = target, target.scale
    gap = constrained - reference
    if gap == 0 or math.isnan(gap):
        difference = "none" if gap == 0 and pair.constrained is not pair.reference else ""
    else:
        difference = f"{'+' if gap > 0 else ''}{_figure(unit, gap * scale, like=reference)}"
        difference = "under 0.0001" if difference[1:] == "0.0000" else difference
        if not metric.higher_is_better and reference > 0:
            difference += f" ({gap / reference:+.1%})".replace("-", "−")
    shown = (_figure(unit, score * scale, like=reference) for score in (constrained, reference))
    return ScoreLine(name, description, next(shown), next(shown), difference)


def _figure(unit: Quantity, value: float, like: float) -> str:
    """Beside a small score, always four decimals, so that figures line up."""
    if unit is _PLAIN and 0.01 <= abs(like) < 10 and not math.isnan(value):
        return f"{value:.4f}".replace("-", "−")
    return unit.format(value)


def _seconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
