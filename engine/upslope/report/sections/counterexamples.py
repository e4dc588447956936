"""The worst cases of each rule that the reference breaks."""

from upslope.charts.audit import counterexample_figure
from upslope.experiment.pair import Pair
from upslope.explain import rules
from upslope.explain.words.phrases import Cell, TextTable, counted, percent, size_text
from upslope.report.blocks import MOST_CHARTS, Block, Chart, Part, Section, Subject, Text

_MOST_MOVES = 3
_HOW_MEASURED = (
    "A row's move is the largest that its prediction makes against the rule between any two values of the "
    "feature. A decision flips if changing the feature from the row's own value takes it across the cut-off "
    "the wrong way."
)


def section(subject: Subject) -> Section | None:
    pair = subject.pair
    broken = [rule for rule in rules.check_rules(pair, subject.call) if rule.reference.status == "violated"]
    if not broken:
        return None
    broken.sort(key=lambda rule: -rule.severity.typical)
    blocks: list[Block] = [_sizes(pair, broken), Text(_HOW_MEASURED, "note")]
    if any(not rule.reference.share for rule in broken):
        blocks.append(Text("A rule that none of these rows breaks is broken by other inputs.", "note"))
    if subject.rows:
        lead = "These are the worst cases found, from real rows if possible. One feature changes in each."
        blocks += [Text(lead, "lead"), *(_breach(pair, rule) for rule in broken[:MOST_CHARTS])]
    else:
        blocks.append(
            Text("The rows behind these findings are left out, since the table is private.", "note")
        )
    return Section("counterexamples", f"Where {pair.reference_label.phrase} goes wrong", blocks)


def _sizes(pair: Pair, broken: list[rules.Rule]) -> TextTable:
    first, response = broken[0].severity, pair.response
    header = [
        Cell(f"How badly, on {counted(first.n_rows, 'held-out row')}"),
        Cell("Typical move"),
        Cell("Worst move"),
        Cell(f"Rows over {size_text(response, first.tolerance)}"),
        Cell(f"Decisions flipped at {response.format(first.cutoff)}"),
        Cell("Rows with any move"),
    ]

    def line(rule: rules.Rule) -> list[Cell]:
        found, title = rule.severity, rules.rule_text(pair, rule.feature, rule.sign)
        sizes = (size_text(response, size) if size else "none" for size in (found.typical, found.worst))
        counts = percent(found.share), f"{found.flips:,}", percent(rule.reference.share)
        return [*map(Cell, (title, *sizes, *counts))]

    return TextTable(header, [*map(line, broken)])


def _breach(pair: Pair, rule: rules.Rule) -> Part:
    title, verdict = f"Broken: {rules.rule_text(pair, rule.feature, rule.sign)}", rule.reference
    moves = [rules.move_of(pair, rule.feature, case) for case in verdict.worst[:_MOST_MOVES]]
    header = "Worst cases", pair.dataset.quantities[rule.feature].label, pair.response.label, "Change"
    lines = [
        (move.subject, " → ".join(move.values), " → ".join(move.responses), move.change) for move in moves
    ]
    blocks = (
        Chart(counterexample_figure(pair, rule.feature, verdict.worst[0], height=310), title),
        TextTable([*map(Cell, header)], [[*map(Cell, line)] for line in lines]),
        Text(rules.verdict_text(verdict), "note"),
    )
    return Part(title, rules.counterexample_text(pair, rule.feature, verdict.worst[0]), blocks)
