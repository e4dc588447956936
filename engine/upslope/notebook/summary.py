"""A review in a few lines, as text and as HTML."""

from html import escape
from typing import NamedTuple, Self

import pandas as pd

from upslope.charts import STYLESHEET
from upslope.charts.audit import signed_label
from upslope.charts.text import table_html
from upslope.experiment.pair import Call, Pair
from upslope.explain import rules
from upslope.explain.links.finding import open_links
from upslope.explain.links.words import with_caveat
from upslope.explain.pair import gap
from upslope.explain.pair.scores import metric_lines
from upslope.explain.words.phrases import Cell, TextTable, counted, outcome


class Summary(NamedTuple):
    headline: str
    sentences: list[str]
    scores: TextTable
    cautions: list[str]

    @classmethod
    def of(cls, pair: Pair, notes: tuple[str, ...], call: Call) -> Self:
        headline, sentences = "No column has a sign, so there is no rule to check.", list[str]()
        if checked := rules.check_rules(pair, call):
            headline, *sentences = with_caveat(
                pair, rules.rules_summary(pair, checked), open_links(pair, call)
            )
        inputs = counted(len(pair.dataset.features), "column")
        sentences.append(
            f"Trained on {len(pair.train):,} rows to predict {outcome(pair.response)} from {inputs}."
        )
        if pair.reference is not pair.constrained:
            sentences.append(gap.gap(pair, call).sentences[0])
        lines = [(line.name, line.constrained, line.reference) for line in metric_lines(pair, call)]
        lines += [
            (signed_label(pair.dataset, rule.feature, rule.sign), *rules.statuses(pair, rule))
            for rule in checked
        ]
        header = [Cell(""), *(Cell(model.name, tone=model.role) for model in pair.labels)]
        scores = TextTable(header, [[*map(Cell, line)] for line in lines])
        cautions = [
            *notes,
            *pair.dataset.table.notes,
            *pair.dataset.notes,
            *gap.model_notes(pair),
            *gap.cautions(pair, call),
        ]
        return cls(headline, sentences, scores, cautions)

    def text(self) -> str:
        header, *lines = ([cell.text for cell in line] for line in (self.scores.header, *self.scores.lines))
        scores = pd.DataFrame(lines, columns=header).set_index("").rename_axis(None).to_string()
        return "\n".join(
            [self.headline, *self.sentences, "", scores, *(f"Note: {each}" for each in self.cautions)]
        )

    def html(self) -> str:
        cautions = "".join(f"<p>⚠ {escape(each)}</p>" for each in self.cautions)
        # The first class keeps a notebook from reading the text between two dollar signs as maths.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="max-width: 46em">'
            f"<style>{STYLESHEET.read_text('utf-8')}</style><p><b>{escape(self.headline)}</b></p>"
            f"<p>{escape(' '.join(self.sentences))}</p>{table_html(self.scores)}{cautions}</div>"
        )
