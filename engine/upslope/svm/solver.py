"""Minimise Σ costᵢ·max(0, 1 − (A·w)ᵢ) + ½‖w‖² over a cone, and prove how close the answer is.

Most rows lie clear of the margin, with a dual of 0 or their cost. Ever larger samples show which. The solver
fixes those duals, solves exactly for the rest, and tries again if the whole table contradicts the answer.
"""

from math import inf, nan, sqrt

import numpy as np

from upslope import progress
from upslope.arrays import Ints, Records
from upslope.svm.cone import Cone, Solution, half_square, implied_signs, lower_bound
from upslope.svm.examples import Examples, Screened, Sieve, screen
from upslope.svm.interior import solve_by_interior_point
from upslope.svm.narrowing import GOING, STRAYED, conclude, narrow, new_course
from upslope.svm.newton import ActiveSet, Model

_FIRST_WIDTH = 4.0  # At w = 0 every shortfall is 1, so all rows start within a rounded corner this wide.
_MOST_ROUNDS = 64
_MOST_MISSES = 4  # After this many wrong screenings, no row's dual is fixed.
_LONGEST_REACH = 1e3
_CALL_CELLS = 100_000_000  # About this many multiplications pass between two chances to cancel.
_WIDEST = 600  # With more weights than this and far fewer rows, a square matrix of weights costs too much.


def solve(examples: Examples, signs: Ints, chain: Ints) -> Solution:
    """`signs` has one of −1, 0, 1 a feature; `chain` lists features from smallest coefficient to largest.

    If X is not finite, the objective is NaN.
    """
    if len(chain) and signs[chain].any():
        signs_in_force, pinned = implied_signs(signs, chain)
        if pinned.any() and np.isfinite(examples.X).all():
            kept = np.flatnonzero(~pinned)  # The others leave the cone no interior, so solve without them.
            narrower = Examples.of(examples.X[:, kept], *examples[1:])
            solution = solve(narrower, signs_in_force[kept], np.searchsorted(kept, chain[~pinned[chain]]))
            weights = np.zeros(examples.width)
            weights[np.append(kept, -1)] = solution.weights
            return solution._replace(weights=weights)
    cone, known = Cone.of(signs, chain), None
    with np.errstate(all="ignore"):  # An overflow shows as a gap that does not close.
        if examples.width <= max(_WIDEST, 4 * len(examples.X)):
            known = _Search(examples, cone).run()
            if known.converged:
                return known
        if not np.isfinite(examples.X).all():
            return Solution(np.zeros(examples.width), nan, nan, 0)
        with progress.stage(0.8 if known else 0, 1):
            return solve_by_interior_point(examples, cone, known)


class _Search:
    """The weights and the width of the hinge's curve, as they improve on one set of rows after another."""

    def __init__(self, examples: Examples, cone: Cone) -> None:
        self.examples, self.cone, self.model = examples, cone, Model.of(examples.width)
        self.constraint_duals, self.width = np.zeros(cone.n_constraints), _FIRST_WIDTH
        size = len(self.model.weights)
        self.sieve = Sieve(inf, np.zeros(size), np.empty((0, size)))
        self.n_steps = self.n_calls = 0

    def run(self) -> Solution:
        self.learn_from_samples()
        weights, n_misses = self.model.weights, 0
        while True:
            start, constraint_duals = weights.copy(), self.constraint_duals
            fixed, active, course = self.descend(self.examples, 1, 0.0, thorough=n_misses > 0)
            solution, (reach, metric, moves, *_) = self.certify(fixed, active, course), self.sieve
            expected = max(10 * course["gap"][0], 1e-9 * solution.objective)
            if not solution.gap > expected or (reach == inf and n_misses):
                return solution
            n_misses += 1
            moves = np.vstack([moves, 1.5 * (weights - start)])
            wider = 1.5 * reach if n_misses <= _MOST_MISSES else inf
            if wider < inf and solution.objective < fixed.loss + half_square(start):  # Go on from here.
                self.width = min(self.width, sqrt(solution.gap / solution.objective))
                self.sieve = Sieve(min(reach, 8 * self.width), metric, moves[-1:])
            else:
                self.sieve = Sieve(wider, metric, moves)
                weights[:], self.constraint_duals = start, constraint_duals

    def learn_from_samples(self) -> None:
        examples, weights, (_, metric, moves, *_) = self.examples, self.model.weights, self.sieve
        strides = _strides(len(examples.X), examples.width)
        if strides:
            some = examples.X[:: strides[0]]
            mean_squares = np.einsum("ij,ij->j", some, some) / len(some)
            metric[: len(mean_squares)] = 1 / (examples.width * mean_squares + 1e-30)
        share_before = inf
        for stride in strides:
            sample, size = examples._replace(C=examples.C * stride), len(examples.X) // stride
            # A sample places the margin only to within its own noise, which the curve must still cover.
            band, start = 1.6 * sqrt(size * examples.width), weights.copy()
            _, active, course = self.descend(sample, stride, band)
            width, n_curved = float(course["width"][0]), int(course["n_curved"][0]) + 1
            if stride != strides[0]:
                moves = (weights - start)[None]
            self.width = 0.4 * width
            self.sieve = Sieve(1.2 * width * min(max(band / n_curved, 1), 3), metric, moves)
            crowded, share_before = n_curved / size > 0.65 * share_before, n_curved / size
            if crowded and stride == strides[-1]:  # Many rows lie on the margin itself.
                course["slack"] = 1e-4  # Most rows will keep the duals that these weights give them.
                narrow(sample, self.cone, active, self.model, course, 1)
                share = 4 * sqrt(examples.width / n_curved)
                self.sieve = self.sieve._replace(crowd_width=width, crowd_share=share)

    def descend(
        self, examples: Examples, stride: int, band: float, thorough: bool = False
    ) -> tuple[Screened, ActiveSet, Records]:
        """Screen one row in every `stride`, and narrow the curve on those that are near."""
        model, cone = self.model, self.cone
        while True:
            fixed, reach = screen(examples, stride, model.weights, self.sieve), self.sieve.reach
            active = ActiveSet.of(examples, fixed.rows, fixed.doubts, self.constraint_duals)
            model.pull[:], model.gram[:] = fixed.pull, 0
            travel = reach if len(fixed.rows) < len(examples.X) // stride else inf
            course = new_course(self.width, travel, band, fixed.total, thorough)
            n_rounds = min(_CALL_CELLS // ((len(active.rows) + 1) * model.gram.size) + 1, _MOST_ROUNDS)
            for _ in range(0, _MOST_ROUNDS, n_rounds):
                self.n_calls += 1
                progress.report(0.8 * self.n_calls / (self.n_calls + 10))
                if (status := narrow(examples, cone, active, model, course, n_rounds)) != GOING:
                    break
            self.n_steps += int(course["n_steps"][0])
            if status != STRAYED:
                self.constraint_duals = active.duals[: cone.n_constraints]
                return fixed, active, course
            self.sieve = Sieve(2 * reach if reach < _LONGEST_REACH else inf, *self.sieve[1:3])

    def certify(self, fixed: Screened, active: ActiveSet, course: Records) -> Solution:
        """Judge the nearest allowed weights, and the duals, on the whole table."""
        examples, cone, model = self.examples, self.cone, self.model
        tight, masses = np.empty(cone.n_constraints, np.bool_), np.empty(examples.width)
        total = fixed.total + conclude(examples, cone, active, model, course, fixed.pull, tight, masses)
        weights = cone.project(model.weights, tight, masses)
        loss = screen(examples, 1, weights, Sieve(0.0, *self.sieve[1:])).loss
        bound = lower_bound(cone, total, fixed.pull)
        return Solution(weights[: examples.width], loss + half_square(weights), bound, self.n_steps)


def _strides(n_rows: int, n_weights: int) -> list[int]:
    """For each sample, smallest first, the number of rows that one of its own stands for.

    The share of rows that a sample leaves in doubt falls with its root, so it pays to grow by a cube root.
    """
    strides = [1]
    while True:
        stride = strides[0] * max(5, int((n_rows / strides[0] / n_weights) ** (1 / 3) / 3))
        if n_rows // stride < 12 * n_weights + 100:
            return strides[:-1]
        strides.insert(0, stride)
