"""Boosted trees as a LightGBM model file. It takes encoded rows, since it can read no text and no dates."""

import json
import math
import re
from collections.abc import Iterable
from typing import cast

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.export.levels import used_levels
from upslope.interchange.from_ensemble import FAR, Flat, View, flatten, plain_trees, trees_of, without_views
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.background import made_up
from upslope.model.estimator import Model
from upslope.model.form import Form
from upslope.model.schema import Column, Level, Rows
from upslope.trees.ensemble import Ensemble

MOST_PLAIN_SPLITS = 100_000  # With more, special codes get columns of their own in place of branches.

_OBJECTIVES = {"identity": "regression", "log": "poisson", "logit": "binary sigmoid:1"}
_CATEGORICAL, _MISSING_LEFT, _NAN_IS_MISSING = 1, 2, 8  # The bits of a split's decision type.


def require_representable(model: Model) -> None:
    output = model.form_.output
    if not trees_of(model.form_):
        raise InputError(
            "A LightGBM file holds only trees, and this model has lines or curves. Export it as SQL or ONNX."
        )
    if model.form_.is_bagged:
        raise InputError(
            "A LightGBM file is for boosting. Choose boosting, or export the forest as SQL or ONNX."
        )
    if output.link == "log1p":
        raise InputError("LightGBM cannot undo log1p. Export the model as SQL or ONNX.")
    if output.unit and output.unit.logged and output.link != "identity":
        raise InputError(
            "This model has a log link on a logged target, and LightGBM can undo only one logarithm. "
            "Train it on the target as it is, or export it as SQL or ONNX."
        )


def require_no_floor(form: Form) -> None:
    """The trees must stay above the model's floor, if it has one, even with every tree at its lowest leaf."""
    low, ensemble = form.output.raw_range[0], cast(Ensemble, form.function)
    branches = plain_trees(ensemble.trees)
    leaves = np.where(branches.test == LEAF, branches.value, np.inf)
    if ensemble.base + np.minimum.reduceat(leaves, branches.sizes.cumsum() - branches.sizes).sum() >= low:
        return
    refit = "on the target's logarithm, or with" if form.inputs.table else "with log_link=True, or with"
    raise InputError(
        "This model raises negative predictions to zero, which a LightGBM file cannot do. "
        f"Export it as SQL or ONNX, or train it {refit} the Poisson or Tweedie loss."
    )


def public_levels(form: Form) -> list[tuple[Level, ...]]:
    """Each feature's levels. One that the model does not use keeps its position, but loses its name."""
    levels = [column.levels for column in form.inputs.schema.columns]
    for feature, used in used_levels(form).items():
        names = dict(zip(used.tolist(), (levels[feature][place] for place in used), strict=True))
        levels[feature] = tuple(
            names.get(place, f"(unused {place})") for place in range(len(levels[feature]))
        )
    return levels


def flat_trees(form: Form) -> Flat:
    flat = flatten(cast(Ensemble, form.function), form.inputs.schema)
    return without_views(flat, MOST_PLAIN_SPLITS) or flat


def lightgbm_input(model: Model, X: Rows) -> pd.DataFrame:
    """The rows as the model's LightGBM file takes them.

    Parameters
    ----------
    model : fitted model
        The boosted model that was exported.
    X : DataFrame or array
        Rows as the model itself takes them.

    Returns
    -------
    DataFrame
        The file's columns in order. Dates are days since 1970, and levels are pandas categories.

    Examples
    --------
    >>> from upslope import BoostedRegressor
    >>> X = pd.DataFrame({"living area": range(100)})
    >>> list(lightgbm_input(BoostedRegressor(10).fit(X, range(100)), X))
    ['living_area']
    """
    require_representable(model)
    form = model.form_
    views, matrix = flat_trees(form).views, form.inputs.encode(X)
    columns, names = form.inputs.schema.columns, feature_names(form, views)
    values = (view.of(matrix[:, view.feature]) for view in views)
    return pd.DataFrame(
        {
            name: columns[view.feature].decode(own) if columns[view.feature].has_levels else own
            for name, view, own in zip(names, views, values, strict=True)
        }
    )


def feature_names(form: Form, views: list[View]) -> list[str]:
    """Distinct names, without the spaces and marks that LightGBM refuses, loses or fails to escape."""
    names: dict[str, None] = {}
    for view in views:
        stem = name = re.sub(r'[\s\x00-\x1f=",:\\\[\]{}]', "_", form.inputs.schema.names[view.feature])
        count = 1
        while name in names:
            name = f"{stem}_{(count := count + 1)}"
        names[name] = None
    return list(names)


def lightgbm_text(form: Form, flat: Flat) -> str:
    nodes, views, columns = flat.nodes, flat.views, form.inputs.schema.columns
    scale = form.output.unit.scale if form.output.unit else 1.0
    factor, shift = (1.0, math.log(scale)) if form.output.real_link == "log" else (scale, 0.0)
    values = nodes.value * factor
    values[: nodes.starts[1]] += nodes.base * factor + shift
    usual = made_up(form.inputs.background, form.inputs.schema)
    rows = np.column_stack([view.of(usual[:, view.feature]) for view in views])
    trees = [_tree(nodes, tree, values, rows) for tree in range(nodes.n_trees)]
    signs = {name: sign.direction for name, sign in form.signs.items() if not sign.turns}
    on_levels = set(nodes.feature[list(nodes.levels)].tolist())
    header = {
        "version": "v4",
        "num_class": 1,
        "num_tree_per_iteration": 1,
        "label_index": 0,
        "max_feature_idx": len(views) - 1,
        "objective": _OBJECTIVES[form.output.real_link],
        "feature_names": feature_names(form, views),
        "monotone_constraints": [
            0 if columns[view.feature].codes else signs.get(columns[view.feature].name, 0) for view in views
        ],
        "feature_infos": [
            _range(columns[view.feature], index in on_levels) for index, view in enumerate(views)
        ],
        "tree_sizes": list(map(len, trees)),
    }
    levels = json.dumps(
        [own for own, column in zip(public_levels(form), columns, strict=True) if column.has_levels]
    )
    return f"tree\n{_fields(header)}\n{''.join(trees)}end of trees\n\npandas_categorical:{levels}\n"


def _range(column: Column, has_level_sets: bool) -> str:
    """A category's codes, or a number's ends. An imported model can split ordered levels as a category."""
    if column.kind == "category" or has_level_sets:
        return ":".join(map(str, range(-1, len(column.levels))))
    return f"[0:{len(column.levels) - 1}]" if column.has_levels else f"[{-FAR}:{FAR}]"


def _tree(nodes: Nodes, index: int, values: Floats, rows: Floats) -> str:
    root, span = nodes.starts[index], slice(*nodes.starts[index : index + 2])
    is_leaf, values = nodes.feature[span] == LEAF, values[span].copy()
    ids, splits = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1), np.flatnonzero(~is_leaf)
    left, right, counts = nodes.left[span][splits], nodes.right[span][splits], _counts(nodes, index, rows)
    for split, first, second in zip(splits[::-1], left[::-1], right[::-1], strict=True):
        values[split] = (counts[first] * values[first] + counts[second] * values[second]) / counts[split]
    gains = counts[left] * counts[right] / counts[splits] * (values[left] - values[right]) ** 2

    on_levels = np.array([root + split in nodes.levels for split in splits])
    sets = [_bits(nodes.levels[root + split]) for split in splits[on_levels]]
    # LightGBM sends the levels that it lists to the left.
    left, right = np.where(on_levels, (right, left), (left, right))
    kinds = (
        np.where(on_levels, _CATEGORICAL, _MISSING_LEFT * nodes.missing_left[span][splits]) + _NAN_IS_MISSING
    )
    fields = {
        "Tree": index,
        "num_leaves": len(splits) + 1,
        "num_cat": len(sets),
        "split_feature": nodes.feature[span][splits],
        "split_gain": gains.clip(1e-30, 1e30),  # A float32, and above zero so that the split counts.
        "threshold": np.where(on_levels, on_levels.cumsum() - 1, nodes.threshold[span][splits]),
        "decision_type": kinds,
        "left_child": ids[left],
        "right_child": ids[right],
    }
    for kind, chosen in (("leaf", is_leaf), ("internal", splits)):
        fields |= {
            f"{kind}_value": values[chosen],
            f"{kind}_weight": counts[chosen],
            f"{kind}_count": counts[chosen],
        }
    if sets:
        fields |= {"cat_boundaries": np.cumsum([0, *map(len, sets)]), "cat_threshold": np.concatenate(sets)}
    return _fields(fields | {"is_linear": 0, "shrinkage": 1}) + "\n\n"


def _counts(nodes: Nodes, index: int, rows: Floats) -> Ints:
    """Each node's count of rows: ten for each made-up row, and one more a leaf, since shap divides by it."""
    root, size = nodes.starts[index], nodes.starts[index + 1] - nodes.starts[index]
    reaching, counts = {0: rows}, np.zeros(size, np.int64)
    splits = np.flatnonzero(nodes.feature[root : root + size] != LEAF).tolist()
    for split in splits:
        node, own = root + split, reaching.pop(split)
        passes = nodes.passes(node, own[:, nodes.feature[node]], False)
        reaching[nodes.left[node]], reaching[nodes.right[node]] = own[~passes], own[passes]
    counts[list(reaching)] = [10 * len(own) + 1 for own in reaching.values()]
    for split in splits[::-1]:
        counts[split] = counts[nodes.left[root + split]] + counts[nodes.right[root + split]]
    return counts


def _bits(levels: Ints) -> Ints:
    flags = np.zeros(32 * (levels.max(initial=0) // 32 + 1), bool)
    flags[levels] = True
    return np.packbits(flags, bitorder="little").view("<u4")


def _fields(fields: dict[str, object]) -> str:
    def words(value: object) -> Iterable[object]:
        return (
            value.tolist() if isinstance(value, np.ndarray) else value if isinstance(value, list) else [value]
        )

    return "".join(f"{key}={' '.join(map(str, words(value)))}\n" for key, value in fields.items())
