"""Choosing the SVM's order, and arranging the features in it."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from pages.controls.widgets import action, bound
from pages.shell import state
from upslope.experiment.settings import Experiment
from upslope.explain.pair.svm import OrderKind, order_kind, order_of_kind, rankable

_KINDS = {"none": "None", "increasing": "Increasing", "decreasing": "Decreasing", "custom": "Custom"}


def order_controls() -> None:
    experiment = _experiment()
    too_few = len(rankable(experiment)) < 2
    with st.container(horizontal=True, vertical_alignment="bottom", width="content", gap="xsmall"):
        bound(
            st.segmented_control,
            "Order of the weights",
            list(_KINDS),
            key="svm-order-kind",
            value=order_kind(experiment),
            change=_choose,
            format_func=_KINDS.get,
            required=True,
            disabled=too_few,
            help="Increasing and Decreasing run down the features as the sidebar lists them. Custom starts "
            "from the unconstrained model's own ranking. Unordered categories cannot be ranked.",
        )
        with st.popover("Arrange", icon=":material/swap_vert:", disabled=too_few), st.container(width=420):
            _arrange(experiment)


def _arrange(experiment: Experiment) -> None:
    features = rankable(experiment)
    labels = {name: state.experiment().quantity(state.table(), name).label for name in features}
    ranked = [name for name in reversed(experiment.svm.order) if name in labels]
    bound(
        st.multiselect,
        "Features in the order, largest weight first",
        features,
        key="svm-order",
        value=ranked,
        change=_rank,
        format_func=labels.get,
        placeholder="Choose two or more",
    )
    if len(ranked) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        options = [name for name in features if name in ranked]
        place = ranked.index(st.selectbox("Move", options, format_func=labels.__getitem__, key="svm-move"))
        for label, other in (("Up", place - 1), ("Down", place + 1)):
            action(
                label,
                partial(_swap, ranked, place, other),
                key=f"svm-move-{label.lower()}",
                icon=f":material/arrow_{label.lower()}ward:",
                disabled=not 0 <= other < len(ranked),
            )


def _experiment() -> Experiment:
    return state.experiment().edit(model="svm", reference=None)


def _choose(kind: OrderKind) -> None:
    _rank(order_of_kind(state.pair(_experiment()), kind)[::-1])


def _swap(ranked: list[str], first: int, second: int) -> None:
    swapped = list(ranked)
    swapped[first], swapped[second] = ranked[second], ranked[first]
    _rank(swapped)


def _rank(largest_first: Sequence[str]) -> None:
    state.edit(svm=state.experiment().svm.edit(order=largest_first[::-1]))
