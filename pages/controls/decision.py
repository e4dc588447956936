"""The controls that say what a prediction is used to decide."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound, dropdown, switch
from pages.shell import state
from upslope.data.assigning import with_positive
from upslope.data.spread import as_typed, decimals_of, power_of_ten
from upslope.data.units import Quantity
from upslope.experiment.opening import cutoff, with_cutoff
from upslope.experiment.pair import Pair
from upslope.model.ordered import sides_of


def decision_controls(pair: Pair) -> None:
    """For a horizontal container. Nothing is good or bad until there is a cut-off."""
    cutoff_input(pair)
    if cutoff(pair) is not None:
        good_or_bad()


def good_or_bad() -> None:
    switch(
        "A high prediction is",
        {True: "Good", False: "Bad"},
        key="high-is-good",
        value=state.experiment().decision.high_is_good,
        change=lambda good: state.edit(decision=state.experiment().decision.edit(high_is_good=good)),
    )


def class_picker(**options: Any) -> None:
    """For ordered classes only: the one that, with those above it, counts as yes."""
    roles = state.experiment().roles
    if roles.order:
        dropdown(
            "Chance of",
            {name: sides_of(roles.order, rank)[1] for rank, name in enumerate(roles.order) if rank},
            key="chosen-class",
            value=roles.positive,
            change=lambda name: state.edit(roles=with_positive(state.experiment().roles, name, ordered=True)),
            width=180,
            **options,
        )


def cutoff_input(pair: Pair) -> None:
    prediction_input(
        "Cut-off",
        pair.response,
        key="cutoff",
        value=cutoff(pair),
        change=lambda real: state.adopt(with_cutoff(state.experiment(), pair.response, real)),
        placeholder="none",
        help="A prediction at the cut-off or above it counts as high. Empty the box for the default.",
    )


def prediction_input(
    label: str,
    response: Quantity,
    *,
    value: float | None,
    change: Callable[[float | None], object],
    **options: Any,
) -> None:
    """A box for a real prediction, which may be empty. A chance is typed as a percentage."""
    factor, unit = (100, "%") if response.kind == "share" else (1, response.unit or response.prefix)
    shown = None if value is None else as_typed(value * factor)
    step = 1.0 if unit == "%" else power_of_ten(abs(shown or 1) / 10)
    bound(
        partial(st.number_input, value=None),
        text(f"{label} ({unit})" if unit else label),
        value=shown,
        change=lambda typed: change(None if typed is None else as_typed(typed / factor)),
        step=step,
        format=f"%.{max(decimals_of(step), decimals_of(shown or 0))}f",
        width=190,
        **options,
    )
