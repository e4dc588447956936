"""How a pair's two models compare: their curves on the same sampled rows, the scorecard, and both in words.

Each step runs as `call(function, *arguments)` for one model, as in `fit_pair`, so that a cache can keep the
reference's results through a change of signs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.describe.sampling import CURVE_ROWS, sample_rows
from upslope.data.describe.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.ale import ale
from upslope.explain.curves import Curves, Dependence, Effect, dependences, ice, wrong_way_share
from upslope.explain.metrics import Metric, metrics_for
from upslope.explain.pair.how_badly import severity_of
from upslope.explain.violations.fall_words import size_text
from upslope.explain.violations.falls import Severity, falls_along
from upslope.explain.words.phrases import named, percent
from upslope.explain.words.signs import demand_text
from upslope.model.estimator import Model
from upslope.model.schema import Column

_PLAIN = Quantity("score")


class ScoreLine(NamedTuple):
    """One line of the scorecard, in plain text. The difference is constrained minus reference."""

    name: str
    description: str
    constrained: str
    reference: str
    difference: str = ""


@dataclass(frozen=True, eq=False)
class Responses:
    """A model's responses to some rows. Unlike an array, it can be the argument of a cached step."""

    values: Floats


def responses(model: Model, rows: Dataset) -> Responses:
    return Responses(model.response(model.encode(rows.X)))


def both_curves(pair: Pair, feature: str, call: Call = directly) -> tuple[Curves, Curves]:
    """Like the next two, the constrained model's and then the reference's."""
    first, second = (call(_curves, model, pair.train, feature) for model in pair.models.values())
    return first, second


def both_effects(pair: Pair, feature: str, call: Call = directly) -> tuple[Effect, Effect]:
    first, second = (call(_effect, model, pair.train, feature) for model in pair.models.values())
    return first, second


def both_dependences(
    pair: Pair, call: Call = directly
) -> tuple[dict[str, Dependence], dict[str, Dependence]]:
    first, second = (call(_dependences, model, pair.train) for model in pair.models.values())
    return first, second


def held_out_responses(pair: Pair, call: Call = directly) -> dict[ModelLabel, Floats]:
    return {name: call(responses, model, pair.test).values for name, model in pair.models.items()}


def signed_dependences(pair: Pair, call: Call = directly) -> list[dict[str, Dependence]]:
    """Enough of each model's curves to say which rows break each sign."""
    shaped = {name: both_curves(pair, name, call) for name, sign in pair.signs.items() if not sign.is_plain}
    return [
        found | {name: both[place] for name, both in shaped.items()}
        for place, found in enumerate(both_dependences(pair, call))
    ]


def spread_of(train: Dataset, feature: str) -> Spread:
    column = Column.infer(feature, train.X[feature])
    column = replace(column, codes=train.codes.get(feature, ()))
    return Spread.of_column(column, column.encode(train.X[feature]))


def scorecard(pair: Pair, call: Call = directly) -> list[ScoreLine]:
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


def rule(pair: Pair, feature: str) -> str:
    """A feature's sign as a sentence without its full stop, or what its chart shows if it has none."""
    name, sign = named(pair.dataset.quantities[feature]), pair.sign(feature)
    response = f"the {'' if pair.dataset.classes else 'predicted '}{named(pair.response)}"
    if not sign:
        return f"How {response} follows {name}"
    return demand_text(pair.dataset.quantities[feature], sign, response)


def finding(pair: Pair, feature: str, constrained: Curves, reference: Curves) -> str:
    """What there is to see in a feature's curves."""
    sign, rows = pair.sign(feature), len(reference.individual)
    if feature not in pair.experiment.roles.signable:
        return "These categories have no order, so they cannot take a sign until you order them on Data."
    if not sign:
        both_ways = _count(int(np.sum(constrained.falls & constrained.rises)), rows)
        return (
            f"This feature is free. Its curve goes both up and down for {both_ways} of the {rows:,} sampled "
            "rows. Click ↑ or ↓ beside it to impose a direction."
        )
    broken, kept = (round(curves.wrong_way_share(sign) * rows) for curves in (reference, constrained))
    by = ""
    if broken:
        typical = falls_along(pair.reference, reference, sign, pair.response).judged(0).typical
        by = f", typically by {size_text(pair.response, typical)}"
    return (
        f"{pair.reference_label.subject} breaks this rule for {_count(broken, rows)} of the {rows:,} "
        f"sampled rows{by}. The constrained model breaks it for {_count(kept, rows)}."
    )


def _count(some: int, rows: int) -> str:
    return {0: "none", rows: "all"}.get(some, f"{some:,}")


def sampled(train: Dataset) -> Dataset:
    return train.take(sample_rows(len(train), weights=train.weights))


def _curves(model: Model, train: Dataset, feature: str) -> Curves:
    sample = sampled(train)
    return ice(model, sample.X, feature, sample.weights)


def _dependences(model: Model, train: Dataset) -> dict[str, Dependence]:
    sample = sampled(train)
    return dependences(model, sample.X, sample.weights)


def _effect(model: Model, train: Dataset, feature: str) -> Effect:
    return ale(model, train.X, feature, train.weights)


def _scores(model: Model, test: Dataset, predicted: Responses) -> list[float]:
    y = np.asarray(test.y, np.float64)
    return [metric(y, predicted.values, test.weights) for metric in metrics_for(model)]


def _wrong_way_lines(pair: Pair, call: Call) -> list[ScoreLine]:
    """How badly each model breaks the signs on the sampled rows, and then the strict count."""
    both, signs, found = signed_dependences(pair, call), pair.signs, []
    for model, curves in zip(pair.models.values(), both, strict=True):
        broken = [name for name, sign in signs.items() if curves[name].wrong_way_share(sign)]
        found.append(severity_of(pair, model, broken, pair.train, CURVE_ROWS, call))

    def line(name: str, about: str, shown: Callable[[Severity], str]) -> ScoreLine:
        return ScoreLine(name, about, shown(found[0]), shown(found[1]))

    def size(amount: float) -> str:
        return size_text(pair.response, amount) if amount else "none"

    rows, tolerance = f"the {found[0].n_rows:,} sampled rows", size_text(pair.response, found[0].tolerance)
    return [
        line(
            "Typical wrong move",
            f"Each of {rows} has a largest move against any sign. This is the median of those that occur.",
            lambda each: size(each.typical),
        ),
        line(
            "Worst wrong move", f"The largest move against any sign in {rows}.", lambda each: size(each.worst)
        ),
        line(
            f"Rows over {tolerance}",
            f"Of {rows}, those with a move against a sign that exceeds the tolerance, which Audit sets.",
            lambda each: percent(each.share),
        ),
        line(
            "Decisions flipped",
            f"Of {rows}, those that a change of one signed feature takes across the cut-off of "
            f"{pair.response.format(found[0].cutoff)} the wrong way.",
            lambda each: f"{each.flips:,} of {each.n_rows:,}" if each.flips else "none",
        ),
        ScoreLine(
            "Wrong-way curves, all signs" if len(signs) > 1 else "Wrong-way curves",
            "Of the sampled rows' curves for all signed features, those that break their sign at all.",
            *(percent(wrong_way_share(curves, signs) or 0.0) for curves in both),
        ),
    ]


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
