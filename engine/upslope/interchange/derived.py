"""A model's input as a function of one of the table's columns, and the pieces on which that is monotone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats, Ints
from upslope.model.schema import Level
from upslope.model.steps import LARGEST, Chain, Step, above, apply, bisect

OTHER_LEVEL = "(any other)"  # It stands for the levels that a model has not seen.
_SIZES = np.outer(10.0 ** np.array(sorted(range(-6, 13), key=abs)), [1, 2, 5]).ravel()
ROUND_NUMBERS = np.append(0.0, np.column_stack([_SIZES, -_SIZES]))  # of every size, the plainest first


class Trail:
    """What is noted while a pipeline is followed.

    Each text gets a number of its own that no table holds, so that steps need to handle only numbers.
    """

    def __init__(self) -> None:
        self.dropped: list[Derived] = []  # The source computes these too, so they show which cells it takes.
        self._codes: dict[str, float] = {}
        self._listed: dict[int, tuple[Sequence[Level], Floats]] = {}

    def code(self, cell: Any) -> float:
        if isinstance(cell, str):
            return self._codes.setdefault(cell, -1e200 * (1 + len(self._codes)))
        return np.nan if pd.isna(cell) else float(cell)

    def codes(self, levels: Sequence[Level]) -> Floats:
        """Each of a one-hot encoder's outputs asks for the same list, so the answer is kept."""
        if id(levels) not in self._listed:
            self._listed[id(levels)] = levels, np.array([self.code(level) for level in levels])
        return self._listed[id(levels)][1]

    def level(self, code: float) -> Level:
        return next((text for text, own in self._codes.items() if own == code), float(code))


@dataclass(frozen=True, eq=False)
class Derived:
    column: int
    chain: Chain = ()
    levels: tuple[Level, ...] = ()  # of the column, if an encoder reads its cells
    is_ordered: bool = False  # whether the user put those levels in order

    def then(self, *steps: Step) -> Self:
        return replace(self, chain=(*self.chain, *steps))

    def after(self, column: int, chain: Chain) -> Self:
        """The same input, of another column that `chain` turns into this one."""
        return replace(self, column=column, chain=(*chain, *self.chain))

    def __call__(self, values: Floats) -> Floats:
        return apply(self.chain, values)

    @property
    def computing(self) -> Chain:
        """The steps from the first that does more than fill gaps or refuse them."""
        names = [each.name in ("fill", "require") for each in self.chain]
        return self.chain[[*names, False].index(False) :]

    @np.errstate(all="ignore")
    def faults(self, values: Floats) -> tuple[Flags, Flags]:
        """The values that the source refuses, and those that are outside the domain of one of its steps."""
        refused, outside = np.zeros((2, len(values)), bool)
        for each in self.chain:
            given, values = values, each(values)
            if each.name == "require":
                refused |= ~np.isfinite(values)
            elif each.name == "lookup":
                refused |= np.isinf(values)
            elif each.name == "box-cox":
                refused |= given <= 0
            elif each.name.startswith(("log", "sqrt")):
                outside |= np.isfinite(given) & ~np.isfinite(values)
        return refused, outside | refused


class Pieces(NamedTuple):
    """The numbers, cut into intervals. Both ends belong to an interval."""

    lows: Floats
    highs: Floats

    @classmethod
    def between(cls, cuts: Floats) -> Self:
        cuts = np.unique(cuts[np.abs(cuts) < LARGEST])
        return cls(np.append(-LARGEST, above(cuts)), np.append(cuts, LARGEST))

    @classmethod
    def of(cls, chains: Iterable[Chain], cuts: Sequence[float] | Floats = ()) -> Self:
        """On each, every chain is monotone or else missing throughout. They also end at the `cuts`."""
        return cls.between(np.concatenate([np.array(cuts, np.float64), *map(_cuts, chains)]))

    @property
    def cuts(self) -> Floats:
        return self.highs[:-1]

    @property
    def ends(self) -> Floats:
        """Each interval's low and then its high, ascending."""
        return np.column_stack(self).ravel()

    def crossings(self, chain: Chain, thresholds: Floats) -> tuple[Ints, Ints, Floats]:
        """Which thresholds the chain passes, in which pieces, and the last number before it does."""
        first, last = (apply(chain, ends) for ends in self)
        moving = np.flatnonzero((first != last) & ~np.isnan(first))
        which, at = np.nonzero((first[moving] > thresholds[:, None]) != (last[moving] > thresholds[:, None]))
        pieces, passed = moving[at], thresholds[which]
        ends_above = last[pieces] > passed
        lows, highs = self.lows[pieces], self.highs[pieces]
        return which, pieces, bisect(lambda x: (apply(chain, x) > passed) == ends_above, lows, highs)


def _cuts(chain: Chain) -> Floats:
    cuts, is_level = np.empty(0), False
    for place, each in enumerate(chain):
        if is_level:  # Whatever follows a table is constant wherever the table is.
            break
        if len(breaks := each.breaks):
            moved = Pieces.between(cuts).crossings(chain[:place], breaks)[2] if place else breaks
            cuts = np.append(cuts, moved)
        is_level = each.name in ("bins", "lookup")
    return cuts
