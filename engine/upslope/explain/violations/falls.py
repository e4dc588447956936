"""How badly does a model break a sign? The size of each row's wrong-way move, and the decisions it flips.

A *fall* is a move against the sign, so under the sign "down" it is a rise in the response.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Floats
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.explain.curves import Curves, encoded_rows, trace
from upslope.explain.violations.counterexamples import claim_on, largest_moves
from upslope.interchange.importing import as_model
from upslope.interchange.matching import with_declared_codes
from upslope.kernels.parallel import run_tasks
from upslope.model.claim import Claim
from upslope.model.codes import Codes
from upslope.model.estimator import Model
from upslope.model.schema import Feature, Rows
from upslope.model.signs import Sign, SignLike

_AS_IT_IS = Quantity("response")


@dataclass(frozen=True)
class Severity:
    """Sizes are in the units of the response, and shares count rows by their weight."""

    typical: float  # the median fall among the rows that have one
    worst: float
    tolerance: float
    share: float  # of the rows, whose fall exceeds the tolerance
    cutoff: float | None
    flips: int | None  # rows whose decision a change of the feature reverses against the sign
    n_rows: int

    @classmethod
    def none(cls, tolerance: float, cutoff: float | None, n_rows: int) -> Self:
        """For a model that is known to keep the sign on these rows."""
        return cls(0.0, 0.0, tolerance, 0.0, cutoff, None if cutoff is None else 0, n_rows)


@dataclass(frozen=True, eq=False)
class Falls:
    """What a `Severity` needs of each row, so that another tolerance or cut-off takes no more work."""

    sizes: Floats  # (rows,) the largest fall between any two values of the feature
    current: Floats  # (rows,) the response for the row as it stands
    lowest: Floats  # (rows,) the lowest response among the values that the sign says give no less
    highest: Floats  # (rows,) and the highest among those that give no more
    ends: Floats  # (rows, 2) the two values between which a row has its largest fall, for one sign
    weights: Floats | None

    @classmethod
    def worst_of(cls, several: Sequence[Self]) -> Self:
        """For the same rows under several signs: the worst that any one of them does to each row."""
        return replace(
            several[0],
            sizes=np.max([each.sizes for each in several], axis=0),
            lowest=np.min([each.lowest for each in several], axis=0),
            highest=np.max([each.highest for each in several], axis=0),
        )

    def judged(self, tolerance: float | None = None, cutoff: float | None = None) -> Severity:
        tolerance = usual_tolerance(self.current) if tolerance is None else tolerance
        if not (isinstance(tolerance, Real) and 0 <= tolerance < np.inf):
            raise InputError(f"The tolerance is {tolerance!r}. Give a size of zero or more.")
        if not (cutoff is None or (isinstance(cutoff, Real) and np.isfinite(cutoff))):
            raise InputError(f"The cut-off is {cutoff!r}. Give a number, or leave it out.")
        weights = np.ones(len(self.sizes)) if self.weights is None else self.weights
        sizes = np.where(weights > 0, self.sizes, 0.0)
        typical, flips, fallen = 0.0, None, sizes > 0
        if fallen.any():
            typical = float(np.quantile(sizes[fallen], 0.5, method="inverted_cdf", weights=weights[fallen]))
        if cutoff is not None:
            flipped = np.where(self.current >= cutoff, self.lowest < cutoff, self.highest >= cutoff)
            flips = int(np.count_nonzero(flipped & fallen))
        share = float(np.average(sizes > tolerance, weights=weights))
        return Severity(typical, float(sizes.max()), float(tolerance), share, cutoff, flips, len(sizes))


def severity(
    model: Any,
    feature: Feature,
    sign: SignLike,
    X: Rows,
    sample_weight: ArrayLike | None = None,
    *,
    tolerance: float | None = None,
    cutoff: float | None = None,
    codes: Codes = None,
) -> Severity:
    """Measure how far the rows of `X` move against a sign as one feature changes.

    A row's fall is its curve's largest move the wrong way between any two values of the feature.

    Parameters
    ----------
    model : fitted model
        Upslope's, or another library's. Trees are read exactly. Any other model is tried at up to 100 of the
        values in `X`.
    feature : str or int
        Its name or position.
    sign : 1, -1, "peak", "valley" or Sign
        1 means that the response never falls as the feature rises, and -1 that it never rises. A peak or a
        valley may name its turn, as in ("peak", 45).
    X : DataFrame or array-like of shape (rows, features)
        The rows to measure.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.
    tolerance : float, optional
        A fall up to this size is slight. By default, a hundredth of the range of the middle 90% of the
        predictions.
    cutoff : float, optional
        A row's decision flips if changing the feature from its own value takes the response across this, in
        the direction that the sign forbids.
    codes : list or dict, optional
        Special codes that the model was not told of, for all numeric columns or by column.

    Returns
    -------
    Severity
        The `typical` and the `worst` fall, the `share` of rows over the tolerance, and the number of `flips`.

    Examples
    --------
    >>> from upslope import BoostedRegressor, severity
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> found = severity(model, 0, 1, area, cutoff=125)
    >>> round(found.worst), found.flips
    (10, 60)
    """
    model = with_declared_codes(as_model(model, X), codes, X)
    matrix, weights = encoded_rows(model, X, sample_weight)
    index = model.schema_.index(feature)
    return falls_of(model, matrix, index, Sign.of(sign), weights).judged(tolerance, cutoff)


def usual_tolerance(predictions: Floats) -> float:
    """A hundredth of the range of the middle 90% of the predictions, to one digit."""
    low, high = np.quantile(predictions, [0.05, 0.95])
    return float(f"{(high - low or np.ptp(predictions)) / 100:.1g}")


def falls_of(
    model: Model, matrix: Floats, feature: int, sign: Sign, weights: Floats | None, unit: Quantity = _AS_IT_IS
) -> Falls:
    """For encoded rows, in the real units that `unit` gives to the response."""
    column = model.schema_.columns[feature]
    if not sign or column.kind == "category":
        raise InputError(f"{column.name!r} has no direction here. Give an ordered feature and its sign.")
    parts, claim = model.structure().row_spans(len(matrix), feature), claim_on(model, matrix, feature, sign)
    found = np.empty((6, len(matrix)))

    def measure(part: slice) -> None:
        found[:, part] = _measured(model, trace(model, matrix[part], feature), claim, unit)

    run_tasks(measure, parts)
    sizes, current, lowest, highest = found[:4]
    return Falls(sizes, current, lowest, highest, found[4:].T, weights)


def _measured(model: Model, curves: Curves, claim: Claim, unit: Quantity) -> Floats:
    """(6, rows): the arrays of `Falls`, in its order."""
    current, rows = unit.real(model.response(curves.rows)), np.flatnonzero(curves.breaking(claim))
    sizes, lowest, highest = np.zeros(len(current)), current.copy(), current.copy()
    ends = np.zeros((len(current), 2))
    sizes[rows], ends[rows] = largest_moves(curves, rows, claim, unit.real)
    ranked, own = list(claim.sign.ranked), curves.values_of(curves.column.name)[rows, None]
    heights = unit.real(np.hstack([curves.individual[rows], curves.apart(ranked)[rows]]))
    values = np.append(curves.points, ranked)
    if claim.sign.turns and curves.edges is not None:  # The turn's interval belongs to both sides.
        values[curves.edges.searchsorted(claim.turn)] = claim.turn
    ways = claim.directions(own, values)
    lowest[rows] = np.minimum(lowest[rows], heights.min(axis=1, where=ways > 0, initial=np.inf))
    highest[rows] = np.maximum(highest[rows], heights.max(axis=1, where=ways < 0, initial=-np.inf))
    return np.array([sizes, current, lowest, highest, *ends.T])
