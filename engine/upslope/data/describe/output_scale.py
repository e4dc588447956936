"""A model's raw output, in which contributions add up, in the terms that people think in."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from upslope.data.units import Quantity
from upslope.model.estimator import Model
from upslope.model.output import Link


@dataclass(frozen=True)
class Scale:
    """`quantity.real` undoes a logarithm, whether it is the target's own or the loss's."""

    quantity: Quantity
    kind: Link
    raw_range: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, model: Model, response: Quantity) -> Self:
        if model.link == "log" or response.logged:
            return cls(replace(response, logged=True), "log", model.raw_range)
        return cls(response, model.link, model.raw_range)

    def real(self, raw: ArrayLike) -> Any:
        """With no regard to `raw_range`, so that a running total can pass it."""
        return expit(raw) if self.kind == "logit" else self.quantity.real(np.asarray(raw))

    def raw(self, real: ArrayLike) -> Any:
        return logit(real) if self.kind == "logit" else self.quantity.encoded(real)

    def show(self, raw: float) -> str:
        return self.quantity.format(self.real(raw))

    def label(self, contribution: float) -> str:
        """For a bar: "−12%", "odds ×1.8", "+$31,000"."""
        if self.kind == "logit":
            return f"odds {'×' if contribution >= 0 else '÷'}{self._size(contribution)}"
        return f"{'+' if contribution >= 0 else '−'}{self._size(contribution)}"

    def phrase(self, contribution: float) -> str:
        """For a sentence: "lowers the prediction by 12%"."""
        if self.kind == "logit":
            return (
                f"{'multiplies' if contribution >= 0 else 'divides'} the odds by {self._size(contribution)}"
            )
        what = "chance" if self.quantity.kind == "share" else "prediction"
        return f"{'raises' if contribution >= 0 else 'lowers'} the {what} by {self._size(contribution)}"

    def note(self) -> str:
        """How to read contributions on this scale, as what follows the name of a model."""
        return {
            "identity": "adds its effects up",
            "log": "works in logarithms, so its effects are percentages that compound",
            "logit": "works in log-odds, so its effects multiply or divide the odds",
        }[self.kind]

    def _size(self, contribution: float) -> str:
        if self.kind == "logit":
            factor = np.exp(abs(contribution))
            return _SHOWN_NUMBER.format(factor, 3 if factor >= 1.005 else 5)
        if self.kind == "log":
            return f"{_SHOWN_NUMBER.format(abs(np.expm1(contribution)) * 100, 2)}%"
        if self.quantity.kind == "share":
            return f"{_SHOWN_NUMBER.format(abs(contribution) * 100, 2)} points"
        return self.quantity.format(abs(contribution) * self.quantity.scale, 3)


_SHOWN_NUMBER = Quantity("number")
