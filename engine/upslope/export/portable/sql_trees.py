"""Trees as CASE expressions."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from upslope.export.portable.sql_cells import double, literal
from upslope.interchange.from_ensemble import Flat, Move, View
from upslope.interchange.nodes import LEAF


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
