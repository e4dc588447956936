"""Should an experiment impose its signs? Advice from its training rows, in plain sentences."""

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.experiment.pair import Call, directly
from upslope.experiment.settings import Experiment
from upslope.explain.advice import MOST_FEATURES, Advice, Suggestion, advise
from upslope.explain.phrases import counted, joined, named, outcome, uncapitalised
from upslope.explain.pricing import change_text
from upslope.trees.boosted.losses import NumericLossName

SUGGESTIONS: dict[Suggestion, str] = {
    "up": "↑",
    "down": "↓",
    "unclear": "No clear effect",
    "neither": "The data disagree with both",
}
CLEAR_CORRELATION = 0.1


def advice_for(experiment: Experiment, train: Dataset, call: Call = directly) -> Advice:
    """Advice does not depend on the signs, except that a wide table's signed features are tested first."""
    include = tuple(experiment.active_signs) if len(train.features) > MOST_FEATURES else ()
    return call(advise_on, train.unlabelled, experiment.loss, experiment.holdout, include)


def advise_on(train: Dataset, loss: NumericLossName, holdout: Holdout, include: tuple[str, ...]) -> Advice:
    return advise(
        train.X,
        train.y.to_numpy(),
        train.weights,
        loss="log_loss" if train.classes else loss,
        groups=holdout.groups(train),
        include=include,
    )


def suggested_changes(experiment: Experiment, advice: Advice) -> dict[str, int]:
    """The signs that applying the advice would change. A sign that the data do not contradict is kept."""
    return {
        name: evidence.sign
        for name, evidence in advice.evidence.items()
        if evidence.suggestion != "unclear" and evidence.sign != experiment.sign(name)
    }


def advice_summary(train: Dataset, advice: Advice) -> str:
    def labels(suggestion: Suggestion) -> str:
        found = (name for name, each in advice.evidence.items() if each.suggestion == suggestion)
        return joined([named(train.quantities[name]) for name in found], most=8)

    supported = [f"{SUGGESTIONS[way]} for {labels(way)}" for way in ("up", "down") if labels(way)]
    sentences = [f"The data support {'; and '.join(supported) or 'no sign clearly'}."]
    if labels("neither"):
        sentences.append(f"They disagree with both signs for {labels('neither')}.")
    if labels("unclear"):
        sentences.append(f"They show no clear effect of {labels('unclear')}.")
    return " ".join(sentences)


def conflicts(experiment: Experiment, train: Dataset, advice: Advice) -> dict[str, str]:
    """A warning for each chosen sign that fights the data."""
    return {
        name: f"{train.quantities[name].label} {sign.mark} fights the data. "
        f"{_finding(train, advice, name)} Keep this sign only if the rule matters more than the fit."
        for name, sign in experiment.active_signs.items()
        if name in advice.evidence and advice.evidence[name].fights(sign.direction)
    }


def evidence_text(train: Dataset, advice: Advice, feature: str) -> list[str]:
    """The finding, the figures behind it, and a note if the feature alone would suggest something else."""
    evidence, target = advice.evidence[feature], outcome(train.target)
    label, metric = named(train.quantities[feature]), uncapitalised(evidence.up.metric)
    sentences = [
        _finding(train, advice, feature),
        f"Against leaving it free, cross-validated {metric} is {change_text(evidence.up)} with ↑ "
        f"and {change_text(evidence.down)} with ↓.",
    ]
    if evidence.suggestion == "unclear":
        sentences.append("Chance could explain that, so go by what you know of the subject.")
    elif evidence.sign and evidence.under(evidence.sign).is_cost:
        sentences.append(
            f"The small rise with {_arrow(evidence.sign)} points to exceptions, which the sign would flatten."
        )
    alone = 1 if evidence.correlation > 0 else -1
    misleads = evidence.suggestion != "neither" and alone != evidence.sign
    if len(train.features) > 1 and misleads and abs(evidence.correlation) >= CLEAR_CORRELATION:
        sentences.append(
            f"Taken alone, {label} {'rises' if alone > 0 else 'falls'} as {target} rises (rank correlation "
            f"{'−' * (alone < 0)}{abs(evidence.correlation):.2f}), but that may be other features' doing."
        )
    return sentences


def basis_text(train: Dataset, advice: Advice) -> str:
    rows = counted(len(train), "training row")
    rows = f"the {rows}" if advice.n_rows == len(train) else f"{advice.n_rows:,} of the {rows}"
    text = (
        f"From {advice.n_folds}-fold cross-validation of boosted models on {rows}; the held-out rows play no "
        "part. Each feature's effect is learned three times over: free, forced ↑ and forced ↓. The advice "
        "describes this table, and is no proof of cause."
    )
    if advice.untested:
        text += (
            f" Of this wide table, {counted(len(advice.untested), 'feature')} with the smallest effects went "
            "untested. Give one a sign to have it tested."
        )
    return text


def _arrow(sign: int) -> str:
    return SUGGESTIONS["up" if sign > 0 else "down"]


def _finding(train: Dataset, advice: Advice, feature: str) -> str:
    label, target = named(train.quantities[feature]), outcome(train.target)
    findings: dict[Suggestion, str] = {
        "up": f"{target} rises with {label}.",
        "down": f"{target} falls as {label} rises.",
        "unclear": f"{label} has no clear effect on {target}.",
        "neither": f"{target} rises with {label} in some places and falls in others.",
    }
    held = "With the other features held fixed, " if len(train.features) > 1 else "In these rows, "
    return held + findings[advice.evidence[feature].suggestion]
