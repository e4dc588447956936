"""XGBoost's models.

A row goes left if float32(x) < threshold, and right if its category is in the split's set. The file holds
`base_score` as a response, before the link.

Nearly all of a JSON or UBJSON model is lists of numbers, which as Python objects would take many times the
file's size. So they stay as bytes until `numbers` is asked for one, and the rest has small limits.
"""

import json
import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.interchange.limits import ON_A_GRID, ONE_OUTPUT, Unreadable, Unsupported, require, within_limit
from upslope.interchange.model import Origin, imported
from upslope.interchange.nodes import (
    LEAF,
    Gathering,
    Nodes,
    SourceTree,
    codes_by_feature,
    column_names,
    float32_bound,
    number_codes,
)
from upslope.interchange.source_schema import Conventions, SourceSchema
from upslope.model.fitted import FittedModel
from upslope.model.output import Link
from upslope.model.schema import Column, Level

_OBJECTIVES: dict[Link, str] = {
    "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror reg:expectileerror binary:logitraw rank:pairwise rank:ndcg rank:map",
    "log": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "logit": "binary:logistic reg:logistic",
}
_LINKS = {objective: link for link, names in _OBJECTIVES.items() for objective in names.split()}
_SMALL_CODES = 256  # Codes below this are levels whether or not a split names them.


def from_xgboost(source: Any) -> FittedModel:
    """A `Booster` predicts with all its trees, and the scikit-learn wrappers stop at the best round."""
    if not hasattr(source, "get_booster"):
        if not hasattr(source, "save_raw"):
            raise Unsupported(f"a {type(source).__name__} is not a model", "Give a fitted model.")
        return read_xgboost(_document(source), stop_early=False)
    check_is_fitted(source)
    return read_xgboost(_document(source.get_booster()), stop_early=True, wrapper=source)


def _document(booster: Any) -> Any:
    """The model with its settings, which alone hold the signs. Older versions saved both in this form."""
    settings = json.loads(booster.save_config())
    return {"Model": read_ubjson(bytes(booster.save_raw("ubj"))), "Config": settings}


def read_xgboost(document: Any, stop_early: bool | None = None, wrapper: Any = None) -> FittedModel:
    """A model stops at its best round if a scikit-learn wrapper saved it. Other files leave that open."""
    learner = document.get("Model", document).get("learner")
    if learner is None or "gradient_booster" not in learner:
        raise InputError(
            "This JSON is not an XGBoost model. Give the file that XGBoost's or LightGBM's save_model "
            "writes, not one from dump_model."
        )
    settings, objective = learner["learner_model_param"], learner["objective"]["name"]
    booster, attributes = learner["gradient_booster"], learner.get("attributes", {})
    if (n_outputs := max(int(settings["num_class"]), int(settings.get("num_target", 1)))) > 1:
        raise Unsupported(f"it predicts {n_outputs} classes or outputs", ONE_OUTPUT)
    if booster["name"] not in ("gbtree", "dart"):
        raise Unsupported(f"its booster is {str(booster['name'])[:40]!r}, which has no trees", ON_A_GRID)
    if objective not in _LINKS:
        raise Unsupported(f"its objective, {str(objective)[:40]!r}, has no link that it knows", ON_A_GRID)
    link, model = _LINKS[objective], booster.get("gbtree", booster)["model"]
    n_trees, n_best, notes = len(model["trees"]), _best_trees(model, attributes), []
    if n_best and (stop_early or (stop_early is None and "scikit_learn" in attributes)):
        notes = [best_trees_note(n_best, n_trees)]
        n_trees, n_best = n_best, None
    elif n_best:
        notes = [all_trees_note(n_best, n_trees)]
    weights = booster.get("weight_drop", model.get("weight_drop"))
    nodes = _nodes(model["trees"][:n_trees], weights, _base(settings["base_score"], link))
    schema = _schema(learner, model, nodes)
    recorded = json.loads(attributes.get("scikit_learn", "{}"))  # Version 1 saved the wrapper's settings.
    missing = getattr(wrapper, "missing", recorded.get("missing"))
    if missing is not None and not np.isnan(missing):
        nodes = blanked(nodes, missing)
    kind = recorded.get("_estimator_type")
    classifies = is_classifier(wrapper) if wrapper is not None else kind == "classifier"
    classifies |= wrapper is None and kind is None and objective == "binary:logistic"
    classes = np.arange(2) if classifies and link == "logit" else None
    power = learner["objective"].get("tweedie_regression_param", {}).get("tweedie_variance_power")
    origin = Origin(
        "XGBoost",
        objective,
        link,
        quantile=_quantile(learner["objective"]),
        power=None if power is None else round(float(power), 6),
        best_trees=n_best if stop_early is None else None,
    )
    signs = _signs(document, recorded.get("monotone_constraints"), schema.names)
    return imported(nodes, schema, origin, classes, signs, tuple(notes))


def _quantile(objective: Any) -> float | None:
    if objective["name"] == "reg:quantileerror":
        return round(float(objective["quantile_loss_param"]["quantile_alpha"].strip("[]")), 6)
    return 0.5 if objective["name"] == "reg:absoluteerror" else None


def _best_trees(model: Any, attributes: Any) -> int | None:
    """How many trees there are up to the best round, if training went on beyond it."""
    n_trees = len(model["trees"])
    within_limit(n_trees, "trees")
    require(n_trees == int(model["gbtree_model_param"]["num_trees"]), "it lacks some of its trees")
    n_rounds = int(attributes.get("best_iteration", n_trees)) + 1
    n_best = n_rounds * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    return n_best if 0 < n_best < n_trees else None


def best_trees_note(n_best: int, n_trees: int) -> str:
    return f"Training stopped early, so the first {n_best:,} of its {n_trees:,} trees are used."


def all_trees_note(n_best: int, n_trees: int) -> str:
    return (
        f"All {n_trees:,} trees are used, as Python's Booster.predict uses them, though the first {n_best:,} "
        "scored best. To use only those, as R does, import its file with best_round=True or --best-round."
    )


def _base(text: str, link: Link) -> float:
    score = np.float32(text.strip("[]"))
    return float(score if link == "identity" else np.log(score) if link == "log" else logit(score))


def _nodes(trees: list[Any], weights: Any, base: float) -> Nodes:
    gathering = Gathering()
    factors = np.ones(len(trees)) if weights is None else numbers(weights)
    for index, tree in enumerate(trees):
        if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
            raise Unsupported("its leaves hold several outputs", ONE_OUTPUT)
        left, right, features, missing_left = (
            whole_numbers(tree[name])
            for name in ("left_children", "right_children", "split_indices", "default_left")
        )
        require(features[left != -1].min(initial=0) >= 0, "a split has no column")
        conditions: Any = numbers(tree["split_conditions"]).astype(np.float32)
        values = conditions * np.float32(factors[index])
        own = SourceTree(
            np.where(left == -1, LEAF, features), conditions, missing_left != 0, left, right, values
        )
        gathering.add(own, _level_sets(tree, own.feature, gathering))
    nodes = gathering.nodes(base)
    return replace(nodes, threshold=_just_below(nodes.threshold))


def _just_below(values: Floats) -> Floats:
    """The largest float64 whose float32 is less than each float32 value."""
    with np.errstate(over="ignore", invalid="ignore"):
        return float32_bound(np.nextafter(values.astype(np.float32), np.float32(-np.inf)))


def _level_sets(tree: Any, features: Ints, gathering: Gathering) -> dict[int, Ints]:
    if not len(owners := whole_numbers(tree.get("categories_nodes", []))):
        return {}
    firsts, sizes = (whole_numbers(tree[f"categories_{name}"]) for name in ("segments", "sizes"))
    codes = whole_numbers(tree["categories"], "levels named in its splits")
    require(min(firsts.min(), sizes.min(), codes.min(initial=0)) >= 0, "a set of levels is wrong")
    gathering.expect_levels(len(owners), max(int(sizes.sum()), len(codes)))
    sets = zip(owners.tolist(), firsts.tolist(), sizes.tolist(), strict=True)
    return {node: codes[first : first + size] for node, first, size in sets if features[node] != LEAF}


def blanked(nodes: Nodes, missing: float) -> Nodes:
    """The same trees, with one number counted as missing."""
    if nodes.levels:
        raise Unsupported(f"it has categories, and counts {missing} as missing", ON_A_GRID)
    value = np.array([np.float32(missing)], np.float64)
    blank = float(_just_below(value)[0]), float(float32_bound(value)[0])
    return replace(nodes, blank=blank, blanking=np.flatnonzero(nodes.feature != LEAF))


def _schema(learner: Any, model: Any, nodes: Nodes) -> SourceSchema:
    given = learner.get("feature_names", [])
    names = column_names(given, int(learner["learner_model_param"]["num_feature"]))
    kinds, encodings = learner.get("feature_types", []), model.get("cats", {}).get("enc", [])
    used, columns, coded, n_levels = codes_by_feature(nodes), [], {}, 0
    for index, name in enumerate(names):
        if index not in used and kinds[index : index + 1] != ["c"]:
            columns.append(Column(name))
            continue
        levels, count = _level_names(encodings[index]) if encodings else ((), 0)
        if not levels:
            codes = used.get(index, np.zeros(1, np.int32)).astype(np.int64)
            other = max(codes.max(initial=0) + 1, count - 1)
            coded[index] = np.union1d(codes, np.append(np.arange(min(other, _SMALL_CODES)), other))
            levels = tuple(coded[index].tolist())
        within_limit(n_levels := n_levels + len(levels), "category levels")
        columns.append(Column(name, "category", levels))
    number_codes(nodes, coded)
    conventions = Conventions(tuple(coded), arrays_hold_codes=True, last_code_is_any_other=True)
    return SourceSchema(tuple(columns), bool(given), conventions)


def _level_names(encoding: Any) -> tuple[tuple[Level, ...], int]:
    """A category's level names, which files hold from version 3.1, and how many levels it has."""
    if "offsets" not in encoding:
        values = numbers(encoding["values"], "category levels")
        require((np.abs(values.astype(np.float64)) < 2**63).all(), "a level is out of range")
        return tuple(values.astype(np.int64).tolist()), len(values)
    offsets = whole_numbers(encoding["offsets"], "category levels")
    letters = whole_numbers(encoding["values"], "bytes of names and settings").astype(np.uint8).tobytes()
    require((np.diff(offsets) >= 0).all() and offsets.min(initial=0) >= 0, "its levels' names overlap")
    if not letters.isascii():  # XGBoost counts letters but stores bytes, which garbles such names.
        return (), len(offsets) - 1
    return tuple(letters[start:end].decode() for start, end in pairwise(offsets.tolist())), len(offsets) - 1


def _signs(document: Any, recorded: Any, names: list[str]) -> list[int]:
    """From a wrapper's `recorded` settings, which hold them as the user gave them, or else the booster's."""
    if isinstance(recorded, dict | list):
        return list(map(int, recorded if isinstance(recorded, list) else (recorded.get(n, 0) for n in names)))
    booster = document.get("Config", {}).get("learner", {}).get("gradient_booster", {})
    text = booster.get("gbtree", booster).get("tree_train_param", {}).get("monotone_constraints", "")
    return [int(sign) for sign in (recorded or text).strip("()[] ").split(",") if sign.strip()]


_STRING_OR_NUMBERS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(\[[-+.,\dEe\sNaInfity]++\])', re.DOTALL)
_PLACE = "\0numbers"
_TYPES = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def numbers(listed: Any, limit: str = "nodes in one tree") -> NDArray[Any]:
    """One of a document's lists of numbers."""
    if isinstance(listed, memoryview):
        text = listed.tobytes()
        within_limit(text.count(b","), limit)
        within_limit(text.count(b","), "splits on levels")  # The most that is ever parsed at once.
        listed = json.loads(text)
    within_limit(len(listed), limit)
    if isinstance(listed, list):
        require(all(isinstance(item, int | float) for item in listed[:1]), "a list holds more than numbers")
        return np.array(listed, np.float64)
    require(isinstance(listed, np.ndarray), "a list of numbers is absent")
    return listed


def whole_numbers(listed: Any, limit: str = "nodes in one tree") -> NDArray[np.int32]:
    values = numbers(listed, limit)
    require(((values >= -(2**31)) & (values < 2**31)).all(), "a whole number is out of range")
    return values.astype(np.int32)


def read_json(content: bytes) -> Any:
    lists: list[memoryview] = []
    view, pieces, end, kept = memoryview(content), [], 0, 0
    for count, match in enumerate(_STRING_OR_NUMBERS.finditer(content)):
        within_limit(count, "names and settings")
        within_limit(
            kept + (match.start() if match.lastindex else match.end()) - end, "bytes of names and settings"
        )
        if match.lastindex:
            pieces += [content[end : match.start()], b'{"\\u0000numbers":%d}' % len(lists)]
            lists.append(view[match.start() : match.end()])
            kept, end = kept + match.start() - end, match.end()
    within_limit(kept + len(content) - end, "bytes of names and settings")
    outline = b"".join([*pieces, content[end:]])
    within_limit(outline.count(b"[") + outline.count(b"{"), "names and settings")
    try:
        return json.loads(outline, object_hook=lambda item: lists[item[_PLACE]] if _PLACE in item else item)
    except (json.JSONDecodeError, UnicodeError):
        raise Unreadable("it is cut short, or is not JSON") from None
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None


def read_ubjson(content: bytes) -> Any:
    return _BinaryReader(content).value(0)


class _BinaryReader:
    """The part of Universal Binary JSON that XGBoost writes: only arrays have counts and types."""

    def __init__(self, content: bytes) -> None:
        self._content, self._place, self._n_values, self._n_letters = content, 0, 0, 0

    def value(self, depth: int) -> Any:
        self._n_values += 1
        within_limit(self._n_values, "names and settings")
        within_limit(depth, "levels of nesting")
        marker = self._take(1)
        if marker == b"{":
            members = {}
            while not self._skip(b"}"):
                name = self._text()
                members[name] = self.value(depth + 1)
            return members
        if marker == b"[":
            return self._array(depth)
        if marker == b"S":
            return self._text()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        return self._numbers(marker, 1).item()

    def _array(self, depth: int) -> Any:
        if self._skip(b"$"):
            marker = self._take(1)
            require(self._skip(b"#"), "a list has no length")
            return self._numbers(marker, self._length())
        if self._skip(b"#"):
            return [self.value(depth + 1) for _ in range(self._length())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value(depth + 1))
        return items

    def _numbers(self, marker: bytes, count: int) -> NDArray[Any]:
        require(marker in _TYPES, "it holds a value of an unknown type")
        kind = np.dtype(_TYPES[marker])
        return np.frombuffer(self._content, kind, count, self._advance(count * kind.itemsize))

    def _length(self) -> int:
        kind = _TYPES.get(self._take(1), "")
        require(kind[1:2] in ("i", "u"), "a length is not a whole number")
        return int.from_bytes(self._take(int(kind[2])))  # A negative one reads as too long.

    def _text(self) -> str:
        length = self._length()
        require(length <= len(self._content), "it is cut short")
        self._n_letters += length
        within_limit(self._n_letters, "bytes of names and settings")
        return self._take(length).decode()

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._place)
        self._place += found
        return found

    def _take(self, size: int) -> bytes:
        return self._content[self._advance(size) : self._place]

    def _advance(self, size: int) -> int:
        require(size <= len(self._content) - self._place, "it is cut short")
        self._place += size
        return self._place - size
