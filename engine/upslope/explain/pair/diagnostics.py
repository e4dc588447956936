"""A closer look at a pair: two features at once, importance, calibration, and what a cut-off decides.

As in `comparison`, each step runs as `call(function, *arguments)` for one model. Results are by model.
"""

from collections.abc import Mapping

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.opening import cutoff
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.recipe import chooses_trees, is_tuned
from upslope.experiment.settings import Experiment
from upslope.explain.effects.views import Surface, surface
from upslope.explain.importance import Importance, importance
from upslope.explain.pair.comparison import held_out_responses, sampled, spread_of
from upslope.explain.quality import Calibration, Rates, calibration, rates
from upslope.explain.words import names_of
from upslope.model.estimator import Model
from upslope.trees.boosted.losses import LOSSES


def never_negative(experiment: Experiment, train: Dataset) -> str:
    """How boosting keeps a target that is never negative so. Empty for other models and targets."""
    if not experiment.kind.boosts or train.classes or experiment.logs_target or train.y.min() < 0:
        return ""
    chosen = experiment.loss == "squared_error" and experiment.boosting.log_link
    multiplies = chosen or LOSSES[experiment.loss].link == "log"
    how = "effects multiply (a log link)" if multiplies else "one that would be lower is raised to zero"
    return f"The target is never negative, so no prediction is: {how}."


def quantile_note(experiment: Experiment) -> str:
    if experiment.quantile is None:
        return ""
    return (
        f"The prediction is no average, but the value that {100 * experiment.quantile:g}% of "
        f"such {experiment.rows_called} stay at or below."
    )


def what_was_tuned(experiment: Experiment) -> str:
    """`experiment` holds the chosen settings. Empty if nothing was chosen."""
    if chooses_trees(experiment):
        if experiment.smooth.trees:
            return "Chosen on the training rows: trees predict clearly better, so free features get them."
        return "Chosen on the training rows: trees are not clearly better, so every feature gets a curve."
    if not is_tuned(experiment):
        return ""
    chosen = experiment.boosting
    trees = f"{chosen.n_estimators:,} trees of up to {chosen.max_leaf_nodes} leaves"
    return f"Tuned on the training rows: {trees}{', whose effects multiply' if chosen.log_link else ''}."


_SHARE = Quantity("share", kind="share")
# The bad rate of the first few approvals is mostly chance, so a sweep starts after them.
_SWEEP = np.linspace(0.05, 1, 96)


def spreads_of(train: Dataset, features: tuple[str, ...]) -> dict[str, Spread]:
    return {name: spread_of(train, name) for name in features}


def surfaces(
    pair: Pair, features: tuple[str, str], across: Floats, up: Floats, call: Call = directly
) -> dict[ModelLabel, Surface]:
    values = tuple(across.tolist()), tuple(up.tolist())
    return {name: call(_surface, model, pair.train, features, *values) for name, model in pair.models.items()}


def sampled_values(pair: Pair, features: tuple[str, str]) -> Floats:
    """(rows, 2): two features of the rows that curves are averaged over, encoded."""
    model = pair.constrained
    return model.encode(sampled(pair.train).X)[:, [model.schema_.index(name) for name in features]]


def importances(pair: Pair, call: Call = directly) -> dict[ModelLabel, Importance]:
    return {name: call(_importance, model, pair.test) for name, model in pair.models.items()}


def importance_in_words(pair: Pair, found: Mapping[ModelLabel, Importance]) -> str:
    own = found[CONSTRAINED]
    top = [own.names[index] for index in np.argsort(-own.mean, kind="stable")[:3] if own.mean[index] > 0]
    if not top:
        return f"{CONSTRAINED.subject} relies on no feature"
    return f"{CONSTRAINED.subject} relies most on {names_of(pair.dataset, top)}"


def importance_note(pair: Pair, most: int) -> str:
    note = (
        "How much worse each model does on held-out rows when one feature's values are shuffled among them "
        "(permutation importance). Features that can stand in for each other each look smaller."
    )
    return f"{note} Only the top {most} are shown." if len(pair.dataset.features) > most else note


def calibration_note(pair: Pair) -> str:
    mean = "geometric mean" if pair.response.logged else "mean"
    reading = "On the dashed line, what was predicted is what happened."
    if note := quantile_note(pair.experiment):
        reading = f"{note} So the groups need not lie on the dashed line."
    return (
        "Held-out rows in up to ten groups, from the lowest predictions to the highest, with each "
        f"group's {mean} (a calibration plot). {reading}"
    )


def calibrations(pair: Pair, call: Call = directly, groups: int = 10) -> dict[ModelLabel, Calibration]:
    y, weights = np.asarray(pair.test.y, np.float64), pair.test.weights
    return {
        name: calibration(y, response, weights, groups)
        for name, response in held_out_responses(pair, call).items()
    }


def rates_at_cutoff(pair: Pair, call: Call = directly) -> dict[ModelLabel, Rates]:
    at = np.array([pair.response.encoded(cutoff(pair))])
    return {name: _rates(pair, response, at) for name, response in held_out_responses(pair, call).items()}


def rate_sweeps(pair: Pair, call: Call = directly) -> dict[ModelLabel, Rates]:
    """Rates from the strictest cut-off to one that approves every row."""
    shares = 1 - _SWEEP if pair.experiment.decision.high_is_good else _SWEEP
    sweeps = {}
    for name, response in held_out_responses(pair, call).items():
        cutoffs = np.quantile(response, shares)
        cutoffs[-1] = np.inf if shares[-1] else -np.inf
        sweeps[name] = _rates(pair, response, cutoffs)
    return sweeps


def rates_note(pair: Pair, no: str, yes: str) -> str:
    good = pair.experiment.decision.high_is_good
    return (
        f"A row is approved {'at the cut-off or above it' if good else 'below the cut-off'}, and is "
        f"bad if its outcome is “{no if good else yes}”. "
        "Lines run over all cut-offs; lower is better."
    )


def rates_in_words(model: ModelLabel, found: Rates) -> str:
    """What one model decides at a single cut-off."""
    approval, bad = found.approval[0], found.bad[0]
    if not approval:
        return f"{model.subject} approves no held-out row."
    return (
        f"{model.subject} approves {_SHARE.format(approval)} of the held-out rows, "
        f"and {_SHARE.format(bad)} of those turn out bad."
    )


def _surface(
    model: Model, train: Dataset, features: tuple[str, str], across: tuple[float, ...], up: tuple[float, ...]
) -> Surface:
    sample = sampled(train)
    return surface(model, sample.X, features, (np.array(across), np.array(up)), sample.weights)


def _importance(model: Model, test: Dataset) -> Importance:
    return importance(model, test.X, test.y, test.weights)


def _rates(pair: Pair, response: Floats, cutoffs: Floats) -> Rates:
    good = pair.experiment.decision.high_is_good
    return rates(np.asarray(pair.test.y, np.float64), response, cutoffs, good, pair.test.weights)
