"""How accurate is it? Both models' scores, their calibration and what a cut-off decides."""

import math
from functools import cached_property

import numpy as np

from upslope.arrays import Floats
from upslope.charts.quality import calibration_figure, rates_figure
from upslope.data.spread import as_typed, power_of_ten
from upslope.experiment.cautions import Caution
from upslope.experiment.opening import cutoff
from upslope.experiment.pair import Pair
from upslope.explain.pair import diagnostics, interval, svm
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.pair.scores import metric_lines
from upslope.explain.quality import calibration
from upslope.explain.stability.measures import Measures
from upslope.explain.words import Cell, TextTable, named, names_of, percent
from upslope.findings.finding import Block, Chart, Finding, Part, Text


class Accuracy(Finding):
    """It has no tab on the Audit page, since Explore shows the scores and the charts."""

    name = "accuracy"
    question = "How accurate is it?"
    title = "How accurate it is"
    needs_model = False

    @cached_property
    def _told(self) -> list[tuple[str, str]]:
        """For the pair's subject and then the other model: a sentence, and its figures alone."""
        measures, found = Measures.of(self.pair), held_out_responses(self.pair, self.call)
        # Where most outcomes are zero, a typical miss says nothing.
        tell = _by_rank if measures.is_yes_no or measures.kind == "count" else _by_miss
        return [tell(self.pair, measures, found[model]) for model in self.pair.subject_first]

    @property
    def verdict(self) -> str:
        return self._told[0][0]

    @property
    def sentences(self) -> list[str]:
        pair, figures, sentences = self.pair, self._told[1][1], []
        if figures and pair.reference is not pair.constrained:
            sentences.append(f"For {pair.subject_first[1].phrase}, those figures are {figures}.")
        return [*sentences, *filter(None, [diagnostics.quantile_note(pair.experiment)])]

    @property
    def figures(self) -> TextTable:
        lines = (
            (Cell(line.name, line.description), line.constrained, line.reference, line.difference)
            for line in metric_lines(self.pair, self.call)
        )
        return self._by_model(f"On {self.measured_on}", lines, "Difference")

    @property
    def cautions(self) -> list[Caution]:
        if not self.pair.experiment.kind.gives_score:
            return []
        found = svm.cautions(self.pair, held_out_responses(self.pair, self.call))
        return [Caution("fit", (), text) for text in found]

    @property
    def evidence(self) -> list[Block]:
        pair = self.pair
        notes = [diagnostics.never_negative(pair.experiment, pair.train)]
        if found := interval.interval_of(pair.unpinned, self.call):
            notes.append(f"Each prediction has an {interval.NAME}. {interval.coverage_in_words(pair, found)}")
        blocks: list[Block] = [self.figures, *(Text(note) for note in notes if note)]
        if not pair.experiment.kind.gives_score and self.most_groups > 1:
            blocks.append(self._calibration())
        if pair.dataset.classes:
            blocks.append(self._decisions(pair.dataset.classes))
        return blocks

    def _calibration(self) -> Part:
        title = "Can the predictions be taken at face value?"
        found = diagnostics.calibrations(self.pair, self.call, min(10, self.most_groups))
        chart = Chart(calibration_figure(found, self.pair.response, 320), title)
        return Part(title, diagnostics.calibration_note(self.pair), [chart])

    def _decisions(self, classes: tuple[str, str]) -> Part:
        pair = self.pair
        title = f"What does a cut-off of {pair.response.format(cutoff(pair))} decide?"
        at_cutoff = diagnostics.rates_at_cutoff(pair, self.call)
        chart = Chart(rates_figure(diagnostics.rate_sweeps(pair, self.call), at_cutoff, 300), title)
        words = " ".join(diagnostics.rates_in_words(*model) for model in at_cutoff.items())
        return Part(title, words, [chart, Text(diagnostics.rates_note(pair, *classes), "note")])


def _by_miss(pair: Pair, measures: Measures, response: Floats) -> tuple[str, str]:
    target, actual = pair.dataset.target, pair.real(np.asarray(pair.test.y, np.float64))
    misses = np.abs(pair.real(response) - actual) / (actual if measures.is_amount else 1)
    bounds = np.quantile(misses, [0.5, 0.9], weights=pair.test.weights, method="inverted_cdf")
    half, most = (
        f"{_rounded_up(100 * bound):g}%" if measures.is_amount else target.format(_rounded_up(bound))
        for bound in bounds
    )
    verb = "valued" if target.prefix and measures.is_amount else "predicted"
    return (
        f"Half of the {pair.experiment.rows_called} are {verb} within {half} of their actual "
        f"{named(target)}, and nine in ten within {most}.",
        f"{half} and {most}",
    )


def _by_rank(pair: Pair, measures: Measures, response: Floats) -> tuple[str, str]:
    dataset, rows = pair.dataset, pair.experiment.rows_called
    y = np.asarray(pair.test.y, np.float64)
    _, observed, shares = calibration(y, response, pair.test.weights, groups=5)
    if len(shares) < 2:
        return f"The model rates nearly all the {rows} alike.", ""
    high, low = (percent(each) if dataset.classes else measures.mean(each) for each in observed[[-1, 0]])
    top, bottom = (f"{'fifth' if abs(share - 0.2) < 0.025 else percent(share)}" for share in shares[[-1, 0]])
    outcome = f"{named(dataset.target)} turned out to average"
    if dataset.classes:
        outcome = f"{names_of(dataset, [dataset.roles.target])} turned out to be “{dataset.classes[1]}” for"
    return (
        f"In the {top} of {rows} that the model rates highest, {outcome} {high}. "
        f"In the lowest {bottom}, {low}.",
        f"{high} and {low}",
    )


def _rounded_up(bound: float) -> float:
    """To two digits, so that "within" stays true."""
    step = power_of_ten(bound) / 10 if bound else 1.0
    return as_typed(math.ceil(as_typed(bound / step)) * step)
