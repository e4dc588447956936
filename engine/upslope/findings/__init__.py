"""The questions of an audit. Pages, the report, the notebook and the command line only show their answers."""

from collections.abc import Iterable

from upslope.experiment.cautions import Caution
from upslope.experiment.pair import Call, Pair
from upslope.findings.accuracy import Accuracy
from upslope.findings.advice import Support
from upslope.findings.change import Change
from upslope.findings.cost import Cost, Gap
from upslope.findings.fairness import Fairness
from upslope.findings.finding import Finding
from upslope.findings.links import Links
from upslope.findings.premises import Premises
from upslope.findings.rules import Breaches, Rules
from upslope.findings.simpler import Simpler
from upslope.findings.stability import Stability
from upslope.findings.worth import Cliffs, Worth

# Every surface keeps this order.
QUESTIONS: tuple[type[Finding], ...] = (
    Change,
    Rules,
    Premises,
    Links,
    Accuracy,
    Cost,
    Gap,
    Stability,
    Fairness,
    Support,
    Worth,
    Cliffs,
    Simpler,
    Breaches,
)


def findings_of(pair: Pair, call: Call, shows_rows: bool = True) -> dict[str, Finding]:
    """The findings that suit a pair, by name. Nothing is computed until one of their parts is read."""
    return {each.name: each(pair, call, shows_rows) for each in QUESTIONS if each.suits(pair.experiment)}


def cautions_of(findings: Iterable[Finding]) -> list[Caution]:
    """All that qualifies these findings' verdicts."""
    return list(dict.fromkeys(caution for finding in findings for caution in finding.cautions))


def front_page(findings: Iterable[Finding]) -> tuple[list[Finding], list[Caution]]:
    """What a summary holds: the main answers, and every caution that is not itself one of their verdicts."""
    findings = list(findings)
    answers = [finding for finding in findings if finding.is_main and finding.verdict]
    verdicts = {answer.verdict for answer in answers}
    return answers, [caution for caution in cautions_of(findings) if caution.text not in verdicts]
