"""The King County forest with and without a sign on the lot's size."""

from upslope.charts.curves import Look
from upslope.data.presets import KING_COUNTY
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair, directly, fit_pair
from upslope.explain.pair.comparison import both_curves
from upslope.explain.pricing import total_cost
from upslope.explain.rules import check_sign
from upslope.explain.words.differences import change_text
from upslope.explain.words.phrases import apart, percent
from upslope.lessons.charts import pair_figure, without_constrained
from upslope.lessons.scene import Fact, Lesson, Scene, dollars

LESSON = Lesson(
    "A bigger lot, a lower price?",
    "A bigger lot, a lower price?",
    "No appraiser would lower a price because the same house sits on more land. A random forest trained on "
    "King County's sales has no such scruples, until you give it a sign.",
    "A flexible model also learns the accidents of its data. A sign turns what you know into a guarantee for "
    "every house, and held-out sales tell you what it costs.",
)
FEATURE = "log_sqft_lot"


def scene(signed: bool, call: Call = directly) -> Scene:
    opening, table = call(open_named, KING_COUNTY.name)
    # Both models set the price axis either way, so that it stays still when the sign comes and goes.
    pair = fit_pair(opening.edit(signs={FEATURE: 1}), table, call)
    figure = pair_figure(pair, FEATURE, Look(side_by_side=signed, centred=True), call)
    both = both_curves(pair, FEATURE, call)
    constrained, unconstrained = (
        Fact(percent(curves.wrong_way_share(1)), f"of houses lose value somewhere, {model.word}", model)
        for model, curves in zip(pair.models, both, strict=True)
    )
    caption = (
        "Each thin line is one house as only its lot grows, shifted to start at zero. A thick line averages "
        f"{len(both[0].individual):,} houses. Red is where more land lowers the price."
    )
    if signed:
        facts, finding = [unconstrained, constrained], _with_sign(pair, call)
        return Scene(pair.experiment, table, FEATURE, figure, caption, facts, finding)
    free, finding = opening.edit(signs={}), _without_sign(pair, call)
    return Scene(free, table, FEATURE, without_constrained(figure), caption, [unconstrained], finding)


def _without_sign(pair: Pair, call: Call) -> str:
    verdict = call(check_sign, pair.reference, pair.test, FEATURE, 1)
    if not verdict.worst:
        return "The search found no house that this forest values less on a bigger lot."
    case = verdict.worst[0]
    smaller, larger = apart(
        pair.dataset.quantities[FEATURE], case.inputs[:, pair.dataset.features.index(FEATURE)]
    )
    before, after = map(dollars, pair.real(case.responses))
    return (
        f"The forest values one held-out house at {before} on a lot of {smaller}. Give the same house "
        f"{larger}, and it drops to {after}. Try explaining that to the owner."
    )


def _with_sign(pair: Pair, call: Call) -> str:
    proved = call(check_sign, pair.constrained, pair.test, FEATURE, 1).status == "proved"
    cost = total_cost(pair, call)
    return (
        f"The rule {'is' if proved else 'could not be'} proved for every possible house. {cost.headline}: "
        f"held-out {cost.own.metric} is {change_text(cost.own)} in this forest, and "
        f"{change_text(cost.of_rules)} in tuned boosting."
    )
