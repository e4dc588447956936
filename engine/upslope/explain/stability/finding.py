"""One sentence on the worst that the held-out rows show, in words that need no statistics."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.pair.comparison import responses
from upslope.explain.stability.groups import Grouping
from upslope.explain.stability.measures import Figures, Measure, Measures
from upslope.explain.stability.study import MUCH, Study, can_drift, drift_of, study_by, time_column
from upslope.explain.stability.weakness import Weakness, worst_weakness
from upslope.explain.words import named, percent


class Worst(NamedTuple):
    """`sentence` is about the pair's subject. `column` and `measure` are the view that shows it."""

    sentence: str
    detail: str
    column: str | None
    measure: Measure
    fault: Literal["group", "drift"] | None = None  # None if all is well, or nothing can be told


def worst_finding(pair: Pair, call: Call = directly) -> Worst:
    """Wrong predictions come before changed rows, which only warn of them."""
    measures, clock = Measures.of(pair), time_column(pair)
    predicted = call(responses, pair.models[pair.subject_first[0]], pair.test)
    if worst := call(worst_weakness, predicted, pair.test, pair.experiment.holdout, measures, clock):
        return _of_weakness(pair, worst, study_by(pair, worst.column or clock, None, call))
    view = clock, next(iter(measures.titles))
    if study_by(pair, None, None, call).figures[CONSTRAINED][0].small:
        remedy = "Hold out more of them on the Data page, or add rows."
        return Worst("There are too few held-out rows to tell.", remedy, *view)
    if can_drift(pair) and (drifted := _of_drift(pair, clock, call)):
        return Worst(*drifted, *view, "drift")
    return Worst(
        f"No {'group or period' if clock else 'group'} is predicted clearly worse than the rest.",
        f"The {len(pair.test):,} held-out rows were compared by every column, in use or not. "
        "A slight fault, or one in a small group, can go unseen.",
        *view,
    )


def _of_weakness(pair: Pair, worst: Weakness, study: Study) -> Worst:
    measures, (own, other) = study.measures, (study.figures[model] for model in pair.subject_first)
    place, where = 0, ""
    if study.grouping and worst.group is not None:
        place = study.grouping.names.index(worst.group) + 1
        where = _where(study.grouping, place)
    values = [figures[place].estimates[worst.measure].value for figures in (own, other)]
    usual = own[0].estimates[worst.measure].value
    if worst.measure == "gap" and measures.quantile is not None:
        covered = [percent(measures.quantile + value) for value in values]
        sentence = (
            f"Predictions run too {'high' if values[0] > 0 else 'low'} {where or 'on new rows'}: "
            f"{covered[0]} of the outcomes are at or below them, and {100 * measures.quantile:g}% should be."
        )
        theirs = f"has {covered[1]}"
    elif worst.measure == "gap":
        what = "Predicted chances" if measures.is_yes_no else "Predictions"
        sentence = f"{what} run {_gap(measures, values[0])} {where or _over_time(study, own)}"
        # Of two groups that are off in opposite ways, neither is more at fault.
        if study.grouping and place and len(own) == 3:
            opposite = own[3 - place].estimates["gap"].value
            if opposite / values[0] < -0.5:
                sentence += f", and {_gap(measures, opposite)} {_where(study.grouping, 3 - place)}"
        sentence += "."
        theirs = f"runs {_gap(measures, values[1])}"
    elif worst.measure == "auc":
        sentence = (
            f"The model tells yes from no less well {where}: it ranks {percent(values[0])} of pairs rightly, "
            f"against {percent(usual)} overall."
        )
        theirs = f"ranks {percent(values[1])} rightly"
    else:
        sentence = f"Predictions miss by {values[0] / usual:.1f} times as much as usual {where}."
        theirs = f"misses by {values[1] / usual:.1f} times as much"
    group = own[place]
    detail = f"That is on {group.rows:,} held-out rows"
    if worst.measure == "gap" and measures.quantile is None:
        predicted, actual = (measures.mean(each) for each in (group.predicted, group.actual))
        mean = "a geometric mean" if measures.kind == "logged" else "an average"
        detail += f", with {mean} of {predicted} predicted against {actual} actual"
    detail += (
        "."
        if pair.reference is pair.constrained
        else f". On those rows {pair.subject_first[1].phrase} {theirs}."
    )
    column = study.grouping.quantity.name if study.grouping else None
    return Worst(sentence, detail, column, worst.measure, "group")


def _where(grouping: Grouping, place: int) -> str:
    name = grouping.names[place - 1]
    if grouping.period is None or name == "missing" or (grouping.period == "year" and not name.isdigit()):
        return f"where {named(grouping.quantity)} is {name}"
    return {"day": f"on {name}", "week": f"in the w{name[1:]}"}.get(grouping.period, f"in {name}")


def _over_time(study: Study, own: Sequence[Figures]) -> str:
    """Where the gap is, and its change if the first and last periods of any size clearly differ."""
    periods = study.grouping
    places = [
        place
        for place, figures in enumerate(own)
        if periods and place and not figures.small and periods.names[place - 1] != "missing"
    ]
    ends = [own[place] for place in places[:1] + places[-1:]]
    if periods is None or not ends or not _clearly_differ(*ends):
        return "on new rows"
    first, last = (
        f"{_gap(study.measures, figures.estimates['gap'].value)} {_where(periods, place)}"
        for figures, place in zip(ends, (places[0], places[-1]), strict=True)
    )
    return f"on new rows, and drift from {first} to {last}"


def _clearly_differ(first: Figures, last: Figures) -> bool:
    early, late = first.estimates["gap"], last.estimates["gap"]
    return bool(abs(early.value - late.value) > np.hypot(early.high - early.low, late.high - late.low) / 2)


def _gap(measures: Measures, gap: float) -> str:
    unit = measures.unit("gap")
    size = percent(abs(gap)) if unit.kind == "share" else unit.format(float(f"{abs(unit.real(gap)):.2g}"))
    return f"{size} too {'high' if gap > 0 else 'low'}"


def _of_drift(pair: Pair, clock: str | None, call: Call) -> tuple[str, str] | None:
    """Groups drawn at random have their periods in training too, so one period's oddity is no change."""
    drift = drift_of(pair, None if pair.experiment.holdout.by == "group" else clock, None, call)
    compared = {name: shift for name, shift in drift.features.items() if not shift.tells_time}
    shifts = {name: shift.marked_among(len(compared) * len(shift.psi)) for name, shift in compared.items()}
    name = max(shifts, key=lambda name: shifts[name].max(), default=None)
    if name is None or shifts[name].max() < MUCH:
        return None
    place = int(shifts[name].argmax())
    where = _where(drift.periods, place) if drift.periods and place else "in the held-out rows"
    return (
        f"The rows have changed: {named(pair.dataset.quantities[name])} {where} is unlike "
        "that of the training rows.",
        "No group or period is predicted clearly worse for it so far.",
    )
