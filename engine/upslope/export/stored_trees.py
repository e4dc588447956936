"""A sum of trees as a model file's arrays, and back.

Kernels check no bounds. So reading proves each invariant of `upslope.trees.format` and `binning` first.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.export.container import Arrays, Contents, Storage, require
from upslope.export.levels import Kept, narrowed_trees
from upslope.kernels.jit import kernel
from upslope.model.schema import Schema
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import (
    LEVEL_SET,
    MISSING,
    MISSING_LEFT,
    SPLIT,
    STEP,
    Tree,
    Trees,
    tree_at,
    value_bound,
)

if TYPE_CHECKING:
    from upslope.export.model_file import Header

_LARGEST_SUM = np.finfo(np.float64).max / 8


def _store(model: Any, extra: str, **fields: Any) -> tuple[dict[str, Any], Arrays]:
    """The trees, and the one `extra` array that each kind of estimator has."""
    arrays = {**tree_arrays(model.ensemble_), extra: vars(model)[f"{extra}_"]}
    return {"turns": model.turns_, **fields}, arrays


def _restore(model: Any, header: "Header", contents: Contents) -> None:
    model.ensemble_, model.turns_ = read_trees(contents, model.schema_), header.turns
    model.schema_.rules(model.signs_)


def _store_boosting(model: Any) -> tuple[dict[str, Any], Arrays]:
    floor = 0 if model.floor_ == 0 else None
    return _store(model, "validation_loss", floor=floor, best_params=vars(model).get("best_params_"))


def _restore_boosting(model: Any, header: "Header", contents: Contents) -> None:
    _restore(model, header, contents)
    model.validation_loss_ = contents.array("validation_loss", "<f8")
    if header.best_params is not None:
        type(model)(**header.best_params)._validate_params()
        model.best_params_ = header.best_params
    require(header.floor is None or model.link == "identity", "its floor does not fit its loss")
    model.floor_ = -np.inf if header.floor is None else 0.0


def _restore_forest_classifier(model: Any, header: "Header", contents: Contents) -> None:
    _restore(model, header, contents)
    low, high = model.probability_range_ = contents.finite("probability_range", 2)
    require(0 <= low < high <= 1, "its probabilities are out of range")
    model.log_odds_ = header.log_odds


def _restore_forest_regressor(model: Any, header: "Header", contents: Contents) -> None:
    _restore(model, header, contents)
    low, high = model.target_range_ = contents.array("target_range", "<f8", 2)
    require(low <= high and low < np.inf and high > -np.inf, "its target's range is empty")


def _narrow(model: Any) -> Kept:
    model.ensemble_, kept = narrowed_trees(model.ensemble_)
    return kept


BOOSTING = Storage(_store_boosting, _restore_boosting, _narrow)
FOREST_CLASSIFIER = Storage(
    lambda model: _store(model, "probability_range", log_odds=model.log_odds_),
    _restore_forest_classifier,
    _narrow,
)
FOREST_REGRESSOR = Storage(lambda model: _store(model, "target_range"), _restore_forest_regressor, _narrow)


def tree_arrays(ensemble: Ensemble) -> Arrays:
    edges = np.asarray(ensemble.bins.edges)
    return {
        "base": np.array([ensemble.base], np.float64),
        "edge_counts": np.isfinite(edges).sum(axis=1, dtype=np.int64),
        "edges": edges[np.isfinite(edges)],
        "starts": ensemble.trees.starts,
        **ensemble.trees.joined._asdict(),
    }


def read_trees(contents: Contents, schema: Schema) -> Ensemble:
    bins, starts = _read_bins(contents, schema), contents.array("starts", "<i8", -1, 3)
    require(len(starts) > 1 and not starts[0].any() and starts.min() >= 0, "its list of trees is wrong")
    require((np.diff(starts, axis=0) >= (1, 0, 0)).all(), "its list of trees is out of order")
    n_splits, n_steps, n_sets = starts[-1].tolist()
    joined = Tree(
        contents.array("splits", SPLIT, n_splits),
        contents.finite("leaves", n_splits + len(starts) - 1),
        contents.array("steps", STEP, n_steps),
        contents.finite("step_values", n_steps),
        contents.array("level_sets", "<u8", n_sets, 4),
    )
    trees = Trees(joined, starts)
    _check_tests(trees, bins.categorical, np.array([bool(column.codes) for column in schema.columns]))
    _check_steps(trees)
    stack = np.empty(trees.most_splits + 2, np.int64)
    require(_in_preorder(trees, stack), "a tree's branches do not join up")
    _check_values(trees)
    return Ensemble(bins, trees, float(contents.finite("base", 1)[0]))


def _read_bins(contents: Contents, schema: Schema) -> Bins:
    categorical = np.array([column.kind == "category" for column in schema.columns])
    n_edges = contents.array("edge_counts", "<i8", len(categorical))
    require(((n_edges >= 0) & (n_edges < MISSING + categorical)).all(), "a feature has too many bins")
    edges = np.full((len(categorical), MISSING + 1), np.inf)
    edges[np.arange(MISSING + 1) < n_edges[:, None]] = contents.finite("edges", int(n_edges.sum()))
    for column, padded, count in zip(schema.columns, edges, n_edges, strict=True):
        own = padded[:count]
        require((own[:-1] < own[1:]).all(), "a feature's bins are out of order")
        if column.kind == "category":
            require(np.isin(own, range(len(column.levels))).all(), "a bin stands for no level")
        elif column.kind == "ordered":
            require(((own >= 0) & (own < len(column.levels) - 1)).all(), "a bin stands for no level")
    return Bins(edges, n_edges + ~categorical, categorical)


def _check_tests(trees: Trees, categorical: Flags, coded: Flags) -> None:
    splits, steps = trees.joined.splits, trees.joined.steps
    for tests, last_kind in ((splits, LEVEL_SET), (steps, MISSING_LEFT)):
        require(
            tests["feature"].max(initial=0) < len(categorical), "a tree tests a feature that is not there"
        )
        wraps = (tests["kind"] == MISSING_LEFT) & (tests["threshold"] == MISSING)
        require(tests["kind"].max(initial=0) <= last_kind and not wraps.any(), "a tree has an unknown test")
    require(not categorical[steps["feature"]].any(), "a tree steps on an unordered category")

    on_levels = np.flatnonzero(splits["kind"] == LEVEL_SET)
    owners, sets = trees.starts[:, 0].searchsorted(on_levels, "right") - 1, splits["level_set"][on_levels]
    require((categorical | coded)[splits["feature"][on_levels]].all(), "a tree tests the levels of a number")
    require(
        ((sets >= 0) & (sets < np.diff(trees.starts[:, 2])[owners])).all(), "a tree lacks a set of levels"
    )


def _check_steps(trees: Trees) -> None:
    """Splits share out their own tree's steps in turn, and a split has one run of steps for each feature."""
    starts, features = trees.starts, trees.joined.steps["feature"]
    ends = trees.joined.splits["steps_end"] + np.repeat(starts[:-1, 1], np.diff(starts[:, 0]))
    counts = np.diff(ends, prepend=0)
    shared_out = counts.min() >= 0 and np.array_equal(ends[starts[1:, 0] - 1], starts[1:, 1])
    require(shared_out, "a tree's steps do not match its splits")
    keys = np.repeat(np.arange(len(ends)), counts) << 16 | features
    runs = np.sort(keys[np.diff(keys, prepend=-1) != 0])
    require(np.diff(runs).all(), "a split's steps are not grouped by feature")


def _check_values(trees: Trees) -> None:
    """Curves and proofs use no tolerance, so every sum must be exact."""
    with np.errstate(over="ignore"):
        bound = value_bound(trees)
    require(bound < _LARGEST_SUM, "its values are too large to add up")

    def on_grid(values: Floats) -> bool:
        units = np.ldexp(values, 52 - np.frexp(bound)[1])
        return np.array_equal(units, np.rint(units))

    require(on_grid(trees.joined.leaves) and on_grid(trees.joined.step_values), "a value has been altered")


@kernel
def _in_preorder(trees: Trees, stack: Ints) -> bool:
    """Whether a walk from each root meets the tree's splits, and its leaves, once each and in their order."""
    for index in range(len(trees.starts) - 1):
        splits = tree_at(trees, index).splits
        stack[0], n_waiting, next_split, next_leaf = 0, 1, 0, 0
        while n_waiting:
            n_waiting -= 1
            if stack[n_waiting] == ~next_leaf:
                next_leaf += 1
            elif stack[n_waiting] == next_split and next_split < len(splits):
                stack[n_waiting] = splits[next_split]["right"]
                stack[n_waiting + 1] = splits[next_split]["left"]
                n_waiting, next_split = n_waiting + 2, next_split + 1
            else:
                return False
        if next_split != len(splits):
            return False
    return True
