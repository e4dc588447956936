"""Made-up rows on which to check an exported model: usual values, thresholds, gaps, codes and new levels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.presets import Formula
from upslope.export.portable.inputs import Input, formula_inputs
from upslope.model.background import ROWS, is_made_up, made_up
from upslope.model.form import Form
from upslope.trees.ensemble import Ensemble

N_ROWS = 2 * ROWS

_ODD_SHARE = 0.3
_TINY = 1e-30  # LightGBM takes smaller numbers for zero.
_DIVISOR = 500.0


def example_rows(form: Form, features: list[Input | Formula]) -> pd.DataFrame:
    """Usual values, thresholds, gaps, codes and new levels, as float64 or, if `Input.is_text`, as text."""
    cells: dict[str, Any] = {}
    rng, background = np.random.default_rng(0), form.inputs.background
    usual = background if not len(background) or is_made_up(background) else made_up(background)
    for index, feature in enumerate(features):
        odd = _edge_values(form, index)
        values = np.resize(usual[:, index], N_ROWS) if len(usual) else rng.choice(odd, N_ROWS)
        values = np.where(np.isinf(values), 0.0, values)
        if isinstance(feature, Formula):
            cells |= _source_cells(feature, values, cells)
            continue
        is_odd = (rng.random((2, N_ROWS)) < [[_ODD_SHARE], [_ODD_SHARE / 4]]) & (
            np.arange(N_ROWS) >= ROWS // 2
        )
        values[is_odd[0]] = rng.choice(odd, is_odd[0].sum())
        cells[feature.name] = own = _cells(form, index, feature, values)
        if form.inputs.takes_missing:
            own[is_odd[1]] = rng.choice(np.array(_unknown_cells(feature), own.dtype), is_odd[1].sum())
    return pd.DataFrame(cells)


def encoded(form: Form, rows: pd.DataFrame) -> Floats:
    """The matrix of made-up rows. Their text first becomes the levels and dates that the model takes."""
    typed = {}
    for column in form.inputs.schema.columns:
        if column.has_levels and column.name in rows and rows[column.name].dtype != np.float64:
            levels = {str(level): level for level in column.levels}
            typed[column.name] = pd.Series(
                [levels.get(cell, cell) for cell in rows[column.name]], dtype=object
            )
        elif column.kind == "date" and not form.inputs.table:
            typed[column.name] = pd.to_datetime(rows[column.name], format="ISO8601")
    return form.inputs.encode(pd.DataFrame(dict(rows.items()) | typed))


def _edge_values(form: Form, index: int) -> Floats:
    """Those most likely to expose a faulty export: levels, codes, and thresholds with their neighbours."""
    column, structure = form.inputs.schema.columns[index], form.function
    if column.has_levels:
        return np.arange(len(column.levels), dtype=np.float64) if column.levels else np.array([np.nan])
    edges = (
        structure.bins.edges[index] if isinstance(structure, Ensemble) else form.inputs.background[:, index]
    )
    edges = edges[np.abs(edges) < 1e300]
    near = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    near = near[(near == 0) | (np.abs(near) > _TINY)]
    codes = np.resize(column.codes, len(near) // 2 + len(column.codes)) if column.codes else ()
    return np.concatenate([near, codes]) if len(near) else np.zeros(1)


def _cells(form: Form, index: int, feature: Input, values: Floats) -> Any:
    decoded = pd.Series(form.inputs.schema.columns[index].decode(values)).astype(object)
    if not feature.is_text:
        return decoded.astype(np.float64).to_numpy(copy=True)
    return np.array([None if pd.isna(cell) else str(cell) for cell in decoded], object)


def _unknown_cells(feature: Input) -> list[Any]:
    if not feature.is_text:
        unseen = [max(feature.numbers) + 1] if feature.numbers else []
        return [np.nan, *unseen, *feature.absent_values]
    return [None, "a level that is new"] if feature.kind == "levels" else [None, *feature.absent_words]


def _source_cells(formula: Formula, values: Floats, known: dict[str, Any]) -> dict[str, Any]:
    """Cells for the formula's inputs that have none yet, chosen so that it gives about these values."""
    columns = formula_inputs(formula)
    given = [known.get(column.name) for column in columns]
    if columns[0].is_text and given[0] is not None:
        given[0] = pd.to_datetime(given[0]).year.to_numpy(np.float64)
    first, last = given[0], given[-1]
    inverses: dict[Any, Callable[[], list[Any]]] = {
        np.positive: lambda: [values],
        np.log: lambda: [np.exp(values).round()],
        np.subtract: lambda: [start := np.full(N_ROWS, 2015.0) if first is None else first, start - values],
        np.divide: lambda: [
            (values * (below := np.full(N_ROWS, _DIVISOR) if last is None else last)).round(),
            below,
        ],
    }
    return {
        column.name: np.array([f"{year:.0f}-06-15" for year in cells], object) if column.is_text else cells
        for column, cells in zip(columns, inverses[formula.operation](), strict=True)
        if column.name not in known
    }
