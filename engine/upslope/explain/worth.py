"""What one more unit of a feature is worth to a model, and the largest jump that a small change can make."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows, trace
from upslope.explain.stability.groups import is_place_code
from upslope.explain.violations.counterexamples import Counterexample
from upslope.interchange.importing import as_model
from upslope.model.estimator import Model
from upslope.model.schema import Column, Feature, Rows

LOGGED_STEP = float(np.log(1.1))  # A feature that holds a logarithm rises by a tenth.
_STEPS_IN_SPREAD = 6  # At least so many natural steps fit into the middle half of a feature's values.
_PERIODS = (365.0, 30.0, 7.0, 1.0)  # in days
FEW_VALUES = 30  # Neighbouring values of a feature with no more than this are not nearly identical.


class Step(NamedTuple):
    """How rows' predictions change, in real units, when one feature rises by an encoded `size`."""

    size: float
    mean: float = np.nan
    median: float = np.nan
    low: float = np.nan  # Eight rows in ten lie between this and `high`.
    high: float = np.nan
    unchanged: float = np.nan  # a share of the rows

    @classmethod
    def of(cls, size: float, changes: Floats) -> Self:
        if not len(known := changes[np.isfinite(changes)]):
            return cls(size)
        median, low, high = np.quantile(known, [0.5, 0.1, 0.9])
        return cls(size, known.mean(), median, low, high, np.mean(known == 0))


class Cliff(NamedTuple):
    feature: str
    size: float  # in real units
    case: Counterexample  # one row on both sides of the threshold


def marginal_effects(model: Any, X: Rows, steps: Mapping[Any, float] | None = None) -> pd.DataFrame:
    """What one more step of each feature is worth, with the other features held fixed.

    Parameters
    ----------
    model : fitted model
        Upslope's, or another library's.
    X : DataFrame or array-like of shape (rows, features)
        The rows to move. One is passed over for a feature that it cannot raise: where its value is missing,
        a special code or the highest level.
    steps : dict, optional
        How far to raise some features, by name or position: in the column's own units, in days for a date,
        and in levels for an ordered category. The others get a round step that suits their spread in `X`.

    Returns
    -------
    DataFrame
        A line for each feature, except unordered categories. It has the `step`, and the `mean` and `median`
        of the rows' changes in the prediction, or in the chance of a yes. Eight rows in ten change by between
        `low` and `high`, and `unchanged` is the share that does not change at all.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from upslope import marginal_effects
    >>> area, price = [[500], [900], [1400], [2000]], [150_000, 230_000, 330_000, 450_000]
    >>> found = marginal_effects(LinearRegression().fit(area, price), area, steps={0: 100})
    >>> found["mean"].round().tolist()
    [20000.0]
    """
    model = as_model(model, X)
    matrix, _ = encoded_rows(model, X, None)
    schema, quantities = model.schema_, model.form_.inputs.quantities
    given = {schema.index(feature): _checked(model, feature, step) for feature, step in (steps or {}).items()}
    before, lines = model.response(matrix), {}
    for index, column in enumerate(schema.columns):
        if column.kind != "category":
            quantity = quantities.get(column.name) or Quantity.of_column(column)
            step = given.get(index) or _natural_step(quantity, _ordinary(column, matrix[:, index]))
            lines[column.name] = Step.of(step, _raised(model, matrix, index, step) - before)
    figures = ["step", *Step._fields[1:]]
    return pd.DataFrame(list(lines.values()), pd.Index(list(lines), name="feature"), figures)


def _checked(model: Model, feature: Feature, step: object) -> float:
    column = model.schema_.columns[model.schema_.index(feature)]
    if column.kind == "category":
        raise InputError(f"{column.name!r} is an unordered category, so it cannot rise. Order its levels.")
    if not isinstance(step, Real) or not 0 < float(step) < np.inf:
        raise InputError(f"The step of {column.name!r} is {step!r}. Give a number above zero.")
    if column.has_levels and float(step) % 1:
        raise InputError(f"The step of {column.name!r} is {step!r}. Give a whole number of levels.")
    return float(step)


def _natural_step(quantity: Quantity, values: Floats) -> float:
    """Encoded: one level, a period, or a power of ten. It is never less than the values' own resolution."""
    distinct = np.unique(values)
    if quantity.has_levels or len(distinct) < 2:
        return 1.0
    if quantity.logged:
        return LOGGED_STEP
    most = (np.ptp(np.quantile(values, [0.25, 0.75])) or values.std()) / _STEPS_IN_SPREAD
    if quantity.kind == "date":
        return next((days for days in _PERIODS if days <= most), 1.0)
    power = 10.0 ** np.floor(np.log10(most * quantity.scale)) / quantity.scale
    resolution = 1.0 if (distinct % 1 == 0).all() else float(f"{np.diff(distinct).min():.2g}")
    return float(max(power, resolution))


def _raised(model: Model, matrix: Floats, feature: int, step: float) -> Floats:
    """Each row's response with one feature a step higher, or NaN where it cannot rise."""
    column = model.schema_.columns[feature]
    higher = column.ordinary(column.ordinary(matrix[:, feature]) + step)
    can_rise = higher < (len(column.levels) if column.has_levels else np.inf)
    moved, found = matrix[can_rise], np.full(len(matrix), np.nan)
    moved[:, feature] = higher[can_rise]
    if len(moved):
        found[can_rise] = model.response(moved)
    return found


def steps_of(model: Model, train: Dataset, rows: Dataset, unit: Quantity) -> dict[str, Step]:
    """`marginal_effects` for an experiment, with steps that suit its training rows."""
    matrix, found = model.encode(rows.X), {}
    before = unit.real(model.response(matrix))
    for index, values in _amounts(model, train):
        name, size = rows.features[index], _natural_step(train.quantities[rows.features[index]], values)
        changes = unit.real(_raised(model, matrix, index, size)) - before
        if np.isin(values, (0, 1)).all():  # A yes cannot rise.
            changes = changes[matrix[:, index] == 0]
        if np.isfinite(changes).any():
            found[name] = Step.of(size, changes)
    return found


def cliffs_of(model: Model, train: Dataset, rows: Dataset, unit: Quantity) -> list[Cliff]:
    """Each finely measured feature's largest jump next to a row's own value, the largest first."""
    matrix, found = model.encode(rows.X), []
    for index, values in _amounts(model, train):
        seen = np.unique(np.append(values, _ordinary(model.schema_.columns[index], matrix[:, index])))
        if len(seen) > FEW_VALUES and (jump := _largest_jump(model, matrix, index, seen, unit)):
            row, edge = jump
            inputs, above = matrix[[row, row]], seen.searchsorted(edge, side="right")
            inputs[:, index] = seen[above - 1 : above + 1]
            case = Counterexample(inputs, model.response(inputs), int(rows.X.index[row]))
            found.append(Cliff(rows.features[index], float(np.ptp(unit.real(case.responses))), case))
    return sorted(found, key=lambda cliff: -cliff.size)


def _amounts(model: Model, train: Dataset) -> Iterator[tuple[int, Floats]]:
    """The position and ordinary values of each feature that can rise."""
    for index, column in enumerate(model.schema_.columns):
        if column.kind != "category" and not is_place_code(column.name, train.X[column.name]):
            yield index, _ordinary(column, column.encode(train.X[column.name]))


def _ordinary(column: Column, values: Floats) -> Floats:
    return values[np.isfinite(column.ordinary(values))]


def _largest_jump(
    model: Model, matrix: Floats, feature: int, seen: Floats, unit: Quantity
) -> tuple[int, float] | None:
    """The row and the threshold, which lies next to its own value and among the ascending ones `seen`."""
    own = model.schema_.columns[feature].ordinary(matrix[:, feature])
    size, row, edge = 0.0, 0, 0.0
    for span in model.structure().row_spans(len(matrix), feature):
        curves = trace(model, matrix[span], feature)
        if curves.edges is None or not len(curves.edges):
            return None
        place = curves.edges.searchsorted(own[span])
        beside = np.column_stack([place - 1, place]).clip(0, len(curves.edges) - 1)
        below, above = (unit.real(np.take_along_axis(curves.individual, beside + up, 1)) for up in (0, 1))
        edges = curves.edges[beside]
        real = ~np.isnan(own[span, None]) & (seen[0] <= edges) & (edges < seen[-1])
        jumps = np.where(real, np.abs(above - below), 0)
        largest = np.unravel_index(jumps.argmax(), jumps.shape)
        if jumps[largest] > size:
            size, row, edge = jumps[largest], span.start + int(largest[0]), edges[largest]
    return (row, edge) if size else None
