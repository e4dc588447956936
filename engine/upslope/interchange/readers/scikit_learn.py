"""scikit-learn's fitted trees, forests, boosting and linear models.

A row goes left if float32(x) <= threshold, except in histogram boosting, which compares in float64.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn import ensemble, linear_model, svm, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from upslope.interchange.limits import ON_A_GRID, ONE_OUTPUT, Unsupported
from upslope.interchange.model import Origin, imported
from upslope.interchange.nodes import LEAF, Gathering, Nodes, SourceTree, column_names, float32_bound
from upslope.interchange.source_schema import SourceSchema
from upslope.interchange.terms import Terms
from upslope.model.fitted import FittedModel
from upslope.model.output import Link
from upslope.model.schema import Column

_TREES = (
    tree.DecisionTreeRegressor,
    tree.DecisionTreeClassifier,
    tree.ExtraTreeRegressor,
    tree.ExtraTreeClassifier,
)
_FORESTS = (
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
_BOOSTING = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
_HISTOGRAM = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)

_LINEAR = """LinearRegression Ridge RidgeCV Lasso LassoCV LassoLars LassoLarsCV LassoLarsIC Lars LarsCV
ElasticNet ElasticNetCV OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV BayesianRidge ARDRegression
HuberRegressor TheilSenRegressor QuantileRegressor SGDRegressor PoissonRegressor GammaRegressor
TweedieRegressor LogisticRegression LogisticRegressionCV RidgeClassifier RidgeClassifierCV SGDClassifier"""
_LINES = (*(getattr(linear_model, name) for name in _LINEAR.split()), svm.LinearSVC, svm.LinearSVR)


def from_scikit_learn(source: Any) -> FittedModel:
    kind = type(source)
    if kind not in (*_TREES, *_FORESTS, *_BOOSTING, *_HISTOGRAM, *_LINES):
        raise Unsupported(f"a {kind.__name__} is not a tree, forest, boosting or linear model", ON_A_GRID)
    check_is_fitted(source)
    if getattr(source, "n_outputs_", 1) > 1:
        raise Unsupported(f"it predicts {source.n_outputs_} outputs", ONE_OUTPUT)
    classes = source.classes_ if is_classifier(source) else None
    if classes is not None and len(classes) != 2:
        raise Unsupported(f"it predicts {len(classes)} class(es), not two", ONE_OUTPUT)
    given = list(getattr(source, "feature_names_in_", []))
    columns = [Column(name) for name in column_names(given, source.n_features_in_)]
    if kind in _LINES:
        return _line(source, SourceSchema(tuple(columns), bool(given)), classes)
    link: Link = "identity"
    if kind in _HISTOGRAM:
        if not isinstance(source.loss, str):
            raise Unsupported("its loss is an object with a link of its own", ON_A_GRID)
        link = "logit" if classes is not None else "log" if source.loss in ("poisson", "gamma") else link
        nodes = _histogram_nodes(source, columns)
    elif kind in _BOOSTING:
        link = "logit" if classes is not None else link
        factor = source.learning_rate * (2 if source.loss == "exponential" else 1)
        nodes = _tree_nodes(source, source.estimators_[:, 0], factor, _start(source))
    else:
        members = getattr(source, "estimators_", [source])
        nodes = _tree_nodes(source, members, 1 / len(members), 0.0)
    signs = getattr(source, "monotonic_cst", None)
    if isinstance(signs, dict):
        signs = [signs.get(name, 0) for name in given]
    objective = source.loss if hasattr(source, "loss") else str(source.criterion)
    level: Any = getattr(source, "quantile", getattr(source, "alpha", None))
    quantile = float(level) if objective == "quantile" else 0.5 if objective == "absolute_error" else None
    origin = Origin("scikit-learn", objective, link, quantile=quantile)
    model = imported(nodes, SourceSchema(tuple(columns), bool(given)), origin, classes, signs)
    return FittedModel(model.form.with_inputs(takes_missing=get_tags(source).input_tags.allow_nan))


def _line(source: Any, schema: SourceSchema, classes: Any) -> FittedModel:
    slopes = np.atleast_2d(source.coef_.toarray() if sparse.issparse(source.coef_) else source.coef_)
    if len(slopes) > 1:
        raise Unsupported(f"it predicts {len(slopes)} outputs", ONE_OUTPUT)
    name, options = type(source).__name__, source.get_params()
    if options.get("loss") == "modified_huber":
        raise Unsupported("its chances are not those of a logistic regression", ON_A_GRID)
    power = {"PoissonRegressor": 1, "GammaRegressor": 2}.get(name, options.get("power", 0))
    is_log = options.get("link", "auto") == "log" or (options.get("link", "auto") == "auto" and power > 0)
    link: Link = "logit" if hasattr(source, "predict_proba") else "log" if is_log else "identity"
    objective = {1: "poisson", 2: "gamma"}.get(power, "tweedie" if 1 < power < 2 else "linear")
    origin = Origin("scikit-learn", objective, link, quantile=options.get("quantile"))
    terms = Terms.of_line(float(np.ravel(source.intercept_)[0]), slopes[0])
    if options.get("multi_class") == "multinomial":  # Its chances are the softmax of -score and score.
        terms = terms.scaled(2)
    model = imported(terms, schema, replace(origin, power=power if objective == "tweedie" else None), classes)
    return FittedModel(model.form.with_inputs(takes_missing=False))


def _start(source: Any) -> float:
    """The raw output that boosting started from."""
    first = source.init_
    if isinstance(first, str):
        return 0.0
    if type(first) is DummyRegressor:
        return float(np.ravel(first.constant_)[0])
    if type(first) is DummyClassifier and first.strategy == "prior":
        return float(logit(first.class_prior_[1]))
    raise Unsupported(f"it starts from a {type(first).__name__}, not from a constant", ON_A_GRID)


def _tree_nodes(source: Any, members: Any, factor: float, base: float) -> Nodes:
    """If the source refuses missing values, they go right, as the largest number does."""
    gathering, takes_missing = Gathering(), get_tags(source).input_tags.allow_nan
    for own in (member.tree_ for member in members):
        features = np.where(own.children_left < 0, LEAF, own.feature)
        missing_left = own.missing_go_to_left.astype(bool) & takes_missing
        links = own.children_left, own.children_right, own.value[:, 0, -1] * factor
        gathering.add(SourceTree(features, float32_bound(own.threshold), missing_left, *links))
    return gathering.nodes(base)


def _histogram_nodes(source: Any, columns: list[Column]) -> Nodes:
    """Also gives `columns` their levels. scikit-learn has no public view of these trees."""
    order = np.arange(len(columns))
    if source.is_categorical_ is not None:
        order = np.argsort(~source.is_categorical_, kind="stable")  # Its trees number the categories first.
        encoder = source._preprocessor.named_transformers_["encoder"]
        for index, levels in zip(order, encoder.categories_, strict=False):
            known = Column.infer("", pd.Series(pd.Categorical([], pd.Index(levels).dropna()))).levels
            columns[index] = replace(columns[index], kind="category" if known else "number", levels=known)
    gathering = Gathering()
    for (predictor,) in source._predictors:
        own = predictor.nodes
        is_leaf = own["is_leaf"] != 0
        bits = np.unpackbits(
            predictor.raw_left_cat_bitsets.astype("<u4").view(np.uint8), 1, bitorder="little"
        )
        sets = {
            node: np.flatnonzero(bits[own["bitset_idx"][node]]).astype(np.int32)
            for node in np.flatnonzero((own["is_categorical"] != 0) & ~is_leaf).tolist()
        }
        tests = np.where(is_leaf, LEAF, order[own["feature_idx"]]), own["num_threshold"]
        links = own["missing_go_to_left"], own["left"], own["right"], own["value"]
        gathering.add(SourceTree(*tests, *links), sets, going_left=True)
    return gathering.nodes(float(source._baseline_prediction.item()))
