"""A pair's constrained model as a table of bands and points, if it has no interactions."""

import math

import pandas as pd

from upslope.data.units import Scale
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.settings import Experiment
from upslope.explain.effects.bands import Card, card_frame, card_of, in_words
from upslope.explain.words import TextTable

_DIGITS = 7  # of the largest points
_SUMS = {"identity": "the prediction", "log": "the prediction's natural logarithm", "logit": "the log-odds"}


def is_scorecard(experiment: Experiment) -> bool:
    return experiment.kind.boosts and not experiment.boosting.interactions


def how_to_read(pair: Pair, card: Card) -> str:
    scale, unit = Scale.of(pair.constrained, pair.response), pair.response.scale
    least = card.base + sum(min(band.points for band in bands) for bands in card.bands.values())
    units = f", in units of {pair.response.format(unit)}" if unit != 1 else ""
    floor = ", or counts as zero if it is lower" if least < pair.constrained.raw_range[0] else ""
    return (
        f"Start from {_points(card.base, _decimals(card)).removeprefix('+')} points, a typical row's "
        f"{scale.show(card.base)}, and add the points of one band of each feature. "
        f"The sum is {_SUMS[scale.kind]}{units}{floor}."
    )


def _decimals(card: Card) -> int:
    """All of a card's points have the same decimals, so that they can be added up by hand."""
    largest = max(abs(card.base), *(abs(band.points) for bands in card.bands.values() for band in bands))
    return max(0, _DIGITS - 1 - math.floor(math.log10(largest or 1)))


def _points(points: float, decimals: int) -> str:
    return f"{points:+,.{decimals}f}".replace("-", "−") if points else "0"


def bands_table(pair: Pair, card: Card, feature: str) -> TextTable:
    quantity, decimals = pair.dataset.quantities[feature], _decimals(card)
    scale = Scale.of(pair.constrained, pair.response)
    lines = (
        (in_words(band, quantity), _points(band.points, decimals), _effect(scale, band.points))
        for band in card.bands[feature]
    )
    return TextTable.of((quantity.label, "Points", "Effect"), lines)


def summary_table(pair: Pair, card: Card) -> TextTable:
    """The features, from the one whose points differ most."""
    points = {name: sorted(band.points for band in bands) for name, bands in card.bands.items()}
    scale = Scale.of(pair.constrained, pair.response)
    lines = (
        (
            pair.dataset.quantities[name].label,
            f"{len(own):,}",
            _effect(scale, own[0]),
            _effect(scale, own[-1]),
        )
        for name, own in sorted(points.items(), key=lambda item: item[1][0] - item[1][-1])
    )
    return TextTable.of(("Feature", "Bands", "Lowest", "Highest"), lines)


def _effect(scale: Scale, points: float) -> str:
    return scale.label(points) if points else "typical"


def whole_table(pair: Pair, call: Call = directly) -> pd.DataFrame:
    return card_frame(pair.constrained, call(card_of, pair.constrained), pair.dataset.quantities)
