"""The report's sections, a file each. The first page holds their answers, in this order, and the rules."""

from collections.abc import Callable

from upslope.report.blocks import Section, Subject
from upslope.report.sections import (
    accuracy,
    advice,
    cost,
    counterexamples,
    curves,
    data,
    gap,
    importance,
    reproduce,
    rules,
    scorecard,
    stability,
)

SECTIONS: tuple[Callable[[Subject], Section | None], ...] = (
    rules.section,
    accuracy.section,
    cost.section,
    gap.section,
    advice.section,
    stability.section,
    importance.section,
    scorecard.section,
    curves.section,
    counterexamples.section,
    data.section,
    reproduce.section,
)
