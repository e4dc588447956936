"""The main findings in a few lines: as text for a terminal, and as HTML for a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from upslope.charts import STYLESHEET
from upslope.charts.text import table_html
from upslope.explain.words import TextTable
from upslope.findings import front_page
from upslope.findings.finding import Finding


def summary_text(findings: Iterable[Finding], notes: Iterable[str]) -> str:
    answers, cautions = front_page(findings)
    said = [" ".join([answer.verdict, *_grounds(answer, answers)]) for answer in answers]
    said += [*(f"Caution: {caution.text}" for caution in cautions), *notes]
    return "\n\n".join(["\n".join(said), *(_as_text(table) for each in answers if (table := each.figures))])


def summary_html(findings: Iterable[Finding], notes: Iterable[str]) -> str:
    answers, cautions = front_page(findings)
    said = [f"<b>{escape(each.verdict)}</b> {escape(' '.join(_grounds(each, answers)))}" for each in answers]
    said += [*(f"⚠ {escape(caution.text)}" for caution in cautions), *map(escape, notes)]
    # The first class keeps a notebook from reading the text between two dollar signs as maths.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-width: 46em">'
        f"<style>{STYLESHEET.read_text('utf-8')}</style>{''.join(f'<p>{each}</p>' for each in said)}"
        f"{''.join(table_html(table) for each in answers if (table := each.figures))}</div>"
    )


def _grounds(answer: Finding, answers: list[Finding]) -> list[str]:
    """The first answer is given in full, and the others with one sentence."""
    return list(answer.sentences)[: None if answer is answers[0] else 1]


def _as_text(table: TextTable) -> str:
    header, *lines = ([cell.text for cell in line] for line in (table.header, *table.lines))
    return (
        pd.DataFrame(lines, columns=header)
        .set_index(header[0])
        .rename_axis(index=None, columns=header[0])
        .to_string()
    )
