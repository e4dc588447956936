"""Is it stable? Both models by group and by period, and how the rows have changed since training."""

from functools import cached_property

from upslope.charts.stability import stability_figure
from upslope.experiment.cautions import Caution
from upslope.explain.stability import tables
from upslope.explain.stability.finding import Worst, worst_finding
from upslope.explain.stability.measures import RATIO_MEASURES, Measure
from upslope.explain.stability.study import Study, can_drift, drift_of, study_by, time_column
from upslope.explain.words import named
from upslope.findings.finding import Block, Chart, Finding, Part, Text

_MOST_FEATURES = 20
_PERIODS_ACROSS = 7  # Paper cannot scroll.


class Stability(Finding):
    name = "stability"
    question = "Is it stable?"
    title = "How stable it is"
    needs_model = False
    tab = "stability", question
    working = "Comparing groups and periods"

    @cached_property
    def worst(self) -> Worst:
        return worst_finding(self.pair, self.call)

    @property
    def verdict(self) -> str:
        return self.worst.sentence

    @property
    def sentences(self) -> list[str]:
        return [self.worst.detail]

    @property
    def cautions(self) -> list[Caution]:
        columns = (self.worst.column,) if self.worst.column else ()
        return [Caution(self.worst.fault, columns, self.verdict)] if self.worst.fault else []

    @property
    def evidence(self) -> list[Block]:
        """By the worst group's column and by time or, with neither, by the first feature with a rule."""
        pair, clock = self.pair, time_column(self.pair)
        columns = list(dict.fromkeys(filter(None, (self.worst.column, clock))))
        columns = columns or [*pair.signs, *pair.dataset.features][:1]
        parts: list[Block] = [part for column in columns for part in self._by(column)]
        if not can_drift(pair):
            return parts
        drift = drift_of(pair, clock, None, self.call)
        first, *later = tables.drift_table(drift, pair.dataset, _MOST_FEATURES).divided(_PERIODS_ACROSS)
        changes = Part(
            "Have the rows changed since training?", tables.drift_note(drift, _MOST_FEATURES), [first]
        )
        return [*parts, changes, *later]

    def _by(self, column: str) -> list[Part]:
        study, label = study_by(self.pair, column, None, self.call), named(self.pair.test.quantity(column))
        measures = study.measures
        drawn = self.worst.measure if column == self.worst.column else next(iter(measures.titles))

        title = f"{measures.titles[drawn]}, by {label}"
        parts = [
            Part(title, "", [Chart(stability_figure(study, drawn), title)]),
            groups_part("", study, [each for each in measures.titles if each not in RATIO_MEASURES]),
        ]
        if measures.has_ratios:
            parts.append(groups_part(f"Ratio study, by {label}", study, list(RATIO_MEASURES)))
        return parts


def groups_part(title: str, study: Study, shown: list[Measure]) -> Part:
    """A table of these measures in each group, over a note that explains them."""
    about = " ".join(f"{study.measures.titles[each]}: {tables.about(study.measures, each)}" for each in shown)
    note = Text(f"{about} {tables.groups_note(study)}", "note")
    return Part(title, "", [tables.groups_table(study, shown), note])
