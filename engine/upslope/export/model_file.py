"""`save_model` and `load_model`: a fitted model as one versioned file without pickle."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, ValidationError

from upslope.arrays import Floats
from upslope.data.table import OwnModel
from upslope.errors import InputError, listed
from upslope.estimators import ESTIMATORS, new_estimator
from upslope.explain.reasons import checked_wording
from upslope.export.container import SIGNATURE, Arrays, Contents, Damaged, Storage, pack, require, unpack
from upslope.export.levels import Kept
from upslope.export.table_model import Handling, describes
from upslope.files import model_file_bytes, save
from upslope.interchange.limits import TooLarge
from upslope.interchange.model import source_of
from upslope.model.background import is_made_up, made_up
from upslope.model.codes import plain_codes
from upslope.model.estimator import Model, own_form
from upslope.model.fitted import FittedModel
from upslope.model.ordered import MOST_CLASSES
from upslope.model.schema import Column, Level, Schema
from upslope.model.signs import Sign

SUFFIX = ".upslope-model"
# Each `Storage` is imported only when needed, which keeps `upslope predict` quick to start.
_STORAGE = {
    "ForestRegressor": "upslope.export.stored_trees:FOREST_REGRESSOR",
    "ForestClassifier": "upslope.export.stored_trees:FOREST_CLASSIFIER",
    "BoostedRegressor": "upslope.export.stored_trees:BOOSTING",
    "BoostedClassifier": "upslope.export.stored_trees:BOOSTING",
    "SmoothRegressor": "upslope.export.stored_smooth:SMOOTH",
    "SmoothClassifier": "upslope.export.stored_smooth:SMOOTH",
    "MonotoneSVC": "upslope.export.stored_svm:SVM",
    "StandardisedSVC": "upslope.export.stored_svm:STANDARDISED_SVM",
}
_IMPORTED = ("ImportedRegressor", "ImportedClassifier")


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid")

    estimator: str
    # A mapping is {"items": [[key, value], ...]}, since its keys may be positions.
    parameters: dict[str, JsonValue]
    columns: tuple[Column, ...] = Field(min_length=1)
    named: bool
    classes: tuple[Level, ...] | None = Field(min_length=2, max_length=MOST_CLASSES)
    class_type: str | None = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|str|object)$")
    cuts: tuple[FiniteFloat, ...] = ()  # between ordered classes, if there are more than two
    handling: Handling | None
    reason_wording: dict[str, str] = {}
    floor: Literal[0] | None = None  # of a boosted or a smooth model's predictions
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
    """Write a fitted model as one file, without pickle. If that fails, `path` holds what it held before.

    Parameters
    ----------
    model : fitted model
        One of Upslope's estimators, a review's model, or what `import_model` gives.
    path : str or path-like
        By convention it ends in ".upslope-model".
    keep_rows : bool, default=True
        The file has the model's background, which is made up unless `set_background` or an old file gave it
        real rows. With False, those are replaced too.
    reason_wording : dict, optional
        By feature, your own words for its reason code.

    Examples
    --------
    >>> from upslope import BoostedRegressor, save_model
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> save_model(model, "prices.upslope-model")
    """
    save(path, model_bytes(model, keep_rows, reason_wording))


def load_model(path: str | PathLike[str]) -> Model:
    """Open a file that `save_model`, or the Share page, wrote with this or any earlier release.

    Parameters
    ----------
    path : str or path-like
        The file. No code in it is ever run.

    Returns
    -------
    fitted model
        A scikit-learn estimator that predicts as the saved one did: of the same class, or else a
        `FittedModel`.

    Raises
    ------
    InputError
        If the file is damaged or from a newer version. It is a `ValueError`.

    Examples
    --------
    >>> from upslope import BoostedRegressor, load_model, save_model
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> save_model(model, "prices.upslope-model")
    >>> load_model("prices.upslope-model").predict([[80]]).round().tolist()
    [160.0]
    """
    return _read_saved(model_file_bytes(path))


def open_model(content: bytes, name: str) -> Model:
    """A file that `load_model` or `import_model` reads. An imported model is labelled with this file."""
    from upslope.interchange.importing import read_model, with_file

    if not content.startswith(SIGNATURE):
        return read_model(content, name)
    model = _read_saved(content)
    return with_file(model, content, name) if model.form_.is_import else model


def _read_saved(content: bytes) -> Model:
    contents = unpack(content)
    try:
        header = Header.model_validate(contents.header)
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
    roles, two = header.handling.roles, None if header.handling.classes is None else (0, 1)
    classified = header.classes == (roles[roles.target].order if header.cuts else two)
    require(
        classified and describes(header.handling, estimator.schema_), "its columns do not match its roles"
    )
    return header.handling.around(estimator)


def model_bytes(model: Model, keep_rows: bool = True, wording: Mapping[str, str] | None = None) -> bytes:
    handling = Handling.of(form) if (form := own_form(model)) else None
    estimator: Any = cast(FittedModel, model).estimator if handling else model
    kept: Kept = {}
    fields: dict[str, Any]
    if (own := own_form(estimator)) and own.is_import:
        from upslope.export.stored_imports import stored_import

        source, arrays = stored_import(own)
        fields = {"estimator": _IMPORTED[own.output.classes is not None], "parameters": {}, "source": source}
    else:
        estimator, kept, fields, arrays = _stored(estimator)
    wording, output = checked_wording(model, wording), estimator.form_.output
    classes = output.ordered.classes if output.ordered else output.classes
    try:
        header = Header(
            columns=estimator.schema_.columns,
            named=estimator.schema_.named,
            classes=None if classes is None else _to_json(classes),
            class_type=None if classes is None else _type_name(classes.dtype),
            cuts=_to_json(output.ordered.cuts) if output.ordered else (),
            handling=handling,
            reason_wording=wording,
            **fields,
        )
    except ValidationError as error:
        raise InputError(
            f"The model's {error.errors()[0]['loc'][0]} cannot be saved. Use text, numbers or booleans."
        ) from error
    background = model.background_.copy()
    if not (keep_rows or is_made_up(background)):
        background = made_up(background, model.schema_)
    for feature, places in kept.items():
        background[:, feature] = pd.Series(background[:, feature]).map(pd.Series(range(len(places)), places))
    return pack(header.model_dump(), {"background": background, **arrays})


def _stored(estimator: Any) -> tuple[Any, Kept, dict[str, Any], Arrays]:
    """A copy without the levels that it does not use, those that it keeps, and its fields and arrays."""
    name = type(estimator).__name__
    if ESTIMATORS.get(name) != type(estimator).__module__:
        raise InputError(
            f"A {name} cannot be saved here. Give one of {listed(ESTIMATORS)}, fitted, or what import_model "
            "makes of another library's model."
        )
    storage: Storage = resolve_name(_STORAGE[name])
    estimator, columns = copy(estimator), list(estimator.schema_.columns)
    for feature, places in (kept := storage.narrow(estimator)).items():
        levels = tuple(columns[feature].levels[at] for at in places)
        columns[feature] = replace(columns[feature], levels=levels)
    estimator.schema_ = replace(estimator.schema_, columns=tuple(columns))
    _check_parameters(estimator)
    fields, arrays = storage.store(estimator)
    parameters = {key: _to_json(value) for key, value in estimator.get_params().items()}
    return estimator, kept, {"estimator": name, "parameters": parameters, **fields}, arrays


def _restore(header: Header, contents: Contents) -> Model:
    is_imported = header.estimator in _IMPORTED
    require(is_imported or header.estimator in ESTIMATORS, "it names an unknown estimator")
    schema = Schema(header.columns, header.named)
    require(len(schema.names) == len(schema.columns), "two of its columns have one name")
    classes = np.array(header.classes, header.class_type) if header.classes and header.class_type else None
    classifies = not header.estimator.endswith("Regressor")
    require((classes is not None) == classifies, "its classes do not fit its estimator")
    require(classes is None or len(set(classes)) == len(classes), "two of its classes are the same")
    n_cuts = 0 if classes is None or len(classes) == 2 else len(classes) - 1
    require(
        len(header.cuts) == n_cuts and not (n_cuts and is_imported), "its cut-points do not fit its classes"
    )
    background = _read_background(contents, schema)
    require(len(background) or is_imported, "it has no background rows")

    if is_imported:
        from upslope.export.stored_imports import read_import

        model = read_import(header.source, schema, classes, contents)
        wording = checked_wording(model, header.reason_wording)
        return FittedModel(model.form.with_inputs(background=background, wording=wording))
    parameters = {key: _from_json(value) for key, value in header.parameters.items()}
    estimator = new_estimator(header.estimator, parameters)
    estimator.schema_, estimator.background_ = schema, background
    _check_parameters(estimator)
    if header.reason_wording:
        estimator.reason_wording_ = checked_wording(estimator, header.reason_wording)
    if classes is not None:
        estimator.classes_ = classes
    if n_cuts:
        estimator.cuts_ = cuts = np.array(header.cuts)
        require(hasattr(estimator, "at_least"), "its estimator takes no ordered classes")
        require(0 in cuts and (np.diff(cuts) > 0).all(), "its cut-points do not rise through zero")
    resolve_name(_STORAGE[header.estimator]).restore(estimator, header, contents)
    return estimator


def _read_background(contents: Contents, schema: Schema) -> Floats:
    background = contents.array("background", "<f8", -1, len(schema.columns))
    for column, values in zip(schema.columns, background.T, strict=True):
        require(pd.Series(column.levels, dtype=object).nunique() == len(column.levels), "a level is repeated")
        known = np.isin(values, range(len(column.levels))) | np.isnan(values)
        require(known.all() if column.has_levels else not column.levels, "a row has an unknown level")
        require(column.codes == plain_codes(column.codes), "its special codes are out of order")
        require(column.kind == "number" or not column.codes, "a feature that is no number has special codes")
    return background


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


def open_own_model(content: bytes, name: str) -> OwnModel:
    name = PurePath(name).name[-255:] or "model"
    model = open_model(content, name)
    if not model.form_.is_import:
        raise InputError(
            "Upslope trained this model, and a review is of another library's. Open its experiment on the "
            "Share page, or check it with upslope verify."
        )
    return OwnModel(name, source_of(model.form_).origin.digest, model)
