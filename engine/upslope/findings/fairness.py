"""How do protected groups fare? The answer is in figures, and never says what is lawful or fair."""

from functools import cached_property

import numpy as np

from upslope.charts.stability import stability_figure
from upslope.experiment.cautions import Caution
from upslope.experiment.labels import ModelLabel
from upslope.experiment.settings import Experiment
from upslope.explain.stability.fairness import Proxy, most_favoured, protected_study, proxies_of
from upslope.explain.stability.measures import Measure
from upslope.explain.stability.study import Study
from upslope.explain.words import Cell, TextTable, joined, named, outcome
from upslope.findings.finding import Block, Chart, Finding, Part
from upslope.findings.stability import groups_part
from upslope.interchange.from_ensemble import uses_column

_MOST_PROXIES, _MOST_NAMED = 5, 3
_CLEAR_AUC = 0.55  # A feature is named if the whole of its interval is above this.
_ERRORS: tuple[Measure, ...] = ("wrong", "false_yes", "false_no", "error")
_ONLY_FIGURES = "These are figures, and no conclusion on whether a model is lawful or fair."
_ABOUT_PROXIES = (
    "How well each feature alone tells one group from the other training rows. An AUC of 0.5 is guessing, "
    "and 1 is perfect. Several features together can tell more than any one."
)


class Fairness(Finding):
    name = "fairness"
    question = "How do protected groups fare?"
    title = "Protected groups"
    needs_model = False
    tab = "fairness", title
    working = "Comparing protected groups"

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return bool(experiment.protected)

    @cached_property
    def studies(self) -> dict[str, Study]:
        return {name: protected_study(self.pair, name, self.call) for name in self.pair.experiment.protected}

    @cached_property
    def proxies(self) -> dict[str, list[Proxy]]:
        experiment, train = self.pair.experiment, self.pair.train
        return {
            name: self.call(proxies_of, train, name, bands, experiment.learned_features)
            for name, bands in experiment.protected.items()
        }

    @property
    def verdict(self) -> str:
        return " ".join(self._spread(name, self.pair.subject_first[0]) for name in self.studies)

    @property
    def sentences(self) -> list[str]:
        said, other = [" ".join(map(self._stand_ins, self.studies))], self.pair.subject_first[1]
        if self.pair.reference is not self.pair.constrained:
            said += [self._spread(name, other) for name in self.studies]
        return [*said, self._use(), _ONLY_FIGURES]

    @property
    def cautions(self) -> list[Caution]:
        subject = self.pair.reference_label.subject
        verb = "uses" if self.pair.reference.structure().is_exact else "takes"
        return [
            Caution("protected", (name,), f"{subject} {verb} the protected column {name!r} directly.")
            for name in self._used
        ]

    @property
    def evidence(self) -> list[Block]:
        return [block for name in self.studies for block in self._by(name)]

    @property
    def _used(self) -> list[str]:
        model = self.pair.reference
        return [name for name in self.pair.experiment.withheld if uses_column(model.form_, name)]

    def _label(self, name: str) -> str:
        return named(self.pair.test.quantity(name))

    def _spread(self, name: str, model: ModelLabel) -> str:
        """The two groups that lie furthest apart on the leading measure."""
        study, label = self.studies[name], self._label(name)
        measures, measure = study.measures, next(iter(study.measures.titles))
        names, groups = study.grouping.names if study.grouping else (), study.figures[model][1:]
        values = np.array([each.estimates[measure].value for each in groups])
        if np.isfinite(values).sum() < 2:
            return f"The held-out rows have no two groups of {label} that can be compared."

        def figure(place: int) -> str:
            small = " (a small group)" if groups[place].small else ""
            return f"{measures.show(measure, values[place])} where {label} is {names[place]}{small}"

        low, high = int(np.nanargmin(values)), int(np.nanargmax(values))
        if measure != "approval":
            what = "ratio of predicted to actual" if measure == "ratio" else "mean gap to what happened"
            return f"For {model.phrase}, the {what} runs from {figure(low)} to {figure(high)}."
        if np.isclose(values[low], values[high]):
            return (
                f"{model.subject} approves {measures.show(measure, values[low])} in every group of {label}."
            )
        ratio = groups[low].estimates["impact"]
        return (
            f"{model.subject} approves {figure(low)}, and {figure(most_favoured(groups))}: an impact ratio "
            f"of {measures.show('impact', ratio.value)} ({measures.interval('impact', ratio)})."
        )

    def _stand_ins(self, name: str) -> str:
        label, found = self._label(name), self.proxies[name]
        if not found:
            return f"The groups are too small to tell which features stand in for {label}."
        clear = [self._label(each.feature) for each in found[:_MOST_NAMED] if each.at_least > _CLEAR_AUC]
        if not clear:
            return f"No feature alone clearly stands in for {label}."
        if len(clear) == 1:
            return f"The feature that stands in most for {label} is {clear[0]}."
        return f"The features that stand in most for {label} are {joined(clear)}."

    def _use(self) -> str:
        experiment, subject = self.pair.experiment, self.pair.reference_label.subject
        if not self.pair.is_review:
            return "No model here learns from a protected column."
        said = "The challenger learns from no protected column."
        if experiment.predictions:
            return f"{said} Predictions alone cannot show whether their model uses one."
        if unused := [self._label(name) for name in experiment.protected if name not in self._used]:
            return f"{said} {subject} does not use {joined(unused)} directly."
        return said

    def _by(self, name: str) -> list[Block]:
        study, label = self.studies[name], self._label(name)
        measures, titles = study.measures, study.measures.titles

        lead = next(iter(titles))
        title = f"{titles[lead]}, by {label}"
        blocks: list[Block] = [
            Part(title, self._decision(study), [Chart(stability_figure(study, lead), title)]),
            groups_part("", study, [each for each in titles if each not in _ERRORS]),
            groups_part(f"Errors, by {label}", study, [each for each in titles if each in _ERRORS]),
        ]
        if found := self.proxies[name][:_MOST_PROXIES]:
            lines = (
                (
                    self.pair.test.quantity(feature).label,
                    group,
                    Cell(measures.show("auc", auc.value), measures.interval("auc", auc)),
                )
                for feature, group, auc in found
            )
            table = TextTable.of(("Feature", "The group that it tells best", "AUC"), lines, text_columns=2)
            blocks.append(Part(f"What stands in for {label}", _ABOUT_PROXIES, [table]))
        return blocks

    def _decision(self, study: Study) -> str:
        response, measures = self.pair.response, study.measures
        if measures.cutoff is None:
            return "Set a cut-off to see approval rates too."
        side = "at least" if measures.high_is_good else "under"
        what = outcome(response) if measures.is_yes_no else f"the predicted {named(response)}"
        return f"A row counts as approved if {what} is {side} {response.show(measures.cutoff)}."
