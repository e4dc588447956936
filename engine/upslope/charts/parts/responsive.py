"""Makes any figure legible from a phone to a projector. The server cannot know which it will be drawn on.

So names and titles are wrapped for the narrowest place, and a chart grows taller for the names beside it. One
that needs more than a phone's width gives that as `meta.least_width`, and scrolls sideways where it is less.
"""

from typing import Any

from upslope.charts.parts.text import rewrapped

PHONE = 358  # The width of a chart on a screen of 390 pixels.
LETTER = 7.0  # The pixels that an average letter of a title takes.
_LINE, _LEGEND_LETTERS = 17, 38
_MARGIN, _NAMES_MARGIN, _ABOVE_AND_BELOW, _TURNED_NAMES = 80, 160, 90, 90


def fit(traces: list[dict[str, Any]], layout: dict[str, Any], least_width: int = 0) -> None:
    """Change a figure's traces and layout, whose axes must be its own."""
    across, up = (
        [axis for name, axis in layout.items() if name.startswith(stem)] for stem in ("xaxis", "yaxis")
    )
    margin = _NAMES_MARGIN if any(_longest(axis) > 8 for axis in up) else _MARGIN
    # Crowded names along the bottom stand on end.
    needed = max((len(axis.get("ticktext", ())) * _LINE / _share(axis) for axis in across), default=0)
    width = max(least_width, PHONE, round(margin + needed))
    if width > PHONE:
        layout["meta"] = {"least_width": width}

    titled = [axis for axis in across if axis.get("title", {}).get("text")]
    for axis in titled:
        # A lone title is centred on its axis, and can reach as far as the figure's right edge.
        middle = sum(axis.get("domain", (0, 1))) / 2
        _wrap_title(axis, (width - margin) * (_share(axis) if len(titled) > 1 else 2 * (1 - middle)))
    for axis in up:
        if names := axis.get("ticktext"):
            axis["ticktext"] = names = [rewrapped(name, 20 if width < 700 else 28, 3) for name in names]
            row = _LINE * (1 + max(name.count("<br>") for name in names))
            layout["height"] = max(
                layout["height"], round(_ABOVE_AND_BELOW + 30 + len(names) * row / _share(axis))
            )
    tall = layout["height"] - _ABOVE_AND_BELOW
    if any(sum(map(len, axis.get("ticktext", ()))) > 40 for axis in across):
        layout["height"] += _TURNED_NAMES
    for axis in up:
        _wrap_title(axis, tall * _share(axis) + 20)
    for trace in traces:
        if trace.get("name"):
            trace["name"] = rewrapped(trace["name"], _LEGEND_LETTERS)


def _share(axis: dict[str, Any]) -> float:
    start, end = axis.get("domain", (0, 1))
    return float(end - start)


def _longest(axis: dict[str, Any]) -> int:
    return max(map(len, axis.get("ticktext", ())), default=0)


def _wrap_title(axis: dict[str, Any], pixels: float) -> None:
    if text := axis.get("title", {}).get("text"):
        axis["title"] = axis["title"] | {"text": rewrapped(text, max(pixels / LETTER, 16), 3)}
