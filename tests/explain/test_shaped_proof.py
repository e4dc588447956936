"""Peaks, valleys and ranked codes are proved or refuted as an exhaustive search finds, for any model."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neighbors import KNeighborsRegressor

from tests.explain.test_proof import EVERY_INPUT, VALUES, random_model
from tests.trees.shaped import AXES, CODES, coded_table, obeys, random_sign
from tests.trees.test_shapes import regressors
from upslope import ForestRegressor, InputError, ice, severity, verify
from upslope.explain.curves import dependences
from upslope.model.claim import Claim
from upslope.model.signs import Sign
from upslope.svm.pipeline import StandardisedSVC


def assert_real(model, verdict):
    sign = Sign(verdict.sign.shape, verdict.turn, verdict.sign.lowest, verdict.sign.highest)
    index, inputs = verdict.schema.index(verdict.feature), verdict.worst[0].inputs
    way = Claim.of(verdict.schema.columns[index], sign).directions(*inputs[:, index])
    first, second = model.predict(verdict.example) if hasattr(model, "predict") else model.response(inputs)
    assert way * (second - first) < 0
    np.testing.assert_array_equal(*np.delete(inputs, index, axis=1))


@pytest.mark.parametrize("clipped", [False, True])
def test_a_turn_agrees_with_exhaustive_search_on_arbitrary_trees(clipped, without_probes):
    seen = set()
    for seed in range(120):
        model = random_model(seed, clipped)
        moves = np.diff(model.response(EVERY_INPUT).reshape(VALUES + 1, -1)[:VALUES], axis=0)
        for shape, way in (("peak", 1), ("valley", -1)):
            suits = [
                (way * moves[:turn] >= 0).all() and (way * moves[turn:] <= 0).all() for turn in range(VALUES)
            ]
            turn = seed % len(suits)
            for sign, holds in ((shape, any(suits)), ((shape, turn), suits[turn])):
                verdict = verify(model, 0, sign)
                assert verdict.status == ("proved" if holds else "violated"), (seed, sign)
                seen.add((isinstance(sign, str), verdict.status))
                if not holds:
                    assert_real(model, verdict)
    assert len(seen) == 4


@regressors
@pytest.mark.parametrize("seed", range(5))
def test_rules_on_coded_features_agree_with_exhaustive_search(make, seed, without_probes):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    signs = {feature: random_sign(rng, CODES[feature]) for feature in CODES}
    model = make(monotonic_cst=signs, codes=CODES).fit(X, y)
    for feature, own in signs.items():
        assert verify(model, feature, own).status == verify(model, feature, own, X).status == "proved"
        assert not ice(model, X, feature).wrong_way_share(own) and not severity(model, feature, own, X).worst
        ranks = [own.with_rank(code, end) for code in CODES[feature] for end in (-1, 1)]
        for other in (*ranks, random_sign(rng, CODES[feature])):
            verdict = verify(model, feature, other, X if seed % 2 else None)
            assert verdict.status == ("proved" if obeys(model, feature, other) else "violated"), other
            if verdict.worst:
                assert_real(model, verdict)
            if verdict.share > 0:
                assert severity(model, feature, other, X, tolerance=0).share == pytest.approx(verdict.share)


@pytest.mark.parametrize("seed", range(6))
def test_the_svm_is_proved_with_its_codes_and_refuses_a_turn(seed):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    own = random_sign(rng, CODES[0]).reshaped("up" if seed % 2 else "down")
    model = StandardisedSVC(monotonic_cst={0: own}, codes=CODES).fit(X, y > np.median(y))
    assert verify(model, 0, own).status == "proved" and not ice(model, X, 0).wrong_way_share(own)
    for other in (own.flipped(), *(own.with_rank(code, end) for code in CODES[0] for end in (-1, 1))):
        verdict = verify(model, 0, other)
        assert verdict.status == "violated" or (verdict.status == "proved" and obeys(model, 0, other))
        if verdict.worst:
            way = Claim.of(model.schema_.columns[0], other).directions(*verdict.worst[0].inputs[:, 0])
            assert way * np.diff(model.decision_function(verdict.example))[0] < 0
    with pytest.raises(InputError, match="straight line"):
        verify(model, 0, "peak")


def test_curves_keep_codes_apart_from_the_ordinary_values():
    X, y = coded_table(1)
    model = ForestRegressor(5, monotonic_cst={0: "valley"}, codes=CODES, random_state=0).fit(X, y)
    curves, rows = ice(model, X[:40], 0), X[:40].copy()
    assert len(curves.points) == 6 and not np.isin(curves.points, CODES[0]).any()
    for value in AXES[0]:
        rows[:, 0] = value
        apart = np.isnan(value) or value in CODES[0]
        traced = curves.apart([value]) if apart else curves.at(np.array([value]), curves.individual)
        assert np.array_equal(traced[:, 0], model.predict(rows))
    assert np.array_equal(dependences(model, X[:40])["x0"].code_averages, curves.code_averages)


SOURCES = {
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=30, max_depth=2, n_jobs=1),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=60, num_leaves=4, verbose=-1, n_jobs=1),
    "scikit-learn": lambda: GradientBoostingRegressor(n_estimators=60, max_depth=2),
}


def months():
    X = pd.DataFrame({"months": np.repeat([-9.0, -7, 0, 1, 2, 3, 4], 100)})
    return X, X.months.map({-9: 3.0, -7: 12, 0: 0, 1: 4, 2: 9, 3: 5, 4: 1})


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_another_librarys_model_is_judged_apart_from_the_codes_that_it_never_knew(make):
    X, y = months()
    model, codes = make().fit(X, y), [-9, -7]
    assert verify(model, "months", "peak", X).status == "violated"
    proved = verify(model, "months", {"sign": "peak", "highest": [-7]}, X, codes=codes)
    assert proved.status == "proved" and 1 < proved.turn < 3 and "values from 0," in proved.covers
    for wrong in (("peak", 4), "valley", {"sign": "peak", "lowest": [-9]}):
        assert_real(model, verify(model, "months", wrong, X, codes=codes))
    with pytest.raises(InputError, match="Give it a table"):
        verify(model, "months", "peak", codes=codes)


def test_a_model_that_is_known_only_by_its_predictions_takes_turns_and_codes():
    X, y = months()
    model = KNeighborsRegressor().fit(X, y)
    assert verify(model, "months", "peak", X, codes=[-9, -7]).status == "unknown"
    assert_real(model, verify(model, "months", {"sign": "peak", "lowest": [-9]}, X, codes=[-9, -7]))
