"""Every rule holds for every input, to the last bit, and the proof knows it."""

import numpy as np
import pandas as pd
import pytest

from upslope import (
    BoostedRegressor,
    ForestRegressor,
    InputError,
    MonotoneSVC,
    SmoothRegressor,
    severity,
    verify,
)
from upslope.model.claim import Claim
from upslope.model.signs import Sign

RISING_CONCAVE = {"sign": 1, "shape": "concave"}
RULES = [
    *(1, -1, "peak", "valley", ("peak", 0.3), ("valley", 1e9), "concave", "convex"),
    *({"sign": sign, "shape": shape} for sign in (1, -1) for shape in ("concave", "convex")),
    {"sign": 1, "highest": [-9]},
    {"sign": "peak", "lowest": [-9]},
    {"sign": -1, "shape": "concave", "highest": [-9]},
]


def wavy(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.lognormal(size=n_rows) - 1, "z": rng.random(n_rows), "w": rng.random(n_rows)})
    y = np.exp(np.sin(3 * X.x + seed) + X.z * X.w + rng.normal(0, 0.2, n_rows))
    X.loc[:20, "x"], X.loc[21:30, "x"] = -9, np.nan
    return X, y.to_numpy()


@pytest.mark.parametrize("seed", range(len(RULES)), ids=map(str, RULES))
@pytest.mark.parametrize(("loss", "trees"), [("squared_error", False), ("gamma", True)])
def test_no_two_inputs_break_a_rule(seed, loss, trees):
    X, y = wavy(seed)
    model = SmoothRegressor(monotonic_cst={"x": RULES[seed]}, codes={"x": [-9]}, loss=loss, trees=trees).fit(
        X, y
    )
    function, sign = model.structure(), model.signs_["x"]
    knots = function.curve_sum.curves[0].knots
    near = [np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)]
    values = np.unique(
        np.concatenate([*near, np.linspace(-30, 30, 201), [-9, -np.inf, -1e300, 1e300, np.inf]])
    )
    raw = function.raw(model.encode(pd.DataFrame({"x": values, "z": 0.3, "w": 0.8})))
    ways = Claim.of(model.schema_.columns[0], sign).directions(values[:, None], values)
    assert np.isfinite(raw).all() and (ways * (raw - raw[:, None]) >= 0).all()
    even = function.raw(model.encode(pd.DataFrame({"x": np.linspace(-8, 40, 999), "z": 0.3, "w": 0.8})))
    assert (sign.bend * np.diff(even, 2)).min() > -1e-9
    assert verify(model, "x", RULES[seed], X).status == "proved"


def test_diminishing_returns_hold_over_a_bump_and_beyond_both_ends():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (2000, 1))
    y = np.sqrt(x[:, 0]) + 0.5 * np.exp(-((x[:, 0] - 6) ** 2)) + rng.normal(0, 0.1, len(x))
    grid = np.linspace(-20, 30, 501)[:, None]
    model = SmoothRegressor(monotonic_cst=[RISING_CONCAVE]).fit(x, y.clip(0))
    slopes = np.diff(model.predict(grid))
    assert slopes.min() >= 0 and np.diff(slopes).max() < 1e-12 and slopes[0] > 0 and slopes[-1] == 0
    assert model.score(x, y) > 0.95
    assert severity(model, 0, RISING_CONCAVE, x).worst == 0


@pytest.mark.parametrize("kind", [SmoothRegressor, BoostedRegressor])
@pytest.mark.parametrize("rule", ["concave", "convex", RISING_CONCAVE])
@pytest.mark.parametrize("with_rows", [True, False])
def test_a_wrong_bend_is_shown_by_three_inputs(kind, rule, with_rows):
    X, y = wavy(0)
    model = kind(monotonic_cst={"x": 1}).fit(X, y + np.tanh(X.x.fillna(0)))
    verdict = verify(model, "x", rule, X if with_rows else None)
    slopes = np.diff(model.predict(verdict.example)) / np.diff(verdict.example.x)
    assert verdict.status == "violated" and Sign.of(rule).bend * (slopes[1] - slopes[0]) < 0


def test_an_endless_slope_in_another_feature_hides_no_counterexample():
    X, y = wavy(1)
    X["day"] = 20_000 + np.arange(len(X))
    model = SmoothRegressor(monotonic_cst={"day": "convex"}, trees=False, loss="gamma")
    model.fit(X, y * np.exp(-X.index / 20))
    assert verify(model, "x", "concave").status == verify(model, "x", -1).status == "violated"


def test_a_line_that_levels_off_is_not_concave():
    x = np.linspace(1, 2, 50)[:, None]
    assert verify(SmoothRegressor(max_knots=2).fit(x, x[:, 0] - 5), 0, "concave").status == "violated"


@pytest.mark.parametrize("rule", [-1, "valley", {"sign": 1, "lowest": [-9]}])
def test_a_free_curve_that_breaks_a_sign_is_caught(rule):
    X, y = wavy(1)
    model = SmoothRegressor(codes={"x": [-9]}, trees=False).fit(X, y + 9 * (X.x == -9))
    assert verify(model, "x", rule).status == verify(model, "x", rule, X).status == "violated"


@pytest.mark.parametrize("kind", [BoostedRegressor, ForestRegressor, MonotoneSVC])
def test_other_models_refuse_a_bend_and_name_the_smooth_one(kind):
    with pytest.raises(InputError, match=r"diminishing returns .* Use a smooth model"):
        kind(monotonic_cst=[RISING_CONCAVE]).fit(np.arange(40.0)[:, None], np.arange(40) % 2)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_survives_its_plain_form(rule):
    sign = Sign.of(rule)
    assert sign == rule and {sign} == {Sign.of(sign.plain)} and sign.flipped().flipped() == sign


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"sign": "peak", "shape": "concave"}, "Choose one of the two"),
        ({"sign": 1, "shape": "concave", "lowest": [-9]}, "no code can rank lowest"),
        ({"sign": 1, "shape": "wavy"}, 'also takes "concave"'),
    ],
)
def test_impossible_rules_are_refused(rule, message):
    with pytest.raises(InputError, match=message):
        Sign.of(rule)
