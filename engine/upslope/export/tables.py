"""A pair's curves, scores and predictions as tables to take away, in real units."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.units import Quantity
from upslope.data.values import as_numbers
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.curves import Effect
from upslope.explain.metrics import Metric
from upslope.explain.pair.comparison import both_curves, both_dependences, held_out_responses, sampled
from upslope.explain.pair.scores import held_out_scores
from upslope.export.scoring import with_results
from upslope.model.codes import code_text
from upslope.smooth.knots import HOW_TO_READ


def average_curves(pair: Pair, call: Call = directly) -> pd.DataFrame:
    """Both models' PDPs for every feature."""
    found = both_dependences(pair, call)
    parts = []
    for name in pair.dataset.features:
        effects = [each[name] for each in found]
        heights = [
            np.hstack([effect.average, effect.code_averages, effect.missing_average])[None]
            for effect in effects
        ]
        parts.append(_curves(pair, effects, heights))
    return pd.concat(parts, ignore_index=True)


def row_curves(pair: Pair, feature: str, call: Call = directly) -> pd.DataFrame:
    """Both models' ICE curves for the sampled rows, which are numbered from 1 as on the pages."""
    curves = both_curves(pair, feature, call)
    table = _curves(
        pair, curves, [np.column_stack([each.individual, each.coded, each.missing]) for each in curves]
    )
    numbers = sampled(pair.train).X.index.to_numpy() + 1
    table.insert(0, "row", numbers.repeat(len(table) // len(numbers)))
    return table


def knots(pair: Pair, call: Call = directly) -> pd.DataFrame:
    """The constrained model's table of knots. It must be a smooth one without trees."""
    return cast(Any, pair.unpinned.constrained).knots_


def knots_note(pair: Pair) -> str:
    """How to get a prediction from `knots`."""
    output, target = pair.constrained.form_.output, pair.response
    total = "that sum, or 0 if it is negative," if output.raw_range[0] == 0 else "that sum"
    formula = "1 / (1 + EXP(−s))" if output.link == "logit" else "s"
    formula = "EXP(s)" if output.link == "log" or target.logged else formula
    scale = "" if target.scale == 1 or output.link == "logit" else f" × {target.scale:g}"
    return f"{HOW_TO_READ} With {total} as s, the prediction is {formula}{scale}."


def scores(pair: Pair, call: Call = directly) -> pd.DataFrame:
    """Both models' metrics on the held-out rows, with every digit."""
    lines = []
    for metric, *both in held_out_scores(pair, call):
        name, scale = name_and_scale(metric, pair.dataset.target)
        first, second = (scale * score for score in both)
        lines.append((name, first, second, first - second))
    return pd.DataFrame(lines, columns=["metric", *(model.column for model in pair.labels), "difference"])


def name_and_scale(metric: Metric, target: Quantity) -> tuple[str, float]:
    """What the pages call a metric, and the factor that gives it in real units."""
    if metric.in_target_units and target.logged:
        return f"{metric.name} (log)", 1.0
    return metric.name, target.scale if metric.in_target_units else 1.0


def predictions(pair: Pair, call: Call = directly) -> pd.DataFrame:
    """The held-out rows' features as the table holds them, what happened, and both models' predictions.

    With an exposure these are totals, as the table's target is, and the rates follow them.
    """
    test, y = pair.test, pair.test.y.to_numpy()
    actual = test.target.real(y) if test.classes is None else np.array(test.classes)[y.astype(np.intp)]
    rows = test.table.frame.loc[test.X.index]
    results = {"actual": actual if test.ordered is None else test.ordered}
    results |= {model.column: pair.real(found) for model, found in held_out_responses(pair, call).items()}
    if test.roles.exposure:
        rates, exposure = results, as_numbers(rows[test.roles.exposure])
        results = {name: rate * exposure for name, rate in rates.items()}
        results["actual"] = as_numbers(rows[test.roles.target]) * test.target.scale
        results |= {f"{name}_rate": rate for name, rate in rates.items()}
    columns = [*test.features, *test.roles.named("exposure")]
    return with_results(rows[columns], {"row": test.X.index + 1, **results}).sort_index()


def _curves(pair: Pair, effects: Sequence[Effect], heights: Sequence[Floats]) -> pd.DataFrame:
    """From each model's (curves, points + codes + 1) heights. The last, for missing, stays if one occurs."""
    column, sign = effects[0].column, pair.sign(effects[0].column.name)
    quantity = pair.dataset.quantities[column.name]
    has_missing = bool(pair.dataset.X[column.name].isna().any())
    points = np.union1d(*(effect.points for effect in effects))
    shown = pd.Series(quantity.real(points)).astype("str")
    values: list[Any] = [*shown, *map(code_text, column.codes), *([None] if has_missing else [])]
    table: dict[str, Any] = {
        "feature": column.name,
        "sign": sign.words if sign.turns or sign.bend else sign.direction,
    }
    table["value"] = values * len(heights[0])
    for model, effect, own in zip(pair.models, effects, heights, strict=True):
        count = len(effect.points)
        both = np.hstack([effect.at(points, own[:, :count]), own[:, count:]])
        table[model.column] = pair.real(both[:, : len(values)]).ravel()
    return pd.DataFrame(table)
