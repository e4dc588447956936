"""Both models by group and by period, and how the rows have changed since training."""

from upslope.charts.stability import stability_figure
from upslope.explain.stability import tables
from upslope.explain.stability.finding import worst_finding
from upslope.explain.stability.measures import RATIO_MEASURES, Measure
from upslope.explain.stability.study import Study, drift_of, study_by, time_column
from upslope.explain.words.phrases import named
from upslope.report.blocks import Answer, Block, Chart, Part, Section, Subject, Text

_MOST_FEATURES = 20
_PERIODS_ACROSS = 7  # Paper cannot scroll.


def section(subject: Subject) -> Section:
    """By the column of the worst finding and by time or, with neither, by the first feature with a rule."""
    pair, call = subject.pair, subject.call
    found, clock = worst_finding(pair, call), time_column(pair)
    columns = list(dict.fromkeys(filter(None, (found.column, clock))))
    blocks: list[Block] = [Text(found.sentence, "verdict"), Text(found.detail, "lead")]
    for column in columns or [*pair.signs, *pair.dataset.features][:1]:
        study = study_by(pair, column, None, call)
        measure = found.measure if column == found.column else next(iter(study.measures.titles))
        blocks += _groups(study, measure, named(pair.test.quantity(column)))
    drift = drift_of(pair, clock, None, call)
    first, *later = tables.drift_table(drift, pair.dataset, _MOST_FEATURES).divided(_PERIODS_ACROSS)
    note = tables.drift_note(drift, _MOST_FEATURES)
    blocks += [Part("Have the rows changed since training?", note, [first]), *later]
    return Section(
        "stability", "How stable it is", blocks, Answer("Is it stable?", found.sentence, [found.detail])
    )


def _groups(study: Study, drawn: Measure, label: str) -> list[Block]:
    measures = study.measures

    def table(shown: list[Measure]) -> list[Block]:
        about = " ".join(f"{measures.titles[each]}: {tables.about(measures, each)}" for each in shown)
        return [tables.groups_table(study, shown), Text(f"{about} {tables.groups_note(study)}", "note")]

    title = f"{measures.titles[drawn]}, by {label}"
    blocks: list[Block] = [
        Part(title, "", [Chart(stability_figure(study, drawn), title)]),
        Part("", "", table([each for each in measures.titles if each not in RATIO_MEASURES])),
    ]
    if measures.has_ratios:
        blocks.append(Part(f"Ratio study, by {label}", "", table(list(RATIO_MEASURES))))
    return blocks
