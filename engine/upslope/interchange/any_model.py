"""Any fitted model as one that explanations take: exactly where it is a sum of trees, else on a grid."""

from threading import Lock
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.interchange.importing import import_model, inside_search
from upslope.interchange.limits import ONE_OUTPUT, Unsupported
from upslope.interchange.matching import matched
from upslope.interchange.model import ImportedModel
from upslope.interchange.source_schema import SourceSchema
from upslope.model.codes import Codes
from upslope.model.estimator import Model
from upslope.model.form import Form, Inputs
from upslope.model.frames import as_pandas
from upslope.model.output import Output
from upslope.model.schema import Column, Rows, Schema

GRID_POINTS = 100
CELLS_AT_ONCE = 4_000_000  # in one call of the source's `predict`
_TRIAL_ROWS = 200


def as_model(source: Any, X: Rows | None, on_grid: bool = True) -> Model:
    """An Upslope model as it is. Another library's is made to take the columns of `X`."""
    model = inside_search(source)
    if not isinstance(model, Model):
        try:
            model = import_model(model)
        except Unsupported:
            if X is None or not on_grid or not hasattr(model, "predict"):
                raise
            return GridModel(source, X)
    check_is_fitted(model)
    if not isinstance(model, ImportedModel) or len(model.background_):
        return model
    frame, schema = as_pandas(X), model.schema_
    if not isinstance(frame, pd.DataFrame) or not isinstance(schema, SourceSchema):
        return model
    schema.blocks(frame)  # This refuses the columns that `matched` would have to guess at.
    return matched(model, frame, [str(frame.columns[place]) for place in schema.places(frame)])


class _TableSchema(Schema):
    """Decodes values to the very ones in a table, with their types, since any pipeline may rely on those."""

    table: pd.DataFrame
    seen: list[tuple[Floats, Any]]  # each column's distinct values, encoded, and a row that has each

    def with_codes(self, codes: Codes) -> Self:
        coded = super().with_codes(codes)
        coded.table, coded.seen = self.table, self.seen
        return coded

    def decode(self, matrix: Floats) -> pd.DataFrame:
        columns = []
        for index, (encoded, (values, rows)) in enumerate(zip(matrix.T, self.seen, strict=True)):
            found = values.searchsorted(encoded).clip(max=len(values) - 1)
            if np.array_equal(values[found], encoded, equal_nan=True):
                columns.append(self.table.iloc[rows[found], index].reset_index(drop=True))
            else:
                columns.append(pd.Series(self.columns[index].decode(encoded)))
        return pd.concat(columns, axis=1).set_axis(self.table.columns, axis=1)


class GridModel(Model):
    """A model that is known only by its predictions, on values that a table holds.

    Given the `typed` columns of `X`, it encodes rows as a model that was trained on those does.
    """

    schema_: _TableSchema

    def __init__(self, source: Any, X: Rows, typed: tuple[Schema, pd.DataFrame] | None = None) -> None:
        self.source, self.X, self.typed, self._lock = source, X, typed, Lock()
        given = as_pandas(X)
        self._array = None if isinstance(given, pd.DataFrame) else np.asarray(given)
        if self._array is not None and self._array.ndim != 2:
            raise InputError("X is not a table. Give it rows and columns.")
        table = given if self._array is None else pd.DataFrame(self._array).infer_objects().add_prefix("x")
        schema, rows = typed or (Schema.infer(table), table)
        self.schema_ = _TableSchema(schema.columns, named=self._array is None)
        matrix = self.encode(rows)
        self.schema_.table = table
        self.schema_.seen = [np.unique(column, return_index=True) for column in matrix.T]
        self.grids = [_grid(*item) for item in zip(self.schema_.columns, matrix.T, strict=True)]
        self.noise = self._noise(matrix[:_TRIAL_ROWS])

    def fit(self) -> NoReturn:
        raise InputError("This model cannot be trained here.")

    @property
    def form_(self) -> Form:
        background = getattr(self, "background_", np.empty((0, len(self.grids))))
        output = Output(classes=getattr(self, "classes_", None), loss=getattr(self, "loss_function", None))
        return Form(Inputs(self.schema_, background), None, output)

    def structure(self) -> NoReturn:
        raise InputError(
            f"A {type(self.source).__name__} is known only by its predictions. Use ice or verify."
        )

    def response(self, matrix: Floats) -> Floats:
        return self._predict(matrix).astype(np.float64)

    def on_grid(self, matrix: Floats, feature: int, points: Floats) -> Floats:
        """(rows, points + 1): the response at each point, and then with the feature missing if it can be."""
        found = np.full((len(matrix), len(points) + 1), np.nan)
        if np.isnan(self.schema_.seen[feature][0][-1]):
            points = np.append(points, np.nan)
        step = max(CELLS_AT_ONCE // (len(points) * matrix.shape[1]), 1)
        for start in range(0, len(matrix), step):
            rows = matrix[start : start + step].repeat(len(points), axis=0)
            rows[:, feature] = np.resize(points, len(rows))
            found[start : start + step, : len(points)] = self.response(rows).reshape(-1, len(points))
        return found

    def _predict(self, matrix: Floats) -> Any:
        """A classifier's probability of its second class, or failing that its score."""
        rows: Any = self.schema_.decode(matrix)
        rows = rows if self._array is None else rows.to_numpy(self._array.dtype)
        has_classes = hasattr(self.source, "__sklearn_tags__") and is_classifier(self.source)
        names = ("predict_proba", *("decision_function",) * has_classes, "predict")
        method = next(name for name in names if hasattr(self.source, name))
        with self._lock:  # Not every model may be called from two threads.
            output = np.asarray(getattr(self.source, method)(rows)).reshape(len(matrix), -1)
        if output.shape[1] > 1 + (method == "predict_proba"):
            raise InputError(f"The model predicts {output.shape[1]} classes or outputs. {ONE_OUTPUT}")
        if output.dtype.kind not in "biuf":
            raise InputError(
                "The model predicts labels. Give one with predict_proba, or that predicts numbers."
            )
        return output[:, -1]

    def _noise(self, rows: Floats) -> float:
        """Moves this small may come from rounding, or from how the rows happen to be batched."""
        first, again = self._predict(rows), self.response(rows[::-1])[::-1]
        digits = 64 * np.finfo(np.float32).eps if first.dtype == np.float32 else 1e-11
        usable = np.isfinite(again)
        sizes = digits * np.abs(again[usable]) + 4 * np.abs(first[usable] - again[usable])
        return float(sizes.max(initial=0))


def _grid(column: Column, values: Floats) -> Floats:
    distinct = np.unique(values[~np.isnan(values)])
    if column.has_levels or len(distinct) <= GRID_POINTS:
        return distinct
    shares = np.linspace(0, 1, GRID_POINTS)
    return np.unique(np.nanquantile(values, shares, method="nearest"))
