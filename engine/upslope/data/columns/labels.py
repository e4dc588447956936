"""What the user calls a column, and its unit."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace

from upslope.data.units import Quantity
from upslope.errors import InputError

LONGEST_LABEL, LONGEST_UNIT = 80, 20


@dataclass(frozen=True)
class ColumnLabel:
    """An empty part keeps the table's own. A unit that ends in a currency sign goes before the number."""

    text: str = ""
    unit: str = ""

    def __post_init__(self) -> None:
        for part, what, most in (("text", "label", LONGEST_LABEL), ("unit", "unit", LONGEST_UNIT)):
            words = " ".join(getattr(self, part).split())
            if len(words) > most:
                raise InputError(
                    f"The {what} {words[:most] + '…'!r} is too long. Use up to {most} characters."
                )
            object.__setattr__(self, part, words)

    def __bool__(self) -> bool:
        return bool(self.text or self.unit)

    def applied(self, quantity: Quantity) -> Quantity:
        """Levels and dates take no unit."""
        quantity = replace(quantity, label=self.text or quantity.label)
        if not self.unit or quantity.kind != "number":
            return quantity
        is_money = unicodedata.category(self.unit[-1]) == "Sc"
        return replace(quantity, prefix=self.unit * is_money, unit=self.unit * (not is_money))


Labels = Mapping[str, ColumnLabel]


def labelled(quantity: Quantity, labels: Labels) -> Quantity:
    return labels[quantity.name].applied(quantity) if quantity.name in labels else quantity
