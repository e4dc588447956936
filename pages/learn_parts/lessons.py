"""Each lesson's control, above the scene that it leads to."""

from collections.abc import Callable, Mapping

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action
from pages.learn_parts.scene import show_aside, show_scene
from pages.shell.lessons import choose
from pages.shell.work import labelled
from upslope.data.loading import is_offline
from upslope.data.openml_download import Unreachable
from upslope.data.presets import CALIFORNIA
from upslope.errors import InputError
from upslope.explain.words.phrases import counted
from upslope.lessons import averaging, bedrooms, harvests, income, lot_size, order, rules, simulation
from upslope.lessons.scene import Lesson, Scene

_call = labelled("Preparing the lesson")


def _averaging() -> None:
    count = _switch(
        "Houses", "lesson-houses", {str(count): counted(count, "house") for count in averaging.COUNTS}
    )
    show_scene(averaging.LESSON, averaging.scene(int(count), _call))


def _lot_size() -> None:
    sign = _switch("Sign", "lesson-sign", {"free": "Without a sign", "up": "With the sign ↑ on lot size"})
    show_scene(lot_size.LESSON, lot_size.scene(sign == "up", _call))


def _noise() -> None:
    controls = st.container(horizontal=True, vertical_alignment="center", gap="small")
    with controls:
        data = _switch("Data", "lesson-data", {"california": "California", "simulation": "Simulation"})
    if data == "california" and (scene := _california()):
        show_scene(income.LESSON, scene)
        return
    with controls:
        first = harvests.FIRST_WORLD
        world = harvests.World(
            choose(st.select_slider, "Rows", harvests.SIZES, "lesson-rows", first.rows, width=150),
            choose(st.select_slider, "Noise", harvests.NOISES, "lesson-noise", first.noise, width=130),
            _switch("Truth", "lesson-truth", {"rises": "Truth rises", "turns": "Truth turns down"})
            == "turns",
        )
    scene = simulation.scene(world, _call)
    show_scene(income.LESSON, scene)
    show_aside(simulation.by_size(world, scene.experiment, labelled("Drawing more samples")))
    st.download_button(
        "Download this sample",
        world.file,
        world.file_name,
        "text/csv",
        on_click="ignore",
        icon=":material/download:",
        help="The rows as CSV. An experiment saved from this sample asks for this file when it is opened.",
    )


def _california() -> Scene | None:
    """A failed download is remembered, so that no later click waits for it again unasked."""
    if "california-failed" not in st.session_state or is_offline(CALIFORNIA.name):
        try:
            return income.scene(labelled("Preparing California"))
        except Unreachable as error:
            st.session_state["california-failed"] = f"OpenML could not be reached: {error.cause}."
        except InputError as error:
            st.session_state["california-failed"] = str(error)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.caption(
            f":material/cloud_off: **This is the simulation.** {text(st.session_state['california-failed'])} "
            "Before an offline class, run `upslope fetch california`.",
            width="stretch",
        )
        action("Try again", lambda: st.session_state.pop("california-failed", None), key="california-again")
    return None


def _bedrooms() -> None:
    show_scene(bedrooms.LESSON, bedrooms.scene(_switch("Features", "lesson-seen", bedrooms.SEEN), _call))


def _rules() -> None:
    show_scene(rules.LESSON, rules.scene(_switch("Rule", "lesson-rule", rules.RULES), _call))


def _order() -> None:
    show_scene(
        order.LESSON, order.scene(_switch("Constraint", "lesson-constraint", order.CONSTRAINTS), _call)
    )


def _switch(label: str, key: str, options: Mapping[str, str]) -> str:
    return choose(
        st.segmented_control,
        label,
        list(options),
        key,
        format_func=options.get,
        required=True,
        label_visibility="collapsed",
    )


LESSONS: dict[int, tuple[Lesson, Callable[[], None]]] = {
    1: (averaging.LESSON, _averaging),
    2: (lot_size.LESSON, _lot_size),
    3: (income.LESSON, _noise),
    4: (bedrooms.LESSON, _bedrooms),
    5: (rules.LESSON, _rules),
    6: (order.LESSON, _order),
}
