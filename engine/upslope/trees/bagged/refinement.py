"""What a stepped forest learns from its out-of-bag sums: log-odds, and interactions of signed features.

Steps add up, so they cannot let two signed features interact. A few boosted trees can. They start from the
out-of-bag sums and fade the forest as they go, and rows that they never saw decide how much of them to use.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.model.estimator import inverse_link
from upslope.trees.boosted.booster import Booster, BoostSettings
from upslope.trees.boosted.losses import Loss
from upslope.trees.estimator import Training
from upslope.trees.format import Trees

FEWEST_ROWS, MOST_ROWS = 200, 50_000
HELD_OUT_EVERY = 5
SHARES = np.linspace(0, 1, 11)
BOOSTING = BoostSettings(n_trees=60, learning_rate=0.2, max_leaves=16, fading=0.36, l2=2.0)


class Refinement(NamedTuple):
    """The raw output becomes `shift + factor × the forest's + the trees'`. The factor is positive."""

    factor: float = 1.0
    shift: float = 0.0
    trees: Trees | None = None


def refine(
    training: Training, sums: Floats, out_of_bag: bool, signs: Ints, loss: Loss, n_jobs: int | None
) -> Refinement:
    """`sums` are the forest's for the training rows, or NaN."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(sums)))[:MOST_ROWS]
    rows, sums = training.take(chosen), sums[chosen]
    slope, intercept = 1.0, 0.0
    if loss.link == "logit":
        slope, intercept = fit_log_odds(sums, rows.y, rows.weights, out_of_bag)
    # One straight line cannot give the log-odds of a rare outcome, so a classifier gains with one sign too.
    boosts = out_of_bag and (np.count_nonzero(signs) > 1 or loss.link == "logit")
    more = _boost(rows, slope * sums + intercept, signs, loss, n_jobs) if boosts else Refinement()
    return Refinement(more.factor * slope, more.factor * intercept + more.shift, more.trees)


def _boost(rows: Training, raw: Floats, signs: Ints, loss: Loss, n_jobs: int | None) -> Refinement:
    held_out = np.arange(len(raw)) % HELD_OUT_EVERY == 0
    n_telling = 2 * min(rows.y.sum(), len(raw) - rows.y.sum()) if loss.link == "logit" else len(raw)
    if n_telling < FEWEST_ROWS or not loss.takes(rows.y[~held_out]):
        return Refinement()
    weights = np.ones(len(raw)) if rows.weights is None else rows.weights
    booster = Booster(rows._replace(weights=weights * ~held_out), signs, BOOSTING._replace(loss=loss), n_jobs)
    booster.start_from(raw)
    with progress.unreported():
        boosted = booster.finish()
    share = _best_share(loss, rows.y[held_out], weights[held_out], raw[held_out], booster.raw[held_out])
    if not share:
        return Refinement()
    boosted.trees.joined.leaves[:] *= share
    shift = share * (boosted.base - booster.kept * booster.base)
    return Refinement(1 - share * (1 - booster.kept), shift, boosted.trees)


def _best_share(loss: Loss, y: Floats, weights: Floats, before: Floats, after: Floats) -> float:
    """The way from `before` to `after` that gains most, once a standard error is taken off each gain."""
    errors = loss.errors(y, inverse_link(loss.link, before + SHARES[:, None] * (after - before)))
    changes = (errors - errors[0]) * (weights / weights.mean())
    return float(SHARES[np.argmin(changes.mean(axis=1) + changes.std(axis=1) / np.sqrt(len(y)))])


EVEN_SLOPE = 4.0  # of the log-odds against the probability, at one half
LEAST_SLOPE = 0.1


def fit_log_odds(sums: Floats, y: Floats, weights: Floats | None, out_of_bag: bool) -> tuple[float, float]:
    """The positive slope and the intercept of a logistic fit.

    A weak prior and half a row of each class keep both finite where the rows are few or cleanly split. Sums
    of trees that saw the rows would give far too steep a slope, so with those only the intercept is fitted.
    """
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    rate = (np.sum(weights * y) + 0.5) / (len(y) + 1)
    centre, prior_width = np.average(sums, weights=weights), 1 / (rate * (1 - rate))
    centred, y, weights = np.append(sums - centre, 0.0), np.append(y, 0.5), np.append(weights, 1.0)

    def loss_and_slopes(line: Floats) -> tuple[float, Floats]:
        raw, doubt = line[0] * centred + line[1], (line[0] - EVEN_SLOPE) / prior_width
        pulls = weights * (expit(raw) - y)
        loss = np.sum(weights * (np.logaddexp(0, raw) - y * raw)) + doubt**2 / 2
        return loss, np.array([np.sum(pulls * centred) + doubt / prior_width, pulls.sum()])

    bounds = [(LEAST_SLOPE, None) if out_of_bag else (EVEN_SLOPE, EVEN_SLOPE), (None, None)]
    slope, height = minimize(loss_and_slopes, [EVEN_SLOPE, logit(rate)], jac=True, bounds=bounds).x
    return float(slope), float(height - slope * centre)
