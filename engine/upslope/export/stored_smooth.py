"""A smooth model's curves, and any trees, as a model file's arrays, and back."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from upslope.export.container import Arrays, Contents, Storage, require
from upslope.export.levels import Kept, narrowed_trees, used_levels
from upslope.export.stored_trees import read_trees, tree_arrays
from upslope.model.schema import Schema
from upslope.smooth.curve import LARGEST, Curve, CurvesAndTrees, CurveSum, n_apart

if TYPE_CHECKING:
    from upslope.export.model_file import Header


def _store(model: Any) -> tuple[dict[str, Any], Arrays]:
    function = model.structure()
    curves = function.curve_sum.curves
    arrays = {
        "intercept": np.array([function.curve_sum.intercept]),
        "in_trees": np.array(function.in_trees, np.int64),
        "knot_counts": np.array([len(curve.knots) for curve in curves], np.int64),
        "first_heights": np.array([curve.start for curve in curves]),
    }
    for name in ("knots", "slopes", "apart", "errors"):
        arrays[name] = np.concatenate([getattr(curve, name) for curve in curves])
    if function.in_trees:
        arrays |= tree_arrays(function.trees)
    return {"turns": model.turns_, "floor": 0 if model.floor_ == 0 else None}, arrays


def _restore(model: Any, header: "Header", contents: Contents) -> None:
    schema, in_trees = model.schema_, contents.array("in_trees", "<i8").tolist()
    require(set(in_trees) <= set(range(len(schema.columns))), "its trees name a feature that it lacks")
    model.function_ = curves = _read_curves(contents, schema)
    if in_trees:
        trees = read_trees(contents, schema)
        tested = {
            *trees.trees.joined.splits["feature"].tolist(),
            *trees.trees.joined.steps["feature"].tolist(),
        }
        are_apart = tested <= set(in_trees) and all(curves.curves[each].is_flat for each in in_trees)
        require(are_apart, "a feature has both a curve and trees")
        model.function_ = CurvesAndTrees(curves, trees, tuple(in_trees))
    require(header.floor is None or model.link == "identity", "its floor does not fit its loss")
    model.turns_, model.floor_ = header.turns, -np.inf if header.floor is None else 0.0
    schema.rules(model.signs_)


def _read_curves(contents: Contents, schema: Schema) -> CurveSum:
    columns = schema.columns
    n_knots = contents.array("knot_counts", "<i8", len(columns))
    require(((n_knots > 0) & (n_knots < 2**31)).all(), "a curve has no knots")
    n_others = np.array(list(map(n_apart, columns)))
    sizes = {"knots": n_knots, "slopes": n_knots + 1, "apart": n_others, "errors": n_knots + n_others}
    parts = (
        np.split(contents.finite(name, int(own.sum())), own.cumsum()[:-1]) for name, own in sizes.items()
    )
    curves, starts = [], contents.finite("first_heights", len(columns)).tolist()
    for column, start, knots, slopes, apart, errors in zip(columns, starts, *parts, strict=True):
        require(
            (knots[:-1] < knots[1:]).all() and np.abs(knots).max() <= 2 * LARGEST, "a curve's knots are wrong"
        )
        curves.append(Curve(column, knots, slopes, start, apart, errors))
        with np.errstate(all="ignore"):
            require(np.isfinite(curves[-1].heights).all(), "a curve is too steep to add up")
    return CurveSum(float(contents.finite("intercept", 1)[0]), tuple(curves))


def _narrow(model: Any) -> Kept:
    function, kept = model.structure(), used_levels(model.form_)
    if function.in_trees:
        trees, of_trees = narrowed_trees(function.trees)
        function, kept = replace(function, trees=trees), kept | of_trees
    curves = (
        curve.with_levels(kept[feature]) if feature in kept else curve
        for feature, curve in enumerate(function.curve_sum.curves)
    )
    narrowed = replace(function.curve_sum, curves=tuple(curves))
    model.function_ = replace(function, curve_sum=narrowed) if function.in_trees else narrowed
    return kept


SMOOTH = Storage(_store, _restore, _narrow)
