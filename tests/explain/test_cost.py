import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap

from upslope.explain import cost
from upslope.explain.cost import compare
from upslope.explain.metrics import AUC, RMSE
from upslope.explain.pricing import Cost


def predictions(n, seed=0, extra=0.3):
    random = np.random.default_rng(seed)
    y = random.normal(size=n)
    baseline = y + random.normal(size=n)
    return y, baseline + extra * random.normal(size=n), baseline


def test_interval_matches_scipys_paired_bootstrap():
    y, constrained, baseline = predictions(800)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    found = compare(RMSE, y, constrained, baseline, weights)

    def rise(y, constrained, baseline, weights):
        return RMSE(y, constrained, weights) - RMSE(y, baseline, weights)

    data = y, constrained, baseline, weights
    expected = bootstrap(data, rise, paired=True, method="percentile", n_resamples=2000, rng=0)
    assert found.cost == pytest.approx(rise(*data) / found.baseline)
    assert np.array([found.low, found.high]) * found.baseline == pytest.approx(
        expected.confidence_interval, abs=0.004
    )
    assert found.relative and found.is_cost and not found.is_gain


def test_identical_models_cost_exactly_nothing():
    y, _, baseline = predictions(100)
    found = compare(RMSE, y, baseline, baseline)
    assert (found.cost, found.low, found.high) == (0, 0, 0)
    assert not found.is_cost and not found.is_gain


def test_rounding_makes_no_interval_between_two_perfect_rankings():
    y = np.arange(9) % 2
    first, second, weights = y + np.random.default_rng(0).random((3, 9))
    found = compare(AUC, y, first, second, weights)
    assert (found.cost, found.low, found.high) == (0, 0, 0)


def test_a_large_cost_that_few_rows_cannot_confirm_is_unclear_rather_than_none():
    y, misses = np.zeros(8), np.array([1, 1, 1, 1, 1, 1, 0.5, 30])
    found = compare(RMSE, y, misses, np.ones(8))
    assert found.low < 0 and found.cost > 9
    assert Cost("Boosting", found).headline == "The cost is unclear, and could be large"
    assert Cost("Boosting", compare(RMSE, y, np.ones(8), misses)).headline == "No measurable cost"
    assert Cost("Boosting", compare(RMSE, *predictions(800, extra=0.02))).headline == "No measurable cost"


def test_lower_auc_is_a_positive_cost_even_with_a_rare_class():
    y = np.append(np.zeros(60), np.ones(2))
    found = compare(AUC, y, -y, y)
    assert (found.cost, found.low, found.high, found.relative) == (1, 1, 1, False)


def test_a_perfect_baseline_gives_an_absolute_cost():
    y = np.arange(10.0)
    found = compare(RMSE, y, y + 2, y)
    assert (found.cost, found.relative) == (2, False)


def test_copies_of_a_row_in_one_group_do_not_narrow_the_interval():
    data = predictions(200)
    once = compare(RMSE, *data)
    copies = compare(RMSE, *(np.repeat(part, 9) for part in data), groups=np.repeat(np.arange(200), 9))
    assert (copies.low, copies.high) == pytest.approx((once.low, once.high))


def test_large_tables_get_the_same_interval_from_samples(monkeypatch):
    data = predictions(5000)
    whole = compare(RMSE, *data)
    monkeypatch.setattr(cost, "BATCH_ROWS", 500)
    sampled = compare(RMSE, *data)
    assert sampled.cost == whole.cost
    assert sampled.high - sampled.low == pytest.approx(whole.high - whole.low, rel=0.15)


@pytest.mark.parametrize("n_groups", [1, 2, 4])
def test_few_held_out_groups_do_not_make_luck_look_like_a_cost(n_groups, monkeypatch):
    monkeypatch.setattr(cost, "BATCHES", 2)
    groups = np.repeat(list("abcd")[:n_groups], 40)
    noises = np.random.default_rng(0).normal(size=(80, 2, len(groups)))
    found = [compare(RMSE, np.zeros(len(groups)), *noise, groups=groups) for noise in noises]
    assert np.mean([each.is_cost or each.is_gain for each in found]) < 0.13
    assert min(each.low for each in found) >= -1


def test_series_count_by_position():
    data = predictions(100)
    index = np.random.default_rng(0).permutation(100)
    assert compare(RMSE, *(pd.Series(part, index) for part in data)) == compare(RMSE, *data)
