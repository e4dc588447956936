"""From training rows to a smooth model, with or without trees."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.model.claim import Claim
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.output import inverse_link
from upslope.model.schema import Schema
from upslope.model.signs import FREE, Sign, Turn
from upslope.smooth.basis import USUAL_COEFFICIENTS, Basis
from upslope.smooth.curve import Curve, CurvesAndTrees, CurveSum
from upslope.smooth.shapes import curve_of
from upslope.smooth.solver import Objective, Solution, Solver
from upslope.smooth.with_trees import FreeTrees
from upslope.trees.boosted.folds import RowOrigins, enough_folds
from upslope.trees.boosted.losses import Loss
from upslope.trees.estimator import Training
from upslope.trees.expansion import Expansion

ROWS_SCORED, MOST_ROWS_TRIED = 1500, 40_000  # in choosing whether to have trees
FEWEST_ROWS_FOR_TREES = 100
CLEAR_GAIN = 0.01  # Trees must lower the held-out loss by this share, and by a standard error.


class Problem(NamedTuple):
    schema: Schema
    table: ColumnBlocks
    y: Floats
    weights: Floats | None
    origins: RowOrigins
    rules: Mapping[int, Sign]
    trend: frozenset[int]
    loss: Loss
    most_knots: int
    n_jobs: int | None

    def checked(self) -> Self:
        """Without the rows of weight zero. Raises `InputError` if it cannot be fitted."""
        for feature in self.trend:
            column = self.schema.columns[feature]
            if column.has_levels or self.rules.get(feature, FREE).ranked:
                raise InputError(
                    f"{column.name!r} cannot have a trend. "
                    "Give one to a date, or to a number without ranked codes."
                )
        weights = self.weights
        problem = self if weights is None or weights.all() else self.take(np.flatnonzero(weights))
        self.loss.check(problem.y)
        return problem

    def take(self, rows: Ints) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(
            table=self.table.take(rows), y=self.y[rows], weights=weights, origins=self.origins.take(rows)
        )

    @property
    def free(self) -> list[int]:
        """The features that may go to trees."""
        return [each for each in range(len(self.schema.columns)) if each not in {*self.rules, *self.trend}]

    def fit(self, trees: bool) -> tuple[CurveSum | CurvesAndTrees, dict[str, Turn]]:
        """The function, and the turns that were learned."""
        basis = self._basis()
        if not (trees and self.free):
            solution = self._solve(basis)
            return self._curves(basis, solution), solution.turns
        with progress.stage(0, 0.2):
            solution = self._solve(basis)
        with progress.stage(0.2, 1):
            return self._with_trees(basis, solution)

    def trees_are_better(self) -> bool:
        """Whether trees for the free features clearly lower the loss on held-out folds."""
        if not self.free or len(self.y) < FEWEST_ROWS_FOR_TREES:
            return False
        random, tried = np.random.RandomState(0), self
        if len(self.y) > MOST_ROWS_TRIED:
            tried = self.take(np.sort(random.choice(len(self.y), MOST_ROWS_TRIED, replace=False)))
        folds = enough_folds(tried.origins.folds(tried.y, self.loss, random), ROWS_SCORED)
        if not folds or not self.loss.takes(tried.y):
            return False
        basis, losses = tried._basis(), []
        folds = folds[:1] if basis.starts[-1] > USUAL_COEFFICIENTS else folds  # Each then takes seconds.
        for step, fold in enumerate(folds):
            with progress.stage(step / len(folds), (step + 1) / len(folds)), progress.unreported():
                fitted, scored = map(tried.take, fold)
                losses.append(fitted._both_losses(basis.take(fold.fitted), scored))
        alone, with_trees = np.hstack(losses)
        gains = (alone - with_trees) / (alone.mean() or 1)
        return bool(gains.mean() > max(CLEAR_GAIN, gains.std() / np.sqrt(len(gains))))

    def _both_losses(self, basis: Basis, held_out: "Problem") -> Floats:
        """(2, rows): the weighted loss of curves alone, and with trees."""
        solution = self._solve(basis)
        functions = self._curves(basis, solution), self._with_trees(basis, solution)[0]
        losses = np.array([self._errors(function, held_out) for function in functions])
        return losses if held_out.weights is None else losses * held_out.weights

    def _errors(self, function: CurveSum | CurvesAndTrees, held_out: "Problem") -> Floats:
        loss = self.loss
        if loss.cuts:
            loss = loss.refitted(self.y, function.raw(self.table.matrix()), self.weights)
        return loss.errors(held_out.y, inverse_link(loss.link, function.raw(held_out.table.matrix())))

    def _basis(self) -> Basis:
        return Basis.of(self.schema.columns, self.table.columns(), self.rules, self.most_knots, self.n_jobs)

    def _solve(self, basis: Basis, offset: Floats | None = None) -> Solution:
        solver = Solver(basis, Objective(self.loss, self.y, self.weights, offset))
        solver.learn_smoothness()
        columns = self.schema.columns
        return solver.solve({each: Claim.of(columns[each], sign) for each, sign in self.rules.items()})

    def _curves(self, basis: Basis, solution: Solution, left_out: tuple[int, ...] = ()) -> CurveSum:
        curves = []
        for feature, (layout, block) in enumerate(zip(basis.layouts, basis.blocks, strict=True)):
            claim = solution.claims.get(feature, Claim(layout.column, FREE))
            trend = solution.mass[block] if feature in self.trend else None
            found = solution.coefficients[block], solution.errors[block]
            is_flat = feature in left_out or np.count_nonzero(solution.mass[block]) == 1  # It never varies.
            curves.append(Curve.flat(layout.column) if is_flat else curve_of(layout, claim, *found, trend))
        return CurveSum(float(solution.intercept), tuple(curves))

    def _with_trees(self, basis: Basis, solution: Solution) -> tuple[CurvesAndTrees, dict[str, Turn]]:
        columns, free = self.schema.columns, tuple(self.free)
        is_kept = np.repeat([each not in free for each in range(len(columns))], np.diff(basis.starts))
        categorical, codes = [each.kind == "category" for each in columns], [each.codes for each in columns]
        with progress.unreported():
            training = Training.of(self.table, categorical, self.y, self.weights, self.n_jobs, codes)
            expansion = Expansion.of(training, {}, self.schema, self.n_jobs)
            trees = FreeTrees.of(expansion.training, np.array(free), self.loss, self.n_jobs)
            added, distance = trees.pilot(solution.intercept + basis.times(is_kept * solution.coefficients))
            if is_kept.any():
                solution = self._solve(basis, added)
        start = solution.intercept + basis.times(is_kept * solution.coefficients)
        ensemble = expansion.folded(trees.fit(start, distance, expansion.training.bins))
        return CurvesAndTrees(self._curves(basis, solution, free), ensemble, free), solution.turns
