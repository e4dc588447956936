"""Binning, the split search and prediction against plain references."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from sklearn.isotonic import IsotonicRegression
from sklearn.tree import DecisionTreeRegressor

from tests.trees.reference import REGRESSORS, least_stump_error, messy_table, walk
from upslope import BoostedRegressor, ForestRegressor
from upslope.kernels.jit import kernel
from upslope.trees import prediction
from upslope.trees.bagged.depth_first import _pair_aliases
from upslope.trees.binning import Bins, number_edges
from upslope.trees.format import MISSING, TreeBuffer
from upslope.trees.histogram import N_CELLS, fill, new_sample
from upslope.trees.prediction import staged_sums, sum_trees


@pytest.mark.parametrize("scale", [1, 1e-12, 1e300])
def test_bins_are_ordered_and_spend_nothing_on_a_heavy_value(scale):
    column = np.concatenate([np.zeros(9000), np.arange(1.0, 1001), [np.nan, np.inf, -np.inf]]) * scale
    bins = Bins.fit(column[:, None], np.array([False]))
    binned = bins.apply(column[:, None])[:, 0]
    assert np.array_equal(binned, np.where(np.isnan(column), MISSING, np.searchsorted(bins.edges[0], column)))
    assert bins.counts[0] == MISSING
    assert np.bincount(binned[column > 0]).max() <= 6


@pytest.mark.parametrize("seed", range(8))
def test_edges_are_evenly_spaced_once_the_widest_gaps_count_as_one_bin(seed):
    rng = np.random.default_rng(seed)
    column = rng.lognormal(0, 1 + seed / 4, 3000).round(1 + seed % 4)
    column[: 300 * seed] = column[0]
    values, counts = np.unique(column, return_counts=True)
    gaps = np.arange(len(values) - 1)
    if len(gaps) > 254:
        widths = 0.85 * (counts[:-1] + counts[1:]) / 6000 + 0.15 * np.diff(values) / np.ptp(values)
        spacing = brentq(lambda cap: np.minimum(widths, cap).sum() / cap - 254, 1e-12, 1, xtol=1e-18)
        reach = np.cumsum(np.minimum(widths, spacing)) / spacing
        gaps = np.searchsorted(reach, np.arange(254) + 0.5)
    np.testing.assert_allclose(number_edges(column), (values[gaps] + values[gaps + 1]) / 2)


@pytest.mark.parametrize(("n_rows", "width"), [(700, 3), (1500, 17), (50_000, 70)])
def test_histograms_hold_the_sums_of_the_rows_in_each_bin(n_rows, width):
    rng = np.random.default_rng(width)
    sample = new_sample(rng.integers(0, 256, (n_rows, width), np.uint8))
    sample.cells[:] = rng.integers(-1000, 1000, (n_rows, 2))
    sample.order[n_rows:] = rng.permutation(n_rows)
    rows = sample.order[-600:]
    for features in (None, rng.permutation(width)[1:]):
        chosen = range(width) if features is None else features
        found, expected = np.zeros((2, len(chosen), N_CELLS, 2), np.int64)
        call_fill(sample, 2 * n_rows - 600, 2 * n_rows, features, found)
        for member, feature in enumerate(chosen):
            np.add.at(expected[member], sample.binned[rows, feature], sample.cells[rows])
        assert np.array_equal(found, expected)


@kernel
def call_fill(sample, start, end, features, histograms):
    fill(sample, start, end, features, histograms, 0)


def test_neighbouring_floats_get_their_own_bins():
    column = (1 + np.arange(5) * np.finfo(float).eps)[:, None]
    assert Bins.fit(column, np.array([False])).apply(column)[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_the_rarest_of_too_many_levels_count_as_missing():
    codes = np.concatenate([np.arange(300.0), np.arange(45.0, 300)])[:, None]
    binned = Bins.fit(codes, np.array([True])).apply(codes[:300])[:, 0]
    assert binned.tolist() == [MISSING] * 45 + list(range(255))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("stump", ["forest", "boosting"])
def test_a_stump_finds_the_best_split(stump, seed):
    rng = np.random.default_rng(seed)
    n_rows, min_rows, sign = (
        rng.choice([6, 17, 32, 33, 200]),
        int(rng.integers(1, 4)),
        int(rng.integers(-1, 2)),
    )
    column = np.where(rng.random(n_rows) < 0.2 * (seed % 2), np.nan, rng.integers(0, 40, n_rows))
    y, weights = rng.normal(size=n_rows), rng.lognormal(size=n_rows)
    if stump == "forest":
        model = ForestRegressor(1, bootstrap=False, monotone_rule="bounds")
    else:
        model = BoostedRegressor(1, learning_rate=1.0)
    model.set_params(max_depth=1, min_samples_leaf=min_rows, monotonic_cst=[sign]).fit(
        column[:, None], y, weights
    )
    error = np.sum(weights * (model.predict(column[:, None]) - y) ** 2)
    assert error == pytest.approx(least_stump_error(column, y, weights, min_rows, sign=sign), rel=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_stump_finds_the_best_set_of_levels(seed):
    rng = np.random.default_rng(seed)
    codes = np.tile([0, 1, 2, 3, 4, 5, np.nan], 4 if seed % 2 else 30)
    y = rng.normal(size=len(codes))
    X = pd.DataFrame({"city": pd.Categorical(codes)})
    error = np.sum((ForestRegressor(1, bootstrap=False, max_depth=1).fit(X, y).predict(X) - y) ** 2)
    assert error == pytest.approx(least_stump_error(codes, y, np.ones(len(y)), 1, categorical=True))


@pytest.mark.parametrize("seed", range(5))
def test_a_whole_tree_matches_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 100, (800, 5)).astype(float)
    y = np.sin(X[:, 0] / 9) * X[:, 1] + rng.normal(size=800)
    theirs = DecisionTreeRegressor(min_samples_leaf=3).fit(X, y).predict(X)
    np.testing.assert_allclose(
        ForestRegressor(1, bootstrap=False, min_samples_leaf=3).fit(X, y).predict(X), theirs
    )
    theirs = DecisionTreeRegressor(min_samples_leaf=20, max_leaf_nodes=15).fit(X, y).predict(X)
    ours = BoostedRegressor(1, learning_rate=1.0, max_leaf_nodes=15).fit(X, y).predict(X)
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_wide_boosted_tree_matches_scikit_learns_in_large_and_small_leaves(n_jobs):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (4000, 50)).astype(float)
    y = np.sin(X[:, ::7] / 20).sum(axis=1) + rng.normal(size=4000)
    theirs = DecisionTreeRegressor(min_samples_leaf=20, max_leaf_nodes=31).fit(X, y).predict(X)
    ours = BoostedRegressor(1, learning_rate=1.0, n_jobs=n_jobs).fit(X, y).predict(X)
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("sign", [1, -1])
def test_repeated_steps_reach_the_isotonic_fit(sign):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 60, 500).astype(float)
    y, weights = sign * np.sqrt(x) + rng.normal(size=500), rng.lognormal(size=500)
    ours = ForestRegressor(1, bootstrap=False, monotonic_cst=[sign]).fit(x[:, None], y, weights)
    theirs = IsotonicRegression(increasing=sign > 0).fit_transform(x, y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict(x[:, None]), theirs, atol=0.01)


@pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
@pytest.mark.parametrize("columns", [["a", "b", "c", "d"], ["a", "b", "c", "d", "city"], ["a", "b"]])
def test_prediction_is_exactly_a_plain_walk_in_blocks_of_any_size(make, columns, monkeypatch):
    monkeypatch.setattr(prediction, "MOST_ROWS", 2000)
    X, y = messy_table(1, 5000)
    model = make(monotonic_cst={"a": 1, "b": -1}).set_params(n_estimators=4).fit(X[columns], y)
    expected = walk(model.ensemble_, model.ensemble_.bins.apply(model.encode(X[:150])))
    for n_rows in (1, 7, 150, 5000):
        assert np.array_equal(model.predict(X[:n_rows])[:150], expected[:n_rows])


def test_small_trees_on_hundreds_of_levels_are_exactly_a_plain_walk():
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, 250, 6000)
    X = pd.DataFrame({"town": pd.Categorical.from_codes(codes, range(250)), "x": rng.normal(size=6000)})
    model = BoostedRegressor(3).fit(X, rng.normal(size=251)[codes] + X.x)
    assert len(model.ensemble_.trees.joined.level_sets) > 3
    expected = walk(model.ensemble_, model.ensemble_.bins.apply(model.encode(X[:900])))
    assert np.array_equal(model.predict(X[:900]), expected)


@pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
def test_each_row_can_have_its_own_choice_of_trees(make, monkeypatch):
    monkeypatch.setattr(prediction, "MOST_ROWS", 2000)
    X, y = messy_table(2, 5000)
    model = make(monotonic_cst={"a": 1}).set_params(n_estimators=5).fit(X, y)
    trees, binned = model.ensemble_.trees, model.ensemble_.bins.apply(model.encode(X))
    each = np.diff(staged_sums(trees, binned), axis=0, prepend=0)
    chosen = np.random.default_rng(0).random(each.shape) < np.linspace(0, 1, len(each))[:, None]
    assert np.array_equal(sum_trees(trees, binned, chosen=chosen), (each * chosen).sum(axis=0))


def test_a_buffer_keeps_trees_that_outgrow_its_capacity():
    X, y = messy_table(3, 400)
    models = [ForestRegressor(2, max_depth=depth, monotonic_cst={"a": 1}).fit(X, y) for depth in (1, 4, 12)]
    buffer, binned = TreeBuffer(8), models[0].ensemble_.bins.apply(models[0].encode(X))
    for model in models:
        buffer.add(model.ensemble_.trees)
    expected = sum(sum_trees(model.ensemble_.trees, binned) for model in models)
    np.testing.assert_allclose(sum_trees(buffer.trees, binned), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_aliases_give_each_row_its_chance(seed):
    chances = np.random.default_rng(seed).lognormal(0, seed / 3, 50)
    chances *= 50 / chances.sum()
    keep, alias = chances.copy(), np.arange(50)
    _pair_aliases(keep, alias, np.argsort(keep))
    kept = np.minimum(keep, 1)
    np.testing.assert_allclose(kept + np.bincount(alias, 1 - kept, 50), chances, atol=1e-9)
