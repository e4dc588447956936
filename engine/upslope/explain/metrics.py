"""Weighted measures of a model's predictions, and which of them fit which task.

`y` is the target as the model was trained on it (0 or 1 for yes/no), and `predicted` is the model's response.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Flags, Floats
from upslope.data.dataset import Dataset
from upslope.errors import InputError
from upslope.model.estimator import Model
from upslope.model.ordered import ranked_probability_errors
from upslope.trees.boosted.losses import LogLoss, Loss, SquaredError

Losses = Callable[[Floats, Floats], Floats]
# Weights (rows,) or (resamples, rows) -> the metric under each set of weights.
Scorer = Callable[[Floats], Any]


@dataclass(frozen=True)
class Metric:
    """`prepare(y, predicted)` does the per-row work once, so that a bootstrap only has to vary weights."""

    name: str
    description: str
    prepare: Callable[[Floats, Floats], Scorer] = field(compare=False)
    higher_is_better: bool = False
    in_target_units: bool = False

    def __call__(self, y: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
        """NaN where the metric is undefined, as AUC is on rows of one class."""
        y, predicted, weights = by_position(y, predicted, weights)
        return float(self.prepare(y, predicted)(weights))


def by_position(y: ArrayLike, *others: ArrayLike | None) -> list[Floats]:
    """Columns of one length as plain arrays, since a Series is indexed by label. None is a column of ones."""
    try:
        columns = [np.ones(np.shape(y)) if each is None else np.asarray(each, float) for each in (y, *others)]
    except (TypeError, ValueError) as error:
        raise InputError(f"Only numbers can be scored ({error}). Give a yes/no target as 0 or 1.") from error
    if columns[0].ndim != 1 or any(column.shape != columns[0].shape for column in columns):
        shapes = ", ".join(str(column.shape) for column in columns)
        raise InputError(
            f"The target, predictions and weights have the shapes {shapes}. Give one value a row."
        )
    return columns


def yeses(y: Floats) -> Flags:
    yes = np.asarray(y) == 1
    if np.count_nonzero(y) > np.count_nonzero(yes):
        raise InputError("A yes/no target must be 0 or 1 to be scored. Give y == model.classes_[1].")
    return yes


def absolute_errors(y: Floats, predicted: Floats) -> Floats:
    return np.abs(y - predicted)


def _log_losses(y: Floats, predicted: Floats) -> Floats:
    return LogLoss().errors(yeses(y).astype(np.float64), predicted)


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below > 0, below, np.nan)


def _mean(losses: Losses, y: Floats, predicted: Floats) -> Scorer:
    by_row = losses(y, predicted)
    return lambda weights: _ratio(weights @ by_row, weights.sum(axis=-1))


def _root_mean_square(y: Floats, predicted: Floats) -> Scorer:
    mean = _mean(SquaredError().errors, y, predicted)
    return lambda weights: np.sqrt(mean(weights))


def _r_squared(y: Floats, predicted: Floats) -> Scorer:
    errors, centred = SquaredError().errors(y, predicted), y - np.median(y)

    def score(weights: Floats) -> Any:
        spread = weights @ centred**2 - _ratio((weights @ centred) ** 2, weights.sum(axis=-1))
        return 1 - _ratio(weights @ errors, spread)

    return score


def _class_shares(y: Floats, predicted: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """weights -> the shares of the noes and of the yeses at each distinct prediction, ascending."""
    y, predicted = by_position(y, predicted)
    order = np.argsort(predicted)
    firsts = np.flatnonzero(np.diff(predicted[order], prepend=-np.inf))
    positive = yeses(y)[order].astype(np.float64)

    def shares(weights: Floats) -> tuple[Floats, Floats]:
        ordered = weights.take(order, axis=-1)
        no, yes = ordered * (1 - positive), ordered * positive
        if len(firsts) < len(order):
            no, yes = np.add.reduceat(no, firsts, axis=-1), np.add.reduceat(yes, firsts, axis=-1)
        return _ratio(no, no.sum(axis=-1, keepdims=True)), _ratio(yes, yes.sum(axis=-1, keepdims=True))

    return shares


def _of_ranks(measure: Callable[[Floats, Floats], Any], y: Floats, predicted: Floats) -> Scorer:
    shares = _class_shares(y, predicted)
    return lambda weights: measure(*shares(weights))


def _area(no: Floats, yes: Floats) -> Any:
    return (yes * (no.cumsum(axis=-1) - no / 2)).sum(axis=-1)


def _gini(no: Floats, yes: Floats) -> Any:
    return 2 * _area(no, yes) - 1


def _widest_gap(no: Floats, yes: Floats) -> Any:
    return np.abs((no - yes).cumsum(axis=-1)).max(axis=-1)


def _hits(boundary: float, y: Floats, predicted: Floats) -> Floats:
    return ((predicted > boundary) == yeses(y)).astype(np.float64)


def _accuracy(boundary: float) -> Metric:
    return Metric(
        "Accuracy",
        "The share of rows put in the right class.",
        partial(_mean, partial(_hits, boundary)),
        higher_is_better=True,
    )


RMSE = Metric(
    "RMSE",
    "Root mean squared error: the typical miss, with large misses counting more. Lower is better.",
    _root_mean_square,
    in_target_units=True,
)
MAE = Metric(
    "MAE",
    "Mean absolute error: the average miss. Lower is better.",
    partial(_mean, absolute_errors),
    in_target_units=True,
)
R2 = Metric(
    "R²",
    "The share of the target's variation that the model explains. 1 is perfect.",
    _r_squared,
    higher_is_better=True,
)
AUC = Metric(
    "AUC",
    "How often a random yes is ranked above a random no. 0.5 is guessing and 1 is perfect.",
    partial(_of_ranks, _area),
    higher_is_better=True,
)
GINI = Metric(
    "Gini",
    "2 × AUC − 1. 0 is guessing and 1 is perfect.",
    partial(_of_ranks, _gini),
    higher_is_better=True,
)
KS = Metric(
    "KS",
    "Kolmogorov–Smirnov: the widest gap between the two classes' shares below a cut-off. Higher is better.",
    partial(_of_ranks, _widest_gap),
    higher_is_better=True,
)
LOG_LOSS = Metric(
    "Log loss",
    "How far the probabilities are from what happened, with confident misses counting most. Lower is better.",
    partial(_mean, _log_losses),
)
# In place of a model's response, it takes the `ordered_errors`.
RPS = Metric(
    "Ranked probability score",
    "The mean squared miss of the chances of every class or higher, chosen or not. Lower is better.",
    partial(_mean, lambda _, errors: errors),
)
ACCURACY = _accuracy(0.5)
SCORE_ACCURACY = _accuracy(0.0)


def ordered_errors(model: Model, rows: Dataset) -> Floats:
    """Each row's ranked probability score, for a model of ordered classes."""
    form = model.form_
    assert form.output.ordered is not None
    raw = form.function.raw_for(form.inputs, rows.X)
    return ranked_probability_errors(rows.ranks.astype(np.float64), raw, form.output.ordered.cuts)


def metric_of(loss: Loss) -> Metric:
    """The loss, as a figure to show."""
    if loss.measure is None:
        return LOG_LOSS if isinstance(loss, LogLoss) else RMSE
    return Metric(*loss.measure, partial(_mean, loss.errors), in_target_units=loss.link == "identity")


def metrics_of(loss: Loss) -> tuple[Metric, ...]:
    """The first is the headline figure."""
    if (own := metric_of(loss)) is LOG_LOSS:
        return AUC, GINI, KS, LOG_LOSS, ACCURACY
    return (RMSE, MAE, R2) if own is RMSE else (own, RMSE, MAE, R2)


def metrics_for(model: Model) -> tuple[Metric, ...]:
    """The metrics that fit a fitted model, headline first."""
    output = model.form_.output
    if output.classes is None:
        return metrics_of(output.loss or SquaredError())
    return (AUC, GINI, KS, SCORE_ACCURACY) if output.is_score else metrics_of(LogLoss())
