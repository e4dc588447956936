"""Another library's linear model, with each column's scaling, encoding or binning as part of its term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn, Self

import numpy as np

from upslope.arrays import Floats
from upslope.interchange.derived import ROUND_NUMBERS, Derived, Pieces
from upslope.interchange.limits import require
from upslope.model.additive import Additive
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.function import Answer, Grid, Inquiry, Trace
from upslope.model.schema import Column, Schema
from upslope.model.steps import Chain, apply, below, lookup, step
from upslope.trees.exact.tracing import grid_between

LINE_POINTS = 100
_EVERYWHERE = (-np.inf, np.inf)
_REACHES = (2.0, 30.0, np.inf)  # How far a made-up row's term may be from the usual one, in successive tries.
_TRIED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Terms(Additive):
    """A feature's term is the sum of its chains, each of which ends in the coefficient of one input."""

    intercept: float
    chains: tuple[tuple[Chain, ...], ...]  # by feature

    @classmethod
    def of_line(cls, intercept: float, slopes: Floats) -> Self:
        return cls(intercept, tuple(((step("multiply", slope),),) if slope else () for slope in slopes))

    def function(self, schema: Schema) -> Self:
        require(len(self.chains) == len(schema.columns), "its terms do not match its columns")
        require(np.isfinite(self.intercept), "a value is not finite")
        return self

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        chains = tuple(tuple((*chain, step("multiply", factor)) for chain in own) for own in self.chains)
        return replace(self, intercept=self.intercept * factor + shift, chains=chains)

    @property
    def reach(self) -> tuple[float, float]:
        return _EVERYWHERE

    def thresholds(self, feature: int) -> Floats:
        return np.empty(0)

    def on(self, inputs: Sequence[Derived], schema: Schema, confirming: object = None) -> Self:
        chains: list[list[Chain]] = [[] for _ in schema.columns]
        for derived, own in zip(inputs, self.chains, strict=True):
            chains[derived.column] += [(*derived.chain, *chain) for chain in own]
        for terms, column in zip(chains, schema.columns, strict=True):
            if column.has_levels and terms:  # One table of points stands for all of the column's encodings.
                levels = np.r_[: len(column.levels), np.nan]
                *points, missing = sum(apply(chain, levels) for chain in terms) + np.zeros(len(levels))
                terms[:] = [(lookup(levels[:-1], points, missing, missing),)]
        return replace(self, chains=tuple(map(tuple, chains)))

    @cached_property
    def noise(self) -> float:  # type: ignore[override]
        return 1e-13 * abs(self.intercept)

    def term(self, feature: int, values: Floats) -> Floats:
        return sum((apply(chain, values) for chain in self.chains[feature]), np.zeros(len(values)))

    def reads(self, feature: int) -> bool:
        return bool(self.chains[feature])

    def emit_term(self, *_: object) -> NoReturn:
        raise NotImplementedError("An imported linear model is not exported.")

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        for feature in features:
            column, span = inputs.schema.columns[feature], inputs.ordinary_spans.get(feature)
            if column.has_levels:
                grid = Grid.of_levels(column).within(span)
            elif len(jumps := self._jumps(feature)):
                grid = grid_between(jumps, column, span)
            else:
                grid = Grid(self.grid(feature, column, matrix[:, feature], span or _EVERYWHERE), None)
            yield Trace(grid, self.along(matrix, feature, np.array([*grid.points, *column.codes, np.nan])))

    def along(self, matrix: Floats, feature: int, values: Floats) -> Floats:
        """(rows, values): the raw output with the feature set to each value."""
        others = sum((self.term(*each) for each in enumerate(matrix.T) if each[0] != feature), 0.0)
        return (np.full(len(matrix), self.intercept) + others)[:, None] + self.term(feature, values)

    def grid(
        self, feature: int, column: Column, values: Floats, span: tuple[float, float] = _EVERYWHERE
    ) -> Floats:
        """Even steps and quantiles across the values, and both sides of each jump. It is exact at these."""
        values = column.ordinary(values)
        values = values[np.isfinite(values) & (span[0] <= values) & (values <= span[1])]
        values = values if len(values) else self._usable(feature, column, span)[:1]
        low, high = values.min(), values.max()
        if low == high:
            margin = max(abs(low) / 100, 1.0)
            low, high = max(low - margin, low / 2 + span[0] / 2), min(high + margin, high / 2 + span[1] / 2)
        ends, shares = self._pieces[feature].ends, np.linspace(0, 1, LINE_POINTS // 2)
        common = np.quantile(values, shares, method="nearest")
        points = np.r_[np.linspace(low, high, LINE_POINTS // 2), common, ends[(low < ends) & (ends < high)]]
        return np.setdiff1d(points, column.codes)

    def n_points(self, feature: int) -> int:
        return LINE_POINTS

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return np.unique(points.clip(usual[0], usual[-1])) if len(usual) else points

    def telling_values(self, feature: int, column: Column) -> Floats:
        """Round numbers of every size, and then the ends of the term's pieces."""
        ends = self._pieces[feature].ends[1:-1]
        if column.has_levels:
            return Grid.of_levels(column).points
        return np.concatenate([ROUND_NUMBERS, ends, ends - 1, ends + 1])

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        """Inside a piece each chain must keep the sign by itself, and from piece to piece their sum must."""
        column, span = claim.column, inputs.ordinary_spans.get(feature)
        if claim.lacks_turn:
            return False
        if column.has_levels:
            ends = Grid.of_levels(column).within(span).points.repeat(2)
        else:
            low, high = span or _EVERYWHERE
            apart = np.array([*column.codes, claim.turn])
            cuts = np.r_[self._pieces[feature].cuts, apart, below(apart), below(low), high]
            ends = Pieces.between(cuts).ends
            ends = ends[(low <= ends) & (ends <= high) & ~np.isin(ends, column.codes)]
        ways, heights = claim.directions(ends[:-1], ends[1:]), self.term(feature, ends)
        with np.errstate(invalid="ignore"):
            inside = [ways[::2] * np.diff(apply(chain, ends))[::2] for chain in self.chains[feature]]
            across = ways[1::2] * np.diff(heights)[1::2]
            ranks = [
                rank * (self.term(feature, np.array([code])) - heights)
                for code, rank in claim.sign.ranked.items()
            ]
        return not any((moves < 0).any() for moves in (*inside, across + self.noise, *ranks))

    def search(self, inquiry: Inquiry) -> Answer:
        """A term that goes the wrong way does so for every row, but a link that levels off can hide it."""
        inputs, feature = inquiry.form.inputs, inquiry.feature
        usable = [
            self._usable(index, column, inputs.ordinary_spans.get(index, _EVERYWHERE))
            for index, column in enumerate(inputs.schema.columns)
        ]
        random, values = np.random.default_rng(0), usable[feature]
        drawn = np.column_stack([random.choice(own, _TRIED_ROWS) for own in usable])
        central = self._central_row(usable)
        others = np.vstack([central, drawn[:0] if inquiry.like is None else inquiry.like[:_TRIED_ROWS]])
        away = np.abs(self.term(feature, values) - self.term(feature, central[[feature]]))
        for reach, tried in zip(_REACHES, (others, others, np.vstack([others, drawn])), strict=True):
            near = values[away <= reach]
            rows = np.vstack([np.tile(central, (len(near), 1)), tried])
            rows[: len(near), feature] = near
            claim = inquiry.claim_on(rows)
            if (found := inquiry.worst_of(rows, claim)) is not None:
                return Answer(claim, found)
        return Answer(claim, complete=self.plainly_holds(inputs, feature, claim), by_parts=True)

    @cached_property
    def _pieces(self) -> list[Pieces]:
        return list(map(Pieces.of, self.chains))

    def _jumps(self, feature: int) -> Floats:
        """The edges of a term that is made of steps, as a scorecard's is. Otherwise there are none."""
        pieces = self._pieces[feature]
        lows, highs = (self.term(feature, ends) for ends in pieces)
        is_level = all(
            np.array_equal(apply(chain, pieces.lows), apply(chain, pieces.highs))
            for chain in self.chains[feature]
        )
        return pieces.cuts[highs[:-1] != lows[1:]] if is_level else np.empty(0)

    def _usable(self, feature: int, column: Column, span: tuple[float, float]) -> Floats:
        values = column.ordinary(self.telling_values(feature, column))
        values = values[(span[0] <= values) & (values <= span[1]) & np.isfinite(self.term(feature, values))]
        return values if len(values) else np.array([np.nan])

    def _central_row(self, usable: list[Floats]) -> Floats:
        """A row whose raw output is near zero, where a link is steepest."""
        total, row = self.intercept, np.empty(len(usable))
        for feature, values in enumerate(usable):
            terms = self.term(feature, values)
            best = np.abs(total + terms).clip(min=1).argmin()
            total, row[feature] = total + terms[best], values[best]
        return row
