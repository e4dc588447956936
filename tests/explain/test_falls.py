from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from upslope import BoostedClassifier, BoostedRegressor, InputError, MonotoneSVC, verify
from upslope.data.units import Quantity
from upslope.explain.violations.falls import Falls, falls_of, severity, usual_tolerance
from upslope.model.signs import UP

VALUES = np.arange(8.0)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 8, (700, 3)).astype(float), columns=list("abc"))
    y = 0.3 * X.a + np.sin(X.a * X.b / 4) + 0.2 * X.c + random.normal(0, 0.3, len(X))
    return X.mask(random.random(X.shape) < 0.05), y, random.integers(0, 4, len(X)).astype(float)


def by_brute_force(predict, X, must_not_fall, cutoff):
    """Every row's largest fall and whether it flips, from `must_not_fall(from_value, to_value)`."""
    curves = np.column_stack([predict(X.assign(a=value)) for value in VALUES])
    pairs = [(i, j) for two in combinations(range(8), 2) for i, j in (two, two[::-1]) if must_not_fall(i, j)]
    sizes = np.max([curves[:, i] - curves[:, j] for i, j in pairs], axis=0).clip(0)
    flips = np.any(
        [X.a.isin([i, j]) & (curves[:, i] >= cutoff) & (curves[:, j] < cutoff) for i, j in pairs], axis=0
    )
    return sizes, flips


RULES = {
    1: lambda i, j: i < j,
    -1: lambda i, j: i > j,
    ("peak", 4): lambda i, j: i < j <= 4 or i > j >= 4,
    ("valley", 2): lambda i, j: j < i <= 2 or j > i >= 2,
}


@pytest.mark.parametrize("sign", RULES)
@pytest.mark.parametrize("yes_no", [False, True])
def test_sizes_shares_and_flips_equal_a_search_of_all_pairs_of_values(table, sign, yes_no):
    X, y, weights = table
    model = BoostedClassifier(40).fit(X, y > 2) if yes_no else BoostedRegressor(40).fit(X, y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if yes_no else model.predict
    cutoff = 0.5 if yes_no else 2.0
    sizes, flips = by_brute_force(predict, X, RULES[sign], cutoff)
    found = severity(model, "a", sign, X, weights, tolerance=0.2, cutoff=cutoff)
    repeated = np.sort(np.repeat(sizes, weights.astype(int)))
    fallen = repeated[repeated > 0]
    assert found.worst == pytest.approx(repeated[-1])
    assert found.typical == pytest.approx(fallen[(len(fallen) - 1) // 2])
    assert found.share == pytest.approx(np.mean(repeated > 0.2))
    assert 0 < found.flips == np.count_nonzero(flips & (weights > 0))


def test_without_a_tolerance_the_share_is_the_strict_one_and_a_constrained_model_has_none(table):
    X, y, _ = table
    free, signed = BoostedRegressor(40).fit(X, y), BoostedRegressor(40, monotonic_cst={"a": 1}).fit(X, y)
    assert severity(free, "a", 1, X, tolerance=0).share == verify(free, "a", 1, X).share > 0
    found = severity(signed, "a", 1, X, tolerance=0, cutoff=2)
    assert (found.typical, found.worst, found.share, found.flips) == (0, 0, 0, 0)
    assert severity(signed, "a", "peak", X).worst == 0 < severity(signed, "a", ("peak", 3), X).worst


def test_falls_of_a_logged_target_are_in_real_units(table):
    X, y, _ = table
    model, price = BoostedRegressor(40).fit(X, y), Quantity("price", logged=True, scale=1000)
    sizes, _ = by_brute_force(lambda rows: 1000 * np.exp(model.predict(rows)), X, RULES[1], 0)
    first, second = (falls_of(model, model.encode(X), feature, UP, None, price) for feature in (0, 1))
    np.testing.assert_allclose(first.sizes, sizes, atol=1e-7)
    np.testing.assert_array_equal(Falls.worst_of([first, second]).sizes, np.fmax(first.sizes, second.sizes))


def test_a_line_falls_by_its_slope_over_the_range_of_the_rows(table):
    X, y = table[0].dropna(), table[1]
    model = MonotoneSVC().fit(X, y[X.index] > 2)
    assert severity(model, "a", -1, X).worst == pytest.approx(7 * np.ravel(model.coef_)[0])


def test_the_usual_tolerance_is_a_round_hundredth_of_the_spread():
    assert usual_tolerance(np.linspace(0, 1e6, 101)) == 9000
    assert usual_tolerance(np.ones(5)) == 0


@pytest.mark.parametrize("options", [{"tolerance": -1}, {"tolerance": "1%"}, {"cutoff": np.nan}, {"sign": 0}])
def test_bad_options_are_refused(table, options):
    X, y, _ = table
    with pytest.raises(InputError):
        severity(BoostedRegressor(2).fit(X, y), "a", X=X, **{"sign": 1} | options)
