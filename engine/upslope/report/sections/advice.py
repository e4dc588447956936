"""Whether the training rows bear the rules out."""

from upslope.explain import advising
from upslope.explain.evidence.signed_fits import TooFewRows
from upslope.report.blocks import Block, Part, Section, Subject, Text


def section(subject: Subject) -> Section | None:
    experiment, train = subject.pair.experiment, subject.pair.train
    if not experiment.active_signs:
        return None
    try:
        advice = advising.advice_for(experiment, train, subject.call)
    except TooFewRows:
        return None
    warnings = advising.conflicts(experiment, train, advice.trends)
    blocks: list[Block] = [Text(warning, "caution") for warning in warnings.values()]
    notes = advising.links_text(train, advice, subject.call), advising.basis_text(train, advice)
    blocks += [Text(note, "note") for note in notes if note]
    part = Part(
        advising.support_text(experiment, train, advice), advising.advice_summary(train, advice), blocks
    )
    return Section("advice", "What the data say of the rules", [part])
