"""A model that is known only by its predictions, on values that a table holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

from upslope.arrays import Flags, Floats, Ints
from upslope.data.roles import require_columns
from upslope.errors import InputError
from upslope.interchange.limits import ONE_OUTPUT
from upslope.model.claim import Claim
from upslope.model.form import Form, Inputs
from upslope.model.frames import as_pandas
from upslope.model.function import Answer, Function, Grid, Inquiry, Trace
from upslope.model.output import Link, Output
from upslope.model.schema import Column, Rows, Schema

GRID_POINTS = 100
CELLS_AT_ONCE = 4_000_000  # in one call of the source's `predict`
_TRIAL_ROWS = 200
_ONE_CALLER = RLock()  # Not every model may be called from two threads.


class Traits(NamedTuple):
    """All that another library's fitted object says of itself."""

    method: str | None  # that gives a classifier's chances, or failing that its score, or else predictions
    classes: NDArray[Any] | None
    names: list[str]  # of the columns that it was trained on, if they had any
    width: int | None

    @classmethod
    def of(cls, source: Any) -> Self:
        classifies = hasattr(source, "__sklearn_tags__") and is_classifier(source)
        methods = (
            ["predict_proba", "decision_function", "predict"] if classifies else ["predict_proba", "predict"]
        )
        offered = {name: getattr(source, name, None) for name in (*methods, *_ATTRIBUTES)}
        method = next((name for name in methods if offered[name]), None)
        classes, width, *listings = (offered[name] for name in _ATTRIBUTES)
        has_classes = classifies or method == "predict_proba"
        classes = np.asarray((0, 1) if classes is None else classes) if has_classes else None
        names = next((list(map(str, listing)) for listing in listings if listing is not None), [])
        return cls(method, classes, names, width)


_ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_", "feature_names_")  # The last is CatBoost's.


def inside_search(source: Any) -> Any:
    """The model that a fitted search, or a frozen estimator, predicts with."""
    while True:
        if type(source).__name__ == "FrozenEstimator":
            source = source.estimator
        elif hasattr(source, "best_estimator_"):
            source = source.best_estimator_
        else:
            return source


@dataclass(frozen=True)
class _TableSchema(Schema):
    """Decodes values to the very ones in a table, with their types, since any pipeline may rely on those."""

    table: pd.DataFrame = field(kw_only=True, compare=False, repr=False)
    # Each column's distinct values, encoded, and a row that has each.
    seen: Sequence[tuple[Floats, Ints]] = field(kw_only=True, compare=False, repr=False)

    def decode(self, matrix: Floats) -> pd.DataFrame:
        columns = []
        for index, (encoded, (values, rows)) in enumerate(zip(matrix.T, self.seen, strict=True)):
            found = values.searchsorted(encoded).clip(max=len(values) - 1)
            if np.array_equal(values[found], encoded, equal_nan=True):
                columns.append(self.table.iloc[rows[found], index].reset_index(drop=True))
            else:
                columns.append(pd.Series(self.columns[index].decode(encoded)))
        return pd.concat(columns, axis=1).set_axis(self.table.columns, axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class BlackBox(Function):
    is_exact: ClassVar[bool] = False

    source: Any
    traits: Traits
    schema: _TableSchema
    grids: list[Floats]  # the values to try, by feature
    picked: Sequence[str] | None  # the table's column for each of the source's, unless it takes the table
    array_type: np.dtype[Any] | None  # if the table is an array
    noise: float = 0.0
    cause: str = ""  # why it could not be read exactly

    def raw(self, matrix: Floats) -> Floats:
        return self._predict(self.schema.decode(matrix)).astype(np.float64)

    def raw_for(self, inputs: Inputs, X: Rows) -> Floats:
        """The source gets the cells themselves, so it treats new levels in its own way."""
        return self._predict(X).astype(np.float64)

    def own_classes(self, X: Rows) -> NDArray[Any]:
        return self._call("predict", X)

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        for feature in features:
            column = inputs.schema.columns[feature]
            points = self.grids[feature][~np.isin(self.grids[feature], column.codes)]
            if not len(points):
                raise InputError(f"{column.name!r} is empty, so there are no values to try. Give other rows.")
            edges = points[:-1] + 0.5 if column.has_levels or len(points) == 1 else None
            yield Trace(Grid(points, edges), self._at(matrix, feature, np.append(points, column.codes)))

    def n_points(self, feature: int) -> int:
        return len(self.grids[feature]) + 1

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        return False

    def search(self, inquiry: Inquiry) -> Answer:
        return Answer(Claim.of(self.schema.columns[inquiry.feature], inquiry.sign), complete=False)

    def confirms(self, link: Link, pairs: Floats, responses: Floats, ways: Ints) -> Flags:
        return np.abs(np.diff(responses)[:, 0]) > self.noise

    def shapley(self, matrix: Floats, background: Floats) -> NoReturn:
        raise InputError(f"{self.coverage('identity', False)} Use ice or verify.")

    def coverage(self, link: Link, by_parts: bool) -> str:
        because = f": {self.cause}" if self.cause else ""
        return f"A {self!r} is known only by its predictions{because}."

    def __repr__(self) -> str:
        return type(self.source).__name__

    def _at(self, matrix: Floats, feature: int, points: Floats) -> Floats:
        """(rows, points + 1): the output at each point, and then with the feature missing if it can be."""
        found = np.full((len(matrix), len(points) + 1), np.nan)
        if np.isnan(self.schema.seen[feature][0][-1]):
            points = np.append(points, np.nan)
        step = max(CELLS_AT_ONCE // (len(points) * matrix.shape[1]), 1)
        for start in range(0, len(matrix), step):
            rows = matrix[start : start + step].repeat(len(points), axis=0)
            rows[:, feature] = np.resize(points, len(rows))
            found[start : start + step, : len(points)] = self.raw(rows).reshape(-1, len(points))
        return found

    def _call(self, method: str, X: Any) -> NDArray[Any]:
        if self.picked is not None:
            frame = pd.DataFrame(as_pandas(X)).rename(columns=str)
            require_columns(frame, self.picked)
            X = frame[list(self.picked)]
            if self.traits.names:
                X = X.set_axis(self.traits.names, axis=1)
            elif self.traits.width is not None:  # It was trained on an array.
                X = X.to_numpy()
        elif self.array_type is not None:
            X = np.asarray(X, self.array_type)
        with _ONE_CALLER:
            return np.asarray(getattr(self.source, method)(X))

    def _predict(self, X: Rows) -> NDArray[Any]:
        output = self._call(str(self.traits.method), X)
        output = output.reshape(len(output), -1)
        if output.shape[1] > 1 + (self.traits.method == "predict_proba"):
            raise InputError(f"The model predicts {output.shape[1]} classes or outputs. {ONE_OUTPUT}")
        if output.dtype.kind not in "biuf":
            raise InputError(
                "The model predicts labels. Give one with predict_proba, or that predicts numbers."
            )
        return output[:, -1]

    def with_noise_of(self, rows: Floats) -> Self:
        """Moves this small may come from rounding, or from how the rows happen to be batched."""
        first, again = self._predict(self.schema.decode(rows)), self.raw(rows[::-1])[::-1]
        digits = 64 * np.finfo(np.float32).eps if first.dtype == np.float32 else 1e-11
        usable = np.isfinite(again)
        sizes = digits * np.abs(again[usable]) + 4 * np.abs(first[usable] - again[usable])
        return replace(self, noise=float(sizes.max(initial=0)))


def black_box(
    source: Any,
    X: Rows,
    picked: Sequence[str] | None = None,
    typed: tuple[Schema, pd.DataFrame] | None = None,
    cause: str = "",
) -> Form:
    """The form of any fitted object that predicts from `X`, or from its `picked` columns.

    Given the `typed` columns of `X`, it encodes rows as a model that was trained on those does.
    """
    table, array_type, traits = as_pandas(X), None, Traits.of(source)
    if not isinstance(table, pd.DataFrame):
        if (array := np.asarray(table)).ndim != 2:
            raise InputError("X is not a table. Give it rows and columns.")
        table, array_type = pd.DataFrame(array).infer_objects().add_prefix("x"), array.dtype
    given, rows = typed or (Schema.infer(table), table)
    matrix = Schema(given.columns, named=array_type is None).encode(rows)
    seen = [np.unique(column, return_index=True) for column in matrix.T]
    schema = _TableSchema(given.columns, array_type is None, table=table, seen=seen)
    grids = [_grid(*item) for item in zip(schema.columns, matrix.T, strict=True)]
    function = BlackBox(source, traits, schema, grids, picked, array_type, cause=cause)
    function = function.with_noise_of(matrix[:_TRIAL_ROWS])
    output = Output(classes=traits.classes, is_score=traits.method == "decision_function")
    return Form(Inputs(schema, matrix[:0]), function, output)


def _grid(column: Column, values: Floats) -> Floats:
    distinct = np.unique(values[~np.isnan(values)])
    if column.has_levels or len(distinct) <= GRID_POINTS:
        return distinct
    shares = np.linspace(0, 1, GRID_POINTS)
    return np.unique(np.nanquantile(values, shares, method="nearest"))
