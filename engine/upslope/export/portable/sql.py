"""A model as one SELECT over a table named `input`."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.presets import Formula
from upslope.errors import InputError
from upslope.export.portable import DIALECTS
from upslope.export.portable.inputs import Input, inputs_of, result_name, result_names
from upslope.export.portable.prediction import Format, Moment, prediction
from upslope.export.portable.sql_cells import (
    DOUBLE,
    as_text,
    double,
    folding_steps,
    identifier,
    literal,
    position_by_number,
    position_by_word,
    quoted,
    read_date_text,
    read_level_number,
    read_moment,
    read_number,
    translated,
)
from upslope.interchange.from_ensemble import Flat, Move, View
from upslope.interchange.nodes import LEAF
from upslope.model.form import Form
from upslope.model.language import Operation
from upslope.model.schema import Schema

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
MOST_COLUMNS = 1600  # of PostgreSQL and Redshift
# In bytes: BigQuery's quota, Trino's default `query.max-length`, and Redshift's largest statement.
LONGEST_QUERY = {"bigquery": 1_000_000, "trino": 1_000_000, "redshift": 16_000_000}
# Trino compiles each column's expression to one Java method, which holds 64 kB. These are in characters.
TRINO_PART, LONGEST_TRINO_EXPRESSION = 8000, 40_000


class _Expression(NamedTuple):
    text: str
    depth: int = 0  # How many nested subqueries define the working columns that it reads.


class _Query(Format[_Expression]):
    """The operations are standard SQL, so only the reading of cells is translated to a dialect."""

    def __init__(self, schema: Schema, dialect: str | None, stamp: str) -> None:
        super().__init__(schema)
        self.dialect, self.prefix = dialect, f"u{stamp}_"
        self.columns: list[_Expression] = []

    def __call__(self, operation: Operation, *arguments: _Expression | float) -> _Expression:
        given = [each if isinstance(each, _Expression) else _Expression(literal(each)) for each in arguments]
        if self.dialect == "trino" and operation == "Add":
            given = [self._apart(each) if len(each.text) > TRINO_PART else each for each in given]
        return _Expression(
            _FORMS[operation].format(*(each.text for each in given)), max(each.depth for each in given)
        )

    def number(self, column: Input) -> _Expression:
        folded, depth = self._folded(column) if column.absent_words else _Expression("")
        return self._translated(read_number(column, self.dialect, folded), depth)

    def level(self, column: Input) -> _Expression:
        # The levels 0 and 1 also match words such as yes and no, so they are compared as text.
        if column.numbers and len(column.words) <= len(column.numbers):
            folded, depth = self._folded(column)
            number, depth = self.kept(
                self._translated(read_level_number(column, self.dialect, folded), depth)
            )
            return self._translated(position_by_number(column, number), depth)
        text, depth = self._folded(column) if column.loose else _Expression(as_text(column, self.dialect))
        return self._translated(position_by_word(column, text), depth)

    def moment(self, column: Input) -> Moment[_Expression]:
        folded, depth = self._folded(column) if column.absent_words else _Expression("")
        iso = self.kept(self._translated(read_date_text(column, self.dialect, folded), depth))
        return Moment._make(self._translated(part, iso.depth) for part in read_moment(iso.text))

    def lookup(self, position: _Expression, table: Floats, missing: float) -> _Expression:
        whens = "".join(f"WHEN {place} THEN {literal(value)} " for place, value in enumerate(table))
        otherwise = literal(missing)
        return position._replace(
            text=f"CASE {position.text} {whens}ELSE {otherwise} END" if whens else otherwise
        )

    def sum_flat(self, flat: Flat, features: Sequence[_Expression]) -> list[_Expression]:
        cases = tree_cases(flat, [feature.text for feature in features], self.dialect in (None, "redshift"))
        depth = max(feature.depth for feature in features)
        return [_Expression(f"\n    {case}", depth) for case in cases]

    def kept(self, value: _Expression) -> _Expression:
        self.columns.append(value)
        return _Expression(f"{self.prefix}{len(self.columns)}", value.depth + 1)

    def select(self, results: list[_Expression], names: list[str]) -> str:
        """Working columns come first, so that they win over any that an earlier run has left in `input`."""
        self._require_room(results)
        source, fence = "input", f" {_FENCE}" if self.dialect is None else ""
        for depth in range(max(column.depth for column in self.columns) + 1):
            added = "".join(
                f"  {column.text} AS {self.prefix}{place},\n"
                for place, column in enumerate(self.columns, 1)
                if column.depth == depth
            )
            source = f"(\nSELECT\n{added}  input.*\nFROM {source}{fence}\n) AS input"
        named = ", ".join(f"{result.text} AS {name}" for result, name in zip(results, names, strict=True))
        return f"SELECT {named}, input.*\nFROM {source}\n"

    def _require_room(self, results: list[_Expression]) -> None:
        if (width := len(self.schema.columns) + len(self.columns) + len(results)) > MOST_COLUMNS:
            raise InputError(
                f"This query would have {width:,} columns, and databases take {MOST_COLUMNS:,}. "
                "Use fewer features, or export the model as ONNX."
            )
        longest = max(len(each.text) for each in (*self.columns, *results))
        if self.dialect == "trino" and longest > LONGEST_TRINO_EXPRESSION:
            raise InputError(
                f"One tree or list of levels takes {longest:,} characters, and Trino compiles about "
                f"{LONGEST_TRINO_EXPRESSION:,}. Use smaller trees or fewer levels, or export it as ONNX."
            )

    def _apart(self, value: _Expression) -> _Expression:
        """In a column of its own. It is named twice, or Trino would put it back into the sum."""
        name, depth = self.kept(value)
        return _Expression(f"GREATEST({name}, {name})", depth)

    def _folded(self, column: Input) -> _Expression:
        value = _Expression(as_text(column, self.dialect))
        for step in folding_steps(self.dialect):
            value = self.kept(self._translated(step.format(value.text), value.depth))
        return value

    def _translated(self, text: str, depth: int = 0) -> _Expression:
        result = translated(text, self.dialect)
        return _Expression(result if self.dialect is None else f"({result})", depth)


def sql_query(form: Form, features: list[Input | Formula], dialect: str | None, stamp: str) -> str:
    """`stamp` tells this model's working columns from those of another, whose result may be the input."""
    seen: dict[str, str] = {}
    for name in (column.name for column in inputs_of(features)):
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise InputError(
                f"Most databases take {other!r} and {name!r} for one column. Rename one and refit, or export "
                "the model as ONNX."
            )
    query = _Query(form.inputs.schema, dialect, stamp)
    return query.select(prediction(query, form, features), result_names(form, inputs_of(features)))


def require_short_enough(statement: str, dialect: str | None) -> None:
    if dialect in LONGEST_QUERY and (size := len(statement.encode())) > LONGEST_QUERY[dialect]:
        raise InputError(
            f"With its test rows this query has {size:,} bytes, and {DIALECTS[dialect]} takes "
            f"{LONGEST_QUERY[dialect]:,}. Use fewer or smaller trees, or export the model as ONNX."
        )


def sql_check(query: str, inputs: list[Input], rows: pd.DataFrame, dialect: str | None) -> str:
    """One statement that runs the query on these rows, and counts those that miss their last column.

    It makes no table, so it needs no rights and cannot touch the user's own `input`. The rows have the names
    and types of an ordinary table, in which a flag is a boolean.
    """
    flags, result = {column.name for column in inputs if column.is_flag}, result_name(inputs)
    kinds, columns = zip(*(_typed(rows[name], name in flags) for name in rows), strict=True)
    first, *rest = zip(*columns, strict=True)
    typed = [f"CAST({value} AS {kind})" for value, kind in zip(first, kinds, strict=True)]
    values = "VALUES\n" + ",\n".join(f"({', '.join(row)})" for row in (typed, *rest))
    names, expected = ", ".join(identifier(name, dialect) for name in rows.columns), rows.columns[-1]
    if dialect is None:
        table = f"input ({names}) AS ({values})"
    else:
        # Trino would copy the whole query into each row of constants, and never compile it as for a table.
        fence = " WHERE RANDOM() < 2" if dialect == "trino" else ""
        table = f"input AS ({translated(f'SELECT * FROM ({values}) AS made_up ({names}){fence}', dialect)})"
    is_right = f"ABS({result} - {expected}) <= 1e-9 + 1e-12 * ABS({expected})"
    return (
        f"WITH {table}\n"
        f"SELECT COUNT(*) AS checked, SUM(CASE WHEN {is_right} THEN 0 ELSE 1 END) AS wrong\n"
        f"FROM (\n{query}) AS scored\n"
    )


def _typed(cells: "pd.Series[Any]", is_flag: bool) -> tuple[str, list[str]]:
    """A column's type, and its cells as literals."""
    truths, known = {0: "FALSE", 1: "TRUE", "False": "FALSE", "True": "TRUE"}, cells.dropna()
    if is_flag and truths.keys() >= set(known):
        kind, written = "BOOLEAN", known.map(truths)
    elif cells.dtype == np.float64:
        kind, written = DOUBLE, known.map(literal)
    else:
        kind, written = "TEXT", known.map(quoted)
    return kind, written.astype(object).reindex(cells.index, fill_value="NULL").tolist()


def tree_cases(flat: Flat, features: Sequence[str], typed: bool) -> Iterator[str]:
    """One expression a tree. If `typed`, leaves are cast: PostgreSQL would add them up as decimals."""
    nodes = flat.nodes
    roots = np.repeat(nodes.starts[:-1], np.diff(nodes.starts))
    left, right = (roots + nodes.left).tolist(), (roots + nodes.right).tolist()
    feature, value = nodes.feature.tolist(), nodes.value.tolist()
    sizes = [1] * len(feature)
    for node in np.flatnonzero(nodes.feature != LEAF)[::-1].tolist():
        sizes[node] = sizes[left[node]] + sizes[right[node]]

    @cache
    def threshold_test(view: int, threshold: float, missing_left: bool, rightward: bool) -> str:
        own = flat.views[view]
        return _threshold_test(features[own.feature], own, threshold, missing_left, rightward)

    def test(node: int, rightward: bool) -> str:
        if node not in nodes.levels:
            threshold, missing_left = float(nodes.threshold[node]), bool(nodes.missing_left[node])
            return threshold_test(feature[node], threshold, missing_left, rightward)
        column, levels = features[feature[node]], ", ".join(map(str, nodes.levels[node].tolist())) or "-1"
        return f"{column} IN ({levels})" if rightward else f"COALESCE({column}, -2) NOT IN ({levels})"

    def case(node: int) -> str:
        """Only the smaller branch is nested, since parsers limit depth. The larger one goes on with WHEN."""
        whens, is_innermost = [], True
        while feature[node] != LEAF:
            rightward = sizes[right[node]] < sizes[left[node]]
            nested, rest = (right[node], left[node]) if rightward else (left[node], right[node])
            whens.append(f"WHEN {test(node, rightward)} THEN {case(nested)}")
            node, is_innermost = rest, is_innermost and feature[nested] == LEAF
        leaf = literal(value[node])
        if not whens:
            return leaf
        return f"CASE {' '.join(whens)} ELSE {double(leaf) if typed and is_innermost else leaf} END"

    return map(case, nodes.starts[:-1].tolist())


def _threshold_test(column: str, view: View, threshold: float, missing_left: bool, rightward: bool) -> str:
    """True for the rows that go that way, and false or NULL for the others."""

    def goes(value: float | None) -> bool:
        return (not missing_left if value is None else value > threshold) == rightward

    if view.rest is None and threshold < np.inf:
        numbers = f"{column} {'>' if rightward else '<='} {literal(threshold)}"
    else:
        numbers = f"{column} IS NOT NULL" if goes(view.rest or 0.0) else ""
    if numbers and (leaving := _within(column, [move for move in view.moves if not goes(move.to)])):
        numbers = f"({numbers} AND NOT ({leaving}))"
    joining = _within(column, [move for move in view.moves if goes(move.to)])
    missing = f"{column} IS NULL" if goes(None) else ""
    return " OR ".join(filter(None, (numbers, joining, missing))) or "1 = 0"


def _within(column: str, moves: list[Move]) -> str:
    points = [move.high for move in moves if move.is_point]
    tests = [f"{column} IN ({', '.join(map(literal, points))})"] if points else []
    for low, high, _ in (move for move in moves if not move.is_point):
        ends = (
            f"{column} {test} {literal(end)}" for test, end in ((">", low), ("<=", high)) if np.isfinite(end)
        )
        tests.append(f"({' AND '.join(ends)})")
    return " OR ".join(tests)
