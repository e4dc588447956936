"""What every lesson shows under its control: the chart, the figures, the takeaway and the way to Explore."""

from functools import partial
from html import escape

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.shell.lessons import Work, open_in_explore
from upslope.charts.style import colour
from upslope.lessons.charts import enlarged
from upslope.lessons.scene import Aside, Fact, Lesson, Scene


def show_scene(lesson: Lesson, scene: Scene) -> None:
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
                partial(open_in_explore, Work(scene.experiment, scene.table, scene.feature)),
                key="scene-explore",
                icon=":material/show_chart:",
                help="Your own experiment is kept: a button in the sidebar takes you back to it.",
            )
            if scene.opens:
                st.caption(text(scene.opens))
    with st.container(key="takeaway"):
        st.markdown(f"**Takeaway.** {text(lesson.takeaway)}")
    if scene.aside:
        show_aside(scene.aside)


def show_aside(aside: Aside) -> None:
    with st.container(key="scene-aside", gap="xsmall"):
        st.markdown(text(aside.sentence))
        chart(enlarged(aside.figure), key="scene-aside-chart", alt=aside.sentence)


def _fact(fact: Fact) -> str:
    return (
        f'<p class="fact" style="border-color: {colour(fact.model)}">'
        f"<strong>{escape(fact.value)}</strong> {escape(fact.label)}</p>"
    )
