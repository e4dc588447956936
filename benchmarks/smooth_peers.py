"""pyGAM and the explainable boosting machine (EBM) with signs, each as its own manual fits it.

They are not among the `dev` packages, as pyGAM asks for an older SciPy than it needs. Install them with
`pip install --no-deps pygam progressbar2 python-utils interpret-core`.
"""

import contextlib
import io
import warnings

import numpy as np
import pandas as pd

from benchmarks.tables import Case


def _numbers(X: pd.DataFrame, like: pd.DataFrame) -> np.ndarray:
    """pyGAM takes no missing value, and no level that training lacks. They become the median or the mode."""
    columns = []
    for name, known in like.items():
        if isinstance(known.dtype, pd.CategoricalDtype):
            places = pd.Index(known.value_counts().loc[lambda counts: counts > 0].index.tolist())
            columns.append(places.get_indexer(X[name].astype(object)).clip(0))
        else:
            columns.append(X[name].astype(float).fillna(known.astype(float).median()))
    return np.column_stack(columns).astype(float)


def pygam_predictions(case: Case) -> np.ndarray:
    """20 splines a number, with its default search over 11 penalties."""
    import pygam

    X, terms = _numbers(case.X, case.X), []
    for place, (dtype, sign) in enumerate(zip(case.X.dtypes, case.signs, strict=True)):
        constraint = {1: "monotonic_inc", -1: "monotonic_dec", 0: None}[sign]
        if isinstance(dtype, pd.CategoricalDtype) and not sign:
            terms.append(pygam.f(place))
        else:
            terms.append(pygam.s(place, constraints=constraint))
    X_test = _numbers(case.X_test, case.X)
    for place, (name, sign) in enumerate(zip(case.X, case.signs, strict=True)):
        if sign and isinstance(case.X[name].dtype, pd.CategoricalDtype):
            X[:, place], X_test[:, place] = case.X[name].cat.codes, case.X_test[name].cat.codes
    model = (pygam.LogisticGAM if case.y.dtype == bool else pygam.LinearGAM)(pygam.terms.TermList(*terms))
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return model.gridsearch(X, case.y.astype(float), progress=False).predict_mu(X_test)


def ebm_predictions(case: Case) -> np.ndarray:
    """Its default settings, without pairs."""
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    is_yes_no = case.y.dtype == bool
    kind = ExplainableBoostingClassifier if is_yes_no else ExplainableBoostingRegressor
    model = kind(interactions=0, monotone_constraints=case.signs, n_jobs=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(case.X, case.y)
        return model.predict_proba(case.X_test)[:, 1] if is_yes_no else model.predict(case.X_test)
