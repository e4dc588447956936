import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import GridSearchCV

from tests.interchange.sources import LIBRARIES, as_codes, assert_close, response, table
from upslope import import_model, load_model, save_model
from upslope.interchange.nodes import LEAF, float32_bound


def on_thresholds(model, X, random):
    """Rows whose numbers lie on the model's thresholds, in float64 and float32, or one float either side."""
    X, nodes = X.copy(), model.form.source.nodes
    for index, name in enumerate(X):
        edges = nodes.threshold[(nodes.feature == index) & (np.abs(nodes.threshold) < 1e30)]
        if X[name].dtype.kind == "f":
            single = np.append(edges, [0, 1e-36, -1e-35]).astype(np.float32)
            exact = np.concatenate([edges, single, np.nextafter(single, np.float32(np.inf))])
            values = np.concatenate([exact, np.nextafter(exact, np.inf), np.nextafter(exact, -np.inf)])
            X[name] = X[name].where(X[name].isna(), random.choice(values, len(X)))
    return X


@pytest.mark.parametrize("library", LIBRARIES)
def test_predictions_equal_the_source_over_its_options(library, tmp_path):
    for seed in range(42):
        source, X = LIBRARIES[library](seed, *table(seed, gaps=0.1 * (seed % 3 > 0)))
        model = import_model(source)
        if not type(source).__name__.startswith("Gradient"):
            X = X.mask(np.random.default_rng(seed).random(X.shape) < 0.05)
        X = pd.concat([X, on_thresholds(model, X, np.random.default_rng(seed))])
        expected = response(source, X)
        assert_close(response(model, X), expected)
        if hasattr(source, "predict_proba"):
            clear = np.abs(expected - 0.5) > 1e-6
            np.testing.assert_array_equal(model.predict(X)[clear], source.predict(X)[clear])
        save_model(model, tmp_path / "saved")
        np.testing.assert_array_equal(response(load_model(tmp_path / "saved"), X), response(model, X))
        if library == "XGBoost" and np.isnan(source.missing):
            for name in ("model.json", "model.ubj"):
                source.save_model(tmp_path / name)
                assert_close(response(import_model(tmp_path / name), X), expected)
        if library == "LightGBM":
            source.booster_.save_model(tmp_path / "model.txt")
            assert_close(response(import_model(tmp_path / "model.txt"), X), expected)


def test_rows_on_xgboost_thresholds_reach_the_same_leaves():
    X, y = table(gaps=0)
    X = as_codes(X).astype(float)
    source = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    model = import_model(source)
    rows, nodes = on_thresholds(model, X, np.random.default_rng(0)), model.form.source.nodes
    leaves = source.apply(rows).astype(int) + nodes.starts[:-1]
    assert (nodes.feature[leaves] == LEAF).all()
    np.testing.assert_allclose(model.predict(rows), nodes.base + nodes.value[leaves].sum(axis=1), rtol=1e-13)


def test_float32_bound_is_the_last_float64_that_rounds_low_enough():
    random = np.random.default_rng(0)
    values = np.append(random.normal(size=500) * 10.0 ** random.integers(-46, 38, 500), [0, 1, -2, 3.4e38])
    thresholds = np.append(values, values.astype(np.float32))
    bounds = float32_bound(thresholds)
    assert (bounds.astype(np.float32) <= thresholds).all()
    assert (np.nextafter(bounds, np.inf).astype(np.float32) > thresholds).all()


@pytest.mark.parametrize("library", ["XGBoost", "LightGBM"])
def test_any_number_of_levels_in_any_order_or_as_codes(library):
    X, y = table(n=4000, levels=700)
    source, _ = LIBRARIES[library](1, X, y, max_bin=1000, missing=np.nan, tree_method="hist")
    model, expected = import_model(source), response(source, X)
    assert model.structure().trees.joined.level_sets.shape[1] > 4
    for town in (
        X["town"].cat.reorder_categories(sorted(X["town"].cat.categories)),
        X["town"].astype(object),
    ):
        assert_close(response(model, X.assign(town=town, extra=1).iloc[:, ::-1]), expected)
    assert_close(response(model, as_codes(X).to_numpy()), expected)


def test_categories_given_as_large_or_unknown_codes():
    X, y = table()
    rows = as_codes(X).to_numpy() * [1, 70, 1, 1]
    trial = rows.copy()
    trial[::2, 1] = np.resize([-1, 3, 70.5, 351, 99_999], 250)
    sources = [
        xgboost.XGBRegressor(n_estimators=9, feature_types=list("qcqq"), enable_categorical=True).fit(
            rows, y
        ),
        lightgbm.train(
            {"verbose": -1, "min_data_per_group": 1}, lightgbm.Dataset(rows, y, categorical_feature=[1]), 9
        ),
        HistGradientBoostingRegressor(max_iter=9, categorical_features=[1]).fit(rows, y),
    ]
    for source in sources:
        model = import_model(source)
        assert not model.schema_.named
        assert_close(model.predict(trial), source.predict(trial))


def test_xgboost_levels_that_its_file_garbles_go_by_their_order():
    X, y = table(levels=3)
    X["town"] = X["town"].cat.rename_categories(["Zürich", "Genève", "Bern"])
    source = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, y)
    assert_close(import_model(source).predict(X), source.predict(X))


@pytest.mark.parametrize("twin", [False, True])
def test_lightgbm_ordered_categories_find_their_columns(twin):
    X, y = table()
    grade = np.digitize(y + np.random.default_rng(0).normal(size=len(y)), [0, 1])
    X.insert(0, "grade", pd.Categorical.from_codes(grade, ["poor", "fair", "good"], ordered=True))
    X.insert(0, "rooms", np.arange(len(X)) % (3 if twin else 5))
    source = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(X, y)
    model = import_model(source)
    assert (model.schema_.columns[1].kind, bool(model.notes)) == ("number" if twin else "ordered", twin)
    assert_close(model.predict(X.astype({"grade": object})), source.predict(X))


def test_a_booster_uses_all_its_trees_and_says_so():
    X, y = table()
    options = {"n_estimators": 50, "learning_rate": 1, "early_stopping_rounds": 3, "enable_categorical": True}
    booster = (
        xgboost.XGBRegressor(**options)
        .fit(X[99:], y[99:], eval_set=[(X[:99], y[:99])], verbose=0)
        .get_booster()
    )
    model = import_model(booster)
    assert_close(model.predict(X), booster.inplace_predict(X))
    assert "Booster.predict" in model.notes[0]


def test_recorded_signs_and_searches():
    X, y = table(gaps=0)
    X, signs = as_codes(X), [1, 0, 0, -1]
    search = GridSearchCV(RandomForestRegressor(3, monotonic_cst=signs), {"max_depth": [2, 4]}, cv=2).fit(
        X, y
    )
    assert_close(import_model(search).predict(X), search.predict(X))
    for source in (
        search,
        xgboost.XGBRegressor(n_estimators=2, monotone_constraints=tuple(signs)).fit(X, y),
        lightgbm.LGBMRegressor(n_estimators=2, monotone_constraints=signs, verbose=-1).fit(X, y),
        HistGradientBoostingRegressor(max_iter=2, monotonic_cst={"floor area": 1, "debt": -1}).fit(X, y),
    ):
        model = import_model(source)
        assert model.recorded_signs == {model.schema_.names[0]: 1, "debt": -1}


def test_files_as_editors_and_older_versions_leave_them(tmp_path):
    X, y = table()
    X, path = as_codes(X), tmp_path / "model"
    source = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, y)
    path.write_bytes(source.booster_.model_to_string().replace("\n", "\r\n").encode("utf-8-sig"))
    assert_close(import_model(path).predict(X), source.predict(X))

    source = xgboost.XGBRegressor(n_estimators=3).fit(X, y)
    document = json.loads(source.get_booster().save_raw("json"))
    settings, model = (
        document["learner"]["learner_model_param"],
        document["learner"]["gradient_booster"]["model"],
    )
    settings["base_score"] = settings["base_score"].strip("[]")
    del model["cats"], model["iteration_indptr"], settings["num_target"]
    for tree in model["trees"]:
        tree["default_left"] = list(map(bool, tree["default_left"]))
    path.write_text(json.dumps(document, indent=2))
    assert_close(import_model(path).predict(X), source.predict(X))
