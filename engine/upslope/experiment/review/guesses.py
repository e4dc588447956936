"""What a user's model seems to predict, judged by how its predictions follow a table's columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.leakage import auc_of, ranks_of
from upslope.data.roles import Roles
from upslope.data.values import as_levels, as_numbers
from upslope.experiment.setting_groups import Logged
from upslope.interchange.model import with_nodes
from upslope.model.form import Form

MOST_CLASSES = 20
# A model that ranks one class this well is taken to predict that class's chance.
CLEAR_AUC = 0.55
CLEARLY = 3.0  # One reading of a model fits clearly better than another by this many standard errors.


def class_aucs(predictions: Floats, column: "pd.Series[Any]") -> dict[str, float]:
    """How well the predictions rank each of a column's classes above the others, the best first."""
    if not 1 < column.nunique() <= MOST_CLASSES or column.dtype.kind == "M":
        return {}
    levels = as_levels(column)
    known = levels.codes >= 0
    ranks = ranks_of(predictions[known])
    found = {name: auc_of(ranks, levels.codes[known] == code) for code, name in enumerate(levels.categories)}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def agreements(
    predictions: Floats, frame: pd.DataFrame, names: Sequence[str], yes_no: bool
) -> dict[str, float]:
    """From 0 to 1 for each column that such a model could predict, the closest first."""
    found = {}
    for name in names:
        if yes_no and (aucs := class_aucs(predictions, frame[name])):
            found[name] = 2 * max(aucs.values()) - 1
        elif not yes_no and frame[name].dtype.kind in "biuf" and frame[name].nunique() > 1:
            both = pd.DataFrame({"actual": frame[name].to_numpy(float, na_value=np.nan), "own": predictions})
            found[name] = float(np.nan_to_num(both.corr("spearman").to_numpy()[0, 1]).clip(0))
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def rank_errors(predictions: Floats, outcomes: Floats, usual: Floats | None = None) -> Floats:
    """Each row's squared error in ranks, which no transform of the target or calibration changes.

    The predictions are ranked among the `usual` ones, which are themselves by default.
    """
    usual = predictions if usual is None else usual
    ordered, actual = np.sort(usual), ranks_of(outcomes) / len(outcomes) - 0.5

    def centred(values: Floats) -> Floats:
        return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / len(ordered) - 1

    ranks = centred(usual)
    slope = max(float(ranks @ actual), 0.0) / (float(ranks @ ranks) or 1.0)
    return (actual - slope * centred(predictions)) ** 2


def advantage(errors: Floats, others: Floats) -> float:
    """By how many standard errors the first errors are smaller than the others, on the same rows."""
    gains = others - errors
    return float(gains.sum() / (np.sqrt(len(gains)) * gains.std() + 1e-12))


_LOGARITHMS: dict[Logged, Callable[[Floats], Floats]] = {True: np.log, "log1p": np.log1p, "log10": np.log10}
_LIKE_ITS_LOG = 100  # From here up, adding 1 before taking the logarithm changes a value by 1% at most.


def likely_logarithms(predictions: Floats, actual: Floats, is_quantile: bool) -> list[Logged]:
    """The target's logarithms, the nearest to the predictions first. None if the target itself is as near."""
    lowest = actual.min()
    possible = {True: lowest > 0, "log1p": 0 <= lowest < _LIKE_ITS_LOG, "log10": lowest > 0}
    misses = {way: predictions - log(actual) for way, log in _LOGARITHMS.items() if possible[way]}
    ranked = sorted(misses, key=lambda way: np.mean(misses[way] ** 2))
    plain = predictions - actual
    if not ranked:
        return []
    best = misses[ranked[0]]
    if is_quantile:  # It is not meant to be right on average, so only a far other scale counts.
        return ranked if np.median(np.abs(best)) < np.median(np.abs(plain)) / 10 else []
    is_biased = abs(plain.mean()) > max(_NEAR * actual.mean(), CLEARLY * plain.std() / np.sqrt(len(plain)))
    is_nearer = abs(best.mean()) < min(abs(plain.mean()) / 3, (predictions - best).std() / 2)
    return ranked if is_biased and is_nearer else []


_MISFIT = 1.5


def misfits(predictions: Floats, actual: Floats) -> bool:
    """Whether the misses, both squared and as they are, far exceed those of a guess of the average."""
    own, usual = np.abs(predictions - actual), np.abs(actual - actual.mean())
    return not (own.mean() <= _MISFIT * usual.mean() or np.mean(own**2) <= _MISFIT * np.mean(usual**2))


_NEAR = 0.15  # Predictions add up if their sum's logarithm is this near to that of what happened.


def predicts_totals(form: Form, predictions: "pd.Series[float]", frame: pd.DataFrame, roles: Roles) -> bool:
    """Whether the predictions, for some of the rows, add up to the target as they are and not as rates."""
    totals, exposures = (
        pd.Series(as_numbers(frame[name], roles[name].missing), frame.index) for name in _both(roles)
    )
    if not (actual := totals.mean()) > 0:
        return False
    as_totals = predictions.mean() / actual
    as_rates = (predictions * exposures.loc[predictions.index]).mean() / actual
    others = min(_miss(as_rates), _miss(as_rates / _start(form)))
    return _miss(as_totals) < min(_NEAR, others) and _miss(as_rates) > _NEAR


def as_rate(form: Form, dataset: Dataset) -> Form:
    """The model without a start that its training ignored, or with a note if its rates do not add up.

    XGBoost ignores its `base_score` while it trains with a `base_margin`, but adds it to a prediction that is
    given none. No model's file says whether it was trained so.
    """
    if not (form.source and dataset.roles.exposure and form.output.link == "log"):
        return form
    rows = dataset.X if dataset.drawn is None else dataset.drawn  # They are drawn by their weights.
    actual = np.average(dataset.y, weights=dataset.weights)
    balance = float(form.response(form.inputs.encode(rows)).mean() / actual) if actual > 0 else 1.0
    if _miss(balance) <= _NEAR:
        return form
    result, (target, exposure) = form, _both(dataset.roles)
    note = f"As rates for one unit of {exposure}, the model's predictions add up to {balance:.0%} of {target}"
    if _miss(balance / _start(form)) < _NEAR:
        result = with_nodes(form, replace(form.source.nodes, base=0.0))
        note += (
            f", and {balance / _start(form):.0%} without its base_score. So it is taken to be trained with "
            "a base_margin, and is given a margin of 0."
        )
    else:
        note += ". Check that it predicts such a rate."
    return replace(result, notes=(*form.notes, note))


def _both(roles: Roles) -> tuple[str, str]:
    return roles.target, str(roles.exposure)


def _start(form: Form) -> float:
    """The factor in every prediction that a `base_margin` would replace."""
    if form.source and (form.source.origin.library, form.output.link) == ("XGBoost", "log"):
        return float(np.exp(form.source.nodes.base))
    return 1.0


def _miss(balance: float) -> float:
    return abs(float(np.log(balance))) if balance > 0 else np.inf
