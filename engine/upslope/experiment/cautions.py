"""What qualifies a verdict: its kinds, and the columns that it is about."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

CautionKind = Literal[
    "leak",  # A feature gives the target away.
    "duplicates",  # Held-out rows are copies of training rows.
    "overlap",  # The model under review may have been trained on the held-out rows.
    "linked",  # A signed column moves with others, which the proof leaves open.
    "group",  # Some rows are predicted clearly worse than the rest.
    "protected",  # The model under review uses a protected column.
    "drift",  # The held-out rows are unlike the training rows.
    "fit",  # A model plainly does not fit the table.
    "assumed",  # Something was guessed.
    "unchecked",  # A rule was not applied.
    "dropped",  # Some rows are not in use.
    "reading",  # Something in the file had to be skipped or interpreted.
]


class Caution(NamedTuple):
    """Something that qualifies a verdict, and is shown wherever that verdict is."""

    kind: CautionKind
    columns: tuple[str, ...]
    text: str

    @classmethod
    def of(cls, kind: CautionKind, text: str, names: Iterable[str]) -> Self:
        """About those of the named columns that the text quotes."""
        return cls(kind, tuple(name for name in names if repr(name) in text), text)
