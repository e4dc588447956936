"""The report's appendices on what the models have learned: importance, scorecard, weights and curves."""

from collections.abc import Mapping

from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.multiples import multiples_figure
from upslope.charts.quality import MOST_FEATURES, importance_figure
from upslope.charts.svm import MOST_BARS, weights_figure
from upslope.data.spread import Spread
from upslope.experiment.labels import CONSTRAINED
from upslope.explain.curves import band_of
from upslope.explain.effects.bands import card_of
from upslope.explain.effects.svm_weights import prominent
from upslope.explain.pair import comparison, diagnostics, svm
from upslope.explain.pair.scorecard import how_to_read, is_scorecard, summary_table, whole_table
from upslope.explain.words import Cell
from upslope.export.spreadsheet import to_csv
from upslope.findings.finding import MOST_CHARTS, Block, Chart, Code, Part, Subject, Text
from upslope.report.privacy import common_weights, shown_spreads

MOST_CARDS, CARDS_ACROSS, CARDS_A_CHART = 60, 4, 8


def importance(subject: Subject) -> list[Block]:
    pair = subject.pair
    if len(pair.dataset.features) < 2:
        return []
    found = diagnostics.importances(pair, subject.call)
    title = diagnostics.importance_in_words(pair, found)
    chart = Chart(importance_figure(found, pair.dataset.quantities, pair.dataset.target), title)
    part = Part(title, diagnostics.importance_note(pair, MOST_FEATURES), [chart])
    return [part]


def scorecard(subject: Subject) -> list[Block]:
    pair = subject.pair.unpinned
    if not is_scorecard(pair.experiment):
        return []
    card = subject.call(card_of, pair.constrained)
    blocks: list[Block] = [
        Text(f"Each feature acts alone, so the model is a scorecard. {how_to_read(pair, card)}"),
        summary_table(pair, card),
    ]
    if subject.shows_rows:
        table = to_csv(whole_table(pair, subject.call)).decode("utf-8-sig")
        blocks.append(Code(table, "Every band and its points, as CSV", printed=False))
    else:
        blocks.append(Text("The bands are left out, since they can show single rows' values.", "note"))
    return blocks


def curves(subject: Subject) -> list[Block]:
    pair, spreads = subject.pair, shown_spreads(subject)
    is_svm = pair.experiment.kind.gives_score
    signed = pair.signs | (pair.sides[1].signs if pair.sides else {})
    shown = [] if is_svm else [name for name in signed if name in spreads][:MOST_CHARTS]
    return [
        *(_weights(subject) if is_svm else ()),
        _how_to_read(subject, with_bars=bool(shown)),
        *(_curves(subject, name, spreads[name]) for name in shown),
        *_cards(subject, spreads),
    ]


def _weights(subject: Subject) -> list[Block]:
    pair = subject.pair.unpinned
    found = svm.both_weights(pair)
    shown = prominent(found if subject.shows_rows else common_weights(pair, found), MOST_BARS)
    count, total = len(shown[CONSTRAINED]), len(found[CONSTRAINED])
    text = "A bar to the right raises the score. A constraint binds when the data push against it."
    text += f" The chart shows {count} of the {total:,} weights." if count < total else ""
    return (
        [Part(svm.verdict(pair), text, [Chart(weights_figure(shown), "Both models' weights")])]
        if count
        else []
    )


def _how_to_read(subject: Subject, with_bars: bool) -> Text:
    pair = subject.pair
    found, _ = comparison.both_curves(pair, next(iter(pair.signs), pair.dataset.features[0]), subject.call)
    thin = "Each thin line is one row's prediction as only that feature changes (ICE). "
    thin = thin if subject.shows_rows and with_bars else ""
    bars = " Grey bars show where the data lie." if with_bars else ""
    words = f"{thin}{averaging_note(found, pair.response)} "
    return Text([words, Cell("Red", tone="bad"), f" stretches go against a rule.{bars}"], "lead")


def _curves(subject: Subject, feature: str, spread: Spread) -> Part:
    pair = subject.pair
    both, title = comparison.both_curves(pair, feature, subject.call), comparison.rule(pair, feature)
    quantity, look = pair.dataset.quantities[feature], Look(individual=subject.shows_rows, height=300)
    band = band_of(pair.constrained, both[0])
    figure = curves_figure(
        *both, spread, quantity, pair.response, pair.sign(feature), look, labels=pair.labels, band=band
    )
    return Part(title, comparison.finding(pair, feature, *both), [Chart(figure, title)])


def _cards(subject: Subject, spreads: Mapping[str, Spread]) -> list[Block]:
    """Signed features first, a few to a chart so that a printed page can break between them."""
    pair = subject.pair
    constrained, reference = comparison.both_dependences(pair, subject.call)
    names = sorted(spreads, key=lambda name: name not in pair.signs)[:MOST_CARDS]
    total = len(pair.dataset.features)
    title = "Every feature" if len(names) == total else f"{len(names)} of the {total} features"
    others = reference, spreads, pair.dataset.quantities, pair.response, pair.signs
    parts = (names[start : start + CARDS_A_CHART] for start in range(0, len(names), CARDS_A_CHART))
    charts = [
        Chart(
            multiples_figure({name: constrained[name] for name in part}, *others, columns=CARDS_ACROSS), title
        )
        for part in parts
    ]
    ours, other = (Cell(model.word, tone=model.role) for model in pair.labels)
    about = Text(
        ["The average effect of each feature, ", ours, " and ", other, ". Each card has its own scale."],
        "lead",
    )
    return [Part(title, "", [about, charts[0]]), *charts[1:]] if charts else []
