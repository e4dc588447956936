"""A `Difference` between two models in plain text."""

from upslope.explain.cost import LEVEL, Difference
from upslope.explain.words.phrases import percent


def amount(difference: Difference, size: float) -> str:
    """The size of a cost or of an end of its interval: "1.2%", or "0.004" of AUC."""
    if difference.relative:
        return percent(abs(size))
    return "under 0.0001" if 0 < abs(size) < 1e-4 else f"{abs(size):.{4 if 0 < abs(size) < 0.01 else 3}f}"


def change_text(difference: Difference, cost: float | None = None) -> str:
    """How the metric moves, such as "1.2% higher", for the cost or for an end of its interval."""
    cost = difference.cost if cost is None else cost
    way = "lower" if (cost > 0) == difference.higher_is_better else "higher"
    return f"{amount(difference, cost)} {way}" if cost else "unchanged"


def range_text(difference: Difference) -> str:
    """The interval from the metric's lowest value to its highest, which for AUC starts at the larger cost."""
    ends = sorted((difference.low, difference.high), reverse=difference.higher_is_better)
    return " to ".join(change_text(difference, end) for end in ends)


def interval_text(difference: Difference) -> str:
    return f"{LEVEL:.0%} interval: {range_text(difference)}"


def brief_text(difference: Difference) -> str:
    """The change and its interval, for a reader who knows no statistics."""
    if difference.low == difference.high:
        return change_text(difference)
    return f"{change_text(difference)} (allowing for chance, from {range_text(difference)})"
