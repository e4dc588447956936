import itertools
import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesRegressor

from tests.interchange.sources import LIBRARIES, as_codes, assert_close, response, table
from upslope import InputError, contributions, ice, import_model, verify
from upslope.explain import curves as curves_module
from upslope.explain.curves import dependences
from upslope.interchange.model import Origin, imported
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.schema import Column, Schema
from upslope.trees.exact import proving


def every_input(model, X, gaps):
    """One row in each cell of the model's thresholds, and the number of values that each column takes."""
    values = []
    for index, name in enumerate(X):
        if isinstance(X[name].dtype, pd.CategoricalDtype):
            own = list(X[name].cat.categories)
        else:
            edges = model.form.source.nodes.threshold[model.form.source.nodes.feature == index]
            edges = edges[np.abs(edges) < 1e30]
            own = np.unique([*edges, *np.nextafter(edges, np.inf), -9, -1e-9, 0, 1e-9, 9]).tolist()
        values.append(own + [np.nan] * gaps)
    rows = pd.DataFrame(itertools.product(*values), columns=X.columns)
    return rows.astype({name: X[name].dtype for name in X.select_dtypes("category")}), list(map(len, values))


def assert_confirmed(source, verdict):
    first, second = response(source, verdict.example)
    assert verdict.sign.direction * (second - first) < 0


@pytest.mark.parametrize("library", LIBRARIES)
def test_verdicts_equal_exhaustive_search_and_the_source_confirms_them(library, monkeypatch):
    monkeypatch.setattr(proving, "PROBES", 1)
    seen = set()
    for seed in range(28):
        fixed, method = {}, ["basic", "intermediate", "advanced"][seed % 3]
        if seed % 2 and library == "XGBoost":
            fixed = {"monotone_constraints": (1, 0, 0, -1)}
        if seed % 4 and library == "LightGBM":
            fixed = {"monotone_constraints": [1, 0, 0, -1], "monotone_constraints_method": method}
        source, X = LIBRARIES[library](seed, *table(seed, 300, levels=3, values=4), **fixed)
        if type(source).__name__.startswith("Extra"):  # Their random thresholds make too many cells.
            source.set_params(max_depth=2).fit(X, source.predict(X))
        gaps = not type(source).__name__.startswith("Gradient")
        rows, shape = every_input(import_model(source), X, gaps)
        everywhere = response(source, rows).reshape(shape)
        for (index, name), sign in itertools.product([(0, "floor area"), (2, "age"), (3, "debt")], (1, -1)):
            moves = sign * np.diff(everywhere.take(range(shape[index] - gaps), index), axis=index)
            for given in (None, X[:40]):
                verdict = verify(source, name, sign, given)
                assert verdict.status == ("violated" if (moves < -1e-13).any() else "proved"), (
                    seed,
                    name,
                    sign,
                )
                assert bool(verdict.covers) == (verdict.status == "proved")
                seen.add((verdict.status, verdict.searched))
                if verdict.status == "violated":
                    assert_confirmed(source, verdict)
    assert seen == {("proved", False), ("proved", True), ("violated", False)}


def test_lightgbm_advanced_rule_breaks_its_own_constraints():
    statuses = set()
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.integers(8, size=(3000, 4)).astype(float)
        y = X[:, 0] * np.sin(X[:, 1] * X[:, 2]) + X[:, 1] * np.cos(X[:, 0] + X[:, 3]) + X[:, :2].sum(axis=1)
        X[random.random(X.shape) < 0.2] = np.nan
        options = {"monotone_constraints": [1, 1, 0, 0], "monotone_constraints_method": "advanced"}
        source = lightgbm.train({**options, "verbose": -1}, lightgbm.Dataset(X, y), 40)
        cells = source.predict(np.array(list(itertools.product([*range(8), np.nan], repeat=4))))
        for feature in (0, 1):
            everywhere = cells.reshape(9, 9, 9, 9).take(range(8), feature)
            verdict = verify(source, feature, 1)
            assert verdict.status == (
                "violated" if (np.diff(everywhere, axis=feature) < -1e-13).any() else "proved"
            )
            statuses.add(verdict.status)
            if verdict.status == "violated":
                assert_confirmed(source, verdict)
    assert "violated" in statuses


def stumps(rises, library="XGBoost"):
    """One tree a rise, all at x = 0, on top of 1."""
    n = len(rises)
    nodes = Nodes(
        3 * np.arange(n + 1),
        np.tile(np.int32([0, LEAF, LEAF]), n),
        np.zeros(3 * n),
        np.zeros(3 * n, bool),
        np.ones(3 * n, np.int32),
        np.full(3 * n, 2, np.int32),
        np.outer(rises, [0, 0, 1.0]).ravel(),
        base=1.0,
    )
    return imported(nodes, Schema((Column("x"),)), Origin(library, "", "identity"))


def test_a_proof_says_what_it_covers_of_float32_sums():
    assert "also holds for the source's float32" in verify(stumps([1, 2]), "x", 1).covers
    assert "float32, which can move the prediction" in verify(stumps([-1, 2]), "x", 1).covers
    assert "exact sum" in verify(stumps([-1e-9]), "x", 1).covers  # Far below the last digit of 1.
    assert verify(stumps([-1e-9], "LightGBM"), "x", 1).status == "violated"
    assert verify(stumps([0.1, 0.2, -0.3], "LightGBM"), "x", -1).status == "proved"
    assert (
        verify(stumps([-1e-8] * 100), "x", 1).status == "unknown"
    )  # It falls, yet each float32 sum stays 1.


@pytest.mark.parametrize("library", LIBRARIES)
def test_curves_and_contributions_equal_the_source(library):
    for seed in range(14):
        source, X = LIBRARIES[library](seed, *table(seed, 300, levels=70))
        X = X[:8]
        for name in X:
            curves = ice(source, X, name)
            rows = X.loc[X.index.repeat(len(curves.grid))]
            rows[name] = pd.Series(
                np.tile(curves.grid, len(X)),
                rows.index,
                X[name].dtype if name == "town" and X[name].dtype.kind == "O" else float,
            )
            assert_close(curves.individual.ravel(), response(source, rows))

        model, found = import_model(source), contributions(source, X[:3], X[3:])
        own, others, expected = model.encode(X[:3]), model.encode(X[3:]), np.zeros((3, 4))
        for order in itertools.permutations(range(4)):
            blends = [np.where(np.isin(range(4), order[:k]), own[:, None], others) for k in range(5)]
            means = [
                model.structure().raw(blend.reshape(-1, 4)).reshape(3, -1).mean(axis=1) for blend in blends
            ]
            expected[:, order] += np.diff(means, axis=0).T / 24
        np.testing.assert_allclose(found.values, expected, atol=1e-10)


def test_contributions_equal_shap():
    shap = pytest.importorskip("shap")
    X, y = table(gaps=0)
    X = as_codes(X).astype(np.float32)
    source = lightgbm.LGBMRegressor(n_estimators=20, verbose=-1).fit(X, y)
    expected = shap.TreeExplainer(source, X[:50], feature_perturbation="interventional").shap_values(X[300:])
    np.testing.assert_allclose(contributions(source, X[300:], X[:50]).values, expected, atol=1e-6)


def test_an_import_has_no_background_but_the_rows_given():
    X, y = table()
    source = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, y)
    found = contributions(source, X)
    assert_close(found.base + found.values.sum(axis=1), source.predict(X))
    with pytest.raises(InputError, match="Give some as background"):
        contributions(source, X[:1])


def test_more_thresholds_than_two_bytes_hold_in_bounded_memory(monkeypatch):
    X = np.random.default_rng(0).normal(size=(9000, 2))
    source = ExtraTreesRegressor(16, random_state=0).fit(X, X[:, 0] * 9 + np.sin(9 * X[:, 1]) / 9)
    model = import_model(source)
    curves = ice(model, X[:2], 0)
    assert len(curves.grid) > 2**16
    assert_close(
        curves.individual[1], source.predict(np.column_stack([curves.grid, 0 * curves.grid + X[1, 1]]))
    )

    monkeypatch.setattr(curves_module, "MOST_POINTS", 10**7)
    with pytest.raises(InputError, match="Give it up to"):
        ice(model, X[:300], 0)
    tracemalloc.start()
    average = dependences(model, X[:600])["x0"].average
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(average) * 8
    assert average[500] == pytest.approx(source.predict(X[:600] * [0, 1] + [curves.grid[500], 0]).mean())
    assert_confirmed(source, verify(model, 0, 1, X[:50]))
