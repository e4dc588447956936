"""Ranks, and the AUC that follows from them."""

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats


def ranks_of(values: Floats) -> Floats:
    """From 1. Equal values share their mean rank."""
    return np.asarray(pd.Series(values).rank(), np.float64)


def auc_of(ranks: Floats, members: Flags) -> float:
    """The chance that a member outranks another row (the Mann-Whitney statistic). Rows have no weights."""
    others = len(ranks) - members.sum()
    return float((ranks[members].mean() - (members.sum() + 1) / 2) / others) if others else 0.5
