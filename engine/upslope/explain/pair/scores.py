"""Both models' held-out scores and wrong-way moves, as lines of plain text."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.spread import CURVE_ROWS
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.curves import wrong_way_share
from upslope.explain.metrics import Metric, metrics_for
from upslope.explain.pair.comparison import Responses, responses, severity_of, signed_dependences
from upslope.explain.violations.falls import Severity
from upslope.explain.words.phrases import percent, size_text
from upslope.model.estimator import Model

_PLAIN = Quantity("score")


class ScoreLine(NamedTuple):
    """One line of the table of scores. The difference is constrained minus reference."""

    name: str
    description: str
    constrained: str
    reference: str
    difference: str = ""
    heading: str = ""  # above a line from which other rows are meant than the held-out ones


def score_lines(pair: Pair, call: Call = directly) -> list[ScoreLine]:
    """The held-out scores, headline first, then the curves that go the wrong way and what fitting took."""
    lines = metric_lines(pair, call)
    if pair.signs:
        lines += _wrong_way_lines(pair, call)
    if not pair.twins:
        return lines
    if pair.experiment.model == "boosting" and pair.experiment.boosting.cross_validate:
        counts = (f"{model.n_estimators_:,}" for model in pair.models.values())
        lines.append(ScoreLine("Trees", "The number that five-fold cross-validation chose.", *counts))
    times = (_seconds(pair.constrained_seconds), _seconds(pair.reference_seconds))
    return [*lines, ScoreLine("Fit time", "How long training took on this server.", *times)]


def metric_lines(pair: Pair, call: Call = directly) -> list[ScoreLine]:
    scores = (
        call(_scores, model, pair.test, call(responses, model, pair.test)) for model in pair.models.values()
    )
    return [_score_line(pair, *found) for found in zip(metrics_for(pair.constrained), *scores, strict=True)]


def _scores(model: Model, test: Dataset, predicted: Responses) -> list[float]:
    y = np.asarray(test.y, np.float64)
    return [metric(y, predicted.values, test.weights) for metric in metrics_for(model)]


def _wrong_way_lines(pair: Pair, call: Call) -> list[ScoreLine]:
    """How badly each model breaks the signs on the sampled rows, if any does, and the strict count."""
    both, signs, found = signed_dependences(pair, call), pair.signs, []
    for model, curves in zip(pair.models.values(), both, strict=True):
        broken = [name for name, sign in signs.items() if curves[name].wrong_way_share(sign)]
        found.append(severity_of(pair, model, broken, pair.train, CURVE_ROWS, call))

    def line(name: str, about: str, shown: Callable[[Severity], str]) -> ScoreLine:
        return ScoreLine(name, about, shown(found[0]), shown(found[1]))

    def size(amount: float) -> str:
        return size_text(pair.response, amount) if amount else "none"

    rows, tolerance = f"the {found[0].n_rows:,} sampled rows", size_text(pair.response, found[0].tolerance)
    sizes = [
        line(
            "Typical wrong move",
            f"Each of {rows} has a largest move against any sign. This is the median of those that occur.",
            lambda each: size(each.typical),
        ),
        line(
            "Worst wrong move", f"The largest move against any sign in {rows}.", lambda each: size(each.worst)
        ),
        line(
            f"Wrong moves over {tolerance}",
            f"Of {rows}, those with a move against a sign that exceeds the tolerance, which Audit sets.",
            lambda each: percent(each.share),
        ),
        line(
            "Decisions flipped",
            f"Of {rows}, those that a change of one signed feature takes across the cut-off of "
            f"{pair.response.format(found[0].cutoff)} the wrong way.",
            lambda each: f"{each.flips:,} of {each.n_rows:,}" if each.flips else "none",
        ),
    ]
    strict = ScoreLine(
        "Wrong-way curves",
        "Of the sampled rows' curves for all signed features, those that break their sign at all.",
        *(percent(wrong_way_share(curves, signs) or 0.0) for curves in both),
    )
    first, *rest = [*sizes, strict] if any(each.worst for each in found) else [strict]
    return [first._replace(heading=f"Against any sign, on {found[0].n_rows:,} sampled rows"), *rest]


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
