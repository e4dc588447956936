"""From a model's raw output to what it predicts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from upslope.arrays import Floats
from upslope.model.language import Language, Value
from upslope.model.ordered import OrderedClasses
from upslope.model.steps import Chain, apply

if TYPE_CHECKING:
    from upslope.data.units import Quantity
    from upslope.trees.boosted.losses import Loss

Link = Literal["identity", "log", "log1p", "logit"]

_LARGEST_POWER = 700.0  # Databases refuse an exponential that a float64 cannot hold.


def inverse_link(link: Link, raw: Floats) -> Floats:
    if link == "log1p":
        return np.expm1(raw)
    return raw if link == "identity" else np.exp(raw) if link == "log" else expit(raw)


@dataclass(frozen=True, eq=False)
class Output:
    """The raw output is clipped to `raw_range`, put through the inverse of `link`, and given its `unit`.

    The result is the *response*, which curves show: a number, the chance of the second class, or a score.
    It never decreases with the raw output, so a monotone function makes a monotone model.
    """

    link: Link = "identity"
    raw_range: tuple[float, float] = (-np.inf, np.inf)
    classes: NDArray[Any] | None = None  # no and yes
    is_score: bool = False  # The response has no unit, and above 0 it says yes.
    loss: "Loss | None" = None  # None stands for squared error or, with classes, log loss.
    # With ordered classes, yes is the chosen one or higher, and the raw output gives every class's chance.
    ordered: OrderedClasses | None = None
    # An imported model's calibrator or target transform, in place of the inverse of `link`. It never falls.
    steps: Chain = ()
    threshold: float | None = None  # an imported classifier's own `boundary`
    # Only a model that leaves an experiment knows the rest.
    unit: "Quantity | None" = None  # It undoes a logged or scaled target.
    cutoff: float | None = None  # in real units, if the user has set one
    high_is_good: bool | None = None
    labels: NDArray[Any] | None = None  # no and yes as the table's own cells, where `classes` are their names

    @property
    def is_chance(self) -> bool:
        return self.classes is not None and not self.is_score

    @property
    def has_margin(self) -> bool:
        """Whether the raw output says yes above 0: it is a score or the log-odds."""
        return self.is_score or (self.is_chance and self.link == "logit" and not self.steps)

    @property
    def boundary(self) -> float | None:
        """The response above which the second class is predicted, or None if there are no classes."""
        if self.threshold is not None:
            return self.threshold
        return None if self.classes is None else 0.0 if self.is_score else 0.5

    @property
    def real_link(self) -> Link:
        """What the raw output is of the response. A logged target makes it the logarithm."""
        return "log" if self.unit and self.unit.logged else self.link

    def respond(self, raw: Floats) -> Floats:
        raw = np.clip(raw, *self.raw_range)
        response = apply(self.steps, raw) if self.steps else inverse_link(self.link, raw)
        return self.unit.real(response) if self.unit else response

    def emit(self, do: Language[Value], raw: Value) -> Value:
        """`respond`, written in SQL or ONNX."""
        low, high = self.raw_range
        if self.link != "identity":
            low, high = max(low, -_LARGEST_POWER), min(high, _LARGEST_POWER)
        result = do.clip(do.kept(raw), low, high) if np.isfinite([low, high]).any() else raw
        if self.link == "log":
            result = do("Exp", result)
        elif self.link == "log1p":
            result = do("Sub", do("Exp", result), 1.0)
        elif self.link == "logit":
            result = do("Div", 1.0, do("Add", 1.0, do("Exp", do("Sub", 0.0, result))))
        if self.unit and self.unit.logged:
            result = do("Exp", result)
        return do("Mul", result, self.unit.scale) if self.unit and self.unit.scale != 1 else result

    def emit_all(self, do: Language[Value], raw: Value) -> list[Value]:
        """The response and then, if the classes are ordered, the chance of each."""
        if not self.ordered:
            return [self.emit(do, raw)]
        raw = do.kept(raw)
        at_least = [do.kept(self.emit(do, do("Sub", raw, cut))) for cut in self.ordered.cuts.tolist()]
        between = (do("Sub", *pair) for pair in pairwise(at_least))
        return [at_least[self.ordered.chosen - 1], do("Sub", 1.0, at_least[0]), *between, at_least[-1]]

    def chances(self, raw: Floats) -> Floats:
        """(rows, classes): scikit-learn's `predict_proba`."""
        if self.ordered:
            return self.ordered.chances(raw)
        yes = self.respond(raw)
        return np.column_stack([1 - yes, yes])

    def predict(self, raw: Floats) -> NDArray[Any]:
        """Numbers, or the classes that chances or scores point to."""
        if self.ordered:
            return self.ordered.likeliest(raw)
        response = self.respond(raw)
        if self.classes is None:
            return response
        return self.classes[(response > cast(float, self.boundary)).astype(np.intp)]
