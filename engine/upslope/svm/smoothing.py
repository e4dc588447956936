"""A good guess at the solution, from Newton's method on a hinge whose corner is rounded.

The hinge becomes a parabola where a row's shortfall is within ±width, the band. The width shrinks and the
sample of rows grows until the band holds only a few rows for each weight. A poor guess costs time, never
accuracy, so nothing here has to succeed.
"""

from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.jit import helper, kernel
from upslope.svm.cone import Cone, Links, add_link, factorise, link_value
from upslope.svm.dense import add_product, cholesky_solve, dot
from upslope.svm.examples import Examples, accumulate, gram_space, multiply, spread, weighted_gram

_FIRST_WIDTH = 2.0  # At w = 0 every shortfall is 1, inside this band.
_LAST_WIDTH = 1e-5
_SAMPLE_GROWTH = 10
_STEPS_PER_WIDTH = 20
_PENALTY = 1e6  # A broken link's stiffness, against that of the data.


class Guess(NamedTuple):
    weights: Floats  # (width,)
    shortfalls: Floats  # (rows,)
    duals: Floats  # (rows,) each between 0 and the row's cost


def guess_solution(examples: Examples, cone: Cone, band_rows: int) -> Guess:
    """Narrow the band to about `band_rows` rows, unless more than that lie on the margin itself."""
    n_rows = len(examples.y)
    sizes = [n_rows]
    while sizes[0] // _SAMPLE_GROWTH >= 3 * band_rows:
        sizes.insert(0, sizes[0] // _SAMPLE_GROWTH)
    weights, width = np.zeros(examples.width), _FIRST_WIDTH
    for size in sizes[:-1]:
        sample = examples.take(spread(n_rows, size))
        sample.costs[:] *= n_rows / size
        newton = _Newton(sample, cone, weights, width)
        # A sample places the margin only to within its own noise, which the band must still cover.
        newton.narrow_to(max(band_rows, int(3 * np.sqrt(size * examples.width))))
        weights, width = newton.weights, newton.width
    newton = _Newton(examples, cone, weights, width)
    newton.narrow_to(band_rows)
    return newton.guess()


class _Rows(NamedTuple):
    shortfalls: Floats
    duals: Floats
    stiffness: Floats  # the loss's second derivative
    changes: Floats  # scratch


class _Newton:
    def __init__(self, examples: Examples, cone: Cone, weights: Floats, width: float) -> None:
        self.examples, self.cone, self.weights, self.width = examples, cone, weights, width
        self.rows = _Rows(examples.shortfalls(weights), *np.zeros((3, len(examples.y))))
        self.pull = np.zeros(examples.width)
        self.panel, self.gram = gram_space(examples.width)
        self.lower = np.zeros((examples.width, examples.width))
        self.penalties = np.zeros(cone.n_links)

    def narrow_to(self, band_rows: int) -> None:
        in_band, boldest = self.settle(0.3), 0.25
        while in_band > band_rows and self.width > _LAST_WIDTH:
            progress.report(band_rows / in_band)
            before, band = in_band, self.width
            self.width *= min(0.5, max(0.7 * band_rows / in_band, boldest))
            if boldest < 0.25:  # Rows that lie on the margin stay in every band, so expect them to.
                self.step(band, 0)
            in_band = self.settle(0.3)
            boldest = boldest / 4 if in_band > 0.7 * before else 0.25
        if in_band > band_rows:
            self.settle(1e-6)  # Most of these rows will keep the dual they get here.

    def settle(self, tolerance: float) -> int:
        """Take Newton steps until the band stops moving, and count its rows."""
        for _ in range(_STEPS_PER_WIDTH):
            if self.step(self.width, tolerance):
                break
        return int(np.count_nonzero(np.abs(self.rows.shortfalls) < self.width))

    def step(self, band: float, tolerance: float) -> bool:
        """One step that treats rows within ±band as on the parabola. Says whether it was small."""
        examples, rows = self.examples, self.rows
        leeway = _linearise(examples.costs, rows, self.width, band)
        accumulate(examples, rows.changes, self.pull)
        weighted_gram(examples, rows.stiffness, self.panel, self.gram)
        target = np.empty(examples.width)
        _newton_target(
            self.gram, self.cone.links, self.weights, self.pull, self.penalties, self.lower, target
        )
        direction = self.cone.project(target) - self.weights
        multiply(examples, direction, rows.changes)
        length, descent = _line_search(examples.costs, rows, self.width, self.weights, direction)
        self.weights = self.weights + length * direction
        return not descent > tolerance * self.width * leeway

    def guess(self) -> Guess:
        _linearise(self.examples.costs, self.rows, self.width, self.width)
        return Guess(self.weights, self.rows.shortfalls, np.clip(self.rows.duals, 0, self.examples.costs))


@helper
def _slope(shortfall: float, half_inverse: float) -> float:
    """The rounded hinge's derivative, given 1 / (2 × width)."""
    return min(max(0.5 + shortfall * half_inverse, 0.0), 1.0)


@kernel
def _linearise(costs: Floats, rows: _Rows, width: float, band: float) -> float:
    """Set each row's dual, its change and its stiffness. Returns how far the duals are from their bounds."""
    half_inverse, leeway = 0.5 / width, 0.0
    for row in range(len(costs)):
        shortfall, cost = rows.shortfalls[row], costs[row]
        slope, in_band = _slope(shortfall, half_inverse), abs(shortfall) < band
        dual = cost * (0.5 + shortfall * half_inverse if in_band else slope)
        rows.changes[row] = dual - rows.duals[row]
        rows.duals[row] = dual
        rows.stiffness[row] = cost * half_inverse if in_band else 0.0
        leeway = add_product(leeway, cost, min(slope, 1 - slope))
    return leeway


@kernel
def _newton_target(
    gram: Floats,
    links: Links,
    weights: Floats,
    pull: Floats,
    penalties: Floats,
    lower: Floats,
    target: Floats,
) -> None:
    """Minimise the quadratic model, with stiff `penalties` on the links that it would break."""
    for _ in range(12):
        for place in range(len(weights)):
            target[place] = pull[place] - weights[place]
        for link in range(len(penalties)):
            if penalties[link] > 0:
                first, second = links.places[link, 0], links.places[link, 1]
                penalties[link] = _PENALTY * min(gram[first, first], gram[second, second])
                add_link(links, link, -penalties[link] * link_value(links, link, weights), target)
        factorise(gram, links, penalties, lower)
        cholesky_solve(lower, target)
        for place in range(len(weights)):
            target[place] += weights[place]
        changed = False
        for link in range(len(penalties)):
            broken = link_value(links, link, target) < 0
            changed |= broken != (penalties[link] > 0)
            penalties[link] = broken
        if not changed:
            return


@kernel
def _line_search(
    costs: Floats, rows: _Rows, width: float, weights: Floats, direction: Floats
) -> tuple[float, float]:
    """Move the shortfalls by a length in [0, 1] that nearly zeroes the loss's slope along `direction`.

    Returns that length and the descent at length 0. `rows.changes` holds A·direction.
    """
    along, squared = dot(weights, direction, len(weights)), dot(direction, direction, len(weights))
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
