import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from tests.export.loans import KINDS, SIGNS, loans, loans_csv, pair_of
from upslope import save_model
from upslope.data.assigning import with_codes
from upslope.data.loading import SHIPPED
from upslope.data.reading import ReadOptions
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair, prepare
from upslope.explain.metrics import R2
from upslope.export import tables
from upslope.export.scoring import score
from upslope.export.snippets import LIBRARIES, predicting_snippet, snippet
from upslope.export.table_model import Handling, table_model


@pytest.fixture(autouse=True)
def beside_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loans.csv").write_bytes(loans_csv())


def run(library, experiment, table=None):
    names, train = {}, prepare(experiment, table or pair_of("forest").dataset.table).train
    code = snippet(library, experiment, train)
    with threadpool_limits(1):  # Their threads spin on a busy machine.
        exec(code.replace("verbose=-1", "verbose=-1, n_jobs=1"), names)
    return names


def printed_score(capsys):
    return float(re.search(r": held-out .* (\S+)\n", capsys.readouterr().out)[1])


def r_squared(names):
    return R2(names["test"].y.to_numpy(), names["predicted"], names["test"].weights)


def assert_same_models(names, pair):
    for name, model in (("constrained", pair.constrained), ("unconstrained", pair.reference)):
        rows = model.encode(pair.test.X)
        np.testing.assert_array_equal(names[name].response(rows), model.response(rows))
    assert names["test"].X.equals(pair.test.X)


@pytest.mark.parametrize("kind", KINDS)
def test_the_upslope_snippet_trains_the_dashboards_models(kind, capsys):
    names = run("Upslope", pair_of(kind).experiment)
    assert_same_models(names, pair_of(kind))
    assert names["signs"] == SIGNS
    assert "os" not in names
    (metric, *scores, _), printed = tables.scores(pair_of(kind)).iloc[0], capsys.readouterr().out
    for label, wanted in zip(("Constrained", "Unconstrained"), scores, strict=True):
        found = re.search(f"{label}: held-out {re.escape(metric)} (.*)", printed)
        assert float(found[1]) == pytest.approx(wanted)


@pytest.mark.parametrize(("kind", "cutoff"), [("logged", 4.0), ("yes/no boosting", 0.3), ("svm", 0.4)])
@pytest.mark.parametrize("high_is_good", [True, False])
def test_the_lines_for_a_model_file_decide_as_the_command_does(kind, cutoff, high_is_good):
    pair, names = pair_of(kind), {}
    handling = replace(Handling.of(table_model(pair).form_), cutoff=cutoff, high_is_good=high_is_good)
    save_model(model := handling.around(pair.constrained), "model")
    loans().to_csv("new_rows.csv", index=False)
    exec(predicting_snippet("model", pair.experiment.source, model.form_.output), names)
    np.testing.assert_array_equal(names["is_good"], score(model, loans()).frame["decision"] == "good")
    assert 0 < names["is_good"].mean() < 1


@pytest.mark.parametrize("signs", [{}, {"grade": 1}])
def test_the_upslope_snippet_follows_a_presets_edits(signs):
    opened, table = open_named("king_county")
    holdout = {"share": 0.3, "by": "date", "column": "date"}
    forest = opened.forest.edit(n_estimators=2)
    pair = fit_pair(
        opened.edit(model="forest", signs=signs, left_out=("lat",), holdout=holdout, forest=forest), table
    )
    assert_same_models(run("Upslope", pair.experiment, table), pair)


@pytest.mark.parametrize("kind", ["forest", "poisson", "svm"])
@pytest.mark.parametrize("library", LIBRARIES[1:])
def test_another_library_gets_each_sign_on_its_own_column(library, kind):
    pair, table = pair_of(kind), pd.read_csv(io.BytesIO(loans_csv())).iloc[:, ::-1]
    names = run(library, pair.experiment.edit(boosting=pair.experiment.boosting.edit(learning_rate=0.3)))
    model, prepared = names["model"], names["prepare"]
    np.testing.assert_array_equal(prepared(table).isna(), pair.dataset.X.isna())
    pd.testing.assert_frame_equal(prepared(table), prepared(pair.dataset.X))
    grids = {"=1+1": range(30, 70, 5), "<b>": range(6), "rate, %": ["low", "medium", "high"]}
    for name, grid in grids.items():
        rows = [prepared(table.assign(**{name: value})) for value in grid]
        curves = [model.predict_proba(X)[:, 1] if kind == "svm" else model.predict(X) for X in rows]
        moves = SIGNS[name] * np.diff(curves, axis=0)
        assert moves.min() >= 0 < moves.max()


def test_another_library_gets_times_of_day_and_far_dates():
    table = pd.read_csv(io.BytesIO(loans_csv()))[:3]
    table["$x$"] = ["1600-01-01 00:00", "9999-12-31 08:00", "9999-12-31 09:00"]
    assert (np.diff(run("scikit-learn", pair_of("forest").experiment)["prepare"](table)["f3"]) > 0).all()


@pytest.mark.parametrize("library", LIBRARIES[1:])
@pytest.mark.parametrize("stored", ["category", "str"])
def test_a_number_stays_a_number_however_the_table_stores_it(library, stored):
    names = run(library, pair_of("forest").experiment)
    X = names["prepare"](loans().astype({"=1+1": stored, "<b>": stored}))
    pd.testing.assert_frame_equal(X, names["prepare"](loans()))
    assert X["f0"].dtype == X["f1"].dtype == np.float64


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_script_scores_king_county(library, capsys):
    opened, table = open_named("king_county")
    few = {"forest": opened.forest.edit(n_estimators=2), "boosting": opened.boosting.edit(n_estimators=30)}
    names = run(library, opened.edit(**few), table)
    assert 0.7 < r_squared(names) < 0.95
    assert 0.1 < printed_score(capsys) < 0.3
    if library != "Upslope":
        source = pd.read_parquet(SHIPPED)
        pd.testing.assert_frame_equal(names["prepare"](source), names["prepare"](names["dataset"].X))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("signs", "settings"),
    [
        ({"=1+1": 1}, {"loss": "tweedie", "power": 1.3, "interactions": False}),
        ({"=1+1": 1}, {"loss": "quantile", "subsample": 0.8, "max_features": 0.9, "l2_regularization": 2}),
        ({}, {"loss": "quantile", "quantile": 0.6}),
        ({"=1+1": "peak", "âge": {"sign": 1, "lowest": [20]}}, {"loss": "gamma"}),
    ],
)
def test_every_script_runs_with_any_loss_shape_and_code(library, signs, settings, capsys):
    experiment = pair_of("logged").experiment
    experiment = experiment.with_roles(with_codes(experiment.roles, {"âge": {20: "it's\nnew"}})).edit(
        signs=signs, boosting=experiment.boosting.edit(**settings), log_target=False
    )
    names = run(library, experiment)
    assert 0 < r_squared(names) < 1 and printed_score(capsys) > 0
    if library != "Upslope":
        assert names["prepare"](loans().assign(âge=20))["f4"].isna().all()


def test_a_script_holds_out_the_rows_that_the_user_named(tmp_path):
    experiment = pair_of("forest").experiment
    marked = experiment.edit(left_out=("a:b",), holdout={"by": "mark", "column": "a:b", "mark": "South"})
    assert len(run("Upslope", marked)["test"]) == (loans()["a:b"] == "South").sum()
    loans(50, seed=1).to_csv(tmp_path / "later.csv", index=False)
    later = open_file((tmp_path / "later.csv").read_bytes(), "later.csv")[0].source
    names = {}
    exec(
        snippet("Upslope", experiment.edit(holdout={"by": "file"}, test_file=later), pair_of("forest").train),
        names,
    )
    assert (len(names["train"]), len(names["test"])) == (400, 50)


@pytest.mark.parametrize("library", ["Upslope", "scikit-learn"])
def test_a_script_keeps_a_level_that_looks_missing(library, tmp_path):
    loans().replace({"South": "NA"}).to_csv(tmp_path / "loans.csv", index=False)
    opened, table = open_file(
        (tmp_path / "loans.csv").read_bytes(), "loans.csv", ReadOptions(kept_levels=("NA",))
    )
    experiment = pair_of("forest").experiment.edit(source=opened.source)
    assert "NA" in set(run(library, experiment, table)["train"].X["a:b"])
