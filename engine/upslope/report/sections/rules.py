"""Each rule, why it was imposed, and whether each model keeps it. This is on the first page: no jargon."""

from collections.abc import Mapping

from upslope.experiment.pair import Pair
from upslope.explain import rules
from upslope.explain.links.finding import open_links
from upslope.explain.links.words import link_text, with_caveat
from upslope.explain.pair import svm
from upslope.explain.words.phrases import joined, named
from upslope.report.blocks import Answer, Block, Outcome, RuleLine, Rules, Section, Subject, Text
from upslope.report.reasons import reason_for

_MOST_LINKS = 3
_PROVED = (
    "“Proved” comes from the model's own structure, and covers every ordinary value of an input, not only "
    "the rows at hand. A rule is broken if a prediction goes the wrong way anywhere, however slightly."
)


def section(subject: Subject) -> Section:
    pair = subject.pair
    checked = rules.check_rules(pair, subject.call)
    lines = [_rule_line(pair, rule) for rule in checked]
    summary = list(rules.rules_summary(pair, checked)) if checked else []
    if pair.experiment.active_order:
        lines.append(_order_line(pair))
        summary = summary or [svm.verdict(pair).replace(" (◆)", "")]
    summary = summary or ["No rule was imposed."]
    links = open_links(pair, subject.call)
    headline, *sentences = with_caveat(pair, summary, links)
    answer = Answer("Do the rules hold?", headline, sentences)
    blocks: list[Block] = [Rules(lines), Text(_PROVED, "note")] if lines else []
    blocks += [Text(link_text(pair, each), "caution") for each in links[:_MOST_LINKS]]
    if rest := list(dict.fromkeys(each.link.feature for each in links[_MOST_LINKS:])):
        labels = joined([named(pair.dataset.quantities[name]) for name in rest], 20)
        blocks.append(Text(f"The proof leaves a link of the same kind open for {labels}.", "caution"))
    return Section("rules", "The rules", blocks, answer)


def _rule_line(pair: Pair, rule: rules.Rule) -> RuleLine:
    constrained, reference = rules.statuses(pair, rule)
    return RuleLine(
        rule.sign.mark,
        rules.rule_text(pair, rule.feature, rule.sign),
        reason_for(pair.experiment, rule.feature),
        Outcome(rule.constrained.status, constrained),
        Outcome(rule.reference.status, reference),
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
