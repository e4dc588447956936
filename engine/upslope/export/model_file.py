"""`save_model` and `load_model`: a fitted model as one versioned file without pickle."""

from collections.abc import Mapping
from datetime import date
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError
from sklearn.utils.validation import check_is_fitted

from upslope.errors import InputError, listed
from upslope.estimators import ESTIMATORS, new_estimator
from upslope.explain.reasons import checked_wording
from upslope.export.container import SIGNATURE, Arrays, Contents, Damaged, pack, require, unpack
from upslope.export.table_model import Handling, TableModel, describes
from upslope.files import model_file_bytes, save
from upslope.interchange.limits import TooLarge
from upslope.model.background import is_made_up, made_up
from upslope.model.codes import plain_codes
from upslope.model.estimator import BinaryClassifier, Model
from upslope.model.schema import Column, Level, Schema
from upslope.model.signs import Sign

SUFFIX = ".upslope-model"
_EXTRA_ARRAYS = ("validation_loss", "probability_range", "target_range")
_IMPORTED = ("ImportedRegressor", "ImportedClassifier")


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid")

    estimator: str
    # A mapping is {"items": [[key, value], ...]}, since its keys may be positions.
    parameters: dict[str, JsonValue]
    columns: tuple[Column, ...] = Field(min_length=1)
    named: bool
    classes: tuple[Level, Level] | None
    class_type: str | None = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|str|object)$")
    handling: Handling | None
    reason_wording: dict[str, str] = {}
    floor: Literal[0] | None = None  # of a boosted model's predictions
    log_odds: bool = False  # whether a yes/no forest's trees add up to them
    best_params: dict[str, bool | int | float | None] | None = None
    turns: dict[str, Level] = {}  # those that were learned
    source: dict[str, Any] | None = None  # of an imported model


def save_model(
    model: Model,
    path: str | PathLike[str],
    *,
    keep_rows: bool = True,
    reason_wording: Mapping[str, str] | None = None,
) -> None:
    """Write a fitted model. If that fails, `path` holds what it held before.

    The file has the model's background, which is made up unless `set_background` or an old file gave it real
    rows. Without `keep_rows`, those are replaced too. `reason_wording` gives features' reason codes in the
    user's own words.
    """
    save(path, model_bytes(model, keep_rows, reason_wording))


def load_model(path: str | PathLike[str]) -> Model:
    """Raises `InputError`, a `ValueError`, if the file is damaged or from a newer version."""
    return _read_saved(model_file_bytes(path))


def open_model(content: bytes, name: str) -> Model:
    """A file that `load_model` or `import_model` reads. An imported model is labelled with this file."""
    from upslope.interchange.importing import read_model, with_file
    from upslope.interchange.model import ImportedModel

    if not content.startswith(SIGNATURE):
        return read_model(content, name)
    model = _read_saved(content)
    return with_file(model, content, name) if isinstance(model, ImportedModel) else model


def _read_saved(content: bytes) -> Model:
    contents = unpack(content)
    try:
        header = _Header.model_validate(contents.header)
        estimator = _restore(header, contents)
    except (Damaged, TooLarge):
        raise
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"][:2]))[:60]
        raise Damaged(f"its header has no valid {place!r}") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise Damaged("its settings do not fit its estimator") from error
    if header.handling is None:
        return estimator
    classified = header.classes == (None if header.handling.classes is None else (0, 1))
    require(
        classified and describes(header.handling, estimator.schema_), "its columns do not match its roles"
    )
    return TableModel(estimator, header.handling)


def model_bytes(model: Model, keep_rows: bool = True, wording: Mapping[str, str] | None = None) -> bytes:
    estimator = model.estimator if isinstance(model, TableModel) else model
    name = type(estimator).__name__
    if name in _IMPORTED:
        from upslope.export.stored_imports import stored_import

        source, arrays = stored_import(estimator)
    elif ESTIMATORS.get(name) == type(estimator).__module__:
        check_is_fitted(estimator)
        _check_parameters(estimator)
        source, arrays = None, _fitted_arrays(estimator)
    else:
        raise InputError(
            f"A {name} cannot be saved here. Give one of {listed(ESTIMATORS)}, fitted, or what import_model "
            "makes of another library's model."
        )
    wording = checked_wording(model, wording)
    classes = getattr(estimator, "classes_", None)
    try:
        header = _Header(
            estimator=name,
            parameters={key: _to_json(value) for key, value in estimator.get_params().items()},
            columns=estimator.schema_.columns,
            named=estimator.schema_.named,
            classes=None if classes is None else _to_json(classes),
            class_type=None if classes is None else _type_name(classes.dtype),
            handling=model.handling if isinstance(model, TableModel) else None,
            reason_wording=wording,
            turns=getattr(estimator, "turns_", {}),
            source=source,
            floor=0 if getattr(estimator, "floor_", None) == 0 else None,
            log_odds=getattr(estimator, "log_odds_", False),
            best_params=getattr(estimator, "best_params_", None),
        )
    except ValidationError as error:
        raise InputError(
            f"The model's {error.errors()[0]['loc'][0]} cannot be saved. Use text, numbers or booleans."
        ) from error
    background = model.background_
    if len(background) and not (keep_rows or is_made_up(background)):
        background = made_up(background)
    return pack(header.model_dump(), {"background": background, **arrays})


def _fitted_arrays(estimator: Any) -> Arrays:
    if hasattr(estimator, "coef_"):
        from upslope.export.stored_svm import svm_arrays

        return svm_arrays(estimator)
    from upslope.export.stored_trees import tree_arrays

    extras = (name for name in _EXTRA_ARRAYS if hasattr(estimator, f"{name}_"))
    return {**tree_arrays(estimator.structure()), **{name: getattr(estimator, f"{name}_") for name in extras}}


def _estimator(header: _Header, schema: Schema, contents: Contents) -> Any:
    if header.estimator in _IMPORTED:
        from upslope.export.stored_imports import read_import

        return read_import(header.source, schema, header.estimator.endswith("Classifier"), contents)
    require(header.estimator in ESTIMATORS, "it names an unknown estimator")
    parameters = {key: _from_json(value) for key, value in header.parameters.items()}
    estimator = new_estimator(header.estimator, parameters)
    estimator.schema_ = schema
    _check_parameters(estimator)
    return estimator


def _restore(header: _Header, contents: Contents) -> Model:
    schema = Schema(header.columns, header.named)
    require(len(schema.names) == len(schema.columns), "two of its columns have one name")
    estimator = _estimator(header, schema, contents)
    if header.reason_wording:
        estimator.reason_wording_ = checked_wording(estimator, header.reason_wording)

    has_classes = header.classes is not None and header.class_type is not None
    require(has_classes == isinstance(estimator, BinaryClassifier), "its classes do not fit its estimator")
    if has_classes:
        estimator.classes_ = np.array(header.classes, header.class_type)
        require(estimator.classes_[0] != estimator.classes_[1], "its two classes are the same")

    estimator.background_ = contents.array("background", "<f8", -1, len(schema.columns))
    require(len(estimator.background_) or header.estimator in _IMPORTED, "it has no background rows")
    for column, values in zip(schema.columns, estimator.background_.T, strict=True):
        require(pd.Series(column.levels, dtype=object).nunique() == len(column.levels), "a level is repeated")
        known = np.isin(values, range(len(column.levels))) | np.isnan(values)
        require(known.all() if column.has_levels else not column.levels, "a row has an unknown level")
        require(column.codes == plain_codes(column.codes), "its special codes are out of order")
        require(column.kind == "number" or not column.codes, "a feature that is no number has special codes")

    if header.estimator in _IMPORTED:
        return estimator
    # Each family is imported only when needed, which keeps `upslope predict` quick to start.
    if header.estimator.endswith("SVC"):
        from upslope.export.stored_svm import restore_svm

        restore_svm(estimator, contents)
        return estimator
    from upslope.export.stored_trees import read_trees

    estimator.ensemble_, estimator.turns_ = read_trees(contents, schema), header.turns
    schema.rules(estimator.signs_)
    if header.estimator.startswith("Boosted"):
        estimator.validation_loss_ = contents.array("validation_loss", "<f8")
        if header.best_params is not None:
            new_estimator(header.estimator, header.best_params)._validate_params()
            estimator.best_params_ = header.best_params
        require(header.floor is None or estimator.link == "identity", "its floor does not fit its loss")
        estimator.floor_ = -np.inf if header.floor is None else 0.0
    elif has_classes:
        low, high = estimator.probability_range_ = contents.finite("probability_range", 2)
        require(0 <= low < high <= 1, "its probabilities are out of range")
        estimator.log_odds_ = header.log_odds
    else:
        low, high = estimator.target_range_ = contents.array("target_range", "<f8", 2)
        require(low <= high and low < np.inf and high > -np.inf, "its target's range is empty")
    return estimator


def _check_parameters(estimator: Model) -> None:
    estimator._validate_params()
    estimator.schema_.rules(estimator.monotonic_cst)


def _type_name(dtype: np.dtype[Any]) -> str:
    return "str" if dtype.kind == "U" else dtype.name


def _to_json(value: Any) -> Any:
    """A random generator's state is of no use to a fitted model, so it becomes None."""
    if isinstance(value, Mapping | pd.Series):
        return {"items": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, Sign):
        return _to_json(value.plain)
    if isinstance(value, date | np.datetime64):
        return str(value)
    if isinstance(value, np.random.RandomState):
        return None
    if pd.api.types.is_list_like(value):
        return [_to_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _from_json(item) for key, item in value.get("items", ())}
    return [_from_json(item) for item in value] if isinstance(value, list) else value
