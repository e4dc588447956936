"""The levels that a model uses. Files name no others, since a rare level can point to a person."""

from dataclasses import replace

import numpy as np

from upslope.arrays import Ints
from upslope.model.additive import Additive
from upslope.model.form import Form
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, MISSING, Trees

Kept = dict[int, Ints]  # by feature: the positions of some of an unordered category's levels, ascending

FEW_LEVELS = 50  # A model file keeps up to this many that were trained on, used or not, for its charts.


def used_levels(form: Form) -> Kept:
    """The levels that can give another prediction than a missing value. An import keeps its source's."""
    if form.source is not None or not form.inputs.takes_missing:
        return {}
    used, function = {}, form.function
    for feature, column in enumerate(form.inputs.schema.columns):
        part = function.part_with(feature)
        if column.kind == "category" and isinstance(part, Ensemble):
            used[feature] = part.bins.edges[feature][_used_bins(part, feature)].astype(np.int64)
        elif column.kind == "category" and isinstance(part, Additive):
            terms = part.term(feature, np.append(np.arange(len(column.levels)), np.nan))
            used[feature] = np.flatnonzero(terms[:-1] != terms[-1])
    return used


def narrowed_trees(ensemble: Ensemble) -> tuple[Ensemble, Kept]:
    """The same function of fewer levels, numbered anew, and the old positions of those levels."""
    edges, counts, kept = np.array(ensemble.bins.edges), ensemble.bins.counts.copy(), {}
    bits = _bits(ensemble.trees)
    for feature in np.flatnonzero(ensemble.bins.categorical).tolist():
        own = _used_bins(ensemble, feature) if counts[feature] > FEW_LEVELS else np.arange(counts[feature])
        kept[feature], counts[feature] = edges[feature, own].astype(np.int64), len(own)
        edges[feature] = np.inf
        edges[feature, : len(own)] = range(len(own))
        sets = _sets_of(ensemble.trees, feature)
        bits[sets] = bits[sets][:, np.pad(own, (0, MISSING + 1 - len(own)), constant_values=MISSING)]
    level_sets = np.packbits(bits, axis=1, bitorder="little").view("<u8")
    trees = ensemble.trees._replace(joined=ensemble.trees.joined._replace(level_sets=level_sets))
    return replace(ensemble, bins=Bins(edges, counts, ensemble.bins.categorical), trees=trees), kept


def _used_bins(ensemble: Ensemble, feature: int) -> Ints:
    """Those that some split parts from the missing bin, or all if a split compares them with a threshold."""
    splits, count = ensemble.trees.joined.splits, ensemble.bins.counts[feature]
    own = splits[splits["feature"] == feature]
    if ((own["kind"] != LEVEL_SET) & (own["threshold"] != MISSING)).any():
        return np.arange(count)
    bits = _bits(ensemble.trees, _sets_of(ensemble.trees, feature))
    return np.flatnonzero((bits[:, :count] != bits[:, MISSING:]).any(axis=0))


def _sets_of(trees: Trees, feature: int) -> Ints:
    """Where the feature's level sets are among those of all trees."""
    splits, firsts = trees.joined.splits, np.repeat(trees.starts[:-1, 2], np.diff(trees.starts[:, 0]))
    return (firsts + splits["level_set"])[(splits["feature"] == feature) & (splits["kind"] == LEVEL_SET)]


def _bits(trees: Trees, sets: Ints | slice = slice(None)) -> Ints:
    """(sets, 256): whether each bin passes."""
    return np.unpackbits(
        trees.joined.level_sets[sets].astype("<u8").view(np.uint8), axis=1, bitorder="little"
    )
