"""Which measures suit an experiment, and how each is worked out and written."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from upslope.data.units import Quantity
from upslope.experiment.opening import cutoff
from upslope.experiment.pair import Pair
from upslope.explain.stability import estimates
from upslope.explain.stability.estimates import Estimate, Outcomes, ratio_study

Measure = Literal[
    "gap",
    "error",
    "auc",
    "approval",
    "median",
    "cod",
    "prd",
    "impact",
    "wrong",
    "false_yes",
    "false_no",
    "ratio",
]
# An amount is always above zero; a count, like a claim cost, can be zero; a score is no chance.
Kind = Literal["logged", "amount", "count", "number", "chance", "score"]

RATIO_MEASURES: tuple[Measure, ...] = ("median", "cod", "prd")
_RATES: tuple[Measure, ...] = ("approval", "wrong", "false_yes", "false_no")
SMALL, SMALL_CLASS = 30, 5  # A group is small with fewer independent rows, or fewer yeses or noes.
_PLAIN, _SHARE = Quantity("figure"), Quantity("share", kind="share")


class Figures(NamedTuple):
    """One model in one group. The means are encoded, and geometric for a logged target."""

    rows: int
    small: bool
    actual: float
    predicted: float
    estimates: dict[Measure, Estimate]


@dataclass(frozen=True)
class Measures:
    kind: Kind
    target: Quantity
    cutoff: float | None  # encoded; a number has one only if the user has set it
    high_is_good: bool
    quantile: float | None  # the share of the outcomes that should lie at or below their prediction

    @classmethod
    def of(cls, pair: Pair) -> Self:
        target, decision = pair.dataset.target, pair.experiment.decision
        lowest = min(pair.train.y.min(), pair.test.y.min())
        kind: Kind = (
            "logged" if target.logged else "amount" if lowest > 0 else "number" if lowest else "count"
        )
        if pair.dataset.classes:
            kind = "score" if pair.constrained.form_.output.is_score else "chance"
        level = None if (real := cutoff(pair)) is None else float(pair.response.encoded(real))
        return cls(kind, target, level, decision.high_is_good, pair.experiment.quantile)

    @property
    def is_yes_no(self) -> bool:
        return self.kind in ("chance", "score")

    @property
    def is_amount(self) -> bool:
        return self.kind in ("logged", "amount")

    @property
    def has_ratios(self) -> bool:
        """A ratio study asks for predictions in the middle of the outcomes."""
        return self.is_amount and self.quantile in (None, 0.5)

    @property
    def gap_title(self) -> str:
        if self.quantile is None:
            return "Predicted less actual"
        return f"Rows at or below the prediction, less {100 * self.quantile:g}%"

    @property
    def titles(self) -> dict[Measure, str]:
        """The measures that apply, in the order in which they are shown."""
        gap = "Predicted against actual" if self.quantile is None else "Rows at or below"
        titles: dict[Measure, str] = {} if self.kind == "score" else {"gap": gap}
        titles |= (
            {"auc": "AUC"} if self.is_yes_no else {"error": "RMSE (log)" if self.target.logged else "RMSE"}
        )
        titles |= {} if self.cutoff is None else {"approval": "Approval rate"}
        return titles | ({"median": "Median ratio", "cod": "COD", "prd": "PRD"} if self.has_ratios else {})

    def gap(self, rows: Outcomes, dispersion: float) -> Estimate:
        """A share of the actual amount, and for other targets a difference. A quantile's is one of shares."""
        if self.quantile is not None:
            covered = estimates.share_of(rows, rows.actual <= rows.predicted)
            return Estimate(*(each - self.quantile for each in covered))
        if self.is_amount:
            return (estimates.logged_gap if self.kind == "logged" else estimates.relative_gap)(rows)
        return estimates.mean_gap(rows, dispersion)

    def dispersion(self, everyone: Outcomes) -> float:
        return estimates.dispersion_of(everyone) if self.kind in ("count", "chance") else 0.0

    def is_small(self, rows: Outcomes) -> bool:
        yeses = int(np.count_nonzero(rows.actual))
        return rows.draws < SMALL or (self.is_yes_no and min(yeses, len(rows.actual) - yeses) < SMALL_CLASS)

    def figures(self, rows: Outcomes, dispersion: float) -> Figures:
        """Of rows in the order of their predictions."""
        found: dict[Measure, Estimate] = {} if self.kind == "score" else {"gap": self.gap(rows, dispersion)}
        if self.is_yes_no:
            found["auc"] = estimates.area_under_curve(rows)
        else:
            found["error"] = estimates.root_mean_square(rows)
        if self.cutoff is not None:
            found["approval"] = estimates.share_of(rows, (rows.predicted >= self.cutoff) == self.high_is_good)
        if self.has_ratios:
            real = rows._replace(
                actual=self.target.real(rows.actual), predicted=self.target.real(rows.predicted)
            )
            found["median"], found["cod"], found["prd"] = ratio_study(real)
        means = (float(rows.shares @ values) for values in (rows.actual, rows.predicted))
        return Figures(len(rows.actual), self.is_small(rows), next(means), next(means), found)

    def unit(self, measure: Measure) -> Quantity:
        """`real` and `format` of the result turn an estimate into what people read."""
        if measure == "gap" and (self.kind == "chance" or self.quantile is not None):
            return Quantity("gap", unit="points", scale=100)
        if measure in _RATES or (measure == "gap" and self.is_amount):
            return _SHARE
        return self.target if measure in ("gap", "error") and not self.target.logged else _PLAIN

    def show(self, measure: Measure, value: float, with_unit: bool = True) -> str:
        if np.isnan(value):
            return "–"
        unit = self.unit(measure)
        if unit is _PLAIN or unit.kind == "share" or unit.unit == "points":
            decimals = 3 if unit is _PLAIN and measure != "cod" else 1
            real = round(100 * value if unit.kind == "share" else float(unit.real(value)), decimals) + 0.0
            mark = "%" if unit.kind == "share" else ""
            text = f"{real:.{decimals}f}{mark} {unit.unit}".rstrip().replace("-", "−")
        else:
            text = unit.format(float(f"{unit.real(value):.3g}"), 3)
        text = text if with_unit else text.removesuffix(f" {unit.unit}")
        return f"+{text}" if measure == "gap" and value > 0 else text

    def interval(self, measure: Measure, found: Estimate) -> str:
        if np.isnan(found.low):
            return ""
        return f"{self.show(measure, found.low, False)} to {self.show(measure, found.high, False)}"

    def predicted(self, figures: Figures) -> str:
        """What a group's gap is the gap of."""
        if self.quantile is None:
            return self.mean(figures.predicted)
        return _SHARE.format(round(self.quantile + figures.estimates["gap"].value, 3))

    def mean(self, encoded: float) -> str:
        """A mean outcome or prediction."""
        return self.target.format(float(f"{self.target.real(encoded):.4g}"))
