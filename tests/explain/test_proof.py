import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from upslope import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    InputError,
    MonotoneSVC,
    ice,
    verify,
)
from upslope.model.estimator import Model
from upslope.model.schema import Column, Schema
from upslope.svm.pipeline import StandardisedSVC
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.proving import doubts
from upslope.trees.format import LEVEL_SET, MISSING, SPLIT, STEP, Tree, Trees

VALUES = 4
SCHEMA = Schema((Column("a"), Column("b"), Column("c", "category", tuple(range(VALUES))), Column("d")))
EVERY_INPUT = np.array(list(itertools.product([*range(VALUES), np.nan], repeat=4)))


class Given(Model):
    """A model around any structure."""

    def __init__(self, ensemble, schema=SCHEMA, clipped=False):
        self.ensemble, self.schema, self.clipped, self.schema_ = ensemble, schema, clipped, schema
        self.monotonic_cst, self.background_ = None, np.empty((0, len(schema.columns)))

    def fit(self): ...

    def structure(self):
        return self.ensemble

    @property
    def raw_range(self):
        return (0.0, 1.0) if self.clipped else super().raw_range


def random_tree(random, lean):
    """Any test that the format allows, with values that tend to rise with the first feature."""
    splits, leaves, steps, values, sets = [], [], [], [], []

    def threshold():
        return random.choice([0, 1, 2, MISSING - 1], p=[0.3, 0.3, 0.3, 0.1])

    def grow(depth, level):
        if depth == 0 or (splits and random.random() < 0.2):
            leaves.append(level + random.integers(-2, 3) / 16)
            return ~(len(leaves) - 1)
        for feature in sorted(random.choice([0, 1, 3], random.integers(3))):
            steps.append((feature, threshold(), random.integers(2)))
            values.append(random.integers(-2, 3) / 16 + lean * (feature == 0))
        node, feature, steps_end = len(splits), random.integers(4), len(steps)
        test, level_set = (feature, threshold(), random.integers(2)), len(sets)
        if feature == 2:
            test = (feature, 0, LEVEL_SET)
            sets.append([random.integers(16), 0, 0, int(random.integers(2)) << 63])
        splits.append(None)
        shift = lean * (feature == 0)
        splits[node] = (
            *test,
            grow(depth - 1, level - shift),
            grow(depth - 1, level + shift),
            level_set,
            steps_end,
        )
        return node

    grow(3, 0.0)
    sets = np.array(sets, np.uint64).reshape(-1, 4)
    return Tree(
        np.array(splits, SPLIT), np.array(leaves), np.array(steps, STEP), np.array(values, float), sets
    )


def random_model(seed, clipped):
    random = np.random.default_rng(seed)
    trees = [random_tree(random, random.integers(5) / 16) for _ in range(random.integers(1, 9))]
    sizes = [(0, 0, 0)] + [(len(tree.splits), len(tree.steps), len(tree.level_sets)) for tree in trees]
    joined = Tree(*(np.concatenate(part) for part in zip(*trees, strict=True)))
    bins = Bins.fit(EVERY_INPUT, np.array([False, False, True, False]))
    base = float(random.choice([-1, 0.5, 1.5]))
    return Given(Ensemble(bins, Trees(joined, np.cumsum(sizes, axis=0)), base), clipped=clipped)


def exhaustive(model, feature, sign):
    responses = model.response(EVERY_INPUT).reshape((VALUES + 1,) * 4).take(range(VALUES), axis=feature)
    return "violated" if (sign * np.diff(responses, axis=feature) < 0).any() else "proved"


def assert_real(model, verdict):
    """The example differs only in the feature, lower value first, and the model goes the wrong way on it."""
    low, high = model.encode(verdict.example)
    feature = model.schema_.index(verdict.feature)
    assert low[feature] < high[feature]
    np.testing.assert_array_equal(np.delete(low, feature), np.delete(high, feature))
    if hasattr(model, "predict_proba"):
        first, second = model.predict_proba(verdict.example)[:, 1]
    elif hasattr(model, "predict") and not hasattr(model, "classes_"):
        first, second = model.predict(verdict.example)
    else:
        first, second = model.response(np.array([low, high]))
    assert verdict.sign.direction * (second - first) < 0


@pytest.mark.parametrize("clipped", [False, True])
def test_agrees_with_exhaustive_search_on_arbitrary_trees(clipped, without_probes):
    seen = set()
    for seed in range(250):
        model = random_model(seed, clipped)
        for feature, sign in [(0, 1), (0, -1), (1, 1)]:
            verdict = verify(model, feature, sign)
            assert verdict.status == exhaustive(model, feature, sign), (seed, feature, sign)
            seen.add((verdict.status, verdict.searched))
            if verdict.status == "violated":
                assert_real(model, verdict)
    assert seen == {("proved", False), ("proved", True), ("violated", False)}


def table(n=600, seed=0, gaps=0.15):
    random = np.random.default_rng(seed)
    a, b, c, d = random.integers(VALUES, size=(4, n)).astype(float)
    y = 1.5 * a + b * (c % 2) - d + 0.3 * a * d + random.normal(size=n)
    matrix = np.column_stack([a, b, c, d])
    matrix[random.random(matrix.shape) < gaps] = np.nan
    return SCHEMA.decode(matrix), y


MODELS = {
    "steps": (ForestRegressor, {}),
    "bounds": (ForestRegressor, {"monotone_rule": "bounds"}),
    "forest classifier": (ForestClassifier, {}),
    "boosted": (BoostedRegressor, {}),
    "poisson": (BoostedRegressor, {"loss": "poisson"}),
    "gamma": (BoostedRegressor, {"loss": "gamma"}),
    "boosted classifier": (BoostedClassifier, {}),
}


def fitted(kind, X, y, signs=None, n_estimators=12, **options):
    estimator, settings = MODELS[kind]
    y = y > np.median(y) if "classifier" in kind else np.exp(y / 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = estimator(n_estimators=n_estimators, monotonic_cst=signs, random_state=0, **settings, **options)
    return model.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("kind", MODELS)
def test_agrees_with_exhaustive_search_on_fitted_models(kind, without_probes):
    for seed, signs in enumerate([None, None, {"d": -1}, {"a": 1, "b": 1}]):
        model = fitted(kind, *table(seed=seed), signs, min_samples_leaf=10 + 10 * seed)
        for feature, sign in itertools.product([0, 1, 3], [1, -1]):
            verdict = verify(model, feature, sign)
            assert verdict.status == exhaustive(model, feature, sign)
            if verdict.status == "violated":
                assert_real(model, verdict)


@pytest.mark.parametrize("kind", MODELS)
def test_constrained_models_are_proved_without_any_search(kind):
    X, y = table(3000)
    X[["a", "d"]] += np.random.default_rng(1).normal(size=(len(X), 2))
    signs = {"a": 1, "b": -1, "d": 1}
    model = fitted(kind, X, y, signs, n_estimators=40)
    model.monotonic_cst = None
    for name, sign in signs.items():
        verdict = verify(model, name, sign, X, budget=0)
        assert (verdict.status, verdict.share, verdict.example) == ("proved", 0, None)


@pytest.mark.parametrize("kind", ["steps", "bounds", "boosted"])
def test_one_tampered_value_is_caught(kind, without_probes):
    X, y = table(4000, gaps=0)
    X[["a", "b", "d"]] += np.random.default_rng(1).normal(size=(len(X), 3))
    ensemble = fitted(kind, X, y, {"a": 1}, n_estimators=30).structure()
    joined = ensemble.trees.joined
    if kind == "steps":
        field, places = "step_values", np.arange(len(joined.steps))
    else:
        own = np.flatnonzero((joined.splits["feature"] == 0) & (joined.splits["right"] < 0))
        own = own[joined.splits["threshold"][own] < MISSING - 1]
        trees = np.searchsorted(ensemble.trees.starts[:, 0], own, side="right") - 1
        field, places = "leaves", ensemble.trees.starts[trees, 0] + trees + ~joined.splits["right"][own]
    for place in np.random.default_rng(2).choice(places, 5):
        values = getattr(joined, field).copy()
        values[place] -= 16
        tampered = Given(
            replace(ensemble, trees=ensemble.trees._replace(joined=joined._replace(**{field: values})))
        )
        verdict = verify(tampered, "a", 1)
        assert verdict.status == "violated"
        assert_real(tampered, verdict)


def test_unknown_only_when_the_budget_runs_out():
    models = (random_model(seed, clipped=False) for seed in itertools.count())
    model = next(m for m in models if doubts(m.ensemble, 0, 1).any() and exhaustive(m, 0, 1) == "proved")
    assert verify(model, "a", 1, budget=0).status == "unknown"
    assert verify(model, "a", 1).status == "proved"


@pytest.mark.parametrize("sign", [1, -1])
def test_real_rows_come_first_with_the_worst_drop_and_the_share(sign):
    X, y = table()
    model = fitted("steps", X, y)
    weights = np.arange(len(X), dtype=float)
    verdict = verify(model, "b", sign, X, weights, n_worst=5)
    curves, own = ice(model, X, "b"), X["b"].to_numpy()
    drops = sign * np.sign(curves.grid - own[:, None]) * (model.predict(X)[:, None] - curves.individual)
    expected = np.sort(np.nan_to_num(drops).max(axis=1))[::-1][:5]
    assert [case.size for case in verdict.worst] == pytest.approx(expected)
    for case in verdict.worst:
        np.testing.assert_array_equal(case.inputs[case.own], model.encode(X)[case.row])
    wrong = (sign * np.diff(curves.individual) < 0).any(axis=1)
    assert verdict.share == pytest.approx(np.average(wrong, weights=weights))
    assert_real(model, verdict)


def test_a_row_that_lacks_the_feature_still_gives_a_counterexample():
    X, y = table()
    model = fitted("steps", X, y)
    verdict = verify(model, "a", -1, X[X["a"].isna()])
    assert verdict.worst[0].row is not None and verdict.worst[0].own is None
    assert_real(model, verdict)


@pytest.mark.parametrize("estimator", [BoostedClassifier, StandardisedSVC])
@pytest.mark.parametrize("with_rows", [False, True])
def test_examples_keep_dates_and_ordered_levels(estimator, with_rows):
    random = np.random.default_rng(0)
    level, day = random.choice([0, 2, 3], 400), random.integers(300, size=400)
    X = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(level, ["S", "M", "L", "XL", "XXL"], ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "town": random.choice(["x", "y"], 400),
        }
    )
    model = estimator().fit(X, level + day / 100 + random.normal(size=400) > 3)
    for name in ("size", "day"):
        verdict = verify(model, name, -1, X if with_rows else None)
        assert verdict.example["size"].notna().all() and verdict.example["day"].dtype.kind == "M"
        assert_real(model, verdict)


def test_the_svm_is_judged_by_its_weights_and_arrays_give_arrays():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = MonotoneSVC(monotonic_cst=[0, 1]).fit(X, X[:, 0] > X[:, 1])
    assert [verify(model, *claim).status for claim in [(0, 1), (1, 1), (1, -1)]] == ["proved"] * 3
    verdict = verify(model, 0, -1, X)
    assert verdict.share == 1 and isinstance(verdict.example, np.ndarray)
    assert np.diff(model.decision_function(verdict.example)) > 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("typo", 1), {}, "no feature 'typo'"),
        (("a", 0), {}, "makes no claim"),
        (("a", 2), {}, "sign of 'a' is 2"),
        (("c", 1), {}, "unordered category"),
        (("a", 1), {"n_worst": 0}, "n_worst is 0"),
    ],
)
def test_bad_claims_are_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        verify(random_model(0, clipped=False), *arguments, **options)
