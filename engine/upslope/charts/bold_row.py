"""What is written and shaded around one bold row: its fall under the reference, and what the rule does."""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.panels import Panel, Path, Trace
from upslope.charts.text import plain, rewrapped
from upslope.data.units import Quantity
from upslope.explain.curves import Curves
from upslope.explain.pair.spotlight import fall_text
from upslope.explain.violations.counterexamples import largest_moves
from upslope.model.signs import Sign

_LETTERS = 29  # in a line of a note, so that it fits a phone


class BoldLine(NamedTuple):
    """The first row of `curves` as it is drawn."""

    curves: Curves
    panel: Panel
    values: Floats  # (k,) encoded
    heights: Floats  # (k + slots,)

    @property
    def places(self) -> Floats:
        return np.append(self.values, self.panel.apart)


def marked_fall(
    reference: BoldLine,
    constrained: BoldLine,
    sign: Sign,
    target: Quantity,
    row_name: str,
    limits: list[float],
) -> tuple[list[Trace], list[dict[str, Any]]]:
    """The traces and annotations for the row's largest wrong-way move, if it has one.

    `limits` is the range of the upright axis. The two notes go to its opposite ends.
    """
    curves, heights = reference.curves, reference.heights
    if not curves.wrong_way_rows(sign)[0]:
        return [], []
    _, (ends,) = largest_moves(curves, np.array([0]), curves.claim(sign), target.real)
    before, after = target.real(curves.first_at(ends))
    start, end = (_nearest_drawn(reference, value) for value in ends)
    words = fall_text(row_name, reference.panel.axis.quantity, target, ends, after - before)
    text = "<b>{}</b><br>{}".format(*(rewrapped(plain(part), _LETTERS) for part in words))
    # Where there is room, the arrow comes from the side that is not shaded.
    is_low = bool(heights[end] < np.interp(0.3 if after < before else 0.7, [0, 1], limits))
    notes = [_callout(reference, end, text, style.WRONG_WAY, limits, is_low) | {"name": "fall"}]
    if not constrained.curves.wrong_way_rows(sign)[0]:
        sides = constrained.values.searchsorted(np.interp([0.22, 0.78], [0, 1], constrained.values[[0, -1]]))
        roomy = sides[np.argmax(constrained.heights[sides] * (1 if is_low else -1))]
        text = "<b>Never with the rule</b>"
        notes.append(_callout(constrained, roomy, text, style.CONSTRAINED, limits, not is_low))
    return _shaded(reference, start, end), notes


def _nearest_drawn(line: BoldLine, value: float) -> int:
    """A line is drawn through other values than its grid's, so take the nearest of the same height."""
    *drawn, wanted = line.curves.first_at(np.append(line.places, value))
    return int(np.lexsort((np.abs(line.places - value), np.abs(np.array(drawn) - wanted)))[0])


def _shaded(line: BoldLine, start: int, end: int) -> list[Trace]:
    """The area between the line and the height from which it went the wrong way."""
    if max(start, end) >= len(line.values):
        return []
    x, y = line.values[start : end + 1], line.heights[start : end + 1]
    outline = Path(np.append(x, [x[-1], x[0]]), np.append(y, [y[0], y[0]]))
    fill = {"fill": "toself", "fillcolor": style.faded(style.WRONG_WAY, 0.35), "legendgroup": "reference"}
    return [line.panel.scatter(outline, line={"color": style.WRONG_WAY, "width": 2}, **fill)]


def _callout(
    line: BoldLine, place: int, text: str, colour: str, limits: list[float], above: bool
) -> dict[str, Any]:
    """Large words at the top or the bottom of the plot, with an arrow to one point of a line.

    They stand at the plot's left, middle or right, where they fit however narrow it is.
    """
    panel, value, height = line.panel, line.places[place], float(line.heights[place])
    point = panel.point(value, 0, height)
    third, start = 2, value
    if place < len(line.values):
        across = panel.axis.limits
        third = 2 * panel.index if panel.count > 1 else round(np.interp(value, across, (-0.3, 2.3)))
        start = np.interp(third, (0, 2), across)
    tip = {"x": panel.note_place(value), "xref": point["xaxis"], "y": height, "yref": "y", "standoff": 5}
    tail = {"ax": panel.note_place(start), "axref": point["xaxis"], "ay": limits[above], "ayref": "y"}
    tail |= {"xanchor": ("left", "center", "right")[third], "yanchor": "top" if above else "bottom"}
    arrow = {"arrowcolor": colour, "arrowhead": 2, "arrowwidth": 2.5}
    box = {"text": text, "bgcolor": colour, "borderpad": 7, "font": {"color": "#fff", "size": 19}}
    return tip | tail | arrow | box
