"""Seeded pipelines over scikit-learn's transformers, with each library's models at their end."""

import warnings

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, linear_model
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from tests.interchange.sources import pick

GRADES = ["poor", "fair", "good", "fine"]


def table(seed=0, n=240, gaps=0.1):
    """Each number takes few values, which makes an exhaustive search possible."""
    random = np.random.default_rng(seed)
    area, debt = random.integers(1, 7, n) * 17.3, random.integers(0, 5, n) / 10
    town, grade = random.choice(4, n, p=[0.5, 0.3, 0.17, 0.03]), random.integers(4, size=n)
    y = area / 30 - 4 * debt * (town % 2) + town / 2 + grade / 2 + random.normal(size=n) / 2
    X = pd.DataFrame(
        {
            "floor area": area,
            "town": np.array(list("NSEW"))[town],
            "debt": debt,
            "grade": np.array(GRADES)[grade],
        }
    )
    return X.mask(random.random(X.shape) < gaps).assign(id=[f"row {row}" for row in range(n)]), y


def number_steps(random, fills, positive):
    maps = [
        [],
        [steps.StandardScaler()],
        [steps.RobustScaler()],
        [steps.MinMaxScaler(clip=True)],
        [steps.MaxAbsScaler()],
        [steps.FunctionTransformer(np.log1p), steps.StandardScaler()],
        [steps.FunctionTransformer(np.negative)],
        [steps.FunctionTransformer(np.log if positive else np.sqrt)],
        [steps.PowerTransformer("box-cox" if positive else "yeo-johnson")],
        [steps.QuantileTransformer(n_quantiles=9, output_distribution=pick(random, "uniform", "normal"))],
    ]
    if not fills:
        return pick(random, *maps)
    bins = steps.KBinsDiscretizer(3, strategy="uniform", encode=pick(random, "ordinal", "onehot"))
    maps += [[bins], [steps.StandardScaler(), bins]]
    return [SimpleImputer(strategy=pick(random, "mean", "median")), *pick(random, *maps)]


def level_steps(random, fills, order=None):
    unseen = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
    encoder = pick(
        random,
        steps.OneHotEncoder(handle_unknown="ignore"),
        steps.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20, sparse_output=False),
        steps.OneHotEncoder(handle_unknown="ignore", drop="first"),
        steps.OrdinalEncoder(categories=[order] if order else "auto", **unseen),
        steps.TargetEncoder(target_type="continuous", cv=2),
    )
    imputer = pick(random, {"strategy": "most_frequent"}, {"strategy": "constant", "fill_value": "gap"})
    return [SimpleImputer(**imputer, add_indicator=False), encoder] if fills else [encoder]


def last_step(random, classifies):
    kind = "Classifier" if classifies else "Regressor"
    small = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
    lines = [linear_model.Ridge(), linear_model.Lasso(0.01), linear_model.PoissonRegressor(max_iter=20)]
    return pick(
        random,
        getattr(lightgbm, f"LGBM{kind}")(**small, min_child_samples=3, verbose=-1, n_jobs=1),
        getattr(xgboost, f"XGB{kind}")(**small, n_jobs=1),
        getattr(ensemble, f"RandomForest{kind}")(**small),
        getattr(ensemble, f"GradientBoosting{kind}")(**small),
        linear_model.LogisticRegression(max_iter=20) if classifies else pick(random, *lines),
    )


def wrapped(random, model, classifies):
    if classifies:
        options = {"method": pick(random, "sigmoid", "isotonic"), "ensemble": pick(random, True, False)}
        return CalibratedClassifierCV(model, cv=2, **options)
    options = pick(
        random,
        {"func": np.log1p, "inverse_func": np.expm1},
        {"transformer": steps.StandardScaler()},
        {"transformer": steps.PowerTransformer()},
        {"transformer": steps.QuantileTransformer(n_quantiles=9)},
    )
    return TransformedTargetRegressor(model, **options)


def pipeline(seed, X, y, wraps=False, shuffle=0):
    random = np.random.default_rng(seed)
    classifies = random.random() < 0.5
    last = last_step(random, classifies)
    needs_filling = "Gradient" in type(last).__name__ or "linear" in type(last).__module__
    is_sparse = random.random() < 0.5
    fills = needs_filling or random.random() < 0.5 or (is_sparse and "Forest" in type(last).__name__)
    parts = {
        "floor area": number_steps(random, fills, True),
        "debt": number_steps(random, fills, False),
        "town": level_steps(random, fills),
        "grade": level_steps(random, fills, GRADES),
    }
    parts = [(name, make_pipeline(*own) if own else "passthrough", [name]) for name, own in parts.items()]
    if random.random() < 0.3:
        parts.append(("again", SimpleImputer(add_indicator=True), ["debt"]))
    first = [ColumnTransformer(parts, sparse_threshold=float(is_sparse))]
    first += pick(random, [], [], [VarianceThreshold(0.01)], [steps.StandardScaler(with_mean=False)])
    if wraps and not isinstance(last, linear_model.PoissonRegressor):
        is_outside = random.random() < 0.5
        model = make_pipeline(*first, last if is_outside else wrapped(random, last, classifies))
        model = wrapped(random, model, classifies) if is_outside else model
    else:
        model = make_pipeline(*first, last)
    np.random.seed(shuffle)  # noqa: NPY002 (a target encoder shuffles with it)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, (y > np.median(y)).astype(int) if classifies else np.exp(y / 3))
