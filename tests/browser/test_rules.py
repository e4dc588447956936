"""Peaks, special codes, linked columns and the policy, as an analyst meets them."""

import pytest

from tests.data.credit import POLICY, credit
from tests.explain.test_links import houses

_COUNT_CLICKS = "addEventListener('pointerdown', () => window.clicks = (window.clicks ?? 0) + 1, true)"
_CHOOSING_A_FILE = 2  # clicks, outside the page


@pytest.fixture
def bureau(app, tmp_path):
    credit().to_csv(tmp_path / "credit.csv", index=False)
    app.open("data").page.evaluate(_COUNT_CLICKS)
    return app.upload(tmp_path / "credit.csv")


def test_a_table_with_23_coded_columns_gets_ten_rules_in_under_15_clicks(bureau):
    assert "In 23 columns, -9, -8 and -7 look like special codes" in bureau.text()
    bureau.click("Declare them").set_sign("months_since_late", -1).set_sign("age", -1)
    for number in range(8):
        bureau.set_sign(f"trades_{number}", 1)
    assert bureau.page.evaluate("clicks") + _CHOOSING_A_FILE == 13
    shown = bureau.go("Audit").text()
    assert "All 10 rules are proved" in shown and "except for the special codes of 10 features" in shown


def test_a_pasted_policy_sets_everything_and_is_saved_again(bureau):
    page = bureau.click("Policy").page
    page.get_by_label("Paste a policy").fill(POLICY + "![x](http://127.0.0.1/x);up\n")
    shown = bureau.click("Apply").text()
    assert "24 column(s), with 10 rule(s)" in shown and "no column '![x](http://127.0.0.1/x)'" in shown
    with page.expect_download() as saved:
        bureau.click("Save this table's policy")
    assert '"age","valley","45"' in saved.value.path().read_text("utf-8-sig")

    shown = bureau.go("Explore").text()
    assert "never late" in shown and "→ 0%" in shown
    shown = bureau.choose("Feature", "age").text()
    assert "may only fall and then rise, turning at 45 years" in shown and "valley: 45 years" in shown
    assert "No change starts or ends at a special code" in bureau.go("What-if").text()
    assert "The SVM cannot take a peak or a valley" in bureau.go("SVM").page.inner_text("body")


def test_a_valley_is_chosen_from_the_menu_and_its_turn_is_learned(bureau):
    bureau.click("Declare them").go("Explore").choose("Feature", "age")
    bureau.keyed("shape-menu").get_by_role("button").locator("visible=true").click()
    shown = bureau.settle().click("valley").text()
    assert "may only fall and then rise, turning at 4" in shown and "→ 0%" in shown


def test_one_click_closes_what_a_sum_leaves_open(app, tmp_path):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    shown = app.open("data").upload(tmp_path / "houses.csv").go("Explore").set_sign("total", 1).text()
    assert "total = upstairs + basement" in shown
    assert "But total is tied to other inputs" in app.go("Audit").text()
    shown = app.click("Sign upstairs ↑ and basement ↑").text()
    assert "All 3 rules are proved" in shown and "tied to" not in shown
