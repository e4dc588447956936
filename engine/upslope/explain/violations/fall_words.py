"""A `Severity` in plain text."""

from upslope.data.units import Quantity
from upslope.explain.violations.falls import Severity
from upslope.explain.words.phrases import counted, percent
from upslope.model.signs import Sign


def size_text(response: Quantity, size: float) -> str:
    """The size of a change in real units, to three figures. A chance changes by points."""
    shown = response.format(float(f"{size:.3g}"))
    if response.kind == "share":
        return "1 point" if shown == "1%" else f"{shown.removesuffix('%')} points"
    return shown


def move_word(sign: Sign) -> str:
    """What the response does when it breaks this sign."""
    return {1: "fall", -1: "rise"}.get(sign.direction, "wrong-way move")


def severity_text(found: Severity, sign: Sign, response: Quantity) -> str:
    """The sizes, the share beyond the tolerance and, if there is a cut-off, the decisions that flip."""
    rows, move = counted(found.n_rows, "row"), move_word(sign)
    if not found.worst:
        return f"None of the {rows} has a {move}."
    typical, worst, tolerance = (
        size_text(response, size) for size in (found.typical, found.worst, found.tolerance)
    )
    some = f"{percent(found.share)} of the {rows} have" if found.share else f"None of the {rows} has"
    text = f"The typical {move} is {typical} and the worst {worst}. {some} one of more than {tolerance}."
    if found.flips is None:
        return text
    flips = counted(found.flips, "decision") if found.flips else "no decision"
    return f"{text} At the cut-off of {response.format(found.cutoff)}, {flips} can flip the wrong way."
