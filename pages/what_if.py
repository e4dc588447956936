"""What-if: one row, its two predictions, why they are what they are, and what would change them."""

import math
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from pages.controls.decision import class_picker, decision_controls, prediction_input
from pages.controls.rows import comparison, row_picker
from pages.controls.text import model_name, text
from pages.controls.widgets import action, bound, chart, feature_picker
from pages.shell import open_row, state
from pages.shell.work import cached, labelled
from upslope.charts.quality import classes_figure
from upslope.charts.row import row_figure, waterfall_figure
from upslope.data.spread import ValueInput, as_typed, decimals_of, typed_moment
from upslope.errors import listed
from upslope.experiment.case import Case, ValueInputs, dials_of
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.opening import cutoff
from upslope.explain.changes import Change, Goal
from upslope.explain.pair import interval
from upslope.explain.pair import what_if as cases
from upslope.explain.pair.diagnostics import quantile_note
from upslope.explain.pair.what_if import influential, shares

_MOST_CHANGES = 6
_Predictions = dict[ModelLabel, float]
_MOST_BOXES, _BOXES_WHEN_WIDE, _BOXES_IN_VIEW = 24, 10, 14


def page() -> None:
    pair = state.pair()
    case = open_row.current_case(pair)
    value_inputs = cached(dials_of, pair.reference, pair.train, label="Measuring the features")
    before, now = (
        cached(cases.predictions, each, label="Predicting") for each in (open_row.start(case), case)
    )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title("What if?", anchor=False)
        row_picker(case, "Row", "row", state.select_row)
        action("Random", open_row.open_random_row, key="random-row", icon=":material/shuffle:")
        class_picker()
        decision_controls(pair)
    meaning = f" ({text(pair.response.description)})" if pair.experiment.kind.gives_score else ""
    about = " ".join(filter(None, [quantile_note(pair.experiment), case.description(cached)]))
    st.markdown(f"Predicted: **{text(pair.response.label)}**{meaning}. {text(about)}")

    values, results = st.container(key="case").columns([2, 3], gap="medium")
    with values:
        _editor(case, value_inputs)
    with results:
        _audits_move(case, value_inputs)
        _predictions(case, before, now)
        _classes(case)
        interval_place = st.empty()
        _curves(case, value_inputs)
    _why(case, value_inputs, now)
    comparison(case, value_inputs)
    _what_would_change_it(case, value_inputs, before, now)
    with interval_place:  # Drawn last, so that nothing waits for the two fits that it needs.
        _interval(case)


def _predictions(case: Case, before: _Predictions, now: _Predictions) -> None:
    pair = case.pair
    level = cutoff(pair)
    for (model, prediction), column in zip(now.items(), st.columns(2, gap="xsmall"), strict=True):
        moved = text(cases.movement(pair.response, before[model], prediction))
        shown = pair.response.format(prediction)
        lines = [f":small[{moved if case.edits else ':gray[Edit a value to see it move.]'}]"]
        if level is not None:
            shown = cases.shown_beside(pair.response, prediction, level)
            lines.insert(0, _decision(prediction >= level, pair.experiment.decision.high_is_good))
        with column.container(border=True, gap="xxsmall", key=f"prediction-{model.role}", height="stretch"):
            st.metric(model_name(model), text(shown))
            st.markdown("  \n".join(lines))


def _decision(is_high: bool, high_is_good: bool) -> str:
    good, bad = ":green-badge[:material/check: Good]", ":red-badge[:material/close: Bad]"
    side = "at or above" if is_high else "below"
    return f"{good if is_high == high_is_good else bad} :small[{side} the cut-off]"


def _classes(case: Case) -> None:
    roles = case.pair.experiment.roles
    if roles.order and (chances := cached(cases.class_chances, case, label="Predicting")):
        figure = classes_figure(chances, roles.order, str(roles.positive))
        chart(figure, key="classes", alt="Both models' chance of each class for this row")
        st.caption("The chance of each class. A model's solid bars add up to its prediction above.")


def _interval(case: Case) -> None:
    case = Case(case.pair.unpinned, case.number, case.edits)
    pair = case.pair
    if found := interval.interval_of(pair, labelled(f"Finding the {interval.NAME}")):
        st.container(key="interval").markdown(
            f"{interval.NAME}: **{text(interval.ends_in_words(pair, found, case.matrix))}**  \n"
            f":small[:gray[{text(interval.coverage_in_words(pair, found))}]]"
        )


def _curves(case: Case, value_inputs: ValueInputs) -> None:
    pair, feature = case.pair, state.feature(case.pair.dataset.features)
    feature_picker(
        "This row's prediction as one feature changes", pair.dataset.quantities, key="curve-feature"
    )
    value_input, level = value_inputs[feature], cutoff(pair)
    found = cached(cases.curves, case, feature, label="Tracing the curves")
    figure = row_figure(
        found[CONSTRAINED],
        found[pair.reference_label],
        value_input.spread,
        value_input.quantity,
        pair.response,
        pair.sign(feature),
        None if level is None else float(pair.response.encoded(level)),
        height=330,
        labels=pair.labels,
    )
    alt = f"Both models' predictions for this row at every value of {value_input.quantity.label}"
    chart(figure, key="row-curves", alt=alt, has_rows=True)


def _why(case: Case, value_inputs: ValueInputs, now: _Predictions) -> None:
    st.header("Why this prediction?", anchor=False)
    found = cached(cases.shares, case, label="Explaining the prediction")
    high_is_good, level = case.pair.experiment.decision.high_is_good, cutoff(case.pair)
    for (model, each), column in zip(found.items(), st.columns(2), strict=True):
        # Without a cut-off, the reasons are for lying above or below the typical prediction.
        is_high = bool(each.values[0].sum() >= 0 if level is None else now[model] >= level)
        good = is_high == high_is_good
        does = f"{'helps' if good else 'hurts'} this row"
        if level is None:
            does = f"{'raises' if is_high else 'lowers'} this prediction"
        reasons = [
            f"1. {text(value)}, which **{text(effect)}**."
            for value, effect in cases.reasons(case, model, each, good)
        ]
        with column.container(key=f"reasons-{model.role}", gap="xsmall"):
            st.markdown(f"{model_name(model)}: what most {does}")
            st.markdown("\n".join(reasons) or "Nothing does, beside the typical prediction.")
    labels = [
        f"{value_input.quantity.label}: {value_input.show(case.values[name])}"
        for name, value_input in value_inputs.items()
    ]
    alt = "Each feature's effect, from the typical prediction to this row's, in both models"
    with st.container(key="wide-waterfall"):
        chart(
            waterfall_figure(found, labels, case.scales, high_is_good),
            key="waterfall",
            alt=alt,
            has_rows=True,
        )
    solid, outlined = ("lower", "raise") if high_is_good else ("raise", "lower")
    st.caption(
        f"Read from the top. Solid bars {solid} the prediction, and outlined ones {outlined} it. "
        f"{cases.background_note(case)}"
    )


def _what_would_change_it(
    case: Case, value_inputs: ValueInputs, before: _Predictions, now: _Predictions
) -> None:
    pair, target = case.pair, open_row.target(case.pair)
    aim, level = (Goal.flip, cutoff(pair)) if target is None else (Goal.reach, target)
    decides = cutoff(pair) is not None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("What would change it?", anchor=False)
        prediction_input(
            "Target",
            pair.response,
            key="target",
            value=target,
            change=partial(open_row.set_target, pair),
            placeholder="Flip the decision" if decides else "",
            help="Leave it empty to cross the cut-off." if decides else "The prediction to reach.",
            disabled=not pair.signs,
        )
    if not pair.signs:
        st.info("Give a feature a sign in the sidebar to see the smallest change to it that is needed.")
        return
    if level is None:
        st.markdown("Type a target to see the smallest change to each signed feature that reaches it.")
        return
    # The goal is set by the predictions before a suggestion was tried, or reaching it would reverse it.
    start = (open_row.before_trying(case) or now) if target is None else before
    goals = {model: aim(pair.response, start[model], level) for model in now}
    found = cached(cases.changes, case, goals, value_inputs, label="Looking for the smallest changes")
    for (model, changes), column in zip(found.items(), st.columns(2), strict=True):
        with column.container(key=f"changes-{model.role}", gap="xsmall"):
            purpose = cases.purpose(goals[model], pair, flipping=target is None)
            predicted = cases.shown_beside(pair.response, now[model], level)
            said = f"{model_name(model)} predicts **{text(predicted)}**."
            if goals[model].holds(now[model]):
                st.markdown(said)
                st.markdown(f":green-badge[:material/check: Reached] That is {text(goals[model])}.")
            else:
                st.markdown(f"{said} {text(purpose)}")
                _changes(case, model, changes, start)
    st.caption(
        "Each is the smallest change to one signed feature, with all else as it is. Only the constrained "
        f"model promises that going further the same way works too{cases.promise_limits(pair)}"
    )


def _changes(case: Case, model: ModelLabel, changes: list[Change], start: _Predictions) -> None:
    within = [change for change in changes if not change.outside]
    selected = [change for change in within[_MOST_CHANGES:] if change.feature == state.feature()]
    for change in (shown := within[:_MOST_CHANGES] + selected):
        goal = change.goal
        prediction = cases.shown_beside(goal.response, change.prediction, goal.level)
        wrong = " :red-badge[against its sign]" if change.against(case.pair.signs[change.feature]) else ""
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"{text(change)}, which gives **{text(prediction)}**.{wrong}", width="stretch")
            try_it = partial(open_row.try_value, case, change.feature, change.after, start)
            key = f"try-{model.role}-{hash((change.feature, change.after))}"
            action("Try it", try_it, key=key, help=f"Set {text(change)}")
    if len(within) > len(shown):
        st.caption(f"{len(within) - len(shown)} more can do it too. Choose one above the curves to list it.")
    if beyond := [change.value_input.quantity.label for change in changes if change.outside]:
        st.caption(f"{text(listed(beyond))} would have to go beyond anything in the training data.")
    if not changes:
        st.markdown("No signed feature can do that alone.")


def _editor(case: Case, value_inputs: ValueInputs) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Edit its values", anchor=False)
        action("Undo edits", open_row.undo_edits, key="undo-edits", type="tertiary", disabled=not case.edits)
    names = list(value_inputs) if len(value_inputs) <= _MOST_BOXES else _short_list(case, value_inputs)
    places = {name: place for place, name in enumerate(case.pair.experiment.roles.features)}
    # A long list scrolls, so that the predictions stay in view. The height cuts a row in half, as a hint.
    with st.container(key="values", gap="xsmall", height=555 if len(names) > _BOXES_IN_VIEW else "content"):
        for first in range(0, len(names), 2):
            for name, column in zip(names[first : first + 2], st.columns(2, gap="xsmall"), strict=False):
                with column.container(gap=None):
                    _box(case, value_inputs[name], f"value-{places[name]}")
                    _mark(case, value_inputs[name])


def _audits_move(case: Case, value_inputs: ValueInputs) -> None:
    """A switch between the two values of the counterexample that the viewer came from."""
    if (sent := open_row.move()) is None or sent[0] not in value_inputs:
        return
    name, values = sent
    value_input = value_inputs[name]
    bound(
        st.segmented_control,
        f"The move from Audit: {text(value_input.quantity.label)}",
        [0, 1],
        key="audits-move",
        value=next((end for end in (0, 1) if values[end] == case.values[name]), None),
        change=lambda end: None if end is None else open_row.set_value(case, name, values[end]),
        format_func=lambda end: text(value_input.show(values[end], exact=True)),
    )


def _short_list(case: Case, value_inputs: ValueInputs) -> list[str]:
    """Ranked on the unedited row, so that boxes stay where they are while the viewer types."""
    found = cached(shares, case.unedited(), label="Explaining the prediction")[CONSTRAINED]
    leading = influential(found, _BOXES_WHEN_WIDE)
    st.caption(f"These {len(leading)} of the {len(value_inputs)} features matter most for this row.")
    feature_picker("Find another to edit", case.pair.dataset.quantities, key="find-value")
    return list(dict.fromkeys([*leading, *case.edits, state.feature(value_inputs)]))


def _box(case: Case, value_input: ValueInput, key: str) -> None:
    quantity, name = value_input.quantity, value_input.quantity.name
    value, sign = case.values[name], case.pair.sign(name)
    shown = None if math.isnan(value) else quantity.real(value)
    # An empty box means missing, which is offered where the table has missing values.
    optional = shown is None or value_input.spread.missing_share > 0 or math.isnan(case.original[name])
    options: dict[str, Any]
    if quantity.has_levels:
        widget: Callable[..., Any] = st.selectbox
        options = {"options": quantity.levels, "placeholder": "missing"}
    elif quantity.kind == "date" and (value % 1 > 0 or (value_input.spread.values % 1).any()):
        # Streamlit's own box for a time has no seconds.
        widget, shown = st.text_input, None if shown is None else quantity.format(shown)
        options = {"placeholder": "missing"}
    elif quantity.kind == "date":
        widget, shown = st.date_input, None if shown is None else pd.Timestamp(shown).date()
        options = {"min_value": date.min, "max_value": date.max, "format": "YYYY-MM-DD"}
    else:
        widget, shown = st.number_input, None if shown is None else as_typed(shown)
        decimals = max(value_input.decimals, decimals_of(shown or 0) if name in case.edits else 0)
        options = {"step": value_input.step, "format": f"%.{decimals}f", "placeholder": "missing"}
    # An emptied widget returns its default, so that is None only where a value may be missing.
    empty: dict[str, Any] = {"value": None if optional else shown}
    if quantity.has_levels:
        empty = {"index": None} if optional else {}
    label = text(quantity.axis_title) + (f" {sign.mark}" if sign else "")
    bound(
        partial(widget, **empty),
        label,
        key=f"{key}-{quantity.kind}-{optional}",
        value=shown,
        change=partial(_edit, case, value_input),
        **options,
    )


def _edit(case: Case, value_input: ValueInput, typed: Any) -> None:
    quantity = value_input.quantity
    if quantity.kind == "date" and isinstance(typed, str):
        typed = typed_moment(typed)
    open_row.set_value(case, quantity.name, None if typed is None else float(quantity.encoded(typed)))


def _mark(case: Case, value_input: ValueInput) -> None:
    name = value_input.quantity.name
    if name in case.edits:
        st.caption(f"was {text(value_input.show(case.original[name]))}")
    if code := value_input.quantity.code(case.values[name]):
        st.caption(text(code.label or "a special code"))
    if value_input.outside(case.values[name]):
        st.markdown(f":small[:red[:material/warning: {text(value_input.warning(case.values[name]))}]]")


page()
