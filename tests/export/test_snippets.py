import io

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from tests.export.loans import KINDS, SIGNS, loans_csv, pair_of
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.export.snippets import LIBRARIES, snippet


def run(library, pair):
    names = {}
    exec(snippet(library, pair.experiment, pair.train), names)
    return names


def assert_same_models(names, pair):
    for name, model in pair.models.items():
        rows = model.encode(pair.test.X)
        np.testing.assert_array_equal(names[name.lower()].response(rows), model.response(rows))
    assert names["test"].X.equals(pair.test.X)


@pytest.mark.parametrize("kind", KINDS)
def test_the_upslope_snippet_trains_the_dashboards_models(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_bytes(loans_csv())
    names = run("Upslope", pair_of(kind))
    assert_same_models(names, pair_of(kind))
    assert names["signs"] == SIGNS
    assert "os" not in names


@pytest.mark.parametrize("signs", [{}, {"grade": 1}])
def test_the_upslope_snippet_follows_a_presets_edits(signs):
    opened, table = open_named("king_county")
    holdout = {"share": 0.3, "by": "date", "column": "date"}
    forest = opened.forest.edit(n_estimators=2)
    pair = fit_pair(opened.edit(signs=signs, left_out=("lat",), holdout=holdout, forest=forest), table)
    assert_same_models(run("Upslope", pair), pair)


@pytest.mark.parametrize("kind", ["forest", "poisson", "svm"])
@pytest.mark.parametrize("library", LIBRARIES[1:])
@threadpool_limits.wrap(1)
def test_another_library_gets_each_sign_on_its_own_column(library, kind):
    pair, table = pair_of(kind), pd.read_csv(io.BytesIO(loans_csv())).iloc[:, ::-1]
    names = run(library, pair)
    model, prepare = names["model"].set_params(learning_rate=0.3), names["prepare"]
    model.set_params(**{"max_iter": 20} if library == "scikit-learn" else {"n_estimators": 20, "n_jobs": 1})
    X = prepare(table)
    np.testing.assert_array_equal(X.isna(), pair.dataset.X.isna())
    model.fit(X, pair.dataset.y)
    grids = {"=1+1": range(30, 70, 5), "<b>": range(6), "rate, %": ["low", "medium", "high"]}
    for name, grid in grids.items():
        rows = [prepare(table.assign(**{name: value})) for value in grid]
        curves = [model.predict_proba(X)[:, 1] if kind == "svm" else model.predict(X) for X in rows]
        moves = SIGNS[name] * np.diff(curves, axis=0)
        assert moves.min() >= 0 < moves.max()


def test_another_library_gets_times_of_day_and_far_dates():
    table = pd.read_csv(io.BytesIO(loans_csv()))[:3]
    table["$x$"] = ["1600-01-01 00:00", "9999-12-31 08:00", "9999-12-31 09:00"]
    assert (np.diff(run("scikit-learn", pair_of("forest"))["prepare"](table)["f3"]) > 0).all()
