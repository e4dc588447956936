import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

from upslope import BoostedClassifier, BoostedRegressor, InputError, marginal_effects, review


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.integers(500, 4000, 600),
            "rate": rng.random(600),
            "grade": pd.Categorical.from_codes(
                rng.integers(0, 3, 600), ["low", "fair", "high"], ordered=True
            ),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, 600), "D"),
            "town": rng.choice(["a", "b"], 600),
            "view": rng.integers(0, 2, 600),
        }
    )
    y = 10 * X.area + 20_000 * (X.rate > 0.5) + 3000.0 * X.grade.cat.codes + 5000 * X.view
    return X, y + rng.normal(0, 100, 600)


@pytest.fixture(scope="module")
def boosted(houses):
    return BoostedRegressor(n_estimators=60).fit(*houses)


def test_steps_are_round_and_categories_have_none(houses, boosted):
    steps = marginal_effects(boosted, houses[0])["step"].to_dict()
    assert steps == pytest.approx({"area": 100, "rate": 0.01, "grade": 1, "sold": 30, "view": 1}, rel=1e-9)


@pytest.mark.parametrize("kind", ["regressor", "classifier", "black box"])
def test_figures_are_those_of_predicting_twice(houses, kind):
    X, y = houses[0][["area", "rate"]], houses[1]
    model = {
        "regressor": lambda: BoostedRegressor(n_estimators=30).fit(X, y),
        "classifier": lambda: BoostedClassifier(n_estimators=30).fit(X, y > y.median()),
        "black box": lambda: KNeighborsRegressor().fit(X, y),
    }[kind]()
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if kind == "classifier" else model.predict
    changes = predict(X.assign(area=X.area + 7)) - predict(X)
    found = marginal_effects(model, X, steps={"area": 7}).loc["area"]
    assert found.tolist() == pytest.approx(
        [7, changes.mean(), *np.quantile(changes, [0.5, 0.1, 0.9]), np.mean(changes == 0)]
    )


def test_rows_that_cannot_rise_are_passed_over(houses, boosted):
    assert marginal_effects(boosted, houses[0]).loc["grade", "mean"] == pytest.approx(3000, rel=0.15)
    X = pd.DataFrame({"x": [-9, np.nan, 0, 1, 2] * 40})
    model = BoostedRegressor(codes=[-9], min_samples_leaf=1).fit(X, [90, 50, 0, 1, 2] * 40)
    assert marginal_effects(model, X[:4]).loc["x", "mean"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"aera": 1}, "no feature 'aera'"),
        ({"area": 0}, "above zero"),
        ({"area": "1"}, "above zero"),
        ({"grade": 0.5}, "whole number of levels"),
        ({"town": 1}, "unordered category"),
    ],
)
def test_a_bad_step_is_refused(houses, boosted, steps, message):
    with pytest.raises(InputError, match=message):
        marginal_effects(boosted, houses[0], steps)


@pytest.fixture(scope="module")
def reviewed(houses):
    return review(houses[0].assign(price=houses[1]), "price", {"area": 1}, logged=True)


def test_the_finding_is_in_real_units_for_a_logged_target(reviewed):
    finding = reviewed.findings["worth"]
    steps = finding.steps[reviewed.pair.labels[0]]
    assert next(iter(steps)) == "area"
    assert steps["area"].mean == pytest.approx(1000, rel=0.25)
    assert steps["view"].mean == pytest.approx(5000, rel=0.25)
    in_python = marginal_effects(reviewed.constrained, finding.rows.X, {"area": 100})
    assert in_python.loc["area", "mean"] == pytest.approx(steps["area"].mean)
    assert finding.verdict.startswith("For the constrained model, +100 in area raises price by")


def test_the_largest_cliff_is_the_true_one_and_predict_repeats_it(reviewed, houses):
    cliff = reviewed.findings["cliffs"].cliffs[reviewed.pair.labels[0]]
    values = cliff.case.inputs[:, reviewed.pair.dataset.features.index("rate")]
    assert cliff.feature == "rate"
    assert values == pytest.approx(0.5, abs=0.03)
    assert np.diff(np.unique(houses[0].rate).searchsorted(values)) == 1
    two = houses[0].iloc[[cliff.case.row] * 2].assign(rate=values)
    assert np.ptp(reviewed.constrained.predict(two)) == pytest.approx(cliff.size)
