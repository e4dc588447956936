import numpy as np
import pytest

from tests.trees.shaped import CODES, coded_table, obeys, random_sign
from upslope import InputError, MonotoneSVC, load_model, save_model
from upslope.model.signs import Sign
from upslope.svm.pipeline import StandardisedSVC


@pytest.mark.parametrize("seed", range(12))
def test_signs_and_ranks_hold_far_beyond_the_training_values(seed, tmp_path):
    (X, y), rng = coded_table(seed, 400), np.random.default_rng(seed)
    drawn = {feature: random_sign(rng, codes) for feature, codes in CODES.items()}
    signs = {f: Sign(str(rng.choice(["up", "down"])), None, s.lowest, s.highest) for f, s in drawn.items()}
    model = StandardisedSVC(monotonic_cst=signs, codes=CODES).fit(X, y > np.median(y))
    assert all(obeys(model, feature, sign) for feature, sign in signs.items())
    scores = model.design_.apply(X) @ model.coef_[0] + model.intercept_
    assert model.decision_function(X) == pytest.approx(scores)
    save_model(model, tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").decision_function(X), model.decision_function(X))


def test_each_code_has_a_score_of_its_own():
    values, rates = np.array([-9.0, -7, 1, 2, 3, 4]), np.array([0.9, 0.1, 0.2, 0.3, 0.7, 0.8])
    y = (np.arange(200) < 200 * rates[:, None]).ravel()
    model = StandardisedSVC(monotonic_cst=[1], codes=[-9, -7]).fit(values.repeat(200)[:, None], y)
    assert model.predict(values[:, None]).tolist() == (rates > 0.5).tolist()


@pytest.mark.parametrize("make", [MonotoneSVC, StandardisedSVC])
def test_the_svm_says_that_it_cannot_turn(make):
    with pytest.raises(InputError, match="SVM cannot take a valley in 'x0'"):
        make(monotonic_cst=["valley"]).fit([[1.0], [2.0]], [0, 1])
