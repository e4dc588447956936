"""Small pieces of the audit's sentences."""

from collections.abc import Sequence

from upslope.arrays import Floats
from upslope.data.units import Quantity


def percent(share: float) -> str:
    """A share that is not negative. It reads 0% or 100% only if it is exactly that."""
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0.999 < share < 1:
        return "over 99.9%"
    decimals = 2 if 0 < share < 0.001 else 1 if 0 < share < 0.1 or 0.99 < share < 1 else 0
    return f"{share:,.{decimals}%}"


def named(quantity: Quantity) -> str:
    """Inside a sentence, a label of ours loses its capital. A user's column name, or an acronym, stays."""
    label = quantity.label
    return label if label.startswith(quantity.name) else uncapitalised(label)


def uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:] if text[1:2].islower() else text


def outcome(quantity: Quantity) -> str:
    """A target's label inside a sentence: "price", or "the chance that default is yes"."""
    return f"the {uncapitalised(quantity.label)}" if quantity.kind == "share" else named(quantity)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str], most: int = 6) -> str:
    """ "a, b and c", with a count in place of a long tail."""
    shown = list(words) if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def apart(quantity: Quantity, encoded: Floats) -> tuple[str, str]:
    """Two values in real units, with as many digits as it takes to tell them apart."""
    if any(map(quantity.code, encoded)):
        return quantity.show(encoded[0]), quantity.show(encoded[1])
    for digits in range(4, 18):
        first, second = (quantity.format(value, digits) for value in quantity.real(encoded))
        if first != second or encoded[0] == encoded[1]:
            break
    return first, second
