"""The rule that a feature obeys: up, down, a peak or a valley, and where its special codes rank."""

import datetime
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from upslope.arrays import Ints
from upslope.errors import InputError
from upslope.model.codes import plain_codes

Shape = Literal["free", "up", "down", "peak", "valley"]
Turn = float | str  # A value as the column holds it: a number, a level, or a date in ISO form.

MARKS: dict[Shape, str] = {"free": "free", "up": "↑", "down": "↓", "peak": "∩", "valley": "∪"}
_FIRST_DIRECTIONS: dict[Shape, int] = {"free": 0, "up": 1, "down": -1, "peak": 1, "valley": -1}
_OPPOSITES: dict[Shape, Shape] = dict(zip(MARKS, ("free", "down", "up", "valley", "peak"), strict=True))
_SPELLINGS: dict[object, Shape] = {0: "free", 1: "up", -1: "down"}
_SPELLINGS |= {word: shape for shape, mark in MARKS.items() for word in (shape, mark)}

BENDS = {-1: "concave", 1: "convex"}
BEND_NAMES = {-1: "diminishing returns", 1: "growing returns"}
BEND_MARKS = {-1: "◠", 1: "◡"}
BEND_WORDS = {word: bend for names in (BENDS, BEND_NAMES) for bend, word in names.items()}

# The three-way control, from left to right.
ARROWS = {direction: MARKS[_SPELLINGS[direction]] for direction in (-1, 0, 1)}


@dataclass(frozen=True, eq=False)
class Sign:
    """What the response may do as one feature rises. It equals its `plain` form, so `Sign("up") == 1`.

    A peak never falls up to its `turn` and never rises from there on; a valley does the reverse. Without a
    `turn`, there must be one that suits every row. A code in `lowest` never gives a higher response than any
    ordinary value of the feature, and one in `highest` never a lower one.

    With a `bend` of -1 the raw output is concave: its slope never rises. With 1 it is convex.
    """

    shape: Shape = "free"
    turn: Turn | None = None
    lowest: tuple[float, ...] = ()
    highest: tuple[float, ...] = ()
    bend: int = 0

    def __post_init__(self) -> None:
        if self.shape not in MARKS:
            raise _refusal(self.shape)
        object.__setattr__(self, "turn", _plain_turn(self.turn))
        for end in ("lowest", "highest"):
            object.__setattr__(self, end, plain_codes(getattr(self, end)))
        if self.turn is not None and not self.turns:
            raise InputError(f"Only a peak or a valley has a turn. Drop {self.turn!r}, or use one of those.")
        if self.bend not in (0, *BENDS):
            raise _refusal(self.bend)
        if self.bend and self.turns:
            raise InputError(f"A {self.shape} cannot also be {BENDS[self.bend]}. Choose one of the two.")
        if self.ranked and self.shape == "free":
            raise InputError("A code can be ranked only on a feature with a sign. Give the feature one.")
        if self.bend in self.ranked.values():
            way, end = ("falls", "lowest") if self.bend < 0 else ("rises", "highest")
            raise InputError(
                f"A {BENDS[self.bend]} curve {way} without end on one side, so no code can rank {end}. "
                f"Drop that rank, or the rule of {BEND_NAMES[self.bend]}."
            )
        if both := set(self.lowest) & set(self.highest):
            raise InputError(f"The code {min(both):g} is ranked both lowest and highest. Choose one.")

    @classmethod
    def of(cls, given: "SignLike", feature: str | None = None) -> "Sign":
        """From any way of writing a sign, such as 1, "down", "concave", "peak" or ("valley", 45)."""
        if isinstance(given, Sign):
            return given
        try:
            if isinstance(given, Mapping):
                fields = {key: given[key] for key in given if key not in ("sign", "shape")}
                if "shape" in given:
                    return replace(cls.of(given.get("sign", 0)), **fields, bend=BEND_WORDS[given["shape"]])
                return replace(cls.of(given["sign"]), **fields)
            word, turn = given if isinstance(given, tuple | list) else (given, None)
            word = word.strip().casefold() if isinstance(word, str) else word
            if word in BEND_WORDS:
                return cls(turn=turn, bend=BEND_WORDS[word])
            shape = _SPELLINGS[word]
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise _refusal(given, feature) from None
        return _PLAIN[shape] if turn is None else cls(shape, turn)

    @property
    def plain(self) -> Any:
        """The shortest form that `of` reads, for files and scripts."""
        if self.bend:
            rest, shape = self.unbent.plain, {"shape": BENDS[self.bend]}
            return (rest if self.ranked else {"sign": rest}) | shape if rest else BENDS[self.bend]
        if self.lowest or self.highest:
            ranks = {"lowest": list(self.lowest), "highest": list(self.highest)}
            return {"sign": self.unranked.plain} | {end: codes for end, codes in ranks.items() if codes}
        if not self.turns:
            return self.direction
        return self.shape if self.turn is None else (self.shape, self.turn)

    @property
    def turns(self) -> bool:
        return self.shape in ("peak", "valley")

    @property
    def is_plain(self) -> bool:
        """Whether its direction is up, down or free, with no turn and no ranked code."""
        return not (self.turns or self.lowest or self.highest)

    @property
    def direction(self) -> int:
        """1 or -1 if the response may only rise or only fall, and otherwise 0."""
        return 0 if self.turns else self.first_direction

    @property
    def first_direction(self) -> int:
        """The way that the response may go before any turn."""
        return _FIRST_DIRECTIONS[self.shape]

    @property
    def words(self) -> str:
        """As a policy writes it, such as "up" or "up, diminishing returns"."""
        if not self.bend:
            return self.shape
        return f"{self.shape}, {BEND_NAMES[self.bend]}" if self.direction else BEND_NAMES[self.bend]

    @property
    def mark(self) -> str:
        if not self.bend:
            return MARKS[self.shape]
        return (MARKS[self.shape] if self.direction else "") + BEND_MARKS[self.bend]

    @property
    def ranked(self) -> dict[float, int]:
        """-1 for each code that ranks lowest, and 1 for each that ranks highest."""
        return dict.fromkeys(self.lowest, -1) | dict.fromkeys(self.highest, 1)

    @property
    def unranked(self) -> "Sign":
        return Sign(self.shape, self.turn, bend=self.bend)

    @property
    def unbent(self) -> "Sign":
        return replace(self, bend=0)

    def directions(self, low: Any, high: Any, turn: float) -> Ints:
        """The way that the response may go from each lower to each higher value: 1, -1, or 0 for either.

        All three are encoded. A move across the turn may go either way. Where both values are a threshold,
        the move is the jump just above it.
        """
        after, before = np.greater_equal(low, turn) & self.turns, np.less_equal(high, turn) | (not self.turns)
        return (self.first_direction * np.where(after, -1, before)).astype(np.int8)

    def reshaped(self, shape: Shape) -> "Sign":
        """Another shape, with as much of this turn, this bend and these ranks as it can have."""
        plain = Sign(shape)
        if plain.turns:
            return replace(self, shape=shape, bend=0)
        return replace(self, shape=shape, turn=None) if plain else plain

    def refuse_bend(self, feature: str, models: str) -> None:
        """Raise if it has a bend, which these `models` cannot keep."""
        if self.bend:
            raise InputError(
                f"{models} cannot be held to {BEND_NAMES[self.bend]} ({BENDS[self.bend]}) in {feature!r}. "
                "Use a smooth model: SmoothRegressor or SmoothClassifier."
            )

    def with_bend(self, bend: int) -> "Sign":
        """With this bend, and without any turn or rank that cannot go with it."""
        sign = FREE if bend and self.turns else self
        for code in (code for code, end in sign.ranked.items() if end == bend):
            sign = sign.with_rank(code, 0)
        return replace(sign, bend=bend)

    def with_rank(self, code: float, end: int) -> "Sign":
        """With a code ranked lowest (-1), highest (1) or not at all (0)."""
        ranked = self.ranked | {code: end}
        lowest, highest = (tuple(each for each in ranked if ranked[each] == side) for side in (-1, 1))
        return replace(self, lowest=lowest, highest=highest)

    def flipped(self) -> "Sign":
        """The same claim about the opposite outcome."""
        return Sign(_OPPOSITES[self.shape], self.turn, self.highest, self.lowest, -self.bend)

    def __bool__(self) -> bool:
        return self.shape != "free" or bool(self.bend)

    def __eq__(self, other: object) -> bool:
        return bool(self.plain == (other.plain if isinstance(other, Sign) else other))

    def __hash__(self) -> int:
        return hash(Sign(self.shape, self.turn).plain if isinstance(self.plain, dict) else self.plain)

    def __repr__(self) -> str:
        return repr(self.plain)


SignLike = Sign | int | str | tuple[str, Any] | Mapping[str, Any]


def with_turns(signs: Mapping[str, Sign], turns: Mapping[str, Turn]) -> dict[str, Sign]:
    """The signs, with these turns for the peaks and valleys that have none."""
    return {
        name: replace(sign, turn=turns.get(name)) if sign.turns and sign.turn is None else sign
        for name, sign in signs.items()
    }


def without_bends(signs: Mapping[str, Sign]) -> dict[str, Sign]:
    """What the signs say of directions. A feature that has only a bend is left out."""
    return {name: sign.unbent for name, sign in signs.items() if sign.unbent}


def _plain_turn(turn: Any) -> Turn | None:
    if isinstance(turn, np.datetime64 | datetime.date):
        return str(turn)
    turn = turn.item() if isinstance(turn, np.generic) else turn
    if turn is None or isinstance(turn, str) or (isinstance(turn, int | float) and math.isfinite(turn)):
        return turn
    raise InputError(f"A turn cannot be {turn!r}. Give one value of the feature, such as 45.")


def _refusal(given: object, feature: str | None = None) -> InputError:
    return InputError(
        f"The sign{'' if feature is None else f' of {feature!r}'} is {str(given)[:100]}. Use 1 (never down), "
        '-1 (never up), 0 (free), "peak" or "valley", or ("peak", 45) to say where it turns. '
        'A smooth model also takes "concave" and "convex", alone or as {"sign": 1, "shape": "concave"}.'
    )


_PLAIN = {shape: Sign(shape) for shape in MARKS}
FREE, UP, DOWN = _PLAIN["free"], _PLAIN["up"], _PLAIN["down"]
