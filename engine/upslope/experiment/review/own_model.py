"""A user's own model as the reference: a function of the same encoded rows as the constrained model's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from upslope.data.dataset import Dataset
from upslope.data.kinds import guess_column
from upslope.data.reading import ReadOptions
from upslope.data.reading.cells import MISSING
from upslope.data.roles import FEATURE_ROLES, MOST_ORDERED_LEVELS, ColumnRole, Role, Roles
from upslope.data.table import OwnModel, Table
from upslope.data.values import are_words, as_levels, as_text, folded, is_text
from upslope.errors import InputError, listed
from upslope.experiment.review.guesses import as_rate
from upslope.experiment.review.level_codes import codes_in_words
from upslope.experiment.setting_groups import LOGARITHMS, Usage
from upslope.experiment.settings import Reference
from upslope.files import app_folder
from upslope.interchange.black_box import Traits, black_box, inside_search
from upslope.interchange.derived import OTHER_LEVEL
from upslope.interchange.dummies import without_dummies
from upslope.interchange.importing import import_model, read_object
from upslope.interchange.limits import Unsupported
from upslope.interchange.matching import on_schema, source_schema, with_ordinary_spans
from upslope.interchange.model import source_of, with_bodies, with_origin
from upslope.interchange.source_schema import positions
from upslope.interchange.usage import as_used
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Column, Schema
from upslope.trees.boosted.losses import Loss

_SCORED_IN_REAL_UNITS = (
    "The model was trained on log(1 + target), and is scored in real units. It aims at a typical value, "
    "which is below the average, so those scores favour its challenger."
)


def from_object(source: Any, like: Any = None) -> OwnModel:
    """A fitted model in Python: read exactly if it can be, for rows `like` these, and else kept as it is."""
    inner = inside_search(source)
    try:
        if hasattr(source, "__sklearn_tags__") and not Traits.of(source).width:
            check_is_fitted(source)
        model = read_object(inner, like)
    except NotFittedError:
        raise InputError("The model has not been trained. Give it fitted.") from None
    except Unsupported as refusal:
        if not Traits.of(source).method:
            raise
        return OwnModel(type(inner).__name__, None, source, cause=refusal.cause)
    return OwnModel(model.origin.label or model.origin.library, model.origin.digest or None, model)


@cache
def shipped_model(name: str) -> OwnModel:
    model = import_model(app_folder() / "data_cache" / name)
    return OwnModel(name, model.origin.digest, model, shipped=True)


def adapted(
    own: OwnModel, columns: Sequence[str], schema: Schema, X: pd.DataFrame, table: Table, usage: Usage
) -> Form:
    """The model on the features of `schema`, of which it takes `columns`. `X` has typed rows of the table.

    It predicts the target, or its natural logarithm if the experiment is to log the target.
    """
    if (traits := Traits.of(own.fitted)).classes is not None and traits.method != "predict_proba":
        raise InputError(
            "The model gives no probabilities to set beside its challenger's. Wrap it in "
            "CalibratedClassifierCV, or check it alone with upslope.verify."
        )
    if not own.imported:
        return _on_usual_scale(_black_box(own, columns, schema, X, table), usage)
    model = without_dummies(as_used(own.imported, usage.sparse, usage.best_round), X[list(columns)])
    form = on_schema(model, schema, columns, usage.levels).form
    source_schema(model).require_taken(X[list(columns)])
    return _on_usual_scale(form, usage)


def _on_usual_scale(form: Form, usage: Usage) -> Form:
    if usage.logged not in ("log1p", "log10"):
        return form
    if form.output.link != "identity" or form.output.steps or (usage.logged == "log10" and not form.source):
        raise InputError(
            f"Upslope cannot undo {usage.logged} for this model. Add a column with that logarithm to the "
            "table, and make it the target."
        )
    if usage.logged == "log1p":
        form = with_origin(FittedModel(form), link="log1p").form if form.source else form
        return replace(form.with_output(link="log1p"), notes=(*form.notes, _SCORED_IN_REAL_UNITS))
    return with_bodies(form, lambda body: body.scaled(np.log(10)))


def _black_box(own: OwnModel, columns: Sequence[str], schema: Schema, X: pd.DataFrame, table: Table) -> Form:
    try:
        return black_box(own.fitted, table.frame.loc[X.index, schema.names], columns, (schema, X), own.cause)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"The model could not predict from the table's columns ({str(error).strip()[:200]}). Give it "
            "fitted, with the table in the form that it was trained on."
        ) from error


def as_reference(
    own: OwnModel, columns: tuple[str, ...], schema: Schema, loss: Loss | None, dataset: Dataset, usage: Usage
) -> Model:
    """It is scored by the challenger's `loss`, and its classes are the dataset's 0 and 1."""
    form = as_rate(adapted(own, columns, schema, dataset.X, dataset.table, usage), dataset)
    if own.imported:
        form = with_ordinary_spans(form, dataset.X, [schema.index(name) for name in dataset.codes])
    form = form.with_output(loss=loss, classes=np.arange(2) if dataset.classes else None)
    return FittedModel(form.with_inputs(background=dataset.background(schema)))


def matching_notes(
    own: OwnModel, columns: tuple[str, ...], dataset: Dataset, usage: Usage | None = None
) -> tuple[str, ...]:
    """What has to be guessed of the table's levels. Raises if the columns' roles do not suit the model."""
    form = adapted(own, columns, Schema.infer(dataset.X), dataset.X, dataset.table, usage or Usage())
    return as_rate(form, dataset).notes


def model_in_words(own: OwnModel, reference: Reference) -> str:
    kind = "A model that is known only by its predictions" + (own.cause and f": {own.cause}")
    if own.imported:
        kind = str(source_of(own.imported.form))
        kind = kind[0].upper() + kind[1:]
    usage = reference.usage
    outcome = LOGARITHMS[usage.logged].format(reference.target) if usage.logged else reference.target
    if reference.positive is not None:
        outcome = f"the chance that {outcome} is {reference.positive}"
    said = [f"{kind}. It predicts {outcome} from {len(reference.columns):,} column(s)."]
    if usage.sparse:
        said.append("It takes a sparse matrix, and so reads zeros as missing.")
    if usage.levels:
        said.append(f"It takes numbers for levels. {codes_in_words(usage.levels)}.")
    return " ".join(said)


def options_for(
    own: OwnModel | None, options: ReadOptions, names: Sequence[str] | None = None
) -> ReadOptions:
    """Levels such as "36 months" and "NA" are left as they are. `names` are the table's for its columns."""
    if own is None or not own.imported:
        return options
    schema = own.imported.schema_
    named = zip(names or schema.names, schema.columns, strict=False)
    worded = {name: column.levels for name, column in named if are_words(column.levels)}
    kept = {str(level).strip() for levels in worded.values() for level in levels} & MISSING - {""}
    return replace(
        options,
        text_columns=tuple(dict.fromkeys([*options.text_columns, *worded])),
        kept_levels=tuple(dict.fromkeys([*options.kept_levels, *sorted(kept)])),
    )


def feature_role(roles: Roles, table: Table, own: OwnModel, index: int, name: str) -> ColumnRole:
    """The role of the model's column `index`. Raises if no role would keep its cells apart as it does."""
    role, cells, guessed = roles[name], table.frame[name], guess_column(table, name)
    if role.role not in FEATURE_ROLES:
        plain: Role = "category" if is_text(cells) else "date" if cells.dtype.kind == "M" else "number"
        role = replace(guessed, role=plain, order=())
    are_gaps_guessed = role.missing == guessed.missing
    if not is_text(cells) and are_gaps_guessed:
        role = replace(role, missing=())
    if not own.imported:
        return role
    column = own.imported.schema_.columns[index]
    if column.has_levels:
        _require_one_spelling(column, cells)
        if are_gaps_guessed and index in source_schema(own.imported).conventions.required:
            role = replace(role, missing=())  # To a model that takes no gap, "unknown" is a level.
        return _with_levels(role, column, cells, are_gaps_guessed)
    if cells.dtype.kind == "f" and own.imported.origin.library != "XGBoost" and np.isinf(cells).any():
        raise InputError(
            f"{name!r} has infinite values, which the model takes as numbers and Upslope as missing. Put "
            "1e300 or -1e300 in their place, which changes none of the model's predictions."
        )
    return replace(role, role="number", order=()) if cells.dtype.kind in "biuf" else role


def _with_levels(
    role: ColumnRole, column: Column, cells: "pd.Series[Any]", are_gaps_guessed: bool
) -> ColumnRole:
    """A level such as "unknown" is no gap if the model knows it, and the model's own order comes first."""
    category = replace(role, role="category", order=())
    if column.kind == "ordered" and cells.dtype.kind in "iuf" and cells.nunique() <= MOST_ORDERED_LEVELS:
        return replace(
            role, role="ordered", order=tuple(as_text(pd.Index(cells.dropna().unique()).sort_values()))
        )
    if not (is_text(cells) and all(isinstance(level, str) for level in column.levels)):
        return category
    known = tuple(str(level).strip() for level in column.levels if level != OTHER_LEVEL)
    if are_gaps_guessed and folded(role.missing).isin(folded(known)).any():
        role = category = replace(category, missing=())
    if column.kind == "ordered" and all(known) and folded(known).is_unique:
        found = as_levels(cells.drop_duplicates(), role.missing).categories
        others = found[~folded(found).isin(folded(known))]
        if others.isin(MISSING).all() and len(known) <= MOST_ORDERED_LEVELS:
            return replace(role, role="ordered", order=known, missing=(*role.missing, *others))
    return role if role.role == "ordered" else category


def _require_one_spelling(column: Column, cells: "pd.Series[Any]") -> None:
    spellings = pd.Index(cells.dropna().unique().tolist())
    places = pd.Series(positions(spellings.tolist(), column.levels))
    keys = folded(as_text(spellings))
    apart = places.groupby(keys.to_numpy()).transform("nunique").to_numpy() > 1
    if apart.any():
        alike = list(compress(spellings, keys == keys[apart][0]))
        raise InputError(
            f"In {cells.name!r} the model tells {listed(alike)} apart, while a review ignores letter case "
            "and spaces. Spell them alike in the table, or check the model alone with upslope verify."
        )
