"""`review`: what the dashboard does by default, in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from upslope.data.presets import PRESETS
from upslope.data.reading import ReadOptions
from upslope.data.split import Holdout
from upslope.data.table import OwnModel
from upslope.data.values import as_text
from upslope.errors import InputError
from upslope.experiment.cache_keys import remembering
from upslope.experiment.given_files import with_files
from upslope.experiment.opening import first_of_upload, open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.policy.reading import read_policy
from upslope.experiment.requested import Request, requested
from upslope.experiment.review.model_cells import options_for
from upslope.experiment.review.own_model import from_object
from upslope.experiment.review.reviewing import Answers
from upslope.experiment.uploads import with_test_file
from upslope.export.own_model_file import open_own_model
from upslope.files import expanded, model_file_bytes
from upslope.model.signs import SignLike
from upslope.notebook.result import Review
from upslope.notebook.tables import given_table, path_of

_READ_BY_US = (
    "The model is given the cells as Upslope reads the file: without outer spaces, with 12% as 0.12 and with "
    "NA as missing. If it was trained on another reading, give that DataFrame in place of the path."
)


def review(
    table: Any,
    target: str,
    signs: Mapping[str, SignLike] | None = None,
    *,
    model: Any = None,
    codes: Any = None,
    policy: Any = None,
    features: Sequence[str] | None = None,
    test: Any = None,
    positive: Any = None,
    logged: bool | None = None,
    columns: Sequence[str] | None = None,
    title: str = "",
) -> Review:
    """Train a constrained model of `target` beside its unconstrained twin, or beside your own `model`.

    `table` is a DataFrame of pandas or polars, a path, or a preset's name. The columns' roles are guessed, a
    fifth of the rows is held out, and boosting is tuned on the others.

    - `signs`: by column, 1, -1, "peak" or "valley". They add to those that `model` records.
    - `model`: a fitted model, or the path of an XGBoost or LightGBM file. `columns` are the table's names
      for its columns, in its order, if its own differ.
    - `codes`: special codes, as a list for all numeric columns or a dict by column.
    - `policy`: a table of rules, codes and labels, as a path or a DataFrame. `signs` and `codes` go on top.
    - `features`: the only columns to learn from.
    - `test`: the held-out rows, as a column that marks them, a second table, or a `Holdout`.
    - `positive`: the class whose chance is predicted. `logged`: whether the target's logarithm is.
    """
    if not isinstance(signs, Mapping | None):
        raise InputError("signs must name its columns. Give a dict, such as {'income': 1, 'debt': -1}.")
    if isinstance(target, pd.Series | np.ndarray | list):
        raise InputError("target must name a column of the table. Add the outcome to it, and give its name.")
    if not (test is None or isinstance(test, Holdout) or path_of(test) or hasattr(test, "columns")):
        raise InputError(
            f"test is a {type(test).__name__}. Give the name of a column that marks the test rows, a second "
            "table, or a Holdout."
        )
    own, second = _own_model(model), None
    columns, features = _names(columns), _names(features)
    options = options_for(own, ReadOptions(), columns)
    is_preset = isinstance(table, str) and table in PRESETS and not Path(table).is_file()
    if is_preset:
        experiment, main = open_named(table)
    else:
        main = given_table(table, "table", options)
        experiment = first_of_upload(main, options if main.file else None, str(target))
    answers = Answers(
        columns,
        str(target),
        logged,
        None if positive is None else as_text(pd.Index([positive]))[0],
    )
    named = {str(name): sign for name, sign in (signs or {}).items()}
    request = Request(answers, named, codes, features, own)
    if policy is not None:
        request = replace(request, policy=read_policy(policy))
    if isinstance(test, Holdout):
        request = replace(request, holdout=test)
    elif isinstance(test, str) and (test in main.frame.columns or not Path(test).suffix):
        request = replace(request, test_column=test)
    elif test is not None:
        second = given_table(test, "test", options)
        experiment = with_test_file(experiment, second, options if second.file else ReadOptions())
    experiment = requested(experiment, main, request).edit(title=title)
    if own and main.file and not own.imported:
        experiment = experiment.edit(notes=(*experiment.notes, _READ_BY_US))

    whole, call = with_files(experiment, main, own, second), remembering()
    given = {"data": None if is_preset else table, "model": model, "test": second and test}
    paths = {name: expanded(path).resolve() for name, each in given.items() if (path := path_of(each))}
    return Review(experiment, whole, fit_pair(experiment, whole, call), call, paths)


def _names(given: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(map(str, given))


def _own_model(model: Any) -> OwnModel | None:
    if path := path_of(model):
        return open_own_model(model_file_bytes(path), path.name)
    return None if model is None else from_object(model)
