"""An SVM's fitted state as a model file's arrays, and back."""

from typing import Any, cast

import numpy as np

from upslope.export.container import Arrays, Contents, Storage, require
from upslope.export.levels import Kept
from upslope.model.schema import Schema
from upslope.svm.estimator import LinearClassifier, directions_of, ranked_features
from upslope.svm.linear import Linear
from upslope.svm.pipeline import Coded, Design, StandardisedSVC


def _store(model: LinearClassifier) -> tuple[dict[str, Any], Arrays]:
    solver = [model.objective_, model.duality_gap_, model.converged_, model.n_iter_]
    return {}, {"weights": np.append(model.coef_, model.intercept_), "solver": np.array(solver, np.float64)}


def _store_standardised(model: StandardisedSVC) -> tuple[dict[str, Any], Arrays]:
    design = model.design_
    arrays = {**_store(model)[1], "centres": design.centres, "factors": design.factors}
    arrays |= {name: getattr(design, name).astype(np.int64) for name in ("features", "level_columns")}
    if coded := design.coded.values():
        arrays["code_places"] = np.concatenate([[*each.stand_ins, each.low, each.high] for each in coded])
    return {}, arrays


def _restore(model: LinearClassifier, header: object, contents: Contents) -> None:
    _read_weights(model, contents, len(model.schema_.columns))


def _restore_standardised(model: StandardisedSVC, header: object, contents: Contents) -> None:
    model.design_ = _read_design(contents, model.schema_)
    _read_weights(model, contents, len(model.design_.features))


def _narrow(model: StandardisedSVC) -> Kept:
    """A level that training lacked has no weight."""
    design, counts = model.design_, model.design_.level_counts.copy()
    kept: Kept = {feature: np.flatnonzero(columns >= 0) for feature, columns in design.categories().items()}
    counts[list(kept)] = list(map(len, kept.values()))
    columns = design.level_columns[design.level_columns >= 0]
    model.design_ = design._replace(level_counts=counts, level_columns=columns)
    return kept


SVM = Storage(_store, _restore)
STANDARDISED_SVM = Storage(_store_standardised, _restore_standardised, _narrow)


def _read_weights(model: LinearClassifier, contents: Contents, n_columns: int) -> None:
    ranked_features(model.schema_, model.order)
    directions_of(model.schema_, model.schema_.rules(model.monotonic_cst))
    weights = contents.finite("weights", n_columns + 1)
    model.coef_, model.intercept_ = weights[None, :-1], weights[-1:]
    model.objective_, model.duality_gap_, converged, steps = contents.array("solver", "<f8", 4).tolist()
    require(np.isfinite(steps), "its solver's record is wrong")
    model.converged_, model.n_iter_ = bool(converged), int(steps)
    with np.errstate(all="ignore"):
        linear = cast(Linear, model.structure())
    require(np.isfinite([linear.intercept, *linear.slopes]).all(), "its weights are too large to add up")


def _read_coded(contents: Contents, schema: Schema) -> dict[int, Coded]:
    codes = {feature: np.array(column.codes) for feature, column in enumerate(schema.columns) if column.codes}
    if not codes:
        return {}
    ends = np.cumsum([len(own) + 2 for own in codes.values()])
    places = np.split(contents.array("code_places", "<f8", int(ends[-1])), ends[:-1])
    coded = {}
    for (feature, own), (*stand_ins, low, high) in zip(codes.items(), places, strict=True):
        in_order = low <= high and low < np.inf and high > -np.inf
        require(in_order and not np.isinf(stand_ins).any(), "a special code has no place")
        coded[feature] = Coded(own, np.array(stand_ins), low, high)
    return coded


def _read_design(contents: Contents, schema: Schema) -> Design:
    counts = np.array([len(column.levels) if column.kind == "category" else -1 for column in schema.columns])
    features = contents.array("features", "<i8")
    known = np.isin(features, range(len(counts))).all() and (features[:-1] <= features[1:]).all()
    require(known, "a weight belongs to no feature")
    n_codes = np.array([len(column.codes) for column in schema.columns])
    n_weights = np.bincount(features, minlength=len(counts))
    require((n_weights == 1 + n_codes)[counts < 0].all(), "a feature has no weight")
    design = Design(
        features,
        contents.finite("centres", len(features)),
        contents.finite("factors", len(features)),
        counts,
        contents.array("level_columns", "<i8", int(counts.clip(0).sum())),
        _read_coded(contents, schema),
    )
    require((design.factors >= 0).all(), "a feature's scale is negative")
    for feature, columns in design.categories().items():
        matching = np.array_equal(np.unique(columns[columns != -1]), np.flatnonzero(features == feature))
        require(matching, "a category's weights do not match its levels")
    return design
