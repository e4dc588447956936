"""Another library's trees as an Upslope model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from upslope.errors import InputError
from upslope.interchange.building import build, check
from upslope.interchange.nodes import Nodes
from upslope.model.estimator import Link
from upslope.model.form import Form
from upslope.model.schema import Schema
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import TreeClassifier, TreeModel, TreeRegressor


@dataclass(frozen=True)
class Origin:
    library: Literal["XGBoost", "LightGBM", "scikit-learn"]
    objective: str
    link: Link
    label: str = ""  # the file's name, or the fitted object's class
    digest: str = ""  # the SHA-256 of the file, if there was one
    quantile: float | None = None  # that it predicts, if it does not predict the mean


@dataclass(frozen=True, eq=False)
class Source:
    """Another library's trees as they were read, and where they came from."""

    nodes: Nodes
    origin: Origin


class ImportedModel(TreeModel):
    """`background_` has no rows until the model has been matched to a table."""

    n_jobs = None
    nodes: Nodes
    origin: Origin
    notes: tuple[str, ...]  # sentences on what had to be chosen or guessed

    def fit(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            "An imported model cannot be trained. Train it in its own library, and import it again."
        )

    @cached_property
    def ensemble_(self) -> Ensemble:  # type: ignore[override]
        return build(self.nodes, self.schema_, np.float32 if self.origin.library == "XGBoost" else np.float64)

    @property
    def link(self) -> Link:
        return self.origin.link

    @property
    def form_(self) -> Form:
        return replace(super().form_, source=Source(self.nodes, self.origin), notes=self.notes)

    @property
    def recorded_signs(self) -> dict[str, int]:
        """The signs that the source says it was trained with, which it may not obey."""
        return dict(self.monotonic_cst)  # type: ignore[arg-type]

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return (
            f"{type(self).__name__}({self.origin.label!r}, {self.nodes.n_trees} {self.origin.library} trees)"
        )


class ImportedRegressor(TreeRegressor, ImportedModel):
    pass


class ImportedClassifier(TreeClassifier, ImportedModel):
    pass


def imported(
    nodes: Nodes,
    schema: Schema,
    origin: Origin,
    classes: NDArray[Any] | None = None,
    signs: Any = None,
    notes: tuple[str, ...] = (),
) -> ImportedModel:
    """Check a table of nodes, and make it a model. `signs` has one for each of the first columns."""
    check(nodes, schema)
    model = ImportedRegressor() if classes is None else ImportedClassifier()
    model.nodes, model.schema_, model.origin, model.notes = nodes, schema, origin, notes
    model.background_ = np.empty((0, len(schema.columns)))
    model.monotonic_cst = {
        column.name: int(np.sign(sign))
        for column, sign in zip(schema.columns, () if signs is None else signs, strict=False)
        if sign and column.kind != "category"
    }
    if isinstance(model, ImportedClassifier) and classes is not None:
        model.classes_ = classes
    return model
