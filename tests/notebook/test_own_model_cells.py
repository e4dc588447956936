"""A user's model under review predicts what it does in its own library, whatever its levels look like."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from upslope import InputError, export_model, import_model, review
from upslope.cli.files import Files, open_files
from upslope.data.reading import ReadOptions
from upslope.experiment.pair import fit_pair
from upslope.experiment.requested import Request
from upslope.export.portable.lightgbm_file import lightgbm_input
from upslope.export.scoring import read_for, score

NAME = "loan term_2"
LEVELS = [
    ["low", "medium", "high", "unknown"],
    [" 36 months", " 60 months"],
    ["10%", "20%", "35%"],
    ["NA", "Gravel", "Paved"],
    [" ?", " Private", " State"],
    ["", "own", "rent"],
    [*map(str, range(12)), "none"],
]


def loans(levels, ordered=False):
    random = np.random.default_rng(0)
    codes, x = random.integers(len(levels), size=400), random.normal(size=400).round(2)
    cells = pd.Categorical.from_codes(codes, levels, ordered)
    return pd.DataFrame({"x": x, NAME: cells, "y": 20 + x + 3 * (codes if ordered else codes * 2 % 3)})


def lightgbm_of(table, **settings):
    source = lightgbm.LGBMRegressor(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1, **settings)
    return source.fit(table.drop(columns="y"), table.y)


def xgboost_of(table):
    source = xgboost.XGBRegressor(n_estimators=4, enable_categorical=True, n_jobs=1)
    return source.fit(table.drop(columns="y"), table.y)


def assert_scored_alike(pair, source, table):
    found = pair.reference.response(pair.constrained.encode(pair.test.X))
    np.testing.assert_allclose(found, source.predict(table.drop(columns="y").loc[pair.test.X.index]), 1e-5)


@pytest.mark.parametrize("train", [lightgbm_of, xgboost_of])
@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: levels[0])
def test_levels_that_look_like_numbers_or_gaps_stay_levels(levels, train, tmp_path):
    source = train(table := loans(levels))
    table.to_csv(path := tmp_path / "loans.csv", index=False)
    for given in (table, path):
        found = review(given, "y", {"x": 1}, model=source)
        assert_scored_alike(found.pair, source, table)
        np.testing.assert_allclose(found.reference.predict(table), source.predict(table[["x", NAME]]), 1e-5)


@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: levels[0])
def test_they_stay_levels_when_a_file_is_scored(levels):
    source = lightgbm_of(table := loans(levels))
    model, content = import_model(source), table.to_csv(index=False).encode()
    scored = score(model, read_for(model, content, "loans.csv", ReadOptions()).frame).frame
    np.testing.assert_allclose(scored.prediction, source.predict(table[["x", NAME]]))


def test_the_summary_says_what_reading_changed(tmp_path):
    loans(["?", "own", "rent"]).to_csv(path := tmp_path / "loans.csv", index=False)
    assert "Read '?' as missing" in repr(review(path, "y"))


def test_a_command_reads_the_table_and_its_test_file_for_the_model(tmp_path):
    source = lightgbm_of(table := loans(["36 months", "60 months", "NA"]))
    files = Files(None, tmp_path / "loans.csv", tmp_path / "model.txt", tmp_path / "later.csv")
    table[:300].to_csv(files.data, index=False)
    table[300:].to_csv(files.test, index=False)
    source.booster_.save_model(files.model)
    assert_scored_alike(fit_pair(*open_files(files, Request(), ReadOptions())), source, table)


@pytest.mark.parametrize("levels", [["C", "A", "B"], ["high", "medium", "low"]])
def test_a_recorded_sign_is_about_the_models_own_order(levels, tmp_path):
    source = lightgbm_of(table := loans(levels, ordered=True), monotone_constraints=[0, 1])
    found = review(table.astype({NAME: "str"}), "y", model=source)
    assert found.experiment.roles[NAME].order == tuple(levels)
    assert found.verdicts.iloc[0, :2].tolist() == ["proved", "proved"]
    export_model(found.reference, path := tmp_path / "again.txt")
    again = import_model(path).predict(lightgbm_input(found.reference, table))
    np.testing.assert_allclose(again, source.predict(table[["x", NAME]]))


def test_cells_that_a_review_would_change_are_refused():
    source = lightgbm_of(table := loans(["rent", "own", "Rent"]))
    with pytest.raises(InputError, match=r"tells '.ent', '.ent' apart"):
        review(table, "y", model=source)
    table = loans(["a", "b"]).assign(x=lambda rows: rows.x.where(rows.x < 1, np.inf))
    source = lightgbm_of(table)
    with pytest.raises(InputError, match="'x' has infinite values"):
        review(table, "y", model=source)
    assert_scored_alike(review(table.replace({"x": np.inf}, 1e300), "y", model=source).pair, source, table)


def test_an_equals_sign_that_lightgbm_loses_still_matches(tmp_path):
    table = loans(["a", "b"]).rename(columns={"x": "=1+1"})
    source = lightgbm_of(table)
    model = import_model(source)
    np.testing.assert_allclose(model.predict(table), source.predict(table.drop(columns="y")))
    assert model.schema_.index("=1+1") == 0
    export_model(found := review(table, "y").constrained, path := tmp_path / "model.txt")
    assert lightgbm.Booster(model_file=path).feature_name() == list(lightgbm_input(found, table))


def test_arguments_in_the_wrong_form_are_named():
    table = loans(["a", "b"])
    with pytest.raises(InputError, match="target must name a column"):
        review(table, table.y)
    with pytest.raises(InputError, match="column that marks the test rows"):
        review(table, "y", test=table.x > 0)
    assert review(table, "y", features=NAME).experiment.features == (NAME,)
