"""Another library's trees as an Upslope model."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from upslope.interchange.building import build, check
from upslope.interchange.nodes import Nodes
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form, Inputs
from upslope.model.output import Link, Output
from upslope.model.schema import Schema
from upslope.model.signs import DOWN, UP
from upslope.trees.ensemble import Ensemble


@dataclass(frozen=True)
class Origin:
    library: Literal["XGBoost", "LightGBM", "scikit-learn"]
    objective: str
    link: Link
    label: str = ""  # the file's name, or the fitted object's class
    digest: str = ""  # the SHA-256 of the file, if there was one
    quantile: float | None = None  # that it predicts, if it does not predict the mean
    power: float | None = None  # of a Tweedie loss
    best_trees: int | None = None  # of an early-stopped model, until its owner says whether it stops there
    sparse: bool | None = None  # whether it reads zeros as missing, once its owner has said


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """Another library's trees as they were read, and where they came from."""

    nodes: Nodes
    origin: Origin

    def __repr__(self) -> str:
        return f"{self.origin.label!r}, {self.nodes.n_trees} {self.origin.library} trees"

    def trees(self, schema: Schema) -> Ensemble:
        return build(self.nodes, schema, np.float32 if self.origin.library == "XGBoost" else np.float64)


def imported(
    nodes: Nodes,
    schema: Schema,
    origin: Origin,
    classes: NDArray[Any] | None = None,
    signs: Any = None,
    notes: tuple[str, ...] = (),
) -> FittedModel:
    """Check a table of nodes, and make it a model. `signs` has one for each of the first columns."""
    check(nodes, schema)
    claimed = {
        column.name: UP if sign > 0 else DOWN
        for column, sign in zip(schema.columns, () if signs is None else signs, strict=False)
        if sign and column.kind != "category"
    }
    inputs, source = Inputs(schema, np.empty((0, len(schema.columns)))), Source(nodes, origin)
    output = Output(origin.link, classes=classes)
    return FittedModel(Form(inputs, source.trees(schema), output, claimed, source, notes))


def source_of(form: Form) -> Source:
    assert form.source is not None, "Only an imported model has a source."
    return form.source


def with_nodes(form: Form, nodes: Nodes) -> Form:
    """An imported model with other trees, which are on the columns that its inputs have."""
    source = replace(source_of(form), nodes=nodes)
    return replace(form, source=source, function=source.trees(form.inputs.schema))


def with_origin(model: Model, **changes: Any) -> FittedModel:
    source = source_of(model.form_)
    return FittedModel(replace(model.form_, source=replace(source, origin=replace(source.origin, **changes))))
