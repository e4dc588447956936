"""The public `ice`, `verify` and `contributions`. They are those of `explain`, with results that can plot."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.audit import ROW_HEIGHT
from upslope.charts.curves import curves_figure
from upslope.charts.row import row_figure, waterfall_figure
from upslope.data.spread import Spread, sample_rows
from upslope.data.units import Quantity, Scale
from upslope.errors import InputError
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.explain import curves as explaining
from upslope.explain import proof, shapley
from upslope.explain.curves import Curves, trace
from upslope.explain.proof import Verdict
from upslope.explain.shapley import Contributions
from upslope.model.output import Link
from upslope.model.signs import FREE, SignLike

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PREDICTION = Quantity("Prediction")
_MOST_BARS = 20
_SCALES = {
    "identity": "the prediction",
    "log": "the prediction's logarithm",
    "log1p": "the logarithm of 1 + the prediction",
    "logit": "the log-odds",
}


class PlottableCurves(Curves):
    def plot(self, sign: SignLike = FREE) -> go.Figure:
        """Thirty rows' curves and the average of all. Stretches that go against `sign` are red."""
        column = self.column
        spread, label = Spread.of_column(column, self.values_of(column.name)), _label("Average of the rows")
        return curves_figure(
            self, None, spread, Quantity.of_column(column), _PREDICTION, sign, labels=(label, label)
        )


class PlottableVerdict(Verdict):
    def plot(self) -> go.Figure:
        """The worst counterexample's curve or, if there is none, some rows' curves."""
        model, rows, index = self.model, self.rows, self.schema.index(self.feature)
        column, sign = self.schema.columns[index], replace(self.sign, turn=self.turn)
        if model is None or rows is None or not (len(rows) or self.worst):
            raise InputError("This verdict has no rows to draw. Give verify the model and some rows as X.")
        if not self.worst:
            figure = _plottable(trace, PlottableCurves)(model, rows[sample_rows(len(rows))], index).plot(sign)
        else:
            inputs, label = self.worst[0].from_start[0], _label("The worst case found")
            ends = inputs[:, index]
            spread = Spread.of_column(column, rows[:, index] if len(rows) else ends).reaching(column, ends)
            curves = trace(model, inputs[:1], index)
            figure = row_figure(
                curves, None, spread, Quantity.of_column(column), _PREDICTION, sign, labels=(label, label)
            )
        return _titled(figure, f"{self.feature} {self.sign.mark}: {self.status}")


class PlottableContributions(Contributions):
    def plot(self, row: int | None = None) -> go.Figure:
        """One row's waterfall or, for several rows, each feature's mean size."""
        if row is None and len(self.values) > 1:
            return _mean_contributions_figure(self.features, np.abs(self.values).mean(axis=0), self.link)
        if not -len(self.values) <= (row := row or 0) < len(self.values):
            raise InputError(f"There is no row {row}. Give a position from 0 to {len(self.values) - 1}.")
        cells = zip(self.schema.columns, self.rows[row], strict=True)
        labels = [f"{column.name}: {Quantity.of_column(column).show(value)}" for column, value in cells]
        response = replace(
            _PREDICTION,
            logged=self.link == "log" and not self.steps,
            kind="share" if self.link == "logit" else "number",
        )
        one, label = replace(self, values=self.values[[row]]), _label(f"Row {row}")
        return waterfall_figure(
            {label: one}, labels, {label: Scale(response, self.link, self.raw_range, self.steps)}, True
        )


def _plottable(function: Callable[Arguments, Any], kind: type[Result]) -> Callable[Arguments, Result]:
    """The function, with its result made into a subclass that has `plot`."""

    @wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def wrapped(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        found = function(*arguments, **options)
        return kind(**{field.name: getattr(found, field.name) for field in fields(found)})

    return wrapped


ice = _plottable(explaining.ice, PlottableCurves)
verify = _plottable(proof.verify, PlottableVerdict)
contributions = _plottable(shapley.contributions, PlottableContributions)


def _label(name: str) -> ModelLabel:
    return replace(CONSTRAINED, name=name)


def _titled(figure: go.Figure, title: str) -> go.Figure:
    text = {"text": style.plain(title), "x": 0.01, "y": 0.98, "yanchor": "top", "font": {"size": 15}}
    return figure.update_layout(title=text, margin={"t": 64})


def _mean_contributions_figure(features: Sequence[str], sizes: Floats, link: Link) -> go.Figure:
    shown = np.argsort(-sizes, kind="stable")[:_MOST_BARS]
    return style.figure(
        [style.model_bars(CONSTRAINED, sizes[shown], hoverinfo="x")],
        100 + ROW_HEIGHT * len(shown),
        xaxis=style.axis(f"Mean size of its contribution to {_SCALES[link]}"),
        yaxis=style.rows_axis([style.plain(features[index]) for index in shown]),
    )
