"""A ratio study of predicted over actual amounts, as in the IAAO's Standard on Ratio Studies (2013).

Every row counts alike, and no outlier is trimmed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrik

from upslope.explain.stability.estimates import Estimate, Outcomes


class RatioStudy(NamedTuple):
    median: Estimate
    cod: Estimate  # the mean distance from the median ratio, in percent of it
    prd: Estimate  # the mean ratio over the ratio of the totals


def ratio_study(rows: Outcomes) -> RatioStudy:
    """`rows` are in real units, and every actual amount is above zero."""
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
