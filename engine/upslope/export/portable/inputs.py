"""The columns that an exported model reads, and made-up rows of them on which to check it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.presets import Formula
from upslope.data.values import MIDNIGHT, TRUTHS, as_text, folded, parse_dates, parse_numbers
from upslope.errors import InputError
from upslope.export.levels import used_levels
from upslope.interchange.from_ensemble import trees_of
from upslope.interchange.source_schema import conventions_of
from upslope.model.background import ROWS, made_up
from upslope.model.dates import to_days
from upslope.model.form import Form
from upslope.model.schema import Column


@dataclass(frozen=True)
class Input:
    """One column of the user's table. Levels are matched by `words`, by `numbers`, or by either."""

    name: str
    kind: Literal["number", "date", "levels"] = "number"
    absent_values: tuple[float, ...] = ()  # encoded numbers or dates that mean "not known"
    absent_words: tuple[str, ...] = ()
    finite: bool = False  # Whether infinity counts as missing.
    is_flag: bool = False  # Whether a table may store it as true or false.
    words: dict[str, int] = field(default_factory=dict)  # the position of the level that each names
    numbers: dict[float, int] = field(default_factory=dict)
    loose: bool = False  # Whether words match in any letter case and spacing.
    other: float = np.nan  # the position of a number that is not listed
    is_text: bool = False  # Whether the training table held it as text.

    def only(self, places: Ints | None) -> Self:
        """With only the levels at these places, if any are given. The others then count as missing."""
        if places is None:
            return self
        kept = set(places.tolist())
        words = {word: place for word, place in self.words.items() if place in kept}
        numbers = {number: place for number, place in self.numbers.items() if place in kept}
        return replace(self, words=words, numbers=numbers)

    @property
    def places(self) -> list[int]:
        """Of the levels that it names."""
        return sorted({*self.words.values(), *self.numbers.values()})


def formulas_of(form: Form) -> Mapping[str, Formula]:
    """How the model's preset, if it has one, works columns out from those of its source."""
    preset = form.inputs.table.preset if form.inputs.table else None
    return preset.formulas if preset else {}


def features_of(form: Form, source_columns: bool) -> list[Input | Formula]:
    """Where each feature comes from: a column, or with `source_columns` perhaps a preset's formula."""
    if source_columns and not formulas_of(form):
        raise InputError(
            "Only the King County and California models work columns out from a source's. "
            "Export this one with its own columns."
        )
    formulas = formulas_of(form) if source_columns else {}
    if bad := [name for name in form.inputs.schema.names if not name or "\0" in name]:
        raise InputError(f"A column called {bad[0]!r} cannot be named outside Python. Rename it, and refit.")
    used = used_levels(form)
    return [
        formulas[column.name]
        if column.name in formulas and not column.has_levels
        else _input_of(form, index).only(used.get(index))
        for index, column in enumerate(form.inputs.schema.columns)
    ]


def inputs_of(features: list[Input | Formula]) -> list[Input]:
    found: dict[str, Input] = {}
    for feature in features:
        for each in [feature] if isinstance(feature, Input) else formula_inputs(feature):
            found.setdefault(each.name, each)
    return list(found.values())


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """As in `upslope predict`, a result gets a prefix if the table has its name. SQL ignores letter case."""
    lowered = {name.lower() for name in taken}
    while wanted in lowered:
        wanted = f"upslope_{wanted}"
    return wanted


def result_name(inputs: list[Input]) -> str:
    return free_name("prediction", (column.name for column in inputs))


def result_names(form: Form, inputs: list[Input]) -> list[str]:
    """Of the prediction and then, if the classes are ordered, of each one's chance."""
    n_classes = len(form.output.ordered.classes) if form.output.ordered else 0
    chances = (free_name(f"chance_{rank + 1}", (each.name for each in inputs)) for rank in range(n_classes))
    return [result_name(inputs), *chances]


def formula_inputs(formula: Formula) -> list[Input]:
    return [
        Input(name, "date", is_text=True) if name in formula.years else Input(name, finite=True)
        for name in formula.inputs
    ]


def _input_of(form: Form, index: int) -> Input:
    column, table = form.inputs.schema.columns[index], form.inputs.table
    if column.has_levels:
        return _table_levels(column) if table else _own_levels(form, index)
    codes = pd.Index(table.roles[column.name].missing if table else ())
    values = to_days(parse_dates(codes)) if column.kind == "date" else parse_numbers(codes)
    usual = form.inputs.background[:, index]
    return Input(
        column.name,
        "date" if column.kind == "date" else "number",
        tuple(values[np.isfinite(values)].tolist()),
        tuple(codes[np.isnan(values)]),
        finite=table is not None,
        is_flag=len(usual) > 0 and bool(np.isin(usual[~np.isnan(usual)], (0, 1)).all()),
        is_text=column.kind == "date",
    )


def _table_levels(column: Column) -> Input:
    """As `data.columns.values.matched`: levels that are all numbers, or yes and no, also match by value."""
    levels = as_text(pd.Index(column.levels))
    words, values = _with_dates(list(levels)), parse_numbers(levels)
    meanings = [TRUTHS.get(word, value) for word, value in zip(folded(levels), values.tolist(), strict=True)]
    are_numbers = len(set(values)) == len(values) > 0 and bool((np.abs(values) < 2**53).all())
    if is_flag := len(meanings) == 2 and set(meanings) == {0, 1}:
        truths = TRUTHS | {"0.0": 0.0, "1.0": 1.0, "0e0": 0.0, "1.0e0": 1.0}  # Trino's text has an exponent.
        words |= {word: meanings.index(meaning) for word, meaning in truths.items()}
    numbers = {value: place for place, value in enumerate(values.tolist())} if are_numbers else {}
    is_text = not (are_numbers and as_text(pd.Index(values)).equals(levels))
    return Input(
        column.name, "levels", words=words, numbers=numbers, loose=True, is_text=is_text, is_flag=is_flag
    )


def _own_levels(form: Form, index: int) -> Input:
    """An estimator's levels match exactly, but a database may spell a number or a boolean in its own way."""
    column, schema = form.inputs.schema.columns[index], form.inputs.schema
    words = _with_dates(list(map(str, column.levels)))
    if is_flag := bool(column.levels) and all(isinstance(level, bool) for level in column.levels):
        truths = {"false": False, "true": True, "0": False, "1": True}
        words |= {
            word: column.levels.index(truth) for word, truth in truths.items() if truth in column.levels
        }
    if not all(type(level) in (int, float) and abs(float(level)) < 2**53 for level in column.levels):
        return Input(column.name, "levels", words=words, is_text=True, is_flag=is_flag)
    conventions = conventions_of(schema)
    has_other = conventions and conventions.last_code_is_any_other and index in conventions.coded
    numbers = {float(level): place for place, level in enumerate(column.levels)}
    return Input(column.name, "levels", numbers=numbers, other=len(numbers) - 1 if has_other else np.nan)


def _with_dates(levels: list[str]) -> dict[str, int]:
    """A level that names a day may be stored with its midnight or without."""
    words = {level: place for place, level in enumerate(levels)}
    days = pd.Index(levels, dtype="str").str.removesuffix(MIDNIGHT)
    if days.str.fullmatch(r"\d{4}-\d\d-\d\d").all():
        return {day + end: place for place, day in enumerate(days) for end in ("", MIDNIGHT)} | words
    return words


N_ROWS = 2 * ROWS

_ODD_SHARE = 0.3
_TINY = 1e-30  # LightGBM takes smaller numbers for zero.
_DIVISOR = 500.0


def example_rows(form: Form, features: list[Input | Formula]) -> pd.DataFrame:
    """Usual values, thresholds, gaps, codes and new levels, as float64 or, if `Input.is_text`, as text."""
    cells: dict[str, Any] = {}
    rng, usual = np.random.default_rng(0), made_up(form.inputs.background, form.inputs.schema)
    for index, feature in enumerate(features):
        odd = _edge_values(form, index, feature)
        values = np.resize(usual[:, index], N_ROWS) if len(usual) else rng.choice(odd, N_ROWS)
        values = np.where(np.isinf(values), 0.0, values)
        if isinstance(feature, Formula):
            cells |= _source_cells(feature, values, cells)
            continue
        if feature.kind == "levels":  # A level that the export leaves out is not given away here either.
            values = np.where(np.isin(values, odd), values, np.nan)
        is_odd = (rng.random((2, N_ROWS)) < [[_ODD_SHARE], [_ODD_SHARE / 4]]) & (
            np.arange(N_ROWS) >= ROWS // 2
        )
        values[is_odd[0]] = rng.choice(odd, is_odd[0].sum())
        cells[feature.name] = own = _cells(form, index, feature, values)
        if form.inputs.takes_missing:
            own[is_odd[1]] = rng.choice(np.array(_unknown_cells(feature), own.dtype), is_odd[1].sum())
    return pd.DataFrame(cells)


def encoded(form: Form, rows: pd.DataFrame) -> Floats:
    """The matrix of made-up rows. Their text first becomes the levels and dates that the model takes."""
    typed = {}
    for column in form.inputs.schema.columns:
        if column.has_levels and column.name in rows and rows[column.name].dtype != np.float64:
            levels = {str(level): level for level in column.levels}
            typed[column.name] = pd.Series(
                [levels.get(cell, cell) for cell in rows[column.name]], dtype=object
            )
        elif column.kind == "date" and not form.inputs.table:
            typed[column.name] = pd.to_datetime(rows[column.name], format="ISO8601")
    return form.inputs.encode(pd.DataFrame(dict(rows.items()) | typed))


def _edge_values(form: Form, index: int, feature: Input | Formula) -> Floats:
    """Those most likely to expose a faulty export: levels, codes, and thresholds with their neighbours."""
    column = form.inputs.schema.columns[index]
    if isinstance(feature, Input) and column.has_levels:
        return np.array(feature.places, np.float64) if feature.places else np.array([np.nan])
    edges = trees.bins.edges[index] if (trees := trees_of(form)) else form.inputs.background[:, index]
    edges = edges[np.abs(edges) < 1e300]
    near = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    near = near[(near == 0) | (np.abs(near) > _TINY)]
    if isinstance(feature, Input) and feature.is_flag and (np.abs(edges - 0.5) <= 0.5).all():
        near = np.array([0.0, 1.0])  # It stays a flag, so that a database can hold it as a boolean.
    codes = np.resize(column.codes, len(near) // 2 + len(column.codes)) if column.codes else ()
    return np.concatenate([near, codes]) if len(near) else np.zeros(1)


def _cells(form: Form, index: int, feature: Input, values: Floats) -> Any:
    decoded = pd.Series(form.inputs.schema.columns[index].decode(values)).astype(object)
    if not feature.is_text:
        return decoded.astype(np.float64).to_numpy(copy=True)
    return np.array([None if pd.isna(cell) else str(cell) for cell in decoded], object)


def _unknown_cells(feature: Input) -> list[Any]:
    if feature.is_flag and feature.kind == "levels":
        return [None if feature.is_text else np.nan]
    if not feature.is_text:
        unseen = [max(feature.numbers) + 1] if feature.numbers else []
        return [np.nan, *unseen, *feature.absent_values]
    return [None, "a level that is new"] if feature.kind == "levels" else [None, *feature.absent_words]


def _source_cells(formula: Formula, values: Floats, known: dict[str, Any]) -> dict[str, Any]:
    """Cells for the formula's inputs that have none yet, chosen so that it gives about these values."""
    columns = formula_inputs(formula)
    given = [known.get(column.name) for column in columns]
    if columns[0].is_text and given[0] is not None:
        given[0] = pd.to_datetime(given[0]).year.to_numpy(np.float64)
    first, last = given[0], given[-1]
    inverses: dict[Any, Callable[[], list[Any]]] = {
        np.positive: lambda: [values],
        np.log: lambda: [np.exp(values).round()],
        np.subtract: lambda: [start := np.full(N_ROWS, 2015.0) if first is None else first, start - values],
        np.divide: lambda: [
            (values * (below := np.full(N_ROWS, _DIVISOR) if last is None else last)).round(),
            below,
        ],
    }
    return {
        column.name: np.array([f"{year:.0f}-06-15" for year in cells], object) if column.is_text else cells
        for column, cells in zip(columns, inverses[formula.operation](), strict=True)
        if column.name not in known
    }
