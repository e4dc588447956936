"""Another library's model as one of Upslope's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from upslope.arrays import Floats
from upslope.interchange.derived import Derived
from upslope.interchange.mean import Mean
from upslope.interchange.nodes import Nodes
from upslope.interchange.tree_sum import Confirming, TreeSum
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form, Inputs
from upslope.model.function import Function
from upslope.model.output import Link, Output
from upslope.model.schema import Schema
from upslope.model.signs import DOWN, UP
from upslope.model.steps import Chain


@dataclass(frozen=True)
class Origin:
    library: Literal["XGBoost", "LightGBM", "CatBoost", "scikit-learn"]
    objective: str
    link: Link
    label: str = ""  # the file's name, or the fitted object's class
    digest: str = ""  # the SHA-256 of the file, if there was one
    quantile: float | None = None  # that it predicts, if it does not predict the mean
    power: float | None = None  # of a Tweedie loss
    best_trees: int | None = None  # of an early-stopped model, until its owner says whether it stops there
    sparse: bool | None = None  # whether it reads zeros as missing, once its owner has said


class Body(Protocol):
    """A raw output as it was read, which can still move to other columns: a `TreeSum`, or `Terms`."""

    @property
    def reach(self) -> tuple[float, float]:
        """Bounds on the raw output."""

    def thresholds(self, feature: int) -> Floats:
        """Those of its splits on a feature."""

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        """With its raw output multiplied, and then added to."""

    def on(self, inputs: Sequence[Derived], schema: Schema, confirming: Confirming | None = None) -> Self:
        """The same function of the columns of `schema`, from which its `inputs` are derived."""

    def function(self, schema: Schema) -> Function:
        """Check it, and make it ready to predict."""


class Member(NamedTuple):
    body: Body
    steps: Chain = ()  # from the raw output to the response, if no link does that


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """Another library's model as it was read, and where it came from. It predicts its members' mean."""

    members: tuple[Member, ...]
    origin: Origin

    def __repr__(self) -> str:
        return f"{self.origin.label!r}, {self}"

    def __str__(self) -> str:
        what = f"a linear {self.origin.library} model"
        if not self.is_linear:
            what = f"{self.nodes.n_trees:,} {self.origin.library} tree(s)"
        return what if len(self.members) == 1 else f"the mean of {len(self.members)} folds, each {what}"

    @property
    def is_linear(self) -> bool:
        return not isinstance(self.members[0].body, TreeSum)

    @property
    def is_sum_of_trees(self) -> bool:
        return not (self.is_linear or self.members[1:] or self.members[0].steps)

    @property
    def nodes(self) -> Nodes:
        """Those of its first member, unless it is linear."""
        return cast(TreeSum, self.members[0].body).nodes


def body_of(nodes: Nodes, origin: Origin) -> TreeSum:
    return TreeSum(nodes, np.float32 if origin.library == "XGBoost" else np.float64)


def imported(
    body: Nodes | Body,
    schema: Schema,
    origin: Origin,
    classes: NDArray[Any] | None = None,
    signs: Any = None,
    notes: tuple[str, ...] = (),
) -> FittedModel:
    """Check what a reader has read, and make it a model. `signs` has one for each of the first columns."""
    source = Source((Member(body_of(body, origin) if isinstance(body, Nodes) else body),), origin)
    return FittedModel(form_of(source, schema, Output(classes=classes), signs, notes))


def form_of(source: Source, schema: Schema, output: Output, signs: Any, notes: tuple[str, ...]) -> Form:
    claimed = {
        column.name: UP if sign > 0 else DOWN
        for column, sign in zip(schema.columns, () if signs is None else signs, strict=False)
        if sign and column.kind != "category"
    }
    inputs = Inputs(schema, np.empty((0, len(schema.columns))))
    return Form(inputs, *_parts(source, schema, output), claimed, source, notes)


def _parts(source: Source, schema: Schema, output: Output) -> tuple[Function, Output]:
    link = source.origin.link
    members = tuple((body.function(schema), Output(link, steps=steps)) for body, steps in source.members)
    if len(members) > 1:
        return Mean(members), replace(output, link="identity", steps=())
    return members[0][0], replace(output, link=link, steps=members[0][1].steps)


def source_of(form: Form) -> Source:
    assert form.source is not None, "Only an imported model has a source."
    return form.source


def with_source(form: Form, source: Source) -> Form:
    """An imported model with another source, which is on the columns that its inputs have."""
    function, output = _parts(source, form.inputs.schema, form.output)
    return replace(form, source=source, function=function, output=output)


def with_bodies(form: Form, change: Callable[[Body], Body]) -> Form:
    members = tuple(member._replace(body=change(member.body)) for member in source_of(form).members)
    return with_source(form, replace(source_of(form), members=members))


def with_nodes(form: Form, nodes: Nodes) -> Form:
    """For a model that is one sum of trees."""
    return with_bodies(form, lambda _: body_of(nodes, source_of(form).origin))


def with_origin(model: Model, **changes: Any) -> FittedModel:
    source = source_of(model.form_)
    return FittedModel(replace(model.form_, source=replace(source, origin=replace(source.origin, **changes))))
