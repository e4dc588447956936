"""A saved model applied to a file of new rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope import progress
from upslope.arrays import Floats
from upslope.data.reading import Reading, ReadOptions, read_file
from upslope.data.reading.cells import MISSING
from upslope.data.roles import ColumnRole, heading_key, require_columns, under_names
from upslope.data.values import (
    MIDNIGHT,
    are_words,
    as_levels,
    as_numbers,
    as_text,
    folded,
    is_text,
    matched,
    parse_numbers,
)
from upslope.errors import InputError, listed
from upslope.export.spreadsheet import guarded
from upslope.interchange.dummies import without_dummies
from upslope.interchange.source_schema import SourceSchema, conventions_of
from upslope.model.background import background_of
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Column, Schema


class Scored(NamedTuple):
    """The table's own columns and then the results, and plain sentences on what the user should know."""

    frame: pd.DataFrame
    notes: list[str]


def read_for(model: Model, data: bytes, name: str, options: ReadOptions) -> Reading:
    """Read a file as the model needs it. Columns that it does not use raise no question."""
    form = model.form_
    known = form.inputs.table
    worded = [column for column in form.inputs.schema.columns if are_words(column.levels)]
    typed = {heading_key(name) for name in _needed(form)} - {heading_key(column.name) for column in worded}
    # Among words, "1.0" and "01" are not the number 1, even in a file that happens to hold none of the words.
    mixed = [column.name for column in worded if not np.isnan(parse_numbers(pd.Index(column.levels))).all()]
    levels = {heading_key(column.name): {str(level).strip() for level in column.levels} for column in worded}
    options = replace(options, text_columns=tuple(mixed), kept_levels=tuple(set().union(*levels.values())))
    if known:
        options = replace(options, stray_text=options.stray_text or known.stray_text)

    def read(keys: set[str]) -> Reading:
        found = read_file(
            data, name, options, lambda column: not form.inputs.schema.named or heading_key(column) in keys
        )
        for column, cells in found.frame.items():  # NA may be a level of one column, and a gap in another.
            if gaps := MISSING.intersection(options.kept_levels) - levels.get(
                heading_key(str(column)), MISSING
            ):
                found.frame[column] = cells.mask(cells.isin(gaps))
        return found

    reading = read(typed)
    if not (known and known.preset):
        return reading
    # A file in the form of a preset's source has the inputs of a formula in place of its result.
    absent = typed - set(map(heading_key, reading.frame.columns))
    formulas = (formula for result, formula in known.preset.formulas.items() if heading_key(result) in absent)
    inputs = {heading_key(column) for formula in formulas for column in formula.inputs}
    return read(typed | inputs) if inputs else reading


def score(
    model: Model,
    table: pd.DataFrame,
    reasons: int = 0,
    high_is_good: bool | None = None,
    any_scale: bool = False,
) -> Scored:
    """Predictions for every row and, if asked, that many reason codes."""
    model = without_dummies(model, table)
    form, output = model.form_, model.form_.output
    high_is_good = output.high_is_good if high_is_good is None else high_is_good
    found, X = _features(form, table)
    rows = found if form.inputs.table else X
    notes = [*_new_levels(form, found, X), *_unusual_columns(form, X, any_scale)]

    with progress.stage(0, 0.05 if reasons else 1, "Predicting"):
        # The SVM's own method also refuses the values that it cannot take.
        matrix = form.inputs.schema.encode(X)
        raw = model.decision_function(rows) if output.is_score else form.function.raw(matrix)
    response = output.respond(raw)
    results: dict[Any, Any] = {"prediction": output.predict(raw)}
    if output.classes is not None:
        results["score" if output.is_score else "probability"] = response
    if ordered := output.ordered:
        results |= zip(
            (f"probability_{name}" for name in ordered.classes), ordered.chances(raw).T, strict=True
        )
        notes.append(f"The probability, and any decision or reason, is that of {ordered.sides[1]!r}.")
    if (exposure := _exposure(form)) and exposure.name in found.columns:
        results["expected_total"] = response * as_numbers(found[exposure.name], exposure.missing)
    if output.cutoff is not None:
        is_good = (response >= output.cutoff) == high_is_good
        results["decision"] = pd.Categorical.from_codes(is_good.astype(int), pd.Index(["bad", "good"]))
    if reasons:
        from upslope.explain.reasons import reason_codes

        assert high_is_good is not None, "Reasons need to know which way hurts."
        if not len(form.inputs.background):
            model = _with_background_of(model, X, matrix)
            notes.append("The model's file holds no rows, so the reasons compare each row with this table's.")
        with progress.stage(0.05, 1, "Finding the reasons"):
            results |= reason_codes(model, rows, high_is_good, most=reasons).items()
    return Scored(with_results(table, results), notes)


def rows_for(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """A table from `read_for`, as the model's own methods take it."""
    found, typed = _features(model.form_, table)
    return found if model.form_.inputs.table else typed


def _features(form: Form, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's columns under its names, as read and as typed."""
    schema, known = form.inputs.schema, form.inputs.table
    found = _unguarded(schema, _found_columns(form, table))
    return found, known.typed(found, schema) if known else _typed(schema, found)


def with_results(table: pd.DataFrame, results: dict[Any, Any]) -> pd.DataFrame:
    """The table and new columns, whose names all get a prefix if it has any of them already."""
    prefix = ""
    while any(prefix + name in table.columns for name in results):
        prefix += "upslope_"
    added = pd.DataFrame({prefix + name: values for name, values in results.items()}, table.index)
    return pd.concat([table, added], axis=1)


def _with_background_of(model: Model, X: pd.DataFrame, matrix: Floats) -> Model:
    if len(matrix) < 2:
        raise InputError(
            "Reasons compare a row with usual ones, and the model's file holds none. "
            "Score it among other rows."
        )
    if isinstance(schema := model.schema_, SourceSchema):
        named = (
            schema.spelled_out(at, X[name].dropna().unique().tolist()) for at, name in enumerate(schema.names)
        )
        schema = replace(schema, columns=tuple(named))
    return FittedModel(model.form_.with_inputs(schema=schema, background=background_of(matrix, schema)))


def _exposure(form: Form) -> ColumnRole | None:
    """The column by which a predicted rate is multiplied, if there is one."""
    table = form.inputs.table
    if table and table.roles.exposure and form.output.classes is None:
        return table.roles[table.roles.exposure]
    return None


def _needed(form: Form) -> list[str]:
    names, exposure = form.inputs.schema.names, _exposure(form)
    return [*names, exposure.name] if exposure else names


def _found_columns(form: Form, table: pd.DataFrame) -> pd.DataFrame:
    """The model's columns under its own names."""
    names, needed = form.inputs.schema.names, _needed(form)
    if not form.inputs.schema.named and not set(names) <= set(table.columns):
        if table.shape[1] != len(names):
            raise InputError(
                f"The model was fitted on {len(names)} columns without names, and the table has "
                f"{table.shape[1]}. Give exactly those, in order, or name them {listed(names, 3)}."
            )
        return table.set_axis(names, axis=1)
    table = under_names(table, needed)
    if form.inputs.table and (preset := form.inputs.table.preset):
        table = preset.completed(table, names)
    require_columns(table, names)
    return table


def _unguarded(schema: Schema, table: pd.DataFrame) -> pd.DataFrame:
    """A file that Upslope wrote has an apostrophe before levels that look like formulas."""
    table = table.copy(deep=False)
    for column in (column for column in schema.columns if are_words(column.levels)):
        spellings, known = zip(guarded(column.levels), column.levels, strict=True), set(column.levels)
        if restored := {written: level for written, level in spellings if written not in known}:
            cells = table[column.name].astype("str")
            table[column.name] = cells.mask(cells.isin(restored), cells.map(restored))
    return table


def _typed(schema: Schema, table: pd.DataFrame) -> pd.DataFrame:
    """For an estimator that was fitted in Python, whose levels can be numbers and can differ only in case."""

    conventions = conventions_of(schema)

    def typed(index: int, column: Column) -> Any:
        if conventions and (not column.has_levels or index in conventions.coded):
            return table[column.name].astype("str") if is_text(table[column.name]) else table[column.name]
        if conventions and index in (*conventions.open_ended, *conventions.closed):
            return table[column.name]  # To such a model an unseen level is not a missing one.
        if not column.has_levels:
            return ColumnRole(column.name, column.kind).typed(table[column.name])
        levels = pd.Index(column.levels)
        known = as_text(levels)
        if known.str.endswith(MIDNIGHT).all():  # A file's days are read without it.
            known = known.str.removesuffix(MIDNIGHT)
        if folded(known).is_unique:
            codes = matched(as_levels(table[column.name]), list(known), ordered=False).codes
        else:
            codes = known.get_indexer(pd.Index(table[column.name].astype("str")))
        if "" in known and conventions:  # A file has no other way to write it.
            codes = np.where(table[column.name].isna(), list(known).index(""), codes)
        return pd.Categorical.from_codes(codes, levels)

    return pd.DataFrame(
        {column.name: typed(i, column) for i, column in enumerate(schema.columns)}, table.index
    )


_OTHER_UNIT = 30  # Percents against fractions differ 100 times, and thousands 1,000 times.
_LEAST_UNIT = 1.5  # Miles against kilometres. Less is a shift in the data, such as a later year.
_FEWEST_ROWS = 5  # Fewer could all be extreme cases.


def _new_levels(form: Form, table: pd.DataFrame, X: pd.DataFrame) -> Iterator[str]:
    for name in (column.name for column in form.inputs.schema.columns if column.has_levels):
        codes = form.inputs.table.roles[name].missing if form.inputs.table else ()
        new = as_levels(table[name][X[name].isna()], codes)
        if len(new.categories):
            yield (
                f"In {name!r}, {new.notna().sum():,} row(s) have a level that the model does not know "
                f"({listed(new.categories, 4)}). They are scored as if it were missing."
            )


def _unusual_columns(form: Form, X: pd.DataFrame, any_scale: bool) -> Iterator[str]:
    """Notes on columns that are empty or unlike the model's background. One in another unit is refused."""
    for column, background in zip(form.inputs.schema.columns, form.inputs.background.T, strict=True):
        name = column.name
        if X[name].isna().all():
            yield f"{name!r} has no value that the model can use, so it counts as missing in every row."
        elif column.kind == "number" and len(background):
            new, old = _sizes(X[name].to_numpy()), _sizes(background)
            if not len(new) or len(old) < _FEWEST_ROWS or old.min() <= np.median(new) <= old.max():
                continue
            here, there = np.median(new), np.median(old)
            cause = f"{name!r} is typically of size {here:,.6g} here, and was {there:,.6g} in training."
            ratio, are_many = max(here / there, there / here), len(new) >= _FEWEST_ROWS
            if ratio >= _OTHER_UNIT and are_many and not any_scale:
                raise InputError(
                    f"{cause} Give it in the same unit (12% reads as 0.12, and 12 as 12). "
                    "If the values are right, add --any-scale."
                )
            if ratio >= (_LEAST_UNIT if are_many else _OTHER_UNIT):
                yield f"{cause} Check that it is in the same unit."


def _sizes(values: Floats) -> Floats:
    """The absolute values, without zeros, which are the same in every unit."""
    sizes = np.abs(values)
    return sizes[sizes > 0]
