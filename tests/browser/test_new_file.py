"""Settings move to another file with the same columns, and to another reading of the same file."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from upslope.experiment.file import experiment_to_text
from upslope.experiment.opening import open_file


@pytest.fixture
def months(tmp_path):
    for seed, name in enumerate(("march.csv", "april.csv")):
        random = np.random.default_rng(seed)
        area, alley = random.uniform(30, 200, 90).round(1), ["NA", "Paved", "Gravel"] * 30
        table = pd.DataFrame({"area": area, "alley": alley, "price": area * 3 + random.normal(size=90)})
        table.to_csv(tmp_path / name, index=False)
    return tmp_path / "march.csv", tmp_path / "april.csv"


def test_an_upload_offers_the_last_files_settings_and_can_keep_na_as_a_level(app, months):
    app.open("data").upload(months[0]).set_sign("area", 1)
    assert "has the columns of march.csv" in app.upload(months[1]).text()
    assert app.sign_button("area", 0).is_checked()
    shown = app.click("Use them").text()
    assert "now apply to april.csv" in shown
    assert "has the columns of" not in shown
    assert app.sign_button("area", 1).is_checked()

    assert "Read 'NA' as missing" in shown
    app.click("Read it differently").keyed("reading-kept_levels").get_by_text("NA", exact=True).click()
    expect(app.page.get_by_test_id("stMain")).to_contain_text("settings are kept", timeout=60_000)
    assert "Read 'NA' as missing" not in app.settle().text()
    assert app.sign_button("area", 1).is_checked()


def test_a_saved_experiment_is_offered_to_another_file(app, months, tmp_path):
    experiment = open_file(months[0].read_bytes(), "march.csv")[0].edit(signs={"area": 1})
    (tmp_path / "saved.json").write_text(experiment_to_text(experiment))
    app.open("share").upload(tmp_path / "saved.json")
    app.page.locator("input[type=file]").last.set_input_files(months[1])
    expect(app.page.get_by_test_id("stMain")).to_contain_text("but it has its columns", timeout=60_000)
    assert "now apply to april.csv" in app.settle().click("Apply the settings to it").text()
    assert app.sign_button("area", 1).is_checked()
