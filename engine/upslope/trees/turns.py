"""Where a peak or a valley turns, learned on the training rows.

A quick boosted fit without signs holds the other features fixed. What it learned of the feature, plus what it
left in the residuals, is the feature's effect by bin. Each possible turn is scored by the squared error of
the best effect that turns there. Near a flat top many turns score alike and the best one is mostly noise, so
the middle of the likely ones is taken.
"""

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.model.schema import Column, Schema
from upslope.model.signs import Sign, Turn
from upslope.trees.binning import code_edges
from upslope.trees.boosted.booster import BoostSettings, boost
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING
from upslope.trees.prediction import sum_trees

PILOT = BoostSettings(n_trees=30, learning_rate=0.25, max_leaves=16)
PILOT_ROWS = 50_000
AVERAGED_ROWS = 32


def learn_turns(
    training: Training, schema: Schema, rules: dict[int, Sign], n_jobs: int | None
) -> dict[int, Turn]:
    """A turn for each peak and valley that was given none."""
    features = [feature for feature, sign in rules.items() if sign.turns and sign.turn is None]
    if not features:
        return {}
    n_rows, random = len(training.y), np.random.default_rng(0)
    sample = (
        training.take(np.sort(random.choice(n_rows, PILOT_ROWS, False))) if n_rows > PILOT_ROWS else training
    )
    sample = sample._replace(y=sample.y / (np.abs(sample.y).max() or 1.0))
    settings = PILOT._replace(min_rows=min(PILOT.min_rows, max(n_rows // 20, 1)))
    with progress.unreported():
        pilot = boost(sample, np.zeros(len(schema.columns), np.int8), settings, n_jobs)
        residuals = sample.y - pilot.base - sum_trees(pilot.trees, sample.binned, n_jobs)
        return {
            feature: _turn(sample, pilot, residuals, feature, schema.columns[feature], rules[feature])
            for feature in features
        }


def _turn(
    sample: Training, pilot: Ensemble, residuals: Floats, feature: int, column: Column, sign: Sign
) -> Turn:
    count, bins = sample.bins.counts[feature], sample.binned[:, feature]
    edges = sample.bins.edges[feature, : count - 1]
    weights = np.ones(len(bins)) if sample.weights is None else sample.weights / sample.weights.mean()
    mass = np.bincount(bins, weights, MISSING + 1)[:count].astype(np.float64)
    mass[edges.searchsorted(column.codes)] = 0
    held = np.flatnonzero(mass)
    if len(held) < 2:
        return _value_in(column, edges, int(held[0]) if len(held) else 0)

    rows = sample.binned[np.linspace(0, len(bins) - 1, AVERAGED_ROWS).astype(np.intp)].repeat(
        len(held), axis=0
    )
    rows[:, feature] = np.tile(held, AVERAGED_ROWS)
    effect = sum_trees(pilot.trees, rows, 1).reshape(AVERAGED_ROWS, -1).mean(axis=0)
    effect += np.bincount(bins, weights * residuals, MISSING + 1)[held] / mass[held]
    effect *= sign.first_direction
    # With a peak in bin k, the effect can be parted into a rise and a fall on either side of that bin.
    parted = _rising_errors(effect, mass[held]) + _rising_errors(effect[::-1], mass[held][::-1])[::-1]
    errors = np.maximum(parted[:-1], parted[1:])
    noise = max(np.mean((weights * residuals) ** 2), 1e-24)
    likelihood = np.exp((errors.min() - errors) / (2 * noise)).cumsum()
    chosen = held[likelihood.searchsorted(likelihood[-1] / 2)]
    return _value_in(column, edges, int(chosen))


def _rising_errors(values: Floats, weights: Floats) -> Floats:
    """The squared error of the best rising fit to the first 0, 1, ..., n values, by pooling violators."""
    errors, error = [0.0], 0.0
    blocks: list[tuple[float, float]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        while blocks and blocks[-1][0] > mean:
            earlier, mass = blocks.pop()
            error += (earlier - mean) ** 2 * mass * weight / (mass + weight)
            mean, weight = (earlier * mass + mean * weight) / (mass + weight), mass + weight
        blocks.append((mean, weight))
        errors.append(error)
    return np.array(errors)


def _value_in(column: Column, edges: Floats, bin_: int) -> Turn:
    """The roundest ordinary value near the middle of a bin, as the column holds it."""
    if column.has_levels:
        return column.value(np.floor(edges[bin_]) if bin_ < len(edges) else len(column.levels) - 1)
    # A bin that reaches to a code or has no end is taken to be as wide as a typical one.
    cuts = edges[~np.isin(edges, code_edges(column.codes))]
    place = cuts.searchsorted(edges[bin_]) if bin_ < len(edges) else len(cuts)
    width = np.median(np.diff(cuts)) if len(cuts) > 1 else 1.0
    bounds = np.concatenate([cuts[:1] - width, cuts, cuts[-1:] + width]) if len(cuts) else np.array([-1, 1.0])
    low, high = bounds[place : place + 2].tolist()
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    ordinary = (value for value in rounded if low < value < high and value not in column.codes)
    return column.value(next(ordinary, high))
