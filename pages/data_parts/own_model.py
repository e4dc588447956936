"""The viewer's own model: taking it in, asking whatever it leaves open, and saying how it is read."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import action, bound
from pages.data_parts.upload import read_for_model, read_without_model
from pages.server.shared import is_served
from pages.shell import state, uploads
from pages.shell.uploads import Offer, model_box
from pages.shell.work import cached
from upslope.data.assigning import classes_of
from upslope.data.presets import RENTS
from upslope.data.table import OwnModel
from upslope.data.units import LONGEST_LABEL
from upslope.errors import InputError
from upslope.experiment.given_files import require_model
from upslope.experiment.opening import open_named
from upslope.experiment.review.own_model import matching_notes, model_in_words
from upslope.experiment.review.predictions import needs_the_model
from upslope.experiment.review.reviewing import Answers, with_predictions
from upslope.experiment.setting_groups import LOGARITHMS
from upslope.experiment.settings import Reference
from upslope.questions import Question, UnmatchedColumns

_MOST_BOXES = 12
_FORMS = (
    "XGBoost's .json or .ubj, LightGBM's .txt or CatBoost's .json. For a scikit-learn pipeline, give the "
    "file that upslope.save_model(upslope.import_model(pipeline), path) writes."
)


def own_model() -> None:
    reference = state.experiment().reference
    if offer := uploads.offered():
        _questions(offer)
    elif reference:
        _under_review(reference)
    elif name := state.experiment().predictions:
        _column_under_review(name)
    else:
        _invitation()


def _invitation() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        with st.container(gap=None):
            st.subheader("Your model", anchor=False)
            st.caption(
                "Have a model of this table already? See whether it obeys the rules, how badly it breaks "
                "them, and whether a monotone one would do as well."
            )
            with st.container(horizontal=True):
                action("See an example", _open_example, key="model-example", type="tertiary")
                _column_menu()
                _spare_models()
        with st.container(key="model-box"):
            _model_box()


def _column_menu() -> None:
    experiment, table = state.experiment(), state.table()
    numbers = table.frame.select_dtypes("number").columns.drop(experiment.roles.target, errors="ignore")
    with st.popover("I have only its predictions", type="tertiary"):
        bound(
            partial(st.selectbox, index=None, width=260),
            "The column that holds them",
            list(numbers),
            key="model-predictions",
            value=None,
            change=lambda name: state.adopt(with_predictions(experiment, table, name)),
        )


def _column_under_review(name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(gap=None, width="stretch"):
            st.subheader(f"Your predictions: {text(name)}", anchor=False)
            st.caption(text(f"Audit compares their accuracy and stability. {needs_the_model(name)}"))
        action("Remove", lambda: state.edit(predictions=None), key="model-remove")
        action("Audit them", lambda: state.go_to("audit"), key="model-audit", type="primary")


def _spare_models() -> None:
    current = state.table().model
    for own in uploads.spare_models():
        if current is None or own.digest != current.digest:
            label = text(f"Review {own.name} on this table")
            action(label, partial(_offer, own), key=f"model-again-{own.digest}", type="tertiary")


def _model_box() -> None:
    # A new key empties the box, so that a file is taken once.
    taken = st.session_state.get("models-taken", 0)
    if (file := model_box("Upload a model to review", key=f"model-{taken}", help=_FORMS)) is None:
        return
    try:
        _offer(uploads.read_model_file(file))
    except InputError as error:
        show_error(error)
        return
    st.session_state["models-taken"] = taken + 1
    st.rerun()


def _offer(own: OwnModel) -> None:
    read_for_model(own)
    uploads.offer(Offer(own, Answers()))


def _open_example() -> None:
    """With the example's own model, even if the viewer had removed or replaced it."""
    first, table = cached(open_named, RENTS.name, label="Loading the table")
    own = require_model(first, table)
    assert first.reference is not None
    state.take(state.workspace().entered(first, table).reviewed(own, Answers.of(first.reference), cached))
    state.go_to("audit")


def _questions(offer: Offer) -> None:
    st.subheader(f"Your model: {text(offer.own.name)}", anchor=False)
    if offer.editing:
        _all_answers(offer)
        return
    try:
        uploads.review(offer)
    except UnmatchedColumns as question:
        asked = f"{question.cause} If it is a model of another table, upload that above, and review it there."
        st.info(text(asked), icon=":material/help:")
        _match_columns(offer, question)
    except Question as question:
        st.info(text(question.cause), icon=":material/help:")
        with st.container(horizontal=True):
            for index, (value, words) in enumerate(question.choices):
                answer = partial(_answer, offer, **{question.option: value})
                action(text(words), answer, key=f"model-answer-{index}")
            _never_mind()
    except InputError as error:
        show_error(error)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            bound(
                partial(st.selectbox, index=None, width=260),
                "It predicts another column",
                list(state.table().frame.columns),
                key="model-target",
                value=offer.answers.target,
                change=lambda name: _answer(offer, target=name),
            )
            if offer.answers != Answers():
                again = partial(uploads.offer, Offer(offer.own, Answers()))
                action("Start again", again, key="model-restart")
            _never_mind()
    else:
        st.rerun()


def _match_columns(offer: Offer, question: UnmatchedColumns) -> None:
    names, chosen = list(state.table().frame.columns), list(question.guess)
    unmatched = [index for index, name in enumerate(chosen) if name is None]
    if 0 < len(unmatched) <= _MOST_BOXES:
        spare = [name for name in names if name not in chosen]
        with st.container(horizontal=True):
            for index in unmatched:
                label = text(f"The model's {question.wanted[index]} is")
                chosen[index] = st.selectbox(label, spare, None, key=_key(offer, index), width=220)
    else:
        chosen = [*_columns_in_order(offer, [] if unmatched else chosen, len(chosen))]
    with st.container(horizontal=True):
        action(
            "Use these columns",
            partial(_answer, offer, columns=tuple(chosen)),
            key="model-columns-done",
            type="primary",
            disabled=None in chosen or len(chosen) != len(question.wanted),
        )
        _never_mind()


def _columns_in_order(offer: Offer, default: Any, count: int) -> list[str]:
    label, names = f"The model's {count} columns, in its order", list(state.table().frame.columns)
    return st.multiselect(label, names, default, key=_key(offer, "columns"), max_selections=count)


def _all_answers(offer: Offer) -> None:
    table, answers = state.table(), offer.answers
    names, count = list(table.frame.columns), len(answers.columns or ())
    columns = _columns_in_order(offer, answers.columns, count)
    positive, logged = None, answers.logged or False
    with st.container(horizontal=True, vertical_alignment="bottom"):
        place = names.index(str(answers.target))
        target = st.selectbox("It predicts", names, place, key=_key(offer, "target"), width=260)
        if answers.positive is None:
            ways = {way: words.format(target) for way, words in LOGARITHMS.items()}
            place, key = list(ways).index(logged), _key(offer, "logged")
            logged = st.selectbox("In the form of", list(ways), place, ways.__getitem__, key, width=260)
        else:
            classes = cached(classes_of, table, state.experiment().roles[target])
            place = classes.index(answers.positive) if answers.positive in classes else 0
            positive = st.selectbox("The chance of", classes, place, key=_key(offer, target), width=200)
        shown = Answers(tuple(columns), target, logged, positive)  # After a change, the rest is asked anew.
        is_changed = shown != Answers(answers.columns, answers.target, answers.logged, answers.positive)
        done = partial(uploads.offer, Offer(offer.own, shown) if is_changed else None)
        action("Apply", done, key="model-apply", type="primary", disabled=len(columns) != count)
        if offer.own.imported:
            again = partial(uploads.offer, Offer(offer.own, Answers(answers.columns, answers.target)))
            action("Ask again", again, key="model-ask-again", help="About its level codes, zeros and trees.")
        _never_mind()


def _under_review(reference: Reference) -> None:
    own = state.table().model
    assert own is not None, "The shell asks for the model before it runs a page."
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container(gap=None, width="stretch"):
            st.subheader(f"Your model: {text(reference.name)}", anchor=False)
            private = "" if own.shipped or is_served(own) else " Only you can see it."
            st.caption(text(model_in_words(own, reference) + private))
        bound(
            st.text_input,
            "Its name on the charts",
            key="model-label",
            value=reference.label,
            change=lambda label: state.edit(reference=reference.edit(label=label.strip() or reference.label)),
            max_chars=LONGEST_LABEL,
            width=200,
        )
        change = partial(uploads.offer, Offer(own, Answers.of(reference), editing=True))
        action("Change", change, key="model-change")
        with st.popover("Replace"), st.container(width=420):
            _model_box()
            _spare_models()
        action("Remove", uploads.remove_model, key="model-remove")
        action("Audit it", lambda: state.go_to("audit"), key="model-audit", type="primary")
    dataset = state.parts().dataset.unlabelled
    for note in cached(matching_notes, own, reference.columns, dataset, reference.usage):
        st.warning(text(note), icon=":material/warning:")


def _answer(offer: Offer, **answer: Any) -> None:
    uploads.offer(Offer(offer.own, replace(offer.answers, **answer)))


def _never_mind() -> None:
    action("Never mind", _dismiss, key="model-dismiss", type="tertiary")


def _dismiss() -> None:
    if offer := uploads.offered():
        read_without_model(offer.own)
    uploads.offer(None)


def _key(offer: Offer, part: object) -> str:
    """Choices made for one model and table must not pass to the next."""
    return f"model-match-{hash((offer.own.digest, repr(offer.answers), state.table().digest, part))}"
