"""The SVM by its definition: the objective, the constraints, Clarabel's optimum and awkward problems."""

from dataclasses import dataclass
from itertools import pairwise

import clarabel
import numpy as np
from scipy import sparse

from upslope import MonotoneSVC


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray  # −1 or 1
    C: float
    signs: np.ndarray
    order: list
    weights: np.ndarray
    intercept: bool = True

    def fit(self):
        model = MonotoneSVC(self.C, monotonic_cst=self.signs, order=self.order, fit_intercept=self.intercept)
        return model.fit(self.X, self.y, self.weights)

    def objective(self, coefficients, intercept):
        losses = np.maximum(0, 1 - self.y * (self.X @ coefficients + intercept))
        return self.C * self.weights @ losses + (coefficients @ coefficients + intercept**2) / 2

    def constraints(self):
        """G, for G·β ≥ 0."""
        unit = np.eye(self.X.shape[1])
        rows = [sign * unit[index] for index, sign in enumerate(self.signs) if sign]
        rows += [unit[larger] - unit[smaller] for smaller, larger in pairwise(self.order)]
        return np.array(rows).reshape(-1, len(unit))

    def clarabel(self):
        """Its optimal objective, or None where it does not reach its own tolerance."""
        n_rows, n_features = self.X.shape
        margins = np.column_stack([self.X, np.full(n_rows, float(self.intercept))]) * self.y[:, None]
        links, losses = np.pad(self.constraints(), ((0, 0), (0, 1))), sparse.eye(n_rows)
        at_least = sparse.bmat([[margins, losses], [None, losses], [sparse.coo_matrix(links), None]], "csc")
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-14, 1e-9, 1e-10
        unit = 1.0
        for _ in range(
            2
        ):  # Its tolerance is absolute below 1, so a small objective is solved again, scaled up.
            solution = clarabel.DefaultSolver(
                sparse.diags(np.r_[np.ones(n_features + 1), np.zeros(n_rows)] / unit, format="csc"),
                np.r_[np.zeros(n_features + 1), self.C * self.weights] / unit,
                -at_least,
                -np.r_[np.ones(n_rows), np.zeros(n_rows + len(links))],
                [clarabel.NonnegativeConeT(at_least.shape[0])],
                settings,
            ).solve()
            if str(solution.status) == "Solved" and solution.obj_val > 0.1:
                return solution.obj_val * unit
            unit *= abs(solution.obj_val)
        return None


KINDS = (
    "noisy",
    "separable",
    "duplicate rows",
    "tied",
    "constant",
    "collinear",
    "unscaled",
    "rare",
    "outliers",
    "wide",
    "very wide",
)


def random_problem(rng, kinds, C, n_rows):
    """A problem that is awkward in each of the given ways, with random signs, order and weights."""
    n_features = rng.integers(3, 13)
    if "wide" in kinds:
        n_rows, n_features = rng.integers(5, 40), rng.integers(40, 100)
    if "very wide" in kinds:
        n_rows, n_features = rng.integers(5, 60), rng.integers(210, 400)
    X = rng.normal(size=(n_rows, n_features))
    if "tied" in kinds:
        X = rng.integers(0, 3, X.shape).astype(float)
    if "duplicate rows" in kinds:
        X = X[rng.integers(0, min(n_rows, 25), n_rows)]
    truth = rng.normal(size=n_features)
    score = X @ truth + (0 if "separable" in kinds else 2 * rng.normal(size=n_rows))
    y = np.where(score > np.quantile(score, 0.99 if "rare" in kinds else 0.5), 1.0, -1.0)
    y[score.argmax()], y[score.argmin()] = 1, -1
    if "outliers" in kinds:
        X[rng.integers(0, n_rows, 3)] *= 1000
    if "constant" in kinds:
        X[:, 0], X[:, 2] = 0, 3
    if "unscaled" in kinds:
        X = (X + rng.choice([0, 0, 5, 100], n_features)) * 10.0 ** rng.integers(-3, 6, n_features)
    if "collinear" in kinds:
        X[:, -1], X[:, -2] = X[:, 0], X[:, 0] - 2 * X[:, 1]
    signs = np.sign(truth) if rng.random() < 0.5 else rng.choice([-1, 1], n_features)
    signs = signs.astype(int) * (rng.random(n_features) < rng.choice([0, 0.3, 1]))
    order = rng.permutation(n_features)[: rng.choice([0, 0, 3, n_features])]
    if rng.random() < 0.5:
        order = order[np.argsort(truth[order])]
    weights = np.ones(n_rows)
    if rng.random() < 0.4:
        weights = rng.lognormal(0, 1.5, n_rows) * (rng.random(n_rows) < 0.9)
        weights[[score.argmax(), score.argmin()]] = 1
    return Problem(X, y, C, signs, order.tolist(), weights, bool(rng.random() < 0.8))
