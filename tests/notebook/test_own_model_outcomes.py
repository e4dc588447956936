"""A user's model and its challenger must predict the same thing, or the gap between them means nothing."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from xgboost import XGBRegressor

from upslope import import_model, load_model, review, save_model

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.integers(18, 80, 2500), "bonus": RANDOM.choice([50, 80, 120], 2500)})
YEARS = RANDOM.uniform(0.05, 1, len(X)).round(2)
RATE = X.bonus / 200 * np.exp((50 - X.age) / 60)
CLAIMS = X.assign(exposure=YEARS, claims=RANDOM.poisson(RATE * YEARS))


def counts():
    return XGBRegressor(objective="count:poisson", n_estimators=40, max_depth=2, n_jobs=1)


def test_a_rate_is_taken_as_it_is():
    source = counts().fit(X, CLAIMS.claims / YEARS, sample_weight=YEARS)
    found = review(CLAIMS, "claims", model=source)
    np.testing.assert_allclose(found.reference.predict(X), source.predict(X), 1e-5)
    assert found.experiment.roles.exposure == "exposure"
    assert "add up" not in repr(found)


def test_xgboost_trained_with_a_margin_is_given_one():
    source = counts().fit(X, CLAIMS.claims, base_margin=np.log(YEARS))
    found = review(CLAIMS, "claims", model=source)
    np.testing.assert_allclose(found.reference.predict(X), source.predict(X, base_margin=0 * YEARS), 1e-5)
    assert "trained with a base_margin" in repr(found)


def test_a_model_of_totals_is_not_judged_as_a_rate():
    found = review(CLAIMS, "claims", model=counts().fit(X, CLAIMS.claims))
    assert found.constrained.predict(X).sum() == pytest.approx(CLAIMS.claims.sum(), rel=0.1)
    assert "not used as an exposure" in repr(found)


def test_rates_that_do_not_add_up_are_pointed_out():
    source = counts().fit(X, 3 * CLAIMS.claims / YEARS, sample_weight=YEARS)
    assert "Check that it predicts such a rate" in repr(review(CLAIMS, "claims", model=source))


@pytest.mark.parametrize(
    ("source", "quantile"),
    [
        (LGBMRegressor(objective="quantile", alpha=0.8, n_estimators=5, verbose=-1, n_jobs=1), 0.8),
        (LGBMRegressor(objective="l1", n_estimators=5, verbose=-1, n_jobs=1), 0.5),
        (XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.3, n_estimators=5, n_jobs=1), 0.3),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.7, max_iter=5), 0.7),
        (GradientBoostingRegressor(loss="quantile", alpha=0.2, n_estimators=5), 0.2),
    ],
)
def test_a_quantile_is_challenged_by_the_same_quantile(source, quantile, tmp_path):
    table = X.assign(cost=RATE * np.random.default_rng(1).gamma(4, 100, len(X)))
    save_model(import_model(source.fit(X, table.cost)), path := tmp_path / "model")
    found = review(table, "cost", model=load_model(path))
    assert (table.cost <= found.constrained.predict(X)).mean() == pytest.approx(quantile, abs=0.04)
