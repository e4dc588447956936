"""Three lessons on King County's houses: reading the curves, a sign on the lot, and a sign that is wrong."""

import numpy as np
import plotly.graph_objects as go

from upslope.charts import style
from upslope.charts.curves import Look, curves_figure
from upslope.data.presets import KING_COUNTY
from upslope.data.spread import CURVE_ROWS
from upslope.experiment.labels import UNCONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair, directly, fit_pair
from upslope.explain.advising import advice_for, evidence_text
from upslope.explain.curves import Curves, mean_curve
from upslope.explain.pair.comparison import both_curves, sampled, spread_of
from upslope.explain.pair.spotlight import spotlight
from upslope.explain.pricing import total_cost
from upslope.explain.rules import check_sign
from upslope.explain.violations.counterexamples import largest_moves
from upslope.explain.words import apart, change_text, counted, percent
from upslope.lessons.scene import (
    USUAL,
    Aside,
    Fact,
    Guess,
    Lesson,
    Scene,
    cost_fact,
    cost_sentence,
    difference,
    dollars,
    forest_on_houses,
    houses_figure,
    only,
    pair_figure,
    without_constrained,
)

AVERAGING = Lesson(
    "Reading the curves",
    "From one house to the average house",
    "What does a random forest make of living area? Take one house, change nothing but its size, and "
    "ask for a price again and again. Then add more houses.",
    Guess(
        "For how many houses does more space lower the price somewhere?",
        ("Almost none", "About half", "Most or all"),
        "Most or all",
        {"lesson-houses": str(CURVE_ROWS)},
    ),
    "One house's answers make its ICE curve, and the average of many is the partial dependence plot (PDP). "
    "An average can look smooth while single houses do not.",
)
_AREA = "sqft_living"
COUNTS = (1, 2, 5, 30, CURVE_ROWS)


def averaging_scene(count: int, call: Call = directly) -> Scene:
    opening, table = forest_on_houses(call)
    pair = fit_pair(opening.edit(signs={}), table, call)
    curves, spread = both_curves(pair, _AREA, call)[1], call(spread_of, pair.train, _AREA)
    area, price, individual = pair.dataset.quantities[_AREA], pair.response, curves.individual[:count]
    ends = np.quantile(pair.train.X[_AREA], USUAL).round(-2)
    average = curves.at(ends, mean_curve(individual, None))
    whose = "for this house" if count == 1 else "on average"
    facts = [
        Fact(dollars(price.real(value)), f"{whose} at {area.show(end)}", UNCONSTRAINED)
        for end, value in zip(ends, average, strict=True)
    ]
    if count == 1:
        own = curves.values_of(_AREA)[:1]
        finding = (
            f"The house really has {area.show(own[0])}, and the forest values it at "
            f"{dollars(price.real(curves.at(own, individual[0])[0]))}. Every other point is a "
            "what-if: the same place, age and lot, but another size."
        )
        caption = (
            "The line is the house's individual conditional expectation (ICE). The dot is its real size."
        )
    else:
        falls = curves.falls[:count]
        falling = "every one" if falls.all() else f"{falls.sum():,}"
        finding = (
            "Each house has a curve of its own, since houses differ in place, age and build. For "
            f"{falling} of these, more space lowers the price somewhere."
        )
        caption = (
            "Dots are the houses' real sizes. The average is a geometric mean, as the model works in logs."
        )
    figure = houses_figure(curves, count, spread, area, price)
    row = int(sampled(pair.train).X.index[0])
    return Scene(pair.experiment, table, _AREA, figure, caption, facts, finding, row=row)


LOT_SIZE = Lesson(
    "A bigger lot, a lower price?",
    "A bigger lot, a lower price?",
    "No appraiser would lower a price because the same house sits on more land. A random forest trained on "
    "King County's sales has no such scruples, until you give it a sign.",
    Guess(
        "Forbid every such fall. What happens to the forest's error on new sales?",
        ("It barely moves", "It rises by a tenth", "It doubles"),
        "It barely moves",
        {"lesson-sign": "up"},
    ),
    "A flexible model also learns the accidents of its data. A sign turns what you know into a guarantee for "
    "every house, and held-out sales tell you what it costs.",
)
_LOT = "log_sqft_lot"


def lot_size_scene(signed: bool, call: Call = directly) -> Scene:
    opening, table = forest_on_houses(call)
    # Both models set the price axis either way, so that it stays still when the sign comes and goes.
    pair = fit_pair(opening.edit(signs={_LOT: 1}), table, call)
    worst = call(check_sign, pair.reference, pair.test, _LOT, 1).worst
    rows, *bold, spread = spotlight(pair, _LOT, worst[0].row if worst else None, call)
    look = Look(individual=False, bold_row="house")
    figure = curves_figure(bold[0], bold[1], spread, pair.dataset.quantities[_LOT], pair.response, 1, look)
    _move_notes_aside(figure)
    crowd = pair_figure(pair, _LOT, Look(side_by_side=signed, centred=True), call)
    both = both_curves(pair, _LOT, call)
    facts = [
        Fact(percent(curves.wrong_way_share(1)), f"of houses lose value somewhere, {model.word}", model)
        for model, curves in zip(pair.models, both, strict=True)
    ][::-1]
    if signed:
        experiment, finding = pair.experiment, _with_sign(pair, call)
    else:
        experiment, finding, facts = opening.edit(signs={}), _without_sign(pair, bold[1]), facts[:1]
        figure, crowd = without_constrained(figure), without_constrained(crowd)
    caption = "A held-out house with one of the largest falls, as only its lot grows."
    about = (
        "Most falls are smaller. Here each thin line is a house, shifted to start at zero, and a thick line "
        f"averages {len(both[0].individual):,} of them."
    )
    return Scene(
        experiment, table, _LOT, figure, caption, facts, finding, Aside(about, crowd), row=int(rows[0])
    )


def _move_notes_aside(figure: go.Figure) -> None:
    """Large type would cover the lines on the right, so the fall is told below them and the rule above."""
    (low, high), left = figure.layout.yaxis.range, {"ax": figure.layout.xaxis.range[0], "xanchor": "left"}
    low -= 0.4 * (high - low)
    figure.update_layout(yaxis_range=(low, high))
    figure.update_annotations(left | {"ay": low, "yanchor": "bottom"}, {"bgcolor": style.WRONG_WAY})
    figure.update_annotations(left | {"ay": high, "yanchor": "top"}, {"bgcolor": style.CONSTRAINED})


def _without_sign(pair: Pair, curves: Curves) -> str:
    """The largest fall of the first row of `curves`, which the chart marks."""
    _, (ends,) = largest_moves(curves, np.array([0]), curves.claim(1), pair.real)
    smaller, larger = apart(pair.dataset.quantities[_LOT], ends)
    before, after = apart(pair.response, curves.at(ends, curves.individual[0]))
    return (
        f"The forest values this house at {before} on a lot of {smaller}. Give it {larger}, and it drops to "
        f"{after}. Try explaining that to the owner."
    )


def _with_sign(pair: Pair, call: Call) -> str:
    proved = call(check_sign, pair.constrained, pair.test, _LOT, 1).status == "proved"
    cost = total_cost(pair, call)
    return (
        f"The rule {'is' if proved else 'could not be'} proved for every possible house. {cost.headline}: "
        f"held-out {cost.own.metric} is {change_text(cost.own)} in this forest, and "
        f"{change_text(cost.of_rules)} in tuned boosting."
    )


WRONG_SIGN = Lesson(
    "When a sign is wrong",
    "More bedrooms, a higher price?",
    "It sounds obvious, so we give bedrooms the sign ↑. Then we let the model see the living area too.",
    Guess(
        "With the living area fixed, what do more bedrooms do to the price?",
        ("Raise it", "Nothing", "Lower it"),
        "Lower it",
        {"lesson-seen": "area"},
    ),
    "More bedrooms in the same area are smaller rooms. A sign is about one feature with all others fixed, "
    "and the model obeys a wrong one too, so check it on Audit first.",
)
_BEDROOMS = "bedrooms"
SEEN = {"alone": "Bedrooms alone", "area": "With living area", "all": "With every feature"}
_OTHERS = {"alone": (), "area": ("sqft_living",), "all": KING_COUNTY.roles.features}


def bedrooms_scene(seen: str, call: Call = directly) -> Scene:
    opening, table = call(open_named, KING_COUNTY.name)
    boosted = opening.edit(model="boosting", boosting={"cross_validate": True}, signs={_BEDROOMS: 1})
    experiment = only(boosted, _BEDROOMS, *_OTHERS[seen])
    pair, alone = fit_pair(experiment, table, call), fit_pair(only(boosted, _BEDROOMS), table, call)
    ends = np.quantile(pair.train.X[_BEDROOMS], USUAL, method="nearest")
    fewer, more = pair.real(both_curves(pair, _BEDROOMS, call)[1].at(ends))
    change, cost = f"{more / fewer - 1:+.0%}".replace("-", "−"), difference(pair, call)
    facts = [
        Fact(change, f"in price from {ends[0]:g} to {ends[1]:g} bedrooms, unconstrained", UNCONSTRAINED),
        cost_fact(cost),
    ]
    advice = advice_for(experiment, pair.train, call)
    finding = f"Audit says: “{evidence_text(pair.train, advice, _BEDROOMS)[0]}” {cost_sentence(cost)}"
    caption = (
        f"Boosting on {counted(len(experiment.features), 'feature')}, averaged over sampled houses (PDP). "
        "Red marks any place where one more bedroom lowers the price."
    )
    figure, widest = (pair_figure(each, _BEDROOMS, Look(individual=False), call) for each in (pair, alone))
    figure.layout.yaxis.range = widest.layout.yaxis.range  # On one scale, a small effect looks small.
    return Scene(experiment, table, _BEDROOMS, figure, caption, facts, finding)
