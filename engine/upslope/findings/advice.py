"""Do the training rows bear the rules out?"""

from functools import cached_property
from typing import ClassVar

from upslope.explain import advising
from upslope.explain.evidence.advice import Advice
from upslope.explain.evidence.sample import TooFewRows
from upslope.explain.words import counted
from upslope.findings.finding import Block, Finding, Text


class Support(Finding):
    """A sign that fights the data may be meant to, so that is evidence here and no caution."""

    name = "advice"
    question = "Do the data support the rules?"
    title = "What the data say of the rules"
    tab: ClassVar[tuple[str, str]] = "advice", "Should I impose it?"
    working = "Asking the data"
    is_main = False
    takes_pin = False

    @cached_property
    def advice(self) -> Advice | None:
        """None if there is no rule, or too few rows."""
        if not self.pair.signs:
            return None
        try:
            return advising.advice_for(self.pair.experiment, self.pair.train, self.call)
        except TooFewRows:
            return None

    @property
    def verdict(self) -> str:
        return (
            advising.support_text(self.pair.experiment, self.pair.train, self.advice) if self.advice else ""
        )

    @property
    def sentences(self) -> list[str]:
        return [advising.advice_summary(self.pair.train, self.advice)] if self.advice else []

    @property
    def measured_on(self) -> str:
        return counted(self.advice.n_rows if self.advice else 0, "training row")

    @property
    def evidence(self) -> list[Block]:
        if (advice := self.advice) is None:
            return []
        train = self.pair.train
        warnings = advising.conflicts(self.pair.experiment, train, advice.trends).values()
        notes = advising.links_text(train, advice, self.call), advising.basis_text(train, advice)
        return [
            *(Text(each, "caution") for each in warnings),
            *(Text(each, "note") for each in notes if each),
        ]
