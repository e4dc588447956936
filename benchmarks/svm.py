"""MonotoneSVC against ReHLine at its default tolerance, and its growth with rows. Both run on one thread.

Each time is of a whole `fit`, input checks included. ReHLine gets the intercept as a ready column of ones.
From the folder that `UPSLOPE_TABLES` names, it also reads german_credit.csv and auto_mpg.csv (both UCI).
"""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from rehline import plqERM_Ridge
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import FOLDER, public_tables, simulated
from upslope import MonotoneSVC
from upslope.arrays import Floats, Ints

TARGETS = {0.001: 2, 0.1: 5, 1.0: 20, 10.0: 50}


class Case(NamedTuple):
    name: str
    X: Floats
    positive: Ints
    signs: list[int]
    order: tuple[int, ...] = ()


def cases() -> Iterator[Case]:
    for table in (*public_tables(), simulated(30_000, 30)._replace(name="Nonlinear effects")):
        yield Case(table.name, table.X.to_numpy(np.float64), table.y > np.median(table.y), table.signs)
    X, benign = load_breast_cancer(return_X_y=True)
    yield Case("Breast cancer", X, benign, [-1] * 10 + [0] * 20)
    X, y = make_classification(10_000, 5, n_redundant=0, random_state=42)
    yield Case("Simulated, decreasing", X, y, [0] * 5, (4, 3, 2, 1, 0))
    X, y = load_digits(return_X_y=True)
    yield Case("Digits over 4", X, y > 4, [1] * 16 + [0] * 48)
    yield (book := loans(50_000))
    yield book._replace(name="Loans, signs that fight the data", signs=[-sign for sign in book.signs])
    X, y = make_classification(20_000, 100, n_informative=30, n_redundant=10, flip_y=0.1, random_state=7)
    yield Case("100 columns, signs and order", X, y, [1] * 20 + [-1] * 20 + [0] * 60, tuple(range(50, 60)))


def untuned_cases() -> Iterator[Case]:
    """Tables that played no part in choosing the solver's constants."""
    if FOLDER is not None:
        credit = pd.read_csv(FOLDER / "german_credit.csv")
        X = pd.get_dummies(credit.drop(columns="default"), drop_first=True)
        signs = [int(name in ("months_loan_duration", "amount", "installment_rate")) for name in X]
        yield Case("German credit", X.to_numpy(np.float64), credit.default == 2, signs)
        cars = pd.read_csv(FOLDER / "auto_mpg.csv", na_values="?").drop(columns="name").dropna()
        X = cars.drop(columns="mpg")
        signs = [{"weight": -1, "horsepower": -1, "model_year": 1}.get(name, 0) for name in X]
        yield Case("Auto MPG", X.to_numpy(np.float64), cars.mpg > cars.mpg.median(), signs)
    rng = np.random.default_rng(23)
    regions = np.eye(16)[(16 * rng.random(80_000) ** 2).astype(int)]
    X = np.hstack([rng.gamma(2, 1, (80_000, 6)), regions])
    effects = np.append(rng.uniform(0.1, 0.6, 6), rng.normal(0, 0.5, 16))
    yield Case("Claims by region", X, rng.poisson(np.exp(X @ effects - 5)) > 0, [1] * 6 + [0] * 16)
    attitude = rng.normal(size=(8_000, 1))
    X = np.clip(np.round(3 + attitude + rng.normal(size=(8_000, 12))), 1, 5)
    yield Case("Survey answers", X, attitude[:, 0] > rng.normal(0.3, 0.5, 8_000), [1] * 12, (0, 1, 2, 3))
    X = rng.standard_t(5, (25_000, 40)).cumsum(axis=1)
    yield Case("Correlated readings", X, X[:, 30] - X[:, 10] > rng.normal(0, 2, 25_000), [0] * 20 + [1] * 20)


def loans(n_rows: int) -> Case:
    """Skewed amounts, counts and flags, and a default on about one row in five."""
    rng = np.random.default_rng(11)
    shape = (n_rows, 6)
    X = np.hstack([rng.lognormal(0, 0.8, shape), rng.poisson(2, shape), rng.random(shape) < 0.2])
    effects = rng.normal(0, 0.6, 18)
    risk = X @ effects + rng.logistic(size=n_rows)
    signs = np.sign(effects).astype(int) * ([1, 1, 0] * 6)
    return Case("Loans", X, risk > np.quantile(risk, 0.8), signs.tolist())


def rare_defaults(n_rows: int) -> Case:
    """The best score is a constant, which puts most rows exactly on the margin."""
    case = loans(n_rows)
    return case._replace(positive=np.random.default_rng(12).random(n_rows) < 0.03 + 0.05 * case.positive)


def compare(case: Case) -> None:
    X, y = np.ascontiguousarray(scale(case.X)), np.where(case.positive, 1.0, -1.0)
    with_ones, unit = np.column_stack([X, np.ones(len(X))]), np.eye(X.shape[1] + 1)
    signs = [sign * unit[index] for index, sign in enumerate(case.signs) if sign]
    G = np.array(signs + [unit[larger] - unit[smaller] for smaller, larger in pairwise(case.order)])

    def outcome(C: float, seconds: float, weights: Floats) -> tuple[str, str, str]:
        objective = C * np.maximum(0, 1 - y * (with_ones @ weights)).sum() + weights @ weights / 2
        return duration(seconds), f"{objective:.9g}", f"{max(0, -(G @ weights).min()):.1g}"

    columns = [title for who in ("Upslope", "ReHLine") for title in (who, "Objective", "Worst violation")]
    heading(f"SVM: {case.name}, {len(X):,} × {X.shape[1]}", "C", *columns, "Converged", "Speed-up", "Target")
    for C, target in TARGETS.items():
        ours = MonotoneSVC(C, monotonic_cst=case.signs, order=case.order).fit(X, y)
        peer = plqERM_Ridge({"name": "svm"}, C=C, A=G, b=np.zeros(len(G)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits = partial(ours.fit, X, y), partial(peer.fit, with_ones, y)
            our_time, peer_time = best_times(*fits, repeats=40, budget=0.25)
        row(
            f"{C:g}",
            *outcome(C, our_time, np.append(ours.coef_, ours.intercept_)),
            *outcome(C, peer_time, peer.coef_),
            " and ".join(who for who, model in (("Upslope", ours), ("ReHLine", peer)) if model.converged_),
            ratio(peer_time, our_time),
            f"{target}×",
        )


def growth(name: str, make: Callable[[int], Case]) -> None:
    heading(f"SVM: {name} at C = 1, by rows", "Rows", "Time", "Peak memory beside X", "Relative gap")
    for n_rows in (10_000, 100_000, 1_000_000):
        case = make(n_rows)
        model = MonotoneSVC(monotonic_cst=case.signs)
        fit = partial(model.fit, scale(case.X), case.positive)
        (seconds,) = best_times(fit)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        gap = model.duality_gap_ / model.objective_
        row(f"{n_rows:,}", duration(seconds), f"{peak / 1e6:.1f} MB", f"{gap:.0e}")


def run() -> None:
    for case in chain(cases(), untuned_cases()):
        compare(case)
    growth("Loans", loans)
    growth("Loans with a rare, barely foreseeable default", rare_defaults)
