"""The sidebar that the pages share: the table, the signs, and the model."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from pages.audit_parts.common import open_audit
from pages.controls.text import breakable, text
from pages.controls.widgets import action, bound, dropdown, feature_picker, menu, paged, search_box, switch
from pages.shell import state
from pages.shell.lessons import way_back
from pages.shell.sidebar_model import model_choice, model_settings
from pages.shell.viewer import viewer
from pages.shell.work import cached
from upslope.data.presets import PRESETS
from upslope.data.spread import as_typed
from upslope.data.units import Quantity
from upslope.experiment.case import require_value
from upslope.experiment.opening import describe_features
from upslope.experiment.review.reviewing import restarted
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import Rank
from upslope.explain.words import idle_parts, refusals, shape_text
from upslope.model.signs import BEND_NAMES, FREE, MARKS, Shape, Sign

_FEATURES_A_PAGE = 20
_OWN, _LESSON, _NEW = "own", "lesson", "new"
_SHAPES = {shape: MARKS[shape] for shape in ("down", "free", "up")}
_SHAPES |= {shape: f"{MARKS[shape]} {shape}" for shape in ("peak", "valley")}
_BENDS = {0: "Any"} | {bend: name.split()[0].capitalize() for bend, name in BEND_NAMES.items()}
_RANKS: dict[str, Rank | None] = {"worst": "worst", "apart": None, "best": "best"}


def sidebar(page: str) -> None:
    if page == "learn":  # Lessons have their own tables.
        return
    with st.sidebar:
        way_back()
        _dataset()
        if page != "svm":
            model_choice()
        _setup(page)
        _signs(page)


def _dataset() -> None:
    source = state.experiment().source
    titles = {name: preset.title for name, preset in PRESETS.items()}
    if own := state.workspace().own_table:
        titles[_OWN] = own.title
    if lesson := state.work().lesson:
        titles[_LESSON] = f"Lesson {lesson}: {state.table().title}"
    for digest, earlier in _earlier_tables().items():
        upload = earlier.kind == "upload"
        titles[digest] = f"{earlier.name} (upload it again)" if upload else f"OpenML {earlier.name}"
    titles[_NEW] = "Your own table…"
    dropdown(
        "Dataset",
        titles,
        key="dataset",
        value=_LESSON if lesson else source.name if source.kind == "preset" else _OWN,
        change=_change_dataset,
    )


def _change_dataset(name: str) -> None:
    if name in PRESETS:
        state.open_named(name)
    elif name == _OWN and (own := state.workspace().own):
        state.take(state.workspace().resumed(own))
    elif (earlier := _earlier_tables().get(name)) and earlier.kind == "openml":
        state.open_named(earlier.name)
    else:
        if earlier:
            note = f"Upload {earlier.name} again, and it opens with everything that you had set."
            state.take(replace(state.workspace(), notes=(note,)))
        state.go_to("data")


def _earlier_tables() -> dict[str, Source]:
    """The viewer's own tables whose rows the server no longer holds: the latest of each name, by digest."""
    own = [work for work in reversed(state.workspace().tables) if work.is_own]
    latest = {work.experiment.source.name: work for work in own}
    return {
        work.experiment.source.digest: work.experiment.source for work in latest.values() if not work.table
    }


def _setup(page: str) -> None:
    experiment = state.experiment()
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        used = f"Features ({len(experiment.features)})"
        menu(used, _features, key="features-menu", width="stretch")
        if page != "svm":
            menu("Settings", model_settings, key="settings-menu", width="stretch")
        about, can_undo = "Take back the last change to this table's experiment.", state.work().can_undo
        action("Undo", _undo, key="undo", type="tertiary", help=about, disabled=not can_undo)


def _undo() -> None:
    state.take(state.workspace().undone())


def _features() -> None:
    experiment, table = state.experiment(), state.table()
    everything = [name for name in experiment.roles.features if name not in experiment.protected]
    bound(
        st.multiselect,
        "Features in use",
        everything,
        key="features",
        value=list(experiment.learned_features),
        change=lambda used: state.edit(left_out=[name for name in everything if name not in used]),
        format_func=lambda name: experiment.quantity(table, name).label,
        width=480,
    )
    with st.container(horizontal=True):
        action("Use all", lambda: state.edit(left_out=()), key="use-all", disabled=not experiment.left_out)
        others = [name for name in everything if name != state.feature()]
        only = f"Use only {text(state.experiment().quantity(table, state.feature()).label)}"
        action(only, lambda: state.edit(left_out=others), key="use-one")
    if experiment.protected:
        st.caption(
            text(f"Protected on the Data page, and never learned from: {', '.join(experiment.protected)}.")
        )


def _signs(page: str) -> None:
    experiment = state.experiment()
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        st.subheader(
            "Signs",
            anchor=False,
            help="**↑** More of it must never lower the prediction.  \n**↓** More of it must never raise the "
            "prediction.  \n**free** The data decide.\n\nUnordered levels take a sign once you order them on "
            "the Data page.",
        )
        if experiment.signs:
            action("Clear", lambda: state.edit(signs={}), key="clear-signs", type="tertiary")
        else:
            about = "See which signs the data support."
            action("Suggest", partial(open_audit, "advice"), key="suggest-signs", type="tertiary", help=about)
        about = "Go back to this table's first signs and settings."
        action("Reset", _reset, key="reset", type="tertiary", help=about)
        _shape_menu()
    for _, refusal in refusals(state.svm_experiment() if page == "svm" else experiment):
        st.warning(text(refusal))
    if experiment.unkept_bends and page != "svm":
        action("Use Smooth", partial(state.edit, model="smooth"), key="use-smooth", width="stretch")
    if not all(sign.is_plain for sign in experiment.signs.values()):
        for note in cached(idle_parts, state.parts().dataset, experiment.active_signs).values():
            st.warning(text(note))
    names = _listed(experiment.features)
    descriptions = cached(describe_features, state.parts().dataset)
    signable = set(experiment.roles.signable)
    with st.container(key="signs", gap="xsmall"):
        for name in names:
            _sign(name, descriptions[name], experiment.sign(name) if name in signable else None)


def _reset() -> None:
    state.adopt(restarted(state.experiment(), state.table()))


def _listed(names: tuple[str, ...]) -> tuple[str, ...]:
    """All of a short list, or one page of what a search finds in a long one."""
    if len(names) <= _FEATURES_A_PAGE:
        return names
    table, signs = state.table(), state.experiment().signs
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        sought = search_box("Find a feature", "find")
        only_signed = st.toggle("Signed", key="only-signed")
    found = tuple(
        name
        for name in names
        if sought in f"{name} {state.experiment().quantity(table, name).label}".casefold()
        and (name in signs or not only_signed)
    )
    if not found:
        st.caption("No feature matches.")
    return paged(found, _FEATURES_A_PAGE, key="signs-page", current=state.feature())


def _sign(name: str, description: str, sign: Sign | None) -> None:
    """One feature's two cells of the grid. `sign` is None for a feature that cannot take one."""
    quantity = state.experiment().quantity(state.table(), name)
    shown = sign or FREE
    shapes: list[Shape] = ["down", "free", "up"]
    key = f"sign-{state.experiment().roles.features.index(name)}"
    if shown.turns:
        description, shapes, key = shape_text(quantity, shown), [*shapes, shown.shape], f"{key}-{shown.shape}"
    elif shown.bend:
        description = shape_text(quantity, shown)
    words = f"**{breakable(quantity.label)}**  \n:small[:gray[{text(description)}]]"
    st.markdown(words, unsafe_allow_html=True)
    switch(
        f"Sign of {text(name)}",
        {shape: MARKS[shape] for shape in shapes},
        key=key,
        value=shown.shape,
        change=partial(_set_sign, name),
        disabled=sign is None,
        label_visibility="collapsed",
        wrap=False,
    )


def _set_sign(name: str, shape: Shape) -> None:
    _set_shape(name, shape)
    viewer().sign_clicked = True


def _shape_menu() -> None:
    """What the three-way control leaves out: a peak or valley, a bend, and the ranks of special codes."""

    def draw() -> None:
        with st.container(width=380):
            _shape_settings()

    about = "Give a feature a peak, a valley or diminishing returns, or rank its special codes."
    menu("More", draw, key="shape-menu", type="tertiary", help=about)


def _set_shape(name: str, shape: Shape) -> None:
    state.set_signs({name: state.experiment().sign(name).reshaped(shape)})
    state.select_feature(name)


def _shape_settings() -> None:
    experiment, quantities = state.experiment(), state.parts().dataset.quantities
    names = [name for name in experiment.roles.signable if name in quantities]
    if not names:
        st.caption("No feature in use has a direction. Order a category's levels on the Data page.")
        return
    name = feature_picker("Rule for", {name: quantities[name] for name in names}, key="shape-feature")
    sign = experiment.sign(name)
    switch("Shape", _SHAPES, key="shape", value=sign.shape, change=partial(_set_shape, name), width="stretch")
    if sign.turns:
        _turn(quantities[name], sign)
    else:
        st.caption(
            "With a peak, the prediction rises and then falls. With a valley, it falls and then rises."
        )
        switch(
            "Returns", _BENDS, key="bend", value=sign.bend, change=partial(_set_bend, name), width="stretch"
        )
        st.caption("With diminishing returns the slope never rises, and with growing ones it never falls.")
    if quantities[name].codes:
        _ranks(quantities[name], sign)


def _set_bend(name: str, bend: int) -> None:
    state.set_signs({name: state.experiment().sign(name).with_bend(bend)})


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
    if isinstance(turn, float):
        require_value(quantity, turn)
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
            disabled=not sign.unbent,
            width="stretch",
        )
    way = "lower" if experiment.decision.high_is_good else "higher"
    hint = "" if sign.unbent else " Give the feature a sign to rank its codes."
    st.caption(
        f"A code that is best never gives a {way} prediction than an ordinary value. One that is apart has "
        f"an effect of its own, outside the rule.{hint}"
    )


def _set_rank(name: str, code: float, rank: str) -> None:
    state.adopt(state.experiment().with_rank(name, code, _RANKS[rank]))
