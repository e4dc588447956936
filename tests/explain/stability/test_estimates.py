"""Each figure and interval against another library's, or against its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from upslope.explain.stability import estimates
from upslope.explain.stability.estimates import Outcomes, ratio_study
from upslope.explain.stability.study import shift_of


def amounts(rng, n_rows):
    """Predictions that run 5% low, and are too flat."""
    level = rng.normal(0, 0.4, n_rows)
    actual = np.exp(12 + level + rng.normal(0, 0.15, n_rows))
    return Outcomes(actual, 0.95 * np.exp(12 + 0.9 * level), np.ones(n_rows))


def chances(rng, n_rows):
    predicted = np.sort(expit(rng.normal(-1, 1, n_rows))).round(2)  # With ties.
    return Outcomes((rng.random(n_rows) < predicted) * 1.0, predicted, np.ones(n_rows))


def test_the_gap_is_a_paired_t_interval():
    rows = amounts(np.random.default_rng(0), 40)
    found = estimates.mean_gap(rows)
    assert found.value == pytest.approx(rows.predicted.mean() - rows.actual.mean())
    assert found[1:] == pytest.approx(stats.ttest_rel(rows.predicted, rows.actual).confidence_interval())


def test_rows_held_out_together_count_as_one():
    rows = amounts(np.random.default_rng(0), 40)
    thrice = Outcomes(*(np.repeat(each, 3) for each in rows[:3]), np.repeat(np.arange(40), 3))
    for measure in (estimates.mean_gap, estimates.relative_gap, estimates.root_mean_square):
        assert measure(thrice) == pytest.approx(measure(rows))


def test_weighted_figures_are_those_of_scikit_learn():
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.1, 3, 300)
    rows, yeses = (each(rng, 300)._replace(weights=weights) for each in (amounts, chances))
    rmse = root_mean_squared_error(rows.actual, rows.predicted, sample_weight=weights)
    assert estimates.root_mean_square(rows).value == pytest.approx(rmse)
    assert estimates.relative_gap(rows).value == pytest.approx(
        weights @ rows.predicted / (weights @ rows.actual) - 1
    )
    auc = roc_auc_score(yeses.actual, yeses.predicted, sample_weight=weights)
    assert estimates.area_under_curve(yeses).value == pytest.approx(auc)


def test_the_auc_has_delongs_variance():
    rows = chances(np.random.default_rng(2), 500)
    yes, no = (rows.predicted[rows.actual == each] for each in (1, 0))
    wins = (np.sign(yes[:, None] - no) + 1) / 2
    auc = wins.mean()
    error = np.sqrt(wins.mean(axis=1).var(ddof=1) / len(yes) + wins.mean(axis=0).var(ddof=1) / len(no))
    expected = expit(logit(auc) + np.array([0, -1.96, 1.96]) * error / (auc * (1 - auc)))
    assert estimates.area_under_curve(rows) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("approved", [0, 3, 250, 400])
def test_the_approval_rate_has_wilsons_interval(approved):
    found = estimates.share_of(chances(np.random.default_rng(3), 400), np.arange(400) < approved)
    wilson = stats.binomtest(approved, 400).proportion_ci(method="wilson")
    assert found == pytest.approx((approved / 400, *wilson), abs=2e-4)


def test_a_ratio_study_worked_by_hand():
    actual, predicted = np.array([100.0, 200, 400, 100, 200]), np.array([120.0, 200, 320, 110, 180])
    found = ratio_study(Outcomes(actual, predicted, np.ones(5)))  # Ratios 1.2, 1, 0.8, 1.1 and 0.9.
    assert [each.value for each in found] == pytest.approx([1, 12, 1 / 0.93])


@pytest.mark.parametrize("n_rows", [6, 31, 200])
def test_the_median_ratio_has_the_sign_tests_interval(n_rows):
    rows = amounts(np.random.default_rng(4), n_rows)
    ratios = rows.predicted / rows.actual
    expected = np.median(ratios), *stats.quantile_test(ratios).confidence_interval()
    assert ratio_study(rows).median == pytest.approx(expected)


@pytest.mark.parametrize(
    ("draw", "measure"),
    [
        (amounts, estimates.relative_gap),
        (amounts, estimates.root_mean_square),
        (amounts, lambda rows: ratio_study(rows).cod),
        (amounts, lambda rows: ratio_study(rows).prd),
        (chances, estimates.area_under_curve),
    ],
)
def test_intervals_cover_the_truth_19_times_in_20(draw, measure):
    rng = np.random.default_rng(5)
    truth = measure(draw(rng, 300_000)).value
    assert 0.92 <= np.mean([not measure(draw(rng, 500)).beyond(truth) for _ in range(500)]) <= 0.98


def psi(before, after):
    old, new = (each.value_counts(normalize=True, dropna=False) for each in (before, after))
    return ((new - old) * np.log(new / old)).sum()


def test_the_psi_of_a_number_is_over_its_training_deciles_and_missing():
    rng = np.random.default_rng(6)
    before = pd.Series(rng.normal(size=3001)).mask(rng.random(3001) < 0.05)
    periods = np.arange(3000) % 3
    after = pd.Series(rng.normal(0.3 * periods)).mask(rng.random(3000) < 0.1)
    edges = [-np.inf, *np.nanquantile(before, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    old, new = (pd.cut(each, edges) for each in (before, after))
    found = shift_of(before, after, periods, 3)
    assert found.psi == pytest.approx([psi(old, new), *(psi(old, new[periods == each]) for each in range(3))])
    assert (found.marked[1:] > 0).tolist() == [False, True, True]


@pytest.mark.parametrize("dtype", ["category", float])
def test_the_psi_of_levels_and_of_a_rare_flag(dtype):
    before, after = (pd.Series(np.repeat([0, 1], counts)).astype(dtype) for counts in ([970, 30], [70, 30]))
    found = shift_of(before, after, np.full(100, -1), 0)
    g_test = stats.chi2_contingency([[970, 30], [70, 30]], correction=False, lambda_="log-likelihood")
    assert found.psi == pytest.approx([psi(before, after)])
    assert np.log(found.chance) == pytest.approx([np.log(g_test.pvalue)])


def test_a_few_rows_are_not_marked_as_a_shift():
    rng = np.random.default_rng(7)
    before, after = pd.Series(rng.normal(size=2000)), pd.Series(rng.normal(size=1000))
    found = shift_of(before, after, np.arange(1000) % 40, 40)
    assert np.median(found.psi[1:]) > 0.25
    assert np.count_nonzero(found.marked) <= 2
