"""CatBoost's JSON models, on numbers and one-hot categories.

A row goes right if float32(x) > border, or if its level's hash is the split's. In a symmetric tree, the i-th
split sets the i-th bit of the leaf's index. A file names its levels only if it was saved with a `pool`.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from upslope.errors import InputError
from upslope.interchange.derived import OTHER_LEVEL
from upslope.interchange.limits import ON_A_GRID, ONE_OUTPUT, Unsupported, require, within_limit
from upslope.interchange.model import Origin, imported
from upslope.interchange.nodes import LEAF, Gathering, SourceTree, column_names, float32_bound
from upslope.interchange.readers.xgboost import numbers
from upslope.interchange.source_schema import Conventions, SourceSchema
from upslope.model.fitted import FittedModel
from upslope.model.output import Link
from upslope.model.schema import Column

_OBJECTIVES: dict[Link, str] = {
    "identity": "RMSE MAE MAPE Quantile Expectile Huber Lq LogCosh",
    "log": "Poisson Tweedie",
    "logit": "Logloss CrossEntropy",
}
_LINKS = {objective: link for link, names in _OBJECTIVES.items() for objective in names.split()}
_HASH_BITS = 2**32 - 1


def from_catboost(source: Any) -> FittedModel:
    if not hasattr(source, "is_fitted"):
        raise Unsupported(f"a {type(source).__name__} is not a model", "Give a fitted model.")
    if not source.is_fitted():
        raise InputError("The model has not been trained. Give it fitted.")
    if source.get_text_feature_indices() or source.get_embedding_feature_indices():
        raise Unsupported("it has text or embedding features", ON_A_GRID)
    with TemporaryDirectory() as folder:  # It writes JSON only to a file.
        source.save_model(str(path := Path(folder, "model.json")), format="json")
        return read_catboost(json.loads(path.read_bytes()), source.classes_)


def read_catboost(document: Any, classes: Any = None) -> FittedModel:
    features, info = document["features_info"], document["model_info"]
    if features.get("ctrs"):
        raise Unsupported(
            "CatBoost has turned its categories into target statistics, which can join several columns",
            f"Train it with a one_hot_max_size that covers all their levels. {ON_A_GRID}",
        )
    loss = info["params"]["loss_function"]
    scale, bias = document["scale_and_bias"]
    if len(bias := numbers(bias)) > 1:
        raise Unsupported(f"it predicts {len(bias)} classes or outputs", ONE_OUTPUT)
    if (objective := loss["type"]) not in _LINKS:
        raise Unsupported(f"its loss, {str(objective)[:40]!r}, has no link that it knows", ON_A_GRID)
    splits, gathering = _Splits(features), Gathering()
    for tree in document.get("oblivious_trees", ()):
        splits.add(gathering, *_symmetric(tree), scale)
    for tree in document.get("trees", ()):
        splits.add(gathering, *_nested(tree), scale)
    link, options = _LINKS[objective], loss.get("params", {})
    if link == "logit" and (classes is None or not len(classes)):
        names = info.get("class_params", {}).get("class_names", [])
        classes = (names if isinstance(names, list) else numbers(names).astype(int).tolist()) or [0, 1]
    quantile = float(options.get("alpha", 0.5)) if objective in ("Quantile", "MAE") else None
    power = float(options["variance_power"]) if objective == "Tweedie" else None
    origin = Origin("CatBoost", objective.lower(), link, quantile=quantile, power=power)
    claimed = info["params"].get("tree_learner_options", {}).get("monotone_constraints") or {}
    signs = [int(claimed.get(str(index), 0)) for index in range(len(splits.schema.columns))]
    nodes, classes = gathering.nodes(float(bias.sum())), np.asarray(classes) if link == "logit" else None
    form = imported(nodes, splits.schema, origin, classes, signs).form
    threshold = info.get("binclass_probability_threshold")
    return FittedModel(form if threshold is None else form.with_output(threshold=float(threshold)))


_Layout = tuple[list[Any], list[int], Any, Any, Any]  # splits, each node's split or LEAF, its sides and value


def _symmetric(tree: Any) -> _Layout:
    splits, leaves = (tree.get("splits") or [])[::-1], numbers(tree["leaf_values"])
    require(len(splits) < 32 and len(leaves) == 2 ** len(splits), "a tree's lists differ in length")
    depths = [*np.repeat(np.arange(len(splits)), 2 ** np.arange(len(splits))), *[LEAF] * len(leaves)]
    left = 2 * np.arange(len(depths)) + 1
    return splits, depths, left, left + 1, np.append(np.zeros(len(leaves) - 1), leaves)


def _nested(tree: Any) -> _Layout:
    nodes, owners = [tree], []
    splits: list[Any] = []
    for node in nodes:
        owners.append(len(splits) if "split" in node else LEAF)
        if "split" in node:
            splits.append(node["split"])
            nodes += [node["left"], node["right"]]
    left = 2 * np.array(owners) + 1
    return splits, owners, left, left + 1, np.array([node.get("value", 0.0) for node in nodes], np.float64)


class _Splits:
    """The model's columns, and its splits in their terms."""

    def __init__(self, features: Any) -> None:
        self._floats, self._categories = (
            {each["feature_index"]: each for each in features.get(f"{kind}_features", ())}
            for kind in ("float", "categorical")
        )
        listed = sorted([*self._floats.values(), *self._categories.values()], key=_place)
        within_limit(len(listed), "columns")
        require(list(map(_place, listed)) == list(range(len(listed))), "some of its columns are absent")
        given = [each.get("feature_id", "") for each in listed]
        named = all(given) and given != list(map(str, range(len(given))))
        columns = [Column(name) for name in column_names(given if named else [], len(listed))]
        known = {each["hash"]: str(each["value"]) for each in features.get("cat_features_hash", ())}
        self._hashes: dict[int, list[int]] = {}
        for each in self._categories.values():
            own = self._hashes[_place(each)] = [
                int(code) & _HASH_BITS for code in numbers(each.get("values", []))
            ]
            levels = (*(known.get(code, f"#{code}") for code in own), OTHER_LEVEL)
            columns[_place(each)] = Column(columns[_place(each)].name, "category", levels)
        places = tuple(self._hashes)
        self.schema = SourceSchema(
            tuple(columns), named, Conventions(open_ended=places, required=places, hashed=places)
        )

    def add(
        self,
        gathering: Gathering,
        splits: list[Any],
        owners: list[int],
        left: Any,
        right: Any,
        values: Any,
        scale: float,
    ) -> None:
        tests = [*map(self._test, splits), (LEAF, 0.0, True, None)]
        features, borders, missing_left, levels = zip(*tests, strict=True)
        at = np.array(owners)
        sets = {
            node: np.array([levels[own]], np.int32)
            for node, own in enumerate(owners)
            if levels[own] is not None
        }
        gathering.expect_levels(len(sets), len(sets))
        thresholds = float32_bound(np.array(borders, np.float32).astype(np.float64))
        tested = np.array(features)[at], thresholds[at], np.array(missing_left)[at]
        gathering.add(SourceTree(*tested, left, right, values * scale), sets)

    def _test(self, split: Any) -> tuple[int, float, bool, int | None]:
        if split["split_type"] == "OneHotFeature":
            place = _place(self._categories[split["cat_feature_index"]])
            return place, 0.0, True, self._hashes[place].index(split["value"] & _HASH_BITS)
        if split["split_type"] != "FloatFeature":
            raise Unsupported(f"it has a split of the kind {str(split['split_type'])[:40]!r}", ON_A_GRID)
        feature = self._floats[split["float_feature_index"]]
        return _place(feature), split["border"], feature["nan_value_treatment"] != "AsTrue", None


def _place(feature: Any) -> int:
    return feature["flat_feature_index"]
