"""The review report: one HTML file that needs no network."""

import base64
import hashlib
from datetime import date
from functools import cache
from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from upslope.charts import STYLESHEET
from upslope.charts.style import CONFIG, least_width
from upslope.charts.text import table_html
from upslope.experiment.cache_keys import remembering
from upslope.experiment.pair import Call, Pair
from upslope.report.blocks import Subject
from upslope.report.introduction import introduction
from upslope.report.sections import SECTIONS


def report_html(pair: Pair, rows: bool = False, call: Call | None = None) -> str:
    """A private table's individual rows appear only if `rows` is set. Slow steps run through `call`."""
    subject = Subject(pair, rows or not pair.dataset.table.private, call or remembering())
    scripts, policy = _scripts()
    return _template().render(
        title=pair.experiment.title.strip() or pair.dataset.table.title,
        introduction=introduction(pair),
        sections=[section for make in SECTIONS if (section := make(subject))],
        models=pair.labels,
        table_html=table_html,
        chart_style=STYLESHEET.read_text("utf-8"),
        least_width=least_width,
        today=date.today(),
        config=CONFIG,
        scripts=scripts,
        script_policy=policy,
    )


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
