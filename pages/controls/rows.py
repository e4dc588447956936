"""Choosing a row of the table, and What-if's comparison of the open row with another."""

from collections.abc import Callable

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound, chart, number_box, switch
from pages.shell import state
from pages.shell.work import cached
from upslope.charts.row import waterfall_figure
from upslope.charts.text import table_html
from upslope.errors import listed
from upslope.experiment.case import Case, ValueInputs, find_row, identifiers_of, row_in_use
from upslope.experiment.labels import CONSTRAINED
from upslope.explain.pair import neighbours


def row_picker(case: Case, label: str, key: str, choose: Callable[[int], None]) -> None:
    """By its number and, if the table has identifiers, by one of those."""
    dataset = case.pair.dataset
    if names := _identifiers(case):
        bound(
            st.text_input,
            text(f"Find by {names[0]}" if len(names) == 1 else "Find by identifier"),
            key=f"{key}-identifier",
            value=case.cell(names[0]),
            change=lambda typed: choose(find_row(dataset, names, typed)),
            width=170,
            help=text(f"Type a value of {listed(names)}."),
        )
    number_box(
        label,
        key=key,
        value=case.number + 1,
        change=lambda number: choose(row_in_use(dataset, number - 1, case.number)),
        step=1,
        width=150,
        help="Its place in the table, counting from 1 below the column names.",
    )


def comparison(case: Case, value_inputs: ValueInputs) -> None:
    """Folded away, and computed only while it is open."""
    section = st.expander("Compare it with another row", key="compare-rows", on_change="rerun")
    if section.open:
        with section:
            _compared(case, value_inputs)


def _compared(case: Case, value_inputs: ValueInputs) -> None:
    pair, chosen = case.pair, state.work().other_row
    similar = cached(neighbours.most_similar, case, label="Finding similar rows")
    st.html(table_html(neighbours.similar_table(case, similar, _identifiers(case))))
    st.caption("These rows are the most similar in the features that the constrained model relies on.")
    other = Case(pair, chosen if chosen is not None and chosen in pair.dataset.X.index else similar[0])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        switch(
            "Compare with a similar row",
            {number: f"{number + 1:,}" for number in similar},
            key="similar-row",
            value=other.number if other.number in similar else None,
            change=_choose_other,
        )
        row_picker(other, "Or any row", "other-row", _choose_other)
    found = cached(neighbours.differences, case, other, value_inputs, label="Explaining the gap")
    if not (parts := found[CONSTRAINED].features):
        st.markdown("The models see no difference between the two rows.")
        return
    start, high_is_good = f"Row {other.number + 1:,}", pair.experiment.decision.high_is_good
    figure = waterfall_figure(found, parts, case.scales, high_is_good, start)
    alt = "Each feature's part in the gap between the two rows' predictions"
    chart(figure, key="gap-waterfall", alt=alt, has_rows=True)
    st.caption("Read from the top. The bars add up exactly to the gap between the two predictions.")


def _identifiers(case: Case) -> list[str]:
    return cached(identifiers_of, case.pair.dataset.unlabelled, label="Looking for identifiers")


def _choose_other(number: int) -> None:
    state.place(other_row=number)
