"""What the report may show of a private table: nothing that fewer than five rows share."""

import re
from dataclasses import replace

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.spread import Spread, power_of_ten
from upslope.experiment.cautions import Caution
from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Pair
from upslope.explain.effects.svm_weights import Weight
from upslope.explain.pair.diagnostics import spreads_of
from upslope.explain.stability.groups import FEWEST_ROWS
from upslope.explain.words import counted
from upslope.findings.finding import Subject

_MOST_BARS, _POINTS_A_BAR = 24, 12
_COVERED = 0.95


def shown_spreads(subject: Subject) -> dict[str, Spread]:
    """The features that may be drawn, and their values."""
    train = subject.pair.train
    spreads: dict[str, Spread] = subject.call(spreads_of, train, train.features)
    if subject.shows_rows:
        return spreads
    pooled = {name: pooled_spread(train, name, spread) for name, spread in spreads.items()}
    return {name: spread for name, spread in pooled.items() if len(spread.values)}


def shown_cautions(subject: Subject, cautions: list[Caution]) -> list[str]:
    """The cautions' texts. Those that quote a cell which few rows share are only counted."""
    shown = [each.text for each in cautions if subject.shows_rows or not _quotes_cells(subject.pair, each)]
    if withheld := len(cautions) - len(shown):
        shown.append(
            f"Left out for quoting a private table's cells: {counted(withheld, 'caution')}. A report with "
            "individual rows has them all."
        )
    return shown


def _quotes_cells(pair: Pair, caution: Caution) -> bool:
    """Whether it quotes anything but its columns' names and their common values."""
    if caution.kind not in ("reading", "assumed"):
        return False
    text = caution.text
    for name in caution.columns:
        counts = pair.dataset.table.frame[name].value_counts()
        for harmless in (name, *counts.index[counts >= FEWEST_ROWS]):
            text = text.replace(repr(str(harmless)), "")
    return re.search(r"""(?<!\w)['"]""", text) is not None


def pooled_spread(train: Dataset, feature: str, spread: Spread) -> Spread:
    """Charts draw through a spread's values. These are common ones, or an even grid between round numbers."""
    codes = {
        code: share for code, share in spread.code_shares.items() if round(share * len(train)) >= FEWEST_ROWS
    }
    return replace(_pooled_values(train, feature, spread), code_shares=codes)


def _pooled_values(train: Dataset, feature: str, spread: Spread) -> Spread:
    values, counts = spread.values, np.rint(spread.shares * len(train))
    common, present = counts >= FEWEST_ROWS, int(counts.sum())
    if train.quantities[feature].has_levels or (present and counts[common].sum() >= _COVERED * present):
        kept, shares = (values[common], spread.shares[common]) if common.any() else (values[:0], counts[:0])
        within = kept[(spread.low <= kept) & (kept <= spread.high)]
        ends = within[[0, -1]] if len(within) else (0.0, 0.0)
        return Spread(kept, shares, spread.missing_share, *ends)

    if present < 4 * FEWEST_ROWS:
        return Spread(values[:0], counts[:0], spread.missing_share, 0.0, 0.0)
    inner = values[counts.cumsum().searchsorted([FEWEST_ROWS, present - FEWEST_ROWS + 1])]
    low, high = max(spread.low, inner[0]), min(spread.high, inner[1])
    unit = power_of_ten(high - low if high > low else abs(low) or 1) / 10
    low, high = np.floor(low / unit) * unit, (np.floor(high / unit) + 1) * unit
    bars = min(_MOST_BARS, present // (2 * FEWEST_ROWS))
    shares, _ = np.histogram(values, bars, (low, high), weights=spread.shares)
    shares[np.rint(shares * len(train)) < FEWEST_ROWS] = 0
    each = _MOST_BARS * _POINTS_A_BAR // bars
    grid = np.linspace(low, high, bars * each)
    return Spread(grid, np.repeat(shares / each, each), spread.missing_share, low, high)


def common_weights(pair: Pair, weights: dict[ModelLabel, list[Weight]]) -> dict[ModelLabel, list[Weight]]:
    """Without the weights of rare levels, whose names can be those of people."""
    rare = set()
    for name, quantity in pair.train.quantities.items():
        if quantity.kind == "category":
            counts = pair.train.X[name].value_counts()
            rare |= {f"{quantity.label}: {level}" for level in counts.index[counts < FEWEST_ROWS]}
    return {model: [each for each in found if each.label not in rare] for model, found in weights.items()}
