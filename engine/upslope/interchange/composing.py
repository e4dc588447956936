"""A model of derived inputs, as a model of the table's own columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.interchange.derived import OTHER_LEVEL, ROUND_NUMBERS, Derived, Pieces, Trail
from upslope.interchange.limits import ON_A_GRID, Unsupported
from upslope.interchange.source_schema import Conventions, SourceSchema
from upslope.model.form import Form
from upslope.model.schema import Column, Level
from upslope.model.signs import DOWN, UP, Sign
from upslope.model.steps import LARGEST, Chain, apply, lookup, step

_EVERYWHERE = (-LARGEST, LARGEST)


class Reading(NamedTuple):
    """How a model reads one of the table's columns."""

    column: Column
    # From the encoded column to its cells. A cell that the source refuses becomes one that it takes, so the
    # model does nothing there that it does not also do elsewhere.
    chain: Chain
    plain: float  # an encoded value that is ordinary
    ordinary: tuple[float, float] = _EVERYWHERE  # where its steps are defined, or its levels are in order
    taken: tuple[float, float] = _EVERYWHERE
    takes_missing: bool = True
    takes_unseen: bool = True
    has_other: bool = False  # whether its last level stands for all unseen ones


@dataclass(frozen=True)
class Readings:
    """The table's columns, as all of a model's inputs read them."""

    each: list[Reading]
    named: bool

    @property
    def schema(self) -> SourceSchema:
        listed = list(enumerate(self.each))
        conventions = Conventions(
            open_ended=tuple(index for index, each in listed if each.has_other),
            closed=tuple(index for index, each in listed if not each.takes_unseen),
            required=tuple(index for index, each in listed if not each.takes_missing),
            bounded=tuple((index, *each.taken) for index, each in listed if each.taken != _EVERYWHERE),
        )
        return SourceSchema(tuple(each.column for each in self.each), self.named, conventions)

    @property
    def spans(self) -> dict[int, tuple[float, float]]:
        found = {index: each.ordinary for index, each in enumerate(self.each) if each.ordinary != _EVERYWHERE}
        return {
            index: (low if low > -LARGEST else -np.inf, high if high < LARGEST else np.inf)
            for index, (low, high) in found.items()
        }

    def encoded(self, inputs: Sequence[Derived]) -> list[Derived]:
        """The same inputs, as functions of encoded columns."""
        return [each.after(each.column, self.each[each.column].chain) for each in inputs]

    def signs(self, inner: Form, inputs: Sequence[Derived]) -> dict[str, Sign]:
        """A column has a sign if each of the `encoded` inputs that follow it has one, and they agree."""
        claimed: dict[int, set[float]] = {}
        for name, derived in zip(inner.inputs.schema.names, inputs, strict=True) if inner.signs else ():
            column, _, _, (low, high), *_ = self.each[derived.column]
            values = np.arange(len(column.levels)) if column.has_levels else Pieces.of([derived.chain]).ends
            heights = derived(np.sort(values.clip(low, high))).clip(*_EVERYWHERE)
            ways = set(np.sign(np.diff(heights[~np.isnan(heights)]))) - {0}
            direction = inner.signs[name].direction if name in inner.signs else 0
            claimed.setdefault(derived.column, set()).update(way * direction for way in ways)
        return {
            self.each[index].column.name: UP if ways == {1} else DOWN
            for index, ways in claimed.items()
            if ways in ({1}, {-1}) and self.each[index].column.kind != "category"
        }


def on_levels(inner: SourceSchema, inputs: Sequence[Derived], trail: Trail) -> list[Derived]:
    """Where a model has categories of its own, its inputs end by finding their levels."""
    found = list(inputs)
    for index, (column, derived) in enumerate(zip(inner.columns, inputs, strict=True)):
        if column.has_levels:
            is_open = index in inner.conventions.coded and inner.conventions.last_code_is_any_other
            other, places = len(column.levels) - 1 if is_open else np.nan, np.arange(len(column.levels))
            if not derived.computing:
                derived = replace(derived, levels=column.levels, is_ordered=column.kind == "ordered")
            found[index] = derived.then(lookup(trail.codes(column.levels), places, other, np.nan))
    return found


def reading_of(name: str, inputs: Sequence[Derived], trail: Trail, is_strict: bool = False) -> Reading:
    """From all the inputs that follow a column. `is_strict` refuses numbers outside a step's domain."""
    lists = {id(each.levels): each.levels for each in inputs}
    levels = list(dict.fromkeys(level for own in lists.values() for level in own))
    is_text = any(isinstance(level, str) for level in levels)
    if levels and all(each.computing and each.computing[0].name == "lookup" for each in inputs):
        is_ordered = any(each.is_ordered for each in inputs)
        ranked = levels if is_ordered else sorted(levels, key=str if is_text else float)
        return _of_levels(
            Column(name, "ordered" if is_ordered or not is_text else "category"), ranked, inputs, trail
        )
    if is_text:
        raise Unsupported(f"it takes {name!r} both as text and as a number", ON_A_GRID)
    return _of_numbers(name, inputs, is_strict)


def _faults(inputs: Sequence[Derived], values: Floats) -> Flags:
    """(2, values): those that any input refuses, and those that are outside any input's domain."""
    faults = np.array([each.faults(values) for each in inputs], bool).reshape(len(inputs), 2, len(values))
    return np.asarray(faults.any(axis=0))


def _of_levels(column: Column, levels: list[Level], inputs: Sequence[Derived], trail: Trail) -> Reading:
    is_text = any(isinstance(level, str) for level in levels)
    other = OTHER_LEVEL if is_text else max(levels) + 1  # type: ignore[operator]
    cells = np.append(trail.codes([*levels, other]), np.nan)
    *taken, takes_unseen, takes_missing = (~_faults(inputs, cells)[0]).tolist()
    is_as_missing = takes_missing and all(len(np.unique(each(cells[-2:]))) == 1 for each in inputs)
    has_other = takes_unseen and not is_as_missing
    kept = np.flatnonzero([*taken, has_other])
    if not any(taken):
        raise Unsupported(f"its steps have no level of {column.name!r} in common", ON_A_GRID)
    column = replace(column, levels=tuple([*levels, other][index] for index in kept))
    gap = np.nan if takes_missing else cells[kept[0]]
    chain = (lookup(np.arange(len(kept)), cells[kept], gap, gap),)
    ordinary = (-LARGEST, len(kept) - 2.0) if has_other and column.kind == "ordered" else _EVERYWHERE
    return Reading(column, chain, 0.0, ordinary, _EVERYWHERE, takes_missing, takes_unseen, has_other)


def _of_numbers(name: str, inputs: Sequence[Derived], is_strict: bool) -> Reading:
    pieces = Pieces.of(each.chain for each in inputs)
    refused, outside = _faults(inputs, pieces.lows) & _faults(inputs, pieces.highs)
    # A piece can also overflow at one end, and be undefined at the other.
    middle = _faults(inputs, pieces.lows / 2 + pieces.highs / 2)
    refused, outside = (outside if is_strict else refused) & middle[int(is_strict)], outside & middle[1]

    def hull(faulty: Flags) -> tuple[float, float]:
        sound = np.flatnonzero(~faulty)
        if not len(sound) or refused[sound[0] : sound[-1]].any():
            raise Unsupported(f"it takes {name!r} as a number, but refuses some in the middle", ON_A_GRID)
        return float(pieces.lows[sound[0]]), float(pieces.highs[sound[-1]])

    taken, (low, high) = hull(refused), hull(outside)
    tried = np.r_[ROUND_NUMBERS, low + 1, high - 1]
    plain = float(tried[((low < tried) & (tried < high) & ~_faults(inputs, tried)[1]).argmax()])
    takes_missing = not _faults(inputs, np.array([np.nan]))[0, 0]
    chain: Chain = (step("clip", taken),) if taken != _EVERYWHERE else ()
    chain = chain if takes_missing else (step("fill", np.nan, plain), *chain)
    return Reading(Column(name), chain, plain, (low, high), taken, takes_missing)


def direction_of(chain: Chain) -> int:
    """1 if it never falls, else -1 if it never rises, else 0."""
    with np.errstate(invalid="ignore"):
        moves = np.diff(apply(chain, Pieces.of([chain]).ends).clip(*_EVERYWHERE))
    return 1 if (moves >= 0).all() else -1 if (moves <= 0).all() else 0
