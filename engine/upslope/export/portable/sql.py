"""A model as one SELECT over a table named `input`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.presets import Formula
from upslope.errors import InputError
from upslope.export.portable.inputs import Input, inputs_of, result_name
from upslope.export.portable.language import Language, Moment, Operation
from upslope.export.portable.prediction import prediction
from upslope.export.portable.sql_cells import (
    DOUBLE,
    identifier,
    literal,
    quoted,
    read_date_text,
    read_level,
    read_moment,
    read_number,
    translated,
)
from upslope.export.portable.sql_trees import tree_cases
from upslope.interchange.from_ensemble import Flat
from upslope.model.estimator import Model

_FORMS: dict[Operation, str] = {
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Mul": "({} * {})",
    "Div": "({} / {})",
    "Floor": "FLOOR({})",
    "Log": "LN({})",
    "Exp": "EXP({})",
    "Abs": "ABS({})",
    "Less": "{} < {}",
    "LessOrEqual": "{} <= {}",
    "Equal": "{} = {}",
    "IsNaN": "{} IS NULL",
    "And": "({} AND {})",
    "Or": "({} OR {})",
    "Where": "CASE WHEN {} THEN {} ELSE {} END",
}
# Keeps SQLite and PostgreSQL from copying a subquery's expressions into each of their thousands of uses.
_FENCE = f"LIMIT {2**62 - 1} OFFSET 0"


class _Expression(NamedTuple):
    text: str
    depth: int = 0  # How many nested subqueries define the working columns that it reads.


class _Query(Language[_Expression]):
    """The operations are standard SQL, so only the reading of cells is translated to a dialect."""

    def __init__(self, dialect: str | None, taken: Sequence[str]) -> None:
        self.dialect, self.prefix = dialect, "upslope_"
        while any(name.lower().startswith(self.prefix) for name in taken):
            self.prefix += "_"
        self.columns: list[_Expression] = []

    def __call__(self, operation: Operation, *arguments: _Expression | float) -> _Expression:
        given = [each if isinstance(each, _Expression) else _Expression(literal(each)) for each in arguments]
        return _Expression(
            _FORMS[operation].format(*(each.text for each in given)), max(each.depth for each in given)
        )

    def number(self, column: Input) -> _Expression:
        return self._translated(read_number(column, self.dialect is None))

    def level(self, column: Input) -> _Expression:
        return self._translated(read_level(column))

    def moment(self, column: Input) -> Moment[_Expression]:
        iso = self.kept(self._translated(read_date_text(column)))
        return Moment._make(self._translated(part, iso.depth) for part in read_moment(iso.text))

    def lookup(self, position: _Expression, table: Floats, missing: float) -> _Expression:
        whens = "".join(f"WHEN {place} THEN {literal(value)} " for place, value in enumerate(table))
        otherwise = literal(missing)
        return position._replace(
            text=f"CASE {position.text} {whens}ELSE {otherwise} END" if whens else otherwise
        )

    def sum_trees(self, flat: Flat, features: Sequence[_Expression]) -> list[_Expression]:
        cases = tree_cases(flat, [feature.text for feature in features], self.dialect in (None, "redshift"))
        depth = max(feature.depth for feature in features)
        return [_Expression(f"\n    {case}", depth) for case in cases]

    def kept(self, value: _Expression) -> _Expression:
        self.columns.append(value)
        return _Expression(f"{self.prefix}{len(self.columns)}", value.depth + 1)

    def select(self, result: _Expression, name: str) -> str:
        source, fence = "input", f" {_FENCE}" if self.dialect is None else ""
        for depth in range(max(column.depth for column in self.columns) + 1):
            added = "".join(
                f",\n  {column.text} AS {self.prefix}{place}"
                for place, column in enumerate(self.columns, 1)
                if column.depth == depth
            )
            source = f"(\nSELECT input.*{added}\nFROM {source}{fence}\n) AS input"
        return f"SELECT {result.text} AS {name}, input.*\nFROM {source}\n"

    def _translated(self, text: str, depth: int = 0) -> _Expression:
        result = translated(text, self.dialect)
        return _Expression(result if self.dialect is None else f"({result})", depth)


def sql_query(model: Model, features: list[Input | Formula], dialect: str | None) -> str:
    seen: dict[str, str] = {}
    for name in (column.name for column in inputs_of(features)):
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise InputError(
                f"Most databases take {other!r} and {name!r} for one column. Rename one and refit, or export "
                "the model as ONNX."
            )
    query = _Query(dialect, list(seen))
    return query.select(prediction(query, model, features), result_name(inputs_of(features)))


def sql_check(query: str, result: str, rows: pd.DataFrame, dialect: str | None) -> str:
    """One statement that runs the query on these rows, and counts those that miss their last column.

    It makes no table, so it needs no rights and cannot touch the user's own `input`.
    """
    are_numbers = [dtype == np.float64 for dtype in rows.dtypes]

    def cell(value: Any, is_number: bool) -> str:
        return "NULL" if pd.isna(value) else literal(value) if is_number else quoted(value)

    first, *rest = (list(map(cell, row, are_numbers)) for row in rows.to_numpy(object))
    kinds = (DOUBLE if is_number else "TEXT" for is_number in are_numbers)
    typed = [f"CAST({value} AS {kind})" for value, kind in zip(first, kinds, strict=True)]
    values = "VALUES\n" + ",\n".join(f"({', '.join(row)})" for row in (typed, *rest))
    names, expected = ", ".join(map(identifier, rows.columns)), rows.columns[-1]
    if dialect is None:
        table = f"input ({names}) AS ({values})"
    else:
        table = f"input AS ({translated(f'SELECT * FROM ({values}) AS made_up ({names})', dialect)})"
    is_right = f"ABS({result} - {expected}) <= 1e-9 + 1e-12 * ABS({expected})"
    return (
        f"WITH {table}\n"
        f"SELECT COUNT(*) AS checked, SUM(CASE WHEN {is_right} THEN 0 ELSE 1 END) AS wrong\n"
        f"FROM (\n{query}) AS scored\n"
    )
