"""The gap between a user's model and its challenger."""

from upslope.charts.audit import gap_figure
from upslope.explain.pair import gap
from upslope.report.blocks import Answer, Block, Chart, Part, Section, Subject, Text


def section(subject: Subject) -> Section | None:
    pair = subject.pair
    if pair.twins:
        return None
    found, cautions = gap.gap(pair, subject.call), gap.cautions(pair, subject.call)
    figure: list[Block] = [Chart(gap_figure(found.difference), found.headline), Text(gap.HOW_TO_READ, "note")]
    return Section(
        "gap",
        gap.TITLE,
        [
            *(Text(each, "caution") for each in cautions),
            Part(found.headline, " ".join(found.sentences), figure),
        ],
        Answer(
            "Would a model that keeps the rules do as well?",
            f"{found.headline}.",
            [found.in_brief, *cautions],
        ),
    )
