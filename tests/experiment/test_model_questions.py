"""Where a guess about a user's model would change a verdict, Upslope tests it on the table or asks."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.sparse import csr_matrix
from sklearn.neighbors import KNeighborsRegressor

from tests.experiment.own_models import homes
from tests.experiment.test_reviewing import assert_predicts_as, reviewed
from upslope import InputError, ice, import_model, load_model, review, save_model, verify
from upslope.cli import main
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, to_link
from upslope.experiment.pair import fit_pair
from upslope.questions import Question

HOMES = homes()
NUMBERS = HOMES[["floor area", "age"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exit_of(*words):
    try:
        main(list(words))
    except SystemExit as stop:
        return stop.code
    return 0


def boosted(X, y, **settings):
    return xgboost.XGBRegressor(**{"n_estimators": 30, "max_depth": 3, "n_jobs": 1} | settings).fit(X, y)


def untuned(experiment, table):
    return fit_pair(experiment.edit(boosting=experiment.boosting.edit(tune=False, n_estimators=20)), table)


def test_a_model_of_an_array_gets_no_verdict_until_its_columns_are_named():
    usage, debt = np.random.default_rng(0).uniform(size=(2, 200))
    table = pd.DataFrame({"debt": debt, "usage": usage, "risk": usage - debt})
    X, rows = table[["debt", "usage"]], np.column_stack([usage, debt])
    source = boosted(rows, table.risk, monotone_constraints=(1, 0))
    source.save_model("model.json")
    table.to_csv("table.csv", index=False)
    for use in (
        lambda: review(table, "risk", {"debt": 1}, model=source),
        lambda: verify(source, "debt", 1, X),
        lambda: ice(source, X, "debt"),
    ):
        with pytest.raises(Question, match=r"columns=\['debt', 'usage'\]"):
            use()
    with pytest.raises(InputError, match="Give X as an array"):
        verify(KNeighborsRegressor().fit(rows, table.risk), "debt", 1, X)
    assert verify(import_model(source, columns=["usage", "debt"]), "debt", 1, X).status == "violated"
    check = "verify", "model.json", "table.csv", "--up", "debt"
    assert "Add --columns" in exit_of(*check)
    assert exit_of(*check, "--columns", "usage,debt") == 3
    report = "report", "table.csv", "--model", "model.json", "--target", "risk", "-o", "report.html"
    assert "Add --columns debt,usage" in exit_of(*report)


@pytest.mark.parametrize(
    ("logged", "log", "undo"), [("log1p", np.log1p, np.expm1), ("log10", np.log10, None)]
)
def test_other_logarithms_are_asked_about_and_scored_in_real_units(logged, log, undo):
    counts = np.random.default_rng(0).poisson(HOMES.price / 1.5e5)
    table = HOMES.assign(price=counts) if undo else HOMES
    source = boosted(NUMBERS, log(table.price))
    with pytest.raises(Question, match=f"logged='{logged}'") as asked:
        reviewed(table, source, target="price")
    assert asked.value.choices[0].value == logged and f"Add --{logged} " in asked.value.on_command_line()
    found = review(table, "price", model=source, logged=logged)
    save_model(found.reference, "saved")
    expected = undo(source.predict(NUMBERS)) if undo else 10.0 ** source.predict(NUMBERS)
    for model in (found.reference, load_model("saved")):
        np.testing.assert_allclose(model.predict(table), expected, 1e-4, 1e-5)
    assert "more accurate than" not in found.findings["gap"].verdict


def test_a_model_in_other_units_gets_no_verdict():
    for y in (HOMES.price / 1000, np.sqrt(HOMES.price), HOMES.price * 3):
        with pytest.raises(InputError, match="does not fit the table"):
            reviewed(HOMES, boosted(NUMBERS, y), target="price")


def test_the_challenger_has_a_tweedie_models_power():
    light = lightgbm.LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2, verbose=-1, n_jobs=1)
    settings = {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}
    for source in (light.fit(NUMBERS, HOMES.price), boosted(NUMBERS, HOMES.price, **settings)):
        challenger = reviewed(HOMES, source)[0].boosting
        assert (challenger.loss, challenger.power) == ("tweedie", 1.2)


def coded(table, codes):
    return table[["floor area", "age"]].assign(town=table.town.map(codes))


@pytest.mark.parametrize("way", ["sorted", "as in R", "as first seen"])
@pytest.mark.parametrize("categories", [[], ["town"]])
def test_usual_level_codes_are_found_from_the_target(way, categories):
    table = pd.concat([HOMES[HOMES.town == "Cedar"][:1], HOMES], ignore_index=True)
    levels = table.town.unique() if way == "as first seen" else sorted(table.town.unique())
    codes = {level: code + (way == "as in R") for code, level in enumerate(levels)}
    source = lightgbm.LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1)
    source.fit(coded(table, codes), table.price, categorical_feature=categories)
    pair = untuned(*reviewed(table, source))
    assert_predicts_as(pair, lambda rows: source.predict(coded(rows, codes)), table)
    assert not pair.reference.notes


def test_unusual_level_codes_are_asked_for_and_saved():
    codes = {"Ash": 1, "Birch": 2, "Cedar": 0}
    table = HOMES.sort_values("town", ignore_index=True)
    source = boosted(coded(table, codes), table.price)
    with pytest.raises(Question, match="levels=") as asked:
        reviewed(table, source)
    assert asked.value.choices[0].value == {"town": codes}
    experiment, whole = reviewed(table, source, levels={"town": codes})
    assert experiment_from_text(experiment_to_text(experiment)) == experiment
    assert from_link(to_link(experiment)).open(whole) == experiment
    assert_predicts_as(untuned(experiment, whole), lambda rows: source.predict(coded(rows, codes)), table)
    with pytest.raises(InputError, match="lack a code for 'Cedar'"):
        reviewed(table, source, levels={"town": {"Ash": 1, "Birch": 2}})


def test_codes_that_no_usual_way_gives_are_asked_for():
    with pytest.raises(Question, match="put those in the table"):
        reviewed(HOMES, boosted(coded(HOMES, {"Ash": 10, "Birch": 20, "Cedar": 30}), HOMES.price))


def test_a_lightgbm_factor_from_r_is_numbered_from_1():
    X = coded(HOMES, {"Ash": 1, "Birch": 2, "Cedar": 3})
    source = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(X, HOMES.price, categorical_feature=["town"]), 9
    )
    found = import_model(source).predict(HOMES.astype({"town": "category"}))
    np.testing.assert_allclose(found, source.predict(X))


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_a_model_of_a_sparse_matrix_is_not_proved(method):
    table = pd.DataFrame({"x": np.arange(200) % 5.0}).assign(y=lambda rows: rows.x + 6 * (rows.x == 0))
    rows = csr_matrix(table[["x"]])
    source = boosted(rows, table.y, monotone_constraints=(1,), tree_method=method)
    np.testing.assert_allclose(source.predict(rows[:5]), [6, 1, 2, 3, 4], atol=0.05)
    source.save_model("model.json")
    table.to_csv("table.csv", index=False)
    for use in (lambda: verify(source, "x", 1, table[["x"]]), lambda: review(table, "y", model=source)):
        with pytest.raises(Question, match="zero_is_missing=True"):
            use()
    model = import_model(source, zero_is_missing=True)
    np.testing.assert_allclose(model.predict(rows.toarray()), source.predict(rows), 1e-5)
    assert verify(model, 0, 1).status == "violated"
    assert_predicts_as(
        untuned(*reviewed(table, source, zero_is_missing=True)),
        lambda some: source.predict(csr_matrix(some[["x"]])),
        table,
    )
    check = "verify", "model.json", "table.csv", "--columns", "x", "--up", "x"
    assert "Add --zero-is-missing" in exit_of(*check)
    assert (exit_of(*check, "--zero-is-missing"), exit_of(*check, "--no-zero-is-missing")) == (3, 0)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_a_model_of_a_dense_table_with_zeros_raises_no_question(method):
    table = pd.get_dummies(HOMES, dtype=float).assign(age=(HOMES.age - 30).clip(0))
    source = boosted(X := table.drop(columns="price"), table.price, tree_method=method)
    assert verify(source, "floor area", -1, X).status == "violated"
    assert not reviewed(table, source, target="price")[0].reference.usage.sparse


def test_a_level_is_not_taken_for_a_zero():
    source = boosted(coded(HOMES, {"Ash": 1, "Birch": 2, "Cedar": 3}), HOMES.price)
    assert reviewed(HOMES.assign(age=HOMES.age.clip(1)), source)[0].reference.usage.levels["town"]["Ash"] == 1


def test_an_early_stopped_file_is_asked_where_it_stops():
    train, test = (
        xgboost.DMatrix(NUMBERS[part], HOMES.price[part]) for part in (slice(400), slice(400, 600))
    )
    options = {"evals": [(test, "test")], "early_stopping_rounds": 5, "verbose_eval": False}
    source = xgboost.train({"nthread": 1}, train, 50, **options)
    source.save_model("model.json")
    assert verify(source, "age", 1).status == "violated"  # The object itself uses all its trees.
    for use in (
        lambda: verify(import_model("model.json"), "age", 1),
        lambda: review(HOMES, "price", model="model.json"),
    ):
        with pytest.raises(Question, match="best_round=True"):
            use()
    assert "Add --best-round" in exit_of("verify", "model.json", "--up", "age")
    for best, rounds in ((True, source.best_iteration + 1), (False, 0)):
        model = import_model("model.json", best_round=best)
        np.testing.assert_allclose(
            model.predict(NUMBERS[400:]), source.predict(test, iteration_range=(0, rounds)), 1e-5
        )
        assert verify(model, "age", 1).status == "violated"
        assert len(model.notes) == best


@pytest.mark.parametrize("signs", [[1, 0], "(1,0)", {"floor area": 1}])
def test_the_settings_that_version_1_recorded_are_read(signs):
    X = NUMBERS.assign(age=NUMBERS.age.mask(NUMBERS.age > 60, -999))
    source = boosted(X, HOMES.price, missing=-999)
    document = json.loads(source.get_booster().save_raw("json"))
    recorded = {"missing": -999, "monotone_constraints": signs, "_estimator_type": "regressor"}
    document["learner"]["attributes"]["scikit_learn"] = json.dumps(recorded)
    Path("old.json").write_text(json.dumps(document))
    np.testing.assert_allclose(import_model("old.json").predict(X), source.predict(X), 1e-5)
    assert import_model("old.json").recorded_signs == {"floor area": 1}


def test_old_binary_files_and_dumps_are_told_how_to_convert():
    for form in ("text", "json"):
        boosted(NUMBERS, HOMES.price).get_booster().dump_model("dump", dump_format=form)
        with pytest.raises(InputError, match=r"dump of XGBoost's trees.*save_model"):
            import_model("dump")
    for mark in (b"binf", b""):
        Path("old").write_bytes(mark + b"\0\0\0?" + bytes(140) + b"reg:linear\x06" + bytes(7) + b"gbtree")
        with pytest.raises(InputError, match=r"old binary format.*save_model"):
            import_model("old")
