"""Explore as a newcomer meets it."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.browser.legibility import TIMED_CLICK, chart_faults, first_screen

# Where on the screen the middle of the first faint line that is in view lies.
_FAINT_LINE = """chart => {
    const {x, y} = chart._fullData.find(trace => trace.meta === "targets");
    const {xaxis, yaxis} = chart._fullLayout, box = chart.getBoundingClientRect();
    const at = [...y.keys()].find(i => i % 45 === 9 && Math.abs(yaxis.d2p(y[i]) / yaxis._length - 0.5) < 0.3);
    return [box.left + xaxis._offset + xaxis.d2p(x[at]), box.top + yaxis._offset + yaxis.d2p(y[at])];
}"""


def fall_on_the_chart(app):
    notes = " ".join(app.keyed("curves").locator(".annotation-text").all_text_contents())
    return int(re.search(r"This house loses \$([\d,]+)", notes)[1].replace(",", ""))


def test_the_first_screen_is_a_chart_with_few_large_words_and_a_typical_fall(new_viewer):
    app = new_viewer(width=1280, height=720).open()
    words, smallest, share = first_screen(app.page)
    assert 50 < len(words) <= 100, " ".join(words)
    assert smallest >= 14
    assert share >= 0.5

    (free,) = [np.array(trace["y"]) for trace in app.traces("curves") if trace["name"] == "Unconstrained"]
    typical = app.page.locator(".key-figures b .reference").nth(1).inner_text()
    assert np.isclose(fall_on_the_chart(app), (np.maximum.accumulate(free) - free).max(), rtol=0.01)
    assert np.isclose(fall_on_the_chart(app), int(re.sub(r"\D", "", typical)), rtol=0.02)


def test_a_click_on_a_faint_line_follows_that_house_into_what_if(app):
    first, fall = app.open().keyed("open-row").inner_text(), fall_on_the_chart(app)
    place = app.keyed("curves").locator(".js-plotly-plot").evaluate(_FAINT_LINE)
    app.page.mouse.move(*place)
    expect(app.keyed("curves").locator(".hovertext")).to_have_text("Click to follow this house")
    app.page.mouse.click(*place)
    picked = app.settle().keyed("open-row").inner_text()
    assert picked != first
    assert fall_on_the_chart(app) != fall
    expect(app.click(picked).keyed("row").locator("input")).to_have_value(re.sub(r"\D", "", picked))
    assert app.go("Explore").keyed("open-row").inner_text() == picked
    assert app.click("Typical").keyed("open-row").inner_text() == first


def test_the_chart_never_blanks_and_leaves_no_copy_behind(app):
    app.open()
    for sign in (0, 1):
        *_, blank_frames = app.sign_button("sqft_living", sign).evaluate(TIMED_CLICK)
        assert blank_frames == 0
        expect(app.settle().keyed("canvas").locator(".plot-container")).to_have_count(1)


def test_a_phone_shows_both_models_without_a_swipe(new_viewer):
    app = new_viewer(width=390, height=800).open()
    for _ in ("overlaid", "side by side"):
        assert chart_faults(app.page) == []
        box = app.keyed("curves").locator(".main-svg").first.bounding_box()
        assert box["x"] + box["width"] <= 390
        app.click("Chart").click("Side by side").page.keyboard.press("Escape")
        app.settle()
    assert app.keyed("curves").locator(".xtitle, .x3title").count() == 2  # The choice outlasts its menu.
