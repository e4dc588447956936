"""Fitting the curves: how smooth each is, and then the best coefficients that keep the rules.

Each curve has a normal prior, which is a sum of simple parts: a straight line in the value, one in the rank,
a slope that drifts, and independent rises. Their variances maximise the likelihood of the data (REML, by
MacKay's fixed-point update), without the rules. The penalised loss is then minimised under the rules by
Newton's method, each step of which is a quadratic programme.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.special import expit

from upslope import progress
from upslope.arrays import Floats
from upslope.model.claim import Claim
from upslope.model.signs import Turn
from upslope.smooth.basis import Basis, Layout
from upslope.smooth.shapes import inequalities, likely_turn, nearest_allowed
from upslope.trees.boosted.losses import Loss

UPDATES = 6  # of the variances. More would mostly fit noise.
MOST_STEPS, MOST_HALVINGS = 60, 30
TOLERANCE = 1e-8  # A step that lowers the penalised loss by less than this share is the last.
STALE = 0.05  # The Gram matrix is made anew once the rows' curvatures have changed by this share.
LEAST_SHARE = 1e-7  # No part of a prior has less than this share of the largest one's variance.
LARGEST_STATE = 50.0  # Log-odds and logarithms beyond it count as this.
FIRST_SHARES = np.array([0.3, 0.3, 0.3, 0.1, 0.05])  # of the target's variance, for each part of a prior
DAMPING = 0.1  # In degrees of freedom. A part about which the data says less than this barely changes.
MOST_SIGNAL = 1e10  # No variance × the rows' weight exceeds this, so rounding never outweighs the penalty.


class Objective:
    """The weighted loss as a function of each row's *state*: the raw output is `base + unit × state`."""

    def __init__(self, loss: Loss, y: Floats, weights: Floats | None, offset: Floats | None = None) -> None:
        self.link = loss.link
        self.weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.base, self.unit, self.y, self.power, _ = loss.scaled(y, self.weights)
        self.offset = np.zeros(1) if offset is None else offset / self.unit
        self.loss = loss.refitted(y, np.zeros(len(y)) + self.offset, self.weights)

    def refit_cuts(self, state: Floats) -> bool:
        """Refit the gaps between any cut-points. Their mean stays, since the intercept does that job."""
        if not self.loss.cuts:
            return False
        cuts = np.array(self.loss.refitted(self.y, state + self.offset, self.weights).cuts)
        self.loss = replace(self.loss, cuts=tuple(cuts - cuts.mean() + np.mean(self.loss.cuts)))
        return True

    def at(self, state: Floats) -> tuple[float, Floats, Floats]:
        """The loss up to a constant, and each row's negative gradient and expected curvature."""
        y, weights, state = self.y, self.weights, state + self.offset
        if self.link == "identity":
            return float(weights @ (y - state) ** 2) / 2, weights * (y - state), weights
        if self.loss.cuts:  # A yes at the class's lower edge, and a no at its upper one.
            ranks, edges = y.astype(np.intp), self.loss.edges
            margins = np.array([state - edges[ranks], edges[ranks + 1] - state]).clip(-LARGEST_STATE)
            right, wrong = expit(margins), expit(-margins)
            loss = -float(weights @ np.log(right[0] * right[1]))
            return loss, weights * (wrong[0] - wrong[1]), weights * (right * wrong).sum(axis=0)
        if self.link == "logit":
            odds = (state + self.base).clip(-LARGEST_STATE, LARGEST_STATE)
            yes, no = expit(odds), expit(-odds)
            losses = -np.log(np.where(y == 1, yes, no))
            return float(weights @ losses), weights * (y - yes), weights * yes * no
        state, low, high = state.clip(-LARGEST_STATE, LARGEST_STATE), 1 - self.power, 2 - self.power
        losses = (np.expm1(high * state) / high if high else state) - y * (
            np.expm1(low * state) / low if low else state
        )
        curvatures = weights * np.exp(high * state)
        return float(weights @ losses), weights * y * np.exp(low * state) - curvatures, curvatures


class Prior:
    """One feature's prior covariance, Σ variances[c] × parts[c], in units of the noise's variance."""

    def __init__(self, layout: Layout, mass: Floats, first_variance: float) -> None:
        knots, shares = layout.knots, mass / mass.sum()
        n_curved = 0 if layout.column.kind == "category" else len(knots)
        ranks = np.arange(n_curved)[:, None]
        lines = [((knots - knots[0]) / (knots[-1] - knots[0]))[:, None]] if n_curved > 1 else []
        bends = [ranks, np.abs(ranks - ranks[1:-1].T), ranks > ranks[:-1].T] if n_curved > 2 else []
        apart = np.eye(layout.size)[:, n_curved:]  # Levels, codes and missing values are independent.
        shapes = [apart, *(_standardised(curves, shares) for curves in lines + bends)]
        # A shift of the whole curve changes no fit. It is in every part to keep their sum invertible.
        self.parts = np.array([shape @ shape.T + 1 for shape in shapes])
        self.variances = first_variance * FIRST_SHARES[: len(shapes)]

    def precision(self) -> Floats:
        total = (self.variances @ self.parts.reshape(len(self.parts), -1)).reshape(self.parts.shape[1:])
        root = _inverse_root(lapack.dpotrf(total, lower=True)[0])
        return root @ root.T

    def update(self, precision: Floats, standardised: Floats, covariance: Floats, most: float) -> None:
        """Multiply each variance by what its part explains, over what the prior expects it to explain.

        The coefficients are `standardised` by the noise's deviation.
        """
        pulled, learned = precision @ standardised, precision - precision @ covariance @ precision
        found = self.variances * (self.parts @ pulled @ pulled)
        expected = self.variances * (self.parts.reshape(len(self.parts), -1) @ learned.ravel())
        variances = np.minimum(
            self.variances * (found.clip(0) + DAMPING) / (expected.clip(0) + DAMPING), most
        )
        self.variances = np.maximum(variances, LEAST_SHARE * variances.max())


def _inverse_root(factor: Floats) -> Floats:
    """The upper triangular R for which R @ R.T is the inverse of `factor @ factor.T`."""
    return lapack.dtrtri(factor.T, lower=False)[0]


def _standardised(curves: Floats, shares: Floats) -> Floats:
    """Columns with a mean of 0 and a total variance of 1 over the rows. Codes and missing values get 0."""
    own, padded = shares[: len(curves)], np.zeros((len(shares), curves.shape[1]))
    own = (own + 1e-6) / (own + 1e-6).sum()  # A fold may have no rows at some knots.
    padded[: len(curves)] = centred = curves - own @ curves
    return padded / np.sqrt(own @ (centred**2).sum(axis=1))


class Solution(NamedTuple):
    coefficients: Floats  # Each feature's have a mean of 0 over the rows. They are in the raw output's units.
    intercept: float
    errors: Floats  # the coefficients' standard errors
    mass: Floats  # the rows' weight at each coefficient
    claims: dict[int, Claim]  # with their turns
    turns: dict[str, Turn]  # those that were learned


class Solver:
    """A fit in progress. The intercept has no penalty, so it is solved for and left out of the equations."""

    def __init__(self, basis: Basis, objective: Objective) -> None:
        self.basis, self.objective = basis, objective
        self.mass = basis.sums(objective.weights)
        self.penalty = np.zeros((len(self.mass), len(self.mass)))
        self.coefficients, self.intercept = np.zeros(len(self.mass)), 0.0
        self.loss, self.pulls, self.curvatures = objective.at(np.zeros(len(objective.y)))
        self.noise = 1.0
        self._gram_weights = np.zeros(1)
        self._approximate()
        first = min(1 / (len(basis.blocks) * self.curvatures.mean()), MOST_SIGNAL / self._total)
        self.priors = [
            Prior(layout, self.mass[block], first)
            for layout, block in zip(basis.layouts, basis.blocks, strict=True)
        ]
        self._set_penalty()

    def _approximate(self) -> None:
        """Near the current fit, the loss is ½ x.T @ gram @ x − target @ x."""
        if np.abs(self.curvatures - self._gram_weights).sum() > STALE * self.curvatures.sum():
            with progress.unreported():
                gram = self.basis.gram(self.curvatures)
            self._gram_weights, self._total = self.curvatures, self.curvatures.sum()
            self._means = self.basis.sums(self.curvatures) / self._total
            self.gram = gram - np.outer(self._means, self._total * self._means)
            # This outweighs rounding errors. It damps each step a little, but does not move the optimum.
            self.gram[np.diag_indices_from(gram)] += 1e-13 * self._total
        self.gradient = self.basis.sums(self.pulls) - self._means * self.pulls.sum()
        self.target = self.gradient + self.gram @ self.coefficients

    def _set_penalty(self) -> None:
        for prior, block in zip(self.priors, self.basis.blocks, strict=True):
            self.penalty[block, block] = prior.precision()
        self.factor = np.linalg.cholesky(self.gram + self.penalty)

    def _free(self) -> Floats:
        return cho_solve((self.factor, True), self.target, check_finite=False)

    def _covariances(self) -> list[Floats]:
        """Each feature's block of the inverse of `gram + penalty`."""
        inverse = _inverse_root(self.factor)
        return [
            inverse[block, block.start :] @ inverse[block, block.start :].T for block in self.basis.blocks
        ]

    def _step_to(self, coefficients: Floats, checked: bool = True) -> float:
        """Move towards these coefficients as far as lowers the penalised loss, and return by how much.

        A move that is not `checked` goes all the way, as the first one under the rules must.
        """
        move = coefficients - self.coefficients
        shift = self.pulls.sum() / self._total - self._means @ move
        before = self.loss + self.coefficients @ self.penalty @ self.coefficients / 2
        for share in 0.5 ** np.arange(MOST_HALVINGS):
            tried, intercept = self.coefficients + share * move, self.intercept + share * shift
            found = self.objective.at(state := intercept + self.basis.times(tried))
            gain = before - found[0] - tried @ self.penalty @ tried / 2
            if gain >= -1e-12 * abs(before) or not checked:
                self.coefficients, self.intercept = tried, intercept
                found = self.objective.at(state) if self.objective.refit_cuts(state) else found
                self.loss, self.pulls, self.curvatures = found
                self._approximate()
                self.factor = np.linalg.cholesky(self.gram + self.penalty)
                return float(gain)
        return 0.0

    def learn_smoothness(self) -> None:
        is_quadratic = self.objective.link == "identity"
        for _ in range(0 if is_quadratic else 2):
            self._step_to(self._free())
        for update in range(UPDATES):
            progress.report(update / (UPDATES + 1))
            free, covariances = self._free(), self._covariances()
            self.noise = self._noise(free, covariances)
            for prior, block, covariance in zip(self.priors, self.basis.blocks, covariances, strict=True):
                standardised = free[block] / np.sqrt(self.noise)
                prior.update(self.penalty[block, block], standardised, covariance, MOST_SIGNAL / self._total)
            self._set_penalty()
            if not is_quadratic and update % 2:
                self._step_to(self._free())

    def _noise(self, free: Floats, covariances: list[Floats]) -> float:
        """The dispersion: Pearson's statistic over the degrees of freedom that are left."""
        weights = self.objective.weights
        if self.objective.link == "logit":
            return float(weights @ weights / weights.sum())
        move = free - self.coefficients
        total = self.pulls @ (self.pulls / self.curvatures) - self.pulls.sum() ** 2 / self._total
        left = total - move @ (2 * self.gradient - self.gram @ move)
        blocks = zip(self.basis.blocks, covariances, strict=True)
        used = 1 + len(free) - sum(np.vdot(self.penalty[block, block], each) for block, each in blocks)
        return float(max(left, 1e-9 * total, 1e-30) / max(len(weights) - used, 1))

    def solve(self, claims: Mapping[int, Claim]) -> Solution:
        """The optimum under these rules, at the smoothness that has been learned."""
        claims, turns, covariances = dict(claims), {}, self._covariances()
        layouts, blocks, free = self.basis.layouts, self.basis.blocks, self._free()
        rules = [np.empty((0, len(free)))]
        for feature, claim in claims.items():
            layout, block = layouts[feature], blocks[feature]
            if claim.lacks_turn:
                turn = likely_turn(layout, claim, free[block], self.noise * covariances[feature])
                turns[layout.column.name] = turn
                claims[feature] = claim._replace(turn=layout.column.position(turn))
            own = inequalities(layout, claims[feature])
            rules.append(np.zeros((len(own), len(free))))
            rules[-1][:, block] = own
        matrix = np.vstack(rules)
        for step in range(1 if self.objective.link == "identity" else MOST_STEPS):
            gain = self._step_to(nearest_allowed(self.factor, self._free(), matrix)[0], checked=step > 0)
            if step and gain <= TOLERANCE * self.noise * len(self.pulls):
                break
        coefficients, errors, intercept = self.coefficients.copy(), np.empty(len(free)), self.intercept
        for block, covariance in zip(blocks, covariances, strict=True):
            shares = self.mass[block] / self.mass[block].sum()
            intercept += (mean := shares @ coefficients[block])
            coefficients[block] -= mean
            errors[block] = covariance.diagonal() - 2 * covariance @ shares + shares @ covariance @ shares
        base, unit = self.objective.base, self.objective.unit
        errors = unit * np.sqrt(self.noise * errors.clip(0))
        return Solution(unit * coefficients, base + unit * intercept, errors, self.mass, claims, turns)
