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

from upslope.arrays import Bytes, Ints
from upslope.errors import InputError
from upslope.model.schema import Column, Schema
from upslope.model.signs import FREE, Sign, Turn
from upslope.trees.assembly import round_values
from upslope.trees.binning import Bins, ordinary_bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import MAX_FEATURES, Training
from upslope.trees.folding import ColumnOrigins, fold
from upslope.trees.format import MISSING
from upslope.trees.turns import learn_turns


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
        """An ensemble that was grown on `training`, as a function of the features. It is used up."""
        if not self.origins.counts.any():
            return ensemble
        # A step turns into itself, one into and one out of each code, one for missing, and a rise of leaves.
        most_jumps = 3 + 2 * self.most_codes
        round_values(ensemble.trees, headroom=most_jumps)
        return replace(ensemble, bins=self.bins, trees=fold(ensemble.trees, self.origins, most_jumps))


def _parts(training: Training, feature: int, column: Column, sign: Sign) -> list[_Part]:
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
