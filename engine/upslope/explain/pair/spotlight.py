"""What Explore shows first: one real row under both models, and three figures on the rows that it stands for.

The figures come from the same held-out rows and the same `Falls` as Audit's.
"""

import re
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.curves import Curves, trace
from upslope.explain.metrics import metrics_for
from upslope.explain.pair.comparison import (
    checked_rows,
    falls_against,
    held_out_responses,
    rows_to_check,
    sampled,
    spread_of,
)
from upslope.explain.pair.scores import unproved
from upslope.explain.violations.counterexamples import largest_moves
from upslope.explain.violations.falls import Falls
from upslope.explain.words import counted, move_word, named, percent, size_text
from upslope.model.estimator import Model
from upslope.model.signs import Sign

_CANDIDATES = 40  # rows from which the typical one is chosen, and as many for its neighbours
_NEIGHBOURS = 12
_LONGEST_NAME = 12  # of a feature, in the words on the chart


class Spotlight(NamedTuple):
    """A few rows' curves. The first row is the bold one, and the others are predicted much alike."""

    rows: Ints  # their numbers in the table, from 0
    constrained: Curves
    reference: Curves
    spread: Spread  # the training rows', with both ends of the first row's fall in view


def spotlight(pair: Pair, feature: str, picked: int | None = None, call: Call = directly) -> Spotlight:
    """The `picked` row if it is in use, or else a held-out one whose fall under the reference is typical."""
    sign, spread = pair.sign(feature), call(spread_of, pair.train, feature)
    if picked is None or picked not in pair.dataset.X.index:
        falls = falls_against(pair, pair.reference, feature, call) if sign else None
        picked = call(_typical_row, pair.reference, pair.test, feature, sign, falls, spread)
    rows, reference, spread = call(
        _around, pair.reference, pair.dataset, pair.test, feature, sign, pair.response, picked, spread
    )
    return Spotlight(rows, call(_on_the_same_rows, pair.constrained, reference), reference, spread)


def _traced(model: Model, dataset: Dataset, rows: Ints, feature: str) -> Curves:
    return trace(model, model.encode(dataset.X.loc[rows]), model.schema_.index(feature))


def _on_the_same_rows(model: Model, other: Curves) -> Curves:
    return trace(model, other.rows, model.schema_.index(other.column.name))


def _typical_row(
    model: Model, test: Dataset, feature: str, sign: Sign, falls: Falls | None, spread: Spread
) -> int:
    """Of the rows whose fall is nearest the median, the one with the most ordinary prediction.

    A row whose fall lies among the feature's outliers is taken only if they all do.
    """
    if falls is None or not falls.sizes.any():
        rows = sampled(test).X.index.to_numpy()
        predicted = model.response(model.encode(test.X.loc[rows]))
        return int(rows[np.abs(predicted - np.median(predicted)).argmin()])
    fallen = np.flatnonzero(falls.sizes)
    gaps = np.abs(falls.sizes[fallen] - falls.judged().typical)
    nearest = fallen[np.argsort(gaps, kind="stable")[: min(_CANDIDATES, 1 + len(fallen) // 20)]]
    rows = checked_rows(test).X.index.to_numpy()[nearest]
    curves = _traced(model, test, rows, feature)
    _, ends = largest_moves(curves, np.arange(len(rows)), curves.claim(sign))
    outlying = ((ends < spread.low) | (ends > spread.high)).any(axis=1)
    return int(rows[np.lexsort((np.abs(falls.current[nearest] - np.median(falls.current)), outlying))[0]])


def _around(
    model: Model,
    dataset: Dataset,
    test: Dataset,
    feature: str,
    sign: Sign,
    unit: Quantity,
    row: int,
    spread: Spread,
) -> tuple[Ints, Curves, Spread]:
    """The row and its neighbours, their curves, and a spread that shows the row's fall."""
    others = sampled(test).X.index.to_numpy()[:_CANDIDATES]
    rows = np.append(row, others[others != row])
    levels = _traced(model, dataset, rows, feature).individual.mean(axis=1)
    rows = rows[np.argsort(np.abs(levels - levels[0]), kind="stable")[: 1 + _NEIGHBOURS]]
    curves = _traced(model, dataset, rows, feature)
    if sign and curves.wrong_way_rows(sign)[0]:
        (ends,) = largest_moves(curves, np.array([0]), curves.claim(sign), unit.real)[1]
        if ((ends < spread.low) | (ends > spread.high)).any():
            spread = spread.reaching(curves.column, ends)
    return rows, curves, spread


def one_of(plural: str) -> str:
    """What a single row is called: "house" for "houses", and "row" where the plural is irregular."""
    for ending, single in ((r"ies$", "y"), (r"(?<=ss|sh|ch)es$", ""), (r"(?<=[^s])s$", "")):
        if re.search(ending, plural):
            return re.sub(ending, single, plural)
    return "row"


def fall_text(
    row_name: str, feature: Quantity, response: Quantity, ends: Floats, change: float
) -> tuple[str, str]:
    """Such as "This house loses $12,000" and "if you increase its lot size". The `ends` are encoded."""
    size, up = size_text(response, abs(change)), change > 0
    what = f"This {row_name} {'gains' if up else 'loses'} {size}"
    if not response.prefix:
        noun = "chance" if response.kind == "share" else "prediction"
        what = f"Its {noun} {'rises' if up else 'falls'} by {size}"
    if any(map(feature.code, ends)):
        return what, "from {} to {}".format(*map(feature.show, ends))
    if len(feature.label) > _LONGEST_NAME:
        return what, "as this feature increases"
    return what, f"if you increase its {named(feature)}"


class KeyFigure(NamedTuple):
    """A figure under the reference and under the constrained model, or else just their difference."""

    name: str
    reference: str
    constrained: str


def key_figures(pair: Pair, feature: str, call: Call = directly) -> list[KeyFigure]:
    """How many rows break the feature's sign and by how much, if it has one, and then the error."""
    if pair.constrained is pair.reference:
        return []
    sign, error = pair.sign(feature), _error(pair, call)
    if not sign.unbent:
        return [error]
    shares, sizes = ["0%", "0%"], ["none", "none"]
    is_doubted = bool(call(unproved, pair.constrained, {feature: sign}))  # A proved sign needs no measuring.
    for place, model in enumerate([pair.reference, pair.constrained][: 1 + is_doubted]):
        found = falls_against(pair, model, feature, call).judged(0)
        if found.worst:
            shares[place], sizes[place] = percent(found.share), size_text(pair.response, found.typical)
    rows = pair.experiment.rows_called
    return [
        KeyFigure(f"{rows[0].upper()}{rows[1:]} that go the wrong way", *shares),
        KeyFigure(f"Their typical {move_word(sign)}", *sizes),
        error,
    ]


def key_rows(pair: Pair) -> str:
    """The rows that all the key figures are measured on."""
    return f"{rows_to_check(pair.test):,} held-out {pair.experiment.rows_called}"


def _error(pair: Pair, call: Call) -> KeyFigure:
    test, metric = pair.test, metrics_for(pair.constrained)[0]
    checked = checked_rows(test)
    places = test.X.index.get_indexer(checked.X.index)
    ours, other = (
        metric(checked.y, each[places], checked.weights) for each in held_out_responses(pair, call).values()
    )
    if metric.higher_is_better:
        scores = (f"{score:.3f}" if np.isfinite(score) else "unknown" for score in (other, ours))
        return KeyFigure(f"Accuracy ({metric.name})", *scores)
    rules = len(pair.signs)
    name = f"Error with {'the rule' if rules == 1 else counted(rules, 'rule')}"
    if not pair.twins:
        name = f"Error beside {pair.reference_label.word}"
    if ours == other or not 0 < other < np.inf:
        return KeyFigure(name, "", "unchanged" if ours == other else "unknown")
    return KeyFigure(name, "", f"{percent(abs(ours / other - 1))} {'higher' if ours > other else 'lower'}")
