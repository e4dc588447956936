"""Peaks, valleys and special codes, as columns that the growers already understand.

Before training, a feature with one of these becomes several columns, each a table lookup on its bin:

- a peak is min(bin, turn) with the sign 1 beside max(bin, turn) with the sign -1, and a valley the reverse;
- a ranked code has a bin beyond the ordinary ones, at the end where each signed column predicts as it ranks.
  One more column holds the ranks alone, or trees that try few thresholds would pull that end along with it;
- any other code is missing in the signed columns, and a level of one more column, a free category;
- a free feature stays one column, with its codes in bins before the ordinary ones.

Afterwards the trees are folded back onto the feature, so nothing else ever sees the columns.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from upslope import progress
from upslope.arrays import Bytes, Floats, Ints
from upslope.errors import InputError
from upslope.model.schema import Column, Schema
from upslope.model.signs import FREE, Sign, Turn
from upslope.trees.binning import Bins, code_edges, ordinary_bins
from upslope.trees.boosted.booster import BoostSettings, boost
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import MAX_FEATURES, Training
from upslope.trees.folding import ColumnOrigins, fold
from upslope.trees.format import MISSING, round_values
from upslope.trees.prediction import sum_trees


class _Part(NamedTuple):
    """One column of the expanded table."""

    table: Ints  # its bin for each of the feature's bins; empty if it is the feature as it is
    direction: int = 0
    categorical: bool = False


@dataclass(frozen=True, eq=False)
class Expansion:
    training: Training  # of the expanded table
    signs: Ints  # (columns,) int8
    turns: dict[str, Turn]  # those that were learned
    origins: ColumnOrigins
    bins: Bins  # of the features
    most_codes: int  # of one feature

    @classmethod
    def of(cls, training: Training, rules: dict[int, Sign], schema: Schema, n_jobs: int | None) -> Self:
        for feature, sign in rules.items():
            sign.refuse_bend(schema.names[feature], "Trees move in steps, so they")
        learned, bins = learn_turns(training, schema, rules, n_jobs), training.bins
        rules = rules | {feature: replace(rules[feature], turn=turn) for feature, turn in learned.items()}
        found = [
            (feature, part)
            for feature, column in enumerate(schema.columns)
            for part in _parts(training, feature, column, rules.get(feature, FREE))
        ]
        if len(found) > MAX_FEATURES:
            raise InputError(f"With its codes and turns, X takes over {MAX_FEATURES:,} columns. Use fewer.")
        owners, parts = np.array([feature for feature, _ in found]), [part for _, part in found]
        tables, changed = np.full((len(parts), MISSING + 1), MISSING, np.uint8), []
        for place, part in enumerate(parts):
            tables[place, : len(part.table)] = part.table
            changed.append(len(part.table) > 0)
        origins = ColumnOrigins(owners, tables, bins.counts[owners] * changed)
        return cls(
            _expanded(training, origins, parts) if any(changed) else training,
            np.array([part.direction for part in parts], np.int8),
            {schema.names[feature]: turn for feature, turn in learned.items()},
            origins,
            bins,
            max(len(column.codes) for column in schema.columns),
        )

    def folded(self, ensemble: Ensemble) -> Ensemble:
        """Rewrite an ensemble grown on the expanded table to test the features. It rounds `ensemble`."""
        if not self.origins.counts.any():
            return ensemble
        # A step can become itself, two steps for each code, one for missing values and a shift of the leaves.
        most_jumps = 3 + 2 * self.most_codes
        round_values(ensemble.trees, headroom=most_jumps)
        return replace(ensemble, bins=self.bins, trees=fold(ensemble.trees, self.origins, most_jumps))


def _parts(training: Training, feature: int, column: Column, sign: Sign) -> list[_Part]:
    """The columns that stand for one feature, as this module's docstring lists them."""
    if not column.codes and not sign.turns:
        return [_Part(np.empty(0, np.intp), sign.direction, bool(training.bins.categorical[feature]))]
    edges = training.bins.edges[feature, : training.bins.counts[feature] - 1]
    ordinary, code_bins = ordinary_bins(edges, column.codes), edges.searchsorted(column.codes)
    ranks = {int(bin_): sign.ranked.get(code, 0) for code, bin_ in zip(column.codes, code_bins, strict=True)}
    seen = _by_target(training, feature, list(ranks))
    # A code that training never met counts as missing, unless it is ranked.
    lowest, highest = ([bin_ for bin_ in ranks if ranks[bin_] == end and bin_ not in seen] for end in (-1, 1))
    lowest, highest = (
        [*(b for b in seen if ranks[b] < 0), *lowest],
        [*highest, *(b for b in seen if ranks[b] > 0)],
    )
    unranked = [bin_ for bin_ in seen if not ranks[bin_]]

    def arranged(middle: Ints, before: list[int], after: list[int]) -> Ints:
        table = middle + len(before)
        table[code_bins] = MISSING
        table[before], table[after] = (
            range(len(before)),
            middle.max() + len(before) + 1 + np.arange(len(after)),
        )
        return table

    if not sign:
        return [_Part(arranged(ordinary, unranked, []))]
    stretches = [(ordinary, sign.first_direction)]
    if sign.turn is not None:
        turn = ordinary[edges.searchsorted(column.position(sign.turn))]
        stretches = [
            (np.minimum(ordinary, turn), sign.first_direction),
            (np.maximum(ordinary, turn) - turn, -sign.first_direction),
        ]
    parts = [
        _Part(
            arranged(middle, lowest, highest) if way > 0 else arranged(middle, highest[::-1], lowest[::-1]),
            way,
        )
        for middle, way in stretches
    ]
    if lowest or highest:
        parts.append(_Part(arranged(0 * ordinary, lowest, highest), 1))
    if unranked:
        levels = arranged(0 * ordinary, [], unranked)
        levels[lowest + highest] = 0
        parts.append(_Part(levels, categorical=True))
    return parts


def _by_target(training: Training, feature: int, bins: list[int]) -> list[int]:
    """Those of the bins that hold rows, from the lowest mean target up."""
    if not bins:
        return []
    column, weights = training.binned[:, feature], training.weights
    mass = np.bincount(column, weights, MISSING + 1)
    totals = np.bincount(column, training.y if weights is None else training.y * weights, MISSING + 1)
    return sorted((bin_ for bin_ in bins if mass[bin_]), key=lambda bin_: totals[bin_] / mass[bin_])


def _expanded(training: Training, origins: ColumnOrigins, parts: list[_Part]) -> Training:
    binned: Bytes = np.take(training.binned, origins.owners, axis=1)
    counts = training.bins.counts[origins.owners]
    for place in np.flatnonzero(origins.counts):
        table = origins.tables[place]
        binned[:, place], counts[place] = table[binned[:, place]], table[table < MISSING].max() + 1
    # The growers read no edges.
    bins = Bins(training.bins.edges[origins.owners], counts, np.array([part.categorical for part in parts]))
    return training._replace(bins=bins, binned=binned)


PILOT = BoostSettings(n_trees=30, learning_rate=0.25, max_leaves=16)
PILOT_ROWS = 50_000
AVERAGED_ROWS = 32


def learn_turns(
    training: Training, schema: Schema, rules: dict[int, Sign], n_jobs: int | None
) -> dict[int, Turn]:
    """A turn for each peak and valley that was given none.

    A quick boosted fit without signs holds the other features fixed. What it learned of the feature, plus
    what it left in the residuals, is the feature's effect by bin. Each possible turn is scored by the squared
    error of the best effect that turns there. Near a flat top many turns score alike and the best one is
    mostly noise, so the middle of the likely ones is taken.
    """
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
