"""What a sign claims about any two values of a feature, once its turn is known."""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.model.schema import Column
from upslope.model.signs import FREE, Sign


class Claim(NamedTuple):
    column: Column
    sign: Sign
    turn: float = np.inf  # encoded

    @classmethod
    def of(cls, column: Column, sign: Sign) -> Self:
        """A peak or a valley that was given no turn has yet to get one."""
        column.check(sign if sign.ranked else FREE)
        return cls(column, sign, np.inf if sign.turn is None else column.position(sign.turn))

    @property
    def lacks_turn(self) -> bool:
        return self.sign.turns and self.turn == np.inf

    def directions(self, start: Any, end: Any) -> Ints:
        """The way that the response may go from one encoded value to another: 1, -1, or 0 for either."""
        first, second = self.column.ordinary(start), self.column.ordinary(end)
        found = np.greater(second, first).astype(np.int8) - np.less(second, first)
        if self.sign.turns:
            found *= self.sign.directions(np.minimum(first, second), np.maximum(first, second), self.turn)
        else:
            found *= self.sign.direction
        for code, rank in self.sign.ranked.items():
            found += rank * ((end == code) & ~np.isnan(first)) - rank * ((start == code) & ~np.isnan(second))
        return found

    def stretches(self, borders: Floats) -> list[tuple[slice, int]]:
        """The runs of the intervals between `borders` along which the response has one direction, and it."""
        place, first = int(np.searchsorted(borders, self.turn)), self.sign.first_direction
        after = [(slice(place, len(borders) + 1), -first)] if self.sign.turns else []
        return [(slice(0, place + 1), first), *after]
