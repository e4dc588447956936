"""Measures of one group of rows, each with an interval that takes one pass over the rows.

A measure's variance is the sum of the rows' squared influences on it (the delta method). Rows that were held
out together are not independent, so their influences are added up first.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrik, expit, logit, stdtrit

from upslope.arrays import Flags, Floats, Ints
from upslope.explain.cost import LEVEL


class Estimate(NamedTuple):
    """NaN where the rows cannot tell."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def beyond(self, level: float) -> float:
        """How far the whole interval lies above (positive) or below a level; 0 if it covers it."""
        return self.low - level if self.low > level else self.high - level if self.high < level else 0.0


class Outcomes(NamedTuple):
    """What happened and what one model predicted, in the units that it was trained in."""

    actual: Floats
    predicted: Floats
    weights: Floats
    clusters: Ints | None = None  # equal for rows that were held out together
    level: float = LEVEL  # of the intervals

    def take(self, rows: Ints) -> Self:
        clusters = None if self.clusters is None else np.unique(self.clusters[rows], return_inverse=True)[1]
        if clusters is not None and not clusters.any():
            clusters = None  # One cluster shows no variance, and any finding would look certain.
        return type(self)(self.actual[rows], self.predicted[rows], self.weights[rows], clusters, self.level)

    @property
    def draws(self) -> int:
        """The number of independent rows or clusters."""
        return len(self.actual) if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    def variance(self, influences: Floats) -> float:
        sums = influences if self.clusters is None else np.bincount(self.clusters, influences)
        return float(sums @ sums) * len(sums) / (len(sums) - 1) if len(sums) > 1 else np.nan

    @property
    def critical(self) -> float:
        """Student's t for the level."""
        return float(stdtrit(self.draws - 1, (1 + self.level) / 2))

    def estimate(self, value: float, influences: Floats, least_variance: float = 0.0) -> Estimate:
        margin = self.critical * np.sqrt(np.maximum(self.variance(influences), least_variance))
        return Estimate(float(value), float(value - margin), float(value + margin))


def mean_gap(rows: Outcomes, dispersion: float = 0.0) -> Estimate:
    """The mean prediction less the mean outcome.

    A group in which nothing happened shows next to no variance. So for yeses and counts, the variance is at
    least what the predictions imply: `dispersion` times each row's own.
    """
    shares, gaps = rows.shares, rows.predicted - rows.actual
    gap = float(shares @ gaps)
    return rows.estimate(gap, shares * (gaps - gap), dispersion * float(shares**2 @ rows.predicted))


def dispersion_of(rows: Outcomes) -> float:
    """The squared error for each unit predicted: about 1 for counts."""
    expected = rows.weights**2 @ rows.predicted
    return float(rows.weights**2 @ (rows.predicted - rows.actual) ** 2 / expected) if expected > 0 else 0.0


def relative_gap(rows: Outcomes) -> Estimate:
    """The mean prediction over the mean outcome, less one."""
    shares = rows.shares
    actual = shares @ rows.actual
    ratio = float(shares @ rows.predicted / actual)
    return rows.estimate(ratio - 1, shares * (rows.predicted - ratio * rows.actual) / actual)


def logged_gap(rows: Outcomes) -> Estimate:
    """`relative_gap` for logarithms, and so of geometric means."""
    return Estimate(*np.expm1(mean_gap(rows)).tolist())


def root_mean_square(rows: Outcomes) -> Estimate:
    """The interval is symmetric in logs."""
    shares, squares = rows.shares, (rows.predicted - rows.actual) ** 2
    if not (mean := float(shares @ squares)):
        return Estimate(0.0)
    return Estimate(*np.exp(rows.estimate(np.log(mean) / 2, shares * (squares / mean - 1) / 2)).tolist())


def area_under_curve(rows: Outcomes) -> Estimate:
    """Of rows in the order of their predictions. DeLong's influences, and an interval in log-odds."""
    yes = rows.actual == 1
    if yes.all() or not yes.any():
        return Estimate(np.nan)
    tied = np.append(0, np.diff(rows.predicted) > 0).cumsum()
    yeses, noes = (part / part.sum() for part in (rows.weights * yes, rows.weights * ~yes))
    noes_below, yeses_below = (
        (at.cumsum() - at / 2)[tied] for at in (np.bincount(tied, w) for w in (noes, yeses))
    )
    area = float(yeses @ noes_below)
    if not 1e-12 < area < 1 - 1e-12:
        return Estimate(round(area))
    influences = yeses * (noes_below - area) + noes * (1 - yeses_below - area)
    return Estimate(*expit(rows.estimate(logit(area), influences / (area * (1 - area)))).tolist())


def expected_area(rows: Outcomes, chances: Floats) -> float:
    """The `area_under_curve` to expect if each row were a yes with this chance."""
    weights = (rows.weights * np.array([chances, 1 - chances])).T.ravel()
    if not (weights[0::2].any() and weights[1::2].any()):
        return np.nan
    both = Outcomes(np.tile([1.0, 0.0], len(chances)), np.repeat(rows.predicted, 2), weights)
    return area_under_curve(both).value


def share_of(rows: Outcomes, flags: Flags) -> Estimate:
    """Wilson's interval, for as many equal, independent rows as would give the same variance."""
    shares = rows.shares
    share = float(np.clip(shares @ flags, 0, 1))
    count = 1 / float(shares @ shares)
    if rows.clusters is not None and (variance := rows.variance(shares * (flags - share))) > 0:
        count = min(count, share * (1 - share) / variance) if 0 < share < 1 else count
    pull = rows.critical**2 / count
    middle, margin = share + pull / 2, float(np.sqrt(pull * (share * (1 - share) + pull / 4)))
    return Estimate(share, max((middle - margin) / (1 + pull), 0.0), min((middle + margin) / (1 + pull), 1.0))


class RatioStudy(NamedTuple):
    median: Estimate
    cod: Estimate  # the mean distance from the median ratio, in percent of it
    prd: Estimate  # the mean ratio over the ratio of the totals


def ratio_study(rows: Outcomes) -> RatioStudy:
    """Predicted over actual amounts, as in the IAAO's Standard on Ratio Studies (2013).

    Every row counts alike, and no outlier is trimmed.
    `rows` are in real units, and every actual amount is above zero.
    """
    actual, predicted, count = rows.actual, rows.predicted, len(rows.actual)
    ratios = predicted / actual
    ordered = np.sort(ratios)
    middle = float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    sides = np.sign(ratios - middle)

    # The median's interval runs between two of the ratios. Clusters count as fewer rows, which widens it.
    clustering = rows.variance(sides) / count if rows.clusters is not None else 1.0
    independent = max(1, int(count / max(clustering, 1.0)))
    tail = (1 - rows.level) / 2
    median = Estimate(middle)
    if 0.5**independent <= tail:
        rank = int(bdtrik(tail, independent, 0.5)) * count // independent
        median = Estimate(middle, float(ordered[rank]), float(ordered[-1 - rank]))
    if middle <= 0 or predicted.sum() <= 0:
        return RatioStudy(median, Estimate(np.nan), Estimate(np.nan))

    distances = np.abs(ratios - middle)
    cod = distances.mean() / middle
    on_median = (
        sides * (median.high - median.low) / (2 * rows.critical * np.sqrt(count * max(clustering, 1.0)))
    )
    on_cod = ((distances - distances.mean()) / count - cod * on_median) / middle
    prd = ratios.mean() * actual.sum() / predicted.sum()
    on_prd = (
        (ratios / ratios.mean() - 1 + actual / actual.mean() - predicted / predicted.mean()) * prd / count
    )
    spread = rows.estimate(100 * cod, 100 * on_cod)
    return RatioStudy(median, spread._replace(low=max(spread.low, 0.0)), rows.estimate(prd, on_prd))
