"""scikit-learn's fitted transformers, followed column by column.

A subclass may transform in any way, so only the very classes are followed.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from scipy.special import ndtri
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import get_tags

from upslope.arrays import Floats
from upslope.interchange.derived import OTHER_LEVEL, Derived, Trail
from upslope.interchange.limits import ON_A_GRID, Unsupported
from upslope.model.schema import Level
from upslope.model.steps import FUNCTIONS, QUANTILE_MARGIN, Chain, above, lookup, step

_MOST_CELLS = 50_000_000  # in an encoder's table of levels and outputs
_REQUIRE = step("require")
_BEFORE_1_9 = int(sklearn.__version__.split(".")[1]) < 9


def class_name(source: Any) -> str:
    """The name of one of scikit-learn's own classes, and nothing for any other."""
    return type(source).__name__ if type(source).__module__.startswith("sklearn.") else ""


def is_idle(transformer: Any) -> bool:
    return transformer is None or (isinstance(transformer, str) and transformer == "passthrough")


def follow(transformer: Any, columns: list[Derived], trail: Trail) -> list[Derived]:
    """What the transformer makes of these columns."""
    name = class_name(transformer)
    if is_idle(transformer):
        return columns
    if isinstance(transformer, str):  # It is "drop".
        return []
    if name == "FrozenEstimator":
        return follow(transformer.estimator, columns, trail)
    if name == "Pipeline":
        for _, each in transformer.steps:
            columns = follow(each, columns, trail)
        return columns
    if name and isinstance(transformer, SelectorMixin):
        if not get_tags(transformer).input_tags.allow_nan:
            columns = [column.then(_REQUIRE) for column in columns]
        trail.dropped += compress(columns, ~transformer.get_support())
        return list(compress(columns, transformer.get_support()))
    if name in _RESHAPING:
        return list(_RESHAPING[name](transformer, columns, trail))
    return [column.then(*_chain(transformer, index)) for index, column in enumerate(columns)]


def undoing(transformer: Any) -> Chain:
    """The `inverse_transform` of a target's transformer."""
    name = class_name(transformer)
    if name == "Pipeline":
        return tuple(
            each for _, part in transformer.steps[::-1] if not is_idle(part) for each in undoing(part)
        )
    if name == "FunctionTransformer":
        return _function(transformer.inverse_func, transformer.inv_kw_args)
    return tuple(each for forward in _chain(transformer, 0)[::-1] for each in _undone(*forward))


def _undone(name: str, x: Floats, y: Floats) -> Chain:
    name = name.removeprefix("plain ")
    if name in ("box-cox", "yeo-johnson"):  # Where these have no inverse, the source predicts NaN.
        lower = -x[0] if name == "box-cox" else 2 - x[0]
        low, high = 1 / lower if lower < 0 else -np.inf, -1 / x[0] if x[0] < 0 else np.inf
        return step("clip", np.array([low, high]) * (1 - 1e-12)), step(f"inverse {name}", x)
    quantiles = (step("interpolate", y, x),)
    inverses = {"add": (step("add", -x),), "multiply": (step("divide", x),), "divide": (step("multiply", x),)}
    inverses |= {"quantile": quantiles, "inner quantile": quantiles, "ndtri": (step("ndtr"),)}
    return inverses.get(name, ())


def _chain(fitted: Any, at: int) -> Chain:
    """For a transformer that maps each column by itself."""
    match class_name(fitted):
        case "StandardScaler":
            centred = (step("add", -fitted.mean_[at]),) if fitted.with_mean else ()
            return (*centred, step("divide", fitted.scale_[at])) if fitted.with_std else centred
        case "RobustScaler":
            centred = (step("add", -fitted.center_[at]),) if fitted.with_centering else ()
            return (*centred, step("divide", fitted.scale_[at])) if fitted.with_scaling else centred
        case "MinMaxScaler":
            scaled = step("multiply", fitted.scale_[at]), step("add", fitted.min_[at])
            return (*scaled, step("clip", fitted.feature_range)) if fitted.clip else scaled
        case "MaxAbsScaler":
            shrunk = step("divide", fitted.scale_[at])
            return (shrunk, step("clip", (-1, 1))) if fitted.get_params().get("clip") else (shrunk,)
        case "PowerTransformer":  # It has no public view of its scaler.
            scaling = _chain(fitted._scaler, at) if fitted.standardize else ()
            is_plain = _BEFORE_1_9 and fitted.method == "yeo-johnson" and fitted.lambdas_[at] not in (0, 2)
            return step("plain yeo-johnson" if is_plain else fitted.method, fitted.lambdas_[at]), *scaling
        case "QuantileTransformer":
            table = fitted.quantiles_[:, at], fitted.references_
            if fitted.output_distribution == "uniform":
                return (step("quantile", *table),)
            least = QUANTILE_MARGIN - np.spacing(1)
            return step("inner quantile", *table), step("ndtri"), step("clip", ndtri([least, 1 - least]))
        case "Binarizer":
            return _REQUIRE, step("bins", above(fitted.threshold), [0, 1, np.nan])
        case "FunctionTransformer":
            return _function(fitted.func, fitted.kw_args)
    raise Unsupported(f"its step {type(fitted).__name__} cannot be followed column by column", ON_A_GRID)


def _function(function: Any, options: Any) -> Chain:
    if function is None:
        return ()
    if not options and (names := [name for name, known in FUNCTIONS.items() if known is function]):
        return (step(names[0]),)
    name = getattr(function, "__name__", type(function).__name__)
    raise Unsupported(
        f"its step FunctionTransformer runs {name}, which is not a plain NumPy function such as np.log1p",
        ON_A_GRID,
    )


def selections(fitted: Any) -> Iterator[tuple[str, Any, list[int]]]:
    """A `ColumnTransformer`'s parts, each with the positions of its columns. Those without any are idle."""
    places = pd.Series(range(fitted.n_features_in_), getattr(fitted, "feature_names_in_", None))
    for name, transformer, key in fitted.transformers_:
        # Version 1.6 warns that the remainder's positions will become names. Both are read here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            ends = [key.start, key.stop] if isinstance(key, slice) else list(np.atleast_1d(key))
        by_name = any(isinstance(end, str) for end in ends)
        if chosen := (places.loc if by_name else places.iloc)[
            key if isinstance(key, slice) else ends
        ].tolist():
            yield name, transformer, chosen


def _side_by_side(fitted: Any, columns: list[Derived], trail: Trail) -> Iterator[Derived]:
    is_union, every = class_name(fitted) == "FeatureUnion", list(range(len(columns)))
    parts = [(*each, every) for each in fitted.transformer_list] if is_union else selections(fitted)
    for name, transformer, chosen in parts:
        weight = (fitted.transformer_weights or {}).get(name)
        for each in follow(transformer, [columns[at] for at in chosen], trail):
            yield each if weight is None else each.then(step("multiply", weight))


def _imputed(fitted: Any, columns: list[Derived], trail: Trail) -> Iterator[Derived]:
    absent = trail.code(fitted.missing_values)
    given = columns if np.isnan(absent) else [column.then(_REQUIRE) for column in columns]
    for column, filling in zip(given, fitted.statistics_, strict=True):
        if fitted.keep_empty_features or not pd.isna(filling):
            yield column.then(step("fill", absent, trail.code(filling)))
    if fitted.add_indicator:
        yield from _indicated(fitted.indicator_, given, trail)


def _indicated(fitted: Any, columns: list[Derived], trail: Trail) -> Iterator[Derived]:
    absent = trail.code(fitted.missing_values)
    flag = lookup([], [], 0, 1) if np.isnan(absent) else lookup([absent], [1], 0, np.inf)
    return (columns[index].then(flag) for index in fitted.features_)


def _binned(fitted: Any, columns: list[Derived], trail: Trail) -> Iterator[Derived]:
    for column, edges in zip(columns, fitted.bin_edges_, strict=True):
        n_bins = len(edges) - 1
        for table in [np.arange(n_bins)] if fitted.encode == "ordinal" else np.eye(n_bins):
            yield column.then(_REQUIRE, step("bins", edges[1:-1], np.append(table, np.nan)))


def _encoded(fitted: Any, columns: list[Derived], trail: Trail) -> Iterator[Derived]:
    """The encoder is asked about every level, so its options, such as rare and dropped levels, all hold."""
    is_strict = getattr(fitted, "handle_unknown", None) == "error"
    is_ordered = class_name(fitted) == "OrdinalEncoder" and not isinstance(fitted.categories, str)
    levels = [_levels(own) for own in fitted.categories_]
    asked = []
    for known, own, column in zip(levels, fitted.categories_, columns, strict=True):
        gaps = list(own[pd.isna(own)])
        if len(gaps) > 1 or (gaps == [None] and any(each.name == "fill" for each in column.chain)):
            raise Unsupported(
                f"its {class_name(fitted)} tells None from NaN", "Train it with NaN in every gap."
            )
        unseen = OTHER_LEVEL if own.dtype.kind in "OUS" else max(known, default=0) + 1  # type: ignore[operator]
        asked.append([*known, *(gaps if is_strict else [unseen, *(gaps or [np.nan])])])
    tables = _answers(fitted, asked)
    varies = [((own != own[0]) & ~np.isnan(own)).any(axis=0) | np.isnan(own).any(axis=0) for own in tables]
    for output, owner in enumerate(np.argmax(varies, axis=0).tolist()):
        column, known = columns[owner], levels[owner]
        table, rest = np.split(tables[owner][:, output], [len(known)])
        other, missing = (np.inf, [*rest, np.inf][0]) if is_strict else rest
        if not column.computing:
            marks = [trail.level(each.x[0]) for each in column.chain if not np.isnan(each.x).all()]
            column = replace(column, levels=tuple(dict.fromkeys([*known, *marks])), is_ordered=is_ordered)
        yield column.then(lookup(trail.codes(known), table, other, missing))


def _levels(categories: Any) -> tuple[Level, ...]:
    levels = [
        each.item() if isinstance(each, np.generic) else each for each in categories[~pd.isna(categories)]
    ]
    if categories.dtype.kind in "mM" or not all(isinstance(level, Level) for level in levels):
        raise Unsupported("it encodes levels that are neither text nor numbers", ON_A_GRID)
    return tuple(levels)


def _answers(fitted: Any, asked: list[list[Any]]) -> list[Floats]:
    """For each column, (cells, outputs): the encoding as that column alone takes each of its cells."""
    ends = np.cumsum([len(cells) for cells in asked])
    if class_name(fitted) == "OneHotEncoder" and ends[-1] ** 2 > _MOST_CELLS:
        raise Unsupported(f"its OneHotEncoder has {ends[-1]:,} levels, too many to follow", ON_A_GRID)
    rows = np.empty((ends[-1], len(asked)), object)
    for index, (cells, end) in enumerate(zip(asked, ends, strict=True)):
        rows[:, index] = cells[0]
        rows[end - len(cells) : end, index] = cells
    names = getattr(fitted, "feature_names_in_", None)
    with warnings.catch_warnings(action="ignore"):  # It may warn of the unseen level.
        found = fitted.transform(rows if names is None else pd.DataFrame(rows, columns=names, dtype=object))
    return np.split(np.asarray(found.toarray() if sparse.issparse(found) else found, np.float64), ends[:-1])


_RESHAPING: dict[str, Callable[[Any, list[Derived], Trail], Iterator[Derived]]] = {
    "ColumnTransformer": _side_by_side,
    "FeatureUnion": _side_by_side,
    "SimpleImputer": _imputed,
    "MissingIndicator": _indicated,
    "KBinsDiscretizer": _binned,
    "OneHotEncoder": _encoded,
    "OrdinalEncoder": _encoded,
    "TargetEncoder": _encoded,
}
