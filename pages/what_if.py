"""What-if: one row, its two predictions, why they are what they are, and what would change them."""

from functools import partial

import streamlit as st

from pages.controls.boxes import number_box
from pages.controls.decision import decision_controls, prediction_input
from pages.controls.text import model_name, text
from pages.controls.widgets import action, chart
from pages.shell import open_row as what_if
from pages.shell import state
from pages.shell.work import cached, labelled
from pages.what_if_parts.editor import audits_move, editor, feature_picker
from upslope.charts.row import row_figure, waterfall_figure
from upslope.errors import listed
from upslope.experiment.case import Case, ValueInputs, dials_of
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.opening import cutoff
from upslope.explain.changes import Change, Goal
from upslope.explain.pair import interval
from upslope.explain.pair import what_if as cases
from upslope.explain.pair.output_words import quantile_note

_MOST_CHANGES = 6
_Predictions = dict[ModelLabel, float]


def _row_picker(case: Case) -> None:
    number_box(
        "Row",
        key="row",
        value=case.number + 1,
        change=lambda number: what_if.open_row(number - 1),
        step=1,
        width=150,
        help="Its place in the table, counting from 1 below the column names.",
    )
    action("Random", what_if.open_random_row, key="random-row", icon=":material/shuffle:")


def _predictions(case: Case, before: _Predictions, now: _Predictions) -> None:
    pair = case.pair
    high_is_good, level = pair.experiment.decision.high_is_good, cutoff(pair)
    for (model, prediction), column in zip(now.items(), st.columns(2, gap="xsmall"), strict=True):
        high = prediction >= level
        verdict = (
            ":green-badge[:material/check: Good]"
            if high == high_is_good
            else ":red-badge[:material/close: Bad]"
        )
        with column.container(border=True, gap="xxsmall", key=f"prediction-{model.role}", height="stretch"):
            st.metric(model_name(model), text(cases.shown_beside(pair.response, prediction, level)))
            moved = cases.movement(pair.response, before[model], prediction)
            st.markdown(
                f"{verdict} :small[{'at or above' if high else 'below'} the cut-off]  \n"
                f":small[{text(moved) if case.edits else ':gray[Edit a value to see it move.]'}]"
            )


def _interval(case: Case) -> None:
    pair = case.pair
    if found := interval.interval_of(pair, labelled(f"Finding the {interval.NAME}")):
        st.container(key="interval").markdown(
            f"{interval.NAME}: **{text(interval.ends_in_words(pair, found, case.matrix))}**  \n"
            f":small[:gray[{text(interval.coverage_in_words(pair, found))}]]"
        )


def _curves(case: Case, value_inputs: ValueInputs) -> None:
    pair, feature = case.pair, state.feature()
    feature_picker("This row's prediction as one feature changes", value_inputs, key="curve-feature")
    value_input, level = value_inputs[feature], float(pair.response.encoded(cutoff(pair)))
    found = cached(cases.curves, case, feature, label="Tracing the curves")
    figure = row_figure(
        found[CONSTRAINED],
        found[pair.reference_label],
        value_input.spread,
        value_input.quantity,
        pair.response,
        pair.sign(feature),
        level,
        height=330,
        labels=pair.labels,
    )
    alt = f"Both models' predictions for this row at every value of {value_input.quantity.label}"
    chart(figure, key="row-curves", alt=alt)


def _why(case: Case, value_inputs: ValueInputs, now: _Predictions) -> None:
    st.header("Why this prediction?", anchor=False)
    found = cached(cases.shares, case, label="Explaining the prediction")
    high_is_good = case.pair.experiment.decision.high_is_good
    for (model, each), column in zip(found.items(), st.columns(2), strict=True):
        good = (now[model] >= cutoff(case.pair)) == high_is_good
        reasons = [
            f"1. {text(value)}, which **{text(effect)}**."
            for value, effect in cases.reasons(case, model, each, good)
        ]
        with column.container(key=f"reasons-{model.role}", gap="xsmall"):
            st.markdown(f"{model_name(model)}: what most {'helps' if good else 'hurts'} this row")
            none = f"Nothing does: no feature is {'better' if good else 'worse'} for it than is typical."
            st.markdown("\n".join(reasons) or none)
    labels = [
        f"{value_input.quantity.label}: {value_input.show(case.values[name])}"
        for name, value_input in value_inputs.items()
    ]
    alt = "Each feature's effect, from the typical prediction to this row's, in both models"
    with st.container(key="wide-waterfall"):
        chart(waterfall_figure(found, labels, case.scales, high_is_good), key="waterfall", alt=alt)
    st.caption(
        f"Read from the top. Solid bars hurt this row and outlined ones help. {cases.background_note(case)}"
    )


def _what_would_change_it(
    case: Case, value_inputs: ValueInputs, before: _Predictions, now: _Predictions
) -> None:
    pair, target = case.pair, what_if.target(case.pair)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("What would change it?", anchor=False)
        prediction_input(
            "Target",
            pair.response,
            key="target",
            value=target,
            change=partial(what_if.set_target, pair),
            placeholder="Flip the decision",
            help="The prediction to reach. Leave it empty to cross the cut-off.",
            disabled=not pair.signs,
        )
    if not pair.signs:
        st.info(
            "Give a feature a sign in the sidebar to see the smallest change to it that flips the decision."
        )
        return
    aim, level = (Goal.flip, cutoff(pair)) if target is None else (Goal.reach, target)
    # A goal that has been reached must not turn into its opposite.
    start = (what_if.before_trying(case) or now) if target is None else before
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
        wrong = " :red-badge[against its sign]" * change.against(case.pair.signs[change.feature])
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"{text(change)}, which gives **{text(prediction)}**.{wrong}", width="stretch")
            try_it = partial(what_if.try_value, case, change.feature, change.after, start)
            key = f"try-{model.role}-{hash((change.feature, change.after))}"
            action("Try it", try_it, key=key, help=f"Set {text(change)}")
    if len(within) > len(shown):
        st.caption(f"{len(within) - len(shown)} more can do it too. Choose one above the curves to list it.")
    if beyond := [change.value_input.quantity.label for change in changes if change.outside]:
        st.caption(f"{text(listed(beyond))} would have to go beyond anything in the training data.")
    if not changes:
        st.markdown("No signed feature can do that alone.")


pair = state.pair()
case = what_if.current_case(pair)
value_inputs = cached(dials_of, pair.reference, pair.train, label="Measuring the features")
before, now = (cached(cases.predictions, each, label="Predicting") for each in (case.unedited(), case))

with st.container(horizontal=True, vertical_alignment="bottom"):
    st.title("What if?", anchor=False)
    _row_picker(case)
    decision_controls(pair)
meaning = f" ({text(pair.response.description)})" if pair.experiment.model == "svm" else ""
about = " ".join(filter(None, [quantile_note(pair.experiment), case.description()]))
st.markdown(f"Predicted: **{text(pair.response.label)}**{meaning}. {text(about)}")

values, results = st.container(key="case").columns([2, 3], gap="medium")
with values:
    editor(case, value_inputs)
with results:
    audits_move(case, value_inputs)
    _predictions(case, before, now)
    interval_place = st.empty()
    _curves(case, value_inputs)
_why(case, value_inputs, now)
_what_would_change_it(case, value_inputs, before, now)
with interval_place:  # Last, so that nothing waits for the fits of its ends.
    _interval(case)
