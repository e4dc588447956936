"""What the three-way control leaves out: a peak or a valley, its turn, and the ranks of special codes."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound
from pages.shell import state
from upslope.data.spread import as_typed
from upslope.data.units import Quantity
from upslope.experiment.settings import Rank
from upslope.model.signs import MARKS, Shape, Sign

_SHAPES: tuple[Shape, ...] = ("down", "free", "up", "peak", "valley")
_RANKS: dict[str, Rank | None] = {"worst": "worst", "apart": None, "best": "best"}


def shape_menu() -> None:
    menu = st.popover(
        "More",
        key="shape-menu",
        on_change="rerun",
        type="tertiary",
        help="Give a feature a peak or a valley, or rank its special codes.",
    )
    if menu.open:
        with menu, st.container(width=380):
            _menu()


def set_shape(name: str, shape: Shape) -> None:
    state.set_signs({name: state.experiment().sign(name).reshaped(shape)})
    state.select_feature(name)


def _menu() -> None:
    experiment, quantities = state.experiment(), state.parts().dataset.quantities
    names = [name for name in experiment.roles.signable if name in quantities]
    if not names:
        st.caption("No feature in use has a direction. Order a category's levels on the Data page.")
        return
    name = state.feature() if state.feature() in names else names[0]
    sign = experiment.sign(name)
    bound(
        st.selectbox,
        "Rule for",
        names,
        key="shape-feature",
        value=name,
        change=state.select_feature,
        format_func=lambda name: quantities[name].label,
    )
    bound(
        st.segmented_control,
        "Shape",
        _SHAPES,
        key="shape",
        value=sign.shape,
        change=partial(set_shape, name),
        format_func=lambda shape: MARKS[shape] + f" {shape}" * Sign(shape).turns,
        required=True,
        width="stretch",
    )
    if sign.turns:
        _turn(quantities[name], sign)
    else:
        st.caption(
            "With a peak, the prediction rises and then falls. With a valley, it falls and then rises."
        )
    if quantities[name].codes:
        _ranks(quantities[name], sign)


def _turn(quantity: Quantity, sign: Sign) -> None:
    widget: Any
    shown: Any = sign.turn
    if quantity.has_levels:
        widget = partial(st.selectbox, options=quantity.levels, index=None, placeholder="Learn it")
        shown = None if shown is None else str(shown)
    elif quantity.kind == "date":
        widget = partial(
            st.date_input, value=None, min_value=date.min, max_value=date.max, format="YYYY-MM-DD"
        )
        shown = None if shown is None else pd.Timestamp(shown).date()
    else:
        widget = partial(st.number_input, value=None, step=1.0, format="%.10g", placeholder="Learn it")
        shown = None if shown is None else as_typed(quantity.real(shown))
    label = f"Turn: {text(quantity.axis_title)}"
    bound(widget, label, key=f"turn-{quantity.kind}", value=shown, change=partial(_set_turn, quantity))
    st.caption("The turn is the same for every row. Left empty, it is learned from the training rows.")


def _set_turn(quantity: Quantity, typed: Any) -> None:
    experiment, name = state.experiment(), quantity.name
    turn = typed if typed is None or quantity.kind != "number" else float(quantity.encoded(typed))
    state.set_signs({name: replace(experiment.sign(name), turn=turn)})


def _ranks(quantity: Quantity, sign: Sign) -> None:
    experiment, name = state.experiment(), quantity.name
    for place, code in enumerate(quantity.codes):
        bound(
            st.segmented_control,
            f"Rank of {text(code)}",
            list(_RANKS),
            key=f"rank-{place}",
            value=experiment.rank(name, code.value) or "apart",
            change=partial(_set_rank, name, code.value),
            required=True,
            disabled=not sign,
            width="stretch",
        )
    way = "lower" if experiment.decision.high_is_good else "higher"
    st.caption(
        f"A code that is best never gives a {way} prediction than an ordinary value. One that is apart has "
        "an effect of its own, outside the rule." + " Give the feature a sign to rank its codes." * (not sign)
    )


def _set_rank(name: str, code: float, rank: str) -> None:
    state.adopt(state.experiment().with_rank(name, code, _RANKS[rank]))
