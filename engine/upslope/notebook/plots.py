"""The chart of one result on one model, for `.plot()`."""

from dataclasses import replace
from functools import singledispatch

import numpy as np
import plotly.graph_objects as go

from upslope.charts.curves import curves_figure
from upslope.charts.results import advice_figure, mean_contributions_figure, titled
from upslope.charts.row import row_figure, waterfall_figure
from upslope.data.describe.output_scale import Scale
from upslope.data.spread import Spread, sample_rows
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.explain.advice import Advice
from upslope.explain.curves import Curves, trace
from upslope.explain.proof import Verdict
from upslope.explain.shapley import Contributions
from upslope.model.signs import FREE, SignLike

_PREDICTION = Quantity("Prediction")


@singledispatch
def plot(result: object) -> go.Figure:
    raise NotImplementedError


@plot.register
def _curves(curves: Curves, sign: SignLike = FREE) -> go.Figure:
    column = curves.column
    spread, label = Spread.of_column(column, curves.values_of(column.name)), _label("Average of the rows")
    return curves_figure(
        curves, None, spread, Quantity.of_column(column), _PREDICTION, sign, labels=(label, label)
    )


@plot.register
def _verdict(verdict: Verdict) -> go.Figure:
    """The worst counterexample's curve or, if there is none, some rows' curves."""
    model, rows, index = verdict.model, verdict.rows, verdict.schema.index(verdict.feature)
    column, sign = verdict.schema.columns[index], replace(verdict.sign, turn=verdict.turn)
    if model is None or rows is None or not (len(rows) or verdict.worst):
        raise InputError("This verdict has no rows to draw. Give verify the model and some rows as X.")
    if not verdict.worst:
        figure = _curves(trace(model, rows[sample_rows(len(rows))], index), sign)
    else:
        inputs, label = verdict.worst[0].from_start[0], _label("The worst case found")
        ends = inputs[:, index]
        spread = Spread.of_column(column, rows[:, index] if len(rows) else ends).reaching(column, ends)
        curves = trace(model, inputs[:1], index)
        figure = row_figure(
            curves, None, spread, Quantity.of_column(column), _PREDICTION, sign, labels=(label, label)
        )
    return titled(figure, f"{verdict.feature} {verdict.sign.mark}: {verdict.status}")


@plot.register
def _advice(advice: Advice) -> go.Figure:
    if not advice.evidence:
        raise InputError("No feature can take a sign, so there is nothing to draw. Give a numeric one.")
    return advice_figure(advice)


@plot.register
def _contributions(found: Contributions, row: int | None = None) -> go.Figure:
    """One row's waterfall or, for several rows, each feature's mean size."""
    if row is None and len(found.values) > 1:
        return mean_contributions_figure(found.features, np.abs(found.values).mean(axis=0), found.link)
    if not -len(found.values) <= (row := row or 0) < len(found.values):
        raise InputError(f"There is no row {row}. Give a position from 0 to {len(found.values) - 1}.")
    cells = zip(found.schema.columns, found.rows[row], strict=True)
    labels = [f"{column.name}: {Quantity.of_column(column).show(value)}" for column, value in cells]
    response = replace(
        _PREDICTION, logged=found.link == "log", kind="share" if found.link == "logit" else "number"
    )
    one, label = replace(found, values=found.values[[row]]), _label(f"Row {row}")
    return waterfall_figure({label: one}, labels, {label: Scale(response, found.link, found.raw_range)}, True)


def _label(name: str) -> ModelLabel:
    return replace(CONSTRAINED, name=name)
