"""What the report says of the two models: the pages' own sentences and figures, gathered as plain text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import plotly.graph_objects as go

from upslope.charts.audit import cost_figure, counterexample_figure
from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.multiples import multiples_figure
from upslope.charts.svm import MOST_BARS, weights_figure
from upslope.data.describe.spread import Spread
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.pair import Call, Pair
from upslope.explain import pricing, rules
from upslope.explain.cost import Difference
from upslope.explain.effects.svm_weights import prominent
from upslope.explain.pair import comparison, svm
from upslope.explain.pair.diagnostics import spreads_of
from upslope.explain.proof import Status, Verdict
from upslope.report.privacy import common_weights, pooled_spread
from upslope.report.reasons import reason_for

MOST_CHARTS = 12  # In one section. The summary lists every rule, however many there are.
MOST_CARDS, CARDS_ACROSS, CARDS_A_CHART = 60, 4, 8


class Chart(NamedTuple):
    figure: go.Figure
    title: str
    text: str = ""


class Outcome(NamedTuple):
    status: Status
    text: str


class RuleLine(NamedTuple):
    mark: str
    rule: str
    reason: str
    constrained: Outcome
    reference: Outcome


class Breach(NamedTuple):
    """A rule that the reference breaks. Without individual rows, it has only `text`."""

    rule: str
    text: str
    chart: Chart | None = None
    labels: tuple[str, str] = ("", "")  # of the feature and the response
    worst: tuple[rules.Move, ...] = ()


@dataclass(frozen=True)
class Findings:
    rules: list[RuleLine]
    summary: list[str]
    cost: Chart | None
    cost_in_brief: list[str]
    cost_note: str
    cautions: list[str]
    weights: Chart | None
    curves: list[Chart]
    curves_note: str
    cards: list[Chart]
    breaches: list[Breach]
    scores: list[comparison.ScoreLine]


def findings_of(pair: Pair, rows: bool, call: Call) -> Findings:
    checked = rules.check_rules(pair, call)
    lines = [_rule_line(pair, rule) for rule in checked]
    summary = list(rules.rules_summary(pair, checked)) if checked else []
    if pair.experiment.active_order:
        lines.append(_order_line(pair))
        summary = summary or [svm.verdict(pair).replace(" (◆)", "")]
    cost = pricing.total_cost(pair, call) if lines else None

    spreads = call(spreads_of, pair.train, pair.dataset.features)
    if not rows:
        pooled = {name: pooled_spread(pair.train, name, spread) for name, spread in spreads.items()}
        spreads = {name: spread for name, spread in pooled.items() if len(spread.values)}
    is_svm = pair.experiment.model == "svm"
    shown = [name for name in pair.signs if name in spreads][:MOST_CHARTS]
    broken = [rule for rule in checked if rule.reference.status == "violated"]
    broken.sort(key=lambda rule: -rule.reference.share)
    return Findings(
        rules=lines,
        summary=summary or ["No rule was imposed, so the two models are the same."],
        cost=Chart(cost_figure(cost), cost.headline, " ".join(pricing.cost_text(pair, cost)))
        if cost
        else None,
        cost_in_brief=_in_brief(cost) if cost else [],
        cost_note=pricing.how_to_read(pair),
        cautions=svm.cautions(pair, comparison.held_out_responses(pair, call)) if is_svm else [],
        weights=_weights(pair, rows) if is_svm else None,
        curves=[] if is_svm else [_curves(pair, name, spreads[name], rows, call) for name in shown],
        curves_note=_curves_note(pair, rows, call),
        cards=_cards(pair, spreads, call),
        breaches=[_breach(pair, rule, rows and rank < MOST_CHARTS) for rank, rule in enumerate(broken)],
        # How long a fit took says nothing of the models, and would differ between two runs.
        scores=[line for line in comparison.scorecard(pair, call) if line.name != "Fit time"],
    )


def _in_brief(cost: pricing.Cost) -> list[str]:
    """Each difference and its interval, for a reader who knows no metric by name."""

    def stated(difference: Difference) -> str:
        if difference.low == difference.high == 0:
            return "is unchanged"
        return f"is {pricing.change_text(difference)} ({pricing.interval_text(difference)})"

    measure = "prediction error" if cost.own.relative else "score for ranking rows"
    sentences = [f"With the rules, the {measure} ({cost.own.metric}) {stated(cost.own)}."]
    if cost.boosted is not None:
        sentences.append(
            f"A forest can hide a cost, so a second kind of model (boosting) was tried too. "
            f"There it {stated(cost.boosted)}."
        )
    return sentences


def _rule_line(pair: Pair, rule: rules.Rule) -> RuleLine:
    def outcome(verdict: Verdict) -> Outcome:
        return Outcome(verdict.status, rules.status_text(verdict))

    return RuleLine(
        rule.sign.mark,
        rules.rule_text(pair, rule.feature, rule.sign),
        reason_for(pair.experiment, rule.feature),
        outcome(rule.constrained),
        outcome(rule.reference),
    )


def _order_line(pair: Pair) -> RuleLine:
    def outcome(weights: Mapping[str, float]) -> Outcome:
        ranked = [weights[name] for name in pair.experiment.active_order]
        return Outcome("proved", "Holds") if ranked == sorted(ranked) else Outcome("violated", "Broken")

    first, second = (
        outcome({weight.feature: weight.standardised for weight in found})
        for found in svm.both_weights(pair).values()
    )
    why = "An order ranks the features' weights. It does not fix their directions."
    return RuleLine("≥", f"The weights keep this order: {svm.order_in_words(pair)}", why, first, second)


def _weights(pair: Pair, rows: bool) -> Chart | None:
    found = svm.both_weights(pair)
    shown = prominent(found if rows else common_weights(pair, found), MOST_BARS)
    count, total = len(shown[CONSTRAINED]), len(found[CONSTRAINED])
    text = "A bar to the right raises the score. A constraint binds when the data push against it."
    text += f" The chart shows {count} of the {total:,} weights." if count < total else ""
    return Chart(weights_figure(shown), svm.verdict(pair), text) if count else None


def _curves(pair: Pair, feature: str, spread: Spread, rows: bool, call: Call) -> Chart:
    curves = comparison.both_curves(pair, feature, call)
    quantity, look = pair.dataset.quantities[feature], Look(individual=rows, height=330)
    figure = curves_figure(
        *curves, spread, quantity, pair.response, pair.signs[feature], look, labels=pair.labels
    )
    return Chart(figure, comparison.rule(pair, feature), comparison.finding(pair, feature, *curves))


def _curves_note(pair: Pair, rows: bool, call: Call) -> str:
    curves, _ = comparison.both_curves(pair, next(iter(pair.signs), pair.dataset.features[0]), call)
    thin = "Each thin line is one row's prediction as only that feature changes (ICE). " if rows else ""
    return f"{thin}{averaging_note(curves, pair.response)}"


def _cards(pair: Pair, spreads: Mapping[str, Spread], call: Call) -> list[Chart]:
    """Signed features first, a few to a chart so that a printed page can break between them."""
    constrained, reference = comparison.both_dependences(pair, call)
    names = sorted(spreads, key=lambda name: name not in pair.signs)[:MOST_CARDS]
    total = len(pair.dataset.features)
    title = "Every feature" if len(names) == total else f"{len(names)} of the {total} features"
    others = reference, spreads, pair.dataset.quantities, pair.response, pair.signs
    parts = (names[start : start + CARDS_A_CHART] for start in range(0, len(names), CARDS_A_CHART))
    return [
        Chart(
            multiples_figure({name: constrained[name] for name in part}, *others, columns=CARDS_ACROSS), title
        )
        for part in parts
    ]


def _breach(pair: Pair, rule: rules.Rule, rows: bool) -> Breach:
    title, verdict = rules.rule_text(pair, rule.feature, rule.sign), rule.reference
    moves = tuple(rules.move_of(pair, rule.feature, case) for case in verdict.worst)
    if not rows:
        size = moves[0].change.replace("+", "").replace("−", "")
        return Breach(title, f"{rules.verdict_text(verdict)} The worst move found is one of {size}.")
    figure = counterexample_figure(pair, rule.feature, verdict.worst[0], height=270)
    chart = Chart(figure, title, rules.counterexample_text(pair, rule.feature, verdict.worst[0]))
    labels = pair.dataset.quantities[rule.feature].label, pair.response.label
    return Breach(title, rules.verdict_text(verdict), chart, labels, moves[:3])
