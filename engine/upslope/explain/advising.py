"""Should an experiment impose its signs? Advice from its training rows, in plain sentences."""

from collections.abc import Mapping

from upslope.data import ties
from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.experiment.pair import Call, directly
from upslope.experiment.settings import Experiment
from upslope.explain.evidence.advice import MOST_FEATURES, Advice, advice_on, trends_in
from upslope.explain.evidence.sample import Sample, TooFewRows
from upslope.explain.evidence.trends import Trend
from upslope.explain.words import change_text, counted, joined, named, names_of, outcome, uncapitalised
from upslope.model.signs import ARROWS, FREE, MARKS, Shape, Sign, without_bends
from upslope.trees.boosted.losses import LossName

CLEAR_CORRELATION = 0.1

_NAMES = {shape: f"a {shape} {mark}" if Sign(shape).turns else mark for shape, mark in MARKS.items()}
_FINDINGS: dict[tuple[Shape, bool], str] = {
    ("up", True): "{target} rises with {label}.",
    ("down", True): "{target} falls as {label} rises.",
    ("peak", True): "{target} first rises with {label} and then falls.",
    ("valley", True): "{target} first falls as {label} rises, and then rises.",
    ("free", True): "{target} rises with {label} in some places and falls in others.",
    ("up", False): "{target} seems to rise with {label}.",
    ("down", False): "{target} seems to fall as {label} rises.",
    ("free", False): "{label} has no clear effect on {target}.",
}
_REMEDIES = {
    True: "Keep this sign only if the rule matters more than the fit.",
    False: "The evidence is weak, but check the sign.",
}


def advice_for(experiment: Experiment, train: Dataset, call: Call = directly) -> Advice:
    """Advice does not depend on the signs, except that a wide table's signed features are tested first."""
    include = tuple(experiment.active_signs) if len(train.features) > MOST_FEATURES else ()
    return call(advise_on, *_question(experiment, train), include)


def trends_for(experiment: Experiment, train: Dataset, call: Call = directly) -> dict[str, Trend]:
    """The quick part of the advice, which is enough to caution against a sign. No sign changes it."""
    return call(trends_on, *_question(experiment, train))


def _question(experiment: Experiment, train: Dataset) -> tuple[Dataset, LossName, Holdout]:
    return train.unlabelled, "log_loss" if train.classes else experiment.loss, experiment.holdout


def advise_on(train: Dataset, loss: LossName, holdout: Holdout, include: tuple[str, ...]) -> Advice:
    return advice_on(_sample(train, loss, holdout), include)


def trends_on(train: Dataset, loss: LossName, holdout: Holdout) -> dict[str, Trend]:
    """None of them if the rows are too few."""
    try:
        return trends_in(_sample(train, loss, holdout))[2]
    except TooFewRows:
        return {}


def _sample(train: Dataset, loss: LossName, holdout: Holdout) -> Sample:
    return Sample.of(train.X, train.y.to_numpy(), train.weights, loss, holdout.groups(train), train.codes)


def verdict_text(trend: Trend) -> str:
    """A few words for a list."""
    if trend.shape == "free":
        return "The data disagree with both" if trend.clear else "No clear effect"
    return f"{'Suggested:' if trend.clear else 'Leans'} {_NAMES[trend.shape]}"


def sign_for(experiment: Experiment, name: str, trend: Trend) -> Sign:
    """The sign that follows a trend, as far as the experiment's model can take it."""
    sign = experiment.sign(name).reshaped(trend.shape)
    return FREE if sign.turns and not experiment.kind.takes_turns else sign


def suggested_changes(experiment: Experiment, advice: Advice) -> dict[str, Sign]:
    """The signs that applying the advice would change. A sign that the data do not contradict is kept."""
    changes = {
        name: sign_for(experiment, name, each.trend)
        for name, each in advice.evidence.items()
        if each.trend.clear and (not experiment.sign(name) or each.fights(experiment.sign(name)))
    }
    return {
        name: sign
        for name, sign in changes.items()
        if sign != experiment.sign(name) and name not in experiment.protected
    }


def support_text(experiment: Experiment, train: Dataset, advice: Advice) -> str:
    """Reassures only if the data clearly support every sign."""
    unsupported = [
        f"{named(train.quantities[name])} {sign.mark}"
        for name, sign in without_bends(experiment.active_signs).items()
        if name not in advice.evidence or advice.evidence[name].rule.shape != sign.shape
    ]
    if unsupported:
        return f"The data do not confirm {joined(unsupported, most=8)}."
    return "The data support every sign that is set." if without_bends(experiment.active_signs) else ""


def advice_summary(train: Dataset, advice: Advice) -> str:
    def labels(shape: Shape, clear: bool) -> str:
        found = (name for name, each in advice.trends.items() if (each.shape, each.clear) == (shape, clear))
        return names_of(train, found, most=8)

    def signs(clear: bool) -> str:
        found = ((_NAMES[shape], labels(shape, clear)) for shape in _NAMES if shape != "free")
        *others, last = [f"{name} for {features}" for name, features in found if features] or [""]
        return "; ".join([*others, f"and {last}"]) if others else last

    sentences = [f"The data support {signs(True) or 'no sign clearly'}."]
    if signs(False):
        sentences.append(f"They lean {signs(False)}.")
    if labels("free", True):
        sentences.append(f"They disagree with both signs for {labels('free', True)}.")
    if labels("free", False):
        sentences.append(f"They show no clear effect of {labels('free', False)}.")
    return " ".join(sentences)


def links_text(train: Dataset, advice: Advice, call: Call = directly) -> str:
    """Why linked features show no clear effect. Empty if there are none."""
    unclear = tuple(name for name, trend in advice.trends.items() if not trend.clear)
    if not (linked := names_of(train, call(_linked, train.unlabelled, unclear), most=8)):
        return ""
    return (
        "A sum, a ratio or a product of other features cannot move while they are held fixed, which can "
        f"hide a strong effect. That applies to {linked}: leave one of each such set out to see it."
    )


def _linked(train: Dataset, names: tuple[str, ...]) -> list[str]:
    if not names:
        return []
    sample = ties.Sample.of(train)
    return [name for name in names if any(link.kind != "copy" for link in ties.links_of(sample, name))]


def caution_text(experiment: Experiment, train: Dataset, trends: Mapping[str, Trend], name: str) -> str:
    """Nothing, unless the data contradict a feature's sign or lean against it."""
    sign = experiment.active_signs.get(name, FREE)
    if name not in trends or not trends[name].opposes(sign):
        return ""
    verdict = "fights the data" if trends[name].clear else "goes against the lean of the data"
    return f"{train.quantities[name].label} {sign.mark} {verdict}."


def conflicts(experiment: Experiment, train: Dataset, trends: Mapping[str, Trend]) -> dict[str, str]:
    """Each caution, with its ground and what to do."""
    return {
        name: f"{caution} {finding_text(train, name, trends[name])} {_REMEDIES[trends[name].clear]}"
        for name in experiment.active_signs
        if (caution := caution_text(experiment, train, trends, name))
    }


def finding_text(train: Dataset, feature: str, trend: Trend) -> str:
    held = "With the other features held fixed, " if len(train.features) > 1 else "In these rows, "
    if trend.copies:
        copies = names_of(train, trend.copies, most=4)
        held = f"With {copies} moving in step, as in the table, and any other features held fixed, "
    label, target = named(train.quantities[feature]), outcome(train.target)
    return held + _FINDINGS[trend.shape, trend.clear].format(label=label, target=target)


def evidence_text(train: Dataset, advice: Advice, feature: str) -> list[str]:
    """The finding, the figures behind it, and a note if the feature alone would suggest something else."""
    evidence, target = advice.evidence[feature], outcome(train.target)
    label, metric = named(train.quantities[feature]), uncapitalised(evidence.up.metric)
    sentences = [finding_text(train, feature, evidence.trend)]
    if evidence.suggestion == "unclear" and evidence.trend.alone:
        sentences.append(
            f"On its own, {label} has a strong effect. Other features carry much the same information, so "
            "these rows cannot tell its part from theirs. Go by what you know of the subject."
        )
    elif evidence.suggestion == "unclear":
        sentences.append("Chance could explain what the rows show, so go by what you know of the subject.")
    sentences.append(
        f"Against leaving it free, cross-validated {metric} is {change_text(evidence.up)} with ↑ "
        f"and {change_text(evidence.down)} with ↓."
    )
    if evidence.sign and evidence.under(evidence.sign).is_cost:
        sentences.append(
            f"The small rise with {ARROWS[evidence.sign]} points to exceptions, which the sign would flatten."
        )
    alone = 1 if evidence.correlation > 0 else -1
    misleads = evidence.suggestion != "neither" and alone != evidence.lean
    if len(train.features) > 1 and misleads and abs(evidence.correlation) >= CLEAR_CORRELATION:
        shown = f"{evidence.correlation:.2f}".replace("-", "−")
        sentences.append(
            f"Taken alone, {label} {'rises' if alone > 0 else 'falls'} as {target} rises (rank correlation "
            f"{shown}), but that may be other features' doing."
        )
    return sentences


def basis_text(train: Dataset, advice: Advice) -> str:
    rows = counted(len(train), "training row")
    rows = f"the {rows}" if advice.n_rows == len(train) else f"{advice.n_rows:,} of the {rows}"
    text = (
        f"Effects come from one regression on {rows}; the held-out rows play no part. Each is checked by "
        "boosting with the feature free, forced ↑ and forced ↓. The advice describes this table, and is "
        "no proof of cause."
    )
    if train.codes or advice.undeclared:
        text += " Special codes, and numbers that look like them, are not taken as amounts here."
    if advice.untested:
        text += (
            f" Of this wide table, {counted(len(advice.untested), 'feature')} with the smallest effects went "
            "untested. Give one a sign to have it tested."
        )
    return text
