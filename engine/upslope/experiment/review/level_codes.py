"""Which number a model takes for each level of a text column, where its file does not say."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from upslope.arrays import Floats
from upslope.data.values import folded
from upslope.errors import InputError, listed, suggestion
from upslope.experiment.review.guesses import CLEARLY, advantage, rank_errors
from upslope.interchange.matching import LevelCodes, on_schema, uncoded_columns
from upslope.interchange.model import source_of
from upslope.model.estimator import Model
from upslope.model.schema import Column, Schema
from upslope.questions import Choice, Question

# The usual ways to number levels, and each one's first code. R numbers a factor's levels from 1.
_WAYS = {"in-order": 0, "sorted": 0, "first-seen": 0, "in-order-from-1": 1, "sorted-from-1": 1}
_SLIGHT = 0.05  # Predictions that differ by this share of their spread change no verdict.
_MOST_SEARCHED_LEVELS, _SHOWN_LEVELS, _SHOWN_COLUMNS = 30, 5, 2


def stated_codes(given: str | LevelCodes, typed: pd.DataFrame, names: Sequence[str]) -> LevelCodes:
    """The codes that the user gave for the columns `names`: a usual way, or a number for each level."""
    if isinstance(given, str):
        if given not in _WAYS:
            raise InputError(f"{given!r} is no way to number levels. {suggestion(given, _WAYS)}")
        return {name: _numbered(typed[name], given) for name in names}
    codes = {}
    for name, own in given.items():
        if name not in names:
            raise InputError(f"The model needs no codes for {name!r}. Leave that column out of the levels.")
        if not (
            isinstance(own, Mapping) and all(isinstance(code, int | np.integer) for code in own.values())
        ):
            raise InputError(f"Give each level of {name!r} a whole number, as in {{'low': 0, 'high': 1}}.")
        codes[name] = {str(level): int(code) for level, code in own.items()}
        levels = typed[name].cat.categories
        if len(absent := levels[~folded(levels).isin(folded(list(codes[name])))]):
            raise InputError(f"The levels of {name!r} lack a code for {listed(absent)}. Give each one.")
    return codes


def level_codes(
    model: Model, typed: pd.DataFrame, outcomes: "pd.Series[float]", given: str | LevelCodes | None
) -> LevelCodes:
    """The codes that were given, or else the usual ones that the outcomes of some rows bear out.

    `typed` has the model's columns in its order. Raises a `Question` if the outcomes leave doubt.
    """
    schema = Schema.infer(typed)
    names = uncoded_columns(model, schema)
    stated = {} if given is None else stated_codes(given, typed, names)
    if not (names := [name for name in names if name not in stated]):
        return stated
    trial = _Trial(model, schema, typed.loc[outcomes.index], np.asarray(outcomes, np.float64), stated, names)
    ways: dict[str, LevelCodes] = {}
    for way in _WAYS:
        if (codes := stated_codes(way, typed, names)) not in ways.values():
            ways[way] = codes
    ranked = sorted(ways, key=lambda way: trial.errors(ways[way]).sum())
    best = ways[ranked[0]]
    searched, n_levels = trial.improved(best), sum(map(len, best.values()))
    # A search among all codes fits some noise, and more of it the more levels there are.
    is_beaten = advantage(trial.errors(searched), trial.errors(best)) > CLEARLY + np.sqrt(n_levels) / 2
    rivals = [way for way in ranked[1:] if trial.is_rival(ways[way], best)]
    is_foreign = any(_splits_beyond(model, schema.index(name), len(own)) for name, own in best.items())
    if not (is_beaten or rivals or is_foreign):
        return {**stated, **best}
    choices = [
        Choice({**stated, **ways[way]} if stated else way, codes_in_words(ways[way])) for way in ranked
    ]
    if is_beaten:
        choices.insert(0, Choice({**stated, **searched}, codes_in_words(searched)))
    cause = (
        f"The model takes numbers in {listed(names)}, and the table does not settle which stands for each "
        "level. The codes that fit best come first. If training used others, put those in the table."
    )
    raise Question("levels", cause, choices)


class _Trial:
    """Predicts some rows under any codes for the columns `names`, from one conversion of the model."""

    def __init__(
        self,
        model: Model,
        schema: Schema,
        rows: pd.DataFrame,
        outcomes: Floats,
        stated: LevelCodes,
        names: Sequence[str],
    ) -> None:
        self._schema, self._matrix, self._outcomes = schema, schema.encode(rows), outcomes
        counts = {name: len(schema.columns[schema.index(name)].levels) + 1 for name in names}
        every = {name: {str(code): code for code in range(count)} for name, count in counts.items()}
        columns = [
            Column(each.name, "category", tuple(every[each.name])) if each.name in every else each
            for each in schema.columns
        ]
        self._form = on_schema(model, Schema(tuple(columns)), schema.names, {**stated, **every}).form

    def errors(self, codes: LevelCodes) -> Floats:
        return rank_errors(self._predictions(codes), self._outcomes)

    def is_rival(self, codes: LevelCodes, best: LevelCodes) -> bool:
        """Whether these codes give other predictions than the best do, and do not fit clearly worse."""
        own, others = self._predictions(codes), self._predictions(best)
        differs = np.sqrt(np.mean((own - others) ** 2)) > _SLIGHT * others.std()
        return bool(differs and advantage(self.errors(best), self.errors(codes)) < CLEARLY)

    def improved(self, codes: LevelCodes) -> LevelCodes:
        """Column by column, the codes from 0 or from 1, dealt to the levels so as to fit best."""
        for name, own in dict(codes).items():
            if len(own) > _MOST_SEARCHED_LEVELS:
                continue
            index, usual = self._schema.index(name), self._predictions(codes)
            levels = list(map(str, self._schema.columns[index].levels))
            members = self._matrix[:, index] == np.arange(len(levels))[:, None]
            tried = (
                self._predictions({**codes, name: dict.fromkeys(own, code)}) for code in range(len(own) + 1)
            )
            costs = members @ np.column_stack([rank_errors(each, self._outcomes, usual) for each in tried])
            deals = [first + linear_sum_assignment(costs[:, first:][:, : len(own)])[1] for first in (0, 1)]
            dealt = min(deals, key=lambda deal: costs[np.arange(len(own)), deal].sum())
            codes = {**codes, name: dict(zip(levels, dealt.tolist(), strict=True))}
        return codes

    def _predictions(self, codes: LevelCodes) -> Floats:
        matrix = self._matrix.copy()
        for name, own in codes.items():
            index = self._schema.index(name)
            numbers = np.array([*(own[str(level)] for level in self._schema.columns[index].levels), np.nan])
            matrix[:, index] = numbers[np.nan_to_num(matrix[:, index], nan=-1).astype(np.intp)]
        return self._form.response(matrix)


def _splits_beyond(model: Model, index: int, n_levels: int) -> bool:
    """Whether the model often tells apart numbers, such as 10 and 20, that no usual way gives a level."""
    body, codes = source_of(model.form_).members[0].body, model.schema_.columns[index].levels
    numbers = np.array(codes, np.float64) if codes else body.thresholds(index)
    is_beyond = (numbers < 0) | ((numbers > n_levels + 1) & np.isfinite(numbers))
    return bool(is_beyond.sum() > len(numbers) / 3)


def _numbered(cells: "pd.Series[str]", way: str) -> dict[str, int]:
    levels = list(cells.cat.categories)
    if way.startswith("sorted"):
        levels.sort()
    elif way == "first-seen":
        levels = list(dict.fromkeys([*cells.dropna().unique(), *levels]))
    return {level: code for code, level in enumerate(levels, _WAYS[way])}


def codes_in_words(codes: LevelCodes) -> str:
    parts = []
    for name, own in list(codes.items())[:_SHOWN_COLUMNS]:
        pairs = [f"{level} = {own[level]}" for level in sorted(own, key=own.__getitem__)]
        parts.append(f"{name}, {', '.join(pairs[:_SHOWN_LEVELS])}{', …' if pairs[_SHOWN_LEVELS:] else ''}")
    return f"In {'; in '.join(parts)}{'; and so on' if len(codes) > _SHOWN_COLUMNS else ''}"
