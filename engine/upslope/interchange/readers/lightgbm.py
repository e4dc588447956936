"""LightGBM's text models.

A row goes left if x <= threshold in float64, or if its category is in the split's set. Each split says what
counts as missing there: NaN, zero and NaN, or nothing, in which case NaN is read as zero.

The file lists the levels of each pandas category in turn, but does not say whose they are. An ordered one
is trained on as a number, and a column of codes can be a category without being on that list.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from upslope.arrays import Flags, Floats, Ints
from upslope.errors import listed
from upslope.interchange.limits import ON_A_GRID, ONE_OUTPUT, Unsupported, require, within_limit
from upslope.interchange.model import Origin, imported
from upslope.interchange.nodes import (
    LEAF,
    Gathering,
    Nodes,
    SourceTree,
    codes_by_feature,
    column_names,
    number_codes,
)
from upslope.interchange.source_schema import Conventions, SourceSchema
from upslope.model.fitted import FittedModel
from upslope.model.output import Link
from upslope.model.schema import Column, Level

_OBJECTIVES: dict[Link, str] = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    "log": "poisson gamma tweedie",
    "logit": "binary cross_entropy",
}
_LINKS = {objective: link for link, names in _OBJECTIVES.items() for objective in names.split()}
_ZERO = float(np.float32(1e-35))  # A number of this size or less is read as zero.
_BELOW_ZERO = float(np.nextafter(-_ZERO, -1))
_ON_LEVELS, _DEFAULT_LEFT = 1, 2  # Bits of a split's `decision_type`. The next two say what is missing.
_NOTHING, _ZEROS = 0, 1
_FIELD = re.compile(rb"\n(\w++)=?([^\r\n]*+)")
_MOST_FIELDS = 100


def from_lightgbm(source: Any) -> FittedModel:
    """A booster or its wrapper. Their text ends at the best round, where `predict` stops too."""
    if hasattr(source, "model_to_string"):
        return read_lightgbm(source.model_to_string().encode())
    if not hasattr(source, "fit"):
        raise Unsupported(f"a {type(source).__name__} is not a model", "Give a fitted model.")
    check_is_fitted(source)
    return read_lightgbm(source.booster_.model_to_string().encode(), source)


def read_lightgbm(content: bytes, wrapper: Any = None) -> FittedModel:
    end = content.find(b"\nend of trees")
    require(end > 0, "it is cut short")
    sections = _sections(content, end)
    start, stop = next(sections)
    within_limit(stop - start + len(content) - end, "bytes of names and settings")
    header = {name: text.decode() for name, text in _fields(content, start, stop).items()}
    objective, link, factor = _objective(header)
    gathering, zeros = Gathering(), []
    for start, stop in sections:
        zeros.append(_add_tree(_fields(content, start, stop), gathering))
    nodes = gathering.nodes()
    require(len(header.get("tree_sizes", "").split()) in (0, nodes.n_trees), "it lacks some of its trees")
    values = nodes.value * factor / (nodes.n_trees if "average_output" in header else 1)
    blanking = np.flatnonzero(np.concatenate(zeros))
    nodes = replace(nodes, value=values, blank=(_BELOW_ZERO, _ZERO), blanking=blanking)
    schema, notes = _columns(header, content[end:], nodes)
    classes = np.arange(2) if objective == "binary" else None
    if wrapper is not None:
        classes = wrapper.classes_ if is_classifier(wrapper) and link == "logit" else None
    signs = [int(sign) for sign in header.get("monotone_constraints", "").split()]
    found = re.search(rb"\n\[tweedie_variance_power: ([\d.]+)\]", content[end:])
    power = float(found[1]) if found and objective == "tweedie" else None
    origin = Origin("LightGBM", objective, link, quantile=_quantile(objective, content[end:]), power=power)
    return imported(nodes, schema, origin, classes, signs, notes)


def _quantile(objective: str, tail: bytes) -> float | None:
    if objective == "quantile" and (found := re.search(rb"\n\[alpha: (0\.\d+)\]", tail)):
        return float(found[1])
    return 0.5 if objective == "regression_l1" else None


def _sections(content: bytes, end: int) -> Iterator[tuple[int, int]]:
    """The header, and then each tree."""
    start = 0
    while (found := content.find(b"\nTree=", start + 1, end)) >= 0:
        yield start, found
        start = found
    yield start, end


def _fields(content: bytes, start: int, end: int) -> dict[str, bytes]:
    require(content.count(b"\n", start, end) < _MOST_FIELDS, "a part of it has too many lines")
    return {name.decode(): text for name, text in _FIELD.findall(content, start, end)}


def _objective(header: dict[str, str]) -> tuple[str, Link, float]:
    """The objective's name, its link, and the factor by which it scales the sum of the trees."""
    if (n_outputs := max(int(header["num_class"]), int(header.get("num_tree_per_iteration", 1)))) > 1:
        raise Unsupported(f"it predicts {n_outputs} classes", ONE_OUTPUT)
    name, *options = header.get("objective", "custom").split()
    if name not in _LINKS or "sqrt" in options:
        named = header["objective"][:40]
        raise Unsupported(f"its objective, {named!r}, has no link that it knows", ON_A_GRID)
    slopes = [float(option.partition(":")[2]) for option in options if option.startswith("sigmoid:")]
    return name, _LINKS[name], slopes[0] if slopes and name == "binary" else 1.0


def _numbers(text: bytes) -> Floats:
    within_limit(text.count(b" ") + len(text) // 32, "splits on levels")  # The most that is parsed at once.
    return np.array(text.split(b" ") if (text := text.strip()) else [], np.float64)


def _whole_numbers(text: bytes) -> NDArray[np.int64]:
    values = _numbers(text)
    require((np.abs(values) < 2**32).all(), "a whole number is out of range")
    return values.astype(np.int64)


def _add_tree(fields: dict[str, bytes], gathering: Gathering) -> Flags:
    """Add a tree's splits and then its leaves. Return the nodes at which zero counts as missing."""
    if int(fields.get("is_linear", 0)):
        raise Unsupported("its leaves are linear models", ON_A_GRID)
    leaves, thresholds = _numbers(fields["leaf_value"]), _numbers(fields.get("threshold", b""))
    features, kinds, left, right = (
        _whole_numbers(fields.get(name, b""))
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    n_splits = int(fields["num_leaves"]) - 1
    require(len(leaves) - 1 == len(kinds) == len(thresholds) == n_splits, "a tree's lists differ in length")
    require(((features >= 0) & (features < 2**16)).all(), "a split has no column")
    on_levels, missing = kinds & _ON_LEVELS != 0, kinds >> 2 & 3
    levels = _level_sets(fields, np.flatnonzero(on_levels), thresholds, gathering) if on_levels.any() else {}
    near_zero = (thresholds >= -_ZERO) & (thresholds < _ZERO)
    thresholds = np.where(near_zero, np.where(thresholds < 0, _BELOW_ZERO, _ZERO), thresholds)
    missing_left = np.where(missing == _NOTHING, thresholds >= 0, kinds & _DEFAULT_LEFT != 0) & ~on_levels

    def with_leaves(array: NDArray[Any], filling: Any = 0) -> NDArray[Any]:
        return np.concatenate([array, np.full(len(leaves), filling, array.dtype)])

    left, right = (with_leaves(np.where(side < 0, n_splits + ~side, side)) for side in (left, right))
    values = np.append(np.zeros(n_splits), leaves)
    tree = SourceTree(
        with_leaves(features, LEAF), with_leaves(thresholds), with_leaves(missing_left), left, right, values
    )
    gathering.add(tree, levels, going_left=True)
    return with_leaves((missing == _ZEROS) & ~on_levels)


def _level_sets(
    fields: dict[str, bytes], splits: Ints, thresholds: Floats, gathering: Gathering
) -> dict[int, Ints]:
    """The codes that each split on a category sends left. Its threshold is the index of its bit set."""
    bounds, words = _whole_numbers(fields["cat_boundaries"]), _whole_numbers(fields["cat_threshold"])
    sets = thresholds[splits]
    require(np.array_equal(np.sort(sets), np.arange(len(bounds) - 1)), "a split lacks its set of levels")
    require(
        bounds[0] == 0 and (np.diff(bounds) >= 0).all() and bounds[-1] == len(words), "a set is cut short"
    )
    words = words.astype("<u4")
    gathering.expect_levels(len(splits), int(np.bitwise_count(words).sum()))
    bits = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    cuts = bits.searchsorted(32 * bounds)
    return {
        node: (bits[cuts[own] : cuts[own + 1]] - 32 * bounds[own]).astype(np.int32)
        for node, own in zip(splits.tolist(), sets.astype(np.intp).tolist(), strict=True)
    }


_MOST_PAIRS = 4_000_000  # Beyond this many pairs of a level list and a column, no list is matched.


def _columns(header: dict[str, str], tail: bytes, nodes: Nodes) -> tuple[SourceSchema, tuple[str, ...]]:
    """The schema, and notes. The level sets of `nodes` are numbered to match it."""
    count = int(header["max_feature_idx"]) + 1
    within_limit(count, "columns")
    given, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    named = given != [f"Column_{index}" for index in range(count)]
    names = column_names(given if named else [], count)
    require(len(ranges) == count, "it lacks the range of a column")
    within_limit(header["feature_infos"].count(":") - count, "category levels")
    codes = _codes(ranges, codes_by_feature(nodes))
    lists = _pandas_levels(tail)
    owners = _owners(lists, ranges, codes)
    levels = {owner: own for owner, own in zip(owners, lists, strict=True) if owner is not None and own}
    spare = tuple(own for owner, own in zip(owners, lists, strict=True) if owner is None and own)
    coded = {index: own for index, own in codes.items() if index not in levels}
    number_codes(nodes, coded)
    levels |= {index: tuple(own.tolist()) for index, own in coded.items()}
    columns = tuple(
        Column(name, "category" if index in codes or ranges[index] == "none" else "ordered", levels[index])
        if index in levels
        else Column(name)
        for index, name in enumerate(names)
    )
    conventions = Conventions(tuple(coded), arrays_hold_codes=True, underscores=True, spare_levels=spare)
    notes = tuple(
        f"The file does not say which column has the levels {listed(own)}. It is taken to be the one that "
        "holds them as text or as a category."
        for own in spare[:10]
    )
    return SourceSchema(columns, named, conventions), notes


def _codes(ranges: list[str], in_splits: dict[int, Ints]) -> dict[int, Ints]:
    """A number's range reads [low:high], a category's lists its codes, and an unused column's is "none"."""
    codes = {}
    for index, text in enumerate(ranges):
        if text != "none" and not text.startswith("["):
            own = np.array([int(code) for code in text.split(":")], np.int64)
            codes[index] = np.union1d(own[own >= 0], in_splits.get(index, np.zeros(0, np.int64)))
    return {index: own for index, own in codes.items() if len(own)}


def _pandas_levels(tail: bytes) -> list[tuple[Level, ...]]:
    text = tail.partition(b"\npandas_categorical:")[2]
    within_limit(text.count(b",") + text.count(b"["), "category levels")
    lists: Any = json.loads(text.strip() or b"null") or []
    plain = all(isinstance(own, list) and all(isinstance(level, Level) for level in own) for own in lists)
    require(plain, "its categories' levels are not text or numbers")
    return [tuple(own) for own in lists]


def _owners(lists: list[tuple[Level, ...]], ranges: list[str], codes: dict[int, Ints]) -> list[int | None]:
    """Each list's column, or None where the best ways of matching lists to columns in order disagree."""
    if not lists or len(lists) * len(ranges) > _MOST_PAIRS:
        return [None] * len(lists)
    is_category = np.isin(np.arange(len(ranges)), list(codes))
    highest = np.array([codes[i][-1] if i in codes else _highest_code(text) for i, text in enumerate(ranges)])
    last = np.array([len(own) - 1 for own in lists])[:, None]
    fits = np.where(
        highest > last, -np.inf, np.where(is_category, 2 + (highest == last), 2 * (highest == last))
    )
    totals = _best_before(fits) + fits + _best_before(fits[::-1, ::-1])[::-1, ::-1]
    best = np.isfinite(totals) & (totals == totals.max())
    return [int(row.argmax()) if row.sum() == 1 else None for row in best]


def _highest_code(text: str) -> float:
    """The top of a number's range if its ends could be codes, -1 for an unused column, and otherwise inf."""
    if not text.startswith("["):
        return -1.0
    low, high = map(float, text.strip("[]").split(":"))
    return high if low >= 0 and low.is_integer() and high.is_integer() else np.inf


def _best_before(fits: Floats) -> Floats:
    """At [list, column], the best total fit of the earlier lists to earlier columns."""
    best = np.full(fits.shape, -np.inf)
    best[0] = 0.0
    for index in range(1, len(fits)):
        best[index, 1:] = np.maximum.accumulate(best[index - 1] + fits[index - 1])[:-1]
    return best
