"""LightGBM and XGBoost with signs, each tuned as a careful user would.

Rate 0.05, 80% of the rows; three sizes of tree, with half or all of the columns; up to 1,500 trees, stopped
after 50 rounds on a fifth of the training rows. The best is refitted on all of them.
"""

from itertools import product

import lightgbm
import xgboost
from sklearn.model_selection import train_test_split

from benchmarks.tables import Case

MOST_TREES, PATIENCE = 1500, 50
COLUMN_SHARES = (0.5, 1.0)


def _validation_split(case: Case) -> list:
    classes = case.y if case.y.dtype == bool else None
    return train_test_split(case.X, case.y, test_size=0.2, random_state=0, stratify=classes)


def tuned_lightgbm(case: Case, n_jobs: int):
    X, X_held, y, y_held = _validation_split(case)
    kind, tried = lightgbm.LGBMClassifier if y.dtype == bool else lightgbm.LGBMRegressor, []
    for leaves, share in product((4, 16, 64), COLUMN_SHARES):
        model = kind(
            n_estimators=MOST_TREES,
            learning_rate=0.05,
            subsample=0.8,
            subsample_freq=1,
            num_leaves=leaves,
            colsample_bytree=share,
            min_child_samples=10,
            monotone_constraints=case.signs,
            monotone_constraints_method="intermediate",
            random_state=0,
            n_jobs=n_jobs,
            verbose=-1,
        )
        model.fit(
            X, y, eval_set=[(X_held, y_held)], callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)]
        )
        tried.append((min(model.best_score_["valid_0"].values()), model))
    best = min(tried, key=lambda pair: pair[0])[1]
    return best.set_params(n_estimators=best.best_iteration_).fit(case.X, case.y)


def tuned_xgboost(case: Case, n_jobs: int):
    X, X_held, y, y_held = _validation_split(case)
    kind, tried = xgboost.XGBClassifier if y.dtype == bool else xgboost.XGBRegressor, []
    for depth, share in product((2, 4, 7), COLUMN_SHARES):
        model = kind(
            n_estimators=MOST_TREES,
            learning_rate=0.05,
            subsample=0.8,
            max_depth=depth,
            colsample_bytree=share,
            monotone_constraints=tuple(case.signs),
            early_stopping_rounds=PATIENCE,
            enable_categorical=True,
            random_state=0,
            n_jobs=n_jobs,
        )
        tried.append(model.fit(X, y, eval_set=[(X_held, y_held)], verbose=False))
    best = min(tried, key=lambda model: model.best_score)
    return best.set_params(n_estimators=best.best_iteration + 1, early_stopping_rounds=None).fit(
        case.X, case.y
    )
