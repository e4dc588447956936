"""The review report: one HTML file that needs no network.

Its first page has the main findings' answers and every caution. Then come their evidence and the appendices.
"""

import base64
import hashlib
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from upslope.charts import STYLESHEET
from upslope.charts.style import CONFIG, least_width
from upslope.charts.text import table_html
from upslope.experiment.cache_keys import remembering
from upslope.experiment.case import copied_rows
from upslope.experiment.pair import Call, Pair
from upslope.explain.words import Cell, counted, outcome
from upslope.findings import findings_of, front_page
from upslope.findings.finding import Block, Finding, Part, Subject, Text
from upslope.report import learned, record
from upslope.report.privacy import shown_cautions

# By anchor: the title, and what makes the blocks. A section without any is left out.
_APPENDICES = {
    "importance": ("What it relies on", learned.importance),
    "scorecard": ("The scorecard", learned.scorecard),
    "curves": ("What each model has learned", learned.curves),
    "data": ("The data", record.data),
    "reproduce": ("How to reproduce it", record.reproduction),
}


def report_html(pair: Pair, rows: bool = False, call: Call | None = None) -> str:
    """A private table's individual rows appear only if `rows` is set. Slow steps run through `call`."""
    subject = Subject(pair, call or remembering(), rows or not pair.dataset.table.private)
    first, *others = findings = findings_of(pair, subject.call, subject.shows_rows).values()
    answers, cautions = front_page(findings)
    sections = [(first.name, first.title, first.evidence), *map(_section, others)]
    sections += [(name, title, make(subject)) for name, (title, make) in _APPENDICES.items()]
    scripts, policy = _scripts()
    return _template().render(
        title=pair.experiment.title.strip() or pair.dataset.table.title,
        introduction=_introduction(pair, len(copied_rows(pair, subject.call))),
        answers=answers,
        cautions=shown_cautions(subject, cautions),
        sections=sections,
        models=pair.labels,
        table_html=table_html,
        chart_style=STYLESHEET.read_text("utf-8"),
        least_width=least_width,
        today=date.today(),
        config=CONFIG,
        scripts=scripts,
        script_policy=policy,
    )


def _section(finding: Finding) -> tuple[str, str, Sequence[Block]]:
    """Away from the first page, the evidence needs its verdict above it."""
    blocks = finding.evidence
    if finding.verdict:
        blocks = [Part(finding.verdict, " ".join(finding.sentences), blocks[:1]), *blocks[1:]]
    return finding.name, finding.title, blocks


def _introduction(pair: Pair, n_seen: int) -> Text:
    what, reviewed = outcome(pair.dataset.target), pair.experiment.reference
    rows = f"{len(pair.train):,} {pair.experiment.rows_called}"
    tested = f"{len(pair.test):,} {'later ones' if pair.experiment.holdout.by == 'date' else 'others'}"
    ours, other = (Cell(model.word, tone=model.role) for model in pair.labels)
    learning: list[str | Cell] = [f"It learned from {rows}. "]
    challenger: list[str | Cell] = ["A challenger (", ours, f") learned from {rows} under the rules. "]
    challenger.append(f"Both were tested on {tested}.")
    if reviewed:
        task = f"”, which predicts {what} from {counted(len(reviewed.columns), 'input')}. "
        return Text(["This is a review of the model “", other, task, *challenger], "lead")
    if name := pair.experiment.predictions:
        review = f"This is a review of the column “{name}”, which holds predictions of {what}. "
        return Text([review, *challenger], "lead")
    if pair.sides:
        review = f"This is a review of a change to a model that predicts {what}. "
        sides: list[str | Cell] = ["The present model (", ours, ") is set beside another (", other, "). "]
        return Text(
            [review, *sides, f"Both learned from the same {rows}, and were tested on {tested}."], "lead"
        )
    if pair.reference is not pair.constrained:
        twice = f"It learned twice from the same {rows}: with the rules ("
        learning = [twice, ours, ") and without (", other, "). "]
    task = f"From {counted(len(pair.dataset.features), 'input')}, the model predicts {what}. "
    unseen = f", with copies of training rows making up {n_seen:,}" if n_seen else " that it had never seen"
    return Text([task, *learning, f"It was tested on {tested}{unseen}."], "lead")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


@cache
def _scripts() -> tuple[list[str], str]:
    """The two scripts, and the hashes by which the browser lets them, and no others, run."""
    scripts = [get_plotlyjs().replace("\r\n", "\n"), (files(__name__) / "draw.js").read_text("utf-8")]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    return scripts, " ".join(f"'sha256-{digest}'" for digest in digests)
