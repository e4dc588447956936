"""What the rules cost in accuracy."""

from upslope.charts.audit import cost_figure
from upslope.explain import pricing
from upslope.explain.metrics import RMSE
from upslope.explain.words.phrases import brief_text
from upslope.report.blocks import Answer, Block, Chart, Part, Section, Subject, Text


def section(subject: Subject) -> Section | None:
    pair = subject.pair
    if not pair.twins or not (pair.signs or pair.experiment.active_order):
        return None
    cost = pricing.total_cost(pair, subject.call)
    blocks: list[Block] = [Chart(cost_figure(cost), cost.headline), Text(pricing.how_to_read(pair), "note")]
    return Section(
        "cost",
        "What the rules cost",
        [Part(cost.headline, " ".join(pricing.cost_text(pair, cost)), blocks)],
        Answer("What do the rules cost in accuracy?", f"{cost.headline}.", _in_brief(cost)),
    )


def _in_brief(cost: pricing.Cost) -> list[str]:
    """Each difference and its interval, for a reader who knows no metric by name."""
    if cost.kept_anyway:
        return ["The best model that we could train without the rules is proved to keep them anyway."]
    miss = "the typical miss" if cost.own.metric == RMSE.name else "the error"
    measure = miss if cost.own.relative else "its mark for ranking, out of 1,"
    if cost.boosted is None:
        return [f"With the rules, {measure} is {brief_text(cost.own)}."]
    return [
        f"With the rules, for the best model that we could train, {measure} is {brief_text(cost.boosted)}.",
        f"For the model in this report, it is {brief_text(cost.own)}.",
    ]
