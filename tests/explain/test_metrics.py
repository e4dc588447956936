import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics as reference

from upslope import InputError
from upslope.explain import metrics
from upslope.explain.quality import calibration, rates
from upslope.trees.boosted.losses import LOSSES

rng = np.random.default_rng(0)
WEIGHTS = rng.exponential(size=400) * (rng.random(400) > 0.1)
CHANCE = rng.uniform(0.05, 0.95, 400).round(1).clip(0.05, 0.95)  # many ties
YES = (rng.random(400) < CHANCE).astype(float)
MEAN = rng.uniform(0.5, 3, 400)
COUNT, AMOUNT = rng.poisson(MEAN).astype(float), rng.gamma(2, MEAN / 2)


def accuracy_above(boundary):
    return lambda y, predicted, **options: reference.accuracy_score(y, predicted > boundary, **options)


CASES = [
    (metrics.RMSE, reference.root_mean_squared_error, AMOUNT, MEAN),
    (metrics.MAE, reference.mean_absolute_error, AMOUNT, MEAN),
    (metrics.R2, reference.r2_score, AMOUNT, MEAN),
    (metrics.R2, reference.r2_score, AMOUNT + 1e9, MEAN + 1e9),
    (metrics.metric_of(LOSSES["poisson"]), reference.mean_poisson_deviance, COUNT, MEAN),
    (metrics.metric_of(LOSSES["gamma"]), reference.mean_gamma_deviance, AMOUNT, MEAN),
    (metrics.AUC, reference.roc_auc_score, YES, CHANCE),
    (metrics.AUC, reference.roc_auc_score, YES, CHANCE + MEAN),
    (metrics.GINI, lambda *data, **options: 2 * reference.roc_auc_score(*data, **options) - 1, YES, CHANCE),
    (metrics.LOG_LOSS, reference.log_loss, YES, CHANCE),
    (metrics.ACCURACY, accuracy_above(0.5), YES, CHANCE),
    (metrics.SCORE_ACCURACY, accuracy_above(0), YES, CHANCE - 0.5),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("metric", "expected", "y", "predicted"), CASES)
def test_metrics_match_scikit_learn(metric, expected, y, predicted, weights):
    assert metric(y, predicted, weights) == pytest.approx(expected(y, predicted, sample_weight=weights))


def test_ks_matches_scipy_with_weights_as_repeats():
    repeats = rng.integers(0, 4, len(YES))
    y, chance = np.repeat(YES, repeats), np.repeat(CHANCE, repeats)
    expected = ks_2samp(chance[y == 0], chance[y == 1], method="asymp").statistic
    assert metrics.KS(YES, CHANCE, repeats.astype(float)) == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "_", "y", "predicted"), CASES)
def test_many_resamples_at_once_match_one_at_a_time(metric, _, y, predicted):
    resamples = rng.poisson(1.0, (5, len(y))) * WEIGHTS
    expected = [metric(y, predicted, weights) for weights in resamples]
    assert metric.prepare(y, predicted)(resamples) == pytest.approx(expected)


def test_an_undefined_metric_is_nan_and_a_certain_miss_is_finite():
    assert np.isnan(metrics.AUC(np.ones(3), np.arange(3.0)))
    assert np.isnan(metrics.R2(np.ones(3), np.arange(3.0)))
    assert np.isfinite(metrics.LOG_LOSS(np.array([1.0, 0]), np.array([0.0, 1])))


def test_calibration_keeps_ties_together_and_weighs_rows():
    found = calibration(np.array([0.0, 1, 1, 0]), np.array([0.2, 0.2, 0.9, 0.9]), np.array([3.0, 1, 3, 1]))
    assert found.predicted == pytest.approx([0.2, 0.9])
    assert found.observed == pytest.approx([0.25, 0.75])
    assert found.share == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("high_is_good", [True, False])
def test_rates_match_counting(high_is_good):
    cutoffs = np.array([0.3, 0.5, 0.55])
    found = rates(YES, CHANCE, cutoffs, high_is_good, WEIGHTS)
    for cutoff, approval, bad in zip(*found, strict=True):
        approved = (cutoff <= CHANCE) == high_is_good
        assert approval == pytest.approx(np.average(approved, weights=WEIGHTS))
        assert bad == pytest.approx(np.average(YES[approved] != high_is_good, weights=WEIGHTS[approved]))


def test_no_bad_rate_when_nobody_is_approved():
    found = rates(YES, CHANCE, np.array([2.0]), high_is_good=True)
    assert found.approval[0] == 0
    assert np.isnan(found.bad[0])


def test_series_count_by_position():
    index = np.random.default_rng(1).permutation(len(YES))
    y, weights = pd.Series(YES, index), pd.Series(WEIGHTS, index)
    assert metrics.AUC(y, CHANCE + MEAN, weights) == metrics.AUC(YES, CHANCE + MEAN, WEIGHTS)
    cutoffs = np.array([0.3, 0.6])
    np.testing.assert_array_equal(rates(y, CHANCE, cutoffs, True), rates(YES, CHANCE, cutoffs, True))


@pytest.mark.parametrize("metric", metrics.metrics_of(LOSSES["log_loss"]), ids=lambda metric: metric.name)
@pytest.mark.parametrize("y", [YES + 1, 2 * YES - 1, np.where(YES, "yes", "no"), YES[:, None], YES[1:]])
def test_a_target_that_would_be_misread_is_refused(metric, y):
    with pytest.raises(InputError, match=r"0 or 1|one value a row"):
        metric(y, CHANCE)
