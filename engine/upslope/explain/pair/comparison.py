"""Both models' responses and curves on the same rows, and what the curves show in words.

Each step runs as `call(function, *arguments)` for one model, as in `fit_pair`, so that a cache can keep the
reference's results through a change of signs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread, sample_rows
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel
from upslope.experiment.opening import chosen_tolerance, cutoff
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.curves import Curves, Dependence, Effect, dependences, ice
from upslope.explain.effects.views import ale
from upslope.explain.violations.falls import Falls, Severity, falls_of, usual_tolerance
from upslope.explain.words import demand_text, link_of, named
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 5000, 500, 250_000
_TOLERANCE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Responses:
    """A model's responses to some rows. Unlike an array, it can be the argument of a cached step."""

    values: Floats


def responses(model: Model, rows: Dataset) -> Responses:
    recorded = model.structure().recorded(rows.X.index)
    return Responses(model.response(model.encode(rows.X)) if recorded is None else recorded)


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


def spread_of(train: Dataset, feature: str) -> Spread:
    column = Column.infer(feature, train.X[feature])
    column = replace(column, codes=train.codes.get(feature, ()))
    return Spread.of_column(column, column.encode(train.X[feature]))


def rule(pair: Pair, feature: str) -> str:
    """A feature's sign as a sentence without its full stop, or what its chart shows if it has none."""
    name, sign = named(pair.dataset.quantities[feature]), pair.sign(feature)
    response = f"the {'' if pair.dataset.classes else 'predicted '}{named(pair.response)}"
    if not sign:
        return f"How {response} follows {name}"
    return demand_text(pair.dataset.quantities[feature], sign, response, link_of(pair))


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
    if not sign.unbent:
        return "This rule is about how the curves bend, so they may go either up or down."
    what = "this rule's direction" if sign.bend else "this rule"
    broken, kept = (round(curves.wrong_way_share(sign) * rows) for curves in (reference, constrained))
    if not broken and not kept:
        return f"Both models keep {what} for all of the {rows:,} sampled rows."
    return (
        f"{pair.reference_label.subject} breaks {what} for {_count(broken, rows)} of the {rows:,} "
        f"sampled rows. The constrained model breaks it for {_count(kept, rows)}."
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


def tolerance(pair: Pair, call: Call = directly) -> float:
    """The default follows the reference's predictions, so that it stays put when a sign changes."""
    chosen = chosen_tolerance(pair.experiment)
    return call(_usual_tolerance, pair.reference, pair.train, pair.response) if chosen is None else chosen


def falls_against(pair: Pair, model: Model, feature: str, call: Call = directly) -> Falls:
    """Every figure on how badly a sign is broken comes from these, so that all pages agree."""
    return call(_falls, model, pair.test, feature, pair.sign(feature), pair.response)


def severity_of(pair: Pair, model: Model, broken: Sequence[str], call: Call = directly) -> Severity:
    """The worst that any of the `broken` features' signs does to each checked row."""
    limits = tolerance(pair, call), cutoff(pair)
    if not broken:
        return Severity.none(*limits, rows_to_check(pair.test))
    return Falls.worst_of([falls_against(pair, model, name, call) for name in broken]).judged(*limits)


def rows_to_check(test: Dataset) -> int:
    """How many of the held-out rows a rule is tried on."""
    return min(len(test), max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(test.features))))


def checked_rows(test: Dataset) -> Dataset:
    return sample_of(test, rows_to_check(test))


def sample_of(rows: Dataset, most: int) -> Dataset:
    return rows.take(np.sort(sample_rows(len(rows), most, rows.weights)))


def _falls(model: Model, test: Dataset, feature: str, sign: Sign, unit: Quantity) -> Falls:
    sample = checked_rows(test)
    return falls_of(model, model.encode(sample.X), model.schema_.index(feature), sign, sample.weights, unit)


def _usual_tolerance(model: Model, train: Dataset, unit: Quantity) -> float:
    return usual_tolerance(unit.real(model.response(model.encode(sample_of(train, _TOLERANCE_ROWS).X))))
