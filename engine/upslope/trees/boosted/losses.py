"""Boosting's losses.

Training keeps one *state* a row: the prediction, or for log loss the odds. Where the raw output is a
logarithm, a leaf multiplies the state, so that no exponential is needed row by row.
"""

from typing import Literal

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.kernels.jit import helper
from upslope.model.estimator import Link

Loss = Literal["squared_error", "log_loss", "poisson", "gamma"]
LINKS: dict[Loss, Link] = {"squared_error": "identity", "log_loss": "logit", "poisson": "log", "gamma": "log"}
SQUARED_ERROR, LOG_LOSS, POISSON, GAMMA = range(4)  # in the order of LINKS

# A leaf with few events has a tiny hessian and an unreliable Newton step. Like LightGBM and XGBoost, damp it.
POISSON_DAMPING = float(np.exp(0.7))
MAX_LOG_STEP = 8.0  # The most that a leaf may add to a logarithm, before the learning rate.
STATE_RANGE = 1e100


def check_target(loss: Loss, y: Floats) -> None:
    if loss == "poisson" and (y.min() < 0 or not y.any()):
        raise InputError(
            f"Poisson loss needs counts or rates of zero or more, and not all zero, but the target runs from "
            f"{y.min():g} to {y.max():g}. Use squared error."
        )
    if loss == "gamma" and y.min() <= 0:
        raise InputError(
            f"Gamma loss needs a target above zero, but the smallest is {y.min():g}. Leave out such rows, "
            "or use Poisson loss or squared error."
        )
    if loss == "log_loss" and y.min() == y.max():
        raise InputError("The rows to train on have only one class. Give rows of two classes, with weight.")


def training_loss(loss: Loss, y: Floats, raw: Floats) -> Floats:
    """Each row's loss, less any term that does not depend on the model."""
    if loss == "squared_error":
        return (y - raw) ** 2
    if loss == "log_loss":
        return np.logaddexp(0, raw) - y * raw
    return np.exp(raw) - y * raw if loss == "poisson" else y * np.exp(-raw) + raw


@helper
def pull_and_hessian(loss: int, y: float, state: float) -> tuple[float, float]:
    """The negative gradient and the hessian of a row's loss in the raw output."""
    if loss == SQUARED_ERROR:
        return y - state, 1.0
    if loss == LOG_LOSS:
        no = 1 / (1 + state)
        return (y - (1 - y) * state) * no, state * no * no
    if loss == POISSON:
        return y - state, state * POISSON_DAMPING
    return y / state - 1, y / state
