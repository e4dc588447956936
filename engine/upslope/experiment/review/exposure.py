"""What a user's model predicts where the table has an exposure. No model's file says it.

It may give a rate, or each row's total. And XGBoost ignores its `base_score` while it trains with a
`base_margin`, but adds it to a prediction that is given none.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.roles import Roles
from upslope.data.values import as_numbers
from upslope.interchange.model import with_nodes
from upslope.model.form import Form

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
    """The model without a start that its training ignored, or with a note if its rates do not add up."""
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
