"""A review in a few lines, as text and as HTML."""

from typing import NamedTuple, Self

from upslope.experiment.pair import Call, Pair
from upslope.findings import findings_of
from upslope.findings.finding import Finding
from upslope.findings.summary import summary_html, summary_text


class Summary(NamedTuple):
    findings: list[Finding]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, pair: Pair, notes: tuple[str, ...], call: Call) -> Self:
        return cls(list(findings_of(pair, call).values()), notes)

    def text(self) -> str:
        return "\n".join([summary_text(self.findings), *self.notes])

    def html(self) -> str:
        return summary_html(self.findings)
