"""The public `advise`. Its result can plot, so it stands above the charts, and nothing here imports it."""

from collections.abc import Sequence

import plotly.graph_objects as go
from numpy.typing import ArrayLike

from upslope.charts.audit import interval_figure
from upslope.errors import InputError
from upslope.explain.evidence.advice import Advice, advice_on
from upslope.explain.evidence.sample import Sample
from upslope.model.codes import Codes
from upslope.model.schema import Rows
from upslope.model.signs import ARROWS
from upslope.trees.boosted.losses import LossName


class PlottableAdvice(Advice):
    def plot(self) -> go.Figure:
        """What forcing each feature up, and down, does to the cross-validated error."""
        if not self.evidence:
            raise InputError("No feature can take a sign, so there is nothing to draw. Give a numeric one.")
        labels = [f"{name} ({evidence.in_a_word})" for name, evidence in self.evidence.items()]
        forced = {
            f"Forced {ARROWS[sign]}": [each.under(sign) for each in self.evidence.values()]
            for sign in (1, -1)
        }
        return interval_figure(labels, forced)


def advise(
    X: Rows,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    loss: LossName = "squared_error",
    groups: ArrayLike | None = None,
    include: Sequence[str] = (),
    codes: Codes = None,
) -> PlottableAdvice:
    """Suggest a sign for every feature that can take one.

    Parameters
    ----------
    X : DataFrame or array
        Training rows only. A large table is sampled.
    y : array
        The target.
    sample_weight : array, optional
        One weight a row.
    loss : str, default "squared_error"
        Or "log_loss" for a yes/no target, "poisson", "gamma", "tweedie" or "quantile".
    groups : array, optional
        Rows with equal values count as one draw.
    include : sequence of str
        Features to test first. Of a table with over 40, only those that matter most are tested.
    codes : list or dict, optional
        Special codes, for all numeric columns or by column. They, and numbers that look like them, are
        not taken as amounts.

    Returns
    -------
    Advice
        Its `signs` and `rules` are ready for `monotonic_cst`, and `evidence` has each feature's figures.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(500, 2))
    >>> advise(X, X[:, 0] - X[:, 1] + random.normal(size=500)).signs
    {'x0': 1, 'x1': -1}
    """
    return PlottableAdvice(**vars(advice_on(Sample.of(X, y, sample_weight, loss, groups, codes), include)))
