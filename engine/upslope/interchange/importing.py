"""Any other library's model as one of Upslope's, from a file or a fitted object. Nothing is unpickled."""

import hashlib
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from upslope.errors import InputError
from upslope.files import model_file_bytes
from upslope.interchange.black_box import Traits, black_box, inside_search
from upslope.interchange.dummies import without_dummies
from upslope.interchange.limits import MAX_BYTES, ON_A_GRID, Unreadable, Unsupported, within_size
from upslope.interchange.matching import matched, renamed, source_schema
from upslope.interchange.model import with_origin
from upslope.interchange.readers.catboost import from_catboost, read_catboost
from upslope.interchange.readers.lightgbm import from_lightgbm, read_lightgbm
from upslope.interchange.readers.xgboost import from_xgboost, read_json, read_ubjson, read_xgboost
from upslope.interchange.source_schema import conventions_of, is_single
from upslope.interchange.usage import as_used, require_usage
from upslope.model.estimator import Model, own_form
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.frames import as_pandas
from upslope.model.schema import Rows
from upslope.questions import UnmatchedColumns

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_PICKLES = (b"\x80", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")  # plain, and as joblib packs them
_DUMP = re.compile(rb'booster\[0\]|0:(\[|leaf=)|\[\s*"?(\\n)?\s*\{\s*\\?"nodeid')
_OLD_BINARY = re.compile(rb"binf|bs64|CONFIG-offset:|.{0,300}\0(gbtree|dart|gblinear)", re.DOTALL)


def import_model(
    source: str | PathLike[str] | Any,
    zero_is_missing: bool | None = None,
    *,
    like: Rows | None = None,
    columns: Sequence[str] | None = None,
    best_round: bool | None = None,
) -> FittedModel:
    """Read another library's model exactly, from a file or as a fitted object.

    Parameters
    ----------
    source : path or fitted model
        An XGBoost, LightGBM or CatBoost file, or a fitted model of those or of scikit-learn: trees or a
        linear model, also in a pipeline, calibrated, or with a transformed target, a threshold or a search
        around it. A pickle is never opened.
    zero_is_missing : bool, optional
        Whether an XGBoost model takes a sparse matrix, whose zeros it reads as missing.
    like : DataFrame or array, optional
        Some of your rows. The model's dummy columns, such as "region_N", are matched to the column behind
        them. A pipeline's steps round float32 columns in their own way, so it needs this if there are any.
    columns : list of str, optional
        Names for its columns, in its order. A model that was trained on an array has none.
    best_round : bool, optional
        Whether an early-stopped XGBoost file predicts with the trees up to its best round, as in R.

    Returns
    -------
    FittedModel
        It predicts as its source does, from the same columns, and works wherever an Upslope model does.

    Raises
    ------
    InputError
        If the file is damaged, or if the model cannot be followed exactly. The message names the step.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from upslope import import_model
    >>> source = DecisionTreeRegressor().fit([[50], [60], [70]], [100, 130, 120])
    >>> import_model(source).predict([[60]]).tolist()
    [130.0]
    """
    model = read_object(source, like)
    if (zero_is_missing, best_round) != (None, None):
        model = as_used(model, zero_is_missing, best_round)
    return _on_table(model if columns is None else renamed(model, list(map(str, columns))), like)


def _on_table(model: Any, X: Rows | None) -> Any:
    return without_dummies(model, frame) if isinstance(frame := as_pandas(X), pd.DataFrame) else model


def read_object(source: Any, like: Rows | None) -> FittedModel:
    """The model on the columns that it was trained on, which have the types that they have in `like`."""
    if isinstance(source, str | PathLike):
        return read_model(model_file_bytes(source, MAX_BYTES + 1), Path(source).name)
    source = inside_search(source)
    if (form := own_form(source)) and form.is_import:
        return source
    from upslope.interchange.readers.pipelines import compiled

    return with_origin(
        FittedModel(compiled(source, _bare, _single_columns(like))), label=type(source).__name__
    )


def _bare(source: Any) -> Form:
    from upslope.interchange.readers.scikit_learn import from_scikit_learn

    readers = {"xgboost": from_xgboost, "lightgbm": from_lightgbm, "sklearn": from_scikit_learn}
    readers["catboost"] = from_catboost
    if reader := readers.get(type(source).__module__.partition(".")[0]):
        return reader(source).form
    raise Unsupported(f"a {type(source).__name__} is not one of the models that it reads", ON_A_GRID)


def _single_columns(X: Rows | None) -> set[str]:
    """The names of those that hold float32 numbers."""
    if isinstance(X := as_pandas(X), np.ndarray) and X.ndim == 2:
        X = pd.DataFrame(X[:0]).add_prefix("x")
    types = X.dtypes.items() if isinstance(X, pd.DataFrame) else ()
    return {str(name) for name, kind in types if is_single(kind)}


@np.errstate(all="ignore")  # Numbers that are not finite are refused once the table is whole.
def read_model(content: bytes, name: str) -> FittedModel:
    """`import_model` for a file's bytes, which decide the format whatever the name is."""
    within_size(len(content))
    text = content.removeprefix(_BYTE_ORDER_MARK)
    start = text[:1000].lstrip()
    try:
        if start.startswith((b"tree\n", b"tree\r")):
            model = read_lightgbm(text)
        elif start.startswith(b"{"):
            is_binary = start[1:2] in (b"L", b"l", b"I", b"i", b"U")
            document = read_ubjson(text) if is_binary else read_json(text)
            model = read_catboost(document) if "features_info" in document else read_xgboost(document)
        else:
            raise InputError(_other_format(start))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        lacking = isinstance(error, KeyError)
        raise Unreadable(f"it lacks {str(error)[:60]}" if lacking else "a part of it is malformed") from error
    return with_file(model, content, name)


def with_file(model: Model, content: bytes, name: str) -> FittedModel:
    return with_origin(model, label=name, digest=hashlib.sha256(content).hexdigest())


def _other_format(start: bytes) -> str:
    if start.startswith(_PICKLES):
        return (
            "This is a pickle, which can run any code, so Upslope never opens one. In Python, save the model "
            "with its library's save_model, or with upslope.save_model(upslope.import_model(model), path)."
        )
    if _DUMP.match(start):
        return (
            "This is a dump of XGBoost's trees, which lacks the objective and the base score. Save the model "
            'itself, with save_model("model.json") in Python or xgb.save(model, "model.json") in R.'
        )
    if _OLD_BINARY.match(start):
        return (
            "This is XGBoost's old binary format. Convert it with a version of XGBoost from 1.0 to 3.0: "
            'xgboost.Booster(model_file=path).save_model("model.json") in Python, or '
            'xgb.save(xgb.load(path), "model.json") in R.'
        )
    if start.startswith(b"CBM1"):
        return 'This is the binary format of CatBoost. Save the model with save_model(path, format="json").'
    if start.startswith(b"PK"):
        return "This is an archive. Unpack it or, if Upslope saved it, open it with load_model."
    return (
        "This is not a model file that Upslope reads. Give one that XGBoost's save_model wrote as .json or "
        ".ubj, LightGBM's as text, or CatBoost's as JSON."
    )


def as_model(source: Any, X: Rows | None, on_grid: bool = True) -> Model:
    """An Upslope model as it is. Another library's is made to take the columns of `X`."""
    model = inside_search(source)
    if (form := own_form(model)) is None:
        try:
            model = import_model(model, like=X)
        except Unsupported as refusal:
            if X is None or not on_grid or not Traits.of(model).method:
                raise
            if (traits := Traits.of(source)).width and not traits.names and _is_guess(traits.width, X):
                raise InputError(
                    "The model was trained on an array, so the table's names cannot be matched to its "
                    "columns. Give X as an array in the model's order, and the feature by its position."
                ) from None
            return FittedModel(black_box(source, X, cause=refusal.cause))
        form = model.form_
    if X is not None and on_grid and form.inputs.table and not form.function.is_exact:
        return FittedModel(black_box(model, X))  # It is tried at these rows' values, and not its review's.
    require_usage(form, None, "import_model")
    form = (model := _on_table(model, X)).form_
    if len(form.inputs.background) or not conventions_of(form.inputs.schema):
        return model
    schema = source_schema(model)
    if not schema.named and _is_guess(len(schema.columns), X):
        names = list(map(str, as_pandas(X).columns))
        raise UnmatchedColumns.unnamed(len(schema.columns), names, "import_model")
    require_usage(form, X, "import_model")
    if not isinstance(frame := as_pandas(X), pd.DataFrame):
        return model
    schema.blocks(frame)  # This refuses the columns that `matched` would have to guess at.
    return matched(model, frame, [str(frame.columns[place]) for place in schema.places(frame)])


def _is_guess(width: int, X: Rows | None) -> bool:
    """Whether a table's names would be given to the columns of a model that has none, by position alone."""
    if width == 1 or not isinstance(frame := as_pandas(X), pd.DataFrame):
        return False
    return [str(name).removeprefix("x") for name in frame.columns] != list(map(str, range(frame.shape[1])))
