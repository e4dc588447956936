"""Plain text on what an exported model takes and gives, and how to check it. Names go through `repr`."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from upslope.errors import listed
from upslope.export.portable.inputs import Input, result_name
from upslope.export.table_model import TableModel
from upslope.interchange.from_ensemble import View
from upslope.interchange.nodes import LEAF
from upslope.interchange.step_trees import plain_trees
from upslope.model.estimator import Model
from upslope.trees.ensemble import Ensemble


def meaning(model: Model) -> str:
    handling = model.handling if isinstance(model, TableModel) else None
    if hasattr(model, "classes_"):
        positive = model.classes_.tolist()[1]
        if hasattr(model, "predict_proba"):
            return f"The prediction is the probability of {positive!r}."
        return f"The prediction is the SVM's score: above 0 means {positive!r}."
    if handling is None:
        return "The prediction is what the model's predict gives."
    rate = f", for one unit of {handling.roles.exposure!r}" if handling.roles.exposure else ""
    return f"The prediction is {handling.roles.target!r} in real units{rate}."


def sql_notes(model: Model, inputs: list[Input], dialect: str | None) -> Iterator[str]:
    yield f"{meaning(model)} The query reads a table or a view named input."
    yield from _columns(inputs, "date or timestamp, or text such as 2024-12-31", "levels")
    yield f"It returns the column {result_name(inputs)}, then all the columns of input, then working columns."
    if dialect is None:
        yield "In PostgreSQL, first run SET jit = off, since compiling takes longer than the query itself."
    else:
        yield "Upslope's tests do not run this database, so check the query on its test rows first."


def onnx_notes(model: Model, inputs: list[Input]) -> Iterator[str]:
    yield f"{meaning(model)} Each input has the shape (rows, 1), and so has the output."
    yield from _columns(inputs, "text such as 2024-12-31", "text")
    yield "Numbers are float64, with NaN for a missing one. Missing text is the empty string."


def lightgbm_notes(model: Model, inputs: list[Input], views: list[View], names: list[str]) -> Iterator[str]:
    yield f"{meaning(model)} The file takes these columns, in this order, with NaN for a missing value:"
    for name, view in zip(names, views, strict=True):
        yield f"  {name!r}: {_lightgbm_column(model, inputs[view.feature], view)}"
    yield "upslope.export.portable.lightgbm_file.lightgbm_input(model, table) makes them from a table."
    if floor := floor_note(model):
        yield floor


def check_note(name: str, tests: str) -> str:
    if tests.endswith(".sql"):
        return f"{tests} runs the same query on made-up rows that it holds. Its column wrong must be 0."
    array = " Pass the other columns to LightGBM as an array." * name.lower().endswith(".txt")
    return f"{tests} has made-up rows. On them, {name} must give the last column, to 1e-9.{array}"


def floor_note(model: Model) -> str:
    """Empty if the trees cannot go below the model's floor, even with every tree at its lowest leaf."""
    low, ensemble = model.raw_range[0], cast(Ensemble, model.structure())
    branches = plain_trees(ensemble.trees)
    leaves = np.where(branches.test == LEAF, branches.value, np.inf)
    if ensemble.base + np.minimum.reduceat(leaves, branches.sizes.cumsum() - branches.sizes).sum() >= low:
        return ""
    floor = float(model.respond(np.array([low]))[0])
    return (
        f"Upslope never predicts below {floor:g}, and a LightGBM file cannot say that. "
        f"Take the larger of its prediction and {floor:g}."
    )


def _columns(inputs: list[Input], date: str, levels: str) -> Iterator[str]:
    for column in inputs:
        kind = date if column.kind == "date" else levels if column.is_text else "number"
        yield f"  {column.name!r}: {kind}"


def _lightgbm_column(model: Model, column: Input, view: View) -> str:
    if column.kind == "levels":
        levels = list(model.schema_.columns[view.feature].levels)
        return f"{column.name!r} as a pandas category, or as its position, from 0, in {levels!r}"
    parts = [repr(column.name) + " in days since 1970" * (column.kind == "date")]
    if column.absent_values:
        parts.append(f"NaN in place of {listed(column.absent_values, len(column.absent_values))}")
    for move in view.moves:
        which = repr(move.high) if move.is_point else f"values in ({move.low!r}, {move.high!r}]"
        parts.append(f"{'NaN' if move.to is None else move.to} in place of {which}")
    if view.rest is not None:
        parts.append(f"{view.rest} in place of any other number")
    return ", with ".join(parts)
