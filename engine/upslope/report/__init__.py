"""The review report: one HTML file that needs no network."""

import base64
import hashlib
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from upslope.charts.style import CONFIG
from upslope.experiment.cache_keys import identify
from upslope.experiment.pair import Call, Pair
from upslope.report.facts import facts_of
from upslope.report.findings import findings_of


def report_html(pair: Pair, rows: bool = False, call: Call | None = None) -> str:
    """A private table's individual rows appear only if `rows` is set. Slow steps run through `call`."""
    rows = rows or not pair.dataset.table.private
    scripts, policy = _scripts()
    return _template().render(
        found=findings_of(pair, rows, call or _remembering()),
        facts=facts_of(pair, rows),
        rows=rows,
        reference=pair.reference_label,
        today=date.today(),
        config=CONFIG,
        scripts=scripts,
        script_policy=policy,
    )


def _remembering() -> Call:
    """Several sections need the same predictions and curves."""
    results = {}

    def call(function: Call, *arguments: Any) -> Any:
        if (key := (function, identify(arguments))) not in results:
            results[key] = function(*arguments)
        return results[key]

    return call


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
