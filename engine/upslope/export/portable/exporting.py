"""`export_model`: a fitted model as SQL, ONNX or a LightGBM file, with notes and rows to check it on.

Users' names enter the notes only through `repr`, so that none can end a comment in SQL.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from os import PathLike
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.presets import Formula
from upslope.errors import InputError, listed
from upslope.export.portable import FORMATS, lightgbm_file
from upslope.export.portable.inputs import (
    Input,
    encoded,
    example_rows,
    features_of,
    formulas_of,
    free_name,
    inputs_of,
    result_names,
)
from upslope.export.portable.sql import require_short_enough, sql_check, sql_query
from upslope.export.portable.sql_cells import known_dialect
from upslope.export.table_model import table_model
from upslope.files import require_writable, save
from upslope.interchange.from_ensemble import View, count_splits, trees_of
from upslope.interchange.source_schema import conventions_of
from upslope.model.estimator import Model, own_form
from upslope.model.form import Form
from upslope.model.schema import Level

if TYPE_CHECKING:
    from upslope.experiment.pair import Pair

MOST_SPLITS = {".sql": 200_000, ".onnx": 2_000_000, ".txt": 2_000_000}
MOST_SQL_COLUMNS = 500


class Export(NamedTuple):
    content: bytes
    test_rows: bytes  # made-up rows with their expected predictions
    test_suffix: str
    notes: list[str]  # lines on what the file takes and gives


def export_model(
    model: Model,
    path: str | PathLike[str],
    *,
    dialect: str | None = None,
    source_columns: bool | None = None,
    test_rows: str | PathLike[str] | None = None,
) -> None:
    """Write a model so that it runs without Upslope.

    Parameters
    ----------
    model : fitted model
        An Upslope estimator, or a model from `load_model` or `import_model`.
    path : str or path
        Its suffix chooses the format: .sql, .onnx, or .txt for LightGBM.
    dialect : str, optional
        "spark", "databricks", "snowflake", "bigquery", "redshift" or "trino". By default the query runs in
        SQLite, DuckDB and PostgreSQL.
    source_columns : bool, optional
        For a preset's model: take the columns of the original file, and work the derived ones out. By default
        SQL does, since it reads a table where it lies.
    test_rows : str or path, optional
        Where to write made-up rows with their expected predictions: a query for SQL, and Parquet otherwise.

    Returns
    -------
    None
        A model that the format cannot hold exactly is refused with an `InputError`.

    Examples
    --------
    >>> from upslope import BoostedRegressor, export_model
    >>> model = BoostedRegressor(10).fit([[area] for area in range(100)], range(100))
    >>> export_model(model, "price.sql", test_rows="price.test.sql")  # doctest: +SKIP
    """
    real = require_writable(path)
    if test_rows is not None and require_writable(test_rows) == real:
        raise InputError("The model and its test rows have one path. Give each its own.")
    result = exported(model, PurePath(path).suffix, dialect, source_columns)
    save(path, result.content)
    if test_rows is not None:
        save(test_rows, result.test_rows)


def require_exportable(model: Model, suffix: str) -> None:
    """Refuse a model that the format cannot hold, without writing it."""
    if suffix not in FORMATS:
        raise InputError(f"Cannot export to {suffix!r}. End the name in .sql, .onnx, or .txt for LightGBM.")
    if (form := own_form(model)) is None:
        raise InputError(
            f"A {type(model).__name__} cannot be exported. Give an Upslope model, or one from import_model."
        )
    if not form.function.is_exact:
        raise InputError("This model is known only by its predictions. Export it with its own library.")
    conventions = conventions_of(form.inputs.schema)
    if form.source and (not form.source.is_sum_of_trees or (conventions and conventions.open_ended)):
        raise InputError(
            "This imported model has steps that these formats are not given. Keep it with save_model, or "
            "export its challenger."
        )
    if suffix == ".txt":
        lightgbm_file.require_representable(model)
        lightgbm_file.require_no_floor(form)
    if suffix == ".sql" and (width := len(form.inputs.schema.columns)) > MOST_SQL_COLUMNS:
        raise InputError(
            f"SQL takes up to {MOST_SQL_COLUMNS} features, and this model has {width:,}. Export it as ONNX."
        )
    if (trees := trees_of(form)) and (size := count_splits(trees.trees)) > MOST_SPLITS[suffix]:
        what = "forest" if form.is_bagged else "model"
        remedies = ["choose boosting, which is far smaller"] if what == "forest" else []
        remedies.append("use fewer or smaller trees")
        if size <= MOST_SPLITS[".onnx"]:
            remedies.append("export it as ONNX")
        raise InputError(
            f"This {what} is too large for {FORMATS[suffix]}: it would have {size:,} splits, and the limit "
            f"is {MOST_SPLITS[suffix]:,}. Instead, {', or '.join(remedies)}."
        )


def exported(
    model: Model, suffix: str, dialect: str | None = None, source_columns: bool | None = None
) -> Export:
    suffix = suffix.lower()
    require_exportable(model, suffix)
    form = model.form_
    if dialect is not None and suffix != ".sql":
        raise InputError("Only SQL has a dialect. Leave it out, or end the name in .sql.")
    if source_columns and suffix == ".txt":
        raise InputError("A LightGBM file cannot work columns out. Export SQL or ONNX for that.")
    if source_columns is None:
        source_columns = suffix == ".sql" and bool(formulas_of(form))
    features = features_of(form, source_columns)
    rows = example_rows(form, features)
    if suffix == ".sql":
        return _sql(form, features, rows, known_dialect(dialect))
    return _onnx(form, features, rows) if suffix == ".onnx" else _lightgbm(form, features, rows)


def sql_refusal(pair: "Pair", dialect: str, source_columns: bool) -> str:
    """Why the database cannot take the constrained model, or nothing. Only writing the query tells."""
    try:
        exported(table_model(pair), ".sql", dialect, source_columns)
    except InputError as error:
        return str(error)
    return ""


def rows_file_name(name: str, result: Export) -> str:
    return f"{name}.test{result.test_suffix}"


def zipped(model: Model, name: str, dialect: str | None = None, source_columns: bool | None = None) -> bytes:
    """The model under this file name, its test rows, and a page of instructions."""
    result = exported(model, PurePath(name).suffix, dialect, source_columns)
    tests = rows_file_name(name, result)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("README.txt", "\n".join([*result.notes, "", check_note(name, tests), ""]))
        archive.writestr(name, result.content)
        archive.writestr(tests, result.test_rows)
    return content.getvalue()


def _sql(form: Form, features: list[Input | Formula], rows: pd.DataFrame, dialect: str | None) -> Export:
    inputs, expected = inputs_of(features), form.response(encoded(form, rows))
    query = sql_query(form, features, dialect, hashlib.sha256(expected.tobytes()).hexdigest()[:6])
    notes = list(_sql_notes(form, inputs, dialect))
    comments = "".join(f"-- {line}\n" for line in notes)
    check = sql_check(query, inputs, _with_expected(rows, expected), dialect)
    require_short_enough(comments + check, dialect)
    return Export((comments + query).encode(), check.encode(), ".sql", notes)


def _onnx(form: Form, features: list[Input | Formula], rows: pd.DataFrame) -> Export:
    from upslope.export.portable.onnx_model import onnx_bytes

    inputs = inputs_of(features)
    notes = list(_onnx_notes(form, inputs))
    filled = rows.fillna({column.name: "" for column in inputs if column.is_text})
    table = _with_expected(filled, form.response(encoded(form, rows))).to_parquet(index=False)
    return Export(onnx_bytes(form, features, "\n".join(notes)), table, ".parquet", notes)


def _lightgbm(form: Form, features: list[Input | Formula], rows: pd.DataFrame) -> Export:
    """The test rows are encoded."""
    flat, matrix = lightgbm_file.flat_trees(form), encoded(form, rows)
    names = lightgbm_file.feature_names(form, flat.views)
    notes = list(_lightgbm_notes(form, inputs_of(features), flat.views, names))
    columns = {name: view.of(matrix[:, view.feature]) for name, view in zip(names, flat.views, strict=True)}
    table = _with_expected(pd.DataFrame(columns), form.response(matrix)).to_parquet(index=False)
    return Export(lightgbm_file.lightgbm_text(form, flat).encode(), table, ".parquet", notes)


def _with_expected(rows: pd.DataFrame, expected: Floats) -> pd.DataFrame:
    return rows.assign(**{free_name("expected", rows.columns): np.asarray(expected, np.float64)})


def _meaning(form: Form) -> str:
    output, table = form.output, form.inputs.table
    if output.classes is not None:
        positive = output.classes.tolist()[1]
        if output.is_score:
            return f"The prediction is the SVM's score: above 0 means {positive!r}."
        return f"The prediction is the probability of {positive!r}."
    if table is None:
        return "The prediction is what the model's predict gives."
    rate = f", for one unit of {table.roles.exposure!r}" if table.roles.exposure else ""
    return f"The prediction is {table.roles.target!r} in real units{rate}."


def _chances(form: Form, inputs: list[Input]) -> Iterator[str]:
    if form.output.ordered:
        for name, each in zip(
            result_names(form, inputs)[1:], form.output.ordered.classes.tolist(), strict=True
        ):
            yield f"  {name} is the probability of {each!r}."


def _sql_notes(form: Form, inputs: list[Input], dialect: str | None) -> Iterator[str]:
    yield f"{_meaning(form)} The query reads a table or a view named input."
    yield from _columns(inputs, "date or timestamp, or text such as 2024-12-31", "levels")
    yield f"It returns {', '.join(result_names(form, inputs))}, then working columns, then input's own."
    yield from _chances(form, inputs)
    if dialect is None:
        yield "In PostgreSQL, first run SET jit = off, since compiling takes longer than the query itself."
    else:
        yield "Check the query on its test rows first."
    if dialect == "snowflake":
        yield "Names that need no quotes are read in upper case, as Snowflake stores them."


def _onnx_notes(form: Form, inputs: list[Input]) -> Iterator[str]:
    yield f"{_meaning(form)} Each input has the shape (rows, 1), and so has each output."
    yield from _columns(inputs, "text such as 2024-12-31", "text")
    yield "It needs ONNX Runtime 1.21 or later."
    yield "Numbers are float64, with NaN for a missing one. Missing text is the empty string."
    yield from _chances(form, inputs)


def _lightgbm_notes(form: Form, inputs: list[Input], views: list[View], names: list[str]) -> Iterator[str]:
    yield f"{_meaning(form)} The file takes these columns, in this order, with NaN for a missing value:"
    levels = lightgbm_file.public_levels(form)
    for name, view in zip(names, views, strict=True):
        yield f"  {name!r}: {_lightgbm_column(inputs[view.feature], levels[view.feature], view)}"
    yield "upslope.export.portable.lightgbm_file.lightgbm_input(model, table) makes them from a table."


def check_note(name: str, tests: str) -> str:
    if tests.endswith(".sql"):
        return f"{tests} runs the same query on made-up rows that it holds. Its column wrong must be 0."
    array = " Pass the other columns to LightGBM as an array." if name.lower().endswith(".txt") else ""
    return f"{tests} has made-up rows. On them, {name} must give the last column, to 1e-9.{array}"


def _columns(inputs: list[Input], date: str, levels: str) -> Iterator[str]:
    for column in inputs:
        kind = date if column.kind == "date" else levels if column.is_text else "number"
        yield f"  {column.name!r}: {kind}"


def _lightgbm_column(column: Input, levels: tuple[Level, ...], view: View) -> str:
    if column.kind == "levels":
        return f"{column.name!r} as a pandas category, or as its position, from 0, in {list(levels)!r}"
    parts = [f"{column.name!r} in days since 1970" if column.kind == "date" else repr(column.name)]
    if column.absent_values:
        parts.append(f"NaN in place of {listed(column.absent_values, len(column.absent_values))}")
    for move in view.moves:
        which = repr(move.high) if move.is_point else f"values in ({move.low!r}, {move.high!r}]"
        parts.append(f"{'NaN' if move.to is None else move.to} in place of {which}")
    if view.rest is not None:
        parts.append(f"{view.rest} in place of any other number")
    return ", with ".join(parts)
