"""Everything about each loss: its names, the targets that it takes, its error and its slopes.

docs/contributing.md says how to add one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import logit, xlogy

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.kernels.jit import as_int, helper
from upslope.model.ordered import best_cuts, ranked_probability_errors
from upslope.model.output import Link
from upslope.trees.splitting import float_of

NumericLossName = Literal["squared_error", "poisson", "gamma", "tweedie", "quantile"]
LossName = Literal[NumericLossName, "log_loss"]
SQUARED_ERROR, LOG_LOSS, POISSON, GAMMA, TWEEDIE, QUANTILE, ORDERED = range(7)  # The kernel's branches.

# A leaf with few events has a tiny hessian and an unreliable Newton step. Like LightGBM and XGBoost, damp it.
POISSON_DAMPING = float(np.exp(0.7))
MAX_LOG_STEP = 8.0  # The most that a leaf may add to a logarithm, before the learning rate.
LARGEST_LOG = 200.0
LEAST_PROBABILITY = 1e-6  # A forest can predict exactly 0 or 1, and one such miss would cost infinitely much.
MEDIAN_ROWS = 2000
TAIL_PENALTY = 5.0
QUANTILE_WIDTH = 0.5  # Misses below this share of the mean miss count as near the quantile.


class Scaled(NamedTuple):
    """The raw output is `base + unit × state`. Fading draws the state towards 0."""

    base: float
    unit: float
    y: Floats  # The target, as `pull_and_hessian` takes it.
    constant: float = 0.0  # The loss's own parameter there, such as the quantile or the power.
    first_state: float = 0.0


@dataclass(frozen=True)
class Loss(ABC):
    name: ClassVar[LossName]
    title: ClassVar[str]
    suits: ClassVar[str]  # The targets that it is for.
    link: ClassVar[Link]
    branch: ClassVar[int]
    lightgbm: ClassVar[str]  # Those libraries' names for the objective.
    xgboost: ClassVar[str]
    # The name and meaning of the mean of `errors`, unless every model is measured by it anyway.
    measure: ClassVar[tuple[str, str] | None] = None
    needs: ClassVar[str] = ""  # What `takes` asks of the target.
    counts_events: ClassVar[bool] = False  # The rows above zero may be few, and folds must share them out.
    balances: ClassVar[bool] = False  # The predictions of the training rows add up to their target.

    cuts: tuple[float, ...] = field(default=(), kw_only=True, repr=False)  # between ordered classes

    @property
    def penalty(self) -> float:
        """An L2 penalty that the loss needs in any case."""
        return 0.0

    def takes(self, y: Floats) -> bool:
        return True

    def check(self, y: Floats) -> None:
        if not self.takes(y):
            raise InputError(
                f"{self.title} loss needs a target {self.needs}, but it runs from {y.min():g} to "
                f"{y.max():g}. Leave out such rows, or use squared error."
            )

    def refitted(self, y: Floats, raw: Floats, weights: Floats | None) -> Self:
        """With the cut-points, if it has any, that suit these raw outputs."""
        if not self.cuts:
            return self
        return replace(self, cuts=tuple(best_cuts(raw, y, weights, len(self.cuts) + 1).tolist()))

    @property
    def edges(self) -> Floats:
        """The class of rank k lies between entries k and k + 1."""
        return np.array([-2 * LARGEST_LOG, *self.cuts, 2 * LARGEST_LOG])

    @abstractmethod
    def errors(self, y: Floats, predicted: Floats) -> Floats:
        """Each row's loss, which is zero for a perfect prediction."""

    @abstractmethod
    def scaled(self, y: Floats, weights: Floats | None) -> Scaled: ...


@dataclass(frozen=True)
class SquaredError(Loss):
    name, title, suits, link, branch = "squared_error", "Squared error", "averages", "identity", SQUARED_ERROR
    lightgbm, xgboost = "regression", "reg:squarederror"

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return (y - predicted) ** 2

    def scaled(self, y: Floats, weights: Floats | None) -> Scaled:
        # Start at the mean, but fade towards the median, so that one wild value does not draw the rest.
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        rows = rows[:: 1 + len(rows) // MEDIAN_ROWS]
        scaled = _centred(y, weighted_quantile(y[rows], 0.5, None if weights is None else weights[rows]))
        return scaled._replace(first_state=float(np.average(scaled.y, weights=weights)))


@dataclass(frozen=True)
class LogLoss(Loss):
    name, title, suits, link, branch = "log_loss", "Log loss", "yes or no", "logit", LOG_LOSS
    lightgbm, xgboost, counts_events = "binary", "binary:logistic", True

    def takes(self, y: Floats) -> bool:
        return bool(y.min() < y.max())

    def check(self, y: Floats) -> None:
        if not self.takes(y):
            raise InputError(
                "The rows to train on have only one class. Give rows of two classes, with weight."
            )

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return -np.log(np.maximum(np.where(y == 1, predicted, 1 - predicted), LEAST_PROBABILITY))

    def scaled(self, y: Floats, weights: Floats | None) -> Scaled:
        # Weights can round one class away.
        base = float(logit(np.clip(np.average(y, weights=weights), 1e-15, 1 - 1e-15)))
        return Scaled(base, 1.0, y.copy(), base)


@dataclass(frozen=True)
class OrderedLogLoss(Loss):
    """The cumulative-logit likelihood (McCullagh, 1980) of ranks. A fit alternates with `refitted`."""

    name, title, suits, link, branch = "log_loss", "Log loss", "ordered classes", "logit", ORDERED

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        """Fits are judged by the ranked probability score, which one wild miss cannot dominate."""
        return ranked_probability_errors(y, logit(predicted), self.cuts)

    def scaled(self, y: Floats, weights: Floats | None) -> Scaled:
        return Scaled(0.0, 1.0, y.copy())


def log_loss(n_cuts: int) -> Loss:
    """For ordered classes with this many cut-points between them, or with none for yes and no."""
    return OrderedLogLoss(cuts=(0.0,) * n_cuts) if n_cuts else LOSSES["log_loss"]


@dataclass(frozen=True)
class _Amounts(Loss):
    """The variance grows as the mean to some `power`."""

    link, needs, balances = "log", "of zero or more, and not all zero", True
    power: float = 1.0

    def takes(self, y: Floats) -> bool:
        return bool(y.min() >= 0 and y.any())

    def scaled(self, y: Floats, weights: Floats | None) -> Scaled:
        mean = float(np.average(y, weights=weights))
        return Scaled(float(np.log(mean)), 1.0, y / mean, self.power)


@dataclass(frozen=True)
class Poisson(_Amounts):
    name, title, suits, branch = "poisson", "Poisson", "counts", POISSON
    lightgbm, xgboost, counts_events = "poisson", "count:poisson", True
    measure = "Poisson deviance", "The average miss, measured as suits counts and rates. Lower is better."

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return 2 * (xlogy(y, y / predicted) - y + predicted)


@dataclass(frozen=True)
class Gamma(_Amounts):
    name, title, suits, branch = "gamma", "Gamma", "amounts", GAMMA
    lightgbm, xgboost, needs, balances = "gamma", "reg:gamma", "above zero", False
    measure = "Gamma deviance", "The average miss relative to the size of the amount. Lower is better."
    power: float = 2.0

    def takes(self, y: Floats) -> bool:
        return bool(y.min() > 0)

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return 2 * (np.log(predicted / y) + y / predicted - 1)


@dataclass(frozen=True)
class Tweedie(_Amounts):
    name, title, suits, branch = "tweedie", "Tweedie", "amounts with many zeros", TWEEDIE
    lightgbm, xgboost, counts_events = "tweedie", "reg:tweedie", True
    measure = (
        "Tweedie deviance",
        "The average miss, measured as suits amounts with many zeros. Lower is better.",
    )
    power: float = 1.5

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        low, high = 1 - self.power, 2 - self.power
        return 2 * (y**high / (low * high) - y * predicted**low / low + predicted**high / high)


@dataclass(frozen=True)
class LogLinkSquaredError(_Amounts):
    """Judged by squared error, with effects that multiply. Larger amounts count as noisier in training."""

    name, title, suits, branch = "squared_error", "With a log link, squared error", "averages", TWEEDIE
    lightgbm, xgboost = Poisson.lightgbm, Poisson.xgboost

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return SquaredError().errors(y, predicted)


@dataclass(frozen=True)
class Quantile(Loss):
    name, title, suits, link, branch = "quantile", "Quantile", "a percentile", "identity", QUANTILE
    lightgbm, xgboost = "quantile", "reg:quantileerror"
    measure = (
        "Pinball loss",
        "The average miss, with one side counting more as the percentile asks. Lower is better.",
    )
    quantile: float = 0.5

    @property
    def penalty(self) -> float:
        """A far quantile rests on the few rows beyond it."""
        return TAIL_PENALTY * abs(2 * self.quantile - 1)

    def errors(self, y: Floats, predicted: Floats) -> Floats:
        return (y - predicted) * (self.quantile - (y < predicted))

    def scaled(self, y: Floats, weights: Floats | None) -> Scaled:
        return _centred(y, weighted_quantile(y, self.quantile, weights))._replace(constant=self.quantile)


LOSSES: dict[LossName, Loss] = {
    loss.name: loss for loss in (SquaredError(), LogLoss(), Poisson(), Gamma(), Tweedie(), Quantile())
}


def loss_of(name: LossName, power: float = 1.5, quantile: float = 0.5, log_link: bool = False) -> Loss:
    """The named loss, with whichever of these settings it has."""
    if name == "tweedie":
        return Tweedie(float(power))
    if name == "quantile":
        return Quantile(float(quantile))
    return LogLinkSquaredError() if name == "squared_error" and log_link else LOSSES[name]


def weighted_quantile(y: Floats, share: float, weights: Floats | None) -> float:
    return float(np.quantile(y, share, method="inverted_cdf", weights=weights))


def _centred(y: Floats, base: float) -> Scaled:
    unit = float(np.abs(y - base).max()) or 1.0
    return Scaled(base, unit, (y - base) / unit)


@helper
def _exp(x: float) -> float:
    """To ten digits. Unlike the C library's, it vectorises, and every row needs one for every tree."""
    x = min(max(x, -LARGEST_LOG), LARGEST_LOG)
    doublings = np.floor(x * 1.4426950408889634 + 0.5)
    rest = x - doublings * 0.6931471805599453
    series = 1 / 120 + rest * (1 / 720 + rest * (1 / 5040 + rest * (1 / 40320)))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * series))))
    return float(series * float_of((as_int(doublings) + 1023) << 52))


@helper
def ordered_pull_and_hessian(edges: Floats, rank: float, state: float) -> tuple[float, float]:
    """Those of two yes/no losses: a yes at the class's lower edge, and a no at its upper one."""
    up, lower = pull_and_hessian(LOG_LOSS, -edges[as_int(rank)], 1.0, state, 0.0)
    down, upper = pull_and_hessian(LOG_LOSS, -edges[as_int(rank) + 1], 0.0, state, 0.0)
    return up + down, lower + upper


@helper
def pull_and_hessian(
    branch: int, constant: float, y: float, state: float, miss: float
) -> tuple[float, float]:
    """The negative gradient and the hessian of a row's loss in its state. `miss` is the rows' mean miss."""
    if branch == SQUARED_ERROR:
        return y - state, 1.0
    if branch == QUANTILE:
        # The loss has no curvature, so take that of a parabola that lies above it (Hunter and Lange, 2000).
        # Leaves are then Newton steps like any others, and nothing rewrites them after the constraint.
        # Its kink is rounded off, or trees would settle on single rows.
        width = QUANTILE_WIDTH * miss
        pull = constant - 0.5 + min(max((y - state) / width, -0.5), 0.5)
        return pull * width, 2 * constant * (1 - constant) * width / (abs(y - state) + width)
    if branch == LOG_LOSS:
        odds = _exp(state + constant)
        no = 1 / (1 + odds)
        return (y - (1 - y) * odds) * no, odds * no * no
    mean = _exp(state)
    if branch == POISSON:
        return y - mean, mean * POISSON_DAMPING
    if branch == GAMMA:
        return y / mean - 1, y / mean
    # Exact at power 1.5, and right on average at any other. A step then never exceeds 2.
    factor = _exp((1 - constant) * state)
    return (y - mean) * factor, (y + mean) / 2 * factor
