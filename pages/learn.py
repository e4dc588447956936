"""Learn: short lessons, each with one thing to click."""

from functools import partial
from pathlib import Path

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action
from pages.learn_parts.lessons import LESSONS
from pages.shell.lessons import choose, set_choice, way_back

st.html(Path(__file__).parent / "learn_parts" / "learn.css")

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
