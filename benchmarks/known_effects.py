"""Simulated tables whose effects are known, for judging the advice."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression

from upslope.arrays import Floats

KINDS = ("rising", "falling", "U-shaped", "null")
RIGHT_ADVICE = {"rising": "up", "falling": "down", "U-shaped": "neither", "null": "unclear"}

# Each takes a feature's rank, from 0 to 1, and a place in the middle fifth of that range.
_RISING = (
    lambda rank, middle: rank,
    lambda rank, middle: np.sqrt(rank),
    lambda rank, middle: rank**3,
    lambda rank, middle: rank > middle,
    lambda rank, middle: expit(12 * (rank - middle)),
)
_TURNING = (
    lambda rank, middle: (rank - middle) ** 2,
    lambda rank, middle: np.abs(rank - middle),
    lambda rank, middle: -np.exp(-(((rank - middle) / 0.2) ** 2)),
)


class Simulation(NamedTuple):
    X: Floats
    y: Floats
    kinds: list[str]  # by feature


def simulate(seed: int, n_rows: int, loss: str = "squared_error") -> Simulation:
    """Two features of each kind. Some are skewed, coarse or gappy, and correlations reach 0.7.

    An effect's standard deviation is 0.3 to 0.8 of the noise's, and one effect varies with another feature.
    """
    random = np.random.default_rng(seed)
    kinds = random.permutation(KINDS * 2).tolist()
    loadings = random.uniform(-0.85, 0.85, len(kinds))
    normal = random.normal(size=(n_rows, 1)) * loadings
    normal += random.normal(size=normal.shape) * np.sqrt(1 - loadings**2)
    ranks = ndtr(normal)
    X, effects = np.exp(normal), np.zeros(normal.shape)
    for feature, kind in enumerate(kinds):
        rank = ranks[:, feature]
        if random.random() < 0.25:
            X[:, feature] = rank = np.floor(rank * 6) / 5
        if kind != "null":
            shapes = _TURNING if kind == "U-shaped" else _RISING
            effect = 1.0 * shapes[random.integers(len(shapes))](rank, random.uniform(0.4, 0.6))
            sign = {"rising": 1, "falling": -1}.get(kind) or random.choice([-1, 1])
            effects[:, feature] = sign * random.uniform(0.3, 0.8) * (effect - effect.mean()) / effect.std()
    # The other feature rises, and its own effect outweighs what this takes from its slope.
    varied, by = kinds.index("U-shaped"), kinds.index("rising")
    effects[:, varied] *= 1 + 0.15 * effects[:, by] / np.abs(effects[:, by]).max()
    X[random.random(n_rows) < 0.1, random.integers(len(kinds))] = np.nan

    signal = effects.sum(axis=1)
    if loss == "log_loss":
        y = signal + random.logistic(scale=np.sqrt(3) / np.pi, size=n_rows) > 0
    elif loss == "poisson":
        y = random.poisson(4 * np.exp(signal / 2))
    elif loss == "gamma":
        y = random.gamma(4, np.exp(signal / 2))
    else:
        y = signal + random.normal(size=n_rows)
    return Simulation(X, y.astype(np.float64), kinds)


def credit_like(seed: int, n_rows: int) -> Simulation:
    """20 features in four correlated families, and an outcome that about one row in five has.

    Fourteen have an effect, most of them weak. Some are skewed, counts or mostly zero.
    """
    random = np.random.default_rng(seed)
    kinds = random.permutation(["rising", "falling"] * 7 + ["null"] * 6).tolist()
    factors = 0.6 * random.normal(size=(n_rows, 1)) + 0.8 * random.normal(size=(n_rows, 4))
    loadings = random.uniform(0.6, 0.95, len(kinds)) * random.choice([-1, 1], len(kinds))
    X = factors[:, np.arange(len(kinds)) % 4] * loadings
    X += random.normal(size=X.shape) * np.sqrt(1 - loadings**2)
    forms = (lambda z: z, lambda z: np.exp(0.7 * z), lambda z: np.floor(np.exp(z)), lambda z: z.clip(0.5))
    signal = np.zeros(n_rows)
    for feature, kind in enumerate(kinds):
        values = X[:, feature] = forms[random.integers(len(forms))](X[:, feature])
        rank = np.sort(values).searchsorted(values) / n_rows
        shape = _RISING[random.integers(len(_RISING))]
        effect = values.clip(max=np.quantile(values, 0.99)) if random.random() < 0.5 else shape(rank, 0.5)
        size = {"rising": 1, "falling": -1, "null": 0}[kind] * (0.08 + random.exponential(0.17))
        signal += size * (effect - effect.mean()) / effect.std()
    return Simulation(X, 1.0 * (signal + random.logistic(size=n_rows) > 1.7), kinds)


def logistic_scores(X: Floats, y: Floats) -> Floats:
    """Each coefficient of a plain logistic fit, in standard errors."""
    design = (X - X.mean(axis=0)) / X.std(axis=0)
    fit = LogisticRegression(C=1e6, solver="newton-cholesky").fit(design, y)
    chances, design = fit.predict_proba(design)[:, 1], np.column_stack([design, np.ones(len(y))])
    variances = np.linalg.inv(design.T * (chances * (1 - chances)) @ design).diagonal()
    return fit.coef_[0] / np.sqrt(variances[:-1])
