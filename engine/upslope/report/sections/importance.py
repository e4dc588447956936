"""How much each model relies on each feature."""

from upslope.charts.quality import MOST_FEATURES, importance_figure
from upslope.explain.pair import diagnostics
from upslope.report.blocks import Chart, Part, Section, Subject


def section(subject: Subject) -> Section | None:
    pair = subject.pair
    if len(pair.dataset.features) < 2:
        return None
    found = diagnostics.importances(pair, subject.call)
    title = diagnostics.importance_in_words(pair, found)
    chart = Chart(importance_figure(found, pair.dataset.quantities, pair.dataset.target), title)
    part = Part(title, diagnostics.importance_note(pair, MOST_FEATURES), [chart])
    return Section("importance", "What it relies on", [part])
