import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from tests.interchange.sources import as_codes, table
from upslope import BoostedRegressor, InputError, contributions, ice, severity, verify
from upslope.explain.rules import verdict_text

X, y = table(gaps=0)
X = X.assign(town=X["town"].astype("str"), rooms=np.arange(len(X)) % 5, day=pd.Timestamp("2020", tz="CET"))
NUMBERS = as_codes(table(gaps=0)[0])


def pipeline(last):
    numbers = ["floor area", "age", "debt", "rooms"]
    columns = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", numbers))
    return make_pipeline(columns, PCA(), last)


def test_a_pipeline_gets_curves_on_the_tables_own_values():
    source = pipeline(LogisticRegression(max_iter=999)).fit(X, y > 1)
    for name, size in (("floor area", 100), ("rooms", 5), ("town", 6)):
        curves = ice(source, X, name)
        assert len(curves.grid) == size and set(curves.grid) <= set(X[name])
        np.testing.assert_allclose(
            curves.individual[:, 3], source.predict_proba(X.assign(**{name: curves.grid[3]}))[:, 1]
        )


def test_it_is_violated_or_unknown_but_never_proved():
    source = pipeline(Ridge()).fit(X, y)
    undecided = verify(source, "floor area", 1, X)
    assert undecided.status == "unknown" and "its step PCA" in verdict_text(undecided, "row")
    assert "its step PCA" in repr(undecided)
    assert verdict_text(undecided, "row").startswith("No violation in 500 rows; this model cannot be proved.")
    verdict = verify(source, "floor area", -1, X)
    assert (verdict.status, verdict.share) == ("violated", 1)
    assert verdict.example.dtypes.equals(X.dtypes) and np.diff(source.predict(verdict.example)) > 0
    assert severity(source, "floor area", -1, X).worst > 1


@pytest.mark.parametrize(
    "source", [KNeighborsRegressor(), lightgbm.LGBMRegressor(n_estimators=9, linear_tree=True, verbose=-1)]
)
def test_arrays_and_trees_that_cannot_be_imported(source):
    rows = NUMBERS.to_numpy() if isinstance(source, KNeighborsRegressor) else NUMBERS
    verdict = verify(source.fit(rows, y), 0, -1, rows)
    assert type(verdict.example) is type(rows) and np.diff(source.predict(verdict.example)) > 0


def test_rounding_is_no_violation():
    class Flat:
        def predict(self, rows):
            area = rows["floor area"].to_numpy()
            return (area + rows["age"] + 9) - area

    assert [verify(Flat(), "floor area", sign, X).status for sign in (1, -1)] == ["unknown"] * 2


def test_a_score_stands_in_for_a_probability():
    source = make_pipeline(PCA(), LinearSVC()).fit(NUMBERS, np.where(y > 1, "yes", "no"))
    assert np.diff(source.decision_function(verify(source, "debt", 1, NUMBERS).example)) < 0


def test_a_search_over_upslopes_own_models_is_proved():
    search = GridSearchCV(BoostedRegressor(5, monotonic_cst={"debt": -1}), {"max_depth": [1, 2]}, cv=2)
    assert verify(search.fit(NUMBERS, y), "debt", -1).status == "proved"


def test_what_a_grid_cannot_give_is_refused():
    source = KNeighborsRegressor().fit(NUMBERS, y)
    for call in (lambda: verify(source, "age", 1), lambda: contributions(source, NUMBERS)):
        with pytest.raises(InputError, match="some rows to verify or ice"):
            call()
    with pytest.raises(InputError, match="3 classes"):
        ice(LogisticRegression(max_iter=999).fit(NUMBERS, np.arange(len(y)) % 3), NUMBERS, "age")
