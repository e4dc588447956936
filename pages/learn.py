"""Learn: short lessons, each with one thing to click."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.shell.lessons import choose, open_in_explore, set_choice, way_back
from pages.shell.work import labelled
from upslope.charts.style import colour
from upslope.data.loading import is_offline
from upslope.data.openml_download import Unreachable
from upslope.data.presets import CALIFORNIA
from upslope.errors import InputError
from upslope.explain.words import counted
from upslope.lessons import constraints, houses, noise
from upslope.lessons.scene import Aside, Fact, Lesson, Scene, enlarged

_call = labelled("Preparing the lesson")


def page() -> None:
    st.html(Path(__file__).parent / "shell" / "learn.css")

    with st.sidebar:
        st.subheader("Lessons", anchor=False)
        number = choose(
            st.radio,
            "Lesson",
            list(LESSONS),
            "lesson",
            format_func=lambda number: f"**{number}**&ensp;{LESSONS[number][0].name}",
            label_visibility="collapsed",
            width="stretch",
        )
        way_back()
    lesson, teach = LESSONS[number]

    with st.container(key="lesson-heading", gap=None):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.title(text(lesson.title), anchor=False, width="stretch")
            st.caption(f"Lesson {number} of {len(LESSONS)}", width="content")
            for label, other in (("Previous", number - 1), ("Next", number + 1)):
                turn = partial(set_choice, "lesson", other)
                action(label, turn, key=f"turn-{label.lower()}", disabled=other not in LESSONS)
        st.markdown(text(lesson.introduction))

    teach()


def _averaging() -> None:
    count = _switch(
        "Houses", "lesson-houses", {str(count): counted(count, "house") for count in houses.COUNTS}
    )
    _show_scene(houses.AVERAGING, houses.averaging_scene(int(count), _call))


def _lot_size() -> None:
    sign = _switch("Sign", "lesson-sign", {"free": "Without a sign", "up": "With the sign ↑ on lot size"})
    _show_scene(houses.LOT_SIZE, houses.lot_size_scene(sign == "up", _call))


def _noise() -> None:
    controls = st.container(horizontal=True, vertical_alignment="center", gap="small")
    with controls:
        data = _switch("Data", "lesson-data", {"california": "California", "simulation": "Simulation"})
    if data == "california" and (scene := _california()):
        _show_scene(noise.NOISE_OR_SIGNAL, scene)
        return
    with controls:
        first = noise.FIRST_WORLD
        world = noise.World(
            choose(st.select_slider, "Rows", noise.SIZES, "lesson-rows", first.rows, width=150),
            choose(st.select_slider, "Noise", noise.NOISES, "lesson-noise", first.noise, width=130),
            _switch("Truth", "lesson-truth", {"rises": "Truth rises", "turns": "Truth turns down"})
            == "turns",
        )
    scene = noise.simulation_scene(world, _call)
    _show_scene(noise.NOISE_OR_SIGNAL, scene)
    _show_aside(noise.by_size(world, scene.experiment, labelled("Drawing more samples")))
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
            return noise.income_scene(labelled("Preparing California"))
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
    _show_scene(
        houses.WRONG_SIGN, houses.bedrooms_scene(_switch("Features", "lesson-seen", houses.SEEN), _call)
    )


def _rules() -> None:
    _show_scene(
        constraints.MONOTONE_TREE,
        constraints.tree_scene(_switch("Rule", "lesson-rule", constraints.RULES), _call),
    )


def _order() -> None:
    _show_scene(
        constraints.SIGNS_AGAINST_ORDER,
        constraints.svm_scene(_switch("Constraint", "lesson-constraint", constraints.CONSTRAINTS), _call),
    )


def _switch(label: str, key: str, names: Mapping[str, str]) -> str:
    widget = partial(st.segmented_control, format_func=names.get, required=True, label_visibility="collapsed")
    return choose(widget, label, list(names), key)


LESSONS: dict[int, tuple[Lesson, Callable[[], None]]] = {
    1: (houses.AVERAGING, _averaging),
    2: (houses.LOT_SIZE, _lot_size),
    3: (noise.NOISE_OR_SIGNAL, _noise),
    4: (houses.WRONG_SIGN, _bedrooms),
    5: (constraints.MONOTONE_TREE, _rules),
    6: (constraints.SIGNS_AGAINST_ORDER, _order),
}


def _show_scene(lesson: Lesson, scene: Scene) -> None:
    with st.container(key="scene", horizontal=True, gap="medium"):
        with st.container(gap="xsmall"):
            scene.figure.layout.height = None  # learn.css fits it to the window.
            chart(enlarged(scene.figure), key="scene-chart", height="stretch", alt=scene.finding)
            st.caption(text(scene.caption))
        with st.container(key="scene-notes", gap="small"):
            st.html("".join(map(_fact, scene.facts)))
            st.markdown(text(scene.finding))
            action(
                "Open this in Explore",
                partial(open_in_explore, scene),
                key="scene-explore",
                icon=":material/show_chart:",
                help="Your own experiment is kept: a button in the sidebar takes you back to it.",
            )
            if scene.opens:
                st.caption(text(scene.opens))
    with st.container(key="takeaway"):
        st.markdown(f"**Takeaway.** {text(lesson.takeaway)}")
    if scene.aside:
        _show_aside(scene.aside)


def _show_aside(aside: Aside) -> None:
    with st.container(key="scene-aside", gap="xsmall"):
        st.markdown(text(aside.sentence))
        chart(enlarged(aside.figure), key="scene-aside-chart", alt=aside.sentence)


def _fact(fact: Fact) -> str:
    return (
        f'<p class="fact" style="border-color: {colour(fact.model)}">'
        f"<strong>{escape(fact.value)}</strong> {escape(fact.label)}</p>"
    )


page()
