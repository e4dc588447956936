"""The bands and points of a model without interactions."""

from upslope.explain.effects.bands import card_of
from upslope.explain.pair.scorecard import how_to_read, is_scorecard, summary_table, whole_table
from upslope.export.spreadsheet import to_csv
from upslope.report.blocks import Block, Code, Section, Subject, Text


def section(subject: Subject) -> Section | None:
    pair = subject.pair
    if not is_scorecard(pair.experiment):
        return None
    card = subject.call(card_of, pair.constrained)
    blocks: list[Block] = [
        Text(f"Each feature acts alone, so the model is a scorecard. {how_to_read(pair, card)}"),
        summary_table(pair, card),
    ]
    if subject.rows:
        table = to_csv(whole_table(pair, subject.call)).decode("utf-8-sig")
        blocks.append(Code(table, "Every band and its points, as CSV", printed=False))
    else:
        blocks.append(Text("The bands are left out, since they can show single rows' values.", "note"))
    return Section("scorecard", "The scorecard", blocks)
