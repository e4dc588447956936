"""Reason codes in the user's own words."""

from collections.abc import Mapping

from upslope.errors import InputError
from upslope.experiment.settings import LONGEST_REASON
from upslope.model.estimator import Model

VALUE = "{value}"  # Stands for the row's value.


def checked_wording(model: Model, wording: Mapping[str, str] | None) -> dict[str, str]:
    """The wording by feature name. If none is given, the model's own."""
    checked = {}
    for feature, text in (model.reason_wording_ if wording is None else wording).items():
        name = model.schema_.names[model.schema_.index(feature)]
        if not isinstance(text, str) or len(text) > LONGEST_REASON:
            raise InputError(f"The wording for {name!r} must be text of up to {LONGEST_REASON} characters.")
        checked[name] = text.strip()
    return {name: text for name, text in checked.items() if text}
