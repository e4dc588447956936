"""Wrappers, linear models, scorecards and dummy columns, each against its source."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import linear_model as lines
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tests.interchange.pipelines import GRADES, table
from tests.interchange.sources import assert_close, response
from upslope import InputError, contributions, export_model, ice, import_model, load_model, save_model, verify

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

X, y = table(gaps=0)
X = X.drop(columns="id")
NUMBERS, PRICES, SAYS = X[["floor area", "debt"]], np.exp(y / 3), np.where(y > np.median(y), "sold", "unsold")


def boosting(**options):
    return lightgbm.LGBMRegressor(n_estimators=9, min_child_samples=3, verbose=-1, **options)


def saved(model, folder):
    save_model(model, folder / "model")
    return load_model(folder / "model")


@pytest.mark.parametrize(
    "source",
    [
        lines.LinearRegression(),
        lines.ElasticNetCV(cv=2),
        lines.QuantileRegressor(alpha=0),
        lines.GammaRegressor(),
        lines.TweedieRegressor(power=1.5),
        lines.TweedieRegressor(power=0),
        TransformedTargetRegressor(lines.Ridge(), func=np.log, inverse_func=np.exp),
        TransformedTargetRegressor(lines.Ridge(), transformer=steps.PowerTransformer("box-cox")),
        TransformedTargetRegressor(RandomForestRegressor(3), func=np.sqrt, inverse_func=np.square),
        TransformedTargetRegressor(boosting(), func=np.negative, inverse_func=np.negative),
        GridSearchCV(make_pipeline(steps.StandardScaler(), lines.Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
        make_pipeline(SelectKBest(f_regression, k=1), boosting()),
        make_pipeline(boosting(monotone_constraints=[1, 0])),
    ],
)
def test_regressors(source, tmp_path):
    model = saved(import_model(source.fit(NUMBERS, PRICES)), tmp_path)
    assert_close(model.predict(NUMBERS), source.predict(NUMBERS))
    assert np.diff(source.predict(verify(model, "floor area", -1).example)) > 0


@pytest.mark.parametrize(
    "source",
    [
        lines.LogisticRegression(),
        LinearSVC(),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(FrozenEstimator(lines.LogisticRegression().fit(NUMBERS, SAYS))),
        FixedThresholdClassifier(lines.LogisticRegression(), threshold=0.3),
        FixedThresholdClassifier(lines.LogisticRegression(), threshold=0.3, pos_label="sold"),
        FixedThresholdClassifier(
            lines.LogisticRegression(), threshold=1, response_method="decision_function"
        ),
        TunedThresholdClassifierCV(CalibratedClassifierCV(lines.LogisticRegression(), cv=2), cv=2),
    ],
)
def test_classifiers_decide_as_their_sources(source, tmp_path):
    model = saved(import_model(source.fit(NUMBERS, SAYS)), tmp_path)
    assert model.predict(NUMBERS).tolist() == source.predict(NUMBERS).tolist()
    assert hasattr(model, "predict_proba") == hasattr(source, "predict_proba")
    assert verify(model, "floor area", -1).status == "proved"


@pytest.mark.parametrize("kind", [lightgbm.LGBMClassifier, xgboost.XGBClassifier])
def test_a_falling_calibrator_reverses_the_recorded_sign(kind):
    inner = kind(n_estimators=5, monotone_constraints=(1, 0), verbosity=0).fit(NUMBERS, SAYS == "sold")
    source = CalibratedClassifierCV(FrozenEstimator(inner)).fit(NUMBERS, SAYS != "sold")
    assert import_model(source).recorded_signs in ({"floor area": -1}, {"floor_area": -1})
    assert verify(source, "floor area", -1).status == "proved"
    assert np.diff(response(source, verify(source, "floor area", 1).example)) < 0


def test_a_monotone_model_behind_a_logarithm_is_proved_where_that_is_defined():
    source = make_pipeline(steps.FunctionTransformer(np.log1p), boosting(monotone_constraints=[1, -1]))
    model = import_model(source.fit(NUMBERS, y))
    assert model.recorded_signs == {"floor area": 1, "debt": -1}
    verdict = verify(model, "debt", -1)
    assert verdict.status == "proved" and "values from -1, for which the model's steps" in verdict.covers
    with np.errstate(invalid="ignore"):
        assert_close(model.predict(-NUMBERS), source.predict(-NUMBERS))


def test_a_scorecard_has_steps_in_the_tables_units_and_one_contribution_for_a_column():
    bins = steps.KBinsDiscretizer(3, strategy="uniform")
    columns = make_column_transformer((bins, ["floor area"]), (steps.OneHotEncoder(), ["town", "grade"]))
    source = make_pipeline(columns, lines.LogisticRegression()).fit(X, SAYS == "sold")
    curves = ice(source, X, "floor area")
    np.testing.assert_allclose(curves.edges, np.linspace(17.3, 6 * 17.3, 4)[1:-1])
    assert verify(source, "floor area", 1).status == "proved"
    ranked = X.assign(grade=pd.Categorical(X["grade"], GRADES, ordered=True))
    assert [verify(source, "grade", sign, ranked).status for sign in (1, -1)] == ["proved", "violated"]
    found = contributions(source, X[:1], background=X[1:2])
    assert found.features == ("floor area", "town", "grade")
    for at, name in enumerate(found.features):
        changed = X[1:2].assign(**{name: X[name][0]})
        gain = source.decision_function(changed) - source.decision_function(X[1:2])
        assert found.values[0, at] == pytest.approx(gain[0])


def test_what_the_source_refuses_gets_no_prediction():
    columns = make_column_transformer((steps.PowerTransformer("box-cox"), [0]), (steps.OneHotEncoder(), [1]))
    model = import_model(make_pipeline(columns, lines.Ridge()).fit(X, y))
    for change, message in [
        ({"floor area": np.nan}, "no missing value in 'floor area'"),
        ({"floor area": -3.0}, "not defined for -3 in 'floor area'"),
        ({"town": "abroad"}, "levels of 'town' that it has not seen: 'abroad'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(X.assign(**change))


def test_a_declared_order_takes_a_rule_beside_gaps_and_unseen_levels():
    encoder = steps.OrdinalEncoder(categories=[GRADES], handle_unknown="use_encoded_value", unknown_value=-1)
    filled = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    source = make_pipeline(make_column_transformer((filled, ["grade"])), boosting(monotone_constraints=[1]))
    rows = pd.DataFrame({"grade": ["ruined", np.nan, *GRADES]})
    assert import_model(source.fit(X, y)).recorded_signs == {"grade": 1}
    assert verify(source, "grade", 1, rows).status == "proved"
    assert ice(source, rows, "grade").grid.tolist() == GRADES


def test_a_models_own_categories_pass_through_a_pipeline():
    columns = make_column_transformer((steps.StandardScaler(), ["debt"]), remainder="passthrough")
    rows = X.astype({"town": "category", "grade": "category"})
    last = HistGradientBoostingRegressor(max_iter=9, categorical_features="from_dtype")
    source = make_pipeline(columns.set_output(transform="pandas"), last).fit(rows, y)
    assert_close(import_model(source).predict(rows), source.predict(rows))


def test_float32_columns_are_rounded_as_the_pipeline_rounds_them():
    rows = pd.DataFrame(np.random.default_rng(0).integers(40, size=(len(y), 4)) / 7, dtype=np.float32)
    source = make_pipeline(steps.StandardScaler(), xgboost.XGBRegressor(n_estimators=9))
    source.fit(rows := rows.add_prefix("c"), y)
    assert_close(import_model(source, like=rows).predict(rows), source.predict(rows))
    with pytest.raises(InputError, match="like="):
        import_model(source).predict(rows)


@pytest.mark.parametrize(
    ("first", "named"),
    [
        (steps.PolynomialFeatures(), "PolynomialFeatures"),
        (steps.Normalizer(), "Normalizer"),
        (steps.FunctionTransformer(lambda rows: rows + 1), "<lambda>"),
        (type("Mine", (steps.StandardScaler,), {})(), "Mine"),
    ],
)
def test_a_step_that_cannot_be_followed_is_named_and_never_proved(first, named):
    source = make_pipeline(first, lines.Ridge(positive=True)).fit(NUMBERS, y)
    with pytest.raises(InputError, match=named):
        import_model(source)
    verdict = verify(source, "floor area", 1, NUMBERS)
    assert verdict.status != "proved" and (verdict.status == "violated" or named in verdict.covers)


@pytest.mark.parametrize("options", [{}, {"drop_first": True}, {"dummy_na": True}])
@pytest.mark.parametrize("source", [boosting(), make_pipeline(steps.StandardScaler(), lines.Ridge())])
def test_dummy_columns_are_matched_to_their_column(source, options):
    rows = X.assign(town=X["town"].mask(X.index < 9).replace("N", "far north"), rooms=np.arange(len(X)) % 3)
    dummies = pd.get_dummies(rows, columns=["town", "grade", "rooms"], dtype=float, **options)
    model = import_model(source.fit(dummies, y), like=rows)
    assert len(model.schema_.names) == rows.shape[1] and "'town' as the dummy" in model.notes[0]
    assert_close(model.predict(rows), source.predict(dummies))
    assert_close(
        ice(source, rows, "town").individual[9:, 0].mean(), model.predict(rows[9:].assign(town="E")).mean()
    )
    assert contributions(source, rows).values.shape == rows.shape


def test_an_import_with_steps_that_sql_lacks_is_not_exported(tmp_path):
    with pytest.raises(InputError, match="save_model"):
        export_model(import_model(lines.Ridge().fit(NUMBERS, y)), tmp_path / "model.sql")
