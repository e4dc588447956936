"""The parts of a lesson. All text is plain."""

from typing import NamedTuple

import plotly.graph_objects as go

from upslope.data.presets import KING_COUNTY
from upslope.data.table import Table
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.pair import Call, Pair
from upslope.experiment.settings import Experiment
from upslope.explain.cost import Difference
from upslope.explain.pricing import held_out_difference
from upslope.explain.words.differences import change_text, interval_text

USUAL = (0.05, 0.95)  # The quantiles of a feature that sentences compare.


class Lesson(NamedTuple):
    """What holds whatever the student clicks, so it states no result."""

    name: str
    title: str
    introduction: str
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
    opens: str = ""  # said only if Explore cannot open what the figure shows


def dollars(amount: float) -> str:
    """To the nearest thousand, which is all that a class takes in."""
    return KING_COUNTY.target.format(round(amount, -3))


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
