"""A model that was trained on dummy columns, such as region_N, as a model of the column behind them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.errors import listed
from upslope.interchange.derived import Derived
from upslope.interchange.matching import guess_columns, source_schema
from upslope.interchange.model import source_of, with_bodies, with_origin
from upslope.interchange.source_schema import SourceSchema, positions
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.schema import Column, Level
from upslope.model.steps import lookup

_SEPARATORS = "_.=-"
_GAPS = ("nan", "NaN", "None", "<NA>")  # as pandas and scikit-learn name the dummy for a missing cell


def without_dummies(model: Model, frame: pd.DataFrame) -> Model:
    """The model as it is, unless every column of its that the table lacks is a dummy of one that it has."""
    form = model.form_
    if not (form.is_import and form.inputs.schema.named):
        return model
    old, frame = source_schema(model), frame.rename(columns=str)
    found = guess_columns(model, frame.columns)
    spare = [name for name in frame.columns if name not in found]
    dummies = {at: _dummy_of(name, spare) for at, name in enumerate(old.names) if found[at] is None}
    if not dummies or not all(owner and not old.columns[at].has_levels for at, (owner, _) in dummies.items()):
        return model
    names = [dummies[at][0] if at in dummies else name for at, name in enumerate(old.names)]
    place = {name: at for at, name in enumerate(dict.fromkeys(names))}
    columns = {name: old.columns[at] for at, name in enumerate(names) if at not in dummies}
    inputs, notes = [Derived(place[name]) for name in names], []
    for owner in dict.fromkeys(owner for owner, _ in dummies.values()):
        endings = {at: ending for at, (name, ending) in dummies.items() if name == owner}
        if (matched := _levels(owner, frame[owner], list(endings.values()))) is None:
            return model
        columns[owner], marked = matched
        keys = np.arange(len(columns[owner].levels))
        for at, level in zip(endings, marked, strict=True):
            inputs[at] = inputs[at].then(lookup(keys, keys == level, 0, np.isnan(level)))
        rest = [level for key, level in enumerate(columns[owner].levels) if key not in marked]
        note = (
            f"The model takes {owner!r} as the dummy column(s) {listed([old.names[at] for at in endings], 3)}"
        )
        notes.append(note + (f", with no 1 for {listed(rest, 3)}." if rest else "."))
    kept = {at: place[name] for at, name in enumerate(names) if at not in dummies}
    schema = SourceSchema(tuple(columns[name] for name in place), True, old.conventions.moved(kept))
    spans = {kept[at]: span for at, span in form.inputs.ordinary_spans.items() if at in kept}
    form = replace(
        form.with_inputs(schema=schema, background=np.empty((0, len(place))), ordinary_spans=spans),
        signs={name: sign for name, sign in form.signs.items() if name in columns},
        notes=(*form.notes, *notes),
    )
    moved = FittedModel(with_bodies(form, lambda body: body.on(inputs, schema)))
    return with_origin(moved, sparse=bool(source_of(form).origin.sparse))


def _dummy_of(name: str, owners: list[str]) -> tuple[str, str]:
    """The column with the longest name that starts this one, and the rest. Both may be empty."""
    for owner in sorted(owners, key=len, reverse=True):
        start, rest = name[: len(owner)], name[len(owner) :]
        if _spelled(start) == _spelled(owner) and len(rest) > 1 and rest[0] in _SEPARATORS:
            return owner, rest[1:]
    return "", ""


def _levels(name: str, cells: "pd.Series[Any]", endings: list[str]) -> tuple[Column, list[float]] | None:
    """The column, and each dummy's level in it or NaN for a gap. None if no dummy names one of its cells."""
    column = Column.infer(name, cells)
    if not column.has_levels:
        column = Column.infer(name, cells.astype(pd.CategoricalDtype(ordered=True)))
    marked = positions(list(map(_spelled, endings)), list(map(_spelled, column.levels)))
    if np.isnan(marked).all():
        return None
    absent = [at for at, ending in enumerate(endings) if np.isnan(marked[at]) and ending not in _GAPS]
    marked[absent] = len(column.levels) + np.arange(len(absent))
    levels = (*column.levels, *(endings[at] for at in absent))
    # Nothing says where a level that the table lacks stands in its order.
    return replace(column, kind="category" if absent else column.kind, levels=levels), marked.tolist()


def _spelled(level: Level) -> str:
    """LightGBM writes underscores for spaces."""
    return str(level).replace(" ", "_")
