"""From one house's curve to the average of many."""

import numpy as np

from upslope.data.presets import KING_COUNTY
from upslope.data.spread import CURVE_ROWS
from upslope.experiment.labels import UNCONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.explain.curves import mean_curve
from upslope.explain.pair.comparison import both_curves, spread_of
from upslope.lessons.charts import houses_figure
from upslope.lessons.scene import USUAL, Fact, Lesson, Scene, dollars

LESSON = Lesson(
    "Reading the curves",
    "From one house to the average house",
    "What does a random forest make of living area? Take one house, change nothing but its size, and "
    "ask for a price again and again. Then add more houses.",
    "One house's answers make its ICE curve, and the average of many is the partial dependence plot (PDP). "
    "An average can look smooth while single houses do not.",
)
FEATURE = "sqft_living"
COUNTS = (1, 2, 5, 30, CURVE_ROWS)


def scene(count: int, call: Call = directly) -> Scene:
    opening, table = call(open_named, KING_COUNTY.name)
    pair = fit_pair(opening.edit(signs={}), table, call)
    curves, spread = both_curves(pair, FEATURE, call)[1], call(spread_of, pair.train, FEATURE)
    area, price, individual = pair.dataset.quantities[FEATURE], pair.response, curves.individual[:count]
    ends = np.quantile(pair.train.X[FEATURE], USUAL).round(-2)
    average = curves.at(ends, mean_curve(individual, None))
    whose = "this house" if count == 1 else f"the average of {count:,} houses"
    facts = [
        Fact(dollars(price.real(value)), f"for {whose} at {area.show(end)}", UNCONSTRAINED)
        for end, value in zip(ends, average, strict=True)
    ]
    if count == 1:
        own = curves.values_of(FEATURE)[:1]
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
            "Thin lines are houses (ICE), with a dot at their real size. The thick line is their geometric "
            "mean (PDP), as the model works in logs."
        )
    figure = houses_figure(curves, count, spread, area, price)
    return Scene(pair.experiment, table, FEATURE, figure, caption, facts, finding)
