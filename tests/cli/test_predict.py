from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.export.loans import loans, pair_of
from upslope import BoostedClassifier, ForestRegressor, load_model, read_table, save_model
from upslope.cli import main
from upslope.data.loading import SHIPPED
from upslope.data.presets import CALIFORNIA
from upslope.experiment.opening import first_experiment, open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.setting_groups import Source
from upslope.explain.reasons import reason_codes
from upslope.export.table_model import table_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(table_model(pair_of("logged")), "model")
    loans().to_csv("new.csv", index=False)


def predict(*options, table="new.csv"):
    main(["predict", "model", table, "-o", "out.csv", *options])
    numbers = pd.read_csv("out.csv").select_dtypes(float).columns
    # Before pandas 3.1, its own parser can miss a number's last digit.
    return pd.read_csv("out.csv", converters=dict.fromkeys(numbers, lambda cell: float(cell or "nan")))


def expected(kind="logged"):
    pair = pair_of(kind)
    return pair.real(pair.constrained.response(pair.constrained.encode(pair.dataset.X)))


def test_every_row_keeps_its_cells_and_gains_a_prediction():
    loans().assign(id=[f"{row:05}" for row in range(400)], prediction="mine").to_csv("new.csv", index=False)
    scored = predict()
    np.testing.assert_array_equal(scored["upslope_prediction"], expected())
    assert list(scored.columns[:3]) == ["'=1+1", "<b>", "rate, %"]
    assert '"00007","mine"' in Path("out.csv").read_text("utf-8")
    Path("out.csv").rename("again.csv")
    np.testing.assert_array_equal(predict(table="again.csv").iloc[:, -1], expected())


def test_a_file_as_people_save_it_gives_the_same_predictions():
    untidy = loans().iloc[:, ::-1].rename(columns={"âge": " ÂGE", "a:b": "A:B"})
    untidy["rate, %"] = untidy["rate, %"].str.title()
    untidy = untidy.assign(note=["n.k.", *range(399)], seen="03/04/2024")  # Ambiguous, but not needed.
    text = untidy.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    Path("new.csv").write_text(f"New loans\n\n{text}\n", "cp1252")
    np.testing.assert_array_equal(predict()["prediction"], expected())
    untidy.rename(columns={"=1+1": "'=1+1"}).to_excel("new.xlsx", index=False)
    np.testing.assert_array_equal(predict(table="new.xlsx")["prediction"], expected())


def test_a_row_scores_alone_as_among_others():
    for row in [*range(6), loans()["âge"].isna().idxmax(), (loans()["a:b"] == "1.0").idxmax()]:
        loans()[row : row + 1].to_csv("new.csv", index=False)
        assert predict()["prediction"].item() == expected()[row]


def test_classes_have_names_and_the_users_cutoff_decides():
    pair = pair_of("yes/no boosting")
    experiment = pair.experiment.edit(decision={"high_is_good": False, "cutoff": 0.2})
    save_model(table_model(replace(pair, experiment=experiment)), "model")
    scored, chances = predict("--reasons", "--most-reasons", "2"), expected("yes/no boosting")
    np.testing.assert_array_equal(scored["probability"], chances)
    assert list(scored["prediction"]) == list(np.where(chances > 0.5, "yes", "no"))
    assert list(scored["decision"]) == list(np.where(chances >= 0.2, "bad", "good"))
    reasons = reason_codes(pair.constrained, pair.dataset.X, False, pair.dataset.quantities, 2)
    assert list(scored["reason_1"].fillna("").str.removeprefix("'")) == list(reasons["reason_1"])
    assert scored["reason_1"].str.startswith("'=1+1").any()
    assert scored.columns[-1] == "reason_2"


def test_a_rate_comes_with_its_total_and_an_svm_with_its_score():
    save_model(table_model(pair_of("poisson")), "model")
    np.testing.assert_array_equal(predict()["expected_total"], expected("poisson") * loans()["years"])
    save_model(table_model(pair_of("threshold")), "model")
    main(["predict", "model", "new.csv", "-o", "out.parquet"])
    np.testing.assert_array_equal(pd.read_parquet("out.parquet")["score"], expected("threshold"))


def test_estimators_fitted_in_python_score_files_too():
    X = (
        loans()
        .iloc[:, :7]
        .astype({"![](u)": "category"})
        .assign(code=["a", "A"] * 200, flag=[True, False] * 200)
    )
    model = BoostedClassifier(10).fit(X, (loans()["paid"] == "yes") ^ (X["code"] == "a"))
    save_model(model, "model")
    X.to_csv("new.csv", index=False)
    np.testing.assert_array_equal(predict()["probability"], model.predict_proba(X)[:, 1])
    with pytest.raises(SystemExit, match="--high-is"):
        predict("--reasons")
    assert predict("--reasons", "--high-is", "bad")["reason_1"].notna().any()

    X = loans()[["=1+1", "years"]]
    model = ForestRegressor(2).fit(X.to_numpy(), loans()["amount"])
    save_model(model, "model")
    with pytest.raises(SystemExit, match="2 columns without names"):
        predict()
    X.to_csv("new.csv", index=False)
    np.testing.assert_array_equal(predict()["prediction"], model.predict(X.to_numpy()))


def test_a_new_level_is_reported(capsys):
    loans(3).assign(**{"a:b": ["East", "north", None]}).to_csv("new.csv", index=False)
    assert predict()["prediction"].notna().all()
    assert "1 row(s) have a level that the model does not know ('East')" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("trained", "saved"),
    [
        (["02139", "10001"], [2139, 10001]),
        (["EU", "NA"], ["EU", "NA"]),
        ([1, 2], ["01", "02"]),
        (list(pd.to_datetime(["2024-01-31", "2024-02-29"])), ["31/01/2024", "29/02/2024"]),
        ([False, True], [0, 1]),
        ([False, True], ["no", "YES"]),
        (["No", "Yes"], ["N", "Y"]),
        (["No", "Yes"], [False, True]),
    ],
)
def test_a_level_keeps_its_meaning_in_another_spelling(trained, saved):
    X = pd.DataFrame({"code": pd.Categorical([*trained, None] * 50), "x": 1.0})
    model = ForestRegressor(2, max_features=1.0).fit(X, [0.0, 1.0, 5.0] * 50)
    save_model(model, "model")
    pd.DataFrame({"code": saved, "x": 1.0}).to_csv("new.csv", index=False)
    assert list(predict()["prediction"]) == pytest.approx([0, 1])


def test_percents_that_lost_their_sign_are_refused_and_an_empty_column_is_noted(capsys):
    X = pd.DataFrame({"rate": np.arange(1, 31) / 100, "age": np.arange(30.0)})
    save_model(ForestRegressor(2).fit(X, X["rate"]), "model")
    X.assign(rate=100 * X["rate"], age=None).to_csv("new.csv", index=False)
    with pytest.raises(SystemExit, match=r"'rate' is typically of size 15.5 here.*--any-scale"):
        predict()
    assert len(predict("--any-scale")) == 30
    assert "'age' has no value" in capsys.readouterr().err
    X.assign(rate=[f"{rate}%" for rate in range(1, 31)]).to_csv("new.csv", index=False)
    predict()
    assert "same unit" not in capsys.readouterr().err


def test_a_question_about_the_file_names_the_option_that_answers_it():
    loans(2).assign(**{"$x$": "03/04/2021"}).to_csv("new.csv", index=False)
    with pytest.raises(SystemExit, match="--date-order 'day-first'"):
        predict()
    assert list(predict("--date-order", "day-first")["$x$"]) == ["2021-04-03"] * 2


def test_a_missing_column_is_named_and_nothing_is_written():
    loans().drop(columns="âge").to_csv("new.csv", index=False)
    with pytest.raises(SystemExit, match=r"lacks the column.*âge"):
        predict()
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("output", ["new.csv", "./model", "link.csv", "no/out.csv", ".", "out.xlsx"])
def test_inputs_are_never_overwritten(output):
    Path("link.csv").symlink_to("new.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(SystemExit, match=r"overwrite an input|Cannot write"):
        main(["predict", "model", "new.csv", "-o", output])
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_an_svm_on_a_rate_has_no_total():
    rate = pair_of("poisson")
    save_model(table_model(fit_pair(rate.experiment.edit(model="svm"), rate.dataset.table)), "model")
    assert list(predict().columns[-2:]) == ["prediction", "score"]


def saved(experiment, table):
    pair = fit_pair(experiment.edit(model="boosting", boosting={"n_estimators": 30}), table)
    save_model(table_model(pair), "model")
    return pair.real(pair.constrained.predict(pair.dataset.X[:50]))


def test_a_presets_model_scores_a_file_in_the_form_of_its_source():
    experiment, table = open_named("king_county")
    wanted, sales = saved(experiment, table), pd.read_parquet(SHIPPED)[:50]
    sales.astype({"date": "datetime64[s]"}).rename(columns={"sqft_lot": "Sqft Lot"}).to_csv(
        "new.csv", index=False, date_format="%m/%d/%Y"
    )
    np.testing.assert_allclose(predict()["prediction"], wanted)
    np.testing.assert_allclose(load_model("model").predict(read_table("new.csv")), wanted)
    table.frame[:50].assign(date="03/04/2015", sqft_lot=1).to_csv("new.csv", index=False)
    np.testing.assert_allclose(predict()["prediction"], wanted)

    inputs = sorted({name for formula in CALIFORNIA.formulas.values() for name in formula.inputs})
    blocks = pd.DataFrame(np.random.default_rng(0).integers(1, 200, (200, len(inputs))), columns=inputs)
    table = CALIFORNIA.table(blocks)
    wanted = saved(
        first_experiment(table, Source(kind="preset", name="california", digest=table.digest)), table
    )
    blocks[:50].to_csv("new.csv", index=False)
    np.testing.assert_allclose(predict()["prediction"], wanted)


def test_a_users_own_column_is_never_derived():
    rows = pd.DataFrame({"year": np.arange(60) % 9 + 2000, "price": np.arange(60) * 1.5})
    saved(*open_file(rows.to_csv(index=False).encode(), "rows.csv"))
    Path("new.csv").write_text("date,rooms\n2014-05-02,3\n")
    with pytest.raises(SystemExit, match=r"lacks the column.*year"):
        predict()


def test_a_private_file_stays_private_when_it_is_replaced():
    Path("out.csv").touch(0o600)
    before = Path("out.csv").stat().st_mode
    predict()
    assert Path("out.csv").stat().st_mode == before


def test_a_name_may_start_with_a_tilde():
    Path("model").rename("~model")
    main(["predict", "~model", "new.csv", "-o", "~draft.csv"])
    assert len(pd.read_csv(Path.cwd() / "~draft.csv")) == 400


def test_trained_levels_that_look_like_gaps_stay_levels(capsys):
    X = pd.DataFrame({"alley": ["NA", "null", "Paved", None] * 30, "fence": ["wood", "wire", None] * 40})
    model = ForestRegressor(n_estimators=5, max_features=1.0).fit(X, [1, 2, 3, 4] * 30)
    save_model(model, "model")
    X.assign(fence=X.fence.fillna("NA")).to_csv("new.csv", index=False)
    np.testing.assert_allclose(predict()["prediction"], model.predict(X))
    assert len(set(model.predict(X).round())) == 4
    assert "does not know" not in capsys.readouterr().err
