"""A good guess at the solution, from Newton's method on a hinge whose corner is rounded.

The hinge becomes a parabola where a row's shortfall is within ±width, the band. The width shrinks and the
sample of rows grows until the band holds only a few rows for each weight. A poor guess costs time, never
accuracy, so nothing here has to succeed.
"""

from typing import NamedTuple, Self

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.jit import helper, kernel
from upslope.svm.cone import Cone, Links, add_link, factorise, link_value
from upslope.svm.dense import add_product, dot, solve_lower, solve_transposed
from upslope.svm.examples import Examples, GramSpace, accumulate, multiply, spread, weighted_gram

_FIRST_WIDTH = 2.0  # At w = 0 every shortfall is 1, inside this band.
_LAST_WIDTH = 1e-5
_LAST_SAMPLE_WIDTH = 0.05
_ROUGHLY, _SETTLED = 2.0, 0.3  # Bounds on a step's descent, against what the band's own width is worth.
_FOCUS_FROM = 2000
_SAMPLE_GROWTH = 13
_STEPS_PER_WIDTH = 20
_MOST_PIVOTS = 200
_PENALTY = 1e6  # A broken link's stiffness, against that of the data.


class Guess(NamedTuple):
    weights: Floats  # (width,)
    shortfalls: Floats  # (rows,)
    duals: Floats  # (rows,) each between 0 and the row's cost
    link_duals: Floats  # (links,)
    width: float


def guess_solution(examples: Examples, cone: Cone, band_rows: int) -> Guess:
    """Narrow the band to about `band_rows` rows, unless more than that lie on the margin itself."""
    n_rows = len(examples.y)
    sizes = [n_rows]
    while sizes[0] // _SAMPLE_GROWTH >= 3 * band_rows:
        sizes.insert(0, sizes[0] // _SAMPLE_GROWTH)
    newton = _Newton(cone)
    for size in sizes[:-1]:
        sample = examples.take(spread(n_rows, size))
        sample.costs[:] *= n_rows / size
        newton.look_at(sample)
        # A sample places the margin only to within its own noise, which the band must still cover.
        newton.narrow_to(max(band_rows, int(2 * np.sqrt(size * examples.width))), _LAST_SAMPLE_WIDTH)
    newton.look_at(examples)
    newton.narrow_to(band_rows, _LAST_WIDTH)
    return newton.conclude()


class _Rows(NamedTuple):
    shortfalls: Floats
    duals: Floats
    stiffness: Floats  # the loss's second derivative
    changes: Floats  # scratch


class _View(NamedTuple):
    """The rows being worked on, and what the rows left out contribute."""

    examples: Examples
    rows: _Rows
    pull: Floats  # Aᵀ·α over all rows, as of the last step
    fixed_pull: Floats  # over those left out
    fixed_total: float  # Σα over those left out

    @classmethod
    def of(cls, examples: Examples, shortfalls: Floats, fixed_pull: Floats, fixed_total: float) -> Self:
        count = len(shortfalls)
        rows = _Rows(shortfalls, np.zeros(count), np.empty(count), np.empty(count))
        return cls(examples, rows, fixed_pull.copy(), fixed_pull, fixed_total)


class _Model(NamedTuple):
    """The quadratic that one step minimises."""

    gram: Floats
    lower: Floats
    target: Floats
    penalties: Floats
    link_duals: Floats


class _Newton:
    """The weights and the band's width, as they improve on one set of rows after another."""

    def __init__(self, cone: Cone) -> None:
        size = len(cone.low)
        self.cone, self.weights, self.width = cone, np.zeros(size), _FIRST_WIDTH
        self.space = GramSpace.of(size)
        self.model = _Model(
            self.space.gram, np.zeros((size, size)), np.empty(size), *np.zeros((2, cone.n_links))
        )

    def look_at(self, examples: Examples) -> None:
        shortfalls = examples.shortfalls(self.weights)
        self.whole = self.view = _View.of(examples, shortfalls, np.zeros(len(self.weights)), 0.0)

    def narrow_to(self, band_rows: int, last_width: float) -> None:
        in_band, boldest = self.settle(_ROUGHLY), 0.25
        while in_band > band_rows and self.width > last_width:
            progress.report(band_rows / in_band)
            before, band = in_band, self.width
            if _FOCUS_FROM < len(self.view.examples.y) > 4 * in_band:
                self.focus(1.5 * band)
            self.width *= min(0.5, max(0.7 * band_rows / in_band, boldest))
            if boldest < 0.25:  # Rows that lie on the margin stay in every band, so expect them to.
                self.step(band, 0)
            in_band = self.settle(_SETTLED if in_band < 3 * band_rows else _ROUGHLY)
            boldest = boldest / 4 if in_band > 0.7 * before else 0.25

    def focus(self, reach: float) -> None:
        """Go on with the rows within `reach` of the margin. The others keep their duals."""
        examples, rows, _, fixed_pull, fixed_total = self.view
        near = np.flatnonzero(np.abs(rows.shortfalls) < reach)
        far_duals = self.current_duals()
        far_duals[near] = 0
        fixed_pull, fixed_total = fixed_pull + examples.pull(far_duals), fixed_total + far_duals.sum()
        self.view = _View.of(examples.take(near), rows.shortfalls[near], fixed_pull, fixed_total)

    def widen(self) -> None:
        """Return to all the rows."""
        if self.view is not self.whole:
            self.view = self.whole
            self.view.examples.shortfalls(self.weights, out=self.view.rows.shortfalls)

    def settle(self, tolerance: float) -> int:
        """Take Newton steps until the band stops moving, and count its rows."""
        start = self.weights
        settled = any(self.step(self.width, tolerance) for _ in range(_STEPS_PER_WIDTH))
        if not settled and self.view is not self.whole:  # The rows in focus cannot hold the weights.
            self.weights = start
            self.widen()
            return self.settle(tolerance)
        return int(np.count_nonzero(np.abs(self.view.rows.shortfalls) < self.width))

    def step(self, band: float, tolerance: float) -> bool:
        """One step that treats rows within ±band as on the parabola. Says whether it was small."""
        (examples, rows, pull, fixed_pull, _), weights = self.view, self.weights
        leeway = _linearise(examples.costs, rows, self.width, band)
        accumulate(examples, rows.changes, pull)
        weighted_gram(examples, rows.stiffness, self.space)
        _minimise_model(self.model, self.cone.links, weights, pull)
        direction = self.cone.project(self.model.target) - weights
        multiply(examples, direction, rows.changes)
        length, descent = _line_search(examples.costs, rows, self.width, weights - fixed_pull, direction)
        self.weights = weights + length * direction
        return not descent > tolerance * self.width * leeway

    def current_duals(self) -> Floats:
        """The duals at the present weights, in scratch space."""
        examples, rows, *_ = self.view
        _duals(examples.costs, rows.shortfalls, self.width, rows.changes)
        return rows.changes

    def conclude(self) -> Guess:
        """Return to all the rows, and settle again if some that were out of focus have come to matter."""
        expected = self.view.fixed_total + self.current_duals().sum()
        self.widen()
        duals = self.current_duals()
        crowded = self.width <= _LAST_WIDTH  # Most rows on the margin will keep the dual that they get here.
        if crowded or abs(duals.sum() - expected) > 1e-9 * expected:
            self.settle(1e-6 if crowded else _SETTLED / 10)
            duals = self.current_duals()
        return Guess(self.weights, self.view.rows.shortfalls, duals, self.model.link_duals, self.width)


@helper
def _slope(shortfall: float, half_inverse: float) -> float:
    """The rounded hinge's derivative, given 1 / (2 × width)."""
    return min(max(0.5 + shortfall * half_inverse, 0.0), 1.0)


@kernel
def _duals(costs: Floats, shortfalls: Floats, width: float, out: Floats) -> None:
    for row in range(len(costs)):
        out[row] = costs[row] * _slope(shortfalls[row], 0.5 / width)


@kernel
def _linearise(costs: Floats, rows: _Rows, width: float, band: float) -> float:
    """Set each row's dual, its change and its stiffness. Returns how far the duals are from their bounds."""
    half_inverse, leeway = 0.5 / width, 0.0
    for row in range(len(costs)):
        shortfall, cost = rows.shortfalls[row], costs[row]
        slope, in_band = _slope(shortfall, half_inverse), abs(shortfall) < band
        dual = cost * (0.5 + shortfall * half_inverse if in_band and band > width else slope)
        rows.changes[row] = dual - rows.duals[row]
        rows.duals[row] = dual
        rows.stiffness[row] = cost * half_inverse if in_band else 0.0
        leeway = add_product(leeway, cost, min(slope, 1 - slope))
    return leeway


@kernel
def _minimise_model(model: _Model, links: Links, weights: Floats, pull: Floats) -> None:
    """Set `model.target`, with stiff penalties on the links that it would otherwise break.

    All wrongly guessed links switch at once. That can cycle, so when it stalls only the last one does.
    """
    gram, lower, target, penalties, link_duals = model
    fewest, tries = len(penalties) + 1, 0
    for _ in range(_MOST_PIVOTS):
        for place in range(len(weights)):
            target[place] = pull[place] - weights[place]
        for link in range(len(penalties)):
            if penalties[link] > 0:
                first, second = links.places[link, 0], links.places[link, 1]
                penalties[link] = _PENALTY * min(gram[first, first], gram[second, second])
                add_link(links, link, -penalties[link] * link_value(links, link, weights), target)
        factorise(gram, links, penalties, lower)
        solve_lower(lower, target)
        solve_transposed(lower, target)
        for place in range(len(weights)):
            target[place] += weights[place]
        n_wrong = last_wrong = 0
        for link in range(len(penalties)):
            value = link_value(links, link, target)
            link_duals[link] = max(-value * penalties[link], 0.0)
            if (value < 0) != (penalties[link] > 0):
                n_wrong, last_wrong = n_wrong + 1, link
        if n_wrong == 0:
            return
        fewest, tries = (n_wrong, 3) if n_wrong < fewest else (fewest, tries - 1)
        for link in range(len(penalties)):
            if tries > 0 or link == last_wrong:
                penalties[link] = link_value(links, link, target) < 0


@kernel
def _line_search(
    costs: Floats, rows: _Rows, width: float, gradient: Floats, direction: Floats
) -> tuple[float, float]:
    """Move the shortfalls by a length in [0, 1] that nearly zeroes the loss's slope along `direction`.

    Returns that length and the descent at length 0. `rows.changes` holds A·direction, and `gradient` is
    that of the terms other than these rows' losses.
    """
    along, squared = dot(gradient, direction, len(direction)), dot(direction, direction, len(direction))
    half_inverse, descent = 0.5 / width, 0.0
    length, short, long = 0.0, 0.0, 1.0
    for trial in range(40):
        slope, curvature = along + length * squared, squared
        for row in range(len(costs)):
            change = rows.changes[row]
            shortfall, force = rows.shortfalls[row] - length * change, costs[row] * change
            slope = add_product(slope, -force, _slope(shortfall, half_inverse))
            curvature = add_product(
                curvature, force * change, half_inverse if abs(shortfall) < width else 0.0
            )
        if trial == 0:
            descent = -slope
            if not descent > 0:
                return 0.0, 0.0
            length = 1.0
            continue
        if abs(slope) < 0.1 * descent or (slope < 0 and length == 1):
            break
        short, long = (length, long) if slope < 0 else (short, length)
        length -= slope / curvature
        if not short < length < long:
            length = np.sqrt(short * long) if short > 0 else long / 8
    for row in range(len(costs)):
        rows.shortfalls[row] -= length * rows.changes[row]
    return length, descent
