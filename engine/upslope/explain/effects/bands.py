"""A model without interactions as a scorecard: each feature's bands, and the points of each."""

from collections.abc import Iterator, Mapping
from decimal import Context
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.interchange.from_ensemble import trees_of
from upslope.model.estimator import Model, own_form
from upslope.model.schema import Column
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.tracing import trace_bins
from upslope.trees.format import LEVEL_SET, MISSING

_EDGE_DIGITS = 12


class Band(NamedTuple):
    """A range holds the values in (above, up_to], except special codes. All values are encoded."""

    kind: Literal["range", "level", "code", "missing"]
    points: float
    above: float = np.nan
    up_to: float = np.nan
    value: float = np.nan  # of a level or a code


class Card(NamedTuple):
    """The raw output is `base`, that of a typical row, plus the points of one band of each feature."""

    base: float
    bands: dict[str, list[Band]]


def scorecard(model: Model) -> pd.DataFrame:
    """The exact table of a boosted model without interactions, with a line for each band of each feature.

    Parameters
    ----------
    model : fitted BoostedRegressor or BoostedClassifier
        With `interaction_cst="no_interactions"`.

    Returns
    -------
    DataFrame
        The first line's points plus those of a row's bands are its raw output: the prediction, or its
        logarithm or log-odds, as `model.link` says. `above`, `up_to` and `value` are as the table's own
        column holds them.

    Examples
    --------
    >>> from upslope import BoostedRegressor, scorecard
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor(interaction_cst="no_interactions").fit(area, price)
    >>> scorecard(model)["up_to"].dropna().tolist()
    [55.0, 65.0, 75.0]
    """
    card = card_of(model)
    quantities = model.form_.inputs.quantities or {
        column.name: Quantity.of_column(column) for column in model.schema_.columns
    }
    return card_frame(model, card, quantities)


def card_of(model: Model) -> Card:
    ensemble = trees_of(form) if (form := own_form(model)) else None
    if not (ensemble and isinstance(ensemble.bins, Bins) and _acts_alone(ensemble)):
        raise InputError(
            "Only Upslope's boosting without interactions is a scorecard. "
            "Fit it with interaction_cst='no_interactions'."
        )
    columns = model.schema_.columns
    typical = np.array([[_typical(*each) for each in zip(columns, model.background_.T, strict=True)]])
    binned = ensemble.bins.apply(typical)
    bare = Ensemble(ensemble.bins, ensemble.trees, 0.0)  # Without the base, every difference is exact.
    traces, own, bands = trace_bins(bare, binned, range(len(columns))), float(bare.raw(typical)[0]), {}
    for feature, (column, (trace,)) in enumerate(zip(columns, traces, strict=True)):
        edges = ensemble.bins.edges[feature, : len(trace) - 1]
        bands[column.name] = list(_bands(column, edges, trace - own))
    return Card(ensemble.base + own, bands)


def card_frame(model: Model, card: Card, quantities: Mapping[str, Quantity]) -> pd.DataFrame:
    lines: list[tuple[object, ...]] = [(None, "Every row", "base", None, None, None, card.base)]
    for column in model.schema_.columns:
        for band in card.bands[column.name]:
            values = (_as_held(column, value) for value in (band.above, band.up_to, band.value))
            lines.append(
                (column.name, in_words(band, quantities[column.name]), band.kind, *values, band.points)
            )
    return pd.DataFrame(lines, columns=["feature", "band", "kind", "above", "up_to", "value", "points"])


def in_words(band: Band, quantity: Quantity) -> str:
    if band.kind == "missing":
        return "missing, or another level" if quantity.has_levels else "missing"
    if band.kind != "range":
        return quantity.show(band.value)
    ends = (("above", band.above), ("up to", band.up_to))
    words = ", ".join(f"{word} {_edge(quantity, end)}" for word, end in ends if np.isfinite(end))
    has_codes = any(band.above < code.value <= band.up_to for code in quantity.codes)
    return (words or "any value") + (", except codes" if has_codes else "")


def _edge(quantity: Quantity, edge: float) -> str:
    """A band's end, rounded down, so that a value with no more digits is on the side that the label says."""
    if quantity.kind == "date":
        return quantity.format(quantity.real(edge))
    context = Context(_EDGE_DIGITS)
    rounded = context.create_decimal_from_float(float(quantity.real(edge)))
    if quantity.encoded(float(rounded)) > edge:
        rounded = context.next_minus(rounded)
    return quantity.format(float(rounded), _EDGE_DIGITS)


def _acts_alone(ensemble: Ensemble) -> bool:
    """Whether no tree tests two features."""
    joined, starts = ensemble.trees
    real = (joined.splits["kind"] == LEVEL_SET) | (joined.splits["threshold"] != MISSING)
    split_trees, step_trees = (
        np.arange(ensemble.n_trees).repeat(np.diff(starts[:, part])) for part in (0, 1)
    )
    trees: Ints = np.append(split_trees[real], step_trees)
    features = np.append(joined.splits["feature"][real], joined.steps["feature"])
    one_of_each = np.zeros(ensemble.n_trees, features.dtype)
    one_of_each[trees] = features
    return bool((one_of_each[trees] == features).all())


def _typical(column: Column, values: Floats) -> float:
    """The commonest level, or the middle ordinary value."""
    values = np.sort(values[~np.isnan(column.ordinary(values))])
    if not len(values):
        return np.nan
    return float(
        np.bincount(values.astype(np.intp)).argmax() if column.has_levels else values[len(values) // 2]
    )


def _bands(column: Column, edges: Floats, points: Floats) -> Iterator[Band]:
    """`points` has one entry for each bin, and a last one for a missing value."""
    if column.kind == "category":
        yield from (Band("level", own, value=level) for level, own in zip(edges, points[:-1], strict=True))
    elif column.kind == "ordered":
        levels = range(len(column.levels))
        yield from (Band("level", points[edges.searchsorted(level)], value=level) for level in levels)
    else:
        code_bins = edges.searchsorted(column.codes)
        ordinary = np.setdiff1d(np.arange(len(edges)), code_bins)
        lasts = ordinary[np.append(np.diff(points[ordinary]) != 0, True)]
        ends = np.append(edges[lasts[:-1]], np.inf)
        for last, above, up_to in zip(lasts, [-np.inf, *ends], ends, strict=False):
            yield Band("range", points[last], above, up_to)
        yield from (
            Band("code", own, value=code) for code, own in zip(column.codes, points[code_bins], strict=True)
        )
    yield Band("missing", points[-1])


def _as_held(column: Column, value: float) -> object:
    return column.value(value) if np.isfinite(value) else None
