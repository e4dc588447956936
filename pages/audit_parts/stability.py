"""Is it stable? The worst finding, both models by any group or period, and how the rows have changed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages.audit_parts.common import answer
from pages.controls.decision import decision_controls
from pages.controls.text import show_error, text
from pages.controls.widgets import action, bound, chart
from pages.shell import state
from upslope.charts.stability import stability_figure
from upslope.charts.text import table_html
from upslope.errors import InputError
from upslope.explain.pair.choice import with_trend
from upslope.explain.stability import tables
from upslope.explain.stability.groups import PERIODS, Period, group_columns
from upslope.explain.stability.study import Study, can_drift, drift_of, study_by, time_column
from upslope.explain.words import named
from upslope.findings.stability import Stability

_MOST_FEATURES = 30


def stability_view(finding: Stability) -> None:
    pair, call, found = finding.pair, finding.call, finding.worst
    answer(finding)
    if offer := with_trend(pair, state.experiment(), found):
        trending, date = offer
        action(
            f"Use Smooth, with a trend in {text(named(pair.test.quantity(date)))}",
            partial(state.adopt, trending),
            key="use-trend",
            icon=":material/trending_up:",
            help="Trees stay level after the last date that they trained on. A smooth curve can go on at its "
            "average slope, which helps only while that trend lasts.",
        )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        columns = call(group_columns, pair.test)
        first = found.column if found.column in columns else state.feature()
        column = _choice("By", "column", columns, first, lambda name: pair.test.quantity(name).label)
        study = study_by(pair, column, None, call)
        period = _period(study)
        titles = study.measures.titles
        measure = _choice("Show", "measure", list(titles), found.measure, titles.get)
        if measure == "approval":
            decision_controls(pair)
    try:
        study = study_by(pair, column, period, call) if period else study
    except InputError as error:
        show_error(error)
        period = None

    left, right = st.columns([2, 3], gap="medium")
    with left:
        alt = f"{titles[measure]} of both models by {pair.test.quantity(column).label}."
        chart(stability_figure(study, measure), key="stability-chart", alt=alt)
    with right:
        st.html(table_html(tables.groups_table(study, [measure])))
    st.caption(text(f"{tables.about(study.measures, measure)} {tables.groups_note(study)}"))
    if can_drift(pair):
        in_time = study.grouping is not None and study.grouping.kind == "periods"
        _drift(finding, *((column, period) if in_time else (time_column(pair), None)))


def _choice(label: str, key: str, options: Sequence[Any], first: Any, show: Callable[[Any], Any]) -> Any:
    """It follows the worst finding until the viewer chooses."""
    kept = f"stability-{key}-{state.experiment().source.digest[:16]}"
    chosen = st.session_state.get(kept)
    return bound(
        st.selectbox,
        label,
        options,
        key=f"stability-{key}",
        value=chosen if chosen in options else first,
        change=partial(st.session_state.__setitem__, kept),
        format_func=show,
        width=130 if key == "period" else 240,
    )


def _period(study: Study) -> Period | None:
    """None for the length that fits, and for a column without dates."""
    fitting = study.grouping.period if study.grouping else None
    chosen = fitting and _choice("Period", "period", PERIODS, fitting, str.capitalize)
    return None if chosen == fitting else chosen


def _drift(finding: Stability, column: str | None, period: Period | None) -> None:
    st.markdown("##### Have the rows changed since training?", anchors=False)
    drift = drift_of(finding.pair, column, period, finding.call)
    st.html(table_html(tables.drift_table(drift, finding.pair.dataset, _MOST_FEATURES)))
    st.caption(tables.drift_note(drift, _MOST_FEATURES))
