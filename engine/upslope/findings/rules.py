"""Do the rules hold, and where does the reference go wrong?"""

from collections.abc import Mapping
from functools import cached_property

from upslope.charts.audit import counterexample_figure, signed_label
from upslope.experiment.settings import Experiment
from upslope.explain import rules
from upslope.explain.pair import svm
from upslope.explain.pair.comparison import rows_to_check
from upslope.explain.words import TextTable, counted, percent, severity_figures
from upslope.findings.finding import (
    MOST_CHARTS,
    Block,
    Chart,
    Finding,
    Listing,
    Outcome,
    Part,
    RuleLine,
    RuleTable,
    Text,
)
from upslope.findings.links import Links

_MOST_MOVES = 3
_PROVED = (
    "“Proved” comes from the model's own structure, and covers every ordinary value of an input, not only "
    "the rows at hand. A rule is broken if a prediction goes the wrong way anywhere, however slightly."
)


class _Checked(Finding):
    @cached_property
    def checked(self) -> list[rules.Rule]:
        return rules.check_rules(self.pair, self.call)

    @property
    def measured_on(self) -> str:
        return counted(rows_to_check(self.pair.test), "held-out row")


class Rules(_Checked):
    """All of it is on the report's first page, so it uses no jargon."""

    name = "rules"
    question = "Do the rules hold?"
    title = "The rules"
    tab = "rules", "Does the rule hold?"
    working = "Checking the rules"

    @property
    def verdict(self) -> str:
        if self.checked:
            return rules.rules_summary(self.pair, self.checked)[0]
        if self.pair.experiment.active_order:
            return svm.verdict(self.pair.unpinned).replace(" (◆)", "")
        return "No rule was imposed."

    @property
    def sentences(self) -> list[str]:
        """The caveat on linked columns follows the sentence on the constrained model."""
        if not self.checked:
            return []
        rest, caveat = rules.rules_summary(self.pair, self.checked)[1], Links(self.pair, self.call).caveat
        return list(filter(None, (rest, caveat) if self.pair.is_review else (caveat, rest)))

    @property
    def figures(self) -> TextTable | None:
        pair = self.pair
        lines = [
            (signed_label(pair.dataset, rule.feature, rule.sign), *rules.statuses(pair, rule))
            for rule in self.checked
        ]
        return self._by_model("Rule", lines) if lines else None

    @property
    def evidence(self) -> list[Block]:
        lines = [self._rule_line(rule) for rule in self.checked]
        if self.pair.experiment.active_order:
            lines.append(self._order_line())
        unexplained = sum(not line.reason for line in lines)
        note = _PROVED
        if 0 < unexplained < len(lines):
            note = f"No reason was recorded for {counted(unexplained, 'rule')}. {note}"
        return [RuleTable(lines), Text(note, "note")] if lines else []

    def _rule_line(self, rule: rules.Rule) -> RuleLine:
        constrained, reference = rules.statuses(self.pair, rule)
        return RuleLine(
            rule.sign.mark,
            rules.rule_text(self.pair, rule.feature, rule.sign),
            reason_for(self.pair.experiment, rule.feature),
            Outcome(rule.constrained.status, constrained),
            Outcome(rule.reference.status, reference),
        )

    def _order_line(self) -> RuleLine:
        def outcome(weights: Mapping[str, float]) -> Outcome:
            ranked = [weights.get(name, 0.0) for name in self.pair.experiment.active_order]
            return Outcome("proved", "Holds") if ranked == sorted(ranked) else Outcome("violated", "Broken")

        first, second = (
            outcome({weight.feature: weight.standardised for weight in found})
            for found in svm.both_weights(self.pair).values()
        )
        order = f"The weights keep this order: {svm.order_in_words(self.pair)}"
        why = "An order ranks the features' weights. It does not fix their directions."
        return RuleLine("≥", order, why, first, second)


class Breaches(_Checked):
    """The Audit page shows these one at a time, beside the list of rules."""

    name = "counterexamples"
    question = "Where is a rule broken?"
    is_main = False

    @property
    def title(self) -> str:
        return f"Where {self.pair.reference_label.phrase} goes wrong"

    @property
    def evidence(self) -> list[Block]:
        broken = [rule for rule in self.checked if rule.reference.status == "violated"]
        if not broken:
            return []
        broken.sort(key=lambda rule: -rule.severity.worst)
        moved = [rule for rule in broken if not rule.reference.worst[0].earlier]  # A wrong bend has no size.
        blocks = self._sizes(moved) if moved else []
        if any(not rule.reference.share for rule in broken):
            blocks.append(Text("A rule that none of these rows breaks is broken by other inputs.", "note"))
        if not self.shows_rows:
            private = "The rows behind these findings are left out, since the table is private."
            return [*blocks, Text(private, "note")]
        lead = (
            "For each rule, the largest move comes first, and then the worst from rows' own values. One "
            "feature changes in each."
        )
        return [*blocks, Text(lead, "lead"), *map(self._breach, broken[:MOST_CHARTS])]

    def _sizes(self, broken: list[rules.Rule]) -> list[Block]:
        columns = severity_figures(broken[0].severity, self.pair.response, "move")
        header = f"How badly, on {self.measured_on}", *(each.name for each in columns), "Rows with any move"
        lines = [
            (
                rules.rule_text(self.pair, rule.feature, rule.sign),
                *(each.value for each in severity_figures(rule.severity, self.pair.response, "move")),
                percent(rule.reference.share),
            )
            for rule in broken
        ]
        about = " ".join(f"{each.name}: {each.about}" for each in columns)
        return [TextTable.of(header, lines), Text(about, "note")]

    def _breach(self, rule: rules.Rule) -> Part:
        pair, feature, worst = self.pair, rule.feature, rules.worst_moves(self.pair, rule, self.call)
        title = f"Broken: {rules.rule_text(pair, feature, rule.sign)}"
        moves = [rules.move_of(pair, feature, case) for case in worst[:_MOST_MOVES]]
        header = "Worst cases", pair.dataset.quantities[feature].label, pair.response.label, "Change"
        lines = [
            (move.subject, " → ".join(move.values), " → ".join(move.responses), move.change) for move in moves
        ]
        blocks: list[Block] = [
            Chart(counterexample_figure(pair, feature, worst[0], height=310), title),
            *([] if worst[0].earlier else [TextTable.of(header, lines)]),
            Text(rules.verdict_text(rule.reference), "note"),
        ]
        if worst[0].row is None:
            blocks.append(Listing(rules.made_up_values(pair, feature, worst[0])))
        return Part(title, rules.counterexample_text(pair, feature, worst[0]), blocks)


def reason_for(experiment: Experiment, feature: str) -> str:
    """The user's own reason or, while a preset keeps the target and the sign it came with, the preset's."""
    preset, roles = experiment.source.preset, experiment.roles
    if feature in experiment.reasons or preset is None:
        return experiment.reasons.get(feature, "")
    same_target = (roles.target, roles.positive) == (preset.target.name, preset.positive)
    same_sign = experiment.signs.get(feature) == preset.signs.get(feature)
    return preset.reasons.get(feature, "") if same_target and same_sign else ""
