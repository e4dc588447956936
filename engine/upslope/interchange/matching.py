"""Matching a model's columns, levels and special codes to a table's."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.values import folded
from upslope.errors import InputError, listed, suggestion
from upslope.interchange.derived import Derived
from upslope.interchange.model import with_bodies
from upslope.interchange.source_schema import (
    Conventions,
    SourceSchema,
    conventions_of,
    level_values,
    positions,
)
from upslope.model.background import background_of
from upslope.model.codes import Codes
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Column, Rows, Schema
from upslope.model.steps import lookup
from upslope.questions import UnmatchedColumns

LevelCodes = Mapping[str, Mapping[str, int]]  # by column and level: the number that a model takes for it

_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.replace(" ", "_"),
    lambda name: re.sub(r"[\W_]", "", name).casefold(),
)


def guess_columns(model: Model, names: Iterable[str]) -> list[str | None]:
    """The table's name for each of the model's columns, or None where only the user can say."""
    wanted, names = model.schema_.names, list(names)
    found: list[str | None] = [None] * len(wanted)
    for spell in _SPELLINGS if model.schema_.named else ():
        free: dict[str, list[str]] = {}
        for name in set(names).difference(found):
            free.setdefault(spell(name), []).append(name)
        for index, name in enumerate(wanted):
            if found[index] is None and len(free.get(spell(name), ())) == 1:
                found[index] = free.pop(spell(name))[0]
    return found


def matched(model: Model, frame: pd.DataFrame, columns: Sequence[str | None] | None = None) -> FittedModel:
    """The same function of a table's own columns and levels, with a background made up from its rows.

    `columns` has the table's name for each of the model's columns. By default they match by name.
    """
    source, frame = source_schema(model), frame.set_axis(list(map(str, frame.columns)), axis=1)
    names = _chosen(model, list(frame.columns), columns)
    if frame.empty:
        raise InputError("The table has no rows. Give it at least one.")
    source.require_taken(frame[names])
    own, levels, notes = [], {}, []
    for index, name in enumerate(names):
        given, column = Column.infer(name, frame[name]), replace(source.columns[index], name=name)
        is_category = isinstance(frame[name].dtype, pd.CategoricalDtype)
        by_order = is_category and source.conventions.arrays_hold_codes
        if source.has_names(index) and (given.kind != "ordered" or given == column):
            known = given.levels if given.has_levels else frame[name].dropna().unique().tolist()
            column = replace(source.spelled_out(index, known), name=name)
            notes += _unknown_levels(name, known, source.encode_levels(index, known, False))
        elif given.levels and (by_order or column.has_levels or level_values(given.levels) is None):
            column = given
            levels[index], guessed = _encoded_levels(source, index, given, by_order or None)
            notes += guessed
        own.append(column)
    schema = SourceSchema(tuple(own), True, source.conventions.without(levels))
    form = _moved(model.form_, schema, list(range(len(own))), levels, notes)
    return FittedModel(form.with_inputs(background=background_of(schema.blocks(frame), schema)))


def renamed(model: Model, names: Sequence[str]) -> FittedModel:
    """The same model with these names for its columns."""
    source, names = source_schema(model), _chosen(model, list(dict.fromkeys(names)), names)
    columns = tuple(replace(column, name=name) for column, name in zip(source.columns, names, strict=True))
    schema = SourceSchema(columns, True, source.conventions)
    return FittedModel(_moved(model.form_, schema, list(range(len(names))), {}, []))


def on_schema(
    model: Model, schema: Schema, columns: Sequence[str | None] | None = None, codes: LevelCodes | None = None
) -> FittedModel:
    """The same function of another model's features, which may be more and in any order."""
    source = source_schema(model)
    places = [schema.index(name) for name in _chosen(model, schema.names, columns)]
    levels, blanks, notes, signs = {}, {}, [], dict(model.form_.signs)
    for index, place in enumerate(places):
        given = schema.columns[place]
        if given.levels and codes and (own := codes.get(given.name)):
            found = folded(list(own)).get_indexer(folded(list(map(str, given.levels))))
            levels[index] = source.from_codes(index, np.append(list(own.values()), np.nan)[found])
            notes += _unknown_levels(given.name, given.levels, levels[index])
            if (np.diff(levels[index]) < 0).any():  # A recorded sign is about the order of the codes.
                signs.pop(source.names[index], None)
        elif given.levels:
            levels[index], guessed = _encoded_levels(source, index, given, None)
            notes += guessed
            blank = positions([""], source.columns[index].levels)
            if not np.isnan(blank[0]) and blank[0] not in levels[index]:
                blanks[index] = blank
                notes.append(
                    f"The model knows empty text as a level of {given.name!r}, so empty cells are that."
                )
        elif given.kind != "number" or source.columns[index].has_levels:
            wanted = "category" if source.columns[index].has_levels else "number"
            raise InputError(f"The model takes {given.name!r} as a {wanted}. Give the column that role.")
    form = _moved(replace(model.form_, signs=signs), schema, places, levels, notes, blanks)
    return FittedModel(form.with_inputs(background=np.empty((0, len(schema.columns)))))


def in_order(model: Model, index: int, order: Sequence[str]) -> Model:
    """An imported model with a category's levels in this order, if it lists all that the model has seen."""
    source, form = source_schema(model), model.form_
    column, is_open = source.columns[index], index in source.conventions.open_ended
    if not (form.is_import and column.kind == "category" and source.has_names(index)):
        return model
    found, n_seen = positions(order, column.levels), len(column.levels) - is_open
    places = found[~np.isnan(found)].astype(np.intp).tolist()
    if sorted(places) != list(range(n_seen)):
        return model
    places += range(n_seen, len(column.levels))
    columns = list(source.columns)
    columns[index] = replace(column, kind="ordered", levels=tuple(column.levels[at] for at in places))
    schema, levels = replace(source, columns=tuple(columns)), {index: np.array(places, np.float64)}
    form = _moved(form, schema, list(range(len(columns))), levels, [])
    spans = {**form.inputs.ordinary_spans, **({index: (-np.inf, n_seen - 1.0)} if is_open else {})}
    return FittedModel(form.with_inputs(ordinary_spans=spans, background=np.empty((0, len(columns)))))


def uncoded_columns(model: Model, schema: Schema) -> list[str]:
    """Those whose levels the model knows only by numbers. The schema has its columns, in its order."""
    source = source_schema(model)
    return [
        given.name
        for index, given in enumerate(schema.columns)
        if given.levels and _needs_codes(source, index, given)
    ]


def source_schema(model: Model) -> SourceSchema:
    schema = model.schema_
    return SourceSchema(schema.columns, schema.named, conventions_of(schema) or Conventions())


def _chosen(model: Model, names: list[str], columns: Sequence[str | None] | None) -> list[str]:
    wanted = model.schema_.names
    if columns is None and not model.schema_.named:
        raise UnmatchedColumns.unnamed(len(wanted), names)
    columns = guess_columns(model, names) if columns is None else columns
    if len(columns) != len(wanted):
        raise InputError(f"The model takes {len(wanted)} columns, not {len(columns)}. Name one for each.")
    if absent := [name for name, found in zip(wanted, columns, strict=True) if found is None]:
        raise InputError(f"The table lacks the column(s) {listed(absent)}. Add or rename them.")
    chosen, counts = list(map(str, columns)), pd.Series(names).value_counts()
    for name in chosen:
        if name not in counts:
            raise InputError(f"The table has no column {name!r}. {suggestion(name, names)}")
        if counts[name] > 1:
            raise InputError(f"More than one column is named {name!r}. Give each its own name.")
    if len(set(chosen)) < len(chosen):
        raise InputError("One column is chosen for two of the model's. Choose a different one for each.")
    return chosen


def _encoded_levels(
    source: SourceSchema, index: int, given: Column, by_order: bool | None
) -> tuple[Floats, list[str]]:
    """What the model takes a column's levels for, and notes. With `by_order` None, the levels suggest it."""
    is_guess = by_order is None and _needs_codes(source, index, given)
    encoded = source.encode_levels(index, given.levels, by_order or is_guess)
    if not is_guess:
        return encoded, _unknown_levels(given.name, given.levels, encoded)
    first = source.first_code(index, len(given.levels))
    return encoded, [
        f"The model has no names for the levels of {given.name!r}, so they are numbered from {first} in "
        f"this order: {listed(given.levels)}. If it was trained on other codes, put those in the table."
    ]


def _needs_codes(source: SourceSchema, index: int, given: Column) -> bool:
    """Whether the model knows a column's levels neither by name nor as the numbers that they spell."""
    if source.has_names(index) or source.spare_for(given.levels):
        return False
    values, codes = level_values(given.levels), source.columns[index].levels
    # A model may list one code beyond those that it met.
    met = np.array(codes[: len(codes) - source.conventions.last_code_is_any_other])
    return values is None or bool(not np.isin(met, values).all() and met.max() < len(values))


def _unknown_levels(name: str, levels: Sequence[object], encoded: Floats) -> list[str]:
    unknown = [level for level, value in zip(levels, encoded, strict=True) if np.isnan(value)]
    note = f"The model has not seen {listed(unknown)} in {name!r}, and takes that as missing."
    return [note] if unknown else []


def _moved(
    form: Form,
    schema: Schema,
    places: list[int],
    levels: Mapping[int, Floats],
    notes: list[str],
    blanks: Mapping[int, Floats] | None = None,
) -> Form:
    """The form with its columns at these `places` of another schema."""
    moved = {name: schema.columns[at] for name, at in zip(form.inputs.schema.names, places, strict=True)}
    signs = {moved[name].name: sign for name, sign in form.signs.items() if moved[name].kind != "category"}
    spans = {places[at]: span for at, span in form.inputs.ordinary_spans.items() if at not in levels}
    form = form.with_inputs(schema=schema, ordinary_spans=spans)
    form = replace(form, signs=signs, notes=tuple(dict.fromkeys([*form.notes, *notes])))
    if not levels and places == list(range(len(schema.columns))):
        return form
    inputs = [Derived(place) for place in places]
    for index, encoded in levels.items():
        blank = blanks[index][0] if blanks and index in blanks else np.nan
        inputs[index] = inputs[index].then(lookup(np.arange(len(encoded)), encoded, blank, blank))
    return with_bodies(form, lambda body: body.on(inputs, schema))


def with_declared_codes(model: Model, codes: Codes, X: Rows | None) -> Model:
    """The same function, whose curves and rules leave these codes out.

    Such a model gives -8.5 the effect of a code beside it. So on a side of the ordinary values of `X` where
    there is a code, nothing beyond them counts as ordinary.
    """
    schema = model.schema_.with_codes(codes)
    new = [index for index, column in enumerate(schema.columns) if column != model.schema_.columns[index]]
    if not new:
        return model
    if X is None:
        raise InputError(
            f"The model was not told of the special codes of {schema.names[new[0]]!r}. Give it a table too, "
            "which shows where the ordinary values lie."
        )
    return FittedModel(with_ordinary_spans(model.form_.with_inputs(schema=schema), X, new))


def with_codes_of(model: Model, other: Model) -> Model:
    """The model with the special codes of another, whose columns are in the same places."""
    names = model.schema_.names
    codes = {
        name: column.codes for name, column in zip(names, other.schema_.columns, strict=True) if column.codes
    }
    schema, spans = model.schema_.with_codes(codes), other.form_.inputs.ordinary_spans
    return FittedModel(model.form_.with_inputs(schema=schema, ordinary_spans=spans))


def with_ordinary_spans(form: Form, X: Rows, features: list[int]) -> Form:
    if not features:
        return form
    spans, matrix = dict(form.inputs.ordinary_spans), form.inputs.encode(X)
    for feature in features:
        column = form.inputs.schema.columns[feature]
        values = column.ordinary(matrix[:, feature])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (-np.inf, np.inf)
        below, above = any(code < low for code in column.codes), any(code > high for code in column.codes)
        least, most = spans.get(feature, (-np.inf, np.inf))
        spans[feature] = max(low, least) if below else least, min(high, most) if above else most
    return form.with_inputs(ordinary_spans=spans)
