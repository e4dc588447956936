"""How badly the reference breaks one rule, with the tolerance and the cut-off that this is judged by."""

import streamlit as st

from pages.controls.decision import cutoff_input, prediction_input
from pages.controls.text import text
from pages.shell import state
from upslope.experiment.opening import with_tolerance
from upslope.experiment.pair import Pair
from upslope.explain.rules import Rule
from upslope.explain.words.phrases import move_word, percent, size_text


def how_badly(pair: Pair, rule: Rule) -> None:
    found, move, response = rule.severity, move_word(rule.sign), pair.response
    figures = {
        f"Typical {move}": (
            size_text(response, found.typical),
            f"A row's {move} is its largest between any two values of this feature. This is the median "
            "among the rows that have one.",
        ),
        f"Worst {move}": (
            size_text(response, found.worst),
            "The largest in any row, between any two values.",
        ),
        f"Rows over {size_text(response, found.tolerance)}": (
            percent(found.share),
            f"The share of the {found.n_rows:,} held-out rows checked whose {move} exceeds the tolerance.",
        ),
        "Decisions flipped": (
            f"{found.flips:,} of {found.n_rows:,}",
            "Rows that a change of this feature, from their own value, takes across the cut-off of "
            f"{response.format(found.cutoff)} the wrong way.",
        ),
    }
    with st.container(horizontal=True, vertical_alignment="center", border=True, key="how-badly"):
        for label, (value, about) in figures.items():
            st.metric(text(label), text(value), help=text(about), width="content")
        with st.popover("Limits", type="tertiary", icon=":material/tune:"):
            prediction_input(
                "Tolerance",
                response,
                key="tolerance",
                value=found.tolerance,
                change=lambda real: state.adopt(with_tolerance(state.experiment(), real)),
                help="A move of this size or less counts as slight. Empty the box for the default.",
            )
            cutoff_input(pair)
