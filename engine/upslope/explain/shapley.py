"""Why this prediction: each feature's exact Shapley contribution."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows
from upslope.interchange.black_box import inside_search
from upslope.interchange.importing import as_model, import_model
from upslope.model.background import background_of
from upslope.model.estimator import Model, own_form
from upslope.model.output import Link
from upslope.model.schema import Rows, Schema
from upslope.model.steps import Chain


@dataclass(frozen=True, eq=False)
class Contributions:
    """`base + values.sum(axis=1)` is the model's raw output."""

    base: float  # the mean raw output of the background rows
    values: Floats  # (rows, features)
    features: tuple[str, ...]
    rows: Floats = field(default_factory=lambda: np.empty((0, 0)))  # those explained, encoded
    schema: Schema = field(default_factory=lambda: Schema(()))
    link: Link = "identity"
    raw_range: tuple[float, float] = (-np.inf, np.inf)
    steps: Chain = ()  # a calibrator or a target transform, which comes after the raw output

    def to_shap(self) -> Any:
        """A `shap.Explanation`. Its `data` are encoded, and its `display_data` as the table holds them."""
        try:
            from shap import Explanation
        except ImportError as error:
            raise InputError("to_shap needs shap. Install it, as with pip install shap.") from error
        return Explanation(
            self.values,
            base_values=np.full(len(self.values), self.base),
            data=self.rows,
            display_data=self.schema.decode(self.rows).to_numpy(object),
            feature_names=list(self.features),
        )

    def __repr__(self) -> str:
        order = np.argsort(-np.abs(self.values).mean(axis=0), kind="stable")[:3]
        size = "{:,} rows, {:,} features".format(*self.values.shape)
        largest = [self.features[at] for at in order]
        return f"Contributions({size}, base={self.base:.6g}, largest={largest})"


def contributions(model: Any, X: Rows, background: Rows | None = None) -> Contributions:
    """Each feature's exact interventional Shapley value of the raw output, for the rows of `X`.

    Parameters
    ----------
    model : fitted model
        Upslope's, or another library's that `import_model` reads.
    X : DataFrame or array-like of shape (rows, features)
        The rows to explain.
    background : DataFrame or array-like, optional
        A feature that is left out of a coalition takes its value from one of these rows, which count alike.
        By default they are `model.background_`: 100 rows made up from the training rows. Another library's
        trees come without any, so theirs are made up from `X`.

    Returns
    -------
    Contributions
        `base` plus a row of `values` is that row's raw output: the prediction, or its logarithm or log-odds,
        as `link` says.

    Examples
    --------
    >>> from upslope import BoostedRegressor, contributions
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> found = contributions(model, [[80]], background=[[50]])
    >>> round(found.base), found.values.round().tolist()
    (100, [[60.0]])
    """
    model = inside_search(model)
    model = model if own_form(model) else import_model(model, like=X)
    has_rows, model = len(model.background_) > 0, as_model(model, X, on_grid=False)
    matrix, _ = encoded_rows(model, X, None)
    if background is not None:
        return explain_rows(model, matrix, model.encode(background))
    if has_rows:
        return explain_rows(model, matrix)
    if len(matrix) == 1:
        raise InputError("An imported model has no rows to compare this one with. Give some as background.")
    return explain_rows(model, matrix, background_of(matrix, model.schema_))


def explain_rows(model: Model, matrix: Floats, background: Floats | None = None) -> Contributions:
    """`contributions` for encoded rows."""
    background = model.background_ if background is None else background
    if not len(background):
        raise InputError("The background has no rows. Give it some, or call the model's set_background.")
    function = model.structure()
    values = function.shapley(matrix, background)
    base, schema = float(function.raw(background).mean()), model.schema_
    return Contributions(
        base,
        values,
        tuple(schema.names),
        matrix,
        schema,
        model.link,
        model.raw_range,
        model.form_.output.steps,
    )
