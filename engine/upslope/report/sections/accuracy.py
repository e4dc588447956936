"""Both models' scores, their calibration and, for a yes/no target, what the cut-off decides."""

from upslope.charts.quality import calibration_figure, rates_figure
from upslope.experiment.opening import cutoff
from upslope.explain.pair import comparison, diagnostics, interval, svm
from upslope.explain.pair.diagnostics import never_negative, quantile_note
from upslope.explain.pair.plain_scores import accuracy_in_words
from upslope.explain.pair.scores import metric_lines
from upslope.explain.words.phrases import Cell, TextTable, counted
from upslope.report.blocks import Answer, Block, Chart, Part, Section, Subject, Text
from upslope.report.privacy import most_groups


def section(subject: Subject) -> Section:
    pair, call = subject.pair, subject.call
    is_svm = pair.experiment.model == "svm"
    cautions = svm.cautions(pair, comparison.held_out_responses(pair, call)) if is_svm else []
    blocks: list[Block] = [*(Text(caution, "caution") for caution in cautions), _scores(subject)]
    blocks += _about_predictions(subject)
    if not is_svm and most_groups(subject) > 1:
        blocks.append(_calibration(subject))
    if pair.dataset.classes:
        blocks.append(_decisions(subject, pair.dataset.classes))
    verdict, *others = accuracy_in_words(pair, call)
    others += filter(None, [quantile_note(pair.experiment)])
    return Section("accuracy", "How accurate it is", blocks, Answer("How accurate is it?", verdict, others))


def _scores(subject: Subject) -> TextTable:
    pair = subject.pair
    header = [
        Cell(f"On {counted(len(pair.test), 'held-out row')}" + ", which training never saw" * pair.twins)
    ]
    header += [*(Cell(model.name, tone=model.role) for model in pair.labels), Cell("Difference")]
    lines = [
        [
            Cell(line.name, line.description),
            Cell(line.constrained),
            Cell(line.reference),
            Cell(line.difference),
        ]
        for line in metric_lines(pair, subject.call)
    ]
    return TextTable(header, lines)


def _about_predictions(subject: Subject) -> list[Block]:
    pair = subject.pair
    notes = [never_negative(pair.experiment, pair.train)]
    if found := interval.interval_of(pair, subject.call):
        notes.append(f"Each prediction has an {interval.NAME}. {interval.coverage_in_words(pair, found)}")
    return [Text(note) for note in notes if note]


def _calibration(subject: Subject) -> Part:
    pair, title = subject.pair, "Can the predictions be taken at face value?"
    found = diagnostics.calibrations(pair, subject.call, min(10, most_groups(subject)))
    return Part(
        title,
        diagnostics.calibration_note(pair),
        [Chart(calibration_figure(found, pair.response, 320), title)],
    )


def _decisions(subject: Subject, classes: tuple[str, str]) -> Part:
    pair, call = subject.pair, subject.call
    title = f"What does a cut-off of {pair.response.format(cutoff(pair))} decide?"
    at_cutoff = diagnostics.rates_at_cutoff(pair, call)
    figure = rates_figure(diagnostics.rate_sweeps(pair, call), at_cutoff, 300)
    words = " ".join(diagnostics.rates_in_words(*model) for model in at_cutoff.items())
    return Part(title, words, [Chart(figure, title), Text(diagnostics.rates_note(pair, *classes), "note")])
