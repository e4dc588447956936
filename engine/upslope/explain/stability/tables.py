"""A study's and a drift's figures as tables of plain text, and the notes that go with them."""

from upslope.data.dataset import Dataset
from upslope.experiment.labels import CONSTRAINED
from upslope.explain.stability.groups import FEWEST_ROWS
from upslope.explain.stability.measures import SMALL, SMALL_CLASS, Figures, Measure, Measures
from upslope.explain.stability.study import MUCH, SOME, Drift, Study
from upslope.explain.words import Cell, TextTable, counted

ALL_ROWS = "All held-out rows"

_ABOUT: dict[Measure, str] = {
    "gap": "The mean prediction against the mean of what happened. Below zero, predictions run low.",
    "error": "The typical miss, with large misses counting more. Lower is better.",
    "auc": "How often a random yes is ranked above a random no. 0.5 is guessing and 1 is perfect.",
    "approval": "The share of rows on the good side of the cut-off.",
    "impact": "A group's approval rate ÷ that of the group with the highest.",
    "wrong": "The share of rows that the cut-off puts in the wrong class.",
    "false_yes": "The share of actual noes that are predicted to be yeses.",
    "false_no": "The share of actual yeses that are predicted to be noes.",
    "ratio": "The total of the predictions ÷ the total of what happened. Under 1, predictions run low.",
    "median": "The middle value of predicted ÷ actual. The IAAO's range for assessments is 0.90 to 1.10.",
    "cod": "The coefficient of dispersion: the ratios' mean distance from their median, in percent of it. "
    "The IAAO's range for homes is 5 to 15.",
    "prd": "The price-related differential: the mean ratio ÷ the ratio of the totals. Above 1, low "
    "amounts are overrated beside high ones. The IAAO's range is 0.98 to 1.03.",
}


def about(measures: Measures, measure: Measure) -> str:
    if measure == "gap" and measures.quantile is not None:
        return (
            "The share of rows whose outcome is at or below their prediction, against the "
            f"{100 * measures.quantile:g}% that it should be. Below zero, predictions run low."
        )
    geometric = measure == "gap" and measures.kind == "logged"
    return _ABOUT[measure].replace("mean", "geometric mean") if geometric else _ABOUT[measure]


def group_names(study: Study) -> list[str]:
    """One for each of a model's figures."""
    names = (ALL_ROWS, *(study.grouping.names if study.grouping else ()))
    return [
        f"{name} †" if each.small else name
        for name, each in zip(names, study.figures[CONSTRAINED], strict=True)
    ]


def groups_table(study: Study, shown: list[Measure]) -> TextTable:
    """A line for each group, and a column for each of these measures and each model."""
    measures = study.measures
    with_actual = ("gap" in shown and measures.quantile is None) or measures.is_yes_no
    header = [Cell(study.grouping.quantity.label if study.grouping else ""), Cell("Rows")]
    if with_actual:
        header.append(Cell("Actual", "geometric mean" if measures.kind == "logged" else ""))
    header += [
        Cell(measures.titles[each], model.name, model.role) for each in shown for model in study.figures
    ]
    lines = []
    for name, *models in zip(group_names(study), *study.figures.values(), strict=True):
        actual = [measures.mean(models[0].actual)] if with_actual else []
        cells = (_cell(measures, each, figures) for each in shown for figures in models)
        lines.append((name, f"{models[0].rows:,}", *actual, *cells))
    return TextTable.of(header, lines)


def groups_note(study: Study) -> str:
    notes = ["Ranges are 95% intervals."]
    if any(figures.small for figures in study.figures[CONSTRAINED]):
        few = f", or under {SMALL_CLASS} of one class" if study.measures.is_yes_no else ""
        notes.append(f"† A small group (under {SMALL} independent rows{few}), whose figures are rough.")
    if study.grouping and study.grouping.withheld:
        notes.append(
            f"Groups of under {FEWEST_ROWS} rows are withheld "
            f"({counted(study.grouping.withheld, 'row')} in all)."
        )
    return " ".join(notes)


def drift_table(drift: Drift, dataset: Dataset, most: int | None = None) -> TextTable:
    """The scores, and then the `most` features that have moved furthest."""
    names = sorted(
        drift.features, key=lambda name: (-drift.features[name].marked.max(), -drift.features[name].psi[0])
    )
    shifts = [(Cell(f"Score: {model.name}", tone=model.role), shift) for model, shift in drift.scores.items()]
    shifts += [(Cell(dataset.quantities[name].label), drift.features[name]) for name in names[:most]]
    lines = ((name, *map(_shift_cell, shift.psi, shift.marked)) for name, shift in shifts)
    return TextTable.of(("PSI", ALL_ROWS, *(drift.periods.names if drift.periods else ())), lines)


def drift_note(drift: Drift, most: int | None = None) -> str:
    note = (
        "The population stability index (PSI) is 0 where values lie as they did in the training rows. "
        f"Marked are a shift (▲, {SOME} or more) and a large one (▲▲, {MUCH} or more), "
        "unless so few rows could show it by chance."
    )
    if most is not None and len(drift.features) > most:
        note += f" Of the {len(drift.features):,} features, these {most} have moved furthest."
    scores, features = (any(each.marked.any() for each in found.values()) for found in drift[1:])
    if scores and not features:
        note += " Scores can shift while no feature does, as a model is surer of the rows that it trained on."
    return note


def _cell(measures: Measures, measure: Measure, figures: Figures) -> Cell:
    found = figures.estimates[measure]
    text = measures.show(measure, found.value)
    if measure == "gap":
        text = f"{measures.predicted(figures)} ({text})"
    return Cell(text, measures.interval(measure, found))


def _shift_cell(psi: float, marked: float) -> Cell:
    if marked >= MUCH:
        return Cell(f"▲▲ {psi:.2f}", tone="bad")
    return Cell(f"▲ {psi:.2f}", tone="doubt") if marked else Cell(f"{psi:.2f}")
