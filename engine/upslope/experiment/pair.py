"""An experiment's two models: the constrained one, beside its twin, a pinned model or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.named_tests import joined_with_test_file
from upslope.data.roles import SINGLE_ROLES, Roles
from upslope.data.split import Holdout, require_both_classes
from upslope.data.table import OwnModel, Table
from upslope.data.units import Labels, Quantity
from upslope.errors import InputError
from upslope.experiment.given_files import require_model, require_test_file
from upslope.experiment.labels import CONSTRAINED, PINNED, UNCONSTRAINED, ModelLabel
from upslope.experiment.pin import UNPINNING, pinned_of
from upslope.experiment.recipe import Recipe, emptied, is_tuned, quickly, tuned
from upslope.experiment.review.own_model import as_reference
from upslope.experiment.review.predictions import as_recorded, require_comparable
from upslope.experiment.settings import Experiment
from upslope.kernels.jit import COMPILING_OR_LOADING
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.schema import Schema
from upslope.model.signs import FREE, Sign, with_turns
from upslope.model.widened import widened
from upslope.trees.boosted.loss_models import LossClassifier
from upslope.trees.boosted.losses import LOSSES, Loss

Call = Callable[..., Any]

_PREVIEW_ABOVE_CELLS, _PREVIEW_CELLS, _FEWEST_PREVIEW_ROWS = 2_000_000, 250_000, 1000
_TUNED_AT_ONCE_CELLS = 100_000


class Parts(NamedTuple):
    """The features in use: for all usable rows, the training rows and the held-out rows."""

    dataset: Dataset
    train: Dataset
    test: Dataset

    def with_labels(self, labels: Labels) -> "Parts":
        return Parts(*(part.with_labels(labels) for part in self))


class Fit(NamedTuple):
    model: Model
    seconds: float


@dataclass(frozen=True)
class Pair:
    """Without signs or an order, twins are one object. `experiment` holds the settings that tuning chose."""

    experiment: Experiment
    dataset: Dataset
    train: Dataset
    test: Dataset
    constrained: Model
    reference: Model
    constrained_seconds: float
    reference_seconds: float
    preview: bool = False
    reference_label: ModelLabel = UNCONSTRAINED
    own: OwnModel | None = None  # what the reference was made from, if it is the user's
    recorded: Model | None = None  # a column of predictions under review, which only `on_trial` has in it
    sides: tuple["Pair", ...] = ()  # with a pin: the present and the pinned experiment, each with its twin

    @property
    def cache_key(self) -> object:
        return self.experiment, self.train, self.constrained, self.reference

    @property
    def labels(self) -> tuple[ModelLabel, ModelLabel]:
        return CONSTRAINED, self.reference_label

    @property
    def models(self) -> dict[ModelLabel, Model]:
        return {CONSTRAINED: self.constrained, self.reference_label: self.reference}

    @property
    def on_trial(self) -> "Pair":
        """For what needs only predictions: with the column of them as the reference, if there is one."""
        if self.recorded is None:
            return self
        label = ModelLabel.own(str(self.experiment.predictions))
        return replace(self, reference=self.recorded, reference_label=label, recorded=None)

    @property
    def twins(self) -> bool:
        """Whether the models differ only by the constraints, so that a gap between them is their cost."""
        return self.reference_label == UNCONSTRAINED

    @property
    def is_review(self) -> bool:
        """Whether the reference is the user's own, and so on trial."""
        return self.reference_label.origin == "user"

    @property
    def unpinned(self) -> "Pair":
        """The present experiment on its own features, for what trains, exports or prices its model."""
        return self.sides[0] if self.sides else self

    @property
    def is_ordered(self) -> bool:
        """Whether the models give every ordered class a chance. With a pin, both must."""
        return all(side.constrained.form_.output.ordered for side in self.sides or [self])

    @property
    def subject_first(self) -> tuple[ModelLabel, ModelLabel]:
        """The model that a summary calls "the model", and the other. A user's own is the one on trial."""
        return self.labels[::-1] if self.is_review else self.labels

    @property
    def signs(self) -> dict[str, Sign]:
        """The signs in effect, with the turns that the constrained model has learned."""
        return with_turns(self.experiment.active_signs, self.unpinned.constrained.turns_)

    def sign(self, feature: str) -> Sign:
        return self.signs.get(feature, FREE)

    @property
    def response(self) -> Quantity:
        """What `model.response` gives: the target, the chance of a yes, or the SVM's score."""
        target, classes = self.dataset.target, self.dataset.classes
        if not self.experiment.kind.gives_score or classes is None:
            return target
        return Quantity(target.name, "SVM score", f"Above 0, the SVM says {classes[1]}")

    def real(self, response: Floats) -> Floats:
        return self.response.real(response)


def directly(function: Call, *arguments: Any) -> Any:
    return function(*arguments)


def fit_pair(
    experiment: Experiment, table: Table, call: Call = directly, most_rows: int | None = None
) -> Pair:
    """Fit both models, or a preview of them: untuned, and on at most `most_rows` training rows.

    Each step runs as `call(function, *arguments)` with only the arguments that it depends on. A `call` that
    caches therefore refits only what an edit has changed.
    """
    whole = prepare(experiment, table, call).with_labels({})  # So that no label is in the key of a fit.
    if pinned := pinned_of(experiment):
        present = fit_pair(experiment.edit(pinned=None), table, call, most_rows)
        return _beside(present, fit_pair(pinned, table, call, most_rows), experiment, table, call)
    sampled = most_rows is not None and len(whole.train) > most_rows
    preview = sampled or (most_rows is not None and is_tuned(experiment))
    parts: Parts = call(sample_parts, whole, most_rows) if sampled else whole
    experiment = quickly(experiment) if preview else tuned(experiment, parts.train, call)
    free_recipe, recipe = Recipe.of(experiment, constrained=False), Recipe.of(experiment, constrained=True)
    if reviewed := experiment.reference:
        own = require_model(experiment, table)
        signed = fitted(recipe, parts.train, call)
        loss = signed.model.loss_function
        other = call(
            as_reference, own, reviewed.columns, signed.model.schema_, loss, parts.dataset, reviewed.usage
        )
        parts, label = parts.with_labels(experiment.labels), ModelLabel.own(reviewed.label)
        return Pair(experiment, *parts, signed.model, other, signed.seconds, 0.0, preview, label, own)
    free = fitted(free_recipe, parts.train, call)
    signed = free if recipe == free_recipe else fitted(recipe, parts.train, call)
    name = experiment.predictions
    recorded = None if name is None else call(as_recorded, name, free.model, parts.dataset)
    parts, seconds = parts.with_labels(experiment.labels), (signed.seconds, free.seconds)
    return Pair(experiment, *parts, signed.model, free.model, *seconds, preview, recorded=recorded)


def _beside(present: Pair, pinned: Pair, experiment: Experiment, table: Table, call: Call) -> Pair:
    """Both constrained models on the features of either. The target is logged only if both log it."""
    left_out = set(experiment.left_out) & set(pinned.experiment.left_out)
    logs = experiment.logs_target and pinned.experiment.logs_target
    parts = prepare(experiment.edit(left_out=left_out, log_target=logs), table, call).with_labels({})
    if len(present.train) < len(parts.train):
        parts = call(sample_parts, parts, len(present.train))
    models = present.constrained, pinned.constrained
    is_alike = all(
        (side.dataset.features, side.experiment.logs_target, side.experiment.loss)
        == (parts.dataset.features, logs, experiment.loss)
        for side in (present, pinned)
    )
    if not is_alike:
        unlogs = (side.experiment.logs_target and not logs for side in (present, pinned))
        first, second = (
            call(_on_rows, *each, models, parts.train) for each in zip(models, unlogs, strict=True)
        )
        models = first, second
    return Pair(
        present.experiment.edit(pinned=experiment.pinned),
        *parts.with_labels(experiment.labels),
        *models,
        present.constrained_seconds,
        pinned.constrained_seconds,
        present.preview or pinned.preview,
        PINNED,
        sides=(present, pinned),
    )


def _on_rows(model: Model, unlogs: bool, both: tuple[Model, Model], train: Dataset) -> Model:
    """One of `both` models, as it reads their shared rows. Each is scored by the first one's loss."""
    columns = {column.name: column for each in both for column in each.schema_.columns}
    schema = Schema(tuple(columns[name] for name in train.features))
    form = widened(model.form_, schema, train.background(schema)).with_output(loss=both[0].loss_function)
    return FittedModel(form.with_output(link="log") if unlogs else form)


def preview_rows(train: Dataset, tuning: bool = False) -> int | None:
    """How many rows a preview should train on, or None if the full fit, with any tuning, is quick enough."""
    rows, width = train.X.shape
    slow = rows * width > (_TUNED_AT_ONCE_CELLS if tuning else _PREVIEW_ABOVE_CELLS)
    return max(_FEWEST_PREVIEW_ROWS, _PREVIEW_CELLS // width) if slow else None


def prepare(experiment: Experiment, table: Table, call: Call = directly) -> Parts:
    """The rows that the experiment trains and tests on. Raises `InputError` if it does not suit the table."""
    cut = experiment.kind.gives_score and experiment.roles.positive is None
    threshold, roles = experiment.svm.threshold if cut else None, experiment.roles
    parts: Parts = call(
        split_table,
        _all_rows(experiment, table, call),
        roles.replacing(positive=roles.order[1]) if roles.order else roles,  # Any class has the same split.
        experiment.logs_target,
        threshold,
        experiment.holdout,
    )
    _require_suited(parts.dataset, LOSSES[experiment.loss])
    require_comparable(experiment, parts.dataset)
    if pinned := pinned_of(experiment):
        try:
            prepare(pinned, table, call)
        except InputError as error:
            raise InputError(f"The pinned model does not suit these rows. {error} {UNPINNING}") from error
    if experiment.features != roles.features:
        parts = call(select_features, parts, experiment.features)
    parts = call(choose_class, parts, roles.positive) if roles.order else parts
    return parts.with_labels(experiment.labels)


def _all_rows(experiment: Experiment, table: Table, call: Call) -> Table:
    if experiment.holdout.by != "file":
        return table.alone
    require_test_file(experiment, table)
    needed = (
        *experiment.roles.named(*SINGLE_ROLES),
        *experiment.features,
        *(name for name in experiment.protected if name not in experiment.features),
        *filter(None, [experiment.predictions]),
    )
    return call(joined_with_test_file, table.having(test_file=table.test_file), needed, experiment.roles)


def split_table(
    table: Table, roles: Roles, log: bool, threshold: float | Literal["median"] | None, holdout: Holdout
) -> Parts:
    dataset = Dataset.build(table, roles, log, threshold)
    return Parts(dataset, *holdout.split(dataset))


def select_features(parts: Parts, features: tuple[str, ...]) -> Parts:
    return Parts(*(part.select(features) for part in parts))


def choose_class(parts: Parts, name: str) -> Parts:
    chosen = Parts(*(part.at_least(name) for part in parts))
    require_both_classes(chosen.dataset.classes, chosen.train.y, chosen.test.y)
    return chosen


def sample_parts(parts: Parts, most_rows: int) -> Parts:
    def sample(part: Dataset) -> Dataset:
        # Evenly spaced in the target's order, ends included, so that a rare class is never lost.
        shuffled = np.random.default_rng(0).permutation(len(part))
        ranked = shuffled[np.argsort(part.y.to_numpy()[shuffled], kind="stable")]
        places = np.linspace(0, len(part) - 1, min(most_rows, len(part))).round().astype(np.intp)
        return part.take(np.sort(ranked[places]))

    return Parts(parts.dataset, sample(parts.train), sample(parts.test))


def fitted(recipe: Recipe, train: Dataset, call: Call = directly) -> Fit:
    """`fit_model` as steps to cache. One fit serves whichever ordered class is chosen."""
    fit: Fit = call(fit_model, recipe, recipe.rows(train))
    if not recipe.is_ordered:
        return fit
    return fit._replace(model=call(LossClassifier.at_least, fit.model, train.roles.positive))


def fit_model(recipe: Recipe, train: Dataset) -> Fit:
    model = recipe.estimator(len(train))
    start = _clock()
    model.fit(emptied(train.X, recipe.withheld), recipe.target(train), sample_weight=train.weights)
    seconds = max(0.0, _clock() - start)
    model.background_ = train.background(model.schema_)
    return Fit(model.at_least(train.roles.positive) if recipe.is_ordered else model, seconds)


def _clock() -> float:
    return perf_counter() - COMPILING_OR_LOADING.seconds


def _require_suited(dataset: Dataset, loss: Loss) -> None:
    if not loss.takes(np.asarray(dataset.y, np.float64)):
        raise InputError(
            f"The {loss.title} loss needs a target {loss.needs}, and {dataset.target.name!r} goes down to "
            f"{dataset.target.show(dataset.y.min())}. Choose another loss."
        )
