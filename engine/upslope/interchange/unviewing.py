"""Trees that test views, rewritten with thresholds on the features themselves.

A test of a view parts a feature into several intervals, and each interval gets its own copy of a branch.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from upslope.interchange.from_ensemble import Flat, View
from upslope.interchange.nodes import LEAF, Nodes


class _Range(NamedTuple):
    """The values of a feature that reach a node: (low, high], and perhaps the missing one."""

    low: float = -np.inf
    high: float = np.inf
    missing: bool = True


def without_views(flat: Flat, most_splits: int) -> Flat | None:
    """The same function, or None if it would take more splits."""
    nodes, plain = flat.nodes, [view for view in flat.views if view == View(view.feature)]
    if len(plain) == len(flat.views):
        return flat

    @cache
    def intervals(view: int, threshold: float, missing_left: bool) -> list[tuple[float, bool]]:
        """Each interval's top, and whether it goes right."""
        ends = (end for move in flat.views[view].moves for end in move[:2] if end > -np.inf)
        tops = np.unique([threshold, np.inf, *ends])
        seen = flat.views[view].of(tops)
        right = np.where(np.isnan(seen), not missing_left, seen > threshold)
        last = np.append(right[:-1] != right[1:], True)
        return list(zip(tops[last].tolist(), right[last].tolist(), strict=True))

    rows: list[tuple[int, float, bool, int, int, float]] = []
    starts, levels, blank = [0], {}, (LEAF, 0.0, True, LEAF, LEAF, 0.0)

    def split(place: int, feature: int, threshold: float, missing_left: bool) -> tuple[int, int]:
        left = len(rows)
        rows[place] = feature, threshold, missing_left, left - starts[-1], left + 1 - starts[-1], 0.0
        rows.extend((blank, blank))
        return left, left + 1

    for root in nodes.starts[:-1].tolist():
        waiting: list[tuple[int, int, dict[int, _Range]]] = [(len(rows), root, {})]
        rows.append(blank)
        while waiting:
            if len(rows) > 2 * most_splits:
                return None
            place, node, ranges = waiting.pop()
            view, missing_left = int(nodes.feature[node]), bool(nodes.missing_left[node])
            children = root + int(nodes.left[node]), root + int(nodes.right[node])
            if view == LEAF:
                rows[place] = (*blank[:-1], float(nodes.value[node]))
            elif node in nodes.levels:
                levels[place] = nodes.levels[node]
                waiting += zip(split(place, view, 0.0, True), children, (ranges, ranges), strict=True)
            else:
                feature, own = flat.views[view].feature, intervals(view, nodes.threshold[node], missing_left)
                *pieces, last = _pieces(own, not missing_left, ranges.get(feature, _Range()))
                for part, right in pieces:
                    left, place = split(place, feature, part.high, part.missing)
                    waiting.append((left, children[right], ranges | {feature: part}))
                waiting.append((place, children[last[1]], ranges | {feature: last[0]}))
        if len(rows) == starts[-1] + 1:  # Formats need a split in every tree.
            leaf = rows[-1]
            rows[split(starts[-1], 0, np.inf, True)[0]] = leaf
        starts.append(len(rows))
    features, thresholds, gaps_left, lefts, rights, values = map(np.array, zip(*rows, strict=True))
    table = Nodes(
        np.array(starts), features, thresholds, gaps_left, lefts, rights, values, nodes.base, levels
    )
    return Flat(table, plain)


def _pieces(
    intervals: list[tuple[float, bool]], missing_right: bool, known: _Range
) -> list[tuple[_Range, bool]]:
    """The parts of a known range in ascending order, with whether each goes right."""
    pieces, (low, high, missing) = [], known
    for top, right in intervals:
        if low < min(top, high):
            takes_missing = missing and right == missing_right
            pieces.append((_Range(low, min(top, high), takes_missing), right))
            low, missing = top, missing and not takes_missing
    return pieces + [(_Range(np.inf, np.inf), missing_right)] * missing
