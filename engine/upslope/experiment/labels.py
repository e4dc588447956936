"""What the two models are called. Charts, pages, tables and the report all take their words from here."""

from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class ModelLabel:
    """One of a pair's models. The reference is the constrained model's twin, a pinned one or the user's.

    A user chooses their model's `name`, so every form of it is plain text, to be escaped where it is shown.
    """

    role: Literal["constrained", "reference"]
    name: str
    origin: Literal["upslope", "user"] = "upslope"

    @classmethod
    def own(cls, name: str) -> Self:
        """The label of a user's model, which must not pass for one of Upslope's in a legend."""
        taken = name.casefold() in (model.word for model in (*TWINS, PINNED))
        return cls("reference", f"{name} (yours)" if taken else name, "user")

    @property
    def is_constrained(self) -> bool:
        return self.role == "constrained"

    @property
    def word(self) -> str:
        """The name in the middle of a sentence."""
        return self.name.lower() if self.origin == "upslope" else self.name

    @property
    def column(self) -> str:
        """The heading of the model's column in a table that programs read."""
        return self.word if self.origin == "upslope" else self.role

    @property
    def phrase(self) -> str:
        return f"the {self.word} model" if self.origin == "upslope" else f"the model “{self.name}”"

    @property
    def subject(self) -> str:
        """The phrase at the start of a sentence."""
        return f"T{self.phrase[1:]}"


CONSTRAINED = ModelLabel("constrained", "Constrained")
UNCONSTRAINED = ModelLabel("reference", "Unconstrained")
PINNED = ModelLabel("reference", "Pinned")
TWINS = CONSTRAINED, UNCONSTRAINED
