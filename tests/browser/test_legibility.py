"""Every chart, with long names, on a phone and on a laptop."""

import numpy as np
import pandas as pd
import pytest

from tests.browser.legibility import chart_faults
from upslope.data.roles import ColumnRole
from upslope.data.units import ColumnLabel
from upslope.experiment.file import experiment_to_text
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.report import report_html

WIDTHS = 390, 1366
AREA, DEBT, PLACE, GRADE, SOLD, PROFIT = NAMES = (  # 35 characters each
    "finished_living_area_above_ground_1",
    "Outstanding Mortgage Balance Owed 2",
    "NeighbourhoodAssessmentDistrictCode",
    "OVERALL_MATERIAL_AND_FINISH_QUALITY",
    "date on which the sale was recorded",
    "net profit after all costs and fees",
)


def long_names(n_rows=900):
    """An experiment whose target and one feature are money of both signs, and its file."""
    rng = np.random.default_rng(0)
    place, grade = rng.integers(12, size=n_rows), rng.integers(4, size=n_rows)
    area, debt = rng.uniform(500, 15_000, n_rows).round(), rng.normal(0, 2e5, n_rows).round()
    grades = tuple(f"Grade {number} on the county's own scale" for number in range(4))
    frame = pd.DataFrame(
        {
            AREA: np.where(rng.random(n_rows) < 0.1, np.nan, area),
            DEBT: debt,
            PLACE: [f"Northern Riverside Conservation {number:03}" for number in place],
            GRADE: np.array(grades)[grade],
            SOLD: pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700, size=n_rows), "D"),
            PROFIT: (
                20 * area - debt / 3 + 2e4 * grade + 9e3 * place + rng.normal(-2e5, 5e4, n_rows)
            ).round(),
        }
    )
    data = frame.to_csv(index=False).encode()
    opened, table = open_file(data, "sales.csv")
    roles = ("number", "number", "category", "ordered", "date", "target")
    columns = (
        ColumnRole(name, role, grades * (role == "ordered")) for name, role in zip(NAMES, roles, strict=True)
    )
    experiment = opened.with_roles(opened.roles.replacing(*columns)).edit(
        model="forest",
        log_target=False,
        forest=opened.forest.edit(n_estimators=10),
        signs={AREA: 1, DEBT: -1, GRADE: 1},
        labels={AREA: ColumnLabel(unit="sq ft"), DEBT: ColumnLabel(unit="$"), PROFIT: ColumnLabel(unit="$")},
    )
    return experiment, table, data


class Survey:
    """Collects the faults of whatever is on screen, at both widths."""

    def __init__(self, page, settle):
        self.page, self.settle, self.faults = page, settle, []

    def look(self, where):
        for width in WIDTHS:
            self.page.set_viewport_size({"width": width, "height": 800})
            self.page.wait_for_timeout(700)
            self.settle()
            self.faults += [f"{where}, {width} px, {fault}" for fault in chart_faults(self.page)]


def test_the_dashboards_charts_are_legible(app, tmp_path):
    experiment, _, data = long_names()
    app.open("share")
    (tmp_path / "saved.json").write_text(experiment_to_text(experiment), "utf-8")
    (tmp_path / "sales.csv").write_bytes(data)
    app.upload(tmp_path / "saved.json").upload(tmp_path / "sales.csv", "Give that file too")
    survey = Survey(app.page, app.settle)
    for page, clicks in {
        "Explore": ("All features", "Average", "Two features", "Importance", "Model quality"),
        "Audit": ("Does the rule hold?", "What does it cost?", "Is it stable?", "Should I impose it?"),
        "What-if": (None,),
        "SVM": (None, "Per real unit"),
    }.items():
        app.go(page)
        for label in clicks:
            if label:
                app.click(label)
            survey.look(label or page)
    app.go("Explore").click("One row").click("Chart").click("Side by side")
    survey.look("Side by side")
    app.click("Overlaid").page.keyboard.press("Escape")
    app.click("Two features").choose("Across", PLACE)
    survey.look("A category")
    assert survey.faults == []


@pytest.mark.parametrize("model", ["forest", "svm"])
def test_the_reports_charts_are_legible(browser, tmp_path, model):
    experiment, table, _ = long_names()
    (tmp_path / "report.html").write_text(
        report_html(fit_pair(experiment.edit(model=model), table), True), "utf-8"
    )
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((tmp_path / "report.html").as_uri())
        drawn = "[...document.querySelectorAll('.chart')].every(c => c._fullLayout?.width == c.clientWidth)"
        survey = Survey(page, lambda: page.wait_for_function(f"() => {drawn}"))
        survey.look("Report")
    assert survey.faults == []


def test_lessons_keep_room_for_their_plots_and_a_swipe_scrolls(new_viewer):
    app = new_viewer(width=390, height=800).open("learn")
    faults = chart_faults(app.click("5 houses").page, least=220) + chart_faults(
        app.click("Next").page, least=220
    )
    assert faults == []

    plot = app.keyed("scene-chart").locator(".js-plotly-plot")
    plot.scroll_into_view_if_needed()
    before, box = plot.evaluate("chart => chart._fullLayout.yaxis.range"), plot.bounding_box()
    touch = app.context.new_cdp_session(app.page)
    x, y = box["x"] + 250, box["y"] + box["height"] * 0.6
    touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    for step in range(1, 9):
        touch.send(
            "Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": x, "y": y - 15 * step}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    app.settle()
    assert plot.bounding_box()["y"] < box["y"] - 50
    assert plot.evaluate("chart => chart._fullLayout.yaxis.range") == before
