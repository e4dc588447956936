"""Where given rows' curves bend against a concave or convex rule."""

import numpy as np

from upslope.arrays import Floats
from upslope.explain.violations.counterexamples import Counterexample, Findings
from upslope.model.form import Form

ROUNDING = 1e-9  # A bend of less than this share of the raw output may be rounding.


def inspect_bends(form: Form, matrix: Floats, feature: int, bend: int) -> Findings:
    """The worst bend is the point that lies furthest on the wrong side of the line between its neighbours."""
    affected, largest, found = np.zeros(len(matrix), bool), 0.0, None
    for span in form.function.row_spans(len(matrix), feature):
        points, raw = _with_outer_points(form, matrix[span], feature)
        if len(points) < 3:
            continue
        along = (points[1:-1] - points[:-2]) / (points[2:] - points[:-2])
        gaps = bend * (raw[:, 1:-1] - raw[:, :-2] - along * (raw[:, 2:] - raw[:, :-2]))
        gaps[gaps <= form.function.noise + ROUNDING * np.abs(raw).max(axis=1, keepdims=True)] = 0
        affected[span] = gaps.any(axis=1)
        if gaps[:, 1:-1].any():  # A bend at either end may lie beyond the data, so it tells less.
            gaps[:, [0, -1]] = 0
        if gaps.max() > largest:
            row, place = np.unravel_index(gaps.argmax(), gaps.shape)
            largest, found = gaps.max(), (span.start + int(row), points[place : place + 3])
    if found is None:
        return Findings((), affected)
    inputs = np.tile(matrix[found[0]], (3, 1))
    inputs[:, feature] = found[1]
    responses = form.response(inputs)
    case = Counterexample(inputs[1:], responses[1:], found[0], earlier=(inputs[0], float(responses[0])))
    return Findings((case,), affected)


def _with_outer_points(form: Form, matrix: Floats, feature: int) -> tuple[Floats, Floats]:
    """The traced values and the rows' raw output there. A curve that levels off at an end bends there too."""
    (points, edges), raw = next(form.function.trace(form.inputs, matrix, [feature]))
    raw, column = raw[:, : len(points)], form.inputs.schema.columns[feature]
    if edges is None and form.function.is_exact and len(points) > 1:
        outer = 2 * points[[0, -1]] - points[[1, -2]]
        for value in np.setdiff1d(outer, column.codes):
            rows, place = matrix.copy(), points.searchsorted(value)
            rows[:, feature] = value
            points = np.insert(points, place, value)
            raw = np.insert(raw, place, form.function.raw(rows), axis=1)
    return points, raw.clip(*form.output.raw_range)
