"""The row open in What-if, the viewer's edits to it, and their target."""

import math
import random
from collections.abc import Mapping

import streamlit as st

from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import labelled
from upslope.errors import InputError
from upslope.experiment.case import Case, require_value
from upslope.experiment.labels import ModelLabel
from upslope.experiment.link import seal, unseal
from upslope.experiment.opening import require_possible
from upslope.experiment.pair import Pair
from upslope.explain.pair.spotlight import spotlight
from upslope.explain.rules import typed_inputs
from upslope.explain.violations.counterexamples import Counterexample


def current_case(pair: Pair) -> Case:
    """The selected row if it is in use, or else the one that Explore draws boldly."""
    number = state.row()
    if number is None or number not in pair.dataset.X.index:
        state.select_row(
            number := int(spotlight(pair, state.feature(), call=labelled("Choosing a row")).rows[0])
        )
    return Case(pair, number, {name: value for name, value in _edits().items() if name in pair.dataset.X})


def open_random_row() -> None:
    state.select_row(int(random.choice(state.parts().test.X.index)))


def set_value(case: Case, name: str, value: float | None) -> None:
    """Edit a feature, to an encoded value or to missing, and show its curves."""
    require_value(case.pair.dataset.quantities[name], value)
    original = case.original[name]
    if math.isnan(original) if value is None else math.isclose(value, original, rel_tol=1e-12):
        edits = {other: edit for other, edit in _edits().items() if other != name}
    else:
        edits = {**_edits(), name: value}
    state.place(edits=edits, feature=name)


def try_value(case: Case, name: str, value: float, predictions: dict[ModelLabel, float]) -> None:
    """Apply a suggestion, which was to flip the decisions that these predictions give."""
    set_value(case, name, value)
    st.session_state["what-if-tried"] = (case.pair.experiment, case.number, dict(_edits())), predictions


def before_trying(case: Case) -> dict[ModelLabel, float] | None:
    """The predictions from which a suggestion was tried, if nothing has changed since."""
    subject, predictions = st.session_state.get("what-if-tried", (None, None))
    return predictions if subject == (case.pair.experiment, case.number, _edits()) else None


def open_move(pair: Pair, feature: str, example: Counterexample) -> None:
    """Open a counterexample at its second value. A made-up one is a held-out row with its values typed in."""
    inputs, features = typed_inputs(pair, feature, example), pair.dataset.features
    values = inputs[:, features.index(feature)].tolist()
    case = Case(pair, int(pair.test.X.index.min()) if example.row is None else example.row)
    state.go_to("what_if", feature, case.number)
    state.place(edits=case.edits_to(inputs[1]))
    st.session_state["what-if-move"] = _row_as_read(), (feature, values)


def move() -> tuple[str, list[float]] | None:
    """The feature and the two encoded values that Audit sent with this row."""
    subject, sent = st.session_state.get("what-if-move", (None, None))
    return sent if subject == _row_as_read() else None


def start(case: Case) -> Case:
    """What a change is measured from: the start of Audit's move while at its end, or else the table's row."""
    if sent := move():
        name, (first, last) = sent
        if case.values.get(name) == last:
            return Case(case.pair, case.number, {**case.edits, name: first})
    return case.unedited()


def _row_as_read() -> object:
    return state.experiment().source, state.experiment().roles, state.row()


def undo_edits() -> None:
    state.place(edits={})


def edits_for_link() -> str:
    """Such as "3_1500.0,7_", by each feature's position. For an upload, sealed like the rest of its link."""
    features = state.experiment().roles.features
    written = ",".join(
        f"{features.index(name)}_{'' if value is None else value}" for name, value in _edits().items()
    )
    return seal(written, state.table()) if written and state.table().private else written


def restore_edits(written: str) -> None:
    """The inverse of `edits_for_link`, once the row is selected."""
    names = {str(place): name for place, name in enumerate(state.experiment().roles.features)}
    quantities = state.parts().dataset.quantities
    try:
        if written and state.table().private:
            written = unseal(written, state.table())
        pairs = (edit.split("_") for edit in written.split(",") if edit)
        edits = {names[place]: float(value) if value else None for place, value in pairs}
        edits = {name: value for name, value in edits.items() if name in quantities}
        for name, value in edits.items():
            require_value(quantities[name], value)
    except (KeyError, ValueError):
        viewer().notice = InputError(
            "The link's What-if edits are damaged, so they were left out. Ask for a new link."
        )
        return
    state.place(edits=edits)


def target(pair: Pair) -> float | None:
    """The real prediction that the viewer wants, if they gave one in the present units."""
    subject, value = st.session_state.get("what-if-target", (None, None))
    return value if subject == (pair.experiment.source, pair.response) else None


def set_target(pair: Pair, value: float | None) -> None:
    require_possible(pair.response, value)
    st.session_state["what-if-target"] = (pair.experiment.source, pair.response), value


def _edits() -> Mapping[str, float | None]:
    return state.work().edits
