"""The parts of a lesson, whose text is all plain, and the charts that lessons draw for a projector."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.curves import Look, curves_figure
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import Panel, Path, Trace, frame, padded, whole
from upslope.data.presets import KING_COUNTY
from upslope.data.spread import Spread
from upslope.data.table import Table
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair
from upslope.experiment.settings import Experiment
from upslope.explain.cost import Difference
from upslope.explain.curves import Curves, mean_curve
from upslope.explain.pair.comparison import both_curves, spread_of
from upslope.explain.pricing import held_out_difference
from upslope.explain.words import change_text, interval_text

USUAL = (0.05, 0.95)  # The quantiles of a feature that sentences compare.
TYPE_SIZE, THINNEST_LINE = 17, 1.5
_FIRST_HOUSE = "#9560e0"  # It is neither model's colour.


class Guess(NamedTuple):
    """A question that comes before the takeaway. Its `answer` is one of the `options`."""

    question: str
    options: tuple[str, ...]
    answer: str
    shown_by: Mapping[str, str]  # the choices, by their names in links, whose scene bears the answer out


class Lesson(NamedTuple):
    """A lesson's fixed text. It is shown whatever the student clicks, so it states no figure."""

    name: str
    title: str
    introduction: str
    guess: Guess
    takeaway: str


class Fact(NamedTuple):
    """A figure to show large, in the colour of the `model` that it is about."""

    value: str
    label: str
    model: ModelLabel


class Aside(NamedTuple):
    """A second chart, under the sentence that introduces it."""

    sentence: str
    figure: go.Figure


class Scene(NamedTuple):
    """A lesson after the student's clicks. Explore opens the `experiment` on the `table` at the `feature`."""

    experiment: Experiment
    table: Table
    feature: str
    figure: go.Figure
    caption: str
    facts: list[Fact]
    finding: str
    aside: Aside | None = None
    opens: str = ""  # A note for when Explore cannot open exactly what the figure shows.
    row: int | None = None  # The one that the figure highlights, which Explore opens too.
    beside: go.Figure | None = None  # A small second chart, which goes under the first on a phone.


def dollars(amount: float) -> str:
    """To the nearest thousand, which is all that a class takes in."""
    return KING_COUNTY.target.format(round(amount, -3))


def forest_on_houses(call: Call) -> tuple[Experiment, Table]:
    """King County under a random forest, as in the published example that these lessons follow."""
    opening, table = call(open_named, KING_COUNTY.name)
    return opening.edit(model="forest"), table


def only(experiment: Experiment, *features: str) -> Experiment:
    return experiment.edit(left_out=[name for name in experiment.roles.features if name not in features])


def difference(pair: Pair, call: Call) -> Difference:
    return held_out_difference(pair, pair.constrained, pair.reference, call)


def cost_fact(cost: Difference) -> Fact:
    return Fact(change_text(cost).capitalize(), f"held-out {cost.metric} with the sign", CONSTRAINED)


def cost_sentence(cost: Difference) -> str:
    """For models that differ in nothing but the sign, which a pair of forests do not."""
    if cost.low == cost.high == 0:
        return "The sign changes no held-out prediction, so it costs nothing."
    verdict = "a measurable cost" if cost.is_cost else "a measurable gain" if cost.is_gain else ""
    return f"The sign has {verdict or 'no measurable cost'} ({interval_text(cost)})."


def enlarged(figure: go.Figure) -> go.Figure:
    for trace in figure.select_traces({"type": "scatter"}):
        if trace.line.width:
            trace.line.width = max(trace.line.width, THINNEST_LINE)
    return style.with_type_size(figure, TYPE_SIZE)


def pointed(figure: go.Figure, x: float, y: float, headline: str, detail: str, colour: str) -> go.Figure:
    """Add words in the top left corner, which a rising curve leaves free, with an arrow to a point."""
    tail = {"ax": figure.layout.xaxis.range[0], "axref": "x", "xanchor": "left"}
    tail |= {"ay": figure.layout.yaxis.range[1], "ayref": "y", "yanchor": "top"}
    arrow = {"x": x, "y": y, "standoff": 8, "arrowcolor": colour, "arrowhead": 2, "arrowwidth": 2.5}
    text = f"<b>{style.plain(headline)}</b><br>{style.plain(detail)}"
    box = {"text": text, "bgcolor": colour, "borderpad": 7, "font": {"color": "#fff"}}
    return figure.add_annotation(tail | arrow | box)


def pair_figure(pair: Pair, feature: str, look: Look, call: Call) -> go.Figure:
    """Explore's main chart. Only the legend names the models, as large headings would collide on a phone."""
    spread, quantity = call(spread_of, pair.train, feature), pair.dataset.quantities[feature]
    curves = both_curves(pair, feature, call)
    figure = curves_figure(*curves, spread, quantity, pair.response, pair.signs[feature], look)
    figure.layout.annotations = [note for note in figure.layout.annotations if "<b>" not in note.text]
    return figure


def without_constrained(figure: go.Figure) -> go.Figure:
    figure.data = [trace for trace in figure.data if trace.legendgroup != CONSTRAINED.role]
    figure.layout.annotations = [
        note for note in figure.layout.annotations if note.bgcolor != style.CONSTRAINED
    ]
    return figure


def houses_figure(
    curves: Curves, count: int, spread: Spread, feature: Quantity, target: Quantity
) -> go.Figure:
    """The first `count` rows' curves, each with a dot at its own value, and the average of several.

    The first house stays marked, so that it can be followed into the crowd.
    """
    panel = Panel(FeatureAxis(feature, spread), has_slots=False)
    x, own = panel.axis.vertices(curves), curves.values_of(feature.name)[:count]
    heights = curves.at(x, curves.individual)
    dots = Path(own, target.real(curves.at(own, curves.individual[:count]).diagonal()))
    shown, boldness = target.real(heights[:count]), count**-0.27
    marker = {
        "color": [_FIRST_HOUSE, *[style.faded(style.NEUTRAL, boldness**0.3)] * (count - 1)],
        "size": [18, *[1 + 17 * boldness] * (count - 1)],
    }
    faint = {"color": style.faded(style.NEUTRAL, boldness), "width": 4 * boldness}
    traces = [
        *panel.histogram(),
        panel.scatter(whole(x, shown[1:]), line=faint, name="Other houses", showlegend=count > 1),
        panel.scatter(dots, mode="markers", marker=marker, hoverinfo="x+y", name="At its real size"),
        panel.scatter(
            Path(x, shown[0]),
            line={"color": _FIRST_HOUSE, "width": 4},
            name="This house (ICE)",
            showlegend=True,
        ),
    ]
    if count > 1:
        average = Path(x, target.real(mean_curve(heights[:count], None)))
        options: Trace = {"name": "Their average (PDP)", "showlegend": True, "hoverinfo": "x+y"}
        traces.append(panel.scatter(average, line={"color": style.REFERENCE, "width": 6}, **options))
    top = np.quantile(shown.max(axis=1), 1 if count < 10 else 0.95)
    y_axis = style.axis(target, range=padded(np.array([shown.min(), top])))
    figure, size = style.figure(traces, **frame([panel], y_axis)), f"really has {feature.show(own[0])}"
    return pointed(figure, dots.x[0], dots.y[0], "This house", size, _FIRST_HOUSE)


def over_truth(figure: go.Figure, points: Path, truth: Path) -> go.Figure:
    """Put the training rows and the curve that they were drawn from under a `pair_figure`."""
    quiet: Trace = {"type": "scatter", "hoverinfo": "skip", "zorder": -1}
    opacity = min(0.7, 5 / len(points.x) ** 0.5)
    dots = {"mode": "markers", "marker": {"color": style.faded(style.NEUTRAL, opacity), "size": 7}}
    dashes = {"mode": "lines", "line": {"color": style.NEUTRAL, "width": 3.5, "dash": "dash"}}
    figure.add_trace(quiet | dots | points._asdict() | {"name": "Rows", "showlegend": False})
    figure.add_trace(quiet | dashes | truth._asdict() | {"name": "The truth"})
    shown = np.append(np.quantile(points.y, [0.02, 0.98]), [*figure.layout.yaxis.range, *truth.y])
    return figure.update_layout(yaxis={"range": padded(shown, 0.02)})


def misses_figure(sizes: Sequence[int], misses: Mapping[ModelLabel, Floats], chosen: int) -> go.Figure:
    """Each model's distance from the truth by the size of the sample, with the `chosen` size marked."""
    traces: list[dict[str, Any]] = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            **style.legend(model),
            "x": list(sizes),
            "y": found,
            "line": style.marks(model, 3)["line"],
            "marker": {"size": [16 if size == chosen else 8 for size in sizes], "opacity": 1},
            "hovertemplate": "%{y:.2f}",
        }
        for model, found in sorted(misses.items(), key=lambda each: each[0].is_constrained)
    ]
    across = style.axis("Rows in the sample", type="log", tickvals=list(sizes), tickformat=",")
    down = style.axis("Miss of the truth (RMSE)", rangemode="tozero")
    return style.figure(traces, 340, xaxis=across, yaxis=down, hovermode="x unified")
