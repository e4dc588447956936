"""Learn: short lessons, each with one thing to click."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.shell.lessons import choose, guesses, open_in_explore, reveal, set_choice, way_back
from pages.shell.work import labelled
from upslope.charts.style import colour
from upslope.data.loading import is_offline
from upslope.data.openml_download import Unreachable
from upslope.data.presets import CALIFORNIA
from upslope.errors import InputError
from upslope.explain.words import counted
from upslope.lessons import cliffs, constraints, houses, noise
from upslope.lessons.scene import Aside, Fact, Lesson, Scene, enlarged

_call = labelled("Preparing the lesson")
_SHELL = Path(__file__).parent / "shell"
_switches: list[tuple[str, list[str], int]] = []  # Those drawn in this run: the key, the options, the one on.


def page() -> None:
    st.html(_SHELL / "learn.css")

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

    _guess_or_takeaway(lesson)
    unseen = st.container(key="unseen-clicker")
    teach()
    with unseen:
        _clicker(number, lesson)


def _guess_or_takeaway(lesson: Lesson) -> None:
    guess, guessed = lesson.guess, guesses().get(lesson.name)
    with st.container(key="takeaway", horizontal=True, vertical_alignment="center", gap="xsmall"):
        if guessed is None:
            st.markdown(f"**Guess first.** {text(guess.question)}", width="stretch")
            with st.container(horizontal=True, gap="xsmall", width="content"):
                for place, option in enumerate(guess.options):
                    action(text(option), partial(reveal, lesson, option), key=f"guess-{place}")
        else:
            mark = {"": "", guess.answer: "Right. "}.get(guessed, "Not quite. ")
            answer = text(f"{mark}The answer is “{guess.answer}”.")
            st.markdown(f"**{answer}** {text(lesson.takeaway)}", width="stretch")


def _clicker(number: int, lesson: Lesson) -> None:
    """Forward goes through the switches' options, the takeaway and the next lesson, and back undoes that."""
    forward = [partial(set_choice, key, names[on + 1]) for key, names, on in _switches if names[on + 1 :]]
    back = [partial(set_choice, key, names[on - 1]) for key, names, on in reversed(_switches) if on]
    if lesson.name in guesses():
        back.insert(0, partial(_ask_again, lesson))
    else:
        forward.append(partial(reveal, lesson))
    for way, steps, other in (("forward", forward, number + 1), ("back", back, number - 1)):
        steps.append(partial(set_choice, "lesson", other if other in LESSONS else number))
        action(way.capitalize(), steps[0], key=f"clicker-{way}")
    st.html(f"<script>{(_SHELL / 'clicker.js').read_text()}</script>", unsafe_allow_javascript=True)


def _ask_again(lesson: Lesson) -> None:
    guesses().pop(lesson.name, None)


def _averaging() -> None:
    count = _switch(
        "Houses", "lesson-houses", {str(count): counted(count, "house") for count in houses.COUNTS}
    )
    _show_scene(houses.averaging_scene(int(count), _call))


def _lot_size() -> None:
    sign = _switch("Sign", "lesson-sign", {"free": "Without a sign", "up": "With the sign ↑ on lot size"})
    _show_scene(houses.lot_size_scene(sign == "up", _call))


def _noise() -> None:
    controls = st.container(horizontal=True, vertical_alignment="center", gap="small")
    with controls:
        data = _switch("Data", "lesson-data", {"california": "California", "simulation": "Simulation"})
    if data == "california" and (scene := _california()):
        _show_scene(scene)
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
    _show_scene(scene)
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
    _show_scene(houses.bedrooms_scene(_switch("Features", "lesson-seen", houses.SEEN), _call))


def _rules() -> None:
    _show_scene(constraints.tree_scene(_switch("Rule", "lesson-rule", constraints.RULES), _call))


def _order() -> None:
    _show_scene(
        constraints.svm_scene(_switch("Constraint", "lesson-constraint", constraints.CONSTRAINTS), _call)
    )


def _cliffs() -> None:
    _show_scene(cliffs.cliff_scene(_switch("Model", "lesson-model", cliffs.MODELS), _call))


def _switch(label: str, key: str, names: Mapping[str, str]) -> str:
    widget = partial(st.segmented_control, format_func=names.get, required=True, label_visibility="collapsed")
    options = list(names)
    chosen = choose(widget, label, options, key)
    _switches.append((key, options, options.index(chosen)))
    return chosen


# Saved addresses hold these numbers, so a new lesson comes last.
LESSONS: dict[int, tuple[Lesson, Callable[[], None]]] = {
    1: (houses.AVERAGING, _averaging),
    2: (houses.LOT_SIZE, _lot_size),
    3: (noise.NOISE_OR_SIGNAL, _noise),
    4: (houses.WRONG_SIGN, _bedrooms),
    5: (constraints.MONOTONE_TREE, _rules),
    6: (constraints.SIGNS_AGAINST_ORDER, _order),
    7: (cliffs.STEPS_AGAINST_CURVES, _cliffs),
}


def _show_scene(scene: Scene) -> None:
    with st.container(key="scene", horizontal=True, gap="medium"):
        with st.container(gap="xsmall"):
            with st.container(key="scene-charts", horizontal=True, gap="xsmall"):
                for key, figure in (("scene-chart", scene.figure), ("scene-beside", scene.beside)):
                    if figure is not None:
                        figure.layout.height = None  # learn.css fits it to the window.
                        chart(enlarged(figure), key=key, height="stretch", alt=scene.finding)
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
