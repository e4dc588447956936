"""`review`: what the dashboard does by default, in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from upslope.data import limits
from upslope.data.presets import PRESETS
from upslope.data.reading import AmbiguousFile, ReadOptions, read_bytes
from upslope.data.split import Holdout
from upslope.data.table import OwnModel, Table
from upslope.data.values import as_text
from upslope.errors import InputError, listed
from upslope.experiment.cache_keys import remembering
from upslope.experiment.cautions import Caution
from upslope.experiment.given_files import with_files
from upslope.experiment.kinds import ModelName
from upslope.experiment.opening import first_of_upload, open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.policy_table import read_policy
from upslope.experiment.protected import marks_of
from upslope.experiment.requested import Request, requested
from upslope.experiment.review.own_model import from_object, options_for
from upslope.experiment.review.reviewing import Answers, names_a_column, with_predictions
from upslope.experiment.setting_groups import Logged
from upslope.experiment.uploads import read_upload, with_test_file
from upslope.explain.compiling import first_run
from upslope.export.model_file import open_own_model
from upslope.files import expanded, model_file_bytes
from upslope.interchange.matching import LevelCodes
from upslope.model.frames import as_pandas
from upslope.model.signs import SignLike
from upslope.notebook.result import Review

_READ_BY_US = (
    "The model is given the cells as Upslope reads the file: without outer spaces, with 12% as 0.12 and with "
    "NA as missing. If it was trained on another reading, give that DataFrame in place of the path."
)


@first_run(
    "Upslope is compiling its engine for this computer. That takes some seconds, and happens only once."
)
def review(
    table: Any,
    target: str,
    signs: Mapping[str, SignLike] | None = None,
    *,
    model: Any = None,
    kind: ModelName | None = None,
    codes: Any = None,
    policy: Any = None,
    features: Sequence[str] | None = None,
    protected: Sequence[str] | Mapping[str, Any] | None = None,
    test: Any = None,
    positive: Any = None,
    logged: Logged | None = None,
    columns: Sequence[str] | None = None,
    levels: str | LevelCodes | None = None,
    zero_is_missing: bool | None = None,
    best_round: bool | None = None,
    title: str = "",
) -> Review:
    """Train a constrained model of `target` beside its unconstrained twin, or beside your own `model`.

    The columns' roles are guessed, a fifth of the rows is held out, and boosting is tuned on the others.

    Parameters
    ----------
    table : DataFrame, path or str
        A DataFrame of pandas or polars, the path of a file, or the name of a preset.
    target : str
        The column to predict.
    signs : dict, optional
        By column: 1, -1, "peak", "valley", "concave", "convex", or ``{"sign": 1, "shape": "concave"}``.
        They add to those that `model` records, and 0 lifts one.
    model : estimator, path or str, optional
        A fitted model to review, the path of its file, or the name of a column of its predictions.
    kind : {"boosting", "forest", "smooth", "svm"}, optional
        The kind of model to train. By default it is boosting, or smooth if a rule is concave or convex.
    codes : list or dict, optional
        Special codes, as a list for all numeric columns or a dict by column.
    policy : DataFrame or path, optional
        A table of rules, codes and labels. `signs` and `codes` go on top of it.
    features : list of str, optional
        The only columns to learn from.
    protected : list of str or dict, optional
        Columns that our models never learn from, and whose groups are compared in `Review.fairness`. A dict
        says where a number's bands start: ``{"sex": None, "age": [62]}``.
    test : str, DataFrame, path or Holdout, optional
        The held-out rows, as the name of a column that marks them, a second table, or a `Holdout`.
    positive : object, optional
        The class whose chance is predicted. Of ordered classes, it is that one or higher.
    logged : bool, "log1p" or "log10", optional
        Whether the target's natural logarithm is predicted or, by `model`, one of the other two. Results are
        in real units either way.
    columns : list of str, optional
        The table's names for the columns of `model`, in its order, if its own differ or it has none.
    levels : dict or str, optional
        The number that `model` takes for each level, by column, if it has no names for them. Or one way for
        all columns: "in-order", "sorted", "first-seen", "in-order-from-1" or "sorted-from-1".
    zero_is_missing, best_round : bool, optional
        How an XGBoost `model` is run, as for `import_model`.
    title : str, optional
        The report's title.

    Returns
    -------
    Review
        Both models, their scores, the verdict on each sign, and the cautions that go with them.

    Raises
    ------
    InputError
        If an argument does not suit the table, or if only you can say how `model` is to be read. The message
        names the cause and the remedy.

    Examples
    --------
    >>> from upslope import load_dataset, review
    >>> sales = load_dataset("king_county")
    >>> homes = sales.X[["sqft_living", "grade", "lat"]].assign(price=sales.target.real(sales.y))
    >>> review(homes, "price", {"sqft_living": 1}).verdicts.constrained.tolist()
    ['proved']
    """
    if not isinstance(signs, Mapping | None):
        raise InputError("signs must name its columns. Give a dict, such as {'income': 1, 'debt': -1}.")
    if isinstance(target, pd.Series | np.ndarray | list):
        raise InputError("target must name a column of the table. Add the outcome to it, and give its name.")
    if not (test is None or isinstance(test, Holdout) or _path_of(test) or hasattr(test, "columns")):
        raise InputError(
            f"test is a {type(test).__name__}. Give the name of a column that marks the test rows, a second "
            "table, or a Holdout."
        )
    predictions = model if names_a_column(model, getattr(table, "columns", ())) else None
    own, second = None if predictions else _own_model(model, table), None
    columns, features = _names(columns), _names(features)
    options = options_for(own, ReadOptions(), columns)
    is_preset = isinstance(table, str) and table in PRESETS and not Path(table).is_file()
    if is_preset:
        experiment, main = open_named(table)
    else:
        main = _given_table(table, "table", options)
        experiment = first_of_upload(main, options if main.file else None, str(target))
    answers = Answers(
        columns,
        str(target),
        logged,
        None if positive is None else as_text(pd.Index([positive]))[0],
        zero_is_missing,
        best_round,
        levels,
    )
    named = {str(name): sign for name, sign in (signs or {}).items()}
    request = Request(answers, named, codes, features, own, kind=kind, protected=marks_of(protected))
    if policy is not None:
        request = replace(request, policy=read_policy(policy))
    if isinstance(test, Holdout):
        request = replace(request, holdout=test)
    elif isinstance(test, str) and (test in main.frame.columns or not Path(test).suffix):
        request = replace(request, test_column=test)
    elif test is not None:
        second = _given_table(test, "test", options)
        experiment = with_test_file(experiment, second, options if second.file else ReadOptions())
    experiment = requested(experiment, main, request).edit(title=title)
    if predictions:
        experiment = with_predictions(experiment, main, predictions)
    if own and main.file and not own.imported:
        experiment = experiment.edit(cautions=(*experiment.cautions, Caution("assumed", (), _READ_BY_US)))

    whole, call = with_files(experiment, main, own, second), remembering()
    given = {"data": None if is_preset else table, "model": own and model, "test": second and test}
    paths = {name: expanded(path).resolve() for name, each in given.items() if (path := _path_of(each))}
    return Review(experiment, whole, fit_pair(experiment, whole, call), paths, call)


def _names(given: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(map(str, given))


def _own_model(model: Any, table: Any) -> OwnModel | None:
    if path := _path_of(model):
        return open_own_model(model_file_bytes(path), path.name)
    return None if model is None else from_object(model, table)


def _path_of(given: Any) -> Path | None:
    return Path(given) if isinstance(given, str | PathLike) else None


def _given_table(given: Any, name: str, options: ReadOptions) -> Table:
    """A file is read as an upload is. A DataFrame is taken as it is, as if from the file `name`.parquet."""
    if _path_of(given):
        try:
            return read_upload(read_bytes(given), fspath(given), options)
        except AmbiguousFile as question:
            raise InputError(
                f"{question.cause} Read it with read_table, whose option {question.option} settles that, "
                "and give the DataFrame."
            ) from question
    frame = as_pandas(given)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} is a {type(given).__name__}. Give a DataFrame, or a file's path.")
    limits.check_shape(*frame.shape)
    names = pd.Index(map(str, frame.columns))
    if names.has_duplicates:
        raise InputError(f"More than one column is named {listed(names[names.duplicated()])}. Rename them.")
    return Table(frame.set_axis(names, axis=1).infer_objects(), f"{name}.parquet", private=True)
